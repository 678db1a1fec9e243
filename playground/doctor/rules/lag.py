"""Groups that are behind: stuck, too slow, offline or failing. The states come from `engine.snapshot.lag`."""

from collections.abc import Iterator, Sequence
from typing import Any

from engine.conf.acl import SUB
from engine.conf.retention import HOUR
from engine.events.nodes import NodeKind
from engine.protocol.names import RETRY_PREFIX
from engine.runtime.process import NodeState
from engine.snapshot.access import admits
from engine.snapshot.lag import (
    GroupLag,
    GroupState,
    Pace,
    TopicLag,
    active_group_lags,
    are_many,
    oldest_age,
    outlived_in,
)
from engine.snapshot.stalls import LATE, Stall, StallCause, Unread
from engine.snapshot.views import BrokerView, ConsumerView, Snapshot
from playground.doctor.fixes import addresses, common
from playground.doctor.fixes import lag as fixes
from playground.doctor.fixes.listener import stop_failing
from playground.doctor.fixes.real_cluster import name_server_list
from playground.doctor.headlines import queues_text
from playground.doctor.model import Cause, Finding, Fix, Severity, causes, finding
from playground.doctor.rules import rule
from playground.doctor.rules.clients import wrong_name_server
from playground.doctor.rules.groups import subscription_of
from playground.language.parser import join
from playground.text.formats import per_second
from playground.text.words import listed, t

LONG_CATCH_UP = 10 * LATE
MOST = 0.8
DAY = 24 * HOUR
FAR_OFF = 365 * DAY
_WAITS_FOR = {
    StallCause.UNOWNED: "rebalance",
    StallCause.UNLOCKED: "rebalance",
    StallCause.REFUSED: "pull",
    StallCause.RETRYING: "retry",
}


@rule
def groups_behind(snapshot: Snapshot) -> Iterator[Finding]:
    for group in active_group_lags(snapshot):
        for topic in group.topics:
            if topic.stalls:
                yield from _stuck(snapshot, group, topic)
        is_told = any(stall.cause is StallCause.RETRYING for topic in group.topics for stall in topic.stalls)
        if group.failures and not is_told:
            yield _failing(snapshot, group)
        if offline := [topic for topic in group.topics if topic.state is GroupState.OFFLINE]:
            yield _offline(snapshot, group, offline)
        if group.state in (GroupState.STUCK, GroupState.FAILING) and any(member.pops for member in group.members):
            continue  # `groups_that_pop` says why
        for topic in group.own_topics:
            if topic.state in (GroupState.SLOW, GroupState.CATCHING_UP, GroupState.BEHIND):
                yield from _slow(snapshot, group, topic)


def _finding(
    rule: str,
    severity: Severity,
    about: Sequence[str],
    snapshot: Snapshot,
    offered: Sequence[Fix | None],
    **values: Any,
) -> Finding:
    return finding(rule, severity, tuple(about), snapshot, None, offered, namesrv=name_server_list(snapshot), **values)


def _loss(snapshot: Snapshot, unread: Sequence[Unread], pace: Pace | None) -> tuple[int, BrokerView] | None:
    """How soon retention may take what has not been read, and on which broker. The shortest retention decides."""
    brokers = [snapshot.serving[name] for name in dict.fromkeys(each.queue.broker_name for each in unread)]
    hours = {b.name: int(text) for b in brokers if (text := b.conf.in_force.get("fileReservedTime", "")).isdecimal()}
    broker = min((b for b in brokers if b.name in hours), key=lambda b: hours[b.name], default=None)
    if broker is None or (age := oldest_age(unread)) is None:
        return None
    left = outlived_in(sum(each.lag for each in unread), age, pace, hours[broker.name] * HOUR)
    return None if left is None or left > FAR_OFF else (left, broker)


def _retention(snapshot: Snapshot, unread: Sequence[Unread], pace: Pace | None) -> Sequence[Cause]:
    if (loss := _loss(snapshot, unread, pace)) is None:
        return ()
    left, broker = loss
    variant = "lost" if any(each.has_lost for each in unread) else "later" if left else "now"
    hours = broker.conf.in_force["fileReservedTime"]
    return causes(f"lag.retention.{variant}", snapshot, broker, left=left, hours=hours, node=broker.name)


# Stuck


def _stuck(snapshot: Snapshot, group: GroupLag, topic: TopicLag) -> Iterator[Finding]:
    for cause in dict.fromkeys(stall.cause for stall in topic.stalls):
        stalls = sorted((s for s in topic.stalls if s.cause is cause), key=lambda stall: -stall.oldest.age)
        if cause in (StallCause.UNOWNED, StallCause.UNKNOWN) and _has_its_own_finding(snapshot, group.members):
            continue
        first, owners = stalls[0], list({s.member.name: s.member for s in stalls if s.member}.values())
        member = first.member or group.members[0]
        offered = _stall_fixes(snapshot, group, cause, stalls, owners)
        passes = "" if any(offered) else _passes(snapshot, first, member)
        queues = {stall.queue for stall in stalls}
        unread = [each for each in topic.unread if each.queue in queues]
        goes_on = passes or cause is StallCause.PINNED
        error = member.owned[first.queue].error if first.member else None
        yield _finding(
            "group_stuck",
            "info" if passes else "warning" if cause in (StallCause.UNKNOWN, StallCause.UNOWNED) else "error",
            (group.group, topic.topic, *(owner.name for owner in owners)),
            snapshot,
            [common.wait("50s")] if passes else offered,
            variant="resuming" if passes else cause.value,
            passes=passes,
            also=[*_stall_details(snapshot, first, member), *(() if goes_on else _retention(snapshot, unread, None))],
            group=group.group,
            topic=topic.topic,
            lag=sum(stall.lag for stall in stalls),
            age=first.oldest.age,
            unmoved=first.oldest.unmoved,
            queues=queues_text(tuple(stall.queue for stall in topic.stalls if stall.cause is cause)),
            queue=queues_text((first.queue,)),
            broker=first.queue.broker_name,
            queue_id=first.queue.queue_id,
            offset=first.oldest.offset,
            message=_message(first),
            members=listed([_called(owner) for owner in owners]),
            client_id=join(member.client_id),
            error=error.message.partition("\n")[0] if error else "",
        )


def _called(member: ConsumerView) -> str:
    """A real consumer's name is only mqplay's. Its client id says which process it is."""
    return member.name if member.spec else member.client_id


def _message(stall: Stall) -> str:
    queue, oldest = queues_text((stall.queue,)), stall.oldest
    return t("lag.keyed_message" if oldest.key else "lag.message", queue=queue, offset=oldest.offset, key=oldest.key)


def _has_its_own_finding(snapshot: Snapshot, members: Sequence[ConsumerView]) -> bool:
    """Members that differ in what they subscribe to, share a client id, ask the wrong name server, or are shut out."""
    return (
        len(set(map(subscription_of, members))) > 1
        or len({member.client_id for member in members}) < len(members)
        or any(wrong_name_server(snapshot, member, {*member.subscriptions}) for member in members)
        or any(
            broker.is_up
            and member.subscriptions.keys() & broker.topics.keys()
            and addresses.is_shut_out(member, broker)
            for broker in snapshot.serving.values()
            for member in members
        )
    )


def _is_denied(broker: BrokerView, member: ConsumerView) -> bool:
    needed = dict.fromkeys([*member.subscriptions, RETRY_PREFIX + member.group], SUB)
    return bool(member.spec and broker.acl and not admits(broker.acl, member.spec.settings, needed))


def _passes(snapshot: Snapshot, stall: Stall, member: ConsumerView) -> str:
    """With nothing in its way, a built-in consumer only has yet to try again."""
    if member.spec is None or _is_denied(snapshot.serving[stall.queue.broker_name], member):
        return ""
    return _WAITS_FOR.get(stall.cause, "")


def _stall_details(snapshot: Snapshot, stall: Stall, member: ConsumerView) -> Iterator[Cause]:
    broker, listener = snapshot.serving[stall.queue.broker_name], member.listener
    if broker.state is NodeState.FROZEN:
        yield Cause(t("lag.broker_frozen", node=broker.name))
    if common.link_between(snapshot, broker.name, member.name).cut:
        yield Cause(t("lag.link_cut", node=broker.name, member=member.name))
    if _is_denied(broker, member):
        yield Cause(t("lag.denied", node=broker.name, member=member.name))
    if stall.cause is StallCause.HUNG and member.spec and member.spec.rate == 0:
        yield Cause(t("lag.rate_zero", member=member.name))
    if (held := member.owned.get(stall.queue)) and held.hung:
        yield Cause(t("lag.hang_key", member=member.name, key=held.hung.key))
    if member.hung_threads > 1:
        yield Cause(t("lag.threads_lost", member=member.name, hung=member.hung_threads, threads=member.threads))
    if stall.cause is StallCause.PINNED and listener and held:
        if listener.max_span and (held.cached_max or 0) - (held.cached_min or 0) > listener.max_span:
            yield Cause(t("lag.span_limit", limit=listener.max_span))
        if listener.consume_timeout:
            yield Cause(t("lag.consume_timeout", timeout=listener.consume_timeout))


def _stall_fixes(
    snapshot: Snapshot, group: GroupLag, cause: StallCause, stalls: Sequence[Stall], owners: Sequence[ConsumerView]
) -> list[Fix | None]:
    brokers = {snapshot.serving[stall.queue.broker_name].name: None for stall in stalls}
    peers = [*brokers, *(server.name for server in snapshot.name_servers)]
    match cause:
        case StallCause.FROZEN:
            return [common.revive(NodeKind.CONSUMER, owner.name, owner.state) for owner in owners]
        case StallCause.HUNG | StallCause.PINNED:
            return [fixes.free_listeners(snapshot, group.group, owners)]
        case StallCause.RETRYING:
            return [stop_failing(snapshot, group.group)]
        case StallCause.UNKNOWN:
            return []
    frozen = [member for member in group.members if member.state is NodeState.FROZEN]
    return [
        *(common.revive(NodeKind.BROKER, b.name, b.state) for b in snapshot.brokers if b.name in brokers),
        *(common.heal(snapshot, member.name, *peers) for member in owners or group.members),
        *(common.revive(NodeKind.CONSUMER, member.name, member.state) for member in frozen),
        fixes.same_strategy(group.members) if cause is StallCause.UNOWNED else None,
    ]


# Failing, offline and slow


def _failing(snapshot: Snapshot, group: GroupLag) -> Finding:
    assert group.failures
    span, failed, delivered, tries, key = group.failures
    members = group.members
    stop = stop_failing(snapshot, group.group) or fixes.free_listeners(snapshot, group.group, members)
    is_mended = stop is None and all(member.spec for member in members)
    orderly = any((m.spec and m.spec.orderly) or (m.listener and m.listener.orderly) for m in members)
    variant = "dropped" if any(m.broadcasting for m in members) else "orderly" if orderly else "retried"
    if not are_many(group.failures):
        variant = "one_message"
    return _finding(
        "group_failing",
        "info" if is_mended else "warning",
        (group.group, *(topic.topic for topic in group.own_topics)),
        snapshot,
        [stop],
        variant="mended" if is_mended and variant != "one_message" else variant,
        passes="retry" if is_mended else "",
        also=[Cause(t("lag.retries", count=group.retries))] if group.retries else [],
        group=group.group,
        failed=failed,
        delivered=delivered,
        percent=round(100 * failed / max(delivered, 1)),
        tries=tries,
        message=t("lag.message_with_key", key=key) if key else t("lag.a_message"),
        span=span,
        client_id=join(members[0].client_id),
    )


def _offline(snapshot: Snapshot, group: GroupLag, topics: Sequence[TopicLag]) -> Finding:
    unread = [each for topic in topics for each in topic.readable]
    stopped = [consumer for consumer in snapshot.consumers if consumer.group == group.group]
    own = [topic.topic for topic in group.own_topics]
    # Gone for longer than messages are kept: on a real cluster, mostly a group that was given up.
    is_abandoned = not stopped and all(each.has_lost for each in unread)
    arriving = sum(topic.pace.arriving for topic in topics if topic.pace)
    return _finding(
        "group_offline",
        "info" if is_abandoned else "warning",
        (group.group, *own, *(consumer.name for consumer in stopped)),
        snapshot,
        [fixes.start_members(stopped) or fixes.add_first_member(snapshot, group.group, own)],
        variant="abandoned" if is_abandoned else "stopped" if stopped else "gone",
        also=[
            *[Cause(t("lag.growing", rate=per_second(arriving)))] * bool(arriving),
            *_retention(snapshot, unread, None),
        ],
        group=group.group,
        topics=listed([topic.topic for topic in topics]),
        lag=sum(each.lag for each in unread),
        age=oldest_age(unread),
        members=listed([consumer.name for consumer in stopped]),
    )


def _slow(snapshot: Snapshot, group: GroupLag, topic: TopicLag) -> Iterator[Finding]:
    about, left, pace = (group.group, topic.topic), topic.catches_up_in, topic.pace
    words = {"group": group.group, "topic": topic.topic, "lag": topic.lag, "age": topic.age, "passes": "backlog"}
    if topic.state is GroupState.BEHIND or pace is None:
        yield _finding("group_slow", "info", about, snapshot, [common.wait("1m")], variant="unmeasured", **words)
        return
    loss = _loss(snapshot, topic.unread, pace)
    if left is not None and left < LATE and loss is None:
        return
    members, room = group.members, fixes.readable_queues(snapshot, topic.topic)
    broadcasts = any(member.broadcasting for member in members)
    key = "broadcast" if broadcasts else "room" if len(members) < room else "full"
    also = [Cause(t(f"lag.members.{key}", members=len(members), queues=room))] if members else []
    yield _finding(
        "group_slow",
        "error" if loss and loss[0] < DAY else "info" if left and left < LONG_CATCH_UP and not loss else "warning",
        about,
        snapshot,
        [fixes.add_members(snapshot, members, topic, pace), fixes.speed_up(members, topic, pace)],
        variant="catching_up" if left is not None else "falling_behind" if pace.trend else "level",
        also=[*_slowest_member(members, topic), *also, *_retention(snapshot, topic.unread, pace)],
        arriving=per_second(pace.arriving),
        consuming=per_second(pace.consuming),
        growth=per_second(pace.trend),
        left=left or 0,
        **words,
    )


def _slowest_member(members: Sequence[ConsumerView], topic: TopicLag) -> Iterator[Cause]:
    """Where the backlog is, if it is not everywhere, and what limits that member."""
    lags = {m.name: sum(each.lag for each in topic.unread if each.queue in m.owned) for m in members}
    if (member := max(members, key=lambda m: lags[m.name], default=None)) is None:
        return
    hottest = max(topic.unread, key=lambda each: each.lag)
    owned = {queue for m in members for queue in m.owned if queue.topic == topic.topic}
    if hottest.lag >= MOST * topic.lag and len(owned) > 1:
        yield Cause(t("lag.one_queue", queue=queues_text((hottest.queue,)), lag=hottest.lag))
    elif len(members) > 1 and not member.broadcasting and lags[member.name] >= MOST * topic.lag:
        yield Cause(t("lag.one_member", member=_called(member), lag=lags[member.name]))
    if member.spec and member.spec.rate:
        yield Cause(t("lag.rate", member=member.name, rate=f"{member.spec.rate:g}"))
    elif member.listener and (takes := member.listener.takes.get(topic.topic)) and member.listener.threads:
        yield Cause(t("lag.takes", member=_called(member), takes=round(takes), threads=member.listener.threads))

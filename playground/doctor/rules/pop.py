"""Groups that pop and do not acknowledge. Their lag stays at 0, so no rule about lag sees them."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import replace

from engine.events.nodes import NodeKind
from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.lag import POISON_TRIES, GroupLag, GroupState, TopicLag, active_group_lags, group_lags
from engine.snapshot.pop import PopView, retry_queues
from engine.snapshot.pop_paths import PopObstacle, PopObstacleCause
from engine.snapshot.views import BrokerView, ConsumerView, Snapshot
from playground.doctor.fixes import common, proxies
from playground.doctor.fixes.commands import SetClient
from playground.doctor.fixes.lag import free_listeners, start_members
from playground.doctor.fixes.listener import stop_failing, stop_hanging
from playground.doctor.model import Cause, Finding, Fix, Severity, finding, fix
from playground.doctor.rules import rule
from playground.text.words import listed, t

MOST_HOLDERS = 3


def holder_state(holder: ConsumerView | None) -> str:
    """As a key under why.pop.holder."""
    if holder is None or holder.spec is None:
        return "unknown"
    if holder.state is not NodeState.RUNNING:
        return "frozen" if holder.state is NodeState.FROZEN else "gone"
    if holder.hung_threads or holder.spec.rate == 0:
        return "hung"
    return "failing" if holder.spec.fail_rate or holder.spec.fail_keys else "slow" if holder.spec.rate else "unknown"


@rule
def groups_that_pop(snapshot: Snapshot) -> Iterator[Finding]:
    if not any(broker.pops for broker in snapshot.brokers):
        return
    for group in group_lags(snapshot).values():
        views = {topic.topic: queues.pop_views(snapshot, topic.topic, group.group) for topic in group.own_topics}
        if hung := [member for member in group.members if member.pops and member.is_hung]:
            yield from _hung(snapshot, group, hung, [view for of_topic in views.values() for view in of_topic])
        elif not group.members:
            if group.state is not GroupState.OFFLINE and (back := _returned(views)):
                yield _left_behind(snapshot, group, back)
        elif not group.failures:
            for topic, of_topic in views.items():
                if any(view.attempt >= POISON_TRIES for view in of_topic):
                    yield _unacknowledged(snapshot, group, topic, of_topic)


@rule
def groups_that_cannot_pop(snapshot: Snapshot) -> Iterator[Finding]:
    for group in active_group_lags(snapshot):
        yield from (_cut_off(snapshot, group, topic) for topic in group.own_topics if topic.obstacles)


@rule
def retry_topics_of_real_groups(snapshot: Snapshot) -> Iterator[Finding]:
    """From outside, the retry topic is the only sign that something was not acknowledged."""
    stored, waiting = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    for broker in snapshot.serving.values() if snapshot.may_pop_unseen else ():
        for queue in retry_queues(broker.offsets, partial(_first_queue, broker)):
            stored[queue.group, queue.topic] += queue.stored
            waiting[queue.group, queue.topic] += queue.waiting
    for (group, topic), count in (+stored).items():
        words: dict[str, Any] = {"group": group, "topic": topic, "count": count, "waiting": waiting[group, topic]}
        yield finding("unacknowledged", "info", (group, topic), snapshot, variant="stored", **words)


def _first_queue(broker: BrokerView, topic: str) -> tuple[int, int]:
    return broker.queues.get(topic, {}).get(0, (0, 0))


def _returned(views: dict[str, list[PopView]]) -> Counter[str]:
    return +Counter({topic: sum(view.returned for view in of_topic) for topic, of_topic in views.items()})


def _left_behind(snapshot: Snapshot, group: GroupLag, returned: Counter[str]) -> Finding:
    stopped = [consumer for consumer in snapshot.consumers if consumer.group == group.group]
    return finding(
        "group_offline",
        "warning",
        (group.group, *returned, *(consumer.name for consumer in stopped)),
        snapshot,
        None,
        [start_members(stopped)],
        variant="returned",
        group=group.group,
        topics=listed(returned),
        count=returned.total(),
    )


def _clear(snapshot: Snapshot, group: GroupLag, obstacle: PopObstacle) -> Fix | None:
    match obstacle.cause:
        case PopObstacleCause.CUT:
            return common.heal(snapshot, obstacle.node, obstacle.peer)
        case PopObstacleCause.NO_POP:
            return proxies.upgrade([obstacle.node])
        case PopObstacleCause.REMOVED:
            other = next((proxy.name for proxy in snapshot.proxies if proxy.state is NodeState.RUNNING), None)
            lost = [member.name for member in group.members if member.proxy == obstacle.node]
            moves = [SetClient(NodeKind.CONSUMER, name, ("--proxy", other or "")) for name in lost]
            return fix("other_proxy", moves, names=listed(lost), proxy=other) if other else None
    state = NodeState.FROZEN if obstacle.cause is PopObstacleCause.FROZEN else NodeState.STOPPED
    return common.revive(obstacle.kind, obstacle.node, state)


def _cut_off(snapshot: Snapshot, group: GroupLag, topic: TopicLag) -> Finding:
    return finding(
        "group_stuck",
        "error",
        (group.group, topic.topic, *dict.fromkeys(obstacle.node for obstacle in topic.obstacles)),
        snapshot,
        None,
        [_clear(snapshot, group, obstacle) for obstacle in topic.obstacles],
        variant="cannot_pop",
        also=[Cause(t(f"findings.obstacle.{each.cause}", node=each.node, peer=each.peer)) for each in topic.obstacles],
        group=group.group,
        topic=topic.topic,
        lag=topic.lag,
        age=topic.age,
    )


def _hung(snapshot: Snapshot, group: GroupLag, hung: list[ConsumerView], views: list[PopView]) -> Iterator[Finding]:
    names = [member.name for member in hung]
    held = sum(len(flight.offsets) for view in views for flight in view.in_flight if flight.holder in names)
    is_stuck = group.state is GroupState.STUCK and len(hung) == len(group.members)
    if not held and not is_stuck:
        return
    severity: Severity = "error" if is_stuck else "warning" if any(view.attempt > 1 for view in views) else "info"
    mend = free_listeners(snapshot, group.group, hung)
    yield finding(
        "hung_popper",
        severity,
        (group.group, *(topic.topic for topic in group.own_topics), *names),
        snapshot,
        None,
        [mend and replace(mend, risk=t("fixes.risk.pop.free"))],
        variant="alone" if is_stuck else "",
        group=group.group,
        members=listed(names),
        held=held,
        waiting=group.lag + sum(view.beyond_lag for view in views),
    )


def _unacknowledged(snapshot: Snapshot, group: GroupLag, topic: str, views: list[PopView]) -> Finding:
    holders = dict.fromkeys(flight.holder for view in views for flight in view.in_flight if flight.holder)
    named = list(holders or (member.name for member in group.members))[:MOST_HOLDERS]
    mend = stop_failing(snapshot, group.group) or stop_hanging(snapshot, group.group)
    return finding(
        "unacknowledged",
        "warning",
        (group.group, topic),
        snapshot,
        None,
        [mend],
        also=[Cause(t(f"why.pop.holder.{holder_state(snapshot.consumer(name))}", holder=name)) for name in named],
        passes="" if mend else "retry",
        group=group.group,
        topic=topic,
        attempt=max(view.attempt for view in views),
        count=sum(view.held + view.returned for view in views),
    )

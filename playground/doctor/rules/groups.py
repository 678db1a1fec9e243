"""Consumer groups and their members."""

import itertools
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from engine.events.delivery import MissCause
from engine.events.nodes import NodeKind
from engine.protocol.bodies import GroupConfig, subscribe
from engine.protocol.names import DLQ_PREFIX, TOOLS_GROUP
from engine.snapshot import queues
from engine.snapshot.views import ConsumerView, Snapshot
from playground.doctor.fixes import common, skipped, topics
from playground.doctor.fixes.commands import FixCommand, ResendDeadLetters, ResetOffsets, SetClient, UpdateGroup
from playground.doctor.model import Cause, Finding, Fix, Severity, finding, fix
from playground.doctor.rules import rule
from playground.text.words import listed, t


def subscription_of(member: ConsumerView) -> str:
    """`A || B` and `B||A` are one subscription."""
    filters = {
        topic: " || ".join(sorted(subscribe(topic, text).tags_set)) for topic, text in member.subscriptions.items()
    }
    return ", ".join(f"{topic} [{tags or '*'}]" for topic, tags in sorted(filters.items()))


@rule
def groups_without_members(snapshot: Snapshot) -> Iterator[Finding]:
    """What the tables alone say. Files never show members."""
    online, masters = queues.online_groups(snapshot), common.masters_up(snapshot)
    reading: dict[str, set[str]] = {}
    for topic, _, group in (key.partition("@") for broker in masters for key in broker.offsets):
        reading.setdefault(group, set()).update([topic] * (not topic.startswith("%")))
    for broker in masters:
        node = broker.name
        for group, config in broker.groups.items():
            if not config.consume_enable and group not in online:
                command = UpdateGroup(broker.name, replace(config, consume_enable=True))
                allow = [fix("update_group", [command], group=group, node=node)]
                yield finding(
                    "consume_disabled", "warning", (group, node), snapshot, broker, allow, group=group, node=node
                )
        if topics.creates_groups(broker):
            continue
        lacking = {name: copy for name, copy in topics.lacking_groups(snapshot, broker).items() if name not in online}
        sync = topics.sync(snapshot, broker) if lacking else None
        for group, copy in lacking.items():
            read = sorted(reading.get(group, set()) & broker.topics.keys())
            is_sure = "conf" not in broker.unknown
            severity: Severity = "error" if read and is_sure else "warning" if read or is_sure else "info"
            if snapshot.source == "playground" or (group in reading and not read):
                severity = "info"  # nothing that it reads is there; in the playground, its first member will show
            having = next(other for other in masters if group in other.groups)
            yield finding(
                "missing_group",
                severity,
                (group, node),
                snapshot,
                broker,
                [fix("create_group", [copy], group=group, node=node), sync],
                variant="reads" if read else "offline",
                group=group,
                node=node,
                having=having.name,
                topics=listed(read),
            )


@rule
def group_on_brokers(snapshot: Snapshot) -> Iterator[Finding]:
    masters = [broker for broker in common.masters_up(snapshot) if not broker.unknown & {"groups", "conf"}]
    for group, members in queues.online_groups(snapshot).items():
        read = {topic for member in members for topic in member.subscriptions}
        broadcasts = any(member.broadcasting for member in members)
        for broker in masters:
            config = broker.groups.get(group)
            is_allowed = config and config.consume_enable and (config.consume_broadcast_enable or not broadcasts)
            if is_allowed or not read & broker.topics.keys():
                continue
            about = (group, broker.name, *(member.name for member in members))
            if config is None:
                new = UpdateGroup(broker.name, topics.new_group(snapshot, group))
                command = topics.lacking_groups(snapshot, broker).get(group, new)
            else:
                command = UpdateGroup(broker.name, replace(config, consume_enable=True))
            if broadcasts:
                command = replace(command, config=replace(command.config, consume_broadcast_enable=True))
            fixes: list[Fix | None] = [
                fix("update_group" if config else "create_group", [command], group=group, node=broker.name)
            ]
            if config is None and not broker.conf.is_on("autoCreateSubscriptionGroup"):
                fixes.append(topics.sync(snapshot, broker))
                waiting = sum(s.lag for topic in read for s in queues.queue_states(snapshot, broker, topic, group))
                yield finding(
                    "missing_group",
                    "error",
                    about,
                    snapshot,
                    broker,
                    fixes,
                    group=group,
                    node=broker.name,
                    waiting=waiting,
                )
            elif config and not config.consume_enable:
                yield finding(
                    "consume_disabled", "warning", about, snapshot, broker, fixes, group=group, node=broker.name
                )
            elif config and broadcasts and not config.consume_broadcast_enable:
                yield finding(
                    "broadcast_disabled", "error", about, snapshot, broker, fixes, group=group, node=broker.name
                )


def _moves(snapshot: Snapshot, group: str, odd: list[ConsumerView]) -> list[FixCommand]:
    """A new group for each other subscription: with the old one's limits, and from the start where it would skip."""
    taken = {*(c.group for c in snapshot.consumers), *(name for broker in snapshot.brokers for name in broker.groups)}
    free = (name for number in itertools.count(2) if (name := f"{group}-{number}") not in taken)
    commands: list[FixCommand] = []
    for subscription, name in zip(dict.fromkeys(map(subscription_of, odd)), free, strict=False):
        members = [member for member in odd if subscription_of(member) == subscription]
        for broker in common.masters_up(snapshot):
            config = broker.groups.get(group)
            if config and not (topics.creates_groups(broker) and config == GroupConfig(group)):
                commands.append(UpdateGroup(broker.name, replace(config, group_name=name), broker.name, group))
        commands += [SetClient(NodeKind.CONSUMER, member.name, ("-g", name)) for member in members]
        commands += [
            ResetOffsets(name, topic, "start")
            for topic in members[0].subscriptions
            if not any(member.broadcasting for member in members)
            and any(
                topics.would_be_skipped(broker, state)
                for broker in snapshot.serving.values()
                for state in queues.queue_states(snapshot, broker, topic, name)
            )
        ]
    return commands


@rule
def members_disagree(snapshot: Snapshot) -> Iterator[Finding]:
    for group, members in queues.online_groups(snapshot).items():
        first, *others = members
        if not others:
            continue
        differing = (member for member in others if member.subscriptions != first.subscriptions)
        if odd := [member for member in differing if subscription_of(member) != subscription_of(first)]:
            moves = _moves(snapshot, group, [member for member in odd if member.spec])
            back = skipped.rewinds(snapshot, group)
            names, wording = listed([m.name for m in odd]), "own_group_and_back" if back else "own_group"
            yield finding(
                "mixed_subscriptions",
                "error",
                (group, first.name, *(m.name for m in odd)),
                snapshot,
                None,
                [fix(wording, moves + back, names=names, group=group) if moves else None],
                group=group,
                one=first.name,
                ones=subscription_of(first),
                other=odd[0].name,
                others=subscription_of(odd[0]),
            )
        for client_id in (id_ for id_, count in Counter(m.client_id for m in members).items() if count > 1):
            twins = [member for member in members if member.client_id == client_id and not member.broadcasting]
            if len(twins) > 1:
                renames = [SetClient(NodeKind.CONSUMER, m.name, (f"instanceName={m.name}",)) for m in twins if m.spec]
                yield finding(
                    "shared_client_id",
                    "error",
                    (group, *(m.name for m in twins)),
                    snapshot,
                    None,
                    [fix("own_instance", renames) if renames else None],
                    group=group,
                    names=listed([m.name for m in twins]),
                    client_id=client_id,
                )


@rule
def skipped_messages(snapshot: Snapshot) -> Iterator[Finding]:
    """While the members still disagree, that is the finding, and going back alone would skip them again."""
    for group in snapshot.skipped:
        passed = [
            one
            for one, _ in skipped.still_stored(snapshot, group)
            if one.cause not in (MissCause.START, MissCause.POP_START)
        ]
        if passed and len(set(map(subscription_of, queues.members_of(snapshot, group)))) < 2:
            names = list(dict.fromkeys(one.queue.topic for one in passed))
            yield finding(
                "skipped_messages",
                "warning",
                (group, *names),
                snapshot,
                None,
                [skipped.go_back(snapshot, group)],
                also=[
                    Cause(t(f"findings.skipped_messages.{cause}")) for cause in sorted({one.cause for one in passed})
                ],
                group=group,
                topics=listed(names),
                count=sum(one.messages for one in passed),
            )


@rule
def dead_letters(snapshot: Snapshot) -> Iterator[Finding]:
    waiting: dict[str, int] = {}
    for broker in snapshot.serving.values():
        for topic, bounds in broker.queues.items():
            if topic.startswith(DLQ_PREFIX) and 0 in bounds:
                resent = broker.offsets.get(f"{topic}@{TOOLS_GROUP}", {}).get(0, 0)
                waiting[topic] = waiting.get(topic, 0) + max(bounds[0].max - max(bounds[0].min, resent), 0)
    for topic, count in waiting.items():
        if count:
            group = topic.removeprefix(DLQ_PREFIX)
            yield finding(
                "dead_letters",
                "warning",
                (group, topic),
                snapshot,
                None,
                [fix("resend", [*common.stop_failing(snapshot, group), ResendDeadLetters(group)])],
                group=group,
                count=count,
            )

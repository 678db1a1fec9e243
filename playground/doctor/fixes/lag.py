"""Fixes for a group that is behind. None of them moves an offset, so none loses a message."""

import math
from collections.abc import Iterable, Sequence
from itertools import count, islice

import msgspec
from msgspec.structs import replace

from engine.events.nodes import NodeKind
from engine.snapshot import queues
from engine.snapshot.lag import Pace, TopicLag
from engine.snapshot.views import ConsumerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import ControlNode, FixCommand, SetClient
from playground.doctor.fixes.listener import stop_hanging
from playground.doctor.model import Fix, fix
from playground.text.words import listed

CATCH_UP_SECONDS, HEADROOM = 600, 1.5
MOST_ADDED = 8


class AddConsumer(FixCommand, frozen=True):
    name: str
    options: tuple[object, ...]

    def words(self) -> list[object]:
        return ["consumer", "add", self.name, *self.options]


def _fix(key: str, commands: Iterable[FixCommand], /, **values: object) -> Fix | None:
    commands = tuple(commands)
    return fix(f"lag.{key}", commands, **values) if commands else None


def _names(members: Iterable[ConsumerView]) -> str:
    return listed([member.name for member in members])


def start_members(stopped: Sequence[ConsumerView]) -> Fix | None:
    commands = [ControlNode("start", member.name, NodeKind.CONSUMER) for member in stopped]
    return _fix("start", commands, names=_names(stopped))


def add_first_member(snapshot: Snapshot, group: str, topics: Sequence[str]) -> Fix | None:
    """For a group of which only the offsets are left, as after an import."""
    if snapshot.source != "playground" or not topics:
        return None
    options = ("-g", group, *(word for topic in topics for word in ("-t", topic)))
    return _fix("first_member", [AddConsumer(_free_names(snapshot, 1)[0], options)], group=group)


def free_listeners(snapshot: Snapshot, group: str, members: Sequence[ConsumerView]) -> Fix | None:
    blocked = [member for member in members if member.spec and member.spec.rate == 0]
    commands: list[FixCommand] = [SetClient(NodeKind.CONSUMER, m.name, ("--rate", "max")) for m in blocked]
    if hanging := stop_hanging(snapshot, group):
        return replace(hanging, commands=(*commands, *hanging.commands))
    return _fix("free", commands, names=_names(blocked))


def same_strategy(members: Sequence[ConsumerView]) -> Fix | None:
    strategies = {m.name: m.spec.settings.allocate_message_queue_strategy for m in members if m.spec}
    if len(set(strategies.values())) < 2:
        return None
    odd = [name for name, strategy in strategies.items() if strategy != "AVG"]
    return _fix("strategy", [SetClient(NodeKind.CONSUMER, name, ("allocateMessageQueueStrategy=AVG",)) for name in odd])


def _needed(topic: TopicLag, pace: Pace) -> float:
    """The rate that keeps up, and soon works off what waits."""
    return max(pace.arriving + topic.lag / CATCH_UP_SECONDS, pace.arriving * HEADROOM)


def speed_up(members: Sequence[ConsumerView], topic: TopicLag, pace: Pace) -> Fix | None:
    """Each member that is behind gets the rate that its own share of the backlog needs."""
    commands = []
    for member in members:
        share = sum(unread.lag for unread in topic.unread if unread.queue in member.owned) / topic.lag
        if member.spec and member.spec.rate and share:
            rate = min(math.ceil(max(_needed(topic, pace) * share, 2 * member.spec.rate)), 1_000_000)
            commands.append(SetClient(NodeKind.CONSUMER, member.name, ("--rate", str(rate))))
    return _fix("faster", commands, names=listed([command.name for command in commands]))


def readable_queues(snapshot: Snapshot, topic: str) -> int:
    return sum(broker.topics[topic].read_queue_nums for broker in common.hosts_of(snapshot, topic))


def add_members(snapshot: Snapshot, members: Sequence[ConsumerView], topic: TopicLag, pace: Pace) -> Fix | None:
    """Copies of a member, if they are enough. A member beyond the number of queues would get nothing."""
    spec = members[0].spec if members else None
    if spec is None or not spec.rate or members[0].broadcasting:
        return None
    room = min(readable_queues(snapshot, name) for name in spec.topics)
    wanted = max(math.ceil(_needed(topic, pace) / spec.rate), len(members) + 1)
    total = min(wanted, room, len(members) + MOST_ADDED)
    busiest = math.ceil(room / total) / room if total else 1  # one member's share of the queues
    if total <= len(members) or Pace(pace.arriving * busiest, spec.rate).trend >= 0:
        return None
    options: list[object] = ["-g", spec.group, *(word for name in spec.topics for word in ("-t", name))]
    options += ["--sql", spec.sql] if spec.sql else ["--tags", spec.tags] * (spec.tags != "*")
    options += ["--rate", f"{spec.rate:g}", *["--orderly"] * spec.orderly, *["--idempotent"] * spec.idempotent]
    options += ["--threads", spec.threads] * bool(spec.threads)
    settings = msgspec.to_builtins(spec.settings)
    if "secretKey" in settings:
        return None  # a fix is shown and pasted, so it holds no secret
    options += [f"{key}={value}" for key, value in settings.items() if key != "instanceName"]
    commands = [AddConsumer(name, tuple(options)) for name in _free_names(snapshot, total - len(members))]
    return _fix("more_members", commands, count=len(commands), group=spec.group)


def _free_names(snapshot: Snapshot, wanted: int) -> list[str]:
    taken = {*common.node_states(snapshot), *queues.user_topics(snapshot)}
    return list(islice((name for number in count(1) if (name := f"c{number}") not in taken), wanted))

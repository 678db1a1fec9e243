"""The whole truth about a topic's queues, worked out from a snapshot. mqadmin shows only part of it."""

from collections.abc import Callable, Iterator
from functools import wraps
from typing import Concatenate, NamedTuple, ParamSpec, TypeVar

from engine.conf.proxy import DEFAULT_SYNCER_TOPIC
from engine.protocol import names
from engine.protocol.bodies import MessageQueue
from engine.snapshot.pop import InFlight, PopView
from engine.snapshot.views import Bounds, BrokerView, ConsumerView, Holding, Snapshot

P = ParamSpec("P")
T = TypeVar("T")
NEVER_WRITTEN = Bounds(0, 0)


class QueueState(NamedTuple):
    queue: MessageQueue
    min: int
    max: int
    offset: int | None  # the group's: as its owner has it, or else as stored
    owners: tuple[str, ...]
    mark: str  # unread, stranded, unwritten, draining, blocked or none
    holding: Holding | None
    lag: int
    in_flight: tuple[InFlight, ...] | None = None  # None unless the group pops, and so the queue has no owner


def once_a_snapshot(work: Callable[Concatenate[Snapshot, P], T]) -> Callable[Concatenate[Snapshot, P], T]:
    """Widgets and rules ask the same things of one snapshot. The answers are shared, so none may change them."""
    latest: list[Snapshot] = []
    answers: dict[object, T] = {}

    @wraps(work)
    def remembering(snapshot: Snapshot, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if not latest or latest[0] is not snapshot:
            latest[:] = [snapshot]
            answers.clear()
        key = (*args, *kwargs.values()) if kwargs else args
        if key and isinstance(key[0], BrokerView):
            key = (key[0].name, *key[1:])
        if key not in answers:
            answers[key] = work(snapshot, *args, **kwargs)
        return answers[key]

    return remembering


@once_a_snapshot
def _named_for_nodes(snapshot: Snapshot) -> set[str]:
    """The system topics whose names come from a conf."""
    of_brokers = (name for b in snapshot.brokers for name in (b.cluster, b.broker_name, f"{b.cluster}_REPLY_TOPIC"))
    return {DEFAULT_SYNCER_TOPIC, *(proxy.conf.heartbeat_syncer_topic_name for proxy in snapshot.proxies), *of_brokers}


def is_system(topic: str, snapshot: Snapshot) -> bool:
    """RocketMQ's own topics. Dead letters are not among them: they are the user's messages."""
    return topic.startswith(names.RETRY_PREFIX) or names.is_system_topic(topic) or topic in _named_for_nodes(snapshot)


@once_a_snapshot
def user_topics(snapshot: Snapshot) -> list[str]:
    topics = set[str]().union(*(broker.topics for broker in snapshot.serving.values()))
    return sorted(
        (topic for topic in topics if not is_system(topic, snapshot)), key=lambda topic: (topic.startswith("%"), topic)
    )


@once_a_snapshot
def _groups_by_topic(snapshot: Snapshot) -> dict[str, list[str]]:
    online = [
        (topic, c.group) for c in snapshot.consumers for topic in (*c.subscriptions, names.RETRY_PREFIX + c.group)
    ]
    stored = (key.partition("@") for broker in snapshot.serving.values() for key in broker.offsets)
    offline = sorted((topic, group) for topic, _, group in stored if group != names.TOOLS_GROUP)
    groups: dict[str, list[str]] = {}
    for topic, group in dict.fromkeys(online + offline):
        groups.setdefault(topic, []).append(group)
    return groups


def groups_of(snapshot: Snapshot, topic: str) -> list[str]:
    """Groups with a member first, then those known only by their offsets."""
    return _groups_by_topic(snapshot).get(topic, [])


@once_a_snapshot
def online_groups(snapshot: Snapshot) -> dict[str, list[ConsumerView]]:
    """Each with its members that are up."""
    groups: dict[str, list[ConsumerView]] = {}
    for consumer in snapshot.consumers:
        if consumer.is_up:
            groups.setdefault(consumer.group, []).append(consumer)
    return groups


def members_of(snapshot: Snapshot, group: str | None) -> list[ConsumerView]:
    return [] if group is None else online_groups(snapshot).get(group, [])


@once_a_snapshot
def _holders(snapshot: Snapshot, topic: str, group: str | None) -> dict[MessageQueue, list[tuple[str, Holding]]]:
    holders: dict[MessageQueue, list[tuple[str, Holding]]] = {}
    for member in members_of(snapshot, group):
        for queue, holding in member.owned.items():
            if queue.topic == topic:
                holders.setdefault(queue, []).append((member.name, holding))
    return holders


def pop_view(snapshot: Snapshot, broker: BrokerView, topic: str, group: str | None) -> PopView | None:
    """None if the group does not pop."""
    has_popper = any(member.pops for member in members_of(snapshot, group))
    return broker.pops.get(f"{topic}@{group}", PopView() if has_popper else None)


def pop_views(snapshot: Snapshot, topic: str, group: str | None) -> list[PopView]:
    views = (pop_view(snapshot, broker, topic, group) for broker in snapshot.serving.values())
    return [view for view in views if view is not None]


@once_a_snapshot
def queue_states(snapshot: Snapshot, broker: BrokerView, topic: str, group: str | None) -> list[QueueState]:
    config, written = broker.topics.get(topic), broker.queues.get(topic, {})
    read, write = (config.read_queue_nums, config.write_queue_nums) if config else (0, 0)
    stored = broker.offsets.get(f"{topic}@{group}", {})
    holders = _holders(snapshot, topic, group)
    popped = pop_view(snapshot, broker, topic, group)
    flights: dict[int, list[InFlight]] = {}
    for flight in popped.in_flight if popped else ():
        if flight.topic == topic:
            flights.setdefault(flight.queue_id, []).append(flight)
    states = []
    for queue_id in sorted({*range(max(read, write)), *written}):
        low, high = written.get(queue_id, NEVER_WRITTEN)
        queue = MessageQueue(topic, broker.broker_name, queue_id)
        held = holders.get(queue, ())
        offsets = [holding.offset for _, holding in held if holding.offset is not None]
        offset = min(offsets) if offsets else stored.get(queue_id)
        backlog = max(high - max(offset or 0, low), 0)
        mark = ""
        if config is None:
            pass  # the broker writes some queues of its own without a topic
        elif queue_id >= read:
            mark = "unread" if queue_id < write else "stranded" if backlog else "retired"
        elif not config.perm & names.READ:
            mark = "blocked"
        elif queue_id >= write:
            mark = "draining" if backlog else "unwritten"
        owners = tuple([name for name, _ in held])
        holding, in_flight = held[0][1] if held else None, tuple(flights.get(queue_id, ())) if popped else None
        states.append(QueueState(queue, low, high, offset, owners, mark, holding, backlog, in_flight))
    return states


def topic_states(snapshot: Snapshot, topic: str, group: str | None) -> Iterator[QueueState]:
    for broker in snapshot.serving.values():
        yield from queue_states(snapshot, broker, topic, group)


def lag(snapshot: Snapshot, topic: str, group: str | None) -> int:
    return sum(state.lag for state in topic_states(snapshot, topic, group))


def stored_count(snapshot: Snapshot, topic: str) -> int:
    return sum(
        high - low for broker in snapshot.serving.values() for low, high in broker.queues.get(topic, {}).values()
    )

"""How far behind each group is, and what state that puts it in. The same reasoning serves every source."""

from collections.abc import Iterable, Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from engine.protocol import names
from engine.protocol.bodies import MessageQueue
from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.pop_paths import PopObstacle, obstacles
from engine.snapshot.progress import Failures, Oldest
from engine.snapshot.stalls import LATE, STILL, Stall, Unread, stalls_among
from engine.snapshot.views import BrokerView, ConsumerView, Snapshot

NOISE = 0.1  # two rates that differ by less are the same: offsets are saved only every few seconds
FAILING_SHARE, FEWEST_FAILURES = 0.1, 3
POISON_TRIES = 4  # a message that has failed this often is not unlucky


class GroupState(StrEnum):
    """Worst first."""

    STUCK = auto()
    FAILING = auto()
    OFFLINE = auto()
    BLOCKED = auto()  # its messages are where it may not read
    SLOW = auto()
    CATCHING_UP = auto()
    BEHIND = auto()  # and its pace is not yet measured
    UNKNOWN = auto()  # the source has not seen what waits, or for how long
    IDLE = auto()  # no member, and nothing late
    OK = auto()


_RANKS = {state: rank for rank, state in enumerate(GroupState)}


def worst(states: Iterable[GroupState]) -> GroupState:
    return min(states, key=_RANKS.__getitem__, default=GroupState.OK)


class Pace(NamedTuple):
    """In messages a second."""

    arriving: float
    consuming: float

    @property
    def trend(self) -> float:
        """Of the lag."""
        change = self.arriving - self.consuming
        return change if abs(change) > NOISE * self.arriving else 0.0


class TopicLag(Struct, frozen=True):
    topic: str
    state: GroupState
    unread: tuple[Unread, ...] = ()
    pace: Pace | None = None
    stalls: tuple[Stall, ...] = ()
    obstacles: tuple[PopObstacle, ...] = ()  # of a group that pops

    @property
    def lag(self) -> int:
        return sum(unread.lag for unread in self.unread)

    @property
    def readable(self) -> list[Unread]:
        return [unread for unread in self.unread if unread.is_readable]

    @property
    def age(self) -> int | None:
        return oldest_age(self.unread)

    @property
    def trend(self) -> float | None:
        if self.pace is None:
            return 0.0 if self.keeps_up and self.state is not GroupState.UNKNOWN else None
        return 0.0 if self.keeps_up else self.pace.trend

    @property
    def keeps_up(self) -> bool:
        """Its lag only goes up and down as its offsets are saved."""
        return not self.unread or (self.state is GroupState.OK and (self.age or 0) <= 2 * STILL)

    @property
    def catches_up_in(self) -> int | None:
        return _catches_up_in(sum(unread.lag for unread in self.readable), self.pace)


class GroupLag(Struct, frozen=True):
    group: str
    state: GroupState
    members: Sequence[ConsumerView]
    topics: tuple[TopicLag, ...]  # with its retry topic, while something waits there
    failures: Failures | None  # only when they are many, or one message keeps failing
    retries: int | None  # messages that wait for another try

    @property
    def own_topics(self) -> list[TopicLag]:
        return [topic for topic in self.topics if not topic.topic.startswith(names.RETRY_PREFIX)]

    @property
    def lag(self) -> int:
        return sum(topic.lag for topic in self.own_topics)

    @property
    def age(self) -> int | None:
        return oldest_age(unread for topic in self.topics for unread in topic.unread)

    @property
    def trend(self) -> float | None:
        trends = [topic.trend for topic in self.own_topics]
        return None if None in trends else sum(filter(None, trends), 0.0)

    @property
    def catches_up_in(self) -> int | None:
        spans = [topic.catches_up_in for topic in self.own_topics if topic.unread]
        return None if None in spans or self.state is GroupState.STUCK else max(filter(None, spans), default=None)


def is_reader(group: str) -> bool:
    """The broker and the tools keep offsets of their own."""
    return group not in names.BUILT_IN_GROUPS and not names.is_system_group(group)


def oldest_age(unread: Iterable[Unread]) -> int | None:
    return max((each.oldest.age for each in unread if each.oldest), default=None)


def held_offsets(consumers: Iterable[ConsumerView]) -> dict[str, dict[MessageQueue, int]]:
    """By group, each queue's offset as its slowest owner has it. A frozen one counts until another has taken over."""
    held: dict[str, dict[MessageQueue, int]] = {}
    for consumer in sorted(consumers, key=lambda consumer: consumer.state is NodeState.FROZEN):
        if (offsets := held.get(consumer.group)) is None:
            held[consumer.group] = {queue: h.offset for queue, h in consumer.owned.items() if h.offset is not None}
            continue
        is_replaceable = consumer.state is NodeState.FROZEN and not consumer.broadcasting
        for queue, holding in consumer.owned.items():
            if holding.offset is not None and not (is_replaceable and queue in offsets):
                offsets[queue] = min(holding.offset, offsets.get(queue, holding.offset))
    return held


def _catches_up_in(lag: int, pace: Pace | None) -> int | None:
    return round(lag * 1000 / -pace.trend) if pace and pace.trend < 0 else None


@queues.once_a_snapshot
def _topics_read(snapshot: Snapshot) -> dict[str, set[str]]:
    """By group. While a group has members, the offsets of a topic that none of them subscribes to are left over."""
    read: dict[str, set[str]] = {}
    for broker in snapshot.serving.values():
        for topic, _, group in (key.partition("@") for key in broker.offsets):
            if topic in broker.topics and not topic.startswith(names.RETRY_PREFIX):
                read.setdefault(group, set()).add(topic)
    subscribed: dict[str, set[str]] = {}
    for consumer in snapshot.consumers:
        if consumer.is_up:
            subscribed.setdefault(consumer.group, set()).update(consumer.subscriptions)
        else:  # the offsets of one that broadcasts have gone with it
            read.setdefault(consumer.group, set()).update(() if consumer.broadcasting else consumer.subscriptions)
    return {group: topics for group, topics in sorted((read | subscribed).items()) if is_reader(group)}


def _may_pull(broker: BrokerView, topic: str, group: str, members: Sequence[ConsumerView]) -> bool:
    config, permission = broker.groups.get(group), broker.conf.in_force.get("brokerPermission", "")
    if not broker.is_up or not broker.topics[topic].perm & names.READ:
        return False
    if permission.isdecimal() and not int(permission) & names.READ:
        return False
    if config is None:
        return broker.conf.in_force.get("autoCreateSubscriptionGroup") != "false"
    return config.consume_enable and (config.consume_broadcast_enable or not any(m.broadcasting for m in members))


@queues.once_a_snapshot
def _held(snapshot: Snapshot) -> dict[str, dict[MessageQueue, int]]:
    return held_offsets(snapshot.consumers)


def _unread(snapshot: Snapshot, topic: str, group: str, members: Sequence[ConsumerView]) -> Iterator[Unread]:
    for broker in snapshot.serving.values():
        if topic not in broker.queues or topic not in broker.topics:
            continue
        key, broadcasts = f"{topic}@{group}", any(member.broadcasting for member in members)
        held = _held(snapshot).get(group, {})
        saved, progress = broker.offsets.get(key, {}), broker.progress.get(key)
        readable = broker.topics[topic].read_queue_nums if _may_pull(broker, topic, group, members) else 0
        for queue_id, (low, high) in sorted(broker.queues[topic].items()):
            queue = MessageQueue(topic, broker.broker_name, queue_id)
            if broadcasts and queue not in held:
                continue  # only the consumer knows, and it has not said
            offset = held.get(queue, saved.get(queue_id, 0))
            if (count := high - max(offset, low)) > 0:
                oldest: Oldest | None = progress.oldest.get(queue_id) if progress else None
                yield Unread(queue, count, oldest, queue_id < readable, offset < low)


def _pace(snapshot: Snapshot, topic: str, group: str, unread: Sequence[Unread]) -> Pace | None:
    """On the brokers where something waits. The others take out what they put in."""
    arriving = consuming = 0.0
    for broker_name in {each.queue.broker_name for each in unread}:
        progress = snapshot.serving[broker_name].progress.get(f"{topic}@{group}")
        if progress is None or progress.arriving is None or progress.consuming is None:
            return None
        arriving, consuming = arriving + progress.arriving, consuming + progress.consuming
    members = queues.members_of(snapshot, group)
    if any(member.broadcasting for member in members):  # each reads everything, and no broker hears how far
        listeners = [m.listener for m in members if m.listener and topic in m.listener.succeeding]
        rates = [listener.succeeding[topic] + listener.failing[topic] for listener in listeners]
        return Pace(arriving, min(rates)) if rates else None
    return Pace(arriving, consuming)


def is_counted(snapshot: Snapshot, topic: str) -> bool:
    """On a real cluster, whether its queues have been asked about."""
    brokers = snapshot.serving.values()
    return snapshot.source != "cluster" or all(topic in b.queues for b in brokers if topic in b.topics)


def _topic_lag(snapshot: Snapshot, topic: str, group: str, unread: tuple[Unread, ...]) -> TopicLag:
    members = queues.members_of(snapshot, group)
    at_rest = GroupState.OK if members else GroupState.IDLE
    if not unread:
        return TopicLag(topic, at_rest if is_counted(snapshot, topic) else GroupState.UNKNOWN)
    readable = [each for each in unread if each.is_readable]
    pace, age = _pace(snapshot, topic, group, readable or unread), oldest_age(readable)
    was_stopped = len(members) < len(_members(snapshot).get(group, ()))
    stalls: tuple[Stall, ...] = ()
    in_the_way: tuple[PopObstacle, ...] = ()
    if age is None:
        state = GroupState.UNKNOWN if readable else GroupState.BLOCKED
    elif age < LATE:
        state = at_rest
    elif not members and (was_stopped or not (pace and pace.consuming)):
        state = GroupState.OFFLINE  # a pull consumer that sends no heartbeat is no member, and still moves offsets
    elif (in_the_way := _obstacles(snapshot, readable, members)) or (stalls := tuple(stalls_among(readable, members))):
        state = GroupState.STUCK
    elif pace is None or not pace.consuming:
        state = GroupState.BEHIND
    else:
        state = GroupState.CATCHING_UP if pace.trend < 0 else GroupState.SLOW
    if len(readable) < len(unread):
        state = worst([state, GroupState.BLOCKED])
    return TopicLag(topic, state, unread, pace, stalls, in_the_way)


def _obstacles(
    snapshot: Snapshot, unread: Sequence[Unread], members: Sequence[ConsumerView]
) -> tuple[PopObstacle, ...]:
    late = dict.fromkeys(each.queue.broker_name for each in unread if each.oldest and each.oldest.age >= LATE)
    return tuple(dict.fromkeys(one for name in late for one in obstacles(snapshot, members, snapshot.serving[name])))


def _retries(snapshot: Snapshot, group: str) -> int | None:
    stores = [broker.store for broker in snapshot.serving.values() if broker.store]
    count = sum(p.delayed for store in stores for p in store.waiting.get(names.RETRY_PREFIX + group, {}).values())
    return count if count or all(store.waiting_known for store in stores) else None


def _failures(snapshot: Snapshot, group: str, retries: int | None) -> Failures | None:
    """The brokers see what is handed back. Only a consumer knows what it drops, or tries again by itself."""
    seen = [broker.failures[group] for broker in snapshot.serving.values() if group in broker.failures]
    listeners = [member.listener for member in queues.members_of(snapshot, group) if member.listener]
    if not (seen or any(listener.failing for listener in listeners)):
        return None
    seen = [each for each in seen if each.span <= LATE or retries != 0]
    most_tried = max(seen, key=lambda each: each.tries, default=Failures(0, 0, 0))
    by_brokers = Failures(
        max((each.span for each in seen), default=0),
        sum(each.failed for each in seen),
        sum(each.delivered for each in seen),
        most_tried.tries,
        most_tried.key,
    )
    failed = round(sum(sum(listener.failing.values()) for listener in listeners) * 60)
    succeeded = round(sum(sum(listener.succeeding.values()) for listener in listeners) * 60)
    often = next(filter(are_many, (by_brokers, Failures(60_000, failed, failed + succeeded))), None)
    return often or (by_brokers if by_brokers.tries >= POISON_TRIES else None)


def are_many(failures: Failures) -> bool:
    return failures.failed >= max(FEWEST_FAILURES, FAILING_SHARE * failures.delivered)


@queues.once_a_snapshot
def _members(snapshot: Snapshot) -> dict[str, list[ConsumerView]]:
    """By group, the stopped ones too."""
    members: dict[str, list[ConsumerView]] = {}
    for consumer in snapshot.consumers:
        members.setdefault(consumer.group, []).append(consumer)
    return members


def _pop_states(
    snapshot: Snapshot, group: str, members: Sequence[ConsumerView], topics: Sequence[TopicLag]
) -> Iterator[GroupState]:
    """The offsets of a group that pops move whether or not anything is acknowledged."""
    if not members or not any(broker.pops for broker in snapshot.brokers):
        return
    views = [view for topic in topics for view in queues.pop_views(snapshot, topic.topic, group)]
    is_late = any(view.attempt > 1 for view in views) or any((topic.age or 0) >= LATE for topic in topics)
    if is_late and all(member.pops and member.is_hung for member in members):
        yield GroupState.STUCK
    too_often = 2 if any(member.pops and member.is_hung for member in members) else POISON_TRIES
    if any(view.attempt >= too_often for view in views):
        yield GroupState.FAILING


@queues.once_a_snapshot
def group_lag(snapshot: Snapshot, group: str) -> GroupLag:
    members, read, topics = queues.members_of(snapshot, group), _topics_read(snapshot).get(group, set()), []
    for topic in (*sorted(read), names.RETRY_PREFIX + group):
        unread = tuple(_unread(snapshot, topic, group, members))
        if unread or topic in read:
            topics.append(_topic_lag(snapshot, topic, group, unread))
    retries = _retries(snapshot, group)
    failures = _failures(snapshot, group, retries) if members else None
    states = [topic.state for topic in topics] + [GroupState.FAILING] * bool(failures)
    states += _pop_states(snapshot, group, members, topics)
    state = worst([*states, GroupState.OK if members else GroupState.IDLE])
    return GroupLag(group, state, members, tuple(topics), failures, retries)


@queues.once_a_snapshot
def group_lags(snapshot: Snapshot) -> dict[str, GroupLag]:
    """Every group that has a member or an offset, the one with the most lag first."""
    return {each.group: each for each in _worst_first(snapshot, _topics_read(snapshot))}


@queues.once_a_snapshot
def active_group_lags(snapshot: Snapshot) -> list[GroupLag]:
    """Without the groups that cannot be behind or failing, as no message has been stored for them."""
    brokers = snapshot.serving.values()
    written = {topic for broker in brokers for topic in broker.queues}
    failing = {group for broker in brokers for group in broker.failures}
    failing |= {c.group for c in snapshot.consumers if c.listener and c.listener.failing}
    active = (
        group
        for group, read in _topics_read(snapshot).items()
        if group in failing or not written.isdisjoint(read) or names.RETRY_PREFIX + group in written
    )
    return _worst_first(snapshot, active)


def _worst_first(snapshot: Snapshot, groups: Iterable[str]) -> list[GroupLag]:
    return sorted((group_lag(snapshot, group) for group in groups), key=lambda each: (-each.lag, _RANKS[each.state]))


@queues.once_a_snapshot
def readers_of(snapshot: Snapshot, topic: str) -> list[TopicLag]:
    """How each group that reads a topic stands in it."""
    groups = [group_lag(snapshot, group) for group, read in _topics_read(snapshot).items() if topic in read]
    return [each for group in groups for each in group.topics if each.topic == topic]


def outlived_in(lag: int, age: int, pace: Pace | None, kept_for: int) -> int | None:
    """When the oldest unread message will be as old as a broker keeps messages for. None if it never will."""
    if age >= kept_for or pace is None or not pace.consuming:
        return max(kept_for - age, 0)
    works_off = lag * 1000 / pace.consuming  # what waits now. The last of that will then be this old
    if not pace.arriving:
        return kept_for - age if age + works_off > kept_for else None
    if works_off > kept_for:
        return round(works_off * (kept_for - age) / (works_off - age))
    if pace.trend <= 0:
        return None
    return round(works_off + (kept_for - works_off) * pace.arriving / pace.trend)

"""Changing a topic, and putting it on more brokers.

updateTopic and updateSubGroup set every field, so each command here starts from the whole config that is there.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from engine.protocol.bodies import GroupConfig, TopicConfig
from engine.protocol.names import BUILT_IN_GROUPS, DLQ_PREFIX, INHERIT, READ, WRITE, is_system_group
from engine.snapshot import queues
from engine.snapshot.lag import is_reader
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import FixCommand, ResetOffsets, UpdateGroup, UpdateTopic
from playground.doctor.model import Fix, fix

DEFAULT_QUEUES = 8


def change(snapshot: Snapshot, broker: BrokerView, topic: str, **fields: int) -> list[FixCommand]:
    """Nothing, if the topic is like that already."""
    old = broker.topics[topic]
    new = replace(old, **fields)
    opened = range(old.read_queue_nums if old.perm & READ else 0, new.read_queue_nums if new.perm & READ else 0)
    return [*first_offsets(snapshot, broker, topic, opened), UpdateTopic(broker.name, new)] if new != old else []


def first_offsets(snapshot: Snapshot, broker: BrokerView, topic: str, opened: range) -> list[FixCommand]:
    """For each group that would skip what is in the queues that are about to become readable.

    mqadmin cannot give a group its first offset, so on a real cluster this is only a risk to name.
    """
    return [
        ResetOffsets(group, topic, "start", state.queue.label)
        for group in (queues.groups_of(snapshot, topic) if opened and snapshot.source == "playground" else ())
        if all(member.spec and not member.broadcasting for member in queues.members_of(snapshot, group))
        for state in queues.queue_states(snapshot, broker, topic, group)
        if state.queue.queue_id in opened and state.offset is None and would_be_skipped(broker, state)
    ]


def would_be_skipped(broker: BrokerView, state: queues.QueueState) -> bool:
    """A group with no offset starts at the end of a queue, unless the queue is young (ConsumerManageProcessor)."""
    is_young = state.min == 0 and not (broker.store and broker.store.outgrows_memory)
    return state.min < state.max and not is_young


def grow(snapshot: Snapshot, broker: BrokerView, topic: str, count: int) -> list[FixCommand]:
    """At least so many queues that are both read and written. No count goes down."""
    config = broker.topics[topic]
    read, write = max(config.read_queue_nums, count), max(config.write_queue_nums, count)
    return change(snapshot, broker, topic, read_queue_nums=read, write_queue_nums=write)


def new_group(snapshot: Snapshot, group: str) -> GroupConfig:
    """As updateSubGroup makes one, but with broadcasting allowed if a member needs it."""
    broadcasts = any(member.broadcasting for member in queues.members_of(snapshot, group))
    return GroupConfig(group, consume_from_min_enable=False, consume_broadcast_enable=broadcasts)


def lacking_groups(snapshot: Snapshot, broker: BrokerView) -> dict[str, UpdateGroup]:
    """For each group that only other masters of its cluster have, the command that copies it."""
    return {
        name: UpdateGroup(broker.name, config, other.name)
        for other in common.masters_up(snapshot)
        if other.cluster == broker.cluster and "groups" not in broker.unknown
        for name, config in other.groups.items()
        if name not in broker.groups and name not in BUILT_IN_GROUPS and not is_system_group(name)
    }


def creates_groups(broker: BrokerView) -> bool:
    return "conf" not in broker.unknown and broker.conf.is_on("autoCreateSubscriptionGroup")


def is_spread(topic: str, config: TopicConfig) -> bool:
    """Not dead letters, which stay where they died, nor the topics that are named for a broker or a cluster."""
    return not topic.startswith(DLQ_PREFIX) and not config.perm & INHERIT


def refused_group(snapshot: Snapshot, broker: BrokerView, topic: str, *, may_be_missing: bool = False) -> str | None:
    """A group that reads the topic, and would get nothing from this broker."""
    for group in _readers(snapshot, topic, None) if "groups" not in broker.unknown else ():
        broadcasts = any(c.broadcasting for c in snapshot.consumers if c.group == group)
        if config := broker.groups.get(group):
            if not config.consume_enable or (broadcasts and not config.consume_broadcast_enable):
                return group
        elif not (may_be_missing or "conf" in broker.unknown or creates_groups(broker)):
            return group
    return None


def _readers(snapshot: Snapshot, topic: str, source: BrokerView | None) -> list[str]:
    """Where the offsets cannot be seen, any of the source's groups may be one."""
    unseen = source and ("offsets" in source.unknown or (snapshot.source == "cluster" and topic not in source.queues))
    groups = queues.groups_of(snapshot, topic)
    return list(filter(is_reader, dict.fromkeys([*groups, *source.groups]) if source and unseen else groups))


def obstacle(snapshot: Snapshot, broker: BrokerView, topic: str, source: BrokerView | None) -> tuple[str, str] | None:
    """Why the topic's messages would not be as readable, or as guarded, on `broker`: a reason, and what it names."""
    if queues.groups_of(snapshot, topic):
        return _obstacle(snapshot, broker, topic, source)
    known, pair = _obstacles_when_unread(snapshot), (broker.name, source.name if source else "")
    if pair not in known:
        known[pair] = _obstacle(snapshot, broker, topic, source)
    return known[pair]


@queues.once_a_snapshot
def _obstacles_when_unread(snapshot: Snapshot) -> dict[tuple[str, str], tuple[str, str] | None]:
    """By broker and source. They are the same for all topics that no group reads."""
    return {}


def _obstacle(snapshot: Snapshot, broker: BrokerView, topic: str, source: BrokerView | None) -> tuple[str, str] | None:
    conf = broker.conf
    if "conf" not in broker.unknown:
        if ~int(conf.in_force.get("brokerPermission", READ | WRITE)) & (READ | WRITE):
            return "setting", "brokerPermission"
        filters = any(c.spec and c.spec.sql and topic in c.subscriptions for c in snapshot.consumers)
        for key in ("aclEnable", *["enablePropertyFilter"] * (filters or snapshot.source != "playground")):
            if source and source.conf.is_on(key) and not conf.is_on(key):
                return "setting", key
    if group := refused_group(snapshot, broker, topic, may_be_missing=True):
        return "group", group
    if source and not (creates_groups(broker) or creates_groups(source) or "groups" in broker.unknown | source.unknown):
        for group in _readers(snapshot, topic, None):
            if group not in broker.groups and group not in source.groups:
                return "group", group  # to create it would let in a group that no broker has
    return None


def _place(snapshot: Snapshot, broker: BrokerView, topic: str, source: BrokerView | None) -> list[FixCommand]:
    """The topic as `source` has it. Its groups go first, so that no queue is ever unreadable."""
    if topic in broker.topics or obstacle(snapshot, broker, topic, source):
        return []
    commands: list[FixCommand] = []
    for group in _readers(snapshot, topic, source):
        if group in broker.groups or "groups" in broker.unknown:
            continue
        if source and group in source.groups:
            # One that is auto-created has the defaults, whatever limits it has on other brokers.
            if (
                not creates_groups(broker)
                or source.groups[group] != GroupConfig(group)
                or snapshot.source != "playground"
            ):
                commands.append(UpdateGroup(broker.name, source.groups[group], source.name))
        elif not creates_groups(broker):
            copy = lacking_groups(snapshot, broker).get(group)
            commands.append(copy or UpdateGroup(broker.name, new_group(snapshot, group)))
    if source is None:
        return [*commands, UpdateTopic(broker.name, TopicConfig(topic, DEFAULT_QUEUES, DEFAULT_QUEUES))]
    config = source.topics[topic]
    config = replace(config, read_queue_nums=max(config.read_queue_nums, config.write_queue_nums))
    return [*commands, UpdateTopic(broker.name, config, source.name)]


def create(snapshot: Snapshot, brokers: Iterable[BrokerView], topic: str) -> Fix | None:
    """On each of `brokers` that lacks it and can serve it: as another broker has it, if one does."""
    hosts = common.hosts_of(snapshot, topic)
    commands: list[FixCommand] = []
    first_in = {host.cluster: host for host in reversed(hosts)}
    for broker in brokers:
        commands += _place(snapshot, broker, topic, first_in.get(broker.cluster, hosts[0]) if hosts else None)
    if not commands:
        return None
    count = next(command.config.write_queue_nums for command in commands if isinstance(command, UpdateTopic))
    return fix("spread_topic" if hosts else "create_topic", commands, topic=topic, queues=count)


def sync(snapshot: Snapshot, broker: BrokerView) -> Fix | None:
    """Every group that the cluster's other masters have, and every topic that it can serve."""
    sources = {
        topic: other
        for other in reversed(common.masters_up(snapshot))
        if other.cluster == broker.cluster
        for topic, config in other.topics.items()
        if topic not in broker.topics and is_spread(topic, config) and not queues.is_system(topic, snapshot)
    }
    placing = [command for topic, source in sources.items() for command in _place(snapshot, broker, topic, source)]
    copies = [*lacking_groups(snapshot, broker).values(), *placing]
    groups = {command.config.group_name: command for command in copies if isinstance(command, UpdateGroup)}
    commands = [*groups.values(), *(command for command in placing if isinstance(command, UpdateTopic))]
    return fix("sync", commands, node=broker.name, count=len(commands)) if len(commands) > 1 else None

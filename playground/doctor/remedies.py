"""Fixes that more than one explanation offers."""

from collections.abc import Iterable

from engine.cluster.snapshot import BrokerView, Snapshot
from engine.conf.keys import Effect
from engine.protocol.bodies import GroupConfig, TopicConfig
from engine.protocol.names import BUILT_IN_GROUPS, DLQ_PREFIX, INHERIT, READ, TEMPLATE_TOPIC, WRITE, is_system_group
from playground import queues
from playground.doctor.model import Fix, fix, line

DEFAULT_QUEUES = 8


def masters_up(snapshot: Snapshot) -> list[BrokerView]:
    """Those whose topics are known."""
    return [b for b in snapshot.serving.values() if b.is_master and b.is_up and "topics" not in b.unknown]


def set_conf(broker: BrokerView, key: str, value: object, *, restart: bool = False) -> Fix:
    commands = [line("conf", "set", broker.name, f"{key}={value}"), *[line("broker", "restart", broker.name)] * restart]
    return fix("set_and_restart" if restart else "set", commands, node=broker.name, key=key, value=value)


def restart(broker: BrokerView) -> Fix:
    return fix("restart", [line("broker", "restart", broker.name)], node=broker.name)


def revive(kind: str, name: str, state: str) -> Fix | None:
    verb = {"frozen": "thaw", "stopped": "start"}.get(state)
    return fix(verb, [line(kind, verb, name)], node=name) if verb else None


def wait(span: str) -> Fix:
    return fix("wait", [line("advance", span)], span=span)


def heal(snapshot: Snapshot, *nodes: str) -> Fix | None:
    faulty = [link for link in snapshot.links if {link.one, link.other} & {*nodes} and (link.cut or link.delay)]
    return fix("heal", [line("link", "heal", link.one, link.other) for link in faulty]) if faulty else None


def renew_template(broker: BrokerView) -> list[str]:
    """Commands that make TBW102 follow the conf, if it does not yet."""
    effects = {broker.conf.effects.get(key) for key in ("defaultTopicQueueNums", "autoCreateTopicEnable")}
    if Effect.SHADOWED in effects:
        return forget_template(broker)
    return [line("broker", "restart", broker.name)] if Effect.RESTART in effects else []


def forget_template(broker: BrokerView) -> list[str]:
    return [
        line("broker", "stop", broker.name),
        line("store", "forget", broker.name, TEMPLATE_TOPIC),
        line("broker", "start", broker.name),
    ]


def patch_broker(broker: BrokerView) -> Fix:
    return fix(
        "patch_broker",
        set_conf(broker, "playground.confOverridesTemplate", "true", restart=True).commands,
        node=broker.name,
    )


def update_topic(broker: BrokerView, topic: str, read: int, write: int, perm: int = READ | WRITE) -> str:
    extra = ["-p", perm] if perm != READ | WRITE else []
    return line("mqadmin", "updateTopic", "-b", broker.name, "-t", topic, "-r", read, "-w", write, *extra)


def create_topic(brokers: Iterable[BrokerView], topic: str, count: int = DEFAULT_QUEUES) -> Fix | None:
    commands = [update_topic(broker, topic, count, count) for broker in brokers if topic not in broker.topics]
    return fix("create_topic", commands, topic=topic, queues=count) if commands else None


def copy_group(broker: BrokerView, config: GroupConfig) -> str:
    """updateSubGroup sets every field, and its defaults are not those of an auto-created group."""
    fields = (
        ("-s", config.consume_enable, True),
        ("-m", config.consume_from_min_enable, False),
        ("-d", config.consume_broadcast_enable, False),
        ("-q", config.retry_queue_nums, 1),
        ("-r", config.retry_max_times, 16),
        ("-i", config.broker_id, 0),
        ("-w", config.which_broker_when_consume_slowly, 1),
        ("-a", config.notify_consumer_ids_changed_enable, True),
    )
    flags = [word for flag, value, usual in fields if value != usual for word in (flag, str(value).lower())]
    return line("mqadmin", "updateSubGroup", "-b", broker.name, "-g", config.group_name, *flags)


def lacking_groups(snapshot: Snapshot, broker: BrokerView) -> dict[str, GroupConfig]:
    """Those that another master of its cluster has."""
    return {
        name: config
        for other in masters_up(snapshot)
        if other.cluster == broker.cluster and "groups" not in broker.unknown
        for name, config in other.groups.items()
        if name not in broker.groups and name not in BUILT_IN_GROUPS and not is_system_group(name)
    }


def is_spread(topic: str, config: TopicConfig) -> bool:
    """Not dead letters, which stay where they died, nor the topics that are named for a broker or a cluster."""
    return not topic.startswith(DLQ_PREFIX) and not config.perm & INHERIT


def sync(snapshot: Snapshot, broker: BrokerView) -> Fix | None:
    """Everything that the cluster's other masters have. Groups go first, so that no queue is ever unreadable."""
    peers = [other for other in masters_up(snapshot) if other.cluster == broker.cluster]
    topics = {
        topic: config
        for other in peers
        for topic, config in other.topics.items()
        if topic not in broker.topics and is_spread(topic, config) and not queues.is_system(topic, snapshot)
    }
    commands = [copy_group(broker, config) for config in lacking_groups(snapshot, broker).values()]
    commands += [
        update_topic(broker, name, c.read_queue_nums, c.write_queue_nums, c.perm) for name, c in topics.items()
    ]
    return fix("sync", commands, node=broker.name, count=len(commands)) if len(commands) > 1 else None


def refresh_client(kind: str, name: str) -> Fix:
    return fix("refresh_client", [line(kind, "restart", name)], node=name)


def resize_slave(slave: BrokerView, size: object) -> Fix:
    """A store keeps the segment size that it was made with, so the slave starts afresh."""
    stop, wipe, start = (line("broker", verb, slave.name) for verb in ("stop", "wipe", "start"))
    resize = set_conf(slave, "mappedFileSizeCommitLog", size).commands
    return fix("rebuild_slave", [*[stop] * slave.is_up, wipe, *resize, start], node=slave.name)

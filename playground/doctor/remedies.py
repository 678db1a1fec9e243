"""Fixes that more than one explanation offers."""

from collections.abc import Iterable

from engine.cluster.snapshot import BrokerView, Snapshot
from engine.conf.keys import Effect
from engine.protocol.names import READ, TEMPLATE_TOPIC, WRITE
from playground.doctor.model import Fix, fix, line

DEFAULT_QUEUES = 8


def masters_up(snapshot: Snapshot) -> list[BrokerView]:
    return [broker for broker in snapshot.serving.values() if broker.is_master and broker.is_up]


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


def create_topic(brokers: Iterable[BrokerView], topic: str, queues: int = DEFAULT_QUEUES) -> Fix | None:
    commands = [update_topic(broker, topic, queues, queues) for broker in brokers if topic not in broker.topics]
    return fix("create_topic", commands, topic=topic, queues=queues) if commands else None


def refresh_client(kind: str, name: str) -> Fix:
    return fix("refresh_client", [line(kind, "restart", name)], node=name)

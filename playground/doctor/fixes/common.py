"""Lookups and fixes that more than one explanation uses."""

from engine.conf.keys import VERSION_KEY
from engine.events.nodes import NodeKind
from engine.events.settings import Effect
from engine.protocol.names import TEMPLATE_TOPIC
from engine.runtime.network import Link
from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.commands import (
    Advance,
    ControlNode,
    FixCommand,
    ForgetTopic,
    HealLink,
    SetClient,
    SetConf,
)
from playground.doctor.model import Fix, fix


def masters_up(snapshot: Snapshot) -> list[BrokerView]:
    """Those whose topics are known."""
    return [b for b in snapshot.serving.values() if b.is_master and b.is_up and "topics" not in b.unknown]


def hosts_of(snapshot: Snapshot, topic: str) -> list[BrokerView]:
    return [broker for broker in snapshot.serving.values() if topic in broker.topics]


def slaves_of(snapshot: Snapshot, broker_name: str) -> list[BrokerView]:
    return [broker for broker in snapshot.brokers if broker.broker_name == broker_name and not broker.is_master]


def node_states(snapshot: Snapshot) -> dict[str, NodeState]:
    """Of every node, by its name."""
    servers = snapshot.name_servers, snapshot.controllers, snapshot.brokers, snapshot.proxies
    return {node.name: node.state for nodes in (*servers, snapshot.producers, snapshot.consumers) for node in nodes}


def link_between(snapshot: Snapshot, one: str, other: str) -> Link:
    return next((link for link in snapshot.links if {*link.between} == {one, other}), None) or Link((one, other))


def same_version(snapshot: Snapshot, broker: BrokerView) -> list[str]:
    """The setting, if one is needed, that gives a new broker this one's version."""
    version = broker.conf.profile.version
    return (
        [f"{VERSION_KEY}={version.value}"] if snapshot.source == "playground" and version != snapshot.rocketmq else []
    )


def set_conf(broker: BrokerView, key: str, value: object, *, restart: bool = False) -> Fix:
    commands = [SetConf(broker.name, key, value), *[ControlNode("restart", broker.name)] * restart]
    return fix("set_and_restart" if restart else "set", commands, node=broker.name, key=key, value=value)


def restart(broker: BrokerView) -> Fix:
    return fix("restart", [ControlNode("restart", broker.name)], node=broker.name)


def revive(kind: NodeKind, name: str, state: NodeState) -> Fix | None:
    if state is NodeState.FROZEN:
        return fix("thaw", [ControlNode("thaw", name, kind)], node=name)
    return fix("start", [ControlNode("start", name, kind)], node=name) if state is NodeState.STOPPED else None


def wait(span: str) -> Fix:
    return fix("wait", [Advance(span)], span=span)


def heal(snapshot: Snapshot, node: str, *peers: str) -> Fix | None:
    """Only the links between `node` and its peers."""
    pairs = [{node, peer} for peer in peers]
    faulty = [link for link in snapshot.links if {*link.between} in pairs and (link.cut or link.delay)]
    return fix("heal", [HealLink(*link.between) for link in faulty]) if faulty else None


def heal_to_name_servers(snapshot: Snapshot, node: str) -> Fix | None:
    return heal(snapshot, node, *(server.name for server in snapshot.name_servers))


def stop_failing(snapshot: Snapshot, group: str) -> list[FixCommand]:
    changes = {
        m.name: ("--fail-rate", "0") * bool(m.spec.fail_rate) + ("--fail-key", "none") * bool(m.spec.fail_keys)
        for m in queues.members_of(snapshot, group)
        if m.spec
    }
    return [SetClient(NodeKind.CONSUMER, name, flags) for name, flags in changes.items() if flags]


def renew_template(broker: BrokerView) -> list[FixCommand]:
    """Commands that make TBW102 follow the conf, if it does not yet."""
    effects = {broker.conf.effects.get(key) for key in ("defaultTopicQueueNums", "autoCreateTopicEnable")}
    if Effect.SHADOWED in effects:
        return forget_template(broker)
    return [ControlNode("restart", broker.name)] if Effect.RESTART in effects else []


def forget_template(broker: BrokerView) -> list[FixCommand]:
    """A broker that was not running is not started."""
    forget = ForgetTopic(broker.name, TEMPLATE_TOPIC)
    return [ControlNode("stop", broker.name), forget, ControlNode("start", broker.name)] if broker.is_up else [forget]


def patch_broker(broker: BrokerView) -> Fix:
    return fix(
        "patch_broker",
        set_conf(broker, "playground.confOverridesTemplate", "true", restart=broker.is_up).commands,
        node=broker.name,
    )


def refresh_client(kind: NodeKind, name: str) -> Fix:
    return fix("refresh_client", [ControlNode("restart", name, kind)], node=name)


def resize_slave(slave: BrokerView, size: object) -> Fix:
    """A store keeps the segment size that it was made with, so the slave starts afresh."""
    stop, wipe, start = rebuild(slave)
    resize = set_conf(slave, "mappedFileSizeCommitLog", size).commands
    return fix("rebuild_slave", [*[stop] * slave.is_up, wipe, *resize, *[start] * slave.is_up], node=slave.name)


def rebuild(slave: BrokerView) -> list[FixCommand]:
    return [ControlNode("stop", slave.name), ControlNode("wipe", slave.name), ControlNode("start", slave.name)]

"""Parts of RocketMQ 5 that a broker has switched on, and mqplay does not model; or that its version lacks."""

from collections.abc import Iterator

from engine.protocol.names import TIMER_TOPIC
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.commands import UnsetConf
from playground.doctor.fixes.proxies import upgrade
from playground.doctor.model import Finding, finding, fix
from playground.doctor.rules import rule
from playground.text.words import listed, t

# Each key, the part, and what its value has in it when that part is on.
_SWITCHES = {
    "messageStorePlugIn": ("tiered", "tiered"),
    "storeType": ("rocksdb", "rocksdb"),
    "rocksdbCQDoubleWriteEnable": ("rocksdb", "true"),
    "configManagerVersion": ("rocksdb", "v2"),
    "popConsumerKVServiceEnable": ("rocksdb", "true"),
    "inBrokerContainer": ("container", "true"),
    "authenticationEnabled": ("auth", "true"),
    "authorizationEnabled": ("auth", "true"),
    "enableCompaction": ("compaction", "true"),
}


def _switched_on(broker: BrokerView, is_real: bool) -> Iterator[tuple[str, str, str]]:
    """Compaction is on by default, and so in every dump of a real conf. It acts only on a topic that asks for it."""
    for key, (part, on) in _SWITCHES.items():
        is_default = part == "compaction" and (is_real or broker.conf.line_of(key) is None)
        if on in (value := broker.conf.says(key)).lower() and not is_default:
            yield key, value, part


@rule
def left_out_parts(snapshot: Snapshot) -> Iterator[Finding]:
    is_real = snapshot.source != "playground"
    for broker in (broker for broker in snapshot.brokers if "storeType" in broker.conf.next_profile.keys):
        node = broker.name
        for key, value, part in _switched_on(broker, is_real):
            yield finding(
                "left_out",
                "info" if is_real else "warning",
                (node, key),
                snapshot,
                broker,
                [] if is_real else [fix("unset", [UnsetConf(node, key)], key=key)],
                node=node,
                key=key,
                value=value,
                part=t(f"findings.left_out.part.{part}"),
                instead=t(f"findings.left_out.instead.{part}"),
            )
        policies = {name: (topic.attributes or {}).get("cleanup.policy") for name, topic in broker.topics.items()}
        if names := [name for name, policy in policies.items() if policy == "COMPACTION"]:
            yield finding(
                "left_out", "info", (node,), snapshot, broker, variant="topic", node=node, names=listed(names)
            )


@rule
def timers_after_a_downgrade(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.serving.values():
        has_timers = any(high > low for low, high in broker.queues.get(TIMER_TOPIC, {}).values())
        if has_timers and "timers" not in broker.conf.next_profile.parts and snapshot.source == "playground":
            yield finding(
                "timers_left", "info", (broker.name,), snapshot, broker, [upgrade([broker.name])], node=broker.name
            )

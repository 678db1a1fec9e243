"""Fixes for what a proxy refuses, and whether it would still refuse."""

from engine.conf.keys import VERSION_KEY
from engine.conf.proxy import READ_AT_START, Value, as_text
from engine.events.nodes import NodeKind
from engine.protocol.messaging import FaultCause, ProxyFault
from engine.protocol.record import MAX_PROPERTIES
from engine.runtime.process import NodeState
from engine.snapshot.proxies import FILE, ProxyView
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import common, topics
from playground.doctor.fixes.commands import ControlNode, FixCommand, SetConf, UpdateTopic
from playground.doctor.model import Cause, Fix, fix
from playground.text.words import listed

TYPE_CHECK = "enableTopicMessageTypeCheck"


class SetProxyConf(FixCommand, frozen=True):
    key: str
    value: Value

    def words(self) -> list[object]:
        return ["proxy", "set", f"{self.key}={as_text(self.value)}"]


class RestoreProxyConf(FixCommand, frozen=True):
    def words(self) -> list[object]:
        return ["proxy", "restore"]


class UpdateTypedTopic(UpdateTopic, frozen=True):
    message_type: str = "NORMAL"

    def arguments(self) -> tuple[str, list[object]]:
        name, flags = super().arguments()
        return name, [*flags, "-a", f"+message.type={self.message_type}"]


def in_file(snapshot: Snapshot, text: str, key: str) -> Cause:
    return Cause(text, FILE, snapshot.proxy_file.document.line_of(key) if snapshot.proxy_file else None, key)


def restart(proxy: ProxyView) -> ControlNode:
    return ControlNode("start" if proxy.state is NodeState.FAILED else "restart", proxy.name, NodeKind.PROXY)


def set_key(proxy: ProxyView, key: str, value: Value, *more: FixCommand) -> Fix:
    needs_start = key in READ_AT_START or proxy.state is NodeState.FAILED
    commands = [SetProxyConf(key, value), *more, *[restart(proxy)] * needs_start]
    return fix("proxy.check_off" if key == TYPE_CHECK else "proxy.set", commands, key=key, value=as_text(value))


def upgrade(brokers: list[str]) -> Fix:
    steps = [step for name in brokers for step in (SetConf(name, VERSION_KEY, "5.3"), ControlNode("restart", name))]
    return fix("proxy.upgrade", steps, names=listed(brokers))


def restart_proxy(proxy: ProxyView) -> Fix:
    return fix("proxy.restart", [restart(proxy)], node=proxy.name)


def with_and_without_restart(change: Fix | None, proxy: ProxyView, *, restart_first: bool) -> list[Fix]:
    """A proxy goes on with what it has cached. One that serves real applications is not restarted for that first."""
    if change is None:
        return []
    words = {"label": change.label, "risk": change.risk, "node": proxy.name}
    at_once = fix("proxy.and_restart", [*change.commands, restart(proxy)], **words)
    return [at_once, change] if restart_first else [change, at_once]


def create_topic(snapshot: Snapshot, proxy: ProxyView, topic: str, message_type: str) -> Fix | None:
    masters = common.masters_up(snapshot)
    made = topics.create(snapshot, [b for b in masters if b.cluster == proxy.conf.cluster_name] or masters, topic)
    if made is None or message_type in ("", "NORMAL"):
        return made
    commands = [
        UpdateTypedTopic(it.broker, it.config, message_type=message_type) if isinstance(it, UpdateTopic) else it
        for it in made.commands
    ]
    return fix("proxy.create_typed", commands, topic=topic, type=message_type)


def change_type(snapshot: Snapshot, topic: str, old: str, new: str) -> Fix | None:
    commands = [
        UpdateTypedTopic(broker.name, broker.topics[topic], message_type=new)
        for broker in common.hosts_of(snapshot, topic)
        if broker.topics[topic].message_type != new
    ]
    return fix("proxy.change_type", commands, topic=topic, old=old, type=new) if commands else None


def move_limit(snapshot: Snapshot, proxy: ProxyView, fault: ProxyFault) -> Fix | None:
    """None where a limit of the brokers' that cannot safely be moved would only take its place."""
    masters, value = common.masters_up(snapshot), fault.amount + (fault.key == "maxMessageGroupSize")
    timer_limits = [int(broker.conf.in_force.get("timerMaxDelaySec", 0)) * 1000 for broker in masters]
    if fault.key == "maxDelayTimeMills" and value > min(timer_limits, default=0):
        return None
    if fault.key == "maxUserPropertySize" and value > MAX_PROPERTIES - 1024:
        return None
    if fault.key == "grpcClientConsumerMinLongPollingTimeoutMillis":
        value = max(value - 500, 0) // 500 * 500  # the next call may have a little less time left
    if fault.key != "maxMessageSize":
        return set_key(proxy, fault.key, value)
    size = 1 << value.bit_length()
    small = [broker for broker in masters if int(broker.conf.in_force.get(fault.key, size)) <= value]
    more = [
        command
        for broker in small
        for command in (SetConf(broker.name, fault.key, size), *common.restart(broker).commands)
    ]
    return set_key(proxy, fault.key, size, *more)


def longer_invisible_time(proxy: ProxyView, fault: ProxyFault) -> Fix:
    """Twice what the message took, in whole minutes."""
    value = max(-(-2 * fault.amount // 60_000) * 60_000, proxy.conf.default_invisible_time_mills)
    return fix("proxy.longer_invisible", [SetProxyConf(fault.key, value)], key=fault.key, value=value)


def _types_of(snapshot: Snapshot, topic: str) -> set[str]:
    return {broker.topics[topic].message_type for broker in common.hosts_of(snapshot, topic)}


def is_cached_wrong(snapshot: Snapshot, proxy: ProxyView, topic: str) -> bool:
    is_unrouted = topic in proxy.routes and proxy.routes[topic] is None and snapshot.route(topic) is not None
    is_mistyped = topic in proxy.types and proxy.types[topic] not in _types_of(snapshot, topic)
    return bool(common.hosts_of(snapshot, topic)) and (is_unrouted or is_mistyped)


def is_still_refused(snapshot: Snapshot, proxy: ProxyView, topic: str, fault: ProxyFault) -> bool:
    """Leaving aside its cache, and whether it can reach the others."""
    route, limit = snapshot.route(topic), proxy.conf.values().get(fault.key, 0)
    match fault.cause:
        case FaultCause.NO_ROUTE:
            return route is None
        case FaultCause.NO_QUEUE:
            return route is None or not (route.writable(topic) or route.readable(topic))
        case FaultCause.WRONG_TYPE if proxy.conf.enable_topic_message_type_check:
            return bool(_types_of(snapshot, topic) - {fault.message_type, "MIXED"})
        case FaultCause.TYPE_UNKNOWN if proxy.conf.enable_topic_message_type_check:
            return any(not knows_types(broker) for broker in common.hosts_of(snapshot, topic))
        case FaultCause.OVER_LIMIT:
            return 0 < int(limit) < fault.amount
        case FaultCause.HANDLE_EXPIRED if fault.key:
            return int(limit) <= fault.amount
        case FaultCause.UNDER_LIMIT:
            return fault.amount < int(limit)
    return False


def knows_types(broker: BrokerView) -> bool:
    return "enableMixedMessageType" in broker.conf.profile.keys

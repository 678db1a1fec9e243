"""What helps against a stalled disk. None of it repairs the disk: sends go elsewhere, or wait for longer."""

import itertools

from engine.conf.keys import KEYS
from engine.events.nodes import NodeKind
from engine.protocol.codes import Response
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, ProducerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import AddBroker, Advance, FixCommand, SetClient, SetConf, UpdateTopic
from playground.doctor.model import Fix, fix

USUAL_TIMEOUT = 3000
_LIMITS = ("waitTimeMillsInSendQueue", "osPageCacheBusyTimeOutMills")
_SHARED = ("namesrvAddr", "aclEnable", "enablePropertyFilter", "flushDiskType", "messageDelayLevel", "maxMessageSize")


def setting(broker: BrokerView, key: str) -> int:
    return int(broker.conf.in_force.get(key) or KEYS[key].default or 0)


def send_timeout(producer: ProducerView | None) -> int:
    return producer.spec.settings.send_msg_timeout if producer and producer.spec else USUAL_TIMEOUT


def wait_for_disk(broker: BrokerView) -> Fix | None:
    if not broker.stalled_for:
        return None
    return fix("wait_for_disk", [Advance(f"{-(-broker.stalled_for // 1000)}s")], node=broker.name)


def healthy_others(snapshot: Snapshot, broker: BrokerView, topic: str) -> list[BrokerView]:
    route = snapshot.route(topic)
    names = {queue.broker_name for queue in route.writable(topic)} - {broker.broker_name} if route else set()
    masters = (b for b in common.masters_up(snapshot) if b.broker_name in names)
    return [master for master in masters if master.state is NodeState.RUNNING and not master.stalled_for]


def gets_around(snapshot: Snapshot, broker: BrokerView, producer: ProducerView, topic: str) -> bool:
    """Whether its sends succeed although this broker's disk is stalled."""
    spec = producer.spec
    return bool(
        spec
        and broker.stall
        and broker.stall.is_rejecting
        and Response.SYSTEM_BUSY in spec.settings.retry_response_codes
        and spec.settings.retry_times_when_send_failed
        and not spec.shards
        and healthy_others(snapshot, broker, topic)
    )


def _steering(producer: ProducerView | None) -> list[FixCommand] | None:
    """None for a producer that cannot be steered: an outside one, or one whose keys choose the queue."""
    if producer is None or producer.spec is None or producer.spec.shards:
        return None
    settings, changes = producer.spec.settings, []
    if not settings.send_latency_fault_enable:
        changes.append("sendLatencyFaultEnable=true")
    if Response.SYSTEM_BUSY not in settings.retry_response_codes:
        changes.append(f"addRetryResponseCode={settings.add_retry_response_code},2".replace("=,", "="))
    return [SetClient(NodeKind.PRODUCER, producer.name, tuple(changes))] if changes else []


def send_elsewhere(snapshot: Snapshot, broker: BrokerView, producer: ProducerView | None, topic: str) -> Fix | None:
    if producer is None or not (commands := _steering(producer)) or not healthy_others(snapshot, broker, topic):
        return None
    return fix("send_elsewhere", commands, client=producer.name)


def second_master(snapshot: Snapshot, broker: BrokerView, producer: ProducerView | None, topic: str) -> Fix | None:
    steering, in_force = _steering(producer), broker.conf.in_force
    if steering is None or topic not in broker.topics or len(common.hosts_of(snapshot, topic)) > 1:
        return None
    taken = {*common.node_states(snapshot), *snapshot.serving}
    name = next(name for number in itertools.count(2) if (name := f"{broker.name[:60]}-{number}") not in taken)
    shared = [f"{key}={in_force[key]}" for key in _SHARED if in_force.get(key) != KEYS[key].default]
    add = AddBroker(name, (f"brokerClusterName={broker.cluster}", *common.same_version(snapshot, broker), *shared))
    commands = [add, UpdateTopic(name, broker.topics[topic], broker.name), *(steering or [Advance("30s")])]
    return fix("second_master", commands, topic=topic)


def longer_waits(broker: BrokerView, producer: ProducerView | None) -> Fix | None:
    """Only for a stall that is over before the producer gives up. The limits stay under its timeout."""
    if broker.stall is None or (enough := (broker.stall.span // 100 + 1) * 100) >= send_timeout(producer):
        return None
    commands = [SetConf(broker.name, key, enough) for key in _LIMITS if setting(broker, key) < enough]
    return fix("longer_waits", commands, node=broker.name, span=enough) if commands else None


def longer_queue(broker: BrokerView, key: str) -> Fix | None:
    usual = int(KEYS[key].default or 0)
    return common.set_conf(broker, key, usual, restart=True) if setting(broker, key) < usual else None


def wait_for_status(broker: BrokerView, producer: ProducerView | None) -> Fix | None:
    limit = setting(broker, "syncFlushTimeout")
    if producer is None or producer.spec is None or not send_timeout(producer) <= limit < 60_000:
        return None
    longer = SetClient(NodeKind.PRODUCER, producer.name, (f"sendMsgTimeout={limit + 1000}",))
    return fix("wait_for_status", [longer], client=producer.name)


def wait_for_flush(broker: BrokerView, producer: ProducerView | None) -> Fix | None:
    """For a stall that the producer would have waited for."""
    if broker.stall is None or (enough := (broker.stall.span // 1000 + 1) * 1000) >= send_timeout(producer):
        return None
    return common.set_conf(broker, "syncFlushTimeout", enough) if setting(broker, "syncFlushTimeout") < enough else None


def second_copy(snapshot: Snapshot, broker: BrokerView, producer: ProducerView | None) -> Fix | None:
    spec = producer and producer.spec
    topics = producer.routes if producer else ()
    if not producer or not spec or spec.settings.retry_another_broker_when_not_store_OK:
        return None
    if not any(healthy_others(snapshot, broker, topic) for topic in topics):
        return None
    changes = ("retryAnotherBrokerWhenNotStoreOK=true", "sendLatencyFaultEnable=true")
    return fix("second_copy", [SetClient(NodeKind.PRODUCER, producer.name, changes)], client=producer.name)

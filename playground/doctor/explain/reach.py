"""Why a broker was busy, and why it could not be reached."""

from engine.conf.hosts import address_fault
from engine.conf.pools import LOCK_KEY, POOL_KEYS
from engine.events.busy import (
    AddressUnreachable,
    BrokerAvoided,
    BrokerBusy,
    DiskStalled,
    FlushTimedOut,
    PoolKind,
    StoredUnanswered,
)
from engine.events.sending import SendAttempt, SendDegraded
from engine.protocol.codes import RETRIED_CODES, ClientError, Response
from engine.protocol.reasons import Reason
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, ProducerView
from playground.doctor.explain.builder import ExplanationBuilder, explains
from playground.doctor.fixes import addresses, busy, common
from playground.doctor.rules.brokers import waits_for_slave
from playground.doctor.rules.reach import address_causes, stall_causes

_SEND_KEYS = {
    Reason.TIMEOUT_CLEAN_QUEUE: POOL_KEYS[PoolKind.SEND].wait,
    Reason.OVERLOAD: POOL_KEYS[PoolKind.SEND].capacity,
}


def _offer_relief(why: ExplanationBuilder, broker: BrokerView, producer: ProducerView | None, *topics: str) -> None:
    """First what gets sends through now, then what helps the next time."""
    snapshot = why.snapshot
    topics = topics or tuple(producer.routes if producer else ())
    is_sync = broker.conf.waits_for_flush
    longer_waits = None if is_sync else busy.longer_waits(broker, producer)
    elsewhere = [busy.send_elsewhere(snapshot, broker, producer, topic) for topic in topics]
    if broker.stalled_for:
        why.offer(*elsewhere, busy.wait_for_disk(broker), longer_waits)
    else:
        why.offer(longer_waits, *elsewhere)
    why.offer(*(busy.second_master(snapshot, broker, producer, topic) for topic in topics[:1]))


@explains(DiskStalled)
def disk_stalled(event: DiskStalled, why: ExplanationBuilder) -> None:
    if why.broker is not None:
        why.causes += stall_causes(why.snapshot, why.broker)
        why.offer(busy.wait_for_disk(why.broker))


@explains(BrokerBusy)
def broker_busy(event: BrokerBusy, why: ExplanationBuilder) -> None:
    why.because(f"busy.{event.cause}")
    why.because(f"busy.pool.{event.pool}", threads_key=POOL_KEYS[event.pool].threads)
    if why.broker is not None:
        if event.cause is Reason.OVERLOAD:
            why.offer(busy.longer_queue(why.broker, event.key))
        producer = why.snapshot.producer(event.client)
        if event.pool is PoolKind.SEND and why.snapshot.consumer(event.client) is None:
            _retry_rule(why, producer, event.cause)
            _offer_relief(why, why.broker, producer)
        why.offer(busy.wait_for_disk(why.broker))


def _retry_rule(why: ExplanationBuilder, producer: ProducerView | None, cause: Reason) -> None:
    code = Response.SYSTEM_ERROR if cause is Reason.PC_SYNCHRONIZED else Response.SYSTEM_BUSY
    retried = producer.spec.settings.retry_response_codes if producer and producer.spec else RETRIED_CODES
    why.because("busy.retried" if code in retried else "busy.not_retried", code=int(code))


def explain_try(why: ExplanationBuilder, broker: BrokerView, client: str, topic: str, attempt: SendAttempt) -> bool:
    """Returns whether a stall or an address accounts for this failed try."""
    snapshot, reason = why.snapshot, attempt.reason
    producer = snapshot.producer(client)
    if reason.is_address:
        is_vip = bool(producer and addresses.misses_vip_port(broker, producer))
        address = addresses.vip_address(broker) if is_vip else broker.address
        _address(why, broker, client, address, reason, "brokerIP1", addresses.reachable_at(broker))
        return True
    if reason.is_busy:
        key = _SEND_KEYS.get(reason, LOCK_KEY)
        why.because(f"busy.{reason}", broker, key=key, limit=busy.setting(broker, key))
        threads = POOL_KEYS[PoolKind.SEND].threads
        why.because(
            "busy.pool.send", broker, node=broker.name, threads_key=threads, threads=busy.setting(broker, threads)
        )
        _retry_rule(why, producer, reason)
        if reason is Reason.OVERLOAD:
            why.offer(busy.longer_queue(broker, key))
        _offer_relief(why, broker, producer, topic)
        return True
    return attempt.code == ClientError.ACCESS_BROKER_TIMEOUT and _timeout(why, broker, producer, topic)


def _stalled_slave(why: ExplanationBuilder, master: BrokerView) -> None:
    for slave in common.slaves_of(why.snapshot, master.broker_name):
        if slave.stalled_for and slave.is_up and waits_for_slave(master):
            why.causes += stall_causes(why.snapshot, slave)
            why.offer(busy.wait_for_disk(slave))


def _timeout(why: ExplanationBuilder, broker: BrokerView, producer: ProducerView | None, topic: str) -> bool:
    """A stall that has ended is no cause, but what would have helped against it is still offered."""
    _stalled_slave(why, broker)
    if broker.stall is None or broker.state is not NodeState.RUNNING:
        return False
    if broker.stalled_for:
        why.causes += stall_causes(why.snapshot, broker)
        why.because("busy.timeout", timeout=busy.send_timeout(producer))
    elif broker.stall.span < busy.send_timeout(producer):
        return False
    _offer_relief(why, broker, producer, topic)
    if broker.conf.waits_for_flush:
        why.offer(busy.wait_for_status(broker, producer))
    return bool(broker.stall.left)


@explains(SendDegraded)
def degraded_by_a_stall(event: SendDegraded, why: ExplanationBuilder) -> None:
    if (broker := why.broker) is None:
        return
    if event.status == "FLUSH_DISK_TIMEOUT":
        _late_flush(why, broker, event.producer, busy.setting(broker, "syncFlushTimeout"))
    else:
        _stalled_slave(why, broker)


def _late_flush(why: ExplanationBuilder, broker: BrokerView, client: str, limit: int) -> None:
    producer = why.snapshot.producer(client)
    why.because("busy.late_flush", broker, node=broker.name, limit=limit)
    why.offer(busy.wait_for_disk(broker), busy.wait_for_flush(broker, producer))
    why.offer(busy.second_copy(why.snapshot, broker, producer))


@explains(FlushTimedOut)
def flush_timed_out(event: FlushTimedOut, why: ExplanationBuilder) -> None:
    if why.broker is not None:
        _late_flush(why, why.broker, event.client, event.limit)


@explains(StoredUnanswered)
def stored_unanswered(event: StoredUnanswered, why: ExplanationBuilder) -> None:
    if why.broker is not None:
        producer = why.snapshot.producer(event.client)
        why.causes += stall_causes(why.snapshot, why.broker)
        if why.broker.conf.waits_for_flush:
            why.offer(busy.wait_for_status(why.broker, producer))
        _offer_relief(why, why.broker, producer)


@explains(BrokerAvoided)
def broker_avoided(event: BrokerAvoided, why: ExplanationBuilder) -> None:
    why.because("busy.avoided.failed" if event.code else "busy.avoided.slow")
    if why.broker is not None:
        why.consult(["disk_stalled", "unreachable_address"], why.broker.name)


def _address(
    why: ExplanationBuilder, broker: BrokerView, client: str, address: str, fault: Reason, key: str, reachable_at: str
) -> None:
    snapshot = why.snapshot
    why.causes += address_causes(snapshot, broker, address, fault, key, reachable_at)
    view = snapshot.producer(client) or snapshot.consumer(client)
    if view and addresses.misses_vip_port(broker, view):
        why.offer(addresses.leave_vip_channel(view), addresses.open_port(broker, addresses.vip_address(broker)))
    elif addresses.fault_of(broker) if key == "brokerIP1" else address_fault(f"{broker.conf.in_force[key]}:1"):
        why.offer(addresses.advertise(snapshot, broker, key))
    else:
        why.because("resolved")


@explains(AddressUnreachable)
def address_unreachable(event: AddressUnreachable, why: ExplanationBuilder) -> None:
    if why.broker is not None:
        _address(why, why.broker, event.client, event.address, event.cause, event.key, event.reachable_at)

"""Receiving and settling messages (ReceiveMessageActivity, ConsumerProcessor). To a broker it is all POP.

It is the proxy, and not the broker, that makes a dead letter of a message which has had all its attempts. It also
notes what each push consumer holds, to give that back when the consumer goes. Code to renew those messages exists in
5.3.3 but is never started (ReceiptHandleProcessor), so one that is held for over 60 s is delivered again.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.events.proxy import ProxyDelivered
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import Malformed, MqError
from engine.protocol.messaging import (
    WRAPPED,
    ClientType,
    FaultCause,
    Handle,
    ProxyError,
    ProxyFault,
    Receive,
    Received,
    Status,
)
from engine.protocol.names import READ
from engine.protocol.pop import (
    ANY_QUEUE,
    MOST_POPPED,
    START_AT_END,
    Pop,
    ReceiptHandle,
    Settle,
    stored_topic,
    topic_kind,
)
from engine.proxy import checks
from engine.proxy.clients import terms_for
from engine.proxy.errors import over_limit, refused
from engine.proxy.relay import Forward, Relay
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.proxy.proxy import Proxy

_NO_SETTINGS = 'Cannot invoke "apache.rocketmq.v2.Settings.getSubscription()" because "settings" is null'


def parse_handle(text: str) -> ReceiptHandle:
    try:
        return ReceiptHandle.parse(text)
    except Malformed as error:
        raise refused(Status.INTERNAL_SERVER_ERROR, FaultCause.BAD_HANDLE, str(error)) from None


# Receiving


def polling_time(proxy: "Proxy", receive: Receive) -> int:
    conf = proxy.conf
    least = conf.grpc_client_consumer_min_long_polling_timeout_millis
    time = min(max(receive.polling_time, least), conf.grpc_client_consumer_max_long_polling_timeout_millis)
    if receive.time_left < min(time, least):
        message = "The deadline time remaining is not enough for polling, please check network condition"
        key = "grpcClientConsumerMinLongPollingTimeoutMillis"
        raise over_limit(Status.ILLEGAL_POLLING_TIME, message, key, least, receive.time_left)
    return min(time, receive.time_left)


def _is_renewed(proxy: "Proxy", receive: Receive) -> bool:
    return receive.auto_renew and proxy.conf.enable_proxy_auto_renew


def begin_receive(proxy: "Proxy", relay: Relay) -> Steps[Forward]:
    receive, conf = relay.request.body_as(Receive), proxy.conf
    subscription = receive.subscription
    topic, group = relay.topic, relay.group = subscription.topic, receive.group
    if (client := proxy.clients.by_id.get(relay.client_id)) is None:
        raise refused(Status.INTERNAL_SERVER_ERROR, FaultCause.UNKNOWN_CLIENT, _NO_SETTINGS)
    terms = relay.terms = yield from terms_for(proxy, client.settings)
    poll_time = polling_time(proxy, receive)
    checks.check_topic(topic)
    checks.check_group(group)
    invisible_time = conf.default_invisible_time_mills
    if not _is_renewed(proxy, receive):
        invisible_time = receive.invisible_time
        checks.check_invisible_time(conf, invisible_time, conf.min_invisible_time_mills_for_recv)
    checks.check_filter(subscription)
    route = yield from proxy.metadata.route(topic)
    addresses = {data.broker_name: data.any_address for data in route.broker_datas}
    brokers = sorted(
        data.broker_name
        for data in route.queue_datas
        if data.perm & READ and data.read_queue_nums > 0 and data.broker_name in addresses
    )
    if not brokers:
        raise refused(Status.FORBIDDEN, FaultCause.NO_QUEUE, f"{WRAPPED}no readable queue")
    broker = receive.broker_name
    if broker not in brokers:
        broker = brokers[proxy.next_turn(f"{topic}@") % len(brokers)]
    header = Pop(
        group,
        topic,
        ANY_QUEUE,  # whichever queue the client named
        min(receive.batch_size, MOST_POPPED),
        invisible_time,
        poll_time,
        proxy.clock.now,
        START_AT_END,
        subscription.expression_type,
        subscription.sub_string,
        terms.fifo,
        receive.attempt_id or None,
        relay.channel.peer,
    )
    request = Command(Request.POP_MESSAGE, header)
    return Forward(MessageQueue(topic, broker, ANY_QUEUE), addresses[broker], request, receive.time_left)


def _with_handles(response: Command, broker: str, is_ordered: bool) -> list[codec.Record]:
    fields = response.fields()

    def table(name: str) -> dict[tuple[str, ...], str]:
        rows = (row.split(" ") for row in fields.get(name, "").split(";") if row)
        return {(kind, queue): value for kind, queue, value in rows}

    starts, counts, records = table("startOffsetInfo"), table("orderCountInfo"), []
    times = int(fields["popTime"]), int(fields["invisibleTime"]), int(fields["reviveQid"])
    for record in codec.decode_all(response.body_bytes()):
        if "POP_CK" not in record.properties:
            kind = topic_kind(record.topic)
            queue, offset = str(record.queue_id), record.queue_offset
            start = int(starts.get((kind, queue), offset))
            record.properties["POP_CK"] = str(ReceiptHandle(start, *times, kind, broker, record.queue_id, offset))
            if is_ordered and (
                count := int(counts.get((kind, f"qo{queue}%{offset}")) or counts.get((kind, queue), "0"))
            ):
                record.reconsume_times = count
        records.append(record)
    return records


def end_receive(proxy: "Proxy", relay: Relay, response: Command) -> Received:
    assert relay.queue is not None and relay.terms is not None
    if response.code in (Response.POLLING_TIMEOUT, Response.PULL_NOT_FOUND):
        return Received(remark="no new message")
    if response.code == Response.POLLING_FULL:
        fault = ProxyFault(FaultCause.BROKER_REFUSED, broker=relay.queue.broker_name, code=response.code)
        raise ProxyError(Status.TOO_MANY_REQUESTS, "polling full", fault)
    if response.code != Response.SUCCESS:
        raise response.refusal()
    receive, client = relay.request.body_as(Receive), proxy.clients.by_id.get(relay.client_id)
    tags, records = receive.subscription.tags_set, []
    for record in _with_handles(response, relay.queue.broker_name, relay.terms.fifo):
        handle = Handle(
            relay.group, relay.topic, record.msg_id, f"{record.properties['POP_CK']} {record.physical_offset}"
        )
        if tags and record.tag not in tags:  # a broker compares only the tags' hashes
            proxy.spawn(_send_own(proxy, _ack_request(proxy, handle)))
        elif record.reconsume_times >= relay.terms.max_attempts:
            proxy.spawn(_dead_letter_and_ack(proxy, handle))
        else:
            records.append(record.moved(relay.topic, record.queue_id, POP_CK=handle.handle))
            peer, attempt = relay.channel.peer, record.reconsume_times + 1
            proxy.emit(ProxyDelivered(proxy.name, peer, relay.group, relay.topic, record.msg_id, attempt))
            if client is not None and _is_renewed(proxy, receive):
                client.hold(handle)
    proxy.delivered.add(proxy.clock.now, len(records))
    return Received(tuple(records), "" if records else "no match message")


# Settling


def _checked_handle(proxy: "Proxy", relay: Relay) -> Handle:
    handle = relay.request.body_as(Handle)
    relay.topic, relay.group = handle.topic, handle.group
    checks.check_topic(handle.topic)
    checks.check_group(handle.group)
    if client := proxy.clients.by_id.get(relay.client_id):
        client.held.pop(handle.handle, None)
    return handle


def _to_broker(proxy: "Proxy", handle: Handle, receipt: ReceiptHandle, request: Command) -> Steps[Forward]:
    if (address := (yield from proxy.metadata.master_address(receipt.broker))) is None:
        raise refused(
            Status.INVALID_RECEIPT_HANDLE, FaultCause.BAD_HANDLE, f"{WRAPPED}cannot find broker {receipt.broker}"
        )
    return Forward(MessageQueue(handle.topic, receipt.broker, receipt.queue_id), address, request)


def _settle_request(
    proxy: "Proxy", handle: Handle, code: int, client_id: str, invisible_time: int | None = None
) -> Steps[Forward]:
    """The proxy refuses a late handle by its own clock. A broker would have taken it."""
    receipt = parse_handle(handle.handle)
    if (held_for := proxy.clock.now - receipt.pop_time) >= receipt.invisible_time:
        client = proxy.clients.by_id.get(client_id)
        is_push = client is not None and client.settings.client_type is ClientType.PUSH_CONSUMER
        key = "defaultInvisibleTimeMills" if is_push and proxy.conf.enable_proxy_auto_renew else ""
        fault = ProxyFault(FaultCause.HANDLE_EXPIRED, key, receipt.invisible_time, held_for)
        raise ProxyError(Status.INVALID_RECEIPT_HANDLE, f"{WRAPPED}receipt handle is expired", fault)
    topic = stored_topic(handle.topic, handle.group, receipt.topic_kind)
    header = Settle(handle.group, topic, receipt.queue_id, handle.handle, receipt.offset, invisible_time)
    return (yield from _to_broker(proxy, handle, receipt, Command(code, header)))


def _ack_request(proxy: "Proxy", handle: Handle, client_id: str = "") -> Steps[Forward]:
    return _settle_request(proxy, handle, Request.ACK_MESSAGE, client_id)


def _change_request(proxy: "Proxy", handle: Handle, client_id: str = "") -> Steps[Forward]:
    return _settle_request(proxy, handle, Request.CHANGE_MESSAGE_INVISIBLETIME, client_id, handle.invisible_time)


def _dead_letter_request(proxy: "Proxy", handle: Handle) -> Steps[Forward]:
    receipt = parse_handle(handle.handle)
    if receipt.position < 0:
        raise refused(Status.INVALID_RECEIPT_HANDLE, FaultCause.BAD_HANDLE, f"{WRAPPED}commit log offset is empty")
    topic = stored_topic(handle.topic, handle.group, receipt.topic_kind)
    header = headers.SendBack(handle.group, receipt.position, -1, 0, topic, handle.message_id)
    return (yield from _to_broker(proxy, handle, receipt, Command(Request.CONSUMER_SEND_MSG_BACK, header)))


def _send_own(proxy: "Proxy", steps: Steps[Forward]) -> Steps[bool]:
    """A request that no client waits for. If it fails, the message comes again when its invisible time ends."""
    with suppress(MqError):
        forward = yield from steps
        response: Command = yield proxy.call(forward.address, forward.request, forward.timeout, hangs_up=False)
        return response.code == Response.SUCCESS
    return False


def _dead_letter_and_ack(proxy: "Proxy", handle: Handle) -> Steps[None]:
    if (yield from _send_own(proxy, _dead_letter_request(proxy, handle))):
        yield from _send_own(proxy, _ack_request(proxy, handle))


def give_back(proxy: "Proxy", handle: Handle) -> Steps[bool]:
    return _send_own(
        proxy, _change_request(proxy, replace(handle, invisible_time=proxy.conf.invisible_time_millis_when_clear))
    )


def _require_success(relay: Relay, response: Command, call: str) -> None:
    assert relay.queue is not None
    if response.code != Response.SUCCESS:
        reason = response.refusal().reason
        fault = ProxyFault(FaultCause.BROKER_REFUSED, broker=relay.queue.broker_name, code=response.code, reason=reason)
        raise ProxyError(Status.INTERNAL_SERVER_ERROR, f"{call} failed: status is abnormal", fault)


def begin_ack(proxy: "Proxy", relay: Relay) -> Steps[Forward]:
    return _ack_request(proxy, _checked_handle(proxy, relay), relay.client_id)


def end_ack(proxy: "Proxy", relay: Relay, response: Command) -> None:
    _require_success(relay, response, "ack")


def begin_change(proxy: "Proxy", relay: Relay) -> Steps[Forward]:
    handle = _checked_handle(proxy, relay)
    checks.check_invisible_time(proxy.conf, handle.invisible_time)
    return _change_request(proxy, handle, relay.client_id)


def end_change(proxy: "Proxy", relay: Relay, response: Command) -> Handle:
    _require_success(relay, response, "changeInvisibleDuration")
    handle, fields = relay.request.body_as(Handle), response.fields()
    old = parse_handle(handle.handle)
    new = old._replace(
        start_offset=old.offset,
        pop_time=int(fields["popTime"]),
        invisible_time=int(fields["invisibleTime"]),
        revive_queue=int(fields["reviveQid"]),
    )
    return replace(handle, handle=str(new))


def begin_dead_letter(proxy: "Proxy", relay: Relay) -> Steps[Forward]:
    return _dead_letter_request(proxy, _checked_handle(proxy, relay))


def end_dead_letter(proxy: "Proxy", relay: Relay, response: Command) -> None:
    if response.code != Response.SUCCESS:
        raise response.refusal()
    proxy.spawn(_send_own(proxy, _ack_request(proxy, relay.request.body_as(Handle))))

"""Sending and recalling (SendMessageActivity, ProducerProcessor). The proxy chooses the queue, and tries once."""

from typing import TYPE_CHECKING

from engine.events.proxy import ProxySent
from engine.protocol import headers, names
from engine.protocol import record as codec
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import Malformed
from engine.protocol.messaging import WRAPPED, FaultCause, ProxyError, ProxyFault, Publication, Recall, Receipt, Status
from engine.protocol.pop import ANY_QUEUE
from engine.protocol.properties import message_type
from engine.protocol.recall import RecallHandle
from engine.proxy import checks
from engine.proxy.errors import refused
from engine.proxy.metadata import UNSPECIFIED, master_in
from engine.proxy.relay import Forward, Relay
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.proxy.proxy import Proxy

# The message is stored, and a remoting producer would count these as sent. A gRPC client fails, and sends it again.
_UNCONFIRMED: dict[int, Status] = {
    Response.FLUSH_DISK_TIMEOUT: Status.MASTER_PERSISTENCE_TIMEOUT,
    Response.FLUSH_SLAVE_TIMEOUT: Status.SLAVE_PERSISTENCE_TIMEOUT,
    Response.SLAVE_NOT_AVAILABLE: Status.HA_NOT_AVAILABLE,
}


def jump_hash(key: int, buckets: int) -> int:
    """Lamping and Veach's jump consistent hash, as Guava computes it: one more bucket moves few keys."""
    bucket = 0
    while True:
        key = (key * 2862933555777941757 + 1) & (1 << 64) - 1
        jump = int((bucket + 1) / (((key >> 33) + 1) / (1 << 31)))
        if jump >= buckets:
            return bucket
        bucket = jump


def _check_type(proxy: "Proxy", topic: str, actual: str) -> Steps[None]:
    if not proxy.conf.enable_topic_message_type_check or topic.startswith((names.RETRY_PREFIX, names.DLQ_PREFIX)):
        return
    told = yield from proxy.metadata.topic_type(topic)
    if (expected := told or UNSPECIFIED) not in (actual, "MIXED"):
        route = proxy.metadata.routes.entries.get(topic)
        cause = FaultCause.WRONG_TYPE if told else FaultCause.TYPE_UNKNOWN
        fault = ProxyFault(
            FaultCause.NO_ROUTE if route and not route.value else cause, topic_type=expected, message_type=actual
        )
        message = (
            f"{WRAPPED}TopicMessageType validate failed, the expected type is {expected}, but actual type is {actual}"
        )
        raise ProxyError(Status.MESSAGE_PROPERTY_CONFLICT_WITH_TYPE, message, fault)


def begin_send(proxy: "Proxy", relay: Relay) -> Steps[Forward]:
    messages = relay.request.body_as(Publication).messages
    if not messages:
        raise refused(Status.MESSAGE_CORRUPTED, FaultCause.BAD_MESSAGE, "no message to send")
    first = messages[0]
    topic = relay.topic = first.topic
    checks.check_topic(topic)
    stored = []
    for message in messages:
        if message.topic != topic:
            raise refused(Status.MESSAGE_CORRUPTED, FaultCause.BAD_MESSAGE, "topic in message is not same")
        stored.append(checks.stored_properties(proxy.conf, message, proxy.clock.now, relay.channel.remote))
    yield from _check_type(proxy, topic, message_type(stored[0]))
    route = yield from proxy.metadata.route(topic)
    if not (queues := proxy.writable(topic, route)):
        raise refused(Status.FORBIDDEN, FaultCause.NO_QUEUE, f"{WRAPPED}no writable queue")
    is_batch, relay.choices = len(messages) > 1, len(queues)
    if first.message_group and not is_batch:
        queue = queues[jump_hash(names.java_hash(first.message_group), len(queues))]
    else:
        queue = queues[proxy.next_turn(topic) % len(queues)]
    body = first.body
    if is_batch:
        if any(message_type(properties) == "DELAY" for properties in stored):
            raise refused(
                Status.INTERNAL_SERVER_ERROR, FaultCause.BAD_MESSAGE, "Delayed messages are not supported for batching"
            )
        body = b"".join(map(codec.pack_batch_item, (message.body for message in messages), stored))
    sys_flag = codec.COMPRESSED * first.is_compressed | codec.PREPARED * first.is_transactional
    properties = codec.join_properties(stored[0])
    header = headers.Send(
        topic, topic, names.TEMPLATE_TOPIC, 4, queue.queue_id, sys_flag, first.born_at, 0, properties, batch=is_batch
    )
    code = Request.SEND_BATCH_MESSAGE if is_batch else Request.SEND_MESSAGE_V2
    return Forward(queue, master_in(route, queue.broker_name) or "", Command(code, header, body))


def end_send(proxy: "Proxy", relay: Relay, response: Command) -> Receipt:
    assert relay.queue is not None
    broker, messages = relay.queue.broker_name, relay.request.body_as(Publication).messages
    if status := _UNCONFIRMED.get(response.code):
        raise ProxyError(status, status.name, ProxyFault(FaultCause.NOT_CONFIRMED, broker=broker, code=response.code))
    if response.code != Response.SUCCESS:
        raise response.refusal()
    sent, first = response.header_as(headers.Sent), messages[0]
    if first.is_transactional:
        position = codec.parse_offset_id(sent.msg_id.partition(",")[0])[1]
        proxy.transactions.remember(first.topic, first.message_id, broker, sent.queue_offset, position)
    for message in messages:
        client, kind, group = relay.channel.peer, message.message_type, message.message_group
        proxy.emit(ProxySent(proxy.name, client, message.message_id, relay.queue, relay.choices, kind, group))
    proxy.sent.add(proxy.clock.now, len(messages))
    ids = ",".join(message.message_id for message in messages)
    handle = sent.recall_handle or ""
    return Receipt(ids, broker, sent.queue_id, sent.queue_offset, sent.msg_id, first.message_id, handle, relay.choices)


def begin_recall(proxy: "Proxy", relay: Relay) -> Steps[Forward]:
    recall = relay.request.body_as(Recall)
    relay.topic = recall.topic
    checks.check_topic(recall.topic)
    yield from _check_type(proxy, recall.topic, "DELAY")
    try:
        broker = RecallHandle.decode(recall.handle).broker_name
    except Malformed as error:
        raise refused(Status.INTERNAL_SERVER_ERROR, FaultCause.BAD_HANDLE, f"{WRAPPED}{error}") from None
    if (address := (yield from proxy.metadata.master_address(broker))) is None:
        raise refused(Status.BAD_REQUEST, FaultCause.BAD_HANDLE, f"{WRAPPED}cannot find broker {broker}")
    request = Command(Request.RECALL_MESSAGE, headers.RecallMessage(recall.topic, recall.handle))
    return Forward(MessageQueue(recall.topic, broker, ANY_QUEUE), address, request)


def end_recall(proxy: "Proxy", relay: Relay, response: Command) -> Receipt:
    if response.code != Response.SUCCESS:
        raise response.refusal()
    return Receipt(response.header_as(headers.Recalled).msg_id)

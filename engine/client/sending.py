"""Sending one message (DefaultMQProducerImpl): check it, find a route, take the next queue, try up to three times."""

import zlib
from collections.abc import Callable, Iterable

from msgspec import Struct

from engine.client.client import VIP_REQUESTS, Client, NameServers
from engine.client.latency import LatencyFaults
from engine.client.settings import ClientSettings, ProducerSettings
from engine.events.busy import BrokerAvoided
from engine.events.sending import (
    MessageSent,
    QueueChoice,
    RouteKind,
    SendAttempt,
    SendDegraded,
    SendFailed,
    SendRetried,
)
from engine.protocol import headers, names
from engine.protocol import record as codec
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import FAQ, ClientError, Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import MqError, Refusal, UnknownBroker
from engine.protocol.reasons import Reason
from engine.runtime.network import Network
from engine.runtime.tasks import Future, Steps

MOST_BATCH_BYTES = 128 << 20  # whatever maxMessageSize says; a real frame holds 16 MiB
STATUSES: dict[int, str] = {
    Response.SUCCESS: "SEND_OK",
    Response.FLUSH_DISK_TIMEOUT: "FLUSH_DISK_TIMEOUT",
    Response.FLUSH_SLAVE_TIMEOUT: "FLUSH_SLAVE_TIMEOUT",
    Response.SLAVE_NOT_AVAILABLE: "SLAVE_NOT_AVAILABLE",
}


class Message(Struct):
    topic: str
    body: bytes
    properties: dict[str, str] = {}
    sharding_key: str | None = None
    queue: MessageQueue | None = None
    reconsume_times: int = 0
    max_reconsume_times: int | None = None
    batched: tuple[str, ...] = ()  # the ids of the messages packed in its body


class Tries(Struct):
    """How far one send has come. With this, a send that is waiting goes on after an undo."""

    began: int = 0
    ended: int = 0
    failures: list[SendAttempt] = []
    queue: MessageQueue | None = None  # of the try that is under way
    tried_at: int = 0
    answer: Future[Command] | None = None


class SendResult(Struct, frozen=True, gc=False):
    status: str
    queue: MessageQueue
    queue_offset: int
    msg_id: str
    offset_id: str
    recall_handle: str | None = None


def check_topic(topic: str) -> None:
    if not topic.strip():
        raise MqError(ClientError.UNSPECIFIED, "The specified topic is blank", Reason.CLIENT_BAD_TOPIC)
    if len(topic) > names.MAX_TOPIC_LENGTH:
        raise MqError(
            ClientError.UNSPECIFIED,
            f"The specified topic is longer than topic max length {names.MAX_TOPIC_LENGTH}.",
            Reason.CLIENT_BAD_TOPIC,
        )
    if not names.is_legal_name(topic):
        message = f"The specified topic[{topic}] contains illegal characters, allowing only {names.NAME_PATTERN}"
        raise MqError(ClientError.UNSPECIFIED, message, Reason.CLIENT_BAD_TOPIC)


def _result_of(response: Command, queue: MessageQueue, message: Message) -> SendResult:
    if response.code not in STATUSES:
        raise response.refusal()
    sent = response.header_as(headers.Sent)
    msg_id = ",".join(message.batched) if message.batched else message.properties["UNIQ_KEY"]
    return SendResult(STATUSES[response.code], queue, sent.queue_offset, msg_id, sent.msg_id, sent.recall_handle)


class Sender(Client):
    """A client that can send. Consumers are too: they fall back on a plain send to hand a message back."""

    def __init__(self, name: str, network: Network, name_servers: NameServers, settings: ClientSettings) -> None:
        named = [address for address in settings.namesrv_addr.split(";") if address]
        super().__init__(name, network, (lambda: named) if named else name_servers, settings.instance_name)
        self.credentials = settings.credentials
        self.closes_on_timeout = settings.client_close_socket_if_timeout
        self.sending = settings if isinstance(settings, ProducerSettings) else ProducerSettings()
        self.producer_group = self.sending.producer_group or f"pg-{name}"
        self.vip_requests = VIP_REQUESTS if settings.vip_channel_enabled else frozenset()
        self.retry_codes = self.sending.retry_response_codes
        self.latency_faults = LatencyFaults() if self.sending.send_latency_fault_enable else None
        self.sends_to: dict[str, None] = {}
        self.writable_queues: dict[str, list[MessageQueue]] = {}
        self.queue_turns: dict[str, int] = {}
        self.id_prefix = f"7F000001{self.random.getrandbits(48):012X}"
        self.id_count = 0

    def own_topics(self) -> Iterable[str]:
        return self.sends_to

    def route_changed(self, topic: str) -> None:
        self.writable_queues.pop(topic, None)

    def new_id(self) -> str:
        """Address, process, time and a counter, as MessageClientIDSetter's."""
        self.id_count += 1
        return (
            f"{self.id_prefix}{(self.clock.now + (self.id_count >> 16)) & 0xFFFFFFFF:08X}{self.id_count & 0xFFFF:04X}"
        )

    @property
    def _batch_limit(self) -> int:
        return min(self.sending.max_message_size, MOST_BATCH_BYTES)

    def pack(self, compose: Callable[[int], Message], count: int) -> Message:
        """Several messages of one topic as one request. They land side by side in one queue.

        Packing stops once the batch is too large, since `send` will refuse it whatever the rest holds.
        """
        first, ids, body = compose(0), [""] * count, bytearray()
        for number in range(count):
            message = compose(number) if number else first
            if "DELAY" in message.properties:
                text = "TimeDelayLevel is not supported for batching"
                raise MqError(ClientError.UNSPECIFIED, text, Reason.CLIENT_DELAYED_BATCH)
            ids[number] = message.properties.setdefault("UNIQ_KEY", self.new_id())
            body += codec.pack_batch_item(message.body, message.properties)
            if len(body) > self._batch_limit:
                break
        return Message(first.topic, bytes(body), {"WAIT": "true"}, first.sharding_key, first.queue, batched=tuple(ids))

    def send(self, message: Message, tries: Tries | None = None) -> Steps[SendResult]:
        tries = tries or Tries()
        failures = tries.failures
        try:
            self._check(message)
            queues = self.writable_queues.get(message.topic) or (yield from self._find_queues(message.topic))
            result = yield from self._send_with_retries(message, queues, tries)
        except MqError as error:
            cached = self.routes.get(message.topic)
            age = self.clock.uptime - cached.fetched_at if cached else 0
            self.emit(
                SendFailed(
                    self.name,
                    message.topic,
                    error.code,
                    error.message,
                    tuple(failures),
                    self._route_kind(message.topic),
                    age,
                    error.reason,
                )
            )
            raise
        if failures:
            self.emit(SendRetried(self.name, message.topic, tuple(failures), result.queue))
        if result.status != "SEND_OK":
            self.emit(SendDegraded(self.name, result.queue.broker_name, result.status))
        chosen_by = (
            QueueChoice.CALLER
            if message.queue
            else QueueChoice.TURN
            if message.sharding_key is None
            else QueueChoice.KEY
        )
        route = self._route_kind(message.topic)
        for offset, msg_id in enumerate(message.batched or (result.msg_id,), result.queue_offset):
            self.emit(
                MessageSent(
                    self.name,
                    msg_id,
                    result.queue,
                    offset,
                    route,
                    len(queues),
                    chosen_by,
                    len(failures) + 1,
                    result.status,
                    message.sharding_key or message.properties.get("KEYS", ""),
                )
            )
        return result

    def _route_kind(self, topic: str) -> RouteKind:
        cached = self.routes.get(topic)
        return RouteKind.NONE if cached is None else RouteKind.TEMPLATE if cached.borrowed else RouteKind.OWN

    def _check(self, message: Message) -> None:
        if message.topic not in self.sends_to:
            check_topic(message.topic)
            if message.topic in names.UNSENDABLE_TOPICS:
                raise MqError(
                    ClientError.UNSPECIFIED,
                    f"Sending message to topic[{message.topic}] is forbidden.",
                    Reason.CLIENT_SYSTEM_TOPIC,
                )
            self.sends_to[message.topic] = None
        if not message.body:
            raise MqError(Response.MESSAGE_ILLEGAL, "the message body length is zero", Reason.CLIENT_EMPTY_BODY)
        if len(message.body) > (limit := self._batch_limit if message.batched else self.sending.max_message_size):
            text = f"the message body size over max value, MAX: {limit}"
            raise MqError(Response.MESSAGE_ILLEGAL, text, Reason.CLIENT_TOO_LARGE)

    def _find_queues(self, topic: str) -> Steps[list[MessageQueue]]:
        """The topic's own route if it has one, else TBW102's (tryToFindTopicPublishInfo)."""
        if topic not in self.routes or not self.routes[topic].route.writable(topic):
            yield from self.refresh_route(topic)
        if topic not in self.routes:
            yield from self.refresh_route(topic, borrow=self.sending.default_topic_queue_nums)
        queues = self.routes[topic].route.writable(topic) if topic in self.routes else []
        if not queues:
            raise MqError(ClientError.NOT_FOUND_TOPIC, f"No route info of this topic: {topic}{FAQ}")
        if topic not in self.writable_queues:  # another thread may have been first
            self.writable_queues[topic] = queues
            self.queue_turns[topic] = self.random.randrange(1 << 30)
        return queues

    def _next_queue(self, topic: str, queues: list[MessageQueue], avoid: str | None) -> MessageQueue:
        turn = self.queue_turns[topic] + 1
        last = turn + len(queues)
        while (queue := queues[turn % len(queues)]).broker_name == avoid and turn < last:
            turn += 1
        self.queue_turns[topic] = turn
        return queue

    def _next_healthy_queue(self, topic: str, queues: list[MessageQueue], faults: LatencyFaults) -> MessageQueue:
        """The turn moves on by one only, so the first queue after an avoided broker gets all of that broker's share."""
        now, first = self.clock.now, self._next_queue(topic, queues, None)
        start = self.queue_turns[topic] % len(queues)
        for queue in (first, *queues[start:], *queues[:start]):
            if faults.is_available(queue.broker_name, now):
                return queue
        broker = faults.least_bad(now)
        if not (on_broker := [queue for queue in queues if queue.broker_name == broker]):
            del faults.by_broker[broker]
            return self._next_queue(topic, queues, None)
        self.queue_turns[topic] += 1
        return self._next_queue(topic, on_broker, None)

    def _note_latency(self, faults: LatencyFaults, queue: MessageQueue, latency: int, code: int = 0) -> None:
        if span := faults.note(queue.broker_name, latency, self.clock.now, failed=code != 0):
            self.emit(BrokerAvoided(self.name, queue.broker_name, latency, code, span))

    def _send_with_retries(self, message: Message, queues: list[MessageQueue], tries: Tries) -> Steps[SendResult]:
        settings, failures, fixed = self.sending, tries.failures, message.queue
        if fixed is None and message.sharding_key is not None:
            fixed = queues[abs(names.java_hash(message.sharding_key)) % len(queues)]
        faults = None if fixed else self.latency_faults  # a send to a chosen queue neither reads nor feeds them
        if tries.queue is None:
            tries.began = self.clock.now
        result, avoid = None, None
        while tries.ended <= (0 if fixed else settings.retry_times_when_send_failed):
            # All tries share one budget, so a try that times out is the last. The queue for the next is chosen
            # all the same, and so loses its turn (sendDefaultImpl).
            left = settings.send_msg_timeout - (self.clock.now - tries.began)
            if failures and failures[-1].code == ClientError.ACCESS_BROKER_TIMEOUT:
                left = 0  # an outside broker's timeout runs on wall time, which may be a little ahead
            if (queue := tries.queue) is None:
                queue = fixed or (
                    self._next_healthy_queue(message.topic, queues, faults)
                    if faults
                    else self._next_queue(message.topic, queues, avoid)
                )
                if left <= 0:
                    break
                tries.queue, tries.tried_at = queue, self.clock.now
            avoid = queue.broker_name
            try:
                tries.answer = tries.answer or self._send_to(queue, message, left)
                result = _result_of((yield tries.answer), queue, message)
            except MqError as error:
                failures.append(SendAttempt(queue, error.code, error.message, error.reason))
                if faults:
                    self._note_latency(faults, queue, self.clock.now - tries.tried_at, error.code)
                if fixed or (isinstance(error, Refusal) and error.code not in self.retry_codes):
                    if result is None:
                        raise
                    break
            else:
                if faults:
                    self._note_latency(faults, queue, self.clock.now - tries.tried_at)
                if result.status == "SEND_OK" or not settings.retry_another_broker_when_not_store_OK:
                    break
            tries.ended, tries.queue, tries.answer = tries.ended + 1, None, None
        if result is None:
            raise MqError(failures[-1].code, failures[-1].message, failures[-1].reason)
        return result

    def _send_to(self, queue: MessageQueue, message: Message, timeout: int) -> Future[Command]:
        if (address := self.master_address(queue.broker_name)) is None:
            raise UnknownBroker(queue.broker_name)
        body, sys_flag, properties = message.body, 0, message.properties
        if not message.batched:
            if "UNIQ_KEY" not in properties:
                properties["UNIQ_KEY"] = self.new_id()
            if len(body) >= self.sending.compress_msg_body_over_howmuch:
                body, sys_flag = zlib.compress(body, 5), codec.COMPRESSED | codec.ZLIB
        if "TRAN_MSG" in properties:
            sys_flag |= codec.PREPARED
        header = headers.Send(
            self.producer_group,
            message.topic,
            names.TEMPLATE_TOPIC,
            self.sending.default_topic_queue_nums,
            queue.queue_id,
            sys_flag,
            self.clock.now,
            0,
            codec.join_properties(properties),
            message.reconsume_times,
            message.max_reconsume_times,
            bool(message.batched),
        )
        code = Request.SEND_BATCH_MESSAGE if message.batched else Request.SEND_MESSAGE_V2
        return self.call(address, Command(code, header, body), timeout)

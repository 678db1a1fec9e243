"""A built-in producer: RocketMQ's client, with a small application on top that sends steadily or on request."""

from dataclasses import dataclass

from msgspec import Struct

from engine.client.client import NameServers
from engine.client.sending import Message, Sender, SendResult, Tries, check_topic
from engine.client.settings import Decision, ProducerSpec
from engine.events.sending import DelayDropped
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.bodies import Heartbeat, ProducerData
from engine.protocol.codes import ClientError, Request
from engine.protocol.command import Command
from engine.protocol.errors import MqError, UnknownBroker
from engine.protocol.names import MASTER_ID, READ, TEMPLATE_TOPIC, WRITE, is_system_topic
from engine.protocol.reasons import Reason
from engine.protocol.recall import RecallHandle
from engine.runtime.meter import Meter
from engine.runtime.network import Channel, Network
from engine.runtime.tasks import Steps

DECISIONS = {"commit": codec.COMMIT, "rollback": codec.ROLLBACK, "unknown": codec.UNDECIDED}
# An application would look in its database. This one reads its answer off the message.
ANSWER_PROPERTY = "onCheck"


@dataclass
class ProducerTally:
    """Kept across restarts."""

    made: int = 0
    sent: int = 0
    failed: int = 0


class Delivery(Struct):
    """A message that the application is sending."""

    message: Message
    resends: int  # that it may still make
    tries: Tries


class Producer(Sender):
    def __init__(
        self, name: str, network: Network, name_servers: NameServers, spec: ProducerSpec, tally: ProducerTally
    ) -> None:
        super().__init__(name, network, name_servers, spec.settings)
        self.spec = spec
        self.tally = tally
        self.meter = Meter()
        self.last_error: MqError | None = None
        self._steady_run = 0
        self.steady: Delivery | None = None  # the steady send that is under way
        self.handlers[Request.CHECK_TRANSACTION_STATE] = self._on_check
        self.every(spec.settings.poll_name_server_interval, self._poll_routes, label="routes")
        self.every(spec.settings.heartbeat_broker_interval, self._heartbeat, first=1000)
        self._poll_routes()
        self.adopt(spec)

    def adopt(self, spec: ProducerSpec, unfinished: Delivery | None = None) -> None:
        """Changes what the application does. RocketMQ's own settings take a restart."""
        self.spec = spec
        self._steady_run += 1
        self.last_due = float(self.clock.now)  # of a steady send
        if unfinished or (spec.topic and spec.rate > 0):
            self.spawn(self._keep_sending(self._steady_run, unfinished))

    def shut_down(self) -> None:
        self.unregister(headers.Unregister(self.client_id, producer_group=self.producer_group))
        self.end()

    def _poll_routes(self) -> None:
        self.spawn(self.refresh_routes([TEMPLATE_TOPIC, *self.sends_to]))

    def _heartbeat(self) -> None:
        self.forget_offline_brokers()
        self.send_heartbeat(Heartbeat(self.client_id, (ProducerData(self.producer_group),)))

    def _keep_sending(self, run: int, unfinished: Delivery | None) -> Steps[None]:
        spec = self.spec
        if unfinished:
            yield from self._send_steadily(unfinished)
        while run == self._steady_run and spec.rate > 0:
            # Sends are synchronous, and time lost to a slow one is not made up.
            due = max(self.last_due + 1000 / spec.rate, self.clock.now)
            if int(due) > self.clock.now:
                yield self.sleep_until(int(due))
            if run != self._steady_run:
                return
            self.last_due, number = due, self.tally.made
            message = self.compose(spec.topic, size=spec.size)
            message.properties["KEYS"] = f"{self.name}-{number}"
            if spec.tags:
                message.properties["TAGS"] = spec.tags[number % len(spec.tags)]
            if spec.shards:
                message.sharding_key = f"order-{number % spec.shards}"
                message.properties["KEYS"] += f" {message.sharding_key}"
            yield from self._send_steadily(Delivery(message, spec.resend, Tries()))

    def _send_steadily(self, delivery: Delivery) -> Steps[None]:
        self.steady = delivery
        try:  # noqa: SIM105 (`suppress` would add three calls to every message)
            yield from self._deliver(delivery)
        except MqError:
            pass
        if self.steady is delivery:
            self.steady = None

    def compose(self, topic: str, body: bytes | None = None, size: int = 0) -> Message:
        if body is None:
            body = f"message {self.tally.made} from {self.name}".encode()
        self.tally.made += 1
        return Message(topic, body.ljust(size, b".")[:size] if size else body, {"WAIT": "true"})

    def deliver(self, message: Message) -> Steps[SendResult]:
        """Sends as the application does: again after a failure, if it is set to. It cannot know what was stored."""
        return self._deliver(Delivery(message, self.spec.resend, Tries()))

    def _deliver(self, delivery: Delivery) -> Steps[SendResult]:
        count = len(delivery.message.batched) or 1
        while True:
            try:
                result = yield from self.send(delivery.message, delivery.tries)
            except MqError as error:
                if delivery.resends > 0:
                    delivery.resends, delivery.tries = delivery.resends - 1, Tries()
                    continue
                self.tally.failed += count
                self.last_error = error
                raise
            self.tally.sent += count
            self.meter.add(self.clock.now, count)
            self.last_error = None
            return result

    def deliver_in_transaction(
        self, message: Message, local: Decision, on_check: Decision, takes: int = 0
    ) -> Steps[SendResult]:
        if message.properties.pop("DELAY", None):
            self.emit(DelayDropped(self.name, message.topic))
        message.properties |= {"TRAN_MSG": "true", "PGROUP": self.producer_group, ANSWER_PROPERTY: on_check}
        result = yield from self.deliver(message)
        if takes and result.status == "SEND_OK":
            yield self.sleep_until(self.clock.now + takes)
        position = codec.parse_offset_id(result.offset_id)[1]
        decision = DECISIONS[local] if result.status == "SEND_OK" else codec.ROLLBACK
        header = headers.EndTransaction(self.producer_group, result.queue_offset, position, decision, result.msg_id)
        # If the master has left the route meanwhile, the decision is lost, and the broker has to ask for it.
        if address := self.master_address(result.queue.broker_name):
            self.tell(address, Command(Request.END_TRANSACTION, header))
        return result

    def _on_check(self, channel: Channel, request: Command) -> None:
        header = request.header_as(headers.CheckTransaction)
        answer = DECISIONS.get(codec.decode(request.body_bytes()).properties.get(ANSWER_PROPERTY, ""), codec.UNDECIDED)
        ending = headers.EndTransaction(
            self.producer_group,
            header.tran_state_table_offset,
            header.commit_log_offset,
            answer,
            header.msg_id,
            True,
        )
        self.tell(channel, Command(Request.END_TRANSACTION, ending))

    def recall(self, text: str) -> Steps[str]:
        """Returns the message's id. Raises Malformed for what is no handle."""
        handle = RecallHandle.decode(text)
        if handle.broker_name not in self.brokers:
            yield from self.refresh_route(handle.topic)
        if (address := self.master_address(handle.broker_name)) is None:
            raise UnknownBroker(handle.broker_name)
        request = Command(Request.RECALL_MESSAGE, headers.RecallMessage(handle.topic, text, self.producer_group))
        return (yield from self.ask(address, request)).header_as(headers.Recalled).msg_id

    def create_topic(self, topic: str, queues: int, key: str = TEMPLATE_TOPIC) -> Steps[list[str]]:
        """On every master that has the topic `key`, whatever that topic's own size (MQAdminImpl.createTopic)."""
        check_topic(topic)
        if is_system_topic(topic):
            raise MqError(
                ClientError.UNSPECIFIED,
                f"The topic[{topic}] is conflict with system topic.",
                Reason.CLIENT_SYSTEM_TOPIC,
            )
        created, failure = [], MqError(ClientError.UNSPECIFIED, "Not found broker, maybe key is wrong")
        for data in (yield from self.fetch_route(key)).broker_datas:
            if MASTER_ID in data.broker_addrs:
                header = headers.CreateTopic(topic, queues, queues, READ | WRITE, key)
                try:
                    yield from self.ask(data.broker_addrs[MASTER_ID], Command(Request.UPDATE_AND_CREATE_TOPIC, header))
                    created.append(data.broker_name)
                except MqError as error:
                    failure = error
        if not created:
            raise failure
        return created

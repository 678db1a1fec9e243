"""The proxy node: it starts, serves each call as a task, and turns whatever goes wrong into a status."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from engine.conf.proxy import ProxyConf
from engine.events.proxy import ProxyRefused
from engine.protocol import headers
from engine.protocol.bodies import MessageQueue, Route
from engine.protocol.codes import ClientError, Request
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, MqError
from engine.protocol.messaging import Caller, FaultCause, Handle, ProxyError, Rpc, Status
from engine.protocol.names import MASTER_ID, READ, WRITE
from engine.proxy import clients, receives, routes, sends, transactions
from engine.proxy.errors import passed_on, refused
from engine.proxy.metadata import Metadata, master_in
from engine.proxy.relay import Activity, Forward, Relay
from engine.runtime.memory import is_local
from engine.runtime.meter import Meter
from engine.runtime.network import Channel, Network
from engine.runtime.node import Node
from engine.runtime.tasks import Future, Steps

LONGEST_IN_EVENT = 300  # of a name or a message
_LOOPED = (Rpc.QUERY_ASSIGNMENT, Rpc.RECEIVE_MESSAGE)
ACTIVITIES: dict[int, Activity] = {
    Rpc.TELEMETRY: Activity(clients.announce),
    Rpc.HEARTBEAT: Activity(clients.heartbeat),
    Rpc.NOTIFY_CLIENT_TERMINATION: Activity(clients.terminate),
    Rpc.QUERY_ROUTE: Activity(routes.query_route),
    Rpc.QUERY_ASSIGNMENT: Activity(routes.query_assignment),
    Rpc.SEND_MESSAGE: Activity(sends.begin_send, sends.end_send),
    Rpc.RECALL_MESSAGE: Activity(sends.begin_recall, sends.end_recall),
    Rpc.RECEIVE_MESSAGE: Activity(receives.begin_receive, receives.end_receive),
    Rpc.ACK_MESSAGE: Activity(receives.begin_ack, receives.end_ack),
    Rpc.CHANGE_INVISIBLE_DURATION: Activity(receives.begin_change, receives.end_change),
    Rpc.FORWARD_MESSAGE_TO_DEAD_LETTER_QUEUE: Activity(receives.begin_dead_letter, receives.end_dead_letter),
    Rpc.END_TRANSACTION: Activity(transactions.end_transaction),
}


class Proxy(Node):
    def __init__(
        self, name: str, network: Network, ip: str, conf: ProxyConf, name_servers: Callable[[], Sequence[str]]
    ) -> None:
        super().__init__(name, network, ip)
        self.conf = conf
        self.address = f"{ip}:{conf.grpc_server_port}"
        named = [address for address in conf.namesrv_addr.split(";") if address]
        self.name_servers = (lambda: named) if named else name_servers
        self.metadata = Metadata(self)
        self.clients = clients.ProxyClients(self)
        self.transactions = transactions.ProxyTransactions(self)
        self.relays: dict[Relay, None] = {}
        self.turns: dict[str, int] = {}  # of each topic's round robin
        self.sent, self.delivered, self.refusals = Meter(), Meter(), 0
        self.started: Future[None] = Future()
        self._writable: dict[str, tuple[Route, list[MessageQueue]]] = {}
        self.handlers |= dict.fromkeys(ACTIVITIES, self._on_call)
        self.boot()

    def skipped(self, span: int) -> None:
        super().skipped(span)
        for cache in self.metadata.caches if self.running else ():
            cache.skipped(span)

    # Starting

    def boot(self) -> None:
        self.spawn(self._boot())

    def _boot(self) -> Steps[None]:
        with suppress(MqError):
            if (yield from self._create_syncer_topic()):
                return self.open()
        topic, cluster = self.conf.heartbeat_syncer_topic_name, self.conf.syncer_cluster
        message = f"create system broadcast topic {topic} failed on cluster {cluster}"
        self.started.fail(MqError(ClientError.UNSPECIFIED, message))

    def open(self) -> None:
        self.listen(self.address)
        self.clock.touch()
        self.started.resolve(None)

    def _create_syncer_topic(self) -> Steps[bool]:
        """So a proxy does not start before a broker of its cluster has registered (AbstractSystemMessageSyncer)."""
        topic = self.conf.heartbeat_syncer_topic_name
        existing = (yield from self.metadata.fetch_route(topic)) or Route()
        if (cluster := (yield from self.metadata.fetch_route(self.conf.syncer_cluster))) is None:
            return False
        for data in cluster.broker_datas:
            if MASTER_ID in data.broker_addrs and master_in(existing, data.broker_name) is None:
                request = Command(Request.UPDATE_AND_CREATE_TOPIC, headers.CreateTopic(topic, 1, 1, READ | WRITE))
                with suppress(MqError):
                    yield from self.ask(data.broker_addrs[MASTER_ID], request)
        for _ in range(3):
            if (yield from self.metadata.fetch_route(topic)):
                return True
        return False

    # Serving

    def _on_call(self, channel: Channel, request: Command) -> None:
        self.start_relay(Relay(channel, request, request.header_as(Caller).client_id))

    def start_relay(self, relay: Relay) -> None:
        self.relays[relay] = None
        self.spawn(self._serve(relay))

    def _serve(self, relay: Relay) -> Steps[None]:
        try:
            response = success(body=(yield from self._answer(relay)))
            if (client := self.clients.by_id.get(relay.client_id)) and client.refusals:
                client.refusals.pop(f"{relay.request.code} {relay.topic}", None)
        except Malformed as error:
            response = self._refuse(relay, refused(Status.INTERNAL_SERVER_ERROR, FaultCause.BAD_MESSAGE, str(error)))
        except MqError as error:
            response = self._refuse(relay, passed_on(error, relay.queue.broker_name if relay.queue else ""))
        del self.relays[relay]
        relay.channel.reply(relay.request, response)

    def _answer(self, relay: Relay) -> Steps[object]:
        activity = ACTIVITIES[relay.request.code]
        if relay.answer is None:
            if not relay.client_id.strip():
                raise refused(Status.CLIENT_ID_REQUIRED, FaultCause.UNKNOWN_CLIENT, "client id cannot be empty")
            outcome = yield from activity.begin(self, relay)
            if not isinstance(outcome, Forward):
                return outcome
            relay.queue = outcome.queue
            relay.answer = self.call(outcome.address, outcome.request, outcome.timeout, hangs_up=False)
        response: Command = yield relay.answer
        assert activity.end is not None
        return activity.end(self, relay, response)

    def _refuse(self, relay: Relay, error: ProxyError) -> Command:
        call, client = Rpc(relay.request.code), self.clients.by_id.get(relay.client_id)
        is_producer = client is not None and client.settings.group is None
        topic, group, message = (text[:LONGEST_IN_EVENT] for text in (relay.topic, relay.group, error.message))
        response = Command(error.code, body=error.fault, remark=error.message)
        if client is not None and call in _LOOPED and is_local(relay.channel):
            if client.refusals.get(f"{call} {relay.topic}") == error.code:
                return response  # nothing new, so a jump may skip it
            client.refusals[f"{call} {relay.topic}"] = error.code
        self.refusals += 1
        event = ProxyRefused(self.name, relay.channel.peer, call, error.code, message, error.fault, topic, group)
        # Every attempt would be refused alike, and a built-in producer tells of that itself.
        if event.is_outside or error.fault.broker or not (is_producer and call in (Rpc.QUERY_ROUTE, Rpc.SEND_MESSAGE)):
            self.emit(event)
        return response

    def release(self, handles: list[Handle]) -> None:
        """Makes visible again what a client held when it went."""
        for handle in handles:
            self.spawn(receives.give_back(self, handle))

    # Choosing queues

    def writable(self, topic: str, route: Route) -> list[MessageQueue]:
        if topic not in self._writable or self._writable[topic][0] is not route:
            queues = [queue for queue in route.writable(topic) if master_in(route, queue.broker_name)]
            self._writable[topic] = route, sorted(queues)
        return self._writable[topic][1]

    def next_turn(self, topic: str) -> int:
        """All of a proxy's producers share one round robin."""
        self.turns[topic] = self.turns[topic] + 1 if topic in self.turns else self.random.randrange(1 << 30)
        return self.turns[topic]

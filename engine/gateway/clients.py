"""Who the outside clients are, as far as their requests tell. Their names start with @.

A producer goes by its group, `@shop`, since it may be gone before its first heartbeat. The members of a
consumer group are numbered: `@billing.1`. Only a consumer knows which queues it owns, so it is asked.
"""

import itertools
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, cast

from msgspec.structs import replace

from engine.broker.broker import Broker
from engine.cluster.cluster import Cluster
from engine.events.external import ExternalTraffic, GuestChanged, Presence
from engine.events.nodes import NodeKind
from engine.gateway.orderly import OrderlyHeads
from engine.gateway.refusals import ANSWERS, LONGEST_NAME
from engine.protocol import headers
from engine.protocol.bodies import BROADCASTING, ConsumerData, Heartbeat, MessageQueue, QueueInfo, RunningInfo
from engine.protocol.codes import REPLY_REQUESTS, SEND_REQUESTS, Request, Response
from engine.protocol.command import RESPONSE_FLAG, Command
from engine.protocol.errors import Malformed
from engine.protocol.names import RETRY_PREFIX, is_legal_name
from engine.runtime.meter import Meter
from engine.runtime.process import NodeState
from engine.runtime.tasks import Future
from engine.snapshot import views
from engine.snapshot.progress import ListenerView
from engine.snapshot.rebalances import rebalances
from engine.snapshot.running_info import held_range, listener_of

if TYPE_CHECKING:
    from engine.gateway.grpc.channel import GrpcChannel
    from engine.gateway.inbound import Inbound

INNER_PRODUCERS = ("CLIENT_INNER_PRODUCER", "_INNER_TRACE_PRODUCER")  # how the client library's own groups begin
MOST_CLIENTS = 500
MOST_QUEUES = 16_384
ASK_EVERY, ASK_AGAIN_AFTER = 2000, 30_000
TRAFFIC_WINDOW, MOST_TRAFFIC_SHOWN = 100, 32
PULL_COUNTS_FOR = 25_000  # longer than any client lets a pull be held


@dataclass(eq=False)
class ExternalClient:
    kind: NodeKind
    name: str
    group: str
    client_id: str = ""
    connections: dict["Inbound | GrpcChannel", None] = field(default_factory=dict)
    meter: Meter = field(default_factory=Meter)
    topics: frozenset[str] = frozenset()
    failed: int = 0
    error: views.Failure | None = None
    settings: ConsumerData | None = None
    pulls: dict[MessageQueue, tuple[int, views.Holding]] = field(default_factory=dict)  # the last, and when
    reported: dict[MessageQueue, QueueInfo] | None = None
    listener: ListenerView | None = None
    orderly_heads: OrderlyHeads = field(default_factory=OrderlyHeads)
    ask_at: int = 0
    pops: bool = False

    def note_sent(self, now: int, topic: str, count: int) -> None:
        self.meter.add(now, count)
        self.error = None
        if topic not in self.topics and len(self.topics) < MOST_QUEUES:
            self.topics |= {topic}

    def note_failed(self, response: Command) -> None:
        self.failed += 1
        self.error = views.Failure(response.code, response.remark or "")


class ExternalClients:
    def __init__(self, cluster: Cluster, on_report: Callable[[ExternalClient, RunningInfo], None]) -> None:
        self.cluster = cluster
        self.on_report = on_report
        self.known: dict[str, ExternalClient] = {}  # those that have left too, so that they get their names back
        self.watched = False  # whether a screen shows the traffic
        self._traffic = (0, 0)
        self._seen: tuple[views.ConsumerView, ...] = ()

    # Coming and going

    def introduce(self, connection: "Inbound", request: Command) -> None:
        code, fields = request.code, request.fields()
        if code in SEND_REQUESTS and (NodeKind.PRODUCER, fields.get("a")) in connection.clients:
            return  # nearly every request
        if request.flag & RESPONSE_FLAG or connection.node.name not in self.cluster.hosts:
            return
        if code in SEND_REQUESTS or code in REPLY_REQUESTS:
            self._producer(connection, fields.get("a") or fields.get("producerGroup", ""))
        elif code == Request.POP_MESSAGE:
            if client := connection.clients.get((NodeKind.CONSUMER, fields.get("consumerGroup", ""))):
                client.pops = True
        elif code == Request.PULL_MESSAGE or (code == Request.LITE_PULL_MESSAGE and code in connection.node.handlers):
            self._pulling(connection, request)
        elif code == Request.HEART_BEAT:
            with suppress(Malformed):
                heartbeat = request.body_as(Heartbeat)
                for producer in heartbeat.producer_data_set:
                    self._producer(connection, producer.group_name)
                for data in heartbeat.consumer_data_set:
                    self._consumer(connection, heartbeat.client_id, data, bool(heartbeat.without_sub))
        elif code == Request.UNREGISTER_CLIENT:
            for kind in (NodeKind.PRODUCER, NodeKind.CONSUMER):
                self._remove(connection, (kind, fields.get(f"{kind}Group", "")))

    def _producer(self, connection: "Inbound", group: str) -> None:
        if is_legal_name(group) and not group.startswith(INNER_PRODUCERS):
            self._add(connection, self.known.get(f"@{group}") or ExternalClient(NodeKind.PRODUCER, f"@{group}", group))

    def _consumer(
        self, connection: "Inbound | GrpcChannel", client_id: str, data: ConsumerData, is_short: bool = False
    ) -> None:
        group = data.group_name
        client = connection.clients.get((NodeKind.CONSUMER, group))
        if client is None or client.client_id != client_id:
            self._remove(connection, (NodeKind.CONSUMER, group))
            client = next((other for other in self._absent(connection, group) if other.client_id == client_id), None)
        if client is None:
            client = ExternalClient(NodeKind.CONSUMER, self._free_name(group), group, client_id)
        if not is_short or client.settings is None:
            client.settings = data
        self._add(connection, client)
        for member in self.known.values():
            if member.group == group:
                member.ask_at = 0

    def _free_name(self, stem: str) -> str:
        names = (f"@{stem}.{number}" for number in itertools.count(1))
        return next(name for name in names if name not in self.known or not self.known[name].connections)

    def _absent(self, connection: "Inbound | GrpcChannel", group: str) -> list[ExternalClient]:
        """A group's members that have no connection to this one's broker."""
        return [
            client
            for client in self.known.values()
            if (client.kind, client.group) == (NodeKind.CONSUMER, group)
            and all(other.node is not connection.node for other in client.connections)
        ]

    def _add(self, connection: "Inbound | GrpcChannel", client: ExternalClient) -> None:
        if len(self.known) >= MOST_CLIENTS:
            self.known = {name: other for name, other in self.known.items() if other.connections}
        is_new = client.name not in self.known
        if len(client.name) > LONGEST_NAME or (is_new and len(self.known) >= MOST_CLIENTS):
            return  # served all the same, but not shown
        self.known[client.name] = client
        if not client.connections:
            self.cluster.events.emit(
                GuestChanged(client.name, client.kind, client.group, connection.remote, Presence.CAME)
            )
        if not connection.clients:
            connection.peer = client.name
        client.connections[connection] = None
        connection.clients[client.kind, client.group] = client

    def _remove(self, connection: "Inbound | GrpcChannel", key: tuple[NodeKind, str]) -> None:
        if client := connection.clients.pop(key, None):
            del client.connections[connection]
            if not client.connections:
                client.pulls, client.reported = {}, None
                self.cluster.events.emit(
                    GuestChanged(client.name, client.kind, client.group, connection.remote, Presence.LEFT)
                )

    def left(self, connection: "Inbound | GrpcChannel") -> None:
        for key in list(connection.clients):
            self._remove(connection, key)

    # What they do

    def _pulling(self, connection: "Inbound", request: Command) -> None:
        try:
            pull = request.header_as(headers.Pull)
        except Malformed:
            return
        key = (NodeKind.CONSUMER, pull.consumer_group)
        if key not in connection.clients and self.cluster.network.links:
            # A client that has reconnected says who it is only at its next heartbeat. Its fault must not wait.
            for absent in self._absent(connection, pull.consumer_group):
                if frozenset((absent.name, connection.node.name)) in self.cluster.network.links:
                    self._add(connection, absent)
                    break
        self._note_pull(connection, pull, None)

    def _note_pull(self, connection: "Inbound", pull: headers.Pull, error: views.Failure | None) -> None:
        client = connection.clients.get((NodeKind.CONSUMER, pull.consumer_group))
        if (
            client is None
            or client.settings is None
            or len(client.pulls) >= MOST_QUEUES
            or len(pull.topic) > LONGEST_NAME
        ):
            return
        broker = cast(Broker, connection.node)
        queue = MessageQueue(pull.topic, broker.conf.broker_name, pull.queue_id)
        offset = pull.queue_offset if client.settings.message_model == BROADCASTING else None
        client.pops = client.pops and pull.topic.startswith(RETRY_PREFIX)
        client.pulls[queue] = connection.time(), views.Holding(offset, broker.role.broker_id, error)

    def answered(self, connection: "Inbound", request: Command, response: Command) -> None:
        fields, now = request.fields(), self.cluster.clock.now
        if request.code in SEND_REQUESTS:
            if client := connection.clients.get(
                (NodeKind.PRODUCER, fields.get("a") or fields.get("producerGroup", ""))
            ):
                if isinstance(response.header, headers.Sent):
                    topic = fields.get("b") or fields["topic"]
                    client.note_sent(now, topic, response.header.msg_id.count(",") + 1)
                    if self.watched:
                        self._show_traffic(connection, topic, response.header.queue_id, None)
                else:
                    client.note_failed(response)
        elif request.code == Request.POP_MESSAGE and response.body:
            if client := connection.clients.get((NodeKind.CONSUMER, fields["consumerGroup"])):
                client.meter.add(now, _count_records(response.body_bytes()))
        elif request.code in (Request.PULL_MESSAGE, Request.LITE_PULL_MESSAGE):
            if response.code not in ANSWERS:
                with suppress(Malformed):
                    failure = views.Failure(response.code, response.remark or "")
                    self._note_pull(connection, request.header_as(headers.Pull), failure)
            elif response.body and (client := connection.clients.get((NodeKind.CONSUMER, fields["consumerGroup"]))):
                client.meter.add(now, _count_records(response.body_bytes()))
                if self.watched:
                    self._show_traffic(
                        connection, fields["topic"], request.header_as(headers.Pull).queue_id, client.group
                    )

    def _show_traffic(self, connection: "Inbound", topic: str, queue_id: int, group: str | None) -> None:
        self.show_traffic(MessageQueue(topic, cast(Broker, connection.node).conf.broker_name, queue_id), group)

    def show_traffic(self, queue: MessageQueue, group: str | None) -> None:
        moment, count = self._traffic
        if moment != self.cluster.clock.now // TRAFFIC_WINDOW:
            moment, count = self.cluster.clock.now // TRAFFIC_WINDOW, 0
        if count < MOST_TRAFFIC_SHOWN:
            self._traffic = moment, count + 1
            self.cluster.events.emit(ExternalTraffic(queue, group))

    def ask_for_holdings(self) -> None:
        for client in self.known.values():
            connection = next((it for it in client.connections if it.open and it.node.running), None)
            # A lite-pull consumer answers too, but leaves its queues out.
            pushed = client.settings is not None and client.settings.consume_type == "CONSUME_PASSIVELY"
            if connection is not None and pushed and client.pulls and connection.time() >= client.ask_at:
                client.ask_at = connection.time() + ASK_EVERY
                header = headers.Group(client.group, client_id=client.client_id, jstack_enable=False)
                request = Command(Request.GET_CONSUMER_RUNNING_INFO, header)
                answer = connection.node.call(connection, request, ASK_EVERY, hangs_up=False)
                answer.watch(partial(self._take_report, client))
        consumers = self._consumers()
        for event in rebalances(self._seen, consumers):
            self.cluster.events.emit(event)
        self._seen = consumers

    def _take_report(self, client: ExternalClient, answer: Future[Command]) -> None:
        client.reported = None
        if answer.error is None and answer.result().code == Response.SUCCESS:
            with suppress(Malformed):
                report = answer.result().body_as(RunningInfo)
                client.reported, client.listener = report.owned, listener_of(report)
                self.on_report(client, report)
        if client.reported is None:
            client.ask_at += ASK_AGAIN_AFTER  # a client that does not know the question may log it each time

    # On screen

    def overlay(self, snapshot: views.Snapshot) -> views.Snapshot:
        producers = tuple(
            views.ProducerView(
                client.name,
                NodeState.RUNNING,
                sent=client.meter.total,
                failed=client.failed,
                rate=client.meter.rate(snapshot.now),
                error=client.error,
                topics=client.topics,
            )
            for client in self.known.values()
            if client.connections and client.kind == NodeKind.PRODUCER
        )
        return replace(
            snapshot, producers=snapshot.producers + producers, consumers=snapshot.consumers + self._consumers()
        )

    def _consumers(self) -> tuple[views.ConsumerView, ...]:
        return tuple(
            views.ConsumerView(
                client.name,
                NodeState.RUNNING,
                client.group,
                client.client_id,
                {s.topic: s.sub_string for s in data.subscription_data_set if not s.topic.startswith(RETRY_PREFIX)},
                data.message_model == BROADCASTING,
                owned=_owned(client),
                listener=client.listener if client.reported is not None else None,
                received=client.meter.total,
                rate=client.meter.rate(self.cluster.clock.now),
                pops_directly=client.pops,
                proxy=next(
                    (it.node.name for it in client.connections if it.node.name in self.cluster.plan.proxies), ""
                ),
            )
            for client in self.known.values()
            if client.connections and (data := client.settings)
        )


def _owned(client: ExternalClient) -> dict[MessageQueue, views.Holding]:
    """What it says that it owns. One that does not say owns what it has lately pulled from."""
    if client.reported is not None:
        return {queue: _holding(client, queue, client.reported[queue]) for queue in sorted(client.reported)}
    now = next(iter(client.connections)).time()
    return {queue: holding for queue, (at, holding) in client.pulls.items() if now - at < PULL_COUNTS_FOR}


def _holding(client: ExternalClient, queue: MessageQueue, info: QueueInfo) -> views.Holding:
    low, high = held_range(info) or (None, None)
    holding = client.pulls[queue][1] if queue in client.pulls else views.Holding(None)
    cached = info.cached_msg_count + info.transaction_msg_count
    return replace(holding, cached=cached, cached_min=low, cached_max=high)


def _count_records(data: bytes) -> int:
    count = at = 0
    while at < len(data):
        at += int.from_bytes(data[at : at + 4])
        count += 1
    return count

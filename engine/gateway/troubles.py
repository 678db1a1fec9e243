"""Every request of an outside client, and every answer to one, passes here. What did not go as asked becomes an event.

A real cluster tells only the client, or nobody. So nothing here changes an answer.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.broker.broker import Broker
from engine.cluster.cluster import Cluster
from engine.events.applications import IgnoreCause, OrderlyBlocked, RequestIgnored
from engine.events.base import Event
from engine.events.nodes import NodeKind
from engine.gateway import ignored
from engine.gateway.clients import ExternalClient
from engine.gateway.refusals import ANSWERS, refusal_of, subject_of
from engine.namesrv.server import NameServer
from engine.protocol import headers
from engine.protocol.bodies import CheckClient, RunningInfo
from engine.protocol.codes import REPLY_REQUESTS, SEND_REQUESTS, Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import Malformed
from engine.protocol.record import split_properties
from engine.runtime.network import EVERYONE

if TYPE_CHECKING:
    from engine.gateway.inbound import Inbound

# Between two ticks. A client that fails in a tight loop must not slow the others.
MOST_REPEATS, MOST_KINDS = 5, 200
MOST_AWAITED = 10_000


class Troubles:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._told: Counter[object] = Counter()
        self._awaited: dict[str, tuple[int, RequestIgnored]] = {}  # replies by correlation id, with when they are due

    def tell(self, events: Iterable[Event | None]) -> None:
        for event in filter(None, events):
            kind = type(event), event.essence()
            if self._told[kind] < MOST_REPEATS and (kind in self._told or len(self._told) < MOST_KINDS):
                self._told[kind] += 1
                self.cluster.events.emit(event)

    def tick(self, now: int) -> None:
        """`now` is on the connections' clock."""
        self._told.clear()
        late = [correlation for correlation, (due, _) in self._awaited.items() if due < now]
        self.tell([self._awaited.pop(correlation)[1] for correlation in late])

    def asked(self, connection: "Inbound", request: Command) -> None:
        if (request.code in SEND_REQUESTS or request.code in REPLY_REQUESTS) and (correlation := _correlation(request)):
            span = ignored.number_in(split_properties(ignored.properties_text(request.fields())).get("TTL", ""))
            if request.code in REPLY_REQUESTS:
                self._awaited.pop(correlation, None)
            elif span and len(self._awaited) < MOST_AWAITED:
                client, topic = _asker(connection, request), subject_of(request)[0]
                event = RequestIgnored(connection.node.name, client, IgnoreCause.NO_REPLY, topic, span=span)
                self._awaited[correlation] = connection.time() + span, event

    def answered(self, connection: "Inbound", request: Command, response: Command) -> None:
        node, code = connection.node, request.code
        if response.code not in ANSWERS:
            if code in SEND_REQUESTS and not isinstance(response.header, headers.Sent):
                self._awaited.pop(_correlation(request), None)
            request = _with_subject(request)
            self.tell([refusal_of(node, _asker(connection, request), request, response, self._routed(node.name))])
        if code in SEND_REQUESTS:
            if (
                ignored.may_be_in_send(request)
                and isinstance(node, Broker)
                and isinstance(response.header, headers.Sent)
            ):
                self.tell(ignored.in_send(node, _asker(connection, request), request, response.header))
        elif code == Request.HEART_BEAT and response.code == Response.SUCCESS:
            self._check_subscriptions(connection)
        elif code != Request.PULL_MESSAGE and response.code == Response.SUCCESS:
            self.tell(ignored.in_admin_request(node, EVERYONE, request))

    def _check_subscriptions(self, connection: "Inbound") -> None:
        """Told by one broker only, however many the client sends its heartbeats to."""
        name = connection.node.name
        for client in connection.clients.values():
            if client.settings and next(iter(client.connections)) is connection and (routed := self._routed(name)):
                self.tell(ignored.in_subscriptions(name, client.name, client.settings, routed))

    def _routed(self, node_name: str) -> list[str]:
        """The topics of the name server that was asked, or else of all."""
        names = [node_name] if node_name in self.cluster.plan.name_servers else self.cluster.plan.name_servers
        servers = (node for node in map(self.cluster.node, names) if isinstance(node, NameServer))
        return [topic for server in servers for topic in server.queues]

    def reported(self, client: ExternalClient, report: RunningInfo) -> None:
        limit = str(report.properties.get("maxReconsumeTimes", ""))
        for queue, offset, cause in list(client.orderly_heads.take(report)):
            brokers = (host.broker for host in self.cluster.hosts.values() if host.broker)
            stores = [broker.store for broker in brokers if broker.conf.broker_name == queue.broker_name]
            record = next(filter(None, (store.message(queue.topic, queue.queue_id, offset) for store in stores)), None)
            if record is not None:
                behind = max(store.bounds(queue.topic, queue.queue_id)[1] for store in stores) - offset - 1
                most = -1 if limit == "-1" else ignored.number_in(limit) if limit else None
                event = OrderlyBlocked(
                    client.name, client.group, queue.topic, queue, cause, offset, record.msg_id, behind, most
                )
                self.tell([event])


def _correlation(request: Command) -> str:
    text = ignored.properties_text(request.fields())
    return split_properties(text).get("CORRELATION_ID", "")[:255] if "REPLY_TO_CLIENT" in text else ""


def _with_subject(request: Command) -> Command:
    """A consumer's check of its filter has the topic and the group in its body."""
    if request.code == Request.CHECK_CLIENT_CONFIG:
        with suppress(Malformed):
            check = request.body_as(CheckClient)
            return Command(request.code, headers.Group(check.group, check.subscription_data.topic))
    return request


def _asker(connection: "Inbound", request: Command) -> str:
    """One process's producers and consumers share a connection."""
    group = subject_of(request)[1]
    kinds = (NodeKind.PRODUCER,) if request.code in SEND_REQUESTS else (NodeKind.CONSUMER, NodeKind.PRODUCER)
    named = (connection.clients.get((kind, group)) for kind in kinds)
    client = next(filter(None, named), None) or (None if group else next(iter(connection.clients.values()), None))
    return client.name if client else EVERYONE

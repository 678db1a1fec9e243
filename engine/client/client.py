"""What producers, consumers and admin clients share (MQClientInstance): a cache of routes, and heartbeats."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from msgspec.structs import replace

from engine.events.sending import RouteChanged
from engine.protocol import headers
from engine.protocol.bodies import Heartbeat, Route
from engine.protocol.codes import SEND_REQUESTS, ClientError, Request
from engine.protocol.command import Command
from engine.protocol.errors import MqError, Refusal, RemotingError, TimedOut, Unreachable
from engine.protocol.names import MASTER_ID, READ, TEMPLATE_TOPIC, WRITE, perm_text
from engine.runtime.network import Network
from engine.runtime.node import Node
from engine.runtime.tasks import Future, Steps

NameServers = Callable[[], Sequence[str]]
# With vipChannelEnabled. Pulls, heartbeats and the ends of transactions stay on the usual port (MQClientAPIImpl).
VIP_REQUESTS = SEND_REQUESTS | {
    Request.CONSUMER_SEND_MSG_BACK,
    Request.GET_CONSUMER_LIST_BY_GROUP,
    Request.QUERY_CONSUMER_OFFSET,
    Request.UPDATE_CONSUMER_OFFSET,
    Request.SEARCH_OFFSET_BY_TIMESTAMP,
    Request.GET_MAX_OFFSET,
    Request.GET_MIN_OFFSET,
    Request.LOCK_BATCH_MQ,
    Request.UNLOCK_BATCH_MQ,
    Request.CHECK_CLIENT_CONFIG,
    Request.UPDATE_AND_CREATE_TOPIC,
}


@dataclass(slots=True)
class CachedRoute:
    route: Route
    borrowed: bool  # it is TBW102's, standing in for a topic that has none yet
    fetched_at: int  # in uptime


def route_text(route: Route) -> str:
    masters = {data.broker_name for data in route.broker_datas if MASTER_ID in data.broker_addrs}
    return ", ".join(
        f"{data.broker_name} r{data.read_queue_nums} w{data.write_queue_nums}"
        + ("" if data.perm & READ and data.perm & WRITE else f" {perm_text(data.perm)}")
        + ("" if data.broker_name in masters else " (slave)")
        for data in route.queue_datas
    )


class Client(Node):
    def __init__(self, name: str, network: Network, name_servers: NameServers, instance_name: str = "") -> None:
        super().__init__(name, network)
        self.client_id = f"{self.ip}@{instance_name or name}"
        self.name_servers = name_servers
        self.routes: dict[str, CachedRoute] = {}
        self.brokers: dict[str, dict[int, str]] = {}  # addresses by brokerName, then brokerId
        self.name_server_turn = self.random.randrange(1000)

    def skipped(self, span: int) -> None:
        super().skipped(span)
        for cached in self.routes.values():
            cached.fetched_at -= span

    def ask_name_server(self, request: Command) -> Steps[Command]:
        """A client stays with one name server until their connection closes, and then takes the next."""
        addresses = self.name_servers()
        if not addresses:
            raise MqError(ClientError.NO_NAME_SERVER, "No name server address, please set it.")
        for _ in addresses:
            turn = self.name_server_turn
            try:
                return (yield from self.ask(addresses[turn % len(addresses)], request))
            except Unreachable:
                self.name_server_turn += 1
            except RemotingError as error:
                if self.closes_on_timeout or not isinstance(error, TimedOut):
                    self.name_server_turn = max(self.name_server_turn, turn + 1)  # once for all that were waiting
                raise
        raise Unreachable(f"[{', '.join(addresses)}]")

    def fetch_route(self, topic: str) -> Steps[Route]:
        response = yield from self.ask_name_server(Command(Request.GET_ROUTEINFO_BY_TOPIC, headers.Topic(topic)))
        return response.body_as(Route)

    def refresh_route(self, topic: str, *, borrow: int | None = None) -> Steps[None]:
        """When the name server has no route, the old one stays. `borrow` asks for TBW102's, cut to so many queues."""
        try:
            route = yield from self.fetch_route(topic if borrow is None else TEMPLATE_TOPIC)
        except Refusal:
            return
        if borrow is not None:
            counts = [min(borrow, data.read_queue_nums) for data in route.queue_datas]
            pairs = zip(route.queue_datas, counts, strict=True)
            route = replace(
                route,
                queue_datas=tuple(replace(data, read_queue_nums=n, write_queue_nums=n) for data, n in pairs),
            )
        old = self.routes.get(topic)
        self.routes[topic] = CachedRoute(route, borrow is not None, self.clock.uptime)
        if old is None or old.route != route:
            self.clock.touch()
            self.brokers |= {data.broker_name: data.broker_addrs for data in route.broker_datas}
            self.route_changed(topic)
            if old is not None and topic in self.own_topics() and route_text(old.route) != route_text(route):
                self.emit(RouteChanged(self.name, topic, route_text(old.route), route_text(route)))

    def route_changed(self, topic: str) -> None:
        """For subclasses that keep something derived from a route."""

    def own_topics(self) -> Iterable[str]:
        """The topics that this client's user cares about."""
        return ()

    def refresh_routes(self, topics: Iterable[str]) -> Steps[None]:
        with suppress(MqError):  # with no name server, the cache goes on serving
            for topic in list(topics):
                yield from self.refresh_route(topic)

    def master_address(self, broker: str) -> str | None:
        return self.brokers.get(broker, {}).get(MASTER_ID)

    def address_for_reading(self, broker: str, broker_id: int = MASTER_ID) -> tuple[int, str] | None:
        """The replica asked for, or failing that any other."""
        addresses = self.brokers.get(broker)
        if not addresses:
            return None
        if broker_id not in addresses:
            broker_id = broker_id + 1 if broker_id and broker_id + 1 in addresses else min(addresses)
        return broker_id, addresses[broker_id]

    def any_broker_of(self, topic: str) -> str | None:
        """RocketMQ picks at random. A hash of the time does as well, and is the same after a jump."""
        cached = self.routes.get(topic)
        if cached is None or not cached.route.broker_datas:
            return None
        datas = cached.route.broker_datas
        return datas[zlib.crc32(f"{self.name}{self.clock.now}".encode()) % len(datas)].any_address

    def forget_offline_brokers(self) -> None:
        routed = {
            at
            for cached in self.routes.values()
            for data in cached.route.broker_datas
            for at in data.broker_addrs.values()
        }
        known = {name: {id_: at for id_, at in ids.items() if at in routed} for name, ids in self.brokers.items()}
        self.brokers = {name: ids for name, ids in known.items() if ids}

    def send_heartbeat(self, heartbeat: Heartbeat) -> list[Future[Command]]:
        """To every broker in a cached route; a producer leaves out the slaves."""
        return [
            self.call(address, Command(Request.HEART_BEAT, body=heartbeat))
            for addresses in self.brokers.values()
            for broker_id, address in addresses.items()
            if broker_id == MASTER_ID or heartbeat.consumer_data_set
        ]

    def unregister(self, who: headers.Unregister) -> None:
        for addresses in self.brokers.values():
            for address in addresses.values():
                self.tell(address, Command(Request.UNREGISTER_CLIENT, who))

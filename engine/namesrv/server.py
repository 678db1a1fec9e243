"""A name server knows only what brokers have told it, and never talks to another name server."""

from dataclasses import dataclass

from msgspec.structs import replace

from engine.conf.versions import DEFAULT, Profile
from engine.events.nodes import BrokerRegistered, RouteLoss, RouteRemoved
from engine.namesrv.configuration import NamesrvConfiguration
from engine.namesrv.members import MemberRequests
from engine.protocol import headers
from engine.protocol.admin import ClusterName
from engine.protocol.bodies import (
    BrokerData,
    ClusterInfo,
    DataVersion,
    QueueData,
    Registration,
    Route,
    Table,
    TopicList,
    Topics,
)
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.names import MASTER_ID, READ, WRITE, require_few_queues
from engine.runtime.network import Channel, Network
from engine.runtime.node import Node

EXPIRY = 120_000
ORDER_NAMESPACE = "ORDER_TOPIC_CONFIG"


@dataclass
class LiveBroker:
    identity: headers.Register
    channel: Channel
    version: DataVersion
    heard_at: int


class NameServer(Node):
    def __init__(self, name: str, network: Network, address: str, profile: Profile = DEFAULT) -> None:
        super().__init__(name, network, address.rpartition(":")[0])
        self.address = address
        self.profile = profile
        self.rules = profile.route_rules
        self.live: dict[str, LiveBroker] = {}  # by address
        self.brokers: dict[str, BrokerData] = {}  # by brokerName
        self.queues: dict[str, dict[str, QueueData]] = {}  # by topic, then brokerName
        self.values: dict[str, dict[str, str]] = {}  # by namespace, then key
        self.handlers |= {
            Request.REGISTER_BROKER: self.register_broker,
            Request.UNREGISTER_BROKER: self.unregister_broker,
            Request.GET_ROUTEINFO_BY_TOPIC: self.get_route,
            Request.GET_BROKER_CLUSTER_INFO: self.get_cluster_info,
            Request.GET_ALL_TOPIC_LIST_FROM_NAMESERVER: self.get_all_topics,
            Request.DELETE_TOPIC_IN_NAMESRV: self.delete_topic,
            Request.WIPE_WRITE_PERM_OF_BROKER: self.change_write_perm,
            Request.ADD_WRITE_PERM_OF_BROKER: self.change_write_perm,
            Request.PUT_KV_CONFIG: self.put_value,
            Request.GET_KV_CONFIG: self.get_value,
            Request.DELETE_KV_CONFIG: self.delete_value,
            Request.GET_KVLIST_BY_NAMESPACE: self.get_values,
            Request.GET_TOPICS_BY_CLUSTER: self.get_cluster_topics,
            Request.GET_SYSTEM_TOPIC_LIST_FROM_NS: self.get_system_topics,
        }
        self.configuration = NamesrvConfiguration(self)
        if profile.knows_5_requests:
            MemberRequests(self)
        self.on_close.append(self._connection_closed)
        self.listen(address)
        self.every(self.rules.scan_period, self.scan, first=5000)

    def route(self, topic: str) -> Route | None:
        if not (queues := self.queues.get(topic)):
            return None
        names, order = sorted(queues), self.values.get(ORDER_NAMESPACE, {}).get(topic)
        order = order if order is not None and self.configuration.is_on("orderMessageEnable") else None
        return Route(tuple([self.brokers[name] for name in names]), tuple([queues[name] for name in names]), {}, order)

    def register_broker(self, channel: Channel, request: Command) -> Command:
        who = request.header_as(headers.Register)
        topics = request.body_as(Registration).topic_config_serialize_wrapper
        for topic in topics.topic_config_table.values():
            require_few_queues(topic.read_queue_nums, topic.write_queue_nums)
        known = self.brokers.get(who.broker_name) or BrokerData(who.cluster_name, who.broker_name, {})
        others = {id_: at for id_, at in known.broker_addrs.items() if at != who.broker_addr}
        same_id = self.live.get(others.get(who.broker_id, ""))
        if same_id and (same_id.version.state_version or 0) > (topics.data_version.state_version or 0):
            # A master that has yet to hear of its successor does not get the route back.
            self.live.pop(who.broker_addr, None)
            self.brokers[who.broker_name] = replace(known, broker_addrs=others)
            return success(headers.Registered(), Table({}))
        addresses = dict(sorted((others | {who.broker_id: who.broker_addr}).items()))
        self.brokers[who.broker_name] = replace(known, broker_addrs=addresses)
        before = self.live.get(who.broker_addr)
        self.live[who.broker_addr] = LiveBroker(who, channel, topics.data_version, channel.time())
        if before is None:
            self.emit(BrokerRegistered(self.name, channel.peer, who.broker_addr))
        has_changed = before is None or before.version != topics.data_version or who.broker_id not in known.broker_addrs
        # Registration only adds and overwrites: a topic that the broker no longer has stays routed.
        slave_may_route = self.rules.takes_topics_from_slave and who.enable_acting_master is not None
        if who.broker_id == MASTER_ID or (slave_may_route and who.broker_id == min(addresses)):
            self._take_topics(who.broker_name, topics, has_changed)
        master = self.live.get(addresses.get(MASTER_ID, "")) if who.broker_id != MASTER_ID else None
        reply = headers.Registered(master.identity.broker_addr, master.identity.ha_server_addr) if master else None
        return success(reply or headers.Registered(), Table(self.values.get(ORDER_NAMESPACE, {})))

    def _take_topics(self, broker_name: str, topics: Topics, has_changed: bool) -> None:
        if not (has_changed or self.rules.restores_deleted_routes):
            return
        for name, topic in topics.topic_config_table.items():
            if has_changed or broker_name not in self.queues.get(name, ()):
                self.clock.touch()
                queues = topic.read_queue_nums, topic.write_queue_nums
                data = QueueData(broker_name, *queues, topic.perm, topic.topic_sys_flag)
                self.queues.setdefault(name, {})[broker_name] = data

    def unregister_broker(self, channel: Channel, request: Command) -> Command:
        """4.9 goes by name and id, so of two brokers that share them, the one that leaves takes the other's route."""
        who = request.header_as(headers.Register)
        if gone := self.live.pop(who.broker_addr, None):
            self.emit(RouteRemoved(self.name, gone.channel.peer, RouteLoss.UNREGISTERED))
        if data := self.brokers.get(who.broker_name):
            if self.rules.unregisters_by_address:
                self._keep_addresses(data, {id_: at for id_, at in data.broker_addrs.items() if at != who.broker_addr})
            else:
                self._keep_addresses(data, {id_: at for id_, at in data.broker_addrs.items() if id_ != who.broker_id})
        return success()

    def _connection_closed(self, channel: Channel) -> None:
        for address in [address for address, broker in self.live.items() if broker.channel is channel]:
            self._forget(address, RouteLoss.CLOSED)

    def scan(self) -> None:
        for address, broker in list(self.live.items()):
            if broker.channel.is_silent(broker.heard_at, EXPIRY):
                self._forget(address, RouteLoss.EXPIRED)
                broker.channel.close()

    def _forget(self, address: str, cause: RouteLoss) -> None:
        gone = self.live.pop(address, None)
        if gone is None:
            return
        self.emit(RouteRemoved(self.name, gone.channel.peer, cause))
        for data in list(self.brokers.values()):
            self._keep_addresses(data, {id_: at for id_, at in data.broker_addrs.items() if at != address})

    def _keep_addresses(self, data: BrokerData, left: dict[int, str]) -> None:
        self.clock.touch()
        self.brokers[data.broker_name] = replace(data, broker_addrs=left)
        if not left:  # while a slave lives, the queues stay routed for reading
            del self.brokers[data.broker_name]
            for topic in list(self.queues):
                self._unroute(topic, [data.broker_name])

    def _unroute(self, topic: str, brokers: list[str]) -> None:
        self.clock.touch()
        queues = self.queues.get(topic, {})
        for name in brokers:
            queues.pop(name, None)
        if not queues:
            self.queues.pop(topic, None)

    def get_route(self, channel: Channel, request: Command) -> Command:
        topic = request.header_as(headers.Topic).topic
        if (route := self.route(topic)) is None:
            message = f"No topic route info in name server for the topic: {topic}{self.profile.rules.faq}"
            raise Refusal(Response.TOPIC_NOT_EXIST, message)
        return success(body=route)

    def get_cluster_info(self, channel: Channel, request: Command) -> Command:
        clusters: dict[str, list[str]] = {}
        for name, data in sorted(self.brokers.items()):
            clusters.setdefault(data.cluster, []).append(name)
        return success(body=ClusterInfo(dict(self.brokers), clusters))

    def _require_on(self, key: str) -> None:
        if not self.configuration.is_on(key):
            raise Refusal(Response.SYSTEM_ERROR, "disable")

    def get_all_topics(self, channel: Channel, request: Command) -> Command:
        self._require_on("enableAllTopicList")
        return success(body=TopicList(tuple(self.queues)))

    def get_cluster_topics(self, channel: Channel, request: Command) -> Command:
        self._require_on("enableTopicList")
        cluster = request.header_as(ClusterName).cluster
        names = {name for name, data in self.brokers.items() if data.cluster == cluster}
        return success(body=TopicList(tuple(topic for topic, queues in self.queues.items() if names & queues.keys())))

    def get_system_topics(self, channel: Channel, request: Command) -> Command:
        """Each cluster and each broker has a topic of its own name."""
        names = dict.fromkeys(name for data in self.brokers.values() for name in (data.cluster, data.broker_name))
        return success(body=TopicList(tuple(names), next((data.any_address for data in self.brokers.values()), None)))

    def delete_topic(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(headers.Topic)
        cluster = header.cluster_name
        self._unroute(
            header.topic, [name for name, data in self.brokers.items() if cluster in (None, "", data.cluster)]
        )
        return success()

    def change_write_perm(self, channel: Channel, request: Command) -> Command:
        """Holds only until the broker next registers a change to its topics."""
        name = request.header_as(headers.BrokerName).broker_name
        wipe = request.code == Request.WIPE_WRITE_PERM_OF_BROKER
        routed = [queues for queues in self.queues.values() if name in queues]
        for queues in routed:
            queues[name] = replace(queues[name], perm=queues[name].perm & ~WRITE if wipe else READ | WRITE)
        self.clock.touch()
        return success(headers.TopicCount(len(routed)) if wipe else headers.TopicCount(None, len(routed)))

    def put_value(self, channel: Channel, request: Command) -> Command:
        item = request.header_as(headers.KeyValue)
        namespace = item.namespace or ""
        self.values[namespace] = self.values.get(namespace, {}) | {item.key or "": item.value or ""}
        self.clock.touch()
        return success()

    def get_value(self, channel: Channel, request: Command) -> Command:
        item = request.header_as(headers.KeyValue)
        value = self.values.get(item.namespace or "", {}).get(item.key or "")
        if value is None:
            raise Refusal(Response.QUERY_NOT_FOUND, f"No config item, Namespace: {item.namespace} Key: {item.key}")
        return success(headers.KeyValue(value=value))

    def delete_value(self, channel: Channel, request: Command) -> Command:
        item = request.header_as(headers.KeyValue)
        if (namespace := item.namespace or "") in self.values:
            self.values[namespace] = {key: value for key, value in self.values[namespace].items() if key != item.key}
            self.clock.touch()
        return success()

    def get_values(self, channel: Channel, request: Command) -> Command:
        namespace = request.header_as(headers.KeyValue).namespace or ""
        if namespace not in self.values:
            raise Refusal(Response.QUERY_NOT_FOUND, f"No config item, Namespace: {namespace}")
        return success(body=Table(self.values[namespace]))

"""The admin client (DefaultMQAdminExt). It sees a cluster only through requests, so it has RocketMQ's blind spots."""

from collections.abc import Container
from contextlib import suppress
from typing import TypeVar

import msgspec

from engine.client.client import Client
from engine.protocol import bodies, headers
from engine.protocol import record as codec
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import ClientError, Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import ConnectionLost, MqError, Refusal, UnknownBroker
from engine.protocol.names import MASTER_ID, RETRY_PREFIX, TOOLS_GROUP
from engine.protocol.record import Record
from engine.runtime.tasks import Steps

T = TypeVar("T")
TIMEOUT = 5000


def tools_pull(topic: str, queue_id: int, offset: int, count: int) -> headers.Pull:
    """A pull that joins no group and moves no offset."""
    return headers.Pull(TOOLS_GROUP, topic, queue_id, offset, count, headers.PULL_SUBSCRIBES, subscription="*")


def require_tools_group(groups: Container[str]) -> None:
    """The group is built in, but can be deleted. A pull would then create it."""
    if TOOLS_GROUP not in groups:
        raise MqError(Response.SUBSCRIPTION_GROUP_NOT_EXIST, f"subscription group [{TOOLS_GROUP}] does not exist")


class Admin(Client):
    def do(
        self, address: str, code: Request, header: msgspec.Struct | None = None, body: object = None
    ) -> Steps[Command]:
        """mqadmin is a new process each time, so a connection that has died since the last command is no failure."""
        if (kept := self.dialled.get(address)) and kept.open:
            with suppress(ConnectionLost):
                return (yield from self.ask(address, Command(code, header, body), TIMEOUT))
        return (yield from self.ask(address, Command(code, header, body), TIMEOUT))

    def get(self, address: str, code: Request, header: msgspec.Struct | None, kind: type[T]) -> Steps[T]:
        return (yield from self.do(address, code, header)).body_as(kind)

    # Finding brokers

    def cluster_info(self) -> Steps[bodies.ClusterInfo]:
        return (yield from self.ask_name_server(Command(Request.GET_BROKER_CLUSTER_INFO))).body_as(bodies.ClusterInfo)

    def brokers_of(self, cluster: str) -> Steps[list[bodies.BrokerData]]:
        info = yield from self.cluster_info()
        if cluster not in info.cluster_addr_table:
            message = "Make sure the specified clusterName exists or the name server connected to is correct."
            raise MqError(ClientError.UNSPECIFIED, message)
        return [info.broker_addr_table[name] for name in sorted(info.cluster_addr_table[cluster])]

    def masters_of(self, cluster: str) -> Steps[list[str]]:
        datas = yield from self.brokers_of(cluster)
        return [data.broker_addrs[MASTER_ID] for data in datas if MASTER_ID in data.broker_addrs]

    def addresses_with(self, topic: str) -> Steps[list[str]]:
        return [data.any_address for data in (yield from self.fetch_route(topic)).broker_datas]

    def address_of(self, queue: MessageQueue) -> Steps[str]:
        for data in (yield from self.fetch_route(queue.topic)).broker_datas:
            if data.broker_name == queue.broker_name:
                return data.any_address
        raise UnknownBroker(queue.broker_name)

    # Topics

    def topics(self) -> Steps[tuple[str, ...]]:
        response = yield from self.ask_name_server(Command(Request.GET_ALL_TOPIC_LIST_FROM_NAMESERVER))
        return response.body_as(bodies.TopicList).topic_list

    def update_topic(self, address: str, topic: bodies.TopicConfig, attributes: str | None = None) -> Steps[None]:
        header = headers.CreateTopic(
            topic.topic_name,
            topic.read_queue_nums,
            topic.write_queue_nums,
            topic.perm,
            topic_sys_flag=topic.topic_sys_flag,
            order=topic.order,
            attributes=attributes,
        )
        yield from self.do(address, Request.UPDATE_AND_CREATE_TOPIC, header)

    def delete_topic(self, cluster: str, topic: str) -> Steps[None]:
        for address in (yield from self.masters_of(cluster)):
            yield from self.do(address, Request.DELETE_TOPIC_IN_BROKER, headers.Topic(topic))
        for address in self.name_servers():
            yield from self.do(address, Request.DELETE_TOPIC_IN_NAMESRV, headers.Topic(topic, cluster))

    def topic_stats(self, topic: str) -> Steps[dict[MessageQueue, bodies.QueueStats]]:
        table: dict[MessageQueue, bodies.QueueStats] = {}
        for address in (yield from self.addresses_with(topic)):
            table |= (
                yield from self.get(address, Request.GET_TOPIC_STATS_INFO, headers.Topic(topic), bodies.TopicStats)
            ).offset_table
        if not table:
            raise MqError(ClientError.UNSPECIFIED, "Not found the topic stats info")
        return table

    # Groups

    def groups_of(self, topic: str) -> Steps[tuple[str, ...]]:
        """Asks only the first broker that has the topic."""
        address = (yield from self.addresses_with(topic))[0]
        return (
            yield from self.get(address, Request.QUERY_TOPIC_CONSUME_BY_WHO, headers.Topic(topic), bodies.GroupList)
        ).group_list

    def consume_stats(
        self, group: str, topic: str | None = None, *, or_by_topic: bool = False
    ) -> Steps[bodies.ConsumeStats]:
        """Asks the brokers that have the group's *retry* topic. One that lacks the group is never asked.

        A group that pops has no such topic. RocketMQ 5's tool then asks the brokers of `topic`, if one is given.
        """
        try:
            addresses = yield from self.addresses_with(RETRY_PREFIX + group)
        except MqError:
            if not (topic and or_by_topic):
                raise
            addresses = yield from self.addresses_with(topic)
        table: dict[MessageQueue, bodies.QueueProgress] = {}
        tps = 0.0
        for address in addresses:
            stats = yield from self.get(
                address, Request.GET_CONSUME_STATS, headers.Group(group, topic), bodies.ConsumeStats
            )
            table |= stats.offset_table
            tps += stats.consume_tps
        if not table:
            raise MqError(
                Response.CONSUMER_NOT_ONLINE,
                "Not found the consumer group consume stats, because return offset table is empty, "
                "maybe the consumer not consume any message",
            )
        return bodies.ConsumeStats(table, tps)

    def consumer_connections(self, group: str, address: str | None = None) -> Steps[bodies.Connections]:
        address = address or (yield from self.addresses_with(RETRY_PREFIX + group))[0]
        return (
            yield from self.get(address, Request.GET_CONSUMER_CONNECTION_LIST, headers.Group(group), bodies.Connections)
        )

    def running_info(self, group: str, client_id: str) -> Steps[bodies.RunningInfo]:
        address = (yield from self.addresses_with(RETRY_PREFIX + group))[0]
        header = headers.Group(group, client_id=client_id, jstack_enable=False)
        return (yield from self.get(address, Request.GET_CONSUMER_RUNNING_INFO, header, bodies.RunningInfo))

    def offset_at(self, address: str, queue: MessageQueue, time: int) -> Steps[int]:
        """-1 stands for the end."""
        code = Request.GET_MAX_OFFSET if time == -1 else Request.SEARCH_OFFSET_BY_TIMESTAMP
        response = yield from self.do(address, code, headers.QueueOffset(queue.topic, queue.queue_id, time))
        return response.header_as(headers.Offset).offset

    def store_offset(self, group: str, queue: MessageQueue, offset: int) -> Steps[None]:
        header = headers.GroupOffset(group, queue.topic, queue.queue_id, offset)
        yield from self.do((yield from self.address_of(queue)), Request.UPDATE_CONSUMER_OFFSET, header)

    # Messages

    def message_by_offset_id(self, offset_id: str) -> Steps[Record]:
        address, position = codec.parse_offset_id(offset_id)
        return codec.decode(
            (yield from self.do(address, Request.VIEW_MESSAGE_BY_ID, headers.Offset(position))).body_bytes()
        )

    def messages_by_key(self, topic: str, key: str, *, unique: bool = False) -> Steps[list[Record]]:
        found: list[Record] = []
        for address in (yield from self.addresses_with(topic)):
            with suppress(Refusal):
                response = yield from self.do(
                    address, Request.QUERY_MESSAGE, headers.QueryMessage(topic, key, unique=unique)
                )
                found += codec.decode_all(response.body_bytes())
        found = [record for record in found if (key == record.msg_id if unique else key in record.keys)]
        if not found:
            raise MqError(Response.NO_MESSAGE, "query message by key finished, but no message.")
        return found

    def pull(self, queue: MessageQueue, offset: int, count: int) -> Steps[tuple[headers.Pulled, list[Record]]]:
        """Reads a queue, and makes sure first that the broker will write nothing because of it."""
        address = yield from self.address_of(queue)
        groups = yield from self.get(address, Request.GET_ALL_SUBSCRIPTIONGROUP_CONFIG, None, bodies.Groups)
        require_tools_group(groups.subscription_group_table)
        high = yield from self.offset_at(address, queue, -1)
        response = yield from self.do(address, Request.GET_MIN_OFFSET, headers.QueueOffset(queue.topic, queue.queue_id))
        low = max(response.header_as(headers.Offset).offset, 0)
        # A pull out of bounds would store an OFFSET_MOVED_EVENT. One at the end only finds nothing.
        start = offset if low <= offset < high else high
        request = Command(Request.PULL_MESSAGE, tools_pull(queue.topic, queue.queue_id, start, count))
        response = yield self.call(address, request, TIMEOUT)
        if not response.fields():
            raise response.refusal()
        records = codec.decode_all(response.body_bytes()) if start == offset else ()
        return response.header_as(headers.Pulled), list(records)

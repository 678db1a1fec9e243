"""What only the dashboard and mqadmin ask of a broker (the rest of AdminBrokerProcessor)."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.broker.members import Member
from engine.protocol import admin, fastjson, headers, names
from engine.protocol.bodies import MessageQueue, Subscription, TopicList
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, MqError, Refusal
from engine.protocol.reasons import Reason
from engine.protocol.record import parse_offset_id
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.broker.broker import Broker

STATUS_TIMEOUT = 5000
MOST_ENTRIES = 10_000  # RocketMQ gives up to a whole file, 300,000


class AdminRequests:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.handlers |= {
            Request.GET_SYSTEM_TOPIC_LIST_FROM_BROKER: self.on_system_topics,
            Request.GET_EARLIEST_MSG_STORETIME: self.on_earliest_time,
            Request.QUERY_CONSUME_TIME_SPAN: self.on_time_spans,
            Request.QUERY_CONSUME_QUEUE: self.on_consume_queue,
            Request.GET_BROKER_CONSUME_STATS: self.on_consume_stats,
            Request.GET_ALL_PRODUCER_INFO: self.on_producers,
            Request.INVOKE_BROKER_TO_GET_CONSUMER_STATUS: self.on_consumer_status,
            Request.CONSUME_MESSAGE_DIRECTLY: self.on_consume_directly,
            Request.CLONE_GROUP_OFFSET: self.on_clone_offsets,
            Request.CLEAN_UNUSED_TOPIC: partial(self._clean, broker.topics.clean_unused),
            Request.CLEAN_EXPIRED_CONSUMEQUEUE: partial(self._clean, broker.topics.clean_expired),
            Request.DELETE_EXPIRED_COMMITLOG: partial(self._clean, broker.retention.delete_manually),
        }

    def _clean(self, clean: Callable[[], None], channel: Channel, request: Command) -> Command:
        clean()
        self.broker.clock.touch()
        return success()

    def on_system_topics(self, channel: Channel, request: Command) -> Command:
        return success(body=TopicList(tuple(sorted(names.SYSTEM_TOPICS | self.broker.topics.own))))

    # Queues

    def _stored_at(self, topic: str, queue_id: int, offset: int) -> int:
        return self.broker.store.stored_at(topic, queue_id, offset) or -1

    def on_earliest_time(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(headers.QueueOffset)
        first = self.broker.store.bounds(header.topic, header.queue_id)[0]
        return success(admin.Timestamp(self._stored_at(header.topic, header.queue_id, first)))

    def on_time_spans(self, channel: Channel, request: Command) -> Command:
        broker, header = self.broker, request.header_as(admin.TopicAndGroup)
        spans = []
        for queue_id in range(broker.topics.require(header.topic).write_queue_nums):
            stored_at = partial(self._stored_at, header.topic, queue_id)
            low, high = broker.store.bounds(header.topic, queue_id)
            stored = broker.offsets.get(header.group, header.topic, queue_id)
            offset = -1 if stored is None else stored
            queue = MessageQueue(header.topic, broker.conf.broker_name, queue_id)
            consumed = stored_at(offset - 1 if offset > 0 else low)
            delay = broker.clock.now - stored_at(offset) if offset < high else 0
            spans.append(admin.TimeSpan(queue, stored_at(low), stored_at(high - 1), consumed, delay))
        return success(body=admin.TimeSpans(tuple(spans)))

    def on_consume_queue(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(admin.QueryConsumeQueue)
        name, queue = f"{header.queue_id}@{header.topic}", self.broker.store.queue(header.topic, header.queue_id)
        if queue is None:
            raise Refusal(Response.SYSTEM_ERROR, f"{name} is not exist!")
        if not queue.min <= header.index < queue.max:
            return Command(Response.SUCCESS, remark=f"Index {header.index} of {name} is not exist!")
        queue.flush()  # so that one read has them all
        count = max(min(header.count, MOST_ENTRIES), 0)
        entries = tuple(admin.ConsumeQueueEntry(*entry) for entry in queue.entries(header.index, count))
        page = admin.ConsumeQueuePage(queue.min, queue.max, entries)
        if (group := header.consumer_group) is not None:
            online = self.broker.members.groups.get(group)
            subscription = online.subscriptions.get(header.topic) if online else None
            text = _filter_text(group, subscription) if subscription else f"{group}@{header.topic} is not online!"
            page = replace(page, subscription_data=subscription, filter_data=text)
        return success(body=page)

    # Groups

    def on_consume_stats(self, channel: Channel, request: Command) -> Command:
        """Write queues, where consumerProgress counts read queues."""
        broker, only_ordered = self.broker, request.header_as(admin.OnlyOrdered).is_order
        table = {
            group: tuple(
                broker.stats.consume_stats(group, topic.topic_name, topic.write_queue_nums)
                for topic in broker.stats.topics_of(group)
                if topic.order or not only_ordered
            )
            for group in broker.groups.table
        }
        lag = sum(stats.diff_total for topics in table.values() for stats in topics)
        rows = tuple({group: topics} for group, topics in table.items())
        return success(body=admin.BrokerConsumeStats(broker.address, rows, lag))

    def on_clone_offsets(self, channel: Channel, request: Command) -> Command:
        """Without a topic it copies nothing: RocketMQ goes through the group's topics, but copies the header's."""
        broker, header = self.broker, request.header_as(admin.CloneOffsets)
        exists = header.topic in broker.topics.table
        if exists and (header.offline or broker.stats.topics_of(header.src_group, header.topic)):
            broker.offsets.clone(header.src_group, header.dest_group, header.topic)
        return success()

    # Clients

    def on_producers(self, channel: Channel, request: Command) -> Command:
        def info(to: Channel, member: Member) -> admin.ProducerInfo:
            who, heard_at = member.connection, self.broker.clock.now - (to.time() - member.heard_at)
            return admin.ProducerInfo(who.client_id, f"/{who.client_addr}", who.language, who.version, heard_at)

        groups = {name: members for name, members in self.broker.members.producers.items() if members}
        table = {name: tuple(info(*pair) for pair in members.items()) for name, members in groups.items()}
        return success(body=admin.ProducerTable(table))

    def on_consumer_status(self, channel: Channel, request: Command) -> None:
        header = request.header_as(admin.TopicAndGroup)
        if (group := self.broker.members.groups.get(header.group)) is None:
            message = f"No Any Consumer online in the consumer group: [{header.group}]"
            raise Refusal(Response.SYSTEM_ERROR, message, Reason.NOT_ONLINE)
        ids = {to: member.connection.client_id for to, member in group.members.items()}
        asked = {to: client_id for to, client_id in ids.items() if header.client_addr in (None, "", client_id)}
        gathered = self.broker.spawn(self._gather_offsets(asked, replace(header, client_addr=None)))
        gathered.watch(lambda table: channel.reply(request, success(body=table.result())))

    def _gather_offsets(self, members: dict[Channel, str], header: admin.TopicAndGroup) -> Steps[admin.ConsumerStatus]:
        """A member that does not answer is left out (Broker2Client.getConsumeStatus)."""
        table = {}
        for to, client_id in members.items():
            question = Command(Request.GET_CONSUMER_STATUS_FROM_CLIENT, header)
            with suppress(MqError, Malformed):
                answer: Command = yield self.broker.call(to, question, STATUS_TIMEOUT, hangs_up=False)
                if answer.code == Response.SUCCESS:
                    table[client_id] = answer.body_as(admin.ConsumerStatus).message_queue_table
        return admin.ConsumerStatus(consumer_table=table)

    def on_consume_directly(self, channel: Channel, request: Command) -> None:
        """Hands one message to one member's listener, and leaves the group's offsets alone."""
        broker, header = self.broker, request.header_as(admin.ConsumeDirectly)
        data = broker.queries.message_at(parse_offset_id(header.msg_id)[1])
        question = Command(request.code, replace(header, broker_name=broker.conf.broker_name), data)
        broker.members.pass_on(channel, request, question)


def _filter_text(group: str, subscription: Subscription) -> str:
    """ConsumerFilterData, which only an SQL92 subscription has."""
    if subscription.expression_type == "TAG":
        return "null"
    fields = {
        "clientVersion": subscription.sub_version,
        "consumerGroup": group,
        "expression": subscription.sub_string,
        "expressionType": subscription.expression_type,
        "topic": subscription.topic,
    }
    return fastjson.dumps(fields, pretty=True).decode()

"""Sends, and consumers handing back what they failed on (SendMessageProcessor)."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.broker import refusals
from engine.broker.pools import REJECTED
from engine.broker.progress import Retry
from engine.broker.replication.strategy import StoredSend
from engine.broker.topics import require_legal
from engine.events.consuming import DeadLettered, RetryScheduled
from engine.protocol import headers
from engine.protocol.bodies import GroupConfig, TopicConfig
from engine.protocol.codes import FAQ, SEND_REQUESTS, Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.names import DLQ_PREFIX, RETRY_PREFIX, TIMER_TOPIC, UNSENDABLE_TOPICS, WRITE
from engine.protocol.reasons import Reason
from engine.protocol.recall import handle_of
from engine.protocol.record import Record, join_properties, pack_host, split_properties, unpack_batch
from engine.protocol.texts import topic_text
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

FIRST_RETRY_LEVEL = 3


class Sends:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.park_timer: Callable[[Record], Record] | None = None  # a broker that has a timer wheel sets it
        broker.handlers |= dict.fromkeys(SEND_REQUESTS, self.on_send)
        broker.handlers[Request.CONSUMER_SEND_MSG_BACK] = self.on_send_back

    def on_send(self, channel: Channel, request: Command) -> Command | None:
        broker, conf, send = self.broker, self.broker.conf, request.send_header()
        if broker.rules.slave_rejects_requests and broker.role.is_slave:
            raise Refusal(Response.SYSTEM_BUSY, REJECTED, Reason.NOT_MASTER)
        topic = self.topic_for(send, channel)
        if broker.disk.stall:  # before anything is done that must not be done twice
            broker.writer.admit(len(request.body_bytes()))
        queue_id = send.queue_id if send.queue_id >= 0 else broker.random.randrange(max(topic.write_queue_nums, 1))
        properties = split_properties(send.properties)
        if stamps := broker.rules.stamps_sends:
            properties |= {"MSG_REGION": conf.region_id, "TRACE_ON": str(conf.trace_on).lower()}
        properties["CLUSTER"] = conf.broker_cluster_name
        waits = properties.get("WAIT", "true").lower() == "true"
        record = Record(
            send.topic,
            queue_id,
            request.body_bytes(),
            properties,
            send.born_timestamp,
            pack_host(channel.remote),
            broker.store_host,
            send.flag,
            send.sys_flag,
            send.reconsume_times,
        )
        if send.batch:
            broker.writer.put(records := _unbatch(record), len(record.body))
            record, ids = records[0], ",".join([stored.offset_id for stored in records])
        else:
            broker.writer.put([record := self._reroute(record, send)])
            ids = record.offset_id
        if "TRAN_MSG" in properties:
            broker.transactions.prepared(record, send.topic)
        handle = handle_of(record, conf.broker_name) if record.topic == TIMER_TOPIC else None
        own_id = properties.get("UNIQ_KEY") if stamps else None
        response = success(
            headers.Sent(ids, queue_id, record.queue_offset, conf.region_id, conf.trace_on, handle, own_id)
        )
        if waits and broker.disk.stall:  # only with SYNC_FLUSH has it come this far
            broker.disk.reply_once_flushed(channel, request, response)
            return None
        return self._once_replicated(channel, request, response, waits)

    def _once_replicated(self, channel: Channel, request: Command, response: Command, waits: bool) -> Command | None:
        broker = self.broker
        if not broker.replication.holds_answers(waits):
            return response
        stored = StoredSend(channel, request, response, broker.clock.now, broker.store.log.end)
        return broker.replication.acknowledge(stored)

    def topic_for(self, send: headers.Send, channel: Channel) -> TopicConfig:
        """Looks at neither the topic's perm nor brokerPermission: those act through the route."""
        topic = self.broker.topics.table.get(send.topic)
        if send.topic in UNSENDABLE_TOPICS:
            raise Refusal(
                Response.NO_PERMISSION, f"Sending message to topic[{send.topic}] is forbidden.", Reason.SYSTEM_TOPIC
            )
        if topic is None:
            require_legal(send.topic)
            topic = self.broker.topics.auto_create(send, channel.peer)
        if topic is None:
            raise Refusal(Response.TOPIC_NOT_EXIST, f"topic[{send.topic}] not exist, apply first please!{FAQ}")
        # The larger of the two counts (AbstractSendMessageProcessor.msgCheck).
        if send.queue_id >= topic.write_queue_nums and send.queue_id >= topic.read_queue_nums:
            text = topic_text(topic, with_attributes="attributes" in self.broker.parts)
            message = f"request queueId[{send.queue_id}] is illegal, {text} Producer: {channel.remote}"
            raise Refusal(Response.SYSTEM_ERROR, message, Reason.ILLEGAL_QUEUE)
        return topic

    def _reroute(self, record: Record, send: headers.Send) -> Record:
        """Half messages, delayed ones and spent retries are stored elsewhere than they are addressed."""
        rules = self.broker.rules
        if record.topic.startswith(RETRY_PREFIX):
            group = self._group(record.topic.removeprefix(RETRY_PREFIX))
            limit = group.retry_max_times if send.max_reconsume_times is None else send.max_reconsume_times
            is_orderly = rules.buries_orderly_retries and self.broker.locks.holds_any(group.group_name)
            if record.reconsume_times >= limit + rules.spare_retries or is_orderly:
                # On 4.9 it keeps the delay that the client asked for: asyncSendMessage undoes the reset to 0.
                properties = record.properties | ({"DELAY": "-1"} if rules.buries_orderly_retries else {})
                record = replace(self._as_dead_letter(record, group.group_name, limit), properties=properties)
        is_retry = rules.tells_retries_from_halves and record.reconsume_times > 0 and record.delay_level > 0
        is_half = record.properties.get("TRAN_MSG", "").lower() == "true" and not is_retry
        stored = self.park(self.broker.transactions.as_half(record) if is_half else record)
        if stored is record and not rules.stamps_sends:
            record.properties.pop("WAIT", None)
        return stored

    def park(self, record: Record) -> Record:
        """The record to store: itself, unless it asks for a timer or a delay (HookUtils.handleScheduleMessage)."""
        stored = self.park_timer(record) if self.park_timer else record
        return self.broker.delays.park(record) if stored is record and "DELAY" in record.properties else stored

    def _group(self, name: str) -> GroupConfig:
        if (group := self.broker.groups.find(name)) is None:
            raise Refusal(Response.SUBSCRIPTION_GROUP_NOT_EXIST, f"subscription group not exist, {name} {FAQ}")
        return group

    def _as_dead_letter(self, record: Record, group: str, limit: int) -> Record:
        self.broker.topics.ensure(DLQ_PREFIX + group)
        self.broker.emit(DeadLettered(self.broker.name, group, record.properties.get("RETRY_TOPIC", ""), limit))
        return record.moved(DLQ_PREFIX + group, 0, DELAY="0")

    def on_send_back(self, channel: Channel, request: Command) -> Command | None:
        """A retry is a new, delayed message in the group's retry topic. The original counts as consumed."""
        broker, header = self.broker, request.header_as(headers.SendBack)
        group = self._group(header.group)
        if not broker.conf.broker_permission & WRITE:
            raise refusals.broker_forbids(broker.ip, "sending message")
        if group.retry_queue_nums <= 0:
            return success()
        retries = broker.topics.ensure(RETRY_PREFIX + header.group, group.retry_queue_nums)
        if not retries.perm & WRITE:
            raise refusals.topic_forbids(retries.topic_name, "sending message")
        failed = broker.store.log.record_at(header.offset)
        if failed is None:
            raise Refusal(Response.SYSTEM_ERROR, f"look message by offset failed, {header.offset}")
        if broker.disk.stall:
            broker.writer.admit(len(failed.body))
        topic = failed.properties.get("RETRY_TOPIC", failed.topic)
        broker.offsets.log.sent_back[f"{topic}@{header.group}"].add(broker.clock.now)
        again = failed.moved(
            retries.topic_name,
            broker.random.randrange(group.retry_queue_nums),
            RETRY_TOPIC=topic,
            WAIT="false",
            ORIGIN_MESSAGE_ID=failed.properties.get("ORIGIN_MESSAGE_ID", failed.offset_id),
        )
        again.reconsume_times, again.prepared_offset = failed.reconsume_times + 1, 0
        limit = group.retry_max_times if header.max_reconsume_times is None else header.max_reconsume_times
        if failed.reconsume_times >= limit or header.delay_level < 0:
            broker.writer.put([self._as_dead_letter(again, header.group, limit)])
            return self._once_replicated(channel, request, success(), False)
        again.properties["DELAY"] = str(header.delay_level or FIRST_RETRY_LEVEL + failed.reconsume_times)
        parked = self.park(again)
        broker.writer.put([parked])
        level, now = parked.queue_id + 1, broker.clock.now
        tries, delay = again.reconsume_times, broker.store.delay_of(level)
        broker.offsets.log.note_retry(header.group, Retry(tries, now + delay, failed.properties.get("KEYS", "")), now)
        broker.emit(RetryScheduled(broker.name, header.group, topic, tries, limit, level, delay))
        return self._once_replicated(channel, request, success(), False)


def _unbatch(batch: Record) -> list[Record]:
    def both(own: dict[str, str]) -> bytes:
        """A message's properties and then the batch's, even where they repeat (MessageExtEncoder.encode)."""
        return "\x02".join(filter(None, map(join_properties, (own, batch.properties)))).encode("utf-8", "replace")

    try:
        records = [
            replace(batch, flag=flag, body=body, properties=own | batch.properties, stored_properties=both(own))
            for flag, body, own in unpack_batch(batch.body)
        ]
    except Malformed as error:
        raise Refusal(Response.MESSAGE_ILLEGAL, str(error)) from None
    if not records or "DELAY" in batch.properties or "TRAN_MSG" in batch.properties:
        raise Refusal(Response.MESSAGE_ILLEGAL, "a batch cannot be empty, delayed or transactional")
    return records

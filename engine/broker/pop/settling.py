"""Acknowledging, and changing the invisible time (AckMessageProcessor, ChangeInvisibleTimeProcessor).

A broker does not look at a handle's age. One that is too late succeeds, and the message has come back all the same.
"""

import base64
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.broker import refusals
from engine.broker.pop.fifo import FifoQueues
from engine.broker.pop.revival import PopKey, Revival
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.pop import FIFO_REVIVE_QUEUE, BatchAcks, Invisible, ReceiptHandle, Settle, stored_topic
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

LONGEST_BITS = 1 << 12


class Settling:
    def __init__(self, broker: "Broker", revival: Revival, fifo: FifoQueues) -> None:
        self.broker = broker
        self.revival = revival
        self.fifo = fifo
        broker.handlers |= {
            Request.ACK_MESSAGE: self.on_ack,
            Request.BATCH_ACK_MESSAGE: self.on_batch_ack,
            Request.CHANGE_MESSAGE_INVISIBLETIME: self.on_change,
        }

    def _checked(self, channel: Channel, header: Settle, *, may_be_end: bool) -> tuple[PopKey, int]:
        """Returns the pop that it is about, and that pop's revive queue."""
        if (topic := self.broker.topics.table.get(header.topic)) is None:
            raise refusals.no_topic_to_read(header.topic)
        if not 0 <= header.queue_id < topic.read_queue_nums:
            raise refusals.no_queue_to_read(Response.MESSAGE_ILLEGAL, topic, header.queue_id, channel)
        low, high = self.broker.store.bounds(header.topic, header.queue_id)
        if not low <= header.offset < high + may_be_end:
            where = f"key:{header.topic}@{header.queue_id}, commit:{header.offset}, store:{low}~{high}"
            raise Refusal(Response.NO_MESSAGE, f"offset is illegal, {where}")
        handle = ReceiptHandle.parse(header.extra_info)
        key = PopKey(header.consumer_group, header.topic, header.queue_id, handle.start_offset, handle.pop_time)
        return key, handle.revive_queue

    def _acknowledge(self, key: PopKey, revive_queue: int, offsets: list[int]) -> None:
        if revive_queue != FIFO_REVIVE_QUEUE:
            return self.revival.acknowledge(key, offsets)
        for offset in offsets:
            self.fifo.acknowledge(key.topic, key.group, key.queue_id, offset, key.pop_time)

    def on_ack(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(Settle)
        self._acknowledge(*self._checked(channel, header, may_be_end=True), [header.offset])
        return success()

    def on_batch_ack(self, channel: Channel, request: Command) -> Command:
        if not (acks := request.body_as(BatchAcks).acks if request.body else ()):
            return Command(Response.NO_MESSAGE)
        for ack in acks:
            topic, bits = stored_topic(ack.topic, ack.group, ack.topic_kind), 0
            with suppress(ValueError):
                bits = int.from_bytes(base64.b64decode(ack.bits[:LONGEST_BITS]), "little")
            low, high = self.broker.store.bounds(topic, ack.queue_id)
            offsets = [ack.start_offset + index for index in range(bits.bit_length()) if bits >> index & 1]
            key = PopKey(ack.group, topic, ack.queue_id, ack.start_offset, ack.pop_time)
            self._acknowledge(key, ack.revive_queue, [offset for offset in offsets if low <= offset <= high])
        return success()

    def on_change(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(Settle)
        if (time := header.invisible_time) is None:
            raise Malformed("the custom field <invisibleTime> is null")
        key, revive_queue = self._checked(channel, header, may_be_end=False)
        if revive_queue == FIFO_REVIVE_QUEUE:  # the handle keeps its pop time
            visible_at = self.broker.clock.now + time
            self.fifo.change(key.topic, key.group, key.queue_id, header.offset, key.pop_time, visible_at)
            return success(Invisible(key.pop_time, visible_at - key.pop_time, revive_queue))
        revive_queue %= max(self.broker.conf.revive_queue_num, 1)
        if (pop_time := self.revival.change(key, header.offset, time, revive_queue, channel.peer)) is None:
            return Command(Response.SYSTEM_ERROR)
        return success(Invisible(pop_time, time, revive_queue))

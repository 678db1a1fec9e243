"""Where a consumer starts in a queue, and saving how far it has got (RemoteBrokerOffsetStore)."""

from datetime import MAXYEAR, MINYEAR, UTC, datetime
from functools import partial
from typing import TYPE_CHECKING

from engine.client.owned import OwnedQueue
from engine.protocol import headers
from engine.protocol.admin import ConsumerStatus, TopicAndGroup
from engine.protocol.bodies import MessageQueue, NewOffsets
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal, UnknownBroker
from engine.protocol.names import RETRY_PREFIX
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.client.consumer import Consumer

# The client lets work in progress end before it moves an offset (MQClientInstance.resetOffset).
QUIET_TIME = 10_000


def local_key(queue: MessageQueue) -> str:
    """Among the offsets that a broadcasting consumer keeps itself."""
    return f"{queue.topic}@{queue.label}"


class OffsetStore:
    def __init__(self, consumer: "Consumer") -> None:
        self.consumer = consumer
        self.started_at = consumer.clock.now
        consumer.handlers[Request.RESET_CONSUMER_CLIENT_OFFSET] = self._on_reset
        consumer.handlers[Request.GET_CONSUMER_STATUS_FROM_CLIENT] = self._on_status
        consumer.every(
            consumer.settings.persist_consumer_offset_interval,
            self.save_all,
            first=10_000,
            label="save_offsets",
        )

    def _address(self, queue: MessageQueue) -> str:
        if found := self.consumer.address_for_reading(queue.broker_name):
            return found[1]
        raise UnknownBroker(queue.broker_name)

    def starting_offset(self, queue: MessageQueue) -> Steps[int]:
        """consumeFromWhere counts only when no offset is stored, and the broker does not make one up."""
        consumer, where = self.consumer, self.consumer.settings.consume_from_where
        stored = yield from self._stored(queue)
        if stored is not None:
            return stored
        is_retry = queue.topic.startswith(RETRY_PREFIX)
        if where == "CONSUME_FROM_FIRST_OFFSET" or (is_retry and where == "CONSUME_FROM_LAST_OFFSET"):
            return 0
        by_time = where == "CONSUME_FROM_TIMESTAMP" and not is_retry
        header = headers.QueueOffset(queue.topic, queue.queue_id, self._timestamp() if by_time else None)
        request = Command(Request.SEARCH_OFFSET_BY_TIMESTAMP if by_time else Request.GET_MAX_OFFSET, header)
        return (yield from consumer.ask(self._address(queue), request)).header_as(headers.Offset).offset

    def _stored(self, queue: MessageQueue) -> Steps[int | None]:
        consumer = self.consumer
        if consumer.broadcasting:
            return consumer.tally.offsets.get(local_key(queue))
        request = Command(
            Request.QUERY_CONSUMER_OFFSET, headers.GroupOffset(consumer.group, queue.topic, queue.queue_id)
        )
        try:
            return (yield from consumer.ask(self._address(queue), request, 5000)).header_as(headers.Offset).offset
        except Refusal:
            return None

    def _timestamp(self) -> int:
        """Java's SimpleDateFormat is lenient: hour 24 is the next day, and month 13 the next January."""
        if not (text := self.consumer.settings.consume_timestamp):
            return self.started_at - 30 * 60_000
        month, day, hour, minute, second = (int(text[at : at + 2]) for at in range(4, 14, 2))
        year, month = divmod(int(text[:4]) * 12 + month - 1, 12)
        first = datetime(min(max(year, MINYEAR), MAXYEAR), month + 1, 1, tzinfo=UTC)
        seconds = int(first.timestamp()) + (((day - 1) * 24 + hour) * 60 + minute) * 60 + second
        return seconds * 1000 - self.consumer.clock.zone

    def save(self, owned: OwnedQueue) -> None:
        consumer, queue = self.consumer, owned.queue
        if consumer.broadcasting:
            consumer.tally.offsets[local_key(queue)] = owned.offset
        elif found := consumer.address_for_reading(queue.broker_name):
            header = headers.GroupOffset(consumer.group, queue.topic, queue.queue_id, owned.offset)
            consumer.tell(found[1], Command(Request.UPDATE_CONSUMER_OFFSET, header))

    def save_all(self) -> None:
        for owned in self.consumer.owned.values():
            self.save(owned)

    def move(self, owned: OwnedQueue, offset: int) -> None:
        """Gives a queue up, and after a pause saves another offset for whoever takes it next."""
        owned.drop()
        self.consumer.clock.touch()
        self.consumer.after(QUIET_TIME, partial(self.finish_move, owned, offset), "offset_move")

    def finish_move(self, owned: OwnedQueue, offset: int) -> None:
        owned.offset = offset
        self.save(owned)
        if self.consumer.owned.get(owned.queue) is owned:
            self.consumer.rebalance.release(owned)

    def _on_status(self, channel: Channel, request: Command) -> Command:
        topic = request.header_as(TopicAndGroup).topic
        offsets = {queue: owned.offset for queue, owned in self.consumer.owned.items() if queue.topic == topic}
        return success(body=ConsumerStatus(offsets))

    def _on_reset(self, channel: Channel, request: Command) -> None:
        consumer = self.consumer
        for queue, offset in request.body_as(NewOffsets).offset_table.items():
            if queue in consumer.owned:
                self.move(consumer.owned[queue], offset)
        consumer.after(QUIET_TIME, consumer.rebalance.request)

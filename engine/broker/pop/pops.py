"""Popping (PopMessageProcessor). The offset moves as messages are handed out, not as they are acknowledged."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from engine.broker import refusals
from engine.broker.filters import EVERYTHING, Filter, filter_for
from engine.broker.pop.fifo import FifoQueues
from engine.broker.pop.memory import PopMemory
from engine.broker.pop.polling import HeldPop, Polling
from engine.broker.pop.revival import PopKey, Revival
from engine.broker.pop.settling import Settling
from engine.broker.reading import Batch, is_in_memory, read
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.bodies import subscribe
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.names import READ, RETRY_PREFIX
from engine.protocol.pop import (
    ANY_QUEUE,
    FIFO_REVIVE_QUEUE,
    MOST_POPPED,
    START_AT_FIRST,
    Pop,
    Popped,
    ReceiptHandle,
    retry_topics,
    topic_kind,
)
from engine.protocol.reasons import Reason
from engine.runtime.memory import ChannelNumbers, is_local
from engine.runtime.network import Channel, LocalChannel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

TOO_LATE = 500


@dataclass
class PopResult:
    """What one pop has gathered, queue by queue."""

    holder: str
    revive_queue: int = 0
    messages: list[bytes] = field(default_factory=list)
    rest: int = 0
    starts: list[str] = field(default_factory=list)
    offsets: list[str] = field(default_factory=list)
    repeats: list[str] = field(default_factory=list)


class Pops:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.polling = Polling(broker, self._pop)
        self.revival = Revival(broker)
        self.fifo = FifoQueues(broker, self.polling.wake)
        self.settling = Settling(broker, self.revival, self.fifo)
        broker.handlers[Request.POP_MESSAGE] = self.on_pop

    def on_pop(self, channel: Channel, request: Command) -> Command | None:
        pop = request.header_as(Pop)
        # The clock of a client from outside says nothing about this one.
        if is_local(channel) and pop.born_time and self.broker.clock.now - pop.born_time - pop.poll_time > TOO_LATE:
            raise Refusal(Response.POLLING_TIMEOUT, f"the broker[{self.broker.ip}] pop message is timeout too much")
        return self._pop(HeldPop(channel, request, pop, _filter_of(pop), channel.time() + pop.poll_time))

    def _pop(self, poll: HeldPop) -> Command | None:
        broker, pop = self.broker, poll.pop
        self._admit(pop, poll.channel)
        answer = self._pop_queues(poll)
        code = Response.SUCCESS if answer.messages else Response.POLLING_TIMEOUT
        if answer.messages and answer.rest:
            self.polling.wake(pop.topic, pop.consumer_group, pop.queue_id)
        elif not answer.messages and poll.channel.time() < poll.until:
            if not self.polling.is_full(pop):
                self.polling.hold(poll)
                return None
            code = Response.POLLING_FULL
        tables = ";".join(answer.starts), ";".join(answer.offsets), ";".join(answer.repeats) if pop.order else None
        header = Popped(broker.clock.now, pop.invisible_time, answer.revive_queue, answer.rest, *tables)
        return Command(code, header, b"".join(answer.messages), "FOUND" if answer.messages else "NO_MESSAGE_IN_QUEUE")

    def _admit(self, pop: Pop, channel: Channel) -> None:
        broker, name, me = self.broker, pop.consumer_group, f"the broker[{self.broker.ip}] pop message"
        if not broker.conf.broker_permission & READ:
            raise refusals.broker_forbids(broker.ip, "pop message")
        if pop.max_msg_nums > MOST_POPPED:
            raise Refusal(Response.INVALID_PARAMETER, f"{me}'s num is greater than 32")
        if not broker.conf.timer_wheel_enable:
            message = f"{me} is forbidden because timerWheelEnable is false"
            raise Refusal(Response.SYSTEM_ERROR, message, Reason.TIMER_OFF)
        if (topic := broker.topics.table.get(pop.topic)) is None:
            raise refusals.no_topic_to_read(pop.topic)
        if not topic.perm & READ:
            raise refusals.topic_forbids(pop.topic, "peeking message")
        if pop.queue_id >= topic.read_queue_nums:
            raise refusals.no_queue_to_read(Response.INVALID_PARAMETER, topic, pop.queue_id, channel)
        if (group := broker.groups.find(name)) is None or not group.consume_enable:
            raise refusals.group_cannot_read(name, group)

    def _pop_queues(self, poll: HeldPop) -> PopResult:
        """From a random queue on. Now and then the retries go first, so that a backlog does not starve them."""
        broker, conf, pop = self.broker, self.broker.conf, poll.pop
        answer = PopResult(pop.holder or poll.channel.peer, FIFO_REVIVE_QUEUE if pop.order else 0)
        own = self._ready(pop, pop.topic, pop.queue_id)
        retries = [queue for topic in self._retry_topics(pop) for queue in self._ready(pop, topic, ANY_QUEUE)]
        if not own and not retries:  # an idle poll draws no random number, or a jump would differ from ticking
            return answer
        chance = broker.random.randrange(100)
        first = chance % max(broker.topics.table[pop.topic].read_queue_nums, 1)
        own.sort(key=lambda queue: queue[1] < first)
        if not pop.order:
            answer.revive_queue = broker.random.randrange(max(conf.revive_queue_num, 1))
        for topic, queue_id in retries + own if chance < conf.pop_from_retry_probability else own + retries:
            if len(answer.messages) < pop.max_msg_nums:
                self._pop_queue(poll, answer, topic, queue_id)
            answer.rest += max(broker.store.bounds(topic, queue_id)[1] - self._offset(pop, topic, queue_id), 0)
        if pop.order:  # its offsets have not moved
            answer.rest -= len(answer.messages)
        return answer

    def _retry_topics(self, pop: Pop) -> list[str]:
        conf, (old, new) = self.broker.conf, retry_topics(pop.topic, pop.consumer_group)
        names = [old]
        if conf.enable_retry_topic_v2:
            names = [new, old] if conf.retrieve_message_from_pop_retry_topic_v1 else [new]
        return [name for name in names if name in self.broker.topics.table and not pop.order]

    def _ready(self, pop: Pop, topic: str, only: int) -> list[tuple[str, int]]:
        """The queues that have something for the group."""
        broker, found = self.broker, []
        for queue_id in range(broker.topics.table[topic].read_queue_nums) if only < 0 else [only]:
            offset, end = self._offset(pop, topic, queue_id), broker.store.bounds(topic, queue_id)[1]
            if offset != end and not (pop.order and self.fifo.is_blocked(pop, queue_id)):
                found.append((topic, queue_id))
        return found

    def _offset(self, pop: Pop, topic: str, queue_id: int) -> int:
        """A new group starts at 0 if that message is still in memory, and otherwise at the last one, not after it."""
        broker, store = self.broker, self.broker.store
        if (reset := broker.offsets.take_reset(pop.consumer_group, topic, queue_id)) is not None:
            self.fifo.clear(topic, pop.consumer_group, queue_id)
            broker.offsets.commit(pop.consumer_group, topic, queue_id, reset)
        if (offset := broker.offsets.get(pop.consumer_group, topic, queue_id)) is not None and offset >= 0:
            return offset
        offset, queue = store.bounds(topic, queue_id)[0], store.queue(topic, queue_id)
        if queue and queue.max and pop.init_mode != START_AT_FIRST and not topic.startswith(RETRY_PREFIX):
            from_start = broker.conf.init_pop_offset_by_check_msg_in_mem and is_in_memory(store, broker.conf, queue, 0)
            offset = 0 if from_start else queue.max - 1
            broker.watch.began_popping(pop.consumer_group, topic, queue_id, offset, pop.holder or "")
        broker.offsets.commit(pop.consumer_group, topic, queue_id, offset)
        return offset

    def _read(self, poll: HeldPop, topic: str, queue_id: int, count: int) -> tuple[int, Batch]:
        """Moves the offset past what is gone or filtered out. Returns it, and what follows."""
        broker, group = self.broker, poll.pop.consumer_group
        while True:
            offset = self._offset(poll.pop, topic, queue_id)
            batch = read(broker.store, broker.conf, headers.Pull(group, topic, queue_id, offset, count, 0), poll.wanted)
            broker.watch.popped(group, topic, queue_id, offset, batch)
            if batch.messages or batch.next_offset == offset:
                return offset, batch
            broker.offsets.commit(group, topic, queue_id, batch.next_offset)

    def _pop_queue(self, poll: HeldPop, answer: PopResult, topic: str, queue_id: int) -> None:
        broker, pop, group, now = self.broker, poll.pop, poll.pop.consumer_group, self.broker.clock.now
        start, batch = self._read(poll, topic, queue_id, pop.max_msg_nums - len(answer.messages))
        if not (records := [codec.decode(data) for data in batch.messages]):
            return
        offsets, kind = [record.queue_offset for record in records], topic_kind(topic)
        if pop.order:
            repeats = self.fifo.hand_out(pop, queue_id, offsets, answer.holder)
            answer.repeats += [f"{kind} qo{queue_id}%{offset} {count}" for offset, count in repeats.items()]
            answer.repeats.append(f"{kind} {queue_id} {min(repeats.get(offset, 0) for offset in offsets)}")
        else:
            key = PopKey(group, topic, queue_id, start, now)
            if not self.revival.store_checkpoint(key, offsets, pop.invisible_time, answer.revive_queue, answer.holder):
                return
            broker.offsets.commit(group, topic, queue_id, batch.next_offset)
        broker.stats.count_get(topic, group, len(records))
        answer.starts.append(f"{kind} {queue_id} {start}")
        answer.offsets.append(f"{kind} {queue_id} {','.join(map(str, offsets))}")
        if topic == pop.topic or broker.conf.pop_response_return_actual_retry_topic:
            answer.messages += batch.messages
            return
        for record in records:  # a retry is shown under the topic that was asked for
            times = now, pop.invisible_time, answer.revive_queue
            handle = ReceiptHandle(start, *times, kind, broker.conf.broker_name, queue_id, record.queue_offset)
            answer.messages.append(codec.encode(record.moved(pop.topic, queue_id, POP_CK=str(handle))))

    def remember(self, numbers: ChannelNumbers) -> PopMemory:
        held = (held for waiting in self.polling.held.values() for held in waiting if is_local(held.channel))
        return PopMemory([(numbers.of(h.channel), h.request.opaque, h.pop, h.until) for h in held], self.fifo.table)

    def restore(self, memory: PopMemory, channels: list[LocalChannel]) -> None:
        self.fifo.take(memory.fifo)
        for channel, opaque, pop, until in memory.held:
            with suppress(Refusal):
                request = Command(Request.POP_MESSAGE, pop, opaque=opaque)
                self.polling.hold(HeldPop(channels[channel], request, pop, _filter_of(pop), until))


def _filter_of(pop: Pop) -> Filter:
    """Each pop brings its own. Unlike a pull, it may use SQL92 without enablePropertyFilter."""
    try:
        return filter_for(subscribe(pop.topic, pop.exp, pop.exp_type or "TAG")) if pop.exp else EVERYTHING
    except Malformed:
        raise Refusal(Response.SUBSCRIPTION_PARSE_FAILED, "parse the consumer's subscription failed") from None

"""What has been popped and not acknowledged, and its return (PopBufferMergeService, PopReviveService).

A pop stores a checkpoint in the revive topic, and an acknowledgement stores a record beside it. What a checkpoint still
has when its invisible time is over is stored again, in the group's retry topic. All of that is in the commitlog, so a
broker that starts, or becomes master, reads it back from the revive group's offsets.

RocketMQ sends these records through the timer wheel, to get them in due order. Here they go straight to the revive
topic, and a return is recorded as one more acknowledgement.
"""

import heapq
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import msgspec
from msgspec import Struct, field

from engine.broker.writer import RETRY_WHEN_REFUSED
from engine.events.delivery import MessagesMissed, MissCause
from engine.events.pop import MessagesReturned, ReturnCause
from engine.protocol.errors import Refusal
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.pop import REVIVE_GROUP, REVIVE_PREFIX, own_topic, stored_topic
from engine.protocol.record import Record
from engine.runtime.alarm import Alarm

if TYPE_CHECKING:
    from engine.broker.broker import Broker

# RocketMQ waits this much longer for acknowledgements that are on their way (PopReviveService.mergeAndRevive).
GRACE = 2000


class PopKey(NamedTuple):
    """What an acknowledgement has to match."""

    group: str
    topic: str
    queue_id: int
    start_offset: int
    pop_time: int


class ReviveRecord(Struct, omit_defaults=True):
    """PopCheckPoint, AckMsg and BatchAckMsg."""

    group: str = field(name="c")
    topic: str = field(name="t")
    queue_id: int = field(name="q")
    start_offset: int = field(name="so")
    pop_time: int = field(name="pt")
    broker_name: str = field(name="bn", default="")
    invisible_time: int = field(name="it", default=0)
    count: int = field(name="n", default=0)
    distances: list[int] = field(name="d", default_factory=list)  # from `start_offset`
    acked: int = field(name="ao", default=-1)
    all_acked: list[int] = field(name="aol", default_factory=list)


@dataclass(slots=True)
class Checkpoint:
    invisible_time: int
    offsets: list[int]  # that are not acknowledged
    holder: str
    is_changed: bool  # its holder set this invisible time after it had the message
    revive_queue: int
    revive_offset: int


class Revival:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.topic = REVIVE_PREFIX + broker.conf.broker_cluster_name
        self.open: dict[PopKey, Checkpoint] = {}  # only a master has any
        self._by_queue: dict[int, dict[int, None]] = {}  # their offsets in each revive queue, in order
        self._dates: list[tuple[int, PopKey]] = []
        self._alarm = Alarm(broker, self._revive_due, "revive")
        self._read_to: dict[int, int] = {}
        broker.writer.on_stored[self.topic] = self._read
        broker.replication.on_role.append(self._fit_role)

    def in_flight(self) -> dict[tuple[str, str, int], list[int]]:
        """By group, topic and queue id."""
        offsets: dict[tuple[str, str, int], list[int]] = {}
        for key, checkpoint in self.open.items():
            offsets.setdefault((key.group, key.topic, key.queue_id), []).extend(checkpoint.offsets)
        return offsets

    def _fit_role(self) -> None:
        broker = self.broker
        self.open, self._by_queue, self._dates, self._read_to = {}, {}, [], {}
        for queue_id in sorted(broker.store.queues.get(self.topic, ())) if broker.role.is_master else ():
            low, high = broker.store.bounds(self.topic, queue_id)
            done = broker.offsets.get(REVIVE_GROUP, self.topic, queue_id)
            for offset in range(low if done is None else max(low, done + 1), high):
                if record := broker.store.message(self.topic, queue_id, offset):
                    self._read(record)
        self._set_alarm()

    def _read(self, record: Record) -> None:
        """Each record once. A new DLedger leader can read some only after it has become master."""
        if self.broker.role.is_master and record.queue_offset >= self._read_to.get(record.queue_id, 0):
            self._read_to[record.queue_id] = record.queue_offset + 1
            with suppress(msgspec.DecodeError):
                self._apply(record, msgspec.json.decode(record.body, type=ReviveRecord))
            self._set_alarm()

    def _apply(self, record: Record, entry: ReviveRecord) -> None:
        key = PopKey(entry.group, entry.topic, entry.queue_id, entry.start_offset, entry.pop_time)
        if record.tag != "ck":
            return self._drop(key, {entry.acked, *entry.all_acked})
        offsets = [entry.start_offset + distance for distance in entry.distances]
        if same := self.open.get(key):  # popped again in the same millisecond, after a reset
            offsets = sorted({*offsets, *same.offsets})
            self._drop(key, set(offsets))
        holder, is_changed = record.properties.get("HOLDER", ""), "CHANGED" in record.properties
        self.open[key] = Checkpoint(
            entry.invisible_time, offsets, holder, is_changed, record.queue_id, record.queue_offset
        )
        self._by_queue.setdefault(record.queue_id, {})[record.queue_offset] = None
        heapq.heappush(self._dates, (self.due(key), key))

    def _drop(self, key: PopKey, offsets: set[int]) -> None:
        if checkpoint := self.open.get(key):
            checkpoint.offsets = [offset for offset in checkpoint.offsets if offset not in offsets]
            if not checkpoint.offsets:
                del self.open[key], self._by_queue[checkpoint.revive_queue][checkpoint.revive_offset]

    def due(self, key: PopKey) -> int:
        return key.pop_time + self.open[key].invisible_time + GRACE

    def _store(self, revive_queue: int, entry: ReviveRecord, **properties: str) -> bool:
        broker = self.broker
        entry.broker_name = broker.conf.broker_name
        record = broker.writer.own_record(self.topic, msgspec.json.encode(entry), **properties)
        record.queue_id = revive_queue
        if not broker.writer.put_own(record):
            return False
        self._read(record)
        first_open = next(iter(self._by_queue.get(revive_queue, ())), record.queue_offset + 1)
        if first_open:
            broker.offsets.commit(REVIVE_GROUP, self.topic, revive_queue, first_open - 1)
        return True

    def store_checkpoint(
        self, key: PopKey, offsets: list[int], time: int, revive_queue: int, holder: str, **marks: str
    ) -> bool:
        """Returns whether the checkpoint was stored."""
        distances = [offset - key.start_offset for offset in offsets]
        entry = ReviveRecord(*key, invisible_time=time, count=len(offsets), distances=distances)
        due = str(key.pop_time + time - 1000)
        return self._store(revive_queue, entry, TAGS="ck", TIMER_DELIVER_MS=due, HOLDER=holder, **marks)

    def acknowledge(self, key: PopKey, offsets: Iterable[int]) -> None:
        """One that matches nothing is accepted all the same, and has no effect."""
        if (checkpoint := self.open.get(key)) and (known := [at for at in offsets if at in checkpoint.offsets]):
            due, queue = str(key.pop_time + checkpoint.invisible_time), checkpoint.revive_queue
            if len(known) == 1:
                self._store(queue, ReviveRecord(*key, acked=known[0]), TAGS="ack", TIMER_DELIVER_MS=due)
            else:
                self._store(queue, ReviveRecord(*key, all_acked=known), TAGS="bAck", TIMER_DELIVER_MS=due)

    def change(self, key: PopKey, offset: int, time: int, revive_queue: int, holder: str) -> int | None:
        """A new checkpoint, even if the message has come back already. Returns its pop time, if it was stored."""
        holder = self.open[key].holder if key in self.open else holder
        new = key._replace(start_offset=offset, pop_time=self.broker.clock.now)
        while new == key or new in self.open:  # here no time need pass between two requests
            new = new._replace(pop_time=new.pop_time + 1)
        if not self.store_checkpoint(new, [offset], time, revive_queue, holder, CHANGED="true"):
            return None
        self.acknowledge(key, [offset])
        return new.pop_time

    def _next_due(self) -> int | None:
        while self._dates:
            date, key = self._dates[0]
            if key in self.open and self.due(key) == date:
                return date
            heapq.heappop(self._dates)
        return None

    def _set_alarm(self, not_before: int = 0) -> None:
        due = self._next_due()
        self._alarm.set(None if due is None else max(due, self.broker.clock.now, not_before))

    def _revive_due(self) -> None:
        now = self.broker.clock.now
        while (due := self._next_due()) is not None and due <= now:
            key = self._dates[0][1]
            checkpoint = self.open[key]
            returned: list[Record] = []
            first_left = self.broker.store.bounds(key.topic, key.queue_id)[0]
            if expired := sum(offset < first_left for offset in checkpoint.offsets):
                topic = own_topic(key.topic, key.group)
                self.broker.emit(MessagesMissed(self.broker.name, key.group, topic, MissCause.EXPIRED, expired))
            self.acknowledge(key, [at for at in checkpoint.offsets if self._revive(key, at, returned)])
            if returned:
                who = self.broker.name, key.group, own_topic(key.topic, key.group), checkpoint.holder
                cause = ReturnCause.ASKED if checkpoint.is_changed else ReturnCause.RAN_OUT
                attempt = returned[0].reconsume_times + 1
                self.broker.emit(MessagesReturned(*who, cause, len(returned), checkpoint.invisible_time, attempt))
            if key in self.open:
                return self._set_alarm(now + RETRY_WHEN_REFUSED)
        self._set_alarm()

    def _revive(self, key: PopKey, offset: int, returned: list[Record]) -> bool:
        """Returns whether it is done with. The broker sets no limit to the attempts: a client or a proxy does."""
        broker, topic = self.broker, own_topic(key.topic, key.group)
        record = broker.store.message(key.topic, key.queue_id, offset)
        if record is None or topic not in broker.topics.table or broker.groups.find(key.group) is None:
            return True
        kind = "2" if broker.conf.enable_retry_topic_v2 else "1"
        retries = key.topic if key.topic.startswith(RETRY_PREFIX) else stored_topic(topic, key.group, kind)
        try:
            broker.topics.ensure(retries, checked_as=retries.replace("+", "_"))
        except Refusal:
            return True
        if broker.offsets.get(key.group, retries, 0) is None:
            broker.offsets.commit(key.group, retries, 0, 0)
        again = record.moved(retries, 0)
        again.properties.setdefault("1ST_POP_TIME", str(key.pop_time))
        again.born_host = again.store_host = broker.store_host
        again.reconsume_times, again.prepared_offset = record.reconsume_times + 1, 0
        if is_stored := broker.writer.put_own(again):
            returned.append(again)
        return is_stored

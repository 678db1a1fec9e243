"""Timer messages (TimerMessageStore, HookUtils), and recalling them (RecallMessageProcessor).

A timer message waits in rmq_sys_wheel_timer, with its slot in TIMER_OUT_MS. When that slot has passed, it is stored
again in its own topic. A recall is one more timer message, in the same slot, that cancels it there.

config/timercheck says how far that has got, in RocketMQ's layout:

    TIME READ TO 8 | unused 8 | FIRST OFFSET THAT STILL WAITS 8 | the same 8 | unused 24
"""

import heapq
import struct
from collections import Counter
from contextlib import suppress
from typing import TYPE_CHECKING, NamedTuple

from engine.broker.writer import RETRY_WHEN_REFUSED
from engine.events.timers import TimerInThePast, TimerOverridden, TimerRecalled, TimerSet
from engine.protocol import headers
from engine.protocol.admin import TimerCount, TimerMetrics
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.names import TIMER_TOPIC, WRITE, is_system_topic, java_int, java_long
from engine.protocol.properties import TIMER_UNITS
from engine.protocol.reasons import Reason
from engine.protocol.recall import RecallHandle
from engine.protocol.record import Record
from engine.runtime.alarm import Alarm
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps
from engine.store.files import write_atomically

if TYPE_CHECKING:
    from engine.broker.broker import Broker

SLOT, CANCELS = "TIMER_OUT_MS", "TIMER_DEL_UNIQKEY"
_CHECKPOINT = struct.Struct(">q8xqq24x")


class PendingTimer(NamedTuple):
    due: int
    topic: str
    queue_id: int
    key: str  # topic+id, of itself or of the message that it cancels
    cancels: bool


def _slot_of(record: Record) -> int:
    return java_long(record.properties.get(SLOT, "")) or 0


class TimerWheel:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.path = broker.store.root / "config" / "timercheck"
        self.read_to, self.first_offset = 0, 0
        with suppress(OSError):
            self._take_checkpoint(self.path.read_bytes())
        self.pending: dict[int, PendingTimer] = {}  # by queue offset, in that order; only a master has any
        self._slots: dict[int, list[int]] = {}  # offsets, by due date
        self._dates: list[int] = []
        self._alarm = Alarm(broker, self._deliver, "timer")
        broker.handlers |= {
            Request.RECALL_MESSAGE: self.on_recall,
            Request.GET_TIMER_CHECK_POINT: self.on_checkpoint,
            Request.GET_TIMER_METRICS: self.on_metrics,
        }
        broker.sends.park_timer = self.park
        broker.writer.on_stored[TIMER_TOPIC] = self._add
        broker.replication.on_role.append(self._fit_role)
        broker.replication.acknowledged.is_delivered[TIMER_TOPIC] = lambda timer: timer.queue_offset not in self.pending
        broker.replication.tables.more.append(self._copy_checkpoint)

    # Taking a message

    def park(self, record: Record) -> Record:
        """The record to store: itself, unless it asks for a time to come. Raises Refusal."""
        broker, conf, properties = self.broker, self.broker.conf, record.properties
        name = next(filter(properties.__contains__, TIMER_UNITS), None)
        if name is None or record.topic == TIMER_TOPIC:
            return record
        if (level := record.delay_level) > 0:
            if not record.is_retry_or_half:
                broker.emit(TimerOverridden(broker.name, record.topic, name, level))
            record.properties = {key: value for key, value in properties.items() if key not in TIMER_UNITS}
            return record
        if SLOT in properties:  # it has been through the wheel
            return record
        if not conf.timer_wheel_enable:
            message = "accurate timer message is not enabled, timerWheelEnable is false"
            raise Refusal(Response.SYSTEM_ERROR, message, Reason.TIMER_OFF)
        now, unit, is_users = broker.clock.now, TIMER_UNITS[name], not is_system_topic(record.topic)
        if (value := java_long(properties[name])) is None:
            raise self._illegal()
        date = value if unit is None else now + value * unit
        if date - now > conf.timer_max_delay_sec * 1000 or (date <= now and CANCELS in properties):
            raise self._illegal()
        if date <= now:
            if is_users:
                broker.emit(TimerInThePast(broker.name, record.topic, name, properties[name]))
            return record
        slot = (date - 1) // conf.timer_precision_ms * conf.timer_precision_ms
        self._require_room(slot)
        if is_users and CANCELS not in properties:
            broker.emit(TimerSet(broker.name, record.topic, name, date - now, conf.timer_precision_ms))
        return record.moved(TIMER_TOPIC, 0, **{SLOT: str(slot)}, REAL_TOPIC=record.topic, REAL_QID=str(record.queue_id))

    def _illegal(self) -> Refusal:
        return Refusal(
            Response.MESSAGE_ILLEGAL,
            "timer message illegal, the delay time should not be bigger than the max delay "
            f"{self.broker.conf.timer_max_delay_sec * 1000}ms; or if set del msg, the delay time should be bigger "
            "than the current time",
            Reason.TIMER_ILLEGAL,
        )

    def _require_room(self, slot: int) -> None:
        """Between the limit and twice that, more and more are refused."""
        conf = self.broker.conf
        limit, count = conf.timer_congest_num_each_slot, len(self._slots.get(slot + conf.timer_precision_ms, ()))
        if count > limit and (count >= 2 * limit or self.broker.random.random() > (count - limit) / (limit + 0.1)):
            raise Refusal(
                Response.SYSTEM_ERROR,
                f"timer message is under flow control, max num limit is {2 * limit} or the current value is greater "
                f"than {limit} and less than {2 * limit}, trigger random flow control",
                Reason.TIMER_CONGESTED,
            )

    def on_recall(self, channel: Channel, request: Command) -> Command:
        """It succeeds for any well-formed handle whose time is to come, whether or not there is such a message."""
        broker, conf, header = self.broker, self.broker.conf, request.header_as(headers.RecallMessage)
        unavailable = "recall failed, broker service not available"
        if not conf.recall_message_enable:
            raise Refusal(Response.NO_PERMISSION, "recall failed, operation is forbidden", Reason.RECALL_OFF)
        if broker.role.is_slave:
            raise Refusal(Response.SLAVE_NOT_AVAILABLE, unavailable)
        if not conf.broker_permission & WRITE and not conf.allow_recall_when_broker_not_writeable:
            raise Refusal(Response.SERVICE_NOT_AVAILABLE, unavailable)
        if header.topic not in broker.topics.table:
            raise Refusal(Response.TOPIC_NOT_EXIST, f"recall failed, the topic[{header.topic}] not exist")
        try:
            handle = RecallHandle.decode(header.recall_handle)
        except Malformed as error:
            raise Refusal(Response.ILLEGAL_OPERATION, str(error)) from None
        if handle.topic != header.topic:
            raise Refusal(Response.ILLEGAL_OPERATION, "recall failed, topic not match")
        if handle.broker_name != conf.broker_name:
            raise Refusal(Response.ILLEGAL_OPERATION, unavailable)
        left = (java_long(handle.timestamp) or 0) - broker.clock.now
        if not 0 < left < conf.timer_max_delay_sec * 1000:
            raise Refusal(Response.ILLEGAL_OPERATION, "recall failed, timestamp invalid", Reason.RECALL_TOO_LATE)
        properties = {"TAGS": "_RECALL_TAG_", "UNIQ_KEY": handle.msg_id, "TIMER_DELIVER_MS": handle.timestamp}
        properties[CANCELS] = f"{handle.topic}+{handle.msg_id}"
        broker.writer.put([self.park(broker.writer.own_record(handle.topic, b"0", **properties))])
        broker.emit(TimerRecalled(broker.name, handle.topic, handle.msg_id, left))
        return success(headers.Recalled(handle.msg_id))

    # Waiting

    def _fit_role(self) -> None:
        self.pending, self._slots, self._dates = {}, {}, []
        low, high = self.broker.store.bounds(TIMER_TOPIC, 0)
        if self.broker.role.is_master and self.first_offset > high:  # the queue has become shorter
            self.first_offset = high
            self._save()
        for offset in range(max(low, self.first_offset), high) if self.broker.role.is_master else ():
            if (record := self.broker.store.message(TIMER_TOPIC, 0, offset)) and self._due(record) > self.read_to:
                self._add(record)
        self._set_alarm()

    def _due(self, record: Record) -> int:
        """A message that is too far off for the wheel is stored again on the way, so that it does not expire."""
        step, slots = self.broker.conf.timer_precision_ms, self.broker.conf.timer_roll_window_slot
        stored = record.store_timestamp // step * step
        slot = max(_slot_of(record), stored)
        if (beyond := slot - stored - slots * step) >= 0:
            slot = stored + (slots // 2 if beyond < slots // 3 * step else slots) * step
        return slot + step

    def _add(self, record: Record) -> None:
        if not (self.broker.role.is_master and self.broker.conf.timer_wheel_enable) or not (real := record.unparked()):
            return
        due, key = self._due(record), record.properties.get(CANCELS) or f"{real.topic}+{record.msg_id}"
        self.pending[record.queue_offset] = PendingTimer(
            due, real.topic, real.queue_id, key, CANCELS in record.properties
        )
        if due not in self._slots:
            heapq.heappush(self._dates, due)
        self._slots.setdefault(due, []).append(record.queue_offset)
        if self._alarm.date is None or due < self._alarm.date:
            self._set_alarm()

    def _set_alarm(self, not_before: int = 0) -> None:
        self._alarm.set(max(self._dates[0], self.broker.clock.now, not_before) if self._dates else None)

    def _not_recalled(self) -> list[PendingTimer]:
        cancelled = {timer.key for timer in self.pending.values() if timer.cancels}
        return [timer for timer in self.pending.values() if timer.key not in cancelled]

    def waiting(self) -> Counter[tuple[str, int]]:
        """By real topic and queue id."""
        return Counter((timer.topic, timer.queue_id) for timer in self._not_recalled())

    def on_metrics(self, channel: Channel, request: Command) -> Command:
        counts, now = Counter(timer.topic for timer in self._not_recalled()), self.broker.clock.now
        return success(body=TimerMetrics({topic: TimerCount(count, now) for topic, count in counts.items()}))

    def next_dates(self) -> dict[str, int]:
        """When the wheel next comes to a message of each topic."""
        dates: dict[str, int] = {}
        for timer in self._not_recalled():
            dates[timer.topic] = min(timer.due, dates.get(timer.topic, timer.due))
        return dates

    # Delivering

    def _deliver(self) -> None:
        now = self.broker.clock.now
        while self._dates and (due := self._dates[0]) <= now:
            offsets = self._slots[due]
            cancelled = {self.pending[offset].key for offset in offsets if self.pending[offset].cancels}
            for offset in offsets:
                if not self._pass_on(offset, self.pending[offset].key in cancelled):
                    self._slots[due] = [at for at in offsets if at in self.pending]
                    return self._set_alarm(now + RETRY_WHEN_REFUSED)
                if not self.pending[offset].cancels:
                    del self.pending[offset]
            for offset in self._slots.pop(due):
                self.pending.pop(offset, None)
            self.read_to = heapq.heappop(self._dates)
        self.first_offset = next(iter(self.pending), self.broker.store.bounds(TIMER_TOPIC, 0)[1])
        self._save()
        self._set_alarm()

    def _pass_on(self, offset: int, is_cancelled: bool) -> bool:
        """Returns False if it has to be tried again."""
        broker, timer = self.broker, self.pending[offset]
        if (record := broker.store.message(TIMER_TOPIC, 0, offset)) is None:
            return True  # it has expired
        stamps = {"TIMER_ENQUEUE_MS": str(record.store_timestamp), "TIMER_DEQUEUE_MS": str(broker.clock.now)}
        if _slot_of(record) >= timer.due:
            stamps["TIMER_ROLL_TIMES"] = str((java_int(record.properties.get("TIMER_ROLL_TIMES", "")) or 0) + 1)
            again = record.moved(TIMER_TOPIC, 0, **stamps)
        elif is_cancelled:
            return True
        else:
            again = record.moved(timer.topic, timer.queue_id, **stamps)
        # One that has become too large is dropped, and holds up no other (TimerMessageStore.doPut).
        code = broker.writer.put_due(record, again)
        if code == Response.MESSAGE_ILLEGAL and not is_cancelled:
            broker.watch.timer_dropped(timer.topic, record)
        return code in (Response.SUCCESS, Response.MESSAGE_ILLEGAL)

    # The checkpoint

    def _checkpoint(self) -> bytes:
        return _CHECKPOINT.pack(self.read_to, self.first_offset, self.first_offset)

    def _take_checkpoint(self, data: bytes) -> None:
        """In a real broker's, the offset is of the last message that it has seen, so it says nothing of what waits."""
        if len(data) >= _CHECKPOINT.size:
            self.read_to, offset, _ = _CHECKPOINT.unpack_from(data)
            self.first_offset = offset if len(data) == _CHECKPOINT.size else 0

    def _save(self) -> None:
        with self.broker.store.files.postponing(self.path):
            write_atomically(self.path, self._checkpoint())

    def on_checkpoint(self, channel: Channel, request: Command) -> Command:
        return success(body=self._checkpoint())

    def _copy_checkpoint(self, master: str) -> Steps[None]:
        data = (yield from self.broker.ask(master, Command(Request.GET_TIMER_CHECK_POINT))).body_bytes()
        if data != self._checkpoint():
            self._take_checkpoint(data)
            self._save()

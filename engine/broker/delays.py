"""Delay levels (ScheduleMessageService): one queue of SCHEDULE_TOPIC_XXXX for each, so each is in due order."""

from typing import TYPE_CHECKING

from engine.broker.writer import RETRY_WHEN_REFUSED
from engine.events.sending import MessageDelayed
from engine.protocol.bodies import DelayOffsets
from engine.protocol.codes import Request, Response
from engine.protocol.command import success
from engine.protocol.errors import Refusal
from engine.protocol.names import SCHEDULE_TOPIC, java_int
from engine.protocol.record import Record
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.broker import Broker

# RocketMQ looks at an empty level this often. A level of 0s waits as long, or retries could stop the clock.
LOOK_PERIOD = 100


class Delays:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.file = broker.environment.tables.delays
        self.delivered = dict(self.file.content.offset_table)  # by level: the next offset to deliver
        self._alarms: dict[int, Timer] = {}
        broker.handlers[Request.GET_ALL_DELAY_OFFSET] = lambda *_: success(body=DelayOffsets(dict(self.delivered)))
        broker.every(broker.conf.flush_delay_offset_interval, self.save, first=10_000)
        broker.writer.on_stored[SCHEDULE_TOPIC] = lambda record: self.wake(record.queue_id)
        broker.replication.on_role.append(self._fit_role)
        broker.replication.acknowledged.is_delivered[SCHEDULE_TOPIC] = self._is_delivered

    def _is_delivered(self, parked: Record) -> bool:
        return parked.queue_offset < self.delivered.get(parked.queue_id + 1, 0)

    def _fit_role(self) -> None:
        while self._alarms and not self.broker.role.is_master:
            self._alarms.popitem()[1].cancel()
        # An offset past its queue's end would skip the next messages (ScheduleMessageService.correctDelayOffset).
        for level, offset in self.delivered.items() if self.broker.role.is_master else ():
            self.delivered[level] = min(offset, self.broker.store.bounds(SCHEDULE_TOPIC, level - 1)[1])
        for queue_id in self.broker.store.queues.get(SCHEDULE_TOPIC, {}):
            self.wake(queue_id)

    def park(self, record: Record) -> Record:
        """The record to store for one that asks for a delay. A level past the last becomes the last."""
        broker, text = self.broker, record.properties["DELAY"]
        if (asked := java_int(text)) is None:
            raise Refusal(Response.SYSTEM_ERROR, f'java.lang.NumberFormatException: For input string: "{text}"')
        level = min(asked, len(broker.store.delays))
        if level <= 0:
            return record
        if not record.is_retry_or_half:
            levels = broker.configuration
            is_edited = levels.reported.get("messageDelayLevel") != levels.in_force.get("messageDelayLevel")
            delay = broker.store.delay_of(level)
            broker.emit(MessageDelayed(broker.name, record.topic, asked, level, delay, is_edited))
        return record.moved(
            SCHEDULE_TOPIC,
            level - 1,
            DELAY=str(level),
            REAL_TOPIC=record.topic,
            REAL_QID=str(record.queue_id),
        )

    def wake(self, queue_id: int) -> None:
        # A level that the conf no longer has is never served: its messages wait for ever.
        if queue_id not in self._alarms and queue_id < len(self.broker.store.delays) and self.broker.role.is_master:
            self._set_alarm(queue_id, self.broker.clock.now)

    def _set_alarm(self, queue_id: int, date: int) -> None:
        self._alarms[queue_id] = self.broker.at(date, lambda: self._deliver(queue_id), "delay")

    def _deliver(self, queue_id: int) -> None:
        broker, level, now = self.broker, queue_id + 1, self.broker.clock.now
        queue = broker.store.queue(SCHEDULE_TOPIC, queue_id)  # None if the topic has been deleted
        offset = min(max(self.delivered.get(level, 0), queue.min), queue.max) if queue else 0
        delay = broker.store.delay_of(level)
        if not broker.role.is_master:  # since the disk stalled
            return None
        while queue and offset < queue.max:
            due = queue.entry(offset).tag_code + (0 if delay else LOOK_PERIOD)
            # Further off than the level's whole delay means that the level was shortened: deliver now.
            if now < due <= now + (delay or LOOK_PERIOD):
                return self._set_alarm(queue_id, due)
            parked = broker.store.message(SCHEDULE_TOPIC, queue_id, offset)
            real = parked.unparked() if parked and not parked.has_lost_its_topic else None
            if parked and real and broker.writer.put_due(parked, real) != Response.SUCCESS:
                if broker.disk.stall:
                    return broker.disk.recovered.watch(lambda _: self._set_alarm(queue_id, broker.clock.now))
                return self._set_alarm(queue_id, now + RETRY_WHEN_REFUSED)
            offset = self.delivered[level] = offset + 1
        del self._alarms[queue_id]

    def save(self) -> None:
        """Between saves, a crash makes the broker deliver these messages again."""
        if self.delivered != self.file.content.offset_table or not self.file.data:
            self.file.save(DelayOffsets(dict(sorted(self.delivered.items()))))

    def copy(self, master: DelayOffsets) -> None:
        self.delivered = dict(master.offset_table)
        self.save()

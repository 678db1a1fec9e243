"""Deleting old segments (CleanCommitLogService). Whether anyone consumed them is never asked.

The disk is a simulated one: playground.diskSize, holding this commitlog and playground.diskUsedByOthers.
"""

from typing import TYPE_CHECKING

from engine.conf.retention import HOUR, due_at
from engine.events.storage import DeletionCause, DiskFull, SegmentsDeleted
from engine.protocol.names import is_system_group
from engine.runtime.alarm import Alarm

if TYPE_CHECKING:
    from engine.broker.broker import Broker

FULL_PERCENT = 90  # a system property in RocketMQ, not a conf key
MOST_PER_TURN = 10
MANUAL_TURNS = 20


class Retention:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.disk_full = False
        self.manual_turns = 0  # those that are left of a deleteExpiredCommitLog, which do not wait for deleteWhen
        self._modified: dict[int, int] = {}
        self._alarm = Alarm(broker, broker.clock.touch, "retention")  # a jump stops there, so that `clean` runs in time
        broker.every(10_000, self._check_disk, first=1000)
        broker.every(broker.conf.clean_resource_interval, self.clean, first=60_000)

    def disk_percent(self) -> int:
        conf, log = self.broker.conf, self.broker.store.log
        used = log.end - log.start + conf.disk_used_by_others
        return min(-(-used * 100 // max(conf.disk_size, 1)), 100)

    def _check_disk(self) -> None:
        full = self.disk_percent() > FULL_PERCENT
        if full != self.disk_full:
            self.disk_full = full
            self.broker.clock.touch()
            if full:
                self.broker.emit(DiskFull(self.broker.name, self.disk_percent()))

    def modified_at(self, segment: int) -> int:
        store = self.broker.store
        if segment + store.log.segments.size >= store.log.end:
            return store.last_stored
        if segment not in self._modified:
            self._modified[segment] = store.modified_at(segment)
        return self._modified[segment]

    def log_was_cut(self) -> None:
        self._modified.clear()

    def _short_of_space(self) -> bool:
        return self.disk_percent() > min(max(self.broker.conf.disk_max_used_space_ratio, 10), 95)

    def due_at(self, segment: int) -> int | None:
        """When a full segment will go if nothing changes."""
        clock, conf, modified = self.broker.clock, self.broker.conf, self.modified_at(segment)
        due = due_at(conf, modified, clock.now, clock.zone, self.disk_percent())
        is_expired = modified + conf.reserved_hours * HOUR <= clock.now
        return clock.now if due is not None and self.manual_turns and is_expired else due

    def delete_manually(self) -> None:
        self.manual_turns = MANUAL_TURNS
        self.broker.clock.touch()

    def clean(self) -> None:
        self._check_disk()
        store, to_delete = self.broker.store, []
        for segment in store.log.written()[:-1][:MOST_PER_TURN]:
            due = self.due_at(segment) if segment < store.readable_end else None
            if due is None or due > self.broker.clock.now:
                self._alarm.set(due)
                break
            to_delete.append(segment)
        if to_delete:
            self._delete(to_delete)
        if self.manual_turns:
            self.manual_turns -= 1
            self.broker.clock.touch()

    def _delete(self, segments: list[int]) -> None:
        broker, reserved = self.broker, self.broker.conf.reserved_hours
        unexpired = self.modified_at(segments[-1]) + reserved * HOUR > broker.clock.now
        occasion = DeletionCause.MANUAL if self.manual_turns else DeletionCause.HOUR
        cause = DeletionCause.FORCED if unexpired else DeletionCause.SPACE if self._short_of_space() else occasion
        percent, backlog = self.disk_percent(), self._backlog()
        broker.store.delete_segments(segments)
        for segment in segments:
            self._modified.pop(segment, None)
        broker.emit(SegmentsDeleted(broker.name, len(segments), cause, percent, reserved, backlog - self._backlog()))
        broker.watch.segments_deleted()
        broker.replication.acknowledged.forget_expired()

    def _backlog(self) -> int:
        """Messages that some group has yet to consume, counted once for each such group."""
        broker = self.broker
        return sum(
            max(queue.max - max(broker.offsets.get(group, topic, queue_id) or 0, queue.min), 0)
            for topic, group in broker.offsets.pairs()
            if not is_system_group(group)
            for queue_id, queue in broker.store.queues.get(topic, {}).items()
        )

"""A broker's message store: the commitlog, and the consume queues that are derived from it."""

import shutil
import struct
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

import msgspec

from engine.protocol.names import SCHEDULE_TOPIC, is_storable, java_hash
from engine.protocol.record import PREPARED, Record
from engine.store.commitlog import CommitLog
from engine.store.consumequeue import BLANK_SIZE, ENTRY, ConsumeQueue
from engine.store.files import OpenFiles, Segments, write_atomically

MANIFEST = "playground.json"
MANIFEST_FORMAT = 1
CHECKPOINT_SIZE = 4096
_NO_QUEUES: Mapping[int, ConsumeQueue] = {}


class StoreManifest(msgspec.Struct):
    """What the queues held when the commitlog ended at `end`, so that a start need not read it all."""

    format: int
    end: int
    queues: dict[str, dict[int, int]]
    deleted: dict[str, int]  # topics, each with the commitlog position at which it was deleted
    log_checksum: int | None = None
    queue_checksums: dict[str, dict[int, int]] = {}
    log_folder: str = "commitlog"
    committed: int | None = None  # where the queues end, if that may be before `end`


class Store:
    def __init__(
        self, root: Path, segment_size: int, queue_file_size: int, delays: Sequence[int], files: OpenFiles
    ) -> None:
        self.root = root
        self.delays = delays
        self.files = files
        self.queue_file_size = -(-queue_file_size // ENTRY.size) * ENTRY.size
        self.log = CommitLog(Segments(root / "commitlog", segment_size, files))
        self.queues: dict[str, dict[int, ConsumeQueue]] = {}
        self.deleted: dict[str, int] = {}
        self.flushed = 0  # how much of the commitlog would outlive a power cut
        self.last_stored = 0
        self._checkpointed = 0
        self._dirty: dict[ConsumeQueue, None] = {}

    # Writing

    def append(self, records: list[Record], now: int) -> list[Record]:
        """Stores records that are all for one queue. Returns those that consumers can read at once."""
        offset = self.bounds(records[0].topic, records[0].queue_id)[1]
        for record in records:
            record.queue_offset, record.store_timestamp = offset, now
            offset += 1
        self.log.append(records)
        for record in records:
            self.dispatch(record)
        self.checkpoint_if_due()
        return records

    def checkpoint_if_due(self) -> None:
        if self.log.end - self._checkpointed >= self.log.segments.size:
            self.checkpoint()

    def dispatch(self, record: Record) -> None:
        """Enters a record of the commitlog in its queue, unless it is there or does not belong there."""
        self.last_stored = record.store_timestamp
        if record.sys_flag & PREPARED or record.physical_offset < self.deleted.get(record.topic, 0):
            return
        queue = self.queue(record.topic, record.queue_id)
        if queue is None:
            if not is_storable(record.topic) or record.queue_id < 0:
                return
            queue = self.open_queue(record.topic, record.queue_id)
        if record.queue_offset < queue.max:
            return
        if record.queue_offset > queue.max:
            queue.skip_to(record.queue_offset)
        if record.topic == SCHEDULE_TOPIC:
            tag_code = record.store_timestamp + self.delay_of(record.queue_id + 1)
        else:
            tag_code = java_hash(record.tag)
        queue.append(record.physical_offset, record.size, tag_code)
        self._dirty[queue] = None

    def delay_of(self, level: int) -> int:
        return self.delays[min(level, len(self.delays)) - 1]

    def open_queue(self, topic: str, queue_id: int) -> ConsumeQueue:
        folder = self.root / "consumequeue" / topic / str(queue_id)
        queue = ConsumeQueue(Segments(folder, self.queue_file_size, self.files))
        self.queues.setdefault(topic, {})[queue_id] = queue
        return queue

    def flush_queues(self) -> None:
        for queue in self._dirty:
            queue.flush()
        self._dirty = {queue: None for queue in self._dirty if not queue.is_flushed}

    def manifest(self) -> StoreManifest:
        queues = {topic: {id_: queue.max for id_, queue in ids.items()} for topic, ids in self.queues.items()}
        return StoreManifest(MANIFEST_FORMAT, self.log.end, queues, self.deleted)

    def checkpoint(self, *, checksums: bool = True) -> None:
        self.flush_queues()
        self._checkpointed = self.log.end
        manifest = self.manifest()
        manifest.log_checksum = self.log.tail_checksum(self.log.end) if checksums else None
        for topic, queue_id, queue in self.all_queues() if checksums else ():
            manifest.queue_checksums.setdefault(topic, {})[queue_id] = queue.checksum(queue.max)
        with self.files.postponing(self.root / MANIFEST):
            write_atomically(self.root / MANIFEST, msgspec.json.encode(manifest))
            # RocketMQ's own: when the commitlog, the queues and its index were last known to be on disk.
            # 5.x adds the master's flushed offset, and the confirm offset.
            times = struct.pack(">5q", self.last_stored, self.last_stored, 0, 0, manifest.committed or 0)
            write_atomically(self.root / "checkpoint", times.ljust(CHECKPOINT_SIZE, b"\0"))

    # Deleting

    def delete_topic(self, topic: str) -> None:
        """Its queues go. Its records stay in the commitlog until they expire."""
        for queue in self.queues.pop(topic, {}).values():
            self._dirty.pop(queue, None)
        self.deleted[topic] = self.log.end
        self.checkpoint()
        self.remove_folder(self.root / "consumequeue" / topic)

    def delete_expired_queues(self) -> None:
        """Those whose messages have all gone. Their offsets begin at 0 again (cleanExpiredConsumerQueue)."""
        for topic, queue_id, queue in list(self.all_queues()):
            if topic != SCHEDULE_TOPIC and 0 < queue.min == queue.max and self._ends_before_log(queue):
                del self.queues[topic][queue_id]
                self._dirty.pop(queue, None)
                if not self.queues[topic]:
                    del self.queues[topic]
                self.checkpoint()
                self.remove_folder(queue.segments.folder)

    def _ends_before_log(self, queue: ConsumeQueue) -> bool:
        last = queue.entry(queue.max - 1)
        return last.size == BLANK_SIZE or last.position + last.size < self.log.start

    def remove_folder(self, folder: Path) -> None:
        self.files.close(folder)
        shutil.rmtree(folder, ignore_errors=True)

    def delete_segments(self, starts: list[int]) -> None:
        self.checkpoint()
        for start in starts:
            self.log.segments.delete(start)
        for *_, queue in self.all_queues():
            queue.forget_before(self.log.start)
        self.checkpoint()

    def cut(self, position: int, *, checksums: bool = True) -> None:
        """Loses everything from a commitlog position on."""
        self.log.segments.truncate(position)
        self.log.end = self.flushed = position
        self.cut_queues(position)
        self.deleted = {topic: min(at, position) for topic, at in self.deleted.items()}
        self.checkpoint(checksums=checksums)

    def cut_queues(self, position: int) -> None:
        for *_, queue in self.all_queues():
            if (offset := queue.first_from(position)) < queue.max:
                queue.truncate(offset)

    # Reading

    @property
    def readable_end(self) -> int:
        return self.log.end

    def derived_files(self) -> Iterator[tuple[Path, int, int]]:
        """Those that the commitlog could bring back, each with how much of it is written, and its size."""
        for *_, queue in self.all_queues():
            size = queue.segments.size
            for start, path in queue.segments.paths.items() if queue.is_flushed else ():
                yield path, min(queue.max * ENTRY.size - start, size), size

    def queue(self, topic: str, queue_id: int) -> ConsumeQueue | None:
        return self.queues.get(topic, _NO_QUEUES).get(queue_id)

    def all_queues(self) -> Iterator[tuple[str, int, ConsumeQueue]]:
        for topic, queues in self.queues.items():
            for queue_id, queue in queues.items():
                yield topic, queue_id, queue

    def bounds(self, topic: str, queue_id: int) -> tuple[int, int]:
        queue = self.queues.get(topic, _NO_QUEUES).get(queue_id)
        return (queue.min, queue.max) if queue else (0, 0)

    def message(self, topic: str, queue_id: int, offset: int) -> Record | None:
        queue = self.queue(topic, queue_id)
        if queue is None or not queue.min <= offset < queue.max:
            return None
        record = self.log.record_at(queue.entry(offset).position)
        is_it = record and (record.topic, record.queue_id, record.queue_offset) == (topic, queue_id, offset)
        return record if is_it else None

    def stored_at(self, topic: str, queue_id: int, offset: int) -> int:
        record = self.message(topic, queue_id, offset)
        return record.store_timestamp if record else 0

    def first_since(self, topic: str, queue_id: int, time: int) -> int:
        low, high = self.bounds(topic, queue_id)
        return low + bisect_left(range(low, high), time, key=partial(self.stored_at, topic, queue_id))

    def offset_by_time(self, topic: str, queue_id: int, time: int) -> int:
        """The message *nearest* to a time, which may be before it (ConsumeQueue.getOffsetInQueueByTime)."""
        low, high = self.bounds(topic, queue_id)
        stored, after = partial(self.stored_at, topic, queue_id), self.first_since(topic, queue_id, time)
        if after == low:
            return low
        return after if after < high and stored(after) - time < time - stored(after - 1) else after - 1

    def modified_at(self, segment: int) -> int:
        """When a segment was last written: a full one, by the message that no longer fitted."""
        following = next(self.log.records(segment + self.log.segments.size), None)
        return following.store_timestamp if following else self.last_stored

"""A consume queue: for one queue of one topic, where each message is in the commitlog.

    COMMITLOG OFFSET 8 | SIZE 4 | TAG HASH 8

An entry's place in the run is its queue offset. In SCHEDULE_TOPIC_XXXX the last field is the time of
delivery. New entries wait in memory until the next flush: the commitlog can always bring them back.
"""

import struct
import zlib
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from engine.store.files import Segments

ENTRY = struct.Struct(">qiq")
BLANK_SIZE = 0x7FFFFFFF  # stands in for a message that this store never had
FLUSH_AT = 1024 * ENTRY.size


class QueueEntry(NamedTuple):
    position: int
    size: int
    tag_code: int


class ConsumeQueue:
    def __init__(self, segments: Segments) -> None:
        self.segments = segments
        self._pending = bytearray()
        self._checksum: int | None = None  # of what is in the files
        self.min = self.max = self._flushed = segments.first // ENTRY.size
        if segments.paths:
            capacity = (max(segments.paths) + segments.size) // ENTRY.size
            self.max = self._flushed = self.min + bisect_left(range(self.min, capacity), True, key=self._unused)

    def _unused(self, offset: int) -> bool:
        return not any(self.segments.read(offset * ENTRY.size + 8, 4))

    def append(self, position: int, size: int, tag_code: int) -> None:
        self._pending += ENTRY.pack(position, size, tag_code)
        self.max += 1
        if len(self._pending) % FLUSH_AT == 0 or not self.segments.paths:
            self.flush()

    def skip_to(self, offset: int) -> None:
        """Goes on at a later offset, as on a slave that joined late (ConsumeQueue.fillPreBlank)."""
        if self.min == self.max:
            self.truncate(0)
            self.max = self._flushed = self.segments.start_of((offset - 1) * ENTRY.size) // ENTRY.size
            self.min = offset
        # Blanks in the middle point just past the entry before them, to keep positions in order.
        position = self.entry(self.max - 1).position + 1 if self.min < self.max else 0
        while self.max < offset:
            self.segments.files.spend(ENTRY.size)
            self.append(position, BLANK_SIZE, 0)

    def flush(self) -> None:
        if not self._pending:
            return
        try:
            self.segments.write(self._flushed * ENTRY.size, bytes(self._pending))
        except OSError as error:
            return self.segments.files.postpone(self.segments.folder.parents[1], error)
        if self._checksum is not None:
            self._checksum = zlib.crc32(self._pending, self._checksum)
        self._flushed = self.max
        self._pending.clear()

    @property
    def is_flushed(self) -> bool:
        return not self._pending

    def checksum(self, end: int) -> int:
        """Of the entries in its files before `end`."""
        if end != self._flushed:
            return self.segments.checksum(self.segments.first, end * ENTRY.size)
        if self._checksum is None:
            self._checksum = self.segments.checksum(self.segments.first, end * ENTRY.size)
        return self._checksum

    def entries(self, offset: int, count: int) -> list[tuple[int, int, int]]:
        """Up to `count` entries, each with the fields of a QueueEntry; fewer at the end of a file."""
        if offset >= self._flushed:
            at = (offset - self._flushed) * ENTRY.size
            data: bytes | bytearray = self._pending[at : at + count * ENTRY.size]
        else:
            if offset + count > self._flushed:
                self.flush()
            data = self.segments.read(offset * ENTRY.size, min(count, self._flushed - offset) * ENTRY.size)
        return list(ENTRY.iter_unpack(data))

    def scan(self, start: int, end: int) -> Iterator[tuple[int, int, int]]:
        """The entries from `start` up to `end`, across files."""
        while start < end and (page := self.entries(start, min(end - start, 1000))):
            yield from page
            start += len(page)

    def entry(self, offset: int) -> QueueEntry:
        return QueueEntry._make(next(iter(self.entries(offset, 1)), (0, BLANK_SIZE, 0)))

    def first_from(self, position: int) -> int:
        """The offset of the first message at or after a commitlog position."""

        def reached(offset: int) -> bool:
            entry = self.entry(offset)
            return entry.position >= position and entry[:2] != (0, BLANK_SIZE)

        return self.min + bisect_left(range(self.min, self.max), True, key=reached)

    def forget_before(self, position: int) -> None:
        """Raises the minimum offset past deleted messages. The last file stays, to remember the maximum."""
        self.flush()
        self.min = self.first_from(position)
        for start in list(self.segments.paths)[:-1]:
            if start + self.segments.size <= self.min * ENTRY.size:
                self.segments.delete(start)
                self._checksum = None

    def truncate(self, offset: int) -> None:
        self.flush()
        self.segments.truncate(offset * ENTRY.size)
        if offset == 0 and self.segments.paths:
            self.segments.delete(0)
        self._checksum = None
        if offset >= self._flushed:  # the flush failed
            del self._pending[(offset - self._flushed) * ENTRY.size :]
        else:
            self._pending.clear()
        self.max, self._flushed = offset, min(offset, self._flushed)
        self.min = min(self.min, offset)

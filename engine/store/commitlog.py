"""The commitlog: every message of every topic, in the order of arrival.

A record never straddles two segments. What is left of a full one starts with a marker:

    BYTES LEFT 4 | BLANK_MAGIC 4
"""

import struct
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import NamedTuple

from engine.protocol import dledger
from engine.protocol import record as codec
from engine.protocol.errors import Malformed
from engine.protocol.record import BLANK_MAGIC, MAGIC, Record
from engine.store.files import LONGEST_HOLE, Segments

_MARK = struct.Struct(">iI")
_MAGIC_BYTES = MAGIC.to_bytes(4)
FIRST_CHUNK, CHUNK = 1 << 12, 1 << 18  # many walks stop after one record
# How much of its end a start compares with the checkpoint. Older damage is found by whoever reads it.
CHECKED_BYTES, CHECKED_SEGMENTS = 4 << 20, 8


class Damage(NamedTuple):
    start: int
    end: int


class CommitLog:
    FRAME = 0  # the size of what comes before each record

    def __init__(self, segments: Segments) -> None:
        self.segments = segments
        self.end = segments.first
        self.once_ended = 0  # by the last checkpoint: no run of zeros before this is the end
        self.on_damage: Callable[[Damage], None] = lambda damage: None

    @property
    def start(self) -> int:
        return self.segments.first

    def written(self) -> list[int]:
        """The segments in use, without the one that is allocated ahead."""
        return [start for start in self.segments.paths if start < self.end]

    def append(self, records: list[Record]) -> None:
        """Writes records side by side in one segment, and fills in their positions and sizes."""
        data, size = self._encode(records), self.segments.size
        if self.end % size + len(data) + _MARK.size > size:
            if len(data) + _MARK.size > size:
                raise Malformed("the message is larger than a commitlog segment")
            self.roll()
            data = self._encode(records)
        self.write(data)

    def _encode(self, records: list[Record]) -> bytes:
        parts, at = [], self.end
        for record in records:
            record.physical_offset = at
            parts.append(part := codec.encode(record))
            record.size = size = len(part)
            at += size
        return b"".join(parts)

    def roll(self) -> None:
        left = self.segments.size - self.end % self.segments.size
        self.segments.write(self.end, _MARK.pack(left, BLANK_MAGIC))
        self.end += left

    def write(self, data: bytes) -> None:
        try:
            self.segments.write(self.end, data)
            if self.end % self.segments.size == 0:
                self.segments.allocate(self.end + self.segments.size)
        except OSError:
            with suppress(OSError):
                self.segments.truncate(self.end)  # what was refused must not turn up at the next start
            raise
        self.end += len(data)

    def tail_checksum(self, end: int) -> int:
        """Of what comes just before `end`."""
        window = min(CHECKED_BYTES, CHECKED_SEGMENTS * self.segments.size)
        return self.segments.checksum(max(end - window, self.start), end)

    def write_copy(self, offset: int, data: bytes) -> None:
        """Takes a master's bytes at the master's position, which may be in a later segment."""
        segments = self.segments
        if offset != self.end and self.end % segments.size:
            self.roll()
        if offset != self.end and offset % segments.size == 0 and self.end == self.start:
            for start in list(segments.paths):
                segments.delete(start)
            self.end = offset
        if offset != self.end or offset % segments.size + len(data) > segments.size:
            raise Malformed("the copied bytes do not follow on from this commitlog")
        self.write(data)

    def run_from(self, offset: int, size: int) -> bytes:
        """Whole records from `offset`: at least one, and as many more as fit in `size` and the segment."""
        data = self.segments.read(offset, max(min(size, self.end - offset), 0))
        at = 0
        while at + _MARK.size <= len(data):
            length, magic = _MARK.unpack_from(data, at)
            if magic != MAGIC or length <= 0 or at + length > len(data):
                break
            at += length
        return data[:at] or self.bytes_at(offset) or b""

    def is_boundary(self, offset: int) -> bool:
        return self.segments.read(offset + 4, 4) in (_MAGIC_BYTES, BLANK_MAGIC.to_bytes(4))

    def bytes_at(self, offset: int) -> bytes | None:
        """The whole record that starts at `offset`, if one does."""
        head = self.segments.read(offset, _MARK.size) if self.start <= offset < self.end else b""
        if len(head) < _MARK.size:
            return None
        size, magic = _MARK.unpack(head)
        return (
            self.segments.read(offset, size) if magic == MAGIC and codec.SMALLEST <= size <= self.end - offset else None
        )

    def sound_bytes(self, offset: int, size: int) -> bytes | None:
        """The record that a queue entry points at, unless it is gone or damaged."""
        if offset < self.segments.first or not 0 < size <= self.end - offset or size > self.segments.size:
            return None
        data = self.segments.read(offset, size)
        if codec.is_intact(data, offset):
            return data
        self.on_damage(Damage(offset, offset + size))
        return None

    def record_at(self, offset: int) -> Record | None:
        data = self.bytes_at(offset)
        return _sound(data, 0, offset) if data else None

    def records(self, offset: int) -> Iterator[Record]:
        """The sound records from `offset` to the end."""
        for item in self.scan(max(offset, self.start), self.end):
            if isinstance(item, Record):
                yield item

    def scan(self, offset: int, limit: int | None = None) -> Iterator[Record | Damage]:
        """Walks the log to `limit`, or to wherever its files end, stepping over what is damaged."""
        size = self.segments.size
        for start in list(self.segments.paths):
            stop = start + size if limit is None else min(start + size, limit)
            yield from self._scan_segment(max(offset, start), stop)

    def _scan_segment(self, offset: int, stop: int) -> Iterator[Record | Damage]:
        data, base, chunk = b"", offset, FIRST_CHUNK
        while offset + _MARK.size <= stop:
            if offset + _MARK.size > base + len(data):
                data, base = self.segments.read(offset, min(chunk, stop - offset)), offset
                chunk = CHUNK
                if len(data) < _MARK.size:
                    return
            size, magic = _MARK.unpack_from(data, offset - base)
            if magic == MAGIC:
                if base + len(data) < offset + size <= stop:
                    data, base = self.segments.read(offset, min(max(size, CHUNK), stop - offset)), offset
                if record := _sound(data, offset - base, offset):
                    yield record
                    offset += size
                    continue
            if magic == BLANK_MAGIC and (offset + size) % self.segments.size == 0:
                return
            if self.FRAME and size == dledger.MAGIC:
                offset += self.FRAME
                continue
            if self.FRAME and size == dledger.BLANK_MAGIC and (offset + magic) % self.segments.size == 0:
                return
            resumes, dirty_to = self._search(offset, stop)
            if resumes or dirty_to > offset:
                yield Damage(offset, resumes or dirty_to)
            if resumes is None:
                return
            offset = resumes

    def _search(self, offset: int, stop: int) -> tuple[int | None, int]:
        """The next sound record after `offset`, and failing that, where the last non-zero byte ends."""
        dirty_to = at = offset
        while at < stop and (at - dirty_to < LONGEST_HOLE or at < self.once_ended):
            data = self.segments.read(at, min(CHUNK + _MARK.size, stop - at))
            found = data.find(_MAGIC_BYTES, 4)
            while found >= 0:
                size = int.from_bytes(data[found - 4 : found])
                start = at + found - 4
                if start + size <= stop and _sound(self.segments.read(start, size), 0, start):
                    return start, start
                found = data.find(_MAGIC_BYTES, found + 1)
            if data != bytes(len(data)):
                dirty_to = at + len(data.rstrip(b"\0"))
            at += CHUNK
        return None, dirty_to


def _sound(data: bytes, at: int, offset: int) -> Record | None:
    """A record is sound when it parses, knows its own position, and matches its checksum."""
    try:
        record = codec.decode(data, at)
    except Malformed:
        return None
    return record if record.physical_offset == offset and record.body_crc == codec.crc(record.body) else None

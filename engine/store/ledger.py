"""A commitlog that DLedger keeps (DLedgerMmapFileStore): numbered entries in data/, and where each is in index/.

    an index unit:               MAGIC 4 | POS 8 | SIZE 4 | INDEX 8 | TERM 8
    the rest of a full segment:  BLANK_MAGIC 4 | BYTES LEFT 4

The index can be made again from the data. If the broker had a commitlog/ before, that stays readable, and the
entries begin at the segment after its last.
"""

import struct
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from engine.protocol import dledger
from engine.protocol import record as codec
from engine.protocol.dledger import HEADER, Entry
from engine.protocol.errors import Malformed
from engine.protocol.record import Record
from engine.store.commitlog import CommitLog
from engine.store.files import OpenFiles, Segments

UNIT = struct.Struct(">iqiqq")
INDEX_FILE_SIZE = UNIT.size * 5 << 20  # no conf changes it
FLUSH_AT = 1024 * UNIT.size
_BLANK = struct.Struct(">ii")


def ledger_folder(member: str) -> str:
    return f"dledger-{member}"


class LedgerLog(CommitLog):
    FRAME = HEADER.size

    def __init__(self, folder: Path, segment_size: int, files: OpenFiles, earlier: Path | None = None) -> None:
        segments = Segments(folder / "data", segment_size, files)
        divide = segments.first
        if earlier is not None and segments.paths:
            before = Segments(earlier, segment_size, files).paths
            segments.paths = {start: path for start, path in before.items() if start < divide} | segments.paths
        super().__init__(segments)
        self.units = Segments(folder / "index", INDEX_FILE_SIZE, files)
        self.term = 0  # of the entries that `append` makes
        self.first = self.next = 0  # it has the entries from `first` up to `next`
        self._unflushed = bytearray()
        self._terms: list[tuple[int, int]] = []  # each with its first entry

    @property
    def divide(self) -> int:
        """Where the entries begin."""
        segments = self.segments
        return next((start for start, path in segments.paths.items() if path.parent == segments.folder), self.end)

    @property
    def last_term(self) -> int:
        return self._terms[-1][0] if self._terms else -1

    def terms(self) -> Iterator[tuple[int, int, int]]:
        """Each with its first entry, and the one after its last."""
        ends = [*(start for _, start in self._terms[1:]), self.next]
        for (term, start), end in zip(self._terms, ends, strict=False):
            if end > self.first:
                yield term, max(start, self.first), end

    # Reading

    def entry(self, number: int) -> Entry:
        """As the index has it."""
        behind = (self.next - number) * UNIT.size
        if 0 < behind <= len(self._unflushed):
            unit = UNIT.unpack_from(self._unflushed, len(self._unflushed) - behind)
        else:
            unit = UNIT.unpack(self.units.read(number * UNIT.size, UNIT.size).ljust(UNIT.size, b"\0"))
        return Entry(unit[2], unit[3], unit[4], unit[1])

    def header_at(self, position: int) -> Entry | None:
        entry = dledger.entry_in(self.segments.read(position, HEADER.size)) if position >= 0 else None
        fits = entry and entry.position == position and position % self.segments.size + entry.size <= self.segments.size
        return entry if fits else None

    def entries_from(self, number: int, size: int = 0, most: int = 1) -> tuple[bytes, int]:
        """Whole entries, and their count: one, and as many more as fit in `size`, `most` and the segment."""
        first = last = self.entry(number)
        count = 1
        while count < min(most, self.next - number):
            following = self.entry(number + count)
            if following.position != last.end or following.end - first.position > size:
                break
            last, count = following, count + 1
        return self.segments.read(first.position, last.end - first.position), count

    def has(self, entry: Entry, data: bytes) -> bool:
        """Whether these very bytes are here, from that entry on."""
        is_here = self.first <= entry.number < self.next and entry.position + len(data) <= self.end
        return is_here and self.segments.read(entry.position, len(data)) == data

    def count_before(self, position: int) -> int:
        """The number of the first entry that does not end by `position`."""
        numbers = range(self.first, self.next)
        return self.first + bisect_left(numbers, True, key=lambda number: self.entry(number).end > position)

    # Writing

    def append(self, records: list[Record]) -> None:
        """Each record is an entry of its own, so a batch may go on in the next segment."""
        size = self.segments.size
        if any(len(codec.encode(record)) + HEADER.size + _BLANK.size > size for record in records[1:]):
            raise Malformed("the message is larger than a commitlog segment")
        for record in records:
            record.physical_offset = self.end + HEADER.size
            data = codec.encode(record)
            if (needed := len(data) + HEADER.size + _BLANK.size) > size:
                raise Malformed("the message is larger than a commitlog segment")
            if needed > size - self.end % size:
                self.roll()
                record.physical_offset = self.end + HEADER.size
                data = codec.encode(record)
            record.size = len(data)
            entry = Entry(HEADER.size + len(data), self.next, self.term, self.end)
            self.write(entry.packed() + data)
            self._enter(entry)

    def take(self, data: bytes) -> None:
        """A leader's entries. Raises Malformed unless they follow on, at the positions that they have there."""
        entries, size = list(dledger.entries_in(data)), self.segments.size
        first, left = entries[0], size - self.end % size
        position = self.end + left if first.size + _BLANK.size > left else self.end
        if (first.number, first.position) != (self.next, position) or position % size + len(data) + _BLANK.size > size:
            raise Malformed("the entries do not follow on from this log")
        if position > self.end:
            self.roll()
        self.write(data)
        for entry in entries:
            self._enter(entry)

    def roll(self) -> None:
        left = self.segments.size - self.end % self.segments.size
        self.segments.write(self.end, _BLANK.pack(dledger.BLANK_MAGIC, left))
        self.end += left

    def _enter(self, entry: Entry) -> None:
        if entry.term != self.last_term:
            self._terms.append((entry.term, entry.number))
        self._unflushed += UNIT.pack(dledger.MAGIC, entry.position, entry.size, entry.number, entry.term)
        self.next += 1
        if len(self._unflushed) % FLUSH_AT == 0 or not self.units.paths:
            self.flush_index()

    def flush_index(self) -> None:
        if self._unflushed:
            with self.segments.files.postponing(self.units.folder):
                self.units.write(self.next * UNIT.size - len(self._unflushed), bytes(self._unflushed))
                self._unflushed.clear()

    @property
    def is_index_flushed(self) -> bool:
        return not self._unflushed

    # Deleting

    def forget_from(self, number: int) -> None:
        self.flush_index()
        del self._unflushed[max(len(self._unflushed) - (self.next - number) * UNIT.size, 0) :]
        self.units.truncate(number * UNIT.size)
        self.next, self._terms = number, [pair for pair in self._terms if pair[1] < number and self.first < number]

    def forget_deleted(self) -> None:
        self.first = self.count_before(self.start)
        for start in list(self.units.paths)[:-1]:
            if start + INDEX_FILE_SIZE <= self.first * UNIT.size:
                self.units.delete(start)

    def begin_at(self, entry: Entry) -> None:
        """Drops everything. That entry will be the first."""
        for segments in (self.segments, self.units):
            for start in list(segments.paths):
                segments.delete(start)
        self._unflushed, self._terms = bytearray(), []
        self.first = self.next = entry.number
        self.end = entry.position
        self.segments.allocate(entry.position)

    # Opening

    def read_index(self) -> None:
        """Believes the index as far as it agrees with the data before `end`. Writes nothing."""
        start = self.header_at(self.divide)
        self.first = self.next = start.number if start else 0
        capacity = (max(self.units.paths, default=0) + INDEX_FILE_SIZE) // UNIT.size

        def is_wrong(number: int) -> bool:
            entry = self.entry(number)
            return entry.number != number or entry.end > self.end or self.header_at(entry.position) != entry

        if start is not None and not is_wrong(self.first):
            self.next += bisect_left(range(self.first, capacity), True, key=is_wrong)
        self._terms, at = [], self.first
        while at < self.next:
            self._terms.append((self.entry(at).term, at))
            at += max(bisect_left(range(at, self.next), True, key=lambda n: self.entry(n).term > self.last_term), 1)

    def recover(self) -> int:
        """Brings the index level with the data. Returns where the last sound entry ends."""
        if self.units.wrong_size():
            for start in list(self.units.paths):
                self.units.delete(start)
        self.read_index()
        self.forget_from(self.next)
        end = self.entry(self.next - 1).end if self.first < self.next else self.divide
        while end < self.end:
            entry = self.header_at(end)
            if entry is None and self.segments.read(end, 4) == dledger.BLANK_MAGIC.to_bytes(4, signed=True):
                entry = self.header_at(self.segments.start_of(end) + self.segments.size)
            if entry is None or entry.number != self.next or entry.term < self.last_term or entry.end > self.end:
                break
            self._enter(entry)
            end = entry.end
        return end

"""Writing RocketMQ's own index, for an export: a real broker indexes only what is stored after it starts.

    BEGIN TIME 8 | END TIME 8 | BEGIN OFFSET 8 | END OFFSET 8 | SLOTS USED 4 | ENTRIES 4
    for each slot:  NEWEST ENTRY 4
    for each entry: HASH OF topic#key 4 | COMMITLOG OFFSET 8 | SECONDS SINCE BEGIN 4 | PREVIOUS ENTRY 4

Entry 0 is never used. Files are named for the time at which they were begun, and are sparse.
"""

import struct
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from itertools import chain, count, islice
from pathlib import Path

from engine.protocol.names import java_hash
from engine.protocol.record import ROLLBACK, TRANSACTION_MASK, Record

_HEAD = struct.Struct(">qqqqii")
_ENTRY = struct.Struct(">iqii")
SLOT_SIZE = 4


def _keys(records: Iterable[Record]) -> Iterator[tuple[int, Record]]:
    for record in records:
        if record.sys_flag & TRANSACTION_MASK != ROLLBACK:
            for key in filter(None, [record.properties.get("UNIQ_KEY"), *record.keys]):
                yield abs(java_hash(f"{record.topic}#{key}")) % 2**31, record


def write_index_files(folder: Path, records: Iterable[Record], slots: int, capacity: int) -> None:
    keys = _keys(records)
    for number in count():
        if (first := next(keys, None)) is None:
            return
        folder.mkdir(exist_ok=True)
        # Names only have to sort, and before those that the broker will make.
        name = datetime.fromtimestamp(number, UTC).strftime("%Y%m%d%H%M%S000")
        _write(folder / name, first[1], chain([first], islice(keys, capacity - 2)), slots, capacity)


def _write(path: Path, first: Record, keys: Iterable[tuple[int, Record]], slots: int, capacity: int) -> None:
    newest: dict[int, int] = {}
    entries_at, number, last = _HEAD.size + slots * SLOT_SIZE, 0, first
    with path.open("wb") as file:
        file.truncate(entries_at + capacity * _ENTRY.size)
        file.seek(entries_at + _ENTRY.size)
        for number, (key_hash, last) in enumerate(keys, 1):
            seconds = min(max((last.store_timestamp - first.store_timestamp) // 1000, 0), 2**31 - 1)
            file.write(_ENTRY.pack(key_hash, last.physical_offset, seconds, newest.get(key_hash % slots, 0)))
            newest[key_hash % slots] = number
        for slot, entry in sorted(newest.items()):
            file.seek(_HEAD.size + slot * SLOT_SIZE)
            file.write(entry.to_bytes(SLOT_SIZE))
        file.seek(0)
        times, positions = (first.store_timestamp, last.store_timestamp), (first.physical_offset, last.physical_offset)
        file.write(_HEAD.pack(*times, *positions, len(newest), number + 1))

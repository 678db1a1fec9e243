"""A store whose commitlog may be ahead of its queues. Consumers get a message only once it is committed."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.protocol.record import Record
from engine.store.files import OpenFiles
from engine.store.store import Store, StoreManifest


class HoldingStore(Store):
    """Under a controller, where the committed part ends is the confirm offset."""

    def __init__(
        self, root: Path, segment_size: int, queue_file_size: int, delays: Sequence[int], files: OpenFiles
    ) -> None:
        super().__init__(root, segment_size, queue_file_size, delays, files)
        self._committed_end = 0
        self._next_offsets: dict[tuple[str, int], int] | None = None  # with what is not yet committed

    @property
    def readable_end(self) -> int:
        return self._committed_end

    def append(self, records: list[Record], now: int) -> list[Record]:
        next_offsets, self._next_offsets = self._next_offsets, None  # a full disk may end a batch half way
        if next_offsets is None:
            tail = self.log.records(self._committed_end)
            next_offsets = {(record.topic, record.queue_id): record.queue_offset + 1 for record in tail}
        key = records[0].topic, records[0].queue_id
        first = max(next_offsets.get(key, 0), self.bounds(*key)[1])
        for offset, record in enumerate(records, first):
            record.queue_offset, record.store_timestamp = offset, now
        self.log.append(records)
        next_offsets[key], self._next_offsets = first + len(records), next_offsets
        return []

    def write_copy(self, offset: int, data: bytes) -> None:
        self._next_offsets = None
        self.log.write_copy(offset, data)

    def release(self, end: int) -> Iterator[Record]:
        """Enters what is before `end` in its queues, and yields the records that were not there yet."""
        if (end := min(end, self.log.end)) <= self._committed_end:
            return
        for item in self.log.scan(max(self._committed_end, self.log.start), end):
            if isinstance(item, Record):
                self.dispatch(item)
                yield item
        self._committed_end = end
        if end == self.log.end and self._next_offsets:
            self._next_offsets = {}

    def hold_back(self, position: int) -> None:
        """Takes what is after `position` as not committed."""
        self._committed_end, self._next_offsets = position, None
        self.cut_queues(position)

    def manifest(self) -> StoreManifest:
        manifest = super().manifest()
        manifest.committed = self._committed_end
        return manifest

    def cut(self, position: int, *, checksums: bool = True) -> None:
        self.hold_back(min(position, self._committed_end))
        super().cut(position, checksums=checksums)

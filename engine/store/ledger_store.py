"""The store of a DLedger member. Only what is committed is in its queues, and so only that reaches consumers."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from engine.protocol.dledger import Entry
from engine.protocol.record import Record
from engine.store.files import OpenFiles, write_atomically
from engine.store.holding import HoldingStore
from engine.store.ledger import UNIT, LedgerLog, ledger_folder
from engine.store.store import StoreManifest

TERM_FILE, CHECKPOINT_FILE = "currterm", "checkpoint"


def _properties(path: Path) -> dict[str, str]:
    with suppress(OSError), path.open("rb") as file:
        return dict(re.findall(r"(?m)^(\w+)=(\S*)", file.read(4096).decode("utf-8", "replace")))
    return {}


def _number(text: str | None, otherwise: int) -> int:
    return int(text) if text and re.fullmatch(r"[0-9]{1,18}", text) else otherwise


def stored_vote(folder: Path) -> tuple[int, str]:
    """A member's term, and whom it voted for in that term."""
    values = _properties(folder / TERM_FILE)
    return _number(values.get("currTerm"), 0), values.get("voteLeader", "")


def stored_committed(folder: Path) -> int:
    """How many entries were committed at the last checkpoint."""
    return _number(_properties(folder / CHECKPOINT_FILE).get("committedIndex"), -1) + 1


class LedgerStore(HoldingStore):
    log: LedgerLog

    def __init__(
        self, root: Path, segment_size: int, queue_file_size: int, delays: Sequence[int], files: OpenFiles, member: str
    ) -> None:
        super().__init__(root, segment_size, queue_file_size, delays, files)
        self.folder = root / ledger_folder(member)
        self.log = LedgerLog(self.folder, segment_size, files, root / "commitlog")
        self.term, self.voted_for = stored_vote(self.folder)
        self.committed = 0  # the first entry that is not
        self._saved: tuple[int, int] | None = None

    def save_vote(self, term: int, voted_for: str) -> None:
        if (term, voted_for) != (self.term, self.voted_for):
            self.term, self.voted_for = term, voted_for
            self._write(TERM_FILE, {"currTerm": term, "voteLeader": voted_for})

    def _write(self, name: str, values: Mapping[str, object]) -> None:
        with self.files.postponing(self.folder / name):
            write_atomically(self.folder / name, "".join(f"{key}={value}\n" for key, value in values.items()).encode())

    # Writing

    def append(self, records: list[Record], now: int) -> list[Record]:
        self.log.term = self.term
        return super().append(records, now)

    def take(self, entries: bytes) -> None:
        self._next_offsets = None
        self.log.take(entries)

    def commit(self, count: int) -> Iterator[Record]:
        """Enters the first `count` entries in their queues, and yields those that were not there yet."""
        if (count := min(count, self.log.next)) <= self.committed:
            return
        yield from self.release(self.log.entry(count - 1).end)
        self.committed = count
        self.checkpoint_if_due()

    def hold_back(self, position: int) -> None:
        self.committed = self.log.count_before(position)
        has_some = self.committed > self.log.first
        super().hold_back(self.log.entry(self.committed - 1).end if has_some else self.log.divide)

    def flush_queues(self) -> None:
        super().flush_queues()
        self.log.flush_index()
        if self._saved != (marks := (self.log.next - 1, self.committed - 1)):
            self._saved = marks
            self._write(CHECKPOINT_FILE, {"committedIndex": marks[1], "endIndex": marks[0]})

    def manifest(self) -> StoreManifest:
        manifest = super().manifest()
        manifest.log_folder = f"{self.folder.name}/data"
        return manifest

    def derived_files(self) -> Iterator[tuple[Path, int, int]]:
        yield from super().derived_files()
        units = self.log.units
        for start, path in units.paths.items() if self.log.is_index_flushed else ():
            yield path, min(self.log.next * UNIT.size - start, units.size), units.size

    # Deleting

    def cut(self, position: int, *, checksums: bool = True) -> None:
        self.log.forget_from(self.log.count_before(position))
        super().cut(position, checksums=checksums)

    def begin_at(self, entry: Entry) -> None:
        """For a member whose log has nothing in common with its leader's."""
        self.cut(self.log.divide)
        if entry.position != self.log.end:
            self.log.begin_at(entry)
            self.flushed = entry.position
            for *_, queue in self.all_queues():
                queue.forget_before(entry.position)
        self.log.first = self.log.next = self.committed = entry.number
        self._committed_end = entry.position

    def delete_segments(self, starts: list[int]) -> None:
        super().delete_segments(starts)
        self.log.forget_deleted()
        self.committed = max(self.committed, self.log.first)

"""timeline.jsonl: how a playground began, then one line for each thing that was done in it.

The engine is deterministic, so these steps, run at the same virtual times, give the same cluster again.
Where that cannot be promised, a step records a gap.
"""

from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

import msgspec
from msgspec import Struct

from engine.cluster.home import EPOCH, FORMAT, Plan
from engine.store.files import write_atomically

FILE_NAME = "timeline.jsonl"
MOST_STEPS, MOST_BYTES = 20_000, 16 << 20
# Outside clients; a command that was cut short; a crash; files changed while closed; a past that is not known.
Gap = Literal["outsiders", "interrupted", "crash", "edited", "unknown"]


class Beginning(Struct):
    format: int = FORMAT
    seed: int = 0
    clock: int = EPOCH
    utc_offset_minutes: int = 0

    @classmethod
    def of(cls, plan: Plan) -> "Beginning":
        return cls(FORMAT, plan.seed, plan.clock, plan.utc_offset_minutes)


class Step(Struct, omit_defaults=True):
    time: int
    end: int
    lines: tuple[str, ...] = ()
    label: str = ""  # as the timeline shows it; a step without one is no mark
    gap: Gap | None = None
    checksums: dict[str, int] | None = None  # of the small files, when the home was closed


class Mark(NamedTuple):
    number: int
    position: int  # among the steps
    time: int
    label: str


class Journal:
    def __init__(self, path: Path | None, beginning: Beginning, steps: list[Step] | None = None) -> None:
        self.path = path
        self.beginning = beginning
        self.steps = steps or []
        self.undone: list[Step] = []  # for `redo`, until something else is done
        self._size = 0
        self._on_disk = False
        self._outsiders_noted = False

    @classmethod
    def read(cls, home: Path) -> "Journal | None":
        try:
            with (home / FILE_NAME).open("rb") as file:
                return cls.parse(file.read(2 * MOST_BYTES), home / FILE_NAME)
        except OSError:
            return None

    @classmethod
    def parse(cls, data: bytes, path: Path | None = None) -> "Journal | None":
        """None if it makes no sense from its first line. A line that a crash cut short ends it."""
        first, *rest = data.split(b"\n")
        try:
            journal = cls(path, msgspec.json.decode(first, type=Beginning))
        except ValueError:
            return None
        with suppress(ValueError):
            for line in filter(None, rest):
                journal.steps.append(msgspec.json.decode(line, type=Step))
            journal._size, journal._on_disk = len(data), data.endswith(b"\n")
        return journal if journal.beginning.format <= FORMAT else None

    def encode(self, *more: Step) -> bytes:
        return b"".join(msgspec.json.encode(line) + b"\n" for line in (self.beginning, *self.steps, *more))

    @property
    def is_full(self) -> bool:
        return len(self.steps) >= MOST_STEPS or self._size >= MOST_BYTES

    @property
    def last_time(self) -> int:
        return self.steps[-1].end if self.steps else self.beginning.clock

    def add(self, step: Step) -> None:
        self.steps.append(step)
        if step.label:
            self.undone = []
        self._write(step)

    def replace(self, steps: list[Step]) -> None:
        self.steps, self._outsiders_noted = steps, False
        self._write(None)

    def _write(self, added: Step | None) -> None:
        if self.path is None:
            return
        whole, self._on_disk = added is None or not self._on_disk, False
        data = self.encode() if whole else msgspec.json.encode(added) + b"\n"
        self._size = len(data) + (0 if whole else self._size)
        with suppress(OSError):  # it is all written again once the disk has room
            if whole:
                write_atomically(self.path, data)
            else:
                with self.path.open("ab") as file:
                    file.write(data)
            self._on_disk = True

    def note_outsiders(self) -> None:
        if not self._outsiders_noted:
            self._outsiders_noted = True
            self.add(Step(self.last_time, self.last_time, gap="outsiders"))

    def gaps(self, start: int = 0, stop: int | None = None) -> list[Gap]:
        return list(dict.fromkeys(step.gap for step in self.steps[start:stop] if step.gap))

    def marks(self) -> list[Mark]:
        marked = [(position, step) for position, step in enumerate(self.steps) if step.label]
        return [Mark(number, position, step.time, step.label) for number, (position, step) in enumerate(marked, 1)]

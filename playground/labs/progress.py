"""progress.json: how far a person has got in each lab. It outlives the clusters that the labs were played on."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import msgspec
from msgspec import Struct

from engine.store.files import write_atomically
from playground.text.problems import Problem
from playground.text.words import t

T = TypeVar("T")
FORMAT = 1
FILE_NAME = "progress.json"
LARGEST = 128 << 20


class LabProgress(Struct):
    steps: int
    done: int = 0  # steps, in the latest attempt
    finished: bool = False  # in any attempt
    hints: int = 0
    attempts: int = 0
    moved_at: int = 0  # wall-clock seconds
    answers: dict[int, str] = {}  # the latest choice at each prediction, by the step's index


class Progress(Struct):
    format: int = FORMAT
    current: str = ""  # the lab that is open, if one is
    track: str = ""  # the one that is being played, as `library.track` takes it
    own_track: str = ""  # the latest track file that was followed. It stays on offer
    labs: dict[str, LabProgress] = {}

    def start_over(self) -> None:
        self.current = ""
        for place in self.labs.values():
            place.done = place.steps if place.finished else 0


class Damaged(Problem):
    pass


class _Versioned(Struct):
    format: int


def read_versioned(path: Path, kind: type[T]) -> T | None:
    """None if there is no such file. Raises Damaged, or Problem for one from a newer version."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            data = file.read(LARGEST)
        if (version := msgspec.json.decode(data, type=_Versioned).format) > FORMAT:
            raise Problem(f"{path.name}: {t('labs.errors.newer', version=version, known=FORMAT)}")
        return msgspec.json.decode(data, type=kind)
    except (OSError, ValueError, RecursionError) as error:
        raise Damaged(t("labs.errors.damaged", file=path.name, reason=error)) from None


def read(home: Path) -> Progress:
    return read_versioned(home / FILE_NAME, Progress) or Progress()


def read_or_empty(home: Path) -> Progress:
    try:
        return read(home)
    except Problem:
        return Progress()


def update(home: Path, change: Callable[[Progress], None]) -> None:
    """A damaged file is set aside. One from a newer version is left as it is."""
    path = home / FILE_NAME
    try:
        progress = read(home)
    except Damaged:
        path.replace(path.with_suffix(".json.damaged"))
        progress = Progress()
    except Problem:
        return
    before = msgspec.json.encode(progress)
    change(progress)
    if (after := msgspec.json.encode(progress)) != before:
        write_atomically(path, msgspec.json.format(after), sync=True)

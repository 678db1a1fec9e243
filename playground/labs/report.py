"""Who is at which step: the progress files of a folder of homes, as a table or as CSV."""

import csv
import io
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from engine.home.folder import PLAN
from playground.labs import progress
from playground.labs.progress import Progress
from playground.text.formats import moment, span
from playground.text.problems import Problem, unreadable
from playground.text.tables import table
from playground.text.words import plain, t

NAME_FILE = "name.txt"
LONGEST_NAME = 80
COLUMNS = ("participant", "home", "lab", "current", "steps_done", "steps", "finished", "hints", "attempts", "moved_utc")


class Participant(NamedTuple):
    name: str
    folder: str
    progress: Progress
    problem: str = ""


def _participant(home: Path) -> Participant:
    name = home.name
    try:
        if (home / NAME_FILE).is_file() and not (home / NAME_FILE).is_symlink():
            with (home / NAME_FILE).open(encoding="utf-8-sig", errors="replace") as file:
                name = file.readline(LONGEST_NAME).strip() or name
        return Participant(name, home.name, progress.read(home))
    except (Problem, OSError) as problem:
        return Participant(name, home.name, Progress(), str(problem))


def _is_home(path: Path) -> bool:
    try:
        return any((path / name).exists() for name in (progress.FILE_NAME, NAME_FILE, PLAN))
    except OSError:
        return False


def participants(folder: Path) -> list[Participant]:
    """A folder of homes, or one home. Nothing is locked or written, so it may be read while they play."""
    try:
        homes = [folder.resolve()] if _is_home(folder) else list(filter(_is_home, sorted(folder.iterdir())))
    except OSError as error:
        raise unreadable(folder, error) from None
    return sorted(map(_participant, homes), key=lambda person: person.name.casefold())


def _row(person: Participant, now: float) -> list[object]:
    finished = sum(place.finished for place in person.progress.labs.values())
    if (at := person.progress.labs.get(person.progress.current)) is None:
        where = t("labs.report.no_lab" if person.progress.labs else "labs.report.not_started")
        return [person.name, person.problem or where, "", "", "", finished]
    step = "✓" if at.done >= at.steps else f"{at.done + 1}/{at.steps}"
    return [person.name, person.progress.current, step, span((int(now) - at.moved_at) * 1000), at.hints, finished]


def as_table(people: list[Participant]) -> str:
    heads = [t(f"labs.report.{column}") for column in ("who", "lab", "step", "still", "hints", "finished")]
    return table([heads, *(_row(person, time.time()) for person in people)])


def _text_cell(text: str) -> str:
    """A spreadsheet would run `=…`, and turn `007` or `3-4` into a number or a date. An apostrophe stops both."""
    text = plain(text)
    return text if text[:1].isalpha() and text.upper() not in ("TRUE", "FALSE") else f"'{text}"


def _records(person: Participant) -> Iterator[list[object]]:
    who: list[object] = [_text_cell(person.name), _text_cell(person.folder)]
    for name, at in person.progress.labs.items():
        counts = [int(name == person.progress.current), at.done, at.steps, int(at.finished), at.hints, at.attempts]
        yield [*who, _text_cell(name), *counts, moment(at.moved_at * 1000, 0, "%Y-%m-%d %H:%M:%S")]
    if not person.progress.labs:
        yield who + [""] * (len(COLUMNS) - len(who))


def as_csv(people: list[Participant]) -> bytes:
    """With a byte-order mark, without which Excel garbles Chinese names."""
    out = io.StringIO()
    csv.writer(out).writerows([COLUMNS, *(record for person in people for record in _records(person))])
    return out.getvalue().encode("utf-8-sig", "replace")

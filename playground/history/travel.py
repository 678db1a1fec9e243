"""Going to just before a mark: its checkpoint comes back, or the nearest earlier one and a replay from there."""

from collections.abc import Callable
from contextlib import suppress

from msgspec.structs import replace

from playground.history import replay, swapping
from playground.history.checkpoints import BEFORE_REWIND, State
from playground.history.journal import FILE_NAME, Gap, Journal, JournalEntry, Mark
from playground.history.timeline import Timeline
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t

WORTH_KEEPING = 60_000  # a state that an undo brought back is kept again once it has run for so long


def _starts(timeline: Timeline, journal: Journal) -> list[tuple[int | None, Gap | None]]:
    """For each entry, the position of the checkpoint to start from (None: the beginning), and a gap on the way."""
    available, starts = set(timeline.checkpoints.of_marks()), []
    start: int | None = None
    gap: Gap | None = None
    for position, entry in enumerate(journal.entries):
        if entry.checkpoint in available:
            start, gap = position, None
        starts.append((start, gap))
        gap = gap or entry.gap
    return starts


def reach(timeline: Timeline) -> Callable[[Mark], bool]:
    starts = _starts(timeline, timeline.journal)
    return lambda mark: starts[mark.position][1] is None


def _kept_for_redo(timeline: Timeline) -> tuple[State, Journal] | None:
    if timeline.journal.redo in timeline.checkpoints.kept(BEFORE_REWIND):
        state = timeline.checkpoints.read(timeline.journal.redo)
        if journal := Journal.parse(state.image[FILE_NAME].read()):
            return state, journal
    return None


def undone(timeline: Timeline) -> list[Mark]:
    with suppress(Problem):
        if kept := _kept_for_redo(timeline):
            return kept[1].marks()[len(timeline.journal.marks()) :]
    return []


def _kind_to_keep(session: Session) -> str:
    """Between one undo or redo and the next there is nothing new to keep."""
    timeline, last = session.listener(Timeline), session.listener(Timeline).journal.entries[-1]
    with suppress(Problem):
        if last.redo and session.cluster.clock.now - last.end < WORTH_KEEPING and _kept_for_redo(timeline):
            return ""
    return BEFORE_REWIND


def _start_for(timeline: Timeline, journal: Journal, mark: Mark) -> int | None:
    start, gap = _starts(timeline, journal)[mark.position]
    if gap is not None:
        raise Problem(t("saves.out_of_reach", number=mark.number, reason=t(f"saves.gap.{gap}")))
    return start


async def _go_before(session: Session, journal: Journal, mark: Mark, start: int | None, redo: str) -> None:
    timeline = session.listener(Timeline)
    name = "" if start is None else journal.entries[start].checkpoint
    state = timeline.checkpoints.read(name) if name else swapping.empty_state(journal.header)
    before = journal.entries[: start or 0]
    if start is not None:
        before.append(swapping.restoring_entry(journal.entries[start].time))
    to_play = [*map(replace, journal.entries[start : mark.position]), JournalEntry(mark.time, mark.time, redo=redo)]
    timeline.journal = Journal(timeline.journal.path, journal.header, [*before, *to_play])
    await swapping.restore(session, state, name)
    if start != mark.position:
        await replay.play(session, to_play)


async def rewind(session: Session, mark: Mark) -> tuple[str, list[Gap]]:
    """Returns the name that the present is kept under, if it had to be, and why the past may differ."""
    timeline = session.listener(Timeline)
    journal, start = timeline.journal, _start_for(timeline, timeline.journal, mark)
    gaps: list[Gap] = []
    if start != mark.position:
        await replay.try_older_entries(session)
        gaps = [gap for gap in journal.gaps(mark.position) if gap in ("older", "differs")]
        gaps += [gap for gap in journal.gaps(0, mark.position) if gap == "outsiders"]
    is_undoing = bool(undone(timeline))
    async with swapping.transaction(session, _kind_to_keep(session)) as kept:
        await _go_before(session, journal, mark, start, kept if kept and not is_undoing else journal.redo)
    return kept, gaps


async def redo(session: Session) -> tuple[str, str]:
    """To just before the next mark but one. Returns the next one's label, and what the present is kept as."""
    timeline = session.listener(Timeline)
    marks, name, found = undone(timeline), timeline.journal.redo, _kept_for_redo(timeline)
    if not (marks and found):
        raise Problem(t("saves.nothing_to_redo"))
    state, journal = found
    start = _start_for(timeline, journal, marks[1]) if marks[1:] else None
    async with swapping.transaction(session, _kind_to_keep(session)) as kept:
        if marks[1:]:
            await _go_before(session, journal, marks[1], start, name)
        else:
            entries = [*journal.entries[:-1], replace(journal.entries[-1], redo=name)]
            timeline.journal = Journal(timeline.journal.path, journal.header, entries)
            await swapping.restore(session, state, name)
    return marks[0].label, kept

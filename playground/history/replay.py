"""Playing a journal's entries again: for marks that have no checkpoint, and to try those of an older mqplay."""

import asyncio
import tempfile
from contextlib import suppress
from pathlib import Path

from engine.protocol.errors import Malformed, MqError
from engine.runtime.driver import Interrupted
from playground.history import swapping
from playground.history.journal import JournalEntry, JournalHeader
from playground.history.openings import fingerprint
from playground.history.timeline import Timeline
from playground.language.catalogue import Journalled
from playground.language.parser import parse
from playground.session.homes import opened_with
from playground.session.session import Session
from playground.text.problems import Problem

MARKS_TO_CHECKPOINT = 20  # the last ones, so that the next undo need not replay it all again
LOOK_FOR_ESCAPE = 0.05


async def play(session: Session, entries: list[JournalEntry]) -> None:
    """Within a transaction."""
    timeline = session.listener(Timeline)
    timeline.replaying, marks_left = True, sum(bool(entry.label) for entry in entries)
    try:
        for entry in entries:
            await _run_to(session, entry.time)
            marks_left -= bool(entry.label)
            if entry.label and marks_left < MARKS_TO_CHECKPOINT:
                entry.checkpoint = timeline.checkpoint_if_due()
            for line in entry.lines:
                # What was refused the first time is refused again.
                with suppress(MqError, Problem, Malformed):
                    if (call := parse(line)) and call.command.journalled is not Journalled.NEVER:
                        await session.perform(call)
            if not entry.lines:
                await _run_to(session, entry.end)
            await session.tell_executed()
    finally:
        timeline.replaying = False
    timeline.recorder.new_edits()  # they are in the journal


async def _run_to(session: Session, time: int) -> None:
    driver = session.cluster.driver
    await driver.run(max(time, session.cluster.clock.now))
    if driver.interrupted:
        raise Interrupted


async def try_older_entries(session: Session) -> None:
    """Replays in a temporary home what another revision of the engine recorded, and compares the outcome."""
    journal = session.listener(Timeline).journal
    for position, entry in enumerate(journal.entries):
        if entry.gap == "older" and not journal.gaps(0, position):
            trial = asyncio.ensure_future(_outcome_of(session, journal.header, journal.entries[: position + 1]))
            try:
                while not (await asyncio.wait([trial], timeout=LOOK_FOR_ESCAPE))[0]:
                    if session.backend.driver.interrupted:
                        raise Interrupted
            finally:
                trial.cancel()
                await asyncio.wait([trial])
            entry.gap = None if trial.result() == entry.fingerprint else "differs"
            journal.replace(journal.entries)


async def _outcome_of(session: Session, header: JournalHeader, entries: list[JournalEntry]) -> str:
    with tempfile.TemporaryDirectory(prefix=".trial-", dir=session.home.path) as folder:
        async with opened_with(session.makers, Path(folder), autosave=False) as trial:
            trial.backend.driver.rest = session.backend.driver.rest
            async with swapping.afresh(trial, header):
                await play(trial, [JournalEntry(entry.time, entry.end, entry.lines) for entry in entries])
            return fingerprint(trial.cluster)

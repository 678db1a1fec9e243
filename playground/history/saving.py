"""Saving a session's playground, and loading a save, a kept state or a script in its place."""

import asyncio
import shutil
from pathlib import Path
from typing import Any

import msgspec

from engine.cluster import staging
from engine.cluster.image import ImageFile
from engine.events.base import Event, Level
from engine.home.folder import HISTORY, History, Home, HomeError
from engine.home.replacing import links_in
from engine.protocol.errors import Malformed
from engine.runtime.driver import Interrupted
from engine.runtime.event_log import KEPT_PER_KIND, LogEntry
from playground.doctor.headlines import headline
from playground.history import archive, library, swapping
from playground.history.checkpoints import Checkpoints, State
from playground.history.journal import FILE_NAME, Journal, JournalHeader
from playground.history.shipped import version_for
from playground.history.summary import summarise
from playground.history.timeline import Timeline
from playground.language.script import load_script
from playground.session import visitors
from playground.session.bulk import with_examinations
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t


async def save(session: Session, name: str, note: str = "") -> Path:
    timeline = session.listener(Timeline)
    await session.cluster.driver.settle()
    state, path = swapping.with_journal(session), library.path_of(timeline.saves_home, name)
    try:
        await asyncio.to_thread(archive.write, path, state, summarise(session, timeline.journal, note))
    except Malformed as error:
        raise Problem(t("saves.not_whole", detail=str(error))) from None
    return path


def export_kept(path: Path, target: Path) -> None:
    """A kept state as a save, which outlasts it and can be sent."""
    checkpoints = Checkpoints(path.parent)
    archive.write(target, checkpoints.read(path.stem), checkpoints.summary_of(path.stem))


async def load(session: Session, path: Path) -> str:
    """Returns the name that what was there before is kept under."""
    if library.is_kept(path):
        return await _load_kept(session, path)
    return await (_load_save if archive.is_archive(path) else _load_script)(session, path)


def _take_journal(session: Session, journal: Journal | None) -> None:
    """The cluster that it belongs to is about to start."""
    timeline, plan = session.listener(Timeline), Home(session.home.incoming).read_plan()
    session.runner.paused = plan.paused
    if journal is None:
        timeline.start_over(plan)
    else:
        timeline.journal = Journal(timeline.journal.path, journal.header, journal.entries)


async def _load_kept(session: Session, path: Path) -> str:
    state = Checkpoints(path.parent).read(path.stem)
    if path.parent != session.home.checkpoints:
        state = State(state.image, {})  # another home's links are not this one's to write through
    async with swapping.loading(session) as kept:
        swapping.stage(session, state)
        _take_journal(session, Journal.parse(state.image[FILE_NAME].read()))
        await swapping.take_staged(session, state, path.stem)
    return kept


async def _load_save(session: Session, path: Path) -> str:
    """It may be a stranger's, so it is unpacked and checked before anything else happens."""
    limit, folder = min(visitors.disk_allowance() or archive.MOST_BYTES, archive.MOST_BYTES), session.home.incoming
    try:
        with archive.reading(path, limit, links_in(session.home.path)) as (image, links):
            entries = image.pop(FILE_NAME, None)
            journal = Journal.parse(entries.read()) if entries else None
            if HISTORY in image:
                image[HISTORY] = _with_known_events(image[HISTORY], session)
            try:
                await asyncio.to_thread(staging.stage, image, folder, limit // 4)
            except HomeError as error:
                key = "saves.newer" if error.cause == "newer" else "saves.damaged"
                raise Problem(t(key, file=path.name, version=error.detail, detail=error.detail)) from None
            except OSError as error:
                raise Problem(t("saves.not_unpacked", file=path.name, detail=error.strerror or str(error))) from None
        if session.backend.driver.interrupted:
            raise Interrupted
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise
    for entry in journal.entries if journal else ():
        entry.redo = ""  # that name may mean another state here
    async with swapping.loading(session) as kept:
        _take_journal(session, journal)
        await swapping.take_staged(session, State({}, links))
    return kept


async def _load_script(session: Session, path: Path) -> str:
    steps = load_script(path)
    if barred := next((step for step in steps if not step.call.command.in_loaded_scripts), None):
        problem = t("saves.not_in_loaded_script", command=barred.call.command.name)
        raise Problem(t("errors.at_line", line=barred.line, problem=problem))
    header = JournalHeader(rocketmq=version_for(path) or session.cluster.plan.rocketmq)
    async with swapping.afresh(session, header) as kept:
        for call, examine in with_examinations(step.call for step in steps):
            if (await session.attempt(call, examine=examine)).interrupted:
                raise Interrupted
    return kept


def _with_known_events(content: ImageFile, session: Session) -> ImageFile:
    """Past events that this mqplay has no words for are left out, since the feed would fail on them at every frame."""
    history, snapshot = msgspec.json.decode(content.read(), type=History), session.snapshot()
    kinds = {kind.__name__: kind for kind in Event.kinds()}

    def can_be_shown(plain: dict[str, Any]) -> bool:
        try:
            event = msgspec.convert(plain, kinds[plain["type"]])
            headline(event)
            if event.level >= Level.NOTE:
                session.monitor.explain_entry(LogEntry(0, 0, event), snapshot)
        except Exception:
            return False
        return True

    history.events = [row for row in history.events[-KEPT_PER_KIND * len(kinds) :] if can_be_shown(row[3])]
    return ImageFile.of(msgspec.json.encode(history))

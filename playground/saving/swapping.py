"""Saving a session's playground, and putting another in its place.

The new state is unpacked and checked beside the old one, and the old one is saved, before anything is replaced.
"""

import asyncio
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import msgspec

from engine.cluster import staging
from engine.cluster.home import HISTORY, History, HomeError, first_plan
from engine.cluster.image import Image, Piece, capture, plan_piece
from engine.protocol.names import is_system_topic
from engine.runtime.driver import Interrupted
from engine.runtime.log import KEPT_PER_KIND, Entry, Event, Level
from playground import visitors
from playground.doctor.headlines import headline
from playground.problems import Problem
from playground.queues import user_topics
from playground.saving import archive, library
from playground.script import load_script
from playground.session import Session
from playground.timeline import journal
from playground.timeline.journal import Beginning, Journal, Step
from playground.timeline.recorder import NOT_JOURNALLED, Origin
from playground.words import t

AS_SAVED = "reopen --as-saved"


def require_origin(session: Session) -> Origin:
    if session.origin is None:
        raise Problem(t("saves.not_a_playground"))
    return session.origin


def empty_image(beginning: Beginning) -> Image:
    plan = first_plan()
    plan.seed, plan.clock, plan.utc_offset_minutes = beginning.seed, beginning.clock, beginning.utc_offset_minutes
    return plan_piece(plan)


def is_empty(session: Session) -> bool:
    cluster, plan = session.cluster, session.cluster.plan
    has_files = any(cluster.home.conf.iterdir()) or any(cluster.home.stores.glob("*"))
    return not (has_files or plan.producers or plan.consumers or plan.name_servers != first_plan().name_servers)


async def save(session: Session, name: str, note: str = "") -> Path:
    require_origin(session)
    session.flush()
    cluster, now = session.cluster, session.cluster.clock.now
    image = capture(cluster) | {journal.FILE_NAME: Piece.of(session.journal.encode(Step(now, now, (AS_SAVED,))))}
    masters = (host.store for host in cluster.hosts.values() if host.store and not host.conf().is_slave)
    queues = (queue for store in masters for topic, _, queue in store.all_queues() if not is_system_topic(topic))
    topics = list(user_topics(session.snapshot()))[:20]
    messages = sum(queue.max - queue.min for queue in queues)
    path = library.path_of(session.shelf, name)
    summary = archive.Summary(note, 0, now, cluster.clock.zone, len(cluster.hosts), topics, messages)
    await asyncio.to_thread(archive.write, path, image, summary)
    return path


async def keep_present(session: Session, stem: str, *, numbered: bool = True) -> str:
    """Returns the name of the save."""
    name = library.unused_name(session.shelf, stem) if numbered else stem
    try:
        await save(session, name)
    except BaseException:
        shutil.rmtree(session.cluster.home.incoming, ignore_errors=True)
        raise
    return name


async def stage(session: Session, image: Image, its_journal: Journal | None, room: int | None = None) -> None:
    folder = session.cluster.home.incoming
    try:
        await asyncio.to_thread(staging.stage, image, folder, room)
        if its_journal is not None:
            (folder / journal.FILE_NAME).write_bytes(its_journal.encode())
    except Exception:
        shutil.rmtree(folder, ignore_errors=True)
        raise


def _with_tellable_events(piece: Piece, session: Session) -> Piece:
    """Past events that this mqplay has no words for are left out, since the feed would trip on them at every frame."""
    history, snapshot = msgspec.json.decode(piece.read(), type=History), session.snapshot()
    kinds = {kind.__name__: kind for kind in Event.kinds()}

    def is_tellable(plain: dict[str, Any]) -> bool:
        try:
            event = msgspec.convert(plain, kinds[plain["type"]])
            headline(event)
            if event.level >= Level.NOTE:
                session.watch.explain_entry(Entry(0, 0, event), snapshot)
        except Exception:
            return False
        return True

    history.events = [row for row in history.events[-KEPT_PER_KIND * len(kinds) :] if is_tellable(row[3])]
    return Piece.of(msgspec.json.encode(history))


async def _stage_save(session: Session, path: Path, *, own: bool = False) -> None:
    limit = archive.MOST_BYTES if own else min(visitors.disk_allowance() or archive.MOST_BYTES, archive.MOST_BYTES)
    with archive.reading(path, limit) as image:
        steps = image.pop(journal.FILE_NAME, None)
        if HISTORY in image and not own:
            image[HISTORY] = _with_tellable_events(image[HISTORY], session)
        try:
            await stage(session, image, Journal.parse(steps.read()) if steps else None, None if own else limit // 4)
        except HomeError as error:
            key = "saves.newer" if error.cause == "newer" else "saves.damaged"
            raise Problem(t(key, file=path.name, version=error.detail, detail=error.detail)) from None
        except OSError as error:
            raise Problem(t("saves.not_unpacked", file=path.name, detail=error.strerror or str(error))) from None


async def _take_staged(session: Session) -> None:
    home = session.cluster.home
    await session.reopen(home.replace_with_incoming, as_origin=True)
    session.login = None


@asynccontextmanager
async def falling_back(session: Session, kept: str) -> AsyncIterator[None]:
    """Around the replacing. If that fails or is interrupted, the state that was kept comes back."""
    async with session.swapping():
        try:
            yield
        except (Exception, asyncio.CancelledError) as error:
            if kept:
                await _stage_save(session, library.path_of(session.shelf, kept), own=True)
            else:
                await stage(session, empty_image(Beginning()), None)
            await _take_staged(session)
            if isinstance(error, Problem | Interrupted | asyncio.CancelledError):
                raise
            raise Problem(t("saves.fell_back", detail=f"{type(error).__name__}: {error}")) from error


async def start_afresh(session: Session, beginning: Beginning) -> str:
    """Returns the name of the save that keeps the present, if there was anything to keep."""
    require_origin(session)
    if session.replaying:
        await stage(session, empty_image(beginning), None)
        await session.reopen(session.cluster.home.replace_with_incoming)
        return ""
    await stage(session, empty_image(beginning), Journal(None, beginning))
    return await _replace_present(session)


async def _replace_present(session: Session) -> str:
    kept = "" if is_empty(session) else await keep_present(session, "before-load")
    async with falling_back(session, kept):
        await _take_staged(session)
    return kept


async def load(session: Session, path: Path) -> str:
    """A save or a script. Returns the name of the save that keeps what was there before."""
    require_origin(session)
    if archive.is_archive(path):
        await _stage_save(session, path)
        return await _replace_present(session)
    steps = load_script(path)
    if barred := next(
        (step for step in steps if step.call.command.name in NOT_JOURNALLED - {"begin", "save", "export"}), None
    ):
        problem = t("saves.not_in_loaded_script", command=barred.call.command.name)
        raise Problem(t("errors.at_line", line=barred.line, problem=problem))
    async with session.swapping():
        kept = await start_afresh(session, Beginning())
        for step in steps:
            if (await session.attempt(step.call)).interrupted:
                raise Interrupted
    return kept

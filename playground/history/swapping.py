"""Replacing a session's playground with another state. It ends as the old state or the new one, never a mixture.

The present is kept as a checkpoint and made ready to come back before anything is replaced. An error or escape
brings it back at once, and a kill at the next start.
"""

import asyncio
import itertools
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from functools import partial

from engine.cluster.image import Image, ImageFile, plan_image, shared_length, unpack
from engine.home.names import is_foreign
from engine.home.plan import first_plan
from engine.runtime.driver import Interrupted
from playground.history import library
from playground.history.checkpoints import BEFORE_LOAD, State, number_of
from playground.history.journal import FILE_NAME, Journal, JournalEntry, JournalHeader
from playground.history.summary import summarise
from playground.history.timeline import Timeline
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t

RESTORED = "reopen --from-checkpoint"


def empty_state(header: JournalHeader) -> State:
    plan = first_plan()
    plan.seed, plan.clock, plan.utc_offset_minutes = header.seed, header.clock, header.utc_offset_minutes
    plan.rocketmq = header.rocketmq
    return State(plan_image(plan), {})


def is_empty(session: Session) -> bool:
    home, plan = session.home, session.cluster.plan
    confs = (f"conf/{path.name}" for path in home.conf.iterdir())
    has_files = not all(map(is_foreign, confs)) or any(home.stores.glob("*"))
    return not (
        has_files or plan.proxies or plan.producers or plan.consumers or plan.name_servers != first_plan().name_servers
    )


def restoring_entry(time: int, redo: str = "") -> JournalEntry:
    """A checkpoint holds all but what was on its way between two nodes, so a replay passes through one too."""
    return JournalEntry(time, time, (RESTORED,), redo=redo)


def with_journal(session: Session) -> State:
    """The present, for a save or to be kept."""
    timeline = session.listener(Timeline)
    timeline.recorder.note_edits()
    image, links = timeline.present()
    entries = timeline.journal.encode(restoring_entry(session.cluster.clock.now))
    return State(image | {FILE_NAME: ImageFile.of(entries)}, links)


def _unused_name(timeline: Timeline, kind: str) -> str:
    numbers = itertools.count(max(map(number_of, timeline.checkpoints.kept(kind)), default=0) + 1)
    return next(name for n in numbers if not library.path_of(timeline.saves_home, name := f"{kind}-{n}").exists())


def keep(session: Session) -> str:
    """The present, as before a load, though nothing takes its place. Returns the name that it is kept under."""
    timeline = session.listener(Timeline)
    name = _unused_name(timeline, BEFORE_LOAD)
    try:
        timeline.checkpoints.write(with_journal(session), name, summarise(session, timeline.journal))
    except OSError as error:
        raise Problem(t("saves.not_kept", detail=error.strerror or str(error))) from None
    timeline.make_room()
    return name


def _without_journal(image: Image) -> Image:
    return {name: content for name, content in image.items() if name != FILE_NAME}


def _prepare_fallback(session: Session, present: State) -> None:
    unpack(_without_journal(present.image), session.home.fallback, is_present=True)
    (session.home.fallback / FILE_NAME).write_bytes(present.image[FILE_NAME].read())
    session.home.arm_fallback(present.links)


@asynccontextmanager
async def transaction(session: Session, keep_as: str = "") -> AsyncIterator[str]:
    """Around all the steps of one replacement. Yields the name that the present is kept under, if it is."""
    timeline = session.listener(Timeline)
    if timeline.in_transaction:
        yield ""
        return
    async with session.swapping():  # outside clients are cut off first, so that nothing comes after the checkpoint
        await session.cluster.driver.settle()
        kept = _unused_name(timeline, keep_as) if keep_as else ""
        present, journal, paused = with_journal(session), timeline.journal, session.runner.paused
        entries, traffic = (
            [*journal.entries, restoring_entry(session.cluster.clock.now)],
            session.cluster.events.traffic,
        )
        try:
            if kept:
                timeline.checkpoints.write(present, kept, summarise(session, journal))
                timeline.carry_traffic(kept)
            _prepare_fallback(session, present)
        except OSError as error:
            session.home.drop_fallback()
            raise Problem(t("saves.not_kept", detail=error.strerror or str(error))) from None
        timeline.in_transaction, stores = True, session.home.stores
        linked = {path: path.readlink() for path in (stores, *stores.glob("*")) if path.is_symlink()}
        try:
            yield kept
            session.flush()
            session.cluster.save()
            timeline.journal.replace(timeline.journal.entries)
        except (Exception, asyncio.CancelledError) as error:
            timeline.journal, timeline.replaying = journal, False
            await _restart_on(session, {}, session.home.fall_back)
            journal.replace(entries)
            session.cluster.events.traffic, session.runner.paused = traffic, paused
            timeline.recorder.forget_command()
            timeline.checkpoints.drop([kept] if kept else [])
            if isinstance(error, Problem | Interrupted | asyncio.CancelledError):
                raise
            raise Problem(t("saves.fell_back", detail=f"{type(error).__name__}: {error}")) from error
        finally:
            timeline.in_transaction = False
            for path in (path for path in linked if not path.is_symlink()):
                name = path.relative_to(session.home.path).as_posix()
                session.notify(t("saves.store_unlinked", name=name, target=str(linked[path])))
        session.home.drop_fallback()
        timeline.make_room()


async def _restart_on(
    session: Session, image: Image, replace: Callable[[], None], seed: int | None = None, not_before: int = 0
) -> None:
    async def change() -> None:
        hosts = session.cluster.hosts
        await session.cluster.abandon({name: shared_length(host, image) for name, host in hosts.items()})
        replace()

    await session.reopen(change, seed=seed, not_before=not_before)


def stage(session: Session, state: State) -> None:
    unpack(_without_journal(state.image), session.home.incoming)


async def take_staged(
    session: Session, state: State, name: str = "", *, seed: int | None = None, not_before: int = 0
) -> None:
    """Within a transaction. `name` is that of the checkpoint, if the state is one."""
    replace = partial(session.home.replace_with_incoming, state.links)
    await _restart_on(session, state.image, replace, seed, not_before)
    session.cluster.events.traffic.extendleft(reversed(session.listener(Timeline).traffic.get(name, [])))


async def restore(session: Session, state: State, name: str = "") -> None:
    stage(session, state)
    await take_staged(session, state, name)


def loading(session: Session) -> AbstractAsyncContextManager[str]:
    return transaction(session, "" if is_empty(session) else BEFORE_LOAD)


@asynccontextmanager
async def afresh(session: Session, header: JournalHeader) -> AsyncIterator[str]:
    """Around the building of a new playground. Yields the name that the old one is kept under, if there was any."""
    timeline = session.listener(Timeline)
    async with loading(session) as kept:
        if not timeline.replaying:
            timeline.journal = Journal(timeline.journal.path, header)
        await restore(session, empty_state(header))
        yield kept

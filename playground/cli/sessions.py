"""A session as the programs open it: with its timeline, and able to run labs."""

import sys
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from engine.protocol.codes import Version
from engine.protocol.signing import Credentials
from playground.history.timeline import Timeline
from playground.labs.runner import LabRunner
from playground.language.catalogue import Call
from playground.session.homes import opened_with
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import plain

LISTENERS = (Timeline, LabRunner)


def print_notices(session: Session) -> None:
    for notice in session.take_notices():
        with suppress(OSError):
            print(f"mqplay: {plain(notice)}", file=sys.stderr, flush=True)


async def result_text(session: Session, call: Call) -> str:
    """Runs a command for a program that cannot go on without it."""
    outcome = await session.execute(call)
    if outcome.result is None:
        raise Problem(outcome.error.message if outcome.error else "")
    return outcome.result.text


@asynccontextmanager
async def opened(path: Path, **options: Any) -> AsyncIterator[Session]:
    """Notices that the program has not shown are printed as it ends."""
    async with opened_with(LISTENERS, path, **options) as session:
        try:
            yield session
        finally:
            print_notices(session)


@asynccontextmanager
async def attached(
    addresses: Sequence[str], login: Credentials | None = None, *, writes: bool = False, version: Version | None = None
) -> AsyncIterator[Session]:
    from playground.session.attached import AttachedBackend  # not needed for a playground's first frame

    backend = AttachedBackend(addresses, login, writes=writes)
    backend.reader.version = version
    try:
        await backend.start()
        yield Session(backend, [LabRunner], autosave=False)
    finally:
        await backend.stop()

"""Noticing that a home's files were saved."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from playground.session import Session

POLL = 0.5
QUIET = 0.15  # an editor may truncate, write and rename; wait until it has finished
TABLES = ("topics.json", "subscriptionGroup.json")


def fingerprint(home: Path) -> dict[Path, tuple[int, int, int]]:
    marks = {}
    for path in (*home.glob("conf/*"), *(path for name in TABLES for path in home.glob(f"store/*/config/{name}"))):
        with suppress(OSError):
            status = path.stat()
            marks[path] = status.st_mtime_ns, status.st_size, status.st_ino
    return marks


async def _nudges(folder: Path) -> AsyncIterator[None]:
    """Whenever the folder changes, and at each poll besides.

    Polling covers file systems that send no notifications, a folder that a load has replaced, and the tables,
    whose folders are too busy to watch.
    """
    if not os.environ.get("WATCHFILES_FORCE_POLLING"):
        from watchfiles import awatch  # not needed for the first frame

        with suppress(OSError, RuntimeError):
            async for _ in awatch(folder, debounce=100, step=50, rust_timeout=int(POLL * 1000), yield_on_timeout=True):
                yield
    while True:
        await asyncio.sleep(POLL)
        yield


async def watch_files(session: Session) -> AsyncIterator[None]:
    """Reloads the session after each change, and then yields."""
    if session.remote:
        await asyncio.Event().wait()  # a real cluster has no files here
    home = session.cluster.home
    seen: dict[Path, tuple[int, int, int]] = {}
    async for _ in _nudges(home.conf):
        latest = fingerprint(home.path)
        if latest == seen:
            continue
        while latest != seen:
            await asyncio.sleep(QUIET)
            seen, latest = latest, fingerprint(home.path)
        await session.reload()
        yield

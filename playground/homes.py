"""Finding and opening homes for the programs, with the reasons in words when that fails."""

import asyncio
import os
import signal
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any, TypeVar

from engine.cluster.home import HomeError
from playground.problems import Problem
from playground.session import Session
from playground.words import t

T = TypeVar("T")


def default_home() -> Path:
    if named := os.environ.get("MQPLAY_HOME"):
        return Path(named).expanduser()
    from platformdirs import user_data_path

    return user_data_path("mqplay", appauthor=False) / "home"


@asynccontextmanager
async def opened(
    path: Path, *, seed: int | None = None, wall_clock: bool = False, not_before: int = 0
) -> AsyncIterator[Session]:
    try:
        session = await Session.open(path, seed=seed, wall_clock=wall_clock, not_before=not_before)
    except HomeError as error:
        raise Problem(t(f"errors.home.{error.cause}", path=str(error.path), detail=error.detail)) from None
    try:
        yield session
    finally:
        await session.close()


def _fast_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop
    except ImportError:  # as on Windows
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


def run_until_signalled(work: Coroutine[Any, Any, T], *, fast: bool = False) -> T:
    """asyncio.run, with SIGTERM and SIGHUP as gentle as Ctrl-C: whatever is open gets closed."""

    async def guarded() -> T:
        task = asyncio.ensure_future(work)
        for name in ("SIGTERM", "SIGHUP"):
            with suppress(AttributeError, NotImplementedError, RuntimeError):  # not on Windows
                asyncio.get_running_loop().add_signal_handler(getattr(signal, name), task.cancel)
        return await task

    try:
        with asyncio.Runner(loop_factory=_fast_loop if fast else None) as runner:
            return runner.run(guarded())
    except asyncio.CancelledError:
        raise KeyboardInterrupt from None

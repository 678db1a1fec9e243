"""The event loop that a program runs in."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")


def _fast_loop() -> asyncio.AbstractEventLoop:
    try:
        import uvloop  # slow to import, and only `serve` asks for it
    except ImportError:  # as on Windows
        return asyncio.new_event_loop()
    return uvloop.new_event_loop()


def run_until_signalled(work: Coroutine[Any, Any, T], *, fast: bool = False) -> T:
    """asyncio.run, with SIGTERM and SIGHUP handled like Ctrl-C: whatever is open gets closed."""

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

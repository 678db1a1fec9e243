"""How far a long jump has come, in words and on a terminal."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TextIO

from playground.session.session import Session
from playground.text.formats import countdown
from playground.text.words import t

REDRAW_SECONDS = 0.25
ERASE_LINE = "\r\x1b[K"


def jump_progress(session: Session) -> str:
    """Empty unless a jump has been running for a while."""
    if (progress := session.backend.driver.progress()) is None:
        return ""
    return t("ui.jump.progress", percent=int(progress.share * 100), left=countdown(progress.milliseconds_left))


@contextmanager
def showing_progress(session: Session, stream: TextIO) -> Iterator[None]:
    """On one line, which is erased afterwards. A pipe or a file gets nothing."""
    shown = ""

    def show(text: str) -> None:
        nonlocal shown
        if text != shown:
            print(ERASE_LINE + text, end="", file=stream, flush=True)
            shown = text

    async def keep_showing() -> None:
        while True:
            await asyncio.sleep(REDRAW_SECONDS)
            show(jump_progress(session))

    task = asyncio.create_task(keep_showing()) if stream.isatty() else None
    try:
        yield
    finally:
        if task is not None:
            task.cancel()
            show("")

"""The commands that `mqplay serve` takes on its standard input, as they come."""

import asyncio
import os
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import suppress

from playground.commands.script import run_script
from playground.language.parser import parse
from playground.language.script import MAX_BYTES, ScriptLine
from playground.session.session import Session
from playground.text.printing import print_json
from playground.text.problems import Problem
from playground.text.words import plain_lines, t


async def input_lines() -> AsyncIterator[str | None]:
    """Standard input, read by a thread: that works for a pipe, a file and a terminal on every system.

    None stands for a line that is too long.
    """
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes | None] = asyncio.Queue()
    wanted = threading.Semaphore()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError, ValueError), open(os.dup(0), "rb") as stream:  # noqa: PTH123
                while wanted.acquire() and (line := stream.readline(MAX_BYTES)):
                    rest = line
                    while len(rest) == MAX_BYTES and not rest.endswith(b"\n"):
                        rest = stream.readline(MAX_BYTES)
                    loop.call_soon_threadsafe(lines.put_nowait, line if rest is line else None)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while (line := await lines.get()) != b"":
        yield None if line is None else line.decode("utf-8-sig", "replace").rstrip("\r\n")
        wanted.release()


async def run_input(session: Session, *, json_lines: bool) -> None:
    """A line that does not parse, or an `expect` that fails, is reported, and the cluster goes on serving."""
    number = 0
    async for line in input_lines():
        number += 1
        try:
            if line is None:
                raise Problem(t("errors.line_too_long", limit=MAX_BYTES))
            if call := parse(line):
                await run_script(session, [ScriptLine(number, call)], sys.stdout, sys.stderr, json_lines=json_lines)
        except Problem as problem:
            if json_lines:
                error = {"code": -1, "message": str(problem)}
                print_json({"line": number, "command": None, "error": error}, indent=None)
            print(plain_lines(t("errors.at_line", line=number, problem=str(problem))), file=sys.stderr, flush=True)

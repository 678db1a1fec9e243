"""A playground with no screen that keeps time by itself, and takes commands as they come."""

import asyncio
import itertools
import os
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import suppress

from engine.runtime.driver import Interrupted
from playground.commands.parser import parse
from playground.printing import print_json
from playground.problems import Problem
from playground.script import MAX_BYTES, Step, run_script
from playground.session import Session
from playground.watcher import fingerprint
from playground.words import plain_lines, t

TICK_SECONDS = 0.05
STEPS_PER_INPUT = 200
CHORE_SECONDS, CHORES_PER_BATCH, FEW_INPUTS = 0.5, 4, 25
MOST_OWED = 2000  # at 1×; time that the engine cannot keep up with is not made up later


class Timekeeper:
    """Moves the clock with the wall's, at the session's speed. A jump adds to that, and a pause takes from it."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self._looked_at = time.monotonic()
        self._owed = 0.0
        self.inputs = 0  # how often a client has been heard from

    def _due(self) -> int:
        now, session = time.monotonic(), self.session
        if not session.paused:
            self._owed = min(self._owed + (now - self._looked_at) * 1000 * session.speed, MOST_OWED * session.speed)
        self._looked_at = now
        return int(self._owed)

    def catch_up(self) -> None:
        """Before a request, so that what it stores has the time to the millisecond."""
        self.inputs += 1
        if (due := self._due()) and not self.session.busy.locked():
            clock = self.session.cluster.clock
            before = clock.now
            clock.run(before + due, STEPS_PER_INPUT)
            self._owed -= clock.now - before

    async def run(self) -> None:
        session = self.session
        while True:
            await asyncio.sleep(TICK_SECONDS)
            async with session.busy:
                due = self._due()
                self._owed -= due
                with suppress(Interrupted):
                    await session.cluster.driver.run(session.cluster.clock.now + due)


async def keep_house(session: Session, keeper: Timekeeper) -> None:
    """Takes up edited conf files, and indexes new messages: all while clients are quiet, few while they are not."""
    files = fingerprint(session.cluster.home.path)
    for turn in itertools.count():
        inputs = keeper.inputs
        await asyncio.sleep(CHORE_SECONDS)
        before, files = files, fingerprint(session.cluster.home.path)
        if files != before:
            await session.reload()
        hosts, overdue = list(session.cluster.hosts.values()), turn % CHORES_PER_BATCH == 0
        while hosts and (overdue or keeper.inputs - inputs < FEW_INPUTS):
            async with session.busy:
                hosts = [host for host in hosts if host.index and not await host.index.catch_up(1)]
            overdue = False


async def input_lines() -> AsyncIterator[str]:
    """Standard input, read by a thread: that works for a pipe, a file and a terminal on every system."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()
    wanted = threading.Semaphore()

    def read() -> None:
        with suppress(RuntimeError):  # the loop has closed
            with suppress(OSError, ValueError), open(os.dup(0), "rb") as stream:  # noqa: PTH123
                while wanted.acquire() and (line := stream.readline(MAX_BYTES)):
                    loop.call_soon_threadsafe(lines.put_nowait, line)
            loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, daemon=True).start()
    while line := await lines.get():
        yield line.decode("utf-8-sig", "replace").rstrip("\r\n")
        wanted.release()


async def obey(session: Session, *, json_lines: bool) -> None:
    """A line that does not parse, or an `expect` that fails, is reported, and the cluster goes on serving."""
    number = 0
    async for line in input_lines():
        number += 1
        try:
            if call := parse(line):
                await run_script(session, [Step(number, call)], sys.stdout, sys.stderr, json_lines=json_lines)
        except Problem as problem:
            if json_lines:
                error = {"code": -1, "message": str(problem)}
                print_json({"line": number, "command": None, "error": error}, indent=None)
            print(plain_lines(t("errors.at_line", line=number, problem=str(problem))), file=sys.stderr, flush=True)

"""The asyncio edge that turns the scheduler."""

import asyncio
import time
from collections.abc import Callable
from typing import NamedTuple, TypeVar

from engine.protocol.codes import ClientError
from engine.protocol.errors import MqError
from engine.runtime.scheduler import Scheduler
from engine.runtime.tasks import Future

T = TypeVar("T")
STEPS_PER_LOOK = 100
SLICE_SECONDS = 0.012
LONGEST_DEFERRAL = 0.5  # seconds
LONG_JUMP = 1.0  # seconds of work, after which it says how far it has come
LONGEST_WAIT = 7 * 24 * 3_600_000


class Interrupted(Exception):
    """The person did not want to wait any longer."""


class JumpProgress(NamedTuple):
    share: float
    milliseconds_left: int  # of wall time, if the rest goes at the pace so far


class Driver:
    def __init__(self, scheduler: Scheduler) -> None:
        self.scheduler = scheduler
        self.rest = 0.0  # seconds left to the event loop between slices of work; a screen needs some
        self.rest_until = 0.0  # on time.monotonic; a screen that has a key to answer needs more
        self.interrupted = False
        self.heading_for = 0  # the date that the latest jump ends at
        self._jumping_since: tuple[int, float] | None = None  # its first date, and then on time.perf_counter

    def progress(self) -> JumpProgress | None:
        """Of a long jump that is under way."""
        if self._jumping_since is None:
            return None
        date, began = self._jumping_since
        done, left = self.scheduler.now - date, self.heading_for - self.scheduler.now
        if (seconds := time.perf_counter() - began) < LONG_JUMP or done <= 0 or left <= 0:
            return None
        return JumpProgress(done / (done + left), round(seconds * 1000 * left / done))

    async def run(self, until: int, stop: Callable[[], bool] | None = None) -> None:
        """Runs the cluster to a date, or until `stop` holds and its effects have settled."""
        scheduler = self.scheduler
        self.heading_for = until if stop is None else scheduler.now
        deferring_since = slice_began = time.perf_counter()
        self._jumping_since = scheduler.now, slice_began
        scheduler.is_deferring = True
        try:
            while not scheduler.run(until, STEPS_PER_LOOK, stop):
                if not scheduler.ready:
                    await self._run_async_jobs()
                if (now := time.perf_counter()) - deferring_since > LONGEST_DEFERRAL:
                    scheduler.do_deferred()
                    deferring_since = now
                if now - slice_began > SLICE_SECONDS:
                    await self._rest()
                    slice_began = time.perf_counter()
        finally:
            self._jumping_since = None
            scheduler.is_deferring = False
            scheduler.do_deferred()

    async def _rest(self) -> None:
        await asyncio.sleep(self.rest)
        if (left := self.rest_until - time.monotonic()) > 0:
            await asyncio.sleep(left)
        if self.interrupted:
            raise Interrupted

    async def _run_async_jobs(self) -> None:
        while self.scheduler.async_jobs:
            job, future = self.scheduler.async_jobs.popleft()
            try:
                result = await job()
            except Exception as error:
                future.fail(error)
            else:
                future.resolve(result)

    async def keep_time(self, span: int, seconds: float | None = None) -> int:
        """Lets `span` pass, or as much of it as so many seconds of work allow. Returns how much that was."""
        began, deadline = self.scheduler.now, time.monotonic() + (seconds or 0)

        def must_stop() -> bool:
            return not self.rest_until < time.monotonic() < deadline

        await self.run(began + span, None if seconds is None else must_stop)
        return self.scheduler.now - began

    async def settle(self) -> None:
        await self.run(self.scheduler.now)

    async def finish(self, task: Future[T]) -> T:
        """Runs until the task ends. The clock moves only if the task has to wait."""
        await self.run(self.scheduler.now + LONGEST_WAIT, lambda: task.done)
        if not task.done:
            raise MqError(ClientError.UNSPECIFIED, "the request never finished")
        return task.result()

"""Moves a cluster's clock with the wall's, at the chosen speed. A jump adds to that, and a pause takes from it."""

import asyncio
import time
from contextlib import suppress

from engine.runtime.driver import Interrupted
from playground.session.backend import Backend

TICK, SERVING_TICK, CALM_TICK = 0.02, 0.05, 0.2
LEAST_REST = 0.006
MOST_OWED = 2000  # at 1×; time that the engine cannot keep up with is not made up later
STEPS_PER_REQUEST = 200
SERVING_FOR = 60.0  # after a request; longer than any client's heartbeat period
WAY_FOR_A_KEY, BETWEEN_KEYS = 0.045, 0.04
REST_FOR_THE_SCREEN = 0.015


class ClockRunner:
    def __init__(self, backend: Backend, busy: asyncio.Lock) -> None:
        self.paused = False
        self.speed = 1.0
        self.achieved: float | None = None  # the speed, when the engine cannot keep up with the chosen one
        self.requests = 0  # how often an external client has been heard from
        self.key_at = self._request_at = -SERVING_FOR
        self._backend = backend
        self._busy = busy
        self._owed = 0.0
        self._counted_at: float | None = None  # None unless `run` is running
        self._window = (0.0, 0)  # since when the speed is measured, and how far the clock has moved since

    def give_way(self) -> None:
        """A key's effect is painted before more work is done. A key that is held down does not stop the clock.

        Called from the thread that reads the terminal, so that the work under way stops too.
        """
        driver = self._backend.driver
        driver.rest = REST_FOR_THE_SCREEN
        if (now := time.monotonic()) > self.key_at + WAY_FOR_A_KEY + BETWEEN_KEYS:
            self.key_at, driver.rest_until = now, now + WAY_FOR_A_KEY

    @property
    def giving_way(self) -> bool:
        return time.monotonic() < self.key_at + WAY_FOR_A_KEY

    def before_request(self) -> None:
        """So that what an external client stores has the time to the millisecond."""
        self.requests += 1
        if self._counted_at is not None and (due := self._due()) and not self._busy.locked():
            clock = self._backend.clock
            before, self._request_at = clock.now, self._counted_at
            clock.run(before + due, STEPS_PER_REQUEST)
            self._owed -= clock.now - before

    async def run(self, work_per_tick: float | None = None) -> None:
        """A screen names the seconds of each tick that the cluster may have. The rest are its own."""
        self._counted_at = began = time.monotonic()
        try:
            while True:
                await asyncio.sleep(max(self._tick() - (time.monotonic() - began), LEAST_REST))
                if self.giving_way:
                    continue
                began, due = time.monotonic(), self._due()
                if self.paused or self._busy.locked():
                    self.achieved, self._window = None, (began, 0)
                else:
                    await self._advance(due, work_per_tick)
        finally:
            self._counted_at = None

    def _due(self) -> int:
        now = time.monotonic()
        passed, self._counted_at = (now - (self._counted_at or now)) * 1000, now
        self._owed = 0 if self.paused else min(self._owed + passed * self.speed, MOST_OWED * self.speed)
        return int(self._owed)

    def _tick(self) -> float:
        """As long as nothing is due, there is no hurry. A client's next request may change that."""
        clock = self._backend.clock
        longest = SERVING_TICK if time.monotonic() - self._request_at < SERVING_FOR else CALM_TICK
        if self.paused or (due := clock.next_due()) is None:
            return longest
        return min(max((due - clock.now) / 1000 / self.speed, TICK), longest)

    async def _advance(self, due: int, seconds: float | None) -> None:
        async with self._busy:
            with suppress(Interrupted):
                made = await self._backend.driver.keep_time(due, seconds)
                self._owed -= made
                self._measure(made)

    def _measure(self, made: int) -> None:
        since, made = self._window[0], self._window[1] + made
        self._window = since, made
        if (elapsed := time.monotonic() - since) >= 1:
            speed = made / 1000 / elapsed
            is_behind = speed < 0.9 * self.speed and self._owed > CALM_TICK * 1000 * self.speed / 2
            self.achieved, self._window = speed if is_behind else None, (time.monotonic(), 0)

"""Keeps virtual time in step with the wall clock, and does the housekeeping in between."""

import asyncio
import gc
import time
from contextlib import suppress

from engine.runtime.driver import Interrupted
from playground.session import Session

TICK, CALM_TICK = 0.02, 0.2
WORK_PER_TICK, LEAST_REST = 0.012, 0.006  # the rest of each tick belongs to the screen
SAVE_EVERY, COLLECT_EVERY, HANDS_OFF = 10.0, 60.0, 3.0
WAY_FOR_A_KEY, BETWEEN_KEYS = 0.045, 0.04


class Pacer:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.achieved: float | None = None  # the speed, when the engine cannot keep up with the chosen one
        self._owed = self._way_until = 0.0
        self._wanted = self._made = self._elapsed = 0.0

    def give_way(self) -> None:
        """A key's effect is painted before more work is done. A key that is held down does not stop the clock."""
        if (now := time.monotonic()) > self._way_until + BETWEEN_KEYS:
            self._way_until = self.session.cluster.driver.rest_until = now + WAY_FOR_A_KEY

    @property
    def giving_way(self) -> bool:
        return time.monotonic() < self._way_until

    async def keep_time(self) -> None:
        last = time.monotonic()
        while True:
            await asyncio.sleep(max(self._tick() - (time.monotonic() - last), LEAST_REST))
            if self.giving_way:
                continue
            now = time.monotonic()
            elapsed, last = now - last, now
            if self.session.paused or self.session.remote or self.session.busy.locked():
                self.achieved = None
            else:
                await self._advance(min(elapsed, 1.0))

    def _tick(self) -> float:
        """As long as nothing is due, there is no hurry."""
        clock = self.session.cluster.clock
        due = clock.next_due()
        if self.session.paused or due is None:
            return CALM_TICK
        return min(max((due - clock.now) / 1000 / self.session.speed, TICK), CALM_TICK)

    async def _advance(self, elapsed: float) -> None:
        session = self.session
        whole, self._owed = divmod(self._owed + elapsed * 1000 * session.speed, 1)
        async with session.busy:
            cluster, deadline = session.cluster, time.monotonic() + WORK_PER_TICK
            began = cluster.clock.now
            with suppress(Interrupted):
                await cluster.driver.run(began + int(whole), lambda: time.monotonic() > deadline)
            self._measure(elapsed, whole, cluster.clock.now - began)

    def _measure(self, elapsed: float, wanted: float, made: int) -> None:
        self._elapsed, self._wanted, self._made = self._elapsed + elapsed, self._wanted + wanted, self._made + made
        if self._elapsed >= 1:
            self.achieved = self._made / 1000 / self._elapsed if self._made < 0.9 * self._wanted else None
            self._wanted = self._made = self._elapsed = 0.0

    async def keep_house(self) -> None:
        """Lets the indexes follow their commitlogs, and saves what a crash should not lose."""
        saved_at, saved_clock = time.monotonic(), self.session.cluster.clock.now
        level, collected_at = True, saved_at
        while True:
            await asyncio.sleep(1 if level else TICK)
            cluster = self.session.cluster
            level = True
            for host in list(cluster.hosts.values()):
                if self.giving_way or (host.index and not await host.index.catch_up(batches=1)):
                    level = False
            due = time.monotonic() - saved_at > SAVE_EVERY and cluster.clock.now != saved_clock
            if due and self.session.autosave and not (self.session.busy.locked() or self.giving_way):
                self.session.cluster.save()
                saved_at, saved_clock = time.monotonic(), cluster.clock.now
            if time.monotonic() > max(collected_at + COLLECT_EVERY, self._way_until + HANDS_OFF):
                gc.collect()
                collected_at = time.monotonic()

"""The virtual clock. Time is in milliseconds, and moves only when nothing is left to do now.

There are two kinds of timer. An *alarm* is set for a date: a delayed message, the hour of deletion.
A *routine* timer counts uptime: heartbeats, held pulls, timeouts.

Once nothing has changed for a while, the routine timers only repeat themselves. So a long jump parks them:
it adds to the date and not to the uptime. `parking` says how far that is the same as ticking through.
"""

import heapq
from collections import deque
from collections.abc import Awaitable, Callable
from itertools import count
from operator import itemgetter
from typing import Any, TypeVar
from weakref import WeakSet

from engine.runtime.parking import CYCLE, SHORTEST_QUIET, plan_skip
from engine.runtime.tasks import Future
from engine.runtime.timer import Action, Owner, Timer

T = TypeVar("T")

SWEEP_SLACK = 256
NEVER = 1 << 63


class Scheduler:
    def __init__(self, now: int, zone: int = 0) -> None:
        self.now = now
        self.zone = zone  # how far the cluster's local time is ahead of UTC
        self.uptime = 0
        self.skipped = 0  # all the time that jumps have parked
        self.parking = True
        self.owners: WeakSet[Owner] = WeakSet()
        self.ready: deque[tuple[Owner, Action, tuple[Any, ...]]] = deque()
        self.async_jobs: deque[tuple[Callable[[], Awaitable[Any]], Future[Any]]] = deque()
        self.before_moving: Callable[[], None] | None = None  # called once, when this moment is over; it only looks
        self.is_deferring = False
        self._deferred: dict[Callable[[], None], None] = {}
        self._routine: list[tuple[int, int, Timer]] = []
        self._alarms: list[tuple[int, int, Timer]] = []
        self._order = count()
        self._touched = 0
        self._quiet_needed = SHORTEST_QUIET
        self._no_room_until = now
        self._sweep_at = SWEEP_SLACK

    def touch(self) -> None:
        """Says that state changed, so the next minutes may not be like the last ones."""
        self._touched = self.uptime
        self._quiet_needed = SHORTEST_QUIET
        self._no_room_until = 0

    def has_run_out(self, age: int, limit: int) -> bool:
        """For a scan of countdowns. One that is getting old holds off parking until it would have run out."""
        if age > CYCLE:
            self._quiet_needed = max(self._quiet_needed, limit + CYCLE)
        return age > limit

    def add_routine(self, timer: Timer) -> Timer:
        timer.skipped = self.skipped
        heapq.heappush(self._routine, (timer.due, next(self._order), timer))
        if len(self._routine) > self._sweep_at:  # cancelled timers pile up while the clock stands still
            self.sweep()
        return timer

    def sweep(self) -> None:
        """Lets go of timers that will never fire, and so of the ended nodes that they belong to."""
        for timers in (self._routine, self._alarms):
            timers[:] = [entry for entry in timers if entry[2].live]
            heapq.heapify(timers)
        self._sweep_at = 2 * len(self._routine) + SWEEP_SLACK

    def add_alarm(self, timer: Timer) -> Timer:
        timer.is_alarm = True
        heapq.heappush(self._alarms, (timer.due, next(self._order), timer))
        return timer

    def run_async(self, job: Callable[[], Awaitable[T]]) -> Future[T]:
        """Asks the driver to await something in asyncio. The clock stands still meanwhile."""
        future: Future[T] = Future()
        self.async_jobs.append((job, future))
        return future

    def defer(self, write: Callable[[], None]) -> None:
        """For a write that no node reads back. While the driver runs the clock, many of them are done as one."""
        self._deferred[write] = None
        if not self.is_deferring:
            self.do_deferred()

    def do_deferred(self) -> None:
        writes, self._deferred = self._deferred, {}
        for write in writes:
            write()

    def routine(self) -> list[Timer]:
        """In the order in which they fire."""
        return [timer for *_, timer in sorted(self._routine) if timer.live]

    def take_routine(self) -> list[Timer]:
        """None of them fires unless it is added again."""
        timers, self._routine[:] = self.routine(), []
        return timers

    def alarms(self) -> list[Timer]:
        return [timer for *_, timer in sorted(self._alarms) if timer.live]

    def upcoming(self) -> list[tuple[int, Timer]]:
        """Labelled timers, soonest first, each with the time left."""
        timers = [(due - self.uptime, timer) for due, _, timer in self._routine if timer.label and timer.live]
        timers += [(due - self.now, timer) for due, _, timer in self._alarms if timer.label and timer.live]
        return sorted(timers, key=itemgetter(0))

    def next_due(self) -> int | None:
        """The date of the next timer."""
        alarm = self._alarms[0][0] if self._alarms else None
        if not self._routine:
            return alarm
        routine = self._routine[0][0] - self.uptime + self.now
        return routine if alarm is None or routine < alarm else alarm

    def run(self, until: int, steps: int, stop: Callable[[], bool] | None = None) -> bool:
        """Runs to the date `until`, or until `stop` holds at a moment when nothing is ready.

        Returns False if it left off early, after `steps` actions or for an async job.
        """
        ready = self.ready
        for _ in range(steps):
            if ready:
                owner, action, args = ready.popleft()
                if owner.running:
                    action(*args)
                elif owner.alive:
                    owner.backlog.append((action, args))
            elif self.async_jobs:
                return False
            elif (stop is not None and stop()) or not self._tick(until):
                return True
        return False

    def drain(self, steps: int) -> bool:
        """Does what is ready without looking at a timer. Returns whether nothing is left."""
        return not (self.ready or self.async_jobs) or self.run(self.now, steps, lambda: True)

    def _tick(self, until: int) -> bool:
        """Moves to the next timer and fires it. With none due, moves to `until` and returns False."""
        if self.before_moving is not None and min(self.next_due() or until, until) > self.now:
            look, self.before_moving = self.before_moving, None
            look()
        if self.uptime - self._touched > self._quiet_needed and self.parking and self.now >= self._no_room_until:
            self._park(until)
        timers, alarms, room = self._routine, self._alarms, until - self.now
        wait = timers[0][0] - self.uptime if timers else NEVER
        if alarms and ((left := alarms[0][0] - self.now) <= wait or left <= 0):
            timers, wait = alarms, left
        if wait > 0:
            if (span := wait if wait < room else room) > 0:
                self.uptime += span
                self.now += span
            if wait > room:
                return False
        timer = heapq.heappop(timers)[2]
        owner = timer.owner
        if timer.cancelled or not owner.alive:
            return True
        if not (timer.period or timer.in_loop):
            self.touch()
        if not owner.running:
            owner.backlog.append((self.fire, (timer,)))
        elif timer.period:
            self.fire(timer)
        else:
            timer.action()
        return True

    def fire(self, timer: Timer) -> None:
        if timer.cancelled:
            return
        if timer.period:
            # After a freeze or a skip, the turns that were missed are made up by this one.
            late = self.uptime - timer.due + self.skipped - timer.skipped
            if timer.next_period is not None and (period := timer.next_period()) != timer.period:
                timer.period, late = period, 0
                self.touch()
            timer.due, timer.fired_at = self.uptime + timer.period - late % timer.period, self.uptime
            self.add_routine(timer)
        timer.action()

    def _park(self, until: int) -> None:
        if until - self.now <= CYCLE:
            return
        self.sweep()
        room = min(until, self._alarms[0][0] if self._alarms else until) - self.now
        timers = [timer for *_, timer in self._routine]
        skip = plan_skip(timers, self.uptime, self._touched, self._quiet_needed, room)
        if not skip.span:
            self._no_room_until = self.now + skip.room
            return
        self.now += skip.span
        self.skipped += skip.span
        for timer in skip.awaited:
            timer.due -= skip.span
            timer.skipped += skip.span
        self._routine[:] = sorted((timer.due, order, timer) for _, order, timer in self._routine)
        for owner in self.owners:
            owner.skipped(skip.span)

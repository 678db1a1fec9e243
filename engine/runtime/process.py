"""One run of a program, from start to death. Its timers and tasks freeze with it and die with it."""

import random
from collections import deque
from collections.abc import Callable
from enum import StrEnum, auto
from typing import Any, TypeVar

from engine.protocol.errors import MqError
from engine.runtime.parking import CYCLE
from engine.runtime.scheduler import Scheduler
from engine.runtime.tasks import Future, Steps
from engine.runtime.timer import Action, Timer

T = TypeVar("T")
# A setting of 0 or 1 ms makes RocketMQ spin. Here work takes no time, so the clock would all but stop.
SHORTEST_PERIOD = 100
_NOTHING: Future[None] = Future(done=True)  # what a task has waited for before its first step


class NodeState(StrEnum):
    RUNNING = auto()
    FROZEN = auto()
    STOPPED = auto()
    FAILED = auto()  # a broker that did not start
    UNREACHABLE = auto()  # a real node that does not answer; what is known of it is stale


class RunningTask(Future[T], kw_only=True):
    """Drives a generator from one future to the next, and is itself the future of what that returns."""

    owner: "Process"
    steps: Steps[T]

    def resume(self, waited: Future[Any]) -> None:
        try:
            future = self.steps.send(waited.value) if waited.error is None else self.steps.throw(waited.error)
        except StopIteration as end:
            self.resolve(end.value)
        except MqError as error:
            self.fail(error)
        else:
            future.watch(self._wake)

    def _wake(self, waited: Future[Any]) -> None:
        self.owner.clock.ready.append((self.owner, self.resume, (waited,)))


class Process:
    def __init__(self, name: str, scheduler: Scheduler, seed: int) -> None:
        self.name = name
        self.clock = scheduler
        self.random = random.Random(f"{seed}/{name}/{scheduler.now}")
        self.alive = True
        self.running = True
        self.backlog: deque[tuple[Action, tuple[Any, ...]]] = deque()
        self.skipped_frozen = 0  # nothing renews or scans a frozen process's countdowns, so they run on in a skip
        scheduler.owners.add(self)
        scheduler.touch()

    @property
    def state(self) -> NodeState:
        return NodeState.RUNNING if self.running else NodeState.FROZEN if self.alive else NodeState.STOPPED

    def time(self) -> int:
        """What its countdowns go by."""
        return self.clock.uptime + self.skipped_frozen

    def skipped(self, span: int) -> None:
        if not self.running:
            self.skipped_frozen += span

    def soon(self, action: Action, *args: Any) -> None:
        self.clock.ready.append((self, action, args))

    def after(self, delay: int, action: Callable[[], None], label: str = "") -> Timer:
        return self.clock.add_routine(Timer(self, action, self.clock.uptime + delay, label=label))

    def every(
        self, period: int | Callable[[], int], action: Callable[[], None], first: int | None = None, label: str = ""
    ) -> Timer:
        """A period that is given as a function is read again at each turn."""

        def read() -> int:
            return max(period() if callable(period) else period, SHORTEST_PERIOD)

        due = self.clock.uptime + (read() if first is None else first)
        timer = Timer(self, action, due, read(), label, next_period=read if callable(period) else None)
        return self.clock.add_routine(timer)

    def at(self, date: int, action: Callable[[], None], label: str = "") -> Timer:
        return self.clock.add_alarm(Timer(self, action, date, label=label))

    def sleep(self, delay: int) -> Future[None]:
        future: Future[None] = Future()
        self.after(delay, lambda: future.resolve(None))
        return future

    def sleep_before_retry(self, delay: int) -> Future[None]:
        """For a loop that may go round for ever with nothing changing. A jump does not stop for it."""
        assert CYCLE % delay == 0
        future: Future[None] = Future()
        self.clock.add_routine(Timer(self, lambda: future.resolve(None), self.clock.uptime + delay, in_loop=True))
        return future

    def sleep_until(self, date: int) -> Future[None]:
        future: Future[None] = Future()
        self.clock.add_alarm(Timer(self, lambda: future.resolve(None), date))
        return future

    def spawn(self, steps: Steps[T]) -> Future[T]:
        """Starts a task. An MqError ends it quietly, for whoever waits on it; other errors are bugs."""
        task = RunningTask(owner=self, steps=steps)
        self.clock.ready.append((self, task.resume, (_NOTHING,)))
        return task

    def freeze(self) -> None:
        """As SIGSTOP or a long GC pause: connections stay open, and nothing is answered."""
        self.running = False
        self.clock.touch()

    def thaw(self) -> None:
        self.running = self.alive
        self.clock.touch()
        while self.backlog:
            self.clock.ready.append((self, *self.backlog.popleft()))

    def end(self) -> None:
        self.alive = self.running = False
        self.backlog.clear()
        self.clock.sweep()
        self.clock.touch()

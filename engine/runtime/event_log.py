"""The bounded history of events.

Each kind of event has a ring of its own, so that a flood of one kind never pushes out another. A decision
that repeats while it is still recent is counted instead of listed again.
"""

from collections import deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from msgspec import Struct

from engine.events.base import Event, Traffic
from engine.runtime.scheduler import Scheduler

KEPT_PER_KIND = 200
TRAFFIC_KEPT = 10_000
REPEAT_WINDOW = 65_000
REPEATS_SEARCHED = 16
REPEATED_NUMBERS_KEPT = 10_000


class RecordedCause(NamedTuple):
    text: str
    file: str | None = None
    line: int | None = None
    key: str | None = None


RecordedCauses = dict[str, tuple[RecordedCause, ...]]  # by language; empty if the event's own fields say it all


class LogEntry(Struct, eq=False, gc=False):
    number: int
    time: int
    event: Event
    count: int = 1
    causes: RecordedCauses | None = None  # written once, before the clock moves on


class EventLog:
    def __init__(self, clock: Scheduler) -> None:
        self.clock = clock
        self.last_number = 0  # of any event
        self.revision = 0  # changes whenever the decisions do
        self.traffic: deque[LogEntry] = deque(maxlen=TRAFFIC_KEPT)
        self.listeners: list[Callable[[Event], None]] = []
        self.decision_listeners: list[Callable[[LogEntry], None]] = []
        self._rings: dict[type[Event], deque[LogEntry]] = {}
        self._repeated: deque[tuple[int, type[Event], object]] = deque(maxlen=REPEATED_NUMBERS_KEPT)
        self._muted: tuple[type[Event], ...] = ()

    @contextmanager
    def muted(self, *kinds: type[Event]) -> Iterator[None]:
        before, self._muted = self._muted, kinds
        try:
            yield
        finally:
            self._muted = before

    def emit(self, event: Event) -> None:
        self.clock.touch()
        if self._muted and isinstance(event, self._muted):
            return
        self.last_number += 1
        entry = LogEntry(self.last_number, self.clock.now, event)
        if isinstance(event, Traffic):
            self.traffic.append(entry)
        else:
            self.keep(entry)
            for decision_listener in self.decision_listeners:
                decision_listener(entry)
        for listener in self.listeners:
            listener(event)

    def keep(self, entry: LogEntry) -> None:
        ring = self._rings.setdefault(type(entry.event), deque(maxlen=KEPT_PER_KIND))
        essence = entry.event.essence()
        if essence is not None:
            for _, earlier in zip(range(REPEATS_SEARCHED), reversed(ring), strict=False):
                if entry.time - earlier.time <= REPEAT_WINDOW and earlier.event.essence() == essence:
                    ring.remove(earlier)
                    self._repeated.append((earlier.number, type(entry.event), essence))
                    entry.count += earlier.count
                    break
        ring.append(entry)
        self.last_number = max(self.last_number, entry.number)
        self.revision += 1

    def decisions(self) -> list[LogEntry]:
        """Everything but traffic, oldest first."""
        return sorted((entry for ring in self._rings.values() for entry in ring), key=lambda e: e.number)

    def decision(self, number: int) -> LogEntry | None:
        """A repeat has a new number. The number that somebody saw a moment ago leads to the latest repeat."""
        for old, kind, essence in self._repeated:
            if old == number:
                return next((e for e in reversed(self._rings[kind]) if e.event.essence() == essence), None)
        return next((entry for entry in self.decisions() if entry.number == number), None)

    def traffic_since(self, number: int) -> Iterator[LogEntry]:
        """Newest first."""
        for entry in reversed(self.traffic):
            if entry.number <= number:
                return
            yield entry

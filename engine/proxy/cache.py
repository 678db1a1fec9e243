"""A cache that loads what it lacks, and refreshes only when it is read (Caffeine's and Guava's refreshAfterWrite).

The read that finds an old entry still gets the old value. "There is none" is kept like any other answer. So a topic
that was asked for before it was created stays unknown for 20 s, and for one more call after that.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Generic, TypeVar

from engine.protocol.errors import MqError
from engine.runtime.node import Node
from engine.runtime.tasks import Steps

T = TypeVar("T")
MOST_ENTRIES = 20_000


@dataclass(slots=True)
class Cached(Generic[T]):
    value: T
    written_at: int  # in uptime
    read_at: int
    period: int = 0  # between its last two writes


class Cache(Generic[T]):
    def __init__(self, node: Node, load: Callable[[str], Steps[T]], refresh_seconds: int, expiry_seconds: int) -> None:
        self.node = node
        self.entries: dict[str, Cached[T]] = {}
        self._load = load
        self._refresh_after, self._expiry = refresh_seconds * 1000, expiry_seconds * 1000
        self._refreshing: set[str] = set()

    def get(self, key: str) -> Steps[T]:
        entry, now = self.entries.get(key), self.node.time()
        if entry is None or now - entry.read_at > self._expiry:
            value = yield from self._load(key)
            if len(self.entries) >= MOST_ENTRIES:
                del self.entries[next(iter(self.entries))]
            self.entries[key] = Cached(value, self.node.time(), self.node.time())
            self.node.clock.touch()
            return value
        entry.read_at = now
        if now - entry.written_at > self._refresh_after and key not in self._refreshing:
            self._refreshing.add(key)
            self.node.spawn(self._refresh(key, entry))
        return entry.value

    def _refresh(self, key: str, entry: Cached[T]) -> Steps[None]:
        with suppress(MqError):  # the old value serves for another period
            if (value := (yield from self._load(key))) != entry.value:
                entry.value = value
                self.node.clock.touch()
        entry.period, entry.written_at = self.node.time() - entry.written_at, self.node.time()
        self._refreshing.discard(key)

    def skipped(self, span: int) -> None:
        """An entry that heartbeats keep refreshing is left as far into its period as ticking would leave it."""
        for entry in self.entries.values():
            if (age := self.node.time() - entry.written_at) < entry.period:
                entry.written_at = self.node.time() - (age + span) % entry.period

    def drop_unread(self) -> None:
        clock, now = self.node.clock, self.node.time()
        for key in [key for key, entry in self.entries.items() if clock.has_run_out(now - entry.read_at, self._expiry)]:
            del self.entries[key]
            clock.touch()

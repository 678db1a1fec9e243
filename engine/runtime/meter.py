"""Counting things over virtual time."""

from collections import deque

MeterMemory = tuple[int, list[tuple[int, int]], list[tuple[int, int]]]


class Meter:
    """A running total that remembers what it was each second of the last minute, and each minute of the last day."""

    __slots__ = ("_minute", "_minutes", "_second", "_seconds", "total")

    def __init__(self) -> None:
        self.total = 0
        self._second = self._minute = -1  # the starts of the latest ones
        self._seconds: deque[tuple[int, int]] = deque(maxlen=62)
        self._minutes: deque[tuple[int, int]] = deque(maxlen=1442)

    def remembered(self) -> MeterMemory:
        return self.total, list(self._seconds), list(self._minutes)

    def restore(self, memory: MeterMemory) -> None:
        self.total = memory[0]
        self._seconds.extend(memory[1])
        self._minutes.extend(memory[2])
        self._second = self._seconds[-1][0] if self._seconds else -1
        self._minute = self._minutes[-1][0] if self._minutes else -1

    def add(self, now: int, amount: int = 1) -> None:
        if (second := now - now % 1000) != self._second:
            self._second = second
            self._seconds.append((second, self.total))
            if (minute := now - now % 60_000) != self._minute:
                self._minute = minute
                self._minutes.append((minute, self.total))
        self.total += amount

    def within(self, now: int, span: int) -> int:
        """How many were added in the last `span` milliseconds, to the second or the minute."""
        before = self.total
        for start, total in reversed(self._seconds if span <= 60_000 else self._minutes):
            if start <= now - span:
                break
            before = total
        return self.total - before

    def rate(self, now: int, span: int = 5000) -> float:
        """Per second, over the last whole seconds."""
        return (self.within(now, span + 1000) - self.within(now, 1000)) * 1000 / span

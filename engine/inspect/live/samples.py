"""What successive looks at one group's offsets, in one topic on one broker, add up to."""

from collections import deque
from collections.abc import Mapping
from typing import NamedTuple

from engine.snapshot.progress import Oldest
from engine.snapshot.stalls import LATE, STILL

WINDOW = 60_000
ENOUGH = 20  # messages, to tell a rate by


class Sample(NamedTuple):
    at: int  # on the broker's clock
    taken: int  # on this machine's
    offsets: Mapping[int, int]
    end: int  # the sum of the queues' maximum offsets

    def since(self, earlier: "Sample") -> int:
        """The two clocks differ only on a playground, which can be paused or made to jump."""
        return max(self.at - earlier.at, self.taken - earlier.taken)


class OffsetHistory:
    def __init__(self, first: Sample, *, online: bool) -> None:
        self.online = online
        self.first = first
        self.samples = deque([first])
        self._reached = dict.fromkeys(first.offsets, first)  # by queue id, when it was first seen at its offset

    def add(self, sample: Sample) -> None:
        before = self.samples[-1].offsets
        self._reached = {
            queue_id: self._reached[queue_id] if before.get(queue_id) == offset else sample
            for queue_id, offset in sample.offsets.items()
        }
        self.samples.append(sample)
        while len(self.samples) > 2 and sample.since(self.samples[1]) >= WINDOW:
            self.samples.popleft()

    @property
    def span(self) -> int:
        return self.samples[-1].at - self.samples[0].at

    @property
    def has_two(self) -> bool:
        """Samples that are far enough apart. From one alone, a queue that is stuck cannot be told from a slow one."""
        return self.samples[-1].since(self.first) >= STILL

    def oldest(self, queue_id: int, age: int, newest: int | None, key: str) -> Oldest:
        last = self.samples[-1]
        unmoved = min(last.since(self._reached[queue_id]), age)
        is_still = unmoved >= max(STILL, min(LATE, last.since(self.first)))
        return Oldest(last.offsets[queue_id], age, unmoved, is_still, key, newest)

    def consuming(self) -> float | None:
        first, last = self.samples[0], self.samples[-1]
        passed = sum(max(offset - first.offsets.get(id_, offset), 0) for id_, offset in last.offsets.items())
        return passed * 1000 / self.span if self.span >= STILL else None

    def arriving(self, last_minute: float | None) -> float | None:
        """`last_minute` is the broker's own figure. It is the steadier, and still counts a burst that is over."""
        if self.span < STILL:
            return last_minute
        last = self.samples[-1]
        first = next(s for s in self.samples if last.at - s.at <= WINDOW / 2 or s is self.samples[-2])
        first = first if last.at - first.at >= STILL else self.samples[0]
        count, seconds = max(last.end - first.end, 0), (last.at - first.at) / 1000
        if last_minute is None or count >= ENOUGH or (last_minute * seconds >= 3 and count < last_minute * seconds / 2):
            return count / seconds
        return last_minute

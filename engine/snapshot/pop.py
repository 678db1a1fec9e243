"""A group that pops: what its members hold, and what has come back."""

from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from engine.protocol.pop import own_topic


class InFlight(NamedTuple):
    """Messages of one queue that were handed out together, and are not acknowledged."""

    topic: str  # where they are stored: the topic itself, or the group's retry topic for it
    queue_id: int
    offsets: tuple[int, ...]
    holder: str
    since: int
    visible_at: int
    is_changed: bool = False  # the holder set this time later, usually to ask for a retry
    is_fifo: bool = False  # the group's offset has not passed them


class PopView(NamedTuple):
    """Of one group and topic on one broker."""

    in_flight: tuple[InFlight, ...] = ()  # the first to be visible first
    returned: int = 0  # waiting in the retry topic
    attempt: int = 0  # the highest, among the first that are in flight again or waiting for that

    @property
    def held(self) -> int:
        return sum(len(flight.offsets) for flight in self.in_flight)

    @property
    def beyond_lag(self) -> int:
        """What is not done with, though the offset has passed it."""
        return self.returned + sum(len(flight.offsets) for flight in self.in_flight if not flight.is_fifo)


class RetryQueue(NamedTuple):
    """The one queue of a group's POP retry topic, on one broker."""

    group: str
    topic: str  # that the group subscribes to
    retry_topic: str
    stored: int
    first_waiting: int  # its offset
    waiting: int


def retry_queues(
    offsets: Mapping[str, Mapping[int, int]], bounds_of: Callable[[str], tuple[int, int]]
) -> Iterator[RetryQueue]:
    """From a broker's offsets by topic@group, and the bounds of a topic's queue 0."""
    for key, saved in offsets.items():
        retry_topic, _, group = key.partition("@")
        if (topic := own_topic(retry_topic, group)) != retry_topic:
            low, high = bounds_of(retry_topic)
            first = max(saved.get(0, 0), low)
            yield RetryQueue(group, topic, retry_topic, high - low, first, max(high - first, 0))

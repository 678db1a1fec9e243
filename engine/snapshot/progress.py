"""What is measured of a group's reading: on a broker, and in a consumer. `lag` draws the conclusions.

Times are spans, each taken on one machine's clock, since the clocks of a real cluster need not agree.
"""

from collections.abc import Mapping
from typing import NamedTuple

from msgspec import Struct, field

from engine.protocol.bodies import MessageQueue


class Oldest(NamedTuple):
    """The first message in a queue that a group has not finished."""

    offset: int
    age: int
    unmoved: int  # for how long the group is known to have been online and at this message
    is_still: bool  # and that is long enough to mean something
    key: str = ""
    newest_age: int | None = None  # of the queue's last message, on a real cluster


class Failures(NamedTuple):
    """Of the deliveries in the last `span`, those that the listener failed."""

    span: int
    failed: int
    delivered: int
    tries: int = 0  # of the message that has failed most often and still waits for another try
    key: str = ""


class GroupProgress(Struct, frozen=True):
    """One group, in one topic, on one broker. A rate is in messages a second, and None until it is measured."""

    oldest: Mapping[int, Oldest] = field(default_factory=dict)  # by queue id
    arriving: float | None = None
    consuming: float | None = None


class ListenerView(NamedTuple):
    """What a push consumer says of its listener (ConsumerRunningInfo). The tables are by topic, for the last minute."""

    orderly: bool
    threads: int | None = None
    consume_timeout: int | None = None
    max_span: int | None = None  # consumeConcurrentlyMaxSpan
    succeeding: Mapping[str, float] = {}  # messages a second
    failing: Mapping[str, float] = {}
    takes: Mapping[str, float] = {}  # milliseconds for one message
    idle: Mapping[MessageQueue, int] = {}  # since it was last done with a message, or if orderly, last given one
    locked: frozenset[MessageQueue] = frozenset()  # of an orderly one
    working_on: frozenset[MessageQueue] = frozenset()

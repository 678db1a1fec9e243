"""Noticing an orderly listener that does not get past one message.

It retries inside its own process, so no broker hears of the failures. Its running info shows them: the oldest message
that it holds stays the same, while lastConsumeTimestamp moves each time that it takes that message again.
"""

from collections.abc import Iterator
from typing import NamedTuple

from engine.events.applications import BlockCause
from engine.protocol.bodies import MessageQueue, RunningInfo
from engine.snapshot.running_info import held_range, is_orderly

TAKEN_TO_BE_FAILING = 2  # the first time may be its first delivery
REPORTS_UNMOVED = 15


class Head(NamedTuple):
    offset: int
    taken_at: int
    taken: int = 0
    reports: int = 0  # since it was first seen
    told_at: int | None = None  # the report at which it last became an event


class OrderlyHeads:
    """The oldest unfinished message in each of one consumer's queues."""

    def __init__(self) -> None:
        self._heads: dict[MessageQueue, Head] = {}

    def take(self, report: RunningInfo) -> Iterator[tuple[MessageQueue, int, BlockCause]]:
        """The queues that are blocked, and at which offset. One that stays so is told of again every half minute."""
        before, self._heads = self._heads, {}
        if not is_orderly(report):
            return
        for queue, info in report.owned.items():
            if (held := held_range(info)) is None:
                continue
            head, taken_at = before.get(queue), info.last_consume_timestamp
            if head is None or head.offset != held[0]:
                head = Head(held[0], taken_at)
            else:
                head = Head(
                    head.offset, taken_at, head.taken + (taken_at != head.taken_at), head.reports + 1, head.told_at
                )
            is_failing = head.taken >= TAKEN_TO_BE_FAILING
            if (is_failing and head.told_at is None) or head.reports - (head.told_at or 0) >= REPORTS_UNMOVED:
                head = head._replace(told_at=head.reports)
                yield queue, head.offset, BlockCause.FAILING if is_failing else BlockCause.UNMOVED
            self._heads[queue] = head

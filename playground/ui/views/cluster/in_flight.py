"""Under a POP queue: who holds its messages, and how much of their invisible time is left."""

import math
from collections.abc import Callable, Sequence

from engine.snapshot.pop import InFlight, PopView
from playground.text.formats import countdown
from playground.text.words import t
from playground.ui.widgets.spans import Row, Span, first_fitting, shorten

GAUGE = 6
MOST_LINES = 2
OwnerMark = Callable[[str], Span]


def _line(flights: list[InFlight], mark: OwnerMark, now: int, width: int) -> Row:
    """Of one holder. The gauge is for the messages that will be visible first."""
    first, count = flights[0], sum(len(flight.offsets) for flight in flights)
    left = max(first.visible_at - now, 0)
    full = min(math.ceil(GAUGE * left / max(first.visible_at - first.since, 1)), GAUGE)
    ink = "accent" if full > GAUGE // 3 else "warning"
    kind = "put_off" if first.is_changed else "locks" if first.is_fifo else "holds"
    start: Row = [("  ╰ ", "muted"), mark(first.holder)]
    gauge: Row = [(" " + "▰" * full, ink), ("▱" * (GAUGE - full), "border")]
    who: Span = (" " + t(f"ui.pop.{kind}", holder=shorten(first.holder, 16), count=count), "")
    short = " " + (countdown(left) if left else t("ui.pop.due")), ink
    long = (" " + t("ui.pop.left", left=countdown(left)), ink) if left else short
    brief: Span = (f" ×{count}", "")
    forms = [who, *gauge, long], [who, *gauge, short], [brief, *gauge, short], [brief, short]
    return first_fitting(width, *([*start, *form] for form in forms))


def flight_lines(flights: Sequence[InFlight], mark: OwnerMark, now: int, width: int) -> list[Row]:
    by_holder: dict[tuple[str, bool], list[InFlight]] = {}
    for flight in flights:
        by_holder.setdefault((flight.holder, flight.is_changed), []).append(flight)
    groups = list(by_holder.values())
    shown = groups if len(groups) <= MOST_LINES + 1 else groups[:MOST_LINES]
    lines = [_line(own, mark, now, width) for own in shown]
    if others := sum(len(flight.offsets) for own in groups[len(shown) :] for flight in own):
        lines.append([(f"  ╰ {t('ui.pop.others', count=others)}", "muted")])
    return lines


def retry_lines(view: PopView, topic: str, mark: OwnerMark, now: int, width: int) -> list[Row]:
    """The group's retry topic, as one more queue, while there is something in it."""
    again = [flight for flight in view.in_flight if flight.topic != topic]
    if not again and not view.returned:
        return []
    head: Row = [("↩ ", "warning"), (t("ui.pop.retries"), "muted")]
    waiting: Row = [(f" · {t('ui.pop.returned', count=view.returned)}", "warning")] if view.returned else []
    return [first_fitting(width, [*head, *waiting], [*head[:1], *waiting]), *flight_lines(again, mark, now, width)]

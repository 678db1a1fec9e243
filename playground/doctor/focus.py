"""What `why` and `fix` are about when no event's number is given: the worst thing first."""

from collections.abc import Collection, Iterator
from enum import IntEnum

import msgspec

from engine.events.applications import is_about_outside_client
from engine.events.base import BadOutcome, Event, Level
from engine.events.consuming import OffsetsReset, Rebalanced
from engine.events.controller import MasterElected
from engine.events.delivery import MessagesMissed, MissCause
from engine.events.failover import AcknowledgedLost, LeaderElected
from engine.events.sending import SendFailed
from engine.events.settings import AccessDenied
from engine.protocol.bodies import MessageQueue
from engine.runtime.event_log import REPEAT_WINDOW, LogEntry
from engine.snapshot.views import Snapshot
from playground.doctor.headlines import Noticed, notice_of
from playground.doctor.model import Finding

STANDS_FOR = 600_000  # a bad outcome comes before any routine event that is up to this much younger
ELECTION_STANDS_FOR = 120_000
_AFTER_AN_ELECTION = ("member_missing", "out_of_sync")


class Weight(IntEnum):
    ROUTINE = 0
    SURPRISE = 1  # it follows from the user's own settings or commands
    HINT = 2  # a finding that only informs
    HARM = 3
    LOSS = 4
    WARNING = 5
    ERROR = 6


_OF_FINDING = {"info": Weight.HINT, "warning": Weight.WARNING, "error": Weight.ERROR}
_OF_OUTCOME = {
    **dict.fromkeys(BadOutcome, Weight.LOSS),
    **dict.fromkeys([BadOutcome.OUT_OF_ORDER, BadOutcome.REPEATED, BadOutcome.UNINTENDED], Weight.HARM),
    **dict.fromkeys([BadOutcome.REPLAYED, BadOutcome.LATE], Weight.SURPRISE),
}


class Ranking:
    """`fixed` has the numbers of the events that a fix has been applied to."""

    def __init__(
        self, decisions: list[LogEntry], findings: list[Finding], snapshot: Snapshot, fixed: Collection[int]
    ) -> None:
        self._snapshot, self._fixed = snapshot, fixed
        self._findings = {(f.rule, f.about): (place, f) for place, f in enumerate(findings)}
        notices = {(e.event.rule, e.event.about): e for e in decisions if isinstance(e.event, Noticed)}
        self._events = [entry for entry in decisions if not isinstance(entry.event, Noticed)]
        # A finding that was there when the home was opened has no event.
        self._notices = [notices.get((f.rule, f.about)) or LogEntry(0, 0, notice_of(f)) for f in findings]

    def worst(self, since: int) -> LogEntry | None:
        """A warning that came after the event `since` is what the person has just run into."""
        entries = [*self._events, *self._notices]
        if fresh := [e for e in entries if e.number > since and e.event.level == Level.WARNING]:
            return max(fresh, key=self._among_fresh)
        latest = max(self._events, key=lambda entry: (entry.event.level >= Level.NOTE, entry.number), default=None)
        concerned = set(_names(latest.event)) if latest and isinstance(latest.event, Rebalanced) else set()
        standing = [
            entry
            for entry in entries
            if self._weight(entry, latest) not in (Weight.ROUTINE, Weight.HINT)
            or (isinstance(entry.event, Noticed) and concerned & {*entry.event.about})
        ]
        if standing:
            return max(standing, key=lambda entry: (self._weight(entry, latest), *self._recency(entry)))
        return latest if latest and latest.event.level >= Level.NOTE else max(entries, key=self._recency, default=None)

    def about(self, name: str) -> LogEntry | None:
        """A node, a topic, a group or a rule, or RULE:2 for its second finding."""
        rule, _, number = name.partition(":")
        of_rule = [e for e in self._notices if isinstance(e.event, Noticed) and e.event.rule == rule]
        if of_rule and (number or "1").isdecimal():
            return next(iter(of_rule[max(int(number[:9] or 1), 1) - 1 :]), None)
        group = consumer.group if (consumer := self._snapshot.consumer(name)) else None
        events = [
            entry
            for entry in self._events
            if name in _names(entry.event)
            or (group and entry.event.bad_outcome and getattr(entry.event, "group", "") == group)
        ]
        notices = [e for e in self._notices if isinstance(e.event, Noticed) and {name, group} & {*e.event.about}]
        latest = events[-1] if events else None
        if election := next((e for e in reversed(events) if self._is_fresh_election(e, name)), None):
            # Its explanation names the replica that is missing, and has the fix for that.
            notices = [e for e in notices if isinstance(e.event, Noticed) and e.event.rule not in _AFTER_AN_ELECTION]
            events = [e for e in events if e is election or self._weight(e, latest) is not Weight.ROUTINE]

        def rank(entry: LogEntry) -> tuple[int, ...]:
            if isinstance(entry.event, Noticed):
                return self._weight(entry, latest), name in entry.event.about, -self._place(entry.event)
            return self._weight(entry, latest), entry.event.level, entry.number

        return max([*events, *notices], key=rank, default=None)

    def _is_fresh_election(self, entry: LogEntry, broker_name: str) -> bool:
        event, is_fresh = entry.event, self._snapshot.now - entry.time <= ELECTION_STANDS_FOR
        is_election = isinstance(event, LeaderElected | MasterElected) and event.broker == broker_name
        return is_election and is_fresh and event.level >= Level.NOTE

    def _place(self, notice: Noticed) -> int:
        return self._findings[notice.rule, notice.about][0]

    def _recency(self, entry: LogEntry) -> tuple[int, ...]:
        return entry.time, not isinstance(entry.event, Noticed), entry.number

    def _among_fresh(self, entry: LogEntry) -> tuple[int, ...]:
        return self._weight(entry, None) in (Weight.LOSS, Weight.ERROR), *self._recency(entry)

    def _weight(self, entry: LogEntry, latest: LogEntry | None) -> Weight:
        event = entry.event
        if isinstance(event, Noticed):
            return _OF_FINDING[self._findings[event.rule, event.about][1].severity]
        is_outside_trouble = event.level is Level.WARNING and not event.bad_outcome and is_about_outside_client(event)
        if (isinstance(event, AccessDenied) or is_outside_trouble) and self._snapshot.now - entry.time <= REPEAT_WINDOW:
            return Weight.ROUTINE if entry.number in self._fixed else Weight.HARM
        if event.bad_outcome is None or self._is_over(entry) or (latest and latest.time - entry.time > STANDS_FOR):
            return Weight.ROUTINE
        is_asked_for = isinstance(event, OffsetsReset | MessagesMissed) and event.level < Level.WARNING
        return Weight.SURPRISE if is_asked_for else _OF_OUTCOME[event.bad_outcome]

    def _is_over(self, entry: LogEntry) -> bool:
        match event := entry.event:
            case SendFailed() if (
                producer := self._snapshot.producer(event.producer)
            ) and entry.number not in self._fixed:
                return producer.spec is not None and producer.error is None
            case MessagesMissed(
                cause=MissCause.START
                | MissCause.POP_START
                | MissCause.MIXED
                | MissCause.OFFSET_SET
                | MissCause.OFFSET_AHEAD
            ):
                return not any(one.queue.topic == event.topic for one in self._snapshot.skipped.get(event.group, ()))
        return entry.number in self._fixed


def _names(event: Event) -> Iterator[str]:
    yield from event.ids if isinstance(event, AcknowledgedLost) else ()
    for value in msgspec.structs.astuple(event):
        if isinstance(value, str | MessageQueue):
            yield value if isinstance(value, str) else value.topic

"""Keeps the findings up to date, and decides what "why" means when nothing is named."""

import msgspec

from engine.cluster.snapshot import Snapshot
from engine.runtime.log import Entry, EventLog, Level
from playground.doctor.headlines import Noticed
from playground.doctor.model import Cause, Explanation, Finding
from playground.doctor.rules import examine
from playground.words import t


class Watch:
    def __init__(self, events: EventLog) -> None:
        self.events = events
        self.findings: list[Finding] = []
        self._marks = (0, 0)  # the last event before each of the last two commands

    def begin_command(self, last_event: int | None = None) -> None:
        self._marks = self._marks[1], self.events.last_number if last_event is None else last_event

    def look(self, snapshot: Snapshot, *, quietly: bool = False) -> None:
        """Each finding that is new becomes an event."""
        known = {(finding.rule, finding.about) for finding in self.findings}
        self.findings = examine(snapshot)
        for finding in reversed(self.findings):
            if not quietly and (finding.rule, finding.about) not in known:
                self.events.emit(
                    Noticed(finding.rule, finding.about, finding.explanation.title, finding.severity != "info")
                )

    def focus(self, *, before_command: bool = False) -> Entry | None:
        """The latest event worth asking about. A warning since the last command outranks what followed it."""
        mark = self._marks[0 if before_command else 1]
        current = {(finding.rule, finding.about) for finding in self.findings}

        def rank(entry: Entry) -> tuple[bool, bool, int, bool, int]:
            event = entry.event
            noticed = isinstance(event, Noticed)
            notable = event.level >= Level.NOTE and (
                not isinstance(event, Noticed) or (event.rule, event.about) in current
            )
            return (
                notable,
                notable and event.level == Level.WARNING and entry.number > mark,
                entry.time,
                not noticed,
                entry.number,
            )

        return max(self.events.decisions(), key=rank, default=None)

    def explain(
        self, snapshot: Snapshot, about: str | None = None, *, before_command: bool = False
    ) -> Explanation | None:
        """`about` is an event's number, or the name of a node, topic, group or rule."""
        self.look(snapshot)
        if about is None:
            entry = self.focus(before_command=before_command)
        elif about.isdecimal():
            entry = next((entry for entry in self.events.decisions() if str(entry.number) == about), None)
        else:
            found = next((finding for finding in self.findings if about in (finding.rule, *finding.about)), None)
            mentions = [entry for entry in self.events.decisions() if about in msgspec.structs.astuple(entry.event)]
            entry = max(mentions, key=lambda entry: (entry.event.level >= Level.NOTE, entry.number), default=None)
            if found is not None and (entry is None or found.severity != "info" or entry.event.level < Level.WARNING):
                return found.explanation
        return self.explain_entry(entry, snapshot) if entry else None

    def explain_entry(self, entry: Entry, snapshot: Snapshot) -> Explanation:
        from playground.doctor.why import explain_event  # not needed for the first frame

        event = entry.event
        if not isinstance(event, Noticed):
            return explain_event(event, snapshot, self.findings)
        found = next((f for f in self.findings if (f.rule, f.about) == (event.rule, event.about)), None)
        return found.explanation if found else Explanation(event.title, (Cause(t("why.resolved")),))

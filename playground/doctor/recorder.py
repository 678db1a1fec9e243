"""Writes each event's causes on its log entry, before the cluster can change.

That is when the clock moves on, or a command or a reload begins or ends. Causes are kept in every language, so that
they stay as they were whatever is edited later, the catalogues included.
"""

from collections.abc import Callable

from msgspec.structs import astuple

from engine.events.base import Event
from engine.runtime.event_log import EventLog, LogEntry, RecordedCause, RecordedCauses
from playground.doctor.explain import find_causes
from playground.doctor.headlines import Noticed
from playground.doctor.model import Cause
from playground.doctor.moment import Moment
from playground.text.words import LANGUAGES, language, speaking, t

MOST_SHARED = 1000


class CauseRecorder:
    def __init__(self, events: EventLog, new_moment: Callable[[], Moment]) -> None:
        self._events = events
        self._new_moment = new_moment
        self._waiting: list[LogEntry] = []
        self._shared: dict[object, RecordedCauses] = {}  # for repeats, as long as the cluster stays the same
        events.decision_listeners.append(self._hear)

    def _hear(self, entry: LogEntry) -> None:
        self._waiting.append(entry)
        self._events.clock.before_moving = self.record

    def close_moment(self) -> None:
        self.record()
        self._shared.clear()

    def record(self, moment: Moment | None = None) -> None:
        waiting, self._waiting, moment = self._waiting, [], moment or self._new_moment()
        if len(self._shared) > MOST_SHARED or any(entry.event.essence() is None for entry in waiting):
            self._shared.clear()
        for entry in waiting:
            kind = type(entry.event), entry.event.essence()
            if entry.count == 1 or kind not in self._shared:
                self._shared[kind] = causes_at(entry.event, moment)
            entry.causes = self._shared[kind]


def causes_at(event: Event, moment: Moment, *, late: bool = False) -> RecordedCauses:
    """`late` is for an event from a home of format 1, which has no causes."""
    recorded = {}
    for code in sorted(LANGUAGES, key=lambda code: code != language()):
        with speaking(code):
            if isinstance(event, Noticed):
                found = moment.finding(event.rule, event.about)
                causes = list(found.told.causes) if found else []
            elif (why := find_causes(event, moment)).has_looked:
                causes = [*[Cause(t("why.not_recorded"))] * late, *why.causes]
            else:
                return {}
        recorded[code] = tuple(RecordedCause(*astuple(cause)) for cause in causes)
    return dict(sorted(recorded.items()))

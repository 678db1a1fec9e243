"""Keeps the findings up to date, and decides what "why" means when nothing is named."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from engine.runtime.event_log import EventLog, LogEntry
from engine.runtime.process import NodeState
from engine.snapshot.views import Snapshot
from playground.doctor.explain import find_causes, find_fixes
from playground.doctor.focus import Ranking
from playground.doctor.headlines import Noticed, headline, notice_of
from playground.doctor.model import Cause, Explanation, Finding
from playground.doctor.moment import Moment
from playground.doctor.recorder import CauseRecorder, causes_at
from playground.doctor.rules import examine
from playground.text.words import LANGUAGES, language, listed, plain, speaking, t


class _Turn(Struct):
    """The time from one command that changes something to the next."""

    after_event: int
    asked_about: LogEntry | None = None
    explained: LogEntry | None = None  # by the last `why`. Outside clients may have had other trouble since
    refusal: str = ""  # of that command, by the cluster


def _notice(finding: Finding, moment: Moment) -> Noticed:
    notice = notice_of(finding)
    for code in LANGUAGES:
        with speaking(code):
            if same := moment.finding(notice.rule, notice.about):
                notice.titles[code] = same.explanation.title
    return notice


class Monitor:
    def __init__(self, events: EventLog) -> None:
        self.events = events
        self._findings: list[Finding] | None = []  # None until somebody asks
        self._turn = self._previous_turn = _Turn(0)
        self._recorder: CauseRecorder | None = None
        self._snapshot = Snapshot(0)  # that the findings are of
        self.fixed: set[int] = set()  # the events that a fix has been applied to

    @property
    def findings(self) -> list[Finding]:
        if self._findings is None:
            self._findings = examine(self._snapshot)
        return self._findings

    @property
    def failing_producers(self) -> list[str]:
        """Those that keep sending, and whose last send failed. That is trouble even where no rule finds a fault."""
        running = (producer for producer in self._snapshot.producers if producer.state is NodeState.RUNNING)
        return [producer.name for producer in running if producer.error and producer.spec and producer.spec.rate]

    def without_findings(self) -> str:
        failing = self.failing_producers
        return t("health.only_sends", names=listed(failing), name=failing[0]) if failing else t("results.no_findings")

    def record_causes(self, take_snapshot: Callable[[], Snapshot], take_brokers: Callable[[], Snapshot]) -> None:
        """Of every event from now on."""
        self._recorder = CauseRecorder(
            self.events, partial(Moment, self.events, take_snapshot, take_brokers=take_brokers)
        )

    def close_moment(self) -> None:
        """Before anything but the clock changes or copies the cluster."""
        if self._recorder is not None:
            self._recorder.close_moment()

    def begin_command(self, last_event: int | None = None) -> None:
        self._previous_turn = self._turn
        self._turn = _Turn(self.events.last_number if last_event is None else last_event)

    def command_refused(self, message: str) -> None:
        self._turn.refusal = message

    def unexplained_refusal(self) -> str:
        """The last command's, if no event has come of it."""
        is_quiet = all(entry.number <= self._turn.after_event for entry in self.events.decisions())
        return self._turn.refusal if is_quiet else ""

    def start_from(self, snapshot: Snapshot) -> None:
        """What is wrong already is no news. No rule runs until the findings are asked for."""
        self._snapshot, self._findings = snapshot, None
        if self._recorder is not None:
            self._recorder.record(Moment(self.events, lambda: snapshot))

    def look(self, snapshot: Snapshot) -> None:
        """Each finding that is new becomes an event, and so does a note that has turned serious."""
        known = {(finding.rule, finding.about): finding.severity for finding in self.findings}
        self._snapshot, self._findings = snapshot, examine(snapshot)
        moment = self._moment(snapshot)
        for finding in reversed(self.findings):
            was = known.get((finding.rule, finding.about))
            if was is None or was == "info" != finding.severity:
                self.events.emit(_notice(finding, moment))
        if self._recorder is not None:
            self._recorder.record(moment)

    def _moment(self, snapshot: Snapshot) -> Moment:
        return Moment(self.events, lambda: snapshot, self.findings)

    def _ranking(self) -> Ranking:
        return Ranking(self.events.decisions(), self.findings, self._snapshot, self.fixed)

    def focus(self, *, before_command: bool = False) -> LogEntry | None:
        """What was last asked about, or else the worst thing."""
        turn = self._previous_turn if before_command else self._turn
        chosen = turn.explained if before_command else None
        return chosen or turn.asked_about or self._ranking().worst(turn.after_event)

    def subject(self, snapshot: Snapshot, about: str | None = None, *, before_command: bool = False) -> LogEntry | None:
        """`about` is an event's number, the name of a node, topic, group or rule, or RULE:2 for its second finding."""
        self.look(snapshot)
        if about is None:
            entry = self.focus(before_command=before_command)
        else:
            entry = self._entry_about(about)
            self._turn.asked_about = None if before_command else entry
        self._turn.explained = None if before_command else entry
        if entry and isinstance(entry.event, Noticed) and not (about or "").isdecimal():
            # Without its causes: the finding as it is now, not as it was first seen.
            return LogEntry(entry.number, entry.time, entry.event, entry.count)
        return entry

    def explain(
        self, snapshot: Snapshot, about: str | None = None, *, before_command: bool = False
    ) -> Explanation | None:
        entry = self.subject(snapshot, about, before_command=before_command)
        return self.explain_entry(entry, snapshot) if entry else None

    def name_in_focus(self) -> str:
        """A name for it that stays right while other events arrive."""
        entry = self.focus()
        if (
            entry
            and isinstance(entry.event, Noticed)
            and (found := next(filter(entry.event.is_of, self.findings), None))
        ):
            return self.name_of(found)
        return str(entry.number) if entry else ""

    def name_of(self, finding: Finding) -> str:
        """What `why` and `fix` know it by."""
        same = [other.about for other in self.findings if other.rule == finding.rule]
        return finding.rule if len(same) < 2 else f"{finding.rule}:{same.index(finding.about) + 1}"

    def _entry_about(self, about: str) -> LogEntry | None:
        if about.isdecimal():
            return self.events.decision(int(about[:19]))
        return self._ranking().about(about)

    def explain_entry(self, entry: LogEntry, snapshot: Snapshot) -> Explanation:
        """The causes are those of the event's own moment. The present decides only the fixes."""
        event, present = entry.event, self._moment(snapshot)
        if self._recorder is not None:
            self._recorder.record()
        if isinstance(event, Noticed):
            found = next(filter(event.is_of, self.findings), None)
            if found and not entry.causes:
                return found.told
            fixes, note = (found.explanation.fixes, "") if found else ((), t("why.resolved"))
            return Explanation(headline(event), _recorded(entry), fixes, note)
        if entry.causes is None:
            entry.causes = causes_at(event, present, late=True)
        causes = _recorded(entry) if entry.causes else tuple(find_causes(event, present).causes)
        return Explanation(headline(event), causes, find_fixes(event, present))


def _recorded(entry: LogEntry) -> tuple[Cause, ...]:
    """They may come from somebody else's save."""
    causes = (entry.causes or {}).get(language(), ())
    return tuple(Cause(plain(cause.text), cause.file and plain(cause.file), cause.line, cause.key) for cause in causes)

"""The lab that is being played in a session: which step it is at, and when that step is done.

lab.json holds it. That file is part of the cluster's state, so a save or a rewind takes the lab along.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
from msgspec import Meta, Struct

from engine.protocol.errors import Malformed, MqError
from engine.runtime.loading import on_first_use
from engine.store.files import write_atomically
from playground.history.shipped import SETUP
from playground.history.timeline import Timeline
from playground.labs import progress, resuming
from playground.session import visitors
from playground.session.session import Session, SessionListener
from playground.text.problems import Problem, unknown
from playground.text.words import listed, t

with on_first_use():
    from playground.labs import answers, audit, dead_ends, format, goals, library, safety

if TYPE_CHECKING:
    from playground.labs.format import Lab, LabStep, Track

FILE_NAME = "lab.json"
MOST_READINGS = 500


class LabAttempt(Struct):
    format: int
    name: str
    source: str = ""
    files: dict[str, str] = {}  # of a lab that is not shipped: its folder may be on another machine
    done: int = 0  # steps
    answers: dict[int, str] = {}
    hints: dict[int, Annotated[int, Meta(ge=0)]] = {}
    met_since: int | None = None
    paused: bool = False
    saved_at: int = 0
    audit_state: audit.AuditState = msgspec.field(name="books", default_factory=lambda: audit.AuditState())


class OpenLab:
    """One attempt at one lab."""

    def __init__(self, runner: LabRunner, lab: Lab, attempt: LabAttempt) -> None:
        self.runner = runner
        self.session = runner.session
        self.lab = lab
        self.attempt = attempt
        self.audit = audit.Audit(attempt.audit_state, self.session.stores)
        self.verdicts: list[goals.GoalResult] = []
        self.kept: list[goals.GoalResult] = []
        self.dead_end = ""  # why the lab can no longer be finished
        self.readings: list[str] = []  # what the cluster answers to the present question
        self._seen: dict[str, None] = {}  # and what it has answered since the question was put
        self._moment = (0, 0)
        self._reports: dict[str, dict[str, object]] = {}
        self._verbs: dict[str, str] = {}

    @property
    def step(self) -> LabStep | None:
        """None once the lab is finished."""
        return next(iter(self.lab.steps[self.attempt.done :]), None)

    @property
    def hold_left(self) -> int | None:
        since, step = self.attempt.met_since, self.step
        return None if since is None or step is None else since + step.hold * 1000 - self.session.cluster.clock.now

    @property
    def unmet(self) -> str:
        return listed([verdict.text for verdict in (*self.verdicts, *self.kept) if not verdict.met]) or "hold"

    def delivery(self, topic: str) -> dict[str, object]:
        """Most goals ask for this, so it is worked out once for each moment."""
        cluster = self.session.cluster
        if self._moment != (moment := (cluster.clock.now, cluster.events.last_number)):
            self._moment, self._reports = moment, {}
        if topic not in self._reports:
            self._reports[topic] = self.audit.report(self.session.snapshot(), topic)
        return self._reports[topic]

    def verb_for(self, other: Lab) -> str:
        """Whether to open or resume another lab. The lesson asks at every frame, and this reads files."""
        if other.name not in self._verbs:
            self._verbs[other.name] = resuming.verb_for(self.session, other.name)
        return self._verbs[other.name]

    async def judge(self) -> None:
        await self._judge_goals()
        found = [await goals.read(self.session, reading) for reading in (self.step.reads if self.step else ())]
        self.readings = [value for value in found if value is not None]
        self._seen = dict.fromkeys([*self._seen, *self.readings][-MOST_READINGS:])
        holding = self.attempt.met_since is not None
        self.dead_end = (
            "" if holding else await dead_ends.dead_end(self.session, self.audit, self.lab, self.attempt.done)
        )

    async def _judge_goals(self) -> None:
        """A step that is done stays done."""
        attempt = self.attempt
        while (step := self.step) is not None and step.goals:
            self.verdicts = [await goals.judge(self.session, goal) for goal in step.goals]
            self.kept = [await goals.judge(self.session, goal, absent_is_met=True) for goal in self.lab.manifest.keep]
            if not all(verdict.met for verdict in (*self.verdicts, *self.kept)):
                attempt.met_since = None
                return
            if attempt.met_since is None:
                attempt.met_since = self.session.cluster.clock.now
            if (self.hold_left or 0) > 0:
                return
            self._go_on()

    def answer(self, text: str) -> str:
        """What the cluster says now is right, and so is what it said when the learner looked. Returns it as kept."""
        step = self.step
        if step is None or step.goals:
            raise Problem(t("labs.errors.no_question"))
        if step.predict:
            choices = self.lab.lesson.steps[self.attempt.done].choices
            if not (given := str(answers.choice(text, choices) or "")):
                raise Problem(t("labs.errors.not_a_choice", count=len(choices)))
        elif not (given := next((right for right in (*step.answer, *self._seen) if answers.says(text, right)), "")):
            raise Problem(t("labs.errors.wrong_answer", answer=text))
        self.attempt.answers[self.attempt.done] = given
        self._go_on()
        return given

    def hint(self) -> str:
        step, attempt = self.step, self.attempt
        if step is None or not step.hints:
            raise Problem(t("labs.errors.finished" if step is None else "labs.errors.no_hints"))
        shown = attempt.hints.get(attempt.done, 0)
        if shown < len(step.hints):
            attempt.hints[attempt.done] = shown = shown + 1
            self.record(hints=1)
        return step.hints[min(shown, len(step.hints)) - 1].text

    def _go_on(self) -> None:
        self.attempt.done += 1
        self.attempt.met_since, self.verdicts, self.kept = None, [], []
        self.readings, self._seen = [], {}
        self.record()

    def record(self, *, hints: int = 0, attempts: int = 0) -> None:
        def change(whole: progress.Progress) -> None:
            place = self.note_place(whole)
            place.hints += hints
            place.attempts += attempts
            place.moved_at = int(time.time())

        if self.runner.update_progress(change):
            self.runner.flush()

    def note_place(self, whole: progress.Progress) -> progress.LabProgress:
        name, steps, attempt = self.lab.name, self.lab.steps, self.attempt
        place = whole.labs.setdefault(name, progress.LabProgress(len(steps)))
        if (whole.current, place.done) != (name, attempt.done):
            place.moved_at = int(time.time())
        whole.current, place.done, place.steps = name, attempt.done, len(steps)
        place.finished |= self.step is None
        predictions = (index for index, step in enumerate(steps) if step.predict)
        place.answers |= {index: attempt.answers[index] for index in predictions if index in attempt.answers}
        return place


class LabRunner(SessionListener):
    def __init__(self, session: Session, *, keeps_records: bool = True) -> None:
        super().__init__(session)
        self.play: OpenLab | None = None
        self.latest: Lab | None = None  # outlives a rewind, which opens it again
        self.problem = ""  # why the lab that was open could not be resumed
        self.keeps_records = keeps_records
        self.on_screen = False
        self._audit: audit.Audit | None = None
        self._track: Track | None = None
        self._track_is_read = False
        if timeline := session.find(Timeline):
            timeline.shipped_titles = lambda: {lab.name: lab.title for lab in library.shipped().labs}

    @property
    def replaying(self) -> bool:
        return bool((timeline := self.session.find(Timeline)) and timeline.replaying)

    @property
    def _path(self) -> Path:
        return self.session.home.path / FILE_NAME

    @property
    def withholds_findings(self) -> bool:
        """Until the first step with goals, the diagnosis is the learner's to make."""
        play = self.play
        return bool(play and play.step and not any(step.goals for step in play.lab.steps[: play.attempt.done + 1]))

    @property
    def track(self) -> Track | None:
        """The one that is being played. If its file has gone, the labs follow each other in their usual order."""
        if not self._track_is_read:
            self._track_is_read = True
            if word := progress.read_or_empty(self.session.home.path).track:
                with suppress(Problem):
                    self._track = library.track(word)
        return self._track

    def follow(self, track: Track | None) -> None:
        def change(whole: progress.Progress) -> None:
            whole.track = track.source if track else ""
            if track and track.source not in format.TRACKS:
                whole.own_track = track.source

        self._track, self._track_is_read = track, True
        self.update_progress(change)

    def collection(self) -> library.LabCollection:
        """The library and its tracks, the teacher's track that this home has followed, and the labs that they bring."""
        return library.with_tracks(progress.read_or_empty(self.session.home.path).own_track)

    def find_track(self, word: str) -> Track:
        tracks = self.collection().tracks
        if found := next((track for track in tracks if word in (track.name, track.source)), None):
            return found
        if visitors.is_visitor():
            names = [track.name for track in tracks]
            raise unknown("labs.errors.no_such_track", word, names, choices=", ".join(names))
        return library.track(word)

    def find(self, word: str) -> Lab:
        """A visitor can name no folder, but may open the labs of the teacher's track wherever they are."""
        on_track = (lab for lab in (self.track.labs if self.track else ()) if word in (lab.name, lab.source))
        if (lab := next(on_track, None)) is not None:
            return lab if lab.shipped else library.load(Path(lab.source))
        try:
            return library.find(word, paths=not visitors.is_visitor())
        except Problem:
            if lab := next((lab for lab in self.collection().labs if word in (lab.name, lab.source)), None):
                return lab
            raise

    def update_progress(self, change: Callable[[progress.Progress], None]) -> bool:
        if recording := self.keeps_records and not self.replaying:
            progress.update(self.session.home.path, change)
        return recording

    def _note_place(self) -> None:
        def change(whole: progress.Progress) -> None:
            if self.play is None:
                whole.current = ""
            else:
                self.play.note_place(whole)

        with suppress(OSError):  # a full disk is no reason not to open the home
            self.update_progress(change)

    def playing(self) -> OpenLab:
        if self.play is None:
            raise Problem(self.problem or t("labs.errors.none_open"))
        return self.play

    def _attach(self, play: OpenLab | None) -> None:
        self._listen_with(play.audit if play else None)
        self.play, self.problem = play, ""
        if play is not None:
            self.latest = play.lab

    def _listen_with(self, new: audit.Audit | None) -> None:
        listeners = self.session.cluster.events.listeners
        listeners[:] = [listener for listener in listeners if listener is not self._audit] + ([new] if new else [])
        self._audit = new

    def started(self) -> None:
        """Resumes the lab that the home has, if it has one."""
        self._attach(None)
        try:
            if attempt := progress.read_versioned(self._path, LabAttempt):
                self._resume(attempt)
        except Problem as problem:
            self.problem = t("labs.errors.not_resumed", problem=str(problem))
        self._note_place()

    async def swapped(self) -> None:
        self._note_place()

    def _resume(self, attempt: LabAttempt) -> None:
        session = self.session
        if attempt.files:
            lab = format.read_lab(attempt.name, attempt.files, source=attempt.source)
        else:
            lab = library.find(attempt.name, paths=False)
        safety.validate(lab)
        attempt.done = min(max(attempt.done, 0), len(lab.steps))
        attempt.audit_state.started_at = {
            name: host.broker.started_at for name, host in session.cluster.hosts.items() if host.broker
        }
        self._attach(play := OpenLab(self, lab, attempt))
        for entry in session.cluster.events.traffic:  # the consumers have already run for a moment
            play.audit(entry.event)
        if session.cluster.clock.now != attempt.saved_at:
            play.audit.assume_delivered(session.snapshot())
        session.runner.paused |= attempt.paused

    def flush(self) -> None:
        if (play := self.play) is not None and self.keeps_records:
            play.attempt.saved_at, play.attempt.paused = self.session.cluster.clock.now, self.session.runner.paused
            play.audit.note_losses(self.session.snapshot())
            with self.session.cluster.files.postponing(self._path):
                write_atomically(self._path, msgspec.json.encode(play.attempt))

    async def executed(self) -> None:
        if self.play is not None:
            await self.play.judge()

    async def begin(self, lab: Lab) -> OpenLab:
        """Builds the lab's cluster, in a session whose own is empty."""
        session = self.session
        play = OpenLab(
            self, lab, LabAttempt(progress.FORMAT, lab.name, lab.source, {} if lab.shipped else dict(lab.files))
        )
        self._attach(None)
        session.runner.paused, session.runner.speed = False, 1.0
        self._listen_with(play.audit)
        with safety.budgeted(session) as budget:
            for line, call in safety.script(lab, SETUP):
                try:
                    with suppress(MqError):  # a refusal may be the very symptom
                        await session.perform(call)
                    budget.require()
                except (Problem, Malformed) as problem:
                    raise format.in_file(SETUP, t("errors.at_line", line=line, problem=str(problem))) from None
        play.attempt.audit_state.began = session.cluster.clock.now
        self._attach(play)
        play.record(attempts=1)
        await play.judge()
        return play

    def leave(self) -> None:
        self._attach(None)
        self._path.unlink(missing_ok=True)
        self._note_place()

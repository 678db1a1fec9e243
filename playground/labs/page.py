"""What a learner reads: the lesson as far as they have come, with their answers, goals and hints."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from playground.labs import library, on_five
from playground.labs.format import TRACKS, Lab, LabStep, Section, Track
from playground.labs.goals import GoalResult
from playground.labs.progress import Progress
from playground.labs.runner import OpenLab
from playground.text.tables import table
from playground.text.words import plain, t

Role = Literal["title", "heading", "current", "text", "met", "unmet", "broken", "hint", "prompt"]


class Part(NamedTuple):
    role: Role
    text: str  # Markdown


def numbered_title(lab: Lab) -> str:
    return f"{lab.manifest.number} · {lab.title}" if lab.shipped else lab.title


def opening(lab: Lab) -> list[Part]:
    return [Part("text", lab.lesson.opening.body), *(Part("hint", text) for text in on_five.at_start(lab))]


def page(play: OpenLab) -> list[Part]:
    lesson, done = play.lab.lesson, play.attempt.done
    parts = [Part("title", numbered_title(play.lab)), *opening(play.lab)]
    for index, (section, step) in enumerate(zip(lesson.steps[: done + 1], play.lab.steps, strict=False)):
        heading = f"{index + 1}/{len(lesson.steps)}  {section.heading}"
        parts += [Part("current" if index == done else "heading", heading), Part("text", section.body)]
        parts += _task(play, step) if index == done else _outcome(play, index, step)
        if index < done:
            parts += _predictions_settled_by(play, index)
    return parts + (list(_closing(play)) if play.step is None else [])


def latest(parts: list[Part]) -> int:
    """Where to read on: at the top at first, and later at the outcome of the step before."""
    at = next(index for index, part in enumerate(parts) if part.role == "current")
    while parts[at - 1].role in ("met", "broken", "hint"):
        at -= 1
    return 0 if at == 2 else at


def _outcome(play: OpenLab, index: int, step: LabStep) -> Iterator[Part]:
    answer = play.attempt.answers.get(index, "")
    if step.predict:
        yield Part("hint", t("labs.page.predicted", answer=answer))
    elif step.answer:
        yield Part("met", t("labs.page.answered", answer=answer))
    yield from (Part("met", goal.text) for goal in step.goals)


def _predictions_settled_by(play: OpenLab, index: int) -> Iterator[Part]:
    """A prediction is marked once the learner has seen for themselves: after the next goals, or two steps on."""
    steps = play.lab.steps
    for at, step in enumerate(steps):
        settled = next((later for later in range(at, len(steps)) if steps[later].goals), len(steps) - 1)
        if step.predict and min(settled, at + 2) == index:
            yield _marked(play.lab.lesson.steps[at], step.predict, play.attempt.answers.get(at, ""))


def _marked(section: Section, right: int, given: str) -> Part:
    """With the question again, since the answer alone may be a bare "No"."""
    key = "labs.page.foreseen" if given == str(right) else "labs.page.surprised"
    text = t(key, given=given, right=right, question=section.question, choice=section.choices[right - 1])
    return Part("met" if given == str(right) else "hint", text)


def _verdict(verdict: GoalResult, failed: Role) -> Part:
    return Part("met" if verdict.met else failed, verdict.text)


def dead_end(play: OpenLab) -> list[Part]:
    return [Part("broken", t("labs.page.dead_end", reason=play.dead_end)), Part("prompt", t("labs.page.start_again"))]


def _task(play: OpenLab, step: LabStep) -> Iterator[Part]:
    yield from (_verdict(verdict, "unmet") for verdict in play.verdicts)
    yield from (_verdict(verdict, "broken") for verdict in play.kept)
    if play.dead_end:
        yield from dead_end(play)
        return
    shown = play.attempt.hints.get(play.attempt.done, 0)
    for number, hint in enumerate(step.hints[:shown], 1):
        yield Part("hint", t("labs.page.hint", number=number, count=len(step.hints)) + hint.text)
    if not all(verdict.met for verdict in play.kept):
        yield Part("prompt", t("labs.page.broken"))
    if left := play.hold_left:
        yield Part(
            "prompt",
            t("labs.page.hold_paused" if play.session.runner.paused else "labs.page.hold", seconds=-(-left // 1000)),
        )
    elif step.goals and play.session.runner.paused:
        yield Part("prompt", t("labs.page.paused"))
    if not step.goals:
        yield Part("prompt", t("labs.page.choose" if step.predict else "labs.page.answer"))
    if shown < len(step.hints):
        yield Part("prompt", t("labs.page.more_hints", count=len(step.hints) - shown))


def _closing(play: OpenLab) -> Iterator[Part]:
    closing = play.lab.lesson.closing
    yield from (Part("current", closing.heading), Part("text", closing.body))
    yield from (Part("hint", text) for text in on_five.at_end(play.lab))
    yield Part("met", t("labs.page.finished"))
    if following := library.after(play.lab, play.runner.track):
        word = following.manifest.number if following.shipped else following.name
        yield Part("prompt", t("labs.page.next", title=following.title, verb=play.verb_for(following), word=word))


def main_topic(lab: Lab) -> str | None:
    """The one that its first goals are about, for the screen to turn to."""
    paths = (line.split(".") for step in lab.steps for goal in step.goals for line in goal.expect)
    return next((path[1] for path in paths if path[0] in ("delivery", "route", "topic") and len(path) > 2), None)


def standing_text(lab: Lab, progress: Progress) -> str:
    """A finished lab that is being played again shows its place."""
    if (place := progress.labs.get(lab.name)) is None:
        return ""
    under_way = progress.current == lab.name and place.done < place.steps
    return "✓" if place.finished and not under_way else f"{place.done}/{place.steps}"


def listing(labs: list[Lab], progress: Progress, only_track: Track | None = None) -> str:
    """Narrow enough for 80 columns; the tracks are summed up underneath."""
    rows = ([standing_text(lab, progress), lab.manifest.number or "", lab.name, lab.title] for lab in labs)
    shipped = [Track(name, [lab for lab in labs if name in lab.manifest.tracks], name) for name in TRACKS]
    lines = [table(rows), ""]
    for track in [only_track] if only_track else shipped:
        names = " ".join(str(lab.manifest.number if lab.shipped else lab.name) for lab in track.labs)
        minutes = sum(lab.manifest.minutes for lab in track.labs)
        if track.labs:
            key = "labs.track.line" if track.source in TRACKS else "labs.track.own_line"
            lines.append(t(key, track=plain(track.title), labs=names, minutes=minutes))
    return "\n".join([*lines, *on_five.summary(labs)]).rstrip()

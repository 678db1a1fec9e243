"""Proving a lab: it starts unsolved, its solutions solve it, its wrong fixes do not, and its text is whole."""

from collections.abc import Iterator
from functools import partial
from itertools import takewhile

from playground.labs import answers, goals
from playground.labs.format import MANIFEST, SOLUTION, Lab, Lesson, lesson_file
from playground.labs.rehearsal import answer_questions, rehearsal, run_script, wait
from playground.labs.runner import OpenLab
from playground.labs.typeset import commands_in
from playground.language.parser import parse
from playground.text.problems import Problem
from playground.text.words import LANGUAGES, t

READING_TIME = 150_000  # longer than any of RocketMQ's timeouts, so that a fault that heals itself is caught
AFTER_WRONG_FIX = 60_000


async def _prove_beginning(play: OpenLab) -> None:
    """The questions before the first goals are about the cluster as the setup leaves it."""
    if play.dead_end:
        raise Problem(t("labs.check.starts_lost", reason=play.dead_end))
    for number, step in enumerate(takewhile(lambda step: not step.goals, play.lab.steps), 1):
        for reading in step.reads:
            value = await goals.read(play.session, reading)
            if value is None or not any(answers.says(answer, value) for answer in step.answer):
                raise Problem(t("labs.check.reads_differ", step=number, reading=reading, value=value or "null"))


async def _prove_solution(lab: Lab, name: str, *, slowly: bool = False) -> None:
    async with rehearsal(lab) as play:
        await _prove_beginning(play)
        await answer_questions(play)
        first_task = next((index for index, step in enumerate(lab.steps) if step.goals), len(lab.steps))
        if slowly:
            await wait(play, READING_TIME)
        if play.attempt.done > first_task:
            raise Problem(t("labs.check.solves_itself" if slowly else "labs.check.starts_solved", step=first_task + 1))
        if slowly and play.session.runner.paused:
            return  # its clock would have stood still while the learner read
        await run_script(play, name, strictly=True)
        if play.step is not None:
            key = "labs.check.unsolved_later" if slowly else "labs.check.unsolved"
            raise Problem(t(key, file=name, step=play.attempt.done + 1, goals=play.unmet))


async def _prove_wrong(lab: Lab, name: str) -> None:
    async with rehearsal(lab) as play:
        await run_script(play, name, strictly=False)
        await wait(play, AFTER_WRONG_FIX)
        await answer_questions(play)
        if play.step is None:
            raise Problem(t("labs.check.wrong_passes", file=name))


def _bodies(lesson: Lesson) -> list[tuple[str, str]]:
    return [(section.heading, section.body) for section in (lesson.opening, *lesson.steps, lesson.closing)]


def wording_faults(lab: Lab) -> Iterator[str]:
    """A lab has the languages that it has lessons in."""
    of_steps = (wording for step in lab.steps for wording in (*step.goals, *step.too_late, *step.hints))
    is_bilingual = len(lab.lessons) == len(LANGUAGES)
    for wording in (*lab.manifest.keep, *of_steps):
        for code in lab.lessons:
            if not (getattr(wording, code) if is_bilingual else wording.text).strip():
                yield t("labs.check.no_wording", file=MANIFEST, code=code, text=wording.text)
        commands = [commands_in(text, inline=True) for text in (wording.en, wording.zh) if text]
        if is_bilingual and commands and commands[0] != commands[-1]:
            yield t("labs.check.commands_differ", where=wording.text)
    for code, lesson in lab.lessons.items():
        for heading, body in _bodies(lesson):
            if not body:
                yield t("labs.check.empty", file=lesson_file(code), heading=heading)
            for line in commands_in(body):
                try:
                    parse(line)
                except Problem as problem:
                    yield f"{lesson_file(code)}: {line}: {problem}"
    if is_bilingual:
        yield from _disagreements(*lab.lessons.values())


def _disagreements(one: Lesson, other: Lesson) -> Iterator[str]:
    for (heading, body), (_, counterpart) in zip(_bodies(one), _bodies(other), strict=True):
        if commands_in(body) != commands_in(counterpart):
            yield t("labs.check.commands_differ", where=heading)
    for section, translated in zip(one.steps, other.steps, strict=True):
        if len(section.choices) != len(translated.choices):
            yield t("labs.check.choices_differ", where=section.heading)


async def faults(lab: Lab) -> list[str]:
    """Nothing, for a lab that is sound."""
    found = list(wording_faults(lab))
    if SOLUTION not in lab.files:
        return [*found, t("labs.errors.missing_file", file=SOLUTION)]
    proofs = [
        *(partial(_prove_solution, lab, name) for name in lab.scripts("solution")),
        partial(_prove_solution, lab, SOLUTION, slowly=True),
        *(partial(_prove_wrong, lab, name) for name in lab.scripts("wrong")),
    ]
    for proof in proofs:
        try:
            await proof()
        except Problem as problem:
            found.append(str(problem))
    return list(dict.fromkeys(found))

"""Trying a solution as learners will: with a command left out, two swapped, or a long wait before one.

A variant shows a weakness if it passes where it should not, or if it leaves the learner stuck without saying so.
"""

import re
from collections.abc import AsyncIterator, Iterator
from itertools import pairwise
from typing import NamedTuple

from playground.labs import safety
from playground.labs.format import SOLUTION, Lab
from playground.labs.rehearsal import answer_questions, rehearsal, try_calls, wait
from playground.labs.runner import OpenLab
from playground.labs.typeset import commands_in
from playground.language.catalogue import Call
from playground.language.parser import parse_words
from playground.text.problems import Problem
from playground.text.words import t

FIRST_DELAY, LATER_DELAY = "20m", "5m"  # the first outlasts a transaction's 15 checks
SETTLING_TIME = 60_000
OPTIONAL, ANY_ORDER = re.compile(r"#.*\boptional\b"), re.compile(r"#.*\bany order\b")


class Variant(NamedTuple):
    label: str
    calls: list[Call]
    if_it_passes: str = ""  # the weakness to report, for one that has to fail
    answering: bool = True


def _changes(lab: Lab, name: str) -> list[tuple[int, Call]]:
    return [(line, call) for line, call in safety.script(lab, name) if call.command.changes]


def variants_of(lab: Lab, name: str) -> Iterator[Variant]:
    script, texts = _changes(lab, name), lab.files[name].splitlines()
    lines, calls = [line for line, _ in script], [call for _, call in script]
    moves = [at for at, call in enumerate(calls) if call.command.words != ("advance",)]
    for at, line in enumerate(lines):
        needed = at in moves and not OPTIONAL.search(texts[line - 1])
        if needed or at < max(moves, default=0):
            label = t("labs.check.left_out", file=name, line=line)
            yield Variant(label, calls[:at] + calls[at + 1 :], t("labs.check.needless") if needed else "")
    for one, other in pairwise(moves):
        swapped = [*calls]
        swapped[one], swapped[other] = calls[other], calls[one]
        free = ANY_ORDER.search(texts[lines[one] - 1]) or calls[one].text == calls[other].text
        free = free or any(OPTIONAL.search(texts[lines[at] - 1]) for at in (one, other))
        label = t("labs.check.swapped", file=name, one=lines[one], other=lines[other])
        yield Variant(label, swapped, "" if free else t("labs.check.orderless"))
    for at in moves:
        span = FIRST_DELAY if at == moves[0] and name == SOLUTION else LATER_DELAY
        label = t("labs.check.delayed", file=name, line=lines[at], span=span)
        yield Variant(label, [*calls[:at], parse_words("advance", span), *calls[at:]])
    if not all(step.goals for step in lab.steps):
        yield Variant(t("labs.check.answered_last", file=name), calls, answering=False)


def _advice(play: OpenLab) -> list[Call]:
    """The commands of the present step's section and of its last hint, as far as a lab's script may run them."""
    step, section = play.lab.steps[play.attempt.done], play.lab.lesson.steps[play.attempt.done]
    lines = [*commands_in(section.body), *(commands_in(step.hints[-1].text, inline=True) if step.hints else ())]
    return [call for call in map(safety.allowed_call, lines) if call is not None and call.command.changes]


async def _settle(play: OpenLab) -> None:
    if play.step is not None:
        await wait(play, SETTLING_TIME)
        await answer_questions(play)


async def _recover(play: OpenLab, name: str) -> None:
    """A learner who is stuck follows the hints while they help, and then types the solution."""
    for whole_solution in (False, True):
        before = -1
        while play.step is not None and not play.dead_end and play.attempt.done > before:
            before = play.attempt.done
            await try_calls(play, [call for _, call in _changes(play.lab, name)] if whole_solution else _advice(play))
            await _settle(play)


async def _weakness(lab: Lab, name: str, variant: Variant) -> str:
    async with rehearsal(lab) as play:
        await try_calls(play, variant.calls, answering=variant.answering)
        await _settle(play)
        if play.step is None:
            return variant.if_it_passes
        await _recover(play, name)
        if play.step is None or play.dead_end:
            return ""
        return t("labs.check.stuck", step=play.attempt.done + 1, goals=play.unmet)


async def weaknesses(lab: Lab) -> AsyncIterator[str]:
    for name in lab.scripts("solution"):
        for variant in variants_of(lab, name):
            try:
                found = await _weakness(lab, name, variant)
            except Problem as problem:
                found = str(problem)
            if found:
                yield f"{variant.label}: {found}"

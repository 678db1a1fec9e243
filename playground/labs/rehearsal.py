"""Playing a lab with no learner, in a home that is thrown away."""

import tempfile
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from playground.commands.script import error_text
from playground.labs import safety
from playground.labs.format import Lab
from playground.labs.runner import LabRunner, OpenLab
from playground.language.catalogue import Call
from playground.session.homes import opened_with
from playground.session.session import Outcome
from playground.text.problems import Problem
from playground.text.words import t

JUDGE_EVERY, MOST_JUDGINGS = 3000, 30


@asynccontextmanager
async def rehearsal(lab: Lab) -> AsyncIterator[OpenLab]:
    safety.validate(lab)
    with tempfile.TemporaryDirectory(prefix="mqplay-") as folder:
        listeners = [partial(LabRunner, keeps_records=False)]
        async with opened_with(listeners, Path(folder), autosave=False, rocketmq=lab.manifest.rocketmq) as session:
            yield await session.listener(LabRunner).begin(lab)


async def wait(play: OpenLab, span: int) -> None:
    """The screen judges all the time, so a goal that is met only in passing has to be seen here too."""
    cluster = play.session.cluster
    end, stride = cluster.clock.now + span, max(JUDGE_EVERY, span // MOST_JUDGINGS)
    with safety.budgeted(play.session):
        while cluster.clock.now < end:
            await cluster.driver.run(min(end, cluster.clock.now + stride))
            await play.judge()


async def _act(play: OpenLab, call: Call) -> Outcome:
    if call.command.words == ("advance",):
        await wait(play, call.arguments["span"])
        return Outcome(call)
    return await play.session.execute(call)


async def answer_questions(play: OpenLab) -> None:
    while (step := play.step) is not None and not step.goals:
        play.answer(step.answer[0] if step.answer else str(step.predict))
        await play.judge()


async def run_script(play: OpenLab, name: str, *, strictly: bool) -> None:
    """Questions are answered for the script, so that it is only about the cluster."""
    with safety.budgeted(play.session) as budget:
        for line, call in safety.script(play.lab, name):
            await answer_questions(play)
            outcome = await _act(play, call)
            budget.require()
            if outcome.expectation_failed or (strictly and outcome.error):
                raise Problem(f"{name}: {t('errors.at_line', line=line, problem=error_text(outcome))}")
        await answer_questions(play)


async def try_calls(play: OpenLab, calls: Iterable[Call], *, answering: bool = True) -> None:
    """As a learner does: past any refusal, until the lab is finished."""
    for call in calls:
        if answering:
            await answer_questions(play)
        if play.step is None:
            return
        with safety.budgeted(play.session) as budget:
            await _act(play, call)
            budget.require()
    await answer_questions(play)

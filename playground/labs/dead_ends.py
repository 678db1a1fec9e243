"""Detecting that a lab can no longer be finished, so that nobody goes on trying."""

from playground.commands.verbs.expect import value_at
from playground.labs import goals
from playground.labs.audit import ANYONE, ONLY_GROWING, Audit
from playground.labs.format import Goal, Lab
from playground.session.session import Session
from playground.text.words import t

_AWAITED = ("missing", "lost", "unhandled")


async def _out_of_reach(session: Session, audit: Audit, goal: Goal) -> str:
    """Why, if a count that never falls is already too high, or messages that the goal waits for are gone."""
    for call in map(goals.expectation, goal.expect):
        path, comparison, limit = (call.arguments[name] for name in ("path", "comparison", "value"))
        subject, *keys = path.split(".")
        if subject != "delivery" or len(keys) < 2 or comparison not in ("==", "<=", "<") or not limit.isdecimal():
            continue
        most, fact = int(limit) - (comparison == "<"), keys[-1]
        if fact in ONLY_GROWING:
            if isinstance(value := await value_at(session, path), int) and value > most:
                return goals.detail(path, value)
        elif fact in _AWAITED and (gone := audit.gone_unhandled(keys[0], keys[2] if len(keys) > 3 else ANYONE)) > most:
            return goals.detail("gone", gone)
    return ""


async def dead_end(session: Session, audit: Audit, lab: Lab, done: int) -> str:
    """The reason, or nothing while there is a way. A learner who is still at a question hears of it too."""
    tasks = [step for step in lab.steps[done:] if step.goals]
    for step in tasks:
        for sign in step.too_late:
            if await goals.holds(session, sign):
                return sign.text
    for goal in (*(lab.manifest.keep if tasks else ()), *(goal for step in tasks for goal in step.goals)):
        if reason := await _out_of_reach(session, audit, goal):
            return t("labs.page.out_of_reach", goal=goal.text, detail=reason)
    return ""

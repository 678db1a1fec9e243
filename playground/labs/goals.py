"""Judging goals. Each is a few `expect` lines, so it sees what `show` sees, and nothing of what was typed."""

import shlex
from functools import lru_cache
from typing import NamedTuple

from playground.commands.verbs.expect import value_at
from playground.labs.format import Goal
from playground.language.catalogue import Call, commands
from playground.language.parser import parse
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import has, listed, t


class GoalResult(NamedTuple):
    goal: Goal
    met: bool
    detail: str = ""  # how far off it is

    @property
    def text(self) -> str:
        return t("labs.page.goal", goal=self.goal.text, detail=self.detail) if self.detail else self.goal.text


@lru_cache(maxsize=256)
def expectation(line: str) -> Call:
    call = parse(f"expect {line}")
    assert call is not None
    subjects = [command.words[-1] for command in commands().values() if command.in_goals]
    if (subject := call.arguments["path"].partition(".")[0]) not in subjects:
        raise Problem(t("labs.errors.subject", word=subject, choices=", ".join(subjects)))
    return call


async def holds(session: Session, goal: Goal) -> bool:
    return (await judge(session, goal)).met


async def judge(session: Session, goal: Goal, *, absent_is_met: bool = False) -> GoalResult:
    """What has to be kept cannot be broken by something that does not exist yet, hence `absent_is_met`."""
    for call in map(expectation, goal.expect):
        path = call.arguments["path"]
        try:
            await call.command.run(session, **call.arguments)
        except Problem:
            try:
                value = await value_at(session, path)
            except Problem:
                return GoalResult(goal, False)
            if value is not None or not absent_is_met:
                return GoalResult(goal, False, detail(path, value))
    return GoalResult(goal, True)


def detail(path: str, value: object) -> str:
    """A fact that has no sentence of its own is given with its name."""
    subject, (parent, name) = path.partition(".")[0], f".{path}".split(".")[-2:]
    if isinstance(value, bool):
        return t(key) if has(key := f"labs.fact.{name}.{str(value).lower()}") else ""
    if isinstance(value, list):
        value = listed(value)
    if not isinstance(value, int | str):
        return ""
    keys = (f"labs.fact.{subject}_{name}", f"labs.fact.each_{parent}", f"labs.fact.{name}")
    return t(next(filter(has, keys), "labs.fact.other"), value=value, name=name)


def terms(reading: str) -> list[str]:
    """Of what a question `reads`: a path, or paths and numbers with " - " between them. Raises Problem."""
    parts = [part.strip() for part in reading.split(" - ")]
    for part in parts:
        if not part.isdecimal():
            expectation(f"{shlex.quote(part)} == 0")
    return parts


async def read(session: Session, reading: str) -> str | None:
    """The answer that the cluster gives now, if it gives one."""
    try:
        values = [int(term) if term.isdecimal() else await value_at(session, term) for term in terms(reading)]
    except Problem:
        return None
    if len(numbers := [value for value in values if type(value) is int]) == len(values):
        return str(numbers[0] - sum(numbers[1:]))
    return str(values[0]) if len(values) == 1 and isinstance(values[0], str | bool) else None

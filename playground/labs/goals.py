"""Judging goals. Each is a few `expect` lines, so it sees what `show` sees and nothing of how it came about."""

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from playground.commands.catalogue import Call
from playground.commands.parser import parse
from playground.labs.format import Goal
from playground.problems import Problem
from playground.words import has, t

if TYPE_CHECKING:
    from playground.session import Session

SUBJECTS = ("broker", "cluster", "conf", "consumer", "delivery", "findings", "group", "producer", "route", "topic")


class Verdict(NamedTuple):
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
    if (subject := call.arguments["path"].partition(".")[0]) not in SUBJECTS:
        raise Problem(t("labs.errors.subject", word=subject, choices=", ".join(SUBJECTS)))
    return call


async def judge(session: "Session", goal: Goal, *, absent_is_met: bool = False) -> Verdict:
    """What has to be kept cannot be broken by something that does not exist yet, hence `absent_is_met`."""
    from playground.commands.verbs.show import value_at  # it is built on the session, which has a tutor

    for call in map(expectation, goal.expect):
        path = call.arguments["path"]
        try:
            await call.command.run(session, **call.arguments)
        except Problem:
            try:
                value = await value_at(session, path)
            except Problem:
                return Verdict(goal, False)
            if value is not None or not absent_is_met:
                return Verdict(goal, False, _detail(f"labs.fact.{path.rpartition('.')[2]}", value))
    return Verdict(goal, True)


def _detail(fact: str, value: object) -> str:
    if isinstance(value, bool):
        return t(key) if has(key := f"{fact}.{value}".lower()) else ""
    return t(fact if has(fact) else "labs.fact.other", value=value) if isinstance(value, int | str) else ""

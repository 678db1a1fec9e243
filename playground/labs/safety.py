"""Labs come from strangers. Their scripts may only control the simulated cluster, and only within a budget."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager

from engine.runtime.driver import Interrupted
from playground.history.shipped import SETUP
from playground.labs.format import MANIFEST, Lab, in_file
from playground.labs.goals import expectation, terms
from playground.language.catalogue import Call
from playground.language.parser import parse_or_none
from playground.language.script import ScriptLine, parse_script
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t

MOST_COMMANDS, MOST_NODES, MOST_QUEUES, MOST_RATE, LARGEST_BODY = 1000, 100, 1024, 200, 16 << 10
MOST_BYTES, MOST_SECONDS = 64 << 20, 60
_LIMITS = {
    "read": MOST_QUEUES,
    "write": MOST_QUEUES,
    "queues": MOST_QUEUES,
    "defaultTopicQueueNums": MOST_QUEUES,
    "retry_queue_nums": MOST_QUEUES,
    "size": LARGEST_BODY,
    "count": 20_000,
}


def script(lab: Lab, name: str) -> list[ScriptLine]:
    """One of a lab's scripts, if every line of it is allowed."""
    try:
        steps = parse_script(lab.files[name])
        if len(steps) > MOST_COMMANDS:
            raise Problem(t("labs.errors.over_limit", what=t("labs.limit.commands"), limit=MOST_COMMANDS))
        for line, call in steps:
            if refusal := _refusal(call):
                raise Problem(t("errors.at_line", line=line, problem=refusal))
    except Problem as problem:
        raise in_file(name, problem) from None
    return steps


def allowed_call(line: str) -> Call | None:
    """A command from a lesson, if a script could have it too."""
    call = parse_or_none(line)
    return None if call is None or _refusal(call) else call


def _refusal(call: Call) -> str:
    if not call.command.in_labs:
        return t("labs.errors.not_allowed", command=call.command.name)
    given = {**call.arguments, **call.arguments.get("settings", {})}
    limits = _LIMITS | ({"rate": MOST_RATE} if call.command.words[0] == "producer" else {})
    for name, limit in limits.items():
        value = given.get(name)
        number = float(value) if isinstance(value, str) and value.lstrip("+").isdecimal() else value
        if isinstance(number, int | float) and number > limit:
            return t("labs.errors.over_limit", what=name, limit=limit)
    return ""


def validate(lab: Lab) -> None:
    """What can be known without running anything. Raises Problem."""
    script(lab, SETUP)
    goals = (*lab.manifest.keep, *(goal for step in lab.steps for goal in (*step.goals, *step.too_late)))
    expectations = [line for goal in goals for line in goal.expect]
    readings = [line for step in lab.steps for line in step.reads]
    for lines, check in ((expectations, expectation), (readings, terms)):
        for line in lines:
            try:
                check(line)
            except Problem as problem:
                raise in_file(MANIFEST, f"{line}: {problem}") from None


def _excess(session: Session, deadline: float) -> tuple[str, int] | None:
    cluster = session.cluster
    stored = sum(host.store.log.end - host.store.log.start for host in cluster.hosts.values() if host.store)
    topics = (config for host in cluster.hosts.values() if host.broker for config in host.broker.topics.table.values())
    measures = {
        "queues": (max((max(c.read_queue_nums, c.write_queue_nums) for c in topics), default=0), MOST_QUEUES),
        "nodes": (len(cluster.names()), MOST_NODES),
        "bytes": (stored, MOST_BYTES),
        "rate": (sum(plan.spec.rate for plan in cluster.producers.plans.values()), MOST_RATE),
        "seconds": (time.monotonic() - deadline + MOST_SECONDS, MOST_SECONDS),
    }
    return next(((what, limit) for what, (used, limit) in measures.items() if used > limit), None)


class Budget:
    """Interrupts the cluster when a script has used too much, which it checks every 256 events."""

    def __init__(self, session: Session) -> None:
        self.session = session
        self.deadline = time.monotonic() + MOST_SECONDS

    def __call__(self, event: object) -> None:
        if self.session.cluster.events.last_number % 256 == 0 and _excess(self.session, self.deadline):
            self.interrupt()

    def interrupt(self) -> None:
        self.session.cluster.driver.interrupted = True

    def require(self) -> None:
        if excess := _excess(self.session, self.deadline):
            raise Problem(t("labs.errors.over_limit", what=t(f"labs.limit.{excess[0]}"), limit=excess[1]))


@contextmanager
def budgeted(session: Session) -> Iterator[Budget]:
    budget, cluster = Budget(session), session.cluster
    cluster.events.listeners.append(budget)
    alarm = asyncio.get_running_loop().call_later(MOST_SECONDS + 1, budget.interrupt)
    try:
        yield budget
    except Interrupted:
        budget.require()
        raise
    finally:
        alarm.cancel()
        cluster.events.listeners.remove(budget)

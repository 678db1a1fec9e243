"""Rewinding: the playground is put back as it was opened, and its journal is played up to the mark."""

from collections.abc import Callable
from contextlib import suppress

from engine.protocol.errors import Malformed, MqError
from engine.runtime.driver import Interrupted
from playground.commands.parser import parse
from playground.problems import Problem
from playground.saving import swapping
from playground.session import Session
from playground.timeline.journal import Gap, Journal, Mark, Step
from playground.timeline.recorder import NOT_JOURNALLED, Origin
from playground.words import t


def reach(session: Session) -> Callable[[Mark], bool]:
    """A mark from before this opening is replayed from the very beginning, so no gap may lie before it."""
    origin, steps = session.origin, session.journal.steps
    first_gap = next((position for position, step in enumerate(steps) if step.gap), len(steps))
    return lambda mark: origin is not None and not first_gap < mark.position < origin.position


async def rewind(session: Session, mark: Mark) -> tuple[str, list[Gap]]:
    """To just before the mark. Returns the save that keeps the present, and why the past may differ."""
    journal, origin = session.journal, swapping.require_origin(session)
    if not reach(session)(mark):
        reason = t(f"saves.gap.{journal.gaps(0, mark.position)[0]}")
        raise Problem(t("saves.out_of_reach", number=mark.number, reason=reason))
    if mark.position < origin.position:
        origin = Origin(swapping.empty_image(journal.beginning), 0)
    steps, now = journal.steps, session.cluster.clock.now
    gaps = journal.gaps(origin.position, mark.position)
    # What cannot be replayed cannot be redone either, so each such present gets a save of its own.
    unique = bool(journal.gaps(origin.position))
    undone = [*steps[mark.position :], Step(now, now), *journal.undone]
    await swapping.stage(session, origin.image, Journal(None, journal.beginning, steps[: origin.position]))
    kept = await swapping.keep_present(session, "before-rewind", numbered=unique)
    async with swapping.falling_back(session, kept):
        await session.reopen(session.cluster.home.replace_with_incoming)
        session.origin, session.login = origin, None
        await play(session, [*steps[origin.position : mark.position], Step(mark.time, mark.time)])
        journal.replace(steps[: mark.position])
        journal.undone = undone
    return kept, gaps


async def redo(session: Session) -> str:
    """Does the next mark that was undone again, at its own time if that has not passed. Returns its label."""
    journal = session.journal
    marked = [position for position, step in enumerate(journal.undone) if step.label]
    if not marked:
        raise Problem(t("saves.nothing_to_redo"))
    count = marked[1] if len(marked) > 1 else len(journal.undone)
    steps, rest, clock = journal.undone[:count], journal.undone[count:], session.cluster.clock
    for step in steps:
        await session.cluster.driver.run(max(step.time, clock.now))
        start = clock.now
        await play(session, [Step(start, start + step.end - step.time, step.lines)])
        clock = session.cluster.clock
        if step.lines or step.label:
            journal.add(Step(start, clock.now, step.lines, step.label))
    journal.undone = rest
    return steps[marked[0]].label


async def play(session: Session, steps: list[Step]) -> None:
    session.replaying = True
    try:
        for step in steps:
            await _run_to(session, step.time)
            for line in step.lines:
                # What was refused the first time is refused again.
                with suppress(MqError, Problem, Malformed):
                    if (call := parse(line)) and call.command.name not in NOT_JOURNALLED:
                        await session.perform(call)
            if not step.lines:
                await _run_to(session, step.end)
            await session.tell_companions()
    finally:
        session.replaying = False


async def _run_to(session: Session, time: int) -> None:
    driver = session.cluster.driver
    await driver.run(max(time, session.cluster.clock.now))
    if driver.interrupted:
        raise Interrupted

"""Moving the clock."""

from playground.commands import kinds
from playground.commands.catalogue import Kind, Result, arg, command
from playground.session import Session
from playground.words import date, t

SPEEDS = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 1000.0)
LONGEST_STEP = 60_000
SPEED = Kind(
    "SPEED",
    lambda text: kinds.number(SPEEDS[0], SPEEDS[-1]).parse(text.rstrip("x×")),
    lambda _: [f"{s:g}" for s in SPEEDS],
)


def _reading(session: Session, key: str) -> Result:
    clock = session.cluster.clock
    data = {"now": clock.now, "time": date(clock.now, clock.zone), "paused": session.paused, "speed": session.speed}
    return Result(data, t(key, **data))


@command("advance", arg("span", kinds.SPAN), takes_a_moment=False)
async def advance(session: Session, span: int) -> Result:
    await session.cluster.driver.run(session.cluster.clock.now + span)
    return _reading(session, "results.time_now")


@command("clock step", takes_a_moment=False)
async def step(session: Session) -> Result:
    cluster = session.cluster
    session.paused = True
    seen = cluster.events.last_number
    timers = [left for left, timer in cluster.clock.upcoming() if timer.owner.running]
    await cluster.driver.run(
        cluster.clock.now + min([LONGEST_STEP, *timers[:1]]), lambda: cluster.events.last_number != seen
    )
    return _reading(session, "results.time_now")


@command("clock pause", changes=False)
async def pause(session: Session) -> Result:
    session.paused = True
    return _reading(session, "results.paused")


@command("clock resume", changes=False)
async def resume(session: Session) -> Result:
    session.paused = False
    return _reading(session, "results.speed")


@command("clock speed", arg("speed", SPEED), changes=False)
async def set_speed(session: Session, speed: float) -> Result:
    session.speed = speed
    return _reading(session, "results.speed")


@command("show clock", changes=False)
async def show_clock(session: Session) -> Result:
    return _reading(session, "results.time_now")

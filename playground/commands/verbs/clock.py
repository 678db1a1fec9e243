"""Moving the clock."""

from engine.runtime.loading import on_first_use
from playground.language import kinds
from playground.language.catalogue import Journalled, Kind, Needs, Result, arg, command
from playground.session.session import Session
from playground.text.formats import date
from playground.text.problems import unknown
from playground.text.words import t

with on_first_use():
    from engine.snapshot import rounds

SPEEDS = (0.25, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 100.0, 1000.0)
LONGEST_STEP = 60_000
SPEED = Kind(
    "SPEED",
    lambda text: kinds.number(SPEEDS[0], SPEEDS[-1]).parse(text.rstrip("x×")),
    lambda _: [f"{s:g}" for s in SPEEDS],
)


def _reading(session: Session, key: str, **more: str) -> Result:
    clock = session.backend.clock
    data = {
        "now": clock.now,
        "time": date(clock.now, clock.zone),
        "paused": session.runner.paused,
        "speed": session.runner.speed,
    }
    return Result(data, t(key, **data, **more))


@command(
    "advance",
    arg("span", kinds.SPAN),
    takes_a_moment=False,
    needs=Needs.CLOCK,
    journalled=Journalled.AS_TIME,
    in_labs=True,
)
async def advance(session: Session, span: int) -> Result:
    await session.backend.driver.run(session.backend.clock.now + span)
    return _reading(session, "results.time_now")


async def _step_replicas(session: Session, name: str) -> Result:
    cluster, began = session.cluster, session.cluster.clock.now
    hosts = [host for host in cluster.hosts.values() if host.conf().broker_name == name]
    if not hosts:
        raise unknown("errors.no_such.broker", name, session.snapshot().serving)
    session.runner.paused = True

    def look() -> list[object]:
        controllers = cluster.controllers.plans
        sets = (cluster.controllers.view(controller).sets.get(name) for controller in controllers)
        believed = [(known.epoch, known.in_sync, known.alive) for known in sets if known]
        return [
            believed,
            *(rounds.progress_of(host.replica_status(), cluster.clock.now, controllers) for host in hosts),
        ]

    before = look()
    await cluster.driver.run(began + LONGEST_STEP, lambda: look() != before)
    key = "replicas.nothing_stepped" if look() == before else "replicas.stepped"
    return _reading(session, key, name=name, span=f"{(cluster.clock.now - began) / 1000:g}s")


@command(
    "clock step",
    arg("replicas", kinds.BROKER_NAME, None),
    takes_a_moment=False,
    needs=Needs.CLOCK,
    journalled=Journalled.AS_TIME,
    in_labs=True,
)
async def step(session: Session, replicas: str | None) -> Result:
    if replicas is not None:
        return await _step_replicas(session, replicas)
    cluster = session.cluster
    session.runner.paused = True
    seen = cluster.events.last_number
    timers = [left for left, timer in cluster.clock.upcoming() if timer.owner.running]
    await cluster.driver.run(
        cluster.clock.now + min([LONGEST_STEP, *timers[:1]]), lambda: cluster.events.last_number != seen
    )
    return _reading(session, "results.time_now")


@command("clock pause", changes=False, needs=Needs.CLOCK, in_labs=True)
async def pause(session: Session) -> Result:
    session.runner.paused = True
    return _reading(session, "results.paused")


@command("clock resume", changes=False, needs=Needs.CLOCK, in_labs=True)
async def resume(session: Session) -> Result:
    session.runner.paused = False
    return _reading(session, "results.speed")


@command("clock speed", arg("speed", SPEED), changes=False, needs=Needs.CLOCK)
async def set_speed(session: Session, speed: float) -> Result:
    session.runner.speed = speed
    return _reading(session, "results.speed")


@command("show clock", changes=False, needs=Needs.REQUESTS, in_labs=True)
async def show_clock(session: Session) -> Result:
    return _reading(session, "results.time_now")

"""Faults on the link between two nodes."""

from engine.runtime.events import LinkChanged
from engine.runtime.network import Link
from playground.commands import kinds
from playground.commands.catalogue import Result, arg, command, opt
from playground.doctor.headlines import headline
from playground.problems import Problem, unknown
from playground.session import Session
from playground.words import t

ENDS = (arg("one", kinds.NODE), arg("other", kinds.NODE))


def _link(session: Session, one: str, other: str) -> Link:
    known = [*kinds.NODE.options(session.snapshot()), *session.cluster.names(), "@outside"]
    for name in (one, other):
        if name not in known:
            raise unknown("errors.no_such.node", name, known)
    if one == other:
        raise Problem(t("errors.same_node"))
    return session.cluster.network.link(one, other)


def _changed(session: Session, one: str, other: str, change: str, amount: int = 0) -> Result:
    event = LinkChanged(one, other, change, amount)
    session.cluster.events.emit(event)
    return Result({"between": [one, other], "change": change}, headline(event))


@command("link cut", *ENDS)
async def cut(session: Session, one: str, other: str) -> Result:
    _link(session, one, other).cut = True
    return _changed(session, one, other, "cut")


@command("link delay", *ENDS, arg("delay", kinds.SPAN))
async def delay(session: Session, one: str, other: str, delay: int) -> Result:
    _link(session, one, other).delay = delay
    return _changed(session, one, other, "delay", delay)


@command("link drop", *ENDS, opt("-n --count", kinds.COUNT, 1))
async def drop(session: Session, one: str, other: str, count: int) -> Result:
    _link(session, one, other).drops += count
    return _changed(session, one, other, "drop", count)


@command("link heal", arg("one", kinds.NODE, None), arg("other", kinds.NODE, None))
async def heal(session: Session, one: str | None, other: str | None) -> Result:
    links = session.cluster.network.links
    healed = [sorted(pair) for pair in links if {one, other} - {None} <= pair]
    for pair in healed:
        del links[frozenset(pair)]
        _changed(session, pair[0], pair[1], "heal")
    return Result({"healed": healed}, t("results.healed", count=len(healed)))

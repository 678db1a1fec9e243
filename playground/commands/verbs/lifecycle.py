"""start, stop, restart, kill, freeze, thaw and remove, for every kind of node."""

from functools import partial
from typing import Any

from engine.cluster.roster import Roster
from engine.runtime.events import NodeChanged
from playground.commands import kinds
from playground.commands.catalogue import Result, Run, arg, command
from playground.commands.lookup import host_named, require_member, require_started
from playground.problems import Problem
from playground.session import Session
from playground.words import t

NODE_KINDS = {
    "broker": kinds.BROKER,
    "namesrv": kinds.NAME_SERVER,
    "producer": kinds.PRODUCER,
    "consumer": kinds.CONSUMER,
}


def _roster(session: Session, kind: str, name: str) -> Roster[Any, Any]:
    roster = next(roster for roster in session.cluster.rosters if roster.kind == kind)
    require_member(roster, name)
    return roster


def state_of(session: Session, kind: str, name: str) -> Result:
    cluster = session.cluster
    state = host_named(cluster, name).state if kind == "broker" else _roster(session, kind, name).state(name)
    return Result({"name": name, "state": state}, t(f"results.state.{state}", name=name))


async def start(kind: str, session: Session, name: str) -> Result:
    if kind == "broker":
        host = host_named(session.cluster, name)
        host.reload()
        host.start()
        require_started(host)
    else:
        _roster(session, kind, name).start(name)
    if kind == "consumer" and (consumer := session.cluster.consumers.nodes[name]).running:
        await session.cluster.driver.finish(consumer.started)
    return state_of(session, kind, name)


async def stop(kind: str, session: Session, name: str) -> Result:
    if kind == "broker":
        host_named(session.cluster, name).stop()
    else:
        _roster(session, kind, name).stop(name)
    return state_of(session, kind, name)


async def restart(kind: str, session: Session, name: str) -> Result:
    await stop(kind, session, name)
    await session.cluster.driver.settle()
    return await start(kind, session, name)


async def kill(kind: str, session: Session, name: str) -> Result:
    if kind == "broker":
        host_named(session.cluster, name).kill()
    else:
        _roster(session, kind, name).stop(name, kill=True)
    return Result(state_of(session, kind, name).data, t("results.killed", name=name))


async def _set_frozen(frozen: bool, kind: str, session: Session, name: str) -> Result:
    state_of(session, kind, name)
    if (node := session.cluster.node(name)) is None:
        raise Problem(t("errors.not_running", name=name))
    if node.running == frozen:
        node.freeze() if frozen else node.thaw()
        session.cluster.events.emit(NodeChanged(kind, name, "frozen" if frozen else "thawed"))
    return state_of(session, kind, name)


async def remove(kind: str, session: Session, name: str) -> Result:
    cluster, text = session.cluster, t("results.removed", name=name)
    if kind == "broker":
        host_named(cluster, name)
        text = t("results.removed_to", name=name, folder=await cluster.remove_host(name))
    else:
        _roster(session, kind, name).remove(name)
        cluster.history.producers.pop(name, None)
        cluster.history.consumers.pop(name, None)
        cluster.history.ledgers.pop(f"@{name}", None)
    for pair in [pair for pair in cluster.network.links if name in pair]:
        del cluster.network.links[pair]
    return Result({"name": name, "state": "removed"}, text)


VERBS: dict[str, Run] = {
    "start": start,
    "stop": stop,
    "restart": restart,
    "kill": kill,
    "remove": remove,
    "freeze": partial(_set_frozen, True),
    "thaw": partial(_set_frozen, False),
}
for _kind, _names in NODE_KINDS.items():
    for _verb, _run in VERBS.items():
        command(f"{_kind} {_verb}", arg("name", _names), destructive=_verb == "remove")(partial(_run, _kind))

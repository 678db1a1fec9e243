"""start, stop, restart, kill, freeze, thaw and remove, for every kind of node."""

from contextlib import suppress
from functools import partial
from typing import Any

from engine.cluster.registry import NodeRegistry
from engine.events.nodes import NodeChange, NodeChanged, NodeKind
from engine.home.plan import CONTROLLER
from engine.protocol.codes import ClientError
from engine.protocol.errors import MqError
from playground.language import kinds
from playground.language.catalogue import Needs, Result, Run, arg, command
from playground.session.lookup import host_named, require_controller_started, require_member, require_started
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t

NODE_KINDS = {
    NodeKind.BROKER: kinds.BROKER,
    NodeKind.NAMESRV: kinds.NAME_SERVER,
    NodeKind.PROXY: kinds.PROXY,
    NodeKind.CONTROLLER: kinds.CONTROLLER,
    NodeKind.PRODUCER: kinds.PRODUCER,
    NodeKind.CONSUMER: kinds.CONSUMER,
}


def _registry(session: Session, kind: NodeKind, name: str) -> NodeRegistry[Any, Any]:
    registry = next(registry for registry in session.cluster.registries if registry.kind == kind)
    require_member(registry, name)
    return registry


def state_of(session: Session, kind: NodeKind, name: str) -> Result:
    cluster = session.cluster
    state = host_named(cluster, name).state if kind is NodeKind.BROKER else _registry(session, kind, name).state(name)
    return Result({"name": name, "state": state}, t(f"results.state.{state}", name=name))


async def _start_proxy(session: Session, name: str) -> None:
    proxies = session.cluster.proxies
    require_member(proxies, name)
    proxies.reload()
    proxy = proxies.start(name)
    if proxy.running:
        with suppress(MqError):
            await session.cluster.driver.finish(proxy.started)
    if failure := proxies.failures.get(name):
        raise MqError(ClientError.UNSPECIFIED, t("errors.did_not_start", name=name, message=failure.message))


async def start(kind: NodeKind, session: Session, name: str) -> Result:
    if kind is NodeKind.BROKER:
        host = host_named(session.cluster, name)
        host.reload()
        host.start()
        require_started(host)
    elif kind is NodeKind.PROXY:
        await _start_proxy(session, name)
    elif kind is NodeKind.CONTROLLER:
        session.cluster.controllers.reload()
        _registry(session, kind, name).start(name)
        require_controller_started(session.cluster)
    else:
        _registry(session, kind, name).start(name)
    if kind is NodeKind.CONSUMER and (consumer := session.cluster.consumers.nodes[name]).running:
        await session.cluster.driver.finish(consumer.started)
    return state_of(session, kind, name)


async def stop(kind: NodeKind, session: Session, name: str) -> Result:
    if kind is NodeKind.BROKER:
        host_named(session.cluster, name).stop()
    else:
        _registry(session, kind, name).stop(name)
    return state_of(session, kind, name)


async def restart(kind: NodeKind, session: Session, name: str) -> Result:
    await stop(kind, session, name)
    await session.cluster.driver.settle()
    return await start(kind, session, name)


async def kill(kind: NodeKind, session: Session, name: str) -> Result:
    if kind is NodeKind.BROKER:
        host_named(session.cluster, name).kill()
    else:
        _registry(session, kind, name).stop(name, kill=True)
    return Result(state_of(session, kind, name).data, t("results.killed", name=name))


async def _set_frozen(frozen: bool, kind: NodeKind, session: Session, name: str) -> Result:
    state_of(session, kind, name)
    if (node := session.cluster.node(name)) is None:
        raise Problem(t("errors.not_running", name=name))
    if node.running == frozen:
        node.freeze() if frozen else node.thaw()
        session.cluster.events.emit(NodeChanged(kind, name, NodeChange.FROZEN if frozen else NodeChange.THAWED))
    return state_of(session, kind, name)


async def remove(kind: NodeKind, session: Session, name: str) -> Result:
    cluster, text = session.cluster, t("results.removed", name=name)
    if kind is NodeKind.BROKER:
        host_named(cluster, name)
        text = t("results.removed_to", name=name, folder=await cluster.remove_host(name))
    else:
        _registry(session, kind, name).remove(name)
        if kind is NodeKind.CONTROLLER:
            text = t("results.removed_to", name=name, folder=cluster.controllers.set_aside())
        cluster.history.producers.pop(name, None)
        cluster.history.consumers.pop(name, None)
        cluster.history.ledgers.pop(f"@{name}", None)
    for pair in [pair for pair in cluster.network.links if name in pair]:
        del cluster.network.links[pair]
    return Result({"name": name, "state": "removed"}, text)


async def _on_process(run: Run, kind: NodeKind, session: Session, name: str) -> Result:
    """With enableControllerInNamesrv, the name server and the controller are one process, so the verb acts on both."""
    process = {NodeKind.NAMESRV: session.cluster.controllers.name_server(), NodeKind.CONTROLLER: CONTROLLER}
    result = await run(kind, session, name)
    if process[NodeKind.NAMESRV] and process.pop(kind, None) == name and run is not remove:
        [(other, other_name)] = process.items()
        with suppress(Problem):  # that one was not running
            await run(other, session, other_name)
    return result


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
        _needs = Needs.CLIENTS if _kind in (NodeKind.PRODUCER, NodeKind.CONSUMER) else Needs.FAULTS
        _name = arg("name", _names, CONTROLLER) if _kind is NodeKind.CONTROLLER else arg("name", _names)
        _declare = command(f"{_kind} {_verb}", _name, destructive=_run is remove, needs=_needs, in_labs=True)
        _declare(
            partial(_on_process, _run, _kind)
            if _kind in (NodeKind.NAMESRV, NodeKind.CONTROLLER)
            else partial(_run, _kind)
        )

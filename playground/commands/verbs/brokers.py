"""Adding name servers and brokers, and the faults that only a broker can have."""

import itertools
import re
import string

from engine.cluster.cluster import Cluster
from engine.cluster.preflight import free_port
from engine.conf.controller import DEFAULTS
from engine.conf.document import ConfDocument
from engine.conf.keys import KEYS, VERSION_KEY
from engine.events.nodes import NodeChange, NodeChanged, NodeKind
from engine.home.plan import NameServerPlan
from engine.protocol.codes import Version
from engine.runtime.loading import on_first_use
from engine.runtime.network import canonical
from engine.runtime.node import LOOPBACK
from engine.store.files import write_atomically
from playground.commands import layouts
from playground.commands.verbs.conf import warnings_about
from playground.commands.verbs.lifecycle import state_of
from playground.language import kinds
from playground.language.catalogue import Needs, Result, Settings, arg, command, opt, switch
from playground.session.lookup import host_named, require_free, require_started
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import listed, t

with on_first_use():
    from playground.commands.verbs import controllers

_ADDRESS = re.compile(r"[^\s;,]*:([0-9]{1,5})")
BROKER_SETTINGS = Settings(tuple(KEYS))
CONTROLLER_KEYS = tuple(key for key in DEFAULTS if key not in KEYS)


def free_broker_names(taken: list[str]) -> list[str]:
    letters = itertools.chain(string.ascii_lowercase, map("".join, itertools.product(string.ascii_lowercase, repeat=2)))
    return [name for letter in letters if (name := f"broker-{letter}") not in taken]


@command("namesrv add", arg("name", kinds.NEW_NAME), opt("--address", kinds.TEXT), needs=Needs.FAULTS, in_labs=True)
async def namesrv_add(session: Session, name: str, address: str | None) -> Result:
    cluster = session.cluster
    require_free(cluster, name)
    taken = cluster.addresses_in_use()
    address = canonical(
        address or next(at for port in itertools.count(9876) if (at := f"{LOOPBACK}:{port}") not in taken)
    )
    if not (written := _ADDRESS.fullmatch(address)) or not 0 < int(written[1]) < 65536:
        raise Problem(t("errors.not_address", word=address))
    if address in taken:
        raise Problem(t("errors.address_taken", address=address))
    cluster.name_servers.add(name, NameServerPlan(address))
    return Result({"name": name, "address": address}, t("results.namesrv_added", name=name, address=address))


def _create(cluster: Cluster, name: str, settings: dict[str, str]) -> None:
    require_free(cluster, name)
    path = cluster.home.conf / f"{name}.conf"
    if path.exists():
        raise Problem(t("errors.name_taken", name=name))
    port = free_port(settings.get("brokerIP1", LOOPBACK), cluster.addresses_in_use())
    basics = {
        "brokerClusterName": "DefaultCluster",
        "brokerName": name,
        "brokerId": "0",
        "brokerIP1": LOOPBACK,
        "listenPort": str(port),
    }
    if "true" in (settings.get("enableDLegerCommitLog"), settings.get("enableControllerMode")):
        del basics["brokerId"]  # elections give it
    header = "".join(f"# {line}\n" for line in t("results.conf_header").splitlines())
    document = ConfDocument(header.encode())
    for key, value in (basics | settings).items():
        document = document.with_value(key, value)
    write_atomically(path, document.data, sync=True)
    cluster.reload()


@command("broker add", arg("name", kinds.NEW_NAME), settings=BROKER_SETTINGS, needs=Needs.FAULTS, in_labs=True)
async def broker_add(session: Session, name: str, settings: dict[str, str]) -> Result:
    _create(session.cluster, name, settings)
    host = session.cluster.hosts[name]
    require_started(host)
    address, warnings = host.conf().address, warnings_about(host, settings)
    text = t("results.broker_added", name=name, address=address)
    return Result(
        {"name": name, "state": host.state, "address": address, "warnings": warnings}, "\n".join([text, *warnings])
    )


@command(
    "cluster add",
    opt("--masters", kinds.integer(1, 32)),
    opt("--slaves", kinds.integer(0, 64), 0),
    switch("--sync"),
    switch("--dledger"),
    switch("--controller"),
    opt("--replicas", kinds.integer(1, 9)),
    settings=Settings((*KEYS, *CONTROLLER_KEYS)),
    needs=Needs.FAULTS,
    in_labs=True,
)
async def cluster_add(
    session: Session,
    masters: int | None,
    slaves: int,
    sync: bool,
    dledger: bool,
    controller: bool,
    replicas: int | None,
    settings: dict[str, str],
) -> Result:
    cluster = session.cluster
    names = free_broker_names([*cluster.names(), *(host.conf().broker_name for host in cluster.hosts.values())])
    if (slaves or sync) if dledger or controller else replicas:
        raise Problem(t("failover.other_layout"))
    if dledger and controller:
        raise Problem(t("controller.not_both"))
    own = {key: settings[key] for key in settings if key in CONTROLLER_KEYS and controller}
    if controller:
        if settings.get(VERSION_KEY) == Version.V4_9:
            raise Problem(t("controller.needs_5"))
        values = {"controllerAddr": controllers.address_for(cluster, own)}
        values |= {VERSION_KEY: Version.V5_3.value} if cluster.plan.rocketmq is Version.V4_9 else {}
        values |= {key: value for key, value in settings.items() if key not in own}
        plans = layouts.controlled_groups(names[: masters or 1], replicas or 2, values)
    elif dledger:
        plans = layouts.dledger_groups(names[: masters or 1], replicas or 3, cluster.addresses_in_use(), settings)
    else:
        plans = layouts.masters_and_slaves(names[: masters or 2], slaves, sync, settings)
    for name in plans:
        require_free(cluster, name)
    if controller:
        controllers.provide(cluster, own)
    for name, values in plans.items():
        _create(cluster, name, values)
        require_started(cluster.hosts[name])
        await cluster.driver.settle()
    await cluster.await_masters([cluster.hosts[name] for name in plans])
    return Result({"brokers": list(plans)}, t("results.cluster_added", names=listed(plans)))


@command("broker powercut", arg("name", kinds.BROKER), destructive=True, needs=Needs.FAULTS, in_labs=True)
async def power_cut(session: Session, name: str) -> Result:
    host = host_named(session.cluster, name)
    if host.broker is None:
        raise Problem(t("errors.not_running", name=name))
    lost = host.power_cut()
    return Result({"name": name, "state": host.state, "lost": lost}, t("results.power_cut", name=name, lost=lost))


@command("broker stall", arg("name", kinds.BROKER), arg("span", kinds.SPAN), needs=Needs.FAULTS, in_labs=True)
async def stall(session: Session, name: str, span: int) -> Result:
    host = host_named(session.cluster, name)
    if host.broker is None and span:
        raise Problem(t("errors.not_running", name=name))
    host.stall(span)
    text = t("results.stalled", name=name, span=span) if span else t("results.stall_ended", name=name)
    return Result({"name": name, "state": host.state, "stalled": span}, text)


@command("broker wipe", arg("name", kinds.BROKER), destructive=True, needs=Needs.FAULTS, in_labs=True)
async def wipe(session: Session, name: str) -> Result:
    host = host_named(session.cluster, name)
    if host.broker is not None:
        raise Problem(t("errors.stop_first", name=name))
    await host.close_files()
    folder = session.home.set_aside(name, [host.root])
    session.cluster.events.emit(NodeChanged(NodeKind.BROKER, name, NodeChange.WIPED))
    return Result(state_of(session, NodeKind.BROKER, name).data, t("results.wiped", name=name, folder=folder))

"""Brokers whose confs are each sound, and do not fit together."""

import ipaddress
import itertools
import posixpath
from collections.abc import Iterator
from typing import Any

from msgspec.structs import replace

from engine.cluster.preflight import DEFAULT_PORT, PORT_STEP, ports_from
from engine.conf.hosts import is_well_formed
from engine.events.storage import ReplicaState
from engine.runtime.network import canonical
from engine.snapshot.replicas import is_controlled
from engine.snapshot.views import LIKELY_SHARED, BrokerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.addresses import advertise
from playground.doctor.model import Cause, Finding, Fix, Severity, finding
from playground.doctor.rules import rule
from playground.text.words import t

_DOCKER_BRIDGE = ipaddress.ip_network("172.17.0.0/16")


def _configured(snapshot: Snapshot) -> list[BrokerView]:
    return [broker for broker in snapshot.brokers if "conf" not in broker.unknown]


def _change(snapshot: Snapshot, broker: BrokerView, key: str, value: object) -> Fix:
    return common.set_conf(broker, key, value, restart=broker.is_up or snapshot.source != "playground")


def _identity(broker: BrokerView) -> tuple[str, object]:
    if is_controlled(broker):
        return broker.broker_name, broker.name  # the controller gives out the ids
    is_elected = broker.conf.is_on("enableDLegerCommitLog")
    return broker.broker_name, broker.conf.in_force.get("dLegerSelfId") if is_elected else broker.broker_id


def _are_alternatives(one: BrokerView, other: BrokerView) -> bool:
    """Such as the services of two compose profiles."""
    if not (one.contained and other.contained):
        return False
    ours, theirs = one.contained.container, other.contained.container
    return ours.project == theirs.project and not ours.runs_beside(theirs)


@rule
def names_used_twice(snapshot: Snapshot) -> Iterator[Finding]:
    first: dict[tuple[str, object], BrokerView] = {}
    brokers = [broker for broker in _configured(snapshot) if broker.is_up]
    names, ids = {b.broker_name for b in snapshot.brokers}, {(b.broker_name, b.broker_id) for b in snapshot.brokers}
    for broker in brokers:
        other = first.setdefault(_identity(broker), broker)
        if other is broker or _are_alternatives(broker, other):
            continue
        name, value = broker.broker_name, ""
        if broker.conf.is_on("enableDLegerCommitLog"):
            variant, key = "dledger", "dLegerSelfId"
        elif broker.is_master:
            free = itertools.chain([broker.name], (f"{name}-{number}" for number in itertools.count(2)))
            variant, key, value = "master", "brokerName", next(new for new in free if new not in names)
            names.add(value)
        else:
            number = next(number for number in itertools.count(1) if (name, number) not in ids)
            variant, key, value = "slave", "brokerId", str(number)
            ids.add((name, number))
        fixes = [_change(snapshot, broker, key, value)] if value else []
        words: dict[str, Any] = {
            "node": broker.name,
            "other": other.conf.file or other.name,
            "name": name,
            "id": broker.broker_id,
        }
        yield finding(
            "duplicate_name",
            "error",
            (broker.name, other.name),
            snapshot,
            broker,
            fixes,
            variant=variant,
            **words,
        )


@rule
def pairs_that_differ(snapshot: Snapshot) -> Iterator[Finding]:
    masters = {broker.broker_name: broker for broker in _configured(snapshot) if broker.is_master}
    for slave in _configured(snapshot):
        master = masters.get(slave.broker_name)
        if slave.is_master or master is None or slave.replica is ReplicaState.DIVERGED:
            continue
        for key in ("brokerClusterName", "mappedFileSizeCommitLog"):
            ours, theirs = slave.conf.in_force.get(key), master.conf.in_force.get(key)
            if ours != theirs:
                change = _change(snapshot, slave, key, theirs)
                yield finding(
                    "pair_differs",
                    "warning",
                    (slave.name, key),
                    snapshot,
                    slave,
                    [change if key == "brokerClusterName" else common.resize_slave(slave, theirs)],
                    variant=key,
                    node=slave.name,
                    master=master.name,
                    ours=ours,
                    theirs=theirs,
                )


def _own_ha_port(broker: BrokerView) -> int | None:
    return broker.conf.profile.own_ha_port(broker.conf.document)


def _ports(broker: BrokerView) -> set[int]:
    port = int(broker.conf.in_force.get("listenPort", DEFAULT_PORT))
    return {port, _own_ha_port(broker) or port + 1, port - 2}


def plain_path(path: str) -> str:
    return posixpath.normpath(path.replace("\\", "/"))


def has_temporary_store(broker: BrokerView) -> bool:
    return plain_path(broker.conf.in_force.get("storePathRootDir", "")).startswith("/tmp/")


def _folder(broker: BrokerView, key: str) -> str:
    values = broker.conf.in_force
    return plain_path(values.get(key) or f"{values.get('storePathRootDir')}/commitlog")


@rule
def sharing_a_host(snapshot: Snapshot) -> Iterator[Finding]:
    """In the playground, the second of two such brokers fails to start, and that is the finding."""
    if snapshot.source != "files":
        return
    hosts: dict[str, list[BrokerView]] = {}
    for broker in snapshot.brokers:
        if broker.machine is not None:
            hosts.setdefault(broker.machine, []).append(broker)
    for machine, brokers in hosts.items():
        severity: Severity = "warning" if machine == LIKELY_SHARED else "error"
        why = "likely" if machine == LIKELY_SHARED else "sure"
        taken = {port for broker in brokers for port in _ports(broker)}
        for at, broker in enumerate(brokers):
            node = broker.name
            if other := next((b for b in brokers[:at] if _ports(b) & _ports(broker)), None):
                free = next(p for p in itertools.count(DEFAULT_PORT, PORT_STEP) if not taken & ports_from(p))
                taken |= ports_from(free)
                clashes = _ports(other) & _ports(broker)
                is_ha_only = clashes == {_own_ha_port(broker)}
                yield finding(
                    "port_clash",
                    severity,
                    (node, other.name),
                    snapshot,
                    broker,
                    [_change(snapshot, broker, "haListenPort" if is_ha_only else "listenPort", free + is_ha_only)],
                    variant=why,
                    node=node,
                    other=other.name,
                    port=min(clashes),
                )
            sharing_disks = [] if broker.contained else brokers[:at]
            for other, key in itertools.product(sharing_disks, ("storePathRootDir", "storePathCommitLog")):
                # Two stores that were both read are two, whatever each container calls its own.
                if _folder(broker, key) == _folder(other, key) and not (broker.store_folder and other.store_folder):
                    yield finding(
                        "shared_store",
                        severity,
                        (node, other.name),
                        snapshot,
                        broker,
                        variant=why,
                        node=node,
                        other=other.name,
                        key=key,
                        path=_folder(broker, key),
                        place=broker.conf.file,
                    )
                    break


def name_servers_of(broker: BrokerView) -> frozenset[str]:
    return frozenset(filter(None, map(canonical, broker.conf.in_force.get("namesrvAddr", "").split(";"))))


def is_loopback(host: str) -> bool:
    return host.startswith(("127.", "localhost", "::1"))


@rule
def name_server_lists(snapshot: Snapshot) -> Iterator[Finding]:
    known = {canonical(server.address) for server in snapshot.name_servers}
    sound = [
        b for b in _configured(snapshot) if not any("namesrvAddr" in (m.key, m.meant_key) for m in b.conf.misreads)
    ]
    for broker in sound:
        node, own = broker.name, name_servers_of(broker)
        theirs = {at for other in sound if other.cluster == broker.cluster for at in name_servers_of(other)}
        if snapshot.source == "playground":
            theirs = theirs & known if own & known else set()
        elif own and any(map(is_loopback, theirs)):
            continue  # one host's 127.0.0.1 may be another's 192.0.2.1
        everyone = ";".join(sorted(theirs))
        if not own and broker.contained:
            continue  # its compose file has a say
        if not own and snapshot.source == "files" and not broker.conf.is_on("fetchNamesrvAddrByAddressServer"):
            fixes = [_change(snapshot, broker, "namesrvAddr", everyone or "NAMESRV_HOST:9876")]
            severity: Severity = "warning" if theirs else "info"
            yield finding("no_name_server", severity, (node,), snapshot, broker, fixes, variant="unset", node=node)
        elif own and theirs - own:
            fixes = [_change(snapshot, broker, "namesrvAddr", everyone)]
            missing = ";".join(sorted(theirs - own))
            found = finding(
                "name_servers_differ", "warning", (node,), snapshot, broker, fixes, node=node, missing=missing
            )
            if broker.contained and (key := broker.contained.name_servers_from):
                place = Cause("", *broker.contained.container.place(key)).place
                found = replace(found, advice=t("findings.compose.name_servers", place=place, everyone=everyone))
            yield found


def _address_fault(snapshot: Snapshot, broker: BrokerView, host: str) -> str | None:
    try:
        address = ipaddress.ip_address(host.removeprefix("[").removesuffix("]"))
    except ValueError:
        if not is_well_formed(host):
            return "malformed"
    else:
        if address.is_unspecified or address.is_multicast:
            return "wildcard"
        if address in _DOCKER_BRIDGE and snapshot.source != "playground" and not broker.contained:
            return "bridge"
    if broker.contained:
        return None  # `container_address` judges it by the compose file
    elsewhere = [at for at in name_servers_of(broker) if not is_loopback(at)]
    own = broker.conf.in_force.get("brokerIP1", "")
    is_exposed = elsewhere or (broker.conf.line_of("brokerIP1") and not is_loopback(own))
    return "loopback" if is_loopback(host) and is_exposed and snapshot.source != "playground" else None


@rule
def advertised_addresses(snapshot: Snapshot) -> Iterator[Finding]:
    hosts = {broker.machine for broker in snapshot.brokers}
    spare = (ip for number in itertools.count() if (ip := f"127.1.{number // 250}.{number % 250 + 1}") not in hosts)
    for broker in _configured(snapshot):
        has_slave = bool(common.slaves_of(snapshot, broker.broker_name))
        for key in ("brokerIP1", "brokerIP2") if broker.is_master else ("brokerIP1",):
            is_set = broker.conf.line_of(key) if broker.conf.document else key == "brokerIP1" or has_slave
            if key == "brokerIP1" and snapshot.source == "playground":
                is_set = True  # a line that was removed is still in force
            host = broker.conf.in_force.get(key, "")
            if not is_set or not host or any(misread.key == key for misread in broker.conf.misreads):
                continue
            if fault := _address_fault(snapshot, broker, host):
                is_simulated = snapshot.source == "playground"
                yield finding(
                    "unusable_address",
                    "info" if fault == "bridge" else "warning" if fault == "loopback" else "error",
                    (broker.name, key),
                    snapshot,
                    broker,
                    [advertise(snapshot, broker, key) if is_simulated else _change(snapshot, broker, key, next(spare))],
                    variant=fault,
                    node=broker.name,
                    key=key,
                    host=host,
                    place=broker.conf.file or broker.name,
                )

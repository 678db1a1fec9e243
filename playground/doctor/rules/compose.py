"""Brokers in containers: what their compose file passes them, and whom it lets reach them."""

import itertools
import posixpath
from collections.abc import Iterator
from typing import Any

from engine.conf.hosts import ip_of
from engine.conf.keys import ROCKETMQ_KEYS, squashed
from engine.snapshot.containers import ConfSource, ContainedBroker, Container, FileLine
from engine.snapshot.reach import Blocked, Obstacle, blocked, dependants_of, neighbours_of
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.common import slaves_of
from playground.doctor.model import Cause, Finding, Severity, finding
from playground.doctor.rules import rule
from playground.text.words import listed, t

NAME_SERVER_PORT = "9876"
_CONF_FAULTS: dict[ConfSource, Severity] = {
    ConfSource.NOT_IN_IMAGE: "error",
    ConfSource.FOLDER: "error",
    ConfSource.ABSENT: "info",
    ConfSource.OUTSIDE: "info",
    ConfSource.WRITTEN: "info",
    ConfSource.UNSEEN: "info",
}


def _contained(snapshot: Snapshot) -> Iterator[tuple[BrokerView, ContainedBroker]]:
    return ((broker, broker.contained) for broker in snapshot.brokers if broker.contained)


def _text(place: FileLine) -> str:
    return Cause("", *place).place


def _finding(
    name: str,
    variant: str,
    severity: Severity,
    snapshot: Snapshot,
    broker: BrokerView,
    place: FileLine,
    /,
    **words: Any,
) -> Finding:
    """Its first cause, `findings.NAME.VARIANT.evidence`, points at `place`."""
    assert broker.contained is not None
    container = broker.contained.container
    conf = broker.conf.file or t("findings.compose.a_conf")
    words |= {"service": container.name, "place": _text(place), "command": _text(container.place("command"))}
    key = ".".join(filter(None, ["findings", name, variant, "evidence"]))
    at = Cause(t(key, conf=conf, **words), *place, words.get("key"))
    about = (broker.name, *filter(None, [words.get("key")]))
    return finding(name, severity, about, snapshot, broker, variant=variant, at=at, conf=conf, **words)


@rule
def confs_in_containers(snapshot: Snapshot) -> Iterator[Finding]:
    for broker, contained in _contained(snapshot):
        container, source, mount = contained.container, contained.conf_source, contained.conf_mount
        command, option = container.place("command"), contained.conf_option
        if contained.unread:
            file, first = contained.unread[0]
            variant, words = "other" if option else "none", {"file": file, "target": first.target, "option": option}
            severity: Severity = "error" if source is ConfSource.NOT_IN_IMAGE else "warning"
            also = [Cause(t(f"findings.conf_not_passed.gets.{source}", option=option), *command)]
            yield _finding("conf_not_passed", variant, severity, snapshot, broker, first.place, also=also, **words)
        elif source in _CONF_FAULTS:
            words = {"option": option or "broker.conf", "source": _source_of(contained), "image": container.image}
            place = mount.place if mount else command
            yield _finding("conf_not_found", source, _CONF_FAULTS[source], snapshot, broker, place, **words)


def _source_of(contained: ContainedBroker) -> str:
    return contained.conf_mount.source if contained.conf_mount else ""


@rule
def settings_outside_confs(snapshot: Snapshot) -> Iterator[Finding]:
    """A broker takes its keys from its conf alone."""
    for broker, contained in _contained(snapshot):
        container, keys = contained.container, {squashed(key): key for key in ROCKETMQ_KEYS}
        given = [("command", *word.partition("=")[::2]) for word in contained.stray]
        if container.is_official and contained.is_command_known and "conf" not in broker.unknown:
            given += [("environment", *pair) for pair in container.environment.items() if not container.runs(pair[0])]
        for where, name, value in given:
            key = keys.get(squashed(name.removeprefix("-D")))
            if key and not (where == "environment" and name in ("NAMESRV_ADDR", "ROCKETMQ_HOME")):
                is_moot = "conf" in broker.unknown or broker.conf.in_force.get(key) == value
                severity: Severity = "info" if is_moot else "warning"
                words = {"key": key, "name": name, "value": value}
                yield _finding("ignored_setting", where, severity, snapshot, broker, container.place(where), **words)


@rule
def addresses_in_containers(snapshot: Snapshot) -> Iterator[Finding]:
    for broker, contained in _contained(snapshot):
        if (found := blocked(broker)) and (severity := address_severity(snapshot, broker, found)):
            yield _address_finding(snapshot, broker, contained, found, "brokerIP1", severity)
        slaves = slaves_of(snapshot, broker.broker_name)
        found = blocked(broker, "brokerIP2") if broker.is_master and slaves else None
        is_apart = any(b.contained and b.contained.container.project != contained.container.project for b in slaves)
        if found and (is_apart or found.obstacle not in (Obstacle.UNSET, Obstacle.INTERNAL)):
            yield _address_finding(snapshot, broker, contained, found, "brokerIP2", "warning")


def address_severity(snapshot: Snapshot, broker: BrokerView, found: Blocked) -> Severity | None:
    """An address inside the project is a fault only if the file shows that clients are outside it, and the reverse."""
    assert broker.contained is not None
    container = broker.contained.container
    dependants = dependants_of(container, snapshot)
    if found.obstacle is Obstacle.LOOPBACK:
        if any(other.runs("mqproxy") for other in dependants):
            return "error"
        return "warning" if dependants or (broker.is_master and slaves_of(snapshot, broker.broker_name)) else None
    if found.obstacle not in (Obstacle.UNSET, Obstacle.INTERNAL):
        return "error"
    servers = [other for other in neighbours_of(container, snapshot) if other.is_name_server]
    if not any(one.ports or one.has_unknown_ports for one in (container, *servers)):
        return None
    return "info" if any(not _is_console(other) for other in dependants) else "warning"


def _is_console(container: Container) -> bool:
    return any(word in f"{container.image} {container.name}" for word in ("dashboard", "console", "exporter"))


def _address_finding(
    snapshot: Snapshot, broker: BrokerView, contained: ContainedBroker, found: Blocked, key: str, severity: Severity
) -> Finding:
    container, published = contained.container, found.published
    place = published.place if published else container.place("ports")
    in_conf = FileLine(broker.conf.file, broker.conf.line_of(key)) if broker.conf.file else container.place("command")
    dependants = [other.name for other in dependants_of(container, snapshot)]
    words = {
        "key": key,
        "host": found.host,
        "port": found.port,
        "published": (published and published.host) or t("findings.compose.any_port"),
        "inside": published and published.container,
        "others": listed(dependants) or t("findings.compose.its_slave"),
        "also": [Cause(t("findings.compose.slaves_dial"))] * (key == "brokerIP2"),
    }
    place = in_conf if found.obstacle in (Obstacle.UNSET, Obstacle.INTERNAL, Obstacle.LOOPBACK) else place
    return _finding("container_address", found.obstacle, severity, snapshot, broker, place, **words)


def name_server_fault(snapshot: Snapshot, container: Container, address: str) -> str | None:
    host, _, port = address.strip().lower().rpartition(":")
    servers = [other for other in neighbours_of(container, snapshot) if other.is_name_server]
    if container.network_mode not in ("", "bridge") or container.is_name_server or not port.isdecimal():
        return None
    if ip := ip_of(host):
        return "loopback" if ip.is_loopback else None
    if host in container.extra_hosts:
        return None
    if server := next((other for other in servers if host in other.names), None):
        if not server.network_mode and not (server.networks or {"default"}) & (container.networks or {"default"}):
            return "network"
        is_default = not any(word in ("-c", "--configFile") or " -c " in word for word in server.command)
        return "port" if port != NAME_SERVER_PORT and is_default else None
    is_known = any(host in other.names for other in snapshot.containers) or "$" in host or host == "namesrv_host"
    is_open = container.is_on_outside_network or any("$" in name for other in servers for name in other.names)
    return "unknown" if servers and "." not in host and not (is_known or is_open) else None


@rule
def name_servers_in_containers(snapshot: Snapshot) -> Iterator[Finding]:
    for broker, contained in _contained(snapshot):
        container, given = contained.container, broker.conf.in_force.get("namesrvAddr", "")
        own = next((other.name for other in neighbours_of(container, snapshot) if other.is_name_server), "NAMESRV_HOST")
        place = container.place(contained.name_servers_from or "command")
        if given and not contained.name_servers_from:
            place = FileLine(broker.conf.file or "", broker.conf.line_of("namesrvAddr"))
        words = {"key": "namesrvAddr", "right": f"{own}:{NAME_SERVER_PORT}"}
        is_seen = contained.is_command_known and "conf" not in broker.unknown
        is_meant = contained.unread or any(m.meant_key == "namesrvAddr" for m in broker.conf.misreads)
        if not given and is_seen and not (is_meant or broker.conf.is_on("fetchNamesrvAddrByAddressServer")):
            yield _finding("no_name_server", "compose", "error", snapshot, broker, place, **words)
        is_sure = contained.name_servers_from == "command" or "conf" not in broker.unknown
        for address in given.split(";") if is_sure and not broker.failure else ():
            if fault := name_server_fault(snapshot, container, address):
                yield _finding(
                    "container_name_server", fault, "error", snapshot, broker, place, address=address, **words
                )


@rule
def stores_and_ports_of_containers(snapshot: Snapshot) -> Iterator[Finding]:
    brokers = list(_contained(snapshot))
    for at, (broker, contained) in enumerate(brokers):
        container, store = contained.container, contained.store_mount
        meant = [mount for mount in container.mounts if posixpath.basename(mount.target) == "store"]
        is_misread = any(misread.key == "storePathRootDir" for misread in broker.conf.misreads)
        is_sure = container.is_official and "conf" not in broker.unknown and not (contained.unread or is_misread)
        if meant and not store and is_sure:
            words = {"root": contained.store_root, "target": meant[0].target}
            yield _finding("store_not_mounted", "", "warning", snapshot, broker, meant[0].place, **words)
        for _, other in brokers[:at]:
            shared = store and store.source and other.store_mount and other.store_mount.source == store.source
            if store and shared and other.container.runs_beside(container):
                words = {"other": other.container.name, "path": store.source}
                yield _finding("shared_store", "compose", "error", snapshot, broker, store.place, **words)
                break
        later = {one.container.name for _, one in brokers[at:]}
        taken = {
            port.host: (other, port)
            for other in neighbours_of(container, snapshot)
            for port in other.ports
            if port.host and other.name not in later
        }
        for port in container.ports:
            other_service, its = taken.get(port.host or 0, (None, port))
            if other_service and (its.host_ip == port.host_ip or not (its.host_ip and port.host_ip)):
                words = {"other": other_service.name, "port": str(port.host)}
                yield _finding("port_clash", "compose", "error", snapshot, broker, port.place, **words)
                break


@rule
def newer_images(snapshot: Snapshot) -> Iterator[Finding]:
    newer = sorted((pair for pair in _contained(snapshot) if pair[1].container.is_version_5), key=_image)
    for image, pairs in itertools.groupby(newer, key=_image):
        broker, contained = next(pairs)
        yield _finding("version_5", "", "info", snapshot, broker, contained.container.place("image"), image=image)


def _image(pair: tuple[BrokerView, ContainedBroker]) -> str:
    return pair[1].container.label

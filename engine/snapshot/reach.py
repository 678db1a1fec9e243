"""Who can reach a broker in a container, by the address that it advertises. Nothing is looked up or dialled."""

import ipaddress
import re
from enum import StrEnum, auto
from typing import NamedTuple

from engine.conf.hosts import ip_of, is_well_formed
from engine.snapshot.containers import Container, PublishedPort
from engine.snapshot.views import BrokerView, Snapshot

_DOCKER_BRIDGE = ipaddress.ip_network("172.17.0.0/16")


class Obstacle(StrEnum):
    UNSET = auto()  # it advertises the container's own address
    INTERNAL = auto()  # or a name or address of the project's network
    LOOPBACK = auto()
    UNPUBLISHED = auto()
    REMAPPED = auto()  # its port is published under another number
    MISDIRECTED = auto()  # the host's port of that number leads to another port of the container
    LOCAL_ONLY = auto()


class Blocked(NamedTuple):
    obstacle: Obstacle
    host: str
    port: int
    published: PublishedPort | None = None


def neighbours_of(container: Container, snapshot: Snapshot) -> list[Container]:
    return [other for other in snapshot.containers if other is not container and other.runs_beside(container)]


def dependants_of(container: Container, snapshot: Snapshot) -> list[Container]:
    """The other services that are given its name server and are no brokers: proxies, dashboards, applications."""
    others = neighbours_of(container, snapshot)
    names = [re.escape(name) for other in (container, *others) if other.is_name_server for name in other.names]
    brokers = {broker.contained.container.name for broker in snapshot.brokers if broker.contained}
    mention = re.compile(rf"(?<![\w.-])({'|'.join(names)}):\d", re.IGNORECASE)
    return [
        other
        for other in others
        if other.name not in brokers
        and not (other.is_name_server or other.network_mode)
        and (
            other.runs("mqproxy") or (names and mention.search(" ".join([*other.environment.values(), *other.command])))
        )
    ]


def blocked(broker: BrokerView, key: str = "brokerIP1") -> Blocked | None:
    """For brokerIP2, the port is the one that slaves copy from."""
    container = broker.contained.container if broker.contained else None
    if container is None or "conf" in broker.unknown or container.network_mode not in ("", "bridge"):
        return None
    port = int(broker.conf.in_force["listenPort"]) + (key == "brokerIP2")
    if key == "brokerIP2":
        port = broker.conf.profile.own_ha_port(broker.conf.document) or port
    if not broker.conf.line_of(key):
        return Blocked(Obstacle.UNSET, "", port)
    host = broker.conf.in_force[key]
    ip = ip_of(host)
    if not is_well_formed(host) or (ip and ip.is_unspecified):
        return None
    if host.lower() in container.names or (ip and ip in _DOCKER_BRIDGE and ip != _DOCKER_BRIDGE[1]):
        return Blocked(Obstacle.INTERNAL, host, port)
    is_loopback = ip is not None and ip.is_loopback
    same = [one for one in container.ports if one.host == one.container == port]
    if any(is_loopback or not _is_local(one) for one in same) or container.has_unknown_ports:
        return Blocked(Obstacle.LOOPBACK, host, port) if is_loopback else None
    for obstacle, ports in (
        (Obstacle.LOCAL_ONLY, same),
        (Obstacle.MISDIRECTED, [one for one in container.ports if one.host == port]),
        (Obstacle.REMAPPED, [one for one in container.ports if one.container == port]),
    ):
        if ports:
            return Blocked(obstacle, host, port, ports[0])
    if container.is_on_outside_network and not container.ports and not is_loopback:
        return None  # it may have an address of its own there
    return Blocked(Obstacle.UNPUBLISHED, host, port)


def _is_local(port: PublishedPort) -> bool:
    return bool(port.host_ip) and (ip := ip_of(port.host_ip)) is not None and ip.is_loopback

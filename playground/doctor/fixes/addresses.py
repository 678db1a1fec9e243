"""Fixes for an address that does not lead to its broker."""

from engine.cluster import preflight
from engine.conf.hosts import REACHABLE_AT, address_fault, endpoints, ip_of, is_well_formed
from engine.conf.lint_values import meant
from engine.events.nodes import NodeKind
from engine.protocol.reasons import Reason
from engine.runtime.network import canonical
from engine.runtime.node import LOOPBACK
from engine.snapshot.views import BrokerView, ConsumerView, ProducerView, Snapshot
from playground.doctor.fixes.commands import Advance, ControlNode, FixCommand, SetClient, SetConf
from playground.doctor.model import Fix, fix


def reachable_at(broker: BrokerView) -> str:
    return broker.conf.in_force.get(REACHABLE_AT, "")


def vip_address(broker: BrokerView) -> str:
    host, _, port = broker.address.rpartition(":")
    return f"{host}:{int(port) - 2}" if port.isdecimal() else broker.address


def fault_of(broker: BrokerView) -> Reason | None:
    return address_fault(broker.address, reachable_at(broker))


def misses_vip_port(broker: BrokerView, client: ProducerView | ConsumerView) -> bool:
    uses_vip = client.spec is not None and client.spec.settings.vip_channel_enabled
    return uses_vip and not fault_of(broker) and bool(address_fault(vip_address(broker), reachable_at(broker)))


def is_shut_out(client: ProducerView | ConsumerView | None, broker: BrokerView) -> bool:
    return fault_of(broker) is not None or (client is not None and misses_vip_port(broker, client))


def _right_host(broker: BrokerView, key: str) -> str:
    """What the file says or was meant to say, if that would do. Otherwise where the broker can be reached."""
    said, known = broker.conf.says(key), endpoints(reachable_at(broker)) if key == "brokerIP1" else []
    hosts = (said, meant(key, said) or "", said.rpartition(":")[0], *(endpoint.host for endpoint in known))
    usable = (host for host in hosts if host and is_well_formed(host) and not _is_wildcard(host))
    return next((host for host in usable if not known or any(entry.is_at(host) for entry in known)), LOOPBACK)


def _is_wildcard(host: str) -> bool:
    return (ip := ip_of(host)) is not None and ip.is_unspecified


def _free_port(snapshot: Snapshot, broker: BrokerView, host: str) -> int:
    taken = {canonical(server.address) for server in snapshot.name_servers}
    for other in snapshot.brokers:
        at, _, port = canonical(other.address).rpartition(":")
        if other is not broker and port.isdecimal():
            taken |= {f"{at}:{one}" for one in preflight.ports_from(int(port))}
    return preflight.free_port(host, taken, int(broker.conf.says("listenPort")))


def _publishing(broker: BrokerView, address: str) -> list[FixCommand]:
    is_closed = address_fault(address, reachable_at(broker)) is Reason.ADDRESS_PORT_CLOSED
    return [SetConf(broker.name, REACHABLE_AT, f"{reachable_at(broker)},{address}")] if is_closed else []


def open_port(broker: BrokerView, address: str) -> Fix:
    return fix("open_port", _publishing(broker, address), node=broker.name, port=address.rpartition(":")[2])


def advertise(snapshot: Snapshot, broker: BrokerView, key: str = "brokerIP1") -> Fix:
    """Clients have the new address after their next route refresh."""
    if key == "brokerIP1" and fault_of(broker) is Reason.ADDRESS_PORT_CLOSED:
        return open_port(broker, broker.address)
    host = _right_host(broker, key)
    commands: list[FixCommand] = [SetConf(broker.name, key, host)]
    if key == "brokerIP1":
        port = _free_port(snapshot, broker, host)
        commands += [SetConf(broker.name, "listenPort", port)] * (str(port) != broker.conf.says("listenPort"))
        commands += _publishing(broker, f"{host}:{port}")
    if broker.is_up:
        commands += [ControlNode("restart", broker.name), Advance("30s")]
    return fix("advertise", commands, node=broker.name, host=host)


def leave_vip_channel(client: ProducerView | ConsumerView) -> Fix:
    kind = NodeKind.PRODUCER if isinstance(client, ProducerView) else NodeKind.CONSUMER
    return fix("leave_vip_channel", [SetClient(kind, client.name, ("vipChannelEnabled=false",))], client=client.name)

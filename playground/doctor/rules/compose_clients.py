"""A compose project's dashboards and applications, and the name server that they are given."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from engine.snapshot.containers import Container
from engine.snapshot.reach import neighbours_of
from engine.snapshot.views import Snapshot
from playground.doctor.model import Cause, Finding, Severity, finding
from playground.doctor.rules import rule
from playground.doctor.rules.compose import NAME_SERVER_PORT, name_server_fault
from playground.text.words import t

# NAMESRV_ADDR, and RocketMQ's, the dashboard's and Spring's properties, also as Spring reads them from variables.
_GIVEN = re.compile(
    r"""(?:^NAMESRV_ADDR|rocketmq[._](?:config[._])?(?:namesrv[._]?addrs?|name[-_]?server))=["']?([\w.:;-]+)""",
    re.IGNORECASE,
)


def _given(container: Container) -> Iterator[tuple[str, str]]:
    """Each address, with the service's key that has it. A property beats NAMESRV_ADDR."""
    texts = [("command", word) for word in container.command]
    texts += [("environment", f"{name}={value}") for name, value in container.environment.items()]
    found = [(where, match) for where, text in texts for match in _GIVEN.finditer(text)]
    properties = [pair for pair in found if not pair[1][0].upper().startswith("NAMESRV_ADDR")]
    for where, match in properties or (() if "-n" in container.command else found):
        yield from ((where, address) for address in match[1].split(";"))


def unreachable_name_server(
    snapshot: Snapshot, container: Container, given: Iterable[tuple[str, Cause]], right: str, severity: Severity
) -> Iterator[Finding]:
    """For the first such address. Each is given with the place that has it."""
    for address, place in given:
        if fault := name_server_fault(snapshot, container, address):
            at = Cause(t(f"findings.container_name_server.{fault}.evidence"), place.file, place.line)
            words: dict[str, Any] = {"service": container.name, "address": address, "place": at.place, "right": right}
            variant, about = "client_network" if fault == "network" else "client", (container.name,)
            yield finding("container_name_server", severity, about, snapshot, variant=variant, at=at, **words)
            return


@rule
def name_servers_of_other_services(snapshot: Snapshot) -> Iterator[Finding]:
    brokers = [broker.contained.container for broker in snapshot.brokers if broker.contained]
    proxies = [proxy.container for proxy in snapshot.deployed_proxies]
    for container in snapshot.containers:
        server = next((other for other in neighbours_of(container, snapshot) if other.is_name_server), None)
        if server is None or container in brokers or container in proxies:
            continue
        given = ((address, Cause("", *container.place(where))) for where, address in _given(container))
        yield from unreachable_name_server(snapshot, container, given, f"{server.name}:{NAME_SERVER_PORT}", "warning")

"""A real deployment's proxies: their rmq-proxy.json, and what their compose service gives them."""

from collections.abc import Iterator
from typing import Any

from engine.conf.proxy import Mistake
from engine.snapshot.containers import Container
from engine.snapshot.proxies import DeployedProxy, ProxyFileView
from engine.snapshot.reach import neighbours_of
from engine.snapshot.views import Snapshot
from playground.doctor.model import Cause, Finding, Severity, finding
from playground.doctor.rules import rule
from playground.doctor.rules.compose import NAME_SERVER_PORT
from playground.doctor.rules.compose_clients import unreachable_name_server
from playground.doctor.rules.proxies import misread_keys
from playground.text.words import listed, t


def _finding(
    name: str, severity: Severity, snapshot: Snapshot, proxy: DeployedProxy, at: Cause, /, **words: Any
) -> Finding:
    """`name` is RULE or RULE.VARIANT, and `at` the place of the evidence."""
    rule_name, _, variant = name.partition(".")
    service = proxy.container.name if proxy.container else at.file or ""
    file = t("findings.proxy_file.to_mount", path=proxy.path) if proxy.is_stock and proxy.container else at.place
    words = {"service": service, "place": at.place, "file": file} | words
    at = Cause(t(f"findings.{name}.evidence", **words), at.file, at.line, at.key)
    return finding(rule_name, severity, (service,), snapshot, variant=variant, at=at, **words)


def _line_of(key: str, proxy: DeployedProxy, file: ProxyFileView) -> Cause:
    """The image's own file is not at hand, so the service stands for it."""
    if proxy.is_stock and proxy.container:
        return Cause("", *proxy.container.place("command"), key)
    return Cause("", file.name, file.document.line_of(key), key)


@rule
def files_of_proxies(snapshot: Snapshot) -> Iterator[Finding]:
    proxies = snapshot.deployed_proxies
    for file in {proxy.file.name: proxy.file for proxy in proxies if proxy.file}.values():
        yield from misread_keys(file, Mistake.LEFT_OUT, Mistake.LOCAL_MODE)
    for proxy in proxies:
        if mount := proxy.unread:
            at = Cause("", *mount.place)
            yield _finding("proxy_file_unread", "warning", snapshot, proxy, at, path=proxy.path, target=mount.target)


@rule
def clusters_of_proxies(snapshot: Snapshot) -> Iterator[Finding]:
    """In cluster mode a proxy starts by creating a topic on the cluster that its file names (HeartbeatSyncer)."""
    clusters = sorted({broker.cluster for broker in snapshot.brokers})
    is_seen = bool(clusters) and not any("conf" in broker.unknown for broker in snapshot.brokers)
    for proxy in snapshot.deployed_proxies:
        if (file := proxy.file) is None or proxy.mode == "local":
            continue
        conf = file.document.conf
        if proxy.mode != "cluster":
            at = _line_of("proxyMode", proxy, file)
            at = Cause("", *proxy.container.place("command")) if proxy.container and proxy.mode_option else at
            yield _finding("proxy_start_failed.mode", "error", snapshot, proxy, at, mode=proxy.mode)
        elif is_seen and conf.syncer_cluster not in clusters:
            is_apart = conf.syncer_cluster != conf.cluster_name
            key = "heartbeatSyncerTopicClusterName" if is_apart else "rocketMQClusterName"
            severity: Severity = "error" if proxy.container else "warning" if proxy.is_used else "info"
            words = {"key": key, "cluster": conf.syncer_cluster, "names": listed(clusters), "right": clusters[0]}
            yield _finding("proxy_start_failed.cluster", severity, snapshot, proxy, _line_of(key, proxy, file), **words)


@rule
def proxies_in_containers(snapshot: Snapshot) -> Iterator[Finding]:
    for proxy in snapshot.deployed_proxies:
        if container := proxy.container:
            yield from _name_servers(snapshot, proxy, container)
            yield from _port(snapshot, proxy, container)


def _name_servers(snapshot: Snapshot, proxy: DeployedProxy, container: Container) -> Iterator[Finding]:
    """-n beats the file, which beats NAMESRV_ADDR. A broker's conf does not count, even in local mode."""
    given, at = proxy.name_servers, Cause("", *container.place(proxy.name_servers_from or "command"))
    values = proxy.file.document.values if proxy.file else {}
    if values.get("namesrvDomain"):
        return
    if proxy.file and "namesrvAddr" in values and proxy.name_servers_from != "command":
        given, at = str(values["namesrvAddr"]), _line_of("namesrvAddr", proxy, proxy.file)
    server = next((other.name for other in neighbours_of(container, snapshot) if other.is_name_server), "")
    right = f"{server or 'NAMESRV_HOST'}:{NAME_SERVER_PORT}"
    if not given and proxy.file:
        yield _finding("proxy_start_failed.name_server", "error", snapshot, proxy, at, right=right)
    is_a_brokers = any(broker.contained and broker.contained.container is container for broker in snapshot.brokers)
    if not server or (is_a_brokers and given == proxy.name_servers):  # the broker's own rule says it
        return
    addresses = ((address, at) for address in given.split(";"))
    yield from unreachable_name_server(snapshot, container, addresses, right, "error")


def _port(snapshot: Snapshot, proxy: DeployedProxy, container: Container) -> Iterator[Finding]:
    """Routes have the host that the client dialled, but the proxy's own port (RouteActivity)."""
    if proxy.file is None or (conf := proxy.file.document.conf).use_endpoint_port_from_request:
        return
    if proxy.file.document.bad_values.keys() & {"grpcServerPort", "useEndpointPortFromRequest"}:
        return
    published = [port for port in container.ports if port.container == conf.grpc_server_port]
    if published and not any(port.host == port.container for port in published):
        port, file = published[0], proxy.file
        words = {"port": str(port.container), "published": str(port.host or t("findings.compose.any_port"))}
        words |= {} if proxy.is_stock else {"file": file.name}
        yield _finding("proxy_port", "error", snapshot, proxy, Cause("", *port.place), **words)

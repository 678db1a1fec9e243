"""The proxies of a home. They are alike: each is on a machine of its own, and all read one rmq-proxy.json."""

import itertools
from collections.abc import Mapping
from typing import TYPE_CHECKING

import msgspec

from engine.cluster.registry import NodeRegistry
from engine.conf.proxy import FILE_NAME, FIRST_CONTENT, READ_AT_START, ProxyConf, ProxyDocument, Value, as_text, lint
from engine.events.nodes import NodeChange, NodeChanged, NodeKind, StartCause, StartFailed
from engine.events.proxy import ProxyConfChanged
from engine.events.settings import Effect, Fallback, FileUnusable
from engine.home.plan import ProxyPlan
from engine.home.watched import MISSING, WatchedFile
from engine.runtime.loading import on_first_use
from engine.runtime.network import canonical
from engine.runtime.node import LOOPBACK
from engine.runtime.process import NodeState
from engine.runtime.tasks import Future
from engine.snapshot.proxies import FILE, ProxyFileView, ProxyView

with on_first_use():
    from engine.proxy import proxy as server

if TYPE_CHECKING:
    from engine.cluster.cluster import Cluster
    from engine.proxy.proxy import Proxy


class Proxies(NodeRegistry[ProxyPlan, "Proxy"]):
    def __init__(self, cluster: "Cluster") -> None:
        super().__init__(NodeKind.PROXY, cluster.plan.proxies, self._launch_proxy, cluster.events)
        self.cluster = cluster
        self.file = WatchedFile(cluster.home.conf / FILE_NAME, ProxyDocument, ProxyDocument())
        self.failures: dict[str, StartFailed] = {}
        self._file_view = ProxyFileView(self.file.content)
        self.remembered: dict[str, ProxyConf] = {}  # what each is to go on with, after an undo or a load

    def address(self, name: str) -> str:
        """Nowhere, for one that has been removed."""
        if name in self.nodes:
            return self.nodes[name].address
        return f"{self.plans[name].ip}:{self.file.content.conf.grpc_server_port}" if name in self.plans else f"{name}:0"

    def new_plan(self) -> ProxyPlan:
        taken = {plan.ip for plan in self.plans.values()}
        ips = itertools.chain([LOOPBACK], (f"127.1.{n // 250}.{n % 250 + 2}" for n in itertools.count()))
        if not self.file.path.exists():
            self.file.write(self.file.last_good or FIRST_CONTENT)
        self.reload()
        return ProxyPlan(next(ip for ip in ips if ip not in taken))

    def state(self, name: str) -> NodeState:
        return NodeState.FAILED if name in self.failures else super().state(name)

    # Starting

    def start(self, name: str) -> "Proxy":
        """One that cannot start is stopped again, as soon as that is known."""
        if name in self.nodes:
            return self.nodes[name]
        self.failures.pop(name, None)
        is_remembered = name in self.remembered
        self.plans[name].state = NodeState.RUNNING
        proxy = self.nodes[name] = self._launch_proxy(name, self.plans[name])
        if not is_remembered and (failure := self._preflight(proxy)):
            self._fail(failure)
        else:
            proxy.started.watch(lambda start: None if is_remembered and not start.error else self._booted(proxy, start))
        return proxy

    def _launch_proxy(self, name: str, plan: ProxyPlan) -> "Proxy":
        conf = self.remembered.pop(name, None) or self.file.content.conf
        return server.Proxy(name, self.cluster.network, plan.ip, conf, self.cluster.name_server_addresses)

    def _preflight(self, proxy: "Proxy") -> StartFailed | None:
        name, conf = proxy.name, proxy.conf
        if self.file.problem:
            return StartFailed(name, StartCause.PROXY_FILE, f"{FILE}: {self.file.problem}")
        if conf.proxy_mode.upper() not in ("CLUSTER", "LOCAL"):
            message = "try to start grpc server with wrong mode, use 'local' or 'cluster'"
            return StartFailed(name, StartCause.PROXY_VALUE, message, "proxyMode", "cluster")
        if not 0 < conf.grpc_server_port < 65536:
            message = f"port out of range:{conf.grpc_server_port}"
            return StartFailed(name, StartCause.PROXY_VALUE, message, "grpcServerPort", "8081")
        if canonical(proxy.address) in self.cluster.network.listeners:
            message = f"Failed to bind to address {proxy.address}"
            return StartFailed(name, StartCause.PROXY_VALUE, message, "grpcServerPort", "8081")
        return None

    def _booted(self, proxy: "Proxy", start: Future[None]) -> None:
        if start.error is None:
            self._emit(NodeChanged(self.kind, proxy.name, NodeChange.STARTED))
        else:
            self._fail(
                StartFailed(proxy.name, StartCause.PROXY_CLUSTER, str(start.error), hint=proxy.conf.syncer_cluster)
            )

    def _fail(self, failure: StartFailed) -> None:
        self.nodes.pop(failure.node).end()
        self.failures[failure.node] = failure
        self._emit(failure)

    def stop(self, name: str, *, kill: bool = False) -> None:
        self.failures.pop(name, None)
        super().stop(name, kill=kill)

    # The file

    def reload(self) -> None:
        before = self.file.content.conf.values()
        if not self.file.reload() or not self.plans:
            return
        if self.file.problem:
            if self.file.last_good or self.file.problem != MISSING:
                self._emit(FileUnusable(FILE, self.file.problem, Fallback.LAST_GOOD))
            return
        self.cluster.clock.touch()
        after = self.file.content.conf.values()
        for proxy in self.nodes.values():
            kept = {key: value for key, value in proxy.conf.values().items() if key in READ_AT_START}
            proxy.conf = msgspec.convert(after | kept, ProxyConf)
        for name in list(self.failures):  # as for a broker, a change to the file brings another try
            self.start(name)
        for key in [key for key in after if after[key] != before[key]]:
            self._emit(ProxyConfChanged(key, as_text(before[key]), as_text(after[key]), self.effect_of(key)))

    def effect_of(self, key: str) -> Effect:
        says = self.file.content.conf.values().get(key)
        if says is None:
            return Effect.UNMODELLED
        is_in_force = all(proxy.conf.values()[key] == says for proxy in self.nodes.values())
        return Effect.IN_FORCE if is_in_force else Effect.RESTART

    def set(self, values: Mapping[str, Value]) -> None:
        """A file that cannot be read is replaced by the last good one, and kept under removed/."""
        self.reload()
        document = self.file.content
        for key, value in values.items():
            document = document.with_value(key, value)
        if self.file.problem and self.file.data:
            self.cluster.home.set_aside("proxy", [self.file.path])
        self.file.write(document.data)
        self.reload()

    # For a snapshot

    def file_view(self) -> ProxyFileView | None:
        document, problem = self.file.content, self.file.problem
        if (self._file_view.document, self._file_view.problem) != (document, problem):
            self._file_view = ProxyFileView(document, problem, tuple(lint(document)))
        return self._file_view if self.plans else None

    def view(self, name: str) -> ProxyView:
        if (proxy := self.nodes.get(name)) is None:
            return ProxyView(
                name, self.address(name), self.state(name), self.file.content.conf, self.failures.get(name)
            )
        return ProxyView(
            name,
            proxy.address,
            proxy.state,
            proxy.conf,
            clients=tuple(client.channel.peer for client in proxy.clients.by_id.values()),
            routes={topic: entry.value for topic, entry in proxy.metadata.routes.entries.items()},
            types={topic: entry.value for topic, entry in proxy.metadata.types.entries.items()},
            sent=proxy.sent.total,
            delivered=proxy.delivered.total,
            refused=proxy.refusals,
        )

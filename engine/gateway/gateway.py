"""Opens a port for each name server, controller, broker and proxy of a cluster, and keeps up as they come and go."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from engine.cluster.cluster import Cluster
from engine.events.base import Event
from engine.events.external import ConnectionDropped, DropCause, PortMoved
from engine.events.nodes import NodeChange, NodeChanged, NodeKind, PowerLost
from engine.events.settings import ConfChanged
from engine.gateway import descriptors, grpc
from engine.gateway.inbound import Inbound, Refused
from engine.gateway.jump_waiter import JumpWaiter
from engine.gateway.ports import DeadPort, ListeningPort, PortError
from engine.gateway.proxied import AllExternalClients
from engine.gateway.troubles import Troubles
from engine.protocol.record import pack_host
from engine.runtime.driver import Interrupted
from engine.runtime.loading import on_first_use
from engine.runtime.network import canonical
from engine.runtime.node import LOOPBACK
from engine.runtime.tcp import monotonic_time

with on_first_use():
    from engine.gateway import controller

if TYPE_CHECKING:
    from engine.gateway.grpc.connection import GrpcConnection

TICK_SECONDS = 0.5
TICKS_PER_SCAN = 10
STEPS_PER_INPUT = 2000
VIP_OFFSET = 2


class Gateway:
    """`port` is the first name server's; other nodes ask for the port in their address. With 0, any will do."""

    def __init__(self, cluster: Cluster, busy: asyncio.Lock, host: str = LOOPBACK, port: int | None = None) -> None:
        self.cluster = cluster
        self.host = host
        self.port = port
        self.listeners: dict[str, ListeningPort] = {}  # by node name
        self.connections: set[Inbound] = set()
        self.grpc_connections: set[GrpcConnection] = set()
        self.former_ports: dict[str, int] = {}  # to be had again, where clients already know them
        self.on_connect: Callable[[], None] = lambda: None
        self.before_input: Callable[[], None] = lambda: None
        self.troubles = Troubles(cluster)
        self.clients = AllExternalClients(cluster, self.troubles.reported)
        self.jump_waiter = JumpWaiter(cluster)
        self._busy = busy  # held by whoever is running the clock
        self._labels: dict[str, str] = {}  # the address that each listener was opened for
        self._vip_listeners: dict[str, ListeningPort] = {}
        self._dead_port: DeadPort | None = None
        self._descriptors = descriptors.raise_limit()
        self._full = False
        self._changing = asyncio.Lock()
        self._woken = asyncio.Event()
        self._tasks: list[asyncio.Task[None]] = []

    async def open(self, *, insist: bool = False) -> None:
        """A port that is taken is replaced by a free one, or with `insist` raises PortError."""
        try:
            await self.sync(insist=insist)
        except BaseException:
            await self.close()
            raise
        self.cluster.events.listeners.append(self._on_event)
        self._tasks = [asyncio.create_task(work()) for work in (self._follow_changes, self._keep_ticking)]

    async def close(self) -> None:
        with suppress(ValueError):
            self.cluster.events.listeners.remove(self._on_event)
        for task in self._tasks:
            task.cancel()
        for name in list(self.listeners):
            self._remove_listener(name)
        for connection in list(self.connections):
            connection.close()
        for grpc_connection in list(self.grpc_connections):
            grpc_connection.close()
        self.jump_waiter.close()
        if self._dead_port is not None:
            self._dead_port.close()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.sleep(0)  # the transports close their sockets in the next turn

    def addresses(self) -> dict[str, str]:
        return {name: listener.address() for name, listener in self.listeners.items()}

    def name_server_address(self) -> str:
        """What a client's namesrvAddr should be."""
        return ";".join(
            self.listeners[name].address() for name in self.cluster.plan.name_servers if name in self.listeners
        )

    def grpc_address(self) -> str | None:
        """What a gRPC client's endpoints should be."""
        running = (name for name in self.cluster.proxies.nodes if name in self.listeners)
        return next((self.listeners[name].address() for name in running), None)

    def public(self, label: str, reached_at: str, client: str) -> str:
        names = [name for name, address in self._labels.items() if address == canonical(label)]
        running = next(filter(self.cluster.node, names), None)
        address = self.listeners[running or names[0]].address(reached_at) if names else label
        if running and (node := self.cluster.node(running)) and (fault := node.address_fault(label)):
            node.was_missed(client, label, fault)
            self._dead_port = self._dead_port or DeadPort(self.host)
            return f"{address.rpartition(':')[0]}:{self._dead_port.port}"
        return address

    def _is_shut_out(self, name: str, listener: ListeningPort) -> bool:
        """The VIP port, when playground.reachableAt leaves it out."""
        broker = self.cluster.hosts[name].broker if listener is self._vip_listeners.get(name) else None
        return broker is not None and broker.address_fault(broker.conf.vip_address) is not None

    # Ports

    async def sync(self, *, insist: bool = False) -> None:
        """Once it returns, exactly the nodes that are up take connections."""
        async with self._changing:
            self._assign(insist)
            for connection in [it for it in self.grpc_connections if not it.proxy.alive]:
                connection.close()
            for name, listener in [*self.listeners.items(), *self._vip_listeners.items()]:
                is_current = listener in (self.listeners.get(name), self._vip_listeners.get(name))
                if self.cluster.node(name) is None or not is_current or self._is_shut_out(name, listener):
                    listener.close()
                else:
                    await listener.open(partial(self._accept, name))

    def _assign(self, insist: bool = False) -> None:
        cluster = self.cluster
        labels = {name: canonical(plan.address) for name, plan in cluster.plan.name_servers.items()}
        labels |= {name: canonical(host.conf().address) for name, host in cluster.hosts.items()}
        labels |= {name: canonical(node.conf.address) for name, node in cluster.controllers.nodes.items()}
        labels |= {
            name: self._labels[name] for name in cluster.controllers.plans.keys() & self._labels.keys() - labels.keys()
        }
        labels |= {name: cluster.proxies.address(name) for name in cluster.proxies.plans if grpc.is_installed()}
        for name in [name for name, label in self._labels.items() if labels.get(name) != label]:
            self._remove_listener(name)
        # Of several brokers with one listenPort, the one on this machine's address has first claim.
        for name in sorted(
            labels, key=lambda name: name in cluster.hosts and not labels[name].startswith(LOOPBACK + ":")
        ):
            if name not in cluster.plan.name_servers and cluster.node(name) is None:
                continue
            if name not in self.listeners:
                self._add_listener(name, labels[name], insist)
            if cluster.node(name) is not None:
                self.listeners[name].reserve()
            address = self.listeners[name].address()
            cluster.network.aliases[address] = labels[name]
            if name in cluster.hosts and (broker := cluster.hosts[name].broker):
                broker.store_host = pack_host(address)  # clients dial the address in a message's id

    def _add_listener(self, name: str, label: str, insist: bool) -> None:
        wanted = int(label.rpartition(":")[2])
        if self.port == 0 or (self.port and name == next(iter(self.cluster.plan.name_servers), None)):
            wanted = self.port
        wanted = self.former_ports.get(name, wanted)
        if any(listener.port == wanted for listener in self.listeners.values()):
            wanted = 0  # its conf was written for a machine of its own
        try:
            listener = ListeningPort(self.host, wanted)
        except (OSError, OverflowError) as error:
            failure = PortError(name, f"{self.host}:{wanted}", getattr(error, "strerror", None) or str(error))
            if insist:
                raise failure from None
            try:
                listener = ListeningPort(self.host, 0)
            except OSError:
                raise failure from None
            self.cluster.events.emit(PortMoved(name, wanted, listener.address()))
        self.listeners[name], self._labels[name] = listener, label
        if name in self.cluster.hosts and listener.port == wanted:
            with suppress(OSError):  # only old clients use it
                self._vip_listeners[name] = ListeningPort(self.host, wanted - VIP_OFFSET)

    def _remove_listener(self, name: str) -> None:
        self.cluster.network.aliases.pop(self.listeners[name].address(), None)
        del self._labels[name]
        for listeners in (self.listeners, self._vip_listeners):
            if name in listeners:
                listeners.pop(name).close()

    def _on_event(self, event: Event) -> None:
        if isinstance(event, NodeChanged | PowerLost | ConfChanged):
            if isinstance(event, NodeChanged) and (event.kind, event.change) == (NodeKind.BROKER, NodeChange.STARTED):
                with suppress(PortError, OSError):
                    self._assign()  # now, before it is in any route or stores any message
            self._woken.set()

    def _accept(self, name: str) -> asyncio.Protocol:
        self.on_connect()
        node = self.cluster.node(name)
        most = descriptors.most_connections(self._descriptors, len(self.listeners))
        was_full, self._full = self._full, len(self.connections) + len(self.grpc_connections) >= most
        if self._full and not was_full:
            self.cluster.events.emit(ConnectionDropped(name, "", DropCause.TOO_MANY, str(most)))
        if node is None or self._full:
            return Refused()
        if proxy := self.cluster.proxies.nodes.get(name):
            from engine.gateway.grpc.connection import GrpcConnection  # it needs the extra

            return GrpcConnection(proxy, self)
        return (controller.ControllerInbound if name in self.cluster.controllers.nodes else Inbound)(node, self)

    # Running the cluster, also while its clock is paused

    def settle(self) -> None:
        if not self.cluster.clock.drain(STEPS_PER_INPUT):
            self._woken.set()

    async def _follow_changes(self) -> None:
        while await self._woken.wait():
            self._woken.clear()
            with suppress(PortError, OSError):  # out of descriptors: the next change brings another try
                await self.sync()
            if self.cluster.clock.ready or self.cluster.clock.async_jobs:
                async with self._busy:
                    with suppress(Interrupted):
                        await self.cluster.driver.settle()

    async def _keep_ticking(self) -> None:
        """The timeouts that concern outside peers run on wall time, so a paused clock does not hold them up."""
        turn = 0
        while True:
            await asyncio.sleep(TICK_SECONDS)
            self.troubles.tick(monotonic_time())
            if not self.connections:
                continue
            turn += 1
            self.clients.ask_for_holdings()
            if turn % TICKS_PER_SCAN == 0:
                for node in {connection.node for connection in self.connections if connection.node.running}:
                    node.expire_calls()
                    if node.name in self.cluster.hosts and (broker := self.cluster.hosts[node.name].broker):
                        broker.pulls.release_expired()
                        broker.members.scan()
                for connection in list(self.connections):
                    connection.close_if_idle()
            self.settle()

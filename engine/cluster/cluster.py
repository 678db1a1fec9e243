"""Everything in a home, running on one clock and one network."""

import itertools
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from engine.broker.deliveries import Deliveries
from engine.client.admin import Admin
from engine.client.consumer import Consumer
from engine.client.ledger import ConsumerTally, Ledger
from engine.client.producer import Producer, ProducerTally
from engine.client.proxy_consumer import ProxyConsumer
from engine.client.proxy_producer import ProxyProducer
from engine.cluster import memory, preflight
from engine.cluster.controllers import Controllers
from engine.cluster.counting import DeliveryCounter
from engine.cluster.host import Host
from engine.cluster.proxies import Proxies
from engine.cluster.registry import NodeRegistry
from engine.cluster.running import RunningCluster, restore_running
from engine.conf import acl
from engine.conf.versions import PROFILES
from engine.events.base import Event
from engine.events.consuming import Rebalanced
from engine.events.controller import RoleTaken, SyncStateChanged
from engine.events.nodes import BrokerRegistered, NodeChange, NodeChanged, NodeKind, StartCause, StartFailed
from engine.events.settings import Fallback, FileUnusable
from engine.events.storage import ReplicaChanged
from engine.home.folder import HISTORY, PLAN, History, Home
from engine.home.names import EDITABLE
from engine.home.past_events import restore_events, store_events
from engine.home.plan import ADMIN, NODE_NAME, BrokerPlan, ConsumerPlan, NameServerPlan, Plan, ProducerPlan
from engine.home.watched import MISSING, WatchedFile, save_edited
from engine.namesrv.server import NameServer
from engine.protocol.errors import MqError
from engine.protocol.reasons import Reason
from engine.protocol.signing import Credentials
from engine.runtime.driver import Driver
from engine.runtime.event_log import EventLog
from engine.runtime.network import Network
from engine.runtime.node import LOOPBACK, Node
from engine.runtime.process import NodeState
from engine.runtime.scheduler import Scheduler
from engine.store.files import OpenFiles, StartError

UNWRITTEN_INTERVAL = 600_000  # between two events about one file that cannot be written
LONGEST_ELECTION = 15_000
LONGEST_LEAP = 50 * 365 * 86_400_000  # a record from further in the future has a damaged timestamp


class Cluster:
    def __init__(self, home: Home, plan: Plan) -> None:
        self.home = home
        self.plan = plan
        self.history = home.read_history()
        self.clock = Scheduler(plan.clock, plan.utc_offset_minutes * 60_000)
        self.driver = Driver(self.clock)
        self.events = EventLog(self.clock)
        self.deliveries = self.history.deliveries or Deliveries(is_whole=not self.history.consumers)
        self.history.deliveries = self.deliveries
        self.events.listeners.append(DeliveryCounter(self.deliveries, plan, self.events).count)
        self.network = Network(self.clock, self.events, plan.seed)
        self.files = OpenFiles()
        self.files.on_unwritten = self._unwritten
        self._next_unwritten_event: dict[Path, int] = {}
        self.acl = WatchedFile(home.conf / acl.FILE_NAME, acl.parse_acl, acl.Acl())
        self.hosts: dict[str, Host] = {}
        self.name_servers = NodeRegistry(NodeKind.NAMESRV, plan.name_servers, self._launch_name_server, self.events)
        self.producers = NodeRegistry(NodeKind.PRODUCER, plan.producers, self._launch_producer, self.events)
        self.consumers = NodeRegistry(NodeKind.CONSUMER, plan.consumers, self._launch_consumer, self.events)
        self.proxies = Proxies(self)
        self.controllers = Controllers(self)
        self._before_brokers: list[NodeRegistry[Any, Any]] = [self.name_servers, self.controllers]  # as they start
        self._after_brokers: list[NodeRegistry[Any, Any]] = [self.proxies, self.producers, self.consumers]
        self.registries = self._before_brokers + self._after_brokers
        self.admin = Admin(ADMIN, self.network, self.name_server_addresses)
        self.login: Credentials | None = None  # whom mqadmin has been told to sign as
        self._stopped = False
        self._refused: set[str] = set()

    def name_server_addresses(self) -> list[str]:
        return [plan.address for plan in self.plan.name_servers.values()]

    def _launch_name_server(self, name: str, plan: NameServerPlan) -> NameServer:
        return NameServer(name, self.network, plan.address, PROFILES[self.plan.rocketmq])

    def _launch_producer(self, name: str, plan: ProducerPlan) -> Producer:
        tally = self.history.producers.setdefault(name, ProducerTally())
        if plan.spec.proxy:
            return ProxyProducer(name, self.network, partial(self.proxies.address, plan.spec.proxy), plan.spec, tally)
        return Producer(name, self.network, self.name_server_addresses, plan.spec, tally)

    def _launch_consumer(self, name: str, plan: ConsumerPlan) -> Consumer:
        tally = self.history.consumers.setdefault(name, ConsumerTally())
        # The members of a clustered group are one application. Broadcasting members each are their own.
        application = f"@{name}" if plan.spec.broadcasting else plan.spec.group
        ledger = self.history.ledgers.setdefault(application, Ledger())
        if plan.spec.proxy:
            proxy = partial(self.proxies.address, plan.spec.proxy)
            return ProxyConsumer(name, self.network, proxy, plan.spec, tally, ledger)
        consumer = Consumer(name, self.network, self.name_server_addresses, plan.spec, tally, ledger)
        consumer.started.watch(lambda start: self._consumer_started(name, start.error))
        return consumer

    def _consumer_started(self, name: str, error: Exception | None) -> None:
        if error is not None:
            with self.events.muted(NodeChanged):
                self.consumers.stop(name, kill=True)
            reason = error.reason if isinstance(error, MqError) else Reason.OTHER
            self.events.emit(StartFailed(name, StartCause.CONSUMER, str(error), reason=reason))

    def names(self) -> list[str]:
        return [*self.hosts, *(name for registry in self.registries for name in registry.plans), ADMIN]

    def node(self, name: str) -> Node | None:
        """The running or frozen process of that name."""
        if name in self.hosts:
            return self.hosts[name].broker
        return next((registry.nodes[name] for registry in self.registries if name in registry.nodes), None)

    def addresses_in_use(self) -> set[str]:
        """Those of stopped nodes too."""
        return {at for host in self.hosts.values() for at in preflight.addresses_of(host.conf())} | {
            *self.name_server_addresses(),
            *map(self.proxies.address, self.proxies.plans),
            *self.controllers.addresses(),
        }

    # Files

    def conf_files(self) -> list[WatchedFile[Any]]:
        return [self.acl, self.proxies.file, self.controllers.file, *(host.file for host in self.hosts.values())]

    def reload(self) -> None:
        """Takes up whatever has changed on disk."""
        self._reload_acl()
        self.proxies.reload()
        self.controllers.reload()
        for host in self.hosts.values():
            host.reload()
            host.reload_tables()
        for host in self.discover():
            host.start()

    def _reload_acl(self) -> None:
        if self.acl.reload() and self.acl.problem and (self.acl.last_good or self.acl.problem != MISSING):
            self.events.emit(FileUnusable(f"conf/{acl.FILE_NAME}", self.acl.problem, Fallback.LAST_GOOD))
        self.clock.touch()

    def _unwritten(self, path: Path, error: OSError) -> None:
        if self._next_unwritten_event.get(path, 0) <= self.clock.now:
            self._next_unwritten_event[path] = self.clock.now + UNWRITTEN_INTERVAL
            name = path.relative_to(self.home.path).as_posix()
            self.events.emit(FileUnusable(name, error.strerror or str(error), Fallback.UNWRITTEN))

    def undiscovered(self) -> list[Path]:
        """The conf files that the next reload will make brokers of."""
        paths, names = sorted(self.home.conf.glob("*.conf")), self.names()
        return [path for path in paths if path.stem not in names and NODE_NAME.fullmatch(path.stem) and path.is_file()]

    def discover(self, remembered: memory.Memory | None = None) -> Iterator[Host]:
        """A host for each conf file that has none yet."""
        for path in sorted(self.home.conf.glob("*.conf")):
            name = path.stem
            if name in self.hosts or name.startswith((".", "#")) or not path.is_file():
                continue
            if name in self.names() or not NODE_NAME.fullmatch(name):
                if name not in self._refused:
                    self._refused.add(name)
                    self.events.emit(FileUnusable(f"conf/{path.name}", "name", Fallback.SKIPPED))
                continue
            taken, known = self.addresses_in_use(), name in self.plan.brokers
            host = self.hosts[name] = Host(name, self, self.plan.brokers.setdefault(name, BrokerPlan()))
            if not known and not host.file.content.values.keys() & {"brokerIP1", "listenPort"}:
                # A conf that names neither was written for a machine of its own, so it gets one.
                ips = itertools.chain([LOOPBACK], (f"127.0.{n // 250}.{n % 250 + 2}" for n in itertools.count()))
                host.plan.ip = next(ip for ip in ips if f"{ip}:10911" not in taken)
            if remembered is not None and host.plan.state is not NodeState.STOPPED:
                host.memory = remembered.brokers.get(name)
            yield host

    async def remove_host(self, name: str) -> str:
        """Returns where its conf and store were moved to."""
        host = self.hosts[name]
        host.stop()
        await host.close_files()
        folder = self.home.set_aside(name, [host.file.path, host.root])
        del self.hosts[name], self.plan.brokers[name]
        self.plan.stalls.pop(name, None)
        self.events.emit(NodeChanged(NodeKind.BROKER, name, NodeChange.REMOVED))
        return folder

    # Opening and closing

    async def resume(self) -> None:
        """Goes on from where memory.json says, or else starts whatever was running."""
        restore_events(self.history, self.events)
        self._reload_acl()
        self.proxies.file.reload()
        self.controllers.file.reload()
        self.controllers.discover()
        if problem := self.home.history_problem:
            self.home.history_problem = ""
            self.events.emit(FileUnusable(HISTORY, problem, Fallback.SKIPPED))
        remembered, running = self._read_memory()
        await (self._start_anew(remembered) if running is None else self._go_on(remembered, running))

    def _states(self) -> dict[str, NodeState]:
        states = {name: plan.state for registry in self.registries for name, plan in registry.plans.items()}
        return states | {name: host.plan.state for name, host in self.hosts.items()}

    async def _go_on(self, remembered: memory.Memory, running: RunningCluster) -> None:
        self.clock.uptime, self.clock.skipped, self.login = running.uptime, running.skipped, remembered.login
        self.proxies.remembered = {name: proxy.conf for name, proxy in running.proxies.items()}
        self.controllers.remembered = running.controller_conf
        hosts = list(self.discover(remembered))
        states = self._states()
        with self.events.muted(Event):
            for host in hosts:
                if host.name in running.brokers:
                    host.start()
                else:
                    host.memory = None
                    with suppress(StartError):
                        host.open_files()
            for registry in self.registries:
                for name in filter(running.nodes.__contains__, registry.plans):
                    registry.start(name)
        restore_running(self, running)
        self._restore_faults(states, remembered)
        await self.driver.settle()

    async def _start_anew(self, remembered: memory.Memory) -> None:
        """In the order that lets each node find the last."""
        for host in list(self.discover(remembered)):
            with suppress(StartError):  # `start` reports it
                store = host.open_files()[0]
                if self.clock.now < store.last_stored < self.clock.now + LONGEST_LEAP:  # after a crash
                    self.clock.now = store.last_stored
        states = self._states()
        awake = [name for name, state in states.items() if state is not NodeState.STOPPED]
        masters = self.controllers.renew_masters(awake)
        hosts = [self.hosts[name] for name in awake if name in self.hosts]
        hosts.sort(key=lambda host: host.role.is_slave and host.name not in masters)
        with self.events.muted(NodeChanged, BrokerRegistered, Rebalanced, ReplicaChanged, RoleTaken, SyncStateChanged):
            for registry in self._before_brokers:
                for name in filter(registry.plans.__contains__, awake):
                    registry.start(name)
            for host in hosts:
                host.start()
                await self.driver.settle()
            self._restore_faults_among({host.name: states[host.name] for host in hosts if host.elects})
            await self.await_masters(hosts)
            for registry in self._after_brokers:
                for name in filter(registry.plans.__contains__, awake):
                    if isinstance(client := registry.start(name), Producer):
                        remembered.restore_routes(client)
                    await self.driver.settle()
        self._restore_faults(states, remembered)

    async def await_masters(self, hosts: Sequence[Host]) -> None:
        """Lets the clock run until these brokers have held their elections, or for as long as that may take."""
        electing = [host.broker for host in hosts if host.broker and host.broker.running and host.elects]

        def is_over() -> bool:
            masters = (broker for broker in electing if broker.role.is_master and broker.replication.is_settled)
            return {broker.conf.broker_name for broker in masters} == {broker.conf.broker_name for broker in electing}

        if electing:
            await self.driver.run(self.clock.now + LONGEST_ELECTION, is_over)

    def _restore_faults_among(self, states: dict[str, NodeState]) -> None:
        for link in self.plan.links:
            if {*link.between} <= states.keys():
                self.network.set_link(link)
        for name, state in states.items():
            if state is NodeState.FROZEN and (node := self.node(name)):
                node.freeze()

    def _restore_faults(self, states: dict[str, NodeState], remembered: memory.Memory) -> None:
        for link in self.plan.links:
            self.network.set_link(link)
        self._restore_faults_among(states)
        for edit in remembered.edits:
            self._restore_edit(edit)
        (self.home.path / memory.FILE_NAME).unlink(missing_ok=True)

    def _restore_edit(self, edit: memory.Edit) -> None:
        if not EDITABLE.fullmatch(edit.name):
            return
        path = self.home.path / edit.name
        if edit.data is None:
            path.unlink(missing_ok=True)
        else:
            save_edited(path, edit.data)
        if edit.is_noticed:
            with self.events.muted(Event):
                for file in self.conf_files():
                    if file.path == path:
                        file.reload()
                if host := self.hosts.get(path.parts[-3]):
                    host.reload_tables()

    def _read_memory(self) -> tuple[memory.Memory, RunningCluster | None]:
        try:
            remembered = msgspec.json.decode((self.home.path / memory.FILE_NAME).read_bytes(), type=memory.Memory)
            return remembered, remembered.running_cluster()
        except (OSError, ValueError):
            return memory.Memory(), None

    def current_plan(self) -> Plan:
        plan = self.plan
        plan.clock = self.clock.now
        plan.links = list(self.network.links.values())
        plan.stalls = {name: date for name, date in plan.stalls.items() if date > plan.clock}
        plans = [(name, node_plan) for registry in self.registries for name, node_plan in registry.plans.items()]
        for name, node_plan in [*plans, *plan.brokers.items()]:
            if node := self.node(name):
                node_plan.state = NodeState.RUNNING if node.running else NodeState.FROZEN
        return plan

    def save(self) -> None:
        with self.files.postponing(self.home.path / PLAN):
            self.home.write_plan(self.current_plan())
        for host in self.hosts.values():
            host.tables.retry()

    def save_history(self) -> None:
        with self.files.postponing(self.home.path / HISTORY):
            self.home.write_history(self.current_history())

    def current_history(self) -> History:
        store_events(self.history, self.events)
        return self.history

    async def abandon(self, valid_to: Mapping[str, int]) -> None:
        """Lets go of files that are about to be replaced. Each index keeps what `valid_to` says will still be true."""
        self._stopped = True
        for name, host in self.hosts.items():
            if host.index is not None:
                await host.index.forget_from(valid_to.get(name, 0))
            await host.close_files()

    async def stop(self) -> None:
        """Stops everything cleanly, and remembers it as it was. `files.last_error` tells if the disk refused."""
        if self._stopped:
            return
        self._stopped, self.files.last_error, self.driver.interrupted = True, None, False
        try:
            self.save()
            self.network.links.clear()
            for consumer in self.consumers.nodes.values():
                consumer.offsets.save_all()
                consumer.end()
            self.save_history()
            for producer in self.producers.nodes.values():
                producer.end()
            for host in self.hosts.values():
                if host.broker is not None:
                    host.broker.thaw()
            await self.driver.settle()
            for host in self.hosts.values():
                if host.broker is not None:
                    host.broker.shut_down()
                if host.index is not None:
                    await host.index.catch_up()
        finally:
            for host in self.hosts.values():
                await host.close_files()

"""One broker's machine: its conf file and its store, which are there whether or not the broker runs."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from engine.broker.broker import Broker, BrokerEnvironment
from engine.broker.replication.choice import role_at_start, strategy_for
from engine.broker.replication.status import ReplicaStatus, Role
from engine.cluster import preflight
from engine.cluster.effects import effect_of
from engine.cluster.memory import BrokerMemory
from engine.conf.document import ConfDocument, as_typed
from engine.conf.keys import parse_delay_levels, taken_from
from engine.conf.settings import BrokerConf, typed, with_defaults
from engine.conf.versions import Profile, profile_of
from engine.events.busy import DiskStalled
from engine.events.nodes import NodeChange, NodeChanged, NodeKind, PowerLost, StartCause, StartFailed
from engine.events.settings import ConfChanged, Fallback, FileUnusable, TableEdited
from engine.events.storage import StoreRepaired
from engine.home.plan import LAST_DATE, BrokerPlan
from engine.home.watched import EMPTY, MISSING, WatchedFile
from engine.protocol.errors import Malformed
from engine.runtime.process import NodeState
from engine.store.commitlog import Damage
from engine.store.files import StartError
from engine.store.index import Index
from engine.store.recovery import keep_copy, open_store
from engine.store.store import Store
from engine.store.tables import Tables

if TYPE_CHECKING:
    from engine.cluster.cluster import Cluster


class Host:
    def __init__(self, name: str, cluster: "Cluster", plan: BrokerPlan) -> None:
        self.name = name
        self.cluster = cluster
        self.plan = plan
        self.emit = cluster.events.emit
        self.file = WatchedFile(cluster.home.conf / f"{name}.conf", ConfDocument, ConfDocument(b""))
        self.root = cluster.home.stores / name
        self.tables = Tables(self.root, self.cluster.files)
        self.store: Store | None = None
        self.index: Index | None = None
        self.broker: Broker | None = None  # while it is running or frozen
        self.failure: StartFailed | None = None
        self.memory: BrokerMemory | None = None  # from a save, until the broker has started
        self.file.reload()

    @property
    def state(self) -> NodeState:
        return self.broker.state if self.broker else NodeState.FAILED if self.failure else NodeState.STOPPED

    def profile(self, document: ConfDocument | None = None) -> Profile:
        """Of a broker that started now, from its file or from this one."""
        return profile_of((document or self.file.content).values, self.cluster.plan.rocketmq)

    def values(self) -> dict[str, str]:
        """What a broker that started now would take from the file."""
        values = taken_from(self.memory.in_force) if self.memory else self.profile().values(self.file.content)
        return with_defaults(values, self.name, self.plan.ip, self.cluster.plan.rocketmq)

    def conf(self) -> BrokerConf:
        return self.broker.conf if self.broker else typed(self.values())

    @property
    def role(self) -> Role:
        return self.broker.role if self.broker else role_at_start(self.conf())

    @property
    def elects(self) -> bool:
        return strategy_for(self.conf()).ELECTS

    def replica_status(self) -> ReplicaStatus:
        conf = self.conf()
        return self.broker.replication.status() if self.broker else strategy_for(conf).status_at_rest(conf, self.store)

    # Starting and stopping

    def open_files(self) -> tuple[Store, Index]:
        """Reads the tables and recovers the store. Raises StartError."""
        conf = self.conf()
        preflight.check_conf(conf)
        try:
            for table in self.tables.all:
                table.load()
                if table.problem:
                    self.emit(FileUnusable(f"store/{self.name}/config/{table.path.name}", table.problem, Fallback.BAK))
            store, repairs = open_store(
                self.root,
                conf.mapped_file_size_commit_log,
                conf.mapped_file_size_consume_queue,
                parse_delay_levels(conf.message_delay_level) or (),
                self.cluster.files,
                conf.ledger_member,
                holds_back=conf.enable_controller_mode,
            )
        except OSError as error:
            raise StartError(StartCause.STORE, str(error)) from None
        for repair in repairs:
            self.emit(StoreRepaired(self.name, *repair))
        self.store, self.index = store, self.index or Index(store)
        self.index.follow(store)
        store.log.on_damage = partial(self._found_damage, store)
        return store, self.index

    def _found_damage(self, store: Store, damage: Damage) -> None:
        with store.files.postponing(self.root / "damaged"):
            if repair := keep_copy(store, damage):
                self.emit(StoreRepaired(self.name, *repair))

    def start(self) -> None:
        """A failure is kept in `failure`, and the next change to the conf file brings another try."""
        if self.broker is not None:
            return
        cluster = self.cluster
        self.plan.state, self.failure = NodeState.RUNNING, None
        try:
            if not self.file.last_good:
                raise StartError(StartCause.CONF, self.file.problem)
            conf = self.conf()
            preflight.check_conf(conf)
            running = {name: host.broker.conf for name, host in cluster.hosts.items() if host.broker}
            preflight.check_neighbours(conf, running, cluster.network.listeners)
            environment = BrokerEnvironment(
                *self.open_files(),
                self.tables,
                cluster.name_server_addresses,
                lambda: cluster.acl.content,
                self.set,
                cluster.deliveries,
            )
            self.broker = Broker(self.name, cluster.network, self.values(), environment)
            if self.stall_left():
                self.broker.disk.stall_until(cluster.plan.stalls[self.name])
            if self.memory is not None:
                self.memory.restore(self.broker)
        except StartError as error:
            self.failure = StartFailed(self.name, error.cause, error.message, error.key, error.hint)
        except OSError as error:
            self.failure = StartFailed(self.name, StartCause.STORE, str(error))
        self.memory = None
        self.emit(self.failure or NodeChanged(NodeKind.BROKER, self.name, NodeChange.STARTED))

    def stop(self) -> None:
        if self.broker is not None and not self.broker.running:
            return self.kill()  # a frozen process cannot run its shutdown hook
        if broker := self._take_broker():
            self.emit(NodeChanged(NodeKind.BROKER, self.name, NodeChange.STOPPED))
            broker.shut_down()

    def kill(self) -> None:
        """kill -9. What was written is safe in the operating system's cache; what was only in memory is not."""
        if broker := self._take_broker():
            self.emit(NodeChanged(NodeKind.BROKER, self.name, NodeChange.KILLED))
            broker.end()
            broker.store.flush_queues()

    def power_cut(self) -> int:
        """The cache goes too, and with it whatever had not been flushed. Returns how many messages that was."""
        lost = 0
        if broker := self._take_broker():
            broker.end(power_cut=True)
            store = broker.store
            lost = sum(1 for _ in store.log.records(store.flushed))
            size, is_copied = store.log.end - store.flushed, broker.replication.ELECTS
            self.emit(PowerLost(self.name, broker.conf.flush_disk_type, lost, size, is_copied))
            store.cut(max(store.flushed, store.log.start))
            broker.environment.index.follow(store)
        return lost

    def stall(self, span: int) -> None:
        """The disk is the machine's, so a stall outlasts a restart. A span of 0 ends one."""
        until = self.cluster.plan.stalls[self.name] = min(self.cluster.clock.now + span, LAST_DATE)
        if span:
            self.emit(DiskStalled(self.name, span, self.conf().flush_disk_type))
        if self.broker is not None and (span or self.broker.disk.stall):
            self.broker.disk.stall_until(until)

    def stall_left(self) -> int:
        return max(self.cluster.plan.stalls.get(self.name, 0) - self.cluster.clock.now, 0)

    def _take_broker(self) -> Broker | None:
        broker, self.broker, self.failure = self.broker, None, None
        self.plan.state = NodeState.STOPPED
        return broker

    async def close_files(self) -> None:
        self.tables.retry()
        if self.index is not None:
            await self.index.close()
        self.cluster.files.close(self.root)
        self.store = self.index = None
        self.tables = Tables(self.root, self.cluster.files)

    # Files

    def set(self, values: Mapping[str, str]) -> None:
        document = self.editable()
        for key, value in values.items():
            document = document.with_value(key, value)
        self.rewrite(document)

    def editable(self) -> ConfDocument:
        """The file as it is now. One that cannot be read is never written over."""
        self.reload()
        if self.file.problem not in ("", MISSING, EMPTY):
            raise Malformed(f"conf/{self.file.path.name}: {self.file.problem}")
        return self.file.content

    def rewrite(self, document: ConfDocument) -> None:
        self.file.write(document.data or b"\n")
        self.reload()

    def reload(self) -> None:
        """Takes up changes to the conf file, as updateBrokerConfig would."""
        old = self.file.content.texts
        if not self.file.reload():
            return
        if self.file.problem:
            return self.emit(FileUnusable(f"conf/{self.file.path.name}", self.file.problem, Fallback.LAST_GOOD))
        after, values = self.file.content, self.values()
        new = after.texts
        changed = [key for key in old | new if old.get(key) != new.get(key)]
        if self.broker is not None:
            # A line that does not parse changes nothing. A line that is gone brings back the default.
            taken = [
                key for key in changed if key in values and (key in self.profile().values(after) or key not in new)
            ]
            self.broker.configuration.update({key: values[key] for key in taken})
        for key in changed:
            was, now = (None if text is None else as_typed(text) for text in (old.get(key), new.get(key)))
            self.emit(ConfChanged(self.name, as_typed(key), was, now, effect_of(self, key)))
        if self.failure is not None:
            self.start()

    def reload_tables(self) -> None:
        """Notices edits. Only a start reads them into a broker."""
        for table in self.tables.all:
            if self.store is not None and table.changed_outside():
                try:
                    table.load()
                except StartError as error:
                    table.problem = table.problem or error.message
                path = f"store/{self.name}/config/{table.path.name}"
                edited = TableEdited(self.name, path, self.broker is not None)
                self.emit(FileUnusable(path, table.problem, Fallback.BAK) if table.problem else edited)

"""A home's controller. It has one while it has conf/controller.properties, and only then loads the code for it."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.cluster.registry import NodeRegistry
from engine.conf.controller import DEFAULTS, FILE_NAME, LIVE_KEYS, ControllerConf, taken_as
from engine.conf.document import ConfDocument, as_typed
from engine.events.controller import ControllerConfChanged
from engine.events.nodes import NodeKind, StartCause, StartFailed
from engine.events.settings import Effect, Fallback, FileUnusable
from engine.events.storage import ReplicaState
from engine.home.plan import CONTROLLER, ControllerPlan
from engine.home.watched import EMPTY, MISSING, WatchedFile
from engine.protocol.errors import Malformed
from engine.runtime.loading import on_first_use
from engine.runtime.network import canonical
from engine.runtime.process import NodeState
from engine.snapshot.controllers import FILE, ControllerView, LogMismatch, MemberView, ReplicaSetView
from engine.store.files import StartError

with on_first_use():
    from engine.controller import server, state

if TYPE_CHECKING:
    from engine.cluster.cluster import Cluster
    from engine.controller.server import Controller
    from engine.controller.state import ControllerState


class Controllers(NodeRegistry[ControllerPlan, "Controller"]):
    def __init__(self, cluster: "Cluster") -> None:
        super().__init__(NodeKind.CONTROLLER, cluster.plan.controllers, self._launch_controller, cluster.events)
        self.cluster = cluster
        self.file = WatchedFile(cluster.home.conf / FILE_NAME, ConfDocument, ConfDocument(b""))
        self.root = cluster.home.stores / CONTROLLER
        self.failure: StartFailed | None = None
        self.remembered: ControllerConf | None = None  # what it is to go on with, after an undo or a load
        self._state: ControllerState | None = None

    def conf(self) -> ControllerConf:
        node = self.nodes.get(CONTROLLER)
        return node.conf if node else self.remembered or ControllerConf().with_values(self.file.content.texts)

    def addresses(self) -> set[str]:
        return {canonical(address) for address in self.conf().peers.values()} if self.plans else set()

    def name_server(self) -> str:
        """The one whose process it shares, with enableControllerInNamesrv: that of its listenPort, or the first."""
        if not self.plans or not (conf := self.conf()).enable_controller_in_namesrv:
            return ""
        servers = self.cluster.plan.name_servers
        return min(servers, key=lambda name: not servers[name].address.endswith(f":{conf.listen_port}"), default="")

    def state(self, name: str) -> NodeState:
        return NodeState.FAILED if self.failure else super().state(name)

    # Starting

    def stored_state(self) -> "ControllerState":
        """Raises StartError."""
        self._state = self._state or state.ControllerState(self.root, self.cluster.files)
        return self._state

    def _launch_controller(self, name: str, plan: ControllerPlan) -> "Controller":
        return server.Controller(name, self.cluster.network, self.conf(), self.stored_state(), self.set)

    def start(self, name: str) -> "Controller | None":  # type: ignore[override]
        """A failure is kept in `failure`, and the next change to the conf file brings another try."""
        if name not in self.nodes:
            self.plans[name].state, self.failure, self._state = NodeState.RUNNING, None, None
            try:
                self._preflight()
                super().start(name)
            except StartError as error:
                self.failure = StartFailed(name, error.cause, error.message, error.key)
                self._emit(self.failure)
            self.remembered = None
        return self.nodes.get(name)

    def _preflight(self) -> None:
        if not self.file.last_good:
            raise StartError(StartCause.CONF, f"{FILE}: {self.file.problem}")
        if mistake := self.conf().mistake():
            raise StartError(StartCause.VALUE, mistake[1], mistake[0])
        if taken := sorted(self.addresses() & self.cluster.network.listeners.keys()):
            message = f"java.net.BindException: Address already in use ({taken[0]})"
            raise StartError(StartCause.VALUE, message, "controllerDLegerPeers")
        self.stored_state()

    def stop(self, name: str, *, kill: bool = False) -> None:
        self.failure = None
        super().stop(name, kill=kill)

    def set_aside(self) -> str:
        """Returns where its conf and its state were moved to."""
        folder = self.cluster.home.set_aside(CONTROLLER, [self.file.path, self.root])
        self.file, self._state = WatchedFile(self.file.path, ConfDocument, ConfDocument(b"")), None
        return folder

    def renew_masters(self, starting: Collection[str]) -> list[str]:
        """For a home that opens with every node starting anew. Its masters stay, each in a new epoch.

        Returns them, as they have to start first. One that got its old epoch again would strand its slaves.
        """
        masters = []
        with suppress(StartError):
            for known in self.stored_state().sets.values() if self.plans else ():
                if (master := known.name(known.master)) in starting:
                    masters.append(master)
                    known.master_epoch += 1
                    self.stored_state().save()
        return masters

    # The file

    def discover(self) -> bool:
        """Returns whether the file has brought a controller that was not there."""
        if self.plans or not self.file.last_good or self.file.problem:
            return False
        if CONTROLLER in self.cluster.names() or (self.cluster.home.conf / f"{CONTROLLER}.conf").exists():
            self._emit(FileUnusable(FILE, "name", Fallback.SKIPPED))
            return False
        self.plans[CONTROLLER] = ControllerPlan()
        return True

    def reload(self) -> None:
        """Takes up changes, as updateControllerConfig would."""
        old, was_there = self.file.content.texts, bool(self.plans)
        if not self.file.reload():
            return
        if self.file.problem and (was_there or self.file.problem not in (MISSING, EMPTY)):
            return self._emit(
                FileUnusable(FILE, self.file.problem, Fallback.LAST_GOOD if was_there else Fallback.SKIPPED)
            )
        new = self.file.content.texts
        if node := self.nodes.get(CONTROLLER):
            said = ControllerConf().with_values(new).values()
            node.conf = node.conf.with_values({key: said[key] for key in LIVE_KEYS})
        for key in [key for key in old | new if old.get(key) != new.get(key)] if was_there else ():
            was, now = (None if text is None else as_typed(text) for text in (old.get(key), new.get(key)))
            self._emit(ControllerConfChanged(as_typed(key), was, now, self.effect_of(key)))
        if self.discover() or self.failure:
            self.start(CONTROLLER)

    def effect_of(self, key: str) -> Effect:
        texts = self.file.content.texts
        if key not in DEFAULTS:
            return Effect.UNMODELLED
        if key in texts and taken_as(key, texts[key]) is None:
            return Effect.IGNORED
        is_in_force = (
            bool(self.nodes) and self.conf().values()[key] == ControllerConf().with_values(texts).values()[key]
        )
        return Effect.IN_FORCE if is_in_force else Effect.RESTART

    def set(self, values: Mapping[str, str], header: bytes = b"") -> None:
        """A file that cannot be read is never written over."""
        self.reload()
        if self.file.problem not in ("", MISSING, EMPTY):
            raise Malformed(f"{FILE}: {self.file.problem}")
        document = self.file.content if self.file.last_good else ConfDocument(header)
        for key, value in values.items():
            document = document.with_value(key, value)
        self.file.write(document.data)
        self.reload()

    # For a snapshot

    def _mismatches(self, broker_name: str, master: str) -> Iterator[LogMismatch]:
        """A slave compares only epochs, so it can miss a difference where an epoch began before it was restarted."""
        book, hosts = self.cluster.deliveries.acknowledged.get(broker_name), self.cluster.hosts
        lead = hosts[master].broker if master in hosts else None
        if not (book and book.restarts and lead and lead.role.is_master):
            return
        for slave in (host.broker for host in hosts.values()):
            if slave is None or slave.conf.broker_name != broker_name:
                continue
            is_following = slave.replication.copying is ReplicaState.FOLLOWING
            for restart in book.restarts if is_following and slave.replication.epoch == lead.replication.epoch else ():
                start = max(restart.old_start, slave.store.log.start, lead.store.log.start)
                own, masters = (next(broker.store.log.records(start), None) for broker in (slave, lead))
                if own and masters and own != masters:
                    ids = own.msg_id, masters.msg_id
                    yield LogMismatch(slave.name, master, own.physical_offset, *ids, restart.node, restart.epoch)
                    break

    def view(self, name: str) -> ControllerView:
        node, sets = self.nodes.get(name), {}
        with suppress(StartError):
            for broker_name, known in self.stored_state().sets.items():
                members = []
                for id_, member in known.members.items():
                    live = node.liveness.table.get((broker_name, id_)) if node else None
                    span = live.heartbeat.heartbeat_timeout_mills if live else 0
                    left = span - live.silent_for if live and live.silent_for <= span else None
                    members.append(MemberView(id_, member.node, id_ in known.in_sync, left, span))
                master = known.name(known.master) or None
                mismatches = tuple(self._mismatches(broker_name, master or ""))
                sets[broker_name] = ReplicaSetView(
                    master, known.master_epoch, known.sync_epoch, tuple(members), mismatches
                )
        return ControllerView(
            name,
            self.state(name),
            self.conf(),
            self.file.content,
            {key: self.effect_of(key) for key in self.file.content.texts},
            sets,
            self.failure,
            self.name_server(),
        )

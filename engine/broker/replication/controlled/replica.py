"""A broker whose controller gives it its role. It has none, and serves nobody, until it has heard from there.

Nothing takes a role away but news of a later epoch. So a master that is cut off from its controller goes on taking
sends, and only allAckInSyncStateSet or inSyncReplicas keeps it from acknowledging them.
"""

from functools import partial
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from engine.broker.replication.answers import AnswerMemory, remember_answers, restore_answers
from engine.broker.replication.controlled.manager import Manager, ManagerState
from engine.broker.replication.controlled.master import HaConnection, Master
from engine.broker.replication.controlled.slave import Slave, SlaveState
from engine.broker.replication.controlled.sync_state import SyncState, SyncStateKeeper
from engine.broker.replication.status import Countdown, Mode, ReplicaStatus, Role, Run, Standing
from engine.broker.replication.strategy import Replication, StoredSend, Timers
from engine.conf.settings import BrokerConf
from engine.events.controller import RoleTaken, TooFewInSync
from engine.events.storage import ReplicaState
from engine.protocol import admin, headers
from engine.protocol import controller as protocol
from engine.protocol.codes import SEND_REQUESTS, Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.names import MASTER_ID
from engine.protocol.reasons import Reason
from engine.protocol.record import split_properties
from engine.runtime.memory import ChannelNumbers
from engine.runtime.network import Channel, LocalChannel
from engine.runtime.node import Handler
from engine.store.epochs import EPOCH_FILE, Epoch, ends_of, epoch_file, read_epochs, read_identity
from engine.store.files import write_atomically
from engine.store.holding import HoldingStore
from engine.store.store import Store

if TYPE_CHECKING:
    from engine.broker.broker import Broker

TICK = 1000


class RoleState(Struct):
    epoch: int = 0  # the master epoch that it last heard of
    master: int | None = None
    is_unclean: bool = False


class ControlledMemory(Struct):
    role: RoleState
    manager: ManagerState
    sync_state: SyncState
    connections: list[tuple[int, HaConnection]]
    waiting: list[AnswerMemory]
    slave: SlaveState
    slave_channel: int | None


def _runs(epochs: list[Epoch], store: Store) -> tuple[Run, ...]:
    """What was written before the first epoch is shown as epoch 0."""
    start, end = store.log.start, store.log.end
    earlier = [Epoch(0, start)] if start < (epochs[0].start if epochs else end) else []
    ends = ends_of([*earlier, *epochs], end).items()
    return tuple(
        Run(entry.epoch, max(entry.start, start), until) for entry, until in ends if until >= max(entry.start, start)
    )


class Controlled(Replication):
    PARTS = (*Replication.PARTS, "manager", "sync_state", "master")
    ELECTS = True

    def __init__(self, broker: "Broker") -> None:
        super().__init__(broker)
        assert isinstance(broker.store, HoldingStore)
        self.store, self.state = broker.store, RoleState()
        self.epochs = read_epochs(self.store.root, self.store.log.end)
        self.manager, self.sync_state = Manager(self), SyncStateKeeper(self)
        self.master, self.slave = Master(self), Slave(self)
        self.on_role.append(self.sync_state.fit_role)

    @staticmethod
    def role_at_start(conf: BrokerConf) -> Role:
        return Role(protocol.NOBODY, "SLAVE")

    @staticmethod
    def status_at_rest(conf: BrokerConf, store: Store | None) -> ReplicaStatus:
        if store is None:
            return ReplicaStatus(Mode.CONTROLLER, None)
        runs, identity = _runs(read_epochs(store.root, store.log.end), store), read_identity(store.root)
        epoch, member = runs[-1].epoch if runs else 0, str(identity.broker_id) if identity else ""
        return ReplicaStatus(Mode.CONTROLLER, None, epoch, runs, committed=store.readable_end, member=member)

    def start(self) -> None:
        handlers = self.broker.handlers
        handlers |= {code: partial(self._on_send, handlers[code]) for code in SEND_REQUESTS}
        handlers[Request.CONSUMER_SEND_MSG_BACK] = partial(self._on_send_back, handlers[Request.CONSUMER_SEND_MSG_BACK])
        handlers |= {Request.AUTO_SWITCH_HA: self._on_copying, Request.GET_BROKER_EPOCH_CACHE: self._get_epochs}
        self.broker.every(TICK, self.tick)
        self.manager.start()

    def tick(self) -> None:
        (self.master if self.role.is_master else self.slave).tick()

    # The role

    @property
    def epoch(self) -> int:
        return self.state.epoch

    @property
    def is_fenced(self) -> bool:
        return self.state.master is None

    def follow_controller(self, info: protocol.MasterInfo, in_sync: protocol.SyncStateSet) -> None:
        broker, before, was_master = self.broker, self.state, self.role.is_master
        if info.master_epoch == before.epoch and was_master:
            self.sync_state.take(in_sync)
        if info.master_epoch <= before.epoch or info.master_broker_id is None:
            return
        epoch, is_master = info.master_epoch, info.master_broker_id == self.manager.broker_id
        broker.emit(RoleTaken(broker.name, broker.conf.broker_name, epoch, is_master, was_master))
        self.state = RoleState(epoch, info.master_broker_id, bool(info.is_unclean))
        if info.master_broker_id != before.master:
            self.master.close_all()
            self.slave.leave()
        broker.topics.bump(epoch)
        if not is_master:
            self.become(Role(self.manager.broker_id, "SLAVE"))
            self.tables.master = info.master_address
            return
        # One that is given its own last epoch again begins it anew, and so no longer has it in common with its slaves.
        if self.epochs and self.epochs[-1].epoch == epoch:
            self.acknowledged.note_restart(self.epochs[-1])
        self.set_epochs([*(entry for entry in self.epochs if entry.epoch < epoch), Epoch(epoch, self.store.log.end)])
        if len(in_sync.sync_state_set) == 1 or not broker.conf.all_ack_in_sync_state_set:
            self.confirm(self.store.log.end)
        self.become(Role(MASTER_ID, "SYNC_MASTER"))
        self.sync_state.take(in_sync)
        self.check_acknowledged(is_new=True)
        self.acknowledged.check_deliveries(epoch)
        self.sync_state.check()

    def registered(self, answer: headers.Registered) -> None:
        if self.role.is_slave:
            self.tables.master = answer.master_addr or self.tables.master
            self.slave.follow(answer.ha_server_addr)

    # The commitlog

    def set_epochs(self, epochs: list[Epoch]) -> None:
        if epochs != self.epochs:
            self.epochs, path = epochs, self.store.root / EPOCH_FILE
            self.broker.clock.touch()
            with self.store.files.postponing(path):
                write_atomically(path, epoch_file(epochs))

    def _get_epochs(self, channel: Channel, request: Command) -> Command:
        conf, ends = self.broker.conf, ends_of(self.epochs, protocol.LONG_MAX).items()
        entries = tuple(protocol.EpochEntry(*entry, end) for entry, end in ends if end >= self.store.log.start)
        who = conf.broker_cluster_name, conf.broker_name, self.role.broker_id
        return success(body=protocol.EpochEntryCache(*who, entries, self.store.log.end))

    def _on_copying(self, channel: Channel, request: Command) -> None:
        if channel is self.slave.channel:
            self.slave.on_transfer(channel, request.header_as(protocol.HaTransfer), request.body_bytes())
        else:
            self.master.on_report(channel, request.header_as(protocol.HaReport))

    def confirm(self, offset: int) -> None:
        """Consumers can read what is before the confirm offset."""
        store, writer = self.store, self.broker.writer
        if min(offset, store.log.end) > store.readable_end:
            writer.note_write()
            for record in list(store.release(offset)):
                writer.announce(record)
            store.checkpoint_if_due()

    # Sends

    def _on_send(self, store: Handler, channel: Channel, request: Command) -> Command | None:
        """minInSyncReplicas holds only for a message that waits to be stored, and so not for the broker's own."""
        broker, conf, sync_state = self.broker, self.broker.conf, self.sync_state
        send = request.send_header()
        waits = split_properties(send.properties).get("WAIT", "true").lower() == "true"
        if waits and self.role.is_master and sync_state.size < conf.min_in_sync_replicas:
            broker.sends.topic_for(send, channel)
            in_sync = sync_state.names(sync_state.counted)
            broker.emit(TooFewInSync(broker.name, conf.broker_name, channel.peer, in_sync, conf.min_in_sync_replicas))
            raise Refusal(Response.SYSTEM_ERROR, "in-sync replicas not enough", Reason.TOO_FEW_IN_SYNC)
        response = store(channel, request)
        if response and not waits:
            stored = StoredSend(channel, request, response, broker.clock.now, self.store.log.end)
            self.acknowledged.note(stored, self.epoch, "WAIT=false")
        return response

    def _on_send_back(self, store: Handler, channel: Channel, request: Command) -> Command | None:
        end = self.store.log.end
        response = store(channel, request)
        if retry := next(self.store.log.records(end), None):
            self.acknowledged.note_retry(retry, self.epoch)
        return response

    def grew(self) -> None:
        self.master.grew()

    def holds_answers(self, asks_to_wait: bool) -> bool:
        return asks_to_wait

    def acknowledge(self, send: StoredSend) -> Command | None:
        return self.master.acknowledge(send)

    # Being watched

    def note_acknowledged(self, send: StoredSend) -> None:
        """With the setting that let it be acknowledged while a replica that may be elected lacked it."""
        conf = self.broker.conf
        if not conf.all_ack_in_sync_state_set:
            setting = "allAckInSyncStateSet=false"
        else:
            setting = f"minInSyncReplicas={conf.min_in_sync_replicas}" if self.sync_state.size == 1 else ""
        if send.response.code == Response.SUCCESS:
            self.acknowledged.note(send, self.state.epoch, setting)

    def check_acknowledged(self, *, is_new: bool = False) -> None:
        """The master before this one may still be taking sends."""
        settings = ("enableElectUncleanMaster=true",) if self.state.is_unclean else ()
        self.acknowledged.check_as_master(self.state.epoch, settings, self.epochs, is_new=is_new)

    def runs(self) -> tuple[Run, ...]:
        return _runs(self.epochs, self.store)

    @property
    def copying(self) -> ReplicaState | None:
        return None if self.role.is_master or self.is_fenced else self.slave.state.copying

    def status(self) -> ReplicaStatus:
        is_master, own_id = self.role.is_master, self.manager.broker_id
        return ReplicaStatus(
            Mode.CONTROLLER,
            Standing.MASTER if is_master else Standing.CANDIDATE if self.is_fenced else Standing.SLAVE,
            self.state.epoch,
            self.runs(),
            committed=self.store.readable_end,
            in_sync=self.sync_state.names(self.sync_state.state.members - {own_id}) if is_master else (),
            countdowns=tuple(self._countdowns()) if is_master else (),
            transfers=tuple(self.transfers),
            cut=self.cut,
            member=str(own_id) if self.manager.identity else "",
        )

    def ha_status(self) -> admin.HaStatus:
        end, members = self.store.log.end, self.sync_state.state.members
        if not self.role.is_master:
            master = self.slave.state.master or None
            return admin.HaStatus(False, ha_client_runtime_info=admin.HaClientInfo(master, end))
        slaves = tuple(
            admin.HaConnectionInfo(to.remote, it.acknowledged, end - it.acknowledged, it.slave in members, it.sent_to)
            for to, it in self.master.connections.items()
        )
        return admin.HaStatus(True, end, len(members) - 1, slaves)

    def _countdowns(self) -> list[Countdown]:
        """Until each slave that has missed a report, or has no connection, is to leave the set."""
        conf, state, found = self.broker.conf, self.sync_state.state, []
        connections = {connection.slave: connection for connection in self.master.connections.values()}
        for slave in sorted(state.members & state.caught_up_at.keys()):
            connection = connections.get(slave)
            if connection and connection.sent_to == self.store.log.end:
                span, age = conf.ha_housekeeping_interval, self.broker.time() - connection.heard_at
                if age <= conf.ha_send_heartbeat_interval + TICK and connection.acknowledged == connection.sent_to:
                    continue
            else:
                span, age = conf.ha_max_time_slave_not_catchup, self.broker.time() - state.caught_up_at[slave]
            found.append(Countdown("leaves_set", max(span - age, 0), span, state.names[slave]))
        return found

    # Undo and rewind

    def remember_own(self, numbers: ChannelNumbers) -> ControlledMemory:
        master, slave = self.master, self.slave
        return ControlledMemory(
            self.state,
            self.manager.state,
            self.sync_state.state,
            [(numbers.of(channel), connection) for channel, connection in master.connections.items()],
            remember_answers(master.waiting, numbers),
            slave.state,
            numbers.of(slave.channel) if slave.channel else None,
        )

    def restore_own(self, memory: msgspec.Raw, channels: list[LocalChannel], timers: Timers) -> None:
        own, master, slave = msgspec.json.decode(memory, type=ControlledMemory), self.master, self.slave
        self.state, self.manager.state, self.sync_state.state = own.role, own.manager, own.sync_state
        self.manager.is_asking = False
        self.sync_state.timer, master.timer = timers.get(self.sync_state.check), timers.get(master.time_out_sends)
        master.connections = {channels[number]: connection for number, connection in own.connections}
        master.waiting.extend(restore_answers(own.waiting, channels))
        slave.state, slave.channel = own.slave, None if own.slave_channel is None else channels[own.slave_channel]

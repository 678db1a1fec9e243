"""A slave's side of copying (AutoSwitchHAClient). It first compares epochs, and cuts off what its master lacks."""

from typing import TYPE_CHECKING

from msgspec import Struct

from engine.broker.replication.ha import RECONNECT_DELAY
from engine.broker.replication.status import CutTail, Run, TransferKind
from engine.events.failover import TailCut
from engine.events.storage import ReplicaChanged, ReplicaState
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.controller import HaReport, HaTransfer
from engine.protocol.errors import Malformed
from engine.runtime.network import Channel
from engine.store.epochs import consistent_point, ends_of, parse_epochs

if TYPE_CHECKING:
    from engine.broker.replication.controlled.replica import Controlled


class SlaveState(Struct):
    master: str = ""  # its HA address, which only a name server tells
    copying: ReplicaState = ReplicaState.LOST
    heard_at: int = 0
    sent_at: int = 0
    has_missed: bool = False  # some bytes, while its disk stalled


class Slave:
    def __init__(self, replica: "Controlled") -> None:
        self.replica, self.broker, self.store = replica, replica.broker, replica.store
        self.state = SlaveState()
        self.channel: Channel | None = None
        self.broker.on_close.append(self._connection_closed)

    # The connection

    def leave(self) -> None:
        channel, self.channel, self.state = self.channel, None, SlaveState()
        if channel is not None:
            channel.close()

    def follow(self, master: str | None) -> None:
        if master and master != self.state.master:
            self.state.master = master
            if self.channel is None:
                self._connect()

    def _connect(self) -> None:
        self.state.heard_at = self.state.sent_at = self.broker.time()
        self.channel = self.broker.channel_to(self.state.master)
        self._report(-1, TransferKind.COMPARE)

    def _connection_closed(self, channel: Channel) -> None:
        if channel is self.channel:
            self.channel, self.state.sent_at = None, self.broker.time()
            self._become(ReplicaState.LOST)

    def _become(self, copying: ReplicaState) -> None:
        if copying is not self.state.copying:
            self.state.copying = copying
            self.broker.emit(ReplicaChanged(self.broker.name, self.state.master, copying))

    def tick(self) -> None:
        state, conf, since_sent = self.state, self.broker.conf, self.broker.time() - self.state.sent_at
        if self.channel is None:
            if state.master and since_sent >= RECONNECT_DELAY:
                self._connect()
        elif self.broker.disk.blocks_appends and state.has_missed:
            state.heard_at = self.broker.time()  # its one thread is stuck in the append
        elif self.channel.is_silent(state.heard_at, conf.ha_housekeeping_interval):
            self.channel.close()
        elif state.copying is ReplicaState.DIVERGED and since_sent >= RECONNECT_DELAY:
            self._report(-1, TransferKind.COMPARE)
        elif state.copying is ReplicaState.FOLLOWING and (
            state.has_missed or since_sent >= conf.ha_send_heartbeat_interval
        ):
            self._report(self.store.log.end)

    def _report(self, offset: int, kind: TransferKind | None = None) -> None:
        replica, conf, state = self.replica, self.broker.conf, self.state
        if self.channel is not None:
            report = HaReport(
                replica.manager.broker_id, offset, conf.async_learner, conf.sync_from_last_file, state.has_missed
            )
            state.sent_at, state.has_missed = self.broker.time(), False
            self.broker.tell(self.channel, Command(Request.AUTO_SWITCH_HA, report))
            if kind is not None:
                replica.note_transfer(
                    self.channel, kind, is_answer=kind is not TransferKind.COMPARE, epoch=replica.state.epoch
                )

    # What the master sends

    def on_transfer(self, channel: Channel, transfer: HaTransfer, data: bytes) -> None:
        self.state.heard_at = self.broker.time()
        try:
            if transfer.follows < 0:
                self._compare(transfer, channel.peer)
            elif self.state.copying is ReplicaState.FOLLOWING:
                self._append(transfer, data)
        except Malformed:
            self._become(ReplicaState.DIVERGED)
        except OSError:
            channel.close()

    def _compare(self, handshake: HaTransfer, master: str) -> None:
        """A slave with no epochs takes its commitlog for a part of the master's, as one from before the controller."""
        replica, log = self.replica, self.store.log
        masters = ends_of(parse_epochs(handshake.epochs), handshake.offset)
        point = consistent_point(ends_of(replica.epochs, log.end), masters) if replica.epochs else log.end
        if (
            not masters
            or point is None
            or point > handshake.offset
            or (log.start <= point < log.end and not log.is_boundary(point))
        ):
            raise Malformed("failed to find a consistent point")
        is_cut = point < log.end
        if is_cut:
            self._cut(max(point, log.start), master, max(masters).epoch)
        replica.set_epochs(
            [entry for entry in replica.epochs if entry.start < point or (entry in masters and entry.start == point)]
        )
        self._become(ReplicaState.FOLLOWING)
        self._report(log.end, TransferKind.TRUNCATE if is_cut else None)

    def _cut(self, point: int, master: str, epoch: int) -> None:
        replica, broker, store = self.replica, self.broker, self.store
        runs = tuple(
            Run(run.epoch, max(run.start, point), run.end) for run in replica.runs() if run.end > max(point, run.start)
        )
        count, acknowledged = replica.acknowledged.count_lost(store.log.records(point))
        replica.cut = CutTail(broker.clock.now, runs, count)
        written_in = tuple(run.epoch for run in runs)
        broker.emit(TailCut(broker.name, broker.conf.broker_name, master, epoch, count, written_in, acknowledged))
        store.cut(point)
        broker.environment.index.follow(store)
        broker.retention.log_was_cut()

    def _append(self, transfer: HaTransfer, data: bytes) -> None:
        replica, broker, store = self.replica, self.broker, self.store
        if transfer.follows != store.log.end or (data and broker.disk.blocks_appends):
            self.state.has_missed = True
            return
        replica.set_epochs(parse_epochs(transfer.epochs))
        if data:
            store.write_copy(transfer.offset, data)
            broker.writer.wrote([])
            self._report(store.log.end, TransferKind.COPY)
        replica.confirm(transfer.confirm_offset)

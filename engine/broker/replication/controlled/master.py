"""A master's side of copying (AutoSwitchHAConnection), and the sends that wait for it (GroupTransferService)."""

from collections import deque
from typing import TYPE_CHECKING

from msgspec import Struct

from engine.broker.replication.status import TransferKind
from engine.broker.replication.strategy import StoredSend
from engine.events.controller import CopyTimedOut, SyncCause
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command
from engine.protocol.controller import HaReport, HaTransfer
from engine.runtime.network import Channel
from engine.runtime.timer import Timer
from engine.store.epochs import epoch_lines

if TYPE_CHECKING:
    from engine.broker.replication.controlled.replica import Controlled

SOCKET_BUFFER = 1 << 20  # what can be sent to a slave that reads nothing


class HaConnection(Struct):
    slave: int
    is_learner: bool
    heard_at: int
    sent_at: int
    acknowledged: int = -1  # both are -1 during the handshake
    sent_to: int = -1
    from_last_file: bool = False


class Master:
    def __init__(self, replica: "Controlled") -> None:
        self.replica, self.broker, self.store = replica, replica.broker, replica.store
        self.connections: dict[Channel, HaConnection] = {}
        self.waiting: deque[StoredSend] = deque()
        self.timer: Timer | None = None
        self.broker.on_close.append(self._connection_closed)

    # Connections

    def on_report(self, channel: Channel, report: HaReport) -> None:
        replica, log, now = self.replica, self.store.log, channel.time()
        if not self.broker.role.is_master:
            return channel.close()
        if report.offset < 0:
            for old in [
                old for old, it in self.connections.items() if it.slave == report.broker_id and old is not channel
            ]:
                del self.connections[old]
                old.close()
            self.connections[channel] = HaConnection(
                report.broker_id, report.is_learner, now, now, from_last_file=report.from_last_file
            )
            replica.sync_state.state.names[report.broker_id] = channel.peer
            replica.check_acknowledged()
            return self._send(channel, HaTransfer(epoch_lines(replica.epochs), log.end), TransferKind.COMPARE)
        connection, offset = self.connections.get(channel), report.offset
        if connection is None or offset > log.end:
            return channel.close()
        if connection.sent_to < 0 or report.resend:
            if log.start <= offset < log.end and not log.is_boundary(offset):
                return self._send(channel, HaTransfer("", log.end), TransferKind.COMPARE)  # nothing in common
            connection.sent_to = offset
        connection.acknowledged, connection.heard_at = offset, now
        if offset >= connection.sent_to and not connection.is_learner:
            replica.sync_state.caught_up(connection.slave)
            if offset >= max(self.store.readable_end, replica.epochs[-1].start):
                replica.sync_state.admit(connection.slave)
        self.settle()
        self._push(channel, connection)

    def close_all(self) -> None:
        connections, self.connections = self.connections, {}
        for channel in connections:
            channel.close()

    def _connection_closed(self, channel: Channel, cause: SyncCause = SyncCause.CLOSED) -> None:
        if (connection := self.connections.get(channel)) is not None:
            self.note_who_is_level()
            del self.connections[channel]
            self.replica.sync_state.drop(connection.slave, cause)

    def note_who_is_level(self) -> None:
        """A slave counts as caught up while there is nothing left to send it, whether or not it has read that."""
        for connection in self.connections.values():
            if connection.sent_to == self.store.log.end:
                self.replica.sync_state.caught_up(connection.slave)

    def tick(self) -> None:
        conf = self.broker.conf
        for channel, connection in list(self.connections.items()):
            if channel.is_silent(connection.heard_at, conf.ha_housekeeping_interval):
                self._connection_closed(channel, SyncCause.SILENT)
                channel.close()
            elif connection.sent_to >= 0 and channel.time() - connection.sent_at >= conf.ha_send_heartbeat_interval:
                self._transfer(channel, connection, connection.sent_to, b"")

    # Copying

    def grew(self) -> None:
        self.settle()
        for channel, connection in self.connections.items():
            self._push(channel, connection)

    def _push(self, channel: Channel, connection: HaConnection) -> None:
        log = self.store.log
        while 0 <= connection.sent_to < log.end and connection.sent_to - connection.acknowledged < SOCKET_BUFFER:
            is_empty = connection.sent_to == 0 and connection.from_last_file
            first = next(log.records(log.segments.start_of(log.end) if is_empty else connection.sent_to), None)
            if first is None:
                return
            data = log.run_from(first.physical_offset, self.broker.conf.ha_transfer_batch_size)
            self._transfer(channel, connection, first.physical_offset, data)
            if connection.sent_to == log.end:
                self.replica.sync_state.caught_up(connection.slave)

    def _transfer(self, channel: Channel, connection: HaConnection, offset: int, data: bytes) -> None:
        end = offset + len(data)
        epochs = [entry for entry in self.replica.epochs if entry.start <= end] or self.replica.epochs[:1]
        header = HaTransfer(epoch_lines(epochs), offset, connection.sent_to, self.store.readable_end)
        connection.sent_to, connection.sent_at = end, channel.time()
        self._send(channel, header, TransferKind.COPY if data else TransferKind.HEARTBEAT, data)

    def _send(self, channel: Channel, header: HaTransfer, kind: TransferKind, data: bytes = b"") -> None:
        self.broker.tell(channel, Command(Request.AUTO_SWITCH_HA, header, data))
        self.replica.note_transfer(
            channel, kind, is_answer=kind is TransferKind.COMPARE, epoch=self.replica.state.epoch
        )

    # Sends

    def _holders(self, end: int) -> frozenset[int]:
        slaves = (connection.slave for connection in self.connections.values() if connection.acknowledged >= end)
        return frozenset((self.replica.manager.broker_id, *slaves))

    def _is_copied(self, send: StoredSend) -> bool:
        conf, cut = self.broker.conf, self.replica.cut
        if cut and send.stored_at <= cut.date:  # it has been a slave since, and may no longer have the message
            return False
        if conf.all_ack_in_sync_state_set:
            return self.replica.sync_state.counted <= self._holders(send.end)
        return conf.in_sync_replicas <= 1 or len(self._holders(send.end)) >= conf.in_sync_replicas

    def settle(self) -> None:
        """Moves the confirm offset, and answers the sends that enough replicas now have."""
        replica, end = self.replica, self.store.log.end
        if not self.broker.role.is_master:
            return
        if self.broker.conf.all_ack_in_sync_state_set and len(replica.sync_state.state.members) > 1:
            copied = {connection.slave: connection.acknowledged for connection in self.connections.values()}
            end = min(copied.get(slave, 0) for slave in replica.sync_state.counted - {replica.manager.broker_id})
        replica.confirm(end)
        while self.waiting and self._is_copied(self.waiting[0]):
            send = self.waiting.popleft()
            replica.note_acknowledged(send)
            send.channel.reply(send.request, send.response)

    def acknowledge(self, send: StoredSend) -> Command | None:
        if self.broker.role.is_master and self._is_copied(send):
            self.replica.note_acknowledged(send)
            return send.response
        self.waiting.append(send)
        if self.timer is None:
            self.time_out_sends()
        return None

    def time_out_sends(self) -> None:
        broker, conf, sync_state = self.broker, self.broker.conf, self.replica.sync_state
        stored_by = broker.clock.now - conf.slave_timeout
        while self.waiting and self.waiting[0].stored_at <= stored_by:
            late = self.waiting.popleft()
            late.response.code = Response.FLUSH_SLAVE_TIMEOUT
            is_all = conf.all_ack_in_sync_state_set
            setting = "allAckInSyncStateSet=true" if is_all else f"inSyncReplicas={conf.in_sync_replicas}"
            who = sync_state.names(self._holders(late.end)), sync_state.names(sync_state.counted)
            broker.emit(
                CopyTimedOut(broker.name, conf.broker_name, late.channel.peer, conf.slave_timeout, *who, setting)
            )
            late.channel.reply(late.request, late.response)
        self.timer = broker.after(self.waiting[0].stored_at - stored_by, self.time_out_sends) if self.waiting else None

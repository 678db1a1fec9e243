"""Copying the commitlog from a master to a slave (HAService).

A slave asks for the bytes after the end of its commitlog, and asking is also its acknowledgement. The master
holds the request until there are some.
"""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.broker.replication.status import TransferKind
from engine.broker.replication.strategy import StoredSend
from engine.events.storage import ReplicaChanged, ReplicaState
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, MqError, Refusal, RemotingError
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.broker.broker import Broker

RECONNECT_DELAY = 5000


@dataclass
class Replica:
    acknowledged: int
    heard_at: int
    held: Command | None = None


class HaMaster:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.replicas: dict[Channel, Replica] = {}
        self.copied = 0
        self.waiting: deque[StoredSend] = deque()
        self.is_timing = False
        broker.handlers[Request.REPLICATE] = self.on_replicate
        broker.on_close.append(self._connection_closed)
        broker.every(lambda: broker.conf.ha_send_heartbeat_interval, self._heartbeat)

    def _connection_closed(self, channel: Channel) -> None:
        self.replicas.pop(channel, None)

    def on_replicate(self, channel: Channel, request: Command) -> Command | None:
        log, offset = self.broker.store.log, request.header_as(headers.Offset).offset
        if offset > log.end or (log.start <= offset < log.end and not log.is_boundary(offset)):
            raise Refusal(Response.SYSTEM_ERROR, "the slave's commitlog has bytes that the master's does not")
        self.replicas[channel] = Replica(offset, channel.time(), request if offset == log.end else None)
        self.copied = max(self.copied, offset)
        while self.waiting and self._is_copied(self.waiting[0].end):
            done = self.waiting.popleft()
            done.channel.reply(done.request, done.response)
        return None if offset == log.end else self._copy_to(channel, offset)

    def _is_copied(self, end: int) -> bool:
        if not self.broker.rules.counts_replicas:
            return end <= self.copied
        return sum(end <= replica.acknowledged for replica in self.replicas.values()) >= self.broker.conf.slaves_awaited

    def _copy_to(self, channel: Channel, offset: int) -> Command:
        self.broker.replication.note_transfer(channel, TransferKind.COPY)
        return self._bytes_from(offset)

    def _bytes_from(self, offset: int) -> Command:
        """An empty slave gets only the last segment, not the history (HAConnection.WriteSocketService)."""
        log = self.broker.store.log
        start = max(offset, log.start) if offset else log.segments.start_of(log.end)
        for record in log.records(start):
            start = record.physical_offset
            return success(headers.Offset(start), log.run_from(start, self.broker.conf.ha_transfer_batch_size))
        return success(headers.Offset(offset))

    def grew(self) -> None:
        for channel, replica in self.replicas.items():
            if replica.held is not None:
                request, replica.held = replica.held, None
                channel.reply(request, self._copy_to(channel, replica.acknowledged))

    def _heartbeat(self) -> None:
        for channel, replica in list(self.replicas.items()):
            if channel.is_silent(replica.heard_at, self.broker.conf.ha_housekeeping_interval):
                channel.close()
            elif replica.held is not None:
                request, replica.held = replica.held, None
                channel.reply(request, success(headers.Offset(replica.acknowledged)))

    def reply_once_copied(self, send: StoredSend) -> Command | None:
        """SYNC_MASTER. Whatever the status, the message is stored on the master."""
        broker, (_, _, response, stored_at, end) = self.broker, send
        has_no_slave = not self.replicas or end - self.copied >= broker.conf.ha_slave_fallbehind_max
        if has_no_slave and not broker.rules.counts_replicas:  # 5.3 waits for its timeout even then
            response.code = Response.SLAVE_NOT_AVAILABLE
            return response
        if stored_at < broker.clock.now and self._is_copied(end):  # while it waited for a flush
            return response
        self.waiting.append(send)
        if not self.is_timing:
            self._give_up_on_late()
        return None

    def _give_up_on_late(self) -> None:
        stored_by = self.broker.clock.now - self.broker.conf.slave_timeout
        while self.waiting and self.waiting[0].stored_at <= stored_by:
            late = self.waiting.popleft()
            late.response.code = Response.FLUSH_SLAVE_TIMEOUT
            late.channel.reply(late.request, late.response)
        self.is_timing = bool(self.waiting)
        if self.waiting:
            self.broker.after(self.waiting[0].stored_at - stored_by, self._give_up_on_late)


class HaSlave:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.master: str | None = None  # its HA address
        self.state = ReplicaState.LOST
        self._copying = False

    def follow(self, master: str | None) -> None:
        self.master = master or self.master
        if self.master and not self._copying:
            self._copying = True
            self.broker.spawn(self._copy_commitlog())

    def _become(self, state: ReplicaState) -> None:
        if state != self.state:
            self.state = state
            self.broker.emit(ReplicaChanged(self.broker.name, self.master or "", state))

    def _copy_commitlog(self) -> Steps[None]:
        broker = self.broker
        while True:
            request = Command(Request.REPLICATE, headers.Offset(broker.store.log.end))
            timeout = max(broker.conf.ha_housekeeping_interval, 1000)
            try:
                response = yield from broker.ask(self.master or "", request, timeout)
                if response.body and broker.disk.blocks_appends:
                    yield broker.disk.recovered
                self._append(response.header_as(headers.Offset).offset, response.body_bytes())
            except (MqError, Malformed, OSError) as error:
                self._become(ReplicaState.LOST if isinstance(error, RemotingError | OSError) else ReplicaState.DIVERGED)
                yield broker.sleep_before_retry(RECONNECT_DELAY)
            else:
                self._become(ReplicaState.FOLLOWING)

    def _append(self, offset: int, data: bytes) -> None:
        if not data:
            return
        store = self.broker.store
        records = list(codec.decode_all(data))
        store.log.write_copy(offset, data)
        for record in records:
            store.dispatch(record)
        store.checkpoint_if_due()
        self.broker.writer.wrote(records)

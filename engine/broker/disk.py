"""A broker's disk while it does not answer: the commitlog's lock, and the sends that wait for a flush.

With ASYNC_FLUSH the page cache is full of unwritten pages, so the next append waits, and holds the lock meanwhile.
With SYNC_FLUSH it is clean. Appends go on for a while, and what waits is their flush (GroupCommitService).
"""

from collections import deque
from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.broker.replication.strategy import StoredSend
from engine.events.busy import DiskRecovered, FlushTimedOut, StoredUnanswered
from engine.protocol.codes import Response
from engine.protocol.command import ONEWAY_FLAG, Command
from engine.runtime.alarm import Alarm
from engine.runtime.network import Channel
from engine.runtime.tasks import Future

if TYPE_CHECKING:
    from engine.broker.broker import Broker

CLEAN_CACHE = 1 << 20  # what a SYNC_FLUSH broker can still append
LONGEST_BUSY = 10_000_000  # DefaultMessageStore.isOSPageCacheBusy takes a longer hold for a free lock


class WaitsForDisk(Exception):
    """The thread that handles this request is stuck until the stall ends. Nothing has been stored yet."""


@dataclass
class DiskStall:
    since: int
    until: int
    locked_at: int | None = None  # when an append took the lock
    is_cache_full: bool = False
    refused: int = 0
    longest_queue: int = 0


class Disk:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.stall: DiskStall | None = None
        self.last_stall: DiskStall | None = None
        self.unflushed: deque[StoredSend] = deque()
        self.recovered: Future[None] = Future()  # at the end of the present or the next stall
        self._end, self._watcher = Alarm(broker, self._recover), Alarm(broker, self.watch_flushes)

    def stall_until(self, date: int) -> None:
        """A stall that is under way gets a new end."""
        self.stall = self.stall or DiskStall(self.broker.clock.now, date)
        self.stall.until = date
        self._end.set(date)

    def _recover(self) -> None:
        broker, stall = self.broker, self.stall
        assert stall is not None
        self.stall, self.last_stall = None, stall
        broker.emit(DiskRecovered(broker.name, stall.until - stall.since, stall.refused))
        if broker.conf.flush_disk_type == "SYNC_FLUSH":
            broker.store.flushed = broker.store.log.end
        while self.unflushed:
            self._answer(self.unflushed.popleft())
        recovered, self.recovered = self.recovered, Future()
        recovered.resolve(None)
        broker.writer.wake()
        broker.pools.resume()

    # The lock

    @property
    def blocks_appends(self) -> bool:
        if self.stall is None:
            return False
        return self.broker.conf.flush_disk_type != "SYNC_FLUSH" or self.stall.is_cache_full

    def lock_time(self) -> int:
        locked_at = self.stall.locked_at if self.stall else None
        return 0 if locked_at is None else self.broker.clock.now - locked_at

    def is_busy(self, later: int = 0) -> bool:
        """isOSPageCacheBusy, now or a moment later."""
        is_locked = self.stall is not None and self.stall.locked_at is not None
        return (
            is_locked and self.broker.conf.os_page_cache_busy_time_out_mills < self.lock_time() + later < LONGEST_BUSY
        )

    def measure_cache(self) -> None:
        """Between requests, so that one which appends twice is never left half done."""
        store = self.broker.store
        if self.stall is not None:
            self.stall.is_cache_full = store.log.end - store.flushed >= CLEAN_CACHE

    def take_lock(self) -> None:
        """Raises WaitsForDisk if the append cannot be made now."""
        if self.stall is not None and self.blocks_appends:
            if self.stall.locked_at is None:
                self.stall.locked_at = self.broker.clock.now
                self.broker.pools.plan_cleaning()
            raise WaitsForDisk

    # SYNC_FLUSH

    def reply_once_flushed(self, channel: Channel, request: Command, response: Command) -> None:
        """No send thread waits for this (CommitLog.submitFlushRequest)."""
        self.unflushed.append(StoredSend(channel, request, response, self.broker.clock.now, self.broker.store.log.end))
        if len(self.unflushed) == 1:
            self.watch_flushes()

    def watch_flushes(self) -> None:
        """FlushDiskWatcher."""
        broker, limit = self.broker, self.broker.conf.sync_flush_timeout
        while self.unflushed and self.unflushed[0].stored_at + limit <= broker.clock.now:
            late = self.unflushed.popleft()
            late.response.code = Response.FLUSH_DISK_TIMEOUT
            if late.channel.open:
                broker.emit(FlushTimedOut(broker.name, late.channel.peer, limit))
            self._answer(late)
        self._watcher.set(self.unflushed[0].stored_at + limit if self.unflushed else None)

    def _answer(self, send: StoredSend) -> None:
        """What a SYNC_MASTER has to say of its slave takes the place of the flush's status."""
        broker, (channel, request, response, stored_at, _) = self.broker, send
        self.note_if_unanswered(channel, request, stored_at)
        if not broker.replication.holds_answers(True) or broker.replication.acknowledge(send):
            channel.reply(request, response)

    def note_if_unanswered(self, channel: Channel, request: Command, arrived_at: int) -> None:
        """For a send that is stored. A client closes its connection when it has waited too long."""
        broker = self.broker
        if not channel.open and not request.flag & ONEWAY_FLAG:
            broker.emit(StoredUnanswered(broker.name, channel.peer, broker.clock.now - arrived_at))

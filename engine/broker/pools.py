"""Thread pools, their queues, and the five ways in which a busy broker says no.

Work takes no time, so a thread is only ever held by a stalled disk. A request then goes through these steps:

    arrives ──▶ queue ───────────────▶ thread ─────────▶ commitlog lock ──▶ disk
    REJECTREQUEST   TIMEOUT_CLEAN_QUEUE   PC_SYNCHRONIZED
    OVERLOAD        PCBUSY_CLEAN_QUEUE
    (NettyRemotingAbstract) (BrokerFastFailure) (DefaultMessageStore)
"""

from collections import deque
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from engine.broker.disk import WaitsForDisk
from engine.broker.reading import is_in_memory
from engine.conf.pools import LOCK_KEY, POOL_KEYS
from engine.events.busy import BrokerBusy, PoolKind
from engine.protocol import headers
from engine.protocol.codes import SEND_REQUESTS, Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import Refusal
from engine.protocol.reasons import Reason
from engine.runtime.alarm import Alarm
from engine.runtime.network import Channel, LocalChannel
from engine.runtime.node import ODD_VALUE_ERRORS

if TYPE_CHECKING:
    from engine.broker.broker import Broker

CLEANING_PERIOD = 10
# The store looks at the lock a moment after the network layer did. Only in that gap does a send get PC_SYNCHRONIZED.
HANDOVER = 1
_FLOW_CONTROL = "busy, start flow control for a while"
_STORE_REMARKS: dict[int, str] = {
    Request.END_TRANSACTION: "OS page cache busy, please try another machine",
    Request.CONSUMER_SEND_MSG_BACK: "OS_PAGECACHE_BUSY",
}


_POOL_OF: dict[int, PoolKind] = {
    **dict.fromkeys([*SEND_REQUESTS, Request.CONSUMER_SEND_MSG_BACK], PoolKind.SEND),
    Request.END_TRANSACTION: PoolKind.TRANSACTION,
    Request.PULL_MESSAGE: PoolKind.PULL,
    Request.LITE_PULL_MESSAGE: PoolKind.PULL,
}
REJECTED = f"[REJECTREQUEST]system {_FLOW_CONTROL}"  # also by a slave of 5.3, busy or not
STORE_BUSY = f"[PC_SYNCHRONIZED]broker {_FLOW_CONTROL}"


class StoreBusy(Refusal):
    """PutMessageStatus.OS_PAGECACHE_BUSY."""

    def __init__(self, code: int, remark: str = STORE_BUSY) -> None:
        super().__init__(code, remark, Reason.PC_SYNCHRONIZED)


class Task(NamedTuple):
    channel: Channel
    request: Command
    arrived_at: int


@dataclass
class Pool:
    kind: PoolKind
    stuck: list[Task] = field(default_factory=list)  # each holds a thread
    queue: deque[Task] = field(default_factory=deque)

    def head_wait(self, now: int) -> int:
        return now - self.queue[0].arrived_at if self.queue else 0


class Pools:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.all = {kind: Pool(kind) for kind in PoolKind}
        self._cleaner = Alarm(broker, self._clean)

    def setting(self, key: str) -> int:
        return int(self.broker.configuration.in_force[key])

    def submit(self, channel: Channel, request: Command) -> Command | None:
        """During a stall. Otherwise a request always finds a free thread."""
        broker, disk = self.broker, self.broker.disk
        # Other requests have pools of their own, which no stall fills.
        kind = _POOL_OF.get(request.code)
        pool, task = self.all[kind or PoolKind.SEND], Task(channel, request, broker.clock.now)
        keys = POOL_KEYS[pool.kind]
        disk.measure_cache()
        if kind is PoolKind.SEND and disk.is_busy():
            return self._refusal(pool, task, Reason.REJECTREQUEST, LOCK_KEY, disk.lock_time())
        if kind is None or len(pool.stuck) < self.setting(keys.threads):
            return self._run(pool, task)
        if len(pool.queue) >= self.setting(keys.capacity):
            return self._refusal(pool, task, Reason.OVERLOAD, keys.capacity, len(pool.queue))
        pool.queue.append(task)
        assert disk.stall is not None
        disk.stall.longest_queue = max(disk.stall.longest_queue, len(pool.queue))
        if len(pool.queue) == 1:
            self.plan_cleaning()
        return None

    def _run(self, pool: Pool, task: Task) -> Command | None:
        broker = self.broker
        try:
            if pool.kind is PoolKind.PULL and self._reads_disk(task.request.header_as(headers.Pull)):
                raise WaitsForDisk
            return broker.dispatch(task.channel, task.request, has_thread=True)
        except WaitsForDisk:
            pool.stuck.append(task)
            broker.clock.touch()
            return None
        except StoreBusy as busy:
            self._report(pool, task, busy.reason, LOCK_KEY, broker.disk.lock_time() + HANDOVER)
            if remark := _STORE_REMARKS.get(task.request.code):
                raise StoreBusy(Response.SYSTEM_ERROR, remark) from None
            raise

    def _reads_disk(self, pull: headers.Pull) -> bool:
        store = self.broker.store
        queue = store.queue(pull.topic, pull.queue_id)
        if queue is None or not queue.min <= pull.queue_offset < queue.max:
            return False
        return not is_in_memory(store, self.broker.conf, queue, pull.queue_offset)

    def resume(self) -> None:
        """The disk answers again. What waited is done in order, whether or not its client still waits."""
        broker = self.broker
        for pool in self.all.values():
            tasks, pool.stuck, pool.queue = [*pool.stuck, *pool.queue], [], deque()
            for channel, request, arrived_at in tasks:
                end = broker.store.log.end
                try:
                    broker.serve(channel, request, broker.dispatch)
                except ODD_VALUE_ERRORS as error:
                    if isinstance(channel, LocalChannel):
                        raise
                    remark = f"{type(error).__name__}: {error}"
                    channel.reply(request, Command(Response.SYSTEM_ERROR, remark=remark, reason=Reason.UNREADABLE))
                if request.code in SEND_REQUESTS and broker.store.log.end > end:
                    broker.disk.note_if_unanswered(channel, request, arrived_at)
        self.plan_cleaning()

    # BrokerFastFailure

    def plan_cleaning(self) -> None:
        """It looks every 10 ms. Here only the next look that can find something is made."""
        broker, conf, stall = self.broker, self.broker.conf, self.broker.disk.stall
        dates = [p.queue[0].arrived_at + self.setting(POOL_KEYS[p.kind].wait) for p in self.all.values() if p.queue]
        if not dates or not conf.broker_fast_failure_enable:
            return self._cleaner.set(None)
        if self.all[PoolKind.SEND].queue and stall and stall.locked_at is not None:
            busy_from = max(stall.locked_at + conf.os_page_cache_busy_time_out_mills + 1, broker.clock.now)
            if broker.disk.is_busy(busy_from - broker.clock.now):
                dates.append(busy_from)
        date = max(min(dates), broker.clock.now)
        self._cleaner.set(date + (broker.started_at - date) % CLEANING_PERIOD)

    def _clean(self) -> None:
        disk, now, sends = self.broker.disk, self.broker.clock.now, self.all[PoolKind.SEND]
        while sends.queue and disk.is_busy():
            self._drop_head(sends, Reason.PCBUSY_CLEAN_QUEUE, LOCK_KEY, disk.lock_time())
        for pool in self.all.values():
            key = POOL_KEYS[pool.kind].wait
            while pool.queue and pool.head_wait(now) >= self.setting(key):
                self._drop_head(pool, Reason.TIMEOUT_CLEAN_QUEUE, key, pool.head_wait(now))
        self.plan_cleaning()

    def _drop_head(self, pool: Pool, cause: Reason, key: str, measured: int) -> None:
        task = pool.queue.popleft()
        task.channel.reply(task.request, self._refusal(pool, task, cause, key, measured))

    def _refusal(self, pool: Pool, task: Task, cause: Reason, key: str, measured: int) -> Command:
        self._report(pool, task, cause, key, measured)
        remark = f"[{cause.name}]system {_FLOW_CONTROL}"
        if cause in (Reason.TIMEOUT_CLEAN_QUEUE, Reason.PCBUSY_CLEAN_QUEUE):
            waited = self.broker.clock.now - task.arrived_at
            remark = (
                f"[{cause.name}]broker {_FLOW_CONTROL}, period in queue: {waited}ms, size of queue: {len(pool.queue)}"
            )
        return Command(Response.SYSTEM_BUSY, remark=remark, reason=cause)

    def _report(self, pool: Pool, task: Task, cause: Reason, key: str, measured: int) -> None:
        broker, limit, threads = self.broker, self.setting(key), self.setting(POOL_KEYS[pool.kind].threads)
        if broker.disk.stall is not None:
            broker.disk.stall.refused += 1
        client = task.channel.peer
        broker.emit(BrokerBusy(broker.name, client, cause, pool.kind, key, limit, measured, threads, len(pool.queue)))

    def runtime_info(self) -> dict[str, int]:
        """For brokerStatus."""
        now, sends, pulls = self.broker.clock.now, self.all[PoolKind.SEND], self.all[PoolKind.PULL]
        return {
            "EndTransactionQueueSize": len(self.all[PoolKind.TRANSACTION].queue),
            "pageCacheLockTimeMills": self.broker.disk.lock_time(),
            "pullThreadPoolQueueSize": len(pulls.queue),
            "pullThreadPoolQueueHeadWaitTimeMills": pulls.head_wait(now),
            "sendThreadPoolQueueSize": len(sends.queue),
            "sendThreadPoolQueueHeadWaitTimeMills": sends.head_wait(now),
        }

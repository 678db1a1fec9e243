"""The application's side of a consumer, and what the client does when it fails.

A concurrent consumer hands a failed message back to the broker and moves on. An orderly one holds up the
queue and tries again itself. A broadcasting one drops the message.
"""

from collections import deque
from typing import TYPE_CHECKING

from engine.client.expiry import ConsumeTimeout
from engine.client.ledger import Ledger, digest_of
from engine.client.owned import OwnedQueue
from engine.client.pool import ListenerPool
from engine.client.running_info import ListenerStats
from engine.client.sending import Message
from engine.events.consuming import ConsumeOutcome, DuplicateCause, DuplicateDelivered, MessageConsumed, QueueHeldUp
from engine.protocol import headers
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.errors import MqError
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.record import Record
from engine.runtime.tasks import Future, Steps

if TYPE_CHECKING:
    from engine.client.consumer import Consumer

DEFAULT_RETRIES = 16
AFTER_FAILED_HAND_BACK = 5000
LOCK_TRUSTED_FOR = 30_000


class Consuming:
    def __init__(self, consumer: "Consumer", ledger: Ledger) -> None:
        self.consumer = consumer
        self.ledger = ledger
        self.stats = ListenerStats()
        self.pool = ListenerPool(consumer)
        self.expiry = ConsumeTimeout(consumer)
        self.inbox: deque[tuple[OwnedQueue, Record]] = deque()  # waiting for a thread
        self._is_pooled = bool(consumer.spec.threads or self.expiry.timeout)
        self._working = False
        self.free_at = 0.0
        self._new_pace: Future[None] = Future()

    def submit(self, owned: OwnedQueue, records: list[Record]) -> None:
        if self.consumer.spec.orderly:
            if not owned.draining:
                owned.draining = True
                self.consumer.spawn(self._work_in_order(owned))
            return
        for record in records:
            self.inbox.append((owned, record))
        if not self._working:
            self._working = True
            self.consumer.spawn(self._work())
        elif self.pool.running:
            self._fill_pool()

    def pace_changed(self) -> None:
        stalled, self._new_pace = self._new_pace, Future()
        stalled.resolve(None)

    def _work(self) -> Steps[None]:
        consumer, pool = self.consumer, self.pool
        while pool.running or (self.inbox and (not pool.hung or pool.has_room)):
            spec = consumer.spec
            if pool.running or (spec.rate is not None and self._is_pooled):
                self._fill_pool()
                if not pool.running:
                    continue
            else:  # no two threads are ever busy together
                owned, record = self.inbox.popleft()
                if owned.dropped or (spec.hang_keys and self._hangs_on(owned, record)):
                    continue
                if spec.rate is not None:
                    pool.running.append((owned, record, consumer.clock.now))
            if pool.running:
                owned, record, since = pool.running[0]
                yield from self._take_time(owned, since)
                pool.running.popleft()
            owned.consumed_at = consumer.clock.now
            if self._handle(owned, record) or consumer.broadcasting:
                owned.finish(record)
            elif not owned.dropped:
                consumer.spawn(self._hand_back(owned, record))
        self._working = False

    def _fill_pool(self) -> None:
        pool, spec = self.pool, self.consumer.spec
        while self.inbox and pool.has_room and spec.rate is not None:
            owned, record = self.inbox.popleft()
            if not owned.dropped and not (spec.hang_keys and self._hangs_on(owned, record)):
                pool.begin(owned, record)
                self.expiry.watch()

    def _hangs_on(self, owned: OwnedQueue, record: Record) -> bool:
        if hangs := self.pool.hangs_on(owned, record):
            self.expiry.watch()
        return hangs

    def _work_in_order(self, owned: OwnedQueue) -> Steps[None]:
        consumer, limit = self.consumer, self.consumer.settings.max_reconsume_times
        while owned.pending:
            if consumer.rebalance.locking and (
                owned.locked_at is None or consumer.clock.uptime - owned.locked_at > LOCK_TRUSTED_FOR
            ):
                yield consumer.sleep_before_retry(1000)
                continue
            # A hung thread keeps its queue's monitor, also from a later owner in this process (MessageQueueLock).
            if self.pool.hung and (not self.pool.has_room or any(o.queue == owned.queue for o, _ in self.pool.hung)):
                return
            record = next(iter(owned.pending.values()))
            if owned.entered_at is None:
                owned.entered_at = owned.consumed_at = consumer.clock.now
            if consumer.spec.hang_keys and self.pool.hangs_on(owned, record):
                return
            if consumer.spec.rate is not None or owned.done_at is not None:
                yield from self._take_time(owned, owned.entered_at)
            owned.entered_at = None
            if owned.dropped:
                break
            # With no limit set, it tries for ever.
            if self._handle(owned, record) or (
                0 <= limit <= record.reconsume_times and (yield from self._send_as_retry(record, 0))
            ):
                owned.finish(record)
            else:
                pause = consumer.settings.suspend_current_queue_time_millis
                if record.reconsume_times == 0:
                    consumer.emit(QueueHeldUp(consumer.name, consumer.group, owned.queue, pause, limit))
                record.reconsume_times += 1
                yield consumer.sleep(pause)
        owned.draining = False

    def _take_time(self, owned: OwnedQueue, since: int) -> Steps[None]:
        consumer = self.consumer
        while consumer.spec.rate == 0 and owned.done_at is None:
            yield self._new_pace
        if consumer.spec.rate and owned.done_at is None:
            began = self.free_at if self.free_at >= consumer.clock.now else consumer.clock.now
            self.free_at = began + 1000 / consumer.spec.rate
            owned.done_at = int(self.free_at)
        if owned.done_at is not None and owned.done_at > consumer.clock.now:
            yield consumer.sleep_until(owned.done_at)
        owned.done_at = None
        if consumer.spec.threads and (spent := consumer.clock.now - since):
            self.stats.spent[owned.queue.topic].add(consumer.clock.now, spent)

    def _handle(self, owned: OwnedQueue, record: Record) -> bool:
        """The listener. Returns whether it succeeded."""
        consumer, spec, tally = self.consumer, self.consumer.spec, self.consumer.tally
        tally.received += 1
        topic, msg_id = record.topic, record.msg_id
        if topic.startswith(RETRY_PREFIX):
            topic = record.properties.get("RETRY_TOPIC", topic)
        identity = digest_of(f"{topic}#{(spec.idempotent and record.properties.get('KEYS')) or msg_id}")
        before, succeeded = self.ledger.handled_from(identity), True
        if before is not None and spec.idempotent:
            outcome = ConsumeOutcome.IGNORED
            tally.ignored += 1
        elif (spec.fail_keys and any(key in spec.fail_keys for key in record.keys)) or (
            spec.fail_rate and consumer.random.random() < spec.fail_rate
        ):
            outcome, succeeded = ConsumeOutcome.FAILED, False
            tally.failed += 1
        else:
            outcome = ConsumeOutcome.OK if before is None else ConsumeOutcome.DUPLICATE
            tally.duplicates += before is not None
            self.ledger.note(identity, record)
        if before is not None and succeeded:
            cause = DuplicateCause.READ_TWICE if before == record.physical_offset else DuplicateCause.STORED_TWICE
            consumer.emit(DuplicateDelivered(consumer.name, consumer.group, topic, cause, spec.idempotent))
        consumer.emit(
            MessageConsumed(
                consumer.name,
                consumer.group,
                msg_id,
                owned.queue,
                record.queue_offset,
                record.reconsume_times,
                outcome,
                topic,
                record.store_timestamp,
            )
        )
        (self.stats.ok if succeeded else self.stats.failed)[owned.queue.topic].add(consumer.clock.now)
        return succeeded

    @property
    def _retry_limit(self) -> int:
        limit = self.consumer.settings.max_reconsume_times
        return DEFAULT_RETRIES if limit == -1 else limit

    def _hand_back(self, owned: OwnedQueue, record: Record) -> Steps[None]:
        if (yield from self.send_back(owned, record, 0)):
            return owned.finish(record)
        record.reconsume_times += 1
        yield self.consumer.sleep(AFTER_FAILED_HAND_BACK)
        self.submit(owned, [record])

    def send_back(self, owned: OwnedQueue, record: Record, delay_level: int) -> Steps[bool]:
        """Returns whether a broker took it. With level 0, the broker chooses the delay."""
        consumer = self.consumer
        address = consumer.master_address(owned.queue.broker_name) or ""
        header = headers.SendBack(
            consumer.group, record.physical_offset, delay_level, self._retry_limit, record.topic, record.msg_id
        )
        try:
            yield from consumer.ask(address, Command(Request.CONSUMER_SEND_MSG_BACK, header), 5000)
        except MqError:
            return (yield from self._send_as_retry(record, 1))
        return True

    def _send_as_retry(self, record: Record, step: int) -> Steps[bool]:
        """An ordinary send to the retry topic, on whichever broker has it."""
        properties = {"RETRY_TOPIC": record.topic, "ORIGIN_MESSAGE_ID": record.offset_id} | record.properties
        properties["DELAY"] = str(3 + record.reconsume_times)
        properties.pop("TRAN_MSG", None)
        message = Message(RETRY_PREFIX + self.consumer.group, record.plain_body(), properties)
        message.reconsume_times, message.max_reconsume_times = record.reconsume_times + step, self._retry_limit
        try:
            yield from self.consumer.send(message)
        except MqError:
            return False
        return True

"""The one way into a broker's commitlog, and the flushing behind it."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.broker.disk import WaitsForDisk
from engine.broker.pools import HANDOVER, StoreBusy
from engine.protocol.codes import Response
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.reasons import Reason
from engine.protocol.record import Record
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.broker import Broker

PAGE = 4096
RETRY_WHEN_REFUSED = 10_000  # a write of the broker's own


class Writer:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.booted_at = broker.clock.now
        self.dirty_since: int | None = None
        self.seen_end = 0
        self.on_stored: dict[str, Callable[[Record], None]] = {}  # by the topic that a part keeps its messages in
        self.on_any_stored: list[Callable[[Record], None]] = []
        self.flush_interval = max(broker.conf.flush_interval_commit_log, 1)
        self.first_turn = self.booted_at + self.flush_interval  # of those that are `flush_interval` apart
        self.flush_timer: Timer | None = None
        self.is_resting = False  # until the thorough turn, as the turns before it have nothing to do

    def admit(self, size: int) -> None:
        """What comes before an append, in RocketMQ's order. Raises Refusal, or WaitsForDisk."""
        broker, conf = self.broker, self.broker.conf
        if broker.role.is_slave or broker.retention.disk_full:
            used = broker.retention.disk_percent() / 100
            raise Refusal(
                Response.SERVICE_NOT_AVAILABLE,
                "service not available now. It may be caused by one of the following reasons: the broker's disk is "
                f"full [CL: {used:5.2f} CQ: {used:5.2f} INDEX: {used:5.2f}], messages are put to the slave, "
                "message store has been shut down, etc.",
            )
        if broker.disk.is_busy(HANDOVER):
            raise StoreBusy(broker.profile.store_busy_code)
        if size > conf.max_message_size:
            raise self._illegal()
        broker.disk.take_lock()

    def put(self, records: list[Record], packed_size: int = 0) -> None:
        """Stores records for one queue, or refuses them all. A batch counts as packed, its properties included."""
        broker, conf, size = self.broker, self.broker.conf, packed_size or len(records[0].body)
        if packed_size > conf.max_message_size and broker.rules.fails_on_large_batch:
            raise Refusal(Response.SYSTEM_ERROR, "message body size exceeded", Reason.LARGE_BATCH)
        if broker.disk.stall or broker.role.is_slave or broker.retention.disk_full or size > conf.max_message_size:
            self.admit(size)
        broker.replication.admit()
        try:
            readable = broker.store.append(records, broker.clock.now)
        except Malformed:
            raise self._illegal() from None
        broker.stats.count_put(records)
        self.wrote(readable)

    def _illegal(self) -> Refusal:
        conf = self.broker.conf
        self.broker.stats.failed_puts += 1
        return Refusal(
            Response.MESSAGE_ILLEGAL,
            "the message is illegal, maybe msg body or properties length not matched. msg body length limit "
            f"{min(conf.max_message_size, conf.mapped_file_size_commit_log)}B, msg properties length limit 32KB.",
        )

    def own_record(self, topic: str, body: bytes, **properties: str) -> Record:
        broker = self.broker
        return Record(topic, 0, body, properties, broker.clock.now, broker.store_host, broker.store_host)

    def _try_put(self, record: Record) -> int:
        try:
            self.put([record])
        except Refusal as refusal:
            return refusal.code
        except (WaitsForDisk, OSError):
            return Response.SYSTEM_ERROR
        return Response.SUCCESS

    def put_own(self, record: Record) -> bool:
        """For the broker's own writes, which have nobody to refuse. Returns whether it was stored."""
        return self._try_put(record) == Response.SUCCESS

    def put_due(self, parked: Record, record: Record) -> int:
        """For a delayed or timer message whose time has come. Returns the code that a send would get."""
        if (code := self._try_put(record)) == Response.SUCCESS:
            self.broker.replication.acknowledged.note_delivery(parked, record)
        return code

    def wrote(self, records: list[Record]) -> None:
        """Tells everyone who waits for the commitlog to grow. `records` are those that consumers can now read."""
        self.note_write()
        for record in records:
            self.announce(record)
        self.broker.replication.grew()

    def announce(self, record: Record) -> None:
        if record.topic in self.on_stored:
            self.on_stored[record.topic](record)
        self.broker.pulls.arrived(record)
        for listener in self.on_any_stored:
            listener(record)

    def note_write(self) -> None:
        broker = self.broker
        broker.clock.touch()
        if broker.conf.flush_disk_type == "SYNC_FLUSH" and broker.disk.stall is None:
            broker.store.flushed = broker.store.log.end
        if self.dirty_since is None:
            self.dirty_since = broker.clock.now
            self._flush_later()
        elif self.is_resting:
            self._flush_later()

    def settings_changed(self) -> None:
        """The flusher reads a new interval when its present sleep ends."""
        self.first_turn = self._turn_after(self.broker.clock.now)
        self.flush_interval = max(self.broker.conf.flush_interval_commit_log, 1)
        self.wake()

    def wake(self) -> None:
        if self.is_resting:
            self._flush_later()

    def _turn_after(self, date: int) -> int:
        if date < self.first_turn:
            return self.first_turn
        return date + self.flush_interval - (date - self.first_turn) % self.flush_interval

    def _flush_later(self, rest_until: int | None = None) -> None:
        now = self.broker.clock.now
        if self.flush_timer is not None:
            self.flush_timer.cancel()
        self.is_resting = rest_until is not None
        self.flush_timer = self.broker.after(
            self._turn_after(now if rest_until is None else rest_until - 1) - now, self.flush
        )

    def flush(self) -> None:
        """Flushes once enough pages are dirty, and anyway at each thorough turn (FlushRealTimeService)."""
        store, conf = self.broker.store, self.broker.conf
        if (stall := self.broker.disk.stall) is not None:
            return self._flush_later(max(stall.until, self.broker.clock.now + 1))
        turn, since = max(conf.flush_commit_log_thorough_interval, 1), self.dirty_since or 0
        thorough_at = since + turn - (since - self.booted_at) % turn
        thorough = self.broker.clock.now >= thorough_at
        if thorough or store.log.end // PAGE - store.flushed // PAGE >= conf.flush_commit_log_least_pages:
            store.flushed = store.log.end
        # With many busy queues their files are costly to open, and the commitlog can bring their entries back.
        quiet, self.seen_end = store.log.end == self.seen_end, store.log.end
        if thorough or quiet:
            store.flush_queues()
        if store.flushed == store.log.end and (thorough or quiet):
            self.dirty_since, self.is_resting = None, False
        else:
            self._flush_later(thorough_at if quiet else None)

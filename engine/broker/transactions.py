"""Transactional messages (TransactionalMessageServiceImpl, EndTransactionProcessor).

A half message waits in RMQ_SYS_TRANS_HALF_TOPIC. Commit copies it to its real topic. Commit and rollback
both note its offset in RMQ_SYS_TRANS_OP_HALF_TOPIC. The checker asks a producer about each half with no
such note, and puts a copy at the back of the queue to be looked at next time. A half that is too young holds up
those behind it, unless it names its own immunity time: then it is copied too, and that counts as a check.

A half with a delay or a timer is parked like any other message. That overwrites its REAL_TOPIC with the topic of
halves, so nothing can ever deliver it.
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.broker import refusals
from engine.conf.retention import HOUR
from engine.events.sending import DecidedLate, HalfParked, TransactionState, TransactionStep
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.names import GIVEN_UP_TOPIC, HALF_TOPIC, OP_TOPIC, TRANSACTION_GROUP, java_int, java_long
from engine.protocol.reasons import Reason
from engine.protocol.record import COMMIT, ROLLBACK, TRANSACTION_MASK, Record
from engine.runtime.alarm import Alarm
from engine.runtime.network import Channel
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.broker import Broker

LATE_REMEMBERED = 1000


def _checks(half: Record) -> int:
    return max(java_int(half.properties.get("TRANSACTION_CHECK_TIMES", "")) or 0, 0)


def _immunity(text: str, default: int) -> int:
    seconds = java_long(text)
    return default if seconds is None or seconds == -1 else seconds * 1000


def halves_in(note: bytes) -> list[int]:
    """The offsets of the halves that a note ends. A real 5.x broker writes several in one."""
    return [int(part) for part in note.split(b",") if part.isdigit() and len(part) < 20]


class Transactions:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.check_turn = 0
        self._alarm = Alarm(broker, broker.clock.touch)  # a jump stops there, so that `check` runs in time
        self.ended: dict[int, int] = {}  # a half's offset, and the offset of the note that ended it
        self.late: dict[str, DecidedLate] = {}  # by message id, for when the broker gives up on their copies
        self.checker: Timer | None = None
        broker.handlers[Request.END_TRANSACTION] = self.on_end
        broker.replication.on_role.append(self._fit_role)

    def _fit_role(self) -> None:
        broker = self.broker
        if not broker.role.is_master:
            if self.checker is not None:
                self.checker.cancel()
                self.checker = None
            return
        self.ended = {}
        for offset in range(self._progress(OP_TOPIC), broker.store.bounds(OP_TOPIC, 0)[1]):
            note = broker.store.message(OP_TOPIC, 0, offset)
            self.ended |= dict.fromkeys(halves_in(note.body) if note else (), offset)
        if self.checker is None:
            self.checker = broker.every(broker.conf.transaction_check_interval, self.check, label="transaction_check")

    def _progress(self, topic: str) -> int:
        low, high = self.broker.store.bounds(topic, 0)
        return min(max(self.broker.offsets.get(TRANSACTION_GROUP, topic, 0) or 0, low), high)

    def undecided(self) -> int:
        start, end = self._progress(HALF_TOPIC), self.broker.store.bounds(HALF_TOPIC, 0)[1]
        return end - start - sum(start <= offset < end for offset in self.ended)

    def as_half(self, record: Record) -> Record:
        if self.broker.conf.reject_transaction_message:
            raise refusals.broker_forbids(self.broker.ip, "sending transaction message", Reason.TRANSACTIONS_REJECTED)
        half = record.moved(HALF_TOPIC, 0, REAL_TOPIC=record.topic, REAL_QID=str(record.queue_id))
        half.sys_flag &= ~TRANSACTION_MASK
        if self.broker.rules.stamps_sends and (own_id := record.properties.get("UNIQ_KEY")):
            half.properties["__transactionId__"] = own_id
        return half

    def prepared(self, record: Record, topic: str) -> None:
        if record.topic == HALF_TOPIC:
            self._report(record, TransactionState.PREPARED)
        elif record.has_lost_its_topic:
            self.broker.emit(HalfParked(self.broker.name, topic, record.topic))

    def _report(self, half: Record, step: TransactionState) -> None:
        topic, group = half.properties.get("REAL_TOPIC", ""), half.properties.get("PGROUP", "")
        if not half.has_lost_its_topic:
            self.broker.emit(TransactionStep(self.broker.name, topic, half.msg_id, step, _checks(half), group))

    def on_end(self, channel: Channel, request: Command) -> Command | None:
        broker, header = self.broker, request.header_as(headers.EndTransaction)
        if broker.role.is_slave:
            return Command(Response.SLAVE_NOT_AVAILABLE)
        if header.commit_or_rollback not in (COMMIT, ROLLBACK):
            return None
        half = broker.store.log.record_at(header.commit_log_offset)
        if half is None or (real := half.unparked()) is None or HALF_TOPIC not in (half.topic, real.topic):
            raise Refusal(Response.SYSTEM_ERROR, "Find prepared transaction message failed")
        if broker.rules.rejects_late_decisions and not header.from_transaction_check and self._has_lost_immunity(half):
            raise Refusal(Response.ILLEGAL_OPERATION, "")
        if half.properties.get("PGROUP") != header.producer_group:
            raise Refusal(Response.SYSTEM_ERROR, "The producer group wrong")
        if half.queue_offset != header.tran_state_table_offset:
            raise Refusal(Response.SYSTEM_ERROR, "The transaction state table offset wrong")
        if broker.disk.stall:
            broker.writer.admit(0)
        if header.commit_or_rollback == COMMIT:
            real.sys_flag, real.prepared_offset = real.sys_flag | COMMIT, half.physical_offset
            broker.writer.put([broker.sends.park(real)])
        note = broker.writer.own_record(OP_TOPIC, str(half.queue_offset).encode(), TAGS="d", WAIT="true")
        note.queue_id = half.queue_id
        broker.writer.put([note])
        if note.queue_id == 0:  # the checker reads no other
            self.ended[half.queue_offset] = note.queue_offset
        self._report(
            half, TransactionState.COMMITTED if header.commit_or_rollback == COMMIT else TransactionState.ROLLED_BACK
        )
        is_late = not header.from_transaction_check and half.queue_offset < self._progress(HALF_TOPIC)
        if is_late and not half.has_lost_its_topic:
            self._report_late(half, real.topic, header)
        return success()

    def _has_lost_immunity(self, half: Record) -> bool:
        """Then only the answer to a check can end it (EndTransactionProcessor.rejectCommitOrRollback)."""
        text, least = half.properties.get("CHECK_IMMUNITY_TIME_IN_SECONDS"), self.broker.conf.transaction_time_out
        return bool(text and self.broker.clock.now - half.born_timestamp > max(_immunity(text, least), least))

    def _report_late(self, half: Record, topic: str, header: headers.EndTransaction) -> None:
        """Its note names an offset that the checker has passed, and not the copy at the back of the queue."""
        broker, committed = self.broker, header.commit_or_rollback == COMMIT
        self.late[half.msg_id] = event = DecidedLate(
            broker.name,
            topic,
            half.msg_id,
            header.producer_group,
            committed,
            broker.clock.now - half.born_timestamp,
            broker.conf.transaction_time_out,
            TransactionState.COMMITTED if committed else TransactionState.ROLLED_BACK,
        )
        if len(self.late) > LATE_REMEMBERED:
            del self.late[next(iter(self.late))]
        broker.emit(event)

    def check(self) -> None:
        broker = self.broker
        broker.topics.ensure(HALF_TOPIC)
        start = offset = self._progress(HALF_TOPIC)
        end = broker.store.bounds(HALF_TOPIC, 0)[1]
        while offset < end and (offset in self.ended or self._check_half(broker.store.message(HALF_TOPIC, 0, offset))):
            offset += 1
        if offset != start:
            self.ended = {half: note for half, note in self.ended.items() if half >= offset}
            notes_done = min(self.ended.values(), default=broker.store.bounds(OP_TOPIC, 0)[1])
            broker.offsets.commit(TRANSACTION_GROUP, HALF_TOPIC, 0, offset)
            if notes_done:
                broker.offsets.commit(TRANSACTION_GROUP, OP_TOPIC, 0, notes_done)

    def _check_half(self, half: Record | None) -> bool:
        """Returns whether the checker may go on to the next half."""
        if half is None:
            return True
        broker, conf = self.broker, self.broker.conf
        if broker.disk.blocks_appends:
            return False
        age, checks, lifetime = broker.clock.now - half.born_timestamp, _checks(half), conf.file_reserved_time * HOUR
        if checks >= max(conf.transaction_check_max, 1) or age > lifetime:
            broker.topics.ensure(GIVEN_UP_TOPIC)
            broker.writer.put_own(half.moved(GIVEN_UP_TOPIC, 0))
            if late := self.late.pop(half.msg_id, None):
                broker.emit(replace(late, step=TransactionState.GIVEN_UP))
            else:
                self._report(half, TransactionState.GIVEN_UP)
            return True
        immunity = half.properties.get("CHECK_IMMUNITY_TIME_IN_SECONDS")
        if immunity is None and 0 <= age <= conf.transaction_time_out:
            self._alarm.set(half.born_timestamp + min(conf.transaction_time_out, lifetime) + 1)
            return False
        immune = immunity is not None and age < _immunity(immunity, conf.transaction_time_out)
        again = half.moved(HALF_TOPIC, 0, TRANSACTION_CHECK_TIMES=str(checks + 1))
        if immune:
            again.properties.setdefault("TRAN_PREPARED_QUEUE_OFFSET", str(half.queue_offset))
        if not broker.writer.put_own(again):
            self._alarm.set(half.born_timestamp + lifetime + 1)
            return False
        if immune:
            self._report(again, TransactionState.POSTPONED)
        else:
            self._ask_producer(again)
        return True

    def _ask_producer(self, half: Record) -> None:
        """Any live member of the producer group will do. The check counts even when there is none."""
        channels = list(self.broker.members.producers.get(half.properties.get("PGROUP", ""), {}))
        real = half.unparked()
        self._report(half, TransactionState.CHECKED if channels else TransactionState.UNCHECKED)
        if channels and real:
            self.check_turn += 1
            header = headers.CheckTransaction(
                half.queue_offset, half.physical_offset, half.msg_id, half.msg_id, half.offset_id
            )
            request = Command(Request.CHECK_TRANSACTION_STATE, header, codec.encode(real))
            self.broker.tell(channels[self.check_turn % len(channels)], request)

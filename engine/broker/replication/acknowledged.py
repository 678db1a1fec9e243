"""Which acknowledged messages a change of master loses. RocketMQ does not know; no node acts on what is kept here."""

from collections.abc import Callable, Iterable, Sequence
from itertools import takewhile
from typing import TYPE_CHECKING, TypeVar

from engine.broker.deliveries import AcknowledgedSend, AcknowledgedSends, EpochRestart
from engine.events.failover import AcknowledgedLost, LossCause
from engine.protocol import headers
from engine.protocol.codes import SEND_REQUESTS
from engine.protocol.record import Record
from engine.store.epochs import Epoch

if TYPE_CHECKING:
    from engine.broker.broker import Broker
    from engine.broker.replication.strategy import StoredSend

MOST_KEPT, MOST_RESTARTS = 2000, 16
T = TypeVar("T")


class AcknowledgedWatch:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        # By the topic that a part keeps its messages in: whether it counts one of them as delivered.
        self.is_delivered: dict[str, Callable[[Record], bool]] = {}
        self._checked: AcknowledgedSend | None = None  # the latest that `check_as_master` has seen

    @property
    def _history(self) -> AcknowledgedSends:
        histories = self.broker.environment.deliveries.acknowledged
        return histories.get(name := self.broker.conf.broker_name) or histories.setdefault(name, AcknowledgedSends())

    def note(self, send: "StoredSend", epoch: int, setting: str = "") -> None:
        """Its producer is being told SEND_OK."""
        if send.request.code not in SEND_REQUESTS:
            return
        for offset_id in send.response.header_as(headers.Sent).msg_id.split(","):
            if record := self.broker.store.log.record_at(int(offset_id[-16:], 16)):
                self._keep(self._history.sends, self._entry(record, epoch, setting))

    def note_retry(self, record: Record, epoch: int) -> None:
        """Its consumer is being told that it is stored, and no replica was waited for."""
        self._keep(self._history.sends, self._entry(record, epoch, cause=LossCause.RETRY))

    def note_delivery(self, parked: Record, stored: Record) -> None:
        """A delayed or timer message has been stored again."""
        if self.broker.replication.ELECTS:
            entry = self._entry(stored, self.broker.replication.epoch, cause=LossCause.DELIVERY)
            self._keep(self._history.delivered, (parked.physical_offset, entry))

    def note_restart(self, epoch: Epoch) -> None:
        restarts = dict.fromkeys([*self._history.restarts, EpochRestart(self.broker.name, *epoch)])
        self._history.restarts = list(restarts)[-MOST_RESTARTS:]

    def _entry(
        self, record: Record, epoch: int, setting: str = "", cause: LossCause = LossCause.NOT_COPIED
    ) -> AcknowledgedSend:
        topic = record.properties.get("RETRY_TOPIC" if cause is LossCause.RETRY else "REAL_TOPIC", record.topic)
        stored = record.physical_offset, record.store_timestamp, self.broker.name
        return AcknowledgedSend(record.msg_id, topic, *stored, epoch, setting, cause)

    def _keep(self, entries: list[T], entry: T) -> None:
        entries.append(entry)
        if len(entries) > MOST_KEPT:
            del entries[: -MOST_KEPT * 3 // 4]
            self._history.is_all = False

    def forget_expired(self) -> None:
        histories, start = self.broker.environment.deliveries.acknowledged, self.broker.store.log.start
        if history := histories.get(self.broker.conf.broker_name):
            history.sends = [send for send in history.sends if send.position >= start]
            history.delivered = [(parked_at, entry) for parked_at, entry in history.delivered if parked_at >= start]

    def check_new_master(self, epoch: int) -> None:
        """What this broker lacks now, consumers will never get."""
        self._report(list(takewhile(self._lacks, reversed(self._history.sends)))[::-1], self.broker.name, epoch)

    def check_as_master(
        self, epoch: int, settings: tuple[str, ...], epochs: Sequence[Epoch], *, is_new: bool = False
    ) -> None:
        """The same where a replaced master can go on acknowledging, so that what is lost need not be a tail."""
        sends, name, checked = self._history.sends, self.broker.name, None if is_new else self._checked
        unseen = takewhile(lambda send: send is not checked, reversed(sends))
        others = (send for send in unseen if send.epoch <= epoch and (is_new or send.node != name))
        self._report(list(filter(self._lacks, others))[::-1], name, epoch, settings, epochs)
        self._checked = self._history.sends[-1] if self._history.sends else None

    def check_deliveries(self, epoch: int) -> None:
        """For a new master. How far delivery has come is copied apart from the commitlog, and may be ahead of it."""
        history, log = self._history, self.broker.store.log
        latest = {(parked_at, entry.msg_id): entry for parked_at, entry in history.delivered}
        stored = {(parked_at, entry.msg_id) for parked_at, entry in history.delivered if not self._lacks(entry)}
        lost = {
            (parked_at, msg_id): entry
            for (parked_at, msg_id), entry in latest.items()
            if (parked_at, msg_id) not in stored
            and (parked := log.record_at(parked_at))
            and parked.properties.get("UNIQ_KEY", msg_id) == msg_id
            and parked.topic in self.is_delivered
            and self.is_delivered[parked.topic](parked)
        }
        self._report(list(lost.values()), self.broker.name, epoch)
        history.delivered = [(at, entry) for at, entry in history.delivered if (at, entry.msg_id) not in lost]

    def _lacks(self, send: AcknowledgedSend) -> bool:
        log = self.broker.store.log
        record = log.record_at(send.position)
        return send.position >= log.start and not (record and record.msg_id == send.msg_id)

    def count_lost(self, records: Iterable[Record]) -> tuple[int, int]:
        """How many messages a tail has, and how many of them the master has found to be lost."""
        lost = {(send.position, send.msg_id) for send in self._history.lost}
        found = [(record.physical_offset, record.msg_id) in lost for record in records]
        return len(found), sum(found)

    def check_cut(self, records: Iterable[Record], master: str, epoch: int) -> tuple[int, int]:
        """Before a tail is cut off. Returns how many messages it has, and how many of them were acknowledged."""
        history = self._history
        known = {(send.position, send.msg_id): send for send in (*history.sends, *history.lost)}
        found = [known.get((record.physical_offset, record.msg_id)) for record in records]
        acknowledged, reported = [send for send in found if send], set(history.lost)
        self._report([send for send in acknowledged if send not in reported], master, epoch)
        return len(found), len(acknowledged)

    def _report(
        self,
        lost: list[AcknowledgedSend],
        master: str,
        epoch: int,
        settings: tuple[str, ...] = (),
        epochs: Sequence[Epoch] = (),
    ) -> None:
        """`settings` let this master be elected, and `epochs` are its own."""
        if not lost:
            return
        history, gone, name = self._history, set(lost), self.broker.conf.broker_name
        is_all = history.is_all or gone.isdisjoint([*history.sends[:1], *(entry for _, entry in history.delivered[:1])])
        history.sends = [send for send in history.sends if send not in gone]
        history.lost = [*history.lost, *lost][-MOST_KEPT:]
        starts = {entry.epoch: entry.start for entry in epochs}
        alike: dict[tuple[str, LossCause], list[AcknowledgedSend]] = {}
        for send in lost:
            cause = LossCause.EPOCH_RESTARTED if send.position < starts.get(send.epoch, 0) else send.cause
            alike.setdefault((send.topic, cause), []).append(send)
        for (topic, cause), sends in sorted(alike.items()):
            ids, last = tuple(send.msg_id for send in sends), sends[-1]
            allowed_by = *settings, *dict.fromkeys(send.setting for send in sends if send.setting)
            by_whom = last.node, last.epoch, sends[0].date, last.date
            allowed_by = allowed_by if cause is LossCause.NOT_COPIED else ()
            self.broker.emit(AcknowledgedLost(master, name, epoch, topic, ids, is_all, *by_whom, allowed_by, cause))

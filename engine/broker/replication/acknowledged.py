"""Which acknowledged messages a change of master loses. RocketMQ does not know; no node acts on what is kept here."""

from collections.abc import Iterable
from itertools import groupby, takewhile
from typing import TYPE_CHECKING

from engine.broker.deliveries import AcknowledgedSend, AcknowledgedSends
from engine.events.failover import AcknowledgedLost
from engine.protocol import headers
from engine.protocol.codes import SEND_REQUESTS
from engine.protocol.record import Record

if TYPE_CHECKING:
    from engine.broker.broker import Broker
    from engine.broker.replication.strategy import StoredSend

MOST_KEPT = 2000


class AcknowledgedWatch:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self._checked: AcknowledgedSend | None = None  # the latest that `check_as_master` has seen

    @property
    def _book(self) -> AcknowledgedSends:
        books = self.broker.environment.deliveries.acknowledged
        return books.get(name := self.broker.conf.broker_name) or books.setdefault(name, AcknowledgedSends())

    def note(self, send: "StoredSend", epoch: int, setting: str = "") -> None:
        """Its producer is being told SEND_OK."""
        if send.request.code not in SEND_REQUESTS:
            return
        broker, book = self.broker, self._book
        for offset_id in send.response.header_as(headers.Sent).msg_id.split(","):
            if record := broker.store.log.record_at(position := int(offset_id[-16:], 16)):
                topic = record.properties.get("REAL_TOPIC", record.topic)
                book.sends.append(
                    AcknowledgedSend(record.msg_id, topic, position, send.stored_at, broker.name, epoch, setting)
                )
        if len(book.sends) > MOST_KEPT:
            del book.sends[: -MOST_KEPT * 3 // 4]
            book.is_all = False

    def forget_expired(self) -> None:
        books, start = self.broker.environment.deliveries.acknowledged, self.broker.store.log.start
        if book := books.get(self.broker.conf.broker_name):
            book.sends = [send for send in book.sends if send.position >= start]

    def check_new_master(self, epoch: int) -> None:
        """What this broker lacks now, consumers will never get."""
        self._report(list(takewhile(self._lacks, reversed(self._book.sends)))[::-1], self.broker.name, epoch)

    def check_as_master(self, epoch: int, settings: tuple[str, ...], *, is_new: bool = False) -> None:
        """The same where a replaced master can go on acknowledging, so that what is lost need not be a tail."""
        sends, name, checked = self._book.sends, self.broker.name, None if is_new else self._checked
        unseen = takewhile(lambda send: send is not checked, reversed(sends))
        others = (send for send in unseen if send.epoch <= epoch and (is_new or send.node != name))
        self._report(list(filter(self._lacks, others))[::-1], name, epoch, settings)
        self._checked = self._book.sends[-1] if self._book.sends else None

    def _lacks(self, send: AcknowledgedSend) -> bool:
        log = self.broker.store.log
        record = log.record_at(send.position)
        return send.position >= log.start and not (record and record.msg_id == send.msg_id)

    def count_lost(self, records: Iterable[Record]) -> tuple[int, int]:
        """How many messages a tail has, and how many of them the master has found to be lost."""
        lost = {(send.position, send.msg_id) for send in self._book.lost}
        found = [(record.physical_offset, record.msg_id) in lost for record in records]
        return len(found), sum(found)

    def check_cut(self, records: Iterable[Record], master: str, epoch: int) -> tuple[int, int]:
        """Before a tail is cut off. Returns how many messages it has, and how many of them were acknowledged."""
        book = self._book
        known = {(send.position, send.msg_id): send for send in (*book.sends, *book.lost)}
        found = [known.get((record.physical_offset, record.msg_id)) for record in records]
        acknowledged, reported = [send for send in found if send], set(book.lost)
        self._report([send for send in acknowledged if send not in reported], master, epoch)
        return len(found), len(acknowledged)

    def _report(self, lost: list[AcknowledgedSend], master: str, epoch: int, settings: tuple[str, ...] = ()) -> None:
        if not lost:
            return
        book, gone, name = self._book, set(lost), self.broker.conf.broker_name
        is_all = book.is_all or book.sends[0] not in gone
        book.sends, book.lost = [send for send in book.sends if send not in gone], [*book.lost, *lost][-MOST_KEPT:]
        for topic, of_topic in groupby(sorted(lost, key=lambda send: send.topic), lambda send: send.topic):
            sends = list(of_topic)
            ids, last = tuple(send.msg_id for send in sends), sends[-1]
            allowed_by = *settings, *dict.fromkeys(send.setting for send in sends if send.setting)
            self.broker.emit(
                AcknowledgedLost(
                    master, name, epoch, topic, ids, is_all, last.node, last.epoch, sends[0].date, last.date, allowed_by
                )
            )

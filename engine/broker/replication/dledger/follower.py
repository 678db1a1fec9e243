"""A follower's side of copying (DLedgerEntryPusher.EntryHandler)."""

from contextlib import suppress
from typing import TYPE_CHECKING

from engine.broker.replication.dledger.peers import Answer
from engine.broker.replication.status import CutTail, Run, Standing
from engine.events.failover import TailCut
from engine.protocol import dledger
from engine.protocol.dledger import Code, Entry, PeerMessage, Purpose
from engine.protocol.errors import Malformed

if TYPE_CHECKING:
    from engine.broker.replication.dledger.member import DLedger


class Follower:
    def __init__(self, ledger: "DLedger") -> None:
        self.ledger = ledger
        self.broker, self.store, self.log = ledger.broker, ledger.store, ledger.store.log
        pushes = Purpose.APPEND, Purpose.COMMIT, Purpose.COMPARE, Purpose.TRUNCATE
        ledger.peers.handlers |= dict.fromkeys(pushes, self.on_push)

    def on_push(self, push: PeerMessage, data: bytes) -> Answer:
        state, log = self.ledger.elector.state, self.log
        if state.standing is not Standing.FOLLOWER:
            return None if push.kind is Purpose.APPEND else (Code.NOT_FOLLOWER, {})
        is_its_leader = (push.local_id, push.term) == (state.leader, self.store.term)
        if push.kind in (Purpose.APPEND, Purpose.TRUNCATE) and self.broker.disk.blocks_appends:
            return None
        is_done, entries = push.kind is Purpose.COMMIT, []
        with suppress(Malformed, OSError):
            if entries := list(dledger.entries_in(data)):
                if push.kind is Purpose.COMPARE:
                    is_done = log.has(entries[0], data)
                elif is_its_leader and push.kind is Purpose.TRUNCATE:
                    is_done = self._truncate(entries[0], data, push)
                elif is_its_leader:
                    is_done = self._append(entries, data)
        if is_done and is_its_leader and push.kind is not Purpose.COMPARE:
            self.ledger.commit(push.index + 1)
        bounds = {"begin_index": log.first, "end_index": log.next - 1} if log.first < log.next else {}
        last = entries[-1].number if entries else -1
        return Code.SUCCESS if is_done else Code.INCONSISTENT_STATE, bounds | {"index": last}

    def _append(self, entries: list[Entry], data: bytes) -> bool:
        """Some of them may be here already, if an answer was lost."""
        known = sum(entry.size for entry in entries if entry.number < self.log.next)
        if known and not self.log.has(entries[0], data[:known]):
            return False
        if known < len(data):
            if self.broker.retention.disk_full:
                return False
            self.store.take(data[known:])
            self.broker.writer.wrote([])
        return True

    def _truncate(self, entry: Entry, data: bytes, push: PeerMessage) -> bool:
        """That entry becomes the last."""
        log, store = self.log, self.store
        if log.has(entry, data):
            self._note_cut(entry.end, push)
            store.cut(entry.end)
        else:
            size = log.segments.size
            overlaps_old_commitlog = log.start < log.divide > entry.position
            if entry.position % size or entry.size > size or overlaps_old_commitlog or self.broker.retention.disk_full:
                return False
            self._note_cut(max(entry.position, log.divide), push)
            store.begin_at(entry)
            store.take(data)
        self.broker.environment.index.follow(store)
        self.broker.retention.log_was_cut()
        self.broker.writer.wrote([])
        return True

    def _note_cut(self, position: int, push: PeerMessage) -> None:
        ledger, broker, first = self.ledger, self.broker, self.log.count_before(position)
        runs = tuple(Run(term, max(start, first), end) for term, start, end in self.log.terms() if end > first)
        if runs:
            leader = ledger.peers.names[push.local_id]
            count, acknowledged = ledger.acknowledged.check_cut(self.log.records(position), leader, push.term)
            ledger.cut = CutTail(broker.clock.now, runs, count)
            terms = tuple(run.epoch for run in runs)
            broker.emit(TailCut(broker.name, broker.conf.broker_name, leader, push.term, count, terms, acknowledged))

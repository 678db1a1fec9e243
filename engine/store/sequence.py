"""Entering records in their queues during recovery, when their offsets cannot all be believed.

A record's checksum covers only its body. So one whose queue offset leaps ahead is held back until the next
record of its queue says whether messages really are missing, or its own offset is what is damaged.
"""

from engine.protocol.record import PREPARED, SMALLEST, Record
from engine.store.commitlog import Damage
from engine.store.store import Store


class Sequencer:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.damaged: list[Damage] = []
        self._ahead: dict[tuple[str, int], Record] = {}
        self._behind: dict[tuple[str, int], Record] = {}

    def take(self, record: Record) -> None:
        store, key = self.store, (record.topic, record.queue_id)
        if record.sys_flag & PREPARED or record.physical_offset < store.deleted.get(record.topic, 0):
            return store.dispatch(record)
        # More messages cannot have come before it than there is room for.
        if not 0 <= record.queue_offset <= record.physical_offset // SMALLEST:
            return self._reject(record)
        if held := self._ahead.pop(key, None):
            self._settle(held, believed=record.queue_offset > held.queue_offset)
        expected = store.bounds(*key)[1]
        if record.queue_offset > expected:
            self._ahead[key] = record
            return
        if record.queue_offset < expected and not self._is_entered(record):
            self._behind[key] = record
        store.dispatch(record)

    def finish(self) -> list[Damage]:
        explained = bool(self.damaged) or self.store.log.start > 0
        for held in self._ahead.values():
            self._settle(held, believed=explained or self.store.queue(held.topic, held.queue_id) is not None)
        return sorted(self.damaged)

    def _is_entered(self, record: Record) -> bool:
        queue = self.store.queue(record.topic, record.queue_id)
        return queue is not None and queue.entry(record.queue_offset).position == record.physical_offset

    def _settle(self, record: Record, *, believed: bool) -> None:
        if not believed:
            return self._reject(record)
        if earlier := self._behind.pop((record.topic, record.queue_id), None):
            self._reject(earlier)
        self.store.dispatch(record)

    def _reject(self, record: Record) -> None:
        self.damaged.append(Damage(record.physical_offset, record.physical_offset + record.size))

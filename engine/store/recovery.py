"""Opening a store. The commitlog is the truth, and the queues are brought into line with it.

Only the log written since the last checkpoint is read, unless a checksum or a queue is wrong. Damaged bytes
are copied to damaged/ and stepped over, so the good records after them stay. RocketMQ would cut the log
at the first bad record.
"""

import itertools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine.events.nodes import StartCause
from engine.events.storage import RepairKind
from engine.protocol.names import is_storable
from engine.store.commitlog import Damage
from engine.store.consumequeue import BLANK_SIZE, ConsumeQueue, QueueEntry
from engine.store.files import OpenFiles, Segments, StartError, write_atomically
from engine.store.holding import HoldingStore
from engine.store.ledger import ledger_folder
from engine.store.ledger_store import LedgerStore, stored_committed
from engine.store.sequence import Sequencer
from engine.store.store import MANIFEST, MANIFEST_FORMAT, Store, StoreManifest


class Repair(NamedTuple):
    kind: RepairKind
    offset: int = 0
    size: int = 0
    copy: str = ""


def open_store(
    root: Path,
    segment_size: int,
    queue_file_size: int,
    delays: Sequence[int],
    files: OpenFiles,
    member: str = "",
    *,
    holds_back: bool = False,
) -> tuple[Store, list[Repair]]:
    """With the id of a DLedger member, the commitlog is in that member's folder."""
    files.close(root)
    settings = root, segment_size, queue_file_size, delays, files
    if not member:
        store = HoldingStore(*settings) if holds_back else Store(*settings)
        return store, _recover(store)
    data = Segments(root / ledger_folder(member) / "data", segment_size, files)
    repairs: list[Repair] = []
    if not data.paths and Segments(root / "commitlog", segment_size, files).paths:
        earlier, repairs = open_store(*settings)
        _close_log(earlier)
        data.allocate(earlier.log.end)
    store = LedgerStore(*settings, member)
    return store, repairs + _recover(store)


def _close_log(store: Store) -> None:
    """A commitlog from before DLedger ends with its last segment (DLedgerCommitLog.recover)."""
    if store.log.end % store.log.segments.size:
        store.log.roll()
    store.cut(store.log.end)


def _recover(store: Store) -> list[Repair]:
    root, segment_size = store.root, store.log.segments.size
    _pad_short_files(store.log.segments)
    repairs = []
    _require_size(store.log.segments, "mappedFileSizeCommitLog")
    store.log.end = max(store.log.segments.paths, default=-segment_size) + segment_size
    manifest = _read_manifest(root)
    if manifest is not None:
        store.deleted, store.log.once_ended = manifest.deleted, manifest.end
    intact = _open_queues(store, manifest)
    if not intact:
        repairs.append(Repair(RepairKind.QUEUES))
    trusted = manifest.end if manifest and intact and manifest.end <= store.log.end else 0
    if (
        manifest
        and manifest.log_checksum is not None
        and manifest.log_checksum != store.log.tail_checksum(manifest.end)
    ):
        trusted = 0
    committed = max(manifest.committed or 0 if manifest else 0, _end_of_queues(store))
    if manifest and manifest.committed is not None:
        trusted = min(trusted, manifest.committed)
    repairs += _replay(store, max(trusted, store.log.start))
    if isinstance(store, LedgerStore):
        repairs += _recover_entries(store, committed)
    elif isinstance(store, HoldingStore):
        store.hold_back(min(max(committed, store.log.start), store.log.end))
    starts = list(store.log.segments.paths)
    holes = ((one + segment_size, other - one - segment_size) for one, other in itertools.pairwise(starts))
    repairs += [Repair(RepairKind.MISSING, start, size) for start, size in holes if size]
    if manifest and store.log.end < manifest.end and all(repair.kind != RepairKind.TORN_TAIL for repair in repairs):
        repairs.append(Repair(RepairKind.MISSING, store.log.end, manifest.end - store.log.end))
    for topic, queues in manifest.queues.items() if manifest and not intact else ():
        for queue_id, end in queues.items():
            _restore_expired(store, topic, queue_id, end)
    # An undo brings back a store that was open, with no checksums. They wait for its next checkpoint.
    goes_on = manifest is not None and manifest.log_checksum is None and trusted == store.log.end and not repairs
    store.cut(store.log.end, checksums=not goes_on)
    return repairs


def _last_entries(store: Store) -> list[QueueEntry]:
    return [queue.entry(queue.max - 1) for *_, queue in store.all_queues() if queue.min < queue.max]


def _end_of_queues(store: Store) -> int:
    return max((entry.position + entry.size for entry in _last_entries(store) if entry.size != BLANK_SIZE), default=0)


def _recover_entries(store: LedgerStore, committed: int) -> list[Repair]:
    """The log ends before its first broken entry. The leader will send the rest again."""
    log = store.log
    log.end = max(log.end, log.divide)
    end, repair = log.recover(), None
    if end < log.end:
        size = log.segments.size
        repair = keep_copy(store, Damage(end, min(log.end, end - end % size + size)), RepairKind.TORN_TAIL)
    log.end = end
    if (count := min(stored_committed(store.folder), log.next)) > log.first:
        committed = max(committed, log.entry(count - 1).end)
    store.hold_back(committed)
    return [repair] if repair else []


def _pad_short_files(segments: Segments) -> None:
    """A file that is shorter than its neighbours was cut off. Without a neighbour, the conf may be what changed."""
    sizes = {start: path.stat().st_size for start, path in segments.paths.items()}
    if segments.size in sizes.values() and not any(start % segments.size for start in sizes):
        for start, size in sizes.items():
            if 0 < size < segments.size:
                os.truncate(segments.paths[start], segments.size)


def _require_size(segments: Segments, key: str) -> None:
    if wrong := segments.wrong_size():
        path, size = wrong
        message = f"{path.name} {size} length not matched message store config value, please check it manually"
        raise StartError(StartCause.FILE_SIZE, message, key, str(size))


def _read_manifest(root: Path) -> StoreManifest | None:
    try:
        manifest = msgspec.json.decode((root / MANIFEST).read_bytes(), type=StoreManifest)
    except (FileNotFoundError, ValueError):
        return None
    if manifest.format > MANIFEST_FORMAT:
        raise StartError(StartCause.STORE, f"{MANIFEST} has format {manifest.format}, from a newer mqplay")
    return manifest


def _open_queues(store: Store, manifest: StoreManifest | None) -> bool:
    """Returns whether every queue is as the manifest remembers it. Those that are not are removed."""
    intact = True
    for folder in sorted(store.root.glob("consumequeue/*/*")):
        if not (folder.is_dir() and folder.name.isascii() and folder.name.isdigit()):
            continue
        topic, queue_id = folder.parent.name, int(folder.name)
        # These files can be made again, so ones of another size are no reason to refuse to start.
        if not Segments(folder, store.queue_file_size, store.files).wrong_size():
            queue = store.open_queue(topic, queue_id)
            if _matches(manifest, topic, queue_id, queue) and _is_sound(store, topic, queue_id, queue):
                continue
            del store.queues[topic][queue_id]
        store.remove_folder(folder)
        intact = False
    for topic, queues in manifest.queues.items() if manifest else ():
        intact &= all(store.bounds(topic, queue_id)[1] >= end for queue_id, end in queues.items())
    return intact


def _matches(manifest: StoreManifest | None, topic: str, queue_id: int, queue: ConsumeQueue) -> bool:
    if manifest is None or (checksum := manifest.queue_checksums.get(topic, {}).get(queue_id)) is None:
        return True
    return queue.checksum(min(manifest.queues.get(topic, {}).get(queue_id, 0), queue.max)) == checksum


def _is_sound(store: Store, topic: str, queue_id: int, queue: ConsumeQueue) -> bool:
    starts = list(queue.segments.paths)
    if starts and starts[-1] - starts[0] != (len(starts) - 1) * queue.segments.size:
        return False
    if queue.min > 0 == store.log.start and queue.entry(queue.min).size != BLANK_SIZE:
        return False  # nothing has expired, yet its first files are gone
    queue.forget_before(store.log.start)
    ends = {queue.min, queue.max - 1} if queue.min < queue.max else ()
    return all(queue.entry(at).size == BLANK_SIZE or store.message(topic, queue_id, at) for at in ends)


def _replay(store: Store, start: int) -> list[Repair]:
    """Dispatches the log from `start`, and finds its end."""
    log, repairs = store.log, []
    last = log.record_at(max((entry.position for entry in _last_entries(store)), default=-1))
    end = start
    if last is not None:
        store.last_stored = last.store_timestamp
    sequence = Sequencer(store)
    for item in log.scan(start):
        if isinstance(item, Damage):
            sequence.damaged.append(item)
        else:
            sequence.take(item)
            end = item.physical_offset + item.size
    for damage in sequence.finish():
        if repair := keep_copy(store, damage, RepairKind.DAMAGE if damage.start < end else RepairKind.TORN_TAIL):
            repairs.append(repair)
    log.end = end
    return repairs


def keep_copy(store: Store, damage: Damage, kind: RepairKind = RepairKind.DAMAGE) -> Repair | None:
    """None if these very bytes have been kept and reported before."""
    size = damage.end - damage.start
    data = store.log.segments.read(damage.start, size)
    if not data:
        return None  # its segment is gone, which the start has reported
    for copy in (f"damaged/{damage.start:020d}{f'.{number}' * bool(number)}" for number in itertools.count()):
        if not (store.root / copy).exists():
            store.files.spend(len(data) + 4096)
            write_atomically(store.root / copy, data, sync=True)
            return Repair(kind, damage.start, size, copy)
        if (store.root / copy).read_bytes() == data:
            break
    return None


def _restore_expired(store: Store, topic: str, queue_id: int, end: int) -> None:
    """A queue whose messages have all expired leaves no trace in the log, but must keep counting."""
    if 0 < end <= store.log.start and store.bounds(topic, queue_id)[1] == 0 and is_storable(topic):
        store.open_queue(topic, queue_id).skip_to(end)

"""Opening a store. The commitlog is the truth, and the queues are brought into line with it.

Only the log written since the last checkpoint is read, unless a queue is missing or wrong. Damaged bytes
are copied to damaged/ and stepped over, so the good records after them stay. RocketMQ would cut the log
at the first bad record.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine.protocol.names import is_legal_name
from engine.store.commitlog import Damage
from engine.store.consumequeue import BLANK_SIZE, ConsumeQueue
from engine.store.files import OpenFiles, Segments, StartError, write_atomically
from engine.store.store import MANIFEST, MANIFEST_FORMAT, Manifest, Store


class Repair(NamedTuple):
    kind: str  # torn_tail, damage or queues
    offset: int = 0
    size: int = 0
    copy: str = ""


def open_store(
    root: Path, segment_size: int, queue_file_size: int, delays: Sequence[int], files: OpenFiles
) -> tuple[Store, list[Repair]]:
    files.close(root)
    store = Store(root, segment_size, queue_file_size, delays, files)
    _require_size(store.log.segments, "mappedFileSizeCommitLog")
    store.log.end = max(store.log.segments.paths, default=-segment_size) + segment_size
    manifest = _read_manifest(root)
    store.deleted = manifest.deleted if manifest else {}
    repairs = []
    intact = _open_queues(store, manifest)
    if not intact:
        repairs.append(Repair("queues"))
    trusted = manifest.end if manifest and intact else 0
    repairs += _replay(store, max(trusted, store.log.start))
    for topic, queues in manifest.queues.items() if manifest and not intact else ():
        for queue_id, end in queues.items():
            _restore_expired(store, topic, queue_id, end)
    store.cut(store.log.end)
    return store, repairs


def _require_size(segments: Segments, key: str) -> None:
    if misfit := segments.misfit():
        path, size = misfit
        message = f"{path.name} {size} length not matched message store config value, please check it manually"
        raise StartError("file_size", message, key, str(size))


def _read_manifest(root: Path) -> Manifest | None:
    try:
        manifest = msgspec.json.decode((root / MANIFEST).read_bytes(), type=Manifest)
    except (FileNotFoundError, ValueError):
        return None
    if manifest.format > MANIFEST_FORMAT:
        raise StartError("store", f"{MANIFEST} has format {manifest.format}, from a newer mqplay")
    return manifest


def _open_queues(store: Store, manifest: Manifest | None) -> bool:
    """Returns whether every queue is as the manifest remembers it. Those that are not are removed."""
    intact = True
    for folder in sorted(store.root.glob("consumequeue/*/*")):
        if not (folder.is_dir() and folder.name.isascii() and folder.name.isdigit()):
            continue
        topic, queue_id = folder.parent.name, int(folder.name)
        # These files can be made again, so ones of another size are no reason to refuse to start.
        if not Segments(folder, store.queue_file_size, store.files).misfit():
            queue = store.open_queue(topic, queue_id)
            if _is_sound(store, topic, queue_id, queue):
                continue
            del store.queues[topic][queue_id]
        store.remove_folder(folder)
        intact = False
    for topic, queues in manifest.queues.items() if manifest else ():
        intact &= all(store.bounds(topic, queue_id)[1] >= end for queue_id, end in queues.items())
    return intact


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
    ends = [queue.entry(queue.max - 1) for *_, queue in store.all_queues() if queue.min < queue.max]
    last = log.record_at(max((entry.position for entry in ends), default=-1))
    end = start
    if last is not None:
        store.last_stored = last.store_timestamp
    damaged: list[Damage] = []
    for item in log.scan(start):
        if isinstance(item, Damage):
            damaged.append(item)
        else:
            store.dispatch(item)
            end = item.physical_offset + item.size
    for damage in damaged:
        copy = f"damaged/{damage.start:020d}"
        size = damage.end - damage.start
        data = log.segments.read(damage.start, size)
        if not (store.root / copy).exists() or (store.root / copy).read_bytes() != data:
            write_atomically(store.root / copy, data, sync=True)
            repairs.append(Repair("damage" if damage.start < end else "torn_tail", damage.start, size, copy))
    log.end = end
    return repairs


def _restore_expired(store: Store, topic: str, queue_id: int, end: int) -> None:
    """A queue whose messages have all expired leaves no trace in the log, but must keep counting."""
    if end and store.log.start > 0 and store.bounds(topic, queue_id)[1] == 0 and is_legal_name(topic):
        store.open_queue(topic, queue_id).skip_to(end)

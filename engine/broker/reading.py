"""Reading a batch out of one queue (DefaultMessageStore.getMessage)."""

from msgspec import Struct

from engine.broker.filters import Filter
from engine.conf.settings import BrokerConf
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.codes import Response
from engine.store.consumequeue import ConsumeQueue
from engine.store.store import Store

MOST_ENTRIES_SEARCHED = 800
NEAR, LONGEST_SPAN = 12 << 10, 512 << 10


class Batch(Struct, frozen=True, gc=False):
    code: Response
    status: str
    next_offset: int
    messages: tuple[bytes, ...] = ()
    far_behind: bool = False


def read(store: Store, conf: BrokerConf, pull: headers.Pull, wanted: Filter) -> Batch:
    offset = pull.queue_offset
    queue = store.queue(pull.topic, pull.queue_id)
    if queue is None or queue.max == 0:
        return Batch(Response.PULL_OFFSET_MOVED if offset else Response.PULL_NOT_FOUND, "NO_MESSAGE_IN_QUEUE", 0)
    if offset < queue.min:
        return Batch(Response.PULL_OFFSET_MOVED, "OFFSET_TOO_SMALL", queue.min)
    if offset > queue.max:
        return Batch(Response.PULL_OFFSET_MOVED, "OFFSET_OVERFLOW_BADLY", queue.max)
    if offset == queue.max:
        return Batch(Response.PULL_NOT_FOUND, "OFFSET_OVERFLOW_ONE", offset)

    messages: list[bytes] = []
    size, on_disk = 0, False
    memory_starts = store.log.end - conf.memory_window
    tag_codes, predicate = wanted.tag_codes, wanted.predicate
    is_counted = tag_codes is None and predicate is None and pull.max_msg_nums < MOST_ENTRIES_SEARCHED
    entries = queue.entries(offset, max(pull.max_msg_nums, 1) if is_counted else MOST_ENTRIES_SEARCHED)
    start, span = _span(store, entries) if len(entries) > 1 else (0, b"")
    for position, length, tag_code in entries:
        on_disk = position < memory_starts
        if messages and _is_full(conf, on_disk, len(messages), size + length, pull.max_msg_nums):
            break
        offset += 1
        if tag_codes is not None and tag_code not in tag_codes:
            continue
        data: bytes | None = span and span[position - start : position - start + length]
        if not (data and codec.is_intact(data, position)):
            data = store.log.sound_bytes(position, length)
        if data and (predicate is None or predicate(codec.decode(data).properties)):
            messages.append(data)
            size += length
    if messages:
        return Batch(Response.SUCCESS, "FOUND", offset, tuple(messages), on_disk)
    return Batch(Response.PULL_RETRY_IMMEDIATELY, "NO_MATCHED_MESSAGE", max(offset, pull.queue_offset + 1), (), on_disk)


def is_in_memory(store: Store, conf: BrokerConf, queue: ConsumeQueue, offset: int) -> bool:
    """Whether a message is still stored, and so near the commitlog's end that it counts as in the page cache."""
    return offset >= queue.min and store.log.end - queue.entry(offset).position <= conf.memory_window


def _span(store: Store, entries: list[tuple[int, int, int]]) -> tuple[int, bytes]:
    """Messages that lie close together are cheaper to read in one go, with whatever is between them."""
    (start, _, _), (last, length, _) = entries[0], entries[-1]
    end = last + length
    near = store.log.start <= start < end <= store.log.end and end - start <= min(len(entries) * NEAR, LONGEST_SPAN)
    return start, store.log.segments.read(start, end - start) if near else b""


def _is_full(conf: BrokerConf, on_disk: bool, count: int, size: int, limit: int) -> bool:
    if on_disk:
        return (
            count >= min(limit, conf.max_transfer_count_on_message_in_disk)
            or size > conf.max_transfer_bytes_on_message_in_disk
        )
    return (
        count >= min(limit, conf.max_transfer_count_on_message_in_memory)
        or size > conf.max_transfer_bytes_on_message_in_memory
    )

"""What retention is about to delete on a real cluster, found by reading.

A broker does not list its segments, but hands out the message at any position: each segment's first one
dates the segment before it. The queues are then searched by that time, which may be a few messages off.
"""

from engine.conf import retention
from engine.conf.keys import taken_from
from engine.conf.settings import typed, with_defaults
from engine.inspect.live.reader import ClusterReader, KnownBroker
from engine.protocol import headers, record
from engine.protocol.codes import Request
from engine.snapshot.views import BrokerView, Expiry, Snapshot


async def read_expiry(
    reader: ClusterReader, node: KnownBroker, broker: BrokerView, snapshot: Snapshot
) -> Expiry | None:
    if (store := broker.store) is None or store.segment_size <= 0:
        return None
    conf = typed(with_defaults(taken_from(broker.conf.in_force), broker.name, ""))

    async def closed_at(number: int) -> int:
        """When the segment of that number was last written."""
        following = headers.Offset(store.start + (number + 1) * store.segment_size)
        response = await reader.ask(node, Request.VIEW_MESSAGE_BY_ID, following)
        return record.decode(response.body_bytes()).store_timestamp

    def due(written: int) -> list[int]:
        return retention.due_soon(conf, [written], snapshot.now, snapshot.zone, store.disk_percent or 0)

    # Segments fall due in order, so a few questions find how many of thousands do.
    count, full = 0, (store.end - 1 - store.start) // store.segment_size
    while count < full:
        middle = (count + full) // 2
        count, full = (middle + 1, full) if due(await closed_at(middle)) else (count, middle)
    if not count:
        return None
    first, cutoff = await closed_at(0), await closed_at(count - 1)
    minimums: dict[str, dict[int, int]] = {}
    for key, offsets in broker.offsets.items():
        topic = key.partition("@")[0]
        for queue_id, (_, high) in broker.queues.get(topic, {}).items():
            if offsets.get(queue_id, 0) < high and queue_id not in minimums.setdefault(topic, {}):
                header = headers.QueueOffset(topic, queue_id, cutoff)
                response = await reader.ask(node, Request.SEARCH_OFFSET_BY_TIMESTAMP, header)
                minimums[topic][queue_id] = response.header_as(headers.Offset).offset
    return Expiry(next(iter(due(first)), snapshot.now), count, first, minimums)

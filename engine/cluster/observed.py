"""Rebalances of consumers that are not ours, worked out from two looks at what they own."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from engine.cluster.snapshot import ConsumerView
from engine.protocol.bodies import MessageQueue
from engine.runtime.edge_events import QueuesMoved


def rebalances(before: Sequence[ConsumerView], after: Sequence[ConsumerView]) -> Iterator[QueuesMoved]:
    earlier = {consumer.name: consumer.owned for consumer in before}
    for consumer in after:
        for topic in consumer.subscriptions:
            was, now = (
                {q for q in owned if q.topic == topic} for owned in (earlier.get(consumer.name, ()), consumer.owned)
            )
            if was != now:
                gained, lost = _text(now - was), _text(was - now)
                change = "both" if gained and lost else "gained" if gained else "lost"
                yield QueuesMoved(consumer.name, consumer.group, topic, gained, lost, change)


def _text(queues: set[MessageQueue]) -> str:
    by_broker = groupby(sorted(queues), lambda queue: queue.broker_name)
    return "; ".join(" ".join([broker, *(f"q{queue.queue_id}" for queue in its)]) for broker, its in by_broker)

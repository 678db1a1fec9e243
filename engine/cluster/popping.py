"""Reading what an embedded broker knows of the groups that pop."""

from collections import Counter, defaultdict

from engine.broker.broker import Broker
from engine.broker.parts import pops_of
from engine.protocol.pop import own_topic
from engine.snapshot.pop import InFlight, PopView, retry_queues


def pop_views(broker: Broker | None) -> dict[str, PopView]:
    """By topic@group."""
    if broker is None or (pops := pops_of(broker)) is None:
        return {}
    flights: defaultdict[str, list[InFlight]] = defaultdict(list)
    attempts: Counter[str] = Counter()

    def note_attempt(name: str, retry_topic: str, offset: int) -> None:
        record = broker.store.message(retry_topic, 0, offset)
        attempts[name] = max(attempts[name], record.reconsume_times + 1 if record else 1)

    for key, open_ in pops.revival.open.items():
        times = key.pop_time, key.pop_time + open_.invisible_time
        flight = InFlight(key.topic, key.queue_id, tuple(open_.offsets), open_.holder, *times, open_.is_changed)
        topic = own_topic(key.topic, key.group)
        flights[name := f"{topic}@{key.group}"].append(flight)
        if topic != key.topic and name not in attempts:
            note_attempt(name, key.topic, open_.offsets[0])
    for topic, group, queue_id, info in pops.fifo.batches():
        if info.free_at > broker.clock.now:
            offsets, times = tuple(info.unacknowledged()), (info.pop_time, info.free_at)
            flights[f"{topic}@{group}"].append(InFlight(topic, queue_id, offsets, info.holder, *times, is_fifo=True))
            attempts[f"{topic}@{group}"] = max(attempts[f"{topic}@{group}"], info.repeats.get(offsets[0], 0) + 1)
    returned: Counter[str] = Counter()
    for queue in retry_queues(broker.offsets.table, lambda topic: broker.store.bounds(topic, 0)):
        if queue.waiting:
            returned[name := f"{queue.topic}@{queue.group}"] += queue.waiting
            note_attempt(name, queue.retry_topic, queue.first_waiting)
    polling = (f"{topic}@{held.pop.consumer_group}" for topic, all_ in pops.polling.held.items() for held in all_)
    return {
        name: PopView(
            tuple(sorted(flights[name], key=lambda flight: flight.visible_at)), returned[name], attempts[name]
        )
        for name in sorted({*flights, *returned, *polling})
    }

"""Read queues and write queues."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from engine.protocol.bodies import TopicConfig
from engine.protocol.names import MAX_QUEUES
from engine.snapshot import queues
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import topics
from playground.doctor.model import Cause, Finding, Fix, finding, fix
from playground.doctor.rules import rule
from playground.text.formats import runs
from playground.text.words import t


def _backlogs(snapshot: Snapshot, broker: BrokerView, topic: str, first: int) -> dict[int, int]:
    """For each queue from `first` on, what the slowest group has yet to read."""
    backlogs: dict[int, int] = {}
    if any(queue_id >= first for queue_id in broker.queues.get(topic, {})):
        groups: list[str | None] = [*queues.groups_of(snapshot, topic)]
        for group in groups or [None]:
            for state in queues.queue_states(snapshot, broker, topic, group):
                if state.queue.queue_id >= first and state.lag:
                    backlogs[state.queue.queue_id] = max(backlogs.get(state.queue.queue_id, 0), state.lag)
    return backlogs


def _parked(broker: BrokerView, topic: str, first: int) -> dict[int, int]:
    """For each queue from `first` on, the delayed and half messages that are still to come."""
    waiting = broker.store.waiting.get(topic, {}) if broker.store else {}
    return {queue_id: sum(counts) for queue_id, counts in waiting.items() if queue_id >= first}


def reads_needed(snapshot: Snapshot, broker: BrokerView, topic: str) -> int:
    """The read queues with which every message is read: those to come, and those that wait."""
    config = broker.topics[topic]
    count = max(config.read_queue_nums, config.write_queue_nums)
    return max([count - 1, *_backlogs(snapshot, broker, topic, count), *_parked(broker, topic, count)]) + 1


def _once_used(broker: BrokerView) -> dict[str, set[int]]:
    """By topic, the queues that have had messages, by their files or by some group's offsets."""
    used = {
        topic: {id_ for id_, (low, high) in bounds.items() if low < high} for topic, bounds in broker.queues.items()
    }
    for key, offsets in broker.offsets.items():
        used.setdefault(key.partition("@")[0], set()).update(id_ for id_, offset in offsets.items() if offset)
    return used


@rule
def queue_counts(snapshot: Snapshot) -> Iterator[Finding]:
    used = {b.name: _once_used(b) for b in snapshot.serving.values() if snapshot.source != "playground"}
    suspects = {name: _suspects(b, used.get(b.name, {})) for name, b in snapshot.serving.items()}
    for topic in filter(set[str]().union(*suspects.values()).__contains__, queues.user_topics(snapshot)):
        for name, broker in snapshot.serving.items():
            if topic in suspects[name]:
                was_used = used.get(broker.name, {}).get(topic, set())
                yield from _counts(snapshot, broker, topic, broker.topics[topic], was_used)


def _suspects(broker: BrokerView, used: Iterable[str]) -> set[str]:
    """A topic with equal counts and no message has nothing to find, and a large cluster has thousands of those."""
    unequal = {name for name, config in broker.topics.items() if config.read_queue_nums != config.write_queue_nums}
    return unequal | broker.topics.keys() & {*broker.queues, *(broker.store.waiting if broker.store else ()), *used}


def _counts(
    snapshot: Snapshot, broker: BrokerView, topic: str, config: TopicConfig, used: set[int]
) -> Iterator[Finding]:
    read, write, about = config.read_queue_nums, config.write_queue_nums, (topic, broker.name)
    words: dict[str, Any] = {"topic": topic, "node": broker.name, "read": read, "write": write}

    def resize(key: str, reads: int, writes: int) -> Fix:
        commands = topics.change(snapshot, broker, topic, read_queue_nums=reads, write_queue_nums=writes)
        return fix(key, commands, read=reads, write=writes)

    def to_come(first: int) -> list[Cause]:
        count = sum(_parked(broker, topic, first).values())
        return [Cause(t("findings.parked", count=count))] if count else []

    stranded = Counter(_backlogs(snapshot, broker, topic, max(read, write)))
    stranded.update(_parked(broker, topic, max(read, write)))
    unread = "queues" in broker.unknown or (snapshot.source == "cluster" and topic not in broker.queues)
    blind = unread or "offsets" in broker.unknown
    if write > read:
        waiting = sum(_backlogs(snapshot, broker, topic, read).values())
        yield finding(
            "unread_queues",
            "error" if waiting else "warning",
            about,
            snapshot,
            broker,
            [resize("read_all", reads_needed(snapshot, broker, topic), write)],
            queues=runs(list(range(read, write))),
            waiting=t("findings.unknown") if unread else waiting,
            **words,
        )
    elif blind and (retired := [id_ for id_ in used if read <= id_ < MAX_QUEUES]):
        fixes = [resize("read_all", max(retired) + 1, write)]
        yield finding(
            "stranded_messages", "info", about, snapshot, broker, fixes, variant="maybe", queues=runs(retired), **words
        )
    elif stranded:
        fixes = [resize("read_all", reads_needed(snapshot, broker, topic), write)]
        yield finding(
            "stranded_messages",
            "error",
            about,
            snapshot,
            broker,
            fixes,
            also=to_come(read),
            queues=runs(sorted(stranded)),
            waiting=sum(stranded.values()),
            **words,
        )
    elif read > write:
        waiting = sum(_backlogs(snapshot, broker, topic, write).values())
        stale = any(
            data.broker_name == broker.broker_name and data.write_queue_nums > write
            for producer in snapshot.producers
            if topic in producer.routes
            for data in producer.routes[topic].route.queue_datas
        )
        parked = to_come(write)
        outsiders = any(topic in producer.topics for producer in snapshot.producers)
        is_seen = broker.store is not None and broker.store.waiting_known and not outsiders
        variant = "unseen" if blind else "draining" if waiting or stale or parked else "empty" if is_seen else "unsure"
        fixes = [resize("finish_shrink", write, write)] if variant == "empty" and write else []
        fixes.append(resize("write_all", read, read))
        if variant == "unsure":
            fixes.append(resize("finish_shrink_unseen", write, write))
        yield finding(
            "unwritten_queues",
            "info",
            about,
            snapshot,
            broker,
            fixes,
            variant=variant,
            also=parked,
            queues=runs(list(range(write, read))),
            waiting=waiting,
            **words,
        )

"""Measuring the groups of an embedded broker, from its store and from what it has noted."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from engine.broker.broker import Broker
from engine.client.consumer import Consumer
from engine.protocol.bodies import MessageQueue
from engine.runtime.meter import Meter
from engine.snapshot.lag import held_offsets, is_reader
from engine.snapshot.progress import Failures, GroupProgress, ListenerView, Oldest
from engine.snapshot.running_info import with_rates
from engine.snapshot.stalls import LATE
from engine.snapshot.views import ConsumerView

MINUTE = 60_000
SAVE_PERIOD = 5000  # of a consumer's offsets. A window is a whole number of these
SHORTEST, USUAL, LONG = 20_000, 55_000, 10 * MINUTE
FEW = 20  # messages: too few to tell a rate or a share by
FAILURE_SPANS = (MINUTE, 10 * MINUTE, 60 * MINUTE, 1440 * MINUTE)
NEVER_USED = Meter()


def rate_since(meter: Meter, now: int, since: int, *, without_bursts: bool = False) -> float | None:
    """Over the last minute, or for a trickle the last ten. A burst is what came in only one half of that time."""
    span = min(USUAL, (now - since - 1000) // SAVE_PERIOD * SAVE_PERIOD)
    if span < SHORTEST:
        return None
    half = span // 2000 * 1000
    whole, recent = meter.rate(now, span), meter.rate(now, half)
    minutes = min(LONG, now - since) // MINUTE
    count = meter.within(now, minutes * MINUTE)
    if minutes > 2 and whole * span < FEW * 1000 and count < FEW * minutes:
        span, half = ((n - 1) * MINUTE + now % MINUTE for n in (minutes, (minutes + 1) // 2))
        whole, recent = count * 1000 / span, meter.within(now, (minutes + 1) // 2 * MINUTE) * 1000 / half
    lower = min(recent, max(whole * span - recent * half, 0) / (span - half))
    return lower if without_bursts and lower < whole * 2 / 3 else whole


def built_in_listener(consumer: Consumer) -> ListenerView:
    """With rates only where the brokers cannot tell them, and only once they cover a whole minute."""
    spec, now = consumer.spec, consumer.clock.now
    listener = ListenerView(spec.orderly, spec.threads or 1, spec.consume_timeout, spec.max_span)
    if not (spec.orderly or consumer.broadcasting) or now - consumer.offsets.started_at < MINUTE:
        return listener
    return with_rates(listener, {topic: consumer.consuming.stats.status(topic, now, 0) for topic in spec.topics})


class BuiltInConsumers:
    """What the built-in consumers know before any broker does."""

    def __init__(self, consumers: Sequence[ConsumerView]) -> None:
        self._consumers = consumers
        self.subscribed = {(topic, c.group) for c in consumers for topic in c.subscriptions}

    @cached_property
    def offsets(self) -> Mapping[str, Mapping[MessageQueue, int]]:
        """By group."""
        return held_offsets(self._consumers)


class ProgressReader:
    """Remembers each oldest message, which is otherwise read from the commitlog at every snapshot."""

    def __init__(self, broker: Broker) -> None:
        self.broker = broker
        self._messages: dict[tuple[str, int], tuple[object, int, str]] = {}

    def progress(self, built_in: BuiltInConsumers) -> dict[str, GroupProgress]:
        """By topic@group, where something waits."""
        broker, progress = self.broker, {}
        now, pairs = broker.clock.now, (*broker.offsets.pairs(), *built_in.subscribed)
        for topic, group in sorted({pair for pair in pairs if pair[0] in broker.store.queues}):
            key, online = f"{topic}@{group}", broker.members.groups.get(group)
            since = max(broker.started_at, online.since if online else 0)
            held = built_in.offsets.get(group, {})
            if is_reader(group) and (oldest := dict(self._oldest(topic, group, held, since))):
                puts, passed = broker.stats.puts.get(topic, NEVER_USED), broker.offsets.log.passed.get(key, NEVER_USED)
                arriving = rate_since(puts, now, broker.started_at, without_bursts=True)
                progress[key] = GroupProgress(oldest, arriving, rate_since(passed, now, since))
        return progress

    def _oldest(
        self, topic: str, group: str, held: Mapping[MessageQueue, int], since: int
    ) -> Iterator[tuple[int, Oldest]]:
        broker, key = self.broker, f"{topic}@{group}"
        saved, moved_at = broker.offsets.table.get(key, {}), broker.offsets.log.moved_at.get(key, {})
        now, broker_name = broker.clock.now, broker.conf.broker_name
        for queue_id, queue in broker.store.queues.get(topic, {}).items():
            committed = max(saved.get(queue_id, 0), queue.min)
            offset = max(held.get(MessageQueue(topic, broker_name, queue_id), committed), queue.min)
            if offset >= queue.max:
                continue
            which = offset, broker.store.deleted.get(topic)
            if (known := self._messages.get((key, queue_id))) is None or known[0] != which:
                if (record := broker.store.message(topic, queue_id, offset)) is None:
                    continue
                known = which, record.store_timestamp, record.properties.get("KEYS", "")
                self._messages[key, queue_id] = known
            _, stored_at, keys = known
            unmoved = now - max(stored_at, since, moved_at.get(queue_id, 0)) if offset == committed else 0
            yield queue_id, Oldest(offset, max(now - stored_at, 0), max(unmoved, 0), unmoved >= LATE, keys)

    def failures(self) -> dict[str, Failures]:
        """By group, over the shortest span that has enough deliveries."""
        broker, log, failures = self.broker, self.broker.offsets.log, {}
        now = broker.clock.now
        for group in {key.partition("@")[2]: None for key in log.sent_back}:
            back = [meter for key, meter in log.sent_back.items() if key.partition("@")[2] == group]
            passed = [meter for key, meter in log.passed.items() if key.partition("@")[2] == group]
            for span in FAILURE_SPANS:
                failed = sum(meter.within(now, span) for meter in back)
                delivered = max(sum(meter.within(now, span) for meter in passed), failed)
                if delivered >= FEW or failed == sum(meter.total for meter in back):
                    break
            if (retry := log.most_tried.get(group)) and retry.due + SAVE_PERIOD > now:
                failures[group] = Failures(span, failed, delivered, retry.tries, retry.key)
            elif failed:
                failures[group] = Failures(span, failed, delivered)
        return failures

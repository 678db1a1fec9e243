"""Measuring a real cluster's groups: how old their oldest unread messages are, their pace, and their failures.

Only a topic in which something waits costs requests. Ages are taken on the broker's clock.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from engine.client.admin import tools_pull
from engine.conf.keys import parse_delay_levels
from engine.inspect.live.reader import ClusterReader, KnownBroker
from engine.inspect.live.samples import ENOUGH, OffsetHistory, Sample
from engine.protocol import admin, bodies, headers, record
from engine.protocol.codes import Request
from engine.protocol.errors import Malformed, MqError
from engine.protocol.names import READ, RETRY_PREFIX, TOOLS_GROUP
from engine.snapshot.lag import is_reader
from engine.snapshot.progress import Failures, GroupProgress
from engine.snapshot.running_info import listener_of
from engine.snapshot.stalls import LATE

MINUTE, HOUR = 60_000, 3_600_000
MOST_PULLS = 4  # for one group's queues in one topic, at one look
SETTLED = 30_000  # offsets that were watched for less tell the pace worse than the consumers do


class PulledMessage(NamedTuple):
    offset: int
    stored_at: int
    key: str
    reconsume_times: int


class Measurer:
    def __init__(self, reader: ClusterReader) -> None:
        self.reader = reader
        self._histories: dict[tuple[str, str], dict[str, OffsetHistory]] = {}  # by broker and topic, then group
        self._messages: dict[tuple[str, str, int], PulledMessage] = {}  # by broker, topic@group and queue id
        self._may_not_pull: set[tuple[str, str]] = set()  # brokers and topics

    def forget_refusals(self) -> None:
        self._may_not_pull.clear()

    def late_topics(self) -> list[str]:
        keys = (
            key
            for broker in self.reader.brokers.values()
            for key, progress in broker.progress.items()
            if any(oldest.age >= LATE for oldest in progress.oldest.values())
        )
        return sorted({key.partition("@")[0] for key in keys})

    async def measure(self, topic: str, groups: Iterable[str]) -> dict[str, dict[str, GroupProgress]]:
        """By broker and group. It follows the reading of the topic's queues and of those groups' members."""
        brokers, groups = self.reader.serving(topic), [group for group in groups if is_reader(group)]
        offsets = {(b.name, group): self._offsets(b, topic, group) for b in brokers for group in groups}
        behind = [g for g in groups if any(_waiting(b, topic, offsets[b.name, g]) for b in brokers)]
        measured = {
            b.name: await self._on_broker(b, topic, {group: offsets[b.name, group] for group in behind})
            for b in brokers
        }
        for group in behind:
            histories = [self._histories[broker.name, topic][group] for broker in brokers]
            is_early = min(history.span for history in histories) < SETTLED
            if is_early and all(history.has_two for history in histories) and (rate := self._own_rate(topic, group)):
                _share_out(rate, group, measured.values())
        return measured

    def _offsets(self, broker: KnownBroker, topic: str, group: str) -> dict[int, int]:
        """A broadcasting group has none on the broker. Its slowest member's count."""
        bounds, online = broker.queues.get(topic, {}), self.reader.members(group)
        if online is None or online.message_model != bodies.BROADCASTING:
            saved = broker.offsets.get(f"{topic}@{group}", {})
            return {id_: max(saved.get(id_, 0), low) for id_, (low, _) in bounds.items()}
        offsets: dict[int, int] = {}
        for report in self.reader.reports.get(group, {}).values():
            for id_, (low, _) in bounds.items():
                held = report.info.mq_table.get(bodies.MessageQueue(topic, broker.broker_name, id_))
                if held and held.commit_offset >= 0:
                    offsets[id_] = max(min(held.commit_offset, offsets.get(id_, held.commit_offset)), low)
        return offsets

    def _own_rate(self, topic: str, group: str) -> float | None:
        """What the members say that they consume. With a filter, the offsets move faster than that."""
        online, reports = self.reader.members(group), self.reader.reports.get(group, {})
        subscription = (online.subscription_table or {}).get(topic) if online else None
        if not online or not subscription or subscription.sub_string.strip() not in ("*", ""):
            return None
        listeners = [listener for report in reports.values() if (listener := listener_of(report.info))]
        if len(listeners) < len(online.connection_set):
            return None
        return sum(it.succeeding.get(topic, 0) + it.failing.get(topic, 0) * (not it.orderly) for it in listeners)

    async def _on_broker(
        self, broker: KnownBroker, topic: str, groups: Mapping[str, dict[int, int]]
    ) -> dict[str, GroupProgress]:
        known = self._histories.get((broker.name, topic), {})
        if not groups:
            self._histories.pop((broker.name, topic), None)
            return {}
        now, spans = await self._clock(broker, topic)
        puts = await self._stats(broker, "TOPIC_PUT_NUMS", topic)
        end = sum(high for _, high in broker.queues.get(topic, {}).values())
        histories, measured = {}, {}
        for group, offsets in groups.items():
            sample, online = Sample(now, self.reader.admin.clock.now, offsets, end), bool(self.reader.members(group))
            if (history := known.get(group)) and history.online == online and history.samples[-1].at <= now:
                history.add(sample)
            else:
                history = OffsetHistory(sample, online=online)
            histories[group] = history
            ages = await self._ages(broker, topic, group, history, spans)
            oldest = {
                id_: history.oldest(id_, age, now - spans[id_].max_time_stamp if id_ in spans else None, key)
                for id_, (age, key) in ages.items()
            }
            consuming = history.consuming()
            pulled = broker.pull_rates.get(f"{topic}@{group}") if not online else None
            arriving = history.arriving(_finite(puts.stats_minute.tps) if puts else None)
            measured[group] = GroupProgress(oldest, arriving or 0.0, pulled if consuming is None else consuming)
        self._histories[broker.name, topic] = histories
        return measured

    async def _time_spans(self, broker: KnownBroker, topic: str, group: str) -> dict[int, admin.TimeSpan]:
        with suppress(MqError):
            header = admin.TopicAndGroup(topic=topic, group=group)
            spans = await self.reader.get(broker, Request.QUERY_CONSUME_TIME_SPAN, header, admin.TimeSpans)
            return {span.message_queue.queue_id: span for span in spans.consume_time_span_set}
        return {}

    async def _clock(self, broker: KnownBroker, topic: str) -> tuple[int, dict[int, admin.TimeSpan]]:
        """For a group with no offset, the broker counts the delay from the time -1. That tells its clock."""
        spans = await self._time_spans(broker, topic, TOOLS_GROUP)
        now = max((span.delay_time - 1 for span in spans.values()), default=0)
        written = {id_: span for id_, span in spans.items() if span.max_time_stamp > 0}
        is_told = now >= max((span.max_time_stamp for span in written.values()), default=1)
        return now if is_told else self.reader.admin.clock.now, written

    async def _ages(
        self, broker: KnownBroker, topic: str, group: str, history: OffsetHistory, spans: Mapping[int, admin.TimeSpan]
    ) -> dict[int, tuple[int, str]]:
        """Of each queue's oldest unread message, with its key if it is late and stands still."""
        now, _, offsets, _ = history.samples[-1]
        waiting, key = _waiting(broker, topic, offsets), f"{topic}@{group}"
        delays = await self._time_spans(broker, topic, group) if waiting else {}
        ages, pulls = {}, 0
        for id_ in waiting:
            age = None
            if id_ in spans and offsets[id_] == broker.queues[topic][id_].min:
                age = now - spans[id_].min_time_stamp
            if id_ in delays and delays[id_].delay_time < now:
                age = delays[id_].delay_time
            message = self._messages.get((broker.name, key, id_))
            message = message if message and message.offset == offsets[id_] else None
            is_wanted = age is None or (history.online and age >= LATE and history.oldest(id_, age, None, "").is_still)
            if message is None and is_wanted and (pulls := pulls + 1) <= MOST_PULLS:
                message = await self._message(broker, key, id_, offsets[id_])
            if message:
                ages[id_] = max(now - message.stored_at, 0), message.key
            elif age is not None:
                ages[id_] = max(age, 0), ""
        return ages

    async def _message(self, broker: KnownBroker, key: str, queue_id: int, offset: int) -> PulledMessage | None:
        """A pull is made only where it cannot make the broker write: see `LiveBrowser`."""
        topic = key.partition("@")[0]
        if (known := self._messages.get((broker.name, key, queue_id))) and known.offset == offset:
            return known
        config = broker.topics.get(topic)
        if TOOLS_GROUP not in broker.groups or (broker.name, topic) in self._may_not_pull:
            return None
        if config is None or queue_id >= config.read_queue_nums or not config.perm & READ:
            return None
        try:
            response = await self.reader.ask(broker, Request.PULL_MESSAGE, tools_pull(topic, queue_id, offset, 1))
            for found in record.decode_all(response.body_bytes()):
                message = PulledMessage(
                    offset, found.store_timestamp, found.properties.get("KEYS", ""), found.reconsume_times
                )
                self._messages[broker.name, key, queue_id] = message
                return message
        except (MqError, Malformed):
            self._may_not_pull.add((broker.name, topic))
        return None

    async def _stats(self, broker: KnownBroker, name: str, key: str) -> bodies.StatsData | None:
        with suppress(MqError):  # refused until the broker has counted one
            code = Request.VIEW_BROKER_STATS_DATA
            return await self.reader.get(broker, code, headers.StatsQuery(name, key), bodies.StatsData)
        return None

    async def failures(self, broker: KnownBroker, group: str) -> Failures | None:
        """From the broker's counts, for a group that is online and has ever had a retry."""
        retries, online = RETRY_PREFIX + group, self.reader.members(group)
        if not online or not broker.queues.get(retries):
            return None
        keys = [f"{topic}@{group}" for topic in online.subscription_table or () if topic in broker.topics]
        back = [stats for key in keys if (stats := await self._stats(broker, "SNDBCK_PUT_NUMS", key))]
        if not any(stats.stats_minute.sum or stats.stats_hour.sum for stats in back):
            return None
        got = [stats for key in keys if (stats := await self._stats(broker, "GROUP_GET_NUMS", key))]
        minute = Failures(MINUTE, sum(s.stats_minute.sum for s in back), sum(s.stats_minute.sum for s in got))
        hour = Failures(HOUR, sum(s.stats_hour.sum for s in back), sum(s.stats_hour.sum for s in got))
        failures = minute if minute.delivered >= ENOUGH or hour.failed <= minute.failed else hour
        failures = failures._replace(delivered=max(failures.delivered, failures.failed))
        if last := await self._last_retry(broker, group):
            return failures._replace(tries=last.reconsume_times, key=last.key)
        return failures

    async def _last_retry(self, broker: KnownBroker, group: str) -> PulledMessage | None:
        """The newest message of the retry topic, until its next try would be due."""
        topic = RETRY_PREFIX + group
        low, high = broker.queues[topic].get(0, (0, 0))
        levels = parse_delay_levels(broker.conf.get("messageDelayLevel", ""))
        if low == high or not levels or not (last := await self._message(broker, f"{topic}@", 0, high - 1)):
            return None
        now, _ = await self._clock(broker, topic)
        return last if now - last.stored_at <= levels[min(max(last.reconsume_times, 0) + 2, len(levels) - 1)] else None


def _finite(rate: float) -> float:
    return rate if math.isfinite(rate) else 0.0


def _waiting(broker: KnownBroker, topic: str, offsets: Mapping[int, int]) -> list[int]:
    bounds = broker.queues.get(topic, {})
    return [id_ for id_, offset in sorted(offsets.items()) if id_ in bounds and offset < bounds[id_].max]


def _share_out(rate: float, group: str, brokers: Iterable[dict[str, GroupProgress]]) -> None:
    """A broker where nothing waits is read as fast as it is written. The rest of `rate` is the other brokers'."""
    brokers = list(brokers)
    behind = [measured for measured in brokers if measured[group].oldest]
    rest = rate - sum(measured[group].arriving or 0 for measured in brokers if not measured[group].oldest)
    for measured in behind:
        measured[group] = replace(measured[group], consuming=max(rest, 0) / len(behind))

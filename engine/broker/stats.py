"""What a broker reports about itself, its topics and its groups. Like RocketMQ's, the reports leave things out."""

from collections import defaultdict
from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.protocol import headers
from engine.protocol.bodies import (
    ConsumeStats,
    MessageQueue,
    QueueProgress,
    QueueStats,
    StatsData,
    Table,
    TopicConfig,
    TopicStats,
    Window,
)
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.names import SCHEDULE_TOPIC
from engine.protocol.record import Record
from engine.runtime.meter import Meter
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

MINUTE, HOUR, DAY = 60_000, 3_600_000, 86_400_000
# Work takes no time, and a query never waits for the disk.
ALWAYS_ZERO = (
    "dispatchBehindBytes",
    "dispatchMaxBuffer",
    "getMessageEntireTimeMax",
    "putLatency99",
    "putLatency999",
    "putMessageEntireTimeMax",
    "queryThreadPoolQueueSize",
    "queryThreadPoolQueueHeadWaitTimeMills",
)
SLOW_PUTS = "0~10ms 10~50ms 50~100ms 100~200ms 200~500ms 500ms~1s 1~2s 2~3s 3~4s 4~5s 5~10s 10s~".split()  # noqa: SIM905
FROM_CONF = (
    "pullThreadPoolQueueCapacity",
    "queryThreadPoolQueueCapacity",
    "sendThreadPoolQueueCapacity",
    "startAcceptSendRequestTimeStamp",
)


class Stats:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.puts: defaultdict[str, Meter] = defaultdict(Meter)  # by topic
        self.gets: defaultdict[str, Meter] = defaultdict(Meter)  # by topic@group
        self.pulls = {"Found": Meter(), "Miss": Meter()}
        self.failed_puts = 0
        self.more: list[Callable[[], dict[str, object]]] = []  # what other parts add to brokerStatus
        self.log_end_at_start = broker.store.log.end
        broker.handlers |= {
            Request.GET_TOPIC_STATS_INFO: self.on_topic_stats,
            Request.GET_CONSUME_STATS: self.on_consume_stats,
            Request.GET_BROKER_RUNTIME_INFO: self.on_runtime_info,
            Request.VIEW_BROKER_STATS_DATA: self.on_stats_data,
        }

    def count_put(self, records: list[Record]) -> None:
        self.puts[records[0].topic].add(self.broker.clock.now, len(records))

    def count_get(self, topic: str, group: str, messages: int) -> None:
        self.gets[f"{topic}@{group}"].add(self.broker.clock.now, messages)
        self.broker.clock.touch()

    def on_topic_stats(self, channel: Channel, request: Command) -> Command:
        """4.9 gives write queues only, so what is stranded beyond them does not show."""
        broker, name = self.broker, request.header_as(headers.Topic).topic
        topic, table = broker.topics.require(name), {}
        also = topic.read_queue_nums if broker.rules.reports_unwritten_queues else 0
        for queue_id in range(max(topic.write_queue_nums, also)):
            low, high = broker.store.bounds(name, queue_id)
            stats = QueueStats(low, high, broker.store.stored_at(name, queue_id, high - 1))
            table[MessageQueue(name, broker.conf.broker_name, queue_id)] = stats
        meter = self.puts.get(name, Meter()) if broker.profile.knows_5_requests else None
        return success(body=TopicStats(table, None if meter is None else self._window(meter, MINUTE).tps))

    def on_consume_stats(self, channel: Channel, request: Command) -> Command:
        """Read queues only, so a backlog beyond them does not count as lag."""
        header = request.header_as(headers.Group)
        table, tps = {}, 0.0
        named = (header.topic_list or "").split(";") if self.broker.profile.knows_5_requests else []
        listed = [self.broker.topics.table[name] for name in named if name in self.broker.topics.table]
        for topic in listed if any(named) else self.topics_of(header.consumer_group, header.topic):
            stats = self.consume_stats(header.consumer_group, topic.topic_name, topic.read_queue_nums)
            table.update(stats.offset_table)
            tps += stats.consume_tps
        return success(body=ConsumeStats(table, tps))

    def topics_of(self, group: str, only: str | None = None) -> list[TopicConfig]:
        """Those that a group has offsets for. While it is online, only those that it still subscribes to."""
        broker, online = self.broker, self.broker.members.groups.get(group)
        return [
            broker.topics.table[name]
            for name in ([only] if only else [topic for topic, reader in broker.offsets.pairs() if reader == group])
            if name in broker.topics.table
            and not (online and online.subscriptions and name not in online.subscriptions)
        ]

    def consume_stats(self, group: str, topic: str, queues: int) -> ConsumeStats:
        broker, table, pulled = self.broker, {}, self.broker.offsets.pulled.get(f"{topic}@{group}", {})
        for queue_id in range(queues):
            offset = max(broker.offsets.get(group, topic, queue_id) or 0, 0)
            table[MessageQueue(topic, broker.conf.broker_name, queue_id)] = QueueProgress(
                broker.store.bounds(topic, queue_id)[1],
                offset,
                broker.store.stored_at(topic, queue_id, offset - 1),
                max(offset, pulled.get(queue_id, 0)) if broker.rules.reports_pulls else None,
            )
        meter = self.gets.get(f"{topic}@{group}")
        return ConsumeStats(table, self._window(meter, MINUTE).tps if meter else 0.0)

    def _window(self, meter: Meter, span: int) -> Window:
        now = self.broker.clock.now
        count = meter.within(now, span)
        return Window(count, count * 1000 / min(span, max(now - self.broker.started_at, 10_000)))

    def on_stats_data(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(headers.StatsQuery)
        sent_back = self.broker.offsets.log.sent_back
        tables = {"TOPIC_PUT_NUMS": self.puts, "GROUP_GET_NUMS": self.gets, "SNDBCK_PUT_NUMS": sent_back}
        meters: dict[str, Meter] = tables.get(header.stats_name) or {}
        if (meter := meters.get(header.stats_key)) is None:
            raise Refusal(Response.SYSTEM_ERROR, f"The stats <{header.stats_name}> <{header.stats_key}> not exist")
        return success(body=StatsData(*(self._window(meter, span) for span in (MINUTE, HOUR, DAY))))

    def tps(self, meters: dict[str, Meter]) -> str:
        spans = (10_000, MINUTE, 10 * MINUTE)
        return " ".join(str(sum((self._window(meter, span).tps for meter in meters.values()), 0.0)) for span in spans)

    def daily_totals(self, counts: Callable[[str], bool]) -> dict[str, int]:
        """Of the topics that `counts` is true for."""
        now, totals = self.broker.clock.now, {}
        midnight = (now + self.broker.clock.zone) % DAY
        for name, table in (("Put", self.puts), ("Get", self.gets)):
            meters = [meter for key, meter in table.items() if counts(key.partition("@")[0])]
            totals[f"msg{name}TotalTodayNow"] = sum(meter.total for meter in meters)
            for day, span in (("Today", midnight), ("Yesterday", midnight + DAY)):
                totals[f"msg{name}Total{day}Morning"] = sum(meter.total - meter.within(now, span) for meter in meters)
        return totals

    def on_runtime_info(self, channel: Channel, request: Command) -> Command:
        broker, log, conf = self.broker, self.broker.store.log, self.broker.conf
        puts, size = sum(meter.total for meter in self.puts.values()), log.end - self.log_end_at_start
        up, used = broker.clock.now - broker.started_at, broker.retention.disk_percent() / 100
        disk = conf.disk_size / 2**30
        first = next(log.records(log.start), None)
        table: dict[str, object] = dict.fromkeys(ALWAYS_ZERO, 0)
        table |= broker.pools.runtime_info()
        table |= {key: broker.configuration.in_force[key] for key in FROM_CONF}
        table |= {
            "bootTimestamp": broker.started_at,
            "brokerVersion": broker.profile.code,
            "brokerVersionDesc": broker.profile.name,
            "commitLogDirCapacity": f"Total : {disk:.1f} GiB, Free : {disk * (1 - used):.1f} GiB.",
            "commitLogDiskRatio": used,
            "consumeQueueDiskRatio": used,
            "commitLogMaxOffset": log.end,
            "commitLogMinOffset": log.start,
            "earliestMessageTimeStamp": first.store_timestamp if first else -1,
            "EndTransactionThreadPoolQueueCapacity": broker.configuration.in_force["endTransactionPoolQueueCapacity"],
            "getTransferedTps": self.tps(self.gets),
            "getTotalTps": self.tps(self.pulls),
            **{f"get{outcome}Tps": self.tps({outcome: meter}) for outcome, meter in self.pulls.items()},
            "putMessageDistributeTime": f"[<=0ms]:{puts} " + "".join(f"[{span}]:0 " for span in SLOW_PUTS),
            "putMessageFailedTimes": self.failed_puts,
            "remainTransientStoreBufferNumbs": 2**31 - 1,  # which says that there is no such pool
            "putTps": self.tps(self.puts),
            "putMessageTimesTotal": puts,
            "putMessageSizeTotal": size,
            "putMessageAverageSize": size / max(puts, 1),
            "remainHowManyDataToFlush": f"{log.end - broker.store.flushed} B",
            "runtime": f"[ {up // DAY} days, {up // HOUR % 24} hours, "
            f"{up // MINUTE % 60} minutes, {up // 1000 % 60} seconds ]",
        }
        table |= self.daily_totals(lambda topic: True)
        for level, offset in broker.delays.delivered.items():
            table[f"scheduleMessageOffset_{level}"] = f"{offset},{broker.store.bounds(SCHEDULE_TOPIC, level - 1)[1]}"
        for more in self.more:
            table |= more()
        return success(body=Table({key: str(value) for key, value in table.items()}))

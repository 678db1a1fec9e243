"""The headers and bodies of requests that only the dashboard and mqadmin make."""

from msgspec import field

from engine.protocol.bodies import (
    Body,
    ConsumeStats,
    DataVersion,
    GroupConfig,
    MessageQueue,
    Subscription,
    TopicConfig,
    Topics,
)
from engine.protocol.headers import Header


class Timestamp(Header, frozen=True):
    timestamp: int


class ClusterName(Header, frozen=True):
    cluster: str


class TopicAndGroup(Header, frozen=True):
    topic: str
    group: str
    client_addr: str | None = None  # holds a client id


class OnlyOrdered(Header, frozen=True):
    is_order: bool = False


class QueryConsumeQueue(Header, frozen=True):
    topic: str
    queue_id: int = 0
    index: int = 0
    count: int = 0
    consumer_group: str | None = None


class ConsumeDirectly(Header, frozen=True):
    consumer_group: str
    client_id: str
    msg_id: str
    broker_name: str | None = None


class CloneOffsets(Header, frozen=True):
    src_group: str
    dest_group: str
    topic: str = ""
    offline: bool = False


class ConsumerStatus(Body, frozen=True):
    """A consumer answers with the first table. The broker gathers those in the second, by client id."""

    message_queue_table: dict[MessageQueue, int] = field(default_factory=dict)
    consumer_table: dict[str, dict[MessageQueue, int]] = field(default_factory=dict)


class BrokerConsumeStats(Body, frozen=True):
    broker_addr: str
    consume_stats_list: tuple[dict[str, tuple[ConsumeStats, ...]], ...]  # each has one group
    total_diff: int


class ConsumeQueueEntry(Body, frozen=True):
    physic_offset: int
    physic_size: int
    tags_code: int
    eval: bool = False


class ConsumeQueuePage(Body, frozen=True):
    min_queue_index: int
    max_queue_index: int
    queue_data: tuple[ConsumeQueueEntry, ...]
    subscription_data: Subscription | None = None
    filter_data: str | None = None


class ProducerInfo(Body, frozen=True):
    client_id: str
    remote_ip: str = field(name="remoteIP")
    language: str
    version: int
    last_update_timestamp: int


class ProducerTable(Body, frozen=True):
    data: dict[str, tuple[ProducerInfo, ...]] = field(default_factory=dict)


class TimeSpan(Body, frozen=True):
    message_queue: MessageQueue
    min_time_stamp: int
    max_time_stamp: int
    consume_time_stamp: int
    delay_time: int


class TimeSpans(Body, frozen=True):
    consume_time_span_set: tuple[TimeSpan, ...] = ()


# Only in RocketMQ 5


class AllTopics(Topics, frozen=True):
    """With the tables of static topics, of which there are none here."""

    mapping_data_version: DataVersion = DataVersion()
    topic_queue_mapping_detail_map: dict[str, object] = field(default_factory=dict)
    topic_queue_mapping_info_map: dict[str, object] = field(default_factory=dict)


class TopicConfigs(Body, frozen=True):
    topic_config_list: tuple[TopicConfig, ...]


class GroupConfigs(Body, frozen=True):
    group_config_list: tuple[GroupConfig, ...]


class GroupSubscription(Body, frozen=True):
    group: str
    topic: str
    subscription_data: Subscription | None


class Readable(Header, frozen=True):
    """The request, and the answer's body."""

    group: str
    topic: str
    readable: bool | None = None


class TimerCount(Body, frozen=True):
    count: int
    time_stamp: int


class TimerMetrics(Body, frozen=True):
    timing_count: dict[str, TimerCount]  # by topic
    data_version: DataVersion = DataVersion()


class HaConnectionInfo(Body, frozen=True):
    addr: str
    slave_ack_offset: int
    diff: int
    in_sync: bool
    transfer_from_where: int
    transferred_byte_in_second: int = 0


class HaClientInfo(Body, frozen=True):
    master_addr: str | None = None
    max_offset: int = 0
    last_read_timestamp: int = 0
    last_write_timestamp: int = 0
    master_flush_offset: int = 0
    transferred_byte_in_second: int = 0


class HaStatus(Body, frozen=True):
    master: bool
    master_commit_log_max_offset: int = 0
    in_sync_slave_nums: int = 0
    ha_connection_info: tuple[HaConnectionInfo, ...] = ()
    ha_client_runtime_info: HaClientInfo = HaClientInfo()


class BrokerInCluster(Header, frozen=True):
    cluster_name: str
    broker_name: str
    broker_addr: str = ""


class MemberGroup(Body, frozen=True):
    cluster: str
    broker_name: str
    broker_addrs: dict[int, str]


class BrokerMembers(Body, frozen=True):
    broker_member_group: MemberGroup

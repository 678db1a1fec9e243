"""The JSON bodies of requests and responses, and of the tables under a store's config/."""

from typing import Annotated

from msgspec import Struct, field
from msgspec.structs import force_setattr

from engine.protocol.lenient import java_enum
from engine.protocol.names import MASTER_ID, MAX_QUEUES, READ, WRITE, java_hash

CLUSTERING, BROADCASTING = "CLUSTERING", "BROADCASTING"
MessageModel = Annotated[str, java_enum(BROADCASTING, CLUSTERING)]
ConsumeType = Annotated[str, java_enum("CONSUME_ACTIVELY", "CONSUME_PASSIVELY")]
ConsumeFromWhere = Annotated[
    str,
    java_enum(
        "CONSUME_FROM_LAST_OFFSET",
        "CONSUME_FROM_LAST_OFFSET_AND_FROM_MIN_WHEN_BOOT_FIRST",
        "CONSUME_FROM_MIN_OFFSET",
        "CONSUME_FROM_MAX_OFFSET",
        "CONSUME_FROM_FIRST_OFFSET",
        "CONSUME_FROM_TIMESTAMP",
    ),
]


class Body(Struct, rename="camel", frozen=True):
    pass


class MessageQueue(Body, frozen=True, order=True, gc=False):
    topic: str
    broker_name: str
    queue_id: int

    @property
    def label(self) -> str:
        return f"{self.broker_name}:{self.queue_id}"


class DataVersion(Body, frozen=True):
    counter: int = 0
    timestamp: int = 0
    state_version: int | None = None  # the master epoch, under a controller


class TopicConfig(Body, frozen=True):
    topic_name: str
    read_queue_nums: int = 16
    write_queue_nums: int = 16
    perm: int = READ | WRITE
    topic_filter_type: str = "SINGLE_TAG"
    topic_sys_flag: int = 0
    order: bool = False
    attributes: dict[str, str] | None = None  # only RocketMQ 5 has them

    def __hash__(self) -> int:
        return hash(self.topic_name)

    @property
    def message_type(self) -> str:
        return (self.attributes or {}).get("message.type", "NORMAL")


class ListedPauses(Body, frozen=True):
    next: tuple[int, ...] = tuple(s * 1000 for s in (1, 5, 10, 30, *range(60, 601, 60), 1200, 1800, 3600, 7200))


class GrowingPauses(Body, frozen=True):
    initial: int = 5000
    max: int = 7_200_000
    multiplier: int = 2


class RetryPolicy(Body, frozen=True):
    type: Annotated[str, java_enum("EXPONENTIAL", "CUSTOMIZED")] = "CUSTOMIZED"
    customized_retry_policy: ListedPauses | None = None
    exponential_retry_policy: GrowingPauses | None = None


GROUP_FIELDS_SINCE_5 = {
    "consume_message_orderly": False,
    "group_retry_policy": RetryPolicy(),
    "group_sys_flag": 0,
    "consume_timeout_minute": 15,
    "attributes": {},
}


class GroupConfig(Body, frozen=True):
    group_name: str
    consume_enable: bool = True
    consume_from_min_enable: bool = True
    consume_broadcast_enable: bool = True
    retry_queue_nums: int = 1
    retry_max_times: int = 16
    broker_id: int = MASTER_ID
    which_broker_when_consume_slowly: int = 1
    notify_consumer_ids_changed_enable: bool = True
    # Only RocketMQ 5 has these. None stands for the default, so that a plain group is the same in both versions.
    consume_message_orderly: bool | None = None
    group_retry_policy: RetryPolicy | None = None
    group_sys_flag: int | None = None
    consume_timeout_minute: int | None = None
    attributes: dict[str, str] | None = None

    def __post_init__(self) -> None:
        for name, usual in GROUP_FIELDS_SINCE_5.items():
            if getattr(self, name) == usual:
                force_setattr(self, name, None)

    def __hash__(self) -> int:
        return hash(self.group_name)


class Topics(Body, frozen=True):
    topic_config_table: dict[str, TopicConfig] = {}
    data_version: DataVersion = DataVersion()


class Groups(Body, frozen=True):
    subscription_group_table: dict[str, GroupConfig] = {}
    data_version: DataVersion = DataVersion()
    forbidden_table: dict[str, dict[str, int]] | None = None  # RocketMQ 5's perm bits that a group lacks, by topic


class GroupOffsets(Body, frozen=True):
    """`topic@group`, then queue id."""

    offset_table: dict[str, dict[int, int]] = {}


class DelayOffsets(Body, frozen=True):
    """By delay level."""

    offset_table: dict[int, int] = {}


class Registration(Body, frozen=True):
    topic_config_serialize_wrapper: Topics
    filter_server_list: tuple[str, ...] = ()


class QueueData(Body, frozen=True):
    broker_name: str
    read_queue_nums: int
    write_queue_nums: int
    perm: int
    topic_sys_flag: int = 0


class BrokerData(Body, frozen=True):
    cluster: str
    broker_name: str
    broker_addrs: dict[int, str]

    @property
    def any_address(self) -> str:
        """The master if there is one."""
        return self.broker_addrs[min(self.broker_addrs)]


class Route(Body, frozen=True):
    broker_datas: tuple[BrokerData, ...] = ()
    queue_datas: tuple[QueueData, ...] = ()
    filter_server_table: dict[str, list[str]] = {}
    order_topic_conf: str | None = None

    def writable(self, topic: str) -> list[MessageQueue]:
        """Where a producer sends: the write queues of brokers that have a master."""
        if self.order_topic_conf:
            pairs = (part.partition(":") for part in self.order_topic_conf.split(";"))
            counts = [(name, min(int(count[:10]), MAX_QUEUES)) for name, _, count in pairs if count.isdecimal()]
        else:
            masters = {data.broker_name for data in self.broker_datas if MASTER_ID in data.broker_addrs}
            counts = sorted(
                (data.broker_name, data.write_queue_nums)
                for data in self.queue_datas
                if data.perm & WRITE and data.broker_name in masters
            )
        return [MessageQueue(topic, name, queue) for name, count in counts for queue in range(count)]

    def readable(self, topic: str) -> list[MessageQueue]:
        """What a group shares out, in the order that every member agrees on."""
        return sorted(
            MessageQueue(topic, data.broker_name, queue)
            for data in self.queue_datas
            if data.perm & READ
            for queue in range(data.read_queue_nums)
        )


class ClusterInfo(Body, frozen=True):
    broker_addr_table: dict[str, BrokerData] = {}
    cluster_addr_table: dict[str, list[str]] = {}


class Subscription(Body, frozen=True):
    topic: str
    sub_string: str = "*"
    expression_type: str = "TAG"
    sub_version: int = 0
    tags_set: tuple[str, ...] = ()
    code_set: tuple[int, ...] = ()
    class_filter_mode: bool = False


def subscribe(topic: str, expression: str, kind: str = "TAG", version: int = 0) -> Subscription:
    """`paid || refunded` becomes two tags and their hashes; an SQL92 expression stays text."""
    if kind != "TAG":
        return Subscription(topic, expression, kind, version)
    if expression in ("", "*"):
        return Subscription(topic, "*", kind, version)
    tags = tuple(dict.fromkeys(filter(None, (tag.strip() for tag in expression.split("||")))))
    return Subscription(topic, expression, kind, version, tags, tuple(map(java_hash, tags)))


class ConsumerData(Body, frozen=True):
    group_name: str
    message_model: MessageModel = CLUSTERING
    consume_from_where: ConsumeFromWhere = "CONSUME_FROM_LAST_OFFSET"
    consume_type: ConsumeType = "CONSUME_PASSIVELY"
    subscription_data_set: tuple[Subscription, ...] = ()


class ProducerData(Body, frozen=True):
    group_name: str


class Heartbeat(Body, frozen=True):
    client_id: str = field(name="clientID")
    producer_data_set: tuple[ProducerData, ...] = ()
    consumer_data_set: tuple[ConsumerData, ...] = ()
    heartbeat_fingerprint: int | None = None  # these two only from RocketMQ 5
    without_sub: bool | None = None


class CheckClient(Body, frozen=True):
    client_id: str
    group: str
    subscription_data: Subscription


class ConsumerIds(Body, frozen=True):
    consumer_id_list: tuple[str, ...]


class Lock(Body, frozen=True):
    consumer_group: str
    client_id: str
    mq_set: tuple[MessageQueue, ...]


class Locked(Body, frozen=True):
    queues: tuple[MessageQueue, ...] = field(name="lockOKMQSet", default=())


class Connection(Body, frozen=True):
    client_id: str
    client_addr: str
    language: str
    version: int


class Connections(Body, frozen=True):
    """A group's members. A producer group has only the first field."""

    connection_set: tuple[Connection, ...] = ()
    subscription_table: dict[str, Subscription] | None = None
    consume_type: str | None = None
    message_model: str | None = None
    consume_from_where: str | None = None


class QueueStats(Body, frozen=True):
    min_offset: int
    max_offset: int
    last_update_timestamp: int


class TopicStats(Body, frozen=True):
    offset_table: dict[MessageQueue, QueueStats] = {}
    topic_put_tps: float | None = None  # only from RocketMQ 5


class QueueProgress(Body, frozen=True):
    broker_offset: int
    consumer_offset: int
    last_timestamp: int = 0
    pull_offset: int | None = None  # only from RocketMQ 5


class ConsumeStats(Body, frozen=True):
    offset_table: dict[MessageQueue, QueueProgress] = {}
    consume_tps: float = 0.0

    @property
    def diff_total(self) -> int:
        return sum(row.broker_offset - row.consumer_offset for row in self.offset_table.values())


class NewOffsets(Body, frozen=True):
    offset_table: dict[MessageQueue, int] = {}


class OffsetMoved(Body, frozen=True):
    consumer_group: str
    message_queue: MessageQueue
    offset_request: int
    offset_new: int


class QueueInfo(Body, frozen=True):
    commit_offset: int = 0
    cached_msg_count: int = 0
    locked: bool = False
    droped: bool = False  # RocketMQ's spelling
    cached_msg_min_offset: int = 0
    cached_msg_max_offset: int = 0
    cached_msg_size_in_mi_b: int = 0
    transaction_msg_count: int = 0  # in an orderly listener
    transaction_msg_min_offset: int = 0
    transaction_msg_max_offset: int = 0
    try_unlock_times: int = 0
    last_lock_timestamp: int = 0
    last_pull_timestamp: int = 0
    last_consume_timestamp: int = 0


class ConsumeStatus(Body, frozen=True):
    pull_RT: float = field(default=0, name="pullRT")
    pull_TPS: float = field(default=0, name="pullTPS")
    consume_RT: float = field(default=0, name="consumeRT")
    consume_OKTPS: float = field(default=0, name="consumeOKTPS")
    consume_failed_TPS: float = field(default=0, name="consumeFailedTPS")
    consume_failed_msgs: int = 0  # in the last hour


class RunningInfo(Body, frozen=True):
    mq_table: dict[MessageQueue, QueueInfo] = {}
    subscription_set: tuple[Subscription, ...] = ()
    properties: dict[str, object] = {}
    status_table: dict[str, ConsumeStatus] = {}

    @property
    def owned(self) -> dict[MessageQueue, QueueInfo]:
        return {queue: info for queue, info in self.mq_table.items() if not info.droped}


class TopicList(Body, frozen=True):
    topic_list: tuple[str, ...] = ()
    broker_addr: str | None = None  # whom to ask for the rest of the system topics


class GroupList(Body, frozen=True):
    group_list: tuple[str, ...] = ()


class Table(Body, frozen=True):
    table: dict[str, str] = {}


class Window(Body, frozen=True):
    sum: int = 0
    tps: float = 0.0
    avgpt: float = 0.0


class StatsData(Body, frozen=True):
    stats_minute: Window
    stats_hour: Window
    stats_day: Window

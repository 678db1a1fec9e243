"""Request and response headers (extFields). Wire names are these in camelCase, unless renamed."""

from msgspec import Struct, field


class Header(Struct, rename="camel", frozen=True, gc=False):
    pass


class Send(Header, frozen=True):
    """SendMessageRequestHeaderV2, whose one-letter names save bytes."""

    producer_group: str = field(name="a")
    topic: str = field(name="b")
    default_topic: str = field(name="c")
    default_topic_queue_nums: int = field(name="d")
    queue_id: int = field(name="e")
    sys_flag: int = field(name="f")
    born_timestamp: int = field(name="g")
    flag: int = field(name="h")
    properties: str = field(name="i", default="")
    reconsume_times: int = field(name="j", default=0)
    max_reconsume_times: int | None = field(name="l", default=None)
    batch: bool = field(name="m", default=False)


# The first version of the send header spells the same fields out.
SEND_V1_NAMES = {
    "producerGroup": "a",
    "topic": "b",
    "defaultTopic": "c",
    "defaultTopicQueueNums": "d",
    "queueId": "e",
    "sysFlag": "f",
    "bornTimestamp": "g",
    "flag": "h",
    "properties": "i",
    "reconsumeTimes": "j",
    "maxReconsumeTimes": "l",
    "batch": "m",
}


class Sent(Header, frozen=True):
    msg_id: str
    queue_id: int
    queue_offset: int
    region: str = field(name="MSG_REGION", default="DefaultRegion")
    trace_on: bool = field(name="TRACE_ON", default=True)
    recall_handle: str | None = None
    transaction_id: str | None = None


class RecallMessage(Header, frozen=True):
    topic: str
    recall_handle: str
    producer_group: str | None = None


class Recalled(Header, frozen=True):
    msg_id: str


class GroupName(Header, frozen=True):
    group: str


class PushReply(Header, frozen=True):
    producer_group: str
    topic: str
    default_topic: str
    default_topic_queue_nums: int
    queue_id: int
    sys_flag: int
    born_timestamp: int
    flag: int
    properties: str
    reconsume_times: int
    born_host: str
    store_host: str
    store_timestamp: int
    unit_mode: bool = False


class SendBack(Header, frozen=True):
    group: str
    offset: int
    delay_level: int = 0
    max_reconsume_times: int | None = None
    origin_topic: str | None = None
    origin_msg_id: str | None = None


PULL_COMMITS, PULL_SUSPENDS, PULL_SUBSCRIBES = 1, 2, 4


class Pull(Header, frozen=True):
    consumer_group: str
    topic: str
    queue_id: int
    queue_offset: int
    max_msg_nums: int
    sys_flag: int
    commit_offset: int = 0
    suspend_timeout_millis: int = 0
    sub_version: int = 0
    expression_type: str = "TAG"
    subscription: str | None = None


class Pulled(Header, frozen=True):
    next_begin_offset: int
    min_offset: int
    max_offset: int
    suggest_which_broker_id: int
    topic_sys_flag: int | None = None
    group_sys_flag: int | None = None


class GroupOffset(Header, frozen=True):
    consumer_group: str
    topic: str
    queue_id: int
    commit_offset: int | None = None
    set_zero_if_not_found: bool | None = None


class QueueOffset(Header, frozen=True):
    topic: str
    queue_id: int
    timestamp: int | None = None
    boundary_type: str | None = None  # RocketMQ 5's LOWER or UPPER


class Offset(Header, frozen=True):
    offset: int


class Topic(Header, frozen=True):
    topic: str
    cluster_name: str | None = None


class Group(Header, frozen=True):
    consumer_group: str
    topic: str | None = None
    client_id: str | None = None
    jstack_enable: bool | None = None
    topic_list: str | None = None  # RocketMQ 5's, with ; between them


class Heard(Header, frozen=True):
    """RocketMQ 5's answer to a heartbeat."""

    wants_subscriptions: bool = field(name="IS_SUB_CHANGE")
    takes_short_heartbeats: bool = field(name="IS_SUPPORT_HEART_BEAT_V2", default=True)


class ProducerGroup(Header, frozen=True):
    producer_group: str


class Unregister(Header, frozen=True):
    client_id: str = field(name="clientID")
    producer_group: str | None = None
    consumer_group: str | None = None


class CreateTopic(Header, frozen=True):
    topic: str
    read_queue_nums: int
    write_queue_nums: int
    perm: int
    default_topic: str = "TBW102"
    topic_filter_type: str = "SINGLE_TAG"
    topic_sys_flag: int = 0
    order: bool = False
    attributes: str | None = None  # changes, such as +message.type=FIFO; 4.9 ignores them


class DeleteGroup(Header, frozen=True):
    group_name: str
    remove_offset: bool = False
    clean_offset: bool | None = None  # RocketMQ 5's name for it


class Register(Header, frozen=True):
    cluster_name: str
    broker_name: str
    broker_id: int
    broker_addr: str
    ha_server_addr: str = ""
    compressed: bool = False
    enable_acting_master: bool | None = None  # any RocketMQ 5 broker says


class Registered(Header, frozen=True):
    master_addr: str | None = None
    ha_server_addr: str | None = None


class BrokerName(Header, frozen=True):
    broker_name: str


class TopicCount(Header, frozen=True):
    wipe_topic_count: int | None = None
    add_topic_count: int | None = None


class KeyValue(Header, frozen=True):
    namespace: str | None = None
    key: str | None = None
    value: str | None = None


class EndTransaction(Header, frozen=True):
    producer_group: str
    tran_state_table_offset: int
    commit_log_offset: int
    commit_or_rollback: int
    msg_id: str = ""
    from_transaction_check: bool = False


class CheckTransaction(Header, frozen=True):
    tran_state_table_offset: int
    commit_log_offset: int
    msg_id: str = ""
    transaction_id: str = ""
    offset_msg_id: str = ""


class ResetOffset(Header, frozen=True):
    topic: str
    group: str
    timestamp: int
    is_force: bool = False
    queue_id: int | None = None  # these two only in RocketMQ 5
    offset: int | None = None


class QueryMessage(Header, frozen=True):
    topic: str
    key: str
    max_num: int = 64
    begin_timestamp: int = 0
    end_timestamp: int = 2**63 - 1
    unique: bool = field(name="_UNIQUE_KEY_QUERY", default=False)


class Queried(Header, frozen=True):
    index_last_update_timestamp: int
    index_last_update_phyoffset: int


class StatsQuery(Header, frozen=True):
    stats_name: str
    stats_key: str


class ConfigVersion(Header, frozen=True):
    version: str

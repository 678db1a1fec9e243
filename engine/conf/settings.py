"""The settings that the engine acts on, and which of them a running broker can take up."""

from collections.abc import Mapping
from functools import cached_property

import msgspec
from msgspec import field

from engine.conf.dledger import Membership, parse_peers
from engine.conf.keys import KEYS, VERSION_KEY
from engine.conf.versions import DEFAULT, PROFILES, Profile, profile_of
from engine.events.settings import Effect
from engine.protocol.codes import Version

# RocketMQ's 1 GiB would put everything that a playground ever stores in one file.
SEGMENT_SIZE = 8 << 20


class StartupConf(msgspec.Struct, rename="camel", frozen=True):
    """The keys that RocketMQ reads once, at start."""

    rocketmq: Version = field(name="playground.rocketmq")
    broker_name: str
    broker_cluster_name: str
    broker_id: int
    broker_role: str
    broker_ip1: str = field(name="brokerIP1")
    broker_ip2: str = field(name="brokerIP2")
    listen_port: int
    store_path_root_dir: str
    acl_enable: bool
    default_topic_queue_nums: int
    conf_overrides_template: bool = field(name="playground.confOverridesTemplate")
    cluster_topic_enable: bool
    broker_topic_enable: bool
    trace_topic_enable: bool
    msg_trace_topic_name: str
    register_name_server_period: int
    flush_consumer_offset_interval: int
    flush_delay_offset_interval: int
    flush_disk_type: str
    mapped_file_size_commit_log: int
    mapped_file_size_consume_queue: int
    message_delay_level: str
    transaction_check_interval: int
    clean_resource_interval: int
    config_black_list: str
    revive_queue_num: int
    timer_wheel_enable: bool
    timer_precision_ms: int
    timer_roll_window_slot: int
    send_message_thread_pool_nums: int
    send_thread_pool_queue_capacity: int
    pull_message_thread_pool_nums: int
    pull_thread_pool_queue_capacity: int
    end_transaction_thread_pool_nums: int
    end_transaction_pool_queue_capacity: int
    enable_d_leger_commit_log: bool
    d_leger_group: str
    d_leger_peers: str
    d_leger_self_id: str
    preferred_leader_id: str
    enable_controller_mode: bool
    broker_heartbeat_interval: int
    sync_broker_metadata_period: int


class BrokerConf(StartupConf, frozen=True, dict=True):
    """With the keys that it reads again each time that it uses them."""

    auto_create_topic_enable: bool
    auto_create_subscription_group: bool
    broker_permission: int
    max_message_size: int
    enable_property_filter: bool
    long_polling_enable: bool
    short_polling_time_mills: int
    notify_consumer_ids_changed_enable: bool
    reject_transaction_message: bool
    transaction_check_max: int
    transaction_time_out: int
    slave_read_enable: bool
    slave_timeout: int
    controller_addr: str
    controller_heart_beat_timeout_mills: int
    broker_election_priority: int
    all_ack_in_sync_state_set: bool
    in_sync_replicas: int
    min_in_sync_replicas: int
    ha_max_time_slave_not_catchup: int
    check_sync_state_set_period: int
    async_learner: bool
    sync_from_last_file: bool
    offset_check_in_slave: bool
    access_message_in_memory_max_ratio: int
    max_transfer_count_on_message_in_memory: int
    max_transfer_bytes_on_message_in_memory: int
    max_transfer_count_on_message_in_disk: int
    max_transfer_bytes_on_message_in_disk: int
    ha_slave_fallbehind_max: int
    ha_transfer_batch_size: int
    ha_housekeeping_interval: int
    ha_send_heartbeat_interval: int
    flush_interval_commit_log: int
    flush_commit_log_least_pages: int
    flush_commit_log_thorough_interval: int
    file_reserved_time: int
    delete_when: str
    disk_max_used_space_ratio: int
    clean_file_forcibly_enable: bool
    default_query_max_num: int
    region_id: str
    pop_from_retry_probability: int
    default_message_request_mode: str
    default_pop_share_queue_num: int
    server_load_balancer_enable: bool
    pop_polling_size: int
    max_pop_polling_size: int
    pop_response_return_actual_retry_topic: bool
    init_pop_offset_by_check_msg_in_mem: bool
    enable_retry_topic_v2: bool
    retrieve_message_from_pop_retry_topic_v1: bool
    timer_max_delay_sec: int
    timer_congest_num_each_slot: int
    recall_message_enable: bool
    use_server_side_reset_offset: bool
    lite_pull_message_enable: bool
    allow_recall_when_broker_not_writeable: bool
    enable_mixed_message_type: bool
    clear_retry_topic_when_delete_topic: bool
    validate_system_topic_when_update_topic: bool
    trace_on: bool
    store_reply_message_enable: bool
    broker_fast_failure_enable: bool
    wait_time_mills_in_send_queue: int
    wait_time_mills_in_pull_queue: int
    wait_time_mills_in_transaction_queue: int
    os_page_cache_busy_time_out_mills: int
    sync_flush_timeout: int
    reachable_at: str = field(name="playground.reachableAt")
    disk_size: int = field(name="playground.diskSize")
    disk_used_by_others: int = field(name="playground.diskUsedByOthers")
    host_memory: int = field(name="playground.hostMemory")
    # Read again every two minutes, if it was set at start
    namesrv_addr: str | None = None

    @property
    def profile(self) -> Profile:
        return PROFILES[self.rocketmq]

    @cached_property
    def slaves_awaited(self) -> int:
        return self.profile.slaves_awaited(self.broker_role, self.in_sync_replicas)

    @property
    def membership(self) -> Membership:
        return Membership(self.d_leger_group, self.d_leger_self_id, parse_peers(self.d_leger_peers))

    @property
    def ledger_member(self) -> str:
        """Whose DLedger folder holds the commitlog. Empty for an ordinary one."""
        return self.d_leger_self_id if self.enable_d_leger_commit_log else ""

    @property
    def reserved_hours(self) -> int:
        """DLedgerCommitLog adds an hour."""
        return max(self.file_reserved_time + 1, 1) if self.enable_d_leger_commit_log else self.file_reserved_time

    @property
    def address(self) -> str:
        return f"{self.broker_ip1}:{self.listen_port}"

    @property
    def vip_address(self) -> str:
        return f"{self.broker_ip1}:{self.listen_port - 2}"

    @property
    def ha_address(self) -> str:
        return f"{self.broker_ip2}:{self.listen_port + 1}"

    @cached_property
    def memory_window(self) -> int:
        """How far from the end of the commitlog a message still counts as in memory."""
        return self.host_memory * self.access_message_in_memory_max_ratio // 100


MODELLED = BrokerConf.__struct_encode_fields__
_FALLBACKS = {key: KEYS[key].default for key in MODELLED if KEYS[key].default is not None}
_FALLBACKS |= dict.fromkeys(("dLegerGroup", "dLegerPeers", "dLegerSelfId", "preferredLeaderId"), "")
READ_AT_START = frozenset(StartupConf.__struct_encode_fields__)


def usual_effect(key: str, profile: Profile = DEFAULT) -> Effect:
    """What changing a key does to a running broker, before anything that its store has to say."""
    if key not in profile.keys or key in profile.unread or (key == "haListenPort" and not profile.reads_ha_port):
        return Effect.IGNORED
    if (key := profile.renamed.get(key, key)) not in MODELLED:
        return Effect.UNMODELLED
    if key == "namesrvAddr":
        return Effect.SOON
    return Effect.RESTART if key in READ_AT_START else Effect.IN_FORCE


def with_defaults(values: Mapping[str, str], name: str, ip: str, version: Version = Version.V4_9) -> dict[str, str]:
    """Every key's value. What RocketMQ would take from the host comes from the broker's name and `ip`.

    `version` counts unless the values name another.
    """
    profile = profile_of(values, version)
    defaults = {key: spec.default for key, spec in profile.keys.items() if spec.default is not None}
    defaults |= {
        VERSION_KEY: profile.version.value,
        "brokerName": name,
        "brokerIP1": ip,
        "brokerIP2": values.get("brokerIP1", ip),
        "storePathRootDir": f"store/{name}",
        "mappedFileSizeCommitLog": str(SEGMENT_SIZE),
    }
    return defaults | {key: value for key, value in values.items() if key in profile.keys}


def typed(values: Mapping[str, str]) -> BrokerConf:
    """A key that its version lacks has the default of the version that has it."""
    renamed = {old: values[new] for new, old in profile_of(values).renamed.items() if new in values}
    ignored = {"flushDiskType": "ASYNC_FLUSH"} if values.get("enableDLegerCommitLog") == "true" else {}
    return msgspec.convert({**_FALLBACKS, **values, **renamed, **ignored}, BrokerConf, strict=False)

"""How a built-in client is set up: RocketMQ's own settings under their own names, and what its application does."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from engine.protocol.codes import RETRIED_CODES
from engine.protocol.signing import Credentials

Count = Annotated[int, Meta(ge=0, le=2**31 - 1)]
Positive = Annotated[int, Meta(ge=1, le=2**31 - 1)]
Period = Annotated[int, Meta(ge=100, le=2**31 - 1)]
Decision = Literal["commit", "rollback", "unknown"]

DEFAULT_THREADS = 20
MOST_THREADS = 1000
DEFAULT_TIMEOUT_MINUTES = 15
DEFAULT_MAX_SPAN = 2000


class ClientSettings(Struct, rename="camel", frozen=True, kw_only=True, omit_defaults=True, forbid_unknown_fields=True):
    instance_name: str = ""
    namesrv_addr: str = ""
    poll_name_server_interval: Period = 30_000
    heartbeat_broker_interval: Period = 30_000
    access_key: str = ""
    secret_key: str = ""
    vip_channel_enabled: bool = False
    client_close_socket_if_timeout: bool = True

    @property
    def credentials(self) -> Credentials | None:
        return Credentials(self.access_key, self.secret_key) if self.access_key else None


class ProducerSettings(ClientSettings, frozen=True):
    producer_group: str = ""
    default_topic_queue_nums: Count = 4
    send_msg_timeout: Positive = 3000
    retry_times_when_send_failed: Annotated[int, Meta(ge=0, le=100)] = 2
    retry_another_broker_when_not_store_OK: bool = False
    compress_msg_body_over_howmuch: Count = 4096
    max_message_size: Positive = 4 << 20
    send_latency_fault_enable: bool = False
    add_retry_response_code: Annotated[str, Meta(pattern=r"^([0-9]{1,5}(,[0-9]{1,5}){0,31})?\Z")] = ""  # such as 2

    @property
    def retry_response_codes(self) -> frozenset[int]:
        return frozenset({*RETRIED_CODES, *map(int, filter(None, self.add_retry_response_code.split(",")))})


class ConsumerSettings(ClientSettings, frozen=True):
    message_model: Literal["CLUSTERING", "BROADCASTING"] = "CLUSTERING"
    consume_from_where: Literal["CONSUME_FROM_LAST_OFFSET", "CONSUME_FROM_FIRST_OFFSET", "CONSUME_FROM_TIMESTAMP"] = (
        "CONSUME_FROM_LAST_OFFSET"
    )
    consume_timestamp: Annotated[str, Meta(pattern=r"^(\d{14})?$")] = ""  # yyyyMMddHHmmss; else half an hour ago
    allocate_message_queue_strategy: Literal["AVG", "AVG_BY_CIRCLE", "CONSISTENT_HASH"] = "AVG"
    max_reconsume_times: Annotated[int, Meta(ge=-1, le=2**31 - 1)] = -1
    pull_batch_size: Annotated[int, Meta(ge=1, le=1024)] = 32
    pull_threshold_for_queue: Annotated[int, Meta(ge=1, le=65535)] = 1000
    persist_consumer_offset_interval: Period = 5000
    suspend_current_queue_time_millis: Annotated[int, Meta(ge=10, le=30_000)] = 1000
    # Unset, these two have RocketMQ's defaults for a consumer with a thread pool, and are off for one without.
    consume_timeout: Annotated[int, Meta(ge=1, le=2**31 - 1)] | None = None  # minutes
    consume_concurrently_max_span: Annotated[int, Meta(ge=1, le=65535)] | None = None


class ProducerSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    settings: ProducerSettings = ProducerSettings()
    topic: str = ""
    rate: float = 0  # messages a second, to `topic`
    tags: tuple[str, ...] = ()  # taken in turn
    size: int = 0
    shards: int = 0  # sends by sharding key, taking turns among so many keys
    proxy: str = ""  # the name of the one that it goes through, as a gRPC client does
    resend: int = 0  # how often the application sends again after a failure


class ConsumerSpec(Struct, frozen=True, kw_only=True, omit_defaults=True):
    group: str
    topics: tuple[str, ...]
    settings: ConsumerSettings = ConsumerSettings()
    tags: str = "*"
    sql: str = ""
    rate: float | None = None  # messages a second; None takes no time at all
    fail_rate: float = 0
    orderly: bool = False
    idempotent: bool = False
    proxy: str = ""
    threads: Annotated[int, Meta(ge=0, le=MOST_THREADS)] = 0  # 0: no pool, and one message at a time
    fail_keys: tuple[str, ...] = ()  # the listener always fails on a message with one of these keys
    hang_keys: tuple[str, ...] = ()  # and never returns from one with one of these

    @property
    def broadcasting(self) -> bool:
        return self.settings.message_model == "BROADCASTING"

    @property
    def consume_timeout(self) -> int | None:
        """In milliseconds, if it applies."""
        minutes = self.settings.consume_timeout or (self.threads and DEFAULT_TIMEOUT_MINUTES)
        return minutes * 60_000 if minutes and not self.orderly else None

    @property
    def max_span(self) -> int | None:
        span = self.settings.consume_concurrently_max_span or (self.threads and DEFAULT_MAX_SPAN)
        return span if span and not self.orderly else None

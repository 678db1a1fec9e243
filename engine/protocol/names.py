"""Names, permission bits, hashes and numbers that brokers and clients must agree on."""

import re
from functools import lru_cache

from engine.protocol.codes import Response
from engine.protocol.errors import Refusal
from engine.protocol.reasons import Reason

TEMPLATE_TOPIC = "TBW102"
SCHEDULE_TOPIC = "SCHEDULE_TOPIC_XXXX"
TIMER_TOPIC = "rmq_sys_wheel_timer"
HALF_TOPIC = "RMQ_SYS_TRANS_HALF_TOPIC"
OP_TOPIC = "RMQ_SYS_TRANS_OP_HALF_TOPIC"
GIVEN_UP_TOPIC = "TRANS_CHECK_MAX_TIME_TOPIC"
SELF_TEST_TOPIC = "SELF_TEST_TOPIC"
OFFSET_MOVED_TOPIC = "OFFSET_MOVED_EVENT"
BENCHMARK_TOPIC = "BenchmarkTest"
TRACE_TOPIC = "RMQ_SYS_TRACE_TOPIC"
RETRY_PREFIX = "%RETRY%"
DLQ_PREFIX = "%DLQ%"
TRANSACTION_GROUP = "CID_RMQ_SYS_TRANS"
TOOLS_GROUP = "TOOLS_CONSUMER"

UNSENDABLE_TOPICS = frozenset(
    {SCHEDULE_TOPIC, HALF_TOPIC, OP_TOPIC, GIVEN_UP_TOPIC, SELF_TEST_TOPIC, OFFSET_MOVED_TOPIC}
)
SYSTEM_TOPICS = UNSENDABLE_TOPICS | {TEMPLATE_TOPIC, BENCHMARK_TOPIC, TRACE_TOPIC}
BUILT_IN_GROUPS = (
    TOOLS_GROUP,
    "FILTERSRV_CONSUMER",
    "SELF_TEST_C_GROUP",
    "CID_ONS-HTTP-PROXY",
    "CID_ONSAPI_PULL",
    "CID_ONSAPI_PERMISSION",
    "CID_ONSAPI_OWNER",
)

INHERIT, WRITE, READ = 1, 2, 4
MASTER_ID = 0

NAME_PATTERN = "^[%|a-zA-Z0-9_-]+$"
MAX_TOPIC_LENGTH, MAX_GROUP_LENGTH = 127, 255
# RocketMQ sets no limit. Every client keeps an object for each queue, and here they share one process.
MAX_QUEUES = 8192
_NAME = re.compile(NAME_PATTERN[1:-1])
_NUMBER = re.compile(r"[-+]?[0-9]{1,30}")


def is_legal_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def is_storable(topic: str) -> bool:
    """A broker's own name for a POP retry topic may have a `+`, which no user's has."""
    return is_legal_name(topic.replace("+", "_") if topic.startswith(RETRY_PREFIX) else topic)


def require_few_queues(*counts: int) -> None:
    if max(map(abs, counts)) > MAX_QUEUES:
        raise Refusal(
            Response.SYSTEM_ERROR, f"mqplay allows a topic at most {MAX_QUEUES} queues on a broker", Reason.OVER_LIMIT
        )


def is_system_topic(topic: str) -> bool:
    return topic in SYSTEM_TOPICS or topic.startswith("rmq_sys_")


def is_system_group(group: str) -> bool:
    return group.startswith("CID_RMQ_SYS_")


def perm_text(perm: int) -> str:
    """6 is `RW-`, and 7 is `RWX`."""
    return "".join(c if perm & bit else "-" for c, bit in (("R", READ), ("W", WRITE), ("X", INHERIT)))


def java_long(text: str) -> int | None:
    """Long.parseLong, with None where that throws."""
    return number if _NUMBER.fullmatch(text) and -(2**63) <= (number := int(text)) < 2**63 else None


def java_int(text: str) -> int | None:
    """Integer.parseInt, likewise."""
    return number if (number := java_long(text)) is not None and -(2**31) <= number < 2**31 else None


@lru_cache(maxsize=1024)
def java_hash(text: str) -> int:
    """Java's String.hashCode: signed, 32 bits, over UTF-16 units."""
    units = text.encode("utf-16-be", "surrogatepass")
    value = 0
    for at in range(0, len(units), 2):
        value = (value * 31 + (units[at] << 8 | units[at + 1])) & 0xFFFFFFFF
    return value - (1 << 32) if value >> 31 else value

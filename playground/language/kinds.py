"""The kinds of value that commands take."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from engine.conf.keys import parse_size
from engine.home.plan import NODE_NAME
from engine.protocol import names
from engine.protocol.codes import Version
from engine.snapshot.queues import user_topics
from engine.snapshot.views import Snapshot
from playground.language.catalogue import Kind
from playground.text.formats import UNITS
from playground.text.problems import Problem, unknown
from playground.text.words import t

_SPAN_PART = r"([0-9]{1,9}(?:\.[0-9]{1,6})?)(ms|s|m|h|d)"
LONGEST_SPAN = 3650 * UNITS["d"]
LARGEST_BODY = 64 << 20


def integer(low: int, high: int, placeholder: str = "N") -> Kind:
    def parse(text: str) -> int:
        if not re.fullmatch(r"-?[0-9]{1,19}", text) or not low <= int(text) <= high:
            raise Problem(t("errors.not_integer", word=text, low=low, high=high))
        return int(text)

    return Kind(placeholder, parse)


def number(low: float, high: float, placeholder: str = "N") -> Kind:
    def parse(text: str) -> float:
        try:
            value = float(text)
        except ValueError:
            value = math.nan
        if not low <= value <= high:
            raise Problem(t("errors.not_number", word=text, low=low, high=high))
        return value

    return Kind(placeholder, parse)


def choice(*choices: str) -> Kind:
    def parse(text: str) -> str:
        if text not in choices:
            raise unknown("errors.not_choice", text, choices, choices=", ".join(choices))
        return text

    return Kind("|".join(choices), parse, lambda _: choices)


def _span(text: str) -> int:
    if not re.fullmatch(f"(?:{_SPAN_PART})+", text):
        raise Problem(t("errors.not_span", word=text))
    total = round(sum(float(amount) * UNITS[unit] for amount, unit in re.findall(_SPAN_PART, text)))
    if total > LONGEST_SPAN:
        raise Problem(t("errors.span_too_long", word=text, limit=LONGEST_SPAN))
    return total


def _size(text: str) -> int:
    size = parse_size(text)
    if size is None or size > LARGEST_BODY:
        raise Problem(t("errors.not_size", word=text, limit=LARGEST_BODY))
    return size


class When(NamedTuple):
    """A time as typed. It becomes a timestamp only once the clock is known."""

    kind: str  # ago, today or local
    value: int

    def on(self, now: int, zone: int) -> int:
        if self.kind == "ago":
            return now - self.value
        return self.value - zone + (0 if self.kind == "local" else now + zone - (now + zone) % UNITS["d"])


def parse_when(text: str) -> When:
    """`10m` ago, `10:42:07` today, or a date, also in mqadmin's `2025-01-01#10:42:07:000`."""
    if re.fullmatch(f"(?:{_SPAN_PART})+", text):
        return When("ago", _span(text))
    for pattern in ("%Y-%m-%d#%H:%M:%S:%f", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%d %H:%M:%S", "%Y-%m-%d", "%H:%M:%S", "%H:%M"):
        try:
            stamp = round(datetime.strptime(text, pattern).replace(tzinfo=UTC).timestamp() * 1000)
        except ValueError:
            continue
        return When("local", stamp) if "%Y" in pattern else When("today", stamp % UNITS["d"])
    raise Problem(t("errors.not_time", word=text))


def _seed(text: str) -> int:
    """Of any size, as `mqplay run --seed` takes it."""
    try:
        return int(text)
    except ValueError:
        raise Problem(t("errors.not_seed", word=text)) from None


def _new_name(text: str) -> str:
    if not NODE_NAME.fullmatch(text):
        raise Problem(t("errors.bad_name", word=text))
    return text


def _legal(limit: int) -> Callable[[str], str]:
    def parse(text: str) -> str:
        if not names.is_legal_name(text) or len(text) > limit:
            raise Problem(t("errors.bad_resource", word=text, limit=limit))
        return text

    return parse


def _pair(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not name or not equals:
        raise Problem(t("errors.not_pair", word=text))
    return name, value


def _queue(text: str) -> tuple[str, int]:
    broker, _, queue_id = text.rpartition(":")
    if not broker or not re.fullmatch("[0-9]{1,9}", queue_id):
        raise Problem(t("errors.not_queue", word=text))
    return broker, int(queue_id)


def _boolean(text: str) -> bool:
    return bool(choice("true", "false").parse(text.lower()) == "true")


def _groups(snapshot: Snapshot) -> Iterable[str]:
    stored = {group for broker in snapshot.brokers for group in broker.groups.keys() - broker.conf.profile.own_groups}
    return sorted(stored | {consumer.group for consumer in snapshot.consumers})


def _nodes(snapshot: Snapshot) -> Iterable[str]:
    everyone = (snapshot.brokers, snapshot.name_servers, snapshot.proxies, snapshot.producers, snapshot.consumers)
    return [node.name for nodes in (*everyone, snapshot.controllers) for node in nodes]


TEXT = Kind("TEXT")
SECRET = Kind("SECRET", secret=True)
COUNT = integer(1, 100_000_000)
QUEUE_COUNT = integer(0, 2**31 - 1)
PERM = Kind("PERM", integer(0, 7).parse, lambda _: ("6", "4", "2"))
BOOLEAN = Kind("true|false", _boolean, lambda _: ("true", "false"))
SPAN = Kind("SPAN", _span, lambda _: ("30s", "2m", "1h", "48h"))
SIZE = Kind("SIZE", _size)
SEED = Kind("N", _seed)
WHEN = Kind("TIME", parse_when)
PAIR = Kind("NAME=VALUE", _pair)
QUEUE = Kind("BROKER:ID", _queue, lambda s: [f"{name}:0" for name in s.serving])
NEW_NAME = Kind("NAME", _new_name)
# Any text: what RocketMQ says about an illegal topic is part of the lesson.
TOPIC = Kind("TOPIC", str, user_topics)
LEGAL_TOPIC = Kind("TOPIC", _legal(names.MAX_TOPIC_LENGTH), user_topics)
GROUP = Kind("GROUP", _legal(names.MAX_TOPIC_LENGTH - len(names.RETRY_PREFIX)), _groups)
CLUSTER = Kind("CLUSTER", str, lambda s: sorted({broker.cluster for broker in s.brokers}))
BROKER = Kind("BROKER", str, lambda s: [broker.name for broker in s.brokers])
BROKER_NAME = Kind("BROKER_NAME", str, lambda s: list(s.serving))
NAME_SERVER = Kind("NAMESRV", str, lambda s: [server.name for server in s.name_servers])
PROXY = Kind("PROXY", str, lambda s: [proxy.name for proxy in s.proxies])
CONTROLLER = Kind("CONTROLLER", str, lambda s: [controller.name for controller in s.controllers])
PRODUCER = Kind("PRODUCER", str, lambda s: [producer.name for producer in s.producers])
CONSUMER = Kind("CONSUMER", str, lambda s: [consumer.name for consumer in s.consumers])
NODE = Kind("NODE", str, _nodes)
VERSION = choice(*Version)
MESSAGE_TYPES = ("NORMAL", "FIFO", "DELAY", "TRANSACTION")

"""The keys of broker.conf, the playground's own, and how values parse.

keys.json has the type and default of each key of 4.9.8, on a host with two cores. keys-5.3.json has what 5.3.3 changes;
null is a key that it has lost. `KEYS` is all of them: which ones a broker knows is up to its version's profile.
"""

import difflib
import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

from engine.protocol.codes import Version


class Key(NamedTuple):
    type: str
    default: str | None  # None: RocketMQ has none, or takes it from the host


def _table(name: str) -> dict[str, list[str] | None]:
    table: dict[str, list[str] | None] = json.loads(Path(__file__).with_name(name).read_bytes())
    return table


VERSION_KEY = "playground.rocketmq"
KEYS_4_9 = {name: Key(*row) for name, row in _table("keys.json").items() if row}
_CHANGES = _table("keys-5.3.json")
KEYS_5_3 = {name: key for name, key in KEYS_4_9.items() if name not in _CHANGES}
KEYS_5_3 |= {name: Key(*row) for name, row in _CHANGES.items() if row}
ROCKETMQ_KEYS = KEYS_5_3 | KEYS_4_9
PLAYGROUND_KEYS = {
    VERSION_KEY: Key("String", None),
    "playground.confOverridesTemplate": Key("boolean", "false"),
    "playground.diskSize": Key("size", str(2 << 30)),
    "playground.diskUsedByOthers": Key("size", "0"),
    "playground.hostMemory": Key("size", str(1 << 30)),
    "playground.reachableAt": Key("String", ""),
}
KEYS = ROCKETMQ_KEYS | PLAYGROUND_KEYS

CHOICES = {
    VERSION_KEY: tuple(version.value for version in Version),
    "defaultMessageRequestMode": ("PULL", "POP"),
    "brokerRole": ("ASYNC_MASTER", "SYNC_MASTER", "SLAVE"),
    "flushDiskType": ("ASYNC_FLUSH", "SYNC_FLUSH"),
}
_BITS = {"int": 31, "long": 63}
_SIZE = re.compile(r"\s*([0-9]{1,15})\s*(?:([kmgt])i?)?b?\s*", re.IGNORECASE)
_DELAY_UNITS = {"s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def parse_size(text: str) -> int | None:
    """`8MiB`, `8m` and `8388608` are the same. RocketMQ's own keys take no units."""
    match = _SIZE.fullmatch(text)
    return int(match[1]) << 10 * " kmgt".index((match[2] or " ").lower()) if match else None


def parse_delay_levels(text: str) -> list[int] | None:
    """`1s 5s 1m` in milliseconds, or None if ScheduleMessageService would refuse it."""
    words = text.rstrip(" ").split(" ")
    if not all(re.fullmatch(r"[0-9]{1,12}[smhd]", word) for word in words):
        return None
    return [int(word[:-1]) * _DELAY_UNITS[word[-1]] for word in words]


def fits(number: int, kind: str) -> bool:
    """In Java's int or long."""
    return kind in _BITS and -(1 << _BITS[kind]) <= number < 1 << _BITS[kind]


def taken_as(name: str, text: str) -> str | None:
    """The value that RocketMQ takes from `text`, or None if it drops the line (MixAll.properties2Object)."""
    kind = KEYS[name].type
    if kind == "boolean":
        return "true" if text.lower() == "true" else "false"
    if kind in _BITS:
        return str(int(text)) if re.fullmatch(r"[-+]?[0-9]{1,30}", text) and fits(int(text), kind) else None
    if kind == "double":
        return text.strip() if re.fullmatch(r"\s*[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)\s*", text) else None
    if kind == "size":
        size = parse_size(text)
        return None if size is None else str(size)
    return text if name not in CHOICES or text in CHOICES[name] else None


def taken_from(texts: Mapping[str, str]) -> dict[str, str]:
    """The values of the known keys, without those that do not parse."""
    return {key: value for key, text in texts.items() if key in KEYS and (value := taken_as(key, text)) is not None}


def parse_hours(text: str) -> set[int] | None:
    """deleteWhen's hours, or None if UtilAll.isItTimeToDo would throw."""
    words = text.rstrip(";").split(";")
    return set(map(int, words)) if all(re.fullmatch(r"[-+]?[0-9]{1,9}", word) for word in words) else None


def squashed(name: str) -> str:
    """`broker-name`, `BROKER_NAME` and `brokerName` are alike in this form."""
    return re.sub(r"[-_. ]", "", name).lower()


def nearest_key(name: str, keys: Iterable[str] = KEYS, cutoff: float = 0.85) -> str | None:
    by_form, form = {squashed(key): key for key in keys}, squashed(name[:200])
    matches = sorted(difflib.get_close_matches(form, by_form, cutoff=cutoff))
    best = max(matches, key=lambda match: difflib.SequenceMatcher(None, match, form).ratio(), default=None)
    return by_form[best] if best else None

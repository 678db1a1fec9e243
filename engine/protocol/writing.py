"""The fields that a body is written with: its own, those that it was read with, and those that RocketMQ 5 adds."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import msgspec

from engine.protocol import fastjson
from engine.protocol.bodies import (
    GROUP_FIELDS_SINCE_5,
    BrokerData,
    DataVersion,
    DelayOffsets,
    GroupConfig,
    GroupOffsets,
    Groups,
    TopicConfig,
    Topics,
)

_GROUP_FIELDS = msgspec.structs.fields(GroupConfig)
FIRST_VERSION = {"counter": 0, "stateVersion": 0, "timestamp": 0}
# Each with its usual value, which a field that is None here stands for.
_SINCE_5: dict[type, Mapping[str, object]] = {
    BrokerData: {"enableActingMaster": False},
    DataVersion: {"stateVersion": 0},
    DelayOffsets: {"dataVersion": FIRST_VERSION},
    GroupConfig: {f.encode_name: GROUP_FIELDS_SINCE_5[f.name] for f in _GROUP_FIELDS if f.default is None},
    GroupOffsets: {"dataVersion": FIRST_VERSION},
    Groups: {"forbiddenTable": {}},
    TopicConfig: {"attributes": {}},
}
# The files that may have thousands of entries. The first field of each holds them.
_ENTRIES: dict[type, type[msgspec.Struct]] = {Topics: TopicConfig, Groups: GroupConfig}


def written(value: object, read: object = None, *, as_5: bool) -> object:
    """`read` is the same value as it was parsed from a file. What this engine does not know of it is kept."""
    if not isinstance(read, dict):
        if not as_5:
            return value
        read = {}
    if isinstance(value, msgspec.Struct):
        usual = _SINCE_5.get(type(value), {})
        fields = (dict(usual) if as_5 else {}) | read
        if as_5 or isinstance(value, GroupConfig):  # an update replaces a whole group, in either version
            fields |= {name: usual[name] for name in usual.keys() & read.keys() & set(value.__struct_encode_fields__)}
        fields |= {name: written(item, read.get(name), as_5=as_5) for name, item in fastjson.fields_of(value).items()}
        if as_5 and isinstance(value, GroupOffsets):
            fields["groupTopicMap"] = _topics_by_group(value)
        return dict(sorted(fields.items(), key=lambda pair: str(pair[0])))
    if isinstance(value, dict):
        return {key: written(item, read.get(key), as_5=as_5) for key, item in value.items()}
    if isinstance(value, tuple):
        return [written(item, as_5=as_5) for item in value]
    return value


def worth_keeping(read: dict[str, Any], kind: type[msgspec.Struct]) -> dict[str, Any]:
    """A parsed file without the fields that every entry is written with anyway."""
    if kind not in _ENTRIES:
        return read
    table = kind.__struct_encode_fields__[0]
    always = {field.encode_name for field in msgspec.structs.fields(_ENTRIES[kind]) if field.default is not None}
    kept: dict[str, dict[str, Any]] = {}
    previous: dict[str, Any] = {}
    for name, entry in read.get(table, {}).items():
        if not entry.keys() <= always:
            more = {key: entry[key] for key in entry.keys() - always}
            kept[name] = previous = previous if more == previous else more  # in RocketMQ 5's files nearly all are alike
    return read | {table: kept}


def file_text(content: msgspec.Struct, read: dict[str, Any], *, as_5: bool) -> bytes:
    """A whole table is saved at each change, but only the entries that are new are encoded again."""
    if type(content) in _ENTRIES:
        field, kept = content.__struct_fields__[0], read.get(content.__struct_encode_fields__[0], {})
        usual = _SINCE_5[_ENTRIES[type(content)]] if as_5 else {}
        members = [
            _usual_entry(name, entry, as_5)
            if name not in kept or kept[name].items() <= usual.items()
            else fastjson.pretty_member(name, written(entry, kept[name], as_5=as_5), depth=1)
            for name, entry in getattr(content, field).items()
        ]
        content = msgspec.structs.replace(content, **{field: fastjson.pretty_object(members, depth=1)})
    return fastjson.dumps(written(content, read, as_5=as_5), pretty=True)


@lru_cache(maxsize=1 << 14)
def _usual_entry(name: str, entry: msgspec.Struct, as_5: bool) -> str:
    return fastjson.pretty_member(name, written(entry, as_5=as_5), depth=1)


def _topics_by_group(offsets: GroupOffsets) -> dict[str, list[str]]:
    topics: dict[str, list[str]] = {}
    for topic, _, group in (key.partition("@") for key in offsets.offset_table):
        topics.setdefault(group, []).append(topic)
    return topics

"""The fields that a body is written with: its own, those that it was read with, and those that RocketMQ 5 adds."""

from collections.abc import Mapping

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


def written(value: object, read: object = None, *, as_5: bool) -> object:
    """`read` is the same value as it was parsed from a file. What this engine does not know of it is kept."""
    if not isinstance(read, dict):
        if not as_5:
            return value
        read = {}
    if isinstance(value, msgspec.Struct):
        usual = _SINCE_5.get(type(value), {})
        fields = (dict(usual) if as_5 else {}) | read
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


def _topics_by_group(offsets: GroupOffsets) -> dict[str, list[str]]:
    topics: dict[str, list[str]] = {}
    for topic, _, group in (key.partition("@") for key in offsets.offset_table):
        topics.setdefault(group, []).append(topic)
    return topics

"""The fields of a RocketMQ 5 group or topic that a fix's own command does not carry.

updateSubGroup replaces the whole group (UpdateSubGroupSubCommand), so it resets whatever is not given to it.
Both it and updateTopic keep the attributes of what exists (AttributeUtil), but a copy has to be given them.
"""

import json
from typing import Any, NamedTuple

from engine.protocol import fastjson
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.commands import FixCommand, UpdateGroup, UpdateTopic

_ONLY_IN_5 = ("timerWheelEnable", "enableControllerMode")
_GROUP_DEFAULTS = {"groupRetryPolicy": {"type": "CUSTOMIZED"}, "consumeTimeoutMinute": 15}
_NOT_IN_COMMAND = {"attributes", "consumeTimeoutMinute", "groupSysFlag"}


class ExtraFields(NamedTuple):
    flags: tuple[str, ...] = ()  # for 5.x's mqadmin, to keep them
    lost: tuple[str, ...] = ()  # those that no flag sets
    unseen: bool = False  # it is a 5.x broker, and its entry was not read


def extra_fields(command: FixCommand, snapshot: Snapshot) -> ExtraFields | None:
    """None if the command, as mqplay runs it, resets nothing."""
    if isinstance(command, UpdateGroup):
        source, file = snapshot.broker(command.source or command.broker), "subscriptionGroup.json"
        name = command.source_group or command.config.group_name
        if source is None or name not in source.groups:
            return None
    elif isinstance(command, UpdateTopic) and (source := snapshot.broker(command.source)):
        name, file = command.config.topic_name, "topics.json"
        if command.config.attributes is not None:
            return None
    else:
        return None
    if file not in source.tables:
        return ExtraFields(unseen=True) if _is_version_5(source) else None
    entry = source.tables[file].entry(name)
    if isinstance(command, UpdateTopic) and not entry.get("attributes"):
        return None
    known = fastjson.fields_of(command.config).keys() - _NOT_IN_COMMAND
    fields = {key: v for key, v in entry.items() if key not in known and v and v != _GROUP_DEFAULTS.get(key)}
    attributes, flags = fields.pop("attributes", None), []
    if isinstance(attributes, dict) and command.source:
        flags += ["--attributes", ",".join(f"+{key}={value}" for key, value in attributes.items())]
    if isinstance(command, UpdateTopic):
        return ExtraFields(tuple(flags)) if flags else None
    flags += _group_flags(fields)
    return ExtraFields(tuple(flags), tuple(map(str, fields))) if flags or fields else None


def _group_flags(fields: dict[str, Any]) -> list[str]:
    """Takes the fields that have a flag out of `fields`."""
    flags = ["-o", "true"] if fields.pop("consumeMessageOrderly", False) else []
    if policy := fields.pop("groupRetryPolicy", None):
        flags += ["-p", json.dumps(policy, separators=(",", ":"))]
    return flags


def _is_version_5(broker: BrokerView) -> bool:
    return any(key in broker.conf.in_force for key in _ONLY_IN_5)

"""A topic's attributes, such as message.type (AttributeUtil, TopicAttributes), and RocketMQ 5's requests for topics.

An update lists changes: `+key=value` sets one and `-key` removes it. The others stay. The broker only keeps
message.type. It is the proxy that holds messages to it.
"""

import re
from collections.abc import Container, Iterable, Mapping
from typing import TYPE_CHECKING, NoReturn

from msgspec.structs import replace

from engine.broker.topics import topic_of
from engine.protocol import headers
from engine.protocol.admin import AllTopics, TopicConfigs
from engine.protocol.bodies import TopicConfig
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.reasons import Reason
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

VALUES = {
    "message.type": ("UNSPECIFIED", "TRANSACTION", "FIFO", "MIXED", "DELAY", "NORMAL"),
    "queue.type": ("BatchCQ", "SimpleCQ"),
    "cleanup.policy": ("DELETE", "COMPACTION"),
}
RESERVE_TIME = "reserve.time"
CHANGEABLE = ("message.type", RESERVE_TIME)


def _refuse(message: str) -> NoReturn:
    raise Refusal(Response.SYSTEM_ERROR, message, Reason.BAD_ATTRIBUTE)


def parsed(changes: str) -> dict[str, str]:
    """AttributeParser."""
    pairs: dict[str, str] = {}
    for change in filter(None, changes.split(",")):
        signed, is_set, value = change.partition("=")
        if not signed.startswith("+" if is_set else "-"):
            _refuse(f"{'add/alter' if is_set else 'delete'} attribute format is wrong: {signed}")
        if signed in pairs:
            _refuse(f"key duplication: {signed}")
        pairs[signed] = value
    return pairs


def altered(
    current: Mapping[str, str] | None,
    changes: Iterable[tuple[str, str]],
    known: Container[str] = (*VALUES, RESERVE_TIME),
) -> dict[str, str]:
    """`current` is None for what is being created."""
    attributes, seen = dict(current or {}), set()
    for signed, value in changes:
        key, is_set = signed[1:], signed.startswith("+")
        if key in seen:
            _refuse(f"alter duplication key. key: {key}")
        if not is_set and current is None:
            _refuse(f"only add attribute is supported while creating topic. key: {key}")
        if not signed.startswith(("+", "-")):
            _refuse(f"wrong format key: {key}")
        if not is_set and key not in attributes:
            _refuse(f"attempt to delete a nonexistent key: {key}")
        if key not in known:
            _refuse(f"unsupported key: {key}")
        if current is not None and key not in CHANGEABLE:
            _refuse(f"attempt to update an unchangeable attribute. key: {key}")
        if is_set and key in VALUES and value not in VALUES[key]:
            _refuse(f"value is not in set: [{', '.join(VALUES[key])}]")
        if is_set and key == RESERVE_TIME and not re.fullmatch(r"-1|[0-9]{1,18}", value):
            _refuse(f"value is not in range(-1, {2**63 - 1})")
        seen.add(key)
        if is_set:
            attributes[key] = value
        else:
            del attributes[key]
    return attributes


class Attributes:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.handlers |= {
            Request.UPDATE_AND_CREATE_TOPIC: self.on_update,
            Request.UPDATE_AND_CREATE_TOPIC_LIST: self.on_update_list,
            Request.GET_TOPIC_CONFIG: self.on_get_topic,
            Request.GET_ALL_TOPIC_CONFIG: self.on_get_all,
        }

    def on_update(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(headers.CreateTopic)
        self.broker.topics.require_changeable(header.topic)
        changes = parsed(header.attributes or "")
        return self._update(replace(topic_of(header), order=header.order, attributes=changes))

    def on_update_list(self, channel: Channel, request: Command) -> Command:
        return self._update(*request.body_as(TopicConfigs).topic_config_list)

    def _update(self, *asked: TopicConfig) -> Command:
        """Each has changes for attributes. If one is as it already is, none is updated or registered."""
        topics = self.broker.topics
        for topic in asked:
            topics.require_changeable(topic.topic_name)
            is_mixed = (topic.attributes or {}).get("+message.type") == "MIXED"
            if is_mixed and not self.broker.conf.enable_mixed_message_type:
                raise Refusal(Response.INVALID_PARAMETER, "MIXED message type is not supported.", Reason.BAD_ATTRIBUTE)
            if (old := topics.table.get(topic.topic_name)) and _with_attributes(old) == _with_attributes(topic):
                return success()
        for topic in asked:
            old = topics.table.get(topic.topic_name)
            attributes = altered(None if old is None else old.attributes or {}, (topic.attributes or {}).items())
            topics.update(replace(topic, attributes=attributes))
        return success()

    def on_get_all(self, channel: Channel, request: Command) -> Command:
        return success(body=AllTopics(dict(self.broker.topics.table), self.broker.topics.version))

    def on_get_topic(self, channel: Channel, request: Command) -> Command:
        name = request.header_as(headers.Topic).topic
        if (topic := self.broker.topics.table.get(name)) is None:
            raise Refusal(Response.TOPIC_NOT_EXIST, f"No topic in this broker. topic: {name}")
        return success(body=_with_attributes(topic))


def _with_attributes(topic: TopicConfig) -> TopicConfig:
    return replace(topic, attributes=topic.attributes or {})

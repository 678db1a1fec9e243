"""What a request asked for in vain, although it was a success."""

from collections.abc import Iterator

from engine.broker.broker import Broker
from engine.conf.document import settings_in
from engine.events.applications import IgnoreCause, RequestIgnored
from engine.gateway.refusals import LONGEST_NAME, subject_of
from engine.namesrv.server import NameServer
from engine.protocol.bodies import ConsumerData
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.headers import Sent
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.properties import TIMER_UNITS
from engine.protocol.record import split_properties
from engine.protocol.typos import meant
from engine.runtime.node import Node

# RocketMQ 5's properties, and the one of Alibaba Cloud's service. Each has a unit in ms, or None for a date.
TIMERS = TIMER_UNITS | {"__STARTDELIVERTIME": None}
MOST_SETTINGS = 20
_UPDATES = (Request.UPDATE_BROKER_CONFIG, Request.UPDATE_NAMESRV_CONFIG)


def properties_text(fields: dict[str, str]) -> str:
    return fields.get("i") or fields.get("properties") or ""


def number_in(text: str) -> int:
    return int(text) if text.isascii() and text.isdigit() and len(text) < 19 else 0


def may_be_in_send(request: Command) -> bool:
    """Quick, since it is asked of every send."""
    fields = request.fields()
    return (
        "TIME" in properties_text(fields)
        or (fields.get("m") or fields.get("batch")) == "1"
        or request.code == Request.SEND_BATCH_MESSAGE
    )


def in_send(broker: Broker, client: str, request: Command, sent: Sent) -> Iterator[RequestIgnored]:
    node, send, fields = broker.name, request.send_header(), request.fields()
    properties, flag = split_properties(send.properties), (fields.get("m") or fields.get("batch", ""))[:LONGEST_NAME]
    if not send.batch and (flag == "1" or request.code == Request.SEND_BATCH_MESSAGE):
        yield RequestIgnored(node, client, IgnoreCause.BATCH_FLAG, send.topic, name="batch", value=flag)
    known = TIMER_UNITS if broker.sends.park_timer else ()
    name = next((name for name in TIMERS if name in properties and name not in known), None)
    stored = broker.store.message(send.topic, sent.queue_id, sent.queue_offset) if name else None
    if name and stored and stored.offset_id in sent.msg_id:  # consumers can see it already
        value, unit = properties[name][:LONGEST_NAME], TIMERS[name]
        span = number_in(value) * unit if unit else max(number_in(value) - send.born_timestamp, 0)
        yield RequestIgnored(node, client, IgnoreCause.TIMER, send.topic, name=name, value=value, span=min(span, 2**62))


def in_subscriptions(node: str, client: str, data: ConsumerData, routed: list[str]) -> Iterator[RequestIgnored]:
    """A broker takes a subscription to any name at all."""
    for topic in (subscription.topic[:LONGEST_NAME] for subscription in data.subscription_data_set[:MOST_SETTINGS]):
        if topic not in routed and not topic.startswith(RETRY_PREFIX):
            similar = meant(topic, routed)
            cause = IgnoreCause.MISTYPED_TOPIC if similar else IgnoreCause.NO_TOPIC
            yield RequestIgnored(node, client, cause, topic, data.group_name[:LONGEST_NAME], similar=similar)


def in_admin_request(node: Node, client: str, request: Command) -> Iterator[RequestIgnored]:
    if request.code == Request.UPDATE_AND_CREATE_TOPIC and isinstance(node, Broker):
        topic, value = subject_of(request)[0], request.fields().get("attributes", "")[:LONGEST_NAME]
        if value and "attributes" not in node.parts:
            yield RequestIgnored(node.name, client, IgnoreCause.TOPIC_ATTRIBUTES, topic, name="attributes", value=value)
    elif request.code in _UPDATES and isinstance(node, Broker | NameServer):
        known = node.profile if isinstance(node, Broker) else node.configuration
        keys, take = known.keys, known.taken_as
        for key, text in list(settings_in(request.body_bytes()).items())[:MOST_SETTINGS]:
            if take(key, text) is None:
                name, value = key[:LONGEST_NAME], text[:LONGEST_NAME]
                similar = name if key in keys else meant(name, keys)
                yield RequestIgnored(node.name, client, IgnoreCause.SETTING, name=name, value=value, similar=similar)

"""What the proxy checks before it asks anyone (GrpcValidator, SendMessageActivity), in the order that it does."""

import re

from engine.conf.keys import parse_delay_levels
from engine.conf.proxy import ProxyConf
from engine.protocol import names
from engine.protocol.bodies import Subscription
from engine.protocol.messaging import FaultCause, Outgoing, ProxyError, Status
from engine.protocol.properties import RESERVED
from engine.proxy.errors import over_limit, refused

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f]")


def _check_name(name: str, status: Status, subject: str, longest: int) -> None:
    noun = subject.rpartition(" ")[2]
    if not name.strip():
        raise refused(status, FaultCause.BAD_NAME, f"{subject} is blank")
    if len(name) > longest:
        raise refused(status, FaultCause.BAD_NAME, f"{subject} is longer than {noun} max length {longest}.")
    if not names.is_legal_name(name):
        message = f"{subject}[{name}] contains illegal characters, allowing only {names.NAME_PATTERN}"
        raise refused(status, FaultCause.BAD_NAME, message)


def check_topic(topic: str) -> None:
    _check_name(topic, Status.ILLEGAL_TOPIC, "The specified topic", names.MAX_TOPIC_LENGTH)
    if names.is_system_topic(topic):
        raise refused(Status.ILLEGAL_TOPIC, FaultCause.BAD_NAME, "cannot access system topic")


def check_group(group: str) -> None:
    _check_name(group, Status.ILLEGAL_CONSUMER_GROUP, "the specified group", names.MAX_GROUP_LENGTH)
    if names.is_system_group(group):
        raise refused(Status.ILLEGAL_CONSUMER_GROUP, FaultCause.BAD_NAME, "cannot use system consumer group")


def check_invisible_time(conf: ProxyConf, time: int, least: int = 0) -> None:
    status, most = Status.ILLEGAL_INVISIBLE_TIME, conf.max_invisible_time_mills
    if time < least:
        message = f"the invisibleTime is too small. min is {least}"
        raise over_limit(status, message, "minInvisibleTimeMillsForRecv", least, time)
    if 0 < most < time:
        raise over_limit(status, f"the invisibleTime is too large. max is {most}", "maxInvisibleTimeMills", most, time)


def check_filter(subscription: Subscription) -> None:
    """Only a broker parses SQL92."""
    if not subscription.sub_string:
        raise refused(Status.ILLEGAL_FILTER_EXPRESSION, FaultCause.BAD_FILTER, "Expression can't be null! SQL92")
    if subscription.expression_type == "TAG" and not subscription.sub_string.replace("||", ""):
        raise refused(Status.ILLEGAL_FILTER_EXPRESSION, FaultCause.BAD_FILTER, "subString split error")


def _bad(status: Status, message: str) -> ProxyError:
    return refused(status, FaultCause.BAD_MESSAGE, message)


def _check_word(word: str, status: Status, noun: str) -> None:
    if word and not word.strip():
        raise _bad(status, f"{noun} cannot be the char sequence of whitespace")
    if noun == "tag" and "|" in word:
        raise _bad(status, "tag cannot contain '|'")
    if _CONTROL.search(word):
        raise _bad(status, f"{noun} cannot contain control character")


def _size(text: str) -> int:
    return len(text.encode("utf-8", "replace"))


def _check_body(conf: ProxyConf, body: bytes) -> None:
    if conf.enable_message_body_empty_check and not body:
        raise _bad(Status.MESSAGE_BODY_EMPTY, "message body cannot be empty")
    if 0 < (limit := conf.max_message_size) < len(body):
        message = f"message body cannot exceed the max {limit}"
        raise over_limit(Status.MESSAGE_BODY_TOO_LARGE, message, "maxMessageSize", limit, len(body))


def _check_user_properties(conf: ProxyConf, message: Outgoing) -> None:
    too_large, bad_key = Status.MESSAGE_PROPERTIES_TOO_LARGE, Status.ILLEGAL_MESSAGE_PROPERTY_KEY
    if (count := len(message.properties)) > (limit := conf.user_property_max_num):
        raise over_limit(too_large, f"too many user properties, max is {limit}", "userPropertyMaxNum", limit, count)
    for name, value in message.properties.items():
        if name in RESERVED:
            raise _bad(bad_key, f"property is used by system: {name}")
        for part, text in (("key", name), ("value", value)):
            if _CONTROL.search(text):
                raise _bad(bad_key, f"the {part} of property cannot contain control character")
    _check_word(message.tag, Status.ILLEGAL_MESSAGE_TAG, "tag")
    for key in message.keys:
        _check_word(key, Status.ILLEGAL_MESSAGE_KEY, "key")
    size = sum(map(_size, (*message.properties, *message.properties.values(), message.tag, *message.keys)))
    if size > (limit := conf.max_user_property_size):
        text = f"the total size of user property is too large, max is {limit}"
        raise over_limit(too_large, text, "maxUserPropertySize", limit, size)


def _timer_properties(conf: ProxyConf, deliver_at: int, now: int) -> dict[str, str]:
    if 0 < (limit := conf.max_delay_time_mills) < deliver_at - now:
        text = f"the max delay time of message is too large, max is {limit}"
        raise over_limit(Status.ILLEGAL_DELIVERY_TIME, text, "maxDelayTimeMills", limit, deliver_at - now)
    properties = {"TIMER_DELIVER_MS": str(deliver_at)}
    if conf.use_delay_level and (spans := parse_delay_levels(conf.message_delay_level)):
        levels = sorted(enumerate(spans, 1), key=lambda pair: pair[1])
        properties["DELAY"] = str(next((level for level, span in levels if span > deliver_at - now), levels[-1][0]))
    return properties


def stored_properties(conf: ProxyConf, message: Outgoing, now: int, remote: str) -> dict[str, str]:
    """The properties that a broker gets. Raises ProxyError for a message that is not let through."""
    _check_body(conf, message.body)
    _check_user_properties(conf, message)
    if not message.message_id.strip():
        raise _bad(Status.ILLEGAL_MESSAGE_ID, "message id cannot be empty")
    properties = message.properties | {"TAGS": message.tag, "KEYS": " ".join(message.keys)}
    properties["UNIQ_KEY"] = message.message_id
    if message.is_transactional:
        properties["TRAN_MSG"] = "true"
        if (seconds := message.recovery_seconds) is not None:
            if 0 < (limit := conf.max_transaction_recovery_second) < seconds:
                text = f"the max transaction recovery time of message is too large, max is {limit}"
                raise over_limit(Status.BAD_REQUEST, text, "maxTransactionRecoverySecond", limit, seconds)
            properties["CHECK_IMMUNITY_TIME_IN_SECONDS"] = str(seconds)
    if message.deliver_at is not None:
        properties |= _timer_properties(conf, message.deliver_at, now)
    if group := message.message_group:
        if group.strip() and 0 < (limit := conf.max_message_group_size) <= _size(group):
            text = f"message group exceed the max size {limit}"
            raise over_limit(Status.ILLEGAL_MESSAGE_GROUP, text, "maxMessageGroupSize", limit, _size(group))
        _check_word(group, Status.ILLEGAL_MESSAGE_GROUP, "message group")
    properties |= {
        "RECONSUME_TIME": str(message.attempt),
        "PGROUP": message.topic,  # a gRPC producer has no group, so its topic stands in for one
        "__SHARDINGKEY": message.message_group,
        "TRACE_CONTEXT": message.trace_context,
        "__BORNHOST": message.born_host.strip() or remote,
        "BORN_TIMESTAMP": str(message.born_at),
    }
    return {name: value for name, value in properties.items() if value}

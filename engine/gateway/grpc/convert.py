"""Between protobuf messages and the records of `engine.protocol.messaging`. A dict stands for a message to be made."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from engine.gateway.grpc.schema import Proto
from engine.protocol import record as codec
from engine.protocol.bodies import QueueData, Subscription, subscribe
from engine.protocol.messaging import Announcement, ClientType, Outgoing, Routed, Terms
from engine.protocol.names import READ, WRITE
from engine.protocol.properties import RESERVED, message_type

Fields = dict[str, Any]
MESSAGE_TYPES = {"NORMAL": 1, "FIFO": 2, "DELAY": 3, "TRANSACTION": 4}
PERMISSIONS = {0: 1, READ: 2, WRITE: 3, READ | WRITE: 4}
DECISIONS = {1: codec.COMMIT, 2: codec.ROLLBACK}
FROM_SERVER_CHECK = 2
_CLIENT_TYPES = {1: ClientType.PRODUCER, 2: ClientType.PUSH_CONSUMER, 3: ClientType.SIMPLE_CONSUMER}
_IDENTITY, _GZIP, _MD5, _SQL = 1, 2, 2, 2
_LATEST = 253_402_300_799_999  # of a protobuf Timestamp


def millis(time: Proto) -> int:
    return max(min(int(time.seconds * 1000 + time.nanos // 1_000_000), _LATEST), -_LATEST)


def time_of(milliseconds: int) -> Fields:
    seconds, rest = divmod(max(min(milliseconds, _LATEST), 0), 1000)
    return {"seconds": seconds, "nanos": rest * 1_000_000}


def subscription_of(topic: Proto, filter_: Proto) -> Subscription:
    return subscribe(topic.name, filter_.expression, "SQL92" if filter_.type == _SQL else "TAG")


def announcement_of(settings: Proto) -> Announcement | None:
    kind = _CLIENT_TYPES.get(settings.client_type, ClientType.UNSPECIFIED)
    if settings.HasField("publishing"):
        return Announcement(kind, tuple(topic.name for topic in settings.publishing.topics))
    if settings.HasField("subscription"):
        entries = (subscription_of(entry.topic, entry.expression) for entry in settings.subscription.subscriptions)
        return Announcement(kind, (), settings.subscription.group.name, tuple(entries))
    return None


def with_terms(settings: Proto, terms: Terms) -> Proto:
    """The client's own settings go back to it, with the proxy's written over them."""
    growing = {
        "initial": time_of(terms.first_pause),
        "max": time_of(terms.longest_pause),
        "multiplier": terms.multiplier,
    }
    pauses = {"customized": {"next": [*map(time_of, terms.pauses)]}} if terms.pauses else {"exponential": growing}
    changes: Fields = {"backoff_policy": {"max_attempts": min(terms.max_attempts, 2**31 - 1), **pauses}, "metric": {}}
    settings.ClearField("backoff_policy")
    settings.ClearField("metric")
    if settings.HasField("publishing"):
        settings.publishing.max_body_size = terms.max_body_size
        settings.publishing.validate_message_type = terms.checks_type
    else:
        settings.subscription.fifo, settings.subscription.receive_batch_size = terms.fifo, terms.batch_size
        settings.subscription.ClearField("long_polling_timeout")
        changes["subscription"] = {"long_polling_timeout": time_of(terms.polling_time)}
    settings.MergeFrom(type(settings)(**changes))
    return settings


def _permissions(data: QueueData) -> list[int]:
    """Queues that can only be read, or only be written, are numbered first, whichever they really are."""
    read, write = data.read_queue_nums * bool(data.perm & READ), data.write_queue_nums * bool(data.perm & WRITE)
    if not data.perm & (READ | WRITE):
        return [0] * max(1, data.read_queue_nums, data.write_queue_nums)
    both = min(read, write)
    return [READ] * (read - both) + [WRITE] * (write - both) + [READ | WRITE] * both


def queues_of(routed: Routed, topic: Proto, endpoints: Fields) -> Iterator[Fields]:
    """Every broker is said to be where the client found the proxy."""
    types = [*MESSAGE_TYPES.values()] if routed.topic_type == "MIXED" else [MESSAGE_TYPES.get(routed.topic_type, 0)]
    replicas = {data.broker_name: data.broker_addrs for data in routed.route.broker_datas}
    for data in routed.route.queue_datas:
        for broker_id in replicas.get(data.broker_name, ()):
            broker = {"name": data.broker_name, "id": min(broker_id, 2**31 - 1), "endpoints": endpoints}
            for queue_id, perm in enumerate(_permissions(data)):
                queue = {"topic": topic, "id": queue_id, "permission": PERMISSIONS[perm], "broker": broker}
                yield queue | {"accept_message_types": types}


def outgoing_of(message: Proto) -> Outgoing:
    system = message.system_properties
    return Outgoing(
        topic=message.topic.name,
        body=message.body,
        message_id=system.message_id,
        born_at=millis(system.born_timestamp),
        born_host=system.born_host,
        properties={pair.key: pair.value for pair in message.user_properties},
        tag=system.tag,
        keys=tuple(system.keys),
        message_group=system.message_group,
        deliver_at=millis(system.delivery_timestamp) if system.HasField("delivery_timestamp") else None,
        is_transactional=system.message_type == MESSAGE_TYPES["TRANSACTION"],
        recovery_seconds=system.recovery_duration.seconds if system.HasField("recovery_duration") else None,
        is_compressed=system.body_encoding == _GZIP,
        attempt=system.delivery_attempt,
        trace_context=system.trace_context,
    )


def _text(value: str) -> str:
    """A remoting client can store text that is no valid UTF-8."""
    return value.encode("utf-8", "replace").decode()


def message_of(record: codec.Record, now: int) -> Fields:
    properties = {_text(name): _text(value) for name, value in record.properties.items()}
    # GrpcConverter does not know TIMER_DELAY_MS, so such a message is given neither the type nor a delivery time.
    known = {name: value for name, value in properties.items() if name != "TIMER_DELAY_MS"}
    system: Fields = {
        "tag": properties.get("TAGS"),
        "keys": properties.get("KEYS", "").split(),
        "message_id": _text(record.msg_id),
        "body_digest": {"type": _MD5, "checksum": hashlib.md5(record.body, usedforsecurity=False).hexdigest().upper()},
        "body_encoding": _GZIP if record.sys_flag & codec.COMPRESSED else _IDENTITY,
        "message_type": MESSAGE_TYPES[message_type(known)],
        "born_timestamp": time_of(record.born_timestamp),
        "born_host": properties.get("__BORNHOST") or codec.host_text(record.born_host).rpartition(":")[0],
        "store_timestamp": time_of(record.store_timestamp),
        "store_host": codec.host_text(record.store_host),
        "receipt_handle": properties.get("POP_CK"),
        "queue_id": record.queue_id,
        "queue_offset": record.queue_offset,
        "delivery_attempt": min(record.reconsume_times + 1, 2**31 - 1),
        "message_group": properties.get("__SHARDINGKEY"),
        "trace_context": properties.get("TRACE_CONTEXT"),
    }
    with suppress(KeyError, ValueError):
        seconds = properties.get("TIMER_DELAY_SEC")
        system["delivery_timestamp"] = time_of(
            now + int(seconds) * 1000 if seconds else int(properties["TIMER_DELIVER_MS"])
        )
    with suppress(KeyError):
        origin = {"topic": properties["DLQ_ORIGIN_TOPIC"], "message_id": properties["DLQ_ORIGIN_MESSAGE_ID"]}
        system["dead_letter_queue"] = origin
    return {
        "topic": {"name": record.topic},
        "user_properties": [
            {"key": name, "value": value} for name, value in properties.items() if name not in RESERVED
        ],
        "system_properties": system,
        "body": record.body,
    }

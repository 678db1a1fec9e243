"""The handle that comes back with a timer message, and takes it back (RecallMessageHandle)."""

import base64
from typing import NamedTuple

from engine.protocol.errors import Malformed
from engine.protocol.names import RETRY_PREFIX, java_long
from engine.protocol.record import Record


class RecallHandle(NamedTuple):
    topic: str
    broker_name: str
    timestamp: str
    msg_id: str

    def encode(self) -> str:
        return base64.urlsafe_b64encode(" ".join(["v1", *self]).encode("utf-8", "replace")).decode()

    @classmethod
    def decode(cls, text: str) -> "RecallHandle":
        try:
            version, *fields = base64.urlsafe_b64decode(text + "==").decode().split(" ")
        except ValueError:
            version, fields = "", []
        if version != "v1" or len(fields) < len(cls._fields):
            raise Malformed("recall handle is invalid")
        return cls(*fields[: len(cls._fields)])


def handle_of(parked: Record, broker_name: str) -> str | None:
    topic, slot = parked.properties.get("REAL_TOPIC", RETRY_PREFIX), parked.properties.get("TIMER_OUT_MS", "")
    if topic.startswith(RETRY_PREFIX) or (date := java_long(slot)) is None:
        return None
    return RecallHandle(topic, broker_name, str(date + 1), parked.msg_id).encode()

"""A message as the commitlog holds it, which is also how a pull returns it. Big-endian.

    TOTALSIZE 4 | MAGICCODE 4 | BODYCRC 4 | QUEUEID 4 | FLAG 4 | QUEUEOFFSET 8 | PHYSICALOFFSET 8
    SYSFLAG 4 | BORNTIMESTAMP 8 | BORNHOST 8 | STORETIMESTAMP 8 | STOREHOST 8 | RECONSUMETIMES 4
    PREPAREDTRANSACTIONOFFSET 8 | 4 + BODY | 1 + TOPIC | 2 + PROPERTIES

A host is an address and a 4-byte port: 20 bytes instead of 8 when SYSFLAG marks it as IPv6.
Properties are `name 0x01 value`, joined by 0x02.
"""

import ipaddress
import struct
import zlib
from collections.abc import Iterator, Mapping
from functools import lru_cache

import msgspec

from engine.protocol.errors import Malformed
from engine.protocol.names import HALF_TOPIC, RETRY_PREFIX, java_int

MAGIC = 0xDAA320A7
BLANK_MAGIC = 0xCBD43194
SMALLEST = 91
MAX_PROPERTIES = 32767
MAX_INFLATED = 64 << 20

COMPRESSED, BORN_V6, STORE_V6 = 0x1, 0x10, 0x20
_V6 = BORN_V6 | STORE_V6
CODEC_MASK, ZLIB = 0x700, 0x300
TRANSACTION_MASK, UNDECIDED, PREPARED, COMMIT, ROLLBACK = 0xC, 0x0, 0x4, 0x8, 0xC

_HEADS = {
    born | store: struct.Struct(f">iIIiiqqiq{20 if born else 8}sq{20 if store else 8}siqi")
    for born in (0, BORN_V6)
    for store in (0, STORE_V6)
}
_HEAD_NAMES = (
    "TOTALSIZE",
    "MAGICCODE",
    "BODYCRC",
    "QUEUEID",
    "FLAG",
    "QUEUEOFFSET",
    "PHYSICALOFFSET",
    "SYSFLAG",
    "BORNTIMESTAMP",
    "BORNHOST",
    "STORETIMESTAMP",
    "STOREHOST",
    "RECONSUMETIMES",
    "PREPAREDOFFSET",
    "BODYLENGTH",
)
_STORE_TIMESTAMP = _HEAD_NAMES.index("STORETIMESTAMP")
_BATCH_HEAD = struct.Struct(">iiiii")
_LAST_SYS_FLAG_BYTE = 39


class Record(msgspec.Struct, gc=False):
    topic: str
    queue_id: int
    body: bytes
    properties: dict[str, str]
    born_timestamp: int
    born_host: bytes
    store_host: bytes
    flag: int = 0
    sys_flag: int = 0
    reconsume_times: int = 0
    prepared_offset: int = 0
    queue_offset: int = 0
    physical_offset: int = 0
    store_timestamp: int = 0
    size: int = 0
    body_crc: int = 0
    stored_properties: bytes = b""  # as in the commitlog, where a batch's records name WAIT twice

    @property
    def offset_id(self) -> str:
        """The broker's id for it: store host and commitlog position."""
        return (self.store_host + self.physical_offset.to_bytes(8, signed=True)).hex().upper()

    @property
    def msg_id(self) -> str:
        """The producer's id for it, which stays the same through delays and retries."""
        return self.properties.get("UNIQ_KEY") or self.offset_id

    @property
    def tag(self) -> str:
        return self.properties.get("TAGS", "")

    @property
    def keys(self) -> list[str]:
        return list(filter(None, self.properties.get("KEYS", "").split(" ")))

    @property
    def delay_level(self) -> int:
        return java_int(self.properties.get("DELAY", "")) or 0

    @property
    def is_retry_or_half(self) -> bool:
        return self.topic == HALF_TOPIC or self.topic.startswith(RETRY_PREFIX)

    def moved(self, topic: str, queue_id: int, **properties: str) -> "Record":
        """A copy for another queue: the commitlog never changes a record, it appends a new one."""
        merged = self.properties | properties
        return msgspec.structs.replace(self, topic=topic, queue_id=queue_id, properties=merged)

    def unparked(self) -> "Record | None":
        """A delayed or half message, addressed to where it was meant to go."""
        topic, queue_id = self.properties.get("REAL_TOPIC"), java_int(self.properties.get("REAL_QID", ""))
        return self.moved(topic, queue_id) if topic and queue_id is not None and queue_id >= 0 else None

    @property
    def has_lost_its_topic(self) -> bool:
        """A half message that was parked for a delay or a timer."""
        return self.properties.get("REAL_TOPIC") == HALF_TOPIC

    def plain_body(self) -> bytes:
        """The body as it was sent. One in LZ4 or Zstandard, or a damaged one, comes back as stored."""
        if self.sys_flag & COMPRESSED and self.sys_flag & CODEC_MASK in (0, ZLIB):
            try:
                return zlib.decompressobj().decompress(self.body, MAX_INFLATED)
            except zlib.error:
                pass
        return self.body


def crc(body: bytes) -> int:
    return zlib.crc32(body) & 0x7FFFFFFF


def join_properties(properties: Mapping[str, str]) -> str:
    return "\x02".join(map("\x01".join, properties.items()))


def split_properties(text: str) -> dict[str, str]:
    properties = {}
    for pair in text.split("\x02"):
        name, _, value = pair.partition("\x01")
        if name and value:
            properties[name] = value
    return properties


@lru_cache(maxsize=1024)
def pack_host(address: str) -> bytes:
    """A name that is no IP address is only a label here, and is stored as loopback."""
    host, _, port = address.rpartition(":")
    try:
        packed = ipaddress.ip_address(host.strip("[]")).packed
    except ValueError:
        packed = b"\x7f\x00\x00\x01"
    return packed + int(port).to_bytes(4, "big")


def host_text(host: bytes) -> str:
    return f"{ipaddress.ip_address(host[:-4])}:{int.from_bytes(host[-4:], 'big')}"


def parse_offset_id(text: str) -> tuple[str, int]:
    """The broker address and commitlog position in an offset message id."""
    try:
        raw = bytes.fromhex(text)
        return host_text(raw[:-8]), int.from_bytes(raw[-8:], "big", signed=True)
    except ValueError:
        raise Malformed(f"{text} is not an offset message id (32 or 56 hex digits)") from None


def encode(record: Record) -> bytes:
    topic = record.topic.encode()
    properties = record.stored_properties
    if not properties or split_properties(properties.decode("utf-8", "replace")) != record.properties:
        properties = join_properties(record.properties).encode("utf-8", "replace")
    if len(properties) > MAX_PROPERTIES:
        raise Malformed(f"properties are over {MAX_PROPERTIES} bytes")
    v6 = (BORN_V6 if len(record.born_host) > 8 else 0) | (STORE_V6 if len(record.store_host) > 8 else 0)
    head, body = _HEADS[v6], record.body
    try:
        fixed = head.pack(
            head.size + len(body) + len(topic) + len(properties) + 3,
            MAGIC,
            crc(body),
            record.queue_id,
            record.flag,
            record.queue_offset,
            record.physical_offset,
            record.sys_flag & ~_V6 | v6,
            record.born_timestamp,
            record.born_host,
            record.store_timestamp,
            record.store_host,
            record.reconsume_times,
            record.prepared_offset,
            len(body),
        )
        return b"".join((fixed, body, len(topic).to_bytes(1), topic, len(properties).to_bytes(2), properties))
    except (struct.error, OverflowError) as error:
        raise Malformed(str(error)) from None


def store_timestamp(data: bytes) -> int:
    """Of a sound record, without decoding the rest."""
    head = _HEADS[data[_LAST_SYS_FLAG_BYTE] & _V6]
    return int(head.unpack_from(data)[_STORE_TIMESTAMP])


def decode(data: bytes, at: int = 0) -> Record:
    try:
        head = _HEADS[data[at + _LAST_SYS_FLAG_BYTE] & _V6]
        (
            size,
            magic,
            body_crc,
            queue_id,
            flag,
            queue_offset,
            physical_offset,
            sys_flag,
            born_at,
            born_host,
            stored_at,
            store_host,
            reconsumed,
            prepared,
            body_size,
        ) = head.unpack_from(data, at)
        topic_at = at + head.size + body_size + 1
        properties_at = topic_at + data[topic_at - 1] + 2
    except (IndexError, struct.error):
        raise Malformed("the record is cut short") from None
    if magic != MAGIC:
        raise Malformed(f"the magic code is {magic:08X}, not {MAGIC:08X}")
    end = properties_at + int.from_bytes(data[properties_at - 2 : properties_at])
    if body_size < 0 or end != at + size or end > len(data):
        raise Malformed("the record's parts do not add up to its TOTALSIZE")
    properties = data[properties_at:end]
    return Record(
        data[topic_at : properties_at - 2].decode("utf-8", "replace"),
        queue_id,
        data[at + head.size : topic_at - 1],
        split_properties(properties.decode("utf-8", "replace")),
        born_at,
        born_host,
        store_host,
        flag,
        sys_flag,
        reconsumed,
        prepared,
        queue_offset,
        physical_offset,
        stored_at,
        size,
        body_crc,
        properties,
    )


def is_intact(data: bytes, position: int) -> bool:
    """Whether these bytes are one whole record, from this commitlog position, with the body it was given."""
    try:
        head = _HEADS[data[_LAST_SYS_FLAG_BYTE] & _V6]
        fields = head.unpack_from(data)
        body_ends = head.size + fields[-1]
        topic_ends = body_ends + 1 + data[body_ends]
    except (IndexError, struct.error):
        return False
    end = topic_ends + 2 + int.from_bytes(data[topic_ends : topic_ends + 2])
    expected = (len(data), MAGIC, crc(data[head.size : body_ends]))
    return fields[:3] == expected and fields[6] == position and end == len(data)


def decode_all(data: bytes) -> Iterator[Record]:
    at = 0
    while at < len(data):
        record = decode(data, at)
        at += record.size
        yield record


def layout(record: Record) -> list[tuple[str, int, int]]:
    """Each field of a decoded record as (name, start, end)."""
    topic = len(record.topic.encode())
    widths = (4, 4, 4, 4, 4, 8, 8, 4, 8, len(record.born_host), 8, len(record.store_host), 4, 8, 4)
    parts = [*zip(_HEAD_NAMES, widths, strict=True)]
    parts += [("BODY", len(record.body)), ("TOPICLENGTH", 1), ("TOPIC", topic), ("PROPERTIESLENGTH", 2)]
    spans, at = [], 0
    for name, width in parts:
        spans.append((name, at, at + width))
        at += width
    return [*spans, ("PROPERTIES", at, record.size)]


def pack_batch_item(body: bytes, properties: Mapping[str, str]) -> bytes:
    """TOTALSIZE 4 | zeros 8 | FLAG 4 | 4 + BODY | 2 + PROPERTIES"""
    text = join_properties(properties).encode("utf-8", "replace")[:0xFFFF]
    head = _BATCH_HEAD.pack(_BATCH_HEAD.size + len(body) + 2 + len(text), 0, 0, 0, len(body))
    return head + body + len(text).to_bytes(2) + text


def unpack_batch(data: bytes) -> Iterator[tuple[int, bytes, dict[str, str]]]:
    """The flag, body and properties of each message in a batch."""
    at = 0
    while at < len(data):
        if at + _BATCH_HEAD.size > len(data):
            raise Malformed("the batch is cut short")
        *_, flag, body_size = _BATCH_HEAD.unpack_from(data, at)
        body_at = at + _BATCH_HEAD.size
        text_at = body_at + body_size + 2
        at = text_at + int.from_bytes(data[text_at - 2 : text_at])
        if body_size < 0 or at > len(data):
            raise Malformed("the batch is cut short")
        yield flag, data[body_at : text_at - 2], split_properties(data[text_at:at].decode("utf-8", "replace"))

"""What the applications behind built-in consumers remember. It outlives them, as a database would."""

import struct
from collections.abc import Iterable
from dataclasses import dataclass, field
from hashlib import blake2b
from itertools import starmap

from engine.protocol.record import Record

REMEMBERED = 50_000
_ENTRY = struct.Struct(">8sq")


@dataclass
class ConsumerTally:
    received: int = 0  # deliveries, retries included
    failed: int = 0
    duplicates: int = 0  # handled a second time
    ignored: int = 0  # duplicates that idempotence caught
    filtered: int = 0  # sent by the broker, and thrown away for their tag
    offsets: dict[str, int] = field(default_factory=dict)  # a broadcasting consumer keeps its own


def digest_of(identity: str) -> bytes:
    return blake2b(identity.encode("utf-8", "replace"), digest_size=8).digest()


def _packed(positions: Iterable[tuple[bytes, int]]) -> bytearray:
    return bytearray().join(starmap(_ENTRY.pack, positions))


@dataclass
class Ledger:
    """The latest messages that a group has handled, in two generations so that forgetting is cheap.

    Every checkpoint writes it and every undo reads it, so it is kept packed as well: a digest and a position for each.
    """

    packed_older: bytearray = field(default_factory=bytearray)
    packed_recent: bytearray = field(default_factory=bytearray)
    older: dict[str, int] = field(default_factory=dict)  # these two are how the first release wrote it
    recent: dict[str, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for packed, named in ((self.packed_older, self.older), (self.packed_recent, self.recent)):
            if len(packed) % _ENTRY.size or not all(0 <= position < 1 << 63 for position in named.values()):
                raise ValueError("a ledger is damaged")
            packed.extend(_packed((digest_of(identity), position) for identity, position in named.items()))
            named.clear()
        self._older: dict[bytes, int] = dict(_ENTRY.iter_unpack(self.packed_older))
        self._recent: dict[bytes, int] = dict(_ENTRY.iter_unpack(self.packed_recent))

    def handled_from(self, digest: bytes) -> int | None:
        """The commitlog position of the copy that was handled, if one was."""
        position = self._recent.get(digest)
        return self._older.get(digest) if position is None else position

    def note(self, digest: bytes, record: Record) -> None:
        if len(self._recent) >= REMEMBERED // 2:
            self._older, self._recent = self._recent, {}
            self.packed_older, self.packed_recent = self.packed_recent, bytearray()
        elif len(self.packed_recent) >= REMEMBERED * _ENTRY.size:  # the same messages, again and again
            self.packed_recent = _packed(self._recent.items())
        self._recent[digest] = record.physical_offset
        self.packed_recent += _ENTRY.pack(digest, record.physical_offset)

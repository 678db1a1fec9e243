"""The two files that a broker under a controller adds to its store: its epochs, and its identity.

epochFileCheckpoint    COUNT \\n CRC32 \\n and then EPOCH-START \\n for each master's stretch of the commitlog
brokerIdentity         CLUSTER#BROKER_NAME#ID
"""

import math
import re
import zlib
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

EPOCH_FILE, IDENTITY_FILE = "epochFileCheckpoint", "brokerIdentity"
LARGEST_FILE = 1 << 20


class Epoch(NamedTuple):
    epoch: int
    start: int


class Identity(NamedTuple):
    cluster: str
    broker_name: str
    broker_id: int

    def __str__(self) -> str:
        return f"{self.cluster}#{self.broker_name}#{self.broker_id}"


def _read(path: Path) -> str:
    with suppress(OSError), path.open("rb") as file:
        return file.read(LARGEST_FILE).decode("utf-8", "replace")
    return ""


def read_identity(root: Path) -> Identity | None:
    match = re.fullmatch(r"([^#]+)#([^#]+)#([0-9]{1,18})\s*", _read(root / IDENTITY_FILE))
    return Identity(match[1], match[2], int(match[3])) if match else None


def epoch_lines(epochs: Sequence[Epoch]) -> str:
    return "".join(f"{epoch}-{start}\n" for epoch, start in epochs)


def parse_epochs(text: str) -> list[Epoch]:
    return [Epoch(int(epoch), int(start)) for epoch, start in re.findall(r"(?m)^([0-9]{1,9})-([0-9]{1,18})\r?$", text)]


def read_epochs(root: Path, end: float = math.inf) -> list[Epoch]:
    """Without those that begin after the commitlog's `end`, as they may after a power cut."""
    return sorted(entry for entry in parse_epochs(_read(root / EPOCH_FILE)) if entry.start <= end)


def epoch_file(epochs: Sequence[Epoch]) -> bytes:
    lines = epoch_lines(epochs).encode()
    return b"%d\n%d\n%s" % (len(epochs), zlib.crc32(lines) & 0x7FFFFFFF, lines)


def ends_of(epochs: Sequence[Epoch], end: int) -> dict[Epoch, int]:
    return dict(zip(epochs, [*(entry.start for entry in epochs[1:]), end], strict=False))


def consistent_point(own: dict[Epoch, int], masters: dict[Epoch, int]) -> int | None:
    """How far two commitlogs are the same: to where either ends the latest epoch that they began alike.

    With epoch 1 from 0 to 900 here, and from 0 to 600 and then epoch 2 on the master, that is 600.
    """
    return next((min(own[entry], masters[entry]) for entry in reversed(own) if entry in masters), None)

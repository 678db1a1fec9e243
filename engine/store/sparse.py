"""Copying files that are mostly zeros, at the cost of what they hold."""

import errno
import os
from collections.abc import Callable, Iterator
from pathlib import Path

CHUNK = 1 << 16


def extents(path: Path) -> Iterator[tuple[int, int]]:
    """The spans of a file that may hold data. Where the system cannot tell holes, all of it."""
    size, at = path.stat().st_size, 0
    with path.open("rb", buffering=0) as file:
        while at < size:
            try:
                start = file.seek(at, os.SEEK_DATA)
                at = file.seek(start, os.SEEK_HOLE)
            except (AttributeError, OSError) as error:
                if getattr(error, "errno", None) == errno.ENXIO:  # nothing but a hole is left
                    return
                start, at = at, size
            yield start, at


def copy_sparse(source: Path, target: Path, advance: Callable[[int], object] = lambda count: None) -> None:
    """Zeros become holes, whether or not they were. `advance` hears of the bytes of `extents` as they go by."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reading, target.open("wb") as writing:
        for at, end in extents(source):
            reading.seek(at)
            while at < end and (data := reading.read(min(CHUNK, end - at))):
                if data != bytes(len(data)):
                    writing.seek(at)
                    writing.write(data)
                at += len(data)
                advance(len(data))
        writing.truncate(source.stat().st_size)

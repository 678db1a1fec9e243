"""File access for stores: few open descriptors, fixed-size segments, and writes that cannot tear."""

import errno
import io
import os
import shutil
import zlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from engine.events.nodes import StartCause
from engine.store.sparse import copy_sparse

MAX_OPEN = 48
# Past this many zeros a segment is taken to be unwritten, so that a sparse 1 GiB file costs nothing.
LONGEST_HOLE = 4 << 20


class StartError(Exception):
    """Why a broker does not start. `cause` names the kind, `key` the setting, `hint` a way out."""

    def __init__(self, cause: StartCause, message: str, key: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.cause, self.message, self.key, self.hint = cause, message, key, hint


def write_atomically(path: Path, data: bytes, *, sync: bool = False) -> None:
    """Write, then rename: a crash leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(path.name + ".tmp")
    try:
        with scratch.open("wb") as file:
            if sync and path.exists():
                shutil.copymode(path, scratch)
            file.write(data)
            if sync:
                file.flush()
                os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        with suppress(OSError):
            scratch.unlink()
        error.filename = str(path)
        raise


def written_length(path: Path, at_least: int = 0) -> int:
    """Where the last byte of a sparse file that is not zero ends."""
    length = at = at_least
    with path.open("rb") as file:
        file.seek(at)
        while at - length < LONGEST_HOLE and (data := file.read(1 << 18)):
            if data != bytes(len(data)):
                length = at + len(data.rstrip(b"\0"))
            at += len(data)
    return length


def _seek_and_read(descriptor: int, size: int, position: int) -> bytes:
    os.lseek(descriptor, position, os.SEEK_SET)
    return os.read(descriptor, size)


def _seek_and_write(descriptor: int, data: bytes, position: int) -> int:
    os.lseek(descriptor, position, os.SEEK_SET)
    return os.write(descriptor, data)


# Windows needs two system calls for each.
read_at: Callable[[int, int, int], bytes] = getattr(os, "pread", _seek_and_read)
write_at: Callable[[int, bytes, int], int] = getattr(os, "pwrite", _seek_and_write)


class OpenFiles:
    """The most recently used files, shared by all stores, so that thousands of queues need few descriptors."""

    def __init__(self) -> None:
        self._files: OrderedDict[Path, io.FileIO] = OrderedDict()
        self._latest_path: Path | None = None
        self._latest = -1
        self.on_unwritten: Callable[[Path, OSError], None] = lambda path, error: None
        self.last_error: OSError | None = None
        self.room: int | None = None  # how many more bytes may be written
        self._file_cost = 0
        self._measure: Callable[[], int] = lambda: 0

    def limit_to(self, room: int, file_cost: int, measure: Callable[[], int] = lambda: 0) -> None:
        """Past `room`, writes fail as on a full disk, unless `measure` then finds more."""
        self.room, self._file_cost, self._measure = room, file_cost, measure

    def spend(self, size: int | None) -> None:
        """Accounts for so many bytes, or for a new file."""
        if self.room is not None:
            cost = self._file_cost if size is None else size
            if cost > self.room:
                self.room = self._measure()
            if cost > self.room:
                self.last_error = OSError(errno.EDQUOT, os.strerror(errno.EDQUOT))
                raise self.last_error
            self.room -= cost

    @contextmanager
    def postponing(self, path: Path) -> Iterator[None]:
        """Around a write whose content stays in memory: if the disk refuses, that is reported and work goes on."""
        try:
            yield
        except OSError as error:
            self.postpone(path, error)

    def postpone(self, path: Path, error: OSError) -> None:
        self.last_error = error
        self.on_unwritten(path, error)

    def descriptor(self, path: Path) -> int:
        """It is good until the next is asked for."""
        if path is not self._latest_path:
            file = self._files.get(path)
            if file is None:
                if len(self._files) >= MAX_OPEN:
                    self._latest_path = None
                    self._files.popitem(last=False)[1].close()
                file = self._files[path] = io.FileIO(path, "r+")
            else:
                self._files.move_to_end(path)
            self._latest_path, self._latest = path, file.fileno()
        return self._latest

    def close(self, under: Path) -> None:
        self._latest_path = None
        for path in [path for path in self._files if path.is_relative_to(under)]:
            self._files.pop(path).close()


class Segments:
    """A long run of bytes, cut into sparse files of one size, each named for its first offset."""

    def __init__(self, folder: Path, size: int, files: OpenFiles) -> None:
        self.folder = folder
        self.size = size
        self.files = files
        names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
        starts = sorted(int(name) for name in names if len(name) == 20 and name.isascii() and name.isdigit())
        self.paths = {start: folder / f"{start:020d}" for start in starts}

    @property
    def first(self) -> int:
        return next(iter(self.paths), 0)

    def start_of(self, offset: int) -> int:
        return offset - offset % self.size

    def wrong_size(self) -> tuple[Path, int] | None:
        """A file of another size, with that size. An empty one was cut short while being made, and goes."""
        for start, path in list(self.paths.items()):
            size = path.stat().st_size
            if size == 0:
                self.delete(start)
            elif size != self.size or start % size:
                return path, size
        return None

    def allocate(self, start: int) -> Path:
        if start not in self.paths:
            self.files.spend(None)
            self.folder.mkdir(parents=True, exist_ok=True)
            path = self.folder / f"{start:020d}"
            with path.open("wb") as file:
                file.truncate(self.size)
            self.paths = dict(sorted({**self.paths, start: path}.items()))
        return self.paths[start]

    def read(self, offset: int, size: int) -> bytes:
        """Stops at the end of the segment. A missing file reads as nothing."""
        within = offset % self.size
        path = self.paths.get(offset - within)
        try:
            return read_at(self.files.descriptor(path), size, within) if path else b""
        except FileNotFoundError:
            return b""

    def checksum(self, start: int, end: int) -> int:
        so_far = 0
        while start < end and (data := self.read(start, min(end - start, 1 << 18))):
            start, so_far = start + len(data), zlib.crc32(data, so_far)
        return so_far

    def write(self, offset: int, data: bytes) -> None:
        if self.files.room is not None:
            self.files.spend(len(data))
        while data:
            within = offset % self.size
            path = self.paths.get(offset - within) or self.allocate(offset - within)
            written = write_at(self.files.descriptor(path), data[: self.size - within], within)
            offset, data = offset + written, data[written:]

    def truncate(self, offset: int) -> None:
        """Everything from `offset` on becomes zeros, and later files go. No file is ever of another size."""
        for start in [start for start in reversed(self.paths) if start > offset]:
            self.delete(start)
        if path := self.paths.get(self.start_of(offset)):
            within = offset % self.size
            left = written_length(path, within) - within
            if left > 0 and path.stat().st_nlink > 1:  # a checkpoint links to these bytes, and keeps them
                copy_sparse(path, scratch := path.with_suffix(".tmp"))
                self.files.close(path)
                scratch.replace(path)
            while left > 0:
                zeros = bytes(min(left, 1 << 18))
                write_at(self.files.descriptor(path), zeros, within + left - len(zeros))
                left -= len(zeros)

    def delete(self, start: int) -> None:
        path = self.paths.pop(start)
        self.files.close(path)
        path.unlink(missing_ok=True)

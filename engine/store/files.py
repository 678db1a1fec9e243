"""File access for stores: few open descriptors, fixed-size segments, and writes that cannot tear."""

import io
import os
from collections import OrderedDict
from pathlib import Path

MAX_OPEN = 48


class StartError(Exception):
    """Why a broker does not start. `cause` names the kind, `key` the setting, `hint` a way out."""

    def __init__(self, cause: str, message: str, key: str = "", hint: str = "") -> None:
        super().__init__(message)
        self.cause, self.message, self.key, self.hint = cause, message, key, hint


def write_atomically(path: Path, data: bytes, *, sync: bool = False) -> None:
    """Write, then rename: a crash leaves the old file or the new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(path.name + ".tmp")
    with scratch.open("wb") as file:
        file.write(data)
        if sync:
            file.flush()
            os.fsync(file.fileno())
    scratch.replace(path)


class OpenFiles:
    """The most recently used files, shared by all stores, so that thousands of queues need few descriptors."""

    def __init__(self) -> None:
        self._files: OrderedDict[Path, io.FileIO] = OrderedDict()

    def at(self, path: Path, position: int) -> io.FileIO:
        file = self._files.get(path)
        if file is None:
            if len(self._files) >= MAX_OPEN:
                self._files.popitem(last=False)[1].close()
            file = self._files[path] = io.FileIO(path, "r+")
        else:
            self._files.move_to_end(path)
        file.seek(position)
        return file

    def close(self, under: Path) -> None:
        for path in [path for path in self._files if path.is_relative_to(under)]:
            self._files.pop(path).close()


class Segments:
    """A long run of bytes, cut into sparse files of one size, each named for its first offset."""

    def __init__(self, folder: Path, size: int, files: OpenFiles) -> None:
        self.folder = folder
        self.size = size
        self._files = files
        names = [path.name for path in folder.iterdir()] if folder.is_dir() else []
        starts = sorted(int(name) for name in names if len(name) == 20 and name.isascii() and name.isdigit())
        self.paths = {start: folder / f"{start:020d}" for start in starts}

    @property
    def first(self) -> int:
        return next(iter(self.paths), 0)

    def start_of(self, offset: int) -> int:
        return offset - offset % self.size

    def misfit(self) -> tuple[Path, int] | None:
        """A file of another size, with that size. An empty one was cut short while being made, and goes."""
        for start, path in list(self.paths.items()):
            size = path.stat().st_size
            if size == 0:
                self.delete(start)
            elif size != self.size:
                return path, size
        return None

    def allocate(self, start: int) -> Path:
        if start not in self.paths:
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
            return self._files.at(path, within).read(size) if path else b""
        except FileNotFoundError:
            return b""

    def write(self, offset: int, data: bytes) -> None:
        while data:
            within = offset % self.size
            path = self.paths.get(offset - within) or self.allocate(offset - within)
            written = self._files.at(path, within).write(data[: self.size - within])
            offset, data = offset + written, data[written:]

    def truncate(self, offset: int) -> None:
        """Everything from `offset` on becomes zeros, and later files go."""
        for start in [start for start in self.paths if start > offset]:
            self.delete(start)
        if path := self.paths.get(self.start_of(offset)):
            file = self._files.at(path, 0)
            file.truncate(offset % self.size)
            file.truncate(self.size)

    def delete(self, start: int) -> None:
        path = self.paths.pop(start)
        self._files.close(path)
        path.unlink(missing_ok=True)

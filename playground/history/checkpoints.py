"""The home's checkpoints/ folder: whole states of the playground, which share whatever they have in common.

NAME.json lists a state's files. Small ones are cut into blocks/, each named by its hash. Segments and consume queues
only grow, so a hard link in files/ and a length stand for them. A checkpoint's cost does not grow with the commitlog.
"""

import hashlib
import itertools
import os
import re
import time
from collections.abc import Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec
from msgspec import Struct

from engine.cluster.image import Image, ImageFile
from engine.home.replacing import Links
from engine.store.files import write_atomically
from playground.history.summary import Summary
from playground.session.visitors import disk_used
from playground.text.problems import Problem
from playground.text.words import t

FORMAT = 1
BLOCK = 64 << 10
BEFORE_LOAD, BEFORE_REWIND = "before-load", "before-rewind"
KEPT = re.compile(rf"({BEFORE_LOAD}|{BEFORE_REWIND})-([0-9]{{1,18}})")
OF_A_MARK = re.compile(r"[0-9a-f]{16}")
MOST_BYTES = 2 << 30  # beyond what the live stores take anyway
MOST_OF_MARKS, MOST_KEPT = 200, 30  # of the kept states, so many of each kind
LATEST_MARKS = 5  # these stay, whatever they cost
_PART = re.compile(r"[0-9a-f-]+")


class State(NamedTuple):
    image: Image
    links: Links


class _File(Struct, array_like=True):
    size: int | None
    blocks: list[str]
    link: str = ""
    length: int = 0


class _Head(Struct):
    format: int
    summary: Summary


class _Listing(_Head):
    links: Links
    files: dict[str, _File]


def number_of(kept: str) -> int:
    return int(kept.rpartition("-")[2])


class Checkpoints:
    """One is taken before each mark. Those that a load or a rewind keeps of the present have names of their own."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._blocks, self._files = folder / "blocks", folder / "files"

    def path_of(self, name: str) -> Path:
        return self.folder / f"{name}.json"

    def of_marks(self) -> list[str]:
        """Oldest first."""
        return sorted(path.stem for path in self.folder.glob("*.json") if OF_A_MARK.fullmatch(path.stem))

    def kept(self, kind: str = "") -> list[str]:
        """Within a kind, oldest first."""
        return sorted((p.stem for p in self.folder.glob(f"{kind}*.json") if KEPT.fullmatch(p.stem)), key=number_of)

    # Writing

    def write(self, state: State, name: str = "", summary: Summary | None = None) -> str:
        """It appears whole, or not at all. Returns its name."""
        self.folder.mkdir(mode=0o700, exist_ok=True)  # it holds secret keys
        self._blocks.mkdir(exist_ok=True)
        self._files.mkdir(exist_ok=True)
        files = {path: self._store(content) for path, content in state.image.items()}
        listing = msgspec.json.encode(_Listing(FORMAT, summary or Summary(), state.links, files))
        names = (f"{moment:016x}" for moment in itertools.count(time.time_ns()))
        name = name or next(name for name in names if not self.path_of(name).exists())
        write_atomically(self.path_of(name), listing)
        return name

    def _store(self, content: ImageFile) -> _File:
        if content.source is not None:
            with suppress(OSError):  # not every file system has hard links
                return _File(content.size, [], self._link(content.source), content.length)
        blocks = (chunk[at : at + BLOCK] for chunk in content.chunks() for at in range(0, len(chunk), BLOCK))
        return _File(content.size, list(map(self._block, blocks)))

    def _link(self, source: Path) -> str:
        """In a home that was copied, a name may belong to a file that now has another inode."""
        status = source.stat()
        for attempt in itertools.count():
            name = f"{status.st_ino}-{attempt}"
            try:  # by a plain string, as a thousand queues come here before every command
                if os.path.samestat(os.lstat(f"{self._files}{os.sep}{name}"), status):
                    break
            except FileNotFoundError:
                os.link(source.resolve() if source.is_symlink() else source, f"{self._files}{os.sep}{name}")
                break
        return name

    def _block(self, data: bytes) -> str:
        path = self._blocks / _hash(data)
        if not path.exists() or path.read_bytes() != data:
            path.write_bytes(data)
        return path.name

    # Reading

    def summary_of(self, name: str) -> Summary:
        return self._listing(name).summary

    def size_of(self, name: str) -> int:
        return sum(
            file.length if file.link else file.size or 0
            for file in self._listing(name).files.values()
            if file.link or file.blocks
        )

    def read(self, name: str) -> State:
        """Raises Problem, also for damage that shows only as the files are read."""
        listing, image = self._listing(name), {}
        for path, file in listing.files.items():
            source = self._files / file.link
            if not all(map(_PART.fullmatch, filter(None, [file.link, *file.blocks]))):
                raise Problem(t("saves.checkpoint_damaged", name=name, detail=path))
            if not file.link:
                image[path] = ImageFile(file.size, partial(self._read_blocks, name, path, file.blocks))
            elif source.is_file() and source.stat().st_size >= file.length:
                image[path] = ImageFile.head_of(source, file.length, file.size or 0)
            else:
                raise Problem(t("saves.checkpoint_damaged", name=name, detail=path))
        return State(image, listing.links)

    def _read_blocks(self, name: str, path: str, blocks: list[str]) -> Iterator[bytes]:
        for block in blocks:
            if not (self._blocks / block).is_file() or _hash(data := (self._blocks / block).read_bytes()) != block:
                raise Problem(t("saves.checkpoint_damaged", name=name, detail=path))
            yield data

    def _listing(self, name: str) -> _Listing:
        try:
            data = self.path_of(name).read_bytes()
            if (version := msgspec.json.decode(data, type=_Head).format) > FORMAT:
                raise Problem(t("saves.newer", file=name, version=version))
            return msgspec.json.decode(data, type=_Listing)
        except (OSError, ValueError) as error:
            raise Problem(t("saves.checkpoint_damaged", name=name, detail=str(error))) from None

    # Dropping

    def make_room(self, spare: Collection[str], most_bytes: int) -> list[str]:
        """Returns what it dropped: those of old marks first, and what a load kept last. The newest of each stay."""
        marks = self.of_marks()
        rewinds, loads = ([n for n in self.kept(kind)[:-1] if n not in spare] for kind in (BEFORE_REWIND, BEFORE_LOAD))
        dropped = marks[: -MOST_OF_MARKS * 3 // 4] if len(marks) > MOST_OF_MARKS else []
        dropped += [*rewinds[: 1 - MOST_KEPT], *loads[: 1 - MOST_KEPT]]
        self.drop(dropped)
        for names in (marks[:-LATEST_MARKS], rewinds, loads):
            names = [name for name in names if name not in dropped]
            while names and self._bytes_taken() > most_bytes:
                count = 1 if KEPT.fullmatch(names[0]) else len(names) // 2 + 1
                self.drop(names[:count])
                dropped, names = dropped + names[:count], names[count:]
        return dropped

    def _bytes_taken(self) -> int:
        return disk_used(self.folder, shared=False)

    def drop(self, names: Collection[str]) -> None:
        if not names:
            return
        for name in names:
            self.path_of(name).unlink(missing_ok=True)
        in_use: set[str] = set()
        for name in (*self.of_marks(), *self.kept()):
            with suppress(Problem):
                in_use.update(part for file in self._listing(name).files.values() for part in (file.link, *file.blocks))
        for path in (*self._blocks.iterdir(), *self._files.iterdir()):
            if path.name not in in_use:
                path.unlink()


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]

"""The .mqsave file: a zip of an image's files, with a save.json that lists them.

It may come from anyone. Only the names that `names.belongs` allows are read, always as plain files.
"""

import hashlib
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec import Struct

from engine.cluster.image import CHUNK, ImageFile
from engine.home.folder import PLAN
from engine.home.names import SEGMENT, belongs
from engine.home.replacing import Links
from engine.protocol.errors import Malformed
from engine.store.store import MANIFEST, StoreManifest
from playground.history import journal
from playground.history.checkpoints import State
from playground.history.summary import Summary
from playground.text.problems import Problem
from playground.text.words import t

SUFFIX = ".mqsave"
FORMAT = 2
CONTENTS = "save.json"
MOST_BYTES = 2 << 30  # unpacked, without the unwritten parts of segments
MOST_BYTES_BESIDE_LOGS = 128 << 20
MOST_FILES = 50_000
LARGEST_SEGMENT = 1 << 31
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, RuntimeError, OverflowError)


class Contents(Struct):
    format: int
    summary: Summary
    files: dict[str, int]  # with the size that each has on disk
    links: dict[str, str] = {}  # the conf files that were symbolic links, each with a hash of its target


def is_archive(path: Path) -> bool:
    """By its content too, since a save may have been renamed."""
    with path.open("rb") as file:
        return path.suffix == SUFFIX or file.read(4) == b"PK\3\4"


def _require_small(path: Path, lengths: dict[str, int], limit: int) -> None:
    beside_logs = sum(length for name, length in lengths.items() if not SEGMENT.fullmatch(name))
    for total, most in ((sum(lengths.values()), limit), (beside_logs, MOST_BYTES_BESIDE_LOGS)):
        if total > most:
            raise Problem(t("saves.too_large", file=path.name, size=total, limit=most))
    if len(lengths) > MOST_FILES:
        raise Problem(t("saves.too_many_files", file=path.name, limit=MOST_FILES))


def _hashed(target: str) -> str:
    """Enough to know the link again, and no path for a stranger to read."""
    return hashlib.sha256(os.fsencode(target)).hexdigest()[:16]


def _require_whole_logs(archive: zipfile.ZipFile, sizes: dict[str, int]) -> None:
    """A store that was open has recorded where its commitlog ends. Every byte up to there must be here."""
    for name in sizes:
        if name.endswith(f"/{MANIFEST}"):
            try:
                manifest = msgspec.json.decode(b"".join(_chunks(archive, name)), type=StoreManifest)
            except ValueError:
                continue  # the store says so when it is opened
            folder = f"{name.removesuffix(MANIFEST)}{manifest.log_folder}/"
            starts = sorted(int(other.removeprefix(folder)) for other in sizes if other.startswith(folder))
            reached = starts[0] if starts else 0
            for start in starts:
                reached += archive.getinfo(f"{folder}{start:020d}").file_size if start == reached else 0
            if manifest.log_checksum is None and reached < manifest.end:
                raise Malformed(f"{folder} breaks off at {reached:,} of {manifest.end:,} bytes")


def write(path: Path, state: State, summary: Summary) -> None:
    """The file appears whole, or not at all."""
    image = {name: piece for name, piece in state.image.items() if belongs(name) or name == journal.FILE_NAME}
    sizes = {name: piece.size or len(piece.read()) for name, piece in image.items()}
    contents = Contents(FORMAT, summary, sizes, {name: _hashed(target) for name, target in state.links.items()})
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = path.with_name(f".{path.name}.tmp")
    try:
        with scratch.open("wb") as file:
            with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
                archive.writestr(CONTENTS, msgspec.json.encode(contents))
                for name, piece in image.items():
                    with archive.open(name, "w", force_zip64=contents.files[name] > 1 << 30) as member:
                        for chunk in piece.chunks():
                            member.write(chunk)
                _require_small(path, {info.filename: info.file_size for info in archive.infolist()}, MOST_BYTES)
            file.flush()
            with zipfile.ZipFile(scratch) as written:
                _require_whole_logs(written, sizes)
            os.fsync(file.fileno())
        scratch.replace(path)
    finally:
        with suppress(OSError):
            scratch.unlink()


@contextmanager
def _opened(path: Path, limit: int) -> Iterator[tuple[zipfile.ZipFile, Contents]]:
    if not path.is_file():
        raise Problem(t("saves.not_a_save", file=path.name))
    _require_small(path, {f"store/any/commitlog/{0:020d}": path.stat().st_size}, limit)
    try:
        with zipfile.ZipFile(path) as archive:
            if CONTENTS not in archive.namelist():
                raise Problem(t("saves.not_a_save", file=path.name))
            _require_small(path, {info.filename: info.file_size for info in archive.infolist()}, limit)
            if any(info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for info in archive.infolist()):
                raise Malformed("it is compressed in an unknown way")
            plain = msgspec.json.decode(b"".join(_chunks(archive, CONTENTS)), type=dict)
            if isinstance(version := plain.get("format"), int) and version > FORMAT:
                raise Problem(t("saves.newer", file=path.name, version=version))
            yield archive, msgspec.convert(plain, Contents)
    except _UNREADABLE as error:
        raise Problem(t("saves.damaged", file=path.name, detail=str(error))) from None


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as member:
        while chunk := member.read(CHUNK):
            yield chunk


def summary_of(path: Path) -> Summary:
    with _opened(path, MOST_BYTES) as (_, contents):
        return contents.summary


@contextmanager
def reading(path: Path, limit: int = MOST_BYTES, links: Links | None = None) -> Iterator[State]:
    """Raises Problem, also for damage that shows only as the pieces are read. Of `links`, it has those that it had."""
    with _opened(path, limit) as (archive, contents):
        for name in archive.namelist():
            if name != CONTENTS and not (name in contents.files and (belongs(name) or name == journal.FILE_NAME)):
                raise Malformed(f"{name[:200]!r} is no part of a playground")
        if PLAN not in contents.files:
            raise Malformed(f"{PLAN} is missing")
        for name, size in contents.files.items():
            length = archive.getinfo(name).file_size
            if name == CONTENTS or not length <= size <= (LARGEST_SEGMENT if SEGMENT.fullmatch(name) else length):
                raise Malformed(f"{name} is not of the size that is listed")
        _require_whole_logs(archive, contents.files)
        image = {name: ImageFile(size, partial(_chunks, archive, name)) for name, size in contents.files.items()}
        yield State(image, {name: to for name, to in (links or {}).items() if contents.links.get(name) == _hashed(to)})

"""Finding tracks and labs: the shipped ones, those in the folders that $MQPLAY_LABS names, and any other by path."""

import os
import re
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from playground.history.shipped import SAVES
from playground.labs.format import FILE_NAME, MANIFEST, TRACKS, Lab, Track, TrackFile, in_file, read_lab, read_toml
from playground.text.problems import Problem, unknown, unreadable
from playground.text.words import listed, t

LARGEST_FILE = 256 << 10
MOST_FILES = 24
FOLDERS_VARIABLE = "MQPLAY_LABS"
TRACK_FILES = "*.track.toml"


@dataclass
class LabCollection:
    """One damaged lab does not hide the others."""

    labs: list[Lab] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    tracks: list[Track] = field(default_factory=list)


def _text(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        raise in_file(path.name, t("labs.errors.not_plain"))
    with path.open("rb") as file:
        data = file.read(LARGEST_FILE + 1)
    if len(data) > LARGEST_FILE:
        raise in_file(path.name, t("labs.errors.too_large", limit=LARGEST_FILE))
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise in_file(path.name, t("labs.errors.not_utf8")) from None


def load(folder: Path) -> Lab:
    try:
        paths = sorted(path for path in folder.iterdir() if FILE_NAME.fullmatch(path.name))
        if len(paths) > MOST_FILES:
            raise Problem(t("labs.errors.too_many_files", limit=MOST_FILES))
        real = folder.resolve()
        files, is_shipped = {path.name: _text(path) for path in paths}, real.parent == SAVES.resolve()
        return read_lab(real.name, files, shipped=is_shipped, source="" if is_shipped else str(real))
    except OSError as error:
        raise unreadable(error.filename or folder, error) from None
    except Problem as problem:
        raise in_file(str(folder), problem) from None


def is_folder(word: str) -> bool:
    try:
        return bool(word) and Path(word).expanduser().is_dir()
    except (OSError, ValueError, RuntimeError):
        return False


def is_lab(folder: Path) -> bool:
    return os.path.lexists(folder / MANIFEST)


def labs_in(folder: Path) -> LabCollection:
    """The lab that a folder is, or the labs that it holds."""
    collection = LabCollection()
    for path in [folder] if is_lab(folder) else sorted(manifest.parent for manifest in folder.glob(f"*/{MANIFEST}")):
        try:
            collection.labs.append(load(path))
        except Problem as problem:
            collection.problems.append(str(problem))
    if not collection.labs and not collection.problems:
        collection.problems.append(t("labs.errors.none_here", path=str(folder)))
    collection.labs.sort(key=lambda lab: (lab.manifest.number is None, lab.manifest.number))
    return collection


@cache
def shipped() -> LabCollection:
    return labs_in(SAVES)


def _named_folders() -> list[Path]:
    return [Path(folder).expanduser() for folder in os.environ.get(FOLDERS_VARIABLE, "").split(os.pathsep) if folder]


def _track_files() -> list[Path]:
    return [path for folder in _named_folders() for path in sorted(folder.glob(TRACK_FILES))]


def library() -> LabCollection:
    whole = LabCollection([*shipped().labs], [*shipped().problems])
    for folder in _named_folders():
        collection = labs_in(folder)
        if is_lab(folder) or any(folder.glob(f"*/{MANIFEST}")) or not any(folder.glob(TRACK_FILES)):
            whole.problems += collection.problems  # a folder may hold tracks alone
        for lab in collection.labs:
            if any(lab.name == other.name for other in whole.labs):
                whole.problems.append(f"{folder}: {t('labs.errors.name_taken', name=lab.name)}")
            else:
                whole.labs.append(lab)
    return whole


def find(word: str, *, paths: bool = True) -> Lab:
    """By name, by a shipped lab's number, or by path."""
    if re.fullmatch(r"[\w-]{1,64}", word) and is_lab(SAVES / word):
        return load(SAVES / word)  # without reading the others: resuming a lab is on the way to the first frame
    labs = library().labs
    for lab in labs:
        if word in (lab.name, lab.source) or (lab.shipped and word == str(lab.manifest.number)):
            return lab
    if paths and is_folder(word):
        return load(Path(word).expanduser())
    raise unknown("labs.errors.no_such_lab", word, [lab.name for lab in labs])


def track(word: str) -> Track:
    """A shipped track's name, that of a NAME.track.toml in the library's folders, or a path. Raises Problem."""
    if word in TRACKS:
        return Track(word, [lab for lab in library().labs if word in lab.manifest.tracks], word)
    named = (path for path in _track_files() if path.name == TRACK_FILES.replace("*", word))
    try:
        path = next(named, Path(word)).expanduser().resolve(strict=True)
    except (OSError, ValueError, RuntimeError):
        raise unknown("labs.errors.no_such_track", word, TRACKS, choices=", ".join(TRACKS)) from None
    try:
        file = read_toml(path.name, _text(path), TrackFile)
    except OSError as error:
        raise unreadable(path, error) from None
    labs: list[Lab] = []
    for entry in map(str, file.labs):
        try:
            beside = path.parent / entry
            lab = load(beside) if entry and is_lab(beside) else find(entry, paths=False)
        except Problem as problem:
            raise in_file(path.name, problem) from None
        if any(lab.name == other.name for other in labs):
            raise in_file(path.name, t("labs.errors.twice_on_track", name=lab.name))
        labs.append(lab)
    return Track(file.name.strip() or path.name.removesuffix(".toml").removesuffix(".track"), labs, str(path))


def on_track(track: Track, word: str, *, paths: bool) -> Lab:
    names = [lab.name for lab in track.labs]
    if (name := word if word in names else find(word, paths=paths).name) not in names:
        raise Problem(t("labs.errors.not_on_track", name=name, track=track.title, labs=listed(names)))
    return track.labs[names.index(name)]


def with_tracks(own_track: str = "") -> LabCollection:
    """The library, with the shipped tracks, those in its folders and one more, and any labs that only they bring."""
    whole = library()
    files = [str(path.resolve()) for path in _track_files()]
    for word in dict.fromkeys([*TRACKS, *files, *[own_track] * os.path.isfile(own_track)]):  # noqa: PTH113
        try:
            whole.tracks.append(track(word))
        except Problem as problem:
            whole.problems.append(str(problem))
    for lab in (lab for one in whole.tracks for lab in one.labs):
        if all(lab.name != other.name for other in whole.labs):
            whole.labs.append(lab)
    return whole


def after(lab: Lab, followed: Track | None = None) -> Lab | None:
    """On the track, if the lab is on it, and otherwise in the library."""
    for labs in (followed.labs if followed else [], library().labs):
        names = [other.name for other in labs]
        if lab.name in names:
            return next(iter(labs[names.index(lab.name) + 1 :]), None)
    return None

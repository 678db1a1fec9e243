"""All that can be loaded by name: a home's saves/ folder, its kept states, and the shipped saves."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from engine.home.folder import Home
from engine.runtime.loading import on_first_use
from playground.history import shipped
from playground.history.checkpoints import BEFORE_REWIND, KEPT, Checkpoints
from playground.history.summary import Summary
from playground.session.visitors import is_visitor
from playground.text.problems import Problem, unknown
from playground.text.words import has, t

with on_first_use():
    from playground.history import archive

FOLDER = "saves"
SCRIPT = ".mqp"
SHIPPED = "shipped/"
_NAME = re.compile(r"\w[\w. -]{0,63}")
_DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?")  # not files, on Windows


class Listed(NamedTuple):
    name: str
    path: Path
    shipped: bool
    summary: Summary
    problem: str = ""
    size: int = 0


def checked_name(text: str) -> str:
    name = text.removesuffix(archive.SUFFIX).removesuffix(SCRIPT)
    if not _NAME.fullmatch(name) or _DEVICES.fullmatch(name):
        raise Problem(t("saves.bad_name", word=text))
    return name


def path_of(home: Path, name: str, suffix: str = "") -> Path:
    return home / FOLDER / f"{name}{suffix or archive.SUFFIX}"


def is_kept(path: Path) -> bool:
    return path.suffix == ".json" and bool(KEPT.fullmatch(path.stem)) and (path.parent / "blocks").is_dir()


def _newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(filter(Path.is_file, paths), key=lambda path: (-path.stat().st_mtime_ns, path.name))


class Library:
    def __init__(self, home: Path, checkpoints: Checkpoints | None = None) -> None:
        """In a temporary home, the saves are those of the person's own home and the kept states are not."""
        self.checkpoints = checkpoints = checkpoints or Checkpoints(Home(home).checkpoints)
        self.own = _newest_first(p for p in (home / FOLDER).glob("[!.]*") if p.suffix in (archive.SUFFIX, SCRIPT))
        self.kept = _newest_first(map(checkpoints.path_of, checkpoints.kept()))
        self.shipped = {name: shipped.SAVES / name / shipped.SETUP for name in shipped.save_names()}
        # Where two answer to one name, the later one here has it. The other still has its longer name.
        self._known = {path.stem: path for path in self.own if path.suffix == SCRIPT} | self.shipped
        self._known |= {f"{SHIPPED}{name}": path for name, path in self.shipped.items()}
        self._known |= {name: path for path in self.own for name in (path.name, _short_name(path))}
        self._known |= {path.stem: path for path in self.kept}
        if rewinds := checkpoints.kept(BEFORE_REWIND):
            self._known[BEFORE_REWIND] = checkpoints.path_of(rewinds[-1])

    def find_own(self, text: str) -> Path:
        known = {name: path for name, path in self._known.items() if path in self.own or path in self.kept}
        if text not in known:
            raise unknown("saves.unknown", text, known)
        return known[text]

    def find(self, text: str) -> Path:
        """One of the home's own, a kept state, a shipped one, or, except for a visitor, a file anywhere."""
        if text in self._known:
            return self._known[text]
        with suppress(OSError, RuntimeError, ValueError):  # no path at all
            if not is_visitor() and (path := Path(text).expanduser()).is_file():
                return path
        raise unknown("saves.unknown", text, [name for name in self._known if not name.startswith(SHIPPED)])

    def listing(self, titles: Mapping[str, str]) -> list[Listed]:
        """The home's own and the kept states, newest first, and then the shipped ones."""
        others = [name for name in self.shipped if name not in titles]
        notes = {name: t(key) if has(key := f"saves.about.{name}") else "" for name in others} | dict(titles)
        listed = list(map(self._listed, [*self.own, *self.kept]))
        for name, note in notes.items():
            path = shipped.SAVES / name / shipped.SETUP
            listed.append(Listed(name if self._known.get(name) == path else SHIPPED + name, path, True, Summary(note)))
        return listed

    def _listed(self, path: Path) -> Listed:
        name = _short_name(path) if self._known[_short_name(path)] == path else path.name
        try:
            if is_kept(path):
                return Listed(name, path, False, self.checkpoints.summary_of(name), size=self.checkpoints.size_of(name))
            status = path.stat()
            summary = Summary(saved_at=int(status.st_mtime)) if path.suffix == SCRIPT else archive.summary_of(path)
            return Listed(name, path, False, summary, size=status.st_size)
        except (Problem, OSError) as error:
            return Listed(name, path, False, Summary(), str(error))


def _short_name(path: Path) -> str:
    return path.name if path.suffix == SCRIPT else path.stem

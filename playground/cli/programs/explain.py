"""mqplay explain FILE... | -"""

import argparse
import os
import sys
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO

from playground.explaining.answer import Diagnosis, answer
from playground.explaining.matching import Match, scan
from playground.explaining.questions import about_text, about_words
from playground.explaining.reading import MAX_BYTES, Log
from playground.text.printing import print_json
from playground.text.problems import Problem, unreadable
from playground.text.words import plain, t

MAX_LOGS = 200
_STYLES = {"error": "bold red", "title": "bold", "label": "dim", "cause": "bold", "lab": "cyan"}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", default=["-"], metavar="FILE", help=t("cli.explain.files"))
    parser.add_argument("--json", action="store_true", help=t("cli.explain.json"))


def main(options: argparse.Namespace) -> int:
    found = answer(_typed(options.files) or _of_files(options.files), "mqplay lab")
    if options.json:
        print_json(found.data)
    else:
        _print(found)
    return 0


def _typed(words: list[str]) -> list[Match]:
    """The error itself, given in place of a file."""
    if any(word == "-" or os.path.lexists(word) for word in words):
        return []
    text = " ".join(words)
    looks_like_path = len(words) == 1 and " " not in text and any(mark in text for mark in "./\\")
    return [] if looks_like_path else about_text(text)


def _of_files(names: list[str]) -> list[Match]:
    paths = list(dict.fromkeys(path for name in names for path in _logs(name)))
    merged: dict[str, Match] = {}
    for path in paths:
        for match in _of_path(path, is_alone=len(paths) == 1):
            match.file = path if len(paths) > 1 else None
            if merged.setdefault(match.entry.id, match) is not match:
                merged[match.entry.id].count += match.count
    return sorted(merged.values(), key=lambda match: match.entry.harmless)


def _logs(name: str) -> Iterator[str]:
    if name == "-" or not os.path.isdir(name):  # noqa: PTH112 (Path.is_dir raises for a name that is too long)
        yield name
        return
    inside = (path for pattern in ("*", "*/*") for path in sorted(Path(name).glob(pattern)))
    logs = list(islice((path for path in inside if path.suffix in (".log", ".out") and path.is_file()), MAX_LOGS + 1))
    if not logs or len(logs) > MAX_LOGS:
        raise Problem(t("explaining.too_many" if logs else "explaining.no_logs", path=name, limit=MAX_LOGS))
    yield from map(str, logs)


def _of_path(path: str, *, is_alone: bool) -> list[Match]:
    try:
        if path != "-":
            with Path(path).open("rb") as file:
                return _of_stream(file, path, is_alone=is_alone)
        if sys.stdin.isatty():
            _note(t("explaining.paste"))
        return _of_stream(sys.stdin.buffer, t("explaining.standard_input"), is_alone=is_alone)
    except OSError as error:
        raise unreadable(path[:200], error) from None


def _of_stream(file: IO[bytes], name: str, *, is_alone: bool) -> list[Match]:
    log = Log(file, name)
    blocks = log.blocks()
    first = next(blocks, "")
    matches = scan(chain([first], blocks))
    if log.skipped_start or log.skipped_end:
        _note(t("explaining.only_end" if log.skipped_start else "explaining.only_start", name=name, limit=MAX_BYTES))
    for match in matches if log.skipped_start else ():
        match.line = None
    if matches or not is_alone:
        return matches
    if log.is_binary:
        raise Problem(t("explaining.binary", name=name))
    if not first.strip():
        _note(t("explaining.empty", name=name))
    return about_words(first, is_question=False)


def _note(text: str) -> None:
    print(plain(text), file=sys.stderr)


def _print(found: Diagnosis) -> None:
    if not sys.stdout.isatty():
        return print(found.text)
    from rich.console import Console
    from rich.text import Text

    from playground.text.wrapping import wrap  # it breaks Chinese where Rich would not

    console = Console(soft_wrap=True)
    for role, lead, text, _ in found.lines:
        rows = wrap(text, min(console.width, 120) - len(lead))
        console.print(Text(lead + f"\n{' ' * len(lead)}".join(rows), _STYLES.get(role, "")))

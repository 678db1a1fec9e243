"""Scripts (.mqp): a command on each line. All of it is parsed before any of it runs."""

import codecs
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

from engine.conf.document import encoding_of
from playground.language.catalogue import Call
from playground.language.parser import parse
from playground.text.problems import Problem, unreadable
from playground.text.words import t

MAX_BYTES = 16 << 20


class ScriptLine(NamedTuple):
    line: int
    call: Call


def read_script(file: BinaryIO) -> str:
    data = file.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise Problem(t("errors.script_too_large", limit=MAX_BYTES))
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    if b"\0" in data:
        raise Problem(t("errors.script_binary"))
    return data.decode(encoding_of(data)).removeprefix("\ufeff")


def load_script(path: Path) -> list[ScriptLine]:
    try:
        with path.open("rb") as file:
            return parse_script(read_script(file))
    except OSError as error:
        raise unreadable(path, error) from None


def load_file_or_input(word: str) -> list[ScriptLine]:
    """`-` is standard input."""
    return parse_script(read_script(sys.stdin.buffer)) if word == "-" else load_script(Path(word))


def parse_script(text: str) -> list[ScriptLine]:
    return list(_steps(text))


def _steps(text: str) -> Iterator[ScriptLine]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        try:
            if call := parse(line):
                yield ScriptLine(number, call)
        except Problem as problem:
            raise Problem(t("errors.at_line", line=number, problem=str(problem))) from None

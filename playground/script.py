"""Scripts (.mqp): a command on each line. All of it is parsed before any of it runs."""

import codecs
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple, TextIO

from engine.conf.document import encoding_of
from playground.commands.catalogue import Call
from playground.commands.parser import parse
from playground.printing import print_json
from playground.problems import Problem
from playground.session import Outcome, Session
from playground.words import plain, plain_lines, t

MAX_BYTES = 16 << 20


class Step(NamedTuple):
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


def load_script(path: Path) -> list[Step]:
    try:
        with path.open("rb") as file:
            return parse_script(read_script(file))
    except OSError as error:
        raise Problem(t("errors.unreadable", path=str(path), reason=error.strerror)) from None


def parse_script(text: str) -> list[Step]:
    return list(_steps(text))


def _steps(text: str) -> Iterator[Step]:
    for number, line in enumerate(re.split(r"\r\n|\r|\n", text), 1):
        try:
            if call := parse(line):
                yield Step(number, call)
        except Problem as problem:
            raise Problem(t("errors.at_line", line=number, problem=str(problem))) from None


def _record(line: int, outcome: Outcome) -> dict[str, object]:
    record: dict[str, object] = {"line": line, "command": outcome.call.text}
    if outcome.error is not None:
        record["error"] = {"code": outcome.error.code, "message": outcome.error.message}
    elif outcome.result is not None:
        record["result"] = outcome.result.data
    return record


def error_text(outcome: Outcome) -> str:
    error = outcome.error
    if error is None:
        return ""
    return plain(error.message) if error.code == -1 else t("errors.refused", code=error.code, message=error.message)


async def run_script(session: Session, steps: list[Step], out: TextIO, err: TextIO, *, json_lines: bool) -> int:
    """Returns the exit status. Only a failed `expect` ends a script early."""
    for line, call in steps:
        outcome = await session.execute(call)
        if json_lines:
            print_json(_record(line, outcome), out, indent=None)
        else:
            print(f"> {plain(call.text)}", file=out)
            if outcome.result and outcome.result.text:
                print(plain_lines(outcome.result.text), file=out)
            out.flush()
        if outcome.error is not None and (outcome.expectation_failed or not json_lines):
            print(t("errors.at_line", line=line, problem=error_text(outcome)), file=err, flush=True)
        if outcome.expectation_failed:
            return 1
    return 0

"""Running a script, and printing each line's outcome as text or as JSON."""

from typing import TextIO

from playground.commands.progress import showing_progress
from playground.language.script import ScriptLine
from playground.session.bulk import with_examinations
from playground.session.session import Outcome, Session
from playground.text.printing import print_json
from playground.text.words import plain, plain_lines, t


def _record(line: int, outcome: Outcome, notices: tuple[str, ...]) -> dict[str, object]:
    record: dict[str, object] = {"line": line, "command": outcome.call.text}
    if outcome.error is not None:
        record["error"] = {"code": outcome.error.code, "message": outcome.error.message}
    elif outcome.result is not None:
        record["result"] = outcome.result.data
    if notices:
        record["notices"] = notices
    return record


def error_text(outcome: Outcome) -> str:
    error = outcome.error
    if error is None:
        return ""
    return plain(error.message) if error.code == -1 else t("errors.refused", code=error.code, message=error.message)


async def run_script(session: Session, steps: list[ScriptLine], out: TextIO, err: TextIO, *, json_lines: bool) -> int:
    """Returns the exit status. Only a failed `expect` ends a script early."""
    for (line, _), (call, examine) in zip(steps, with_examinations(step.call for step in steps), strict=True):
        with showing_progress(session, err):
            outcome = await session.execute(call, examine=examine)
        notices = session.take_notices()
        if json_lines:
            print_json(_record(line, outcome, notices), out, indent=None)
        else:
            print(f"> {plain(call.text)}", file=out)
            if outcome.result and outcome.result.text:
                print(plain_lines(outcome.result.text), file=out)
            for notice in notices:
                print(f"⚠ {plain(notice)}", file=out)
            out.flush()
        if outcome.error is not None and (outcome.expectation_failed or not json_lines):
            print(t("errors.at_line", line=line, problem=error_text(outcome)), file=err, flush=True)
        if outcome.expectation_failed:
            return 1
    return 0

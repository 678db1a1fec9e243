"""Setting a session up, and running the app on it."""

import io
import sys
from collections.abc import Sequence

from rich.console import Console

from playground.commands.script import error_text
from playground.language.script import ScriptLine
from playground.session import garbage
from playground.session.ports import listening_if_possible
from playground.session.session import Session
from playground.text.words import t
from playground.ui.app import Mqplay

THREAD_TURN = 0.001  # keys are read, and frames written, by threads that would each wait 5 ms for a busy cluster


async def prepare(
    session: Session, steps: Sequence[ScriptLine] = (), *, greeting: str = "", tab: str = "cluster"
) -> Mqplay:
    """Runs a save's commands, and returns an app that will open on their outcome."""
    outcomes = await session.execute_all([step.call for step in steps])
    app = Mqplay(session, tab=tab)
    for (line, _), outcome in zip(steps, outcomes, strict=True):
        if outcome.error is not None:
            app.greetings.append((t("errors.at_line", line=line, problem=error_text(outcome)), "error"))
        elif outcome.call.command.words == ("why",):
            app.selection.topic = outcome.call.arguments["about"]
    keys = {action: app.key_for(action) for action in ("send", "why", "help")}
    app.greetings.append((greeting or t("ui.welcome", **keys), "result"))
    app.greetings += [(notice, "notice") for notice in session.take_notices()]
    return app


async def run_app(app: Mqplay) -> int:
    """Textual prints a traceback when a widget fails. That goes to a file instead."""
    app.error_console = Console(file=(printed := io.StringIO()), width=160)
    garbage.settle_for_a_screen()
    sys.setswitchinterval(THREAD_TURN)
    async with listening_if_possible(app.session):
        await app.run_async()
    if app.return_code:
        raise RuntimeError(t("ui.crashed")) from Exception(printed.getvalue())
    return 0

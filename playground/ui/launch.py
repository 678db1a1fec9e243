"""Setting a session up, and running the app on it."""

import io
import sys
from collections.abc import Sequence

from rich.console import Console

from playground import garbage
from playground.listening import listening_if_possible
from playground.script import Step, error_text
from playground.session import Session
from playground.ui.app import Mqplay
from playground.words import t

THREAD_TURN = 0.001  # keys are read, and frames written, by threads that would each wait 5 ms for a busy cluster


async def prepare(session: Session, steps: Sequence[Step] = (), *, greeting: str = "", tab: str = "cluster") -> Mqplay:
    """Runs a save's commands, and returns an app that will open on their outcome."""
    autosave, session.autosave = session.autosave, False
    outcomes = [(step.line, await session.execute(step.call)) for step in steps]
    session.autosave = autosave
    if steps and autosave:
        session.cluster.save()
    app = Mqplay(session, tab=tab)
    for line, outcome in outcomes:
        if outcome.error is not None:
            app.greetings.append((t("errors.at_line", line=line, problem=error_text(outcome)), "error"))
        elif outcome.call.command.words == ("why",):
            app.selection.topic = outcome.call.arguments["about"]
    app.greetings.append((greeting or t("ui.welcome"), "result"))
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


async def launch(session: Session, steps: Sequence[Step] = (), *, greeting: str = "") -> int:
    return await run_app(await prepare(session, steps, greeting=greeting))

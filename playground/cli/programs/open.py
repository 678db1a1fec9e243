"""mqplay, and mqplay open SAVE"""

import argparse
import tempfile
from contextlib import ExitStack
from pathlib import Path

from engine.home.folder import Home
from engine.runtime.loading import on_first_use
from playground.cli.options import add_appearance_options, add_version_option, apply_appearance
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened
from playground.history import library, shipped
from playground.history.timeline import Timeline
from playground.language.script import ScriptLine, load_script
from playground.session import garbage, visitors
from playground.session.homes import default_home
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t

with on_first_use():
    from playground.history import archive, saving

STARTER = "starter"


def configure(parser: argparse.ArgumentParser) -> None:
    add_version_option(parser)
    parser.add_argument("save", nargs="?", metavar="SAVE", help=t("cli.open.any_save"))
    add_appearance_options(parser)


def _find(save: str, home: Path) -> Path:
    if (path := Path(save)).is_file():
        return path
    return path / shipped.SETUP if (path / shipped.SETUP).is_file() else library.Library(home).find(save)


def _is_empty(home: Path) -> bool:
    return Home(home).is_new and not any(home.glob("conf/*.conf"))


def main(options: argparse.Namespace) -> int:
    """Without --home, a save opens in a home of its own. With it, what was there is kept."""
    home = options.home or default_home()
    path = _find(options.save, home) if options.save else None
    steps = None
    if path is None and _is_empty(home):
        steps = load_script(path := shipped.SAVES / STARTER / shipped.SETUP)
    elif path is not None and archive.is_archive(path):
        with archive.reading(path):
            pass  # most faults show here, before any home is touched
    elif path is not None and not library.is_kept(path):
        steps = load_script(path)
    if not visitors.has_screen():
        raise Problem(t("errors.no_terminal"))
    with ExitStack() as stack:
        scratch = options.save and not options.home
        place = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mqplay-"))) if scratch else home
        return run_until_signalled(_open(place, home, path, steps if _is_empty(place) else None, options))


async def _open(
    place: Path, home: Path, path: Path | None, steps: list[ScriptLine] | None, options: argparse.Namespace
) -> int:
    """`steps` are the script at `path`, when it can simply run in a new home."""
    version = options.rocketmq or (shipped.version_for(path) if steps else None)
    async with opened(place, wall_clock=True, rocketmq=version) as session:
        kept = await saving.load(session, path) if path is not None and steps is None else ""
        greeting = t("saves.kept", name=kept) if kept else t("saves.scratch") if place != home else ""
        return await _show(session, steps or [], greeting, home, options)


async def _show(
    session: Session, steps: list[ScriptLine], greeting: str, home: Path, options: argparse.Namespace
) -> int:
    with garbage.loading():
        from playground.ui.launch import prepare, run_app

    app = await prepare(session, steps, greeting=greeting)
    # Only now: a stranger's script saves into the temporary home, and the person does not.
    session.listener(Timeline).saves_home = home.absolute()
    apply_appearance(app, options)
    return await run_app(app)

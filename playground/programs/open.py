"""mqplay, and mqplay open SAVE"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from engine.cluster.home import Home
from playground import shipped
from playground.homes import default_home, opened, run_until_signalled
from playground.problems import Problem, unknown
from playground.script import Step, load_script
from playground.words import listed, t

STARTER = "starter"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("save", nargs="?", metavar="SAVE", help=t("cli.open.save", names=listed(shipped.save_names())))


def _steps_of(save: str) -> list[Step]:
    names = shipped.save_names()
    if save in names and not Path(save).is_file():
        return load_script(shipped.SAVES / save / shipped.SETUP)
    if not Path(save).exists():
        raise unknown("errors.unknown_save", save, names, names=listed(names))
    return load_script(Path(save) / shipped.SETUP if Path(save).is_dir() else Path(save))


def _is_empty(home: Path) -> bool:
    return Home(home).is_new and not any(home.glob("conf/*.conf"))


def main(options: argparse.Namespace) -> int:
    """A save opens in a home of its own, so that the person's playground is never written over."""
    steps = _steps_of(options.save) if options.save else []
    if options.save and options.home and not _is_empty(options.home):
        raise Problem(t("errors.home_in_use", path=str(options.home)))
    if not sys.stdin.isatty() or not sys.stdout.isatty():
        raise Problem(t("errors.no_terminal"))
    with ExitStack() as stack:
        scratch = options.save and not options.home
        home = (
            Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mqplay-")))
            if scratch
            else options.home or default_home()
        )
        if not options.save and _is_empty(home):
            steps = _steps_of(STARTER)
        return run_until_signalled(_open(home, steps, scratch=bool(scratch)))


async def _open(home: Path, steps: list[Step], *, scratch: bool) -> int:
    from playground.ui.launch import launch

    async with opened(home, wall_clock=True) as session:
        return await launch(session, steps, greeting=t("ui.scratch") if scratch else "")

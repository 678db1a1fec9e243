"""mqplay run SCRIPT"""

import argparse
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from engine.home.folder import Home
from playground.cli.options import add_version_option
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened
from playground.commands.script import run_script
from playground.history.shipped import version_for
from playground.language.script import ScriptLine, load_file_or_input
from playground.text.words import t


def configure(parser: argparse.ArgumentParser) -> None:
    add_version_option(parser)
    parser.add_argument("script", metavar="SCRIPT", help=t("cli.run.script"))
    parser.add_argument("--seed", type=int, metavar="N", help=t("cli.run.seed"))
    parser.add_argument("--json", action="store_true", help=t("cli.run.json"))


def main(options: argparse.Namespace) -> int:
    steps = load_file_or_input(options.script)
    with ExitStack() as stack:
        home = options.home or Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="mqplay-")))
        return run_until_signalled(_run(home, steps, options))


async def _run(home: Path, steps: list[ScriptLine], options: argparse.Namespace) -> int:
    version = options.rocketmq or (version_for(Path(options.script)) if Home(home).is_new else None)
    async with opened(home, seed=options.seed, rocketmq=version, autosave=options.home is not None) as session:
        status = await run_script(session, steps, sys.stdout, sys.stderr, json_lines=options.json)
        if options.home is None:  # it is about to be deleted, so its messages need no index
            session.flush()
            await session.cluster.abandon({})
        return status

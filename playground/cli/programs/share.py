"""mqplay share [NAME]"""

import argparse
from pathlib import Path

from engine.home.folder import PLAN
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened, result_text
from playground.language.catalogue import Call
from playground.language.parser import parse_words
from playground.session.homes import default_home
from playground.text.problems import Problem
from playground.text.words import plain_lines, t


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("name", nargs="?", metavar="NAME", help=t("params.share.name"))


def main(options: argparse.Namespace) -> int:
    home = options.home or default_home()
    call = parse_words("share", *[options.name] * (options.name is not None))
    if not (home / PLAN).is_file():
        raise Problem(t("share.no_playground", path=str(home)))
    print(plain_lines(run_until_signalled(_share(home, call))))
    return 0


async def _share(home: Path, call: Call) -> str:
    async with opened(home) as session:
        return await result_text(session, call)

"""mqplay script"""

import argparse

from playground.homes import default_home
from playground.problems import Problem
from playground.timeline.export import script_of
from playground.timeline.journal import Journal
from playground.words import t


def configure(parser: argparse.ArgumentParser) -> None:
    pass


def main(options: argparse.Namespace) -> int:
    home = options.home or default_home()
    if (journal := Journal.read(home)) is None:
        raise Problem(t("saves.no_journal", path=str(home)))
    print(script_of(journal), end="")
    return 0

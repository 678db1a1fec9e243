"""The `mqplay` command. Each subcommand is a module of playground.cli.programs, imported only when it is asked for."""

import argparse
import importlib
import io
import os
import sys
import threading
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from playground.session import garbage
from playground.text import words
from playground.text.problems import Problem, unknown
from playground.text.words import t

DEFAULT_PROGRAM = "open"
EXIT_USAGE, EXIT_INTERRUPTED = 2, 130


def program_names() -> list[str]:
    return sorted(path.stem for path in Path(__file__).with_name("programs").glob("[a-z]*.py"))


def common_options() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="mqplay", add_help=False, allow_abbrev=False)
    parser.add_argument("--home", type=Path, metavar="DIR", help=t("cli.home"))
    parser.add_argument("--lang", choices=words.LANGUAGES, help=t("cli.lang"))
    return parser


def _overview() -> str:
    programs = "\n".join(f"  {name:<10}{t(f'cli.{name}.summary')}" for name in program_names())
    return t("cli.overview") + "\n\n" + programs + "\n\n" + t("cli.more")


def run(arguments: Sequence[str]) -> int:
    words.set_language(words.system_language())
    common, rest = common_options().parse_known_args(arguments)
    words.set_language(common.lang or words.language())
    if rest[:1] in (["-h"], ["--help"], ["help"]):
        print(_overview())
        return 0
    if rest[:1] == ["--version"]:
        from importlib.metadata import version

        print(f"mqplay {version('mqplay')}")
        return 0
    name = rest.pop(0) if rest and not rest[0].startswith("-") else DEFAULT_PROGRAM
    if name not in program_names():
        raise unknown("errors.unknown_program", name, program_names())
    with garbage.loading():
        program = importlib.import_module(f"playground.cli.programs.{name}")
    parser = argparse.ArgumentParser(f"mqplay {name}", description=t(f"cli.{name}.summary"), parents=[common_options()])
    program.configure(parser)
    parse = parser.parse_args if "--" in rest else parser.parse_intermixed_args  # flags may stand between names
    return int(program.main(parse(rest, common)))


def main() -> None:
    garbage.collect_rarely()
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    try:
        status = run(sys.argv[1:])
    except KeyboardInterrupt:
        status = EXIT_INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 1
    except (Problem, OSError) as error:
        print(f"mqplay: {words.plain_lines(str(error))}", file=sys.stderr)
        status = EXIT_USAGE
    except Exception as error:
        from playground.text.crash import report

        print(f"mqplay: {report(error)}", file=sys.stderr)
        status = 70
    if status and any(not thread.daemon for thread in threading.enumerate()[1:]):
        with suppress(OSError):
            sys.stdout.flush()
        os._exit(status)  # all is saved; Textual's input thread can spin for ever on a terminal that has gone
    sys.exit(status)

"""mqplay compare SCRIPT --set BROKER key=a --vs key=b, and mqplay compare SCRIPT --vs 5.3"""

import argparse
import shutil
import sys
import tempfile
from contextlib import AsyncExitStack
from pathlib import Path

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from engine.client.settings import ConsumerSettings, ProducerSettings
from engine.conf.keys import KEYS
from engine.home.folder import Home, HomeError
from engine.home.replacing import STATE
from engine.protocol.codes import Version
from engine.store.sparse import copy_sparse
from playground.cli.options import add_version_option, version_named
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened
from playground.commands.verbs.clients import STORED_AS, setting_names
from playground.compare.comparison import Comparison, Facts, Side, compare, differing
from playground.doctor.model import Explanation
from playground.history import shipped
from playground.language.script import ScriptLine, load_file_or_input
from playground.session.homes import home_problem
from playground.text.printing import print_json
from playground.text.problems import Problem, unknown
from playground.text.words import plain, plain_lines, t

MOST_ROWS = 12
_KEYS = (*KEYS, *setting_names(ProducerSettings), *setting_names(ConsumerSettings))


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("script", metavar="SCRIPT", help=t("cli.compare.script"))
    parser.add_argument("--set", nargs="+", metavar=("BROKER", "KEY=A"), help=t("cli.compare.set"))
    parser.add_argument("--vs", nargs="+", required=True, metavar="KEY=B|VERSION", help=t("cli.compare.vs"))
    add_version_option(parser)
    parser.add_argument("--seed", type=int, metavar="N", help=t("cli.run.seed"))
    parser.add_argument("--json", action="store_true", help=t("cli.doctor.json"))


def main(options: argparse.Namespace) -> int:
    """Without --set, the two sides are two versions."""
    script = _script_file(options.script)
    first = options.rocketmq or (None if options.home else shipped.version_for(Path(script)))
    second = version_named(options.vs[0]) if options.set is None and len(options.vs) == 1 else None
    node, *words = options.set or [""]
    if not second and ("=" in node or not words):
        raise Problem(t("comparing.usage"))
    settings = [{}, {}] if second else [_settings(words), _settings(options.vs[options.vs[0] == node :])]
    with tempfile.TemporaryDirectory(prefix="mqplay-") as folder:
        sides = list(zip((first, second or first), settings, strict=True))
        comparison = run_until_signalled(_run(load_file_or_input(script), node, sides, Path(folder), options))
    if options.json:
        versions = [{"rocketmq": version.value} for version in comparison.versions]
        print_json(_data(comparison, versions if second else settings))
    elif second:
        _print(comparison, [f"RocketMQ {version}" for version in comparison.versions])
    else:
        _print(comparison, [" ".join([node, *(f"{k}={v}" for k, v in side.items())]) for side in settings])
    return 0


def _settings(words: list[str]) -> dict[str, str]:
    pairs = [word.partition("=") for word in words]
    if not pairs or not all(equals for _, equals, _ in pairs):
        raise Problem(t("comparing.usage"))
    for key, _, _ in pairs:
        if key not in (*_KEYS, *STORED_AS.values()):
            raise unknown("comparing.unknown_key", key, _KEYS)
    return {key: value for key, _, value in pairs}


def _script_file(word: str) -> str:
    is_shipped = word in shipped.save_names() and not Path(word).is_file()
    return str(shipped.SAVES / word / shipped.SETUP) if is_shipped else word


def _copy_home(source: Path, target: Path) -> None:
    home = Home(source)
    if home.is_new and not home.conf.is_dir():
        raise Problem(t("comparing.no_home", path=str(source)))
    try:
        home.acquire()
    except HomeError as error:
        raise home_problem(error) from None
    try:
        for part in STATE:
            if (source / part).is_dir():
                shutil.copytree(source / part, target / part, copy_function=lambda a, b: copy_sparse(Path(a), Path(b)))
            elif (source / part).is_file():
                copy_sparse(source / part, target / part)
    finally:
        home.release()


async def _run(
    steps: list[ScriptLine],
    node: str,
    setups: list[tuple[Version | None, dict[str, str]]],
    folder: Path,
    options: argparse.Namespace,
) -> Comparison:
    async with AsyncExitStack() as stack:
        sides = []
        for name, (version, side_settings) in zip("ab", setups, strict=True):
            if options.home:
                _copy_home(options.home, folder / name)
            opening = opened(folder / name, seed=options.seed, rocketmq=version, autosave=False)
            session = await stack.enter_async_context(opening)
            sides.append(Side(session, node, side_settings))
        return await compare(steps, (sides[0], sides[1]))


def _data(comparison: Comparison, settings: list[dict[str, str]]) -> dict[str, object]:
    divergence = comparison.divergence
    return {
        "settings": settings,
        "steps": [
            {"line": step.line, "command": step.command, "same": not differing(step.facts), "outcomes": step.facts}
            for step in comparison.steps
        ],
        "parting": divergence
        and {
            "line": divergence.line,
            "command": divergence.command,
            "decisions": [explanation and explanation.data() for explanation in divergence.explanations],
        },
        "end": comparison.ends,
    }


def _shown(value: object) -> str:
    text = " ".join(map(str, value)) if isinstance(value, list) else "-" if value is None else str(value)
    return plain((str(value).lower() if isinstance(value, bool) else text).partition("\n")[0])


def _cells(facts: tuple[Facts, ...]) -> list[Text]:
    paths = differing(facts)
    more = [t("comparing.more", count=len(paths) - MOST_ROWS)] * (len(paths) > MOST_ROWS)
    return [
        Text(
            "\n".join([*(f"{plain(path)}: {_shown(side[path])}" for path in paths[:MOST_ROWS] if path in side), *more])
        )
        or Text("-")
        for side in facts
    ]


def _decision(explanation: Explanation | None) -> Text:
    if explanation is None:
        return Text(t("comparing.nothing"), "dim")
    causes = Explanation("", explanation.causes).text().replace("\n  ", "\n")
    return Text.assemble((plain(explanation.title), "bold"), plain_lines(causes))


def _print(comparison: Comparison, headings: list[str]) -> None:
    console = Console(highlight=False, width=None if sys.stdout.isatty() else 120)

    def side_by_side(title: str, cells: list[Text] | None) -> None:
        console.print(Text(plain(title), "bold" if cells else "dim"))
        if cells:
            table = Table(box=box.SQUARE, show_header=False, expand=True, border_style="dim")
            for _ in cells:
                table.add_column(ratio=1, overflow="fold")
            table.add_row(*cells)
            console.print(table)

    side_by_side(t("comparing.sides"), [Text(plain(heading), "bold cyan") for heading in headings])
    for step in comparison.steps:
        differs = differing(step.facts)
        side_by_side(
            f"{'≠' if differs else '='} {step.line:>3}  {step.command}", _cells(step.facts) if differs else None
        )
    console.print()
    if differing(comparison.ends):
        side_by_side(t("comparing.end"), _cells(comparison.ends))
    else:
        side_by_side(t("comparing.same_end"), None)
    if divergence := comparison.divergence:
        key = "comparing.parting" if divergence.line else "comparing.parting_at_start"
        side_by_side(
            t(key, line=divergence.line, command=divergence.command), [*map(_decision, divergence.explanations)]
        )
    elif first := next((step for step in comparison.steps if differing(step.facts)), None):
        side_by_side(t("comparing.only_outcomes", line=first.line, command=first.command), _cells(first.facts))
    else:
        side_by_side(t("comparing.same_decisions"), None)

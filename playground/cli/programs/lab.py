"""mqplay lab [NAME | new DIR | check [LAB...] | report DIR]"""

import argparse
import shlex
import sys
from pathlib import Path

from msgspec.structs import replace

from engine.store.files import write_atomically
from playground.cli.options import add_appearance_options, apply_appearance
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened, result_text
from playground.history import swapping
from playground.history.export import script_of
from playground.history.journal import Journal
from playground.labs import library, page, progress, resuming, safety
from playground.labs.format import TRACKS, Lab, Track
from playground.labs.runner import LabRunner
from playground.labs.verbs import opening
from playground.session import visitors
from playground.session.homes import default_home
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import plain, plain_lines, t

FIRST_DRAFT = "my-lab"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.usage = t("cli.lab.usage").replace("\n", "\n       ")
    parser.add_argument("words", nargs="*", metavar="NAME", help=t("cli.lab.name"))
    parser.add_argument("--track", metavar="NAME|FILE", help=t("cli.lab.track"))
    parser.add_argument("--start", action="store_true", help=t("cli.lab.start"))
    parser.add_argument("--restart", action="store_true", help=t("cli.lab.restart"))
    parser.add_argument("--quick", action="store_true", help=t("cli.lab.quick"))
    add_appearance_options(parser)
    parser.add_argument("--csv", nargs="?", const="-", metavar="FILE", help=t("cli.lab.csv"))


def main(options: argparse.Namespace) -> int:
    home = options.home or default_home()
    track = None if options.track is None else library.track(options.track)
    match options.words:
        case ["report", folder]:
            return _report(Path(folder), options.csv)
        case _ if options.csv:
            pass
        case ["check", *names]:
            return run_until_signalled(_check(names, options.quick))
        case ["new", *folders] if len(folders) <= 1:
            return run_until_signalled(_new(Path(*folders or [FIRST_DRAFT]), home))
        case [] if options.start:
            if track is None:
                raise Problem(t("labs.errors.start_needs_track"))
            return _play(_next_on(track, home), track, home, options)
        case [] | ["list"]:
            return _list(library.library(), home, track, "")
        case [name] if name != "report":
            if (collection := _folder_of_labs(name)) is not None:
                return _list(collection, home, track, name)
            paths = not visitors.is_visitor()
            lab = library.on_track(track, name, paths=paths) if track else library.find(name, paths=paths)
            return _play(lab, track, home, options)
    raise Problem(t("labs.errors.usage") + "\n" + t("cli.lab.usage"))


def _folder_of_labs(word: str) -> library.LabCollection | None:
    try:
        library.find(word, paths=False)
    except Problem:
        if library.is_folder(word) and not library.is_lab(Path(word)):
            return library.labs_in(Path(word))
    return None


def _print_problems(problems: list[str]) -> None:
    for problem in problems:
        print(f"mqplay: {plain_lines(problem)}", file=sys.stderr)


def _list(collection: library.LabCollection, home: Path, track: Track | None, folder: str) -> int:
    labs = collection.labs
    if track is not None and track.source in TRACKS:
        track = replace(track, labs=[lab for lab in labs if track.name in lab.manifest.tracks])
    if labs := track.labs if track else labs:
        example = ["--track", track.source, "--start"] if track and not folder else [str(Path(folder, labs[0].name))]
        listing = page.listing(labs, progress.read_or_empty(home), track)
        print(listing, t("cli.lab.how", name=shlex.join(example)), sep="\n\n")
    _print_problems(collection.problems)
    return 1 if collection.problems else 0


def _next_on(track: Track, home: Path) -> Lab:
    """The lab that is half done, or else the first that is not finished."""
    kept = progress.read_or_empty(home)
    unfinished = [lab for lab in track.labs if page.standing_text(lab, kept) != "✓"]
    return next((lab for lab in unfinished if lab.name == kept.current), (unfinished or track.labs)[0])


def _play(lab: Lab, track: Track | None, home: Path, options: argparse.Namespace) -> int:
    safety.validate(lab)
    if not visitors.has_screen():
        raise Problem(t("errors.no_terminal"))
    return run_until_signalled(_open(lab, track, home, options))


async def enter(session: Session, lab: Lab, track: Track | None, *, restart: bool = False) -> str:
    """A lab that was left half done continues where it was. Returns the greeting."""
    runner = session.listener(LabRunner)
    play = runner.play
    if track is not None or visitors.is_visitor():
        runner.follow(track)
    if not restart:
        # A visitor's process is started with the same words at each reload of the page.
        if play is not None and (visitors.is_visitor() or (play.lab == lab and play.step is not None)):
            return t("labs.resumed")
        if visitors.is_visitor() and not swapping.is_empty(session):
            return t("labs.own_cluster_kept", title=lab.title, verb=resuming.verb_for(session, lab.name), name=lab.name)
    runner.follow(track)
    is_anew = restart or (play is not None and play.lab.name == lab.name)  # it is finished, or its author has edited it
    return await result_text(session, opening(lab, "open" if is_anew else resuming.verb_for(session, lab.name)))


async def _open(lab: Lab, track: Track | None, home: Path, options: argparse.Namespace) -> int:
    from playground.ui.launch import prepare, run_app

    async with opened(home) as session:
        session.listener(LabRunner).on_screen = True
        greeting = await enter(session, lab, track, restart=options.restart)
        app = await prepare(session, greeting=greeting)
        apply_appearance(app, options)
        return await run_app(app)


async def _check(names: list[str], quick: bool) -> int:
    from playground.labs.check import faults
    from playground.labs.variants import weaknesses

    labs: list[Lab] = [] if names else library.library().labs
    problems: list[str] = [] if names else library.library().problems
    for name in names:
        try:
            collection = _folder_of_labs(name) or library.LabCollection([library.find(name)])
        except Problem as problem:
            collection = library.LabCollection([], [str(problem)])
        labs += collection.labs
        problems += collection.problems
    failed = len(problems)
    for text in problems:
        print(f"✗ {plain(text)}")
    for lab in labs:
        found = await faults(lab)
        weak = [] if found or quick else [text async for text in weaknesses(lab)]
        if lab.manifest.strict:
            found, weak = found or weak, []
        failed += bool(found)
        proved = t("labs.check.proved", solutions=len(lab.scripts("solution")), wrong=len(lab.scripts("wrong")))
        print(f"{'✗' if found else '✓'} {plain(lab.name)}", *map(plain, found), sep="\n    ", end="")
        print("" if found else f"  {proved}", *(f"! {plain(text)}" for text in weak), sep="\n    ", flush=True)
    print(t("labs.check.summary", sound=len(labs) + len(problems) - failed, failed=failed))
    return 1 if failed else 0


async def _new(folder: Path, home: Path) -> int:
    from playground.labs.scaffold import draft

    if (journal := Journal.read(home)) is None:
        raise Problem(t("labs.errors.nothing_done"))
    problem = await draft(folder, script_of(journal, begin=False), journal.header.rocketmq)
    print(t("cli.lab.drafted", path=str(folder)))
    _print_problems([t("labs.errors.draft_fails", problem=problem)] if problem else [])
    return 1 if problem else 0


def _report(folder: Path, csv: str | None) -> int:
    from playground.labs import report

    people = report.participants(folder)
    if csv == "-":
        sys.stdout.buffer.write(report.as_csv(people))
        _print_problems([f"{person.folder}: {person.problem}" for person in people if person.problem])
        return 0
    print(report.as_table(people) if people else t("labs.report.nobody", path=str(folder)))
    if csv is not None:
        try:
            write_atomically(Path(csv), report.as_csv(people))
        except OSError as error:
            raise Problem(t("labs.errors.unwritable", path=csv, reason=error.strerror)) from None
        print(t("labs.report.written", path=csv))
    return 0

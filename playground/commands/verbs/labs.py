"""Playing a lab. The Labs tab runs these same commands."""

import shlex

from playground import visitors
from playground.commands import kinds
from playground.commands.catalogue import Call, Kind, Result, arg, command, commands
from playground.commands.tables import outline, table
from playground.labs import library, page, progress
from playground.labs.format import SOLUTION, Lab
from playground.labs.tutor import Play
from playground.problems import Problem
from playground.session import Session
from playground.words import plain_lines, t

LAB = Kind("NAME|NUMBER|DIR", str, lambda _: [lab.name for lab in library.library().labs])


def _state(play: Play) -> dict[str, object]:
    return {
        "name": play.lab.name,
        "done": play.attempt.done,
        "steps": len(play.lab.steps),
        "finished": play.step is None,
        "goals": [{"goal": v.goal.text, "met": v.met} for v in (*play.verdicts, *play.kept)],
    }


def _told(session: Session, parts: list[page.Part], brief: str = "") -> Result:
    """With the lesson on the screen already, a word is enough."""
    from playground.labs.typeset import as_text  # not needed for the first frame

    return Result(_state(session.tutor.playing()), brief if session.tutor.on_screen and brief else as_text(parts))


async def _begin(session: Session, lab: Lab) -> Result:
    from playground.labs.check import rehearsal

    if not lab.shipped and not session.replaying:
        async with rehearsal(lab):  # one that has to be refused is refused with nothing changed
            pass
    kept = await session.start_afresh()
    play = await session.tutor.begin(lab)
    note = t("labs.kept_as", name=kept) if kept else ""
    parts = [*([page.Part("prompt", note)] if note else []), *page.page(play)]
    return _told(session, parts, f"{t('labs.opened', title=lab.title)} {note.replace('`', '')}".strip())


@command("lab list", changes=False)
async def lab_list(session: Session) -> Result:
    shelf, kept = library.library(), progress.read_or_empty(session.cluster.home.path)
    data = {lab.name: {"title": lab.title, "progress": page.standing_text(lab, kept)} for lab in shelf.labs}
    return Result(data, "\n".join([page.listing(shelf.labs, kept), *shelf.problems]))


@command("lab open", arg("name", LAB), takes_a_moment=False)
async def lab_open(session: Session, name: str) -> Result:
    latest = session.tutor.latest
    if latest is not None and name in (latest.name, latest.source):
        # Its folder is read again, for an author's sake, but need not be there: it may have come in a save.
        gone = not latest.shipped and (visitors.is_visitor() or not library.is_folder(latest.source))
        if session.replaying or gone:
            return await _begin(session, latest)
    return await _begin(session, library.find(name, paths=not visitors.is_visitor()))


def opening(lab: Lab) -> Call:
    return Call(commands()["lab", "open"], {"name": lab.source}, shlex.join(["lab", "open", lab.source]))


def _replayed(session: Session) -> Lab | None:
    """A timeline begins with the command that opened its lab, and an undo replays that on an empty cluster."""
    return session.tutor.latest if session.replaying else None


@command("lab restart", takes_a_moment=False)
async def lab_restart(session: Session) -> Result:
    return await session.perform(opening(_replayed(session) or session.tutor.playing().lab))


@command("lab next", takes_a_moment=False)
async def lab_next(session: Session) -> Result:
    if (following := _replayed(session) or library.after(session.tutor.playing().lab)) is None:
        raise Problem(t("labs.errors.last"))
    return await session.perform(opening(following))


@command("lab leave", takes_a_moment=False)
async def lab_leave(session: Session) -> Result:
    session.tutor.leave()
    return Result({}, t("labs.left"))


@command("lab show", changes=False)
async def lab_show(session: Session) -> Result:
    play = session.tutor.playing()
    await play.judge()
    parts = page.page(play)
    return _told(session, parts[page.latest(parts) :])


@command("lab answer", arg("answer", Kind("ANSWER"), many=True), takes_a_moment=False)
async def lab_answer(session: Session, answer: list[str]) -> Result:
    play = session.tutor.playing()
    await play.judge()
    asked = play.step
    play.answer(" ".join(answer))
    await play.judge()
    parts = page.page(play)
    return _told(session, parts[page.latest(parts) :], t("labs.right" if asked and asked.answer else "labs.noted"))


@command("lab hint", changes=False)
async def lab_hint(session: Session) -> Result:
    play = session.tutor.playing()
    await play.judge()
    return _told(session, [page.Part("hint", play.hint())], t("labs.hinted"))


@command("lab solution", changes=False)
async def lab_solution(session: Session) -> Result:
    """Shown and not run: the learner's cluster is no longer the one that it was written for."""
    if (script := session.tutor.playing().lab.files.get(SOLUTION)) is None:
        raise Problem(t("labs.errors.missing_file", file=SOLUTION))
    lines = [line for line in script.splitlines() if not line.startswith("#")]
    return Result({"commands": lines}, plain_lines("\n".join([t("labs.solution"), *lines])))


@command("show lab", changes=False)
async def show_lab(session: Session) -> Result:
    play = session.tutor.playing()
    await play.judge()
    state = _state(play)
    goals = table(["✓" if v.met else "○", v.goal.text, v.detail] for v in (*play.verdicts, *play.kept))
    return Result(state, f"{outline({key: value for key, value in state.items() if key != 'goals'})}\n{goals}".rstrip())


@command("show delivery", arg("name", kinds.TOPIC), changes=False)
async def show_delivery(session: Session, name: str) -> Result:
    if session.tutor.play is None:
        raise Problem(t("labs.errors.no_audit"))
    report = session.tutor.play.delivery(name)
    groups = report["groups"]
    assert isinstance(groups, dict)
    facts = outline({key: value for key, value in report.items() if key != "groups"})
    by_fact = [[fact, *(account[fact] for account in groups.values())] for fact in next(iter(groups.values()), ())]
    return Result(report, "\n\n".join([facts, *([table([["", *groups], *by_fact])] if groups else [])]))

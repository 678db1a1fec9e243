"""Playing a lab. The Labs tab runs these same commands."""

import re
import shlex

from playground.commands import delivery
from playground.history import saving, swapping
from playground.history.journal import JournalHeader
from playground.history.timeline import Timeline
from playground.labs import library, on_five, page, progress, resuming
from playground.labs.format import SOLUTION, TRACKS, Lab
from playground.labs.runner import LabRunner, OpenLab
from playground.language import kinds
from playground.language.catalogue import Call, Journalled, Kind, Needs, Result, arg, command, commands
from playground.session import visitors
from playground.session.session import Session
from playground.text.problems import Problem, unknown
from playground.text.tables import outline, table
from playground.text.words import listed, plain_lines, t

LAB = Kind("NAME|NUMBER|DIR", str, lambda _: [lab.name for lab in library.library().labs])
NO_TRACK = "all"
_FOR_THE_CHECK = re.compile(r"\s+# (optional|any order)$")


def _state(play: OpenLab) -> dict[str, object]:
    return {
        "name": play.lab.name,
        "done": play.attempt.done,
        "steps": len(play.lab.steps),
        "finished": play.step is None,
        "deadEnd": play.dead_end or None,
        "goals": [{"goal": v.goal.text, "met": v.met} for v in (*play.verdicts, *play.kept)],
    }


def _lesson_result(session: Session, parts: list[page.Part], brief: str = "") -> Result:
    """`brief` is used if the lesson is on the screen already."""
    from playground.labs.typeset import as_text  # not needed for the first frame

    return Result(
        _state(session.listener(LabRunner).playing()),
        brief if session.listener(LabRunner).on_screen and brief else as_text(parts),
    )


async def _begin(session: Session, lab: Lab) -> Result:
    from playground.labs.rehearsal import rehearsal  # not needed for the first frame

    runner = session.listener(LabRunner)
    is_open = runner.play is not None and runner.play.lab.name == lab.name
    if not lab.shipped and not runner.replaying:
        async with rehearsal(lab):  # one that has to be refused is refused with nothing changed
            pass
    earlier = None if is_open or runner.replaying else resuming.half_done(session).get(lab.name)
    async with swapping.afresh(session, JournalHeader(rocketmq=lab.manifest.rocketmq)) as kept:
        play = await runner.begin(lab)
    if earlier:
        session.notify(t("labs.earlier_attempt", name=earlier))
    note = t("labs.kept_as", name=kept) if kept else ""
    parts = [*([page.Part("prompt", note)] if note else []), *page.page(play)]
    return _lesson_result(session, parts, f"{t('labs.opened', title=lab.title)} {note.replace('`', '')}".strip())


@command("lab list", changes=False)
async def lab_list(session: Session) -> Result:
    runner = session.listener(LabRunner)
    collection, kept = runner.collection(), progress.read_or_empty(session.home.path)
    data = {
        lab.name: {"title": lab.title, "progress": page.standing_text(lab, kept), "trapOn53": on_five.verdict(lab)}
        for lab in collection.labs
    }
    return Result(data, "\n".join([page.listing(collection.labs, kept, runner.track), *collection.problems]))


@command("lab open", arg("name", LAB), takes_a_moment=False)
async def lab_open(session: Session, name: str) -> Result:
    latest = session.listener(LabRunner).latest
    if latest is not None and name in (latest.name, latest.source):
        # Its folder is read again, for an author's sake, but need not be there: it may have come in a save.
        gone = not latest.shipped and (visitors.is_visitor() or not library.is_folder(latest.source))
        if session.listener(LabRunner).replaying or gone:
            return await _begin(session, latest)
    return await _begin(session, session.listener(LabRunner).find(name))


def opening(lab: Lab, verb: str = "open") -> Call:
    return Call(commands()["lab", verb], {"name": lab.source}, shlex.join(["lab", verb, lab.source]))


@command(
    "lab resume", arg("name", LAB, None), takes_a_moment=False, journalled=Journalled.NEVER, in_loaded_scripts=False
)
async def lab_resume(session: Session, name: str | None) -> Result:
    runner, left = session.listener(LabRunner), resuming.half_done(session)
    under_way = runner.play.lab.name if runner.play and runner.play.step else None
    if name is None and not (name := next((lab for lab in reversed(left) if lab != under_way), under_way)):
        raise Problem(t("labs.errors.none_half_done"))
    name, kept = name if name in left or name == under_way else runner.find(name).name, ""
    if name != under_way:
        if name not in left:
            raise Problem(t("labs.errors.not_half_done", name=name))
        kept = await saving.load(session, session.listener(Timeline).checkpoints.path_of(left[name]))
        session.runner.speed = 1.0
    await (play := runner.playing()).judge()
    notes = [t("labs.resumed"), *([t("labs.kept_as", name=kept)] if kept else [])]
    return _lesson_result(session, [*(page.Part("prompt", note) for note in notes), *page.page(play)], notes[0])


@command(
    "lab track",
    arg("name", Kind("NAME|FILE", str, lambda _: [*TRACKS, NO_TRACK])),
    changes=False,
    journalled=Journalled.NEVER,
    in_loaded_scripts=False,
)
async def lab_track(session: Session, name: str) -> Result:
    runner = session.listener(LabRunner)
    runner.follow(track := None if name == NO_TRACK else runner.find_track(name))
    names = [lab.name for lab in track.labs] if track else []
    text = t("labs.track.followed", track=track.title) if track else t("labs.track.none_followed")
    return Result({"track": track and track.name, "labs": names}, text)


def _replayed(session: Session) -> Lab | None:
    """A timeline begins with the command that opened its lab, and an undo replays that on an empty cluster."""
    return session.listener(LabRunner).latest if session.listener(LabRunner).replaying else None


@command("lab restart", takes_a_moment=False, journalled=Journalled.AS_PARTS)
async def lab_restart(session: Session) -> Result:
    return await session.perform(opening(_replayed(session) or session.listener(LabRunner).playing().lab))


@command("lab next", takes_a_moment=False, journalled=Journalled.AS_PARTS)
async def lab_next(session: Session) -> Result:
    runner = session.listener(LabRunner)
    if (following := _replayed(session) or library.after(runner.playing().lab, runner.track)) is None:
        raise Problem(t("labs.errors.last"))
    return await session.perform(opening(following))


@command("lab leave", takes_a_moment=False)
async def lab_leave(session: Session) -> Result:
    runner = session.listener(LabRunner)
    if runner.play and runner.play.step and runner.keeps_records and not runner.replaying:
        swapping.keep(session)  # for `lab resume`
    runner.leave()
    return Result({}, t("labs.left"))


@command("lab show", changes=False)
async def lab_show(session: Session) -> Result:
    play = session.listener(LabRunner).playing()
    await play.judge()
    parts = page.page(play)
    return _lesson_result(session, parts[page.latest(parts) :])


@command("lab answer", arg("answer", Kind("ANSWER"), many=True), takes_a_moment=False, keeps_focus=True)
async def lab_answer(session: Session, answer: list[str]) -> Result:
    play = session.listener(LabRunner).playing()
    await play.judge()
    asked, now = play.step, play.readings
    given = play.answer(" ".join(answer))
    await play.judge()
    parts = page.page(play)
    parts, brief = parts[page.latest(parts) :], t("labs.right" if asked and asked.answer else "labs.noted")
    if asked and now and given not in now and not (given in asked.answer and set(now) & set(asked.answer)):
        brief = t("labs.right_earlier", now=listed(now))
        parts.insert(0, page.Part("prompt", brief))
    return _lesson_result(session, parts, brief)


@command("lab hint", changes=False)
async def lab_hint(session: Session) -> Result:
    play = session.listener(LabRunner).playing()
    await play.judge()
    if play.dead_end:  # a hint would lead nowhere
        return _lesson_result(session, page.dead_end(play))
    return _lesson_result(session, [page.Part("hint", play.hint())], t("labs.hinted"))


@command("lab solution", changes=False)
async def lab_solution(session: Session) -> Result:
    """Shown and not run: the learner's cluster is no longer the one that it was written for."""
    if (script := session.listener(LabRunner).playing().lab.files.get(SOLUTION)) is None:
        raise Problem(t("labs.errors.missing_file", file=SOLUTION))
    lines = [_FOR_THE_CHECK.sub("", line) for line in script.splitlines() if not line.startswith("#")]
    return Result({"commands": lines}, plain_lines("\n".join([t("labs.solution"), *lines])))


@command("show lab", changes=False, needs=Needs.REQUESTS)
async def show_lab(session: Session) -> Result:
    play = session.listener(LabRunner).playing()
    await play.judge()
    state = _state(play)
    goals = table(["✓" if v.met else "○", v.goal.text, v.detail] for v in (*play.verdicts, *play.kept))
    facts = outline({key: value for key, value in state.items() if key != "goals" and value is not None})
    return Result(state, f"{facts}\n{goals}".rstrip())


@command("show delivery", arg("name", kinds.TOPIC), changes=False, needs=Needs.CLIENTS, in_labs=True, in_goals=True)
async def show_delivery(session: Session, name: str) -> Result:
    """A lab also follows each message by its id. Its figures then take the place of those with the same name."""
    snapshot, play = session.snapshot(), session.listener(LabRunner).play
    facts, groups = delivery.report(session.cluster, snapshot, name)
    if play is not None:
        facts |= play.delivery(name)
        audited = facts.pop("groups")
        assert isinstance(audited, dict)
        groups = {group: groups.get(group, {}) | account for group, account in audited.items()}
    elif name not in session.cluster.deliveries.topics and not any(name in b.topics for b in snapshot.brokers):
        raise unknown("errors.no_such.topic", name, kinds.TOPIC.options(snapshot))
    outcomes = delivery.bad_outcomes(session.cluster, name)
    names = next(iter(groups.values()), ())
    parts = [
        outline(facts),
        table([["", *groups], *([fact, *(g.get(fact) for g in groups.values())] for fact in names)]) if groups else "",
        table([f"why {one['event']}", one["text"]] for one in outcomes),
    ]
    return Result({**facts, "groups": groups, "outcomes": outcomes}, "\n\n".join(filter(None, parts)))

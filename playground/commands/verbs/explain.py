"""why and fix, and the lists of events and findings."""

from engine.events.base import Event, Level
from engine.runtime.event_log import LogEntry
from playground.commands.verbs.help import answer_question
from playground.doctor.fixes.real_cluster import steps_of
from playground.doctor.fixes.version5 import extra_fields
from playground.doctor.headlines import Noticed, event_data, headline
from playground.doctor.model import Explanation
from playground.language import kinds
from playground.language.catalogue import Journalled, Kind, Needs, Result, arg, command, opt, switch
from playground.session.session import Session
from playground.text.formats import moment
from playground.text.problems import Problem
from playground.text.tables import table
from playground.text.words import t

SUBJECT = Kind("NAME|EVENT", str, lambda s: [*kinds.TOPIC.options(s), *kinds.NODE.options(s), *kinds.GROUP.options(s)])


def _subject(session: Session, about: str | None, *, before_command: bool = False) -> tuple[LogEntry, Explanation]:
    snapshot = session.snapshot()
    entry = session.monitor.subject(snapshot, about, before_command=before_command)
    if entry is None:
        raise Problem(t("errors.nothing_about", word=about) if about else t("errors.nothing_to_explain"))
    return entry, session.monitor.explain_entry(entry, snapshot)


@command("why", arg("about", SUBJECT, None), changes=False, needs=Needs.REQUESTS, in_labs=True, takes_text=True)
async def why(session: Session, about: str | None) -> Result:
    refusal = "" if about else session.monitor.unexplained_refusal()
    try:
        _, explanation = _subject(session, about)
    except Problem:
        if refusal:
            raise Problem(t("health.refused", message=refusal)) from None
        if about and (answer := await answer_question(session, about)):
            return answer
        raise
    lead = [t("health.refused", message=refusal), t("health.before_that")] if refusal else []
    return Result(explanation.data(), "\n".join([*lead, explanation.text()]))


@command(
    "fix",
    arg("about", SUBJECT, None),
    opt("-n --number", kinds.integer(1, 9), 1),
    takes_a_moment=False,
    needs=Needs.REQUESTS,
    journalled=Journalled.AS_PARTS,
    in_labs=True,
)
async def fix(session: Session, about: str | None, number: int) -> Result:
    from playground.doctor import symptoms  # not needed for the first frame

    entry, explanation = _subject(session, about, before_command=True)
    if number > len(explanation.fixes):
        raise Problem(t("errors.no_fix", title=explanation.title, count=len(explanation.fixes)))
    chosen = explanation.fixes[number - 1]
    snapshot, before = session.snapshot(), session.monitor.findings
    if snapshot.source == "cluster" and any(extra_fields(part, snapshot) for part in chosen.commands):
        raise Problem("\n".join([t("fixes.version5_refused"), *steps_of(chosen.commands, snapshot)]))
    for part in chosen.commands:  # so that a real cluster is not left with half of a fix
        session.backend.require(part.call.command)
    for part in chosen.commands:
        await session.perform(part.call)
    session.monitor.fixed.add(entry.number)
    session.monitor.look(snapshot := session.snapshot())
    after = session.monitor.findings
    verdict, trouble = symptoms.judge(entry.event, chosen, before, after, snapshot), symptoms.new_trouble(before, after)
    lines = [*chosen.lines, t("app.risk", risk=chosen.risk)]
    data = {
        "label": chosen.label,
        "commands": chosen.lines,
        "risk": chosen.risk,
        "symptom": verdict.symptom.value,
        "detail": verdict.detail or None,
        "newFindings": [finding.data() for finding in trouble],
    }
    return Result(data, "\n".join([symptoms.verdict_text(chosen, verdict, trouble), *(f"  {line}" for line in lines)]))


def _is_surprise(event: Event) -> bool:
    return not isinstance(event, Noticed) and (event.level is Level.WARNING or event.bad_outcome is not None)


@command(
    "show events",
    opt("-n --count", kinds.COUNT, 20),
    switch("--surprises"),
    changes=False,
    needs=Needs.REQUESTS,
    in_labs=True,
)
async def show_events(session: Session, count: int, surprises: bool) -> Result:
    entries, zone = session.backend.events.decisions(), session.backend.clock.zone
    entries = [entry for entry in entries if not surprises or _is_surprise(entry.event)][-count:]
    data = [{"number": e.number, "time": e.time, "count": e.count, **event_data(e.event)} for e in entries]
    return Result(data, table([e.number, moment(e.time, zone), headline(e.event)] for e in entries))


@command("show findings", changes=False, needs=Needs.REQUESTS, in_labs=True, in_goals=True)
async def show_findings(session: Session) -> Result:
    await session.backend.read_everything()
    session.monitor.look(session.snapshot())
    findings = session.monitor.findings
    rows = ([t(f"app.severity.{finding.severity}"), finding.rule, finding.explanation.title] for finding in findings)
    return Result([finding.data() for finding in findings], table(rows) or session.monitor.without_findings())

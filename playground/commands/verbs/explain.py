"""why, fix and help, and the lists of events and findings."""

from playground.commands import kinds
from playground.commands.catalogue import Kind, Result, arg, command, commands, next_words, opt
from playground.commands.parser import parse
from playground.commands.tables import table
from playground.doctor.headlines import event_data, headline
from playground.doctor.model import Explanation
from playground.problems import Problem, unknown
from playground.session import Session
from playground.words import moment, t

SUBJECT = Kind("NAME|EVENT", str, lambda s: [*kinds.TOPIC.options(s), *kinds.NODE.options(s), *kinds.GROUP.options(s)])


def _explanation(session: Session, about: str | None) -> Explanation:
    explanation = session.watch.explain(session.snapshot(), about)
    if explanation is None:
        raise Problem(t("errors.nothing_about", word=about) if about else t("errors.nothing_to_explain"))
    return explanation


@command("why", arg("about", SUBJECT, None), changes=False)
async def why(session: Session, about: str | None) -> Result:
    explanation = _explanation(session, about)
    return Result(explanation.data(), explanation.text())


@command("fix", arg("about", SUBJECT, None), opt("-n --number", kinds.integer(1, 9), 1), takes_a_moment=False)
async def fix(session: Session, about: str | None, number: int) -> Result:
    explanation = session.watch.explain(session.snapshot(), about, before_command=True) or _explanation(session, about)
    if number > len(explanation.fixes):
        raise Problem(t("errors.no_fix", title=explanation.title, count=len(explanation.fixes)))
    chosen = explanation.fixes[number - 1]
    for line in chosen.commands:
        if call := parse(line):
            await session.perform(call)
    text = "\n".join([t("results.fixed", label=chosen.label), *(f"  {line}" for line in chosen.commands)])
    return Result({"label": chosen.label, "commands": list(chosen.commands)}, text)


@command("show events", opt("-n --count", kinds.COUNT, 20), changes=False)
async def show_events(session: Session, count: int) -> Result:
    entries, zone = session.cluster.events.decisions()[-count:], session.cluster.clock.zone
    data = [{"number": e.number, "time": e.time, "count": e.count, **event_data(e.event)} for e in entries]
    return Result(data, table([e.number, moment(e.time, zone), headline(e.event)] for e in entries))


@command("show findings", changes=False)
async def show_findings(session: Session) -> Result:
    session.watch.look(session.snapshot())
    findings = session.watch.findings
    rows = ([t(f"app.severity.{finding.severity}"), finding.rule, finding.explanation.title] for finding in findings)
    return Result([finding.data() for finding in findings], table(rows) or t("results.no_findings"))


@command("help", arg("words", Kind("COMMAND", str, lambda _: next_words(())), None, many=True), changes=False)
async def show_help(session: Session, words: list[str]) -> Result:
    chosen = [command for key, command in commands().items() if list(key[: len(words)]) == words]
    if not chosen:
        raise unknown(
            "errors.unknown_command", " ".join(words), [c.name for c in commands().values()], command=" ".join(words)
        )
    data = {command.name: {"usage": command.usage, "summary": command.summary} for command in chosen}
    if len(chosen) > 1:
        return Result(data, table([command.name, command.summary] for command in chosen))
    only = chosen[0]
    rows = [["", ", ".join(p.flags) or p.usage, only.describe(p.name)] for p in only.params]
    if only.settings is not None:
        rows.append(["", "KEY=VALUE", only.describe("settings")])
    return Result(data, "\n\n".join(filter(None, [only.usage, only.summary, table(rows)])))

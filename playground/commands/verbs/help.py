"""help and explain, and the questions that `why` passes on. The catalogue is loaded only when one needs it."""

import re

from engine.events.base import Level
from playground.language import kinds
from playground.language.catalogue import Kind, Needs, Result, arg, command, commands, next_words
from playground.language.parser import parse_words
from playground.session.session import Session
from playground.text.problems import unknown
from playground.text.tables import table
from playground.text.words import t


@command(
    "help",
    arg("words", Kind("COMMAND|TERM", str, lambda _: next_words(())), None, many=True),
    changes=False,
    needs=Needs.REQUESTS,
    takes_text=True,
)
async def show_help(session: Session, words: list[str]) -> Result:
    from playground.explaining import questions
    from playground.explaining.answer import answer

    text = " ".join(words)
    chosen = [command for key, command in commands().items() if list(key[: len(words)]) == words]
    chosen = list(filter(session.backend.allows, chosen)) or chosen
    if not chosen and (matches := questions.about_question(text)):
        return answer(matches)
    if not chosen:
        raise unknown("explaining.no_help", text[:80], [c.name for c in commands().values()])
    data = {command.name: {"usage": command.usage, "summary": command.summary} for command in chosen}
    if len(chosen) > 1:
        parts = [table([command.name, command.summary] for command in chosen)]
    else:
        only = chosen[0]
        rows = [["", ", ".join(p.flags) or p.usage, only.describe(p.name)] for p in only.params]
        if only.settings is not None:
            rows.append(["", "KEY=VALUE", only.describe("settings")])
        parts = [only.usage, only.summary, table(rows)]
    if words and (term := questions.term(text)):
        from playground.text.wrapping import wrap

        parts.append("\n".join(wrap(term.meaning, 72)))
    return Result(data, "\n\n".join(filter(None, parts)))


@command("explain", arg("text", Kind("TEXT")), changes=False, needs=Needs.REQUESTS, takes_text=True, in_labs=True)
async def explain(session: Session, text: str) -> Result:
    from playground.explaining.answer import answer
    from playground.explaining.questions import about_text

    return answer(about_text(text))


async def answer_question(session: Session, question: str) -> Result | None:
    """For `why` with words that name no event. None if they are only a name, to which nothing has happened.

    It looks for a known error, then for current trouble with a name in the words, then for a known symptom or term.
    """
    from playground.explaining import matching, questions
    from playground.explaining.answer import answer

    snapshot = session.snapshot()
    names = {name for kind in (kinds.TOPIC, kinds.NODE, kinds.GROUP) for name in kind.options(snapshot)}
    if question in names or question.isdecimal():
        return None
    if re.fullmatch(r"[!-~]*", question):
        return answer(matches) if (matches := questions.named(question) or matching.find([question])) else None
    if matches := matching.find([question]):
        return answer(matches)
    matches = questions.about_question(question)
    words = (word.rstrip(".") for word in re.findall(r"[\w%.-]+", question[: questions.LONGEST_QUESTION], re.ASCII))
    for name in dict.fromkeys(word for word in words if word in names):
        entry = session.monitor.subject(snapshot, name)
        is_found = any(name in finding.about for finding in session.monitor.findings)
        if entry and (is_found or entry.event.level >= Level.WARNING or not matches):
            result = await session.perform(parse_words("why", name))
            return Result(result.data | {"about": name} if isinstance(result.data, dict) else {}, result.text)
    return answer(matches) if matches else Result({"matches": []}, t("explaining.no_answer"))

"""Matches as a person reads them, and as JSON."""

from collections.abc import Iterator
from typing import NamedTuple

from playground.explaining.catalogue import LikelyCause
from playground.explaining.matching import Match
from playground.explaining.signs import UNKNOWN
from playground.language.catalogue import Result
from playground.text.words import plain, t


class Line(NamedTuple):
    role: str  # error, title, label, text, cause, check or lab
    lead: str
    text: str
    lab: str = ""


class Diagnosis(Result, frozen=True):
    lines: tuple[Line, ...] = ()


def answer(matches: list[Match], lab_command: str = "lab open") -> Diagnosis:
    unknown = [match for match in matches if match.entry is UNKNOWN]
    matches = [match for match in matches if match.entry is not UNKNOWN]
    parts = [list(_lines(match, lab_command)) for match in matches] or [[Line("text", "", t("explaining.none"))]]
    for match in unknown if matches else ():
        parts.append(
            [Line("title", "? ", t("explaining.strange")), Line("label", "  ", _place(match) + plain(match.quote))]
        )
    lines = tuple(line for part in parts for line in (Line("text", "", ""), *part))[1:]
    text = "\n".join(line.lead + line.text for line in lines)
    return Diagnosis({"matches": [_data(match) for match in matches]}, text, lines)


def _causes(match: Match) -> list[LikelyCause]:
    return sorted(match.entry.causes, key=lambda cause: cause.number not in match.indicated)


def _labs(match: Match) -> list[str]:
    numbers = (0, *(cause.number for cause in _causes(match)))
    return list(dict.fromkeys(match.entry.labs[number] for number in numbers if number in match.entry.labs))


def _data(match: Match) -> dict[str, object]:
    entry, labs = match.entry, _labs(match)
    return {
        "id": entry.id,
        "error": entry.error or next(iter(entry.names), entry.meaning),
        "meaning": entry.meaning,
        "causes": [t("explaining.cause", cause=cause.text, check=cause.check) for cause in _causes(match)],
        "lab": next(iter(labs), None),
        "labs": labs,
        "harmless": match.is_harmless,
        "count": match.count,
        "file": match.file,
        "line": match.line,
        "text": match.quote or None,
    }


def _lines(match: Match, lab_command: str) -> Iterator[Line]:
    entry = match.entry
    if entry.error:
        heading = t("explaining.harmless", error=entry.error) if match.is_harmless else entry.error
        yield Line("title", "· ", heading) if match.is_harmless else Line("error", "✖ ", heading)
    elif entry.names:
        yield Line("title", "· ", entry.names[0])
    if match.quote and (match.count > 1 or match.file or match.quote != entry.error):
        yield Line("label", "  ", _place(match) + plain(match.quote))
    yield Line("text", "  ", entry.meaning) if entry.error or entry.names else Line("title", "· ", entry.meaning)
    if match.by_code:
        yield Line("label", "  ", t("explaining.by_code"))
    if match.is_doubtful:
        yield Line("label", "  ", t("explaining.doubtful"))
    named: set[str] = set()

    def lab(number: int, lead: str) -> Iterator[Line]:
        if (name := entry.labs.get(number)) and name not in named:
            named.add(name)
            yield Line("lab", lead, t("explaining.lab", command=f"{lab_command} {name}"), name)

    for place, cause in enumerate(_causes(match), 1):
        is_indicated = cause.number in match.indicated
        yield Line("cause", f"  {place}. ", t("explaining.indicated", cause=cause.text) if is_indicated else cause.text)
        yield Line("check", "     ↳ ", t("explaining.check", check=cause.check))
        yield from lab(cause.number, "     ")
    yield from lab(0, "  ")


def _place(match: Match) -> str:
    line = t("explaining.line", line=match.line) if match.line else ""
    where = " ".join(filter(None, [plain(match.file or ""), line]))
    if match.count > 1:
        return t("explaining.repeated_at" if where else "explaining.repeated", count=match.count, where=where)
    return t("explaining.at", where=where) if where else ""

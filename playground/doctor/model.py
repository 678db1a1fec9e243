"""Explanations, fixes and findings, and the wording of causes."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, Literal, NamedTuple, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from engine.conf.acl import FILE_NAME as ACL_FILE
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.commands import FixCommand, SetConf, UnsetConf
from playground.text.words import has, language, speaking, t

T = TypeVar("T")
Severity = Literal["info", "warning", "error"]
_PLAIN_EDITS = ("set", "set_and_restart", "unset")  # their own risk says only that the key counts
_TABLES = {"topics": "topics.json", "groups": "subscriptionGroup.json"}


class Cause(Struct, frozen=True):
    text: str
    file: str | None = None
    line: int | None = None
    key: str | None = None

    @classmethod
    def at_problem(cls, problem: str, file: str) -> "Cause":
        """A parser's complaint, which may open with its line."""
        number = re.match(r"line (\d+)", problem)
        return cls(problem, file, int(number[1]) if number else None)

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" if self.file and self.line else self.file or ""


class Fix(Struct, frozen=True):
    label: str
    commands: tuple[FixCommand, ...]
    risk: str = ""  # what it can cost, in one or two sentences

    @property
    def lines(self) -> list[str]:
        return [command.line for command in self.commands]


class Lazy(Sequence[T]):
    """Worked out when somebody looks, in the language spoken now. Most findings are only counted, many times over."""

    def __init__(self, make: Callable[[], Iterable[T | None]]) -> None:
        self._make, self._language = make, language()

    @cached_property
    def _items(self) -> tuple[T, ...]:
        with speaking(self._language):
            return tuple(item for item in self._make() if item is not None)

    def __getitem__(self, index: Any) -> Any:
        return self._items[index]

    def __len__(self) -> int:
        return len(self._items)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self._items == tuple(other)

    def __repr__(self) -> str:
        return repr(self._items)


class Explanation(Struct, frozen=True):
    title: str
    causes: Sequence[Cause] = ()
    fixes: Sequence[Fix] = ()
    note: str = ""  # about the present, such as that a finding is gone

    def data(self) -> dict[str, object]:
        return {
            "title": self.title,
            "note": self.note or None,
            "causes": [{"text": cause.text, "file": cause.file, "line": cause.line} for cause in self.causes],
            "fixes": [{"label": fix.label, "commands": fix.lines, "risk": fix.risk} for fix in self.fixes],
        }

    def text(self) -> str:
        lines = [self.title]
        for cause in self.causes:
            lines.append(f"  ↳ {cause.text}" + (f"  ({cause.place})" if cause.place else ""))
        lines += [self.note] * bool(self.note)
        for number, fix in enumerate(self.fixes, 1):
            lines += [t("app.fix_number", number=number, label=fix.label), *(f"    {line}" for line in fix.lines)]
            lines.append(f"  {t('app.risk', risk=fix.risk)}")
        return "\n".join(lines)


class Finding(Struct, frozen=True):
    rule: str
    severity: Severity
    about: tuple[str, ...]  # the nodes, topics and groups concerned; with the rule, its identity
    explanation: Explanation
    advice: str = ""  # what to do on a real cluster, where the first fix's commands do not carry over
    advice_risk: str = ""
    passes: str = ""  # what it only waits for, as a key under fixes.later

    @property
    def identity(self) -> tuple[str, ...]:
        """Without the number of a repeat, which changes when an earlier one goes."""
        return self.rule, *(name for name in self.about if not re.fullmatch(r"#\d+", name))

    @property
    def real_risk(self) -> str:
        """Of the steps for a real cluster."""
        return self.advice_risk or next((fix.risk for fix in self.explanation.fixes), "")

    @property
    def evidence(self) -> Cause:
        """The cause that points at the place to look first."""
        return max(self.explanation.causes, key=lambda c: (bool(c.line), bool(c.file), bool(c.key)), default=Cause(""))

    @property
    def told(self) -> Explanation:
        """Under its own title, a cause that only repeats it gives its place to the next."""
        first, *rest = self.explanation.causes or (Cause(""),)
        if not rest or first.text not in self.explanation.title or rest[0].file:
            return self.explanation
        return replace(self.explanation, causes=(replace(first, text=rest[0].text), *rest[1:]))

    def data(self) -> dict[str, object]:
        where, fixes = self.evidence, self.explanation.fixes
        return {
            "rule": self.rule,
            "severity": self.severity,
            "file": where.file,
            "line": where.line,
            "key": where.key,
            "message": self.explanation.title,
            "fix": "\n".join(fixes[0].lines) if fixes else None,
            "risk": fixes[0].risk if fixes else None,
        }


def causes(key: str, snapshot: Snapshot, broker: BrokerView | None = None, /, **values: object) -> tuple[Cause, ...]:
    """A catalogue entry, a cause on each line. A line may open with where its evidence is, in `broker`'s files:

    @conf:KEY   @topics:TOPIC:FIELD   @groups:GROUP:FIELD   @acl:ACCESS_KEY
    @line:KEY is for a cause that is about the file's line, and not about the value in force.
    """
    return tuple(cause_of(line, snapshot, broker) for line in t(key, **values).splitlines())


def cause_of(line: str, snapshot: Snapshot, broker: BrokerView | None) -> Cause:
    mark, _, text = line.partition(" ")
    source, *path = mark.removeprefix("@").split(":")
    if not mark.startswith("@") or not path:
        return Cause(line)
    if source == "acl":
        return Cause(text, f"conf/{ACL_FILE}", snapshot.acl_lines.get(path[0]))
    if broker is not None and source in ("conf", "line"):
        return Cause(text, broker.conf.file, broker.conf.line_of(path[0]), path[0])
    table = broker.tables.get(_TABLES.get(source, "")) if broker else None
    return Cause(text, table.file, table.line_of(*path[:2])) if table and table.data else Cause(text)


def finding(
    rule: str,
    severity: Severity,
    about: tuple[str, ...],
    snapshot: Snapshot,
    broker: BrokerView | None = None,
    fixes: Iterable[Fix | None] = (),
    /,
    *,
    variant: str = "",
    at: Cause | None = None,
    also: Iterable[Cause] = (),
    passes: str = "",
    **values: object,
) -> Finding:
    """Worded by `findings.RULE[.VARIANT].title`, `.causes` and `.advice`; with no fix, `.fallback` is the advice.

    The advice's risk is `fixes.advice_risk.RULE[.VARIANT]`, or else the first fix's.
    Outside the playground, `.real_title` and `.real_causes` take their place where they exist.
    """
    offered = fixes if isinstance(fixes, Lazy) else tuple(filter(None, fixes))
    keys, more = _keys_of(rule, variant, snapshot.source != "playground"), tuple(also)
    because = Lazy(lambda: (at, *causes(keys.causes, snapshot, broker, **values), *more))
    advice = keys.advice or (keys.fallback if keys.fallback and not offered else "")
    risk = t(keys.risk) if advice and keys.risk else ""
    explanation = Explanation(t(keys.title, **values), because, offered)
    return Finding(rule, severity, about, explanation, advice and t(advice, **values), risk, passes)


class _Keys(NamedTuple):
    """Of a finding's entries in the catalogue. Empty for one that it does not have."""

    title: str
    causes: str
    advice: str
    fallback: str
    risk: str


@cache
def _keys_of(rule: str, variant: str, is_real: bool) -> _Keys:
    def first(*keys: str) -> str:
        return next(filter(has, keys), "")

    key = ".".join(filter(None, ("findings", rule, variant)))
    title, causes = (
        (first(f"{key}.real_{part}") if is_real else "") or f"{key}.{part}" for part in ("title", "causes")
    )
    advice, fallback = first(f"{key}.advice", f"findings.{rule}.advice"), first(f"findings.{rule}.fallback")
    risk = first(f"fixes.advice_risk.{rule}.{variant}", f"fixes.advice_risk.{rule}")
    return _Keys(title, causes, advice, fallback, risk)


def fix(key: str, commands: Iterable[FixCommand], /, **values: object) -> Fix:
    """Worded by `fixes.KEY` and `fixes.risk.KEY`. A conf key that it sets may add a `fixes.key_risk`."""
    commands = tuple(commands)
    keys = (f"fixes.key_risk.{command.key}" for command in commands if isinstance(command, SetConf | UnsetConf))
    of_keys = [t(name) for name in dict.fromkeys(keys) if has(name)]
    own = [] if of_keys and key in _PLAIN_EDITS else [t(f"fixes.risk.{key}", **values)]
    return Fix(t(f"fixes.{key}", **values), commands, sentences(*own, *of_keys))


def sentences(*parts: str) -> str:
    return t("app.between_sentences").join(filter(None, parts))

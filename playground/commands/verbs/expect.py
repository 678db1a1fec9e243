"""`expect` checks one value of what `show` prints."""

import json
import operator
from collections.abc import Callable, Mapping
from typing import Any

from playground.language import kinds
from playground.language.catalogue import Kind, Needs, Result, arg, command, commands, next_words
from playground.session.session import Session
from playground.text.problems import ExpectationFailed, Problem, unknown
from playground.text.words import t

COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "contains": operator.contains,
}


def _path(text: str) -> str:
    subject, _, rest = text.partition(".")
    subjects = [*next_words(("show",)), "last"]
    if subject not in subjects:
        raise unknown("errors.unknown_subject", subject, subjects, choices=", ".join(subjects))
    if not rest and subject != "last" and any(param.required for param in commands()["show", subject].params):
        raise Problem(t("errors.path_needs_name", word=subject))
    return text


async def value_at(session: Session, path: str) -> object:
    """`route.Orders.broker-a.write` is `show route Orders`, then those keys. What is not there is None."""
    subject, *parts = path.split(".")
    value: object = session.last_result
    if subject != "last":
        show = commands()["show", subject]
        arguments = {param.name: param.default for param in show.params}
        if "name" in arguments and parts:
            cut = _parts_in_name(parts, list(kinds.NODE.options(session.snapshot())))
            arguments["name"], parts = ".".join(parts[:cut]), parts[cut:]
        value = (await show.run(session, **arguments)).data
    while parts:
        cut = _parts_in_name(parts, value) if isinstance(value, Mapping) else 1
        key, parts = ".".join(parts[:cut]), parts[cut:]
        if isinstance(value, Mapping) and key in value:
            value = value[key]
        elif isinstance(value, Mapping | list) and key == "length":
            value = len(value)
        else:
            value = value[int(key)] if isinstance(value, list) and key.isdecimal() and int(key) < len(value) else None
    return value


def _parts_in_name(parts: list[str], names: Mapping[str, object] | list[str]) -> int:
    """How many of the first parts make one name. Names may have dots in them."""
    return next((cut for cut in range(len(parts), 1, -1) if ".".join(parts[:cut]) in names), 1)


def _literal(text: object) -> Any:
    try:
        return json.loads(text) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        return text


PATH = Kind("PATH", _path, lambda _: [f"{word}." for word in [*next_words(("show",)), "last"]])


@command(
    "expect",
    arg("path", PATH),
    arg("comparison", kinds.choice(*COMPARISONS)),
    arg("value", Kind("VALUE")),
    changes=False,
    needs=Needs.REQUESTS,
    in_labs=True,
    is_last_result=False,
)
async def expect(session: Session, path: str, comparison: str, value: str) -> Result:
    try:
        actual = await value_at(session, path)
    except Problem as problem:
        raise ExpectationFailed(str(problem)) from None
    as_text = comparison == "contains" and isinstance(actual, str | Mapping)
    try:
        holds = COMPARISONS[comparison](*((actual, value) if as_text else (_literal(actual), _literal(value))))
    except TypeError:
        holds = False
    if not holds:
        shown = json.dumps(actual, ensure_ascii=False)
        raise ExpectationFailed(t("errors.expectation", path=path, comparison=comparison, value=value, actual=shown))
    return Result({"ok": True, "actual": actual}, t("results.as_expected"))

"""Misread lines of a conf file, in words."""

from engine.conf.keys import CHOICES
from engine.conf.lint import Misread
from playground.text.words import has, listed, t


def misread_text(misread: Misread) -> str:
    """The cause, and what RocketMQ makes of the line."""
    cause = t(
        f"findings.misread.{misread.cause}",
        key=misread.key,
        typed=misread.typed,
        meant=misread.meant_key,
        other=misread.other_line,
        release=misread.release,
        swallowed=listed([key for key, _ in misread.swallowed]),
        choices=listed(CHOICES.get(misread.key, ())),
    )
    if misread.taken is not None:
        return cause + t("findings.misread.taken_as", value=f'"{misread.taken}"')
    default = misread.default if misread.meant_key == misread.key else None
    if misread.cause == "inert":
        return cause
    return cause + (t("findings.misread.default", value=default) if default else t("findings.misread.nothing_set"))


def file_problem_text(problem: str) -> str:
    keys = (f"app.file_problem.{problem}", f"findings.file_problem.{problem}")
    return next((t(key) for key in keys if has(key)), problem)

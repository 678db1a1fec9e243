"""Errors that the user can correct. Their text is ready to show."""

import difflib
from collections.abc import Iterable

from playground.text.words import t


class Problem(Exception):
    """Something that was asked for cannot be done."""


class ExpectationFailed(Problem):
    pass


def unreadable(path: object, error: OSError) -> Problem:
    return Problem(t("errors.unreadable", path=str(path), reason=error.strerror))


def unknown(key: str, word: str, known: Iterable[str], **values: object) -> Problem:
    """`key` says what is unknown; the nearest known word is added."""
    by_lower = {option.lower(): option for option in known}
    nearest = difflib.get_close_matches(word.lower(), by_lower, n=1, cutoff=0.4)
    hint = t("errors.did_you_mean", word=by_lower[nearest[0]]) if nearest else ""
    return Problem(t(key, word=word, **values) + hint)

"""The topic that a mistyped name was meant to be."""

import re
from collections.abc import Iterable

SHORTEST_COMPARED = 4


def meant(name: str, topics: Iterable[str]) -> str:
    """One that differs in case or punctuation, by a namespace or a tag, or by one typo. Else nothing."""
    plain = _plain(name)
    known = {_plain(topic): topic for topic in topics if topic != name and not topic.startswith("%")}
    return known.get(plain) or next((topic for other, topic in known.items() if _is_typo(plain, other)), "")


def _plain(name: str) -> str:
    """`Orders:paid` is how Spring names a destination, and `dev%Orders` has a namespace."""
    return re.sub(r"[-_.\s]", "", name.partition(":")[0].rpartition("%")[2].lower())


def _is_typo(one: str, other: str) -> bool:
    """Orders1 and Orders2, or TopicA and TopicB, are a series and no typo."""
    if abs(len(one) - len(other)) > 1 or min(len(one), len(other)) < SHORTEST_COMPARED:
        return False
    start = _shared(one, other)
    end = _shared(one[start:][::-1], other[start:][::-1])
    typed, right = one[start : len(one) - end], other[start : len(other) - end]
    if (typed + right).isdecimal() or (not end and len(typed) == len(right) == 1):
        return False
    return max(len(typed), len(right)) == 1 or (len(typed) == 2 and typed == right[::-1])


def _shared(one: str, other: str) -> int:
    """How many characters both begin with."""
    pairs = list(zip(one, other, strict=False))
    return next((at for at, (left, right) in enumerate(pairs) if left != right), len(pairs))

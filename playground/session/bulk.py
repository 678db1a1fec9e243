"""Scripts that add clients by the hundred. The doctor visits every client, so it does not look after each line."""

from collections.abc import Iterable, Iterator
from itertools import groupby

from playground.language.catalogue import Call

ADDING = ("consumer add", "producer add")
EXAMINED_FIRST = 20


def with_examinations(calls: Iterable[Call]) -> Iterator[tuple[Call, bool]]:
    """Each call, and whether the doctor looks after it: of such lines in a row, after the first twenty and the last."""
    for is_adding, group in groupby(calls, lambda call: call.command.name in ADDING):
        for number, call in enumerate(in_a_row := list(group), 1):
            yield call, not is_adding or number <= EXAMINED_FIRST or number == len(in_a_row)

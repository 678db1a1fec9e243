"""`send --delay` takes a level. Whoever gives it a time is shown the levels, and the nearest one."""

from collections.abc import Sequence
from typing import NamedTuple

from engine.conf.keys import KEYS, parse_delay_levels
from engine.snapshot.views import Snapshot
from playground.language import kinds
from playground.language.catalogue import Kind
from playground.text.problems import Problem
from playground.text.words import listed, t

_LEVEL = kinds.integer(0, 1000, "LEVEL")


class TimeGiven(NamedTuple):
    word: str
    span: int


def _parse(text: str) -> int | TimeGiven:
    try:
        return TimeGiven(text, kinds.SPAN.parse(text))
    except Problem:
        return int(_LEVEL.parse(text))


DELAY = Kind(_LEVEL.placeholder, _parse)


def not_a_level(given: TimeGiven, topic: str, snapshot: Snapshot) -> Problem:
    """With the levels of the masters that have the topic, or of all masters when none has it yet."""
    masters = [broker for broker in snapshot.brokers if broker.is_master]
    masters = [broker for broker in masters if topic in broker.topics] or masters
    tables: dict[str, list[str]] = {}
    for broker in masters:
        if parse_delay_levels(levels := broker.conf.in_force.get("messageDelayLevel", "")):
            tables.setdefault(levels, []).append(broker.name)
    lines = [_describe(given, levels, names) for levels, names in tables.items()]
    lines = lines or [_describe(given, KEYS["messageDelayLevel"].default or "", ())]
    has_timers = bool(masters) and all("timers" in broker.conf.profile.parts for broker in masters)
    advice = t("errors.delay.use_timer" if has_timers else "errors.delay.not_a_level", word=given.word)
    return Problem("\n".join([advice, *lines]))


def _describe(given: TimeGiven, levels: str, brokers: Sequence[str]) -> str:
    spans, words = parse_delay_levels(levels) or [], levels.split()
    nearest = min(range(len(spans)), key=lambda at: (abs(spans[at] - given.span), -spans[at]))  # late rather than early
    return t(
        "errors.delay.levels" if brokers else "errors.delay.default_levels",
        brokers=listed(brokers),
        levels=" ".join(f"{level}={word}" for level, word in enumerate(words, 1)),
        level=nearest + 1,
        word=words[nearest],
    )

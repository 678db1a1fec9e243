"""The catalogues are whole, and their two languages agree."""

import re
import string

import pytest

from engine.events.base import Event, Level
from playground.doctor import headlines
from playground.language.catalogue import commands
from playground.text import words
from playground.text.formats import span
from playground.text.wrapping import wrap
from playground.ui.actions import ACTIONS
from tests.sentences import catalogue

AREAS = sorted({path.name.partition(".")[0] for path in words.LOCALES.glob("*.toml")})
SOURCE = "\n".join(path.read_text("utf-8") for path in words.LOCALES.parents[1].rglob("*.py"))


def placeholders(text):
    return {name for _, name, *_ in string.Formatter().parse(text) if name}


@pytest.mark.parametrize("area", AREAS)
def test_both_languages_have_the_same_placeholders_and_evidence(area):
    for key, entry in catalogue(area).items():
        assert placeholders(entry["en"]) == placeholders(entry["zh"]), key
        assert re.findall(r"^@\S+", entry["en"], re.M) == re.findall(r"^@\S+", entry["zh"], re.M), key


@pytest.mark.parametrize("area", AREAS)
def test_an_entry_read_alone_is_what_the_whole_file_says(area):
    for key, entry in catalogue(area).items():
        assert words._entry(key) == entry, key


@pytest.mark.parametrize("key", ["why.NodeChanged", "why.resolved.en", "why.", "why", "why.re.olved", "why.\udc80"])
def test_a_part_of_a_key_is_no_key(key):
    assert not words.has(key)


def test_every_key_that_the_source_spells_out_exists():
    keys = set(re.findall(r"""\bt\(\s*["']([a-z_]+\.[\w.]+)["']""", SOURCE)) - {"area.key"}
    assert len(keys) > 100
    assert [key for key in sorted(keys) if not words.has(key)] == []


def test_every_command_parameter_and_key_is_described():
    for command in commands().values():
        assert command.summary
        assert [param.name for param in command.params if not command.describe(param.name)] == [], command.name
    assert all(words.has(f"keys.{action.id}.long") for action in ACTIONS)


def test_every_kind_of_event_has_a_headline():
    worded = {key.split(".")[1] for key in catalogue("events")}
    kinds = {kind.__name__ for kind in Event.kinds() if kind.LEVEL > Level.TRAFFIC}
    assert headlines.Noticed.__name__ in kinds
    assert kinds <= worded


@pytest.mark.parametrize(
    ("milliseconds", "text"), [(0, "0s"), (250, "250ms"), (61_000, "1m1s"), (3_605_000, "1h"), (180_000_000, "2d2h")]
)
def test_spans(milliseconds, text):
    assert span(milliseconds) == text


def test_chinese_wraps_between_characters_but_not_before_punctuation():
    assert wrap("队列数取较小的，TBW102 是模板", 14) == ["队列数取较小", "的，TBW102 是", "模板"]

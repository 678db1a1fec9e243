"""No entry of a catalogue is left behind when the code that said it goes."""

import re
from functools import cache

from playground.cli import program_names
from playground.history.shipped import save_names
from playground.language.catalogue import commands, next_words
from playground.text.words import LOCALES
from tests.outcomes import ROOT
from tests.sentences import catalogue

SOURCE = "\n".join(path.read_text("utf-8") for top in ("playground", "engine") for path in (ROOT / top).rglob("*.py"))
KEYS = [key for area in {path.name.partition(".")[0] for path in LOCALES.glob("*.toml")} for key in catalogue(area)]
WHOLE = set(re.findall(r"""["']([\w.-]+)(?=["'])""", SOURCE))
STARTS = set(re.findall(r"""f["']([\w.-]+)\{""", SOURCE))
STARTS |= {"events.", *(f"labs.fact.{subject}_" for subject in next_words(("show",)))}  # these are built in two steps
MIDDLES = set(re.findall(r"""\}([\w.-]+)(?=["'{])""", SOURCE))
NAMES = set(re.findall(r"(?:class|def) (\w+)", SOURCE))
MEMBERS = set(re.findall(r"(?m)^    ([A-Z][A-Z_\d]*) = ", SOURCE))
PIECES = (
    WHOLE
    | STARTS
    | MIDDLES
    | NAMES
    | MEMBERS
    | set(map(str.lower, WHOLE | MEMBERS))
    | {*save_names(), *program_names()}
) - {"_"}


@cache
def can_be_joined(text):
    """From strings, parts of f-strings, and the names of classes, functions and enum members."""
    cuts = (at for at in range(1, len(text)) if {text[at - 1], text[at]} & {".", "_"})
    return text in PIECES or any(text[:at] in PIECES and can_be_joined(text[at:]) for at in cuts)


def can_be_built(key):
    return key in WHOLE or any(key[:at] in STARTS and can_be_joined(key[at:]) for at in range(len(key)))


def keys_of_commands():
    for command in commands().values():
        yield f"commands.{'.'.join(command.words)}"
        for name in [param.name for param in command.params] + ["settings"] * bool(command.settings):
            keys = (f"params.{'.'.join([*command.words[:depth], name])}" for depth in range(3, -1, -1))
            yield next(key for key in keys if key in KEYS)


def test_every_command_and_parameter_that_is_described_exists():
    assert {key for key in KEYS if key.startswith(("commands.", "params."))} == set(keys_of_commands())


def test_the_source_can_build_every_other_key():
    others = (key for key in KEYS if not key.startswith(("commands.", "params.")))
    assert [key for key in others if not can_be_built(key)] == []


def test_a_key_that_nothing_names_is_noticed():
    assert not any(map(can_be_built, ["errors.no_such_sentence", "why.send.no_such_cause", "results.title"]))

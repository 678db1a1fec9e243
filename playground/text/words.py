"""Everything that mqplay says, in English and Simplified Chinese.

`t("area.key", **values)` looks in locales/AREA.toml and AREA.*.toml, for a line `key.en = ` and
the `key.zh = ` that follows it.
Besides Python's own, a placeholder can have these formats: `{n:#queue}` (4 queues), `{ms:span}` and `{bytes:size}`.
"""

import locale
import os
import re
import string
import tomllib
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from playground.text.formats import size, span

LANGUAGES = ("en", "zh")
LOCALES = Path(__file__).with_name("locales")
_ENTRY = re.compile(rb"\n[\w.-]+\.en = ")
_language = "en"


def language() -> str:
    return _language


def set_language(code: str) -> None:
    global _language
    _language = code


@contextmanager
def speaking(code: str) -> Iterator[None]:
    """Nothing may be awaited inside."""
    before = language()
    set_language(code)
    try:
        yield
    finally:
        set_language(before)


def system_language() -> str:
    names = (os.environ.get(name) for name in ("MQPLAY_LANG", "LC_ALL", "LC_MESSAGES", "LANG"))
    name = next(filter(None, names), None) or locale.getlocale()[0] or ""
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


@cache
def _files() -> list[Path]:
    return sorted(path for path in LOCALES.iterdir() if path.suffix == ".toml")


@cache
def _source(area: str) -> bytes:
    return b"".join(b"\n" + path.read_bytes() for path in _files() if path.name.startswith(f"{area}."))


@lru_cache(maxsize=4096)
def _entry(key: str) -> dict[str, str]:
    """Empty if there is none. Only its own lines are parsed: an area has hundreds of entries, and a run says few."""
    area, _, name = key.partition(".")
    source = _source(area)
    if (start := source.find(f"\n{name}.en = ".encode(errors="replace"))) < 0:
        return {}
    following = _ENTRY.search(source, start + 1)
    table = tomllib.loads(source[start : following.start() + 1 if following else None].decode())
    for part in name.split("."):
        table = table[part]
    return table


@cache
def _parts(text: str) -> list[tuple[str, str | None, str]]:
    """Each piece of plain text, with the name and the format of the placeholder after it."""
    return [(literal, name, spec or "") for literal, name, spec, _ in string.Formatter().parse(text)]


def _formatted(value: Any, spec: str) -> str:
    if spec.startswith("#"):
        return f"{value:,} {spec[1:]}{'' if value == 1 else 's'}"
    if spec in ("span", "size"):
        return span(value) if spec == "span" else size(value)
    return plain(format(value, spec))


def has(key: str) -> bool:
    return bool(_entry(key))


def t(key: str, /, **values: object) -> str:
    if not (entry := _entry(key)):
        raise KeyError(key)
    text = entry[_language]
    if "{" not in text:
        return text
    return "".join([lead + _formatted(values[name], spec) if name else lead for lead, name, spec in _parts(text)])


def plain(text: str) -> str:
    """Text from users, messages and files, safe to show on one line: no escapes, no invisible characters."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() or char == "\u3000" else _stand_in(char) for char in text)


def _stand_in(char: str) -> str:
    if char in "\n\r\t" or unicodedata.category(char) == "Zs":
        return " "
    return chr(0x2400 + ord(char)) if char < " " else "\ufffd"


def plain_lines(text: str) -> str:
    return "\n".join("\t".join(map(plain, line.split("\t"))) for line in text.split("\n"))


def listed(items: object) -> str:
    return t("app.comma").join(map(str, items)) if isinstance(items, list | tuple | set | dict) else str(items)

"""Everything that mqplay says, in English and Simplified Chinese.

`t("area.key", **values)` looks in locales/AREA.toml and AREA.*.toml, where each key has an `en` and a `zh`.
Besides Python's own, a placeholder can have these formats: `{n:#queue}` (4 queues), `{ms:span}` and `{bytes:size}`.
"""

import locale
import os
import string
import tomllib
import unicodedata
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from typing import Any

LANGUAGES = ("en", "zh")
LOCALES = Path(__file__).with_name("locales")
_language = "en"


def language() -> str:
    return _language


def set_language(code: str) -> None:
    global _language
    _language = code


def system_language() -> str:
    names = (os.environ.get(name) for name in ("MQPLAY_LANG", "LC_ALL", "LC_MESSAGES", "LANG"))
    name = next(filter(None, names), None) or locale.getlocale()[0] or ""
    return "zh" if name.lower().startswith(("zh", "chinese")) else "en"


@cache
def catalogue(area: str) -> dict[str, dict[str, str]]:
    entries: dict[str, dict[str, str]] = {}

    def collect(prefix: str, table: dict[str, Any]) -> None:
        if "en" in table:
            entries[prefix] = {code: table[code] for code in LANGUAGES}
        for name, value in table.items():
            if isinstance(value, dict):
                collect(f"{prefix}.{name}", value)

    for path in (LOCALES / f"{area}.toml", *sorted(LOCALES.glob(f"{area}.*.toml"))):
        collect(area, tomllib.loads(path.read_text("utf-8")))
    return entries


class _Formatter(string.Formatter):
    def format_field(self, value: Any, format_spec: str) -> str:
        if format_spec.startswith("#"):
            return f"{value:,} {format_spec[1:]}{'' if value == 1 else 's'}"
        if format_spec in ("span", "size"):
            return span(value) if format_spec == "span" else size(value)
        return plain(format(value, format_spec))


_FORMATTER = _Formatter()


def has(key: str) -> bool:
    return key in catalogue(key.partition(".")[0])


def t(key: str, /, **values: object) -> str:
    text = catalogue(key.partition(".")[0])[key][_language]
    return _FORMATTER.vformat(text, (), values) if "{" in text else text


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


def span(milliseconds: float) -> str:
    """In the two largest units, as `advance` reads them: 1h30m."""
    left = max(int(milliseconds), 0)
    if left < 1000:
        return f"{left}ms" if left else "0s"
    parts: list[str] = []
    for unit, length in (("d", 86_400_000), ("h", 3_600_000), ("m", 60_000), ("s", 1000)):
        count, left = divmod(left, length)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])


def countdown(milliseconds: int) -> str:
    return span(-(-milliseconds // 1000) * 1000)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.{0 if count >= 100 or count == int(count) else 1}f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def moment(time: int, zone: int, pattern: str = "%H:%M:%S") -> str:
    try:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time + zone)).strftime(pattern)
    except OverflowError:
        return str(time)


def date(time: int, zone: int) -> str:
    return moment(time, zone, "%Y-%m-%d %H:%M:%S")


def listed(items: object) -> str:
    return t("app.comma").join(map(str, items)) if isinstance(items, list | tuple | set | dict) else str(items)


def runs(numbers: list[int]) -> str:
    """[0, 1, 2, 5] is `q0-2, q5`."""
    groups: list[list[int]] = []
    for number in sorted(numbers):
        if groups and groups[-1][-1] == number - 1:
            groups[-1][1:] = [number]
        else:
            groups.append([number])
    return ", ".join("q" + "-".join(map(str, group)) for group in groups)

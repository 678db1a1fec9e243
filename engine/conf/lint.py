"""Lines of a broker.conf that do not do what they seem to. RocketMQ reports none of them."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass

from engine.conf.document import ConfDocument, Line, as_typed
from engine.conf.keys import CHOICES, KEYS, nearest_key, parse_size, taken_as

_BOM = "\xef\xbb\xbf"
_TRUE_WORDS = ("true", "yes", "y", "on", "1")
_FALSE_WORDS = ("false", "no", "n", "off", "0")
_INLINE_COMMENT = re.compile(r"\s+(#|//).*|#.*")


@dataclass(frozen=True)
class Misread:
    cause: str
    line: int
    key: str
    typed: str
    taken: str | None  # None: the line sets nothing
    meant_key: str | None = None
    meant_value: str | None = None
    other_line: int | None = None


def lint(document: ConfDocument) -> list[Misread]:
    return [misread for line in document.lines if line.key is not None for misread in _check(line, line.key, document)]


def _check(line: Line, key: str, document: ConfDocument) -> Iterator[Misread]:
    last = document.settings[key]
    if key not in KEYS:
        if key != _BOM and not key.startswith((f"{_BOM}#", f"{_BOM}!")):
            yield _unknown(line, key)
    elif last is not line:
        if last.value != line.value:
            yield Misread("duplicate", line.number, key, as_typed(line.value), last.value, other_line=last.number)
    elif cause := _value_cause(line, key):
        typed = as_typed(line.value)
        yield Misread(cause, line.number, key, typed, taken_as(key, line.value), key, _meant(key, typed))


def _unknown(line: Line, key: str) -> Misread:
    typed, value = as_typed(key), as_typed(line.value)
    plain = _visible(unicodedata.normalize("NFKC", typed))
    name = re.split(r"[^\w.]", plain, maxsplit=1)[0]
    meant: str | None = name
    if key.startswith(_BOM):
        cause, meant = "bom", name if name in KEYS else nearest_key(name)
    elif name not in KEYS:
        meant = nearest_key(name)
        cause = "misspelt" if meant else "unknown"
    elif name == plain:
        cause = "invisible"
    else:
        cause, value = "separator", plain[len(name) + 1 :] or value
    return Misread(cause, line.number, _visible(typed), value, None, meant, _meant(meant, value) if meant else None)


def _visible(text: str) -> str:
    return "".join(char for char in text if unicodedata.category(char) != "Cf").strip()


def _value_cause(line: Line, key: str) -> str | None:
    kind, value, typed = KEYS[key].type, line.value, as_typed(line.value)
    is_text = kind == "String" and key not in CHOICES
    understood = value.lower() in ("true", "false") if kind == "boolean" else taken_as(key, value) is not None
    if understood and not is_text:
        return None
    if _INLINE_COMMENT.search(value):
        return "comment"
    if value != value.rstrip(" \t"):
        return None if key == "messageDelayLevel" else "space"
    if typed != _visible(typed):
        return "invisible"
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        return "quoted"
    if is_text:
        return None if line.source.isascii() else "encoding"
    if kind == "boolean":
        return "boolean"
    if key in CHOICES:
        return "choice"
    return "unit" if re.fullmatch(r"\d+\s*[a-zA-Z]+", value) else "number"


def _meant(key: str, typed: str) -> str | None:
    """The value that the person most likely wanted, if that is plain."""
    text = _visible(_INLINE_COMMENT.sub("", typed)).strip("\"'")
    if KEYS[key].type == "boolean":
        return "true" if text.lower() in _TRUE_WORDS else "false" if text.lower() in _FALSE_WORDS else None
    if key in CHOICES:
        return taken_as(key, text.upper().replace("-", "_"))
    if "Size" in key and (size := parse_size(text)) is not None:
        text = str(size)
    return taken_as(key, text)

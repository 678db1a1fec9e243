"""fastjson's dialect: JSON in which a key may also be a bare number or a whole object.

    {"offsetTable":{0:17,1:14}}
    {"offsetTable":{{"brokerName":"broker-a","queueId":3,"topic":"Orders"}:0}}

It also reads what hands leave in a file: comments, single quotes, bare keys and spare commas.
Fields are written in alphabetical order, and null ones are left out.
"""

import base64
import json
import math
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from engine.protocol.errors import Malformed

T = TypeVar("T")
MAX_DEPTH = 64
_CONTAINERS = frozenset({dict, list})

_SPACE = r"(?:\s++|/\*.*?\*/|//[^\r\n]*+)*+"
_SCALAR = r'"[^"\\]*+(?:\\.[^"\\]*+)*+"|-?\d++(?:\.\d++)?(?:[eE][-+]?\d++)?|(?:true|false|null)\b'
_LOOSE = r"'([^'\\]*+(?:\\.[^'\\]*+)*+)'|([A-Za-z_$][\w$]*+)(?=\s*+:)"
_TOKEN = re.compile(rf"{_SPACE}(?:([{{}}\[\]:,])|({_SCALAR})|{_LOOSE})", re.DOTALL | re.ASCII)
_REST = re.compile(_SPACE, re.DOTALL | re.ASCII)
_scalar = json.JSONEncoder(ensure_ascii=False).encode


class _ObjectKey(dict[Any, Any]):
    """An object that stands where a key does."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(repr(self))


def as_key(value: object) -> object:
    return _ObjectKey(value) if isinstance(value, dict) else value


class _Parser:
    def __init__(self, text: str) -> None:
        self.text = text
        self.at = 0

    def rest(self) -> str:
        space = _REST.match(self.text, self.at)
        return self.text[space.end() if space else self.at :]

    def fail(self, problem: str) -> Malformed:
        rest = self.rest()
        line = self.text.count("\n", 0, len(self.text) - len(rest)) + 1
        return Malformed(f"line {line}: {problem}, found {repr(rest[:12]) if rest else 'the end'}")

    def take(self, mark: str) -> bool:
        token = _TOKEN.match(self.text, self.at)
        if token is None or token[1] != mark:
            return False
        self.at = token.end()
        return True

    def value(self, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise self.fail(f"nested more than {MAX_DEPTH} deep")
        token = _TOKEN.match(self.text, self.at)
        if token is None or token[1] not in (None, "{", "["):
            raise self.fail("expected a value")
        if token[1] is not None:
            self.at = token.end()
            return self.object(depth + 1) if token[1] == "{" else self.array(depth + 1)
        if token[2] and len(token[2]) < 20 and token[2].isdigit():  # nearly all of a consumerOffset.json
            self.at = token.end()
            return int(token[2])
        try:
            scalar = token[4] or json.loads(token[2] or _double_quoted(token[3]), strict=False)
        except ValueError:
            raise self.fail("expected a string or number") from None
        if isinstance(scalar, float) and math.isinf(scalar):
            raise self.fail("expected a number that fits in a double")
        self.at = token.end()
        # Half of a surrogate pair is no character, and Java writes it out as a question mark too.
        return scalar.encode("utf-8", "replace").decode() if isinstance(scalar, str) else scalar

    def another(self, closer: str, first: bool) -> bool:
        """Steps over commas. fastjson forgives spare ones, as left by deleting a last entry."""
        separated = first
        while self.take(","):
            separated = True
        if self.take(closer):
            return False
        if not separated:
            raise self.fail(f"expected , or {closer}")
        return True

    def array(self, depth: int) -> list[Any]:
        items: list[Any] = []
        while self.another("]", not items):
            items.append(self.value(depth))
        return items

    def object(self, depth: int) -> dict[Any, Any]:
        members: dict[Any, Any] = {}
        while self.another("}", not members):
            key = self.value(depth)
            if isinstance(key, list) or not self.take(":"):
                raise self.fail("expected a key and :")
            members[as_key(key)] = self.value(depth)
        return members


def _double_quoted(text: str) -> str:
    return '"' + re.sub(r"""\\.|\"""", lambda found: {"\\'": "'", '"': '\\"'}.get(found[0], found[0]), text) + '"'


def _is_shallow(value: object) -> bool:
    level: list[Iterable[Any]] = [[value]]
    for _ in range(MAX_DEPTH + 1):
        nested = [item for group in level for item in group if type(item) in _CONTAINERS and item]
        if not nested:
            return True
        level = [item.values() if isinstance(item, dict) else item for item in nested]
    return False


def loads(data: bytes) -> Any:
    with suppress(ValueError, RecursionError):
        value = msgspec.json.decode(data)
        if len(data) <= 2 * MAX_DEPTH or _is_shallow(value):
            return value
    parser = _Parser(data.decode("utf-8-sig", "replace"))
    value = parser.value(0)
    if parser.rest().strip("\0\x1a"):
        raise parser.fail("expected the end")
    return value


def convert(plain: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(plain, kind, strict=False)
    except (msgspec.ValidationError, RecursionError) as error:
        raise Malformed(_with_entry_named(str(error), plain, kind)) from None


def _with_entry_named(problem: str, plain: Any, kind: type[T]) -> str:
    """msgspec writes `$.table[...]` for any entry of a table, of which there may be thousands."""
    found = re.search(r"`\$\.(\w+)\[\.\.\.\]", problem)
    for key, entry in plain[found[1]].items() if found else ():
        try:
            msgspec.convert(plain | {found and found[1]: {key: entry}}, kind, strict=False)
        except msgspec.ValidationError:
            return problem.replace("[...]", f"[{str(key)[:130]}]", 1)
    return problem


def fields_of(struct: msgspec.Struct) -> dict[str, Any]:
    """A struct's fields under their wire names, as fastjson would list them."""
    pairs = zip(struct.__struct_encode_fields__, msgspec.structs.astuple(struct), strict=True)
    return {name: value for name, value in sorted(pairs) if value is not None}


def dumps(value: object, *, pretty: bool = False) -> bytes:
    return _write(value, "\n" if pretty else "").encode("utf-8", "replace")


class Verbatim(str):
    """A value that is written already."""


def pretty_member(key: str, value: object, depth: int) -> str:
    """Of an object that lies so deep in a pretty text."""
    inner = "\n" + "\t" * (depth + 1)
    return f"{inner}{_scalar(key)}:{_write(value, inner)}"


def pretty_object(members: list[str], depth: int) -> Verbatim:
    return Verbatim("{" + ",".join(members) + ("\n" + "\t" * depth if members else "") + "}")


def _write(value: object, margin: str) -> str:
    if type(value) is int or type(value) is Verbatim:
        return str(value)
    if type(value) is str:
        return _scalar(value)
    inner = margin and margin + "\t"
    if isinstance(value, msgspec.Struct):
        value = fields_of(value)
    if isinstance(value, Mapping):
        # Only string keys start a new line, hence the odd look of consumerOffset.json.
        parts = [
            f"{inner if isinstance(key, str) else ''}{_write(key, inner)}:{_write(item, inner)}"
            for key, item in value.items()
        ]
        return "{" + ",".join(parts) + (margin if parts else "") + "}"
    if isinstance(value, list | tuple):
        parts = [inner + _write(item, inner) for item in value]
        return "[" + ",".join(parts) + (margin if parts else "") + "]"
    return _scalar(base64.b64encode(value).decode() if isinstance(value, bytes) else value)

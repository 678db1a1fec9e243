"""Finding the catalogue's error strings in text that has been wrapped, quoted, escaped or coloured.

Both sides are squashed: lower case, with no spaces, line breaks, quotes or angle brackets. So

    connect to <172.17.0.2:10
    911> failed

holds the sign `connect to …:10911 failed`, where … stands for a short stretch of anything.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from playground.explaining.catalogue import KnownTrouble, by_code, entries

GAP, NUMBER = "…", "{n}"
LONGEST_GAP = 120
SPECIFIC, BROAD, VAGUE, UNLISTED = 3, 2, 1, 0
UNKNOWN = KnownTrouble("unknown", "", "")  # stands for any of RocketMQ's exceptions that no entry accounts for
_COLOUR = re.compile(r"(?:\x1b|\\u001[bB]|\\x1b|\\033|\^\[)\[[0-9;?]*[A-Za-z]")
_ESCAPED = re.compile(r"\\u00(?:3[ce]|2[27])|&(?:lt|gt|quot|nbsp|#39|#x27);", re.IGNORECASE)
_WIDE_FILLER = re.compile("[\xa0\u2000-\u200d\u3000\ufeff‘’“”│┃⏎]")
_FILLER = b" \t\r\f\v<>|\"'`*\\"
_CODE = re.compile(rb"code:(\d{1,5}),?(?:desc|remark)|response-code=(\d{5})")
_KINDS = (b"mqclient", b"mqbroker", b"acl", b"proxy", b"dledger", b"remotingcommand", b"toomuchrequest")
_EXCEPTION = re.compile(b"exception:(?:%s)" % b"|".join(b"(?<=%sexception:)" % kind for kind in _KINDS))


class Sign(NamedTuple):
    entry: KnownTrouble
    pattern: re.Pattern[bytes]
    anchor: bytes  # its longest literal part
    length: int  # of all its literal parts
    probes: frozenset[int]


class Hit(NamedTuple):
    start: int
    end: int
    entry: KnownTrouble
    rank: int
    length: int  # 0 for a response code
    sign: int


def without_colours(text: str) -> str:
    return _COLOUR.sub("", text) if any(mark in text for mark in "\x1b\\^") else text


def squashed_lines(text: str) -> bytes:
    text = _ESCAPED.sub("", text) if "&" in text or "\\u" in text else text
    text = text if text.isascii() else _WIDE_FILLER.sub("", text)
    return text.encode(errors="replace").lower().translate(None, _FILLER)


def squash(text: str) -> bytes:
    return squashed_lines(text).replace(b"\n", b"")


def _words(data: bytes) -> memoryview:
    return memoryview(data)[: len(data) & ~7].cast("Q")


def _sign(entry: KnownTrouble, text: str) -> Sign:
    first, *rest = parts = [squash(part) for part in text.split(GAP)]
    # Before a short part, such as `:9876 failed`, a gap stops at that part's last word: another error lies past it.
    stops = (re.escape(part[-6:] if len(part) < 16 else part) for part in rest)
    gaps = (
        b"(?:(?!%s).){0,%d}?%s" % (stop, LONGEST_GAP, re.escape(part)) for stop, part in zip(stops, rest, strict=True)
    )
    pattern = (re.escape(first) + b"".join(gaps)).replace(re.escape(NUMBER).encode(), rb"\d+")
    anchor = max((piece for part in parts for piece in part.split(NUMBER.encode())), key=len)
    # Wherever 15 bytes lie, 8 of them fill an aligned word. Looking for those rules most signs out in one pass.
    tail = anchor[-15:]
    probes = frozenset(_words(tail[at:])[0] for at in range(8)) if len(tail) == 15 else frozenset()
    return Sign(entry, re.compile(pattern), anchor, sum(map(len, parts)), probes)


@cache
def signs() -> tuple[Sign, ...]:
    return tuple(_sign(entry, text) for entry in entries() for text in filter(None, (entry.error, *entry.signs)))


@cache
def _all_probes() -> frozenset[int]:
    return frozenset().union(*(sign.probes for sign in signs()))


def hits(data: bytes) -> Iterator[Hit]:
    """In squashed text."""
    present = _all_probes().intersection(_words(data))
    for number, (entry, pattern, anchor, length, probes) in enumerate(signs()):
        if (not probes or not probes.isdisjoint(present)) and anchor in data:
            rank = VAGUE if entry.vague else BROAD if entry.broad else SPECIFIC
            yield from (Hit(*found.span(), entry, rank, length, number) for found in pattern.finditer(data))
    for found in _CODE.finditer(data) if b"code:" in data or b"-code=" in data else ():
        if coded := by_code().get(int(found[1] or found[2])):
            yield Hit(*found.span(), coded, VAGUE if coded.vague else BROAD, 0, -1)
    yield from (Hit(*found.span(), UNKNOWN, UNLISTED, 1, -1) for found in _EXCEPTION.finditer(data))

"""The known errors in a text: each once, with a count, and the root cause of a chain before what wraps it."""

import re
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain

from playground.explaining.catalogue import KnownTrouble
from playground.explaining.signs import SPECIFIC, UNKNOWN, Hit, hits, squash, squashed_lines, without_colours

MARGIN = 40_000  # of each neighbouring block: a stack trace may run across them
LONGEST_TRACE, CLUE_REACH, LONGEST_QUOTE = 30_000, 2_000, 200
# Each record of a log has a time. Docker can put one before every line of a stack trace too.
_TIME = re.compile(rb":\d\d:\d\d(?![\d.,:+z-]*(?:at[\w$]+\.|causedby|seehttp|formoreinf|more))")
_ROCKETMQ = re.compile(
    rb"rocketmq|mqbroker|mqnamesrv|mqadmin|namesrv|runbroker|rmq|dledger|:9876|:10911|code:\d+,?desc"
)
_ANOTHER_PRODUCT = re.compile(
    r"\bat (?!java[./x]|sun\.|jdk\.|com\.sun\.|io\.(?:netty|grpc)\.|com\.(?:google|caucho)\.)\w+(?:\.[\w$<>]+){2,}\("
    r"|(?i:kafka|rabbitmq|activemq|pulsar|redis|nginx|mysql|postgres|mongo|elasticsearch|zookeeper|tomcat|etcd|gradle)"
)
_HEAD = re.compile(r"\w(Exception|Error)\b")


@dataclass
class Match:
    entry: KnownTrouble
    quote: str = ""  # where it first appears
    line: int | None = None
    file: str | None = None
    count: int = 1
    indicated: tuple[int, ...] = ()  # the causes that the text around it points to
    by_code: bool = False  # only its response code is known
    is_doubtful: bool = False  # any program can say it, and the text does not name RocketMQ
    order: tuple[int, int] = (0, 0)

    @property
    def is_harmless(self) -> bool:
        return self.entry.harmless and not self.indicated


def find(blocks: Iterable[str]) -> list[Match]:
    return [match for match in scan(blocks) if match.entry is not UNKNOWN]


def scan(blocks: Iterable[str]) -> list[Match]:
    """With one more match, if there are errors of RocketMQ that the catalogue lacks."""
    matches: dict[str, Match] = {}
    counts: Counter[tuple[str, int]] = Counter()
    is_rocketmq = is_other_product = False
    first_line = 1
    for before, text, after in _with_neighbours(map(without_colours, blocks)):
        lead, own = squash(before), squash(text)
        data = lead + own + squash(after)
        is_rocketmq = is_rocketmq or _ROCKETMQ.search(data) is not None
        found = [
            hit
            for hit in _most_specific(sorted(hits(data), key=_position), data)
            if 0 <= hit.start - len(lead) < len(own)
        ]
        if not is_rocketmq and any(hit.entry.general for hit in found):
            is_other_product = is_other_product or _ANOTHER_PRODUCT.search(text) is not None
        for hit in found:
            counts[hit.entry.id, hit.sign] += 1
            if hit.entry.id not in matches:
                matches[hit.entry.id] = _first(hit, data, text, len(lead), first_line)
        first_line += text.count("\n")
    for match in matches.values():
        match.count = max(count for (name, _), count in counts.items() if name == match.entry.id)
        match.is_doubtful = match.entry.general and not is_rocketmq
    kept = [match for match in matches.values() if not (match.is_doubtful and is_other_product)]
    return sorted(kept, key=lambda match: (match.entry.harmless, match.order))


def _position(hit: Hit) -> int:
    return hit.start


def _with_neighbours(blocks: Iterable[str]) -> Iterator[tuple[str, str, str]]:
    before, current = "", ""
    for block in chain(filter(None, blocks), [""]):
        if current:
            yield before, current, block[:MARGIN]
        before, current = current[-MARGIN:], block


def _most_specific(found: list[Hit], data: bytes) -> list[Hit]:
    """Of signs that overlap, the longest. Within one record of a log, only those that say most."""
    apart: list[Hit] = []
    for hit in found:
        if not apart or hit.start >= apart[-1].end:
            apart.append(hit)
        elif (hit.rank, hit.length) > (apart[-1].rank, apart[-1].length):
            apart[-1] = hit
    better = [[hit.start for hit in apart if hit.rank > rank] for rank in range(SPECIFIC + 1)]

    def has_better_near(hit: Hit) -> bool:
        starts = better[hit.rank]
        at = bisect_left(starts, hit.start)
        spans = (sorted((start, hit.start)) for start in starts[max(at - 1, 0) : at + 1])
        return any(end - start < LONGEST_TRACE and not _has_time(data, start, end) for start, end in spans)

    return [hit for hit in apart if not has_better_near(hit)]


def _has_time(data: bytes, start: int, end: int) -> bool:
    found = _TIME.search(data, start, end + LONGEST_QUOTE)
    return found is not None and found.start() < end


def _first(hit: Hit, data: bytes, text: str, lead: int, first_line: int) -> Match:
    lines = text.split("\n")
    ends = list(accumulate(map(len, squashed_lines(text).split(b"\n")), initial=lead))
    at = bisect_right(ends, hit.start) - 1
    near = data[max(hit.start - CLUE_REACH, 0) : hit.end + CLUE_REACH].decode(errors="replace")
    indicated = tuple(number for number, clue in hit.entry.clues.items() if re.search(clue, near))
    quote = _quote(" ".join(lines[at : max(bisect_left(ends, hit.end), at + 1)]), hit.start - ends[at])
    order = first_line + _head_of_chain(lines, at), -at
    return Match(hit.entry, quote, first_line + at, indicated=indicated, by_code=not hit.length, order=order)


def _quote(line: str, offset: int) -> str:
    """`offset` is where the sign starts in the line, once squashed."""
    start = 0
    if len(line) > LONGEST_QUOTE:
        start = max(bisect_right(range(len(line)), offset, key=lambda end: len(squash(line[:end]))) - 41, 0)
        start = min(start, len(line) - LONGEST_QUOTE)
    end = start + LONGEST_QUOTE
    return "…" * (start > 0) + " ".join(line[start:end].split()) + "…" * (end < len(line))


def _head_of_chain(lines: list[str], at: int) -> int:
    if "Caused by" not in lines[at]:
        return at
    earlier = range(at - 1, max(at - 1000, -1), -1)
    heads = (n for n in earlier if _HEAD.search(lines[n]) and not re.search(r"Caused by|\bat \S+\(", lines[n]))
    return next(heads, at)

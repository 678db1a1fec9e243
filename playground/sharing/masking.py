"""Finding a playground's secrets, and taking them out of what is shared.

A secret is known by where it stands: after `secretKey:` in a file, or as a command's secret argument. Once known,
it is hidden wherever else it turns up.
"""

import copy
import os
import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from msgspec.structs import replace

from engine.conf.acl import SHORTEST_KEY, account_key, load_yaml, yaml_text
from engine.protocol.errors import Malformed
from playground.history.edits import read_small, write_line
from playground.history.journal import Journal
from playground.history.timeline import Timeline
from playground.language.parser import HIDDEN, parse_or_none, split
from playground.session.session import Session

Extent = tuple[int, int]
SHORTEST_PIECE = 3  # of a secret that is cut off; fewer letters than that are in every other word
_KEY = r"""(?:secret(?:[-_ ]?key)?|sec[a-z_-]{0,6}key|passw(?:or)?d)["']?[^\S\n]*[:=：＝]"""
_QUOTED = r""""((?:[^"\\\n]|\\.)+)"|'((?:[^'\n]|'')+)'"""
_IN_FILE = re.compile(
    rf"""{_KEY}[^\S\n]*(?:[&!]\S*[ ]+(?=\S))?  # a YAML anchor or tag
    (?:(?:[|>][-+]?)?\n[^\S\n]+(?![^\n]*[:=]))?  # the value may be on the next line
    (?:{_QUOTED}|(?!\*)(\S.*?)(?=[^\S\n]+\#|,[ ]*["']?\w+["']?:|[ }}\]]*$))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_IN_LINE = re.compile(rf"(?:{_KEY} ?|--secret[= ] *|acl +login +\S+ )(?:{_QUOTED}|([^\s\\…─-▟]+))", re.IGNORECASE)
_CUT = re.compile(r"…| ?(?:[│┃]|$)")
_ROW_END = re.compile(r" *(?:[│┃]|$)")


def _values(pattern: re.Pattern[str], text: str) -> Iterator[Extent]:
    return (found.span(found.lastindex or 0) for found in pattern.finditer(text))


def _text_of(data: bytes) -> str:
    try:
        return yaml_text(data)
    except UnicodeError:
        return data.decode("utf-8", "replace").replace("\0", "")


def _in_yaml(root: object) -> Iterator[str]:
    """What only a parser can tell: the value behind an alias, or one that takes several lines."""
    accounts = root.get("accounts") if isinstance(root, Mapping) else None
    for account in accounts if isinstance(accounts, list) else ():
        for key, value in account.items() if isinstance(account, Mapping) else ():
            if account_key(key) == "secretKey" and value is not None:
                yield from (str(value), *str(value).split())


def _pieces(secret: str, rows: list[str]) -> Iterator[tuple[int, Extent]]:
    """Where a screen has cut it short, left its middle out, or carried it over to the next row."""
    for y, (row, below) in enumerate(zip(rows, [*rows[1:], ""], strict=True)):
        for start in (index for index, char in enumerate(row) if char == secret[0]):
            length = len(os.path.commonprefix([secret, row[start:]]))  # noqa: RUF071 (text, not paths)
            end, rest = start + length, secret[length:].strip()
            if rest and _ROW_END.match(row, end) and (found := re.search(rf"(?<!\w){re.escape(rest)}", below)):
                yield from ((y, (start, end)), (y + 1, found.span()))
            elif length >= SHORTEST_PIECE and _CUT.match(row, end):
                yield y, (start, end)
        for start in (index + 1 for index, char in enumerate(row) if char == "…"):
            for length in range(SHORTEST_PIECE, min(len(secret), len(row))):
                if row.startswith(secret[-length:], start):
                    yield y, (start, start + length)


class Secrets:
    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

    @classmethod
    def of(cls, session: Session) -> "Secrets":
        """Those of today, and those that it has ever had."""
        secrets, cluster = cls(), session.cluster
        for entry in session.listener(Timeline).journal.entries:
            for line in entry.lines:
                secrets._learn_command(line)
        for data in (cluster.acl.data, *map(read_small, sorted(session.home.conf.glob("*")))):
            secrets.learn_file(_text_of(data))
        for clients in (cluster.producers, cluster.consumers):
            secrets._learn(plan.spec.settings.secret_key for plan in clients.plans.values())
        secrets._learn([session.backend.login.secret_key] if session.backend.login else [])
        return secrets

    def _learn(self, values: Iterable[str]) -> None:
        """RocketMQ refuses a short secret, so a short one's stand-in is short too."""
        for value in values:
            if value.strip("*"):
                prefix = "secret-" if len(value) >= SHORTEST_KEY else "s"
                self._stand_ins.setdefault(value, f"{prefix}{len(self._stand_ins) + 1}")

    def learn_file(self, text: str) -> None:
        self._learn(text[start:end] for start, end in _values(_IN_FILE, text))
        if "accounts" in text:
            with suppress(Malformed):
                self._learn(_in_yaml(load_yaml(text.encode("utf-8", "replace"))))

    def _learn_command(self, line: str) -> None:
        if (call := parse_or_none(line)) is None:
            self._learn(line[start:end] for start, end in _values(_IN_LINE, line))
        elif call.command.name == "file write":
            self.learn_file(_text_of(call.arguments["text"]))
        else:
            for word, shown in zip(split(line)[0], split(call.text)[0], strict=True):
                if word != shown:
                    self._learn([word.removeprefix(shown.removesuffix(HIDDEN))])
                else:
                    self.learn_file(word)
            if call.command.name == "acl replace" and call.arguments["old"] in self._stand_ins:
                self._learn([call.arguments["new"]])

    def _known_in(self, text: str) -> Iterator[Extent]:
        for secret in self._stand_ins:
            if len(secret) >= SHORTEST_KEY and secret in text:
                yield from (found.span() for found in re.finditer(re.escape(secret), text))

    def in_file(self, text: str) -> list[Extent]:
        return _merged([*_values(_IN_FILE, text), *self._known_in(text)])

    def in_line(self, text: str) -> list[Extent]:
        return _merged([*_values(_IN_LINE, text), *self._known_in(text)])

    def on_screen(self, rows: list[str]) -> list[list[Extent]]:
        extents = [self.in_line(row) for row in rows]
        for secret in self._stand_ins:
            for y, extent in _pieces(secret, rows) if len(secret) >= SHORTEST_KEY else ():
                extents[y].append(extent)
        return extents

    def masked(self, text: str) -> str:
        for start, end in reversed(self.in_line(text)):
            text = text[:start] + HIDDEN + text[end:]
        return text

    def masked_journal(self, journal: Journal) -> Journal:
        """Each secret has a stand-in of its own, so that what matched still matches when it is replayed."""
        masked = copy.copy(journal)
        masked.entries = [replace(entry, lines=tuple(map(self._command, entry.lines))) for entry in journal.entries]
        return masked

    def _command(self, line: str) -> str:
        if (call := parse_or_none(line)) is None:
            return self.masked(line)
        if call.command.name == "file write":
            text = _text_of(call.arguments["text"])
            return write_line(call.arguments["file"], self._replaced(text).encode()) if self.in_file(text) else line
        words = split(line)[0]
        hidden = [*call.command.words, *map(self._replaced, words[len(call.command.words) :])]
        return line if hidden == words else shlex.join(hidden)

    def _replaced(self, text: str) -> str:
        for start, end in reversed(self.in_file(text)):
            text = text[:start] + self._stand_ins.get(text[start:end], "secret-0") + text[end:]
        return text


def _merged(extents: Iterable[Extent]) -> list[Extent]:
    merged: list[Extent] = []
    for start, end in sorted(extents):
        if merged and start < merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((start, end))
    return merged

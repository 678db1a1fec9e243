"""Finding the secrets in a journal, and giving each a stand-in.

A secret is known by where it stands: after `secretKey:` in a file, or as a command's secret argument.
"""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from engine.conf.acl import SHORTEST_KEY, account_key, load_yaml, yaml_text
from engine.protocol.errors import Malformed
from playground.history.edits import write_line
from playground.language.catalogue import Call
from playground.language.parser import HIDDEN, parse_or_none, split

Extent = tuple[int, int]
_KEY = r"""(?:secret(?:[-_ ]?key)?|sec[a-z_-]{0,6}key|passw(?:or)?d)["']?[^\S\n]*[:=：＝]"""
_QUOTED = r""""((?:[^"\\\n]|\\.)+)"|'((?:[^'\n]|'')+)'"""
_IN_FILE = re.compile(
    rf"""{_KEY}[^\S\n]*(?:[&!]\S*[ ]+(?=\S))?  # a YAML anchor or tag
    (?:(?:[|>][-+]?)?\n[^\S\n]+(?![^\n]*[:=]))?  # the value may be on the next line
    (?:{_QUOTED}|(?!\*)(\S.*?)(?=[^\S\n]+\#|,[ ]*["']?\w+["']?:|[ }}\]]*$))""",
    re.IGNORECASE | re.MULTILINE | re.VERBOSE,
)
_IN_LINE = re.compile(rf"(?:{_KEY} ?|--secret[= ] *|acl +login +\S+ )(?:{_QUOTED}|([^\s\\…─-▟]+))", re.IGNORECASE)


def _values(pattern: re.Pattern[str], text: str) -> Iterator[Extent]:
    return (found.span(found.lastindex or 0) for found in pattern.finditer(text))


def text_of(data: bytes) -> str:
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


def merged(extents: Iterable[Extent]) -> list[Extent]:
    apart: list[Extent] = []
    for start, end in sorted(extents):
        if apart and start < apart[-1][1]:
            apart[-1] = apart[-1][0], max(end, apart[-1][1])
        else:
            apart.append((start, end))
    return apart


def has_secret(data: bytes, line: int) -> bool:
    """On that line of a file, counting from 1."""
    text = text_of(data)
    return any(text.count("\n", 0, start) + 1 == line for start, _ in _values(_IN_FILE, text))


class StandIns:
    """Each secret has one of its own, so that what matched still matches when the commands are replayed."""

    def __init__(self) -> None:
        self._stand_ins: dict[str, str] = {}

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

    def learn_command(self, line: str) -> None:
        if (call := parse_or_none(line)) is None:
            self._learn(line[start:end] for start, end in _values(_IN_LINE, line))
        elif call.command.name == "file write":
            self.learn_file(text_of(call.arguments["text"]))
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
        return list(_values(_IN_FILE, text))

    def in_line(self, text: str) -> list[Extent]:
        return merged([*_values(_IN_LINE, text), *self._known_in(text)])

    def masked(self, text: str) -> str:
        for start, end in reversed(self.in_line(text)):
            text = text[:start] + HIDDEN + text[end:]
        return text

    def command(self, line: str) -> str:
        """The line with stand-ins. Its secrets must have been learnt."""
        if (call := parse_or_none(line)) is None:
            return self.masked(line)
        if call.command.name == "file write":
            data = call.arguments["text"]
            text = text_of(data) if b"\0" in data else data.decode("utf-8", "surrogateescape")
            hidden = self._replaced(text, self.in_file(text)).encode("utf-8", "surrogateescape")
            return write_line(call.arguments["file"], hidden) if self.in_file(text) else line
        words, skip = split(line)[0], len(call.command.words)
        shown = [self._word(call, word, shown) for word, shown in zip(words, split(call.text)[0], strict=True)]
        return line if shown[skip:] == words[skip:] else shlex.join([*words[:skip], *shown[skip:]])

    def _word(self, call: Call, word: str, shown: str) -> str:
        if word != shown:
            flag = shown.removesuffix(HIDDEN)
            return flag + self._stand_ins.get(word.removeprefix(flag), word.removeprefix(flag))
        return self._replaced(word, self._in_argument(call, word))

    def _in_argument(self, call: Call, word: str) -> list[Extent]:
        """Of one that is not declared as secret. An older journal may have a secret's `acl replace` as it was typed."""
        if call.command.name != "acl replace":
            return []
        return merged([*self.in_file(word), *self._known_in(word)])

    def _replaced(self, text: str, extents: list[Extent]) -> str:
        for start, end in reversed(extents):
            text = text[:start] + self._stand_ins.get(text[start:end], "secret-0") + text[end:]
        return text

"""From a line of text to a call: shell quoting, `#` comments, flags in any order, and `key=value` settings."""

import io
import re
import shlex
from typing import Any

from playground.language.catalogue import MOST_WORDS, Call, CommandSpec, Param, command_starting, next_words
from playground.text.problems import Problem, unknown
from playground.text.words import t

HIDDEN = "******"
_SPACES = " \t\r\n\f\u3000\xa0"
SHORTENED, LONGEST_ECHO = " […]", 300
_FIRST_WORD = re.compile(r"\s*([a-z]+)(?![!-~])")  # Chinese may follow with no space
_FLAG = re.compile(r"--?[a-zA-Z]")


def split(line: str) -> tuple[list[str], str]:
    """The words, and the line without its comment. As in a shell, a `#` inside a word is not one."""
    stream = io.StringIO(line, newline="")
    lexer = shlex.shlex(stream, posix=True)
    lexer.whitespace, lexer.whitespace_split, lexer.commenters = _SPACES, True, ""
    words: list[str] = []
    try:
        while not line[stream.tell() :].lstrip(_SPACES).startswith("#") and (word := lexer.get_token()) is not None:
            words.append(word)
    except ValueError:
        raise Problem(t("errors.open_quote")) from None
    return words, line[: stream.tell()].strip(_SPACES)


def find_command(words: list[str]) -> CommandSpec:
    if command := command_starting(words):
        return command
    for depth, word in enumerate(words):
        if word not in (choices := next_words(tuple(words[:depth]))):
            meant = "open" if word.isdecimal() else word  # `lab 14`, as in the shell
            raise unknown("errors.unknown_command", meant, choices, command=" ".join(words[: depth + 1]))
    raise Problem(t("errors.incomplete", words=" ".join(words), choices=", ".join(next_words(tuple(words)))))


def parse(line: str) -> Call | None:
    """None for a blank line or a comment. Raises Problem."""
    first = _FIRST_WORD.match(line)
    command = command_starting([first[1], *line[first.end() :].split(maxsplit=MOST_WORDS)]) if first else None
    if first is None or command is None or not command.takes_text:
        return _parse_line(line)
    text = line[first.end() :].strip()
    if "\n" not in text and len(text) <= LONGEST_ECHO:
        try:
            return _parse_line(f"{command.name} {text}")
        except Problem:
            if not text or re.fullmatch(r"--?[a-z-]+", text):
                raise
    param, echo = command.params[0], " ".join(text[: 4 * LONGEST_ECHO].split())
    echo = echo if echo == text and len(echo) <= LONGEST_ECHO else echo[:60] + SHORTENED
    return Call(command, {param.name: [text] if param.many else text}, f"{command.name} {echo}")


def parse_or_none(line: str) -> Call | None:
    """For text that may not be a command."""
    try:
        return parse(line)
    except Problem:
        return None


def _parse_line(line: str) -> Call | None:
    words, text = split(line)
    if not words:
        return None
    command = find_command(words)
    reader = _Reader(command)
    arguments = reader.read(words[len(command.words) :])
    if command.check is not None:
        command.check(arguments)
    if reader.secrets:
        shown = [_hide(word, reader.secrets) for word in words]
        text = " ".join(word if word.endswith(HIDDEN) else shlex.quote(word) for word in shown)
    return Call(command, arguments, text)


def _hide(word: str, secrets: set[str]) -> str:
    name, equals, value = word.partition("=")
    return HIDDEN if word in secrets else f"{name}={HIDDEN}" if equals and value in secrets else word


class _Reader:
    def __init__(self, command: CommandSpec) -> None:
        self.command = command
        self.flags = {flag: param for param in command.params for flag in param.flags}
        self.positional = [param for param in command.params if not param.flags]
        self.values: dict[str, Any] = {}
        self.settings: dict[str, str] = {}
        self.secrets: set[str] = set()

    def read(self, words: list[str]) -> dict[str, Any]:
        rest = iter(words)
        for word in rest:
            if _FLAG.match(word):
                flag, equals, attached = word.partition("=")
                if flag not in self.flags:
                    raise unknown("errors.unknown_flag", flag, self.flags, command=self.command.name)
                param = self.flags[flag]
                value = attached if equals else next(rest, None) if param.kind else ""
                if value is None or (equals and not param.kind):
                    raise self._misuse("errors.flag_needs_value" if param.kind else "errors.extra_word", word)
                self._take(param, value)
            elif self.command.settings is not None and "=" in word[1:]:
                key, _, value = word.partition("=")
                self.settings[key] = value
                if key.lower() == "secretkey" and value:
                    self.secrets.add(value)
            elif self.positional:
                self._take(self.positional[0] if self.positional[0].many else self.positional.pop(0), word)
            else:
                raise self._misuse("errors.extra_word", word)
        return self._completed()

    def _take(self, param: Param, text: str) -> None:
        try:
            value = param.kind.parse(text) if param.kind else True
        except Problem as problem:
            raise Problem(f"{param.flags[0]}: {problem}" if param.flags else str(problem)) from None
        if param.kind and param.kind.secret:
            self.secrets.add(text)
        if param.many:
            self.values.setdefault(param.name, []).append(value)
        elif param.name in self.values:
            raise self._misuse("errors.repeated", param.flags[0])
        else:
            self.values[param.name] = value

    def _completed(self) -> dict[str, Any]:
        for param in self.command.params:
            if param.name not in self.values:
                if param.required:
                    raise self._misuse("errors.missing", param.usage)
                self.values[param.name] = [] if param.many else param.default
        if (settings := self.command.settings) is not None:
            if settings.required and not self.settings:
                raise self._misuse("errors.missing", "KEY=VALUE")
            if settings.check is not None:
                settings.check(self.settings)
            self.values["settings"] = self.settings
        return self.values

    def _misuse(self, key: str, word: str) -> Problem:
        return Problem(t(key, word=word) + t("errors.usage", usage=self.command.usage))


def parse_words(*words: object) -> Call:
    """A call that mqplay makes itself."""
    call = parse(join(*words))
    assert call is not None
    return call


def join(*words: object) -> str:
    """A line, quoted so that it parses back."""
    return shlex.join(map(str, words))

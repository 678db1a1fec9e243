"""A broker.conf as lines: what each sets, and edits that leave every other byte alone.

RocketMQ reads the file as ISO-8859-1 Java properties, whatever it was saved in. So does this, which
is why UTF-8, GBK and CRLF files give the same values and come back from an edit as they were.
"""

import re
from functools import cached_property

from msgspec import Struct

from engine.conf.keys import taken_from
from engine.protocol.errors import Malformed
from engine.runtime.loading import on_first_use

with on_first_use("urllib.request", "xml.etree"):  # which only its XML format would use
    import javaproperties

MAX_BYTES = 1 << 20
MAX_SETTINGS, MAX_LINES, MAX_LINE_LENGTH = 2000, 20_000, 32 << 10
_LINE_END = re.compile(r"\r\n|\r|\n")
_LEAD = re.compile(r"[ \t\f]*(?:\\.|[^\s=:\\])*[ \t\f]*[=:]?[ \t\f]*")


class ConfLine(Struct, frozen=True):
    number: int
    source: str
    key: str | None = None  # None for a comment or a blank line
    value: str = ""


class ConfDocument:
    def __init__(self, data: bytes) -> None:
        if len(data) > MAX_BYTES:
            raise Malformed(f"the file is over {MAX_BYTES >> 20} MiB")
        if b"\0" in data:
            raise Malformed("the file is UTF-16 or binary; save it as UTF-8")
        _check_lines(data.splitlines())
        self.data = data
        self.lines: list[ConfLine] = []
        number = 1
        try:
            for part in javaproperties.parse(data):
                if isinstance(part, javaproperties.KeyValue):
                    self.lines.append(ConfLine(number, part.source, part.key, part.value))
                else:
                    self.lines.append(ConfLine(number, part.source))
                number += len(_LINE_END.findall(part.source))
        except javaproperties.InvalidUEscapeError as error:
            hint = "a backslash starts an escape, so write a Windows path with /"
            raise Malformed(f"line {number}: Malformed \\uxxxx encoding ({error.escape}); {hint}") from None
        if sum(line.key is not None for line in self.lines) > MAX_SETTINGS:
            raise Malformed(f"the file has over {MAX_SETTINGS} settings")

    @cached_property
    def settings(self) -> dict[str, ConfLine]:
        """The line that counts for each key, which is its last."""
        return {line.key: line for line in self.lines if line.key is not None}

    @cached_property
    def texts(self) -> dict[str, str]:
        """What each key is set to, whether or not it is known or parses."""
        return {key: line.value for key, line in self.settings.items()}

    @cached_property
    def values(self) -> dict[str, str]:
        """What RocketMQ takes from the file."""
        return taken_from(self.texts)

    def with_value(self, key: str, value: str) -> "ConfDocument":
        text = javaproperties.join_key_value("", value, separator="").replace("\\:", ":")
        text = re.sub(r"(?<!^)\\([ =#!])", r"\1", text)
        old = self.settings.get(key)
        if old is None:
            content = self.data.decode("latin-1")
            newline = found[0] if (found := _LINE_END.search(content)) else "\n"
            gap = newline if content and content[-1] not in "\r\n" else ""
            if content.rstrip("\r\n").endswith("\\"):
                gap += newline  # or the new line would continue the last one
            return ConfDocument(f"{content}{gap}{javaproperties.escape(key)}={text}{newline}".encode("latin-1"))
        body = old.source.rstrip("\r\n")
        lead = found[0] if (found := _LEAD.match(body)) else key
        separator = "" if lead[-1:] in " \t\f=:" else "="
        return self._replacing([old], lead + separator + text + old.source[len(body) :])

    def without(self, key: str) -> "ConfDocument":
        return self._replacing([line for line in self.lines if line.key == key], "")

    def with_line_disabled(self, number: int) -> "ConfDocument":
        """The same with one setting turned into a comment."""
        for line in self.lines:
            if line.number == number and line.key is not None:
                return self._replacing([line], re.sub(r"(^|\n|\r(?!\n))(?=.)", r"\1# ", line.source))
        raise Malformed(f"line {number} sets nothing")

    def _replacing(self, lines: list[ConfLine], source: str) -> "ConfDocument":
        numbers = {line.number for line in lines}
        sources = (source if line.number in numbers else line.source for line in self.lines)
        return ConfDocument("".join(sources).encode("latin-1"))


def _check_lines(lines: list[bytes]) -> None:
    if len(lines) > MAX_LINES:
        raise Malformed(f"the file has over {MAX_LINES} lines")
    length = 0
    for number, line in enumerate(lines, 1):
        length += len(line)
        if length > MAX_LINE_LENGTH:
            raise Malformed(f"line {number} is over {MAX_LINE_LENGTH >> 10} KiB long")
        if not line.endswith(b"\\"):
            length = 0


def encoding_of(data: bytes) -> str:
    """The encoding that a person's editor would show this file in."""
    for encoding in ("utf-8", "gb18030"):
        try:
            if data.decode(encoding).encode(encoding) == data:
                return encoding
        except UnicodeError:
            continue
    return "latin-1"


def as_typed(text: str) -> str:
    """Undoes RocketMQ's reading of a key or value, to show what the person typed."""
    try:
        data = text.encode("latin-1")
    except UnicodeEncodeError:
        return text
    return data.decode(encoding_of(data))


def settings_in(body: bytes) -> dict[str, str]:
    """Those of a request, which is in UTF-8 where a file is not (MixAll.string2Properties)."""
    text = re.sub(r"[^\0-\x7f]+", lambda found: javaproperties.escape(found[0]), body.decode("utf-8", "replace"))
    return ConfDocument(text.encode()).texts


def reported_settings(body: bytes) -> dict[str, str]:
    """Those of an answer. Nothing in it is escaped, not even a Windows path (MixAll.properties2String)."""
    lines = (line.partition("=") for line in body.decode("utf-8", "replace").split("\n"))
    return {key: value for key, equals, value in lines if equals}

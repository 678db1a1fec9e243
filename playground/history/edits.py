"""Edits to a playground's files, found and written as commands."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from engine.cluster.cluster import Cluster
from engine.conf.document import MAX_BYTES, ConfDocument, as_typed
from engine.home.names import EDITABLE
from engine.protocol.errors import Malformed

_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}
_ESCAPE = re.compile(rb"\\(x[0-9a-fA-F]{2}|[nrt\\])")
_MEANINGS = {b"n": b"\n", b"r": b"\r", b"t": b"\t", b"\\": b"\\"}


def escaped(data: bytes) -> str:
    """A file on one line, for `file write`."""

    def one(char: str) -> str:
        if char in _ESCAPES:
            return _ESCAPES[char]
        return char if char.isprintable() else "".join(f"\\x{b:02x}" for b in char.encode("utf-8", "surrogateescape"))

    return "".join(map(one, data.decode("utf-8", "surrogateescape")))


def unescaped(text: str) -> bytes:
    return _ESCAPE.sub(lambda m: _MEANINGS.get(m[1]) or bytes([int(m[1][1:], 16)]), text.encode("utf-8", "replace"))


def write_line(name: str, data: bytes) -> str:
    return f"file write {name} --text={shlex.quote(escaped(data))}" if data else f"file remove {name}"


def read_small(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(MAX_BYTES + 1)
    except OSError:
        return b""


def edited_files(cluster: Cluster) -> Iterator[tuple[str, bytes, bytes]]:
    """Each file that is not as the cluster last saw it: its name, what it held, and what it holds."""
    known = {path: b"" for path in sorted(cluster.home.conf.glob("*.conf")) if path.stem not in cluster.names()}
    known |= {file.path: file.data for file in (cluster.acl, cluster.proxies.file, cluster.controllers.file)}
    for host in cluster.hosts.values():
        known[host.file.path] = host.file.data
        known |= {table.path: table.data for table in host.tables.all if host.store and len(table.data) <= MAX_BYTES}
    for path, before in known.items():
        if (data := read_small(path)) != before:
            name = path.relative_to(cluster.home.path).as_posix()
            if EDITABLE.fullmatch(name):
                yield name, before, data


def as_conf_set(name: str, before: bytes, after: bytes) -> tuple[str, bool]:
    """An edit of a broker's conf as `conf set`, and whether that gives the very same bytes."""
    if not (name.endswith(".conf") and before):
        return "", False
    try:
        document, wanted = ConfDocument(before), ConfDocument(after)
        old = document.settings
        changes = {k: line.value for k, line in wanted.settings.items() if k not in old or old[k].value != line.value}
        for key, value in changes.items():
            document = document.with_value(key, value)
    except (Malformed, UnicodeError):
        return "", False
    words = [as_typed(f"{key}={value}") for key, value in changes.items()]
    simple = all(word.isascii() and word.isprintable() and word[0].isalpha() for word in words)
    line = shlex.join(["conf", "set", Path(name).stem, *words]) if words else ""
    return line, bool(words) and simple and document.data == after

"""A store's JSON table as it is on disk, and the line that each of its entries is on."""

import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from typing import Any

from msgspec import Struct

from engine.protocol import fastjson
from engine.protocol.errors import Malformed

FEW_ENTRIES = 4


class TableView(Struct, frozen=True, dict=True):
    file: str
    data: bytes
    problem: str = ""  # why its .bak was read instead

    @cached_property
    def _entries(self) -> dict[bytes, tuple[int, int]]:
        """Position and line of each key that holds an object, which tells a topic called "order" from that field."""
        entries, at, line = {}, 0, 1
        for found in re.finditer(rb'"([^"]{1,300})"\s*:\s*\{', self.data):
            at, line = found.start(), line + self.data.count(b"\n", at, found.start())
            entries[found[1]] = at, line
        return entries

    @cached_property
    def _asked_for(self) -> set[str]:
        return set()

    def _place(self, entry: str) -> tuple[int, int]:
        """A table is new after each change, and then asked for one entry. An index pays only for many."""
        self._asked_for.add(entry)
        name = entry.encode("utf-8", "replace")
        if len(self._asked_for) <= FEW_ENTRIES and self.data.count(key := b'"%s":{' % name) == 1:
            at = self.data.find(key)
            return at, 1 + self.data.count(b"\n", 0, at)
        return self._entries.get(name, (0, 0))

    def line_of(self, entry: str, field: str = "") -> int | None:
        """The line of an entry or of one of its fields, such as ("TBW102", "perm")."""
        at, line = self._place(entry)
        end = self.data.find(f'"{field}"'.encode(), at) if field else at
        return line + self.data.count(b"\n", at, end) if line and end >= 0 else None

    @cached_property
    def _table(self) -> Mapping[str, Any]:
        with suppress(Malformed):
            if isinstance(plain := fastjson.loads(self.data), dict):
                return plain.get("topicConfigTable") or plain.get("subscriptionGroupTable") or {}
        return {}

    def entry(self, name: str) -> Mapping[str, Any]:
        """A topic or a group as written, with the fields that mqplay does not know."""
        entry = self._table.get(name) if isinstance(self._table, dict) else None
        return entry if isinstance(entry, dict) else {}

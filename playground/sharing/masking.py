"""Taking a playground's secrets out of what is shared. Once known, a secret is hidden wherever it turns up."""

import copy
import os
import re
from collections.abc import Iterator

from msgspec.structs import replace

from engine.conf.acl import SHORTEST_KEY
from playground.history.edits import read_small
from playground.history.journal import Journal
from playground.history.secrets import Extent, StandIns, merged, text_of
from playground.history.timeline import Timeline
from playground.language.catalogue import Call
from playground.session.session import Session

SHORTEST_PIECE = 3  # of a secret that is cut off; fewer letters than that are in every other word
_CUT = re.compile(r"…| ?(?:[│┃]|$)")
_ROW_END = re.compile(r" *(?:[│┃]|$)")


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


class Secrets(StandIns):
    @classmethod
    def of(cls, session: Session) -> "Secrets":
        """Those of today, and those that it has ever had."""
        secrets, cluster = cls(), session.cluster
        for entry in session.listener(Timeline).journal.entries:
            for line in entry.lines:
                secrets.learn_command(line)
        for data in (cluster.acl.data, *map(read_small, sorted(session.home.conf.glob("*")))):
            secrets.learn_file(text_of(data))
        for clients in (cluster.producers, cluster.consumers):
            secrets._learn(plan.spec.settings.secret_key for plan in clients.plans.values())
        secrets._learn([session.backend.login.secret_key] if session.backend.login else [])
        return secrets

    def in_file(self, text: str) -> list[Extent]:
        return merged([*super().in_file(text), *self._known_in(text)])

    def _in_argument(self, call: Call, word: str) -> list[Extent]:
        return self.in_file(word)

    def on_screen(self, rows: list[str]) -> list[list[Extent]]:
        extents = [self.in_line(row) for row in rows]
        for secret in self._stand_ins:
            for y, extent in _pieces(secret, rows) if len(secret) >= SHORTEST_KEY else ():
                extents[y].append(extent)
        return extents

    def masked_journal(self, journal: Journal) -> Journal:
        masked = copy.copy(journal)
        masked.entries = [replace(entry, lines=tuple(map(self.command, entry.lines))) for entry in journal.entries]
        return masked

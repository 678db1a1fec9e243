"""Logs on one scale, so that what two replicas share is drawn one above the other.

    ▐1 ×212▌▐1▌▐1▌▐2▌┃2▌▐2▌     a bar for many entries, a tile for one, each with its epoch; dim after the mark ┃

The scale is cut wherever any log begins, ends, changes epoch or is committed to. Each part gets some room, however
small it is beside the others, so a difference of one entry shows in a log of millions.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from engine.snapshot.replicas import Run
from playground.text.formats import size
from playground.ui.views.replicas.scene import epoch_ink
from playground.ui.widgets.spans import Row, compact

BYTES_IN_A_TILE = 100
MARK, CUT, STALE = "┃", "╳", "!"


class Piece(NamedTuple):
    start: int
    end: int
    width: int


def _shared_out(wanted: list[int], room: int) -> list[int]:
    """One each, then one more in turn, the last first."""
    given = [1] * len(wanted)
    while takers := [at for at in reversed(range(len(wanted))) if given[at] < wanted[at]][: room - sum(given)]:
        for at in takers:
            given[at] += 1
    return given


class Scale:
    def __init__(self, runs: Sequence[Run], marks: Iterable[int], width: int, *, counts_entries: bool) -> None:
        self.counts_entries = counts_entries
        self.tile = 2 + len(str(max((run.epoch for run in runs), default=0)))
        room = max((width - 2) // self.tile, 1)
        places = sorted({*marks, *(run.start for run in runs), *(run.end for run in runs)})
        parts = [(a, b) for a, b in pairwise(places) if any(run.start <= a < run.end for run in runs)]
        self.is_partial, parts = len(parts) > room, parts[-room:]
        unit = 1 if counts_entries else BYTES_IN_A_TILE
        shares = _shared_out([-(-(end - start) // unit) for start, end in parts], room)
        self.pieces = [one for part, tiles in zip(parts, shares, strict=True) for one in self._split(*part, tiles)]

    def _split(self, start: int, end: int, tiles: int) -> Iterator[Piece]:
        """The latest entries get a tile each, and those before them one bar."""
        barred = tiles if not self.counts_entries else 0 if end - start == tiles else min(tiles, 3)
        first = end - (tiles - barred)
        if barred:
            yield Piece(start, first, barred * self.tile)
        yield from (Piece(at, at + 1, self.tile) for at in range(first, end))

    def _label(self, piece: Piece, epoch: int) -> str:
        count, name, room = piece.end - piece.start, str(epoch or ""), piece.width - 2
        amount = size(count) if not self.counts_entries else f"×{compact(count)}" * (count > 1)
        labels = [f"{name} · {amount}" if name else amount, name]
        if self.counts_entries:
            labels = [f"{name} {amount}".strip(), name + amount, f"{name}…", name]
        return next(label for label in labels if len(label) <= room).center(room)

    def _epochs(self, runs: Sequence[Run]) -> list[int | None]:
        epochs = [next((run.epoch for run in runs if run.start <= one.start < run.end), None) for one in self.pieces]
        while epochs and epochs[-1] is None:
            epochs.pop()
        return epochs

    def log(self, runs: Sequence[Run], committed: int | None, stale_from: int | None) -> Row:
        row: Row = [("…" if self.is_partial else " ", "muted")]
        mark: Row = [] if committed is None else [(MARK, "bold")]
        for piece, epoch in zip(self.pieces, self._epochs(runs), strict=False):
            if epoch is None:
                row.append((" " * piece.width, ""))
                continue
            ink, label = epoch_ink(epoch), self._label(piece, epoch)
            tile = [("▐", ink), (label, f"bold reverse {ink}"), ("▌", ink)]
            if is_pending := committed is not None and piece.start >= committed:
                tile = [("▐", "selection"), (label, f"bold on_selection {ink}"), ("▌", "selection")]
            if stale_from is not None and piece.start >= stale_from:
                tile[2] = STALE, "bold error"
            if is_pending and mark:
                tile[0] = mark.pop()
            row += tile
        return row + mark

    def cut(self, runs: Sequence[Run]) -> Row:
        row: Row = [(" ", "")]
        for piece, epoch in zip(self.pieces, self._epochs(runs), strict=False):
            if epoch is None:
                row.append((" " * piece.width, ""))
            else:
                row += [(CUT, "error"), (self._label(piece, epoch), "strike error"), (" ", "")]
        return row

    def ruler(self, width: int) -> str:
        """An entry's index stands over its tile, and an offset over the edge that it is at."""
        places: list[tuple[int, int]] = []
        x = 1 + self.counts_entries
        for piece in self.pieces:
            if piece.end - piece.start > 1 or piece.start % 5 == 0 or not places:
                places.append((x, piece.start))
            x += piece.width
        places += [(x, piece.end) for piece in self.pieces[-1:] if not self.counts_entries]
        text = ""
        for x, position in places:
            if len(text) < x <= width - len(str(position)):
                text = text.ljust(x) + str(position)
        return text

"""Rows in columns under headings, at any width."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from playground.ui.widgets.spans import Row, Span, fit, shorten

GAP = "  "


class Column(NamedTuple):
    heading: str
    least: int = 0  # cells; never fewer than its heading has
    most: int = 0  # it takes an equal share of the spare cells, up to so many
    right: bool = False
    is_name: bool = False  # a name that is too long loses its middle, and any other text its end


class TableLayout:
    def __init__(self, columns: Mapping[str, Column], width: int, optional: Sequence[str] = ()) -> None:
        """`optional` names the columns that are left out, one by one, until the others fit."""
        self._columns = columns
        self.widths = {name: max(column.least, cell_len(column.heading)) for name, column in columns.items()}

        def spare() -> int:
            return width - sum(self.widths.values()) - len(GAP) * (len(self.widths) - 1)

        for name in optional:
            if spare() < 0:
                del self.widths[name]
        while (room := spare()) > 0 and (growing := [n for n, cells in self.widths.items() if cells < columns[n].most]):
            for name in growing[:room]:
                self.widths[name] = min(self.widths[name] + max(room // len(growing), 1), columns[name].most)

    def headings(self) -> Row:
        return self.row(**{name: (column.heading, "muted") for name, column in self._columns.items()})

    def row(self, **cells: Span | Row) -> Row:
        """A cell of several spans must be as wide as its column."""
        row: Row = []
        for name, width in self.widths.items():
            column, cell = self._columns[name], cells[name]
            if isinstance(cell, tuple):
                text = shorten(cell[0], width) if column.is_name else cell[0]
                cell = [(fit(text, width, right=column.right), cell[1])]
            row += [(GAP, ""), *cell]
        return row[1:]

"""A command's answer, when it is more than the feed can hold."""

from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import ScrollableContainer
from textual.content import Content
from textual.widgets import Static

from playground.text.words import plain
from playground.text.wrapping import wrap
from playground.ui.dialogs.dialog import Dialog

MOST_LINES, LONGEST_FOLDED = 5000, 2000
FRAME = 5  # cells that the borders, the padding and a scrollbar take


def squeeze(lines: list[str]) -> list[str]:
    """mqadmin pads its columns to 64 cells. Takes out the runs of columns that are blank in every row."""
    table = [line for line in lines if "   " in line]
    if not table or not all(line.isascii() for line in table):
        return lines
    width = max(map(len, table))
    blank = [all(line[at : at + 1] in ("", " ") for line in table) for at in range(width)]
    kept = [at for at in range(width) if not all(blank[max(at - 2, 0) : at + 1]) or at < 2]
    return ["".join(line[at] for at in kept if at < len(line)).rstrip() if "   " in line else line for line in lines]


def folded(line: str, width: int) -> list[str]:
    """Text is wrapped, and so is a row's last column if it has room. A row of many columns is left to be scrolled."""
    if cell_len(line) <= width or len(line) > LONGEST_FOLDED:
        return [line]
    columns, gap, text = line.rpartition("  ")
    if (indent := cell_len(columns + gap)) > width // 2:
        return [line]
    first, *rest = wrap(text, width - indent)
    return [columns + gap + first, *(" " * indent + part for part in rest)]


class Output(Dialog):
    DEFAULT_CSS = """
    Output .content { scrollbar-size: 1 1; margin-bottom: 1; }
    Output Static { width: auto; text-wrap: nowrap; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "slide(-1)", show=False, priority=True),
        Binding("right", "slide(1)", show=False, priority=True),
    ]
    OUTLIVES_CLUSTER = True  # it may be the answer of the very command that brought the new one

    def __init__(self, title: str, lines: list[str]) -> None:
        super().__init__()
        self.heading = title
        self.lines = [plain(line.expandtabs(2)) for line in lines[:MOST_LINES]] + ["…"] * (len(lines) > MOST_LINES)
        if title.startswith("mqadmin") and any(line.startswith("#") for line in lines):
            self.lines = squeeze(self.lines)

    def compose(self) -> ComposeResult:
        lines = [part for line in self.lines for part in folded(line, self.app.size.width - FRAME)]
        box = self.box(ScrollableContainer(Static(Content("\n".join(lines)))), self.heading)
        width = max(cell_len(self.heading) + 8, *(cell_len(line) + FRAME for line in lines), 40)
        box.styles.width = width if width < self.app.size.width - 8 else "100%"  # no slivers beside it
        yield box

    def action_slide(self, by: int) -> None:
        self.content.scroll_relative(x=by * (self.content.size.width // 2), animate=False)

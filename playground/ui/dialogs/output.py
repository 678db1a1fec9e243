"""A command's answer, when it is more than the feed can hold."""

from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import ScrollableContainer
from textual.content import Content
from textual.widgets import Static

from playground.text.words import plain
from playground.ui.dialogs.dialog import Dialog

MOST_LINES = 5000


def squeeze(lines: list[str]) -> list[str]:
    """mqadmin pads its columns to 64 cells. Takes out the runs of columns that are blank in every row."""
    table = [line for line in lines if "   " in line]
    if not table or not all(line.isascii() for line in table):
        return lines
    width = max(map(len, table))
    blank = [all(line[at : at + 1] in ("", " ") for line in table) for at in range(width)]
    kept = [at for at in range(width) if not all(blank[max(at - 2, 0) : at + 1]) or at < 2]
    return ["".join(line[at] for at in kept if at < len(line)).rstrip() if "   " in line else line for line in lines]


class Output(Dialog):
    DEFAULT_CSS = """
    Output ScrollableContainer { scrollbar-size: 1 1; margin-bottom: 1; }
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
        box = self.box(ScrollableContainer(Static(Content("\n".join(self.lines)))), self.heading)
        box.styles.width = max(cell_len(self.heading) + 8, *(cell_len(line) + 6 for line in self.lines), 40)
        is_too_wide = max(map(cell_len, self.lines)) + 4 > self.app.size.width
        self.content.styles.height = len(self.lines) + is_too_wide  # a row for the scrollbar
        yield box

    def action_slide(self, by: int) -> None:
        self.content.scroll_relative(x=by * (self.content.size.width // 2), animate=False)

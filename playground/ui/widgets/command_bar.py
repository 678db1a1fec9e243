"""The command bar, with completion and a history that is kept in the home."""

import os
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal
from textual.widgets import Static

from playground.language.completion import Completion, complete
from playground.language.parser import HIDDEN, SHORTENED, parse
from playground.text.problems import Problem
from playground.text.words import t
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.command_input import CommandInput
from playground.ui.widgets.hints import hint_row
from playground.ui.widgets.spans import Row, spread

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

HISTORY_HEADER = "# mqplay command history, format 1"
HISTORY_KEPT = 500
MOST_OFFERED = 30


class CommandBar(Horizontal):
    DEFAULT_CSS = """
    CommandBar {
        height: 1;
        Static { width: 3; padding: 0 1; color: $primary; text-style: bold; }
        Input { width: 1fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("tab", "complete", show=False),
        Binding("up", "recall(-1)", show=False),
        Binding("down", "recall(1)", show=False),
        Binding("escape", "close", show=False),
    ]
    app: "Mqplay"

    def __init__(self) -> None:
        super().__init__()
        self.input = CommandInput(placeholder=t("ui.command_placeholder"), compact=True, select_on_focus=False)
        self.input.can_focus = False  # Tab goes round the panels; `:` or a click comes here
        self.input.cursor_blink = False
        self.history: list[str] = []
        self._recalled = 0
        self._cycle: tuple[str, Completion, int] | None = None  # the line that Tab made, and how

    def compose(self) -> ComposeResult:
        yield Static(":")
        yield self.input

    @property
    def active(self) -> bool:
        return self.screen.focused is self.input

    @property
    def _file(self) -> Path:
        """Raises Problem for an attached cluster, which has no home."""
        return self.app.session.home.path / "commands.txt"

    def open(self, text: str = "") -> None:
        if not self.history:
            with suppress(OSError, Problem):
                self.history = self._file.read_text("utf-8", "replace").splitlines()[1:]
        self._recalled = len(self.history)
        self.input.can_focus = True
        self.screen.set_focus(self.input)
        self._put(text or self.input.value)

    def on_click(self) -> None:
        self.open()

    def on_descendant_blur(self) -> None:
        self.input.can_focus = self.active

    def action_close(self) -> None:
        self._put("")
        self.app.main.view.enter()

    def _put(self, text: str) -> None:
        self.input.value, self.input.cursor_position = text, len(text)

    def on_input_changed(self) -> None:
        self.app.main.hint_bar.redraw()

    def on_input_submitted(self) -> None:
        line = self.input.line
        try:
            call = parse(line)
        except Problem as problem:
            return self.app.main.feed.say(str(problem), "error")  # the line stays, to be put right
        if call is not None and HIDDEN not in call.text and not call.text.endswith(SHORTENED):
            self.history = [*(old for old in self.history if old != call.text), call.text][-HISTORY_KEPT:]
            with suppress(OSError, Problem):
                self._file.write_text("\n".join([HISTORY_HEADER, *self.history, ""]), "utf-8", "replace")
        self.action_close()
        self.app.run_line(line)

    def action_recall(self, by: int) -> None:
        self._recalled = min(max(self._recalled + by, 0), len(self.history))
        self._put(self.history[self._recalled] if self._recalled < len(self.history) else "")

    def _cycling(self) -> tuple[Completion, int] | None:
        return self._cycle[1:] if self._cycle and self._cycle[0] == self.input.value else None

    def action_complete(self) -> None:
        """Types as much as all the candidates share. After that, goes round them."""
        line = self.input.value
        found, turn = self._cycling() or (complete(line, self.app.snapshot, self.app.session.backend.allows), -1)
        if not found.words:
            return
        head, shared = line[: found.start], os.path.commonprefix(found.words)  # noqa: RUF071 (words, not paths)
        if len(found.words) == 1:
            self._take(found.start, shared)
        elif turn < 0 and len(head + shared) > len(line):
            self._put(head + shared)
        else:
            turn = (turn + 1) % len(found.words)
            self._cycle = head + found.words[turn], found, turn
            self._put(self._cycle[0])

    def _take(self, start: int, word: str) -> None:
        self._put(self.input.value[:start] + word + ("" if word.endswith(("=", ".")) else " "))

    def guidance(self, width: int) -> Row:
        """For the line below: what could come next, or how the command is used."""
        app, line = self.app, self.input.value
        keys = [*hint_row(app, ("enter", "run") if line.strip() else ("↑", "recall")), *hint_row(app, ("esc", "close"))]
        found, turn = self._cycling() or (complete(line, app.snapshot, app.session.backend.allows), -1)
        if not found.words:
            return spread([(f" {found.command.usage}" if found.command else "", "muted")], keys, width)
        row, start = clickable([(" tab ", "bold primary")], partial(app.action_press, "tab")), max(turn - 2, 0)
        for at, word in enumerate(found.words[start : start + MOST_OFFERED], start):
            ink = "on_selection bold" if at == turn else ""
            row += clickable([(f" {word} ", ink)], partial(self._take, found.start, word))
        return spread(row, keys, width)

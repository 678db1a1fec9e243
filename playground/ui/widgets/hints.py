"""A key and what it does, as text that a click presses. Every hint on any screen is made here."""

from functools import partial
from typing import TYPE_CHECKING

from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Page
from playground.ui.widgets.spans import Row, width_of

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

PAIRS = ("↑↓", "←→")
PLAIN = ("bold primary", "")  # the key's ink, and the words'
BUTTON, FIRST_BUTTON = ("bold primary on_selection", "on_selection"), ("bold background on_primary",) * 2


def key_hint(app: "Mqplay", label: str, words: str, inks: tuple[str, ...] = PLAIN) -> Row:
    """Of a pair of arrows, the words belong to the second."""
    *others, last = list(label) if label in PAIRS else [label]
    row = [span for key in others for span in clickable([(f" {key}", inks[0])], partial(app.action_press, key))]
    key = f"{last} " if others else f" {last} "
    return row + clickable([(key, inks[0]), (f"{words} ", inks[1])], partial(app.action_press, last))


def hint_row(app: "Mqplay", hint: Hint) -> Row:
    if isinstance(hint, tuple):
        return key_hint(app, app.remapped(hint[0]), t(f"keys.{hint[1]}.short"))
    name = "resume" if hint == "pause" and app.session.runner.paused else hint
    row: Row = [(f" {app.key_for(hint)} ", PLAIN[0]), (f"{t(f'keys.{name}.short')} ", PLAIN[1])]
    return clickable(row, partial(app.perform, hint))


class Buttons(Page, can_focus=False):
    """A dialog's keys. They never take the focus, so each acts on what the dialog's cursor is on."""

    DEFAULT_CSS = "Buttons { height: auto; overflow: hidden; }"

    def __init__(self) -> None:
        super().__init__(self._rows)
        self.keys: list[tuple[str, str]] = []

    def _rows(self, width: int) -> list[Row]:
        rows: list[Row] = [[]]
        for at, (key, name) in enumerate(self.keys):
            inks = FIRST_BUTTON if at == 0 and len(self.keys) > 1 else BUTTON
            button = [(" ", ""), *key_hint(self.app, key, t(f"keys.{name}.short"), inks)]
            if rows[-1] and width_of(rows[-1] + button) > width:
                rows.append([])
            rows[-1] += button
        return [[(" " * (width - width_of(row)), ""), *row] for row in rows]

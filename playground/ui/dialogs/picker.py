"""A list to pick one thing from, which narrows as the person types. The palette is one, and so is a field's list."""

from collections.abc import Callable, Iterable
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.widgets import Input

from playground.text.words import t
from playground.ui.dialogs.dialog import Dialog
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import Row, fit_name

MOST_ROWS = 16


class Pick(NamedTuple):
    name: str
    about: str
    then: Callable[[], object]


def _rank(pick: Pick, wanted: str) -> int | None:
    """The exact name, then names that begin so, other names, descriptions, and last the name's letters in order."""
    name, words = pick.name.casefold(), wanted.split()
    letters = iter(name)
    tests = (
        name == wanted,
        name.startswith(wanted),
        all(word in name.split() for word in words),
        all(word in name for word in words),
        pick.about.casefold().startswith(wanted),
        all(word in f"{name} {pick.about.casefold()}" for word in words),
        all(letter in letters for letter in wanted),
    )
    return tests.index(True) if any(tests) else None


def matching(picks: list[Pick], text: str) -> list[Pick]:
    wanted = " ".join(text.casefold().split())
    ranked = [(rank, at) for at, pick in enumerate(picks) if (rank := _rank(pick, wanted)) is not None]
    return [picks[at] for _, at in sorted(ranked)]


class PickList(Listing, can_focus=False):
    ONE_CLICK_CHOOSES = True

    def __init__(self, picks: list[Pick]) -> None:
        super().__init__()
        self.picks = self.shown = picks
        self._longest = max((cell_len(pick.name) for pick in picks if pick.about), default=0)

    @property
    def is_active(self) -> bool:
        return True

    def count(self, width: int) -> int:
        return max(len(self.shown), 1)

    def selectable(self, index: int) -> bool:
        return index < len(self.shown)

    def draw(self, index: int, width: int) -> Row:
        if index >= len(self.shown):
            return [(f" {t('ui.nothing_matches')}", "muted")]
        name, about, _ = self.shown[index]
        return [(f" {fit_name(name, min(self._longest, width // 2) if about else width - 3)}  ", "accent"), (about, "")]


class Picker(Dialog):
    DEFAULT_CSS = "Picker PickList { margin: 1 0; }"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up", "cursor('move(-1)')", show=False),
        Binding("down", "cursor('move(1)')", show=False),
        Binding("pageup", "cursor('page(-1)')", show=False),
        Binding("pagedown", "cursor('page(1)')", show=False),
    ]
    OUTLIVES_CLUSTER = True

    def __init__(self, title: str, picks: Iterable[Pick]) -> None:
        super().__init__()
        self.heading, self.listing = title, PickList(list(picks))

    def compose(self) -> ComposeResult:
        self.listing.styles.height = max(min(len(self.listing.picks), MOST_ROWS, self.app.size.height - 8), 1)
        text = Input(placeholder=t("ui.type_to_narrow"), compact=True)
        box = self.box(Vertical(text, self.listing), self.heading, ("enter", "choose"))
        if not any(pick.about for pick in self.listing.picks):
            box.styles.width = max(40, *(cell_len(pick.name) + 8 for pick in self.listing.picks))
        yield box

    async def action_cursor(self, action: str) -> None:
        await self.listing.run_action(action)

    def on_input_changed(self, message: Input.Changed) -> None:
        self.listing.shown = matching(self.listing.picks, message.value)
        self.listing.move_to(0)

    def on_input_submitted(self) -> None:
        self.listing.action_choose()

    def on_listing_chosen(self) -> None:
        if self.is_current:
            self.action_close()
            self.app.call_later(self.listing.shown[self.listing.cursor].then)

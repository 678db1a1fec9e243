"""A box in the middle of the screen, with a title above and its buttons below. The cluster goes on behind it."""

import re
from typing import TYPE_CHECKING, ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widget import Widget

from playground.text.words import plain
from playground.ui.widgets.hints import Buttons
from playground.ui.widgets.lines import Listing, Page
from playground.ui.widgets.spans import Row, clip, paragraph

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

BORDERS, ROWS_IN_FULL = 2, 2
UNLIMITED, MOST_CHECKED = 2000, 300


def _words(row: Row) -> str:
    return re.sub(" {2,}", "  ", "".join(text for text, _ in row)).strip()


def _in_full(listing: Listing, index: int) -> str:
    """The whole of a row that the list has cut short. Empty for one that fits."""
    width = listing.scrollable_content_region.width
    whole = _words(listing.draw(index, UNLIMITED))
    return "" if whole == _words(clip(listing.draw(index, width), width)) else whole


class Dialog(ModalScreen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape,q", "close", show=False)]
    OUTLIVES_CLUSTER: ClassVar[bool] = False  # or else it closes when another cluster takes this one's place
    CLOSING: ClassVar[str] = "close"  # the last button's entry in keys.toml
    app: "Mqplay"

    def box(self, widget: Widget, title: str, *keys: tuple[str, str]) -> Widget:
        """`keys` are each a key and its entry in keys.toml. Each becomes a button that presses the key."""
        self.content, self._own_keys, self.buttons = widget.add_class("content"), keys, Buttons()
        self.in_full = Page(self._row_in_full, id="in-full")
        self.in_full.can_focus = self.in_full.display = False
        box = Vertical(self.content, self.in_full, self.buttons, id="box")
        box.border_title = Content(plain(title))
        self.content.styles.max_height = max(self.app.size.height - BORDERS - 2, 1)  # until the buttons have a size
        for scrollbar in ("show_vertical_scrollbar", "show_horizontal_scrollbar"):
            self.watch(self.content, scrollbar, self._offer_keys)
        return box

    def _offer_keys(self) -> None:
        """Text that does not fit gets the keys that scroll it."""
        content = self.content
        down = [("PgDn", "read_on")] * (content.show_vertical_scrollbar and not isinstance(content, Listing))
        sideways = [("←→", "sideways")] * content.show_horizontal_scrollbar
        self.buttons.keys = [*self._own_keys, *down, *sideways, ("esc", self.CLOSING)]
        self.buttons.redraw()

    def _row_in_full(self, width: int) -> list[Row]:
        texts = (_in_full(listing, listing.cursor) for listing in self.query(Listing))
        return [row for text in texts for row in paragraph(("", ""), text, "muted", width)]

    def on_listing_moved(self) -> None:
        self.in_full.redraw()

    def on_resize(self) -> None:
        self.call_after_refresh(self._share_height)

    def _share_height(self) -> None:
        """The buttons stay in view. So does the whole of a list's chosen row, if any of its rows is cut short."""
        for listing in self.query(Listing):
            indexes = range(listing.virtual_size.height)[-MOST_CHECKED:]
            self.in_full.display = any(_in_full(listing, index) for index in indexes)
        taken = BORDERS + self.buttons.size.height + self.content.styles.margin.height
        self.content.styles.max_height = max(self.size.height - taken - ROWS_IN_FULL * self.in_full.display, 1)

    def action_close(self) -> None:
        if self.is_current:
            self.dismiss()

    def on_click(self, event: events.Click) -> None:
        if event.chain == 1 and not self.query_one("#box").region.contains_point(event.screen_offset):
            self.action_close()

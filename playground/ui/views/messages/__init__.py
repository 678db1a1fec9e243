"""The Messages tab: a search through the index, and the journey of the message under the cursor."""

import time
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container
from textual.widgets import Input

from engine.snapshot.views import Snapshot
from playground.text.problems import Problem
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.tabs import View
from playground.ui.views.messages.journey import JourneyPanel
from playground.ui.views.messages.query import searches_for
from playground.ui.views.messages.results import MessageList

RECOUNT_EVERY = 1.0


class MessagesTab(View):
    DEFAULT_CSS = """
    MessagesTab {
        Input.-textual-compact { padding: 0 1; }
        #panes { height: 1fr; }
        MessageList, JourneyPanel { height: 1fr; }
        &.-wide #panes { layout: horizontal; }
        &.-wide MessageList { width: 3fr; }
        &.-wide JourneyPanel { width: 2fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("slash", "find", id="find_messages", show=False),
        Binding("o", "order", id="message_order", show=False),
        Binding("u", "search", id="update_messages", show=False),
    ]
    OWN_KEYS = (("/", "find"), ("enter", "bytes"), ("u", "update"), ("o", "order"))

    def __init__(self) -> None:
        super().__init__()
        self.query_input = Input(self.app.selection.search, t("ui.messages.placeholder"), compact=True)
        self.found, self.journey = MessageList(self.action_search), JourneyPanel()
        self._counted_at = 0.0

    def compose(self) -> ComposeResult:
        yield self.query_input
        yield Container(self.found, self.journey, id="panes")

    def hints(self) -> tuple[Hint, ...]:
        if self.screen.focused is self.query_input:
            return ("enter", "find"), ("esc", "back")
        own = [key for key in self.OWN_KEYS if key[1] != "bytes" or "store" in self.app.tabs]
        return *own, "send", "pause", "skip"

    def on_mount(self) -> None:
        self._search()

    def enter(self) -> None:
        self.screen.set_focus(self.found)
        if self.found.cursor <= 1:
            self._search()

    def _search(self) -> bool:
        """Returns whether the text makes sense."""
        selection = self.app.selection
        try:
            searches = searches_for(self.app.session, selection.search, oldest_first=selection.oldest_first)
        except Problem as problem:
            self.found.refuse(str(problem))
            return False
        self.run_worker(self.app.guarded(self.found.begin(searches)))
        return True

    def action_search(self) -> None:
        self.app.selection.search = self.query_input.value
        if self._search():
            self.screen.set_focus(self.found)

    on_input_submitted = action_search

    def action_find(self) -> None:
        self.screen.set_focus(self.query_input)

    def action_order(self) -> None:
        self.app.selection.oldest_first = not self.app.selection.oldest_first
        self.action_search()

    def show(self, snapshot: Snapshot) -> None:
        if time.monotonic() - self._counted_at > RECOUNT_EVERY or self.app.session.runner.paused:
            self._counted_at = time.monotonic()
            self.found.recount()
            self.journey.follow(self.found.place)

    def on_listing_moved(self) -> None:
        self.journey.follow(self.found.place)

    async def on_listing_chosen(self) -> None:
        from playground.ui.views.store import StoreTab

        if place := self.found.place:
            await self.app.main.action_tab("store")
            if isinstance(view := self.app.main.view, StoreTab):
                view.open_record(place)


VIEW = MessagesTab

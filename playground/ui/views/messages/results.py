"""The messages that a search found. Pages are fetched as the scroll nears their end, and only visible ones are read."""

from array import array
from collections import Counter
from collections.abc import Mapping

from msgspec.structs import replace
from rich.cells import cell_len

from engine.protocol.names import DLQ_PREFIX
from engine.protocol.record import Record
from engine.snapshot import queues
from engine.snapshot.search import Place, Search
from playground.commands.journey import preview_text
from playground.text.formats import moment
from playground.text.words import t
from playground.ui.widgets.clicks import OnClick, clickable
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import Row, paragraph
from playground.ui.widgets.table import Column, TableLayout

PAGE = 500
LIVE_COUNT_UP_TO = 50_000  # a larger filtered count is too slow to repeat each second


def _table(longest: Mapping[str, int], width: int) -> TableLayout:
    def column(name: str, **traits: bool) -> Column:
        return Column(t(f"ui.messages.column.{name}"), min(longest[name], 10), min(longest[name], 32), **traits)

    columns = {"time": column("time"), "topic": column("topic", is_name=True), "queue": column("queue", is_name=True)}
    columns |= {"offset": column("offset", right=True), **{n: column(n, is_name=True) for n in ("tag", "key")}}
    columns["body"] = Column(t("ui.messages.column.body"), 6, width)
    return TableLayout(columns, width - 1, optional=("tag", "offset", "queue", "body"))


class MessageList(Listing):
    HAS_HEADINGS = True

    def __init__(self, search_again: OnClick) -> None:
        super().__init__(classes="panel")
        self.search_again = search_again
        self.problem = ""  # with the search as typed
        self.search: Search | None = None
        self.total = self.latest_total = 0
        self._brokers: list[str] = []
        self._node_of, self._positions = array("H"), array("q")  # ten bytes a message
        self._listed: Search | None = None  # `search`, once its first page has come
        self._readings: list[Search] = []
        self._busy = self._needs_a_count = self._scrolled = False
        self._longest: Counter[str] = Counter()  # of the cells that have been drawn, by column
        self._table = _table(self._longest, 0)

    def place_at(self, index: int) -> Place | None:
        """Counted from the first message, which is on the row under the headings."""
        if not 0 <= index < len(self._positions):
            return None
        return Place(self._brokers[self._node_of[index]], self._positions[index])

    def _record_at(self, index: int) -> Record | None:
        """None once it is deleted. After a power cut or a wipe, its place may even hold another message."""
        place = self.place_at(index)
        record = self.app.session.backend.browser.record(place) if place else None
        return record if record and self._listed and self._listed.could_find(record) else None

    @property
    def place(self) -> Place | None:
        return self.place_at(self.cursor - 1) if self._record_at(self.cursor - 1) else None

    def _list(self, search: Search | None, page: list[Place], total: int) -> None:
        self._node_of, self._positions = array("H"), array("q")
        self.total = self.latest_total = total
        self.search = self._listed = search
        self.cursor = 0
        self._longest.clear()
        self._add(page)
        self.move_to(0)
        self.post_message(self.Moved(self))

    def refuse(self, problem: str) -> None:
        self.problem = problem
        self._list(None, [], 0)

    async def begin(self, searches: list[Search]) -> None:
        """Lists the first of them that finds anything."""
        self.search, self._readings, self.problem = searches[0], searches, ""
        self.redraw()
        browser = self.app.session.backend.browser
        for search in searches:
            if page := await browser.next_page(search, PAGE):
                break
        total = await browser.count(search)
        if searches[0] is self.search:
            self._list(search, page, total)

    def _add(self, page: list[Place]) -> None:
        for node, position in page:
            if node not in self._brokers:
                self._brokers.append(node)
            self._node_of.append(self._brokers.index(node))
            self._positions.append(position)
        self.redraw()

    @property
    def _needs_a_page(self) -> bool:
        is_near_the_end = max(self.cursor, self.scroll_y) + PAGE // 2 > len(self._positions)
        return self._listed is not None and not self._listed.exhausted and is_near_the_end and self._scrolled

    def _start_fetch(self) -> None:
        if not self._busy and (self._needs_a_page or self._needs_a_count):
            self._busy = True
            self.run_worker(self.app.guarded(self._fetch()))

    async def _fetch(self) -> None:
        """Goes on until nothing is needed, so that a scroll that comes while it waits is not lost."""
        browser = self.app.session.backend.browser
        try:
            while (search := self._listed) is not None and (self._needs_a_page or self._needs_a_count):
                page, total = [], self.latest_total
                if self._needs_a_page:
                    self._scrolled = False
                    page = await browser.next_page(search, PAGE)
                elif not self._positions:
                    self._needs_a_count = False
                    await self._look_again(search)
                    continue
                else:
                    total, self._needs_a_count = await browser.count(search), False
                if search is self._listed:
                    self.latest_total = total
                    self._add(page)
        finally:
            self._busy = self._needs_a_count = False

    async def _look_again(self, listed: Search) -> None:
        """An empty list has no place to keep, so it shows the first match as soon as there is one."""
        for search in self._readings:
            if await self.app.session.backend.browser.count(search) and listed is self.search:
                return await self.begin([replace(search, reached={}, exhausted=False)])

    def recount(self) -> None:
        self._needs_a_count = self._listed is not None and self.total < LIVE_COUNT_UP_TO
        self._start_fetch()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        self.cursor_moved()
        self.redraw()

    def redraw(self) -> None:
        """Again if a row has come into view that needs wider columns."""
        before = self._longest.total()
        super().redraw()
        if self._longest.total() != before:
            super().redraw()

    def cursor_moved(self) -> None:
        self._scrolled = True
        self._start_fetch()

    def count(self, width: int) -> int:
        if self.search is None or self.search is not self._listed:
            self.title(t("ui.tab.messages" if self.problem else "ui.messages.searching"))
        else:
            order = t("ui.messages.oldest_first" if self.search.oldest_first else "ui.messages.newest_first")
            new = self.latest_total - self.total
            more: Row = [(t("ui.messages.new", count=new, key=self.app.remapped("u")), "")]
            caption = [*clickable(more, self.search_again), (" · ", "")] * (new > 0)
            caption += [(f"{self.cursor:,}/{self.total:,}", "")] * bool(self._positions)
            self.title(t("ui.messages.title", count=self.total, order=order), caption)
        self._table = _table(self._longest, width)
        return len(self._positions) + 1 if self._positions else len(self._notice(width))

    def _notice(self, width: int) -> list[Row]:
        """In place of an empty list. The index may take a while to catch up, and nothing is known until it has."""
        if self.problem:
            return paragraph((" ✗ ", "error"), self.problem, "error", width)
        is_done = self.search is not None and self.search is self._listed
        return [[(f" {t('ui.messages.none' if is_done else 'ui.messages.searching')}", "muted")]]

    def selectable(self, index: int) -> bool:
        return 0 < index <= len(self._positions)

    def draw(self, index: int, width: int) -> Row:
        place, record, snapshot = self.place_at(index - 1), self._record_at(index - 1), self.app.snapshot
        if not self._positions:
            return next(iter(self._notice(width)[index:]), [])
        if place is None:
            return [(" ", ""), *self._table.headings()]
        if record is None:
            return [(f" {t('ui.messages.gone')}", "muted")]
        topic = record.topic
        ink = "error" if topic.startswith(DLQ_PREFIX) else "muted" if queues.is_system(topic, snapshot) else "accent"
        cells = {
            "time": (moment(record.store_timestamp, snapshot.zone), "muted"),
            "topic": (topic, ink),
            "queue": (f"{place.node}:{record.queue_id}", ""),
            "offset": (str(record.queue_offset), ""),
            "tag": (record.tag, "primary"),
            "key": (" ".join(record.keys), ""),
        }
        self._longest |= Counter({name: cell_len(text) for name, (text, _) in cells.items()})
        return [(" ", ""), *self._table.row(**cells, body=(preview_text(record, width), "muted"))]

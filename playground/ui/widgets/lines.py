"""Rows of spans, drawn through Textual's Line API: only visible rows are made, and only changed ones repainted."""

from collections.abc import Callable, Container, Sequence
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

from rich.segment import Segment
from rich.style import Style
from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Offset, Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.style import Style as ContentStyle

from playground.text.words import plain
from playground.ui.widgets.clicks import ClickTarget, click_of, target_at
from playground.ui.widgets.painted import PaintedLines
from playground.ui.widgets.spans import Row, clip

if TYPE_CHECKING:
    from playground.ui.app import Mqplay


class Lines(ScrollView, can_focus=False):
    """A subclass says how many rows there are, and draws one."""

    DEFAULT_CSS = "Lines { overflow: hidden auto; scrollbar-size-vertical: 1; background: transparent; }"
    ALLOW_SELECT = False
    IGNORES_DOUBLE_CLICKS: ClassVar[bool] = False
    HAS_HEADINGS: ClassVar[bool] = False  # row 0, which then stays in view
    app: "Mqplay"

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self._drawn: dict[int, Row | None] = {}  # the rows in view, by index
        self._row_width = self._rows_in_view = 0
        self._title = ""
        self._caption: Row = []
        self._hovered: tuple[int, range] | None = None  # a line of the view, and the spans under the pointer
        self._inks: dict[str, Style] = {}  # each on the widget's own style, which is slow to work out
        self._painted: PaintedLines | None = None

    def count(self, width: int) -> int:
        return 1

    def draw(self, index: int, width: int) -> Row:
        return []

    def _row(self, index: int, width: int) -> Row:
        return self.draw(index, width) if index < self.virtual_size.height else []

    def _index_at(self, y: int) -> int:
        return 0 if self.HAS_HEADINGS and y == 0 else y + round(self.scroll_y)

    def redraw(self) -> None:
        if not self.is_attached:
            return
        self._row_width, self._rows_in_view = self.scrollable_content_region.size
        if (rows := self.count(self._row_width)) != self.virtual_size.height:
            self._set_row_count(rows)
        self.redraw_rows(None)

    def _set_row_count(self, rows: int) -> None:
        """Left alone, Textual lays the whole screen out for each new row, and again if a scrollbar comes of it."""
        if self.styles.auto_dimensions or not self._rows_in_view:
            self.virtual_size = Size(0, rows)
            return
        has_bar = self.styles.overflow_y == "auto" and rows > self._rows_in_view
        if has_bar != self.show_vertical_scrollbar:
            self.show_vertical_scrollbar = self.vertical_scrollbar.display = has_bar
            self._row_width = self.scrollable_content_region.width
            rows = self.count(self._row_width)
        self.set_reactive(Lines.virtual_size, Size(0, rows))
        if has_bar:
            self.vertical_scrollbar.window_virtual_size = rows
        self.scroll_y = min(self.scroll_y, self.max_scroll_y)

    def redraw_rows(self, indexes: Container[int] | None) -> None:
        """Enough when it is known that nothing else has changed. None stands for all."""
        top, headings = round(self.scroll_y), int(self.HAS_HEADINGS)
        in_view = (*range(headings), *range(top + headings, top + self._rows_in_view))
        self._drawn = {index: self._drawn.get(index) for index in in_view}
        changed = []
        for y, (index, before) in enumerate(self._drawn.items()):
            if (indexes is None or index in indexes) and (row := self._row(index, self._row_width)) != before:
                self._drawn[index] = row
                changed.append(y)
        if changed:
            left = self._painted.content.x if self._painted else self.content_offset.x
            width = self.outer_size.width  # with the border, so that none need be cut
            self.refresh(*(Region(-left, y, width, 1) for y in changed))

    def refresh(self, *regions: Region, repaint: bool = True, layout: bool = False, recompose: bool = False) -> Self:
        if not regions:
            self._painted, self._inks = None, {}
        elif self._painted:
            self._painted.changed.update(y for region in regions for y in region.line_range)
        return super().refresh(*regions, repaint=repaint, layout=layout, recompose=recompose)

    def notify_style_update(self) -> None:
        self._painted, self._inks = None, {}
        super().notify_style_update()

    def render_lines(self, crop: Region) -> list[Strip]:
        if not crop:  # a neighbour is being painted
            return []
        if self._painted is None or self._painted.size != self.outer_size:
            self._row_width = self.scrollable_content_region.width
            self._painted = PaintedLines(self, super().render_lines(self.region.size.region))
        return self._painted.lines(crop)

    def render_line(self, y: int) -> Strip:
        width, index, inks = self._row_width, self._index_at(y), self._inks
        row = self._drawn.get(index)
        row = clip([(plain(text), name) for text, name in (self._row(index, width) if row is None else row)], width)
        if self._hovered and self._hovered[0] == y:
            row = [(text, f"underline {n}" if at in self._hovered[1] else n) for at, (text, n) in enumerate(row)]
        if new := {name for _, name in row if name not in inks}:
            base = self.rich_style
            inks.update({name: base + self.app.ink[name] for name in new})
        return Strip([Segment(text, inks[name]) for text, name in row if text], width)

    def on_resize(self) -> None:
        self.redraw()

    def watch_show_vertical_scrollbar(self) -> None:
        self.call_after_refresh(self.redraw)

    def title(self, title: str, caption: str | Row = "") -> None:
        """The caption goes on the bottom border, in the border's own ink. It can be clickable too."""
        spans = [(caption, "")] if isinstance(caption, str) else caption
        if (title, spans) != (self._title, self._caption):
            parts = ((plain(text), ContentStyle.from_meta({"caption": at})) for at, (text, _) in enumerate(spans))
            self.border_title, self.border_subtitle = Content(plain(title)), Content.assemble(*parts)
        self._title, self._caption = title, spans

    # The mouse

    def target_at(self, place: Offset) -> ClickTarget | None:
        """What takes a click at this place on the screen."""
        region = self.scrollable_content_region
        if region.contains_point(place):
            x, y = place - region.offset
            index = self._index_at(y)
            return target_at(self.draw(index, region.width), x) if index < self.virtual_size.height else None
        at = self.screen.get_style_at(*place).meta.get("caption") if self.region.contains_point(place) else None
        on_click = click_of(self._caption[at][1]) if at is not None and at < len(self._caption) else None
        return ClickTarget(range(0), on_click) if on_click else None

    def focus_on_click(self) -> bool:
        """A hint acts as its key does, and a key does not move the focus."""
        return self.target_at(self.app.mouse_position) is None

    def _hover(self, hovered: tuple[int, range] | None) -> None:
        if hovered != self._hovered:
            self._hovered = hovered
            self.refresh()

    def on_mouse_move(self, event: events.MouseMove) -> None:
        target = self.target_at(event.screen_offset)
        self._hover((event.screen_y - self.content_region.y, target.spans) if target else None)

    def on_leave(self) -> None:
        self._hover(None)

    def on_click(self, event: events.Click) -> None:
        if event.chain > 1 and (self.IGNORES_DOUBLE_CLICKS or self.app.last_clicked not in (None, self)):
            return  # the first click has put something else under the pointer
        self.app.last_clicked = self
        if target := self.target_at(event.screen_offset):
            self._hover(None)
            target.on_click()
        elif (offset := event.get_content_offset(self)) is not None:
            self.row_clicked(self._index_at(offset.y), again=event.chain > 1)

    def row_clicked(self, index: int, *, again: bool) -> None:
        """Called for a click on a row, away from anything clickable in it."""


class Page(Lines, can_focus=True):
    """Rows that are all made at once, for a width."""

    def __init__(
        self, make: Callable[[int], Sequence[Row]] = lambda _: (), *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self.make = make
        self.rows: Sequence[Row] = ()

    def count(self, width: int) -> int:
        self.rows = self.make(width) if width > 0 else ()
        return len(self.rows)

    def draw(self, index: int, width: int) -> Row:
        return self.rows[index] if index < len(self.rows) else []

    def get_content_height(self, container: Size, viewport: Size, width: int) -> int:
        return len(self.make(width))


class Item(NamedTuple):
    row: Row
    key: tuple[str, ...] = ()  # what the row stands for; without one, the cursor passes over it


class Listing(Lines, can_focus=True):
    """Lines with a cursor."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("up,k", "move(-1)", show=False),
        Binding("down,j", "move(1)", show=False),
        Binding("pageup", "page(-1)", show=False),
        Binding("pagedown", "page(1)", show=False),
        Binding("home", "jump(False)", show=False),
        Binding("end", "jump(True)", show=False),
        Binding("enter", "choose", show=False),
    ]
    CURSOR_NEEDS_FOCUS: ClassVar[bool] = False
    ONE_CLICK_CHOOSES: ClassVar[bool] = False

    class Moved(Message):
        def __init__(self, listing: "Listing") -> None:
            super().__init__()
            self.listing = listing

    class Chosen(Message):
        def __init__(self, listing: "Listing") -> None:
            super().__init__()
            self.listing = listing

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.cursor = 0

    def selectable(self, index: int) -> bool:
        return True

    @property
    def is_active(self) -> bool:
        """Whether the arrow keys move its cursor."""
        return self.has_focus

    def _row(self, index: int, width: int) -> Row:
        row = super()._row(index, width)
        shown = index == self.cursor < self.virtual_size.height and (self.has_focus or not self.CURSOR_NEEDS_FOCUS)
        if not shown or not self.selectable(index):
            return row
        highlight = "bold on_selection" if self.is_active else "on_surface"
        return [(text, f"{highlight} {ink}") for text, ink in clip(row, width)]

    def redraw(self) -> None:
        super().redraw()
        if self.cursor >= self.virtual_size.height > 0:
            self.cursor = self.virtual_size.height - 1
            super().redraw()

    def move_to(self, index: int, direction: int = 1) -> None:
        self.redraw()
        last = self.virtual_size.height - 1
        index = min(max(index, 0), last)
        for step in (direction, -direction):
            onwards = range(index, last + 1) if step > 0 else range(index, -1, -1)
            if (found := next((at for at in onwards if at >= 0 and self.selectable(at)), None)) is not None:
                self.cursor = found
                self.cursor_moved()
                above = int(self.HAS_HEADINGS)
                region = Region(0, max(min(found, index) - above, 0), 1, abs(found - index) + 1 + above)
                self.scroll_to_region(region, animate=False, immediate=True)
                self.redraw()
                self.post_message(self.Moved(self))
                return

    def cursor_moved(self) -> None:
        """Called before the redraw that follows a move."""

    def action_move(self, by: int) -> None:
        self.move_to(self.cursor + by, by)

    def action_page(self, by: int) -> None:
        self.move_to(self.cursor + by * self.size.height, by)

    def action_jump(self, to_end: bool) -> None:
        self.move_to(self.virtual_size.height * to_end)

    def action_choose(self) -> None:
        if self.cursor < self.virtual_size.height and self.selectable(self.cursor):
            self.post_message(self.Chosen(self))

    def row_clicked(self, index: int, *, again: bool) -> None:
        if index < self.virtual_size.height and self.selectable(index):
            self.move_to(index)
            if again or self.ONE_CLICK_CHOOSES:
                self.action_choose()

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()


class ItemListing(Listing):
    """A listing short enough to be made whole at each redraw. The cursor stays on its item as others come and go."""

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.items: list[Item] = []

    def make_items(self, width: int) -> list[Item]:
        return []

    @property
    def key(self) -> tuple[str, ...]:
        return self.items[self.cursor].key if self.cursor < len(self.items) else ()

    def wanted_key(self) -> tuple[str, ...]:
        return self.key

    def count(self, width: int) -> int:
        wanted, self.items = self.wanted_key(), self.make_items(width)
        found = [at for at, item in enumerate(self.items) if item.key and item.key == wanted]
        self.cursor = found[0] if found else min(self.cursor, max(len(self.items) - 1, 0))
        if not self.key:
            self.cursor = next((at for at, item in enumerate(self.items) if item.key), 0)
        return len(self.items)

    def selectable(self, index: int) -> bool:
        return index < len(self.items) and bool(self.items[index].key)

    def draw(self, index: int, width: int) -> Row:
        return self.items[index].row if index < len(self.items) else []

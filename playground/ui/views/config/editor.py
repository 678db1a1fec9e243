"""A text editor that colours properties, YAML and JSON, and writes notes after the lines."""

import re
from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.segment import Segment
from rich.text import Text
from textual.content import Content
from textual.strip import Strip
from textual.widgets import TextArea

from engine.conf.keys import KEYS
from playground.ui.views.config.notes import MarginNote
from playground.ui.widgets.spans import fit

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

_COMMENT = re.compile(r"\s*[#!].*")
_SETTING = re.compile(r'\s*(?:- )?("[^"]*"|[^\s=:]+)(\s*[=:]?\s*)(.*?)(\s*)$')
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\ufeff\u200b-\u200f]")


class Editor(TextArea):
    DEFAULT_CSS = """
    Editor {
        background: $background;
        padding: 0;
        scrollbar-size-horizontal: 0;
        scrollbar-size-vertical: 1;
        & .text-area--gutter { color: $muted; background: $background; }
    }
    """
    app: "Mqplay"

    def __init__(self) -> None:
        # A highlight on the cursor's line would hide its colours, and a trailing space as it is typed.
        super().__init__(soft_wrap=False, show_line_numbers=True, highlight_cursor_line=False, classes="panel")
        self.cursor_blink = self.match_cursor_bracket = False
        self.notes: dict[int, MarginNote] = {}
        self._captions = ("", "")

    def load(self, text: str, *, keep_cursor: bool) -> None:
        location = self.cursor_location
        with self.prevent(TextArea.Changed):
            self.load_text(text)
        self.move_cursor(location if keep_cursor else (0, 0))

    def annotate(self, title: str, state: Content, notes: dict[int, MarginNote]) -> None:
        if (notes, (title, state.plain)) != (self.notes, self._captions):
            self.notes, self._captions = notes, (title, state.plain)
            self.border_title, self.border_subtitle = Content(title), state
            self.notify_style_update()
            self.refresh()

    def get_line(self, line_index: int) -> Text:
        source, ink = self.document.get_line(line_index), self.app.ink
        text = Text(_UNSAFE.sub("\ufffd", source), end="", no_wrap=True)
        if _COMMENT.fullmatch(source):
            text.stylize(ink["muted"])
        elif setting := _SETTING.match(source):
            known = setting[1] in KEYS or not self._captions[0].endswith(".conf")
            text.stylize(ink["accent" if known else "underline error"], *setting.span(1))
            text.stylize(ink["muted"], *setting.span(2))
            if re.fullmatch(r"(true|false|-?\d+),?", setting[3]):
                text.stylize(ink["primary"], *setting.span(3))
            text.stylize(ink["on_warning"], *setting.span(4))  # trailing space is a trap, so it shows
        return text

    def render_line(self, y: int) -> Strip:
        strip, index = super().render_line(y), y + self.scroll_offset.y
        if index >= self.document.line_count:
            return strip
        width, note = self.scrollable_content_region.width, self.notes.get(index + 1)
        end = self.gutter_width + cell_len(self.document.get_line(index).expandtabs(4)) - self.scroll_offset.x
        start = max(end + 2, self.gutter_width)
        if end > width and not (self.has_focus and index == self.cursor_location[0]):
            note, start = MarginNote("…", "muted"), width - 1
        elif note is None or width - start < 2:
            return strip
        written = Strip([Segment(fit(note.text, width - start), self.rich_style + self.app.ink[note.ink])])
        return Strip.join([strip.crop(0, start), written])

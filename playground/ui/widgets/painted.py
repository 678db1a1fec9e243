"""A widget's lines as Textual last painted them, border and all.

Textual works out a widget's styles and border again whenever one line of it, or of a neighbour, is repainted. That is
most of what a moving screen costs. So the lines are kept, and a changed one is put between the same two edges.
"""

from textual.filter import ANSIToTruecolor
from textual.geometry import Region
from textual.strip import Strip
from textual.widget import Widget


class PaintedLines:
    """Good until the widget's size or style changes."""

    def __init__(self, widget: Widget, strips: list[Strip]) -> None:
        self.size = widget.outer_size
        self.changed: set[int] = set()  # lines of the content
        self._widget, self._strips = widget, strips
        self.content = widget.scrollable_content_region.translate(-widget.region.offset)
        self._background = widget.background_colors[1]
        # No theme has ANSI colours.
        self._filters = [found for found in widget.get_line_filters() if not isinstance(found, ANSIToTruecolor)]
        self._edges: tuple[Strip, Strip] | None = None

    def lines(self, crop: Region) -> list[Strip]:
        content = self.content
        for y in self.changed.intersection(range(content.height)):
            if self._edges is None:
                self._edges = self._strips[content.y].crop(0, content.x), self._strips[content.y].crop(content.right)
            line = self._widget.render_line(y)
            for filter_ in self._filters:  # such as NO_COLOR's
                line = line.apply_filter(filter_, self._background)
            self._strips[content.y + y] = Strip([*self._edges[0], *line, *self._edges[1]], self._strips[0].cell_length)
        self.changed.clear()
        strips = self._strips[crop.y : crop.bottom]
        return strips if crop.width == self.size.width else [strip.crop(crop.x, crop.right) for strip in strips]

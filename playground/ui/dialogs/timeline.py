"""The timeline: what was done, in order. Choosing a mark goes back to just before it."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from playground.history import travel
from playground.history.timeline import Timeline
from playground.session.session import Session
from playground.text.formats import moment, span
from playground.text.words import t
from playground.ui.dialogs.dialog import Dialog
from playground.ui.dialogs.form import Form
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import Row, spread


class Marks(Listing):
    def __init__(self, session: Session) -> None:
        super().__init__()
        timeline = session.listener(Timeline)
        self.marks, self.reach = timeline.journal.marks(), travel.reach(timeline)
        self.undone = [mark.label for mark in travel.undone(timeline)]
        self.now, self.zone = session.backend.clock.now, session.backend.clock.zone

    def count(self, width: int) -> int:
        return len(self.marks) + 1 + len(self.undone)

    def selectable(self, index: int) -> bool:
        return index < len(self.marks) and self.reach(self.marks[index])

    def on_mount(self) -> None:
        self.call_after_refresh(self._start_at_the_present)

    def _start_at_the_present(self) -> None:
        self.scroll_to(y=len(self.marks) + 3 - self.size.height, animate=False, immediate=True)
        self.move_to(len(self.marks) - 1, -1)

    def draw(self, index: int, width: int) -> Row:
        if index > len(self.marks):
            return [(f"{'':14}○ {self.undone[index - len(self.marks) - 1]}", "muted")]
        if index == len(self.marks):
            now = t("saves.now_with_undone", key=self.app.key_for("redo")) if self.undone else t("saves.now")
            return [(f"{moment(self.now, self.zone):>13} ", "muted"), (f"▶ {now}", "primary")]
        mark = self.marks[index]
        is_edit = mark.label.startswith(("conf", "file", "store/"))
        ink = "" if self.selectable(index) else "muted"
        symbol = ("◆ ", ink or "warning") if is_edit else ("● ", ink or "accent")
        left = [(f"{mark.number:>4} {moment(mark.time, self.zone)} ", "muted"), symbol, (mark.label, ink)]
        return spread(left, [(t("saves.ago", span=span(self.now - mark.time)), "muted")], width)


class TimelineDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("x", "export", show=False)]

    def compose(self) -> ComposeResult:
        self.marks = Marks(self.app.session)
        self.marks.styles.height = self.marks.count(0) + 2
        rewind = [("enter", "rewind")] * bool(self.marks.marks)
        yield self.box(self.marks, t("saves.timeline_title"), *rewind, ("x", "export"))

    def on_listing_chosen(self) -> None:
        self.action_close()
        self.app.run_line(f"rewind {self.marks.marks[self.marks.cursor].number}")

    def action_export(self) -> None:
        self.action_close()
        self.app.push_screen(Form("export"))

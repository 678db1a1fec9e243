"""The event feed, with the commands that were run and their answers in between. The newest is at the bottom."""

from collections import deque
from functools import partial
from typing import NamedTuple

from engine.events.base import Level
from engine.runtime.event_log import LogEntry
from playground.doctor.headlines import Noticed, headline
from playground.text.formats import moment
from playground.text.words import t
from playground.text.wrapping import wrap
from playground.ui.widgets.clicks import OnClick, clickable
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import Row, Span, fit, spread

KEPT, MOST_LINES = 500, 4
_EVENT_MARKS: dict[Level, Span] = {
    Level.WARNING: ("⚠ ", "warning"),
    Level.NOTE: ("• ", "accent"),
    Level.INFO: ("· ", "muted"),
}
_REMARK_MARKS: dict[str, Span] = {
    "command": (": ", "primary"),
    "result": ("→ ", "muted"),
    "notice": ("! ", "warning"),
    "error": ("✗ ", "error"),
}
_INDENT = 12


class Remark(NamedTuple):
    after_event: int
    time: int
    text: str
    kind: str  # command, result, notice or error
    continues: bool


class Feed(Listing):
    DEFAULT_CSS = """
    Feed { scrollbar-color: $background; }
    Feed:focus { scrollbar-color: $muted; }
    """
    CURSOR_NEEDS_FOCUS = True

    def __init__(self) -> None:
        super().__init__()
        self.items: list[LogEntry | Remark] = []
        self.target: LogEntry | None = None  # what `why` would explain
        self._remarks: deque[Remark] = deque(maxlen=KEPT)
        self._has_fix = False
        self._state: object = None

    def say(self, text: str, kind: str) -> None:
        backend = self.app.session.backend
        width = max(self.app.size.width, 60) - _INDENT - 1
        lines = [text] if kind == "command" else wrap(text, width)
        if len(lines) > MOST_LINES:
            lines[MOST_LINES - 1 :] = [fit(lines[MOST_LINES - 1] + " …", width)]
        for number, line in enumerate(lines):
            self._remarks.append(Remark(backend.events.last_number, backend.clock.now, line, kind, number > 0))
        self._state = None
        self.follow()

    def forget_cluster(self) -> None:
        """Of what was said about the cluster before, only the command that replaced it stays."""
        self._remarks.clear()
        self._state = None
        if call := self.app.running_call:
            self.say(call.text, "command")

    def follow(self) -> None:
        session = self.app.session
        log = session.backend.events
        state = (log, log.revision, len(session.monitor.findings), self.app.labs.withholds_findings)
        if state == self._state:
            return
        self._state, selected = state, self._under_cursor()
        entries = log.decisions()[-KEPT:]
        if self.app.labs.withholds_findings:  # the learner has yet to make a prediction
            entries = [entry for entry in entries if not isinstance(entry.event, Noticed)]
        items: list[LogEntry | Remark] = [*entries, *self._remarks]
        self.items = sorted(
            items, key=lambda item: (item.number, 0) if isinstance(item, LogEntry) else (item.after_event, 1)
        )
        self.target = session.monitor.focus()
        if self.target not in entries:
            self.target = None
        notable = self.target is not None and self.target.event.level >= Level.NOTE
        explanation = session.monitor.explain_entry(self.target, self.app.snapshot) if self.target and notable else None
        self._has_fix = bool(explanation and any(map(self.app.can_apply, explanation.fixes[:1])))
        if selected is None:
            self.to_end()
        else:
            self.cursor = next((at for at, item in enumerate(self.items) if item is selected), self.cursor)
            self.redraw()

    def to_end(self) -> None:
        self.cursor = max(len(self.items) - 1, 0)
        self.redraw()
        self.scroll_to(y=max(len(self.items) - self.size.height, 0), animate=False, immediate=True, force=True)
        self.redraw()

    def on_resize(self) -> None:
        self.call_after_refresh(self.to_end)

    def on_blur(self) -> None:
        self.to_end()

    @property
    def ends_with_event(self) -> bool:
        return bool(self.items) and isinstance(self.items[-1], LogEntry)

    def _under_cursor(self) -> LogEntry | Remark | None:
        return self.items[self.cursor] if self.has_focus and self.cursor < len(self.items) else None

    def chosen_entry(self) -> LogEntry | None:
        return item if isinstance(item := self._under_cursor(), LogEntry) else None

    def on_listing_chosen(self) -> None:
        if entry := self.chosen_entry():
            self.app.run_line(f"why {entry.number}")

    def count(self, width: int) -> int:
        return len(self.items)

    def _pinned(self) -> LogEntry | None:
        """A warning that has scrolled away stays on the top row, since it is what `w` and `f` will act on."""
        target = self.target
        if target is None or self.has_focus or target.event.level != Level.WARNING:
            return None
        return None if target in self.items[self.scroll_offset.y :] else target

    def draw(self, index: int, width: int) -> Row:
        if index >= len(self.items):
            return []
        top, target = self.scroll_offset.y, self.target
        item = (self._pinned() if index == top else None) or self.items[index]
        stamp = (f" {moment(item.time, self.app.snapshot.zone)} ", "muted")
        if isinstance(item, Remark):
            mark, ink = _REMARK_MARKS[item.kind]
            lead: Row = [stamp, (mark, ink)]
            if item.continues:  # its beginning may be under the pinned warning
                lead = [(("… " if index == top + 1 and self._pinned() else "").rjust(_INDENT), "muted")]
            return [*lead, (item.text, "" if item.kind == "result" else ink)]
        level = item.event.level
        ink = {Level.WARNING: "warning", Level.NOTE: ""}.get(level, "muted")
        right: Row = [(f"×{item.count} ", "muted")] if item.count > 1 else []
        if item is (self.chosen_entry() or target):
            right += self._key("why", partial(self.app.run_line, f"why {item.number}"))
            right += self._key("fix", partial(self.app.main.action_fix, item.number)) * (
                item is target and self._has_fix
            )
        return spread([stamp, _EVENT_MARKS[level], (headline(item.event), ink)], right, width)

    def _key(self, action: str, on_click: OnClick) -> Row:
        row: Row = [(self.app.key_for(action), "bold primary"), (f" {t(f'keys.{action}.short')}", "muted")]
        return [*clickable(row, on_click), (" ", "")]

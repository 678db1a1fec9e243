"""The lesson, beside whichever tab is in view, and the judging of its goals as the cluster runs."""

import asyncio
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.geometry import Region

from engine.runtime.loading import on_first_use
from engine.snapshot.views import Snapshot
from playground.labs.runner import OpenLab
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.tabs import View
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Lines
from playground.ui.widgets.spans import Row

with on_first_use():
    from playground.labs import page, typeset

if TYPE_CHECKING:
    from playground.labs.typeset import Line, Span

JUDGE_EVERY = 0.4
INKS = {
    "title": "bold primary",
    "current": "bold primary",
    "heading": "bold",
    "strong": "bold",
    "code": "warning",
    "command": "accent",
    "output": "italic",
    "mark": "muted",
    "met": "success",
    "unmet": "bold",
    "broken": "bold error",
    "prompt": "muted",
}


def _ink(span: "Span", chosen: str) -> str:
    return "bold on_selection accent" if chosen and span.command == chosen else INKS.get(span.style, "")


def row_of(line: "Line") -> Row:
    return [(span.text, _ink(span, "")) for span in line]


class LessonText(Lines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "choose(1)", show=False),
        Binding("left", "choose(-1)", show=False),
        Binding("enter", "offer", show=False),
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]
    IGNORES_DOUBLE_CLICKS = True  # the second would answer the next question

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.parts: list[page.Part] = []
        self.lines: list[Line] = []
        self.chosen = ""  # a command
        self.predicting = False
        self._width = 0
        self._set: object = None

    def count(self, width: int) -> int:
        if self.parts and width > 0 and self._set != (self.parts, width):
            self.lines, self._set = typeset.typeset(self.parts, width, predicting=self.predicting), (self.parts, width)
            if width != self._width:
                self._width = width
                self.call_after_refresh(self.read_on)
        # Room below the end, so that a short step can stand at the top.
        return max(len(self.lines), self._latest() + self.scrollable_content_region.height) if self.lines else 0

    def _latest(self) -> int:
        before = self.parts[: page.latest(self.parts)] if self.parts else []
        return len(typeset.typeset(before, self._width)) + 1 if before else 0

    def draw(self, index: int, width: int) -> Row:
        row: Row = []
        for command, same in groupby(self.lines[index] if index < len(self.lines) else (), lambda span: span.command):
            spans = [(span.text, _ink(span, self.chosen if self.has_focus else "")) for span in same]
            row += clickable(spans, partial(self._take, command)) if command else spans
        return row

    def read_on(self) -> None:
        self.redraw()
        self.scroll_to(y=self._latest(), animate=False, immediate=True, force=True)

    def show_end(self) -> None:
        self.redraw()
        self.scroll_to_region(Region(0, len(self.lines) - 1, 1, 1), animate=False, immediate=True, force=True)

    @property
    def lines_below(self) -> int:
        return max(len(self.lines) - self.scroll_offset.y - self.scrollable_content_region.height, 0)

    def turn_page(self) -> None:
        by = min(self.lines_below, max(self.scrollable_content_region.height - 1, 1))
        self.scroll_relative(y=by, animate=False, immediate=True)

    def action_choose(self, by: int) -> None:
        """Goes round the commands from the top of the view on."""
        places: dict[str, int] = {}
        for index in range(min(self.scroll_offset.y, self._latest()), len(self.lines)):
            for span in self.lines[index]:
                places.setdefault(span.command, index)
        if commands := [command for command in places if command]:
            at = commands.index(self.chosen) + by if self.chosen in commands else min(by, 0)
            self.chosen = commands[at % len(commands)]
            self.scroll_to_region(Region(0, places[self.chosen], 1, 2), animate=False, immediate=True)
            self.redraw()

    def _take(self, command: str) -> None:
        """A lesson may be a stranger's, so its commands are only typed. The person runs them."""
        if any(span.is_choice and span.command == command for line in self.lines for span in line):
            self.app.run_line(command)
        else:
            self.app.main.bar.open(command)

    def action_offer(self) -> None:
        if self.chosen:
            self._take(self.chosen)
        else:
            self.action_choose(1)

    def watch_has_focus(self, _has_focus: bool) -> None:
        super().watch_has_focus(_has_focus)
        self.redraw()


class LessonPanel(View):
    DEFAULT_CSS = "LessonPanel LessonText { height: 1fr; padding: 0 0 0 1; scrollbar-gutter: stable; }"

    def __init__(self) -> None:
        super().__init__()
        self.text = LessonText()
        self.put_away = False
        self._play: OpenLab | None = None
        self._step = self._hints = 0
        self._judged: object = None

    def compose(self) -> ComposeResult:
        yield self.text

    def hints(self) -> tuple[Hint, ...]:
        hint = ["hint"] * self._has_hints
        return ("←→", "lesson_command"), ("enter", "type_it"), "lesson", *hint, ("esc", "back")

    @property
    def _has_hints(self) -> bool:
        return bool(self._play and self._play.step and self._play.step.hints)

    def on_mount(self) -> None:
        self.app.labs.on_screen = True
        self.watch(self.text, "scroll_y", self._label, init=False)
        self.watch(self.text, "has_focus", self._label, init=False)
        self.run_worker(self._keep_judging(), group="background")
        self.call_after_refresh(self.app.main.update)

    async def _keep_judging(self) -> None:
        while True:
            await asyncio.sleep(JUDGE_EVERY)
            if self.app.labs.play is not None and self.app.running_call is None:
                await self.app.guarded(self._judge())
            self.show(self.app.snapshot)

    async def _judge(self) -> None:
        session = self.app.session
        async with session.busy:
            state = (self.app.labs.play, session.backend.clock.now, session.backend.events.last_number)
            if state != self._judged:
                self._judged = state
                await self.app.labs.executed()

    def turn_to(self) -> None:
        """One key: into the lesson and on through it, then out of the way, then back."""
        if self.app.labs.play is None:
            self.app.main.call_later(self.app.main.action_tab, "labs")
            return
        if self.text.lines_below and not self.put_away:
            self.text.focus()
            self.text.turn_page()
            return
        self.put_away = self.text.has_focus
        self.show(self.app.snapshot)
        if self.put_away:
            self.app.main.feed.say(t("labs.ui.put_away", key=self.app.key_for("lesson")), "result")
            self.app.main.view.enter()
        else:
            self.call_after_refresh(self.text.focus)

    def show(self, snapshot: Snapshot) -> None:
        if (play := self.app.labs.play) is None and (self._play is None or self.app.running_call is not None):
            return  # there is no lesson, or one cluster is giving way to another
        side, width = self.screen.query_one("#side"), self.screen.size.width
        moved = play is not None and (play is not self._play or play.attempt.done != self._step)
        hints = sum(play.attempt.hints.values()) if play else 0
        if play is not None and moved:
            self._announce(play)
        self.put_away &= not moved and hints == self._hints
        side.display = play is not None and not self.put_away
        side.styles.width = min(max(width * 2 // 5, min(width // 2, 48)), 76)
        if play is not None:
            self.text.parts, self.text.predicting = page.page(play), bool(play.step and play.step.predict)
            self.text.redraw()
            if moved:
                self.text.chosen = ""
                self.text.read_on()
                self.call_after_refresh(self.text.read_on)  # the panel may only now be getting its size
            elif hints != self._hints:
                self.call_after_refresh(self.text.show_end)
            self._step = play.attempt.done
        self._play, self._hints = play, hints
        self._label()

    def _announce(self, play: OpenLab) -> None:
        before = self._play
        if before is None or before.lab.name != play.lab.name:
            self.app.selection.topic = page.main_topic(play.lab) or self.app.selection.topic
            if play.lab.manifest.tab or self.app.main.tab == "labs":
                self.app.main.call_later(self.app.main.action_tab, play.lab.manifest.tab or "cluster")
        elif play is before and play.step is None:
            self.app.main.feed.say(t("labs.ui.finished", title=play.lab.title), "result")
        elif play is before and play.lab.steps[self._step].goals:
            self.app.main.feed.say(t("labs.ui.step_done", step=self._step + 1), "result")

    def _label(self) -> None:
        if (play := self._play) is None:
            return
        steps, keys = len(play.lab.steps), {name: self.app.key_for(name) for name in ("lesson", "hint")}
        title = t("labs.ui.step", step=play.attempt.done + 1, steps=steps) if play.step else t("labs.ui.done")
        marks = "".join("✓" if v.met else "○" for v in play.verdicts) + "✗" * any(not v.met for v in play.kept)
        state = "more" if self.text.lines_below else "focused" if self.text.has_focus else "keys"
        first, _, second = t(f"labs.ui.{state}", **keys).partition(" · ")
        lesson, hint = partial(self.app.perform, "lesson"), partial(self.app.perform, "hint")
        clicks = (partial(self.text.action_choose, 1), lesson) if state == "focused" else (lesson, hint)
        caption = clickable([(first, "")], clicks[0])
        if state == "focused" or self._has_hints:
            caption += [(" · ", ""), *clickable([(second, "")], clicks[1])]
        self.text.title(f"{title} {marks}".strip(), caption)

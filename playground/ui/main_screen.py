"""The frame around the tabs: header, feed, command bar and key hints, and the keys that work everywhere."""

import asyncio
import shlex
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.screen import Screen

from engine.snapshot import queues
from playground.commands.script import error_text
from playground.commands.verbs.clock import SPEEDS
from playground.doctor.model import Cause, Explanation
from playground.language.catalogue import CommandSpec
from playground.language.parser import find_command
from playground.session.session import Outcome
from playground.text.problems import Problem
from playground.text.words import t
from playground.ui import actions
from playground.ui.actions import Hint
from playground.ui.tabs import TABS, Frame, View, view_class
from playground.ui.widgets.chrome import HeaderBar, HintBar, TabBar
from playground.ui.widgets.command_bar import CommandBar
from playground.ui.widgets.feed import Feed
from playground.ui.widgets.lesson import LessonPanel

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

QUICK_FRAME, FRAME, CALM_FRAME = 1 / 35, 1 / 24, 1 / 5  # for a stream of messages, for a few, and for none
STREAM, STREAM_LASTS = 12, 1.0  # events in one frame; seconds
SNAPSHOT_EVERY, TRAFFIC_EVERY = 0.09, 0.24
SHARE_OF_TIME = 0.025
WORK_PER_FRAME = 0.004
EXAMINE_EVERY = 1.0
LINES_IN_FEED = 3
TALL_SCREEN = 32


class MainScreen(Screen[None]):
    BINDINGS: ClassVar[list[BindingType]] = [
        *actions.bindings(),
        *(Binding(str(n), f"tab('{name}')", id=f"tab_{name}", show=False) for n, name in enumerate(TABS, 1)),
    ]
    AUTO_FOCUS = ""
    BLANK = True
    DEFAULT_CSS = """
    MainScreen {
        overflow: hidden;
        #middle { layout: horizontal; height: 1fr; }
        #views { width: 1fr; }
        #side { display: none; width: 40%; }
        #bottom { height: 6; }
        &.-tall #bottom { height: 10; }
        Feed { height: 1fr; }
    }
    """
    app: "Mqplay"

    def __init__(self, tab: str) -> None:
        super().__init__()
        self.VERTICAL_BREAKPOINTS = [(0, "-short"), (TALL_SCREEN, "-tall")]
        self.tab = tab
        self.views: dict[str, View] = {tab: view_class(tab)()}
        self.feed = Feed()
        self.lesson = LessonPanel()
        self.bar = CommandBar()
        self.header, self.tab_bar, self.hint_bar = HeaderBar(), TabBar(), HintBar()
        self._held = False  # the views are of a cluster that has gone, or is going
        self._changing_views = asyncio.Lock()
        self._shown: tuple[object, int] = None, 0
        self._events_seen = 0
        self._pace = CALM_FRAME
        self._steps: list[Callable[[], None]] = []  # what is left of the update that is under way
        self._next_snapshot = self._next_traffic = self._next_examination = self._stream_until = 0.0

    @property
    def view(self) -> View:
        return self.views[self.tab]

    def compose(self) -> ComposeResult:
        # Now, before there are widgets to restyle.
        is_tall = self.app.size.height >= TALL_SCREEN
        self.add_class("-tall" if is_tall else "-short")
        self.view.fit(self.app.size - (0, 12 if is_tall else 8))  # without the two bars and #bottom
        yield from (self.header, self.tab_bar)
        with Frame(id="middle"):
            yield Frame(self.view, id="views")
            yield Frame(self.lesson, id="side")
        yield Frame(self.feed, self.bar, self.hint_bar, id="bottom")  # or a repaint above would ask for them too

    def on_mount(self) -> None:
        paces = QUICK_FRAME, FRAME, CALM_FRAME
        self._frames = {pace: self.set_interval(pace, self._frame, pause=pace != self._pace) for pace in paces}
        self.update()
        self.view.enter()
        for text, kind in self.app.greetings:
            self.feed.say(text, kind)
        self.app.drafts.remind()

    # Drawing

    def _frame(self) -> None:
        """Frames come only as fast as things happen, so that a quiet cluster costs next to nothing."""
        session, now = self.app.session, time.monotonic()
        if session.runner.giving_way:
            return self._set_pace(min(self._pace, FRAME))
        events = session.backend.events.last_number
        if self._steps:
            self._steps.pop(0)()
        elif now >= self._next_snapshot:
            self._catch_up(events, now)
        is_moving = (not self._held and self.view.animate_frame()) or events != self._events_seen
        if events - self._events_seen >= STREAM:
            self._stream_until = now + STREAM_LASTS
        self._events_seen = events
        if is_moving or self._steps:
            self._set_pace(QUICK_FRAME if now < self._stream_until else FRAME)
        else:
            self._set_pace(CALM_FRAME)

    def _catch_up(self, events: int, now: float) -> None:
        """Begins to draw the cluster anew, if it has changed. For a large cluster that takes several frames."""
        backend, runner = self.app.session.backend, self.app.session.runner
        state = (backend.clock.now // self.view.RESOLUTION, backend.events.revision, runner.paused, runner.speed)
        is_only_traffic = state == self._shown[0] and not runner.paused  # the rest is drawn at the next second
        if (state, events) == self._shown or (is_only_traffic and now < self._next_traffic):
            return
        self._shown, self._next_traffic = (state, events), now + TRAFFIC_EVERY
        self._steps = [self._take_snapshot, self._examine, self._show_traffic if is_only_traffic else self.show]
        while self._steps and time.monotonic() - now < WORK_PER_FRAME:
            self._steps.pop(0)()

    def _set_pace(self, pace: float) -> None:
        if pace != self._pace:
            self._frames[self._pace].pause()
            self._frames[pace].resume()
            self._pace = pace

    def update(self) -> None:
        self._steps = []
        self._take_snapshot()
        self._examine()
        self.show()

    def _take_snapshot(self) -> None:
        """A large cluster is looked at less often, and keeps its share of the time. Motion goes on between looks."""
        began = time.monotonic()
        self.app.snapshot = self.app.session.snapshot()
        self._next_snapshot = began + max(SNAPSHOT_EVERY, (time.monotonic() - began) / SHARE_OF_TIME)

    def _examine(self) -> None:
        session, began = self.app.session, time.monotonic()
        if began >= self._next_examination and not session.busy.locked():
            session.monitor.look(self.app.snapshot)
            self._next_examination = began + max(EXAMINE_EVERY, (time.monotonic() - began) / SHARE_OF_TIME * 2)

    def show(self) -> None:
        """Draws the snapshot at hand, which is enough when only the selection has changed."""
        if not self._held:
            self._keep_selection_valid()
            for view in (self.view, self.lesson):
                if view.is_mounted:
                    view.show(self.app.snapshot)
            self.feed.follow()
        for line in (self.header, self.tab_bar, self.hint_bar):
            line.redraw()

    def _show_traffic(self) -> None:
        if not self._held:
            self._keep_selection_valid()
            for view in (self.view, self.lesson):
                if view.is_mounted:
                    view.show_traffic(self.app.snapshot)

    def _keep_selection_valid(self) -> None:
        snapshot, selection = self.app.snapshot, self.app.selection
        if snapshot.broker(selection.broker or "") is None:
            selection.broker = next((broker.name for broker in snapshot.brokers), None)
        if not any(selection.topic in broker.topics or selection.topic in broker.queues for broker in snapshot.brokers):
            selection.topic = next(iter(queues.user_topics(snapshot)), None)
        groups = queues.groups_of(snapshot, selection.topic or "")
        if selection.group not in groups:
            selection.group = next(iter(groups), None)

    def report(self, outcome: Outcome) -> None:
        self.update()
        self._set_pace(min(self._pace, FRAME))
        command, lines = outcome.call.command, outcome.result.text.splitlines() if outcome.result else []
        data = outcome.result and outcome.result.data
        if outcome.error is not None:
            self.feed.say(error_text(outcome), "error")
        elif command.takes_text and isinstance(data, dict) and "matches" in data:
            from playground.ui.dialogs.answer import show_answer

            show_answer(self.app, outcome)
        elif command.words == ("why",) and isinstance(data, dict):
            self._explain(data.get("about") or outcome.call.arguments["about"])
        elif command.words == ("fix",):
            self.feed.say(lines[0], "result")
        elif command.words[0] in ("conf", "link") and self.feed.ends_with_event:
            return  # each changed key or link is an event of its own
        elif len(lines) > (LINES_IN_FEED if command.changes else 1):
            from playground.ui.dialogs.output import Output

            self.app.push_screen(Output(outcome.call.text, lines))
        else:
            for line in lines:
                self.feed.say(line, "result")

    def hints(self) -> tuple[Hint, ...]:
        if self.focused is self.feed:
            return "why", "fix", ("esc", "back")
        return (self.lesson if self.focused is self.lesson.text else self.view).hints()

    # Views

    def hold_views(self) -> None:
        self._held = True

    def keep_views(self) -> None:
        self._held = False

    def replace_views(self) -> None:
        """No view is asked to forget the old cluster: all are thrown away, with whatever they had read from it."""
        self.feed.forget_cluster()
        self.app.drafts.set_aside()
        self.run_worker(self.app.guarded(self._replace_views()))

    async def _replace_views(self) -> None:
        from playground.ui.dialogs.dialog import Dialog

        while isinstance(dialog := self.app.screen, Dialog) and not dialog.OUTLIVES_CLUSTER:
            await self.app.pop_screen()
        async with self._changing_views:
            with self.app.batch_update():
                old, had_focus = list(self.views.values()), self.focused is None or self.view in self.focused.ancestors
                for view in old:
                    view.display = False
                self._take_snapshot()
                self._keep_selection_valid()
                self.views = {self.tab: await self._mounted_view(self.tab)}
                self._held = False
                self.update()
                if had_focus and not self.bar.active:  # it may have been opened meanwhile
                    self.view.enter()
                await self.query_one("#views").remove_children(old)

    async def _mounted_view(self, name: str) -> View:
        view, room = view_class(name)(), self.query_one("#views")
        view.fit(room.size)
        await room.mount(view)
        return view

    # Keys

    async def action_tab(self, name: str) -> None:
        if not self.app.session.offers(TABS[name]):
            return self.feed.say(t("ui.not_on_real_cluster", tab=t(f"ui.tab.{name}")), "error")
        async with self._changing_views:
            if name not in self.views:
                self.views[name] = await self._mounted_view(name)
            self.tab = name
            for view in self.views.values():
                view.display = view is self.view
            self.update()
            self.view.enter()

    def action_line(self, line: str) -> None:
        self.app.run_line(line)

    def action_on_broker(self, line: str) -> None:
        if self.app.selection.broker is None:
            return self.feed.say(t("ui.no_broker", key=self.app.key_for("add_broker")), "error")
        self.app.run_line(line.format(shlex.quote(self.app.selection.broker)))

    def action_form(self, name: str, values: Mapping[str, str] | None = None) -> None:
        from playground.ui.dialogs.form import Form

        try:
            self.app.session.backend.require(find_command(name.split()))
        except Problem as problem:  # before the form is filled in
            return self.feed.say(str(problem), "error")
        self.app.push_screen(Form(name, values))

    def start_command(self, command: CommandSpec) -> None:
        if command.params or command.settings:
            self.action_form(command.name)
        else:
            self.app.run_line(command.name)

    def _about(self) -> str:
        """The event under the feed's cursor, as an argument for `why` and `fix`."""
        entry = self.feed.chosen_entry()
        return f" {entry.number}" if entry else ""

    def action_why(self) -> None:
        self.app.run_line(f"why{self._about()}")

    def _explanation(self, about: str | None) -> tuple[Explanation, str] | None:
        """With a name for it that stays right while other events arrive."""
        monitor = self.app.session.monitor
        explanation = monitor.explain(self.app.snapshot, about)
        return (explanation, about or monitor.name_in_focus()) if explanation else None

    def _explain(self, about: str | None) -> None:
        from playground.ui.dialogs.why import Why

        if found := self._explanation(about):
            self.app.push_screen(Why(*found))

    def action_fix(self, event: int | None = None) -> None:
        from playground.ui.dialogs.why import apply_fix

        found = self._explanation(str(event) if event else self._about().strip() or None)
        if found and found[0].fixes:
            apply_fix(self.app, *found, 1, unseen=self.app.just_fixed)
        elif any(finding.severity != "info" for finding in self.app.session.monitor.findings):
            self.feed.say(t("ui.fix_in_doctor"), "result")
            self.call_later(self.action_tab, "doctor")
        else:
            self.feed.say(t("ui.nothing_to_fix"), "result")

    async def action_edit_conf(self) -> None:
        await self.open_file(f"conf/{self.app.selection.broker}.conf")

    def open_evidence(self, cause: Cause) -> None:
        if cause.file:
            self.call_later(self.open_file, cause.file, cause.line)

    async def open_file(self, file: str, line: int | None = None) -> None:
        from playground.ui.views.config import ConfigTab

        await self.action_tab("config")
        if isinstance(self.view, ConfigTab):
            self.view.edit(file, line)

    def _clock_to_be(self) -> tuple[bool, float]:
        """Paused or not, and the speed, once the commands that are still waiting have run."""
        paused, speed = self.app.session.runner.paused, self.app.session.runner.speed
        for call in self.app.pending:
            paused = {"clock pause": True, "clock step": True, "clock resume": False}.get(call.command.name, paused)
            speed = call.arguments["speed"] if call.command.name == "clock speed" else speed
        return paused, speed

    def action_pause(self) -> None:
        self.app.run_line("clock resume" if self._clock_to_be()[0] else "clock pause")

    def action_step(self) -> None:
        self.app.run_line(self.view.step_line())

    def action_speed(self, direction: int) -> None:
        speeds = [speed for speed in SPEEDS[::direction] if (speed - self._clock_to_be()[1]) * direction > 0]
        if speeds:
            self.app.run_line(f"clock speed {speeds[0]:g}")

    def action_flip(self, name: str) -> None:
        setattr(self.app.selection, name, not getattr(self.app.selection, name))
        self.show()

    def action_next_group(self) -> None:
        selection = self.app.selection
        groups = queues.groups_of(self.app.snapshot, selection.topic or "")
        if selection.group in groups:
            selection.group = groups[(groups.index(selection.group) + 1) % len(groups)]
        self.show()

    @property
    def is_typing(self) -> bool:
        return self.focused is not None and self.focused.check_consume_key("colon", ":")

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return not (action in ("command_bar", "quit") and self.is_typing)

    async def action_quit(self) -> None:
        """Not while typing, where ctrl+c means copy."""
        await self.app.action_quit()

    def action_command_bar(self) -> None:
        self.bar.open()

    def action_cancel(self) -> None:
        if self.app.running_call is not None:
            self.app.session.interrupt()
        else:
            self.view.enter()

    def action_lesson(self) -> None:
        self.lesson.turn_to()

    def action_help(self) -> None:
        from playground.ui.dialogs.help import Help

        self.app.push_screen(Help())

    def on_descendant_focus(self) -> None:
        self.hint_bar.redraw()

"""The app: a session, a screen, and the workers between them."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import ClassVar

from msgspec.structs import replace
from textual import events
from textual.app import App
from textual.binding import Binding, BindingType
from textual.screen import Screen
from textual.widget import Widget

from playground.doctor.model import Fix
from playground.history.timeline import Timeline
from playground.labs import resuming
from playground.labs.runner import LabRunner
from playground.language.catalogue import Call, Needs, commands
from playground.language.parser import join, parse, parse_words
from playground.session.housekeeping import background_jobs
from playground.session.session import Session
from playground.text import crash
from playground.text.problems import Problem
from playground.text.words import t
from playground.ui.actions import action_named, key_label, key_named
from playground.ui.appearance.settings import Appearance
from playground.ui.appearance.themes import Ink, shipped_themes
from playground.ui.drafts import Drafts
from playground.ui.key_order import KeyOrder
from playground.ui.listener import ScreenListener
from playground.ui.main_screen import MainScreen
from playground.ui.tabs import TABS, Selection
from playground.ui.terminal import with_early_notice

WORK_PER_TICK = 0.012
WHILE_PAUSED = 0.3


class Mqplay(App[None]):
    TITLE = "mqplay"
    CSS_PATH = "app.tcss"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("ctrl+l", "redraw", show=False, priority=True)]
    ENABLE_COMMAND_PALETTE = False  # mqplay has its own

    def __init__(self, session: Session, *, tab: str = "cluster") -> None:
        super().__init__(with_early_notice(self.get_driver_class(), session.runner.give_way))
        self.session = session
        self.snapshot = session.snapshot()
        self.selection = Selection()
        self.labs = session.listener(LabRunner)
        self.pending: list[Call] = []  # the command that is running, and those that wait for it
        self.just_fixed = False  # a fix was the last thing done
        self.last_clicked: Widget | None = None
        self.drafts = Drafts(session.home.path if session.offers(Needs.FILES) else None, self._notice)
        self.greetings: list[tuple[str, str]] = []  # for the feed, once there is one
        self.keymap: dict[str, str] = {}  # by action id
        self.theme_files = {name: it.for_terminal(self.console.color_system) for name, it in shipped_themes().items()}
        self.ink = Ink(self.theme_files["dark"])
        built_in = list(self.available_themes)
        for name, theme in self.theme_files.items():
            self.register_theme(theme.for_textual(name))
        self.theme = "dark"
        for name in built_in:
            self.unregister_theme(name)
        self._key_order = KeyOrder(self)
        self.main = MainScreen(tab)
        self.appearance = Appearance(self)
        self.greetings += [(problem, "error") for problem in self.appearance.load()]

    @property
    def running_call(self) -> Call | None:
        return next(iter(self.pending), None)

    def _notice(self, text: str) -> None:
        """It waits for the running command's own answer, which would push it out of view."""
        self.session.notify(text)
        if not self.pending:
            self._tell_notices()

    def _tell_notices(self) -> None:
        for notice in self.session.take_notices():
            self.main.feed.say(notice, "notice")

    def get_default_screen(self) -> Screen[None]:
        return self.main

    def on_mount(self) -> None:
        self._listener = ScreenListener(self)
        self.session.listeners.append(self._listener)
        self.theme_changed_signal.subscribe(self, self._theme_changed, immediate=True)
        self._theme_changed(None)
        for job in (*background_jobs(self.session, WORK_PER_TICK, self._reload), self.appearance.follow):
            self.run_worker(self._keep_running(job), group="background")

    def on_unmount(self) -> None:
        self.session.listeners.remove(self._listener)

    async def on_event(self, event: events.Event) -> None:
        if not isinstance(event, events.Key | events.Paste) or event.is_forwarded or self._key_order.admits(event):
            await super().on_event(event)

    def _theme_changed(self, _: object) -> None:
        self.ink = Ink(self.theme_files[self.theme])
        for screen in self.screen_stack:
            screen.refresh(layout=True)

    async def _reload(self) -> None:
        await self.session.reload()
        self.main.update()
        self._tell_notices()

    async def _keep_running(self, job: Callable[[], Awaitable[None]]) -> None:
        """A full disk or a bug pauses the cluster and says so. It does not end the app."""
        while True:
            await self.guarded(job())
            self.session.runner.paused = True
            while self.session.runner.paused:
                await asyncio.sleep(WHILE_PAUSED)

    async def guarded(self, work: Awaitable[None]) -> None:
        try:
            await work
        except (Problem, OSError) as error:
            self.main.feed.say(str(error), "error")
        except Exception as error:
            self.main.feed.say(crash.report(error), "error")

    def can(self, action: str) -> bool:
        """Whether this cluster takes what a key does. What it does not take is not offered anywhere."""
        if self.session.offers(Needs.FILES):  # the playground takes everything
            return True
        spec = action_named(action).spec
        return spec is None or self.session.backend.allows(spec)

    def can_apply(self, fix: Fix) -> bool:
        """A real cluster takes only what can be done through its ports, and only with writes on."""
        if self.session.offers(Needs.FILES):
            return True
        return self.can("fix") and all(self.session.backend.allows(part.call.command) for part in fix.commands)

    @property
    def tabs(self) -> list[str]:
        return [name for name, need in TABS.items() if self.session.offers(need)]

    def key_for(self, action: str) -> str:
        return key_label(self.keymap.get(action) or action_named(action).keys)

    def remapped(self, label: str) -> str:
        """What to show for the key that has this label by default."""
        return self.appearance.relabelled.get(label, label)

    # A click does what a key does

    def perform(self, action: str) -> None:
        """One of the keys that work everywhere, also where an editor or a tab has another use for that key."""
        if action in ("command", "quit") and self.main.is_typing:
            self.main.view.enter()  # these two give way to typing
        self.main.call_later(self.main.run_action, action_named(action).does)

    def action_press(self, label: str) -> None:
        self.call_later(self.simulate_key, key_named(label))  # from here: a key does not bubble past its sender

    def action_help_quit(self) -> None:
        """Where Textual takes a ctrl+c that nothing else wanted."""
        self.main.feed.say(t("ui.ctrl_c"), "result")

    def action_redraw(self) -> None:
        self.screen.refresh(layout=True)

    def action_browse(self, name: str) -> None:
        from playground.ui.dialogs.saves import SavesDialog
        from playground.ui.dialogs.timeline import TimelineDialog

        if not self.session.offers(commands()[name,].needs):
            self._start(parse_words(name))  # for its refusal
            return
        self.push_screen(SavesDialog() if name == "saves" else TimelineDialog())

    # Commands

    def run_line(self, line: str, *, confirmed: bool = False) -> None:
        """Everything that a key, a form or the command bar does comes through here."""
        try:
            call = parse(line)
        except Problem as problem:
            return self.main.feed.say(str(problem), "error")
        if call is None:
            return
        if call.command.name in ("saves", "timeline"):
            self.action_browse(call.command.name)
        elif call.command.destructive and not confirmed and not call.arguments.get("preview"):
            self.run_worker(self.guarded(self._confirm(line, call)))
        else:
            self._start(call)

    def line_for_lab(self, name: str) -> str:
        """No key or click resets a lab that is half done."""
        play = self.labs.play
        if play is not None and play.lab.name == name:
            return join("lab", "resume" if play.step else "open", name)
        return join("lab", resuming.verb_for(self.session, name), name)

    async def _confirm(self, line: str, call: Call) -> None:
        from playground.ui.dialogs.confirm import Confirm

        self.session.backend.require(call.command)
        details = call.command.summary
        if "preview" in call.arguments:  # it only looks, so the timeline gets no mark for it
            looking = replace(call.command, changes=False)
            preview = Call(looking, {**call.arguments, "preview": True}, f"{call.text} --preview")
            outcome = await self.session.execute(preview)
            if outcome.result is None:
                return self.main.report(outcome)
            details = outcome.result.text
        self.push_screen(Confirm(call.text, details, lambda: self.run_line(line, confirmed=True)))

    def _start(self, call: Call) -> None:
        self.pending.append(call)
        self.just_fixed = call.command.name == "fix"
        self.run_worker(self.guarded(self._execute(call)))

    async def _execute(self, call: Call) -> None:
        try:
            self.main.feed.say(call.text, "command")
            outcome = await self.session.execute(call)
        finally:
            self.pending.remove(call)
            self.call_later(self._tell_notices)
        if outcome.error is None:
            self.selection.follow(call)
        self.main.report(outcome)

    def action_palette(self) -> None:
        from playground.ui.dialogs.picker import Picker
        from playground.ui.palette import palette_entries

        self.push_screen(Picker(t("keys.palette.long"), palette_entries(self)))

    async def action_quit(self) -> None:
        from playground.ui.dialogs.confirm import Confirm

        timeline = self.session.find(Timeline)
        is_scratch = timeline is not None and timeline.saves_home != self.session.home.path
        files = self.drafts.unsaved() + [edit.file for edit in self.drafts.kept] * is_scratch
        if files:
            question = t("ui.quit_scratch" if is_scratch else "ui.quit_unsaved")
            self.push_screen(Confirm(question, "\n".join(dict.fromkeys(files)), self.exit))
        else:
            self.exit()

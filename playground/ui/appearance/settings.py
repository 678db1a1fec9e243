"""Putting a person's themes, keys and motion into force, at the start and whenever one of their files is saved."""

import asyncio
from typing import TYPE_CHECKING

from msgspec.structs import replace

from playground.text.problems import Problem, unknown
from playground.text.words import t
from playground.ui.actions import key_label
from playground.ui.appearance import preferences
from playground.ui.appearance.preferences import Preferences
from playground.ui.appearance.themes import Ink, ThemeFile, read_theme

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

POLL = 0.5


class Appearance:
    """A file that cannot be used is reported, and what it said last stays in force."""

    def __init__(self, app: "Mqplay") -> None:
        self.app = app
        self.relabelled: dict[str, str] = {}  # from a key's default label to the one in force
        self._taken = Preferences()
        self._stamps: object = None
        self._full_motion = app.animation_level  # as TEXTUAL_ANIMATIONS has it

    async def follow(self) -> None:
        while True:
            await asyncio.sleep(POLL)
            if preferences.stamps() != self._stamps:
                await asyncio.sleep(POLL / 5)  # an editor may be halfway through
                for problem in self.load():
                    self.app.main.feed.say(problem, "error")
                self.app.main.update()

    def load(self) -> list[str]:
        """Returns what is wrong."""
        self._stamps, problems = preferences.stamps(), []
        for path in preferences.theme_files():
            try:
                self._register(path.stem, read_theme(path).for_terminal(self.app.console.color_system))
            except Problem as problem:
                problems.append(str(problem))
        try:
            chosen = preferences.read()
        except Problem as problem:
            return [*problems, str(problem)]
        for take in (self._take_theme, self._take_motion, self._take_keys):
            try:
                take(chosen)
            except Problem as problem:
                problems.append(str(preferences.unusable(preferences.settings_file(), problem)))
        return problems

    def _register(self, name: str, theme: ThemeFile) -> None:
        app = self.app
        if app.theme_files.get(name) != theme:
            app.theme_files[name] = theme
            app.register_theme(theme.for_textual(name))
            if app.theme == name:
                app.mutate_reactive(type(app).theme)
                app.ink = Ink(theme)

    def use_theme(self, name: str) -> None:
        if name not in self.app.theme_files:
            raise unknown("settings.unknown_theme", name, self.app.theme_files, names=", ".join(self.app.theme_files))
        self.app.theme, self.app.ink = name, Ink(self.app.theme_files[name])

    def use_motion(self, motion: str) -> None:
        self.app.animation_level = "none" if motion == "reduced" else self._full_motion

    # Only what has changed in the file is taken, so that an option of the command line stays in force.

    def _take_theme(self, chosen: Preferences) -> None:
        if chosen.theme != self._taken.theme:
            self.use_theme(chosen.theme)
            self._taken = replace(self._taken, theme=chosen.theme)

    def _take_motion(self, chosen: Preferences) -> None:
        if chosen.motion != self._taken.motion:
            self.use_motion(chosen.motion)
            self._taken = replace(self._taken, motion=chosen.motion)

    def _take_keys(self, chosen: Preferences) -> None:
        if chosen.keys != self._taken.keys:
            from playground.ui.appearance import keymap

            keys = self.app.keymap = keymap.checked(chosen.keys)
            defaults = keymap.default_keys()
            self.relabelled = {key_label(defaults[action]): key_label(key) for action, key in keys.items()}
            self.app.set_keymap(keys)
            self._taken = replace(self._taken, keys=chosen.keys)

    # From the palette

    def choose(self, *, theme: str = "", motion: str = "") -> None:
        from playground.ui.appearance.keymap import default_keys

        if theme:
            self.use_theme(theme)
        if motion:
            self.use_motion(motion)
        try:
            preferences.remember(default_keys(), **{k: v for k, v in (("theme", theme), ("motion", motion)) if v})
        except (Problem, OSError) as error:
            return self.app.main.feed.say(str(error), "error")
        self.app.main.feed.say(t("settings.kept_in", file=str(preferences.settings_file())), "result")

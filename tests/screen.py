"""Drives the app as a person would, on a paused clock, and reads the screen back as text."""

import asyncio
from contextlib import asynccontextmanager
from unittest import mock

from rich.cells import cell_len

from playground.cli.sessions import LISTENERS
from playground.history import shipped
from playground.language.script import load_script, parse_script
from playground.session.session import Session
from playground.text import crash
from playground.ui.launch import prepare


class Person:
    def __init__(self, app, pilot):
        self.app = app
        self.pilot = pilot
        self.session = app.session

    async def settle(self):
        """Waits for everything that the last input set going."""
        while True:
            await self.pilot.pause()
            if not [worker for worker in self.app.workers if worker.group != "background" and not worker.is_finished]:
                return await self.pilot.pause()

    async def press(self, *keys):
        for key in keys:
            await self.pilot.press(key)
            await self.settle()

    async def type(self, text):
        await self.pilot.press(*text)
        await self.settle()

    def place_of(self, text):
        """Of its last appearance on the screen, or in the dialog if one is open."""
        screen = self.app.screen
        region = screen.region if screen is self.app.main else screen.query_one("#box").region
        strips = screen._compositor.render_strips()
        for y in reversed(region.line_range):
            if text in (line := strips[y].crop(region.x, region.right).text):
                return region.x + cell_len(line[: line.rindex(text)]), y
        raise AssertionError(f"{text!r} is not on the screen:\n{self.sees}")

    async def click(self, *texts, times=1):
        for text in texts:
            await self.pilot.click(offset=self.place_of(text), times=times)
            await self.settle()

    async def run(self, *lines):
        for line in lines:
            self.app.run_line(line, confirmed=True)
            await self.settle()

    async def until(self, condition):
        """For what comes from outside the app. The limit only keeps a broken test from hanging."""
        async with asyncio.timeout(60):
            while not condition():
                await self.pilot.pause(0.05)
        await self.settle()

    def line_with(self, text):
        """The first on the screen, without its borders and with single spaces."""
        return next(" ".join(line.strip("│ ").split()) for line in self.sees.splitlines() if text in line)

    @property
    def sees(self):
        return "\n".join(strip.text for strip in self.app.screen._compositor.render_strips())


@asynccontextmanager
async def showing(session, steps=(), *, size=(140, 40), **options):
    """The app survives a bug, and only tells the feed. Here a bug fails the test."""
    app, bugs = await prepare(session, steps, **options), []
    with mock.patch.object(crash, "report", lambda error: bugs.append(error) or repr(error)):
        async with app.run_test(size=size) as pilot:
            try:
                person = Person(app, pilot)
                await person.settle()
                yield person
            finally:  # before run_test ends: unlike a real quit, it removes the widgets while workers still run
                if bugs:
                    raise bugs[0]


@asynccontextmanager
async def at_the_screen(home, script="", *, save=None, size=(140, 40)):
    session = await Session.open(home, LISTENERS)
    try:
        session.runner.paused = True
        steps = load_script(shipped.SAVES / save / shipped.SETUP) if save else parse_script(script)
        async with showing(session, steps, size=size) as person:
            yield person
    finally:
        await session.close()

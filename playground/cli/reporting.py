"""What `mqplay serve` prints on standard error, having no screen."""

import asyncio
import sys
from contextlib import suppress

from engine.events.applications import is_about_outside_client
from engine.events.base import Event, Level
from engine.events.external import ConnectionDropped, PortMoved
from engine.events.nodes import StartFailed
from engine.runtime.event_log import REPEAT_WINDOW
from playground.doctor.headlines import event_data, headline
from playground.session.session import Session, SessionListener
from playground.text.formats import moment
from playground.text.printing import print_json
from playground.text.words import t

MOST_REPORTED, MOST_REPEATS = 50, 1000
LOOK_SECONDS = 2


class Reporter(SessionListener):
    """Prints start failures, moved ports and outside clients' troubles, also after a load has replaced the cluster."""

    def __init__(self, session: Session) -> None:
        super().__init__(session)
        self._reported: set[object] = set()

    def report(self, event: Event) -> None:
        if is_about_outside_client(event):
            # Once each, and few enough for a pipe that nobody reads.
            kind = type(event), event.essence()
            if event.level is not Level.WARNING or kind in self._reported or len(self._reported) >= MOST_REPORTED:
                return
            self._reported.add(kind)
        elif not isinstance(event, PortMoved | ConnectionDropped | StartFailed):
            return
        with suppress(OSError):
            print(f"mqplay: {headline(event)}", file=sys.stderr, flush=True)

    async def swapped(self) -> None:
        if self.report not in (listeners := self.session.backend.events.listeners):
            listeners.append(self.report)
        if self.session.runner.paused:
            self.session.notify(t("cli.serve.paused"))

    async def keep_examining(self) -> None:
        """A finding becomes an event only when the doctor runs."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            if not self.session.busy.locked():
                self.session.monitor.look(self.session.snapshot())


class FeedPrinter(Reporter):
    """Every event that the screen's feed would show. One that repeats is printed once a minute."""

    def __init__(self, session: Session, *, as_json: bool) -> None:
        super().__init__(session)
        self._as_json = as_json
        self._printed_at: dict[object, int] = {}

    def report(self, event: Event) -> None:
        if event.LEVEL is Level.TRAFFIC:
            return
        events = self.session.backend.events
        if event.essence() is not None:
            kind, now = (type(event), event.essence()), events.clock.now
            if 0 <= now - self._printed_at.get(kind, 0) <= REPEAT_WINDOW:
                return
            self._printed_at = (self._printed_at if len(self._printed_at) < MOST_REPEATS else {}) | {kind: now}
        with suppress(OSError):
            if self._as_json:
                data = {"number": events.last_number, "time": events.clock.now, **event_data(event)}
                print_json(data, sys.stderr, indent=None)
            else:
                mark = "⚠" if event.level is Level.WARNING else "·"
                time = moment(events.clock.now, events.clock.zone)
                print(f"{events.last_number:>6} {time} {mark} {headline(event)}", file=sys.stderr, flush=True)

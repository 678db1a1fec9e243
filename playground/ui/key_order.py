"""Keys take effect in the order in which they were pressed, also when they arrive in one burst.

Left alone, Textual would not see to that. A letter takes effect in the focused widget, Backspace only when it has
bubbled up to the app, and a priority key at once. So each key waits here until the one before it has been dealt with.
"""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import islice

from textual.app import App
from textual.dom import DOMNode
from textual.events import Key, Paste
from textual.widget import Widget

LONGEST_WAIT = 2.0  # for a widget that never answers


async def _drain(node: DOMNode) -> None:
    """Returns when the node has handled the messages that it has now."""
    done = asyncio.Event()
    if node.call_later(done.set):
        with suppress(TimeoutError):
            async with asyncio.timeout(LONGEST_WAIT):
                await done.wait()


class KeyOrder:
    def __init__(self, app: App[None]) -> None:
        self._app = app
        self._events: deque[Key | Paste] = deque()  # the first is being dealt with

    def admits(self, event: Key | Paste) -> bool:
        """Whether its turn has come. If not, the app gets it again when it has."""
        if not self._events:
            self._app.run_worker(self._take_turns(self._focus))
        if not self._events or event is not self._events[0]:
            self._events.append(event)
        return event is self._events[0]

    @property
    def _focus(self) -> Widget:
        return self._app.focused or self._app.screen

    async def _take_turns(self, target: Widget) -> None:
        while True:
            await _drain(self._app)
            if not self._is_typing(target):
                await self._settle(target)
            self._events.popleft()
            if not self._events:
                return
            target = self._focus
            self._app.post_message(self._events[0])

    def _is_typing(self, target: Widget) -> bool:
        """Two letters for one editor keep their order by themselves."""
        pair = [*islice(self._events, 2)]
        return len(pair) == 2 and all(
            isinstance(key, Key) and target.check_consume_key(key.key, key.character) for key in pair
        )

    async def _settle(self, target: Widget) -> None:
        """Follows the key up to the app, then the messages that it caused, and then the focus, if it has moved."""
        for node in target.ancestors_with_self:
            await _drain(node)
        while True:
            for node in target.ancestors_with_self:
                await _drain(node)
            if target is self._focus:
                return
            target = self._focus

"""The visitors' apps: started when a page asks, and stopped when it has been gone a while or takes too much disk."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Sequence

from aiohttp import web

from playground.session.visitors import disk_used
from playground.web.seats import Seat
from playground.web.terminal import Terminal

IDLE_SECONDS = 300.0
CHECK_SECONDS = 3.0
# Messages are refused at the allowance. Saves and indexes are not, and may take as much again.
HARD_LIMIT = 2


class Room:
    def __init__(self, disk: int, program: Sequence[str]) -> None:
        self.disk = disk
        self.program = program
        self.terminals: dict[Seat, Terminal] = {}
        self._turns: defaultdict[Seat, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def is_overfull(self, seat: Seat) -> bool:
        return await asyncio.to_thread(disk_used, seat.home) > self.disk * HARD_LIMIT

    def is_connected(self, seat: Seat) -> bool:
        return seat in self.terminals and self.terminals[seat].page is not None

    async def attach(self, seat: Seat, page: web.WebSocketResponse, width: int, height: int) -> Terminal | None:
        """None if the seat was freed while this waited for its turn."""
        async with self._turns[seat]:
            if not seat.is_taken:
                return None
            if seat in self.terminals and not self.terminals[seat].is_running:
                await self.terminals.pop(seat).end()
            if seat not in self.terminals:
                self.terminals[seat] = Terminal(
                    [str(seat.home), str(self.disk), "--lang", seat.language, *self.program]
                )
            await self.terminals[seat].attach(page, width, height)
            return self.terminals[seat]

    async def stop(self, seat: Seat, then: Callable[[], None] = lambda: None) -> None:
        async with self._turns[seat]:
            if seat in self.terminals:
                await self.terminals[seat].end()
                del self.terminals[seat]
            then()

    async def stop_all(self) -> None:
        await asyncio.gather(*map(self.stop, list(self.terminals)))

    async def stop_idle_and_overfull(self) -> None:
        for seat, terminal in list(self.terminals.items()):
            gone = terminal.page is None and time.monotonic() - terminal.left_at > IDLE_SECONDS
            if await self.is_overfull(seat):
                terminal.kill()  # a clean stop would wait for whatever is writing
                gone = True
            if gone:
                await self.stop(seat)

    async def keep_checking(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            await self.stop_idle_and_overfull()

"""A timer, and what the clock needs of the process that it belongs to."""

from collections import deque
from collections.abc import Callable
from typing import Any, Protocol

from msgspec import Struct

Action = Callable[..., None]


class Owner(Protocol):
    name: str
    alive: bool
    running: bool
    backlog: deque[tuple[Action, tuple[Any, ...]]]

    def skipped(self, span: int) -> None:
        """The date has moved on by so much, and the uptime has not."""


class Timer(Struct, eq=False):
    owner: Owner
    action: Callable[[], None]
    due: int
    period: int = 0
    label: str = ""
    cancelled: bool = False
    is_alarm: bool = False
    in_loop: bool = False  # a one-shot timer that is set again and again, and changes nothing by firing
    next_period: Callable[[], int] | None = None  # for a period that is read again at each turn
    fired_at: int = -1  # in uptime
    skipped: int = 0  # the clock's, when `due` was last in step with the date

    def cancel(self) -> None:
        self.cancelled = True

    @property
    def live(self) -> bool:
        return self.owner.alive and not self.cancelled

"""One alarm that is moved whenever its date changes."""

from collections.abc import Callable

from engine.runtime.process import Process
from engine.runtime.timer import Timer


class Alarm:
    def __init__(self, owner: Process, action: Callable[[], None], label: str = "") -> None:
        self._owner, self._action, self._label = owner, action, label
        self._timer: Timer | None = None

    @property
    def date(self) -> int | None:
        return None if self._timer is None else self._timer.due

    def set(self, date: int | None) -> None:
        """None turns it off."""
        if date != self.date:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = None if date is None else self._owner.at(date, self._fire, self._label)

    def _fire(self) -> None:
        self._timer = None
        self._action()

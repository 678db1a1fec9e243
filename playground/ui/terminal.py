"""Hearing of a key in the thread that reads the terminal. The app gets it only after the work that is under way."""

from collections.abc import Callable

from textual import events
from textual.driver import Driver
from textual.message import Message


def with_early_notice(driver: type[Driver], notice: Callable[[], None]) -> type[Driver]:
    """Textual's driver for this kind of terminal, which also calls `notice` at each key and click."""

    def send_message(self: Driver, message: Message) -> None:
        if isinstance(message, events.Key | events.MouseDown):
            notice()
        driver.send_message(self, message)

    return type(driver.__name__, (driver,), {"send_message": send_message})

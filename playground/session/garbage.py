"""When Python looks for garbage. Its default, after every 700 new objects, slows a start and drops frames."""

import gc
import time
from collections.abc import Iterator
from contextlib import contextmanager

COLLECT_EVERY, HANDS_OFF = 60.0, 3.0
_collected_at = time.monotonic()


def collect_rarely() -> None:
    """For starting, when nearly everything that is made is kept."""
    gc.set_threshold(20_000, 2, 2)


@contextmanager
def loading() -> Iterator[None]:
    """Around a large import. All that it makes is kept, so no collection need ever look at it."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


def settle() -> None:
    """For running on: what is loaded stays, so full collections are cheap, and stopped nodes do not pile up."""
    gc.freeze()
    gc.set_threshold(5_000, 1, 1)


def settle_for_a_screen() -> None:
    """Short collections only, as a rule. A full one comes from `collect_if_due`."""
    gc.freeze()
    gc.set_threshold(2_000, 1, 2_000)


def collect_if_due(key_at: float) -> None:
    """A full collection drops frames, so it waits until nobody is typing."""
    global _collected_at
    if time.monotonic() > max(_collected_at + COLLECT_EVERY, key_at + HANDS_OFF):
        gc.collect()
        _collected_at = time.monotonic()

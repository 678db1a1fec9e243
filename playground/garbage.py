"""When Python looks for garbage. Its default, after every 700 new objects, slows a start and drops frames."""

import gc


def collect_rarely() -> None:
    """For starting, when nearly everything that is made is kept."""
    gc.set_threshold(20_000, 2, 2)


def settle() -> None:
    """For running on: what is loaded stays, so full collections are cheap, and stopped nodes do not pile up."""
    gc.freeze()
    gc.set_threshold(5_000, 1, 1)


def settle_for_a_screen() -> None:
    """Short collections only, as a rule. The screen asks for a full one when nobody is typing."""
    gc.freeze()
    gc.set_threshold(2_000, 1, 2_000)

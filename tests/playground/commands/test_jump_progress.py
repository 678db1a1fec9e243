"""A long jump says how far it has come, and about how long the rest will take."""

import io
import re

import pytest

from engine.runtime import driver
from playground.commands import progress
from playground.commands.script import run_script
from playground.language.script import parse_script


class Terminal(io.StringIO):
    def isatty(self):
        return True


@pytest.fixture(autouse=True)
def every_jump_is_long(monkeypatch):
    monkeypatch.setattr(driver, "LONG_JUMP", 0)
    monkeypatch.setattr(driver, "SLICE_SECONDS", 0)
    monkeypatch.setattr(progress, "REDRAW_SECONDS", 0)


def errors_of_a_jump(play, stream):
    play("load starter")
    play.wait(run_script(play.session, parse_script("advance 1m"), io.StringIO(), stream, json_lines=False))
    return stream.getvalue()


def test_a_terminal_sees_the_share_grow_and_the_line_go(play):
    _, *lines, last = errors_of_a_jump(play, Terminal()).split(progress.ERASE_LINE)
    shares = [int(re.fullmatch(r"(\d+)%, about \w+ left", line)[1]) for line in lines]
    assert shares == sorted(shares) and shares[0] < 20 and 80 < shares[-1] < 100
    assert last == "" and progress.jump_progress(play.session) == ""


def test_a_pipe_gets_nothing(play):
    assert errors_of_a_jump(play, io.StringIO()) == ""


def test_the_estimate_is_the_rest_at_the_pace_so_far(play, monkeypatch):
    clock, seen, seconds = play.cluster.clock, [], [100.0]
    monkeypatch.setattr(driver.time, "perf_counter", lambda: seconds[0])

    def look():
        seconds[0] += 3
        seen.append(play.cluster.driver.progress())

    play.cluster.admin.at(clock.now + 15_000, look)
    play("advance 1m")
    assert seen == [(0.25, 9000)]

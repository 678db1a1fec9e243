"""A frame redraws only the rows that motion touches. The screen must be the same as if it had redrawn all."""

from types import SimpleNamespace

import pytest

from playground.ui.views.cluster import motion
from tests.screen import at_the_screen

SCRIPT = """
broker add broker-a
topic create T -b broker-a -r 6 -w 6
consumer add c1 -g g -t T
"""


def painted(panel):
    return [list(strip.simplify()) for strip in panel.render_lines(panel.outer_size.region)]


@pytest.mark.parametrize("keys", ["", "d"])
async def test_every_frame_of_sends_and_a_rebalance(tmp_path, monkeypatch, keys):
    now = 1000.0
    monkeypatch.setattr(motion, "time", SimpleNamespace(monotonic=lambda: now))
    async with at_the_screen(tmp_path, SCRIPT) as person:
        await person.press(*keys)
        panel, frames = person.app.main.view.panels[0], []
        panel.animate_frame()
        for line in ("send T --count 8", "consumer add c2 -g g -t T"):
            await person.run(line)
            while panel.animate_frame():
                frames.append(painted(panel))
                person.app.main.update()
                panel.refresh()
                assert painted(panel) == frames[-1]
                now += 0.07
        assert len({repr(frame) for frame in frames}) > 8

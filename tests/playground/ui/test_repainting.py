"""A frame redraws only the rows that motion touches. The screen must be the same as if it had redrawn all."""

from types import SimpleNamespace

import pytest

from playground.ui.views.cluster import motion
from playground.ui.widgets.lines import Lines
from tests.screen import at_the_screen

SCRIPT = """
broker add broker-a
topic create T -b broker-a -r 40 -w 40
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
        for line in ("send T --count 50", "consumer add c2 -g g -t T"):
            await person.run(line)
            while panel.animate_frame():
                if len(frames) % 5 == 0:
                    panel.scroll_to(y=len(frames) % 3 * 4, animate=False, immediate=True)
                    painted(panel)
                    now += 0.2
                    panel.animate_frame()
                frames.append(painted(panel))
                person.app.main.update()
                panel.refresh()
                assert painted(panel) == frames[-1]
                now += 0.07
        assert len({repr(frame) for frame in frames}) > 8


@pytest.mark.parametrize("no_color", [False, True])
async def test_kept_lines_follow_focus_scrolling_themes_and_size(tmp_path, monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", "1") if no_color else monkeypatch.delenv("NO_COLOR", raising=False)
    async with at_the_screen(tmp_path, SCRIPT, size=(80, 24)) as person:
        person.app.appearance.use_motion("reduced")
        for act in (
            lambda: person.press("y", "down", "end"),
            lambda: person.press("tab", "down"),
            lambda: person.app.appearance.use_theme("light") or person.settle(),
            lambda: person.pilot.resize_terminal(100, 34),
            lambda: person.run("send T"),
        ):
            await act()
            await person.settle()
            for widget in person.app.main.query(Lines):
                if widget.region:
                    kept = painted(widget)
                    assert painted(widget.refresh()) == kept, widget

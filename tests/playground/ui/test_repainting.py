"""A frame redraws only the rows that motion touches. The screen must be the same as if it had redrawn all."""

import re
from types import SimpleNamespace

import pytest
from textual import events

from playground.language.parser import parse
from playground.ui import main_screen
from playground.ui.terminal import with_early_notice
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


async def test_with_traffic_alone_the_queues_follow_at_once_and_the_rest_at_the_next_second(tmp_path, monkeypatch):
    script = "broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\nproducer add p1 -t T --rate 10\nadvance 2s"
    monkeypatch.setattr(main_screen, "time", SimpleNamespace(monotonic=lambda: now))
    now = 1000.0
    async with at_the_screen(tmp_path, script) as person:
        person.app.workers.cancel_group(person.app, "background")  # only this test moves the clock
        person.session.runner.paused = False
        backend, main = person.session.backend, person.app.main

        async def shown_at(milliseconds):
            nonlocal now
            await backend.driver.run(second + milliseconds)
            now += 10
            main._frame()
            await person.settle()
            patterns = r"–/(\d+)", r"cached +a:1 +(\d+)s", r"│p1 gets routes +(\d+)s"
            return [int(re.search(pattern, person.sees)[1]) for pattern in patterns]

        second = backend.clock.now // 1000 * 1000 + 1000
        stored, age, left = await shown_at(0)
        assert await shown_at(900) == [stored + 9, age, left]
        assert await shown_at(1900) == [stored + 19, age + 2, left - 2]


async def test_new_rows_lay_the_screen_out_only_when_a_scrollbar_comes_or_goes(tmp_path):
    async with at_the_screen(tmp_path, SCRIPT) as person:
        feed, layouts = person.app.main.feed, []
        person.app.main.screen_layout_refresh_signal.subscribe(person.app, layouts.append, immediate=True)
        seen = []
        for number in range(12):
            layouts.clear()
            feed.say(f"remark {number}", "result")
            await person.settle()
            seen.append((feed.show_vertical_scrollbar, bool(layouts)))
            assert f"remark {number}" in person.sees
        first = seen.index((True, True))
        assert seen == [(False, False)] * first + [(True, True)] + [(True, False)] * (11 - first)
        bar = feed.vertical_scrollbar
        assert (bar.window_virtual_size, bar.position) == (len(feed.items), feed.max_scroll_y)
        feed.forget_cluster()
        feed.follow()
        await person.settle()
        assert (feed.show_vertical_scrollbar, feed.scroll_y) == (False, 0)


async def test_frames_come_as_fast_as_things_happen(tmp_path, monkeypatch):
    now = 1000.0
    for module in (main_screen, motion):
        monkeypatch.setattr(module, "time", SimpleNamespace(monotonic=lambda: now))
    async with at_the_screen(tmp_path, SCRIPT) as person:
        main, paces = person.app.main, []
        for line in ("show clock", "send T", "send T --count 50", "show clock"):
            for _ in range(8):  # whatever moved comes to rest
                now += 10
                main._frame()
            await person.session.execute(parse(line))
            main._frame()
            paces.append(round(1 / main._pace))
        assert paces == [5, 24, 35, 5]


def test_a_key_is_noticed_before_the_app_gets_it():
    heard = []

    class Terminal:
        def send_message(self, message):
            heard.append(type(message))

    driver = with_early_notice(Terminal, lambda: heard.append("notice"))()
    for message in (events.AppFocus(), events.Key("y", "y")):
        driver.send_message(message)
    assert heard == [events.AppFocus, "notice", events.Key]

"""The command bar, forms, menus, the clock and the mouse."""

import random

import pytest
from textual.events import Key

from playground.history.timeline import Timeline
from playground.language.catalogue import commands
from playground.text import words
from playground.ui.tabs import TABS
from tests.screen import at_the_screen

TOPIC = "broker add broker-a\ntopic create T -b broker-a -r 4 -w 4\n"


async def test_the_command_bar_completes_and_remembers(tmp_path):
    async with at_the_screen(tmp_path, TOPIC) as person:
        await person.press(":", "b", "r", "tab", "s", "t", "o", "tab", "tab")
        assert person.app.main.bar.input.value == "broker stop broker-a "
        await person.press("enter")
        assert person.app.snapshot.broker("broker-a").state == "stopped"
    async with at_the_screen(tmp_path) as person:
        await person.press(":", "up")
        assert person.app.main.bar.input.value == "broker stop broker-a"


async def test_a_mistyped_line_stays_to_be_put_right(tmp_path):
    async with at_the_screen(tmp_path, TOPIC) as person:
        await person.press(":")
        await person.type("snd T")
        await person.press("enter")
        assert "Did you mean send?" in person.sees
        assert person.app.main.bar.input.value == "snd T"


async def test_a_form_validates_and_creates_on_the_union(tmp_path):
    async with at_the_screen(
        tmp_path, "broker add a\nbroker add x brokerClusterName=X\nbroker add y brokerClusterName=X"
    ) as person:
        await person.press("n")
        await person.type("bad.name")
        await person.press("enter")
        assert "is not a valid topic" in person.sees
        await person.press("ctrl+u", "T", "down", "down", "down", "down", "space", "enter")
        assert [data.broker_name for data in person.app.snapshot.route("T").queue_datas] == ["a", "x"]


async def test_forms_open_for_commands_of_many_shapes(tmp_path):
    async with at_the_screen(tmp_path, TOPIC, size=(80, 24)) as person:
        shapes = {
            tuple((p.kind and p.kind.placeholder, p.many) for p in c.params): c for c in commands().values() if c.params
        }
        for command in list(shapes.values())[::3]:
            person.app.main.action_form(command.name)
            await person.settle()
            assert command.name in person.sees
            await person.press("escape")


async def test_nothing_destructive_runs_unconfirmed_and_a_reset_is_previewed(tmp_path):
    async with at_the_screen(tmp_path, TOPIC + "consumer add c1 -g g -t T\nsend T -n 6") as person:
        person.app.run_line("offset reset g T --to start")
        await person.settle()
        assert "would replay 6 messages" in person.sees
        await person.press("n")
        assert person.session.snapshot().consumer("c1").received == 6
        person.app.run_line("offset reset g T --to start")
        await person.settle()
        await person.press("y")
        assert person.app.snapshot.consumer("c1").received == 12


async def test_the_clock_keys(tmp_path):
    async with at_the_screen(tmp_path, TOPIC + "producer add p1 -t T --rate 1") as person:
        began = person.app.snapshot.now
        await person.press(".", ">", "enter", "+")
        assert (person.app.snapshot.now - began, person.session.runner.speed) == (31_000, 2)
        await person.press("space")
        await person.until(lambda: person.app.snapshot.now > began + 31_000)


async def test_a_long_skip_can_be_stopped(tmp_path):
    async with at_the_screen(tmp_path, TOPIC + "producer add p1 -t T --rate 1000") as person:
        person.app.run_line("advance 300d")
        while person.app.running_call is None:
            await person.pilot.pause(0.01)
        await person.press("escape")
        assert "The command was interrupted" in person.sees


async def test_the_mouse_turns_tabs_and_opens_a_menu(tmp_path):
    async with at_the_screen(tmp_path, TOPIC) as person:
        await person.pilot.click("Nodes", offset=(4, 2), times=2)
        await person.settle()
        await person.press("down", "down", "down", "enter")
        assert "expires 120s" in person.sees
        await person.run("advance 20s")
        assert "expires 100s" in person.sees
        await person.pilot.click("TabBar", offset=(14, 0))
        await person.settle()
        assert person.app.main.tab == "config"


async def test_the_feed_explains_the_event_under_its_cursor(tmp_path):
    async with at_the_screen(tmp_path, "broker add broker-a\nsend First\nsend Second") as person:
        person.app.main.set_focus(person.app.main.feed)
        await person.press("up", "up", "w")
        assert "First had no route" in person.sees


async def test_markup_and_escapes_stay_text(tmp_path):
    nasty = "[bold red]x[/]\x1b[2J\x07"
    async with at_the_screen(tmp_path, TOPIC) as person:
        await person.run(
            f"send T --body '{nasty}' --key '[/]' --tag '[b]'",
            f"conf set broker-a 'regionId={nasty}'",
            f"send '{nasty}'",
        )
        for key in ("w", "escape", "2", "3", "enter"):
            await person.press(key)
            assert "\x1b" not in person.sees
            assert "[bold red]x[/]" in person.sees


@pytest.mark.parametrize(("seed", "language"), [(1, "en"), (2, "zh")])
async def test_random_keys_clicks_and_resizes_never_crash_a_screen(tmp_path, seed, language):
    words.set_language(language)
    rng = random.Random(seed)
    keys = [*"wfsbcpntergyd:?/[]ou.STzZlh", *["enter", "escape", "tab", "down"] * 2, "up", "left", "right", "end"]
    async with at_the_screen(tmp_path, save="missing-subscription-group", size=(80, 24)) as person:
        for tab in TABS:
            while len(person.app.screen_stack) > 1:
                await person.app.pop_screen()
            await person.app.main.action_tab(tab)
            for _ in range(10):
                width, height = person.app.size
                if (roll := rng.random()) < 0.12:
                    await person.pilot.resize_terminal(rng.choice([10, 40, 80, 200]), rng.choice([5, 12, 24, 60]))
                elif roll < 0.3:
                    await person.pilot.click(
                        offset=(rng.randrange(width), rng.randrange(height)), times=rng.choice([1, 2])
                    )
                else:
                    await person.press(rng.choice(keys))
        assert person.app.is_running


async def test_what_is_typed_straight_after_the_colon_reaches_the_command_bar(tmp_path):
    async with at_the_screen(tmp_path, TOPIC) as person:
        for character in ":sbc:":
            person.app.post_message(Key("colon" if character == ":" else character, character))
        await person.until(lambda: person.app.main.bar.input.value or person.app.screen is not person.app.main)
        assert person.app.main.bar.input.value == "sbc:"


async def test_the_next_timer_is_in_view_on_a_small_terminal(tmp_path):
    async with at_the_screen(tmp_path, save="starter", size=(80, 24)) as person:
        assert "◷" in person.sees.splitlines()[1]


@pytest.mark.parametrize("to", ["start", "1h"])
@pytest.mark.parametrize("answer", ["escape", "y"])
async def test_the_preview_of_a_question_is_no_step_of_the_timeline(tmp_path, to, answer):
    script = "broker add broker-a\nsend T\nconsumer add c1 -g g -t T\nadvance 30s"
    async with at_the_screen(tmp_path, script) as person:
        line = f"offset reset g T --to {to}"
        person.app.run_line(line)
        await person.settle()
        assert "would replay 1" in person.sees
        await person.press(answer)
        journal = person.session.listener(Timeline).journal
        assert sum(mark.label.startswith("offset") for mark in journal.marks()) == (answer == "y")
        await person.run("export mine")
        assert next(tmp_path.rglob("mine.mqp")).read_text().splitlines().count(line) == (answer == "y")


async def test_the_hint_for_the_space_key_says_what_it_will_do(tmp_path):
    async with at_the_screen(tmp_path) as person:
        await person.click("space resume")
        assert "space pause" in person.sees and not person.session.runner.paused

"""The Labs tab, and the lesson beside the cluster."""

import pytest

from playground.labs.runner import LabRunner
from playground.text import words
from tests.screen import at_the_screen


@pytest.mark.parametrize("size", [(80, 24), (140, 40)])
async def test_a_lab_is_chosen_and_played_beside_the_cluster(tmp_path, size):
    async with at_the_screen(tmp_path, "broker add mine", size=size) as person:
        await person.press("6", "right")
        assert "Track: one hour" in person.sees and "No route info" not in person.sees
        await person.press("down", "down", "down", "enter")
        await person.run("clock pause")
        assert "6 · Half the orders vanish" in person.sees and "q0" in person.sees
        assert "never read" not in person.sees  # that is for the learner to find
        await person.run("lab answer 3", "lab answer 4")
        await person.press("h")
        assert "Hint 1/2" in person.sees
        await person.run("mqadmin updateTopic -b broker-a -t Orders -r 8 -w 8", "clock speed 100", "clock resume")
        await person.until(lambda: "finished" in person.sees)
        assert "As you predicted" in person.sees
        await person.press("6")
        assert "1 of 5 finished" in person.sees


async def test_a_lessons_command_is_typed_by_a_key_or_a_click_and_only_the_person_runs_it(tmp_path):
    words.set_language("zh")
    async with at_the_screen(tmp_path, "lab open 1\nclock pause") as person:
        await person.press("l", "right", "enter")
        assert person.app.main.bar.input.value == 'send Orders --key order-1 --body "two coffees"'
        assert person.session.listener(LabRunner).play.attempt.done == 0
        await person.press("enter")
        await person.run("lab answer 1")
        text = person.app.main.lesson.text
        row = next(at for at, line in enumerate(text.lines) if any("consumer add" in span.command for span in line))
        await person.pilot.click(text, offset=(8, row - text.scroll_offset.y + 1))
        await person.press("enter")
        assert "你猜对了" in person.sees


async def test_the_lesson_can_be_put_away_and_goes_when_the_lab_is_left(tmp_path):
    async with at_the_screen(tmp_path, "lab open 1\nclock pause") as person:
        await person.press("l", "l")
        assert "first day on call" not in person.sees
        await person.press("l")
        assert "first day on call" in person.sees
        await person.run("lab leave")
        await person.until(lambda: "first day on call" not in person.sees)


async def test_enter_goes_on_with_a_half_done_lab_and_follows_the_track_in_view(tmp_path, monkeypatch):
    (tmp_path / "monday.track.toml").write_text("labs = [6, 1]")
    monkeypatch.setenv("MQPLAY_LABS", str(tmp_path))
    async with at_the_screen(tmp_path / "home", "lab open 6\nclock pause\nlab answer 3\nload starter") as person:
        await person.press("6", "left")
        assert "monday" in person.sees and "←→ track" in person.sees and "✗" not in person.sees
        await person.press("enter")
        assert (person.app.labs.play.lab.name, person.app.labs.play.attempt.done) == ("unread-queues", 1)
        assert person.app.main.tab == "cluster"
        await person.run("lab next")
        assert person.app.labs.play.lab.name == "first-message"


async def test_a_hint_is_offered_only_in_a_step_that_has_one(tmp_path):
    async with at_the_screen(tmp_path, "lab open 1\nclock pause") as person:
        assert "h hint" in person.sees
        await person.run("send Orders")
        assert "step 2 of" in person.sees and "h hint" not in person.sees

"""Playing a lab by its commands: steps, hints, what counts as a fix, and what is kept."""

import json
import shutil

import pytest

from playground.labs import library, progress
from tests.support import Play

TO_THE_GOALS = "lab answer 1\nlab answer 8"
FIX = "mqadmin updateTopic -b b -t T -r 8 -w 8\nadvance 1m"


@pytest.fixture
def tiny(play, make_lab):
    play(f"lab open {make_lab().as_posix()}")
    return play


def test_the_lesson_unfolds_a_step_at_a_time_and_marks_the_prediction_afterwards(tiny):
    assert "Symptom." in tiny.text and "How many?" not in tiny.text
    assert "from 1 to 2" in tiny.refused("lab answer 3").message
    tiny("lab answer 1")
    assert "How many?" in tiny.text and "predicted" not in tiny.text
    assert 'It is not "4"' in tiny.refused("lab answer 4").message
    tiny("lab answer ８")
    assert "○ All delivered (4 missing)" in tiny.text
    assert "no question" in tiny.refused("lab answer 8").message
    tiny(f"{FIX}\nlab show")
    assert "Not as you predicted. Well? No" in tiny.text and "Lab finished" in tiny.text


def test_hints_come_one_at_a_time(tiny):
    assert "no hints" in tiny.refused("lab hint").message
    tiny(f"{TO_THE_GOALS}\nlab hint\nlab show")
    assert "First hint" in tiny.text and "Second hint" not in tiny.text
    tiny("lab hint\nlab hint")
    assert "Second hint" in tiny.text
    assert progress.read(tiny.home).labs["tiny"].hints == 2


@pytest.mark.parametrize(
    "loss",
    [
        "offset reset g T --to end",
        "mqadmin deleteTopic -c DefaultCluster -t T",
        "broker stop b\nbroker wipe b\nbroker start b",
    ],
)
def test_a_fix_that_loses_messages_does_not_pass_even_after_a_restart(tiny, loss):
    tiny(f"{TO_THE_GOALS}\nconsumer stop c\nmqadmin updateTopic -b b -t T -r 8 -w 8\n{loss}\nconsumer start c\n{FIX}")
    tiny.reopen()
    assert tiny("show group g")["lag"] == 0
    assert tiny("show delivery T")["groups"]["g"]["lost"] == 4
    assert not tiny("show lab")["finished"]


def test_skipped_messages_count_once_they_have_been_replayed(tiny):
    tiny(f"{TO_THE_GOALS}\nmqadmin updateTopic -b b -t T -r 8 -w 8\noffset reset g T --to end\nadvance 1m")
    assert not tiny("show lab")["finished"]
    assert tiny("offset reset g T --to start\nshow lab")["finished"]


def test_messages_that_wait_for_a_delay_or_a_retry_are_not_lost_and_a_rollback_is_not_awaited(tiny):
    tiny(f"{FIX}\nsend T --delay 5\nsend T --transaction rollback\nconsumer set c --fail-rate 1\nsend T\nadvance 6s")
    account = tiny("show delivery T")["groups"]["g"]
    assert (account["missing"], account["lost"]) == (2, 0)
    assert tiny("consumer set c --fail-rate 0\nadvance 2m\nshow delivery T")["groups"]["g"]["missing"] == 0


def test_goals_with_a_hold_have_to_stay_met(play, make_lab):
    folder = make_lab({"lab.toml": lambda text: text + "hold = 20\n"})
    play(f"lab open {folder.as_posix()}\n{TO_THE_GOALS}\n{FIX}\nlab show")
    assert "20 s more" in play.text
    assert not play("consumer stop c\nsend T\nadvance 20s\nconsumer start c\nshow lab")["finished"]
    assert play("advance 20s\nshow lab")["finished"]


def test_a_lab_is_taken_up_where_it_was_even_if_its_folder_has_gone(tiny, tmp_path):
    tiny(f"{TO_THE_GOALS}\nlab hint")
    shutil.rmtree(tmp_path / "shelf")
    tiny.reopen()
    tiny("lab show")
    assert "4 missing" in tiny.text and "First hint" in tiny.text
    assert tiny(f"{FIX}\nshow lab")["finished"]
    assert tiny("lab restart")["done"] == 0
    standing = progress.read(tiny.home).labs["tiny"]
    assert (standing.finished, standing.done, standing.attempts) == (True, 0, 2)


def test_what_was_delivered_after_the_books_were_last_saved_is_not_counted_as_lost(tiny):
    tiny(f"{TO_THE_GOALS}\nsend T -n 8")
    tiny.session.flush()
    books = (tiny.home / "lab.json").read_bytes()
    tiny(FIX)
    tiny.quit()
    (tiny.home / "lab.json").write_bytes(books)  # as if mqplay had been killed
    tiny.open()
    assert tiny("show lab")["finished"]


def test_opening_a_lab_keeps_the_playground_and_saves_and_undo_take_the_lab_along(play, make_lab):
    play(f"broker add mine\nlab open {make_lab().as_posix()}")
    assert "load before-load-1" in play.text
    play(f"lab restart\n{TO_THE_GOALS}\nsave halfway\nmqadmin deleteTopic -c DefaultCluster -t T\nundo")
    assert (play("show lab")["done"], play("show delivery T")["groups"]["g"]["lost"]) == (2, 0)
    assert list(play("load before-load-1\nshow cluster")) == ["ns1", "mine"]
    assert "No lab is open" in play.refused("lab show").message
    assert play(f"load halfway\n{FIX}\nshow lab")["finished"]


def test_labs_are_found_by_number_name_and_the_folders_of_the_environment(play, make_lab, monkeypatch):
    monkeypatch.setenv("MQPLAY_LABS", str(make_lab().parent))
    assert play(f"lab open {library.shipped().labs[-1].name}\nlab next")["name"] == "tiny"
    assert play("lab list")["tiny"] == {"title": "Tiny", "progress": "0/3", "trapOn53": None}
    assert "unread-queues" in play.refused("lab open unread-queue").message
    play("lab leave")
    play.reopen()
    assert "No lab is open" in play.refused("lab hint").message and "b" in play("show cluster")


def test_progress_that_is_damaged_is_set_aside_and_a_newer_one_is_left_alone(tmp_path):
    home = tmp_path / "home"
    with Play(home) as play:
        (home / "progress.json").write_text("{")
        play("lab open 1")
        assert (home / "progress.json.damaged").read_text() == "{"
        (home / "progress.json").write_text('{"format": 2}')
        play("send Orders")
    assert json.loads((home / "progress.json").read_text()) == {"format": 2}
    (home / "lab.json").write_text("[]")
    with Play(home) as play:
        assert "lab.json is damaged" in play.refused("lab show").message

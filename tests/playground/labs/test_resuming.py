"""A lab that was left half done goes on where it was."""

import pytest

from playground.cli.programs import lab as program
from playground.labs import library, progress
from playground.web.seats import Seat


@pytest.fixture
def tiny(play, make_lab):
    folder = make_lab().as_posix()
    play(f"lab open {folder}\nlab answer 1\nsend T --key mine")
    return folder


@pytest.mark.parametrize("away", ["lab open 1", "load starter", "lab leave\nbroker remove b"])
def test_a_lab_is_resumed_with_its_cluster_and_its_marks(play, tiny, away):
    play(away)
    play.reopen()
    assert play("lab resume")["done"] == 1
    assert play("message find -k mine")["total"] == 1
    assert play("undo")["label"] == "send T --key mine"


def test_two_labs_are_played_in_turn(play, tiny):
    play("lab open 6\nlab answer 1\nlab resume tiny\nlab answer 8")
    assert [play(f"lab resume {name}")["done"] for name in ("6", tiny, "tiny")] == [1, 2, 2]


@pytest.mark.parametrize("then", ["lab restart", "lab answer 8\nmqadmin updateTopic -b b -t T -r 8 -w 8\nadvance 1m"])
def test_an_attempt_that_was_started_over_or_finished_is_not_resumed(play, tiny, then):
    play(f"lab open 1\nlab resume tiny\n{then}\nlab leave")
    assert "There is no unfinished lab" in play.refused("lab resume").message
    assert "lab open tiny" in play.refused(f"lab resume {tiny}").message


def test_opening_it_anew_names_the_earlier_attempt(play, tiny):
    play(f"lab open 1\nlab open {tiny}")
    [notice] = play.session.take_notices()
    play(notice.partition(": ")[2])
    assert play("show lab")["done"] == 1


@pytest.mark.parametrize(("restart", "done"), [(False, 1), (True, 0)])
def test_the_program_resumes_too(play, tiny, restart, done):
    play("load starter")
    play.wait(program.enter(play.session, library.find(tiny), None, restart=restart))
    assert play("show lab")["done"] == done


def test_a_visitor_may_leave_the_teachers_track_and_come_back_but_names_no_file(play, tmp_path, monkeypatch):
    for name in ("monday", "other"):
        (tmp_path / f"{name}.toml").write_text("labs = [6, 1]")
    play(f"lab track {(tmp_path / 'monday.toml').as_posix()}\nlab track all")
    monkeypatch.setenv("MQPLAY_VISITOR", "1")
    assert play("lab track monday")["labs"] == ["unread-queues", "first-message"]
    assert "There is no track" in play.refused(f"lab track {(tmp_path / 'other.toml').as_posix()}").message


def test_a_seat_that_starts_over_has_no_half_done_lab(play, tiny):
    play.quit()
    Seat(play.home).clear()
    kept = progress.read(play.home)
    assert (kept.current, kept.labs["tiny"].done) == ("", 0)


@pytest.mark.parametrize("between", ["advance 1s\nundo", "lab open 1\nlab resume 20"])
def test_the_audit_goes_on_as_if_nothing_had_come_between(play, between):
    play.session.autosave = True
    play("lab open 20\nconf set broker-a flushDiskType=SYNC_FLUSH\nbroker restart broker-a\nsend Orders\nadvance 1s")
    report = play(f"{between}\nbroker powercut broker-a\nbroker start broker-a\n{between}\nshow delivery Orders")
    assert (report["survivedPowerCut"], report["gone"]) == (1, 1)

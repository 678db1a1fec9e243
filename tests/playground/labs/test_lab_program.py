"""`mqplay lab`: the list, check, new and report."""

import csv
import io
import re

import pytest

from playground import cli
from playground.text import words
from playground.text.problems import Problem
from tests.support import Play


@pytest.fixture
def mqplay(capsys, tmp_path):
    def run(*words):
        status = cli.run(["lab", *map(str, words), "--home", str(tmp_path / "home")])
        printed = capsys.readouterr()
        return status, printed.out + printed.err

    return run


def test_the_list_shows_progress_and_tracks_in_both_languages(mqplay, play):
    play("lab open 2\nlab answer 1")
    status, text = mqplay()
    assert status == 0 and text.splitlines()[1].split()[:3] == ["1/3", "2", "auto-create-one-broker"]
    _, text = mqplay("--track", "hour", "--lang", "zh")
    assert "第一条消息" in text and "acl" not in text and "1 2 4 6 11" in text


def test_a_damaged_lab_in_a_folder_does_not_hide_the_others(mqplay, make_lab):
    make_lab({"lab.toml": "format = 9"}, "future")
    status, text = mqplay(make_lab().parent)
    assert status == 1 and "Tiny" in text and "newer mqplay" in text


FAULTS = {
    "solved": ({"setup.mqp": lambda text: text.replace("-r 4", "-r 8")}, "starts solved"),
    "heals": ({"setup.mqp": lambda text: text + "mqadmin updateTopic -b b -t T\n"}, "solves itself"),
    "no solution": ({"solution.mqp": "advance 1m"}, "solution.mqp leaves step 3 unsolved: All delivered"),
    "refused solution": ({"solution.mqp": "mqadmin updateTopic -b b -t TBW102"}, "solution.mqp: line 1"),
    "wrong passes": ({"wrong.mqp": "mqadmin updateTopic -b b -t T"}, "wrong.mqp should fail"),
    "reads": ({"lab.toml": lambda text: text.replace('"8"]', '"8"]\nreads = ["route.T.b.read"]')}, "which is 4"),
    "hint": ({"lab.toml": lambda text: text.replace(', zh = "提示二"', "")}, 'no "zh" for: Second hint'),
    "empty": ({"lesson.zh.md": lambda text: text.replace("Go.", "")}, '"Fix" is empty'),
    "commands": ({"lesson.en.md": lambda text: text.replace("Go.", "```mqp\nwhy\n```")}, "different commands in: Fix"),
    "typo": ({"lesson.en.md": lambda text: text.replace("Go.", "```mqp\nwyh\n```")}, "lesson.en.md: wyh"),
    "choices": ({"lesson.en.md": lambda text: text.replace("2. No", "2. No\n3. Maybe")}, "numbers of choices"),
}


@pytest.mark.parametrize(("changes", "fault"), FAULTS.values(), ids=FAULTS)
def test_check_finds_the_fault(mqplay, make_lab, changes, fault):
    status, text = mqplay("check", make_lab(changes))
    assert status == 1 and fault in text


FIX = "mqadmin updateTopic -b b -t T -r 8 -w 8\n"
WEAKNESSES = {
    "left out": ({"solution.mqp": f"topic create U -b b\n{FIX}advance 1m"}, "without line 1: it still solves"),
    "swapped": (
        {"solution.mqp": f"{FIX}consumer restart c\n"},
        "with lines 1 and 2 swapped: it still solves",
    ),
    "delayed": (
        {
            "lab.toml": lambda text: text.replace('missing == 0"', 'missing == 0", "broker.b.delayed == 1"'),
            "setup.mqp": lambda text: text + "send Later --delay 14\n",
        },
        "with a wait of 20m before line 1: neither the hints nor the solution get past step 3",
    ),
}


@pytest.mark.parametrize(("changes", "weakness"), WEAKNESSES.values(), ids=WEAKNESSES)
def test_a_weakness_is_a_warning_and_in_a_strict_lab_a_failure(mqplay, make_lab, changes, weakness):
    folder = make_lab(changes)
    status, text = mqplay("check", folder)
    assert status == 0 and f"! solution.mqp {weakness}" in text
    (folder / "lab.toml").write_text("strict = true\n" + (folder / "lab.toml").read_text("utf-8"), "utf-8")
    status, text = mqplay("check", folder)
    assert status == 1 and weakness in text


@pytest.mark.parametrize(("code", "other", "hint"), [("en", "zh", "First hint"), ("zh", "en", "提示一")])
def test_a_lab_in_one_language_is_sound_and_plays_in_the_other(mqplay, make_lab, tmp_path, code, other, hint):
    def without_other(text):
        return re.sub(rf'{other} = "[^"]*", |, {other} = "[^"]*"', "", text)

    folder = make_lab({f"lesson.{other}.md": None, "lab.toml": without_other})
    assert mqplay("check", folder, "--quick", "--lang", other)[0] == 0
    words.set_language(other)
    with Play(tmp_path / "home") as play:
        play(f"lab open {folder.as_posix()}\nlab answer 1\nlab answer 8\nlab hint")
    assert hint in play.text


@pytest.mark.parametrize("start", ["broker add broker-a", "lab open 1\nsend Orders\nlab answer 1"])
def test_a_draft_of_a_broken_playground_passes_the_check(mqplay, tmp_path, start):
    with Play(tmp_path / "home") as play:
        play(f"{start}\ntopic create T -b broker-a -r 2 -w 4\nconsumer add c -g g -t T\nsend T -n 8\nadvance 9s")
        assert mqplay("new", tmp_path / "mine")[0] == 0  # while it is still open
    status, text = mqplay("check", tmp_path / "mine", "--quick")
    assert status == 0, text
    assert "delivery.T.groups.g.missing" in (tmp_path / "mine" / "lab.toml").read_text("utf-8")
    with pytest.raises(Problem, match="already exists"):
        mqplay("new", tmp_path / "mine")


def test_a_draft_that_is_over_a_limit_is_written_with_a_warning(mqplay, play, tmp_path):
    play("producer add p -t T --rate 500")
    status, text = mqplay("new", tmp_path / "mine")
    assert status == 1 and "limit of 200" in text
    assert "--rate 500" in (tmp_path / "mine" / "setup.mqp").read_text("utf-8")


@pytest.mark.parametrize(
    "start", ["begin --rocketmq 5.3\nbroker add a", "lab open timers", "reopen --rocketmq 5.3\nbroker add a"]
)
def test_a_draft_has_the_version_of_its_playground(mqplay, play, tmp_path, start):
    play(start)
    mqplay("new", tmp_path / "mine")
    play(f"lab open {(tmp_path / 'mine').as_posix()}")
    assert {broker.conf.profile.version for broker in play.session.snapshot().brokers} == {"5.3"}


def test_there_is_no_draft_of_nothing(mqplay, tmp_path):
    with pytest.raises(Problem, match="Nothing has been done"):
        mqplay("new", tmp_path / "mine")
    assert not (tmp_path / "mine").exists()


def test_the_report_says_who_is_where_and_its_csv_keeps_names_as_text(mqplay, tmp_path):
    room = tmp_path / "room"
    names = {"a": '=1+1,"x"', "b": "学员甲", "c": "007", "d": "\x1b[2Jlate"}
    for folder, name in names.items():
        (room / folder).mkdir(parents=True)
        (room / folder / "name.txt").write_text(name, "utf-8")
    (room / "c" / "progress.json").write_text("{")
    with Play(room / "a") as one, Play(room / "b") as other:
        one("lab open 1\nlab hint\nsend Orders")
        other("lab open 6\nlab answer 1\nlab answer 4\ntopic create Orders -b broker-a\nadvance 1m\nlab open 1")
        status, text = mqplay("report", room, "--csv", tmp_path / "out.csv")
    rows = {line.split()[0]: line.split()[1:] for line in text.splitlines()}
    assert status == 0 and "\x1b" not in text and "damaged" in text and "not started" in text
    assert (rows[names["a"]][:2], rows[names["a"]][-2:]) == (["first-message", "2/5"], ["1", "0"])
    assert rows["学员甲"][-1] == "1"
    data = (tmp_path / "out.csv").read_bytes()
    records = list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"))))
    assert data.startswith(b"\xef\xbb\xbf")
    assert {record["participant"] for record in records} == {'\'=1+1,"x"', "学员甲", "'007", "'␛[2Jlate"}
    assert [(r["lab"], r["finished"], r["current"]) for r in records if r["home"] == "b"] == [
        ("unread-queues", "1", "0"),
        ("first-message", "0", "1"),
    ]

"""Saves and scripts that were made to do harm, or that were damaged on the way."""

import json
import random
import zipfile

import pytest

from playground.history import archive
from playground.language.parser import parse
from playground.session import visitors
from playground.text.problems import Problem
from tests.outcomes import files_of, outcome

LOG = f"store/broker-a/commitlog/{0:020d}"


@pytest.fixture
def good(play):
    play("broker add broker-a mappedFileSizeCommitLog=8192 mappedFileSizeConsumeQueue=200")
    play("producer add p1 -t Orders --rate 2\nadvance 3s\nsave good\nsend Orders")
    return play.home / "saves" / "good.mqsave"


def remade(good, path, change):
    with zipfile.ZipFile(good) as source:
        files = {name: source.read(name) for name in source.namelist()}
    contents = json.loads(files.pop("save.json"))
    before = dict(files)
    change(files, contents)
    contents["files"] |= {name: len(data) for name, data in files.items() if data != before.get(name)}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as target:
        for name, data in {"save.json": json.dumps(contents), **files}.items():
            target.writestr(name, data)
    return path


def adding(name, data=b"x"):
    return lambda files, contents: files.update({name: data})


def editing(name, old, new):
    def change(files, contents):
        assert old in files[name]
        files[name] = files[name].replace(old, new)

    return change


def halve(files, contents):
    files[LOG] = files[LOG][: len(files[LOG]) // 2]


HARM = {
    "parent": (adding("../outside"), "no part of a playground"),
    "through conf": (adding("conf/../../outside.conf"), "no part of a playground"),
    "dots as a broker": (adding("store/../config/topics.json"), "no part of a playground"),
    "backslashes": (adding("conf\\..\\..\\outside.conf"), "no part of a playground"),
    "code": (adding("sitecustomize.py"), "no part of a playground"),
    "a ready-made index": (adding("store/broker-a/index.sqlite"), "no part of a playground"),
    "newer": (lambda files, contents: contents.update(format=archive.FORMAT + 1, files={}), "newer"),
    "newer inside": (editing("playground.toml", b"format = 1", b"format = 7"), "format 7, from a newer"),
    "no plan": (lambda files, contents: files.pop("playground.toml"), "damaged"),
    "a name that is a path": (editing("playground.toml", b"producers.p1", b'producers."../p"'), "not allowed"),
    "endless rate": (editing("playground.toml", b"rate = 2.0", b"rate = inf"), "p1.rate"),
    "endless topic": (editing("store/broker-a/config/topics.json", b":1024", b":2000000000"), "more than 8192"),
    "broken history": (adding("history.json", b"[["), "damaged"),
    "huge segment": (lambda files, contents: contents["files"].update({LOG: 1 << 50}), "size"),
    "halved segment": (halve, "breaks off"),
    "bomb": (adding("history.json", bytes(2 << 20)), "too large"),
}


@pytest.mark.parametrize("name", HARM)
def test_it_is_refused_with_its_cause_and_nothing_changes(play, good, tmp_path, monkeypatch, name):
    monkeypatch.setattr(archive, "MOST_BYTES_BESIDE_LOGS", 1 << 20)
    change, cause = HARM[name]
    path = remade(good, tmp_path / "bad.mqsave", change)
    state, files = outcome(play), files_of(tmp_path)
    assert cause in play.refused(f"load {path}").message
    assert (outcome(play), files_of(tmp_path)) == (state, files)


def test_random_damage_is_refused_or_harmless(play, good, tmp_path):
    chance, data, path = random.Random(1), good.read_bytes(), tmp_path / "bad.mqsave"
    play("load good")
    state, refusals = outcome(play), 0
    for _ in range(60):
        at = chance.randrange(len(data))
        path.write_bytes(data[:at] + chance.choice([b"", bytes([data[at] ^ 0xFF]) + data[at + 1 :]]))
        refusals += play.attempt(f"load {path}").error is not None
        assert outcome(play) == state
    assert refusals > 40


def test_past_events_that_make_no_sense_are_left_out(play, good, tmp_path):
    play("broker powercut broker-a\nsave good")
    path = remade(good, tmp_path / "odd.mqsave", editing("history.json", b'"ASYNC_FLUSH"', b'"?"'))
    kinds = [{event["type"] for event in play(f"load {save}\nshow events -n 1000")} for save in ("good", path)]
    assert kinds[0] - kinds[1] == {"PowerLost"}


def test_a_link_in_the_zip_becomes_a_plain_file(play, good, tmp_path):
    def link(files, contents):
        contents["files"]["conf/plain_acl.yml"] = len(str(tmp_path))

    path = remade(good, tmp_path / "link.mqsave", link)
    member = zipfile.ZipInfo("conf/plain_acl.yml")
    member.external_attr = 0o120777 << 16
    with zipfile.ZipFile(path, "a") as target:
        target.writestr(member, str(tmp_path))
    play(f"load {path}")
    assert not (play.home / "conf" / "plain_acl.yml").is_symlink()


def test_a_journal_cannot_save_or_load_when_it_is_replayed(play, good, tmp_path):
    change = editing("timeline.jsonl", b'"lines":["producer add', b'"lines":["save planted","producer add')
    play(f"load {remade(good, tmp_path / 'sly.mqsave', change)}\nundo")
    assert not (play.home / "saves" / "planted.mqsave").exists()


@pytest.mark.parametrize(
    "line",
    ["save ../x", "save /x", "export ..", "save NUL", "file write ../x.conf --text=a", "file remove playground.toml"],
)
def test_no_command_names_a_file_outside_the_home(line):
    with pytest.raises(Problem):
        parse(line)


def test_a_script_that_loads_itself_is_refused(play, tmp_path):
    (path := tmp_path / "loop.mqp").write_text(f"broker add b\nload {path}\n")
    assert "cannot use `load`" in play.refused(f"load {path}").message
    assert not play.session.cluster.hosts


def test_a_visitor_loads_by_name_only(play, good, monkeypatch):
    monkeypatch.setenv(visitors.FLAG, "1")
    assert "no save called" in play.refused(f"load {good}").message
    play("load good")


def test_a_visitor_finds_the_disk_full(play, monkeypatch):
    monkeypatch.setenv(visitors.FLAG, "1")
    monkeypatch.setenv(visitors.DISK, str(1 << 20))
    play.reopen()
    result = play("broker add broker-a\nsend T -n 2000 --size 1k")
    assert 0 < result["statuses"]["SEND_OK"] < 1000
    assert "quota" in result["errors"][-1]["message"].lower()
    with pytest.raises(Problem, match="Not everything could be written"):
        play.quit()

"""Whatever existed can be got back, and a kill or an escape leaves the old state or the new."""

import asyncio
import os
import random
import re
import shutil
from contextlib import contextmanager

import pytest

from engine.runtime.driver import Interrupted
from playground.cli.sessions import opened
from playground.history import checkpoints
from playground.history.timeline import Timeline
from playground.labs.runner import LabRunner
from playground.language.parser import parse
from playground.session.session import SessionListener
from playground.session.visitors import disk_used
from tests import wire
from tests.outcomes import outcome
from tests.support import Play

B = "broker add broker-a mappedFileSizeCommitLog=8192 mappedFileSizeConsumeQueue=200\n"


@pytest.fixture
def play(play):
    play.session.autosave = True
    return play


def bodies(session):
    hosts = sorted(session.cluster.hosts.items())
    return [(name, record.body) for name, host in hosts if host.store for record in host.store.log.records(0)]


def contents(session):
    return bodies(session), {path.name: path.read_bytes() for path in session.home.conf.glob("*.conf")}


def kept_names(play):
    return [save["name"] for save in play("saves") if "kept" in save]


class Escape(SessionListener):
    """Pressed as soon as another cluster has started."""

    def __init__(self, session):
        super().__init__(session)
        session.listeners.append(self)

    def started(self):
        self.session.listeners.remove(self)
        raise asyncio.CancelledError


async def cancelled(session, line):
    """Returns whether it was cut short."""

    async def command():
        escape = Escape(session)
        await session.execute(parse(line))
        if escape in session.listeners:
            session.listeners.remove(escape)

    task = asyncio.ensure_future(command())
    await asyncio.wait([task])
    return task.cancelled()


@contextmanager
def killed_at(home, folder, wanted):
    """Copies of the home as a kill would have left it, before each renaming or deleting that `wanted` picks."""
    copies, count = [], [0]

    def watching(call):
        def watched(*arguments, **options):
            count[0] += 1
            if wanted(count[0]):
                copies.append(shutil.copytree(home, folder / str(count[0]), symlinks=True))
            return call(*arguments, **options)

        return watched

    with pytest.MonkeyPatch.context() as patch:
        for name in ("rename", "replace", "unlink"):
            patch.setattr(os, name, watching(getattr(os, name)))
        yield copies


@pytest.mark.parametrize("line", ["undo", "load starter", "load mine", "lab open 1"])
def test_other_files_stay(play, line):
    play(B + "save mine\nsend A")
    others = ["conf/broker-a.conf.bak", "conf/tools.yml", "conf/old/broker-b.conf", "store/broker-a/notes.txt"]
    for name in others:
        (play.home / name).parent.mkdir(exist_ok=True)
        (play.home / name).write_text(name)
    play(line)
    assert [(play.home / name).read_text() for name in others] == others


def test_no_kept_state_is_written_over(play):
    play(B + "send A --body PRECIOUS\nsend B")
    kept = play("undo\nundo")["kept"]
    assert play("send C\nundo")["kept"] != kept
    play(f"load {kept}")
    assert ("broker-a", b"PRECIOUS") in bodies(play.session)


def test_before_rewind_is_the_latest_of_its_kind(play):
    play(B + "send A\nundo\nsend B --body latest\nundo\nload before-rewind")
    assert bodies(play.session) == [("broker-a", b"latest")]


def test_redo_outlasts_a_quit(play):
    play(B + "send A\nsend B")
    after = bodies(play.session)
    play("undo\nundo")
    play.reopen()
    assert [play("redo")["label"] for _ in "AB"] == ["send A", "send B"]
    assert bodies(play.session) == after


@pytest.mark.parametrize("line", ["undo", "redo", "rewind 1", "load starter", "lab open 2"])
def test_escape_leaves_all_as_it_was(play, line):
    play(B + "consumer add c1 -g billing -t A\nsend A\nsend A -n 2\nundo")
    before, marks, kept = outcome(play), play("timeline"), kept_names(play)

    class Impatient(SessionListener):
        def started(self):
            self.session.listeners.remove(self)
            raise Interrupted

    play.session.listeners.append(Impatient(play.session))
    assert play.attempt(line).interrupted
    assert (outcome(play), play("timeline"), kept_names(play)) == (before, marks, kept)
    assert play.session.listener(LabRunner).play is None
    assert play("redo")["label"] == "send A -n 2"


def test_escape_in_the_middle_of_a_lab_s_setup_brings_the_playground_back(play):
    play(B + "send A")
    before = outcome(play)

    class Impatient(SessionListener):
        def performing(self, call):
            if self.session.cluster.hosts and call.command.name != "lab open":
                raise Interrupted

    play.session.listeners.append(impatient := Impatient(play.session))
    assert play.attempt("lab open 2").interrupted
    play.session.listeners.remove(impatient)
    assert outcome(play) == before
    assert play("undo")["label"] == "send A"


@pytest.mark.parametrize("line", ["undo", "rewind 2", "load mine", "load starter"])
def test_a_kill_leaves_the_old_state_or_the_new(play, tmp_path, line):
    play.session.autosave = line != "rewind 2"  # so that one is a replay
    play(B + "send A -n 50\nsave mine\nconf set broker-a defaultTopicQueueNums=3\nsend A -n 30")
    play.cluster.save()
    old = contents(play.session)
    with killed_at(play.home, tmp_path, lambda count: count % 4 == 0) as copies:
        play(line)
    seen = []
    for copy in copies:
        with Play(copy) as after:
            seen.append(([old, contents(play.session)].index(contents(after.session)), after.session.take_notices()))
    assert {state for state, _ in seen} == {0, 1}
    assert any("was restored" in notice for state, notices in seen if state == 0 for notice in notices)


def test_what_outside_clients_sent_survives_undo_and_redo(tmp_path):
    async def story():
        async with wire.served(tmp_path) as served:
            peer = await served.peer()
            for _ in range(50):
                await peer.ask(wire.send())
            await served("topic create Other -b broker-a\nundo")
            assert len(bodies(served.session)) == 50
            await served("undo")
            assert bodies(served.session) == []
            await served("redo")
            assert len(bodies(served.session)) == 50

    asyncio.run(story())


@pytest.mark.parametrize("first", ["watcher", "command", "neither"])
def test_a_saved_conf_is_one_mark_that_can_be_undone_and_redone(play, first):
    play(B + "conf set broker-a fileReservedTime=4")
    old = play.conf().read_bytes()
    play.conf().write_bytes(new := old.replace(b"Time=4", b"Time=16"))
    if first == "watcher":
        play.reload()
    if first != "neither":
        play("conf reload")
        play.reload()
    play("undo")
    assert (play.conf().read_bytes(), play("show conf broker-a")["fileReservedTime"]) == (old, "4")
    assert len(play("timeline")) == 2
    play("redo")
    assert play.conf().read_bytes() == new
    play.reload()
    assert play("show conf broker-a")["fileReservedTime"] == "16"


def test_a_linked_conf_stays_a_link_and_another_state_leaves_its_target_alone(play, tmp_path):
    play(B)
    target = play.conf().rename(tmp_path / "dotfiles.conf")
    play.conf().symlink_to(target)
    old = target.read_bytes()
    play("save linked\nconf set broker-a defaultTopicQueueNums=3")
    assert play.conf().is_symlink() and b"Nums=3" in target.read_bytes()
    for line in ("undo", "conf set broker-a defaultTopicQueueNums=5\nload linked"):
        play(line)
        assert play.conf().is_symlink() and target.read_bytes() == old
    kept = play("load starter")["kept"]
    assert not play.conf().is_symlink() and target.read_bytes() == old
    play(f"load {kept}")
    assert play.conf().is_symlink()


def test_a_commitlog_that_was_cut_short_is_not_saved_as_if_whole(play):
    play(B + "send A -n 20")
    os.truncate(play.store() / "commitlog" / f"{0:020d}", 1000)
    assert "breaks off at 1,000" in play.refused("save cut").message


def test_kept_states_say_what_they_are(play):
    name = play("lab open 2")["name"]
    play("send Extra -n 2\nload starter")
    kept = play("saves")[0]["kept"]
    assert (kept["lab"], kept["lastCommand"]) == (name, "send Extra -n 2")
    assert f"lab {kept['lab']} · after send Extra -n 2" in " ".join(play.text.split())


def test_the_oldest_kept_states_are_dropped_with_a_word(play, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_KEPT", 3)
    play(B + "load starter")
    play("advance 1s\nundo\n" * 5)
    notices = play.session.take_notices()
    assert sorted(kept_names(play)) == ["before-load-1", "before-rewind-3", "before-rewind-4", "before-rewind-5"]
    assert re.findall(r"before-rewind-\d", str(notices)) == ["before-rewind-1", "before-rewind-2"]


def test_checkpoints_keep_to_their_disk_and_old_marks_are_replayed(play, monkeypatch):
    monkeypatch.setattr(checkpoints, "MOST_BYTES", 300_000)
    play(B + "send A -n 5")
    early = outcome(play)
    play("send A\n" * 38)
    assert disk_used(play.session.home.checkpoints, shared=False) <= 300_000
    assert "the checkpoints up to mark" in play.session.take_notices()[0]
    play("rewind 3")
    assert outcome(play) == early


def test_a_discarded_kept_state_becomes_a_save(play):
    play(B + "send A")
    before = bodies(play.session)
    folder = play("load starter\ndiscard before-load-1")["folder"]
    assert kept_names(play) == []
    play(f"load '{play.home / folder / 'before-load-1.mqsave'}'")
    assert bodies(play.session) == before


def test_a_damaged_checkpoint_is_refused_with_nothing_changed(play):
    play(B + "send A\nsend B")
    before = outcome(play)
    for block in (play.session.home.checkpoints / "blocks").iterdir():
        block.write_bytes(bytes(block.stat().st_size))
    assert "is damaged" in play.refused("undo").message
    assert outcome(play) == before
    play("send C\nundo")
    assert outcome(play) == before


def test_an_own_save_does_not_hide_the_shipped_one(play):
    play(B + "save starter\nload starter")
    assert list(play.cluster.producers.plans) == []
    assert {"starter", "shipped/starter"} <= {save["name"] for save in play("saves")}
    assert play("load shipped/starter\nshow route Payments")


def test_a_paused_clock_is_still_paused_after_a_quit_and_a_load(play):
    play(B + "clock pause\nsave still")
    play.reopen()
    assert play.session.runner.paused
    play("clock resume\nsend A\nundo")
    assert not play.session.runner.paused
    play("load still")
    assert play.session.runner.paused


def test_undo_runs_nothing_again(play):
    play("load starter\nadvance 3m\nsend Orders")

    class Watcher(SessionListener):
        def started(self):
            clocks.append(self.session.cluster.clock.now)

    clocks = []
    play.session.listeners.append(Watcher(play.session))
    play("undo")
    assert clocks == [play.cluster.clock.now]
    assert play.cluster.events.traffic


COMMANDS = (
    *("send T -n 20", "send T --delay 1", "advance 5s", "broker restart broker-a", "broker kill broker-a"),
    *("broker start broker-a", "broker powercut broker-a", "conf toggle broker-a autoCreateTopicEnable", "save mine"),
)
TRAVELS = ("undo", "undo", "undo", "redo", "redo", "rewind 2", "load mine", "load before-rewind", "load before-load-1")


@pytest.mark.parametrize("seed", range(int(os.environ.get("MQPLAY_SEEDS", 4))))
def test_whatever_existed_can_be_got_back(tmp_path, seed):
    chance, home = random.Random(seed), tmp_path / "home"
    kept_states, crashes = {}, []

    async def live(served):
        session, befores = served.session, {}
        session.autosave = True
        for turn in range(40):
            old, marks = contents(session), len(session.listener(Timeline).journal.marks())
            match chance.randrange(8):
                case 0 if (conf := home / "conf" / "broker-a.conf").exists():
                    conf.write_bytes(conf.read_bytes() + b"# edit %d\n" % turn)
                    if chance.random() < 0.5:
                        await session.reload()
                case 1 if session.cluster.node("broker-a"):
                    await (await served.peer()).ask(wire.send(body=b"outside %d" % turn))
                case 2:
                    line = chance.choice(TRAVELS)
                    if await cancelled(session, line):
                        assert contents(session) == old, line
                case 3 | 4 | 5:
                    line, at = chance.choice(TRAVELS), chance.randrange(1, 60)
                    with killed_at(home, tmp_path / str(turn), at.__eq__) as copies:
                        result = (await session.execute(parse(line))).result
                    crashes.extend((copy, old, contents(session)) for copy in copies)
                    if result is None:
                        assert contents(session) == old, line
                    elif result.data["kept"]:
                        kept_states.setdefault(result.data["kept"], old)
                    if result and line == "undo" and (key := (result.data["mark"], result.data["label"])) in befores:
                        assert contents(session) in befores[key]
                case _:
                    await session.execute(parse(line := chance.choice(COMMANDS)))
                    for number in (marks + 1, marks + 2):  # an edit that was not reloaded gets a mark first
                        befores.setdefault((number, line), []).append(old)
            await served.gateway.sync()

    async def story():
        async with wire.served(home, B + "topic create T -b broker-a\nconsumer add c1 -g g -t T\nsave mine") as served:
            await live(served)
        for copy, *either in crashes:
            async with opened(copy) as session:
                assert contents(session) in either, copy
        async with opened(home) as session:
            for name, state in kept_states.items():
                await wire.run(session, f"load {name}")
                assert contents(session) == state, name

    asyncio.run(story())
    assert kept_states

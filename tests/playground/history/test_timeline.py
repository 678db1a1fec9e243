import os
import random
import re
import shutil

import pytest

from playground.cli.sessions import LISTENERS
from playground.history import journal
from playground.history.secrets import StandIns
from playground.history.timeline import Timeline
from playground.language.script import parse_script
from playground.session.session import Session
from tests.outcomes import mqplay, outcome
from tests.support import Play

START = """
    cluster add --masters 2 mappedFileSizeCommitLog=8192 fileReservedTime=1
    producer add p1 -t Orders --rate 2
    consumer add c1 -g billing -t Orders --fail-rate 0.2
"""
MOVES = (
    *(f"broker {verb} broker-{name}" for verb in ("stop", "start", "kill", "restart", "powercut") for name in "ab"),
    *("send Orders -n 5", "send Orders --delay 2", "send Pay --transaction unknown", "advance 7s", "clock step"),
    *("consumer add c2 -g billing -t Orders --rate 1", "consumer freeze c1", "consumer thaw c1", "consumer remove c2"),
    *("mqadmin consumerProgress -g billing", "topic create Orders -c DefaultCluster -r 2 -w 3", "fix", "why"),
    *("conf set broker-a defaultTopicQueueNums=3", "link cut p1 broker-a", "link heal", "broker wipe broker-b"),
)

# A checkpoint holds no send that awaits its answer, nor a pulled message that the store has lost since.
# A bare `fix` goes by the last command.
QUICK_MOVES = [move for move in MOVES if not re.search("cut|wipe|fix", move)]


def run(play, script):
    for step in parse_script(script):
        play.wait(play.session.execute(step.call))


def let_run(play, milliseconds):
    """As the screen does, between commands."""
    cluster = play.session.cluster
    play.wait(cluster.driver.run(cluster.clock.now + milliseconds))


def edit(play, old, new):
    play.conf().write_bytes(play.conf().read_bytes().replace(old, new))
    play.reload()


def in_any_order(play):
    """What falls due in the same millisecond may take other turns after a checkpoint."""
    stores = {name: host.store for name, host in play.cluster.hosts.items() if host.store}
    records = ((name, record) for name, store in stores.items() for record in store.log.records(0))
    return outcome(play) | {
        "logs": sorted((name, r.topic, r.queue_id, r.store_timestamp, r.body) for name, r in records)
    }


def replayed(script, home):
    with Play(home) as other:
        run(other, script)
        return outcome(other)


@pytest.mark.parametrize("seed", range(6))
def test_any_history_exports_and_rewinds_exactly(tmp_path, seed):
    chance, befores = random.Random(seed), {}
    with Play(tmp_path / "home", seed) as play:
        play.session.autosave = bool(seed % 2)  # a person's commands each get a checkpoint, and a script's few do
        play(START)
        for turn in range(30):
            let_run(play, chance.randrange(3000))
            befores[len(play.session.listener(Timeline).journal.marks()) + 1] = outcome(play)
            match chance.randrange(16):
                case 0:
                    play.reopen()
                case 1:
                    play("save here\nsend Lost\nload here")
                case 2:
                    edit(play, b"\nbrokerId", b"\n# \xb1\xb8\xd7\xa2 %d\r\nbrokerId" % turn)
                case _:
                    run(play, chance.choice(MOVES))
        exported = play("export")
        assert exported["exact"]
        assert replayed(exported["script"], tmp_path / "replay") == outcome(play)
        marks = [number for number in befores if number <= len(play.session.listener(Timeline).journal.marks())]
        for number in sorted(chance.sample(marks, 4), reverse=True):
            play(f"rewind {number}")
            assert outcome(play) == befores[number]


@pytest.mark.parametrize("seed", range(int(os.environ.get("MQPLAY_SEEDS", 4))))
def test_the_future_after_an_undo_is_the_future_without_the_step(tmp_path, seed):
    chance = random.Random(seed)
    with Play(tmp_path / "undoing", seed) as undoing, Play(tmp_path / "straight", seed) as straight:
        undoing.session.autosave = True
        for play in (undoing, straight):
            play(START.replace("--fail-rate 0.2", "") + "consumer add o1 -g ordered -t Orders --orderly --rate 1")
        for _ in range(12):
            undoing(chance.choice(["send Orders -n 9", "advance 3m", "namesrv restart ns1"]) + "\nundo")
            move, pause = chance.choice(QUICK_MOVES), chance.choice([0, 300, 4000, 25_000])
            for play in (undoing, straight):
                run(play, move)
                let_run(play, pause)
            assert in_any_order(undoing) == in_any_order(straight), move


def test_a_bug_report_is_short_and_reads_as_it_was_done(play):
    play("broker add broker-a defaultTopicQueueNums=4\nsend Warmup\nshow route Warmup\nwhy")
    let_run(play, 61_500)
    edit(play, b"Nums=4", b"Nums=16")
    play.refused("broker stop nobody")
    play("broker restart broker-a\nsend Orders\nexport report")
    assert (play.home / "saves" / "report.mqp").read_text().splitlines()[1:] == [
        "broker add broker-a defaultTopicQueueNums=4",
        "send Warmup",
        "advance 1m1s500ms",
        "conf set broker-a defaultTopicQueueNums=16",
        "advance 1ms",
        "broker restart broker-a",
        "send Orders",
    ]


def test_a_home_on_the_wall_clock_exports_from_the_command_line(tmp_path):
    with Play(tmp_path / "home") as play:
        play.quit()
        play.session = play.wait(Session.open(home := tmp_path / "wall", LISTENERS, seed=5, wall_clock=True))
        play(START + "advance 10s")
        wanted = outcome(play)
    script = mqplay("script", "--home", home).stdout
    assert "\nbegin --clock" in script
    assert replayed(script, tmp_path / "replay") == wanted


def test_edits_of_tables_and_edits_while_closed_are_replayed(play, tmp_path):
    play("broker add broker-a\nsend Orders\nbroker stop broker-a")
    topics = play.store() / "config" / "topics.json"
    topics.write_text(topics.read_text().replace('Nums":4', 'Nums":2'))
    play("broker start broker-a")
    play.quit()
    play.conf("broker-b").write_text("brokerName=broker-b\n")
    play.open()
    assert play.route("Orders") == {"broker-a": "r2 w2 p6"}
    assert replayed(play("export")["script"], tmp_path / "replay") == outcome(play)


def test_secrets_stay_out_of_the_timeline_and_the_script(play, tmp_path):
    play("""
        acl set alice-key --secret 'top secret!' --default-topic PUB
        broker add broker-a aclEnable=true
        producer add good accessKey=alice-key 'secretKey=top secret!'
        producer add bad accessKey=alice-key secretKey=wrong-guess
        send T --from good
        send T --from bad
    """)
    script = play("export")["script"]
    assert "top secret" not in script + str(play("timeline")) and "wrong-guess" not in script
    assert replayed(script, tmp_path / "replay") == outcome(play)
    assert play("undo\nsend T --from good")["statuses"] == {"SEND_OK": 1}


@pytest.mark.parametrize(
    "edit", ["Xq7first Xq7second", "first second", "'secretKey: Xq7first' 'secretKey: \"Xq7second\"  # new'"]
)
def test_a_secret_that_acl_replace_changes_stays_out_too(play, tmp_path, edit):
    play("acl set alice-key --secret Xq7first --default-topic SUB\nbroker add broker-a aclEnable=true")
    lines = play.cluster.acl.data.decode().splitlines()
    secret, grant = (next(n for n, line in enumerate(lines, 1) if word in line) for word in ("Xq7", "SUB"))
    play(f"""
        acl replace {secret} {edit}
        acl replace {grant} SUB PUB
        advance 6s
        producer add good accessKey=alice-key secretKey=Xq7second
        producer add bad accessKey=alice-key secretKey=Xq7first
        send T --from bad
    """)
    assert play("send T --from good")["statuses"] == {"SEND_OK": 1}
    script = play("export")["script"]
    assert not [part for part in ("Xq7", "first", "second") if part in script + str(play("timeline"))]
    assert f"acl replace {grant} SUB PUB" in script and replayed(script, tmp_path / "replay") == outcome(play)


def test_an_older_journal_has_its_acl_replace_masked():
    lines, stand_ins = ["acl set alice-key --secret Xq7first", "acl replace 3 Xq7first Xq7second"], StandIns()
    for line in lines:
        stand_ins.learn_command(line)
    assert list(map(stand_ins.command, lines)) == [
        "acl set alice-key --secret secret-1",
        "acl replace 3 secret-1 secret-2",
    ]


def test_a_secret_that_is_also_a_name_changes_only_where_it_is_a_secret(play, tmp_path):
    play("acl set alice-key --secret DefaultCluster\nbroker add a\ntopic create T -c DefaultCluster\nsend T")
    script = play("export")["script"]
    assert "--secret secret-1" in script and replayed(script, tmp_path / "replay") == outcome(play)


def test_undo_and_redo(play):
    play("broker add broker-a\nsend Orders -n 2\nconsumer add c1 -g billing -t Orders\nsend Orders -n 3")
    after = outcome(play)
    assert play("undo")["label"] == "send Orders -n 3"
    assert play.received("c1") == 2
    play("undo\nredo\nredo")
    assert outcome(play) == after
    play("undo\nsend Other")
    assert "nothing to redo" in play.refused("redo").message
    play("rewind 1")
    assert "nothing to undo" in play.refused("undo").message
    assert "no mark 3" in play.refused("rewind 3").message


def test_a_second_undo_does_not_claim_to_have_kept_anything(play):
    play("broker add broker-a\nsend A\nsend B\nundo")
    assert play("undo")["kept"] == "before-rewind-1"
    assert "is kept" not in play.text and "redo" in play.text


def test_undo_brings_back_segments_that_expired_since_the_home_was_opened(play):
    play("broker add broker-a mappedFileSizeCommitLog=4096 fileReservedTime=1\nsend Orders -n 60")
    play.reopen()
    before = outcome(play)
    play("advance 30h")
    assert outcome(play)["logs"] != before["logs"]
    play("undo")
    assert outcome(play) == before


def test_outside_clients_are_owned_up_to(play):
    play("broker add broker-a")
    play.session.listener(Timeline).journal.note_outsiders()
    play("send Orders")
    assert "# ⚠ Outside clients were connected" in play("export")["script"]
    assert play("undo") == {"mark": 2, "label": "send Orders", "kept": "before-rewind-1", "gaps": []}
    play("send Orders")
    shutil.rmtree(play.session.home.checkpoints)
    assert "You cannot rewind to mark" in play.refused("undo").message


def test_the_journal_is_bounded_and_survives_a_torn_line(play, monkeypatch):
    monkeypatch.setattr(journal, "MOST_ENTRIES", 5)
    play("broker add broker-a\n" + "send T\n" * 6)
    assert len(play("timeline")) == 2
    play("undo")
    assert len(outcome(play)["logs"]["broker-a"]) == 5
    monkeypatch.setattr(journal, "MOST_ENTRIES", 50)
    play.quit()
    path = play.home / journal.FILE_NAME
    path.write_bytes(path.read_bytes()[:-9])
    play.open()
    assert play("export")["gaps"] == ["unknown", "crash"]


def test_going_back_and_forth_keeps_one_state_until_the_clock_has_run(play):
    play("broker add broker-a\nproducer add p1 -t A\nsend A")
    assert [play("undo\nredo\nundo")["kept"], play("redo")["kept"]] == ["before-rewind-1", None]
    let_run(play, 70_000)
    later = outcome(play)
    assert play("undo")["kept"] == "before-rewind-2"
    play("redo")
    assert outcome(play) == later


def test_a_store_that_was_a_link_is_left_alone_with_a_word(play, tmp_path):
    play("broker add broker-a\nsend A\nsend B")
    play.quit()
    play.store().symlink_to(target := play.store().rename(tmp_path / "other-disk"))
    play.open()
    play("undo")
    assert str(target) in play.session.take_notices()[0] and (target / "commitlog").is_dir()

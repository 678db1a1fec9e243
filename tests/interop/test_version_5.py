"""Recall, topic attributes and resets: one story, and the same answers from mqplay and from the real 5.3.3."""

import time
from contextlib import closing

import pytest

from tests.interop.clients import BuiltIn
from tests.interop.pairing import Teller
from tests.interop.servers import KINDS_5, RocketMq5, free_port
from tests.outcomes import mqplay
from tests.support import Play


@pytest.mark.parametrize("kind", KINDS_5)
def test_recall_attributes_and_an_offline_reset(kind, tmp_path):
    with KINDS_5[kind](tmp_path / "servers") as servers, closing(BuiltIn(tmp_path / "c", servers.namesrv)) as ours:
        servers.add("broker-a", recallMessageEnable="true")
        t = Teller(ours, servers, ours, None)
        t.topic("T", 1, 1)
        for changes, refusal in (
            ("+message.type=FIFO", ""),
            ("+message.type=WRONG", "value is not in set"),
            ("+colour=red", "unsupported key: colour"),
            ("+queue.type=BatchCQ", "attempt to update an unchangeable attribute"),
            ("-message.type", ""),
            ("-message.type", "attempt to delete a nonexistent key"),
        ):
            error = t.attempt(f"mqadmin updateTopic -b @a -t T -r 1 -w 1 --attributes={changes}").get("error", "")
            assert bool(error) == bool(refusal) and refusal in str(error), changes
        t("send T\nconsumer add c1 -g g -t T")
        t.gets(c1=1)
        [handle] = t("send T --timer 8s")["recallHandles"]
        t(f"message recall {handle}\nsend T --timer 9s")
        t.gets(c1=2)
        assert "timestamp invalid" in str(t.attempt(f"message recall {handle}")["error"])
        t("consumer stop c1\nmqadmin resetOffsetByTime -g g -t T -s 0")
        assert "Diff Total: 2" in t("mqadmin consumerProgress -g g")["output"]


def test_the_real_one_boots_from_an_export_and_the_doctor_knows_it(tmp_path):
    port = free_port()
    with Play(tmp_path / "home") as play:
        play(f"""begin --rocketmq 5.3 --clock {int(time.time() - 120) * 1000}
            broker add broker-a listenPort={port} recallMessageEnable=true
            topic create T -b broker-a -r 1 -w 1 --type DELAY
            consumer add c1 -g g -t T
            send T --timer 2s --body came
            advance 20s
            consumer stop c1
            send T --timer 1m --body waits""")
    printed("export", tmp_path / "real", "--home", tmp_path / "home")
    with RocketMq5(tmp_path / "real") as real, closing(BuiltIn(tmp_path / "c", real.namesrv)) as ours:
        real.ports["broker-a"] = port
        real.start("broker-a")
        t = Teller(ours, real, ours, None)
        t.soon(lambda: bool(t.route("T")), True)
        t("consumer add c1 -g g -t T")
        t.gets(c1=1)  # the playground's clock was in the past, so the one that waited is overdue
        assert "the broker reports 5.3.3" in printed("doctor", "--namesrv", real.namesrv, "--interval", "0")
        printed("import", "--namesrv", real.namesrv, "--interval", "0", "--home", tmp_path / "live")
        real.stop("broker-a")
    assert "5.3.3, based on the system topics" in printed("import", tmp_path / "real", "--home", tmp_path / "files")
    for home in ("live", "files"):
        with Play(tmp_path / home) as play:
            broker = play("advance 5s") and play.session.snapshot().broker("broker-a")
            assert (broker.conf.profile.release, broker.topics["T"].message_type) == ("5.3.3", "DELAY")
            assert broker.queues["T"][0].max == 2


def printed(*words):
    done = mqplay(*words)
    assert not done.stderr, done.stderr
    return done.stdout

import shutil
import struct

import pytest

from engine.conf.document import ConfDocument
from engine.protocol.names import java_hash
from engine.protocol.record import decode
from playground import cli
from playground.text.problems import Problem
from tests.support import Play

SHOP = """broker add broker-a mappedFileSizeCommitLog=4096 playground.diskSize=1GiB maxHashSlotNum=7 maxIndexNum=1000
broker add broker-b brokerIP1=192.0.2.7 listenPort=10911 storePathRootDir=/data/mq haListenPort=10912
mqadmin updateTopic -b broker-a -t T -r 2 -w 2
consumer add c1 -g g -t T
send T -n 40 --key order-{n}
consumer stop c1
send T -n 6"""


@pytest.fixture
def exported(play, tmp_path):
    play(SHOP)
    play.quit()
    assert cli.run(["export", str(tmp_path / "out"), "--home", str(play.home)]) == 0
    return tmp_path / "out"


def test_the_confs_fit_one_machine_and_name_the_exported_stores(exported):
    a, b = (ConfDocument((exported / f"conf/broker-{name}.conf").read_bytes()).values for name in "ab")
    assert b["storePathRootDir"] == (exported / "store/broker-b").as_posix()
    assert (a["listenPort"], b["listenPort"], b["brokerIP1"]) == ("10911", "10921", "127.0.0.1")
    assert (a["mappedFileSizeCommitLog"], b["mappedFileSizeCommitLog"]) == ("4096", str(8 << 20))
    assert "playground.diskSize" not in a and "haListenPort" not in b
    assert {path.name for path in (exported / "store/broker-a").iterdir()} == {
        *("commitlog", "consumequeue", "config", "index", "checkpoint")
    }


def test_messages_and_offsets_are_intact(exported, tmp_path):
    shutil.copytree(exported, tmp_path / "again", ignore=shutil.ignore_patterns("index"))
    with Play(tmp_path / "again") as play:
        shown = play("show topic T")
        assert (shown["messages"], shown["lag"]) == (46, 6)


def test_rocketmqs_index_leads_to_a_key(exported):
    [index] = [path.read_bytes() for path in (exported / "store/broker-a/index").iterdir()]
    log = b"".join(path.read_bytes() for path in sorted((exported / "store/broker-a/commitlog").iterdir()))
    wanted, found = abs(java_hash("T#order-7")), []
    [entry] = struct.unpack_from(">i", index, 40 + wanted % 7 * 4)
    while entry:
        key_hash, position, _, entry = struct.unpack_from(">iqii", index, 40 + 7 * 4 + entry * 20)
        found += decode(log, position).keys if key_hash == wanted else []
    assert found == ["order-7"]


def test_nothing_is_written_over_and_no_home_is_made_up(exported, play, tmp_path):
    with pytest.raises(Problem, match="not an empty folder"):
        cli.run(["export", str(exported), "--home", str(play.home)])
    with pytest.raises(Problem, match="no broker to export"):
        cli.run(["export", str(tmp_path / "new"), "--home", str(tmp_path / "nowhere")])
    assert not (tmp_path / "nowhere").exists()

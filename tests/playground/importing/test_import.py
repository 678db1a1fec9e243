"""mqplay import."""

import json
import os
import shutil

import pytest

from engine.protocol import fastjson
from playground.importing import home as importing
from playground.text.problems import Problem
from tests.deployments import ACCOUNT, conf, findings, fingerprint, groups, mqplay, offsets, serious, topics, write
from tests.support import DATA, RECORDED_CONF, Play

GIB = 1 << 30


@pytest.fixture
def real(tmp_path):
    return tmp_path / "real"


@pytest.fixture
def home(tmp_path):
    return tmp_path / "copy"


def test_a_stale_template_is_reproduced_and_can_be_fixed(real, home, capsys):
    settings = {"autoCreateTopicEnable": "true", "defaultTopicQueueNums": 16, "brokerIP1": "192.0.2.7"}
    write(real, {"broker.conf": conf(**settings, storePathRootDir=real / "store")})
    before = fingerprint(write(real, {"store/config/topics.json": topics(TBW102=(4, 4, 7))}))
    _, out = mqplay(capsys, "import", real, "--home", home)
    for change in ("brokerIP1: 192.0.2.7 → 127.0.0.1", "192.0.2.1:9876 → 127.0.0.1:9876", "store → store/broker-a"):
        assert change in out
    with Play(home) as play:
        play("producer add p defaultTopicQueueNums=16\nsend Old --from p")
        play("fix stale_template\nproducer restart p\nsend New --from p")
        assert (play.route("Old"), play.route("New")) == ({"broker-a": "r4 w4 p6"}, {"broker-a": "r16 w16 p6"})
    assert fingerprint(real) == before


@pytest.mark.parametrize("with_conf", [True, False])
def test_a_whole_store_comes_with_its_messages_and_offsets(real, home, capsys, with_conf):
    shutil.copytree(DATA / "store", real / "store")
    before = fingerprint(write(real, {"broker.conf": RECORDED_CONF} if with_conf else {}))
    assert "86 messages" in mqplay(capsys, "import", real, "--home", home)[1]
    with Play(home) as play:
        assert play("show topic Orders -g billing")["lag"] == 1
        play("consumer add c -g fresh -t Orders\nadvance 1s")
        assert play.received("c") == 59
    assert fingerprint(real) == before


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_a_sparse_segment_of_the_real_default_size_stays_sparse(real, home, capsys):
    with Play(real / "made") as play:
        play(f"broker add broker-a mappedFileSizeCommitLog={GIB}\nsend T -n 5")
    write(real, {"broker.conf": "brokerName=broker-a\n"})
    mqplay(capsys, "import", real / "broker.conf", real / "made/store/broker-a", "--home", home)
    segment = (home / "store/broker-a/commitlog/00000000000000000000").stat()
    assert segment.st_size == GIB and segment.st_blocks * 512 < GIB // 8
    with Play(home) as play:
        assert play("show topic T")["messages"] == 5


def test_a_segment_size_that_the_conf_gets_wrong_is_reproduced(real, home, capsys):
    write(real, {"broker.conf": RECORDED_CONF.replace("mappedFileSizeCommitLog", "mapedFileSizeCommitLog")})
    mqplay(capsys, "import", real, DATA / "store", "--home", home)
    with Play(home) as play:
        assert play("show broker broker-a")["state"] == "failed"
        play("fix misread_line")
        assert play("show topic Orders")["messages"] == 59


def test_brokers_that_shared_a_host_still_do_and_others_do_not(real, home, capsys):
    here = {"brokerIP1": "192.0.2.7"}
    files = {"a.conf": conf("a", **here), "b.conf": conf("b", listenPort=10921, **here), "c.conf": conf("c")}
    files |= {"d.conf": conf("d", listenPort=10912, storePathRootDir="/d", **here), "e.conf": conf("e")}
    mqplay(capsys, "import", write(real, files), "--home", home)
    with Play(home) as play:
        failures = {broker.name: broker.failure and broker.failure.cause for broker in play.session.snapshot().brokers}
    assert failures == {"a": None, "b": "store_locked", "c": None, "d": "port", "e": None}


def test_a_pair_and_a_dledger_group_replicate(real, home, capsys):
    files = {"m.conf": conf(brokerRole="SYNC_MASTER"), "s.conf": conf(brokerRole="SLAVE", brokerId=1)}
    group = {"enableDLegerCommitLog": "true", "dLegerPeers": "n0-a:40911;n1-b:40911;n2-c:40911"}
    files |= {f"n{n}.conf": conf("raft", dLegerSelfId=f"n{n}", **group) for n in range(3)}
    mqplay(capsys, "import", write(real, files), "--home", home)
    with Play(home) as play:
        assert play("topic create T -c DefaultCluster -r 1 -w 1\nadvance 1m\nsend T -n 2")["statuses"] == {"SEND_OK": 2}
        assert [len(play(f"show replicas {name}")["inSync"]) for name in ("broker-a", "raft")] == [2, 3]
        assert not play.rules()


def test_mistakes_stay_on_their_lines_in_the_files_own_encoding(real, home, capsys):
    text = "# 名字\r\nbrokerName=broker-a\r\nbrokerIP2=${ip}\r\nnamesrvAddr=192.0.2.1:9876\r\nslaveReadEnable=true \r\n"
    write(real, {"broker.conf": text.encode("gbk")})
    lines = [finding["line"] for finding in findings(capsys, real)]
    mqplay(capsys, "import", real, "--home", home)
    assert (home / "conf/broker-a.conf").read_bytes() == text.replace("192.0.2.1", "127.0.0.1").encode("gbk")
    with Play(home) as play:
        assert [finding["line"] for finding in play("show findings")] == lines == [3, 5]


def test_tables_of_other_versions_load_and_keep_their_fields(real, home, capsys):
    table = json.loads(topics(T=(2, 2, 6))) | {"dataVersion": {"counter": 3, "timestatmp": 1, "stateVersion": 0}}
    table["topicConfigTable"]["T"]["attributes"] = {"message.type": "FIFO"}
    files = {"topics.json": json.dumps(table), "consumerOffset.json": offsets("T@g", 0, 0), "timercheck.json": "{}"}
    files["subscriptionGroup.json"] = groups("g", groupRetryPolicy={"type": "CUSTOMIZED"})
    mqplay(capsys, "import", write(real / "config", files), "--home", home)
    with Play(home) as play:
        [name] = play.cluster.hosts
        play(f"topic create T -c DefaultCluster -r 4 -w 4\nmqadmin updateSubGroup -b {name} -g h")
    saved = {path.name: fastjson.loads(path.read_bytes()) for path in (home / "store" / name / "config").glob("*.json")}
    topic = saved["topics.json"]["topicConfigTable"]["T"]
    assert (topic["readQueueNums"], topic["attributes"]) == (4, {"message.type": "FIFO"})
    assert saved["subscriptionGroup.json"]["subscriptionGroupTable"]["g"]["groupRetryPolicy"] == {"type": "CUSTOMIZED"}
    assert "timercheck.json" in saved


def test_a_truncated_table_falls_back_to_its_backup_and_says_so(real, home, capsys):
    write(real, {"broker.conf": conf(), "config/topics.json": topics(T=(2, 2, 6))[:-20]})
    with pytest.raises(Problem, match=r"nothing was imported.*topics\.json: line \d+"):
        mqplay(capsys, "import", real, "--home", home)
    assert not home.exists()
    write(real, {"config/topics.json.bak": topics(T=(1, 1, 6))})
    assert "topics.json.bak is used instead" in mqplay(capsys, "import", real, "--home", home)[1]
    with Play(home) as play:
        assert play.route("T") == {"broker-a": "r1 w1 p6"}


def test_the_acl_file_comes_along(real, home, capsys):
    write(real, {"broker.conf": conf(aclEnable="true"), "plain_acl.yml": ACCOUNT + "    admin: true\n"})
    mqplay(capsys, "import", real, "--home", home)
    with Play(home) as play:
        assert play("topic create T -c DefaultCluster\nsend T")["errors"]
        assert play("producer add p accessKey=shop-app secretKey=a-long-secret\nsend T --from p")["sent"]
        assert serious(play("show findings")) == []


def test_names_from_files_cannot_leave_the_home(real, home, capsys, tmp_path):
    write(real, {"broker.conf": conf("../../outside", storePathRootDir=tmp_path / "elsewhere")})
    mqplay(capsys, "import", real, "--home", home)
    with Play(home) as play:
        play("topic create T -c DefaultCluster\nsend T")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["copy", "real"]


def test_nothing_is_written_over_and_nothing_into_the_originals(real, home, capsys):
    shutil.copytree(DATA / "store", real)
    write(home, {"notes.txt": "mine"})
    for target, cause in ((home, "is not empty"), (real / "play", "never writes to the original")):
        with pytest.raises(Problem, match=cause):
            mqplay(capsys, "import", real, "--home", target)
    assert [path.name for path in home.iterdir()] == ["notes.txt"] and not (real / "play").exists()


def test_an_import_that_fails_half_way_leaves_nothing(home, capsys, monkeypatch):
    def full_disk(*_):
        raise OSError("No space left on device")

    monkeypatch.setattr(importing, "make_ready", full_disk)
    with pytest.raises(OSError, match="No space"):
        mqplay(capsys, "import", DATA / "store", "--home", home)
    assert not home.exists()


@pytest.mark.parametrize("name", ["ns1", "NS1", "mqadmin", "controller"])
def test_a_broker_may_have_a_name_that_the_playground_uses(real, home, capsys, name):
    write(real, {"broker.conf": f"brokerName={name}\n"})
    mqplay(capsys, "import", real, "--home", home)
    with Play(home) as play:
        assert [label.partition(":")[0] for label in play("send T")["sent"]] == [name]


@pytest.mark.parametrize("name", ["controller", "Controller"])
def test_a_broker_under_a_controller_may_have_the_controllers_name(real, home, capsys, name):
    write(real, {"broker.conf": f"brokerName={name}\nenableControllerMode=true\ncontrollerAddr=192.0.2.1:9878\n"})
    _, out = mqplay(capsys, "import", real, "--home", home, "--rocketmq", "5.3")
    with Play(home) as play:
        assert play(f"advance 10s\nshow replicas {name}")["master"] == f"{name}-2" and f"conf/{name}-2.conf" in out
        assert [label.partition(":")[0] for label in play("send T")["sent"]] == [name]

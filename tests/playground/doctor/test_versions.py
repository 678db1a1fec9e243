"""What the doctor says of a RocketMQ 5 conf."""

import pytest

from playground import cli
from playground.doctor.rules import examine
from playground.text import words
from tests.deployments import conf, findings, mqplay, serious, topics, write

FIVE = "begin --rocketmq 5.3"
TIERED = "messageStorePlugIn=org.apache.rocketmq.tieredstore.TieredMessageStore"


def titles(play):
    return [finding.explanation.title for finding in examine(play.session.snapshot())]


@pytest.mark.parametrize(
    "line",
    [
        TIERED,
        "storeType=defaultRocksDB",
        "inBrokerContainer=true",
        "authenticationEnabled=true",
        "enableCompaction=true",
    ],
)
def test_a_part_that_is_left_out_is_named_until_its_line_goes(play, line):
    play(f"{FIVE}\nbroker add b {line}")
    [title] = titles(play)
    assert title.startswith("b turns on")
    words.set_language("zh")
    assert "没有模拟" in titles(play)[0]
    play("fix left_out")
    assert not play.rules()


def test_so_is_a_topic_that_asks_for_compaction(play):
    play(f"{FIVE}\nbroker add a\nmqadmin updateTopic -b a -t T -a +cleanup.policy=COMPACTION")
    assert "left_out" in play.rules()


def test_an_upgrade_switches_plain_acl_off_and_is_told_so(play):
    play("acl set operator --secret a-long-secret --admin true\nbroker add a aclEnable=true\ntopic create T -b a")
    assert play("producer add p\nsend T --from p")["errors"]
    play("conf set a playground.rocketmq=5.3\nbroker restart a")
    assert not play("send T --from p")["errors"]
    assert any("blocks nobody" in title for title in titles(play))


@pytest.mark.parametrize(
    ("folder", "line", "flag", "said", "status"),
    [
        ("conf", "", [], "4.9.8, since nothing shows", 0),
        ("conf", "timerMaxDelaySec=60", [], "5.3.3, based on the keys", 0),
        ("conf", "timerMaxDelaySec=60", ["--rocketmq", "4.9"], "4.9.8, as --rocketmq says", 1),
        ("rocketmq-all-5.3.3-bin-release/conf", "aclEnable=true", [], "5.3.3, based on the folder", 1),
    ],
)
def test_the_doctor_says_which_version_it_judges_by(tmp_path, capsys, folder, line, flag, said, status):
    conf = tmp_path / folder / "broker.conf"
    conf.parent.mkdir(parents=True)
    conf.write_text(f"brokerName=a\nnamesrvAddr=192.0.2.1:9876\nbrokerIP1=192.0.2.2\n{line}\n")
    assert cli.run(["doctor", str(conf), *flag]) == status
    assert f"a: checked as RocketMQ {said}" in capsys.readouterr().out


def test_a_controller_shows_the_version_though_the_store_is_from_before_the_upgrade(tmp_path, capsys):
    settings = {"enableControllerMode": "true", "controllerAddr": "192.0.2.1:9878"}
    write(tmp_path, {"broker.conf": conf(**settings), "store/config/topics.json": topics(Orders=(4, 4, 6))})
    assert "RocketMQ 5.3.3, based on the keys" in mqplay(capsys, "doctor", tmp_path)[1]


@pytest.mark.parametrize(
    ("version", "port", "ha_port", "rules"),
    [
        ("4.9", 10921, 10912, ["misread_line"]),
        ("5.3", 10921, 10912, ["port_clash"]),
        ("5.3", 10921, 20000, []),
        ("5.3", 10921, 0, []),
        ("5.3", 10910, 20000, []),
        ("5.3", 10910, 0, ["port_clash"]),
    ],
)
def test_only_5_listens_at_ha_listen_port(tmp_path, capsys, version, port, ha_port, rules):
    second = conf("b", listenPort=port, haListenPort=ha_port, storePathRootDir="/b")
    found = findings(capsys, write(tmp_path, {"a.conf": conf(), "b.conf": second}), "--rocketmq", version)
    assert serious(found) == rules
    assert any("haListenPort=" in finding["fix"] for finding in found) == (ha_port == 10912)


def test_a_playground_does_not_say_that_5_ignores_ha_listen_port(play):
    play("broker add a playground.rocketmq=5.3")
    assert play("conf set a haListenPort=20000")["effects"] == {"haListenPort": "unmodelled"}
    assert "misread_line" not in play.rules()


def test_a_controller_gives_out_the_broker_id_whatever_the_role(tmp_path, capsys):
    write(tmp_path, {"a.conf": conf(enableControllerMode="true", controllerAddr="192.0.2.8:9878", brokerId=-1)})
    assert "misread_line" not in serious(findings(capsys, tmp_path))


def test_a_dropped_line_names_the_default_of_the_brokers_own_version(play):
    play("broker add a transactionCheckInterval=5s\nbroker add b transactionCheckInterval=5s playground.rocketmq=5.3")
    dropped = [finding["message"] for finding in play("show findings") if finding["rule"] == "misread_line"]
    assert [message.rpartition(" ")[2] for message in dropped] == ["60000", "30000"]


def test_a_slave_that_a_fix_adds_has_its_masters_version(play):
    play("broker add a playground.rocketmq=5.3 brokerRole=SYNC_MASTER inSyncReplicas=2\nfix lone_sync_master")
    assert [broker.conf.profile.version for broker in play.session.snapshot().brokers] == ["5.3", "5.3"]

"""A home has a version, a broker may have its own, and each reads its conf in its own way."""

import json

import pytest

from engine.protocol import fastjson
from engine.protocol.codes import Version
from playground import cli
from playground.cli.sessions import LISTENERS
from playground.session.session import Session

FIVE = "begin --rocketmq 5.3\n"


def test_each_version_has_its_own_keys_and_defaults(play):
    play("broker add old\nbroker add new playground.rocketmq=5.3")
    old, new = play("show conf old"), play("show conf new")
    assert (old["transactionCheckInterval"], new["transactionCheckInterval"]) == ("60000", "30000")
    assert "timerWheelEnable" in new.keys() - old.keys() and "filterServerNums" in old.keys() - new.keys()


def test_a_key_of_the_other_version_is_a_misread(play):
    play("broker add old timerMaxDelaySec=5\nbroker add new playground.rocketmq=5.3 timerMaxDelaySec=5 maxDelayTime=1")
    misreads = {b.name: [(m.key, m.cause) for m in b.conf.misreads] for b in play.session.snapshot().brokers}
    assert misreads == {"old": [("timerMaxDelaySec", "v5")], "new": [("maxDelayTime", "v4")]}


def test_5_trims_text_but_not_a_switch(play):
    play(FIVE + "broker add a 'flushDiskType=SYNC_FLUSH ' 'enablePropertyFilter=true '")
    assert [play("show conf a")[key] for key in ("flushDiskType", "enablePropertyFilter")] == ["SYNC_FLUSH", "false"]
    assert [finding["key"] for finding in play("show findings")] == ["enablePropertyFilter"]


def test_an_upgrade_takes_a_restart_and_keeps_the_store(play):
    play("broker add a\ntopic create T -b a\nsend T -n 3\nconf set a playground.rocketmq=5.3")
    assert play.rules() == ["needs_restart"] and play("show conf a")["playground.rocketmq"] == "4.9"
    play("fix\nconsumer add c -g g -t T consumeFromWhere=CONSUME_FROM_FIRST_OFFSET")
    assert play("show conf a")["playground.rocketmq"] == "5.3" and play.received("c") == 3


def test_a_home_remembers_its_version_through_a_reopening_an_undo_and_a_script(play):
    play("broker add a")
    play.quit()
    play.session = play.wait(Session.open(play.home, LISTENERS, rocketmq=Version.V5_3))
    play.reopen()
    play("topic create T -b a\nundo")
    assert play("show conf a")["playground.rocketmq"] == "5.3"
    play("load starter")
    assert play("show conf broker-a")["playground.rocketmq"] == "5.3"


def test_compare_runs_one_script_on_both(tmp_path, capsys):
    (script := tmp_path / "script").write_text("broker add a\nshow conf a\n")
    assert cli.run(["compare", str(script), "--vs", "5.3", "--json"]) == 0
    outcomes = json.loads(capsys.readouterr().out)["steps"][1]["outcomes"]
    assert [side["transactionCheckInterval"] for side in outcomes] == ["60000", "30000"]


def test_a_sync_master_of_5_waits_only_for_the_copies_that_it_is_told_to(play):
    def statuses():
        return play("send T --from p")["statuses"]

    play(f"{FIVE}broker add a brokerRole=SYNC_MASTER\ntopic create T -b a\nproducer add p sendMsgTimeout=9000")
    assert statuses() == {"SEND_OK": 1}
    play("conf set a inSyncReplicas=2")
    assert statuses() == {"FLUSH_SLAVE_TIMEOUT": 1}
    play("broker add s1 brokerName=a brokerId=1 brokerRole=SLAVE\nadvance 1s")
    assert statuses() == {"SEND_OK": 1}
    play("conf set a inSyncReplicas=3")
    assert statuses() == {"FLUSH_SLAVE_TIMEOUT": 1}
    play("broker add s2 brokerName=a brokerId=2 brokerRole=SLAVE\nadvance 1s")
    assert statuses() == {"SEND_OK": 1}


def test_any_clean_stop_of_5_saves_a_poisoned_template(play):
    play(f"{FIVE}broker add a\nadvance 2m\nconf set a autoCreateTopicEnable=false\nsend T")
    play("conf set a autoCreateTopicEnable=true\nbroker restart a")
    assert "poisoned_template" in play.rules()


@pytest.mark.parametrize(("begin", "is_routed"), [("", False), (FIVE, True)])
def test_only_a_name_server_of_5_takes_topics_from_a_slave(play, begin, is_routed):
    play(f"{begin}cluster add --masters 1 --slaves 1\ntopic create T -c DefaultCluster\nadvance 65s")
    play("broker kill broker-a\nnamesrv restart ns1\nadvance 40s")
    assert bool(play.session.snapshot().route("T")) == is_routed


def test_deleting_a_topic_of_5_deletes_its_pop_retry_topics(play):
    def topics():
        return play.session.snapshot().broker("a").topics

    play(f"{FIVE}broker add a\nproxy add px\ntopic create T -b a --type NORMAL")
    play("consumer add c -g g -t T --proxy px --rate 0\nsend T\nadvance 70s\nconsumer stop c")
    assert "%RETRY%g_T" in topics()
    play("mqadmin deleteTopic -c DefaultCluster -t T")
    assert "%RETRY%g_T" not in topics()


def test_only_5_writes_its_fields_into_the_tables(play):
    def group():
        play("mqadmin updateSubGroup -b a -g g")
        return fastjson.loads((play.session.home.path / "store/a/config/subscriptionGroup.json").read_bytes())

    play("broker add a")
    assert "forbiddenTable" not in group() and "groupSysFlag" not in group()["subscriptionGroupTable"]["g"]
    play("conf set a playground.rocketmq=5.3\nbroker restart a")
    assert (group()["forbiddenTable"], group()["subscriptionGroupTable"]["g"]["consumeTimeoutMinute"]) == ({}, 15)


def test_a_slave_of_5_copies_the_tables_once_a_minute(play):
    def has_topic_after(span):
        play(f"advance {span}")
        return "T" in play.session.snapshot().broker("broker-a-s").topics

    play(f"{FIVE}cluster add --masters 1 --slaves 1\ntopic create T -c DefaultCluster")
    assert [has_topic_after("55s"), has_topic_after("10s")] == [False, True]


def test_a_slave_of_5_serves_no_reads_until_it_is_told_to(play):
    play(f"{FIVE}cluster add --masters 1 --slaves 1\ntopic create T -c DefaultCluster\nsend T\nadvance 65s")
    play("broker kill broker-a\nconsumer add c -g g -t T\nadvance 10s")
    assert play.received("c") == 0
    assert any("serves no reads" in finding["message"] for finding in play("show findings"))
    refusal = [event for event in play("show events") if event["type"] == "PullFailed"][-1]
    assert "refuses every pull" in str(play(f"why {refusal['number']}")["causes"])
    play("conf set broker-a-s slaveReadEnable=true\nadvance 5s")
    assert play.received("c") == 1

"""The proxy as a node, with built-in producers going through it."""

import pytest

from engine.events.proxy import ProxyRefused
from engine.events.sending import SendFailed
from engine.protocol.messaging import FaultCause
from tests.outcomes import outcome

BROKER = "broker add broker-a playground.rocketmq=5.3\n"
UNTYPED = BROKER + "proxy add px enableTopicMessageTypeCheck=false\nproducer add p --proxy px\n"
READY = UNTYPED + "topic create T -b broker-a -r 4 -w 4\n"


def file_of(play):
    return play.home / "conf" / "rmq-proxy.json"


def test_a_proxy_does_not_start_without_a_broker_of_its_cluster(play):
    message = play.refused("proxy add px").message
    assert "create system broadcast topic DefaultHeartBeatSyncerTopic failed on cluster DefaultCluster" in message
    play("broker add broker-a brokerClusterName=Shop")
    play.refused("proxy start px")
    assert play("why px")["fixes"][0]["commands"] == ["proxy set rocketMQClusterName=Shop", "proxy start px"]
    play("fix")
    assert play("show cluster")["px"] == {"kind": "proxy", "state": "running", "address": "127.0.0.1:8081"}
    assert play.rules() == []


def test_the_proxy_chooses_the_queue(play):
    play(READY + "producer add q --proxy px")
    assert set(play("send T -n 8 --from p")["sent"].values()) == {2}
    turns = [next(iter(play(f"send T --from {name}")["sent"])) for name in "pqpq"]
    assert len(set(turns)) == 4
    assert len(play("send T -n 8 --from p --sharding-key order-1")["sent"]) == 1
    assert list(play("send T -n 3 --batch --from p")["sent"].values()) == [3]
    assert "cannot use --queue" in str(play.refused("send T --from p --queue broker-a:0"))


def test_nothing_is_auto_created_and_the_first_fix_works(play):
    assert play.codes(UNTYPED + "send New --from p") == [40402]
    assert "never does that" in str(play("why")["causes"])
    play("fix")
    assert "✓" in play.text
    assert play.codes("send New --from p") == []


def test_that_a_topic_is_missing_is_cached_too(play):
    play(UNTYPED + "send New --from p\ntopic create New -b broker-a\nadvance 19s")
    assert play.codes("send New --from p") == [40402]
    assert "cache" in str(play("why")["causes"])
    assert play.codes("advance 2s\nsend New --from p -n 2") == [40402]


@pytest.mark.parametrize(
    ("options", "code", "key"),
    [
        ("--size 5MiB", 41301, "maxMessageSize"),
        ("--sharding-key " + "g" * 64, 40006, "maxMessageGroupSize"),
        ("--property a=" + "x" * 16384, 43101, "maxUserPropertySize"),
        (" ".join(f"--property a{n}=1" for n in range(129)), 43101, "userPropertyMaxNum"),
        ("--property TIMER_DELAY_SEC=90000", 40012, "maxDelayTimeMills"),
    ],
    ids=lambda value: str(value)[:14],
)
def test_a_limit_is_named_and_its_fix_works(play, options, code, key):
    assert play.codes(READY + f"send T --from p {options}") == [code]
    assert play.events(SendFailed)[-1].fault.key == key
    play("why\nfix")
    assert play.codes(f"send T --from p {options}") == []


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("T --size 0", 41302),
        ("T --tag a|b", 40004),
        ("T --property REAL_TOPIC=x", 40007),
        ("a.b", 40002),
        ("TBW102", 40002),
    ],
)
def test_a_bad_message_is_refused(play, line, code):
    assert play.codes(READY + f"send {line} --from p") == [code]
    assert play("why")["causes"]


@pytest.mark.parametrize(
    "fault",
    [
        "proxy stop px",
        "proxy kill px",
        "proxy freeze px",
        "link cut p px",
        "link cut px broker-a",
        "broker freeze broker-a",
    ],
)
def test_a_fault_on_the_way_is_explained_and_its_first_fix_works(play, fault):
    assert play.codes(READY + f"send T --from p\n{fault}\nsend T --from p")
    play("why p\nfix")
    assert "✓" in play.text
    assert play.codes("send T --from p") == []


def test_what_a_slave_did_not_confirm_is_stored_three_times(play):
    play(READY + "conf set broker-a brokerRole=SYNC_MASTER inSyncReplicas=2 slaveTimeout=500")
    assert play.codes("broker restart broker-a\nsend T --from p --key once") == [50402]
    assert play("message find -t T --key once")["total"] == 3


def test_a_4_9_broker_cannot_tell_a_topics_type(play):
    play("broker add broker-a\nproxy add px\nproducer add p --proxy px\ntopic create T -b broker-a")
    assert play.codes("send T --from p") == [40014]
    assert "4.9 has no topic types" in str(play("why")["causes"])


def test_a_commit_after_30_s_is_refused(play):
    play(READY + "send T --from p --transaction commit --takes 29s\nsend T --from p --transaction commit --takes 31s")
    assert [event.fault.cause for event in play.events(ProxyRefused)] == [FaultCause.NO_TRANSACTION]
    assert play("message find -t T")["total"] == 1


def test_the_file_is_reloaded_and_linted(play):
    play(READY)
    file_of(play).write_text(
        '{\n "max_message_size": "10", // small\n "grpcServerPort": 9000,\n "maxMesageGroupSize": 5,\n'
        ' "brokerIP1": "x",\n "authenticationEnabled": true,\n "enableTopicMessageTypeCheck": false\n}'
    )
    play.reload()
    assert play.codes("send T --from p --size 11") == [41301]
    found = {(finding["rule"], finding["line"]) for finding in play("show findings")}
    assert found == {("proxy_needs_restart", 3), *(("proxy_misread", line) for line in (4, 5, 6))}
    play("proxy restart px\nproxy set maxMessageSize=11")
    assert play("show proxy px")["address"] == "127.0.0.1:9000"
    assert '"max_message_size": 11, // small' in file_of(play).read_text()
    assert play.codes("send T --from p --size 11") == []


@pytest.mark.parametrize("text", ['{"maxMessageSize": "4M"}', "[]", "{", ""])
def test_a_damaged_file_stops_only_a_start(play, text):
    play(READY)
    file_of(play).write_text(text)
    play.reload()
    assert play.codes("send T --from p") == []
    play.refused("proxy restart px")
    play("why proxy_start_failed\nfix")
    assert play.codes("send T --from p") == []


@pytest.mark.parametrize("text", ["{", '{"grpcServerPort": 0}', '{"rocketMQClusterName": "Nope"}'])
def test_one_that_failed_to_start_tries_again_when_its_file_is_mended(play, text):
    play(READY + "proxy add off\nproxy stop off")
    good = file_of(play).read_text()
    file_of(play).write_text(text)
    play.refused("proxy restart px")
    file_of(play).write_text(good)
    play.reload()
    play("advance 1s")
    assert [play(f"show proxy {name}")["state"] for name in ("px", "off")] == ["running", "stopped"]
    assert play.codes("send T --from p") == []


@pytest.mark.parametrize(
    "fault", ["advance 1s", "proxy freeze px", "link delay px broker-a 900ms", "link delay p px 1s"]
)
def test_a_save_goes_on_from_the_same_moment(play, fault):
    play(
        READY
        + f"producer set p -t T --rate 2\nadvance 3s\n{fault}\nadvance 700ms\nproxy set grpcServerPort=9000\nsave s"
    )
    rest = "link heal\nproxy thaw px\nadvance 40s\nshow proxy px"
    first = play(rest), outcome(play)
    play("load s")
    assert (play(rest), outcome(play)) == first


def test_undo_takes_a_proxy_and_its_file_away_and_a_home_keeps_them(play):
    play.session.autosave = True
    play(BROKER + "proxy add px\nundo")
    assert "px" not in play("show cluster") and not file_of(play).exists()
    play("redo")
    play.reopen()
    assert play("show proxy px")["state"] == "running"


def test_a_journey_includes_the_proxy(play):
    (sent,) = play(READY + "send T --from p")["ids"]
    assert [step["kind"] for step in play(f"message trace {sent}")["steps"]][:3] == ["sent", "proxy", "stored"]

"""A transactional message with a delay or a timer is accepted, and never delivered."""

import pytest
from msgspec.structs import replace

from engine.protocol.command import Command
from tests.wire import send, served

READY = "broker add a\ntopic create T -b a -r 1 -w 1\nconsumer add c -g g -t T"
HALF, GIVEN_UP = "RMQ_SYS_TRANS_HALF_TOPIC", "TRANS_CHECK_MAX_TIME_TOPIC"


def begin(play, version="5.3"):
    play(f"begin --rocketmq {version}\n{READY}")


def stored(play, topic):
    return play.cluster.hosts["a"].store.bounds(topic, 0)[1]


@pytest.mark.parametrize("decision", ["commit", "rollback", "unknown"])
def test_one_with_a_timer_goes_round_the_checks_until_the_broker_gives_up(play, decision):
    begin(play)
    assert play(f"send T --timer 8s --transaction {decision} --on-check commit")["statuses"] == {"SEND_OK": 1}
    assert "no consumer will get it" in play.text and "recall" not in play.text
    play("advance 30m")
    assert play.received("c") == stored(play, "T") == 0
    assert stored(play, GIVEN_UP) == (decision != "rollback")
    assert play("show broker a")["undecided"] == 0
    assert "overwrote REAL_TOPIC" in play.causes("why T")


def test_the_trace_says_why_it_never_came(play):
    begin(play)
    [sent] = play("send T --timer 8s --transaction commit")["ids"]
    play(f"advance 10s\nmessage trace {sent}")
    assert "never be delivered" in play.text.splitlines()[-1]


def test_its_decision_ends_another_half_that_has_the_same_offset(play):
    begin(play)
    play("send T --transaction unknown --on-check commit\nsend T --timer 1h --transaction rollback\nadvance 5m")
    assert play.received("c") == 0 and play("show broker a")["undecided"] == 0


def test_a_timer_is_checked_with_the_half_and_one_in_the_past_does_no_harm(play):
    begin(play)
    assert [error["code"] for error in play("send T --timer 4d --transaction commit")["errors"]] == [13]
    play("send T --property TIMER_DELIVER_MS=5 --transaction commit\nadvance 1s")
    assert play.received("c") == 1


def test_4_9_ignores_the_timer_and_says_so(play):
    begin(play, "4.9")
    play("send T --timer 1h --transaction commit")
    assert "then committed" in play.text and "⚠" in play.text
    assert play("advance 1s") and play.received("c") == 1


@pytest.mark.parametrize("version", ["4.9", "5.3"])
def test_one_with_a_delay_level_is_dropped_when_it_is_due(play, version):
    begin(play, version)
    play("send T --delay 1 --property TRAN_MSG=true --property PGROUP=p\nadvance 30m")
    assert stored(play, "SCHEDULE_TOPIC_XXXX") == 1
    assert stored(play, HALF) == stored(play, "T") == play("show broker a")["delayed"] == 0
    assert "overwrote REAL_TOPIC" in play.causes("why T")


@pytest.mark.parametrize(("version", "retries"), [("4.9", 0), ("5.3", 1)])
async def test_only_5_3_knows_an_old_clients_retry_of_a_committed_message(tmp_path, version, retries):
    script = f"broker add broker-a playground.rocketmq={version}\ntopic create T -b broker-a\nconsumer add c -g g -t T"
    async with served(tmp_path, script) as live:
        request = send("%RETRY%g", properties="TRAN_MSG\x01true\x02DELAY\x011")
        retry = Command(request.code, replace(request.header, reconsume_times=1), request.body)
        assert (await (await live.peer()).ask(retry)).code == 0
        await live("advance 5s")
        assert (await live("show group g"))["retries"] == retries

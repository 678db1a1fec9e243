"""POP on a 5.3 broker, with built-in consumers that receive through a proxy."""

import pytest

from engine.events.consuming import MessageConsumed
from engine.events.pop import FifoQueueBlocked, MessagesReturned
from playground.text.problems import Problem
from tests.outcomes import outcome
from tests.support import Play

CLUSTER = "broker add broker-a playground.rocketmq=5.3\nproxy add px enableTopicMessageTypeCheck=false\n"
READY = CLUSTER + "topic create T -b broker-a -r 4 -w 4\n"
FIFO = CLUSTER + "topic create T -b broker-a -r 1 -w 1\nmqadmin updateSubGroup -b broker-a -g g -o true -r 2\n"
HUNG = "consumer add hung -g g -t T --proxy px --hang-key bad\nadvance 1s\nsend T --key bad\nadvance 1s\n"


def received(play):
    return {consumer.name: consumer.received for consumer in play.session.snapshot().consumers}


def attempts(play):
    events = (entry.event for entry in play.cluster.events.traffic)
    return [(event.consumer, event.reconsume_times) for event in events if isinstance(event, MessageConsumed)]


def stored(play, topic):
    return sum(queue.max for queue in play.cluster.hosts["broker-a"].store.queues.get(topic, {}).values())


def test_two_members_share_one_queue(play):
    play(CLUSTER + "topic create T -b broker-a -r 1 -w 1")
    play("consumer add c1 -g g -t T --proxy px\nconsumer add c2 -g g -t T --proxy px\nadvance 1s")
    play("send T\nadvance 1s\n" * 6 + "advance 5m")
    assert received(play) == {"c1": 3, "c2": 3}
    assert stored(play, "%RETRY%g_T") == 0


def test_a_filter_passes_over_other_tags(play):
    play(READY + "send T -n 8 --tag a\nsend T -n 3 --tag b\nconsumer add c -g g -t T --proxy px --tags b\nadvance 1m")
    assert received(play) == {"c": 3}


def test_a_failing_message_is_retried_and_then_dead(play):
    play(READY + "mqadmin updateSubGroup -b broker-a -g g -r 2\nconsumer add c -g g -t T --proxy px --fail-rate 1")
    play("send T\nadvance 5m")
    assert attempts(play) == [("c", 0), ("c", 1), ("c", 2)]
    assert (stored(play, "%RETRY%g_T"), stored(play, "%DLQ%g")) == (3, 1)


@pytest.mark.parametrize("between", ["", "broker restart broker-a", "send Other\nundo", "save s\nadvance 3m\nload s"])
def test_what_is_not_acknowledged_comes_back_once(play, between):
    play.session.autosave = True
    play(READY + HUNG + "consumer freeze hung\n" + between)
    play("advance 55s")
    assert stored(play, "%RETRY%g_T") == 0
    play("advance 10s\nbroker restart broker-a\nadvance 5s")
    assert stored(play, "%RETRY%g_T") == 1


def test_a_fifo_queue_waits_for_its_message(play):
    play(FIFO + HUNG + "consumer freeze hung\nconsumer add c -g g -t T --proxy px\nsend T -n 2\nadvance 10s")
    play("broker restart broker-a\nadvance 40s")
    assert received(play)["c"] == 0
    play("advance 20s")
    assert attempts(play) == [("c", 1), ("c", 0), ("c", 0)]
    assert stored(play, "%RETRY%g_T") == 0


@pytest.mark.parametrize("start", [READY, FIFO], ids=["plain", "fifo"])
def test_a_jump_gives_what_ticking_does(tmp_path, start):
    ends = []
    for name, wait in (("jump", "advance 40m"), ("tick", "advance 100s\n" * 24)):
        with Play(tmp_path / name) as play:
            play(start + "consumer add c -g g -t T --proxy px --fail-rate 1\nsend T -n 2\n" + wait)
            ends.append(outcome(play))
    assert ends[0] == ends[1]


def test_only_rocketmq_5_has_fifo_groups_and_retry_policies(play):
    policy = '{"customizedRetryPolicy":{"next":[1000]},"type":"CUSTOMIZED"}'
    play(CLUSTER + "broker add old")
    assert "Only RocketMQ 5" in play.refused("mqadmin updateSubGroup -b old -g g -o true").message
    with pytest.raises(Problem, match="not a retry policy"):
        play("mqadmin updateSubGroup -b broker-a -g g -p '[1]'")
    output = play(f"mqadmin updateSubGroup -b broker-a -g g -o true -p '{policy}'")["output"]
    assert f"consumeMessageOrderly=true, groupRetryPolicy={policy}" in output
    play("broker restart broker-a\nmqadmin updateSubGroup -b broker-a -g g\nbroker restart broker-a")
    group = play.session.snapshot().broker("broker-a").groups["g"]
    assert (group.consume_message_orderly, group.group_retry_policy) == (None, None)


def test_what_is_in_flight_is_no_lag_but_is_still_missing(play):
    play(READY + HUNG + "advance 9s")
    topic = play("show topic T")
    assert (topic["lag"], topic["inFlight"], topic["returned"]) == (0, 1, 0)
    assert [(row["inFlight"], row["visibleIn"]) for row in topic["queues"].values() if row["max"]] == [
        ({"hung": 1}, 50_000)
    ]
    play("message trace bad")
    assert "hung of g has received it" in play.text
    play("advance 53s")
    assert (play("show topic T")["returned"], play("show delivery T")["groups"]["g"]["missing"]) == (1, 1)
    assert [(e.holder, e.cause, e.attempt) for e in play.events(MessagesReturned)] == [("hung", "ran_out", 2)]


@pytest.mark.parametrize(("new_name", "count"), [("false", 0), ("true", 1)])
def test_a_return_wakes_a_held_pop_only_under_the_new_topic_name(play, new_name, count):
    play(READY + f"conf set broker-a enableRetryTopicV2={new_name}\n" + HUNG)
    play("consumer freeze hung\nadvance 10s\nconsumer add c -g g -t T --proxy px\nadvance 52s")
    assert received(play)["c"] == count
    play("advance 20s")
    assert attempts(play) == [("c", 1)]
    assert play("show group g")["retries"] == 1


def test_a_duplicate_is_traced_to_the_invisible_time(play):
    play(READY + "consumer add c -g g -t T --proxy px --rate 1\nsend T -n 70\nadvance 5m")
    counts = play("show delivery T")["groups"]["g"]
    assert (counts["handled"], counts["missing"], counts["duplicates"]) == (70, 0, 11)
    assert "not acknowledged within its invisible time" in str(play("why")["causes"])


def test_a_blocked_fifo_queue_is_told_once_and_explained(play):
    play(FIFO + HUNG + "send T -n 3\nadvance 50s")
    assert [(e.holder, e.offset, e.behind) for e in play.events(FifoQueueBlocked)] == [("hung", 0, 3)]
    number = play("show delivery T")["outcomes"][0]["event"]
    assert "does not return" in str(play(f"why {number}")["causes"])


def test_a_new_group_starts_at_the_last_message_of_an_old_queue(play):
    play(FIFO + "conf set broker-a initPopOffsetByCheckMsgInMem=false\nsend T -n 5")
    play("consumer add c -g g -t T --proxy px\nadvance 5s")
    assert (received(play)["c"], play("show delivery T")["groups"]["g"]["skipped"]) == (1, 4)


def test_what_is_in_flight_follows_a_failover(play):
    play("begin --rocketmq 5.3\ncluster add --dledger\nadvance 40s\nproxy add px")
    play("topic create T -c DefaultCluster --type NORMAL\nadvance 30s\n" + HUNG + "consumer freeze hung")
    play(f"broker kill {play('show replicas broker-a')['master']}\nconsumer add c -g g -t T --proxy px\nadvance 3m")
    assert ("c", 1) in attempts(play)


def test_the_fix_for_disorder_makes_the_group_fifo_and_keeps_its_retry_policy(play):
    policy = '{"customizedRetryPolicy":{"next":[1000]},"type":"CUSTOMIZED"}'
    play(READY + f"mqadmin updateSubGroup -b broker-a -g g -p '{policy}'")
    play("consumer add c -g g -t T --proxy px --fail-rate 0.3\nsend T -n 20 --sharding-key k\nadvance 5m")
    play(f"why {play('show delivery T')['outcomes'][0]['event']}\nfix")
    group = play.session.snapshot().broker("broker-a").groups["g"]
    assert (group.consume_message_orderly, group.group_retry_policy.customized_retry_policy.next) == (True, (1000,))


def found(play):
    return [(finding["rule"], finding["severity"]) for finding in play("show findings")]


def test_the_doctor_finds_a_hung_member_though_there_is_no_lag(play):
    play(READY + "consumer add c1 -g g -t T --proxy px --rate 0\nsend T -n 40\nadvance 3m")
    assert play("show topic T")["lag"] == 0
    assert found(play) == [("hung_popper", "error")]
    assert play("show groups")["g"]["state"] == "stuck"
    play("consumer add c2 -g g -t T --proxy px\nadvance 2m")
    assert found(play) == [("hung_popper", "warning")]
    assert play("show groups")["g"]["state"] == "failing"
    play("fix hung_popper\nadvance 2m")
    assert found(play) == []


@pytest.mark.parametrize("cluster", [READY, FIFO.replace("-r 2", "-r 16")], ids=["normal", "fifo"])
def test_the_doctor_finds_a_message_that_keeps_coming_back(play, cluster):
    play(cluster + "consumer add c -g g -t T --proxy px --fail-key bad\nsend T --key bad\nadvance 1s")
    assert found(play) == []
    play("advance 5m")
    assert [rule for rule, _ in found(play)] == ["unacknowledged"]
    play("fix unacknowledged\nadvance 10m")
    assert (found(play), play("show delivery T")["groups"]["g"]["handled"]) == ([], 1)


@pytest.mark.parametrize(
    "blow",
    [
        "mqadmin deleteTopic -c DefaultCluster -t T",
        "broker powercut broker-a\nbroker start broker-a",
        "conf set broker-a playground.diskSize=64k\nsend Filler -n 20 --size 3KiB",
    ],
)
def test_messages_that_are_destroyed_in_flight_count_as_lost(play, blow):
    play(READY + "conf set broker-a mappedFileSizeCommitLog=16384\nbroker restart broker-a\nadvance 2m")
    play("consumer add c -g g -t T --proxy px --rate 0\nadvance 2s\nsend T -n 3")
    assert play("show topic T")["inFlight"] == 3
    play(f"{blow}\nadvance 3m")
    assert play("show delivery T")["groups"]["g"]["lost"] == 3

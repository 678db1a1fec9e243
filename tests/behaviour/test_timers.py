"""RocketMQ 5's timer messages, recall and topic attributes."""

import pytest

from engine.events.timers import TimerOverridden

READY = """
    begin --rocketmq 5.3
    broker add a recallMessageEnable=true
    topic create T -b a -r 1 -w 1
    consumer add c -g g -t T
"""


@pytest.fixture
def five(play):
    play(READY)
    return play


def received_after(play, *spans):
    return [play(f"advance {span}") and play.received("c") for span in spans]


@pytest.mark.parametrize("option", ["--timer 3s", "--property TIMER_DELAY_SEC=3"])
def test_it_comes_at_the_first_step_that_is_not_before_its_time(five, option):
    assert five(f"send T {option}")["recallHandles"]
    assert five.session.snapshot().broker("a").store.waiting == {"T": {0: (1, 0)}}
    assert received_after(five, "3s", "1s") == [0, 1]


def test_timers_come_in_the_order_of_their_times(five):
    five("send T --timer 1h --key late\nsend T --timer 10s --key soon\nadvance 2h")
    assert sorted((m["offset"], *m["keys"]) for m in five("message find -t T")["messages"]) == [
        (0, "soon"),
        (1, "late"),
    ]
    assert [step["kind"] for step in five("message trace late")["steps"]][1:3] == ["timer", "stored"]


def test_four_days_are_refused_and_the_past_is_now(five):
    assert five.codes("send T --timer 4d") == [13] and "timerMaxDelaySec" in five.causes()
    assert "maxMessageSize" not in five.text
    five("send T --property TIMER_DELIVER_MS=1735725600")
    assert five.received("c") == 1 and "1970" in five.causes()


def test_a_delay_level_overrides_a_timer(five):
    five("send T --timer 1h --delay 1")
    assert "overrides" in five.causes() and received_after(five, "2s", "2h") == [1, 1]


def test_a_far_timer_is_stored_again_and_so_outlives_its_segment(five):
    five("send T --timer 71h")
    assert received_after(five, "70h59m", "2m") == [0, 1]
    assert five("message find -t T")["messages"][0]["properties"]["TIMER_ROLL_TIMES"] == "1"


@pytest.mark.parametrize("between", ["broker restart a", "broker kill a\nbroker start a", "topic create U -b a\nundo"])
def test_each_comes_once_whatever_happens_between(five, between):
    five(f"send T --timer 1h\nsend T --timer 5s\nadvance 1m\n{between}")
    assert received_after(five, "1m", "1h") == [1, 2] and five("show topic T")["messages"] == 2


def test_a_recall_cancels_only_its_own_message_and_only_in_time(five):
    first, second = five("send T --timer 1m -n 2 --key k{n}")["recallHandles"]
    five(f"message recall {first}\nbroker restart a")
    assert five("show broker a")["delayed"] == 1
    assert received_after(five, "2m") == [1]
    assert five.refused(f"message recall {second}").code == 604
    five("send T --timer 1m --key by-key\nmessage recall by-key")
    assert received_after(five, "2m") == [1]


def test_recall_is_off_by_default_and_timers_can_be(five):
    five("conf unset a recallMessageEnable\nsend T --timer 1m --key k")
    assert five.refused("message recall k").code == 16
    assert "invalid" in five.refused("message recall nonsense").message
    five("conf set a timerWheelEnable=false\nbroker restart a")
    assert five.codes("send T --timer 1m") == [1]
    assert five.codes("fix\nsend T --timer 1m") == []


def test_4_9_delivers_a_timer_message_at_once(play):
    play(READY.replace("5.3", "4.9") + "send T --timer 1h")
    assert play.received("c") == 1


def test_an_update_keeps_the_attributes_that_it_does_not_name(five):
    five(
        "topic create F -b a --type FIFO\nmqadmin updateTopic -b a -t F -r 2 -w 2 -a +reserve.time=5\nbroker restart a"
    )
    assert five.session.snapshot().broker("a").topics["F"].attributes == {"message.type": "FIFO", "reserve.time": "5"}


@pytest.mark.parametrize(
    ("flags", "code", "words"),
    [
        ("-t TBW102", 29, "system topic"),
        ("-t T -a +message.type=MIXED", 29, "MIXED"),
        ("-t T -a +message.type=fifo", 1, "not in set"),
        ("-t T -a message.type=FIFO", 1, "format is wrong"),
        ("-t T -a +queue.type=BatchCQ", 1, "unchangeable"),
        ("-t T -a +colour=red", 1, "unsupported key"),
    ],
)
def test_updates_that_are_refused(five, flags, code, words):
    refusal = five.refused(f"mqadmin updateTopic -b a {flags}")
    assert refusal.code == code and words in refusal.message


@pytest.mark.parametrize("version", ["4.9", "5.3"])
def test_a_time_given_as_a_level_is_pointed_to_timers_where_they_exist(play, version):
    play(f"broker add a playground.rocketmq={version}")
    assert ("--timer 90s" in play.refused("send T --delay 90s").message) == (version == "5.3")


def test_one_that_has_become_too_large_is_dropped_and_holds_up_no_other(five):
    five("send T --timer 5s --size 2000\nsend T --timer 10s --size 10\nconf set a maxMessageSize=1000")
    assert received_after(five, "7s", "5s") == [0, 1] and five("show broker a")["delayed"] == 0
    assert "lowered to 1000" in five.causes() and "a dropped a timer message of T, so g will never" in five.text


def test_the_trace_of_a_dropped_one_says_so(five):
    ids = [five(f"send T --timer {span} --size 2000")["ids"][0] for span in ("5s", "1m")]
    five("conf set a maxMessageSize=1000\nadvance 7s")
    assert [five(f"message trace {one}") and "Dropped" in five.text for one in ids] == [True, False]


def test_a_delivered_one_keeps_the_properties_that_it_waited_with(five):
    five("send T --timer 1s\nadvance 3s")
    properties = five.cluster.hosts["a"].store.message("T", 0, 0).properties
    assert (properties["REAL_TOPIC"], properties["REAL_QID"]) == ("T", "0")


def test_a_retry_loses_its_timer_and_that_is_no_surprise(five):
    five("consumer set c --fail-key bad\nsend T --timer 1s --key bad\nadvance 15s")
    retry = five.cluster.hosts["a"].store.message("%RETRY%g", 0, 0)
    assert "TIMER_OUT_MS" in retry.properties and "TIMER_DELAY_MS" not in retry.properties
    assert not five.events(TimerOverridden)


@pytest.mark.parametrize(("tag", "groups"), [("paid", ["g", "picky"]), ("other", ["g"])])
def test_a_dropped_one_is_lost_to_the_groups_that_wanted_it(five, tag, groups):
    five(f"consumer add p -g picky -t T --tags paid\nsend T --timer 5s --size 2000 --tag {tag}")
    five("conf set a maxMessageSize=1000\nadvance 7s")
    lost = [entry.event for entry in five.cluster.events.decisions() if entry.event.bad_outcome == "lost"]
    assert sorted(event.group for event in lost) == groups


def test_a_dropped_one_is_reported_without_any_group_and_a_recalled_one_is_not(five):
    five("topic create U -b a\nsend U --timer 5s --size 2000 --key k\nmessage recall k\nsend U --timer 10s --size 2000")
    five("conf set a maxMessageSize=1000\nadvance 7s\nwhy")
    assert "dropped" not in five.text
    five("advance 5s\nwhy")
    assert "a dropped a timer message of U\n" in five.text


@pytest.mark.parametrize(("topic", "queue"), [("x" * 300, 0), ("T", 2**31), ("T", "9" * 5000)], ids=range(3))
def test_a_forged_one_that_cannot_be_stored_holds_up_no_other(five, topic, queue):
    five(f"send rmq_sys_wheel_timer --property REAL_TOPIC={topic} --property REAL_QID={queue}\nsend T --timer 5s")
    assert received_after(five, "10s") == [1]


def test_deleting_the_topic_of_delay_levels_loses_only_what_waits_there(five):
    five("conf set a validateSystemTopicWhenUpdateTopic=false\nsend T --delay 1\nsend T --delay 3\nadvance 2s")
    five("mqadmin deleteTopic -c DefaultCluster -t SCHEDULE_TOPIC_XXXX\nadvance 20s\nsend T --delay 1\nadvance 2s")
    assert five("show topic T")["messages"] == 2


@pytest.mark.parametrize("then", ["advance 0s", "broker restart a"])
def test_deleting_the_topic_of_timers_loses_only_what_waits_there(five, then):
    five("conf set a validateSystemTopicWhenUpdateTopic=false\nsend T --timer 1s\nadvance 3s\nsend T --timer 10s")
    five(f"mqadmin deleteTopic -c DefaultCluster -t rmq_sys_wheel_timer\nsend T -n 2 --timer 1m\n{then}\nadvance 2m")
    assert five("show topic T")["messages"] == 3

"""A listener pool, consumeTimeout and flow control, as ProcessQueue and the consume services have them."""

import re

import pytest

from engine.events.consuming import DeadLettered, MessageConsumed
from engine.events.listener import ConsumeTimedOut, FlowControlled, FlowLimit, ListenerHung
from engine.protocol.bodies import MessageQueue
from playground.text.problems import Problem
from tests.outcomes import outcome
from tests.support import Play

ONE_QUEUE = "broker add a\ntopic create T -b a -r 1 -w 1\n"
QUEUE = MessageQueue("T", "a", 0)
TRAFFIC = "send T -n 3\nsend T --key bad\nsend T -n 6\nadvance 30s\n"


def start(play, flags, traffic=TRAFFIC):
    play(f"{ONE_QUEUE}consumer add c1 -g g -t T {flags}\nadvance 21s\n{traffic}")


def member(play, name="c1"):
    return play.session.snapshot().consumer(name)


def held(play, name="c1"):
    return member(play, name).owned[QUEUE]


def stored(play):
    return play.session.snapshot().broker("a").offsets["T@g"][0]


def running_info(play):
    cluster = play.cluster
    asking = cluster.admin.spawn(cluster.admin.running_info("g", "127.0.0.1@c1"))
    play("advance 1ms")
    return asking.result()


@pytest.mark.parametrize("flags", ["", "--rate 5", "--threads 2"])
def test_one_hung_message_pins_the_offset_while_the_rest_is_consumed(play, flags):
    start(play, f"--hang-key bad {flags}")
    assert (member(play).received, member(play).hung_threads, stored(play)) == (9, 1, 3)
    holding = held(play)
    assert (holding.cached, holding.cached_min, holding.cached_max, holding.hung.key) == (1, 3, 3, "bad")
    assert member(play).threads == (2 if "threads" in flags else 20)


def test_a_restart_delivers_again_what_came_after_it_and_hangs_again(play):
    start(play, "--hang-key bad")
    play("consumer restart c1\nadvance 30s")
    assert (member(play).duplicates, stored(play), len(play.events(ListenerHung))) == (6, 3, 1)
    assert held(play).hung.since == play.cluster.clock.now - 30_000


def test_the_timeout_is_checked_once_per_timeout_and_the_thread_stays_lost(play):
    start(play, "--hang-key bad")
    play("advance 29m")
    assert (play.events(ConsumeTimedOut), stored(play)) == ([], 3)
    play("advance 1m")
    assert [(event.queue_offset, event.waited // 60_000) for event in play.events(ConsumeTimedOut)] == [(3, 29)]
    assert (stored(play), member(play).hung_threads) == (10, 2)


def test_it_is_dead_after_taking_seventeen_threads(play):
    start(play, "--hang-key bad consumeTimeout=1")
    play("advance 1h")
    assert (member(play).hung_threads, len(play.events(DeadLettered))) == (17, 1)


def test_with_every_thread_hung_nothing_is_consumed_and_what_waits_never_times_out(play):
    start(play, "--hang-key bad --threads 1")
    play("advance 1d")
    assert (member(play).received, stored(play), held(play).cached) == (3, 3, 6)
    assert len(play.events(ConsumeTimedOut)) == 1


def test_a_slow_listener_that_times_out_handles_the_message_twice(play):
    start(play, "--threads 2 --rate 0.008 consumeTimeout=1", "send T\nadvance 110s\nconsumer set c1 --rate max\n")
    play("advance 1m")
    assert [event.hung for event in play.events(ConsumeTimedOut)] == [False]
    assert (member(play).received, member(play).duplicates) == (2, 1)


def test_one_hung_message_does_not_stop_the_queue_at_the_span_limit_but_two_do(play):
    start(play, "--hang-key bad --rate 1000", "send T --key bad\nsend T -n 2200\nadvance 10s")
    assert (member(play).received, held(play).flow_control) == (2200, None)
    assert [(e.cause, e.limit, e.hung) for e in play.events(FlowControlled)] == [
        (FlowLimit.COUNT, 1000, False),
        (FlowLimit.SPAN, 2000, True),
    ]
    play("send T --key bad\nadvance 1s\nsend T -n 50\nadvance 10s")
    assert (member(play).received, held(play).flow_control) == (2200, FlowLimit.SPAN)


def test_an_orderly_listener_holds_up_its_queue_and_keeps_its_lock(play):
    start(play, "--hang-key bad --orderly instanceName=z pullThresholdForQueue=4")
    play("consumer add c0 -g g -t T --orderly\nadvance 2h")
    assert (member(play).received, stored(play), play.events(ConsumeTimedOut)) == (3, 3, [])
    assert held(play).flow_control is FlowLimit.COUNT
    assert QUEUE not in member(play, "c0").owned
    play("consumer stop c1\nadvance 30s")
    assert member(play, "c0").received == 7


def test_a_reset_does_not_free_an_orderly_queue(play):
    start(play, "--hang-key bad --orderly")
    play("mqadmin resetOffsetByTime -g g -t T -s -1\nadvance 1m\nsend T\nadvance 1m")
    assert member(play).received == 3


def test_a_broadcasting_member_never_sees_the_message_again(play):
    start(play, "--hang-key bad messageModel=BROADCASTING")
    assert (held(play).offset, member(play).received) == (3, 9)
    play("advance 2h")
    assert (held(play).offset, member(play).hung_threads, len(play.events(ConsumeTimedOut))) == (10, 1, 1)


def test_a_failing_key_is_retried_until_it_is_dead_and_pins_nothing(play):
    start(play, "--fail-key bad maxReconsumeTimes=2")
    play("advance 5m")
    assert (member(play).failed, stored(play), len(play.events(DeadLettered))) == (3, 10, 1)
    play("fix g\nadvance 1m")
    assert member(play).spec.fail_keys == ()


def test_threads_share_the_rate_and_finish_out_of_order(play):
    start(play, "--threads 8 --rate 10", "send T -n 100\nadvance 5s")
    done = [e.event.queue_offset for e in play.cluster.events.traffic if isinstance(e.event, MessageConsumed)]
    assert len(done) == 50 and done != sorted(done)
    assert len(held(play).in_listener) == 8


def test_without_a_pool_there_is_no_timeout_and_no_event(play):
    start(play, "--rate 0 pullThresholdForQueue=2")
    play("advance 2h")
    assert play.events(ConsumeTimedOut | FlowControlled) == []
    assert (held(play).flow_control, held(play).in_listener[0].offset) == (FlowLimit.COUNT, 0)


@pytest.mark.parametrize("flags", ["", "--orderly", "messageModel=BROADCASTING"])
def test_why_offers_a_fix_that_ends_it(play, flags):
    start(play, f"--hang-key bad {flags}")
    (hung,) = (entry for entry in play.cluster.events.decisions() if isinstance(entry.event, ListenerHung))
    assert play(f"why {hung.number}")["fixes"][0]["commands"] == ["consumer set c1 --hang-key none"]
    play(f"fix {hung.number}\nadvance 30s")
    assert (held(play).offset, member(play).hung_threads, member(play).threads) == (10, 0, 20)


def test_running_info_tells_the_cache_apart_from_an_orderly_listeners_message(play):
    start(play, "--hang-key bad --orderly")
    info = running_info(play)
    queue = info.mq_table[QUEUE]
    assert (queue.cached_msg_count, queue.cached_msg_min_offset, queue.cached_msg_max_offset) == (6, 4, 9)
    assert (queue.transaction_msg_count, queue.transaction_msg_min_offset, queue.commit_offset) == (1, 3, 3)
    assert (info.properties["PROP_THREADPOOL_CORE_SIZE"], info.properties["consumeTimeout"]) == ("20", "15")
    assert info.status_table["T"].consume_OKTPS == pytest.approx(3 / 59)


@pytest.mark.parametrize("flags", ["", "--orderly", "messageModel=BROADCASTING"])
def test_undo_and_ticking_give_the_same_as_a_jump(tmp_path, flags):
    ends = []
    for way in ("jump", "undo", "tick"):
        with Play(tmp_path / way) as play:
            play.cluster.clock.parking = way != "tick"
            start(play, f"--hang-key bad --threads 4 --rate 0.2 consumeTimeout=3 {flags}")
            play("send T\nundo\nadvance 20m" if way == "undo" else "advance 20m")
            ends.append((outcome(play), member(play).owned, member(play).hung_threads))
    assert ends[0] == ends[1] == ends[2]


@pytest.mark.parametrize(
    "flags", ["--threads 0", "--threads 1001", "--hang-key 'a b'", "consumeTimeout=0", "consumeConcurrentlyMaxSpan=x"]
)
def test_bad_values_are_refused(play, flags):
    play(ONE_QUEUE)
    with pytest.raises(Problem, match=re.match(r"[-\w]+", flags)[0]):
        play(f"consumer add c1 -g g -t T {flags}")


def test_rocketmqs_name_for_the_pool_leads_to_the_flag(play):
    with pytest.raises(Problem, match="--threads"):
        play("consumer add c1 -g g -t T consumeThreadMax=64")

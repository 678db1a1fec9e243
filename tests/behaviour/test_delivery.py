"""Delay, retry, transactions, filters and order. Each test named for a case is one observed on RocketMQ 4.9.8."""

import pytest

from engine.events.consuming import MessageConsumed
from engine.events.delivery import MessagesMissed
from engine.events.sending import TransactionStep

QUICK = """
    broker add broker-a 'messageDelayLevel=1s 1s 2s 3s 4s 1m' transactionCheckMax=3
    topic create T -b broker-a -r 4 -w 4
"""


def deliveries(play):
    return [entry for entry in play.cluster.events.traffic if isinstance(entry.event, MessageConsumed)]


def stored(play, topic):
    return play(f"message find -t {topic}")["total"]


def test_retries_wait_longer_each_time_and_end_as_a_dead_letter(play):
    play(QUICK + "consumer add c1 -g g -t T --fail-rate 1 maxReconsumeTimes=3\nsend T\nadvance 1m")
    entries = deliveries(play)
    assert [(entry.time - entries[0].time) / 1000 for entry in entries] == [0, 2, 5, 9]
    assert [entry.event.queue.topic for entry in entries] == ["T", "%RETRY%g", "%RETRY%g", "%RETRY%g"]
    assert play.route("%DLQ%g") == {"broker-a": "r1 w1 p6"}
    assert play("dlq list g")["messages"][0]["reconsumeTimes"] == 4


def test_the_default_is_sixteen_retries(play):
    play("broker add broker-a\nsend T\nconsumer add c1 -g g -t T --fail-rate 1\nadvance 5h")
    assert (play.received("c1"), stored(play, "%DLQ%g")) == (17, 1)


def test_dead_letters_are_resent_once_and_to_their_group_alone(play):
    play(QUICK + "consumer add c1 -g g -t T --fail-rate 1 maxReconsumeTimes=0\nconsumer add c2 -g h -t T\nsend T -n 3")
    assert play("consumer set c1 --fail-rate 0\ndlq resend g") == {"resent": 3}
    assert play.received("c1", "c2") == [6, 3]
    assert play("dlq resend g") == {"resent": 0}


def test_a_delayed_message_waits_in_its_levels_queue(play):
    play(QUICK + "consumer add c1 -g g -t T\nsend T --delay 3\nadvance 1990ms")
    assert [m["queue"] for m in play("message find -t SCHEDULE_TOPIC_XXXX")["messages"]] == [2]
    assert play.received("c1") == 0
    play("advance 10ms")
    assert play.received("c1") == 1


def test_delays_and_half_messages_survive_quitting(play):
    play(QUICK + "consumer add c1 -g g -t T\nsend T --delay 1\nsend T --delay 6")
    play("send T --transaction unknown --on-check commit")
    play("send T --transaction rollback\nadvance 2s")
    play.reopen()
    assert (play.store() / "config/delayOffset.json").read_text() == '{\n\t"offsetTable":{1:1\n\t}\n}'
    play("send Other\nadvance 3m")
    assert play.received("c1") == 3


@pytest.mark.parametrize(
    ("flags", "at_once", "later", "halves", "given_up"),
    [
        ("commit", 1, 1, 1, 0),
        ("rollback", 0, 0, 1, 0),
        ("unknown --on-check commit", 0, 1, 2, 0),
        ("unknown", 0, 0, 4, 1),
    ],
)
def test_transactions(play, flags, at_once, later, halves, given_up):
    play(QUICK + f"consumer add c1 -g g -t T\nsend T --transaction {flags}")
    assert play.received("c1") == at_once
    play("advance 1h")
    assert play.received("c1") == later
    assert (stored(play, "RMQ_SYS_TRANS_HALF_TOPIC"), stored(play, "TRANS_CHECK_MAX_TIME_TOPIC")) == (halves, given_up)


def test_sql92_must_be_switched_on(play):
    play(QUICK)
    error = play.refused("""consumer add c1 -g g -t T --sql "region = 'eu' AND amount > 10" """)
    assert error.message == "The broker does not support consumer to filter message by SQL92"
    assert play("show consumer c1")["state"] == "stopped"
    play(
        "fix\nsend T -n 20 --property region=eu --property amount={n}\nsend T --property region=cn --property amount=99"
    )
    assert play.received("c1") == 9


@pytest.mark.parametrize(("key", "queue"), [("order-1", 2), ("order-2", 1), ("订单", 3), ("polygenelubricants", 0)])
def test_sharding_keys_use_javas_hash(play, key, queue):
    assert play(QUICK + f"send T -n 3 --sharding-key {key}")["sent"] == {f"broker-a:{queue}": 3}


def test_an_orderly_consumer_holds_up_its_queue_until_it_succeeds(play):
    play(QUICK + "consumer add c1 -g g -t T --orderly --fail-rate 0.5\nsend T -n 20 --sharding-key k\nadvance 2m")
    assert [entry.event.queue_offset for entry in deliveries(play) if entry.event.outcome == "ok"] == list(range(20))
    assert play("show consumer c1")["failed"] > 0
    assert stored(play, "%RETRY%g") == 0


def test_an_orderly_consumer_with_a_limit_moves_on_to_a_dead_letter(play):
    play(QUICK + "consumer add c1 -g g -t T --orderly --fail-rate 1 maxReconsumeTimes=2\nsend T\nadvance 1m")
    assert (play.received("c1"), stored(play, "%DLQ%g")) == (3, 1)


def test_a_killed_orderly_consumers_locks_last_a_minute(play):
    play(
        QUICK
        + "consumer add c1 -g g -t T --orderly\nconsumer kill c1\nconsumer add c2 -g g -t T --orderly\nadvance 55s"
    )
    assert play.queues("c2") == []
    play("advance 30s")
    assert play.queues("c2") == [0, 1, 2, 3]


def test_a_batch_lands_side_by_side_in_one_queue(play):
    result = play(QUICK + "consumer add c1 -g g -t T\nsend T -n 5 --batch")
    assert list(result["sent"].values()) == [5]
    assert (len(set(result["ids"])), play.received("c1")) == (5, 5)


def test_a_large_body_is_stored_compressed(play):
    [message] = play(QUICK + "send T --size 9000\nmessage find")["messages"]
    assert message["size"] == 9000
    assert play("show broker broker-a")["maxOffset"] < 500


def test_a_reset_previews_and_then_replays_or_skips(play):
    play("broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\nconsumer add c1 -g g -t T")
    play("send T -n 4\nadvance 1h\nsend T -n 2")
    assert play("offset reset g T --to start --preview")["replayed"] == 6
    assert play.received("c1") == 6
    assert play("offset reset g T --to 1m")["replayed"] == 2
    assert play("offset reset g T --to 1 --queue broker-a:0")["replayed"] == 5
    assert play.received("c1") == 13
    assert play("consumer stop c1\nsend T -n 3\noffset reset g T --to end")["skipped"] == 3
    play("consumer start c1")
    assert play.received("c1") == 13


@pytest.mark.parametrize("meanwhile", ["advance 1s", "consumer stop c1"])
def test_mqadmin_resets_a_group_online_or_offline(play, meanwhile):
    play(QUICK + f"consumer add c1 -g g -t T\nsend T -n 8\nadvance 15s\n{meanwhile}")
    play("mqadmin resetOffsetByTime -g g -t T -s 0\nconsumer start c1\nadvance 30s")
    assert play.received("c1") == 16


def test_why_says_that_an_orderly_consumer_holds_its_queue_up_and_the_fix_frees_it(play):
    play("""
        broker add broker-a
        topic create T -b broker-a -r 1 -w 1
        consumer add o1 -g og -t T --orderly --fail-rate 1
        send T -n 3
        advance 1m
        why o1
    """)
    assert "og is stuck in T" in play.text and "orderly" in play.text
    assert play("fix o1\nadvance 5s\nshow group og")["lag"] == 0


IMMUNE = "send T --transaction unknown --on-check commit --property CHECK_IMMUNITY_TIME_IN_SECONDS="


def test_a_half_with_an_immunity_time_holds_up_no_other(play):
    play(QUICK + f"consumer add c1 -g g -t T\n{IMMUNE}100\nsend T --transaction unknown --on-check commit")
    assert [play("advance 61s") and play.received("c1") for _ in range(2)] == [1, 2]


def test_each_pass_over_an_immune_half_counts_as_a_check(play):
    play(QUICK + f"consumer add c1 -g g -t T\n{IMMUNE}600\nadvance 1h")
    assert (play.received("c1"), stored(play, "TRANS_CHECK_MAX_TIME_TOPIC")) == (0, 1)
    assert [event.step for event in play.events(TransactionStep)] == ["prepared", *["postponed"] * 3, "given_up"]


@pytest.mark.parametrize(
    ("brokers", "word", "advice"),
    [
        ("", "90s", "By default, the nearest is --delay 6 (2m). All levels: 1=1s 2=5s 3=10s"),
        ("broker add broker-a", "1h", "On broker-a, the nearest is --delay 17 (1h)."),
        (QUICK + "broker add broker-b", "50s", "On broker-a, the nearest is --delay 6 (1m). All levels: 1=1s 2=1s"),
    ],
)
def test_a_time_for_a_delay_is_answered_with_the_nearest_level(play, brokers, word, advice):
    play(brokers + "\nshow clock")
    assert play.refused(f"send T --delay {word}").message.splitlines()[-1].startswith(advice)


def test_a_batch_that_is_too_large_is_refused_before_it_is_built(play):
    play(QUICK + "producer add p1")
    result = play("send T -n 100000 --size 1m --batch --from p1")
    assert (result["failed"], [error["code"] for error in result["errors"]]) == (100_000, [13])
    assert play.cluster.producers.nodes["p1"].tally.made == 4


def test_max_message_size_counts_properties_only_in_a_batch(play):
    play("broker add broker-a maxMessageSize=1000")
    assert play.codes(f"send T --size 1000 --property note={'x' * 500}") == []
    assert play.codes("send T -n 2 --size 490 --batch") == [13]


def test_with_long_polling_off_a_message_waits_for_the_next_look(play):
    play("broker add broker-a longPollingEnable=false shortPollingTimeMills=300\ntopic create T -b broker-a")
    play("consumer add c1 -g g -t T\nadvance 30100ms\nsend T\nadvance 190ms")
    assert play.received("c1") == 0
    play("advance 10ms")
    assert play.received("c1") == 1


def test_skipped_messages_of_a_tag_are_counted_across_the_files_of_a_queue(play):
    play("broker add a mappedFileSizeConsumeQueue=100 accessMessageInMemoryMaxRatio=0\ntopic create T -b a -r 1 -w 1")
    play("send T -n 12 --tag paid\nadvance 1m\nconsumer add c -g g -t T --tags paid\nadvance 1m")
    assert [event.messages for event in play.events(MessagesMissed)] == [12]


def test_a_check_count_that_is_no_number_counts_as_none(play):
    play(f"{QUICK}send T --property TRAN_MSG=true --property TRANSACTION_CHECK_TIMES={'9' * 5000}\nadvance 61s")
    assert [event.checks for event in play.events(TransactionStep)] == [0, 1]


@pytest.mark.parametrize(("level", "codes"), [("+2", []), ("9999999999", [1]), ("2.0", [1])])
def test_a_delay_level_is_read_as_a_java_int(play, level, codes):
    assert play.codes(f"{QUICK}send T --property DELAY={level}") == codes

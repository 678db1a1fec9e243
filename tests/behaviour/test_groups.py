"""Consumer groups. Each test named for a case is one observed on RocketMQ 4.9.8."""

import pytest

OFF = "autoCreateTopicEnable=false autoCreateSubscriptionGroup=false"
EXPANSION = f"""
    broker add broker-a {OFF}
    mqadmin updateSubGroup -c DefaultCluster -g old
    broker add broker-b {OFF}
    mqadmin updateTopic -c DefaultCluster -t T
    mqadmin updateSubGroup -c DefaultCluster -g new
    consumer add old1 -g old -t T
    consumer add old2 -g old -t T
    consumer add new1 -g new -t T
    consumer add new2 -g new -t T
    send T -n 32
    advance 20s
"""
FOUR_QUEUES = "broker add broker-a mappedFileSizeCommitLog=4096\nmqadmin updateTopic -b broker-a -t T -r 4 -w 4\n"


def test_a_group_made_before_an_expansion_starves_on_the_new_broker(play):
    play(EXPANSION)
    assert play.received("new1", "new2", "old1", "old2") == [16, 16, 16, 0]
    starving = play("show consumer old2")
    assert (starving["queues"], starving["errors"]) == ([f"broker-b:{n}" for n in range(8)], [26])
    progress = play("mqadmin consumerProgress -g old")
    assert "broker-b" not in progress["output"]
    assert progress["diffTotal"] == 0
    assert play("show group old")["lag"] == 16


def test_creating_the_group_brings_the_rest_within_seconds(play):
    play(EXPANSION + "mqadmin updateSubGroup -b broker-b -g old\nadvance 3s")
    assert play.received("old2") == 16


def test_two_tags_in_one_group_skip_messages_without_lag(play):
    play(FOUR_QUEUES + "consumer add c1 -g g -t T --tags A\nconsumer add c2 -g g -t T --tags B")
    play("send T -n 8 --tag A\nsend T -n 8 --tag B\nadvance 30s")
    assert play.received("c1", "c2") == [0, 4]
    assert play("mqadmin consumerProgress -g g")["diffTotal"] == 0


def test_two_topics_in_one_group_each_own_half(play):
    play("broker add broker-a\ntopic create U -b broker-a -r 4 -w 4\ntopic create V -b broker-a -r 4 -w 4")
    play("consumer add c1 -g g -t U\nadvance 2s\nconsumer add c2 -g g -t V\nadvance 2s")
    play("send U -n 8\nsend V -n 8\nadvance 10s")
    assert (play.queues("c1"), play.queues("c2")) == ([0, 1], [2, 3])
    assert play.received("c1", "c2") == [0, 4]


def test_one_client_id_twice(play):
    play(
        FOUR_QUEUES + "consumer add c1 -g g -t T instanceName=x\nconsumer add c2 -g g -t T instanceName=x\nsend T -n 16"
    )
    assert play.queues("c1") == play.queues("c2") == [0, 1]
    assert play.received("c1", "c2") == [8, 8]


def test_last_offset_reads_everything_from_a_young_queue(play):
    play(FOUR_QUEUES + "send T -n 100\nconsumer add c1 -g g -t T consumeFromWhere=CONSUME_FROM_LAST_OFFSET")
    assert play.received("c1") == 100


def test_last_offset_reads_nothing_once_segments_have_gone(play):
    play(FOUR_QUEUES + "send T -n 100\nadvance 4d\nconsumer add c1 -g g -t T")
    play("consumer add c2 -g h -t T consumeFromWhere=CONSUME_FROM_FIRST_OFFSET\nadvance 30s")
    assert play.received("c1", "c2") == [0, play("show topic T")["messages"]]
    assert play.received("c2") > 0


def test_last_offset_reads_nothing_when_the_start_is_not_in_memory(play):
    play(FOUR_QUEUES + "conf set broker-a playground.hostMemory=10KiB\nsend T -n 100\nconsumer add c1 -g g -t T")
    assert play.received("c1") == 0


@pytest.mark.parametrize(("setup", "each"), [("", 8), ("mqadmin updateSubGroup -b broker-a -g g\n", 0)])
def test_broadcasting_needs_a_group_that_allows_it(play, setup, each):
    members = "".join(f"consumer add {name} -g g -t T messageModel=BROADCASTING\n" for name in ("c1", "c2"))
    play(FOUR_QUEUES + setup + members + "send T -n 8\nadvance 10s")
    assert play.received("c1", "c2") == [each, each]


def test_queues_follow_members_as_they_come_and_go(play):
    play(FOUR_QUEUES + "consumer add c1 -g g -t T\nsend T -n 8\nconsumer add c2 -g g -t T\nsend T -n 8")
    assert play.received("c1", "c2") == [12, 4]
    play("consumer stop c1\nsend T -n 8")
    assert (play.queues("c2"), play.received("c2")) == ([0, 1, 2, 3], 12)


def test_a_consumer_keeps_to_its_rate(play):
    play(FOUR_QUEUES + "send T -n 100\nconsumer add c1 -g g -t T --rate 5\nadvance 4s")
    assert play.received("c1") == 20
    play("consumer set c1 --rate max\nadvance 1s")
    assert play.received("c1") == 100


@pytest.mark.parametrize(
    ("timestamp", "count"),
    [("20250101105900", 2), ("20241301100100", 5), ("20241231340100", 5), ("00000000000000", 5)],
)
def test_consume_from_timestamp_starts_at_the_nearest_message(play, timestamp, count):
    play("broker add broker-a playground.hostMemory=0\ntopic create T -b broker-a -r 1 -w 1")
    play("advance 2m\nsend T -n 3\nadvance 58m\nsend T -n 2\nadvance 20m")
    play(f"consumer add c1 -g g -t T consumeFromWhere=CONSUME_FROM_TIMESTAMP consumeTimestamp={timestamp}")
    assert play.received("c1") == count


def test_a_frozen_member_keeps_its_queues_for_two_minutes(play):
    play(FOUR_QUEUES + "consumer add c1 -g g -t T\nconsumer add c2 -g g -t T\nconsumer freeze c2\nadvance 115s")
    assert play.queues("c1") == [0, 1]
    play("advance 40s")
    assert play.queues("c1") == [0, 1, 2, 3]


def test_an_orderly_queue_with_a_backlog_changes_hands_after_the_unlock_delay_and_the_next_rebalance(play):
    play("broker add broker-a\ntopic create T -b broker-a -r 2 -w 2\nconsumer add c1 -g g -t T --orderly --rate 1")
    play("send T -n 400\nadvance 3s\nconsumer add c2 -g g -t T --orderly\nadvance 39s")
    assert [play(f"show consumer {name}")["queues"] for name in ("c1", "c2")] == [["broker-a:0"], []]
    assert play("advance 1s\nshow consumer c2")["queues"] == ["broker-a:1"]


def test_an_orderly_queue_with_nothing_waiting_is_unlocked_at_once(play):
    play("broker add broker-a\ntopic create T -b broker-a -r 2 -w 2\nconsumer add c1 -g g -t T --orderly")
    play("send T -n 10\nadvance 3s\nconsumer add c2 -g g -t T --orderly")
    assert play("show consumer c2")["queues"] == ["broker-a:1"]

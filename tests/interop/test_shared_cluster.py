"""The recorded behaviours that need no restart, in all four pairings of client and broker."""

import re
import time

import pytest

from tests.interop.servers import KINDS, KINDS_5

SETTINGS = {
    "messageDelayLevel": "1s 1s 2s 3s 4s 1m",
    "transactionCheckMax": 3,
    "transactionCheckInterval": 1000,
    "transactionTimeOut": 1000,
    "transactionOpBatchInterval": 50,  # or 5.3 checks a transaction again before it has noted its end
    "maxMessageSize": 2000,
}
QUICK = "pollNameServerInterval=300"
STORIES = []


def story(function):
    STORIES.append(function)
    return function


@pytest.fixture(scope="module", params=KINDS | KINDS_5)
def servers(request, tmp_path_factory):
    with (KINDS | KINDS_5)[request.param](tmp_path_factory.mktemp("servers")) as started:
        started.add("broker-a", "broker-b", **SETTINGS)
        yield started


def each(count, queues, broker="broker-a"):
    return {f"{broker}:{queue}": count for queue in range(queues)}


def rows(output):
    return [line.split() for line in output.splitlines() if line.strip() and not line.startswith("#")]


def progress(t):
    """The queues of $T that consumerProgress lists, and its total."""
    output = t.attempt("mqadmin consumerProgress -g $g").get("output", "Diff Total: -1")  # no offset saved yet
    listed = [int(row[2]) for row in rows(output) if row[0] == t.fill("$T")]
    return listed, int(re.search(r"Diff Total: (-?\d+)", output)[1])


def stored(t, topic):
    return sum(int(row[3]) for row in rows(t(f"mqadmin topicStatus -t {topic}")["output"]))


def given_up(t, broker):
    listed = rows(t("mqadmin topicStatus -t TRANS_CHECK_MAX_TIME_TOPIC")["output"])
    return sum(int(row[3]) for row in listed if row[0] == broker)


@story
def a_new_broker_has_its_own_topics(t):
    own = {"SELF_TEST_TOPIC": "r1 w1 p6", "TBW102": "r8 w8 p7", "BenchmarkTest": "r1024 w1024 p6"}
    own |= {"DefaultCluster": "r16 w16 p7", "broker-a": "r1 w1 p7", "OFFSET_MOVED_EVENT": "r1 w1 p6"}
    own |= {"SCHEDULE_TOPIC_XXXX": "r18 w18 p6", "DefaultCluster_REPLY_TOPIC": "r1 w1 p6"}
    t.soon(lambda: {topic: t.route(topic).get("broker-a") for topic in own}, own)


@story
def one_send_creates_the_topic_on_one_broker(t):
    [first] = t.sent(f"producer add p {QUICK}\nsend $T --from p")
    broker = first.partition(":")[0]
    t.stays(lambda: t.route("$T"), {broker: "r4 w4 p6"})
    assert t.sent("send $T -n 8 --from p") == each(2, 4, broker)


@story
def a_burst_reaches_both_brokers(t):
    assert t.sent("send $T -n 8") == each(1, 4) | each(1, 4, "broker-b")
    t.soon(lambda: t.route("$T"), {"broker-a": "r4 w4 p6", "broker-b": "r4 w4 p6"})


@story
def queues_that_are_written_but_not_read(t):
    t.topic(read=4, write=8)
    assert t.sent("send $T -n 16") == each(2, 8)
    t("consumer add c1 -g $g -t $T")
    t.gets(c1=8)
    t.soon(lambda: progress(t), ([0, 1, 2, 3], 0))


@story
def queues_that_are_read_but_not_written(t):
    t.topic(read=8, write=4)
    t("consumer add c1 -g $g -t $T\nconsumer add c2 -g $g -t $T")
    t.owns(c1=[0, 1, 2, 3], c2=[4, 5, 6, 7])
    t("send $T -n 16")
    t.gets(c1=16, c2=0)
    folder = t.cluster.store("broker-a") / "consumequeue" / t.fill("$T")
    assert sorted(path.name for path in folder.iterdir()) == ["0", "1", "2", "3"]


@story
def owners_follow_the_read_queues(t):
    t.topic(read=3)
    t("consumer add c0 -g $g -t $T")
    t.owns(c0=[0, 1, 2])
    t.topic("$U", read=5)
    for number in range(1, 7):
        t(f"consumer add c{number} -g $h -t $U")
    t.owns(c1=[0], c2=[1], c3=[2], c4=[3], c5=[4], c6=[])


@story
def a_shrink_strands_messages(t):
    t.topic(read=16, write=16)
    t("send $T -n 32")
    t.topic(read=8, write=8)
    t(f"consumer add c1 -g $g -t $T {QUICK}")
    t.gets(c1=16)
    assert stored(t, "$T") == 16
    t.topic(read=16, write=8)
    t.gets(c1=32)


@story
def a_growth_that_names_only_the_write_queues(t):
    t.topic(read=16, write=16, on="ab")
    t(f"consumer add c1 -g $g -t $T {QUICK}\nmqadmin updateTopic -c DefaultCluster -t $T -w 20")
    t.soon(lambda: t.route("$T"), {"broker-a": "r8 w20 p6", "broker-b": "r8 w20 p6"})
    t.owns(c1=[*range(8)] * 2)
    t("send $T -n 40")
    t.gets(c1=16)
    t.topic(read=20, write=20, on="ab")
    t.gets(c1=40)


@story
def a_producer_with_the_old_route(t):
    t.topic(read=16, write=16)
    t("send $T -n 16")
    t.topic(read=16, write=8)
    assert t.sent("send $T -n 16") == each(1, 16)
    t.topic(read=8, write=8)
    t("send $T -n 10")
    errors = t("send $T -n 20")["errors"]
    # A client tries the next queue after code 1, and not after 29.
    codes = [error["code"] for error in errors]
    assert (set(codes) == {29} and len(codes) >= 8) if t.cluster.is_5 else codes == [1] * 4
    assert all(re.search(r"request queueId\[\d+\] is illegal", error["message"]) for error in errors)


@story
def perm_acts_through_the_route(t):
    t.topic()
    t("send $T")
    t.topic(perm=4)
    assert t.codes("send $T") == []
    assert t.codes("producer add fresh\nsend $T --from fresh") == [10005]
    t.topic("$U", perm=2)
    assert t.codes("consumer add c1 -g $g -t $U\nsend $U") == []
    t.stays(lambda: t.queues("c1"), [[]])


@story
def sizes_and_names(t):
    t.topic()
    assert [t.codes(f"send $T --size {size}") for size in (0, "5MiB", 3000, 100)] == [[13], [13], [13], []]
    assert [len(t.codes(f"send {topic}")) for topic in ("a.b", "x" * 128)] == [1, 1]


@story
def two_tags_in_one_group(t):
    t.topic()
    t("consumer add c1 -g $g -t $T --tags A")
    t.owns(c1=[0, 1, 2, 3])
    t("consumer add c2 -g $g -t $T --tags B")
    t.owns(c1=[0, 1], c2=[2, 3])
    time.sleep(4)  # refused pulls come again after 3 s
    t("send $T -n 8 --tag A\nsend $T -n 8 --tag B")
    # Whichever member rebalanced last has the group's subscription.
    t.stays(lambda: sorted(t.received("c1", "c2")), [0, 4])


@story
def two_topics_in_one_group(t):
    t.topic("$U")
    t.topic("$V")
    t("consumer add c1 -g $g -t $U\nconsumer add c2 -g $g -t $V")
    t.owns(c1=[0, 1], c2=[2, 3])


@story
def two_members_with_one_id(t):
    t.topic()
    t("consumer add c1 -g $g -t $T instanceName=$same\nconsumer add c2 -g $g -t $T instanceName=$same")
    t.owns(c1=[0, 1], c2=[0, 1])
    t("send $T -n 16")
    t.gets(c1=8, c2=8)


@story
def a_new_group_reads_a_young_queue_from_the_start(t):
    t.topic()
    t("send $T -n 8\nconsumer add c1 -g $g -t $T consumeFromWhere=CONSUME_FROM_LAST_OFFSET")
    t.gets(c1=8)


@story
def broadcasting(t):
    t.topic()
    t("mqadmin updateSubGroup -b @a -g $made")
    for name, group in (("c1", "$g"), ("c2", "$g"), ("c3", "$made")):
        t(f"consumer add {name} -g {group} -t $T messageModel=BROADCASTING")
    t.owns(c1=[0, 1, 2, 3], c2=[0, 1, 2, 3], c3=[0, 1, 2, 3])
    t("send $T -n 8")
    t.gets(c1=8, c2=8, c3=0)


@story
def retries_and_a_dead_letter(t):
    t.topic()
    t("consumer add c1 -g $g -t $T --fail-rate 1 maxReconsumeTimes=3")
    t.owns(c1=[0, 1, 2, 3])  # on 5.3 a new group can skip a first message that is stored while it starts
    t("send $T")
    t.soon(lambda: t.route("%DLQ%$g"), {"broker-a": "r1 w1 p6"})
    t.gets(c1=4)
    assert (stored(t, "%RETRY%$g"), stored(t, "%DLQ%$g")) == (3, 1)


@story
def a_delayed_message(t):
    t.topic()
    t("consumer add c1 -g $g -t $T\nsend $T --delay 6\nsend $T --delay 3")
    t.gets(c1=1)
    assert (t.cluster.store("broker-a") / "consumequeue/SCHEDULE_TOPIC_XXXX/2").is_dir()


@story
def transactions(t):
    t.topic()
    t("producer add $tx heartbeatBrokerInterval=300\nconsumer add c1 -g $g -t $T")
    t.owns(c1=[0, 1, 2, 3])
    t("send $T --from $tx --transaction commit\nsend $T --from $tx --transaction rollback")
    t.gets(c1=1)
    t("send $T --from $tx --transaction unknown --on-check commit")
    t.gets(c1=2)
    t("send $T --from $tx --transaction unknown --on-check unknown")
    t.soon(lambda: t.route("TRANS_CHECK_MAX_TIME_TOPIC").get("broker-a"), "r1 w1 p6")
    t.soon(lambda: given_up(t, "broker-a"), 2)  # one from each kind of client
    t.gets(c1=2)


@story
def a_check_goes_only_to_the_producer_group_of_the_half(t):
    t.topic(on="b")
    t("producer add $new heartbeatBrokerInterval=300\nproducer add $old\nconsumer add c1 -g $g -t $T")
    t.owns(c1=[0, 1, 2, 3])
    t("send $T --from $new\nsend $T --from $old --transaction unknown --on-check commit\nproducer stop $old")
    t.soon(lambda: t.route("TRANS_CHECK_MAX_TIME_TOPIC").get("broker-b"), "r1 w1 p6")
    t.soon(lambda: given_up(t, "broker-b"), 2)  # one from each kind of client
    t.gets(c1=1)


@story
def sql_needs_enable_property_filter(t):
    t.topic()
    error = t.attempt("consumer add c1 -g $g -t $T --sql 'n > 1'")["error"]
    assert error["code"] == 1
    assert "The broker does not support consumer to filter message by SQL92" in error["message"]


@story
def sharding_keys(t):
    t.topic()
    for key, queue in {"order-1": 2, "order-2": 1, "订单": 3, "polygenelubricants": 0}.items():
        assert t.sent(f"send $T --sharding-key {key}") == {f"broker-a:{queue}": 1}


@story
def a_resize_moves_a_sharding_key(t):
    t.topic()
    t(f"producer add p {QUICK}")
    assert t.sent("send $T --from p --sharding-key e") == {"broker-a:1": 1}
    t.topic(read=8, write=8)
    t.soon(lambda: t.sent("send $T --from p --sharding-key e"), {"broker-a:5": 1})


@story
def orderly_consumers_and_batches(t):
    t.topic()
    t("consumer add c1 -g $g -t $T --orderly\nconsumer add c2 -g $g -t $T --orderly")
    t.owns(c1=[0, 1], c2=[2, 3])
    t("send $T -n 5 --sharding-key order-1\nsend $T -n 3 --sharding-key order-2")
    t.gets(c1=3, c2=5)
    assert list(t.sent("send $T -n 6 --batch").values()) == [6]
    t.soon(lambda: sum(t.received("c1", "c2")), 14)


@story
def a_timer_comes_at_its_time_or_at_once(t):
    t.topic()
    t("consumer add c1 -g $g -t $T")
    t.owns(c1=[0, 1, 2, 3])
    t("send $T --property TIMER_DELAY_SEC=3600\nsend $T --property TIMER_DELAY_SEC=1")
    t("send $T --property TIMER_DELIVER_MS=1735725600")
    t.gets(c1=2 if t.cluster.is_5 else 3)
    assert t.codes("send $T --property TIMER_DELAY_SEC=345600") == ([13] if t.cluster.is_5 else [])


@pytest.mark.parametrize("told", STORIES, ids=lambda told: told.__name__)
def test_story(both_clients, told):
    both_clients(told)

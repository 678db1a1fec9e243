"""The mistakes of somebody who moves to RocketMQ 5 are told, and told truly."""

import pytest

from engine.events.applications import RefusalCause, RequestRefused
from engine.events.nodes import MemberExpired
from engine.protocol.codes import Request
from engine.protocol.messaging import FaultCause, ProxyFault
from playground.doctor.fixes.proxies import move_limit

MIXED = """
    broker add new playground.rocketmq=5.3
    broker add old
    proxy add px
    topic create Orders -c DefaultCluster -r 1 -w 1
"""


@pytest.mark.parametrize("timer", ["--timer 1m", "--property TIMER_DELAY_SEC=60"])
def test_a_timer_that_a_broker_ignores(play, timer):
    play(f"{MIXED}\nsend Orders -n 2 {timer}")
    assert "old ignored TIMER_DELAY" in play.text and "new ignored" not in play.text
    assert "The nearest is level 5, 1m" in play.causes()


def test_a_type_that_a_broker_ignores(play):
    play(f"{MIXED}\ntopic create F -c DefaultCluster --type FIFO")
    assert "old ignored the attributes of F" in play.text and "new ignored" not in play.text


@pytest.mark.parametrize(("target", "warnings"), [("-c DefaultCluster", 1), ("-b old", 1), ("-b new", 0)])
def test_mqadmin_warns_of_ignored_attributes_too_but_not_in_its_own_output(play, target, warnings):
    result = play(f"{MIXED}\nmqadmin updateTopic -t F {target} -a +message.type=FIFO")
    assert play.text.count("ignored") == play.text.count("old ignored the attributes of F") == warnings
    assert "ignored" not in result["output"]


def test_a_refused_recall_has_its_cause_and_its_fix(play):
    play(f"{MIXED}\nsend Orders --timer 1m --key k --queue new:0")
    assert play.refused("message recall k").code == 16
    assert play.causes() == "recallMessageEnable is off on new, as it is by default."
    play("fix\nmessage recall k")


def test_a_grpc_consumer_of_an_old_broker(play):
    play(f"{MIXED}\nconsumer add c -g g -t Orders --proxy px\nsend Orders -n 2\nadvance 5s")
    assert "old runs RocketMQ 4.9" in play.causes()
    play("fix\nadvance 1m\nexpect consumer.c.received == 2")


def test_a_mistyped_topic_through_a_proxy(play):
    play(f"{MIXED}\nproducer add p --proxy px\nsend Ordres --from p")
    assert "Orders exists, and its name is almost the same" in play.causes()
    assert play("show proxy px")["topics"]["Ordres"] is None
    assert "None" not in play.text


def test_a_silent_member_that_pops_kept_no_queue(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px\ntopic create T -b a")
    play("consumer add c -g g -t T --proxy px\nlink cut c px\nadvance 3m")
    [dropped] = [entry for entry in play.cluster.events.decisions() if isinstance(entry.event, MemberExpired)]
    said = play.causes(f"why {dropped.number}")
    assert "owned no queue" in said and "rebalance" not in said


def test_the_progress_of_a_grpc_group_needs_its_topic(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px\ntopic create T -b a -r 1 -w 1")
    play("consumer add c -g g -t T --proxy px\nsend T\nadvance 1s\nconsumer stop c\nadvance 1m\nsend T -n 3")
    assert play.refused("mqadmin consumerProgress -g g").code == 17
    assert play("mqadmin consumerProgress -g g -t T")["diffTotal"] == 3


def test_fix_is_for_what_why_showed_though_another_client_has_had_trouble_since(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px\nproducer add p --proxy px\nsend T --from p\nwhy")
    other = RequestRefused("a", "@shop", RefusalCause.NOT_A_NAME_SERVER, Request.SEND_MESSAGE, 3, "not supported")
    play.cluster.events.emit(other)
    assert play("fix")["label"].startswith("Create T")


@pytest.mark.parametrize(
    ("version", "line", "said"),
    [
        ("5.3", "nothingLikeAnyKey=1", "is not a key of RocketMQ 5.3.3"),
        ("4.9", "nothingLikeAnyKey=1", "is not a key of RocketMQ 4.9.8"),
        ("5.3", "haSlaveFallbehindMax=1", "is called haMaxGapNotInSync in RocketMQ 5.3.3"),
        ("5.3", "mapedFileSizeCommitLog=1", "became mappedFileSizeCommitLog in RocketMQ 4.5.2"),
        ("5.3", "enableTopicMessageTypeCheck=false", "is a proxy's setting"),
    ],
)
def test_a_wrong_key_is_judged_by_the_brokers_own_version(play, version, line, said):
    play(f"broker add a playground.rocketmq={version}")
    with (play.home / "conf/a.conf").open("a") as conf:
        conf.write(f"{line}\n")
    play.reload()
    assert said in play("why misread_line")["title"]


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("proxy stop px", "px is not running"),
        ("proxy freeze px", "px is frozen"),
        ("proxy add other\nproxy remove px", "px has been removed"),
        ("link cut c px", "between c and px is cut"),
        ("link cut px a", "between px and a is cut"),
        ("consumer freeze c", "c is frozen"),
        ("conf set a playground.rocketmq=4.9\nbroker restart a", "a runs RocketMQ 4.9"),
    ],
)
def test_a_group_that_cannot_pop_is_stuck_and_not_slow(play, fault, said):
    play("broker add a playground.rocketmq=5.3\nproxy add px\ntopic create T -b a -r 1 -w 1")
    play(f"consumer add c -g g -t T --proxy px\nsend T\nadvance 1s\n{fault}\nadvance 30s\nsend T -n 3\nadvance 70s")
    assert play.rules() == ["group_stuck"]
    assert said in play.causes("why group_stuck")
    play("fix group_stuck\nadvance 2m\nexpect groups.g.state == ok\nexpect group.g.lag == 0")


def test_one_member_that_can_pop_is_enough(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px\ntopic create T -b a -r 1 -w 1")
    play("consumer add cut -g g -t T --proxy px\nconsumer add slow -g g -t T --proxy px --rate 1\nlink cut cut px")
    play("send T -n 1500\nadvance 70s")
    assert play("show groups")["g"]["lag"] > 0
    assert "group_stuck" not in play.rules()


def test_the_number_of_a_failure_that_goes_on_still_leads_to_its_fix(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px\nproducer add p -t T --rate 2 --proxy px\nadvance 1s")
    number = play("show events --surprises")[-1]["number"]
    play("advance 5s")
    assert number not in [event["number"] for event in play("show events")]
    assert play(f"fix {number}")["label"].startswith("Create T")


def test_messages_that_came_back_to_a_group_with_no_members(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px\ntopic create T -b a")
    play("consumer add c -g g -t T --proxy px --rate 0\nsend T -n 3\nadvance 1s\nconsumer kill c\nadvance 2m")
    assert play("why g")["title"] == "g has no members, and has yet to acknowledge 3 messages of T"
    play("fix\nconsumer set c --rate max\nadvance 3m")
    assert play("show findings") == []


def test_a_shorter_long_poll_leaves_room_for_the_next_call(play):
    play("broker add a playground.rocketmq=5.3\nproxy add px")
    key, snapshot = "grpcClientConsumerMinLongPollingTimeoutMillis", play.session.snapshot()
    fault = ProxyFault(FaultCause.UNDER_LIMIT, key=key, limit=5000, amount=4009)
    assert move_limit(snapshot, snapshot.proxy("px"), fault).lines == [f"proxy set {key}=3500"]


def test_each_broker_of_a_mixed_cluster_shows_its_version(play):
    play(f"{MIXED}\nexpect broker.new.rocketmq == 5.3\nexpect broker.old.rocketmq == 4.9")


def test_timers_that_a_downgrade_leaves_behind(play):
    play("broker add b playground.rocketmq=5.3\ntopic create T -b b\nconsumer add c -g g -t T\nsend T --timer 5m")
    play("conf set b playground.rocketmq=4.9\nbroker restart b\nadvance 10m")
    assert play.rules() == ["timers_left"]
    assert play("show consumer c")["received"] == 0
    play("fix timers_left\nadvance 1m")
    assert (play("show findings"), play("show consumer c")["received"]) == ([], 1)


def test_nothing_is_called_well_while_sends_fail(play):
    play("begin --rocketmq 5.3\nbroker add b\nproxy add px\ntopic create T -b b --type NORMAL")
    play("producer add p -t T --rate 2 --proxy px\nadvance 5s\nproxy stop px\nadvance 1m\nshow findings")
    assert play.text == "No finding, but sends from p fail. Ask `why p`."
    play("fix p\nadvance 1m\nshow findings")
    assert play.text == "Nothing is wrong."


def test_why_does_not_pass_off_an_earlier_event_as_the_cause_of_a_refusal(play):
    play("broker add b\nsend Auto")
    play.refused("mqadmin updateTopic -b b -t TBW102")
    play("why")
    assert play.text.startswith("Your last command was refused") and "something earlier" in play.text

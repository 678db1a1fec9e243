"""Built-in consumers that receive through a proxy."""

import pytest

from engine.events.consuming import MessageConsumed
from engine.events.proxy import ProxyRefused
from engine.protocol.messaging import FaultCause
from tests.outcomes import outcome

START = "broker add broker-a playground.rocketmq=5.3\nproxy add px\ntopic create T -b broker-a -r 1 -w 1\n"
CONSUMER = "consumer add c -g g -t T --proxy px"


def consumed(play):
    events = (entry.event for entry in play.cluster.events.traffic)
    return [(event.queue_offset, event.outcome) for event in events if isinstance(event, MessageConsumed)]


def test_messages_are_received_and_acknowledged(play):
    play(START + f"{CONSUMER} --tags paid\nsend T -n 3 --tag paid --key k{{n}}\nsend T --tag other\nadvance 5m")
    assert play.received("c") == 3
    assert play("show group g")["lag"] == 0
    assert play.rules() == []
    assert [step["kind"] for step in play("message trace k0")["steps"]].count("proxy") == 1


def test_two_members_share_one_queue(play):
    play(START + f"{CONSUMER}\nconsumer add d -g g -t T --proxy px\nproducer add p -t T --rate 2\nadvance 30s")
    assert all(play.received("c", "d"))
    assert play.rules() == []


def test_a_failure_is_retried_and_ends_as_a_dead_letter(play):
    play(
        START + f"mqadmin updateSubGroup -b broker-a -g g -r 2\n{CONSUMER} --fail-key bad\nsend T --key bad\nadvance 3m"
    )
    assert (play.received("c"), play("show group g")["dead"]) == (3, 1)


@pytest.mark.parametrize("then", ["advance 1s", "consumer stop c"])
def test_dead_letters_are_not_resent_to_a_topic_that_pop_never_reads(play, then):
    play(START + f"mqadmin updateSubGroup -b broker-a -g g -r 1\n{CONSUMER} --fail-key bad\nsend T --key bad")
    play(f"advance 3m\n{then}")
    play(play.refused("dlq resend g").message.rpartition(": ")[2] + "\nadvance 1m")
    assert play.received("reader") == 1


def test_a_fifo_group_waits_for_the_message_that_fails(play):
    play(START + f"mqadmin updateSubGroup -b broker-a -g g -r 1 -o true\n{CONSUMER} --fail-key k1")
    play("send T -n 3 --key k{n}\nadvance 1m")
    assert consumed(play) == [(0, "ok"), (1, "failed"), (1, "failed"), (2, "ok")]
    assert play("show group g")["dead"] == 1


def test_an_ack_after_60_s_is_refused_and_the_message_comes_again(play):
    play(START + f"{CONSUMER} --rate 0.015\nsend T\nadvance 3m")
    assert {event.fault.cause for event in play.events(ProxyRefused)} == {FaultCause.HANDLE_EXPIRED}
    assert play("show consumer c")["duplicates"] == 1
    assert play("why px")["fixes"][0]["commands"][0].startswith("proxy set defaultInvisibleTimeMills=")


@pytest.mark.parametrize(("verb", "soon"), [("stop", 1), ("kill", 0)])
def test_what_a_consumer_held_comes_back_soon_only_if_it_says_goodbye(play, verb, soon):
    play(START + f"{CONSUMER} --hang-key k\nsend T --key k\nadvance 19s")
    play(f"consumer {verb} c\nconsumer add d -g g -t T --proxy px\nadvance 20s")
    assert play.received("d") == soon
    assert play("advance 3m\nshow consumer d")["received"] == 1


@pytest.mark.parametrize("fault", ["proxy kill px", "proxy freeze px", "link cut c px", "broker stop broker-a"])
def test_a_fault_is_explained_and_its_fix_lets_messages_through(play, fault):
    play(START + f"{CONSUMER}\nadvance 1s\n{fault}\nadvance 30s")
    assert play("show consumer c")["errors"]
    play("why c\nfix\nadvance 1m\nsend T\nadvance 2m")
    assert (play.received("c"), play("show consumer c")["errors"]) == (1, [])


@pytest.mark.parametrize("options", ["", "--rate 0.5", "--fail-rate 0.5", "--hang-key k1"])
def test_a_save_goes_on_from_the_same_moment(play, options):
    play(START + f"{CONSUMER} {options}\nsend T -n 5 --key k{{n}}\nadvance 3s\nsave s")
    rest = "send T\nadvance 100s\nshow consumer c"
    first = play(rest), outcome(play)
    play("load s")
    assert (play(rest), outcome(play)) == first


@pytest.mark.parametrize("topic", ["T", "Missing"])
def test_an_idle_or_refused_consumer_does_not_keep_a_jump_from_skipping(play, topic):
    play(START + f"consumer add c -g g -t {topic} --proxy px\nadvance 1h")
    assert play.cluster.clock.skipped > 1_800_000


def test_order_is_the_groups_to_decide(play):
    play(START)
    assert "cannot use --orderly" in str(play.refused(f"{CONSUMER} --orderly"))


def test_a_hung_listener_is_not_said_to_pin_an_offset(play):
    play(START + f"{CONSUMER} --hang-key k --threads 1\nsend T --key k\nadvance 1s")
    causes = str(play("why c")["causes"])
    assert "owns no queue" in causes and "offset" not in causes

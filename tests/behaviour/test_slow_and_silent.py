"""A local transaction that outlasts the first check, and name servers and consumers that fall silent."""

import pytest

from engine.events.nodes import MemberExpired
from engine.events.sending import DecidedLate, TransactionState, TransactionStep
from playground.text.problems import Problem

ONE = "broker add a\ntopic create T -b a\nconsumer add c1 -g g -t T\n"
HOST_HANGS = "advance 1m\nnamesrv freeze ns1\nbroker freeze broker-a\nadvance 4m"


@pytest.mark.parametrize(
    ("local", "on_check", "copies"),
    [("commit", "rollback", 1), ("commit", "commit", 2), ("commit", "unknown", 1), ("rollback", "commit", 1)],
)
def test_a_late_decision_and_the_checks_answer_both_count(play, local, on_check, copies):
    play(f"{ONE}send T --transaction {local} --on-check {on_check} --takes 100s\nadvance 1m")
    assert play.received("c1") == copies
    assert [(event.took, event.committed) for event in play.events(DecidedLate)] == [(100_000, local == "commit")]


def test_the_copy_is_checked_until_it_is_given_up_and_nothing_is_called_dead(play):
    play(f"{ONE}send T --transaction commit --takes 100s\nsend T\nundo\nadvance 20m")
    assert [event.step for event in play.events(DecidedLate)] == [TransactionState.COMMITTED, TransactionState.GIVEN_UP]
    steps = play.events(TransactionStep)
    assert max(step.checks for step in steps) == 15 and not any(step.bad_outcome for step in steps)


def test_the_fix_lets_the_same_transaction_end_before_a_check(play):
    slow = "send T --transaction commit --on-check rollback --takes 100s"
    assert any(cause["file"] for cause in play(f"{ONE}{slow}\nwhy")["causes"])
    play(f"fix\n{slow}\nadvance 5m")
    assert (len(play.events(DecidedLate)), play("show conf a")["transactionTimeOut"]) == (1, "200000")


def test_a_decision_before_the_first_check_is_not_late(play):
    play(f"{ONE}send T --transaction commit --on-check commit --takes 20s\nadvance 5m")
    assert (play.received("c1"), play.events(DecidedLate)) == (1, [])


def test_takes_needs_a_transaction(play):
    with pytest.raises(Problem, match="needs --transaction"):
        play("send T --takes 1s")


def failures_after_the_route_expired(play, settings):
    names = [f"p{number}" for number in range(4)]
    play("namesrv add ns2\ncluster add --masters 2\ntopic create T -c DefaultCluster")
    play("".join(f"producer add {name} -t T --rate 0.2 {settings}\n" for name in names) + HOST_HANGS)
    before = {name: play(f"show producer {name}")["failed"] for name in names}
    play("advance 2m")
    return [name for name in names if play(f"show producer {name}")["failed"] > before[name]]


def test_a_timeout_moves_a_client_to_the_next_name_server(play):
    assert failures_after_the_route_expired(play, "") == []
    assert [f.about for f in play.session.monitor.findings if f.rule == "silent_broker"] == [("broker-a",)]


def test_a_client_that_keeps_its_connection_keeps_its_old_route(play):
    stuck, *_ = failures_after_the_route_expired(play, "clientCloseSocketIfTimeout=false")
    assert "still asks ns1" in play(f"why {stuck}")["title"]
    failed = play(f"fix\nadvance 10s\nshow producer {stuck}")["failed"]
    assert play(f"advance 2m\nshow producer {stuck}")["failed"] == failed


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("consumer freeze c1", "is frozen"),
        ("link cut c1 a", "is cut"),
        ("consumer set c1 heartbeatBrokerInterval=600000", "heartbeatBrokerInterval is 10m"),
    ],
)
def test_a_dropped_member_has_its_cause_and_a_fix(play, fault, cause):
    play(f"{ONE}advance 5s\n{fault}\nadvance 3m")
    (number,) = (e.number for e in play.cluster.events.decisions() if isinstance(e.event, MemberExpired))
    assert any(cause in one["text"] for one in play(f"why {number}")["causes"])
    play(f"fix {number}\nadvance 4m\nsend T -n 8")
    assert (play.received("c1"), len(play.events(MemberExpired))) == (8, 1)


def test_a_decision_is_lost_when_its_broker_has_left_the_route_meanwhile(play):
    play("cluster add --masters 2\ntopic create T -c DefaultCluster -r 1 -w 1\nlink cut ns1 broker-a")
    play("send T --queue broker-a:0 --transaction commit --on-check commit --takes 5m")
    assert play("message find -t T")["total"] == 1

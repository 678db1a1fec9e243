"""Whatever goes wrong with a message is noticed, has a cause, and comes before routine in `why`."""

import random

import pytest

from playground.labs.audit import Audit, AuditState
from playground.text import words
from tests.playground.doctor.test_rules import C1, C2, A, T, tell

ONE = f"{A}; {T} -r 1 -w 1"
TWO = f"{A}; {T} -r 2 -w 2"
SMALL = f"{A} mappedFileSizeCommitLog=4096 fileReservedTime=1; {T} -r 1 -w 1"
MIXED = f"{TWO}; {C1} --tags A; {C2} --tags B; advance 1s; send T -n 4 --tag A; send T -n 4 --tag B; advance 1s"
KEYED = "send T -n 3 --sharding-key k --key k"

# name: (story, the fact of `show delivery`, its value, a part of the causes)
STORIES = {
    "replayed": (f"{ONE}; send T -n 5; {C1}", "history", 5, "CONSUME_FROM_LAST_OFFSET is never used"),
    "new group": (
        f"{ONE} ; conf set broker-a playground.hostMemory=1k; send T -n 9; {C1}",
        "skipped",
        9,
        "LAST_OFFSET",
    ),
    "broadcast start": (f"{ONE}; send T -n 3; {C1} messageModel=BROADCASTING", "skipped", 3, "its own offsets"),
    "broadcast failure": (
        f"{ONE}; {C1} messageModel=BROADCASTING --fail-rate 1; send T -n 2",
        "skipped",
        2,
        "whatever maxReconsumeTimes says",
    ),
    "two subscriptions": (MIXED, "skipped", 6, "subscri"),
    "reset": (f"{ONE}; {C1} --rate 0; send T -n 4; offset reset g T --to end", "skipped", 4, "rewritten"),
    "mqadmin reset": (
        f"{ONE}; {C1} --rate 0; send T -n 4; advance 11s; mqadmin resetOffsetByTime -g g -t T -s now; advance 1m",
        "skipped",
        4,
        "rewritten",
    ),
    "offset ahead": (
        f"{ONE}; {C1}; send T -n 5; consumer stop c1; mqadmin deleteTopic -c DefaultCluster -t T; {T} -r 1 -w 1; "
        "send T -n 8; consumer start c1",
        "skipped",
        5,
        "shorter",
    ),
    "expired": (f"{SMALL}; {C1}; consumer stop c1; send T -n 30; advance 1d", "expired", 22, "deleteWhen"),
    "power cut": (
        f"{ONE}; {C1}; advance 1m; consumer stop c1; send T -n 3; broker powercut broker-a; broker start broker-a",
        "lost",
        3,
        "ASYNC_FLUSH",
    ),
    "dead": (f"{ONE}; {C1} --fail-rate 1 maxReconsumeTimes=1; send T; advance 2m; why g", "dead", 1, "%DLQ%g"),
    "killed": (
        f"{ONE}; {C1}; advance 11s; send T -n 3; consumer kill c1; consumer start c1",
        "duplicates",
        1,
        "persistConsumerOffsetInterval",
    ),
    "answer lost": (
        f"{ONE}; {C1}; producer add p --resend 1; send T --from p; link drop p broker-a; send T --from p",
        "duplicates",
        1,
        "sent the message again",
    ),
    "new topic": (f"{A}; {C1}; send T; advance 1m", "late", 1, "pollNameServerInterval"),
    "slow listener": (f"{ONE}; {C1} --rate 0.25; send T -n 4; advance 1m", "late", 2, "waited for the listener"),
    "member away": (f"{ONE}; {C1}; consumer stop c1; send T; advance 1m; consumer start c1", "late", 1, "c1 started"),
    "frozen member": (
        f"{TWO}; {C1}; {C2}; consumer freeze c2; advance 30s; send T -n 2; advance 3m",
        "late",
        1,
        "120 s",
    ),
    "retry overtaken": (
        f"{ONE}; {C1} --fail-rate 1; advance 1m; send T --sharding-key k; "
        f"consumer set c1 --fail-rate 0; {KEYED}; advance 1m",
        "reordered",
        1,
        "has to be orderly",
    ),
    "resized": (
        f"{TWO}; {C1} --orderly --rate 0.05; {KEYED}; {T} -r 4 -w 4; advance 31s; {KEYED}; advance 5m",
        "reordered",
        1,
        "writeQueueNums",
    ),
}


def of_group(play, group="g"):
    return play("show delivery T")["groups"][group]


@pytest.mark.parametrize("name", STORIES)
def test_it_is_counted_and_a_bare_why_explains_it(play, name):
    story, fact, count, cause = STORIES[name]
    tell(play, story)
    assert cause in play.causes(), play.text
    assert of_group(play)[fact] == count, play.text
    words.set_language("zh")
    for outcome in play("show delivery T")["outcomes"]:
        assert not play.causes(f"why {outcome['event']}").isascii()


@pytest.mark.parametrize(
    "story",
    [
        f"{TWO}; {C1}; {C2}; producer add p -t T --rate 5 --shards 3; advance 3m",
        f"{TWO}; send T -n 5; advance 1m; {C1} consumeFromWhere=CONSUME_FROM_FIRST_OFFSET",
        f"{TWO}; {C1} --tags A; {C2} --tags A; send T -n 4 --tag B; send T --tag A; advance 1m",
        f"{TWO}; {C1}; send T -n 4 --delay 5; advance 2m",
        f"{TWO}; {C1}; send T -n 4; advance 1m; broker restart broker-a; advance 1m; consumer restart c1; send T",
    ],
)
def test_a_healthy_group_has_none(play, story):
    tell(play, story)
    report = play("show delivery T")
    assert report["outcomes"] == [] and report["groups"]["g"]["missing"] == 0 < report["groups"]["g"]["handled"]


def test_a_rebalance_does_not_hide_an_outcome_until_much_later(play):
    tell(play, f"{TWO}; send T -n 4; {C1}; {C2}; advance 1h")
    assert all("old messages" in play(line)["title"] for line in ("why", "why c2", "why g", "why T"))
    play("consumer stop c2")
    assert "rebalanced" in play("why")["title"]


def test_a_finding_that_was_there_at_opening_comes_first(play):
    tell(play, f"{A}; {T} -r 2 -w 4")
    play.reopen()
    play("topic create U -b broker-a\nconsumer add c1 -g g -t U")
    assert play("why")["title"] == play("show findings")[0]["message"]
    assert play("fix")["symptom"] == "gone"


def test_a_refusal_is_over_once_sends_succeed(play):
    tell(play, f"{A} autoCreateTopicEnable=false; send T; {T}; send T; {C1} consumeFromWhere=CONSUME_FROM_FIRST_OFFSET")
    assert "could not send" not in play("why")["title"]


def test_the_fix_for_a_topic_on_one_of_two_masters_spreads_it(play):
    assert play("cluster add --masters 2\nsend T\nfix")["symptom"] == "gone"
    assert play.route("T") == {"broker-a": "r4 w4 p6", "broker-b": "r4 w4 p6"}


def test_the_fix_for_two_subscriptions_recovers_what_was_skipped(play):
    tell(play, MIXED)
    assert play("fix")["symptom"] == "gone"
    play("advance 1m")
    assert [(g["handled"], g["missing"]) for g in play("show delivery T")["groups"].values()] == [(6, 0), (4, 0)]
    assert not play.rules()


def test_skipped_messages_stay_a_finding_after_a_mend_by_hand(play):
    tell(play, MIXED, "consumer set c1 --tags A||B; consumer set c2 --tags A||B; advance 1m")
    assert play.rules() == ["skipped_messages"]
    play("fix\nadvance 1s")
    assert not play.rules() and of_group(play)["handled"] == 8


def test_an_offset_that_was_edited_by_hand_is_noticed(play):
    tell(play, f"{ONE}; {C1}; send T; consumer stop c1; send T -n 6; broker stop broker-a")
    table = play.store() / "config" / "consumerOffset.json"
    table.write_text(table.read_text().replace('"T@g":{0:1', '"T@g":{0:5'))
    tell(play, "broker start broker-a; consumer start c1")
    assert of_group(play)["skipped"] == 4 and play.rules() == ["skipped_messages"]


@pytest.mark.parametrize(
    ("send", "cause"),
    [
        ("send T --delay 19", "above the highest"),
        ("conf set broker-a 'messageDelayLevel=1s 2s 3s'; send T --delay 3", "needs a restart"),
        ("send T --delay 3 --transaction commit", "cannot have a delay"),
    ],
)
def test_a_send_that_is_accepted_against_its_intent_is_explained(play, send, cause):
    tell(play, ONE, send, C1)
    assert cause in play.causes("why T"), play.text
    assert play("show delivery T")["outcomes"][0]["outcome"] == "unintended"


def test_the_books_survive_a_reopening_and_go_back_with_an_undo(play):
    tell(play, MIXED)
    assert of_group(play)["missing"] == 6
    play("advance 1m")
    before = of_group(play)
    play.reopen()
    assert of_group(play) == before
    play("send T -n 2 --tag A\nundo")
    assert of_group(play) == before


def test_an_unknown_topic_is_refused(play):
    play(A)
    assert "Nope" in play.refused("show delivery Nope").message


STEPS = (
    *["send T -n 7 --sharding-key k{n} --key k{n}", "send T -n 9 --sharding-key k --key k", "advance 3s", "advance 40s"]
    * 3,
    *(f"consumer {verb} c{n}" for verb in ("stop", "kill", "start", "start", "freeze", "thaw") for n in (1, 2)),
    "broker powercut broker-a; broker start broker-a",
    "broker kill broker-a; broker start broker-a",
    "offset reset g T --to end",
    f"mqadmin deleteTopic -c DefaultCluster -t T; {T} -r 2 -w 2",
    f"{T} -r 4 -w 3",
    "advance 1d",
)


@pytest.mark.parametrize("seed", range(12))
def test_no_loss_repeat_or_disorder_goes_unnoticed(play, seed):
    """The labs' audit follows every message by its id, and knows nothing of these books."""
    rng = random.Random(seed)
    tell(play, f"{A} mappedFileSizeCommitLog=4096 fileReservedTime=1; {T} -r 2 -w 2; {C1}; {C2} --rate 2")
    audit = Audit(AuditState(began=play.cluster.clock.now), play.session.stores)
    play.cluster.events.listeners.append(audit)
    script = "; ".join(rng.choices(STEPS, k=25))
    ending = f"{T} -r 4 -w 4; consumer thaw c1; consumer thaw c2; consumer start c1; consumer start c2; advance 10m"
    for line in f"{script}; {ending}".split("; "):
        play.attempt(line)
    truth, noticed = audit.report(play.session.snapshot(), "T")["groups"]["g"], of_group(play)
    assert (noticed["handled"], noticed["duplicates"]) == (truth["handled"], truth["duplicates"]), script
    assert noticed["reordered"] == truth["reordered"], script
    assert bool(noticed["lost"]) >= bool(truth["missing"]), script
    assert all(play.causes(f"why {outcome['event']}") for outcome in play("show delivery T")["outcomes"])


def test_a_slave_that_acl_locks_out_is_let_in_and_nobody_else_is(play):
    tell(
        play, "acl set operator --secret a-long-secret --admin true; cluster add --masters 1 --slaves 1 aclEnable=true"
    )
    assert "A slave does not sign" in play.causes("topic create T -c DefaultCluster\nadvance 1m\nwhy")
    assert play("fix")["symptom"] == "gone"
    play("advance 40s")
    assert "T" in play.session.snapshot().broker("broker-a-s").topics
    assert play.codes("send T") == [1]


def test_topics_that_a_power_cut_zeroed_are_brought_back(play):
    tell(play, f"{TWO}; {C1}; consumer stop c1; send T -n 3; advance 2m; broker powercut broker-a")
    for table in (play.store() / "config").glob("topics.json*"):
        table.write_bytes(bytes(table.stat().st_size))
    play.reload()
    assert "only zero bytes" in play.refused("broker start broker-a").message
    assert [finding["rule"] for finding in play("fix")["newFindings"]] == ["topic_lost"]
    play("fix\nconsumer start c1\nadvance 1s")
    assert play.received("c1") == 3 and not play.rules()

"""DLedger's elections and its log, as on real brokers (tests/interop/test_dledger.py)."""

import pytest

from engine.events.failover import AcknowledgedLost, ElectionFailed, LeaderElected, TailCut
from engine.store.index import Query
from tests.engine.runtime.test_parking import compare

N0, N1, N2 = NODES = [f"broker-a-n{number}" for number in range(3)]
GROUP = "cluster add --dledger {}\ntopic create T -b broker-a -r 1 -w 1\nadvance 45s\n"
LED_BY_N1 = GROUP.format("preferredLeaderId=n1")


def master(play):
    return play("show replicas broker-a")["master"]


def followers(play):
    leader = master(play)
    return [node for node in NODES if node != leader]


def ids(play):
    return list(play.session.snapshot().route("T").broker_datas[0].broker_addrs)


def isolate(node, verb="cut"):
    return "".join(f"link {verb} {node} {other}\n" for other in NODES if other != node)


def test_the_route_has_the_leader_as_0_and_each_follower_after_its_id(play):
    play(LED_BY_N1)
    shown = play("show replicas broker-a")
    assert (shown["master"], shown["inSync"], ids(play)) == (N1, NODES, [0, 1, 3])


def test_a_new_master_has_every_message_within_seven_seconds(play):
    play(GROUP.format("") + "consumer add c1 -g g -t T\nsend T -n 5")
    old, epoch = master(play), play("show replicas broker-a")["epoch"]
    play(f"broker kill {old}\nadvance 3900ms")
    assert master(play) is None
    play("advance 3200ms")
    assert master(play) not in (None, old) and play("show replicas broker-a")["epoch"] > epoch
    assert play.codes("send T") == [10001]  # its route is the old one
    assert "is the master now" in play("why default")["causes"][-1]["text"]
    play("advance 30s\nsend T -n 2\nadvance 30s")
    assert (
        play("show topic T")["messages"],
        play("show consumer c1")["received"] - play("show group g")["duplicates"],
    ) == (7, 7)


@pytest.mark.parametrize(("version", "remark"), [("4.9", "[PC_SYNCHRONIZED]"), ("5.3", "in-sync replicas not enough")])
def test_without_a_majority_a_send_fails_and_is_delivered_later(play, version, remark):
    play(GROUP.format(f"playground.rocketmq={version}") + "consumer add c1 -g g -t T")
    leader, (one, other) = master(play), followers(play)
    play(f"producer add p1 retryTimesWhenSendFailed=0\nbroker kill {one}\nbroker kill {other}")
    began = play.cluster.clock.now
    [error] = play("send T --from p1")["errors"]
    assert (error["code"], (play.cluster.clock.now - began) // 100) == (1, 25) and remark in error["message"]
    assert (play.received("c1"), play("show topic T")["messages"]) == (0, 0)
    assert play("advance 4s\nsend T --from p1")["errors"][0]["code"] == {"4.9": 14, "5.3": 2}[version]
    assert 0 not in ids(play) and "no_quorum" in play.rules()
    play("advance 10s")
    assert [event.node for event in play.events(ElectionFailed)] == [leader]
    play("fix no_quorum\nadvance 1m")
    assert (master(play), play.received("c1")) == (leader, 1)


def test_a_leader_that_is_cut_off_acknowledges_nothing_and_loses_its_tail(play):
    play(GROUP.format("") + "consumer add c1 -g g -t T\nsend T --body kept")
    old = master(play)
    assert play(isolate(old) + "send T --body doomed")["errors"]
    play("advance 1m\nsend T --body later\n" + isolate(old, "heal") + "advance 1m")
    assert [play.bodies(node) for node in NODES] == [["kept", "later"]] * 3
    [cut] = play.events(TailCut)
    assert (cut.node, cut.acknowledged, play.events(AcknowledgedLost)) == (old, 0, [])
    assert play.session.snapshot().broker(old).replication.cut.messages == cut.messages
    assert play.wait(play.cluster.hosts[old].index.count(Query("T"))) == 2


def test_the_preferred_leader_takes_over_again_when_it_has_caught_up(play):
    play(LED_BY_N1 + f"broker kill {N1}\nadvance 1m\nsend T -n 3\nbroker start {N1}\nadvance 10s")
    assert (master(play), len(play.bodies(N1))) == (N1, 3)
    assert play.events(LeaderElected)[-1].cause == "preferred"


def test_a_member_that_is_behind_is_never_elected(play):
    play(GROUP.format(""))
    old, (behind, level) = master(play), followers(play)
    play(f"broker kill {behind}\nsend T -n 3\nbroker kill {old}\nbroker start {behind}\nadvance 30s")
    assert (master(play), len(play.bodies(behind))) == (level, 3)


@pytest.mark.parametrize("span", ["0ms", "10ms"])
def test_a_power_cut_of_all_loses_what_was_acknowledged_in_the_last_10_ms(play, span):
    play(GROUP.format("flushDiskType=SYNC_FLUSH") + f"send T -n 2\nadvance 1s\nsend T -n 3\nadvance {span}")
    assert "dledger_can_lose" in play.rules()
    play("".join(f"broker {verb} {node}\n" for verb in ("powercut", "start") for node in NODES) + "advance 15s")
    lost = [len(event.ids) for event in play.events(AcknowledgedLost)]
    assert (lost, play("show topic T")["messages"]) == (([3], 2) if span == "0ms" else ([], 5))
    if lost:
        assert "only in memory" in str(play(f"why {play.events(AcknowledgedLost)[0].ids[1]}")["causes"])


def test_a_wiped_member_helps_to_elect_a_leader_that_lacks_messages(play):
    play(GROUP.format("") + "send T")
    old, (behind, wiped) = master(play), followers(play)
    play(f"broker kill {behind}\nsend T -n 4\nbroker kill {old}\nbroker kill {wiped}\nbroker wipe {wiped}")
    play(f"broker start {wiped}\nbroker start {behind}\nadvance 15s\nbroker start {old}\nadvance 15s")
    assert [(event.node, len(event.ids)) for event in play.events(AcknowledgedLost)] == [(behind, 4)]
    assert [event.acknowledged for event in play.events(TailCut)] == [4]
    assert "lost its log" in str(play("why T")["causes"])


def test_a_stalled_leader_stops_its_heartbeats(play):
    play(GROUP.format(""))
    old = master(play)
    play(f"broker stall {old} 30s\nsend T\nadvance 10s")
    assert master(play) not in (None, old)


def test_delays_transactions_and_retries_go_on_under_the_new_master(play):
    play(GROUP.format("") + "consumer add c1 -g g -t T\nproducer add p1\nsend T --from p1 --delay 5")
    play(f"send T --from p1 --transaction unknown --on-check commit\nbroker kill {master(play)}\nadvance 5m")
    assert play.received("c1") == 2


def test_a_topic_that_is_seconds_old_is_not_on_the_new_master(play):
    play(GROUP.format("autoCreateTopicEnable=false") + "topic create New -b broker-a -r 2 -w 2\nsend New")
    assert "successor_lacks" in play.rules()
    play(f"broker kill {master(play)}\nadvance 40s")
    assert play.codes("send New") == [17] and "master_lacks" in play.rules()
    assert play("fix default\nshow topic New")["messages"] == 1


def test_retention_keeps_an_hour_more_and_a_late_member_starts_at_what_is_left(play):
    play(
        GROUP.format(
            "mappedFileSizeCommitLog=4096 fileReservedTime=1 diskMaxUsedSpaceRatio=10 playground.diskSize=100k"
        )
    )
    leader, late = master(play), followers(play)[0]
    play(f"send T -n 3\nbroker kill {late}\nsend T -n 80\nadvance 90m")
    assert play(f"show broker {leader}")["minOffset"] == 0
    play(f"advance 40m\nbroker start {late}\nadvance 10s\nsend T\nadvance 5s")
    first = play.cluster.hosts[leader].store.bounds("T", 0)
    assert first[0] > 3 and play.cluster.hosts[late].store.bounds("T", 0) == first
    play.reopen()
    assert play.cluster.hosts[late].store.bounds("T", 0) == first and play("send T")["errors"] == []


def test_an_ordinary_broker_keeps_its_commitlog_when_it_turns_to_dledger(play):
    play("broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\nsend T --body before")
    play("conf set broker-a enableDLegerCommitLog=true dLegerGroup=g dLegerSelfId=n0 dLegerPeers=n0-127.0.0.1:40911")
    play("broker restart broker-a\nadvance 1s\nsend T --body after\nsave both\nload both")
    play.reopen()
    assert play.bodies("broker-a") == ["before", "after"]
    assert play("consumer add c1 -g g -t T\nshow consumer c1")["received"] == 2


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("", "dLegerSelfId is not set"),
        ("dLegerSelfId=../x dLegerPeers=../x-h:1", "NumberFormatException"),
        ("dLegerSelfId=n0", "dLegerPeers is not set"),
        ("dLegerSelfId=n3 dLegerPeers=n0-h:1", "fail to init self address"),
        ("dLegerSelfId=n0 dLegerPeers=n0-h", "no port"),
        ("dLegerSelfId=n0 dLegerPeers=n0-127.0.0.1:9876", "Address already in use"),
    ],
)
def test_a_member_that_cannot_find_itself_does_not_start(play, settings, words):
    assert words in play.refused(f"broker add b enableDLegerCommitLog=true {settings}").message
    assert "start_failed" in play.rules()


def test_undo_in_the_middle_of_an_election_gives_the_same_leader(play):
    play.session.autosave = True
    play(GROUP.format("") + "send T -n 3")
    play(f"link delay {' '.join(followers(play))} 150ms\nbroker kill {master(play)}\nadvance 5500ms")
    after = play("advance 20s\nshow replicas broker-a"), play.events(LeaderElected)[-1]
    assert (play("undo\nadvance 20s\nshow replicas broker-a"), play.events(LeaderElected)[-1]) == after


@pytest.mark.parametrize(
    "fault",
    [
        "",
        f"broker freeze {N1}",
        f"broker powercut {N0}\nbroker kill {N1}",
        isolate(N1),
        f"broker freeze {N0}\nbroker freeze {N2}",
    ],
    ids=["healthy", "frozen leader", "no majority", "leader cut off", "frozen followers"],
)
def test_a_jump_skips_an_idle_group_and_gives_what_ticking_would(tmp_path, fault):
    mend = f"broker thaw {N1}\n" * (f"freeze {N1}" in fault) + f"broker thaw {N0}\n" * (f"freeze {N0}" in fault)
    mend += f"broker start {N1}\n" * ("kill" in fault) + isolate(N1, "heal") * ("link" in fault)
    after = "advance 2500ms\nshow replicas broker-a\nadvance 40s\nsend T"
    assert compare(tmp_path, f"{LED_BY_N1}send T\n{fault}\nadvance 12m\n{mend}{after}") > 0

"""A controller and its replicas, as on real servers (tests/interop/test_controller.py)."""

import pytest

from engine.events.controller import (
    ControllerMissed,
    CopyTimedOut,
    MasterElected,
    MasterNotElected,
    SyncStateChanged,
    SyncStateStuck,
    TooFewInSync,
)
from engine.events.failover import AcknowledgedLost, TailCut
from engine.events.storage import ReplicaState
from tests import deployments
from tests.engine.runtime.test_parking import compare
from tests.support import Play

N0, N1, N2 = [f"broker-a-n{number}" for number in range(3)]
GROUP = "cluster add --controller {}\ntopic create T -b broker-a -r 1 -w 1\nadvance 45s\nsend T --body first\n"
PAIR = GROUP.format("")
ISOLATE = f"link cut {N0} controller\nlink cut {N0} {N1}\n"


def shown(play):
    data = play("show replicas broker-a")
    return data["master"], data["epoch"], data["inSync"]


def routed(play):
    route, names = play.session.snapshot().route("T"), {h.conf().address: n for n, h in play.cluster.hosts.items()}
    return {id_: names[at] for id_, at in route.broker_datas[0].broker_addrs.items()} if route else {}


def statuses(play, send):
    return list(play(send)["statuses"])


def test_a_killed_master_is_replaced_at_once_and_comes_back_as_a_slave(play):
    play(PAIR)
    assert (shown(play), routed(play)) == ((N0, 1, [N0, N1]), {0: N0, 2: N1})
    play(f"broker kill {N0}")
    assert (shown(play), routed(play)) == ((N1, 2, [N1]), {0: N1})
    play(f"advance 30s\nsend T --body second\nbroker start {N0}")
    assert (shown(play), routed(play)) == ((N1, 2, [N0, N1]), {0: N1, 1: N0})
    assert play.bodies(N0) == ["first", "second"]
    start = play.cluster.hosts[N1].replica_status().runs[1].start
    assert (play.store(N0) / "epochFileCheckpoint").read_text().split()[2:] == ["1-0", f"2-{start}"]
    assert (play.store(N0) / "brokerIdentity").read_text() == "DefaultCluster#broker-a#1"


@pytest.mark.parametrize("fault", [f"broker freeze {N0}", f"broker powercut {N0}", f"link cut {N0} controller"])
def test_a_silent_master_is_replaced_when_its_heartbeats_expire(play, fault):
    play(f"{PAIR}{fault}\nadvance 9s")
    assert len(play.events(MasterElected)) == 1
    play("advance 7s")
    assert (play.events(MasterElected)[-1].cause, shown(play)[:2], routed(play)[0]) == ("expired", (N1, 2), N1)
    play("advance 1m")
    assert routed(play)[0] == N1  # the old one cannot take it back


def test_without_notices_the_roles_change_at_the_next_poll(play):
    play(f"{GROUP.format('notifyBrokerRoleChanged=false')}broker kill {N0}")
    assert (shown(play)[0], play("show controller")["brokers"]["broker-a"]["master"]) == (None, N1)
    play("advance 5s")
    assert shown(play)[0] == N1


def test_only_a_member_of_the_set_is_elected_unless_the_controller_allows_others(play):
    play(f"{PAIR}broker kill {N1}\nsend T --body alone\nbroker kill {N0}\nbroker start {N1}\nadvance 70s")
    assert (shown(play)[0], routed(play)) == (None, {})
    assert [(event.in_sync, event.alive) for event in play.events(MasterNotElected)] == [((N0,), ()), ((N0,), (N1,))]
    play(f"controller set enableElectUncleanMaster=true\nadvance 5s\nbroker start {N0}")
    [lost], [cut] = play.events(AcknowledgedLost), play.events(TailCut)
    assert play.events(MasterElected)[-1].is_unclean and shown(play) == (N1, 5, [N0, N1])
    assert (len(lost.ids), lost.allowed_by) == (1, ("enableElectUncleanMaster=true", "minInSyncReplicas=1"))
    assert (cut.node, cut.messages, cut.acknowledged, play.bodies(N0)) == (N0, 1, 1, ["first"])


def test_min_in_sync_replicas_refuses_a_send_that_only_the_master_would_have(play):
    play(f"{GROUP.format('minInSyncReplicas=2')}broker kill {N1}")
    assert play.codes("send T") == [1] and play.bodies(N0) == ["first"]
    assert play.events(TooFewInSync)[0].in_sync == (N0,)
    assert statuses(play, f"broker start {N1}\nsend T") == ["SEND_OK"]


def test_a_partition_loses_what_the_old_master_acknowledges_alone(play):
    play(f"{GROUP.format('allAckInSyncStateSet=false')}producer add p1 pollNameServerInterval=600000\n{ISOLATE}")
    ids = play("send T --from p1")["ids"] + play("advance 20s\nsend T --from p1")["ids"]  # before and after
    play(f"link heal {N0}\nadvance 40s")
    losses = play.events(AcknowledgedLost)
    assert [id_ for lost in losses for id_ in lost.ids] == ids
    assert {lost.allowed_by for lost in losses} == {("allAckInSyncStateSet=false",)}
    assert shown(play) == (N1, 2, [N0, N1]) and play.bodies(N0) == ["first"]


@pytest.mark.parametrize("setting", ["allAckInSyncStateSet=true", "allAckInSyncStateSet=false inSyncReplicas=2"])
def test_settings_that_keep_the_old_master_from_acknowledging(play, setting):
    play(f"{GROUP.format(setting)}producer add p1 pollNameServerInterval=600000 sendMsgTimeout=5000\n{ISOLATE}")
    assert (
        statuses(play, "send T --from p1") == statuses(play, "advance 30s\nsend T --from p1") == ["FLUSH_SLAVE_TIMEOUT"]
    )
    assert play.events(CopyTimedOut)[0].setting in setting and play.events(SyncStateStuck)[0].code is None
    play(f"link heal {N0}\nadvance 40s")
    assert [(cut.messages, cut.acknowledged) for cut in play.events(TailCut)] == [(2, 0)]
    assert not play.events(AcknowledgedLost)


def test_consumers_get_a_message_only_once_the_whole_set_has_it(play):
    play(f"{PAIR}consumer add c1 -g g -t T\nbroker freeze {N1}\nsend T\nadvance 5s")
    assert play.received("c1") == 1
    play("advance 20s")
    assert (play.received("c1"), play.events(SyncStateChanged)[-1].cause, shown(play)[2]) == (2, "silent", [N0])


def test_a_slave_that_falls_behind_leaves_the_set_and_joins_it_again(play):
    play(f"{GROUP.format('allAckInSyncStateSet=false haMaxTimeSlaveNotCatchup=4000')}broker stall {N1} 15s")
    play("producer add p1 compressMsgBodyOverHowmuch=999999\nsend T -n 3 --size 600000 --from p1\nadvance 10s")
    assert (play.events(SyncStateChanged)[-1].cause, shown(play)[2]) == ("behind", [N0])
    play("advance 10s")
    assert shown(play)[2] == [N0, N1] and len(play.bodies(N1)) == 4


def test_a_learner_copies_and_is_never_elected(play):
    play(f"{PAIR}broker add learner playground.rocketmq=5.3 brokerName=broker-a enableControllerMode=true "
         f"controllerAddr=127.0.0.1:9878 asyncLearner=true\nadvance 10s")  # fmt: skip
    assert (play.bodies("learner"), shown(play)[2]) == (["first"], [N0, N1])
    play(f"broker kill {N1}\nbroker kill {N0}\nadvance 1m")
    assert shown(play)[0] is None


def test_the_longest_log_wins_and_then_the_lowest_priority(play):
    play(f"{GROUP.format('--replicas 3 allAckInSyncStateSet=false')}conf set {N2} brokerElectionPriority=1\nadvance 2s")
    assert shown(play)[2] == [N0, N1, N2]
    play(f"save even\nbroker kill {N0}")
    assert shown(play)[0] == N2
    play(f"load even\nlink cut {N0} {N2}\nsend T\nadvance 2s\nbroker kill {N0}")
    assert shown(play)[0] == N1


def test_without_the_controller_roles_stay_and_its_restart_forgets_nothing(play):
    play(f"{PAIR}controller kill\nadvance 1m")
    assert statuses(play, "send T") == ["SEND_OK"] and all(it.has_role for it in play.events(ControllerMissed))
    play(f"broker kill {N0}\nadvance 1m")
    assert shown(play)[0] is None
    play("controller start\nadvance 6s")
    assert (shown(play), play.events(MasterElected)[-1].cause) == ((N1, 2, [N1]), "absent")


def test_a_controller_inside_a_name_server_shares_its_fate(play):
    play(f"{GROUP.format('enableControllerInNamesrv=true')}namesrv kill ns1")
    assert play("show controller")["state"] == "stopped"
    play("controller start\ncontroller freeze")
    assert play("show cluster")["ns1"]["state"] == "frozen"


def test_a_master_that_restarts_into_its_first_epoch_strands_its_slave(play):
    play(f"{PAIR}controller kill\nbroker stop {N1}\nbroker stop {N0}\ncontroller start\nbroker start {N0}")
    play(f"broker start {N1}\nadvance 1m")
    assert (shown(play), play.session.snapshot().broker(N1).replica) == ((N0, 1, [N0]), ReplicaState.DIVERGED)
    play(f"broker kill {N1}\nbroker wipe {N1}\nbroker start {N1}")
    assert (shown(play)[2], routed(play), play.bodies(N1)) == ([N0, N1], {0: N0, 3: N1}, ["first"])


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (f"conf set {N1} controllerAddr=127.0.0.1:9876", "unreachable"),
        (f"conf set {N1} brokerName=broker-b", "identity"),
        ("controller remove\ncontroller add", "unknown"),
    ],
)
def test_a_broker_that_gets_no_role_is_in_no_route(play, change, cause):
    play(f"{PAIR}broker stop {N1}\n{change}\nbroker start {N1}\nadvance 1m")
    assert [it.cause for it in play.events(ControllerMissed) if not it.has_role] == [cause]
    assert routed(play) == {0: N0}


def test_mqadmin_moves_the_master(play):
    play(PAIR)
    assert "still alive" in str(play.refused("mqadmin electMaster -bn broker-a -b 1"))
    assert play("mqadmin electMaster -a 127.0.0.1:9878 -c DefaultCluster -bn broker-a -b 2")["epoch"] == 2
    assert shown(play) == (N1, 2, [N0, N1])
    known = play("mqadmin getSyncStateSet -c DefaultCluster")["brokers"]["broker-a"]
    assert (known["masterBrokerId"], len(known["inSyncReplicas"])) == (2, 2)
    end = play.cluster.hosts[N0].store.log.end
    assert (
        list(play("advance 6s\nmqadmin getBrokerEpoch -b broker-a")["epochs"].values())
        == [[[1, 0, end], [2, end, end]]] * 2
    )
    assert "#Peer:\tn0:127.0.0.1:9878" in play("mqadmin getControllerMetaData")["output"]


def test_a_4_9_broker_ignores_the_keys_and_5_3_refuses_them_with_dledger(play):
    play("broker add old enableControllerMode=true controllerAddr=127.0.0.1:9878")
    assert play("show replicas old")["mode"] == "master_slave"
    both = "broker add both playground.rocketmq=5.3 enableControllerMode=true enableDLegerCommitLog=true"
    assert "cannot both be true" in str(play.refused(both))


def test_a_controller_with_a_bad_conf_starts_once_that_is_mended(play):
    (play.home / "conf/controller.properties").write_text("controllerDLegerPeers=n0-127.0.0.1:9878\n")
    play.reload()
    assert "controllerDLegerSelfId" in play("save bad\nload bad\nshow controller")["failure"]
    assert play("controller set controllerDLegerSelfId=n0\nshow controller")["state"] == "running"


def test_undo_and_reopening_keep_the_master_and_the_set(play):
    play(f"{PAIR}broker restart {N0}\nadvance 30s\nsend T --body second\nbroker kill {N1}\nundo")
    assert shown(play) == (N1, 2, [N0, N1]) and statuses(play, "send T --body third") == ["SEND_OK"]
    play.reopen()
    assert shown(play) == (N1, 3, [N0, N1]) and statuses(play, "send T --body fourth") == ["SEND_OK"]
    assert play.bodies(N0) == ["first", "second", "third", "fourth"] and not play.events(TailCut)


def test_a_home_comes_back_from_an_export(tmp_path, capsys):
    with Play(tmp_path / "home") as play:
        play(f"{PAIR}broker restart {N0}\nadvance 30s\nsend T")
    deployments.mqplay(capsys, "export", tmp_path / "out", "--home", tmp_path / "home")
    for source in ("home", "out"):
        folders, back = (tmp_path / source / "conf", tmp_path / source / "store"), tmp_path / f"from-{source}"
        deployments.mqplay(capsys, "import", *folders, "--home", back, "--rocketmq", "5.3")
        with Play(back) as play:
            assert play("consumer add c1 -g g -t T\nsend T\nadvance 5s\nshow consumer c1")["received"] == 3
            assert len(shown(play)[2]) == 2


@pytest.mark.parametrize(
    ("fault", "mend"),
    [
        ("", ""),
        ("controller freeze", "controller thaw"),
        (f"broker kill {N1}\nbroker kill {N0}\nbroker start {N1}", f"broker start {N0}"),
        (ISOLATE, f"link heal {N0}"),
    ],
    ids=["idle", "frozen controller", "no master", "partition"],
)
def test_a_jump_skips_and_is_the_same_as_ticking(tmp_path, fault, mend):
    after = "advance 2500ms\nshow replicas broker-a\nadvance 40s\nsend T"
    assert compare(tmp_path, f"{PAIR}{fault}\nadvance 10m\n{mend}\n{after}") > 0

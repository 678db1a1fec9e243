"""A broker's role belongs to its replication, and every part of the broker follows it."""

from engine.broker.replication.status import Role
from engine.snapshot.replicas import TransferKind, replica_group
from engine.snapshot.rounds import rounds_of

PAIR = "cluster add --masters 1 --slaves 1\ntopic create T -b broker-a -r 1 -w 1\n"


def summary(play):
    shown = play("show replicas broker-a")
    return shown["master"], shown["epoch"], shown["inSync"]


def test_show_replicas_of_a_master_and_its_slave(play):
    play(PAIR + "send T -n 3")
    assert summary(play) == ("broker-a", 0, ["broker-a", "broker-a-s"])
    play("broker freeze broker-a-s\nsend T")
    assert summary(play) == ("broker-a", 0, ["broker-a"])
    play("broker kill broker-a")
    assert summary(play) == (None, 0, [])
    assert "broker-a" in play.refused("show replicas broker-z").message


def test_a_copy_on_a_slow_link_is_in_flight_after_an_undo_too(play):
    play.session.autosave = True
    play(PAIR + "link delay broker-a broker-a-s 2s\nsend T\nadvance 5s\nundo")
    snapshot = play.session.snapshot()
    rounds = rounds_of(replica_group(snapshot, "broker-a"), snapshot.now).values()
    in_flight = [sent for exchanges in rounds for exchange in exchanges.values() if (sent := exchange.travelling)]
    assert [(sent.receiver, sent.kind) for sent in in_flight] == [("broker-a-s", TransferKind.COPY)]


def test_a_change_of_role_reaches_the_route_the_delays_and_the_timers(play):
    def timers():
        return {timer.label for timer in play.session.snapshot().timers if timer.node == "broker-a"}

    play("broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\nsend T --delay 2")
    replication = play.cluster.node("broker-a").replication
    replication.become(Role(2, "SLAVE"))
    assert play("advance 10s\nshow topic T")["messages"] == 0
    assert list(play.session.snapshot().route("T").broker_datas[0].broker_addrs) == [2]
    assert timers() & {"slave_sync", "transaction_check"} == {"slave_sync"}
    replication.become(Role(0, "SYNC_MASTER"))
    assert play("advance 1s\nshow topic T")["messages"] == 1
    assert timers() & {"slave_sync", "transaction_check"} == {"transaction_check"}

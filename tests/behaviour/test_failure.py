"""Failure and replicas. Each test named for a case is one observed on RocketMQ 4.9.8 or read from its source."""

import pytest

from engine.client.sending import Sender
from engine.events.storage import ReplicaChanged
from engine.protocol.errors import TimedOut

TWO = "cluster add --masters 2\ntopic create T -c DefaultCluster -r 2 -w 2\nsend T\n"
ONE = "broker add broker-a\ntopic create T -b broker-a -r 1 -w 1\n"
PAIR = "cluster add --masters 1 --slaves 1 {}\ntopic create T -b broker-a -r 1 -w 1\n"


def commitlog(play, broker):
    return {path.name: path.read_bytes() for path in (play.store(broker) / "commitlog").iterdir()}


@pytest.mark.parametrize("verb", ["kill", "stop"])
def test_a_dead_brokers_route_goes_at_once_and_sends_move_on(play, verb):
    play(TWO + f"broker {verb} broker-a")
    assert list(play.route("T")) == ["broker-b"]
    result = play("send T -n 20")
    assert result["statuses"] == {"SEND_OK": 20}
    assert all(queue.startswith("broker-b") for queue in result["sent"])


def test_a_frozen_broker_stays_routed_and_its_timeouts_are_not_retried(play):
    began = play(TWO + "broker freeze broker-a\nshow clock")["now"]
    result = play("send T -n 4")
    assert [error["code"] for error in result["errors"]] == [10002, 10002]
    assert result["sent"] == {"broker-b:1": 2}  # the retry that is never made takes broker-b:0's turn
    assert play("show clock")["now"] - began == 6001
    play("advance 110s")
    assert "broker-a" in play.route("T")
    play("advance 15s")
    assert list(play.route("T")) == ["broker-b"]
    play("broker thaw broker-a\nadvance 30s")
    assert list(play.route("T")) == ["broker-a", "broker-b"]


def test_a_timeout_on_wall_time_is_not_retried_though_the_clock_is_behind(play, monkeypatch):
    play(TWO)
    tries = []

    def time_out(self, queue, message, timeout):
        tries.append(timeout)
        raise TimedOut("127.0.0.1:10911", timeout)

    monkeypatch.setattr(Sender, "_send_to", time_out)
    assert (play.codes("send T"), tries) == ([10002], [3000])


def test_sync_master(play):
    assert play("broker add broker-a brokerRole=SYNC_MASTER\nsend T")["statuses"] == {"SLAVE_NOT_AVAILABLE": 1}
    assert play("show topic T")["messages"] == 1
    assert play("broker add s brokerName=broker-a brokerId=1 brokerRole=SLAVE\nsend T")["statuses"] == {"SEND_OK": 1}
    assert play.codes("broker freeze s\nsend T") == [10002]
    assert play("advance 30s\nsend T")["statuses"] == {"SLAVE_NOT_AVAILABLE": 1}


def test_a_slave_serves_reads_from_copied_offsets_and_is_not_promoted(play):
    play(
        PAIR.format("")
        + "consumer add c1 -g g -t T\nsend T -n 5\nadvance 30s\nconsumer stop c1\nsend T -n 3\nbroker kill broker-a"
    )
    assert play.codes("send T") == [10001]
    assert play.codes("producer add fresh\nsend T --from fresh") == [10005]
    play("consumer add c2 -g g -t T\nadvance 5m")
    assert play.received("c2") == 3
    assert play.codes("send T --from fresh") == [10005]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("brokerRole=SLAVE brokerId=0", "Slave's brokerId must be > 0"),
        ("storePathRootDir=/data", "Lock failed,MQ already started"),
        ("listenPort=10911", "Address already in use"),
        ("listenPort=10913", "Address already in use"),
    ],
)
def test_brokers_that_do_not_start(play, settings, message):
    play("broker add broker-a storePathRootDir=/data")
    assert message in play.refused(f"broker add broker-b {settings}").message
    assert play("show broker broker-b")["state"] == "failed"
    assert play("fix\nshow broker broker-b")["state"] == "running"


@pytest.mark.parametrize(
    ("enabled", "messages", "from_slave"), [("true", 200, True), ("true", 20, False), ("false", 200, False)]
)
def test_a_consumer_far_behind_is_sent_to_the_slave(play, enabled, messages, from_slave):
    play(PAIR.format(f"slaveReadEnable={enabled} playground.hostMemory=50KiB") + f"advance 5s\nsend T -n {messages}")
    play("consumer add c1 -g g -t T consumeFromWhere=CONSUME_FROM_FIRST_OFFSET")
    causes = [event["cause"] for event in play("show events") if event["type"] == "PullSourceChanged"]
    assert causes == (["behind", "back"] if from_slave else [])
    assert play.received("c1") == messages


def test_a_slave_has_its_masters_bytes_and_tables(play):
    play(PAIR.format("mappedFileSizeCommitLog=4096") + "consumer add c1 -g g -t T\nsend T -n 100\nadvance 25s")
    assert commitlog(play, "broker-a-s") == commitlog(play, "broker-a")
    slave = play("show broker broker-a-s")
    assert "T" in slave["topics"]
    assert "g" in slave["groups"]


def test_a_slave_that_joins_late_gets_only_the_last_segment(play):
    play("broker add broker-a mappedFileSizeCommitLog=4096\nsend T -n 100")
    play("broker add s brokerName=broker-a brokerId=1 brokerRole=SLAVE mappedFileSizeCommitLog=4096\nbroker restart s")
    master, slave = play("show broker broker-a"), play("show broker s")
    assert slave["maxOffset"] == master["maxOffset"]
    assert slave["minOffset"] == master["maxOffset"] // 4096 * 4096 > 0


def test_a_slave_lags_behind_a_slow_link(play):
    end = play(PAIR.format("") + "link delay broker-a broker-a-s 2s\nsend T\nshow broker broker-a")["maxOffset"]
    assert play("show broker broker-a-s")["maxOffset"] == 0
    assert play("advance 2s\nshow broker broker-a-s")["maxOffset"] == end


def test_four_masters_and_four_slaves_are_one_command(play):
    play("cluster add --masters 4 --slaves 4 --sync\ntopic create T -c DefaultCluster")
    assert play("send T -n 32")["statuses"] == {"SEND_OK": 32}
    assert len(play("mqadmin clusterList")["output"].splitlines()) == 9


@pytest.mark.parametrize(
    ("flush", "fault", "kept"),
    [("ASYNC_FLUSH", "powercut", 3), ("SYNC_FLUSH", "powercut", 8), ("ASYNC_FLUSH", "kill", 8)],
)
def test_only_a_power_cut_under_async_flush_loses_messages(play, flush, fault, kept):
    play(f"broker add broker-a flushDiskType={flush}\nsend T -n 3\nadvance 11s\nsend T -n 5\nmessage find")
    play(f"broker {fault} broker-a\nbroker start broker-a")
    assert play("show topic T")["messages"] == play("message find")["total"] == kept


def test_a_slave_ahead_of_its_master_is_found_and_rebuilt(play):
    play(PAIR.format("") + "send T -n 5\nbroker powercut broker-a\nbroker start broker-a\nadvance 30s")
    assert "diverged_slave" in play.rules()
    play("fix diverged_slave\nsend T -n 2\nadvance 5s")
    assert commitlog(play, "broker-a-s") == commitlog(play, "broker-a")


def test_a_cut_link_expires_the_route_on_that_name_server_only(play):
    play("namesrv add ns2\n" + ONE + "link cut broker-a ns1\nadvance 130s")
    assert play("show route T --namesrv ns1") == {}
    assert list(play("show route T --namesrv ns2")) == ["broker-a"]
    assert list(play("link heal\nadvance 60s\nshow route T --namesrv ns1")) == ["broker-a"]


def test_clients_go_on_with_their_cache_when_the_name_server_is_gone(play):
    assert play.codes(ONE + "send T\nnamesrv stop ns1\nadvance 5m\nsend T") == []
    assert play.codes("send Other") == [10001]


@pytest.mark.parametrize(("flag", "duplicates", "ignored"), [("", 1, 0), ("--idempotent", 0, 1)])
def test_a_lost_acknowledgement_makes_a_duplicate(play, flag, duplicates, ignored):
    play(ONE + f"consumer add c1 -g g -t T {flag}")
    play("producer add p1 --resend 1\nlink drop p1 broker-a\nsend T --from p1 --key k")
    consumer = play("show consumer c1")
    assert (consumer["received"], consumer["duplicates"], consumer["ignored"]) == (2, duplicates, ignored)


@pytest.mark.parametrize(("verb", "duplicates"), [("kill", 4), ("stop", 0)])
def test_a_consumer_killed_before_it_saves_repeats_its_work(play, verb, duplicates):
    play(ONE + "send T -n 4\nconsumer add c1 -g g -t T --rate 10\nadvance 1s")
    play(f"consumer {verb} c1\nconsumer add c2 -g g -t T")
    assert play("show group g")["duplicates"] == duplicates


def test_a_rebalance_repeats_the_message_in_hand(play):
    play(ONE + "send T -n 4\nconsumer add c2 -g g -t T --rate 1\nadvance 1500ms\nconsumer add c1 -g g -t T\nadvance 5s")
    assert play("show group g")["duplicates"] == 1


def test_of_two_masters_with_one_name_the_one_that_stops_takes_the_others_route(play):
    play("broker add one brokerName=twin\nbroker add other brokerName=twin\ntopic create T -b other\nbroker stop one")
    assert play.codes("send T") == [10005]
    assert play.codes("advance 30s\nsend T") == []


def test_a_new_flush_interval_counts_once_the_present_one_ends(play):
    play("broker add broker-a\nconf set broker-a flushIntervalCommitLog=600000\nadvance 1s\nsend T -n 5\nadvance 9m")
    play("broker powercut broker-a\nbroker start broker-a")
    assert play("show topic T")["messages"] == 0


def test_a_new_ha_heartbeat_interval_needs_no_restart(play):
    play("cluster add --masters 1 --slaves 1\nadvance 1m")
    assert "lost" not in [event.change for event in play.events(ReplicaChanged)]
    play("conf set broker-a haSendHeartbeatInterval=600000\nadvance 1m")
    assert "lost" in [event.change for event in play.events(ReplicaChanged)]


def test_the_port_suggested_for_one_out_of_range_is_free(play):
    play("broker add broker-a\nbroker add broker-b\nconf set broker-b listenPort=99999")
    play.refused("broker restart broker-b")
    assert play.cluster.hosts["broker-b"].failure.hint == "10921"

"""A broker that advertises an address where it cannot be reached."""

import pytest

from engine.events.busy import AddressUnreachable
from engine.events.storage import ReplicaState

HOST = "playground.reachableAt=192.0.2.10"


def add(play, settings):
    play(f"broker add a {settings}\ntopic create T -b a -r 2 -w 2")


@pytest.mark.parametrize(
    ("settings", "cause", "takes", "fixed"),
    [
        (f"brokerIP1=172.17.0.2 {HOST}", "elsewhere", 3000, "192.0.2.10"),
        (f"brokerIP1=127.0.0.1 {HOST}", "loopback", 0, "192.0.2.10"),
        (f"brokerIP1=0.0.0.0 {HOST}", "loopback", 0, "192.0.2.10"),
        (f"brokerIP1=a {HOST},mq.example", "unknown_name", 0, "192.0.2.10"),
        (f"brokerIP1=192.0.2.10 {HOST}:20911", "port_closed", 0, "192.0.2.10"),
        (f"brokerIP1=192.0.2.300 {HOST}", "malformed", 0, "192.0.2.10"),
        ("brokerIP1=192.0.2.7:10911", "malformed", 0, "192.0.2.7"),
        ("'brokerIP1=192.0.2.7 '", "malformed", 0, "192.0.2.7"),
        ("brokerIP1=192.0.2.7,192.0.2.8", "malformed", 0, "127.0.0.1"),
        ("brokerIP1=192.168.x.x", "malformed", 0, "127.0.0.1"),
        ("'brokerIP1=YOUR HOST IP'", "malformed", 0, "127.0.0.1"),
    ],
)
@pytest.mark.parametrize("subject", ["", "a"], ids=["event", "finding"])
def test_the_route_is_found_and_the_connection_fails(play, settings, cause, takes, fixed, subject):
    add(play, settings)
    address, began = play("show broker a")["address"], play.cluster.clock.now
    assert play("send T")["errors"] == [{"code": 10001, "message": f"connect to {address} failed"}]
    assert (play.cluster.clock.now - began - 1, play.route("T")) == (takes, {"a": "r2 w2 p6"})
    assert play.events(AddressUnreachable)[-1].cause == f"address_{cause}"
    assert any(c["line"] and "brokerIP1" in c["text"] for c in play("why")["causes"])
    assert play("show findings")
    assert play(f"fix {subject}")["symptom"] == "gone"
    assert (play("show broker a")["address"], play.codes("send T"), play.rules()) == (f"{fixed}:10911", [], [])


@pytest.mark.parametrize(
    "settings",
    [
        "brokerIP1=172.17.0.2",
        "brokerIP1=mq-0.example",
        "brokerIP1=2001:db8::7",
        "brokerIP1=localhost playground.reachableAt=127.0.0.1",
        "brokerIP1=2001:db8::7 playground.reachableAt=192.0.2.1,2001:db8:0::7",
        f"brokerIP1=192.0.2.10 {HOST}:10911",
    ],
)
def test_an_address_that_leads_there(play, settings):
    add(play, settings)
    assert (play.codes("send T"), play.rules()) == ([], [])


def test_mqadmin_gets_in_by_the_hosts_address_but_not_by_the_name_servers(play):
    add(play, f"brokerIP1=172.17.0.2 {HOST}")
    play("mqadmin updateTopic -b 192.0.2.10:10911 -t U")
    assert play.refused("mqadmin updateTopic -c DefaultCluster -t V").code == 10001


def test_a_consumer_is_told_why_and_catches_up_after_the_fix(play):
    add(play, "")
    play(f"send T -n 2\nconf set a {HOST}\nconsumer add c -g g -t T\nadvance 1m")
    assert (play.received("c"), play.codes("send T"), play.rules()) == (0, [10001], ["unreachable_address"])
    assert "brokerIP1" in str(play("why c")["causes"])
    play("fix a\nadvance 1m")
    assert play.received("c") == 2


def test_the_fix_keeps_clear_of_a_neighbours_ports(play):
    play("broker add b")
    add(play, "brokerIP1=172.17.0.2 playground.reachableAt=127.0.0.1")
    assert play("fix unreachable_address")["symptom"] == "gone"
    assert (play("show broker a")["address"], play.codes("send T")) == ("127.0.0.1:10921", [])


def test_a_slave_shares_the_masters_network_but_needs_a_well_formed_address(play):
    play(f"broker add a brokerIP1=172.17.0.2 {HOST}\nbroker add s brokerName=a brokerId=1 brokerRole=SLAVE")
    play("advance 6s")
    assert play("show broker a")["slaves"]["s"]["replica"] is ReplicaState.FOLLOWING
    play("conf set a brokerIP2=172.17.0.222.2\nbroker restart a\nadvance 40s")
    assert play("show broker a")["slaves"]["s"]["replica"] is ReplicaState.LOST
    assert play.events(AddressUnreachable)[-1].key == "brokerIP2"


@pytest.mark.parametrize("number", [1, 2])
def test_the_vip_channel_needs_its_own_port(play, number):
    add(play, "")
    assert play("producer add p vipChannelEnabled=true\nsend T --from p")["failed"] == 0
    play("conf set a playground.reachableAt=127.0.0.1:10911")
    assert play.codes("send T") == []
    assert play("send T --from p")["errors"] == [{"code": 10001, "message": "connect to 127.0.0.1:10909 failed"}]
    assert (play.rules(), "vipChannelEnabled=true" in str(play("why"))) == (["vip_port_closed"], True)
    assert play(f"fix -n {number}")["symptom"] == "gone"
    assert (play.codes("send T --from p"), play.rules()) == ([], [])


def test_a_vip_consumer_is_a_member_that_never_rebalances(play):
    add(play, "playground.reachableAt=127.0.0.1:10911")
    play("send T\nconsumer add c -g g -t T vipChannelEnabled=true\nadvance 1m")
    assert "127.0.0.1@c" in play("mqadmin consumerConnection -g g")["output"]
    assert (play.queues("c"), play.rules()) == ([], ["vip_port_closed"])
    play("fix c\nadvance 1s")
    assert play.received("c") == 1


def test_an_entry_that_is_no_address_is_reported_and_skipped(play):
    add(play, "playground.reachableAt=192.0.2.0/24")
    assert (play.codes("send T"), play.rules()) == ([], ["misread_line"])


@pytest.mark.parametrize("address", ["9877", "127.0.0.1:0", "127.0.0.1:99999", "a;b:9877", "a b:9877"])
def test_a_name_server_needs_one_address_with_a_valid_port(play, address):
    assert "is not an address" in play.refused(f"namesrv add ns2 --address '{address}'").message


def test_a_name_server_may_have_only_a_port(play):
    play("namesrv add ns2 --address :9877\nbroker add a\nsend T")
    assert list(play("show route T --namesrv ns2")) == ["a"]

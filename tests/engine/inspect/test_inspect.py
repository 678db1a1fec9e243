import socket

import pytest

from engine.inspect.live.inspection import inspect
from engine.protocol.errors import MqError
from engine.protocol.signing import Credentials
from engine.snapshot import queues
from playground.doctor.rules.pop import retry_topics_of_real_groups
from tests.wire import served

SHOP = """cluster add --masters 2 --slaves 1
mqadmin updateTopic -c DefaultCluster -t T -r 4 -w 4
send T -n 16
mqadmin updateTopic -b broker-b -t T -r 2 -w 2
consumer add c1 -g g -t T --tags paid
consumer add c2 -g g -t T --tags paid
advance 40s"""


async def test_a_cluster_looks_the_same_from_outside(tmp_path):
    async with served(tmp_path, SHOP) as live:
        inside, (outside, silent) = live.session.snapshot(), await inspect([live.address("ns1")])
    assert not silent
    assert [(b.name, b.role, b.topics) for b in outside.brokers] == [(b.name, b.role, b.topics) for b in inside.brokers]
    assert outside.route("T").queue_datas == inside.route("T").queue_datas
    assert outside.broker("broker-a").conf.in_force["fileReservedTime"] == "72"

    def rows(snapshot):
        return [(s.queue, s.min, s.max, s.lag, s.mark) for s in queues.topic_states(snapshot, "T", "g")]

    def members(snapshot):
        return [(c.client_id, c.subscriptions, sorted(c.owned)) for c in snapshot.consumers]

    assert rows(outside) == rows(inside)
    assert [row[-1] for row in rows(outside)].count("stranded") == 2
    assert members(outside) == members(inside)


async def test_a_broker_that_refuses_is_named_with_its_reason(tmp_path):
    (tmp_path / "conf").mkdir()
    (tmp_path / "conf/plain_acl.yml").write_text("accounts:\n- {accessKey: watcher, secretKey: watcher-secret}\n")
    async with served(tmp_path, "broker add broker-a aclEnable=true") as live:
        snapshot, silent = await inspect([live.address("ns1")])
        assert "No accessKey" in silent["broker-a"]
        assert snapshot.broker("broker-a").state == "unreachable"
        snapshot, silent = await inspect([live.address("ns1")], Credentials("watcher", "watcher-secret"))
        assert not silent
        assert "TBW102" in snapshot.broker("broker-a").topics


async def test_a_windows_path_in_a_brokers_settings_is_read_as_it_is(tmp_path):
    async with served(tmp_path, "broker add broker-a") as live:
        live.session.cluster.hosts["broker-a"].broker.configuration.reported["storePathRootDir"] = r"D:\users\tomé"
        snapshot, _ = await inspect([live.address("ns1")])
    assert snapshot.broker("broker-a").conf.in_force["storePathRootDir"] == r"D:\users\tomé"


async def test_a_pop_retry_topic_shows_from_outside_that_something_was_not_acknowledged(tmp_path):
    script = """broker add a playground.rocketmq=5.3
    proxy add px
    topic create T -b a
    consumer add c -g g -t T --proxy px --fail-rate 1
    send T -n 2
    advance 1m
    consumer stop c
    advance 10m"""
    async with served(tmp_path, script) as live:
        returned = live.session.snapshot().broker("a").pops["T@g"].returned
        outside, _ = await inspect([live.address("ns1")])
    [found] = retry_topics_of_real_groups(outside)
    assert returned == 2
    assert "Waiting in the retry topic now: 2." in str(found.explanation)


async def test_no_name_server_is_an_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(MqError, match="connect to"):
            await inspect([f"127.0.0.1:{unused.getsockname()[1]}"])

"""What only an outside client asks of 5.3."""

import json

from engine.events.applications import RequestRefused
from engine.protocol import admin, headers
from engine.protocol.codes import Request
from engine.protocol.command import Command
from tests.wire import served

FIVE = "begin --rocketmq 5.3\ncluster add --masters 1 --slaves 1\ntopic create T -c DefaultCluster"
PULL = Command(Request.PULL_MESSAGE, headers.Pull("g", "T", 0, 0, 1, 0))


async def wants_subscriptions(peer, fingerprint, *topics):
    data = {"groupName": "g", "subscriptionDataSet": [{"topic": topic} for topic in topics]}
    body = {"clientID": "app", "consumerDataSet": [data], "heartbeatFingerprint": fingerprint, "withoutSub": not topics}
    answer = await peer.ask(Command(Request.HEART_BEAT, body=json.dumps(body).encode()))
    return answer.header_as(headers.Heard).wants_subscriptions


async def test_a_short_heartbeat_keeps_the_subscriptions_and_a_broker_that_has_none_asks(tmp_path):
    async with served(tmp_path, FIVE) as live:
        peer = await live.peer()
        assert await wants_subscriptions(peer, 7)
        assert not await wants_subscriptions(peer, 7, "T")
        assert not await wants_subscriptions(peer, 7)
        assert (await peer.ask(PULL)).code == 19
        assert "T" in live.session.snapshot().consumer("@g.1").subscriptions
        assert await wants_subscriptions(peer, 8)


async def test_a_forbidden_topic_is_explained_and_outlives_a_save_and_a_restart(tmp_path):
    async def pulled():
        peer = await live.peer()
        await wants_subscriptions(peer, 0, "T")
        return (await peer.ask(PULL)).code

    async def allow(readable):
        await (await live.peer()).ask(
            Command(Request.UPDATE_AND_GET_GROUP_FORBIDDEN, admin.Readable("g", "T", readable))
        )

    async with served(tmp_path, FIVE) as live:
        await allow(False)
        assert await pulled() == 16
        assert live.events(RequestRefused)[-1].cause == "group_forbidden"
        assert "forbiddenTable" in str(await live("why"))
        await live("save forbidden")
        await allow(True)
        assert await pulled() == 19
        for line in ("load forbidden", "broker restart broker-a"):
            await live(line)
            assert await pulled() == 16


async def test_ha_status_counts_a_slave_and_how_far_behind_it_is(tmp_path):
    async with served(tmp_path, f"{FIVE}\nadvance 5s\nsend T\nbroker freeze broker-a-s\nsend T") as live:
        status = (await (await live.peer()).ask(Command(Request.GET_BROKER_HA_STATUS))).body_as(admin.HaStatus)
        [slave] = status.ha_connection_info
        assert 0 < slave.diff == status.master_commit_log_max_offset - slave.slave_ack_offset


async def test_ha_status_under_a_controller_follows_the_sync_state_set(tmp_path):
    async with served(tmp_path, "cluster add --controller\ntopic create T -b broker-a\nadvance 40s\nsend T") as live:
        peer = await live.peer((await live("show replicas broker-a"))["master"])
        status = (await peer.ask(Command(Request.GET_BROKER_HA_STATUS))).body_as(admin.HaStatus)
    assert (status.master, status.in_sync_slave_nums) == (True, 1)
    assert [slave.in_sync for slave in status.ha_connection_info] == [True]


async def test_dledger_has_no_ha_status(tmp_path):
    async with served(tmp_path, "begin --rocketmq 5.3\ncluster add --dledger") as live:
        answer = await (await live.peer("broker-a-n0")).ask(Command(Request.GET_BROKER_HA_STATUS))
    assert (answer.code, answer.remark) == (1, "Can not get HARuntimeInfo, may be duplicationEnable is true")


async def test_a_lite_pull_obeys_its_switch(tmp_path):
    async with served(tmp_path, FIVE) as live:
        peer, lite = await live.peer(), Command(Request.LITE_PULL_MESSAGE, PULL.header)
        await wants_subscriptions(peer, 0, "T")
        assert (await peer.ask(lite)).code == 19
        await live("mqadmin updateBrokerConfig -b broker-a -k litePullMessageEnable -v false")
        assert [(await peer.ask(request)).code for request in (lite, PULL)] == [16, 19]


async def test_a_group_that_is_deleted_with_its_offsets_leaves_no_reset_behind(tmp_path):
    async with served(tmp_path, f"{FIVE}\nsend T --queue broker-a:0") as live:
        peer = await live.peer()
        await wants_subscriptions(peer, 0, "T")
        reset = Command(Request.INVOKE_BROKER_TO_RESET_OFFSET, headers.ResetOffset("T", "g", -1))
        assert (await peer.ask(reset)).code == 0
        await peer.ask(Command(Request.DELETE_SUBSCRIPTIONGROUP, headers.DeleteGroup("g", clean_offset=True)))
        await wants_subscriptions(peer, 0, "T")
        assert (await peer.ask(PULL)).remark == "FOUND"

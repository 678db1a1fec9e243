import pytest

from engine.events.busy import AddressUnreachable, BrokerBusy, StoredUnanswered
from engine.inspect.live.inspection import inspect
from engine.protocol import bodies, headers
from playground.doctor.rules import examine
from tests.wire import Peer, route, send, served, until


async def test_an_outside_client_queues_and_is_refused(tmp_path):
    async with served(tmp_path) as live:
        await live("broker stall broker-a 5s")
        peer, impatient = await live.peer(), await live.peer()
        pool = live.session.cluster.hosts["broker-a"].broker.pools.all["send"]
        impatient.post(send())
        await until(lambda: pool.stuck)
        held, queued = peer.post(send()), peer.post(send())
        await until(lambda: pool.queue)
        await live("advance 2s")
        answers = [await peer.answer(queued), await peer.ask(send())]
        assert [(a.code, a.remark.partition("]")[0]) for a in answers] == [
            (2, "[TIMEOUT_CLEAN_QUEUE"),
            (2, "[REJECTREQUEST"),
        ]
        assert "osPageCacheBusyTimeOutMills" in str(await live("why"))
        (found,) = (f for f in examine((await inspect([live.address("ns1")])).snapshot) if f.rule == "disk_stalled")
        assert found.severity == "error" and "pageCacheLockTimeMills" in found.explanation.text()
        impatient.writer.close()
        await until(lambda: not pool.stuck[0].channel.open)
        await live("advance 3s")
        assert (await peer.answer(held)).header_as(headers.Sent).queue_offset == 1
        assert (len(live.events(BrokerBusy)), len(live.events(StoredUnanswered))) == (2, 1)


async def test_an_unreachable_broker_is_routed_to_a_loopback_port_that_refuses(tmp_path):
    script = "broker add a brokerIP1=172.17.0.2 playground.reachableAt=127.0.0.1\ntopic create T -b a"
    async with served(tmp_path, script) as live:
        name_server = await live.peer("ns1")

        async def routed():
            answer = await name_server.ask(route("T"))
            return answer.body_as(bodies.Route).broker_datas[0].broker_addrs[0]

        address = await routed()
        assert address.startswith("127.0.0.1:") and live.events(AddressUnreachable)
        with pytest.raises(ConnectionRefusedError):
            await Peer.to(address)
        assert (await (await live.peer("a")).ask(send())).code == 0  # as through a published port
        await live("fix a")
        assert await routed() == live.address("a")

import asyncio
import socket

import pytest

from engine.events.consuming import DeadLettered
from engine.events.external import ConnectionDropped, PortMoved, QueuesMoved
from engine.gateway import inbound, jump_waiter
from engine.protocol import bodies, frames, headers
from engine.protocol import record as codec
from engine.protocol.codes import Request
from engine.protocol.command import RESPONSE_FLAG, Command
from engine.runtime.network import Link
from playground.cli.sessions import opened
from playground.session.ports import listening
from playground.text.problems import Problem
from tests.wire import heartbeat, pull, route, run, send, served, until


@pytest.fixture
async def live(tmp_path):
    async with served(tmp_path / "home") as playground:
        yield playground


def stored(live):
    return live.session.cluster.hosts["broker-a"].store.bounds("T", 0)[1]


@pytest.mark.parametrize("encoding", frames.Encoding)
async def test_a_client_follows_the_route_to_a_real_port(live, encoding):
    answer = await (await live.peer("ns1", encoding)).ask(route())
    assert answer.body_as(bodies.Route).broker_datas[0].broker_addrs == {0: live.address("broker-a")}
    peer = await live.peer("broker-a", encoding)
    sent = (await peer.ask(send())).header_as(headers.Sent)
    assert codec.parse_offset_id(sent.msg_id) == (live.address("broker-a"), 0)
    assert codec.decode((await peer.ask(pull())).body).body == b"hello"
    assert peer.frames.encoding == encoding
    await live(f"mqadmin queryMsgById -i {sent.msg_id}")


async def test_a_held_pull_outlasts_a_jump_and_is_woken_by_a_built_in_producer(live):
    peer = await live.peer()
    await peer.ask(heartbeat())
    held = peer.post(pull(hold=600_000))
    await until(lambda: live.session.cluster.hosts["broker-a"].broker.pulls.held)
    await live("advance 48h\nsend T -n 4 --body late")
    assert codec.decode((await peer.answer(held)).body).body == b"late"
    assert (await live("show group g"))["members"] == ["@g.1"]


async def test_a_query_is_answered_while_the_clock_stands_still(live):
    peer = await live.peer()
    await peer.ask(send(properties="KEYS\x01order-7"))
    found = await peer.ask(Command(Request.QUERY_MESSAGE, headers.QueryMessage("T", "order-7")))
    assert codec.decode(found.body).keys == ["order-7"]


async def test_an_outside_consumer_shares_a_group_and_says_what_it_owns(live):
    await live("consumer add c1 -g g -t T")
    peer = await live.peer()
    await peer.ask(heartbeat("127.0.0.1@zz"))
    assert (await live("show consumer c1"))["queues"] == ["broker-a:0", "broker-a:1"]
    await peer.ask(pull(queue=2))
    assert (await live("show consumer @g.1"))["queues"] == ["broker-a:2"]
    live.gateway.clients.ask_for_holdings()
    await peer.ask(pull(queue=2))
    asked = next(request for request in peer.requests if request.code == Request.GET_CONSUMER_RUNNING_INFO)
    report = bodies.RunningInfo({bodies.MessageQueue("T", "broker-a", n): bodies.QueueInfo() for n in (2, 3)})
    peer.writer.write(frames.encode(Command(0, None, report, None, asked.opaque, RESPONSE_FLAG)))
    await until(lambda: len(live.session.snapshot().consumer("@g.1").owned) == 2 and len(live.events(QueuesMoved)) > 1)
    peer.writer.close()
    await until(lambda: len(live.session.snapshot().consumer("c1").owned) >= 4)
    assert live.session.snapshot().consumer("@g.1") is None


async def test_an_outside_producer_is_counted(live):
    peer = await live.peer()
    for request in (send(), send(), send(queue=9)):
        await peer.ask(request)
    shown = await live("show producer @shop")
    assert (shown["sent"], shown["failed"]) == (2, 1)
    assert live.session.snapshot().producer("@shop").topics == {"T"}


async def test_one_jump_walks_an_outside_consumer_through_all_its_retries(live, monkeypatch):
    monkeypatch.setattr(jump_waiter, "ANSWER_SECONDS", 60)  # the peer answers, however busy the machine is
    peer, deliveries = await live.peer(), []

    async def fail(topic, offset):
        record = codec.decode((await peer.ask(pull(topic, offset=offset, hold=600_000))).body)
        deliveries.append(record.reconsume_times)
        await peer.ask(Command(Request.CONSUMER_SEND_MSG_BACK, headers.SendBack("g", record.physical_offset)))

    async def fail_every_retry():
        for offset in range(16):
            await fail("%RETRY%g", offset)

    await peer.ask(heartbeat())
    await peer.ask(send())
    await fail("T", 0)
    await asyncio.gather(fail_every_retry(), live("advance 5h"))
    assert deliveries == list(range(17))
    assert live.events(DeadLettered)


async def test_a_stopped_broker_refuses_connections_and_comes_back_on_its_port(live):
    peer, address = await live.peer(), live.address("broker-a")
    await peer.ask(send())
    await live("broker kill broker-a")
    with pytest.raises(ConnectionError):
        await peer.ask(send())
    with pytest.raises(ConnectionRefusedError):
        await live.peer()
    await live("broker start broker-a")
    assert live.address("broker-a") == address
    assert (await (await live.peer()).ask(send())).header_as(headers.Sent).queue_offset == 1


async def test_a_frozen_broker_answers_when_it_thaws(live):
    await live("broker freeze broker-a")
    peer = await live.peer()
    waiting = peer.post(send())
    await until(lambda: live.session.cluster.hosts["broker-a"].broker.backlog)
    assert stored(live) == 0
    await live("broker thaw broker-a")
    assert (await peer.answer(waiting)).code == 0


async def test_faults_on_a_link_reach_outside_clients(live):
    network, peer = live.session.cluster.network, await live.peer()
    network.set_link(Link(("@shop", "broker-a"), cut=True))
    peer.post(send())
    await until(lambda: live.session.snapshot().producer("@shop"))
    network.set_link(Link(("@shop", "broker-a"), drops=1))
    peer.post(send())
    assert (await peer.ask(send())).header_as(headers.Sent).queue_offset == 1
    assert not peer.early
    network.set_link(Link(("@outside", "broker-a"), delay=700))
    slow = peer.post(send())
    await until(lambda: any(connection._in_transit for connection in live.gateway.connections))
    assert stored(live) == 2
    await live("advance 1400ms")
    assert (await peer.answer(slow)).code == 0


@pytest.mark.parametrize("node", ["ns1", "broker-a"])
async def test_an_unknown_request_gets_code_3(live, node):
    peer = await live.peer(node)
    for code in (4242, Request.REPLICATE):
        assert (await peer.ask(Command(code, headers.Offset(0)))).code == 3


@pytest.mark.parametrize("data", [(17 << 20).to_bytes(4), b"\0\0\0\x07\0\0\0\x03{{{"])
async def test_a_bad_frame_costs_only_its_connection(live, data):
    good, bad = await live.peer(), await live.peer()
    bad.writer.write(data)
    with pytest.raises(ConnectionError):
        await bad.answer(1)
    assert live.events(ConnectionDropped)[0].cause == "malformed"
    assert (await good.ask(send())).code == 0


async def test_only_a_send_may_be_large(live):
    peer = await live.peer()
    assert (await peer.ask(send(body=bytes(3 << 20)))).code == 0
    assert (await peer.ask(send(body=bytes(15 << 20)))).code == 13
    refused = await peer.ask(Command(Request.HEART_BEAT, body=b"[" + b"1," * (4 << 20)))
    assert (refused.code, "at most" in refused.remark) == (1, True)


async def test_a_peer_that_never_reads_is_no_longer_read_from(live):
    good, deaf = await live.peer(), await live.peer()
    await good.ask(send(body=bytes(1 << 20)))
    for _ in range(2000):
        deaf.post(pull())
    [stalled] = await until(lambda: [c for c in live.gateway.connections if not c.transport.is_reading()])
    assert stalled.transport.get_write_buffer_size() < 3 << 20
    assert (await good.ask(send())).code == 0
    assert (await deaf.answer(40)).code == 0


async def test_a_peer_whose_held_pulls_pile_up_is_dropped(live, monkeypatch):
    monkeypatch.setattr(inbound, "MOST_WAITING", 1 << 20)
    peer = await live.peer()
    for _ in range(1000):
        peer.post(pull(hold=60_000))
    assert (await until(lambda: live.events(ConnectionDropped)))[0].cause == "flood"


async def test_no_request_reaches_outside_the_home(live, tmp_path):
    peer = await live.peer()
    requests = [
        send("../../../escape"),
        send("%RETRY%../../../escape"),
        Command(Request.UPDATE_AND_CREATE_TOPIC, headers.CreateTopic("../escape", 1, 1, 6)),
        Command(Request.DELETE_TOPIC_IN_BROKER, headers.Topic("../../..")),
        Command(Request.CONSUMER_SEND_MSG_BACK, headers.SendBack("../../../escape", 0)),
        Command(Request.UPDATE_BROKER_CONFIG, body=f"storePathRootDir={tmp_path}/escape".encode()),
        Command(Request.UPDATE_BROKER_CONFIG, body=b"rocketmqHome=elsewhere"),
    ]
    assert all([(await peer.ask(request)).code for request in requests])
    assert [path.name for path in tmp_path.iterdir()] == ["home"]


async def test_a_taken_port_is_replaced_or_refused(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other:
        port = other.getsockname()[1]
        async with opened(tmp_path) as session:
            with pytest.raises(Problem, match=f"ns1 cannot listen on 127.0.0.1:{port}"):
                await listening(session, port=port, insist=True).__aenter__()
            async with listening(session, port=port):
                [moved] = [e.event for e in session.cluster.events.decisions() if isinstance(e.event, PortMoved)]
                assert await run(session, "show ports") == {"ns1": moved.address} != {"ns1": f"127.0.0.1:{port}"}

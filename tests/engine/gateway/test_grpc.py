"""The proxy's port: TLS and plain text, faults, and peers that misbehave."""

import asyncio
import subprocess
import sys
from contextlib import suppress

import pytest
from grpclib.exceptions import GRPCError, StreamTerminatedError

from engine.events.external import ConnectionDropped, DropCause
from engine.events.nodes import ReplyDropped
from engine.events.proxy import ProxyRefused
from engine.gateway.grpc import service
from engine.gateway.grpc.channel import GrpcChannel
from engine.runtime.tcp import split_address
from tests.grpc_wire import GrpcPeer, message
from tests.outcomes import ENVIRONMENT
from tests.wire import served, until

SETUP = """
    broker add broker-a playground.rocketmq=5.3
    proxy add px enableTopicMessageTypeCheck=false
    topic create T -b broker-a -r 1 -w 1
"""


@pytest.fixture
async def play(tmp_path):
    async with served(tmp_path / "home", SETUP) as playground:
        playground.endpoint = playground.gateway.grpc_address()
        yield playground


async def is_unanswered(play, peer):
    """Sends, and gives up a moment after the proxy's port has read the call."""
    [channel] = (it for it in play.session.cluster.node("px").channels if isinstance(it, GrpcChannel))
    calls, sending = channel._last_opaque, asyncio.ensure_future(peer.send(message("T"), timeout=None))
    await until(lambda: channel._last_opaque > calls)
    await asyncio.wait([sending], timeout=0.1)
    was_waiting = sending.cancel()
    await asyncio.wait([sending])
    return was_waiting


@pytest.mark.parametrize("tls", [False, True])
async def test_a_send_is_stored_and_its_producer_is_shown(play, tls):
    async with GrpcPeer(play.endpoint, tls=tls) as peer:
        await peer.produce("T")
        assert [queue.broker.endpoints.addresses[0].port for queue in (await peer.route("T")).message_queues] == [
            split_address(play.endpoint)[1]
        ]
        sent = await peer.send(message("T", bytes(300_000), keys=["k"]))
        assert sent.status.code == 20000
        assert (await play("show producer @producer.1"))["sent"] == 1
        steps = (await play("message trace k"))["steps"]
        assert [step["kind"] for step in steps][:3] == ["sent", "proxy", "stored"]
    await until(lambda: not play.session.snapshot().producers)


async def test_a_refusal_is_explained_and_its_fix_says_that_the_cache_lags(play):
    async with GrpcPeer(play.endpoint) as peer:
        await peer.produce()
        assert (await peer.route("New")).status.code == 40402
        assert [(event.client, event.topic) for event in play.events(ProxyRefused)] == [("@producer.1", "New")]
        assert "never does that" in str((await play("why"))["causes"])
        assert "refreshes its cache" in str(await play("fix"))
        await play("advance 21s")
        assert [(await peer.route("New")).status.code for _ in range(2)] == [40402, 20000]


@pytest.mark.parametrize(
    ("fault", "cure", "stored"),
    [
        ("proxy freeze px", "proxy thaw px", 2),
        ("link cut px @producer.1", "link heal", 1),
        ("link cut px @outside", "link heal", 1),
        ("link drop px @outside", "link heal", 2),
        ("link delay px @outside 1s", "link heal\nadvance 2s", 2),
    ],
)
async def test_a_fault_leaves_a_call_unanswered(play, fault, cure, stored):
    async with GrpcPeer(play.endpoint) as peer:
        await peer.produce("T")
        await play(fault)
        assert await is_unanswered(play, peer)
        await play(cure)
        assert (await peer.send(message("T"))).status.code == 20000
        assert (await play("message find -t T"))["total"] == stored


async def test_a_fault_can_be_set_before_its_client_connects(play):
    await play("link drop px @producer")
    async with GrpcPeer(play.endpoint) as peer:
        await peer.produce("T")
        assert await is_unanswered(play, peer) and play.events(ReplyDropped)


async def test_a_stopped_proxy_drops_its_clients_and_comes_back_on_its_port_without_their_settings(play):
    async with GrpcPeer(play.endpoint) as peer:
        await peer.produce("T")
        await play("proxy stop px")
        with pytest.raises((ConnectionError, StreamTerminatedError)):
            await peer.route("T")
    await play("proxy start px")
    async with GrpcPeer(play.endpoint, peer.metadata["x-mq-client-id"]) as peer:
        assert (await peer.call("Heartbeat")).status.code == 40015


async def test_the_node_js_client_gets_its_settings_only_after_its_routes(play, monkeypatch):
    monkeypatch.setattr(service, "ROUTE_WAITS", 1000)
    await play("topic create U -b broker-a")
    async with GrpcPeer(play.endpoint) as peer:
        peer.metadata["x-mq-language"] = "HTTP"
        settings = asyncio.ensure_future(peer.produce("T", "U"))
        await until(lambda: play.session.snapshot().proxy("px").clients)
        await peer.route("T")
        assert not settings.done()
        await peer.route("U")
        assert (await settings).publishing.max_body_size == 4 << 20


async def test_a_consumer_is_shown_and_is_no_idle_one(play):
    async with GrpcPeer(play.endpoint) as peer:
        await peer.subscribe("g", "T")
        await play("send T")
        (received,) = (await peer.receive("g", "T"))[1]
        assert (await peer.ack("g", "T", received.system_properties.receipt_handle)).status.code == 20000
        assert (await play("show consumer @g.1"))["received"] == 1
        assert await play("advance 2m\nshow findings") == []


async def test_a_message_that_comes_after_a_poll_has_ended_is_given_back(play):
    await play("proxy set grpcClientConsumerMinLongPollingTimeoutMillis=1")
    async with GrpcPeer(play.endpoint) as peer:
        await peer.subscribe("g", "T")
        with suppress(TimeoutError, GRPCError):  # the clock stands still, so the broker goes on holding the poll
            assert (await peer.receive("g", "T", invisible=3_600_000, timeout=1))[0].code == 40401
        await play("send T\nadvance 30s")
        assert len((await peer.receive("g", "T"))[1]) == 1


async def test_the_port_stays_the_same_after_a_load(play):
    await play("save s\nload s")
    async with GrpcPeer(play.endpoint) as peer:
        assert (await peer.send(message("T"))).status.code == 20000


@pytest.mark.parametrize(
    ("data", "cause"),
    [(b"\0\0\0\x20junk", DropCause.NOT_GRPC), (b"\x16\x03\x01\0\4junk", DropCause.HANDSHAKE)],
)
async def test_another_protocol_is_dropped_and_named(play, data, cause):
    _, writer = await asyncio.open_connection(*split_address(play.endpoint))
    writer.write(data)
    await until(lambda: play.events(ConnectionDropped))
    writer.close()
    assert [event.cause for event in play.events(ConnectionDropped)] == [cause]
    assert (await play("why"))["causes"]


async def test_a_message_over_the_transports_limit(play):
    await play("proxy set grpcMaxInboundMessageSize=1000\nproxy restart px")
    async with GrpcPeer(play.endpoint) as peer:
        with pytest.raises(GRPCError, match="exceeds maximum size 1000"):
            await peer.send(message("T", bytes(2000)))


WITHOUT_EXTRA = "import sys; sys.modules['grpclib'] = None; from playground.cli import main; sys.exit(main())"


@pytest.mark.parametrize("start", [["-m", "playground"], ["-c", WITHOUT_EXTRA]], ids=["extra", "none"])
def test_serve_has_a_proxy_and_names_its_port_or_the_extra(tmp_path, start):
    words = ["serve", "--rocketmq", "5.3", "--port", "0", "--home", tmp_path / "home", "--until-eof"]
    done = subprocess.run(
        [sys.executable, *start, *words], input="show cluster\n", capture_output=True, text=True, env=ENVIRONMENT
    )
    ready, has_extra = done.stdout.partition("\n")[0].split(), start[0] == "-m"
    assert ready[::2] == ["ready", "grpc"][: 1 + has_extra]
    assert ("pip install '.[grpc]'" in done.stderr) is not has_extra
    assert "proxy" in done.stdout

"""Seeded random requests, sent to our broker and to RocketMQ's. Every answer must be the same."""

import os

import pytest

from engine.protocol import bodies, frames
from engine.protocol.codes import Request
from engine.protocol.command import Command
from tests.interop.random_requests import Requests, essence, is_exception
from tests.interop.servers import Mqplay, RocketMq
from tests.wire import Peer

SEEDS = range(int(os.environ.get("MQPLAY_REPLAY_SEEDS", "10")))
STEPS = 300
# Nothing may happen by itself meanwhile.
SETTINGS = {
    "enablePropertyFilter": "true",
    "messageDelayLevel": " ".join(["2h"] * 18),
    "transactionCheckInterval": 3_600_000,
}


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with Mqplay(tmp_path_factory.mktemp("ours")) as ours, RocketMq(tmp_path_factory.mktemp("real")) as real:
        for servers in (ours, real):
            servers.add("broker-a", **SETTINGS)
        yield ours.address("broker-a"), real.address("broker-a")


async def dispatched(peer):
    """RocketMQ enters a message in its queue a moment after acknowledging it."""
    while (status := await peer.ask(Command(Request.GET_BROKER_RUNTIME_INFO))).code == 0:
        if status.body_as(bodies.Table).table["dispatchBehindBytes"] == "0":
            return


@pytest.mark.parametrize("seed", SEEDS)
async def test_both_brokers_give_the_same_answers(brokers, seed):
    histories = []
    for address in brokers:
        peers = [await Peer.to(address, encoding) for encoding in frames.Encoding]
        requests, history = Requests(seed), []
        for _ in range(STEPS):
            request, peer = next(requests), requests.pick(*peers)
            response = await peer.ask(request)
            requests.note(request, response)
            history.append((request, essence(request, response)))
            await dispatched(peer)
        histories.append(history)
        for peer in peers:
            peer.writer.close()
    differences = [
        f"step {step}: {request.code!r} {request.fields()} {str(request.body)[:200]}\n"
        + "\n".join(
            f"  {part}: ours {ours[part]}\n  {part}: real {real[part]}" for part in ours if ours[part] != real[part]
        )
        for step, ((request, ours), (_, real)) in enumerate(zip(*histories, strict=True))
        if ours != real and not (is_exception(real["remark"]) and ours["code"] == real["code"])
    ]
    assert not differences, "\n".join(differences[:12])

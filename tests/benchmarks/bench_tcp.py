"""`mqplay serve` beside the real RocketMQ, each with a name server and two brokers. Needs Java and Maven."""

import asyncio
import re
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from engine.protocol import bodies, headers
from engine.protocol.codes import Request
from engine.protocol.command import Command
from tests.benchmarks.checkouts import CHECKOUTS, environment, in_turn
from tests.benchmarks.figures import Figure, with_baseline
from tests.interop import toolchain
from tests.interop.servers import Mqplay, RocketMq
from tests.wire import Peer, send

BROKERS = ("broker-a", "broker-b")
MESSAGES = 60_000
WARMING, MEASURED = 3, 3  # rounds
STARTS = 5


def resident_mib(pid):
    return int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


async def ask(address, request):
    peer = await Peer.to(address)
    try:
        return await peer.ask(request)
    finally:
        peer.writer.close()


async def first_send(namesrv):
    """As a client would: waits for a route with both brokers, and sends."""
    async with asyncio.timeout(120):
        while True:
            with suppress(ConnectionError):
                answer = await ask(namesrv, Command(Request.GET_ROUTEINFO_BY_TOPIC, headers.Topic("TBW102")))
                brokers = answer.body_as(bodies.Route).broker_datas if answer.code == 0 else ()
                if len(brokers) == len(BROKERS) and (await ask(brokers[0].any_address, send())).code == 0:
                    return
            await asyncio.sleep(0.01)


def started(kind, home, **options):
    """The running servers, the seconds to the first acknowledged send, and their memory then."""
    began = time.perf_counter()
    servers = kind(home, brokers=BROKERS, **options)
    try:
        asyncio.run(first_send(servers.namesrv))
        return servers, time.perf_counter() - began, sum(map(resident_mib, servers.pids()))
    except BaseException:
        servers.close()
        raise


def rates(servers, home):
    """The medians of the warm rounds: sends a second, and messages drained a second."""
    topics = [f"Load{number}" for number in range(WARMING + MEASURED)]
    for topic in topics:
        for name in BROKERS:
            request = Command(Request.UPDATE_AND_CREATE_TOPIC, headers.CreateTopic(topic, 4, 4, 6))
            assert asyncio.run(ask(servers.address(name), request)).code == 0
    classes = toolchain.class_path(Path(__file__).with_name("Load.java"))
    command = toolchain.java(home, classes, "Load", servers.namesrv, MESSAGES, *topics, flags=())
    lines = subprocess.run(command, capture_output=True, text=True, check=True, timeout=600).stdout.splitlines()
    rounds = [map(float, line.split()[1:]) for line in lines if line.startswith("rates ")][WARMING:]
    return [statistics.median(column) for column in zip(*rounds, strict=True)]


def our_rates(checkout, home):
    with started(Mqplay, home, checkout=checkout)[0] as servers:
        return rates(servers, home)


def built_in_rate(checkout):
    command = [sys.executable, "-c", "from tests.benchmarks.bench_engine import built_in_rate; print(built_in_rate())"]
    return float(subprocess.check_output(command, cwd=checkout, env=environment(checkout)))


def beside_the_real(work, ours, real, target):
    text = with_baseline(lambda rate: f"{rate:,.0f} against {real:,.0f} a second: {rate / real:.2f}", ours)
    return Figure(work, text, f"≥ {target}", ours[0] >= target * real)


def measure():
    toolchain.jars(toolchain.SERVER)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        real, real_start, real_memory = started(RocketMq, home / "real", flags=())
        with real:
            real_sends, real_drains = rates(real, home)
        sends, drains = zip(*(our_rates(c, home / f"load{n}") for n, c in enumerate(CHECKOUTS)), strict=True)
        starts = []
        for number in range(STARTS):
            ours, *figures = started(Mqplay, home / f"ours{number}")
            starts.append(figures)
            ours.close()
    start, memory = (statistics.median(column) for column in zip(*starts, strict=True))
    text = f"{start:.2f} s against {real_start:.1f} s: {real_start / start:.0f}× sooner"
    yield Figure("`serve` with two brokers, start to first acknowledged send", text, "≥ 20×", real_start >= 20 * start)
    text = f"{memory:.0f} against {real_memory:.0f} MiB: 1/{real_memory / memory:.1f}"
    yield Figure("Its memory then", text, "≤ 1/8", real_memory >= 8 * memory)
    yield beside_the_real("Java producer, 16 threads, 1 KiB, over TCP", sends, real_sends, 1)
    yield beside_the_real("A Java consumer draining that", drains, real_drains, 0.7)
    work = "Built-in producer to commitlog and index, against the real broker over TCP"
    yield beside_the_real(work, in_turn(built_in_rate, rounds=1), real_sends, 1)

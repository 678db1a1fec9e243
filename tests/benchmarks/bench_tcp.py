"""`mqplay serve` beside the real RocketMQ, each with a name server and two brokers. Needs Java and Maven."""

import asyncio
import compileall
import re
import statistics
import subprocess
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from engine.protocol import bodies, headers
from engine.protocol.codes import Request
from engine.protocol.command import Command
from tests.benchmarks.bench_engine import built_in_rate
from tests.benchmarks.figures import Figure
from tests.interop import toolchain
from tests.interop.servers import ROOT, Mqplay, RocketMq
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


def measure():
    toolchain.jars(toolchain.SERVER)
    for package in ("engine", "playground"):  # as installing does
        compileall.compile_dir(ROOT / package, quiet=1)
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        real, real_start, real_memory = started(RocketMq, home / "real", flags=())
        with real:
            real_rates = rates(real, home)
        starts = []
        for number in range(STARTS):
            ours, *figures = started(Mqplay, home / f"ours{number}")
            starts.append(figures)
            with ours:
                if number == STARTS - 1:
                    our_rates = rates(ours, home)
    start, memory = (statistics.median(column) for column in zip(*starts, strict=True))
    text = f"{start:.2f} s against {real_start:.1f} s: {real_start / start:.0f}× sooner"
    yield Figure("`serve` with two brokers, start to first acknowledged send", text, "≥ 20×", real_start >= 20 * start)
    text = f"{memory:.0f} against {real_memory:.0f} MiB: 1/{real_memory / memory:.1f}"
    yield Figure("Its memory then", text, "≤ 1/8", real_memory >= 8 * memory)
    works = ("Java producer, 16 threads, 1 KiB, over TCP", "A Java consumer draining that")
    for work, mine, theirs in zip(works, our_rates, real_rates, strict=True):
        yield Figure(
            work, f"{mine:,.0f} against {theirs:,.0f} a second: {mine / theirs:.2f}", "≥ 0.7", mine >= 0.7 * theirs
        )
    rate, theirs = built_in_rate(), real_rates[0]
    text = f"{rate:,.0f} against {theirs:,.0f} a second: {rate / theirs:.2f}"
    yield Figure(
        "Built-in producer to commitlog and index, against the real broker over TCP", text, "≥ 1", rate >= theirs
    )

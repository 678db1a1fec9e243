"""Memory, descriptors and disk of `mqplay serve` under churn: python -m tests.benchmarks.soak [--minutes 30]

Built-in clients keep messages flowing while brokers, consumers, topics and TCP peers come and go, segments
roll and expire, and saves are taken. Histories and disks fill in the first third; the others are compared.
"""

import argparse
import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import psutil

from playground.session.visitors import disk_used
from tests.durability.server import serving
from tests.wire import heartbeat, pull, send

SETUP = (
    "broker remove broker-a",
    "cluster add --masters 2 --slaves 1 mappedFileSizeCommitLog=1048576 playground.diskSize=10m"
    " 'messageDelayLevel=1s 1s 2s 2s 3s'",
    "topic create Orders -c DefaultCluster -r 8 -w 8",
    "consumer add steady -g billing -t Orders --fail-rate 0.01",
    "producer add p1 -t Orders --rate {rate}",
)
CHURN = (
    "consumer add c{n} -g billing -t Orders",
    "topic create Brief{n} -c DefaultCluster -r 4 -w 4",
    "producer add brief{n}",
    "send Brief{n} -n 20 --from brief{n}",
    "send Orders --key order-{n}",
    "send Orders --delay 2 -n 5",
    "send Orders --transaction unknown --on-check commit",
    "consumer kill c{n}",
    "consumer remove c{n}",
    "producer remove brief{n}",
    "mqadmin deleteTopic -c DefaultCluster -t Brief{n}",
    "mqadmin queryMsgByKey -t Orders -k order-{n}",
)
# A broker first deletes old segments 60 s after it starts. One that is restarted more often than that never does.
RESTARTS = ("broker kill broker-b", "broker start broker-b", "broker restart broker-a-s")
ROUNDS_BETWEEN_RESTARTS = 8
MOST_GROWTH = 1.1


async def visit(server, number):
    peer = await server.broker()
    for request in (heartbeat(f"app-{number}", "outside", "Orders"), send("Orders"), pull("Orders", group="outside")):
        await peer.ask(request)
    peer.post(pull("Orders", offset=1 << 40, group="outside", hold=15_000))
    peer.writer.transport.abort()


def commands():
    for number in itertools.count():
        yield from (line.format(n=number) for line in CHURN)
        if number % ROUNDS_BETWEEN_RESTARTS == 0:
            yield from RESTARTS


async def main(minutes, rate):
    samples = []
    with tempfile.TemporaryDirectory(prefix="mqplay-") as folder:
        async with serving(Path(folder)) as server:
            await server.ready()
            for line in SETUP:
                assert "error" not in (answer := await server.command(line.format(rate=rate))), answer
            process, began, refused = psutil.Process(server.process.pid), time.monotonic(), 0
            for turn, line in enumerate(commands()):
                if (elapsed := time.monotonic() - began) > minutes * 60:
                    break
                if error := (await server.command(line)).get("error"):
                    refused += 1
                    print(f"refused: {line}: {error['message']}")
                await visit(server, turn)
                disk = disk_used(Path(folder) / "store") / 2**20
                samples.append((process.memory_info().rss / 2**20, process.num_fds(), disk))
                if turn % 120 == 119:
                    await server.command("save soak")
                    print(f"{elapsed / 60:5.1f} min {samples[-1][0]:6.1f} MiB {samples[-1][1]:3} descriptors", end=" ")
                    print(f"{disk:5.0f} MiB in stores", flush=True)
                await asyncio.sleep(1)
            sent = (await server.command("show producer p1"))["result"]["sent"]
    print(f"{sent:,} messages, {len(samples):,} commands ({refused} refused) and as many TCP peers")
    third, has_grown = len(samples) // 3, False
    measures = (("median MiB of memory", statistics.median), ("most descriptors", max), ("most MiB in stores", max))
    for (name, summary), values in zip(measures, zip(*samples, strict=True), strict=True):
        second, last = summary(values[third : 2 * third]), summary(values[2 * third :])
        print(f"{name}: {second:.1f} in the second third, {last:.1f} in the last")
        has_grown |= last > second * MOST_GROWTH
    return has_grown or refused > 0


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--rate", type=int, default=150, help="messages a second")
    options = parser.parse_args()
    sys.exit(asyncio.run(main(options.minutes, options.rate)))

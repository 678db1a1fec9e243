"""`mqplay serve` as a process, and a peer that keeps account of what it acknowledged."""

import asyncio
import itertools
import json
import random
from contextlib import asynccontextmanager, suppress

from engine.protocol import bodies, headers
from engine.protocol import record as codec
from engine.protocol.codes import Response
from tests.outcomes import ENVIRONMENT, MQPLAY
from tests.wire import Peer, pull, route, send

PIPE = asyncio.subprocess.PIPE
# Small files, so that kills also land in the middle of rolls and checkpoints.
CONF = """brokerName=broker-a
mappedFileSizeCommitLog=262144
mappedFileSizeConsumeQueue=4000
playground.diskSize=100g
"""


class Server:
    def __init__(self, process):
        self.process = process

    async def ready(self):
        line = (await asyncio.wait_for(self.process.stdout.readline(), 120)).decode()
        assert line.startswith("ready "), f"the home did not open: {await self.process.stderr.read()}"
        self.address = line.split()[1]

    async def command(self, line):
        self.process.stdin.write(line.encode() + b"\n")
        return json.loads(await asyncio.wait_for(self.process.stdout.readline(), 120))

    async def broker(self):
        name_server = await Peer.to(self.address)
        answer = await name_server.ask(route("TBW102"))
        name_server.writer.close()
        return await Peer.to(answer.body_as(bodies.Route).broker_datas[0].any_address)


@asynccontextmanager
async def serving(home):
    arguments = [*MQPLAY, "serve", "--json", "--port", "0", "--home", str(home)]
    process = await asyncio.create_subprocess_exec(
        *arguments, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=ENVIRONMENT, limit=1 << 24
    )
    try:
        yield Server(process)
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.communicate()


class Rounds:
    """Each round starts the server, checks what the last one acknowledged, and kills it under load."""

    def __init__(self, home, seed, version):
        self.home = home
        self.chance = random.Random(seed)
        self.acknowledged = {}  # bodies, by topic, queue and offset
        self.unchecked = {}
        self.numbers = itertools.count()
        self.kills_while_starting = 0
        self.start_took = 0.5
        (home / "conf").mkdir(parents=True)
        (home / "conf" / "broker-a.conf").write_text(f"{CONF}playground.rocketmq={version}\n")

    async def play(self, number):
        clock = asyncio.get_running_loop().time
        if number % 4 == 3:
            async with serving(self.home):
                await asyncio.sleep(self.chance.uniform(0.5, 1) * self.start_took)
                self.kills_while_starting += 1
        began = clock()
        async with serving(self.home) as server:
            await server.ready()
            self.start_took = clock() - began
            await self.check(server, self.unchecked)
            self.unchecked = {}
            peers = [await server.broker() for _ in range(4)]
            enough, reached = self.chance.randrange(1, 1200), asyncio.Event()
            loads = [asyncio.create_task(self.load(peer, number, enough, reached)) for peer in peers]
            await asyncio.wait_for(reached.wait(), 120)
            await asyncio.sleep(self.chance.uniform(0, 0.02))
            server.process.kill()
            await asyncio.gather(server.process.wait(), *loads)

    async def load(self, peer, round_number, enough, reached):
        with suppress(ConnectionError):
            while True:
                topic, queue = f"T{self.chance.randrange(round_number // 10 + 2)}", self.chance.randrange(4)
                sent = [b"%d " % next(self.numbers) * self.chance.choice((1, 20, 200)) for _ in range(8)]
                for body, opaque in [(body, peer.post(send(topic, queue, body))) for body in sent]:
                    answer = await peer.answer(opaque)
                    assert answer.code == Response.SUCCESS, answer.remark
                    place = topic, queue, answer.header_as(headers.Sent).queue_offset
                    assert place not in self.acknowledged, f"{place} was acknowledged twice"
                    self.acknowledged[place] = self.unchecked[place] = body
                if len(self.unchecked) >= enough:
                    reached.set()
        peer.writer.close()

    async def check(self, server, wanted):
        peer, found = await server.broker(), {}
        for (topic, queue, offset), body in sorted(wanted.items()):
            if (topic, queue, offset) not in found:
                answer = await peer.ask(pull(topic, queue, offset))
                assert answer.code == Response.SUCCESS, (topic, queue, offset, answer.remark)
                found = {(r.topic, r.queue_id, r.queue_offset): r.body for r in codec.decode_all(answer.body_bytes())}
            assert found.get((topic, queue, offset)) == body, f"{topic} {queue} {offset} is lost"
        peer.writer.close()

    async def finish(self):
        async with serving(self.home) as server:
            await server.ready()
            await self.check(server, self.acknowledged)

"""A playground with its ports open, and a peer that speaks to it in frames."""

import asyncio
from contextlib import asynccontextmanager

from engine.protocol import bodies, frames, headers
from engine.protocol.codes import Request
from engine.protocol.command import RESPONSE_FLAG, Command
from engine.runtime.tcp import split_address
from playground.cli.sessions import opened
from playground.language.script import parse_script
from playground.session.ports import listening

STOP_TIMEOUT = 60  # only keeps a broken test from hanging


async def until(condition):
    async with asyncio.timeout(STOP_TIMEOUT):
        while not (value := condition()):
            await asyncio.sleep(0.005)
    return value


async def run(session, script):
    for step in parse_script(script):
        outcome = await session.execute(step.call)
        assert outcome.error is None, f"{step.call.text}: {outcome.error}"
    return outcome.result.data


def send(topic="T", queue=0, body=b"hello", properties="", group="shop"):
    return Command(Request.SEND_MESSAGE_V2, headers.Send(group, topic, "TBW102", 4, queue, 0, 1, 0, properties), body)


def pull(topic="T", queue=0, offset=0, group="g", hold=0):
    flags = headers.PULL_SUBSCRIBES | (headers.PULL_SUSPENDS if hold else 0)
    header = headers.Pull(group, topic, queue, offset, 32, flags, suspend_timeout_millis=hold, subscription="*")
    return Command(Request.PULL_MESSAGE, header)


def route(topic="T"):
    return Command(Request.GET_ROUTEINFO_BY_TOPIC, headers.Topic(topic))


def heartbeat(client_id="app", group="g", topic="T"):
    data = bodies.ConsumerData(group, subscription_data_set=(bodies.subscribe(topic, "*"),))
    return Command(Request.HEART_BEAT, body=bodies.Heartbeat(client_id, (), (data,)))


class Peer:
    def __init__(self, reader, writer, encoding):
        self.reader, self.writer, self.encoding = reader, writer, encoding
        self.frames = frames.FrameReader()
        self.opaque = 0
        self.early = {}  # answers that came before they were waited for
        self.requests = []  # from the other end

    @classmethod
    async def to(cls, address, encoding=frames.Encoding.JSON):
        return cls(*await asyncio.open_connection(*split_address(address)), encoding)

    def post(self, request):
        self.opaque = request.opaque = self.opaque + 1
        self.writer.write(frames.encode(request, self.encoding))
        return request.opaque

    async def answer(self, opaque):
        async with asyncio.timeout(STOP_TIMEOUT):
            while opaque not in self.early:
                if (command := self.frames.next()) is None:
                    if not (data := await self.reader.read(1 << 16)):
                        raise ConnectionResetError
                    self.frames.feed(data)
                elif command.flag & RESPONSE_FLAG:
                    self.early[command.opaque] = command
                else:
                    self.requests.append(command)
        return self.early.pop(opaque)

    async def ask(self, request):
        return await self.answer(self.post(request))


class Served:
    def __init__(self, session, ports):
        self.session, self.ports = session, ports
        self.peers = []

    @property
    def gateway(self):
        return self.ports.gateway

    async def __call__(self, script):
        data = await run(self.session, script)
        await self.gateway.sync()
        return data

    def address(self, node):
        return self.gateway.addresses()[node]

    async def peer(self, node="broker-a", encoding=frames.Encoding.JSON):
        self.peers.append(await Peer.to(self.address(node), encoding))
        return self.peers[-1]

    def events(self, kind):
        return [entry.event for entry in self.session.cluster.events.decisions() if isinstance(entry.event, kind)]


@asynccontextmanager
async def following(session):
    """An attached session keeps reading its cluster, as it does under the screen."""
    task = asyncio.create_task(session.backend.follow(session.reload))
    try:
        yield
    finally:
        task.cancel()
        await asyncio.wait([task])
    assert task.cancelled()


@asynccontextmanager
async def served(home, script="broker add broker-a\nmqadmin updateTopic -b broker-a -t T -r 4 -w 4"):
    """Its clock moves only when a command moves it."""
    async with opened(home, autosave=False) as session, listening(session, port=0) as ports:
        playground = Served(session, ports)
        try:
            await playground(script)
            yield playground
        finally:
            for peer in playground.peers:
                peer.writer.transport.abort()

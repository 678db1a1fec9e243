"""One connection from an outside client to a node.

Whatever the peer does, it costs a bounded amount of memory: nothing more is read from it while its node is
frozen or its answers go unread, and it is dropped when too many of its requests are waiting.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, TypeVar, cast

import msgspec
from msgspec.structs import replace

from engine.broker.broker import Broker
from engine.events.external import ConnectionDropped, DropCause
from engine.events.nodes import NodeKind
from engine.gateway.refusals import foreign_protocol
from engine.namesrv.server import NameServer
from engine.protocol import frames
from engine.protocol.admin import BrokerConsumeStats, BrokerMembers, MemberGroup
from engine.protocol.bodies import BrokerData, ClusterInfo, Route, TopicList
from engine.protocol.codes import REPLICATION_REQUESTS, SEND_REQUESTS, Request, Response
from engine.protocol.command import RESPONSE_FLAG, Command
from engine.protocol.errors import Malformed
from engine.protocol.reasons import Reason
from engine.protocol.writing import written
from engine.runtime.network import EVERYONE, Link
from engine.runtime.node import LOOPBACK, ODD_VALUE_ERRORS, Node
from engine.runtime.tasks import Future
from engine.runtime.tcp import TcpChannel

if TYPE_CHECKING:
    from engine.gateway.clients import ExternalClient
    from engine.gateway.gateway import Gateway

IDLE_LIMIT = 120_000
MOST_WAITING = 64 << 20
REQUEST_OVERHEAD = 2048
LARGEST_NON_SEND = 1 << 20  # its body is parsed, and everyone else waits meanwhile
ATTEND_SECONDS = 3
STANDARD_JSON_SINCE = 401  # V4_9_4
_WithAddresses = Route | ClusterInfo | TopicList | BrokerConsumeStats | BrokerMembers
_Group = TypeVar("_Group", BrokerData, MemberGroup)
_ANSWERS = frozenset({Request.CONSUMER_SEND_MSG_BACK, Request.END_TRANSACTION})
_MAY_WAIT = frozenset(Request) - {Request.END_TRANSACTION}


class Refused(asyncio.Protocol):
    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        transport.close()


class Inbound(TcpChannel):
    def __init__(self, node: Node, gateway: "Gateway") -> None:
        super().__init__(node, "")
        self.gateway = gateway
        self.clients: dict[tuple[NodeKind, str], ExternalClient] = {}  # by kind and group
        self._reached_at = LOOPBACK
        self._active_at = self.time()
        self._congested = self._stalled = self._ending = False
        self._serving: Command | None = None
        self._waiting: dict[int, int] = {}  # the sizes of requests that will be answered later
        self._waiting_size = 0
        self._in_transit = 0  # on a slow link
        self._profile = node.profile if isinstance(node, Broker | NameServer) else None

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        host, port = (transport.get_extra_info("peername") or (LOOPBACK, 0))[:2]
        self.remote = self.peer = f"{host}:{port}"
        self._reached_at = (transport.get_extra_info("sockname") or (LOOPBACK,))[0]
        self.open = self.node.alive
        super().connection_made(transport)
        self.gateway.connections.add(self)
        if self.open:
            self.node.channels[self] = None

    def connection_lost(self, error: Exception | None) -> None:
        self._ending = True
        self.gateway.connections.discard(self)
        link = self.link()
        self.gateway.clients.left(self)
        if link and link.cut:
            self.node.after(IDLE_LIMIT, self.close)  # the node is left to find out by silence
        elif self._in_transit:
            self.node.at(self._last_arrival, self.close)
        else:
            self.node.soon(self.close)
        self.gateway.settle()

    def refuse(self, cause: DropCause, detail: str = "") -> None:
        if not self._ending:
            self._ending = True
            # A client of another protocol comes back from another port each time.
            client = EVERYONE if cause in (DropCause.GRPC, DropCause.TLS, DropCause.HTTP) else self.peer
            self.gateway.troubles.tell([ConnectionDropped(self.node.name, client, cause, detail)])
            super().refuse(cause)

    def close_if_idle(self) -> None:
        """As serverChannelMaxIdleTimeSeconds. It also ends what a power cut left hanging."""
        node, idle = self.node, self.time() - self._active_at > IDLE_LIMIT
        if node.running and idle:
            self.close()
        elif not node.alive and (idle or node.name not in node.network.unpowered):
            self.hang_up()

    def attend(self, answer: Future[Command]) -> None:
        """The clock stands still meanwhile, or the asker would time out at once."""
        arrived = asyncio.Event()
        answer.watch(lambda _: arrived.set())
        self.node.clock.run_async(lambda: asyncio.wait_for(arrived.wait(), ATTEND_SECONDS))

    # Reading

    def data_received(self, data: bytes) -> None:
        if self.open:
            self._active_at = self.time()
            self.reader.feed(data)
            self.gateway.before_input()
            self._flush_due = True
            self._read()
            self.gateway.settle()
            self.flush()
        elif self.node.name not in self.node.network.unpowered:
            self.hang_up()

    def pause_writing(self) -> None:
        self._congested = True

    def resume_writing(self) -> None:
        self._congested, self._active_at = False, self.time()
        self._resume_soon()

    def _resume_soon(self) -> None:
        self._loop.call_soon(self._resume)

    def _resume(self) -> None:
        if self._stalled and not self._ending and self.open:
            self._stalled = False
            cast(asyncio.Transport, self.transport).resume_reading()
            self.data_received(b"")

    def _read(self) -> None:
        node = self.node
        while self.open and not self._ending:
            if self._congested or not node.running:
                if not self._stalled:
                    self._stalled = True
                    cast(asyncio.Transport, self.transport).pause_reading()
                if not node.running:
                    node.soon(self._resume_soon)  # a frozen node does this when it thaws
                return
            try:
                command = self.reader.next()
            except Malformed as error:
                protocol = None if self.reader.size else foreign_protocol(self.reader.unread)
                return self.refuse(protocol) if protocol else self.refuse(DropCause.MALFORMED, str(error))
            if command is None:
                return
            if self.reader.size > LARGEST_NON_SEND and command.code not in SEND_REQUESTS:
                command.body = None
                if command.code in node.handlers and not command.flag & RESPONSE_FLAG:
                    remark = f"mqplay takes at most {LARGEST_NON_SEND} bytes in a request that is not a send"
                    self.reply(command, Command(Response.SYSTEM_ERROR, remark=remark, reason=Reason.OVER_LIMIT))
                    continue
            self.gateway.clients.introduce(self, command)
            if node.network.links or self._last_arrival:
                self._carry(partial(self._deliver, command, self.reader.size), self.reader.size)
            else:
                self._deliver(command, self.reader.size)

    def _deliver(self, command: Command, size: int) -> None:
        if not self.open:
            return
        if command.flag & RESPONSE_FLAG:
            return self.node.receive(self, command)
        node, self._serving = self.node, command
        self.gateway.troubles.asked(self, command)
        try:
            node.serve(self, command, node.unsupported if command.code in REPLICATION_REQUESTS else node.dispatch)
        except ODD_VALUE_ERRORS as error:
            # A value that no client library would send. RocketMQ too answers with the exception.
            remark = f"{type(error).__name__}: {error}"
            self.reply(command, Command(Response.SYSTEM_ERROR, remark=remark, reason=Reason.UNREADABLE))
        if command.code in _ANSWERS:
            self.gateway.jump_waiter.answered()
        if self._serving is not None and command.code in _MAY_WAIT:
            self._waiting[id(command)] = size
            self._count_waiting(size + REQUEST_OVERHEAD)

    def _count_waiting(self, size: int) -> None:
        self._waiting_size += size
        if self._waiting_size > MOST_WAITING:
            self.refuse(DropCause.FLOOD)

    # Writing

    def reply(self, request: Command, response: Command) -> None:
        if request is self._serving:
            self._serving = None
        elif (size := self._waiting.pop(id(request), None)) is not None:
            self._count_waiting(-size - REQUEST_OVERHEAD)
        if self.clients:
            self.gateway.clients.answered(self, request, response)
        self.gateway.troubles.answered(self, request, response)
        if (profile := self._profile) is not None:
            response.version = profile.code
        if isinstance(body := response.body, msgspec.Struct):
            real = self._with_real_addresses(body) if isinstance(body, _WithAddresses) else body
            response.body = written(real, as_5=True) if profile and profile.knows_5_requests else real
            if isinstance(body, Route) and request.version >= STANDARD_JSON_SINCE:
                fields = msgspec.to_builtins(response.body, str_keys=True)
                response.body = {name: value for name, value in fields.items() if value is not None}
        super().reply(request, response)

    def _with_real_addresses(self, body: _WithAddresses) -> object:
        def real(data: _Group) -> _Group:
            addresses = {
                id_: self.gateway.public(at, self._reached_at, self.peer) for id_, at in data.broker_addrs.items()
            }
            return replace(data, broker_addrs=addresses)

        if isinstance(body, TopicList | BrokerConsumeStats):
            address = body.broker_addr and self.gateway.public(body.broker_addr, self._reached_at, self.peer)
            return replace(body, broker_addr=address)
        if isinstance(body, ClusterInfo):
            return replace(body, broker_addr_table={name: real(data) for name, data in body.broker_addr_table.items()})
        if isinstance(body, BrokerMembers):
            return BrokerMembers(real(body.broker_member_group))
        return replace(body, broker_datas=tuple(map(real, body.broker_datas)))

    def send(self, command: Command) -> None:
        frame = frames.encode(command, self.reader.encoding)
        if self.node.network.links or self._last_arrival:
            self._carry(lambda: self.write(frame), len(frame))
        else:
            self.write(frame)

    # Faults

    def link(self) -> Link | None:
        return self.node.network.outside_link(self.node.name, [client.name for client in self.clients.values()])

    def _carry(self, arrive: Callable[[], None], size: int) -> None:
        link = self.link()
        if link and link.cut:
            return
        if not (link and link.delay) and not self._last_arrival:
            return arrive()
        self._in_transit += 1
        self._count_waiting(size + REQUEST_OVERHEAD)

        def arrived() -> None:
            self._count_waiting(-size - REQUEST_OVERHEAD)
            self._in_transit -= 1
            if not self._in_transit:
                self._last_arrival = 0
            arrive()

        self.delay(link, self.node, arrived)

"""One outside client's way to a proxy, as a channel of the cluster: the same faults apply to it as to any other."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from engine.events.nodes import NodeKind
from engine.protocol.command import RESPONSE_FLAG, Command
from engine.protocol.messaging import Caller, Orphan, Rpc
from engine.runtime.network import EVERYONE, Channel, Link
from engine.runtime.node import Node
from engine.runtime.tcp import monotonic_time

if TYPE_CHECKING:
    from engine.gateway.clients import ExternalClient
    from engine.gateway.gateway import Gateway


class GrpcChannel(Channel):
    def __init__(self, node: Node, gateway: "Gateway", client_id: str, remote: str, abort: Callable[[], None]) -> None:
        super().__init__(node, remote, EVERYONE)
        self.gateway = gateway
        self.caller = Caller(client_id)
        self.clients: dict[tuple[NodeKind, str], ExternalClient] = {}
        self.orphans: asyncio.Queue[Orphan] = asyncio.Queue(1000)
        self.unanswered: dict[int, Callable[[Command], None]] = {}
        self.route_count = 0  # that it has been given
        self._abort = abort
        self._last_opaque = 0
        node.channels[self] = None

    def time(self) -> int:
        return monotonic_time()

    def is_silent(self, since: int, limit: int) -> bool:
        return self.time() - since > limit

    def link(self) -> Link | None:
        return self.node.network.outside_link(self.node.name, [client.name for client in self.clients.values()])

    def _carry(self, arrive: Callable[[], None]) -> bool:
        link = self.link()
        if link and link.cut:
            return False
        if (link and link.delay) or self._last_arrival > self.node.clock.now:
            self.delay(link, self.node, arrive)
        else:
            self.node.soon(arrive)
        return True

    def call(self, rpc: Rpc, body: object, on_answer: Callable[[Command], None]) -> None:
        """A fault may keep the answer from ever coming. The client has its deadline for that."""
        self.gateway.before_input()
        self._last_opaque += 1
        request = Command(rpc, self.caller, body, opaque=self._last_opaque)
        if self.open and self._carry(partial(self.node.receive, self, request)):
            self.unanswered[request.opaque] = on_answer
        self.gateway.settle()

    def send(self, command: Command) -> None:
        if not self._carry(partial(self._arrive, command)):
            self.unanswered.pop(command.opaque, None)

    def reply(self, request: Command, response: Command) -> None:
        if self.node.network.links and self._drops(request, response):
            self.unanswered.pop(request.opaque, None)
        elif self.node.alive:  # also after the client has gone, so that what it was given can be given back
            response.opaque, response.flag = request.opaque, RESPONSE_FLAG
            self.send(response)

    def _arrive(self, command: Command) -> None:
        if command.flag & RESPONSE_FLAG:
            self.unanswered.pop(command.opaque, lambda _: None)(command)
        elif not self.orphans.full():
            self.orphans.put_nowait(command.body_as(Orphan))
            self.gateway.jump_waiter.expect(self.node)

    def hang_up(self) -> None:
        self._abort()

    def lost(self) -> None:
        self.open = False
        self.gateway.clients.left(self)
        self.node.soon(self.node.closed, self)

"""The in-process network. Addresses are labels: nothing here opens a socket.

Commands pass as objects and take no time, unless the link between the two nodes has a fault.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from engine.events.nodes import ReplyDropped
from engine.protocol.codes import SEND_REQUESTS, Request, Response
from engine.protocol.command import ONEWAY_FLAG, RESPONSE_FLAG, Command
from engine.protocol.errors import ConnectionLost, MqError, Unreachable
from engine.protocol.messaging import Rpc
from engine.protocol.reasons import Reason
from engine.runtime.event_log import EventLog
from engine.runtime.scheduler import Scheduler
from engine.runtime.tasks import Future

if TYPE_CHECKING:
    from engine.runtime.node import Node

EVERYONE = "@outside"  # in a link, stands for all outside clients
_SENDS = {int(code): code.name for code in (*SEND_REQUESTS, Rpc.SEND_MESSAGE)}
FIRST_CLIENT_PORT, CLIENT_PORTS = 40000, 20000
MOST_UNREAD = 32


def canonical(address: str) -> str:
    return address.strip().replace("localhost:", "127.0.0.1:")


class Link(Struct, frozen=True, omit_defaults=True):
    """What is wrong between two nodes, in both directions. The network, the home and snapshots all hold this."""

    between: tuple[str, str]
    cut: bool = False
    delay: int = 0
    drops: int = 0  # answers to sends and pulls that are still to be lost


class Channel(ABC):
    """One node's end of a connection."""

    def __init__(self, node: "Node", remote: str, peer: str) -> None:
        self.node = node
        self.remote = remote  # the other end's address
        self.peer = peer  # and its name, for events
        self.open = True
        self._last_arrival = 0  # of what is on its way over a slow link

    @abstractmethod
    def send(self, command: Command) -> None: ...

    @abstractmethod
    def hang_up(self) -> None:
        """Lets the other end know that this one has closed."""

    def time(self) -> int:
        """The clock that this peer's timeouts run on."""
        return self.node.clock.uptime + self.node.skipped_frozen

    def is_silent(self, since: int, limit: int) -> bool:
        """Whether more than `limit` has passed since a reading of `time`."""
        return self.node.clock.has_run_out(self.time() - since, limit)

    def attend(self, answer: Future[Command]) -> None:  # noqa: B027
        """Says that a node inside waits for this answer. A peer on the same clock needs no help to be in time."""

    def loss(self) -> MqError:
        """What a call fails with when this closes before the answer."""
        return ConnectionLost(self.remote)

    @property
    def is_clogged(self) -> bool:
        """Whether the socket's buffers are full, because the other end has long read nothing."""
        return False

    def link(self) -> Link | None:
        """The fault on this connection, if there is one."""
        return self.node.network.links.get(frozenset((self.node.name, self.peer)))

    def delay(self, link: Link | None, receiver: "Node", arrive: Callable[[], None]) -> None:
        """Nothing overtakes what was sent before it, even when the link has been healed meanwhile."""
        self.arrive_at(self.node.clock.now + (link.delay if link else 0), receiver, arrive)

    def arrive_at(self, date: int, receiver: "Node", arrive: Callable[[], None]) -> None:
        self.node.clock.touch()
        self._last_arrival = max(self._last_arrival, date)
        receiver.at(self._last_arrival, arrive)

    def _drops(self, request: Command, response: Command) -> bool:
        """Whether the link loses this answer. It loses only those that matter: to sends, and with messages."""
        link = self.link()
        found = request.code == Request.PULL_MESSAGE and response.code == Response.SUCCESS
        if link is None or not link.drops or not (found or request.code in _SENDS):
            return False
        network, node = self.node.network, self.node.name
        network.links[frozenset(link.between)] = link = replace(link, drops=link.drops - 1)
        if link == Link(link.between):
            del network.links[frozenset(link.between)]
        peer = link.between[link.between[0] == node]
        network.events.emit(ReplyDropped(node, peer, _SENDS.get(request.code, "PULL_MESSAGE")))
        return True

    def reply(self, request: Command, response: Command) -> None:
        if self.node.network.links and self._drops(request, response):
            return
        if self.open and not request.flag & ONEWAY_FLAG:
            response.opaque, response.flag = request.opaque, RESPONSE_FLAG
            self.send(response)

    def close(self) -> None:
        if self.open:
            self.open = False
            self.hang_up()
            self.node.closed(self)


class LocalChannel(Channel):
    other: "LocalChannel"

    @property
    def is_clogged(self) -> bool:
        return len(self.other.node.backlog) >= MOST_UNREAD

    def hang_up(self) -> None:
        self.send(None)

    def send(self, command: Command | None) -> None:
        """None stands for the end of the stream."""
        network, other = self.node.network, self.other
        link = self.link() if network.links else None
        if link is not None and link.cut:
            return
        if not other.open or not other.node.alive:
            # A machine that is up answers a dead connection with a reset. One without power does not.
            if command is not None and self.peer not in network.unpowered:
                self.node.soon(self.close)
            return
        clock = network.clock
        if link is None and self._last_arrival < clock.now:
            clock.ready.append((other.node, other.arrive, (command,)))
        else:
            self.delay(link, other.node, partial(other.arrive, command))

    def arrive(self, command: Command | None) -> None:
        if command is None:
            self.close()
        elif self.open:
            self.node.receive(self, command)


class Network:
    def __init__(self, clock: Scheduler, events: EventLog, seed: int) -> None:
        self.clock = clock
        self.events = events
        self.seed = seed
        self.listeners: dict[str, Node] = {}
        self.aliases: dict[str, str] = {}  # real ports, which the ids of messages name, and the labels they stand for
        self.dial: Callable[[Node, str], Channel] | None = None  # set only for a real cluster, by whoever attaches
        self.links: dict[frozenset[str], Link] = {}
        self.unpowered: set[str] = set()
        self.connection_count = 0

    def link(self, one: str, other: str) -> Link:
        """As it is now; without a fault, if none is set."""
        return self.links.get(frozenset((one, other))) or Link((min(one, other), max(one, other)))

    def outside_link(self, node: str, clients: Sequence[str]) -> Link | None:
        """The fault on a connection of these outside clients: a member's own, its group's, or else everyone's."""
        for name in (*clients, *(name.partition(".")[0] for name in clients), EVERYONE):
            if link := self.links.get(frozenset((node, name))):
                return link
        return None

    def set_link(self, link: Link) -> None:
        self.clock.touch()
        self.links[frozenset(link.between)] = link

    def server_at(self, address: str) -> "Node | None":
        label = canonical(address)
        server = self.listeners.get(label) or self.listeners.get(self.aliases.get(address, ""))
        return server or next((node for node in self.listeners.values() if node.is_also_at(label)), None)

    def failure_to_connect(self, node: "Node", address: str) -> tuple[Unreachable, bool]:
        """And whether the caller learns of it only by waiting, as when its packets go nowhere."""
        server = self.server_at(address)
        fault = server and server.address_fault(address, node)
        return Unreachable(address, fault or Reason.OTHER), fault is Reason.ADDRESS_ELSEWHERE or self._is_cut(
            node, server
        )

    def _is_cut(self, node: "Node", server: "Node | None") -> bool:
        link = server and self.links.get(frozenset((node.name, server.name)))
        return bool(link and link.cut)

    def connect(self, node: "Node", address: str) -> Channel | None:
        if self.dial is not None:
            return self.dial(node, address)
        server = self.server_at(address)
        if server is None or self._is_cut(node, server):
            return None
        is_real_port = address in self.aliases and canonical(address) not in self.listeners
        if not is_real_port and (fault := server.address_fault(address, node)):
            server.was_missed(node.name, address, fault)
            return None
        self.clock.touch()
        self.connection_count += 1
        port = FIRST_CLIENT_PORT + self.connection_count % CLIENT_PORTS
        near = LocalChannel(node, address, server.name)
        far = LocalChannel(server, f"{node.ip}:{port}", node.name)
        near.other, far.other = far, near
        server.channels[far] = None
        return near

"""What happened at the edges: to outside clients, and on a real cluster."""

from engine.protocol.bodies import MessageQueue
from engine.runtime.events import Note, Traffic, Trouble
from engine.runtime.log import Event, Level


class PortMoved(Note, frozen=True):
    node: str
    wanted: int
    address: str


class GuestChanged(Event, frozen=True):
    client: str
    kind: str  # producer or consumer
    group: str
    address: str
    change: str  # came or left


class GuestTraffic(Traffic, frozen=True):
    """A sample, for the screen: not every message has one."""

    queue: MessageQueue
    group: str | None  # None for a send


class ConnectionDropped(Trouble, frozen=True):
    node: str
    client: str
    cause: str  # malformed, unread or flood
    detail: str


class QueuesMoved(Note, frozen=True):
    """A rebalance as seen from outside the consumer, with nothing of its reasons."""

    consumer: str
    group: str
    topic: str
    gained: tuple[MessageQueue, ...]
    lost: tuple[MessageQueue, ...]
    change: str  # gained, lost or both


class ContactChanged(Note, frozen=True):
    node: str
    change: str  # lost or back
    message: str

    @property
    def level(self) -> Level:
        return Level.WARNING if self.change == "lost" else Level.INFO

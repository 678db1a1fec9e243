"""Nodes starting and stopping, the links between them, and their registrations."""

from enum import StrEnum, auto

from engine.events.base import BadOutcome, Event, Level, Note, Trouble
from engine.protocol.reasons import Reason


class NodeKind(StrEnum):
    NAMESRV = auto()
    BROKER = auto()
    PRODUCER = auto()
    CONSUMER = auto()
    PROXY = auto()
    CONTROLLER = auto()


class NodeChange(StrEnum):
    STARTED = auto()
    STOPPED = auto()
    KILLED = auto()
    FROZEN = auto()
    THAWED = auto()
    REMOVED = auto()
    WIPED = auto()


class NodeChanged(Event, frozen=True):
    kind: NodeKind
    node: str
    change: NodeChange


class StartCause(StrEnum):
    CONF = auto()
    VALUE = auto()
    SLAVE_ID = auto()
    PORT = auto()
    STORE_LOCKED = auto()
    STORE = auto()
    TABLE = auto()
    FILE_SIZE = auto()
    PROXY_FILE = auto()
    PROXY_VALUE = auto()
    PROXY_CLUSTER = auto()
    CONSUMER = auto()


class StartFailed(Trouble, frozen=True):
    node: str
    cause: StartCause
    message: str
    key: str = ""
    hint: str = ""  # the value that would work, or the other party
    reason: Reason = Reason.OTHER  # why a broker refused a consumer


class PowerLost(Trouble, frozen=True):
    node: str
    flush_disk_type: str
    messages: int
    size: int
    is_copied: bool = False  # other replicas may have them, and the next master tells

    @property
    def bad_outcome(self) -> BadOutcome | None:
        return BadOutcome.LOST if self.messages and not self.is_copied else None


class LinkChange(StrEnum):
    CUT = auto()
    DELAY = auto()
    DROP = auto()
    HEAL = auto()


class LinkChanged(Note, frozen=True):
    one: str
    other: str
    change: LinkChange
    amount: int = 0


class ReplyDropped(Note, frozen=True):
    node: str
    client: str
    request: str


class BrokerRegistered(Event, frozen=True):
    namesrv: str
    node: str
    address: str


class RouteLoss(StrEnum):
    UNREGISTERED = auto()
    CLOSED = auto()
    EXPIRED = auto()


class RouteRemoved(Note, frozen=True):
    namesrv: str
    node: str
    cause: RouteLoss

    @property
    def level(self) -> Level:
        return Level.INFO if self.cause is RouteLoss.UNREGISTERED else Level.NOTE


class MemberExpired(Trouble, frozen=True):
    node: str
    group: str
    client: str

"""What a replica can say of itself. The snapshot passes these on as they are."""

from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct

from engine.protocol.names import MASTER_ID


class Role(NamedTuple):
    broker_id: int
    name: str  # as brokerRole

    @property
    def is_master(self) -> bool:
        return self.broker_id == MASTER_ID

    @property
    def is_slave(self) -> bool:
        """A DLedger member that waits for its first election may be neither master nor slave."""
        return self.name == "SLAVE"


class Mode(StrEnum):
    MASTER_SLAVE = auto()
    DLEDGER = auto()
    CONTROLLER = auto()


class Standing(StrEnum):
    """A replica's role, in the words of its mode."""

    MASTER = auto()
    SLAVE = auto()
    LEADER = auto()
    FOLLOWER = auto()
    CANDIDATE = auto()


class Run(NamedTuple):
    """A stretch of the log that was written in one epoch. `end` is the first position after it."""

    epoch: int
    start: int
    end: int


class Countdown(NamedTuple):
    label: str  # has its words in replicas.toml
    left: int
    span: int  # what was left when it began
    peer: str = ""


class TransferKind(StrEnum):
    """Those of one instant happen in this order."""

    VOTE = auto()
    ELECT = auto()  # it asks its controller for a master
    NEW_ROLE = auto()  # its controller tells it
    HEARTBEAT = auto()
    COMPARE = auto()
    TRUNCATE = auto()
    COPY = auto()
    SYNC_SET = auto()  # a master asks its controller to change the sync-state set
    TAKE_OVER = auto()


class Transfer(NamedTuple):
    """A request to another replica or to a controller, or an answer. It takes no time unless the link is slow."""

    receiver: str
    kind: TransferKind
    is_answer: bool
    sent_at: int
    arrives_at: int | None  # None: never, since the link is cut or the receiver is down
    epoch: int = 0  # that the request was made in
    refusal: str = ""  # an answer's code, unless it agrees


class CutTail(NamedTuple):
    date: int
    runs: tuple[Run, ...]
    messages: int


class ReplicaStatus(Struct, frozen=True):
    mode: Mode
    standing: Standing | None  # None while it does not run, unless its conf decides
    epoch: int = 0  # DLedger's term. A master and its slaves have none
    runs: tuple[Run, ...] = ()
    counts_entries: bool = False  # positions are entry indexes, and not commitlog offsets
    committed: int | None = None  # consumers can read what is before this position
    in_sync: tuple[str, ...] = ()  # the other nodes that a master counts on
    countdowns: tuple[Countdown, ...] = ()
    transfers: tuple[Transfer, ...] = ()  # the latest of each kind that it sent to each receiver
    cut: CutTail | None = None  # the latest since it started
    member: str = ""  # its id in the group, such as dLegerSelfId
    voted_for: str = ""

    @property
    def end(self) -> int:
        return self.runs[-1].end if self.runs else 0

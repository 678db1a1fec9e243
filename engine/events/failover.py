"""Elections, and what a change of master does to messages. DLedger's term is an epoch."""

from enum import StrEnum, auto
from typing import ClassVar

from msgspec import Struct

from engine.events.base import BadOutcome, Level, Note, Trouble
from engine.protocol.dledger import Code


class Ballot(Struct, frozen=True):
    member: str
    address: str
    answer: Code


class ElectionCause(StrEnum):
    START = auto()  # it has known no leader since it started
    SILENCE = auto()
    NO_MAJORITY = auto()  # it led, and too few answered its heartbeats
    LATER_TERM = auto()
    PREFERRED = auto()


class LeaderGivenUp(Note, frozen=True):
    """A follower has heard nothing for too long, and stands for election."""

    node: str
    broker: str
    leader: str  # its member id
    silent_for: int


class LeaderSteppedDown(Note, frozen=True):
    node: str
    broker: str
    term: int
    cause: ElectionCause
    answers: tuple[Ballot, ...] = ()  # to its last heartbeats

    @property
    def level(self) -> Level:
        return Level.WARNING if self.cause is ElectionCause.NO_MAJORITY else Level.INFO


class LeaderElected(Note, frozen=True):
    node: str
    broker: str
    term: int
    cause: ElectionCause
    ballots: tuple[Ballot, ...]
    quorum: int
    previous: str  # the member id of the last leader that it knew
    leaderless_for: int  # since it last heard from that one

    @property
    def level(self) -> Level:
        return Level.INFO if self.cause is ElectionCause.START else Level.NOTE


class ElectionFailure(StrEnum):
    TOO_FEW = auto()
    LOG_BEHIND = auto()
    HAS_LEADER = auto()
    REFUSED = auto()


class ElectionFailed(Trouble, frozen=True):
    """It will ask again, and fail again until something changes."""

    node: str
    broker: str
    term: int
    cause: ElectionFailure
    ballots: tuple[Ballot, ...]
    quorum: int

    def essence(self) -> object:
        return self.node, self.ballots


class QuorumMissed(Trouble, frozen=True):
    """A send was refused, but its message stays in the leader's log and may still be committed."""

    node: str
    broker: str
    client: str
    waited: int
    holders: tuple[str, ...]  # the members that have it
    members: int

    def essence(self) -> object:
        return self.node, self.client


class TailCut(Note, frozen=True):
    node: str
    broker: str
    master: str
    epoch: int  # the master's
    messages: int
    written_in: tuple[int, ...]  # the epochs of what was cut
    acknowledged: int  # how many of them a producer was told are stored


class LossCause(StrEnum):
    NOT_COPIED = auto()
    DELIVERY = auto()  # of a delayed or timer message, which the new master counts as delivered
    RETRY = auto()  # that a consumer had sent back
    EPOCH_RESTARTED = auto()  # the new master kept other messages in their place


class AcknowledgedLost(Trouble, frozen=True):
    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.LOST
    node: str  # the master that lacks them
    broker: str
    epoch: int
    topic: str
    ids: tuple[str, ...]
    is_all: bool  # False if there may be older ones, which were no longer watched
    acknowledged_by: str
    acknowledged_in: int  # its epoch
    first_at: int
    last_at: int
    allowed_by: tuple[str, ...] = ()  # under a controller: the settings, as key=value
    cause: LossCause = LossCause.NOT_COPIED

    @property
    def affected(self) -> int:
        return len(self.ids)

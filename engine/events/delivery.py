"""Messages that a group did not get, or got late or out of order. RocketMQ itself reports none of these."""

from enum import StrEnum, auto
from typing import ClassVar

from msgspec import Struct

from engine.events.base import BadOutcome, Level, Note, Trouble
from engine.protocol.bodies import MessageQueue

LATE = 10_000


class MissCause(StrEnum):
    START = auto()  # a new group began after them
    POP_START = auto()  # the same, for a group that pops
    MIXED = auto()  # one member wanted them, and the subscription of another decided
    OFFSET_SET = auto()  # something other than a member moved the offset
    OFFSET_AHEAD = auto()  # the queue became shorter than the offset, and grew again
    DROPPED = auto()  # a broadcasting listener failed
    EXPIRED = auto()
    CUT_OFF = auto()  # the broker came back without them
    TOPIC_DELETED = auto()
    TIMER_DROPPED = auto()  # the store refused a timer message when its time came


class Skipped(Struct, frozen=True):
    """Messages of one queue that are still stored, behind the group's offset."""

    queue: MessageQueue
    first: int
    end: int
    messages: int
    cause: MissCause


_GONE = {
    MissCause.EXPIRED: BadOutcome.EXPIRED,
    MissCause.CUT_OFF: BadOutcome.LOST,
    MissCause.TOPIC_DELETED: BadOutcome.LOST,
    MissCause.TIMER_DROPPED: BadOutcome.LOST,
}


class MessagesMissed(Trouble, frozen=True):
    node: str
    group: str  # empty for a timer message that no group was waiting for
    topic: str
    cause: MissCause
    messages: int
    consumer: str = ""  # the member that passed them
    setting: str = ""  # its consumeFromWhere, the subscription that decided, or the maxMessageSize that was exceeded

    @property
    def level(self) -> Level:
        return (
            Level.NOTE
            if self.cause in (MissCause.START, MissCause.POP_START, MissCause.TOPIC_DELETED)
            else Level.WARNING
        )

    @property
    def bad_outcome(self) -> BadOutcome:
        return _GONE.get(self.cause, BadOutcome.SKIPPED)

    @property
    def affected(self) -> int:
        return self.messages

    def essence(self) -> object:
        return self.node, self.group, self.topic, self.cause


class MessagesLate(Note, frozen=True):
    """They were stored while the group was subscribed, and waited long for their first pull or in the client."""

    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.LATE
    node: str
    group: str
    topic: str
    consumer: str
    messages: int
    waited: int
    first_pull: bool  # of that queue, by this group
    in_client: bool = False  # the pull was in time, and the listener was not

    @property
    def affected(self) -> int:
        return self.messages

    def essence(self) -> object:
        return self.group, self.topic, self.in_client


class DisorderCause(StrEnum):
    RETRIED = auto()
    NOT_FIFO = auto()  # retried, in a group that pops
    NO_SHARDING_KEY = auto()
    KEY_MOVED = auto()
    SAME_QUEUE = auto()  # threads, two owners, or a delay


class MessageOvertaken(Trouble, frozen=True):
    """It was handled after a later message with the same key."""

    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.OUT_OF_ORDER
    consumer: str
    group: str
    topic: str
    key: str
    cause: DisorderCause
    queue: MessageQueue  # that it was sent to
    later_queue: MessageQueue
    choices: int  # the producer's writable queues then
    later_choices: int

    def essence(self) -> object:
        return self.group, self.topic, self.cause

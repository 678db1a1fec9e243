"""Sends, delays and transactions."""

from enum import StrEnum, auto
from typing import ClassVar

from msgspec import Struct

from engine.events.base import BadOutcome, Event, Level, Note, Traffic, Trouble
from engine.protocol.bodies import MessageQueue
from engine.protocol.messaging import ProxyFault
from engine.protocol.reasons import Reason


class RouteKind(StrEnum):
    """The route that a producer has for a topic: the topic's, or TBW102's."""

    OWN = auto()
    TEMPLATE = auto()
    NONE = auto()


class SendAttempt(Struct, frozen=True):
    queue: MessageQueue
    code: int
    message: str
    reason: Reason = Reason.OTHER


class SendFailed(Trouble, frozen=True):
    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.REFUSED
    producer: str
    topic: str
    code: int
    message: str
    attempts: tuple[SendAttempt, ...]
    route: RouteKind
    route_age: int
    reason: Reason = Reason.OTHER
    proxy: str = ""
    fault: ProxyFault | None = None  # if it went through a proxy

    def essence(self) -> object:
        return self.producer, self.topic, self.code, self.reason


class SendRetried(Note, frozen=True):
    producer: str
    topic: str
    attempts: tuple[SendAttempt, ...]
    queue: MessageQueue

    def essence(self) -> object:
        return self.producer, self.topic, self.attempts[0].code


class SendDegraded(Trouble, frozen=True):
    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.UNINTENDED
    producer: str
    broker: str
    status: str


class RouteChanged(Event, frozen=True):
    client: str
    topic: str
    old: str
    new: str


class QueueChoice(StrEnum):
    TURN = auto()
    KEY = auto()
    CALLER = auto()
    PROXY = auto()
    PROXY_KEY = auto()


class MessageSent(Traffic, frozen=True):
    producer: str
    msg_id: str
    queue: MessageQueue
    queue_offset: int
    route: RouteKind
    choices: int
    chosen_by: QueueChoice
    tries: int
    status: str
    key: str = ""  # its sharding key, or else its KEYS


class DelayDropped(Trouble, frozen=True):
    """The client takes the delay level off a transactional message."""

    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.UNINTENDED
    producer: str
    topic: str


class HalfParked(Trouble, frozen=True):
    """A transactional message had a delay or a timer. It will never be delivered, even if it is committed."""

    BAD_OUTCOME: ClassVar[BadOutcome] = BadOutcome.UNINTENDED
    node: str
    topic: str
    parked_in: str


class MessageDelayed(Note, frozen=True):
    node: str
    topic: str
    level_asked: int
    delay_level: int
    delay: int
    levels_edited: bool = False  # since the broker started, which is when it read them

    @property
    def bad_outcome(self) -> BadOutcome | None:
        return BadOutcome.UNINTENDED if self.levels_edited or self.level_asked != self.delay_level else None

    def essence(self) -> object:
        return self


class TransactionState(StrEnum):
    PREPARED = auto()
    COMMITTED = auto()
    ROLLED_BACK = auto()
    CHECKED = auto()
    UNCHECKED = auto()
    POSTPONED = auto()  # still within its own immunity time
    GIVEN_UP = auto()


class DecidedLate(Trouble, frozen=True):
    """A producer ended its transaction after the broker had begun to check it. The broker's copy lives on."""

    node: str
    topic: str
    msg_id: str
    producer_group: str
    committed: bool
    took: int
    timeout: int  # transactionTimeOut
    step: TransactionState  # COMMITTED or ROLLED_BACK, or later GIVEN_UP for the copy

    @property
    def bad_outcome(self) -> BadOutcome | None:
        return None if self.step is TransactionState.GIVEN_UP else BadOutcome.UNINTENDED


class TransactionStep(Note, frozen=True):
    node: str
    topic: str
    msg_id: str
    step: TransactionState
    checks: int
    producer_group: str

    @property
    def level(self) -> Level:
        return Level.WARNING if self.step in (TransactionState.GIVEN_UP, TransactionState.UNCHECKED) else Level.NOTE

    @property
    def bad_outcome(self) -> BadOutcome | None:
        return BadOutcome.DEAD if self.step is TransactionState.GIVEN_UP else None

    def essence(self) -> object:
        return self.node, self.topic, self.step, self.checks

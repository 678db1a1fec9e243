"""What has become of each topic's messages, group by group. RocketMQ does not keep this, and no node acts on it."""

from typing import NamedTuple

from msgspec import Struct, field

from engine.events.base import BadOutcome
from engine.events.delivery import MissCause, Skipped
from engine.events.failover import LossCause
from engine.protocol.bodies import MessageQueue, Subscription


class QueueCursor(Struct):
    """How far a group has been served from one queue. A pull from further on leaves messages out."""

    served: int
    gap_cause: MissCause | None = MissCause.OFFSET_SET  # if the next pull leaves a gap; None if that is told already
    expired_to: int = 0
    late_to: int = 0  # what is before this has been counted, if it was late
    end: int = 0  # of the queue, when its master last went down
    pulled: bool = False
    in_flight: tuple[int, ...] = ()  # popped and not acknowledged, when `end` was noted


class KeyedSend(Struct):
    number: int
    key: str
    queue: MessageQueue
    choices: int
    by_key: bool


class GroupAccount(Struct):
    since: int | None = None  # when it first subscribed
    members: dict[str, Subscription] = field(default_factory=dict)  # a broker keeps only one for the whole group
    cursors: dict[str, dict[int, QueueCursor]] = field(default_factory=dict)  # by brokerName, then queue id
    skipped: dict[str, Skipped] = field(default_factory=dict)  # by queue
    outcomes: dict[BadOutcome, int] = field(default_factory=dict)
    recovered: int = 0  # skipped, and pulled after all
    handled: int = 0
    ignored: int = 0
    latest: dict[str, KeyedSend] = field(default_factory=dict)  # by key: the last sent of those that it has handled

    def count(self, outcome: BadOutcome, messages: int) -> None:
        self.outcomes[outcome] = self.outcomes.get(outcome, 0) + messages


class TopicAccount(Struct):
    sent: int = 0
    refusals: dict[int, int] = field(default_factory=dict)  # by code
    keyed: dict[str, KeyedSend] = field(default_factory=dict)  # by id: the latest whose order matters
    groups: dict[str, GroupAccount] = field(default_factory=dict)


class AcknowledgedSend(NamedTuple):
    msg_id: str
    topic: str
    position: int
    date: int
    node: str
    epoch: int
    setting: str = ""  # that let it be acknowledged before every replica had it, as key=value
    cause: LossCause = LossCause.NOT_COPIED  # if it is lost


class EpochRestart(NamedTuple):
    """A master was given its own last epoch again, and moved that epoch's start to the end of its commitlog."""

    node: str
    epoch: int
    old_start: int


class AcknowledgedSends(Struct):
    """The latest of one brokerName whose master can change."""

    sends: list[AcknowledgedSend] = field(default_factory=list)
    is_all: bool = True
    lost: list[AcknowledgedSend] = field(default_factory=list)
    # Delayed and timer messages that were stored again in their topics, each after the position where it had waited.
    delivered: list[tuple[int, AcknowledgedSend]] = field(default_factory=list)
    restarts: list[EpochRestart] = field(default_factory=list)


class Deliveries(Struct):
    topics: dict[str, TopicAccount] = field(default_factory=dict)
    is_whole: bool = True  # False in a home whose consumers are older than these records
    acknowledged: dict[str, AcknowledgedSends] = field(default_factory=dict)  # by brokerName

    def topic(self, name: str) -> TopicAccount:
        return self.topics.get(name) or self.topics.setdefault(name, TopicAccount())

    def account(self, topic: str, group: str) -> GroupAccount:
        try:
            return self.topics[topic].groups[group]
        except KeyError:
            return self.topic(topic).groups.setdefault(group, GroupAccount())

    def skipped(self) -> dict[str, tuple[Skipped, ...]]:
        """By group."""
        found: dict[str, tuple[Skipped, ...]] = {}
        for topic in self.topics.values():
            for group, account in topic.groups.items():
                if account.skipped:
                    found[group] = (*found.get(group, ()), *account.skipped.values())
        return found

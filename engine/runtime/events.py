"""What happened, with the inputs of each decision. The wording is the playground's business.

`node` is a broker's name in the playground, which is its conf file's. `broker` is a brokerName, which
a master shares with its slaves.
"""

from typing import ClassVar

from msgspec import Struct

from engine.protocol.bodies import MessageQueue, TopicConfig
from engine.protocol.codes import ClientError, Response
from engine.runtime.log import Event, Level


class Traffic(Event, frozen=True):
    LEVEL: ClassVar[Level] = Level.TRAFFIC


class Note(Event, frozen=True):
    LEVEL: ClassVar[Level] = Level.NOTE


class Trouble(Event, frozen=True):
    LEVEL: ClassVar[Level] = Level.WARNING

    def essence(self) -> object:
        return self


# Nodes and links


class NodeChanged(Event, frozen=True):
    kind: str  # namesrv, broker, producer or consumer
    node: str
    change: str  # started, stopped, killed, frozen, thawed, removed or wiped


class StartFailed(Trouble, frozen=True):
    node: str
    cause: str  # see StartError
    message: str
    key: str = ""
    hint: str = ""  # the value that would work, or the other party


class PowerLost(Trouble, frozen=True):
    node: str
    flush_disk_type: str
    messages: int
    size: int


class LinkChanged(Note, frozen=True):
    one: str
    other: str
    change: str  # cut, delay, drop or heal
    amount: int = 0


class ReplyDropped(Note, frozen=True):
    node: str
    client: str
    request: str


class BrokerRegistered(Event, frozen=True):
    namesrv: str
    node: str
    address: str


class RouteRemoved(Note, frozen=True):
    namesrv: str
    node: str
    cause: str  # unregistered, closed or expired

    @property
    def level(self) -> Level:
        return Level.INFO if self.cause == "unregistered" else Level.NOTE


class MemberExpired(Trouble, frozen=True):
    node: str
    group: str
    client: str


# Settings


class ConfChanged(Note, frozen=True):
    node: str
    key: str
    old: str | None
    new: str | None
    effect: str  # see engine.conf.keys.Effect


class FileUnusable(Trouble, frozen=True):
    file: str
    problem: str
    fallback: str  # last_good, bak or skipped


class TableEdited(Note, frozen=True):
    node: str
    file: str
    running: bool


class AclLoaded(Event, frozen=True):
    node: str
    accounts: int


class AccessDenied(Trouble, frozen=True):
    node: str
    client: str
    access_key: str
    cause: str  # no_key, unknown_key, signature, admin or permission
    resource: str
    message: str


# Topics and groups


class TopicAutoCreated(Note, frozen=True):
    node: str
    topic: str
    producer: str
    queues: int
    producer_asked: int
    template: int
    template_from: str  # conf or topics.json
    conf_says: int

    @property
    def level(self) -> Level:
        return Level.WARNING if self.template != self.conf_says else Level.NOTE


class AutoCreateRefused(Trouble, frozen=True):
    node: str
    topic: str
    enabled: bool
    template_perm: int | None
    template_from: str


class TopicChanged(Event, frozen=True):
    node: str
    topic: str
    old: TopicConfig | None
    new: TopicConfig | None


class GroupChanged(Event, frozen=True):
    node: str
    group: str
    change: str  # auto_created, updated or deleted


class SubscriptionReplaced(Trouble, frozen=True):
    node: str
    group: str
    client: str
    old: str
    new: str


# Sending


class Attempt(Struct, frozen=True):
    queue: MessageQueue
    code: int
    message: str


class SendFailed(Trouble, frozen=True):
    producer: str
    topic: str
    code: int
    message: str
    attempts: tuple[Attempt, ...]
    route: str  # own, template or none
    route_age: int

    def essence(self) -> object:
        return self.producer, self.topic, self.code


class SendRetried(Note, frozen=True):
    producer: str
    topic: str
    attempts: tuple[Attempt, ...]
    queue: MessageQueue

    def essence(self) -> object:
        return self.producer, self.topic, self.attempts[0].code


class SendDegraded(Trouble, frozen=True):
    producer: str
    broker: str
    status: str


class RouteChanged(Event, frozen=True):
    client: str
    topic: str
    old: str
    new: str


class MessageSent(Traffic, frozen=True):
    producer: str
    msg_id: str
    queue: MessageQueue
    queue_offset: int
    route: str
    choices: int
    chosen_by: str  # turn, key or caller
    tries: int
    status: str


class MessageDelayed(Note, frozen=True):
    node: str
    topic: str
    level_asked: int
    delay_level: int
    delay: int

    def essence(self) -> object:
        return self


class TransactionStep(Note, frozen=True):
    node: str
    topic: str
    msg_id: str
    step: str  # prepared, committed, rolled_back, checked, unchecked or given_up
    checks: int
    producer_group: str

    @property
    def level(self) -> Level:
        return Level.WARNING if self.step in ("given_up", "unchecked") else Level.NOTE

    def essence(self) -> object:
        return self.node, self.topic, self.step, self.checks


# Consuming


class Rebalanced(Note, frozen=True):
    consumer: str
    group: str
    topic: str
    client_id: str
    members: tuple[str, ...]
    queues: int
    strategy: str
    gained: tuple[MessageQueue, ...]
    lost: tuple[MessageQueue, ...]
    joined: tuple[str, ...]
    left: tuple[str, ...]
    queues_before: int


class StartedFrom(Note, frozen=True):
    """A group with no stored offset was told where to begin."""

    node: str
    group: str
    topic: str
    from_start: bool
    backlog: int
    min_offset: int

    def essence(self) -> object:
        return self.node, self.group, self.topic, self.from_start


class PullFailed(Note, frozen=True):
    consumer: str
    group: str
    topic: str
    broker: str
    code: int
    message: str

    @property
    def level(self) -> Level:
        """A lost connection, and the wait for the next heartbeat after it, come with every restart."""
        return Level.INFO if self.code in (ClientError.UNSPECIFIED, Response.SUBSCRIPTION_NOT_EXIST) else Level.NOTE

    def essence(self) -> object:
        return self.consumer, self.broker, self.code


class PullSourceChanged(Note, frozen=True):
    consumer: str
    broker: str
    broker_id: int
    cause: str  # master_gone, behind or back

    def essence(self) -> object:
        return self


class LockRefused(Note, frozen=True):
    node: str
    group: str
    client: str
    holder: str

    def essence(self) -> object:
        return self


class MessageConsumed(Traffic, frozen=True):
    consumer: str
    group: str
    msg_id: str
    queue: MessageQueue
    queue_offset: int
    reconsume_times: int
    outcome: str  # ok, failed, duplicate or ignored (a duplicate that idempotence caught)


class DuplicateDelivered(Trouble, frozen=True):
    consumer: str
    group: str
    topic: str
    cause: str  # stored_twice or read_twice
    ignored: bool


class QueueHeldUp(Trouble, frozen=True):
    """An orderly consumer failed on a message, and will not pass it."""

    consumer: str
    group: str
    queue: MessageQueue
    pause: int
    limit: int  # -1 for none


class RetryScheduled(Note, frozen=True):
    node: str
    group: str
    topic: str
    retry: int
    limit: int
    delay_level: int
    delay: int

    def essence(self) -> object:
        return self


class DeadLettered(Trouble, frozen=True):
    node: str
    group: str
    topic: str
    limit: int


class OffsetCorrected(Trouble, frozen=True):
    node: str
    group: str
    queue: MessageQueue
    asked: int
    moved_to: int


class OffsetsReset(Note, frozen=True):
    group: str
    topic: str
    replayed: int
    skipped: int


# The store


class SegmentsDeleted(Note, frozen=True):
    node: str
    segments: int
    cause: str  # hour, space or forced
    disk_percent: int
    reserved_hours: int
    unconsumed: int

    @property
    def level(self) -> Level:
        return Level.WARNING if self.unconsumed or self.cause == "forced" else Level.NOTE


class DiskFull(Trouble, frozen=True):
    node: str
    disk_percent: int


class StoreRepaired(Trouble, frozen=True):
    node: str
    repair: str  # torn_tail, damage or queues
    offset: int
    size: int
    copy: str


class ReplicaChanged(Note, frozen=True):
    node: str
    master: str
    change: str  # following, lost or diverged

    @property
    def level(self) -> Level:
        return Level.WARNING if self.change == "diverged" else Level.INFO

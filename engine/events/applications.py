"""What an outside client was refused, or had ignored. `client` is @outside where a node cannot tell who asked."""

from enum import StrEnum, auto

from engine.events.base import BadOutcome, Event, Level, Trouble
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import SEND_REQUESTS, Request
from engine.protocol.reasons import Reason


def is_about_outside_client(event: Event) -> bool:
    """Such a client goes by a name that starts with @, or by its address until it has said who it is."""
    client = getattr(event, "client", "")
    return client.startswith("@") or ":" in client


class RefusalCause(StrEnum):
    """Those that have the name of a Reason mean the same."""

    # The request itself
    LITE_PULL = auto()
    NEWER_REQUEST = auto()
    NOT_MODELLED = auto()
    NOT_A_NAME_SERVER = auto()
    NOT_A_BROKER = auto()
    UNKNOWN_REQUEST = auto()
    UNREADABLE = auto()
    OVER_LIMIT = auto()

    # Its topic
    NEW_TOPIC = auto()  # no route yet, and a send would create it
    NO_ROUTE = auto()
    MISTYPED_TOPIC = auto()
    NO_TRACE_TOPIC = auto()
    NO_TOPIC_HERE = auto()
    ILLEGAL_TOPIC = auto()
    SYSTEM_TOPIC = auto()
    ILLEGAL_QUEUE = auto()
    TOPIC_PERMISSION = auto()

    # Its group
    NO_GROUP = auto()
    GROUP_DISABLED = auto()
    GROUP_FORBIDDEN = auto()
    BROADCAST_DISABLED = auto()
    NO_HEARTBEAT = auto()
    OLD_SUBSCRIPTION = auto()
    SQL_DISABLED = auto()
    BAD_FILTER = auto()

    # Its message
    MESSAGE_ILLEGAL = auto()
    TRANSACTIONS_REJECTED = auto()
    NO_REPLY_ADDRESS = auto()
    REQUESTER_GONE = auto()

    # The broker
    BROKER_PERMISSION = auto()
    NOT_MASTER = auto()
    SLAVE_READ_OFF = auto()
    CANNOT_STORE = auto()
    NOT_COPIED = auto()

    NOT_FOUND = auto()  # a tool asked about something that is not there
    OTHER = auto()


_LEVELS = {
    RefusalCause.NOT_FOUND: Level.INFO,
    RefusalCause.NEW_TOPIC: Level.INFO,
    RefusalCause.OLD_SUBSCRIPTION: Level.INFO,
    RefusalCause.NO_HEARTBEAT: Level.NOTE,
}


class RequestRefused(Trouble, frozen=True):
    node: str
    client: str
    cause: RefusalCause
    request: int
    code: int
    message: str
    reason: Reason = Reason.OTHER
    topic: str = ""
    group: str = ""  # a consumer's
    similar: str = ""  # the topic that it may have meant
    auto_creates: bool = False  # whether TBW102 had a route

    @property
    def level(self) -> Level:
        if (self.cause, self.request) == (RefusalCause.NO_HEARTBEAT, Request.GET_CONSUMER_LIST_BY_GROUP):
            return Level.INFO  # a consumer's first rebalance may overtake its first heartbeat
        return _LEVELS.get(self.cause, Level.WARNING)

    @property
    def bad_outcome(self) -> BadOutcome | None:
        if self.request not in SEND_REQUESTS:
            return None
        return BadOutcome.UNINTENDED if self.cause is RefusalCause.NOT_COPIED else BadOutcome.REFUSED

    def essence(self) -> object:
        """A dashboard asks about every topic and group in turn."""
        about = () if self.cause is RefusalCause.NOT_FOUND else (self.client, self.topic, self.group)
        return self.node, self.cause, self.reason, self.request, *about


class IgnoreCause(StrEnum):
    TIMER = auto()
    BATCH_FLAG = auto()
    NO_REPLY = auto()
    NO_TOPIC = auto()  # a subscription to one
    MISTYPED_TOPIC = auto()
    TOPIC_ATTRIBUTES = auto()
    SETTING = auto()


class RequestIgnored(Trouble, frozen=True):
    """The answer was a success, but what the client asked for did not happen."""

    node: str
    client: str
    cause: IgnoreCause
    topic: str = ""
    group: str = ""
    name: str = ""  # of the property, field or setting
    value: str = ""
    span: int = 0  # the delay that it asked for, or how long it would wait for a reply
    similar: str = ""

    @property
    def bad_outcome(self) -> BadOutcome | None:
        return BadOutcome.UNINTENDED if self.cause in (IgnoreCause.TIMER, IgnoreCause.BATCH_FLAG) else None

    def essence(self) -> object:
        return self.node, self.client, self.cause, self.topic, self.group, self.name


class BlockCause(StrEnum):
    FAILING = auto()  # it takes the same message again and again
    UNMOVED = auto()  # its reports do not tell whether it fails or never returns


class OrderlyBlocked(Trouble, frozen=True):
    """An orderly listener does not get past one message. Only the consumer's own running info shows that."""

    client: str
    group: str
    topic: str
    queue: MessageQueue
    cause: BlockCause
    offset: int
    msg_id: str
    behind: int  # messages that wait behind it
    limit: int | None  # its maxReconsumeTimes, if it tells

    def essence(self) -> object:
        return self.client, self.queue, self.cause, self.offset

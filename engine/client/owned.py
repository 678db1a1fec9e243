"""A queue that a consumer owns (ProcessQueue): what has been pulled from it and is not yet done with."""

from dataclasses import dataclass, field

from engine.events.listener import FlowLimit
from engine.protocol.bodies import MessageQueue
from engine.protocol.command import Command
from engine.protocol.errors import MqError
from engine.protocol.names import MASTER_ID
from engine.protocol.record import Record
from engine.runtime.tasks import Future


@dataclass(slots=True, eq=False)
class OwnedQueue:
    queue: MessageQueue
    next_offset: int  # of the next pull
    offset: int  # to be saved: everything before it is done with
    pending: dict[int, Record] = field(default_factory=dict)  # by queue offset, oldest first
    dropped: bool = False
    locked_at: int | None = None
    pull_from: int = MASTER_ID  # as the broker last suggested
    pulled_from: int = MASTER_ID
    error: MqError | None = None
    draining: bool = False  # an orderly consumer is working through it
    entered_at: int | None = None  # when it handed the oldest pending message to the application
    answer: Future[Command] | None = None  # to the pull that is under way
    pause_until: int = 0  # in uptime, before the next pull
    done_at: int | None = None  # when the listener will be done with the message that it has
    has_room: Future[None] | None = None
    last_taken: int = -1
    limited_by: FlowLimit | None = None  # the limit that was last met, until the cache is empty again
    taken_at: int = 0
    pulled_at: int = 0  # in uptime
    consumed_at: int = 0

    @property
    def oldest(self) -> int:
        """The offset of the oldest unfinished message, or else of the next to come."""
        return next(iter(self.pending), self.last_taken + 1)

    @property
    def newest(self) -> int:
        return next(reversed(self.pending), self.last_taken + 1)

    def take(self, record: Record) -> None:
        self.pending[record.queue_offset] = record
        self.last_taken = record.queue_offset

    def finish(self, record: Record) -> None:
        """The offset moves only up to the oldest unfinished message, however many later ones are done."""
        self.pending.pop(record.queue_offset, None)
        if not self.dropped and (oldest := self.oldest) > self.offset:
            self.offset = oldest
        self._wake_puller()

    def forget(self, record: Record) -> None:
        """After consumeTimeout. The offset stays until the next message is done, or a pull finds nothing."""
        self.pending.pop(record.queue_offset, None)
        self._wake_puller()

    def drop(self) -> None:
        self.dropped = True
        self.pending.clear()
        self._wake_puller()

    def _wake_puller(self) -> None:
        if self.has_room is not None:
            self.has_room.resolve(None)
            self.has_room = None

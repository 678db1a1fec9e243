"""What a session needs of its cluster. `embedded` and `attached` are the two kinds."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager
from typing import ClassVar, TypeVar

from engine.client.admin import Admin
from engine.client.producer import Producer
from engine.protocol.signing import Credentials
from engine.runtime.driver import Driver
from engine.runtime.event_log import EventLog
from engine.runtime.scheduler import Scheduler
from engine.runtime.tasks import Steps
from engine.snapshot.search import Browser
from engine.snapshot.views import Snapshot
from playground.doctor.monitor import Monitor
from playground.language.catalogue import CommandSpec, Needs
from playground.text.problems import Problem
from playground.text.words import t

T = TypeVar("T")
DEFAULT_PRODUCER = "default"


class Backend(ABC):
    offers: ClassVar[frozenset[Needs]]
    takes_writes = True
    events: EventLog
    driver: Driver
    admin: Admin
    browser: Browser
    monitor: Monitor

    @property
    def clock(self) -> Scheduler:
        return self.driver.scheduler

    @property
    @abstractmethod
    def login(self) -> Credentials | None:
        """What `acl login` has chosen for mqadmin."""

    async def as_admin(self, steps: Steps[T]) -> T:
        return await self.driver.finish(self.admin.spawn(steps))

    def allows(self, command: CommandSpec) -> bool:
        """Whether `require` lets it pass."""
        return command.needs in self.offers

    def require(self, command: CommandSpec) -> None:
        if command.needs not in self.offers:
            raise Problem(t(f"errors.real_cluster.{command.needs}", command=command.name))

    @abstractmethod
    def snapshot(self) -> Snapshot: ...

    def capture(self) -> Snapshot:
        """The cluster as it is, even while screens are shown the one before it."""
        return self.snapshot()

    def capture_brokers(self) -> Snapshot:
        """It may lack everything else."""
        return self.capture()

    @abstractmethod
    def address_of(self, broker: str) -> str:
        """mqadmin wants a broker's address. Here its name will do too."""

    @abstractmethod
    def producer(self, name: str | None = None) -> Producer:
        """A running built-in producer. Without a name it is the default one, which starts when it is first needed."""

    @abstractmethod
    async def log_in(self, access_key: str | None, secret: str | None) -> None: ...

    @abstractmethod
    def performing(self, command: CommandSpec) -> AbstractAsyncContextManager[None]:
        """Around each command, and each of those that it is made of."""

    @abstractmethod
    async def follow(self, reload: Callable[[], Awaitable[None]]) -> None:
        """Keeps up, for ever, with what changes outside mqplay."""

    @abstractmethod
    async def stop(self) -> None: ...

    # An attached cluster is read a topic at a time, and sooner what is on screen or what a command is about.

    @property
    def first_round(self) -> tuple[int, int] | None:
        """How many topics have been read, and of how many, until all have been."""
        return None

    async def read_everything(self) -> None:
        return

    def look_at(self, topic: str | None, visible: Sequence[str]) -> None:
        return

    async def read_topic(self, topic: str) -> None:
        return

    async def read_group(self, group: str) -> None:
        return

    # The embedded one has files to keep.

    def save(self) -> None:
        return

    async def index_a_batch(self) -> bool:
        """Returns whether every index is level with its commitlog."""
        return True

    def release(self) -> None:
        """After `stop`. Raises Problem if the disk refused some of what had to be written."""
        return

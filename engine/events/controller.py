"""A controller's decisions, and its brokers'. `node`, `previous` and the members of a set are node names."""

from enum import StrEnum, auto

from engine.events.base import Event, Level, Note, Trouble
from engine.events.settings import Effect


class ElectionTrigger(StrEnum):
    FIRST = auto()  # there has never been a master
    CLOSED = auto()  # the master's connection to the controller
    EXPIRED = auto()  # its heartbeats stopped
    ABSENT = auto()  # it has sent none since the controller started
    ASKED = auto()  # by a broker that starts, or that found no master
    ADMIN = auto()  # mqadmin electMaster


class MasterElected(Note, frozen=True):
    node: str
    broker: str
    epoch: int
    cause: ElectionTrigger
    previous: str  # empty if there was no master
    in_sync: tuple[str, ...]  # the set until now
    alive: tuple[str, ...]
    silent_for: int  # if the previous one expired

    @property
    def is_unclean(self) -> bool:
        return self.cause is not ElectionTrigger.FIRST and self.node not in self.in_sync

    @property
    def level(self) -> Level:
        return Level.INFO if self.cause is ElectionTrigger.FIRST else Level.WARNING if self.is_unclean else Level.NOTE


class MasterNotElected(Trouble, frozen=True):
    """No member of the set is alive, or the one that mqadmin named is not a living member."""

    broker: str
    epoch: int
    cause: ElectionTrigger
    previous: str
    in_sync: tuple[str, ...]
    alive: tuple[str, ...]
    allows_unclean: bool  # enableElectUncleanMaster
    wanted: str = ""


class SyncCause(StrEnum):
    CAUGHT_UP = auto()
    CLOSED = auto()  # the slave's connection to its master
    SILENT = auto()  # for haHousekeepingInterval
    BEHIND = auto()  # for haMaxTimeSlaveNotCatchup
    UNSEEN = auto()  # it has not connected since the master started


class SyncStateChanged(Note, frozen=True):
    node: str  # the master
    broker: str
    epoch: int
    set_epoch: int
    cause: SyncCause
    in_sync: tuple[str, ...]
    joined: tuple[str, ...]
    left: tuple[str, ...]

    @property
    def level(self) -> Level:
        return Level.NOTE if self.left else Level.INFO


class SyncStateStuck(Trouble, frozen=True):
    """A master could not change its set. Until it can, it counts on the members of both."""

    node: str
    broker: str
    epoch: int
    in_sync: tuple[str, ...]
    wanted: tuple[str, ...]
    code: int | None  # the controller's; None if it did not answer
    message: str


class RoleTaken(Event, frozen=True):
    node: str
    broker: str
    epoch: int
    is_master: bool
    was_master: bool


class ControllerFault(StrEnum):
    UNREACHABLE = auto()
    IDENTITY = auto()  # the brokerIdentity file names another brokerName or cluster
    UNKNOWN = auto()  # the controller has no record of its id


class ControllerMissed(Trouble, frozen=True):
    """A broker that has a role keeps it meanwhile. One that has none serves nobody."""

    node: str
    broker: str
    address: str  # controllerAddr
    cause: ControllerFault
    has_role: bool
    message: str


class ControllerConfChanged(Note, frozen=True):
    key: str
    old: str | None
    new: str | None
    effect: Effect


class TooFewInSync(Trouble, frozen=True):
    """A send was refused, and not stored."""

    node: str
    broker: str
    client: str
    in_sync: tuple[str, ...]
    needed: int  # minInSyncReplicas


class CopyTimedOut(Trouble, frozen=True):
    """A send was answered with FLUSH_SLAVE_TIMEOUT. Its message stays in this broker's log."""

    node: str
    broker: str
    client: str
    waited: int
    holders: tuple[str, ...]
    in_sync: tuple[str, ...]
    setting: str  # that made it wait, as key=value

    def essence(self) -> object:
        return self.node, self.client

"""A controller, and what it believes of each brokerName. The brokers may not have heard of that yet."""

from collections.abc import Mapping

from msgspec import Struct

from engine.conf.controller import FILE_NAME, ControllerConf
from engine.conf.document import ConfDocument
from engine.events.nodes import StartFailed
from engine.events.settings import Effect
from engine.runtime.process import NodeState

FILE = f"conf/{FILE_NAME}"


class MemberView(Struct, frozen=True):
    broker_id: int
    node: str  # a broker that was wiped comes back with a new id, and the old one stays
    in_sync: bool
    left: int | None = None  # until it counts as inactive; None if it does
    span: int = 0  # controllerHeartBeatTimeoutMills


class LogMismatch(Struct, frozen=True):
    """A slave follows its master, and yet has another message at this commitlog offset."""

    slave: str
    master: str
    offset: int
    slaves_id: str
    masters_id: str
    restarted: str  # the master that was given its own epoch again
    epoch: int


class ReplicaSetView(Struct, frozen=True):
    master: str | None
    epoch: int
    set_epoch: int
    members: tuple[MemberView, ...]
    mismatches: tuple[LogMismatch, ...] = ()

    @property
    def in_sync(self) -> list[str]:
        return [member.node for member in self.members if member.in_sync]

    @property
    def alive(self) -> list[str]:
        return [member.node for member in self.members if member.left is not None]


class ControllerView(Struct, frozen=True):
    name: str
    state: NodeState
    conf: ControllerConf  # in force
    document: ConfDocument
    effects: Mapping[str, Effect]  # of the keys in it
    sets: Mapping[str, ReplicaSetView] = {}  # by brokerName
    failure: StartFailed | None = None
    inside: str = ""  # the name server whose process it shares
    file: str = FILE

    @property
    def address(self) -> str:
        return self.conf.address

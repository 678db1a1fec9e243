"""What every way of replicating has. The rest of the broker knows only this class.

A strategy owns the broker's role and id. It changes them with `become`, and each part of the broker that depends on
them has put a function in `on_role`, which makes that part fit the role as it now is.
"""

from abc import ABC, abstractmethod
from collections import defaultdict, deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import TYPE_CHECKING, ClassVar, NamedTuple

import msgspec
from msgspec import Struct

from engine.broker.replication.acknowledged import AcknowledgedWatch
from engine.broker.replication.status import CutTail, ReplicaStatus, Role, Transfer, TransferKind
from engine.broker.replication.table_sync import TableSync
from engine.conf.settings import BrokerConf
from engine.events.storage import ReplicaState
from engine.protocol import admin, headers
from engine.protocol.command import Command
from engine.runtime.memory import ChannelNumbers
from engine.runtime.network import Channel, LocalChannel
from engine.runtime.timer import Timer
from engine.store.store import Store

if TYPE_CHECKING:
    from engine.broker.broker import Broker

Timers = Mapping[Callable[[], None], Timer]
TRANSFERS_KEPT = 8  # of each kind to each receiver, so that copies never push an election out


class StoredSend(NamedTuple):
    """A send that is in the master's commitlog, and has yet to be answered."""

    channel: Channel
    request: Command
    response: Command
    stored_at: int
    end: int  # of the commitlog, with this message


class ReplicationMemory(Struct):
    role: Role
    tables_from: str | None
    transfers: list[Transfer]
    cut: CutTail | None
    own: msgspec.Raw  # the strategy's


class Replication(ABC):
    PARTS: ClassVar[tuple[str, ...]] = ("tables",)  # the attributes that have timers of their own
    ELECTS: ClassVar[bool] = False  # whether a group that has started still needs time to find its master

    def __init__(self, broker: "Broker") -> None:
        """The broker's other parts are made later. They can be used from `start` on."""
        self.broker = broker
        broker.role = self.role_at_start(broker.conf)
        self.tables = TableSync(broker)
        self.on_role: list[Callable[[], None]] = [self.tables.fit_role]
        self._sent: defaultdict[tuple[str, TransferKind], deque[Transfer]] = defaultdict(
            partial(deque, maxlen=TRANSFERS_KEPT)
        )
        self.acknowledged = AcknowledgedWatch(broker)
        self.cut: CutTail | None = None

    # Without a running broker

    @staticmethod
    @abstractmethod
    def role_at_start(conf: BrokerConf) -> Role: ...

    @staticmethod
    def ports_of(conf: BrokerConf) -> list[str]:
        """Where it listens for other replicas."""
        return [conf.ha_address]

    @staticmethod
    @abstractmethod
    def status_at_rest(conf: BrokerConf, store: Store | None) -> ReplicaStatus:
        """What the files of a stopped broker say."""

    # The role

    @property
    def role(self) -> Role:
        return self.broker.role

    @property
    def epoch(self) -> int:
        return 0

    @abstractmethod
    def start(self) -> None:
        """The broker is listening. It has not registered."""

    @property
    def is_settled(self) -> bool:
        """Whether it has its role, and is not about to give it up."""
        return self.role.is_master or self.role.is_slave

    @property
    def is_fenced(self) -> bool:
        """Whether it keeps away from the name servers until it has a role."""
        return False

    def become(self, role: Role) -> None:
        """BrokerController.changeToMaster and changeToSlave."""
        if self.role.is_master and not role.is_master:
            self.broker.watch.note_ends()
        self.broker.role, self.tables.master = role, None
        self.broker.clock.touch()
        self.fit_parts()
        self.broker.registrar.register()

    def fit_parts(self) -> None:
        """Each part reads its own queues again, so this also follows a deletion of those."""
        for fit in self.on_role:
            fit()

    def registered(self, answer: headers.Registered) -> None:
        """A name server tells a slave where its master is."""
        self.tables.master = answer.master_addr

    # Sends

    def admit(self) -> None:  # noqa: B027
        """Raises Refusal if a master is not to store a send now."""

    @abstractmethod
    def grew(self) -> None:
        """The commitlog has more in it."""

    @abstractmethod
    def holds_answers(self, asks_to_wait: bool) -> bool:
        """Whether a stored send goes through `acknowledge`, given its WAIT property."""

    @abstractmethod
    def acknowledge(self, send: StoredSend) -> Command | None:
        """The response, or None if it will be sent through the channel later."""

    # Being watched

    @abstractmethod
    def status(self) -> ReplicaStatus: ...

    def ha_status(self) -> admin.HaStatus | None:
        """None if it does not copy through RocketMQ's HA service."""
        return None

    @property
    def copying(self) -> ReplicaState | None:
        """How a slave's connection to its master is."""
        return None

    @property
    def transfers(self) -> list[Transfer]:
        return [transfer for alike in self._sent.values() for transfer in alike]

    def note_transfer(
        self, channel: Channel, kind: TransferKind, *, is_answer: bool = False, epoch: int = 0, refusal: str = ""
    ) -> None:
        network, peer, now = self.broker.network, channel.peer, self.broker.clock.now
        link = channel.link() if network.links else None
        arrives_at = None if peer in network.unpowered or (link and link.cut) else now + link.delay if link else now
        self._sent[peer, kind].append(Transfer(peer, kind, is_answer, now, arrives_at, epoch, refusal))

    def note_unsent(self, receiver: str, kind: TransferKind, epoch: int = 0) -> None:
        """A request that there was no connection for."""
        self._sent[receiver, kind].append(Transfer(receiver, kind, False, self.broker.clock.now, None, epoch))

    # Undo and rewind

    @abstractmethod
    def remember_own(self, numbers: ChannelNumbers) -> Struct: ...

    @abstractmethod
    def restore_own(self, memory: msgspec.Raw, channels: list[LocalChannel], timers: Timers) -> None: ...

    def remember(self, numbers: ChannelNumbers) -> ReplicationMemory:
        own = msgspec.Raw(msgspec.json.encode(self.remember_own(numbers)))
        return ReplicationMemory(self.role, self.tables.master, self.transfers, self.cut, own)

    def restore(self, memory: ReplicationMemory, channels: list[LocalChannel], timers: Timers) -> None:
        self.broker.role, self.cut = memory.role, memory.cut
        self.tables.master, self.tables.timer = memory.tables_from, timers.get(self.tables.start_copying)
        self._sent.clear()
        for transfer in memory.transfers:
            self._sent[transfer.receiver, transfer.kind].append(transfer)
        self.restore_own(memory.own, channels, timers)
        self.fit_parts()

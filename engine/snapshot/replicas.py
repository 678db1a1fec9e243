"""The brokers of one brokerName, side by side, whichever way they replicate."""

from msgspec import Struct

from engine.broker.replication.status import (
    Countdown,
    CutTail,
    Mode,
    ReplicaStatus,
    Run,
    Standing,
    Transfer,
    TransferKind,
)
from engine.conf.dledger import Membership, parse_peers
from engine.protocol.codes import Version
from engine.runtime.process import NodeState
from engine.snapshot.controllers import ControllerView
from engine.snapshot.views import BrokerView, Snapshot

__all__ = [
    "Countdown",
    "CutTail",
    "Mode",
    "ReplicaGroup",
    "ReplicaStatus",
    "ReplicaView",
    "Run",
    "Standing",
    "Transfer",
    "TransferKind",
    "is_controlled",
    "membership_of",
    "replica_group",
    "replica_groups",
]


class ReplicaView(Struct, frozen=True):
    broker: BrokerView
    status: ReplicaStatus | None  # None if the source cannot see it
    in_sync: bool

    @property
    def name(self) -> str:
        return self.broker.name


class ReplicaGroup(Struct, frozen=True):
    broker_name: str
    mode: Mode | None
    master: str | None  # of two that both take themselves for it, the one with the later epoch
    epoch: int
    replicas: tuple[ReplicaView, ...]
    controller: ControllerView | None = None  # that gives them their roles

    @property
    def in_sync(self) -> list[str]:
        return [replica.name for replica in self.replicas if replica.in_sync]


def is_controlled(broker: BrokerView) -> bool:
    """4.9 has no controller, and passes over the key."""
    return broker.conf.is_on("enableControllerMode") and broker.conf.profile.version is not Version.V4_9


def _epoch(broker: BrokerView) -> int:
    return broker.replication.epoch if broker.replication else 0


def replica_group(snapshot: Snapshot, broker_name: str) -> ReplicaGroup | None:
    brokers = [broker for broker in snapshot.brokers if broker.broker_name == broker_name]
    if not brokers:
        return None
    masters = [broker for broker in brokers if broker.is_master and broker.is_up]
    master = max(masters, key=lambda broker: (_epoch(broker), broker.state is NodeState.RUNNING), default=None)
    in_sync = {master.name, *(master.replication.in_sync if master.replication else ())} if master else set()

    def view(broker: BrokerView) -> ReplicaView:
        # A leader learns only at its next append that a follower has come back with less.
        status, lead = broker.replication, master.replication if master else None
        has_less = status and lead and lead.counts_entries and status.end < (lead.committed or 0)
        return ReplicaView(broker, status, broker.name in in_sync and not has_less)

    return ReplicaGroup(
        broker_name,
        next((broker.replication.mode for broker in brokers if broker.replication), None),
        master.name if master else None,
        _epoch(master) if master else max(map(_epoch, brokers)),
        tuple(map(view, brokers)),
        next(iter(snapshot.controllers), None) if any(map(is_controlled, brokers)) else None,
    )


def membership_of(broker: BrokerView) -> Membership:
    """The DLedger group that its conf describes."""
    group, self_id, peers = (
        broker.conf.in_force.get(key, "") for key in ("dLegerGroup", "dLegerSelfId", "dLegerPeers")
    )
    return Membership(group, self_id, parse_peers(peers))


def replica_groups(snapshot: Snapshot) -> list[ReplicaGroup]:
    return [group for name in snapshot.serving if (group := replica_group(snapshot, name))]

"""What a controller, its brokers and mqadmin say to each other. A broker's id there never changes."""

from msgspec import field

from engine.protocol.bodies import Body
from engine.protocol.headers import Header

FIRST_BROKER_ID, NOBODY = 1, -1
LONG_MAX = 2**63 - 1


class ReplicaHeader(Header, frozen=True):
    """Whom a request is about."""

    cluster_name: str = ""
    broker_name: str = ""
    broker_id: int = NOBODY
    broker_address: str = ""


class NextBrokerId(Header, frozen=True):
    next_broker_id: int


class ApplyBrokerId(Header, frozen=True):
    cluster_name: str
    broker_name: str
    applied_broker_id: int
    register_check_code: str  # ADDRESS;TIME, by which it is known if it asks again


class BrokerHeartbeat(Header, frozen=True):
    cluster_name: str
    broker_name: str
    broker_id: int
    epoch: int = -1  # the last in its epoch file
    max_offset: int = -1
    heartbeat_timeout_mills: int = 10_000
    election_priority: int = 2**31 - 1


class ElectMaster(Header, frozen=True):
    cluster_name: str = ""
    broker_name: str = ""
    broker_id: int = NOBODY
    designate_elect: bool = False  # that broker and no other


class MasterInfo(Header, frozen=True):
    master_broker_id: int | None = None
    master_address: str | None = None
    master_epoch: int = 0
    sync_state_set_epoch: int = 0
    is_unclean: bool | None = None  # Not RocketMQ's: it was elected from outside the set. Only events use it.


class AlterSyncStateSet(Header, frozen=True):
    broker_name: str
    master_broker_id: int
    master_epoch: int
    cause: str = ""  # Not RocketMQ's. Only events use it.


class SyncStateSet(Body, frozen=True):
    sync_state_set: tuple[int, ...] = ()
    sync_state_set_epoch: int = 0


class ControllerMetaData(Header, frozen=True):
    group: str = ""
    controller_leader_id: str = ""
    controller_leader_address: str = ""
    is_leader: bool = False
    peers: str = ""  # `n0:HOST:PORT;`


class ReplicaIdentity(Body, frozen=True):
    broker_name: str
    broker_id: int
    broker_address: str
    alive: bool = False


class ReplicasInfo(Body, frozen=True):
    master_broker_id: int | None = None
    master_address: str | None = None
    master_epoch: int = 0
    sync_state_set_epoch: int = 0
    in_sync_replicas: tuple[ReplicaIdentity, ...] = ()
    not_in_sync_replicas: tuple[ReplicaIdentity, ...] = ()


class BrokerReplicasInfo(Body, frozen=True):
    replicas_info_table: dict[str, ReplicasInfo] = field(default_factory=dict)


class EpochEntry(Body, frozen=True):
    epoch: int
    start_offset: int
    end_offset: int = LONG_MAX


class EpochEntryCache(Body, frozen=True):
    cluster_name: str
    broker_name: str
    broker_id: int
    epoch_list: tuple[EpochEntry, ...]
    max_offset: int


class HaReport(Header, frozen=True):
    """From a slave to its master (AutoSwitchHAClient). Like the answers it is one way, as on the real socket."""

    broker_id: int
    offset: int = -1  # where its commitlog ends; -1 asks for the handshake
    is_learner: bool = False
    from_last_file: bool = False
    resend: bool = False  # its disk has kept it from taking what was sent after that


class HaTransfer(Header, frozen=True):
    """From a master to a slave (AutoSwitchHAConnection). The body has records, or nothing for a heartbeat."""

    epochs: str  # as in the epoch file, up to where this ends
    offset: int  # of the body; in a handshake, the end of the master's commitlog
    follows: int = -1  # where the slave's commitlog should end; -1 in a handshake
    confirm_offset: int = 0

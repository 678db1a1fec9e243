"""What a controller stores (ReplicasInfoManager). The real one keeps it in a DLedger log; this is one file."""

from pathlib import Path

import msgspec
from msgspec import Struct

from engine.events.nodes import StartCause
from engine.protocol.controller import FIRST_BROKER_ID, MasterInfo, SyncStateSet
from engine.store.files import OpenFiles, StartError, write_atomically

FILE_NAME = "controller.json"


class KnownReplica(Struct):
    address: str
    check_code: str
    node: str  # its name in the playground, for events


class ReplicaSet(Struct):
    """The brokers of one brokerName."""

    cluster: str
    members: dict[int, KnownReplica] = {}
    master: int | None = None
    master_epoch: int = 0
    in_sync: tuple[int, ...] = ()
    sync_epoch: int = 0
    is_unclean: bool = False  # how the master was elected

    @property
    def next_id(self) -> int:
        return max(self.members, default=FIRST_BROKER_ID - 1) + 1

    def name(self, broker_id: int | None) -> str:
        return "" if broker_id is None else self.members[broker_id].node

    def names(self, ids: tuple[int, ...]) -> tuple[str, ...]:
        return tuple(map(self.name, ids))

    def master_info(self) -> MasterInfo:
        address = None if self.master is None else self.members[self.master].address
        return MasterInfo(self.master, address, self.master_epoch, self.sync_epoch, self.is_unclean or None)

    def sync_state_set(self) -> SyncStateSet:
        return SyncStateSet(self.in_sync, self.sync_epoch)


class ControllerState:
    def __init__(self, root: Path, files: OpenFiles) -> None:
        """Raises StartError."""
        self.path, self._files = root / FILE_NAME, files
        self.sets: dict[str, ReplicaSet] = {}  # by brokerName
        try:
            self.sets = msgspec.json.decode(self.path.read_bytes(), type=dict[str, ReplicaSet])
            for name, known in self.sets.items():
                if {known.master, *known.in_sync} - {None, *known.members}:
                    raise ValueError(f"{name} has a master or an in-sync replica that is no member")
        except FileNotFoundError:
            pass
        except (OSError, ValueError) as error:
            raise StartError(StartCause.STORE, f"store/{root.name}/{FILE_NAME}: {error}") from None

    def save(self) -> None:
        with self._files.postponing(self.path):
            write_atomically(self.path, msgspec.json.format(msgspec.json.encode(self.sets)))

"""A controller for imported brokers that need one. The real one's log is not read: their stores have enough."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from engine.conf.controller import FILE_NAME, FIRST_PORT, LIVE_KEYS, first_values
from engine.conf.document import ConfDocument
from engine.conf.settings import typed, with_defaults
from engine.controller.state import ControllerState, KnownReplica, ReplicaSet
from engine.home.plan import CONTROLLER, Plan
from engine.runtime.node import LOOPBACK
from engine.snapshot.controllers import ControllerView
from engine.snapshot.views import BrokerView
from engine.store.epochs import IDENTITY_FILE, Identity, read_identity
from engine.store.files import OpenFiles, write_atomically
from playground.text.words import t

ADDRESS = f"{LOOPBACK}:{FIRST_PORT}"


def add_controller(
    folder: Path, brokers: list[BrokerView], plan: Plan, real: Sequence[ControllerView]
) -> Iterator[str]:
    """Each keeps its id, and the master stays the master."""
    kept = {
        key: one.conf.values()[key] for one in real[:1] for key in sorted(LIVE_KEYS) if key in one.document.settings
    }
    text = "".join(f"{key}={value}\n" for key, value in (first_values(ADDRESS) | kept).items())
    write_atomically(folder / "conf" / FILE_NAME, text.encode())
    state = ControllerState(folder / "store" / CONTROLLER, OpenFiles())
    stored = {broker.name: read_identity(folder / "store" / broker.name) for broker in brokers}
    for broker in sorted(brokers, key=lambda broker: stored[broker.name] is None):
        known, identity = state.sets.setdefault(broker.broker_name, ReplicaSet(broker.cluster)), stored[broker.name]
        if identity is None:
            identity = Identity(broker.cluster, broker.broker_name, known.next_id)
            write_atomically(folder / "store" / broker.name / IDENTITY_FILE, str(identity).encode("utf-8", "replace"))
        document = ConfDocument((folder / "conf" / f"{broker.name}.conf").read_bytes())
        address = typed(with_defaults(document.values, broker.name, plan.brokers[broker.name].ip)).address
        known.members[identity.broker_id] = KnownReplica(address, "", broker.name)
        known.master_epoch = max(known.master_epoch, broker.replication.epoch if broker.replication else 0)
        if broker.is_master:
            known.master, known.in_sync, known.sync_epoch = identity.broker_id, (identity.broker_id,), 1
    state.save()
    yield t("controller.imported")

"""Brokers that are down, unheard of, alone or full."""

import difflib
import itertools
from collections.abc import Iterator

from engine.events.nodes import NodeKind, StartCause, StartFailed
from engine.events.storage import ReplicaState
from engine.runtime.network import canonical
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, NameServerView, Snapshot
from playground.doctor.fixes import common, starting
from playground.doctor.fixes.commands import AddBroker, Advance, RestoreConf, UnsetConf
from playground.doctor.model import Finding, Fix, Severity, finding, fix
from playground.doctor.rules import rule
from playground.text.words import has

OVERDUE = 60_000  # left of the 120 s: a registration has been missed


def start_fix(snapshot: Snapshot, broker: BrokerView, failure: StartFailed) -> Fix | None:
    """A broker that failed to start tries again when its conf changes."""
    if failure.key == "listenPort":
        return common.set_conf(broker, failure.key, starting.free_port(snapshot, broker))
    if failure.cause is StartCause.SLAVE_ID:
        return common.set_conf(broker, failure.key, starting.free_slave_id(snapshot, broker))
    if failure.cause is StartCause.TABLE and snapshot.source == "playground":
        return fix("drop_table", [RestoreConf(broker.name)], file=failure.hint)
    if failure.cause is StartCause.FILE_SIZE:
        return common.set_conf(broker, failure.key, failure.hint)
    if failure.cause is StartCause.STORE_LOCKED:
        return common.set_conf(broker, failure.key, f"store/{broker.name}")
    for misread in broker.conf.misreads:
        if misread.key == failure.key and misread.meant_value and misread.cause != "addresses":
            return common.set_conf(broker, misread.key, misread.meant_value)
    if failure.key and broker.conf.line_of(failure.key):
        return fix("unset", [UnsetConf(broker.name, failure.key)], key=failure.key)
    return None


@rule
def failed_to_start(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        if failure := broker.failure:
            yield finding(
                "start_failed",
                "error",
                (broker.name,),
                snapshot,
                broker,
                [start_fix(snapshot, broker, failure)],
                variant=next(
                    name for name in (failure.key, failure.cause, "other") if has(f"findings.start_failed.{name}.title")
                ),
                node=broker.name,
                message=failure.message,
                key=failure.key,
                hint=failure.hint,
            )


@rule
def unheard_brokers(snapshot: Snapshot) -> Iterator[Finding]:
    # A real name server goes by many names, and a real broker that is in the snapshot has registered.
    known = {canonical(server.address) for server in snapshot.name_servers if snapshot.source == "playground"}
    for broker in snapshot.brokers:
        named = broker.conf.in_force.get("namesrvAddr")
        if broker.is_up and named is not None and known and not known & set(map(canonical, named.split(";"))):
            correct = common.set_conf(broker, "namesrvAddr", ";".join(sorted(known)), restart=True)
            yield finding(
                "no_name_server", "error", (broker.name,), snapshot, broker, [correct], node=broker.name, named=named
            )
        left = [
            server.expiries[broker.address]
            for server in snapshot.name_servers
            if broker.address in server.expiries
            and (server.state is not NodeState.FROZEN or broker.state is not NodeState.RUNNING)
        ]
        if (
            left
            and broker.state is not NodeState.FAILED
            and (broker.state is not NodeState.RUNNING or min(left) < OVERDUE)
        ):
            fixes = [
                common.revive(NodeKind.BROKER, broker.name, broker.state),
                common.heal_to_name_servers(snapshot, broker.name),
            ]
            yield finding(
                "silent_broker",
                "warning",
                (broker.name,),
                snapshot,
                broker,
                fixes,
                node=broker.name,
                left=max(min(left), 0),
                passes="registration" if broker.state is NodeState.RUNNING and not any(fixes) else "",
            )


@rule
def unreachable_nodes(snapshot: Snapshot) -> Iterator[Finding]:
    nodes: list[BrokerView | NameServerView] = [*snapshot.name_servers, *snapshot.brokers]
    for node in nodes:
        if node.state is NodeState.UNREACHABLE:
            yield finding("unreachable_node", "warning", (node.name,), snapshot, node=node.name, address=node.address)
    if snapshot.source == "cluster" and not snapshot.brokers and any(node.state is NodeState.RUNNING for node in nodes):
        yield finding("no_brokers", "warning", (), snapshot)


def slave_fix(snapshot: Snapshot, master: BrokerView) -> Fix | None:
    """A group that elects its master gets no new slave: a plain one would be no member of it."""
    slaves = common.slaves_of(snapshot, master.broker_name)
    if master.is_elected or (slaves and len(slaves) >= _slaves_awaited(master)):
        revivals = (common.revive(NodeKind.BROKER, slave.name, slave.state) for slave in slaves)
        return next(filter(None, revivals), None) or common.heal(snapshot, master.name, *(b.name for b in slaves))
    settings = (
        f"brokerName={master.broker_name}",
        f"brokerClusterName={master.cluster}",
        f"brokerId={max((slave.broker_id for slave in slaves), default=0) + 1}",
        "brokerRole=SLAVE",
        *common.same_version(snapshot, master),
    )
    values = master.conf.in_force
    shared = [f"mappedFileSizeCommitLog={values.get('mappedFileSizeCommitLog', 1 << 30)}"]
    shared += [f"namesrvAddr={values['namesrvAddr']}"] if values.get("namesrvAddr") else []
    shared += [f"{key}=true" for key in ("aclEnable", "enablePropertyFilter") if master.conf.is_on(key)]
    shared += [f"{key}=false" for key in ("autoCreateSubscriptionGroup",) if values.get(key) == "false"]
    names = itertools.chain([f"{master.name}-s"], (f"{master.name}-s{number}" for number in itertools.count(2)))
    name = next(name for name in names if snapshot.broker(name) is None)
    return fix("add_slave", [AddBroker(name, (*settings, *shared))], node=master.name)


def _likely_name(snapshot: Snapshot, slave: BrokerView) -> Fix | None:
    """A slave is paired by brokerName alone, so one that was given a name of its own is likely misnamed."""
    followed = {broker.broker_name for broker in snapshot.brokers if not broker.is_master}
    free = [b.broker_name for b in snapshot.brokers if b.is_master and b.broker_name not in followed]
    nearest = difflib.get_close_matches(slave.broker_name, free, n=1, cutoff=0)
    return common.set_conf(slave, "brokerName", nearest[0], restart=True) if nearest else None


def _copies(broker: BrokerView) -> int:
    return int(broker.conf.in_force.get("inSyncReplicas", 1))


def _slaves_awaited(broker: BrokerView) -> int:
    return broker.conf.profile.slaves_awaited(broker.role, _copies(broker))


def waits_for_slave(broker: BrokerView) -> bool:
    return broker.role == "SYNC_MASTER" if broker.is_elected else _slaves_awaited(broker) > 0


@rule
def replicas(snapshot: Snapshot) -> Iterator[Finding]:
    # One conf alone says nothing of the brokers whose files were not given.
    alone = snapshot.source == "files" and sum("conf" not in broker.unknown for broker in snapshot.brokers) == 1
    severity: Severity = "info" if alone else "warning"
    variant = "alone" if alone else ""
    for broker in snapshot.brokers:
        if broker.is_elected:
            continue
        family = [
            other for other in snapshot.brokers if other.broker_name == broker.broker_name and other is not broker
        ]
        about, node = (broker.name,), broker.name
        if any(other.state is NodeState.UNREACHABLE for other in family):
            continue
        slaves, copies = sum(b.is_up and not b.is_master for b in family), _copies(broker)
        if broker.is_up and broker.role == "SYNC_MASTER" and not _slaves_awaited(broker):
            mend = common.set_conf(broker, "inSyncReplicas", 2) if slaves or alone else slave_fix(snapshot, broker)
            yield finding(
                "sync_master_not_waiting", "warning", about, snapshot, broker, [mend], node=node, copies=copies
            )
        if broker.is_up and slaves < _slaves_awaited(broker):
            yield finding(
                "lone_sync_master",
                severity,
                about,
                snapshot,
                broker,
                [slave_fix(snapshot, broker)],
                variant="counted" if broker.conf.profile.rules.counts_replicas else variant,
                node=node,
                copies=copies,
            )
        if broker.is_up and not broker.is_master and not any(b.is_up and b.is_master for b in family):
            fixes = [common.revive(NodeKind.BROKER, b.name, b.state) for b in family if b.is_master]
            is_closed = broker.conf.profile.rules.slave_rejects_requests and not broker.conf.is_on("slaveReadEnable")
            yield finding(
                "orphaned_slave",
                severity,
                about,
                snapshot,
                broker,
                fixes or [_likely_name(snapshot, broker)],
                variant=variant or "closed" * is_closed,
                node=node,
                name=broker.broker_name,
            )
        if broker.replica is ReplicaState.DIVERGED:
            rebuild = fix("rebuild_slave", common.rebuild(broker), node=node)
            yield finding("diverged_slave", "error", about, snapshot, broker, [rebuild], node=node)


def disk_fix(broker: BrokerView) -> Fix:
    size = int(broker.conf.in_force.get("playground.diskSize", 0))
    used = int(broker.conf.in_force.get("playground.diskUsedByOthers", 0)) + (
        broker.store.end - broker.store.start if broker.store else 0
    )
    grow = common.set_conf(broker, "playground.diskSize", max(size, used) * 2)
    return fix("grow_disk", [*grow.commands, Advance("10s")], node=broker.name)


@rule
def full_disks(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        if broker.store and broker.store.disk_full:
            yield finding(
                "disk_full",
                "error",
                (broker.name,),
                snapshot,
                broker,
                [disk_fix(broker)],
                node=broker.name,
                percent=broker.store.disk_percent,
            )

"""Brokers under a running playground's controller: whether they have one master, and another to take its place."""

from collections.abc import Iterator
from typing import Any

from msgspec.structs import asdict

from engine.events.storage import ReplicaState
from engine.runtime.process import NodeState
from engine.snapshot.controllers import ControllerView, ReplicaSetView
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes import controller as fixes
from playground.doctor.fixes.blockers import bad_link, down
from playground.doctor.fixes.commands import Advance
from playground.doctor.model import Cause, Finding, Severity, finding, fix
from playground.doctor.rules import rule
from playground.text.words import listed, t


@rule
def controllers_out_of_reach(snapshot: Snapshot) -> Iterator[Finding]:
    groups = fixes.controlled_groups(snapshot) if snapshot.source == "playground" else {}
    brokers = [broker for replicas in groups.values() for broker in replicas if broker.state is NodeState.RUNNING]
    if brokers and not snapshot.controllers:
        about = ("controller", *groups)
        add = fix(
            "add_controller", [fixes.AddController(min(fixes.addresses_of(brokers[0]), default="")), Advance("10s")]
        )
        yield finding("controller_down", "error", about, snapshot, brokers[0], [add], variant="absent")
    for controller in snapshot.controllers if snapshot.source == "playground" else ():
        about = (controller.name, *groups)
        if failure := controller.failure:
            at = fixes.in_file(controller, failure.message, failure.key)
            yield finding("controller_down", "error", about, snapshot, variant="failed", at=at)
        elif groups and (blocker := down(controller)):
            revival = [fixes.unblock("revive_controller", [blocker])]
            yield finding("controller_down", "warning", about, snapshot, None, revival, variant=controller.state)
        for broker in brokers if controller.state is NodeState.RUNNING else ():
            known = controller.sets.get(broker.broker_name)
            if not _is_replaced(broker, known) and (blocker := fixes.no_heartbeat(snapshot, broker)):
                mend = [fixes.unblock("reach_controller", [blocker], node=broker.name)]
                about = broker.name, broker.broker_name, controller.name
                yield finding(
                    "controller_cut_off", "warning", about, snapshot, broker, mend, at=blocker.cause, node=broker.name
                )


def _is_replaced(broker: BrokerView, known: ReplicaSetView | None) -> bool:
    return broker.is_master and broker.is_up and known is not None and known.master not in (None, broker.name)


def _two_masters(snapshot: Snapshot, old: BrokerView, known: ReplicaSetView) -> Finding:
    blockers = list(filter(None, [fixes.no_heartbeat(snapshot, old), bad_link(snapshot, old.name, known.master or "")]))
    words: dict[str, Any] = {"node": old.name, "name": old.broker_name, "master": known.master, "epoch": known.epoch}
    mend = [fixes.unblock("end_old_master", blockers, **words) or common.wait("10s")]
    variant = (
        "waits" if old.conf.is_on("allAckInSyncStateSet") and old.replication and old.replication.in_sync else "loses"
    )
    about, causes = (old.broker_name, old.name), [blocker.cause for blocker in blockers]
    return finding("two_masters", "error", about, snapshot, old, mend, variant=variant, also=causes, **words)


def _no_master(snapshot: Snapshot, replicas: list[BrokerView], controller: ControllerView) -> Finding:
    name = replicas[0].broker_name
    known = controller.sets.get(name)
    if blocker := down(controller):
        revival = [fixes.unblock("revive_controller", [blocker])]
        return finding(
            "no_master", "error", (name,), snapshot, None, revival, variant="controller", at=blocker.cause, name=name
        )
    # A wiped broker keeps its name, but the set still has its old id.
    ids = {broker.name: broker.replication.member if broker.replication else "" for broker in replicas}
    members = [member for member in known.members if member.in_sync] if known else []
    eligible = [b for b in replicas if not members or any(ids[b.name] == str(one.broker_id) for one in members)]
    blockers = [found for broker in eligible if (found := fixes.no_heartbeat(snapshot, broker))]
    causes = [blocker.cause for blocker in blockers]
    causes += [
        Cause(t("why.controller.wiped", node=m.node, id=m.broker_id))
        for m in members
        if ids.get(m.node) != str(m.broker_id)
    ]
    others = [broker for broker in replicas if broker not in eligible and fixes.no_heartbeat(snapshot, broker) is None]
    if len(blockers) < len(eligible) or (others and controller.conf.enable_elect_unclean_master):
        wait = [common.wait("20s")]
        return finding(
            "no_master",
            "warning",
            (name,),
            snapshot,
            replicas[0],
            wait,
            variant="electing",
            also=causes,
            passes="election",
            name=name,
        )
    offers = [fixes.unblock("bring_back_in_sync", blockers, name=name)]
    if others:
        key, nodes = "enableElectUncleanMaster", listed([broker.name for broker in others])
        causes.append(fixes.in_file(controller, t("why.controller.not_eligible", nodes=nodes), key))
        once = [fixes.SetControllerConf(key, "true"), Advance("20s"), fixes.SetControllerConf(key, "false")]
        offers.append(fix("elect_unclean", once, nodes=nodes))
    variant, in_sync = "nobody" if members else "first", listed([member.node for member in members])
    return finding(
        "no_master", "error", (name,), snapshot, None, offers, variant=variant, also=causes, name=name, in_sync=in_sync
    )


def _to_rebuild(name: str, snapshot: Snapshot, replica: BrokerView, /, **words: Any) -> Finding:
    rebuild = fix("rebuild_replica", [*common.rebuild(replica), fixes.REJOINING], node=replica.name)
    about = replica.name, replica.broker_name
    return finding(name, "error", about, snapshot, replica, [rebuild], node=replica.name, **words)


def _out_of_sync(snapshot: Snapshot, master: BrokerView, replicas: list[BrokerView]) -> Iterator[Finding]:
    slaves = [broker for broker in replicas if broker is not master and not broker.is_master]
    in_sync = master.replication.in_sync if master.replication else ()
    size, name = 1 + len(in_sync), master.broker_name
    for slave in slaves:
        if slave.replica is ReplicaState.DIVERGED:
            yield _to_rebuild("stranded_replica", snapshot, slave, master=master.name)
    eligible = [slave for slave in slaves if not slave.conf.is_on("asyncLearner")]
    blockers = {slave.name: found for slave in eligible if (found := fixes.not_copying(snapshot, master.name, slave))}
    late = [s.name for s in eligible if s.name not in in_sync and s.replica is not ReplicaState.DIVERGED]
    needed = int(master.conf.in_force.get("minInSyncReplicas", 1))
    if not (missing := list(dict.fromkeys([*blockers, *late]))) and size >= needed:
        return
    mend = fixes.unblock("bring_replicas_back", list(blockers.values()), name=name)
    is_passing = bool(missing) and not blockers
    spare = len({*in_sync} - blockers.keys())
    severity: Severity = "error" if size < needed else "info" if spare or is_passing else "warning"
    words: dict[str, Any] = {"name": name, "nodes": listed(missing), "size": size, "needed": needed, "spare": spare}
    yield finding(
        "too_few_in_sync" if size < needed else "out_of_sync",
        severity,
        (name, *missing),
        snapshot,
        master,
        [common.wait(fixes.REJOINING.span) if is_passing else mend],
        also=[blocker.cause for blocker in blockers.values()],
        passes="slave" * is_passing,
        **words,
    )


@rule
def masters_under_a_controller(snapshot: Snapshot) -> Iterator[Finding]:
    for controller in snapshot.controllers if snapshot.source == "playground" else ():
        for name, replicas in fixes.controlled_groups(snapshot).items():
            known = controller.sets.get(name)
            replaced = [broker for broker in replicas if _is_replaced(broker, known)]
            yield from (
                _two_masters(snapshot, old, known) for old in replaced if known and old.state is NodeState.RUNNING
            )
            for mismatch in known.mismatches if known else ():
                if slave := snapshot.broker(mismatch.slave):
                    yield _to_rebuild("logs_differ", snapshot, slave, **asdict(mismatch))
            masters = [b for b in replicas if b.is_master and b.state is NodeState.RUNNING and b not in replaced]
            if masters:
                yield from _out_of_sync(snapshot, masters[0], replicas)
            elif any(broker.is_up for broker in replicas):
                yield _no_master(snapshot, replicas, controller)

"""Why a controller elected a master or none, why its sync-state set changed, and what that did to sends."""

from collections.abc import Iterable

from engine.events.controller import (
    ControllerFault,
    ControllerMissed,
    CopyTimedOut,
    ElectionTrigger,
    MasterElected,
    MasterNotElected,
    RoleTaken,
    SyncCause,
    SyncStateChanged,
    SyncStateStuck,
    TooFewInSync,
)
from engine.events.failover import AcknowledgedLost
from engine.events.nodes import NodeChange, NodeChanged, NodeKind, PowerLost
from engine.events.sending import SendDegraded
from engine.events.storage import ReplicaChanged, StoreRepaired
from engine.snapshot.replicas import is_controlled
from playground.doctor.explain.builder import ExplanationBuilder, explains
from playground.doctor.fixes import controller as fixes
from playground.doctor.fixes.blockers import Blocker, down
from playground.text.words import listed, t

# In the order in which they have to be fixed.
_RULES = ["controller_down", "two_masters", "no_master", "controller_cut_off", "too_few_in_sync", "out_of_sync"]


def _add_causes(why: ExplanationBuilder, blockers: Iterable[Blocker | None]) -> None:
    why.causes += [blocker.cause for blocker in blockers if blocker]


def _no_heartbeat(why: ExplanationBuilder, *nodes: str) -> None:
    _add_causes(
        why, (fixes.no_heartbeat(why.snapshot, broker) for broker in why.snapshot.brokers if broker.name in nodes)
    )


def _not_copying(why: ExplanationBuilder, master: str, name: str, holders: Iterable[str]) -> None:
    snapshot, known = why.snapshot, {master, *holders}
    slaves = (broker for broker in fixes.controlled_groups(snapshot).get(name, ()) if broker.name not in known)
    _add_causes(why, (fixes.not_copying(snapshot, master, slave) for slave in slaves))


def _no_controller(why: ExplanationBuilder, node: str) -> None:
    if why.snapshot.controllers:
        _add_causes(why, map(down, why.snapshot.controllers))
        _no_heartbeat(why, node)
    else:
        why.because("controller.absent")


def _by_its_conf(why: ExplanationBuilder, wording: str, key: str, **words: object) -> None:
    text = t(f"why.controller.{wording}", **(why.words | words))
    why.causes += [fixes.in_file(controller, text, key) for controller in why.snapshot.controllers]


@explains(MasterElected)
def master_elected(event: MasterElected, why: ExplanationBuilder) -> None:
    if event.cause is ElectionTrigger.FIRST:
        return
    why.because(f"controller.trigger.{event.cause}", why.snapshot.broker(event.previous))
    _no_heartbeat(why, event.previous)
    if event.is_unclean:
        _by_its_conf(why, "unclean", "enableElectUncleanMaster")
    elif event.cause is not ElectionTrigger.ADMIN:
        why.because("controller.chosen")
    why.because("controller.afterwards")
    why.offer_fixes_of(_RULES, event.broker)


@explains(MasterNotElected)
def master_not_elected(event: MasterNotElected, why: ExplanationBuilder) -> None:
    _no_heartbeat(why, *([event.wanted] if event.wanted else event.in_sync))
    if not event.allows_unclean and (others := [node for node in event.alive if node not in event.in_sync]):
        _by_its_conf(why, "not_eligible", "enableElectUncleanMaster", nodes=listed(others))
    why.offer_fixes_of(_RULES, event.broker)


@explains(SyncStateChanged)
def sync_state_changed(event: SyncStateChanged, why: ExplanationBuilder) -> None:
    why.because(f"controller.set.{event.cause}")
    if event.cause is not SyncCause.CAUGHT_UP:
        _not_copying(why, event.node, event.broker, event.in_sync)
        if len(event.in_sync) == 1:
            why.because("controller.set.alone")
        why.offer_fixes_of(_RULES, event.broker)


@explains(SyncStateStuck)
def sync_state_stuck(event: SyncStateStuck, why: ExplanationBuilder) -> None:
    if event.code is None:
        _no_controller(why, event.node)
    else:
        why.because("controller.refused")
        _no_heartbeat(why, *event.wanted)
    why.offer_fixes_of(_RULES, event.broker)


@explains(RoleTaken)
def role_taken(event: RoleTaken, why: ExplanationBuilder) -> None:
    if event.was_master and not event.is_master:
        why.because("controller.replaced")


@explains(ControllerMissed)
def controller_missed(event: ControllerMissed, why: ExplanationBuilder) -> None:
    if event.cause is ControllerFault.UNREACHABLE:
        _no_controller(why, event.node)
    else:
        why.because(f"controller.miss.{event.cause}")
    why.offer_fixes_of(_RULES, event.broker)


@explains(TooFewInSync)
def too_few_in_sync(event: TooFewInSync, why: ExplanationBuilder) -> None:
    _not_copying(why, event.node, event.broker, event.in_sync)
    why.offer_fixes_of(_RULES, event.broker)


@explains(CopyTimedOut)
def copy_timed_out(event: CopyTimedOut, why: ExplanationBuilder) -> None:
    why.because(f"controller.waits.{event.setting.partition('=')[0]}", holders=listed(event.holders))
    _not_copying(why, event.node, event.broker, event.holders)
    _no_controller(why, event.node)
    why.offer_fixes_of(_RULES, event.broker)


@explains(SendDegraded)
def send_degraded(event: SendDegraded, why: ExplanationBuilder) -> None:
    """The producer knows only the brokerName. The broker's own event says which replica answered it."""
    if event.status == "FLUSH_SLAVE_TIMEOUT" and why.broker and is_controlled(why.broker):
        for entry in why.earlier():
            if isinstance(late := entry.event, CopyTimedOut) and (late.broker, late.client) == (
                event.broker,
                event.producer,
            ):
                why.because_of(entry, "CopyTimedOut")
                break
        why.offer_fixes_of(_RULES, event.broker)


@explains(ReplicaChanged)
def replica_changed(event: ReplicaChanged, why: ExplanationBuilder) -> None:
    why.consult(["stranded_replica"], event.node)


@explains(AcknowledgedLost)
def acknowledged_lost(event: AcknowledgedLost, why: ExplanationBuilder) -> None:
    if not (replicas := fixes.controlled_groups(why.snapshot).get(event.broker)):
        return
    acknowledger, names = why.snapshot.broker(event.acknowledged_by), {broker.name for broker in replicas}
    keys = {setting.partition("=")[0] for setting in event.allowed_by}
    losses = (entry.event for entry in why.earlier() if isinstance(entry.event, AcknowledgedLost))
    alike = (one for one in losses if (one.broker, one.epoch, one.topic) == (event.broker, event.epoch, event.topic))
    if (total := sum(len(one.ids) for one in alike)) > len(event.ids):
        why.because("controller.lost.in_all", total=total)
    for entry in reversed(why.earlier()):
        is_since = entry.time >= event.first_at
        match earlier := entry.event:
            case MasterElected() if (earlier.broker, earlier.epoch) == (event.broker, event.epoch) and keys:
                why.because_of(
                    entry,
                    "controller.lost.elected"
                    if earlier.previous == event.acknowledged_by and entry.time < event.last_at
                    else "controller.lost.lacked",
                )
            case PowerLost() if is_since and earlier.node in names and earlier.messages:
                why.because_of(entry, "controller.lost.unflushed")
            case NodeChanged(kind=NodeKind.BROKER, change=NodeChange.WIPED) | StoreRepaired() if (
                is_since and earlier.node in names
            ):
                why.because_of(entry, "controller.lost.forgotten")
    for key in ("allAckInSyncStateSet", "minInSyncReplicas", "WAIT"):
        if key in keys:
            why.because(f"controller.lost.{key}", acknowledger)
    if "enableElectUncleanMaster" in keys:
        _by_its_conf(why, "lost.unclean", "enableElectUncleanMaster")
    is_unclean = any(controller.conf.enable_elect_unclean_master for controller in why.snapshot.controllers)
    why.offer(
        fixes.wait_for_all(replicas) if "allAckInSyncStateSet" in keys else None,
        fixes.elect_cleanly() if "enableElectUncleanMaster" in keys and is_unclean else None,
        fixes.need_two(replicas) if "minInSyncReplicas" in keys else None,
    )
    why.offer_fixes_of(_RULES, event.broker)

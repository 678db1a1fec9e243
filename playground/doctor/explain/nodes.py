"""Why a node, a file or a link did what it did."""

from engine.events.nodes import LinkChanged, NodeChanged, NodeKind, PowerLost, RouteRemoved, StartCause, StartFailed
from engine.events.settings import ConfChanged, Effect, FileUnusable
from engine.events.storage import DeletionCause, DiskFull, ReplicaChanged, SegmentsDeleted
from engine.protocol.reasons import Reason
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import ControlNode, SetConf
from playground.doctor.model import fix


@offers(NodeChanged)
def node_changed(event: NodeChanged, why: ExplanationBuilder) -> None:
    if state := common.node_states(why.snapshot).get(event.node):
        why.offer(common.revive(event.kind, event.node, state))


@explains(StartFailed)
def start_failed(event: StartFailed, why: ExplanationBuilder) -> None:
    if event.cause.startswith("proxy"):
        why.consult(["proxy_start_failed"], event.node)
    elif event.cause is not StartCause.CONSUMER:
        if not why.consult(["start_failed", "controller_down"], event.node):
            why.because("start_refused")
    elif event.reason is Reason.SQL_DISABLED:
        off = [broker for broker in why.snapshot.brokers if not broker.conf.is_on("enablePropertyFilter")]
        why.because("sql_disabled", off[0] if off else None)
        commands = [SetConf(broker.name, "enablePropertyFilter", "true") for broker in off]
        why.offer(fix("enable_sql", [*commands, ControlNode("start", event.node, NodeKind.CONSUMER)], node=event.node))


@explains(ConfChanged)
def conf_changed(event: ConfChanged, why: ExplanationBuilder) -> None:
    if event.effect is Effect.SHADOWED:
        why.consult(["stale_template", "poisoned_template"], event.node)
    why.consult(["misread_line"], event.node, event.key)
    if why.broker is not None and why.broker.conf.effects.get(event.key) in (Effect.RESTART, Effect.SOON):
        why.offer(common.restart(why.broker))


@explains(FileUnusable)
def file_unusable(event: FileUnusable, why: ExplanationBuilder) -> None:
    for broker in why.snapshot.brokers:
        if broker.conf.file == event.file:
            why.consult(["unusable_file"], broker.name)
    why.consult(["damaged_table"], event.file)


def _bring_back(node: str, why: ExplanationBuilder) -> None:
    if broker := why.snapshot.broker(node):
        why.offer(common.revive(NodeKind.BROKER, node, broker.state), common.heal_to_name_servers(why.snapshot, node))


@offers(RouteRemoved)
def route_removed(event: RouteRemoved, why: ExplanationBuilder) -> None:
    _bring_back(event.node, why)


@explains(PowerLost)
def power_lost(event: PowerLost, why: ExplanationBuilder) -> None:
    is_ledger = why.broker is not None and why.broker.conf.is_on("enableDLegerCommitLog")
    why.because(f"flush.{'dledger' if is_ledger else event.flush_disk_type}")
    if why.broker is not None and not is_ledger and why.broker.conf.says("flushDiskType") != "SYNC_FLUSH":
        why.offer(common.set_conf(why.broker, "flushDiskType", "SYNC_FLUSH", restart=True))
    _bring_back(event.node, why)


@offers(LinkChanged)
def link_changed(event: LinkChanged, why: ExplanationBuilder) -> None:
    why.offer(common.heal(why.snapshot, event.one, event.other))


@explains(ReplicaChanged)
def replica_changed(event: ReplicaChanged, why: ExplanationBuilder) -> None:
    why.consult(["diverged_slave", "orphaned_slave"], event.node)


@explains(DiskFull)
def disk_full(event: DiskFull, why: ExplanationBuilder) -> None:
    if not why.consult(["disk_full"], event.node):
        why.because("disk_full")


@explains(SegmentsDeleted)
def segments_deleted(event: SegmentsDeleted, why: ExplanationBuilder) -> None:
    why.because(f"deletion.{event.cause}")
    if event.unconsumed and event.cause is not DeletionCause.FORCED and why.broker is not None:
        longer = max(event.reserved_hours * 2, 72)
        if longer > int(why.broker.conf.in_force.get("fileReservedTime", 0)):
            why.offer(common.set_conf(why.broker, "fileReservedTime", longer))

"""Why a node, a file or a link did what it did."""

from engine.conf.keys import Effect
from engine.runtime import events
from playground.doctor import remedies
from playground.doctor.model import fix, line
from playground.doctor.why import Inquiry, explains


@explains(events.NodeChanged)
def node_changed(event: events.NodeChanged, inquiry: Inquiry) -> None:
    s = inquiry.snapshot
    for views in (s.brokers, s.name_servers, s.producers, s.consumers):
        inquiry.offer(
            *(remedies.revive(event.kind, view.name, view.state) for view in views if view.name == event.node)
        )


@explains(events.StartFailed)
def start_failed(event: events.StartFailed, inquiry: Inquiry) -> None:
    if event.cause != "consumer":
        if not inquiry.consult(["start_failed"], event.node):
            inquiry.because("resolved")
    elif "does not support" in event.message:
        off = [broker for broker in inquiry.snapshot.brokers if not broker.conf.is_on("enablePropertyFilter")]
        inquiry.because("sql_disabled", off[0] if off else None)
        commands = [
            command for broker in off for command in remedies.set_conf(broker, "enablePropertyFilter", "true").commands
        ]
        inquiry.offer(fix("enable_sql", [*commands, line("consumer", "start", event.node)], node=event.node))


@explains(events.ConfChanged)
def conf_changed(event: events.ConfChanged, inquiry: Inquiry) -> None:
    if event.effect == Effect.SHADOWED:
        inquiry.consult(["stale_template", "poisoned_template"], event.node)
    inquiry.consult(["misread_line"], event.node, event.key)
    if inquiry.broker is not None and inquiry.broker.conf.effects.get(event.key) in (Effect.RESTART, Effect.SOON):
        inquiry.offer(remedies.restart(inquiry.broker))


@explains(events.FileUnusable)
def file_unusable(event: events.FileUnusable, inquiry: Inquiry) -> None:
    for broker in inquiry.snapshot.brokers:
        if broker.conf.file == event.file:
            inquiry.consult(["unusable_file"], broker.name)


def _bring_back(node: str, inquiry: Inquiry) -> None:
    if broker := inquiry.snapshot.broker(node):
        inquiry.offer(remedies.revive("broker", broker.name, broker.state), remedies.heal(inquiry.snapshot, node))


@explains(events.RouteRemoved)
def route_removed(event: events.RouteRemoved, inquiry: Inquiry) -> None:
    _bring_back(event.node, inquiry)


@explains(events.PowerLost)
def power_lost(event: events.PowerLost, inquiry: Inquiry) -> None:
    inquiry.because(f"flush.{event.flush_disk_type}")
    if inquiry.broker is not None and inquiry.broker.conf.says("flushDiskType") != "SYNC_FLUSH":
        inquiry.offer(remedies.set_conf(inquiry.broker, "flushDiskType", "SYNC_FLUSH", restart=True))
    _bring_back(event.node, inquiry)


@explains(events.LinkChanged)
def link_changed(event: events.LinkChanged, inquiry: Inquiry) -> None:
    inquiry.offer(remedies.heal(inquiry.snapshot, event.one))


@explains(events.ReplicaChanged)
def replica_changed(event: events.ReplicaChanged, inquiry: Inquiry) -> None:
    inquiry.consult(["diverged_slave", "orphaned_slave"], event.node)


@explains(events.DiskFull)
def disk_full(event: events.DiskFull, inquiry: Inquiry) -> None:
    if not inquiry.consult(["disk_full"], event.node):
        inquiry.because("resolved")


@explains(events.SegmentsDeleted)
def segments_deleted(event: events.SegmentsDeleted, inquiry: Inquiry) -> None:
    inquiry.because(f"deletion.{event.cause}")
    if event.unconsumed and event.cause != "forced" and inquiry.broker is not None:
        inquiry.offer(remedies.set_conf(inquiry.broker, "fileReservedTime", max(event.reserved_hours * 2, 72)))

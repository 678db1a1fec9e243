"""Fixes to a built-in consumer's listener."""

from engine.events.nodes import NodeKind
from engine.snapshot import queues
from engine.snapshot.views import Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import SetClient
from playground.doctor.model import Fix, fix


def stop_hanging(snapshot: Snapshot, group: str) -> Fix | None:
    """For every member that would hang: a restart hands the message to another."""
    hanging = [m.name for m in queues.members_of(snapshot, group) if m.spec and m.spec.hang_keys]
    commands = [SetClient(NodeKind.CONSUMER, name, ("--hang-key", "none")) for name in hanging]
    return fix("stop_hanging", commands, group=group) if commands else None


def stop_failing(snapshot: Snapshot, group: str) -> Fix | None:
    commands = common.stop_failing(snapshot, group)
    return fix("stop_failing", commands, group=group) if commands else None


def speed_up(snapshot: Snapshot, name: str) -> Fix | None:
    consumer = snapshot.consumer(name)
    if consumer is None or consumer.spec is None or consumer.spec.rate is None:
        return None
    return fix("faster_listener", [SetClient(NodeKind.CONSUMER, name, ("--rate", "max"))], consumer=name)

"""What keeps one replica, or a controller, from answering another."""

from typing import NamedTuple

from engine.events.nodes import NodeKind
from engine.runtime.process import NodeState
from engine.snapshot.controllers import ControllerView
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import FixCommand, HealLink
from playground.doctor.model import Cause
from playground.text.words import t


class Blocker(NamedTuple):
    cause: Cause
    commands: tuple[FixCommand, ...] = ()  # that end it


def down(node: BrokerView | ControllerView) -> Blocker | None:
    if node.state is NodeState.RUNNING:
        return None
    kind = NodeKind.BROKER if isinstance(node, BrokerView) else NodeKind.CONTROLLER
    revival = common.revive(kind, node.name, node.state)
    cause = Cause(t(f"why.member.{'frozen' if node.state is NodeState.FROZEN else 'down'}", node=node.name))
    return Blocker(cause, revival.commands if revival else ())


def bad_link(snapshot: Snapshot, one: str, other: str, timeout: int = 3000) -> Blocker | None:
    """`timeout` is for a request and its answer together."""
    link = common.link_between(snapshot, one, other)
    if not link.cut and 2 * link.delay < timeout:
        return None
    text = t(f"why.member.{'cut' if link.cut else 'slow'}", asking=one, node=other, delay=link.delay, timeout=timeout)
    return Blocker(Cause(text), (HealLink(*link.between),))

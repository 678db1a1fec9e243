"""What keeps a member that pops from a broker. It owns no queue, so no queue's owner shows that it is cut off."""

from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from engine.events.nodes import NodeKind
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, ConsumerView, Snapshot


class PopObstacleCause(StrEnum):
    REMOVED = auto()
    STOPPED = auto()
    FROZEN = auto()
    CUT = auto()
    NO_POP = auto()


class PopObstacle(NamedTuple):
    cause: PopObstacleCause
    kind: NodeKind
    node: str
    peer: str = ""  # the other end of a link


def _on_the_way(snapshot: Snapshot, member: ConsumerView, broker: BrokerView) -> Iterator[PopObstacle]:
    path = [(NodeKind.CONSUMER, member.name, member.state), (NodeKind.BROKER, broker.name, broker.state)]
    if proxy := snapshot.proxy(member.proxy):
        path.insert(1, (NodeKind.PROXY, proxy.name, proxy.state))
    elif member.proxy:
        yield PopObstacle(PopObstacleCause.REMOVED, NodeKind.PROXY, member.proxy)
        return
    before = ""
    for kind, name, state in path:
        if any(link.cut and {*link.between} == {before, name} for link in snapshot.links):
            yield PopObstacle(PopObstacleCause.CUT, kind, name, before)
        if state is not NodeState.RUNNING:
            yield PopObstacle(
                PopObstacleCause.FROZEN if state is NodeState.FROZEN else PopObstacleCause.STOPPED, kind, name
            )
        before = name
    if member.proxy and "pop" not in broker.conf.profile.parts:
        yield PopObstacle(PopObstacleCause.NO_POP, NodeKind.BROKER, broker.name)


def obstacles(snapshot: Snapshot, members: Sequence[ConsumerView], broker: BrokerView) -> list[PopObstacle]:
    """None while one member gets through, since any member may take any message."""
    if not all(member.pops for member in members):
        return []
    of_each = [list(_on_the_way(snapshot, member, broker)) for member in members]
    return [obstacle for found in of_each for obstacle in found] if all(of_each) else []

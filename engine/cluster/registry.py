"""The nodes of one kind, by name. Brokers have a `Host` each instead."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from engine.events.nodes import NodeChange, NodeChanged, NodeKind
from engine.runtime.event_log import EventLog
from engine.runtime.node import Node
from engine.runtime.process import NodeState


class HasState(Protocol):
    state: NodeState


P = TypeVar("P", bound=HasState)
N = TypeVar("N", bound=Node)


class NodeRegistry(Generic[P, N]):
    def __init__(self, kind: NodeKind, plans: dict[str, P], launch: Callable[[str, P], N], events: EventLog) -> None:
        self.kind = kind
        self.plans = plans
        self.nodes: dict[str, N] = {}  # those that are running or frozen
        self._launch = launch
        self._emit = events.emit

    def add(self, name: str, plan: P) -> N:
        self.plans[name] = plan
        return self.start(name)

    def start(self, name: str) -> N:
        if name not in self.nodes:
            self.plans[name].state = NodeState.RUNNING
            self._emit(NodeChanged(self.kind, name, NodeChange.STARTED))
            self.nodes[name] = self._launch(name, self.plans[name])
        return self.nodes[name]

    def stop(self, name: str, *, kill: bool = False) -> None:
        self.plans[name].state = NodeState.STOPPED
        if node := self.nodes.pop(name, None):
            clean = node.running and not kill
            self._emit(NodeChanged(self.kind, name, NodeChange.STOPPED if clean else NodeChange.KILLED))
            if clean:
                node.shut_down()
            else:
                node.end()

    def remove(self, name: str) -> None:
        self.stop(name)
        del self.plans[name]
        self._emit(NodeChanged(self.kind, name, NodeChange.REMOVED))

    def state(self, name: str) -> NodeState:
        return self.nodes[name].state if name in self.nodes else NodeState.STOPPED

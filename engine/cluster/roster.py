"""The nodes that have no files of their own: name servers and built-in clients, by name."""

from collections.abc import Callable
from typing import Generic, Protocol, TypeVar

from engine.cluster.home import State
from engine.runtime.events import NodeChanged
from engine.runtime.log import EventLog
from engine.runtime.node import Node


class HasState(Protocol):
    state: State


P = TypeVar("P", bound=HasState)
N = TypeVar("N", bound=Node)


class Roster(Generic[P, N]):
    def __init__(self, kind: str, plans: dict[str, P], launch: Callable[[str, P], N], events: EventLog) -> None:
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
            self.plans[name].state = "running"
            self._emit(NodeChanged(self.kind, name, "started"))
            self.nodes[name] = self._launch(name, self.plans[name])
        return self.nodes[name]

    def stop(self, name: str, *, kill: bool = False) -> None:
        self.plans[name].state = "stopped"
        if node := self.nodes.pop(name, None):
            clean = node.running and not kill
            self._emit(NodeChanged(self.kind, name, "stopped" if clean else "killed"))
            if clean:
                node.shut_down()
            else:
                node.end()

    def remove(self, name: str) -> None:
        self.stop(name)
        del self.plans[name]
        self._emit(NodeChanged(self.kind, name, "removed"))

    def state(self, name: str) -> str:
        return self.nodes[name].state if name in self.nodes else "stopped"

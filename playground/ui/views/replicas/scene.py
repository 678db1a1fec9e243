"""One brokerName at one moment, as all of the tab's panels need it, and what moves between its nodes."""

import time
from typing import NamedTuple

from engine.events.nodes import NodeKind
from engine.runtime.process import NodeState
from engine.snapshot.replicas import Countdown, ReplicaGroup, ReplicaView, Run
from engine.snapshot.rounds import Exchange, Round, Stage, rounds_of
from engine.snapshot.views import Snapshot
from playground.text.words import t
from playground.ui.widgets.spans import Span, state_mark

FLIGHT = 0.35  # seconds each way, for what takes the engine no time
CUT_SHOWN_FOR = 300_000


class Party(NamedTuple):
    """A replica, or their controller."""

    kind: NodeKind
    name: str
    short: str
    state: NodeState
    epoch: int
    is_master: bool  # as it believes
    countdowns: tuple[Countdown, ...]  # the soonest first

    @property
    def mark(self) -> Span:
        is_leading = self.is_master and self.state is NodeState.RUNNING
        return ("★", "primary") if is_leading else state_mark(self.state)


class Flight(NamedTuple):
    share: float  # of the way from the asker to the asked
    is_answer: bool


def epoch_ink(epoch: int) -> str:
    return f"owner{max(epoch - 1, 0)}"


def runs_of(replica: ReplicaView) -> tuple[Run, ...] | None:
    """A real broker tells only where its commitlog begins and ends."""
    store = replica.broker.store
    return replica.status.runs if replica.status else (Run(0, store.start, store.end),) if store else None


class Scene:
    def __init__(self, snapshot: Snapshot, group: ReplicaGroup) -> None:
        self.now, self.zone, self.group = snapshot.now, snapshot.zone, group
        self.replicas = {replica.name: replica for replica in group.replicas}
        self.master = self.replicas.get(group.master or "")
        self.counts_entries = any(replica.status and replica.status.counts_entries for replica in group.replicas)
        self.known = group.controller.sets.get(group.broker_name) if group.controller else None
        self.parties = {name: self._party(replica) for name, replica in self.replicas.items()}
        if controller := group.controller:
            name, epoch = controller.name, self.known.epoch if self.known else 0
            self.parties[name] = Party(NodeKind.CONTROLLER, name, "ctl", controller.state, epoch, False, ())
        self.rounds = rounds_of(group, snapshot.now)
        self.faults = {
            frozenset(link.between): link
            for link in snapshot.links
            if (link.cut or link.delay) and self.parties.keys() & set(link.between)
        }

    def _party(self, replica: ReplicaView) -> Party:
        broker, status = replica.broker, replica.status
        countdowns = [
            countdown
            for owner in self.group.replicas
            if owner.status and owner.broker.state is NodeState.RUNNING
            for countdown in owner.status.countdowns
            if (countdown.peer or owner.name) == broker.name and owner.name in (broker.name, self.group.master)
        ]
        if self.known and self.group.controller and self.group.controller.state is NodeState.RUNNING:
            members = (member for member in self.known.members if member.node == broker.name)
            countdowns += [Countdown("inactive", m.left, m.span) for m in members if m.left is not None]
        soonest = tuple(sorted(countdowns, key=lambda countdown: countdown.left))
        own = broker.name.removeprefix(f"{broker.broker_name}-")
        short = own if len(own) > 1 or own == broker.name else f"…-{own}"
        epoch = status.epoch if status else 0
        return Party(NodeKind.BROKER, broker.name, short, broker.state, epoch, broker.is_master, soonest)

    def short(self, node: str) -> str:
        return self.parties[node].short if node in self.parties else node

    def epoch_text(self, epoch: int) -> str:
        return t(f"replicas.epoch.{self.group.mode}", epoch=epoch) if epoch > 0 else ""

    def cut_of(self, replica: ReplicaView) -> tuple[Run, ...]:
        cut = replica.status.cut if replica.status else None
        return cut.runs if cut and self.now - cut.date < CUT_SHOWN_FOR else ()

    def stale_from(self, replica: ReplicaView) -> int | None:
        """Where its log parts from the master's. What follows will be cut off."""
        if not (self.master and (lead := self.master.status) and replica.status) or replica is self.master:
            return None
        for run in replica.status.runs:
            ended = [later.start for later in lead.runs if later.epoch > run.epoch] or [lead.end]
            is_shared = any(same.epoch == run.epoch for same in lead.runs)
            parts_at = max(run.start, ended[0]) if is_shared else max(run.start, lead.runs[0].start if lead.runs else 0)
            if run.epoch < lead.epoch and parts_at < run.end:
                return parts_at
        return None


class Flights:
    """A request on a slow link moves with the cluster's clock. Any other is shown in passing, on the viewer's."""

    def __init__(self) -> None:
        self.now = time.monotonic()
        self._began: dict[Round, float] = {}
        self._scene: Scene | None = None

    def follow(self, scene: Scene, *, travel: bool) -> None:
        self.now, before, self._scene = time.monotonic(), self._scene, scene
        if not (travel and before and before.group.broker_name == scene.group.broker_name):
            return self._began.clear()
        # The next of a stream of copies goes on where the last one was.
        moving = {one[1:]: began for one, began in self._began.items() if self.now - began < 2 * FLIGHT}
        self._began = {
            one: moving.get(one[1:], self.now)
            for one in scene.rounds
            if one not in before.rounds or (one in self._began and one[1:] in moving)
        }

    def advance(self) -> bool:
        """Returns whether anything has moved."""
        before, self.now = self.now, time.monotonic()
        return any(before - began < 2 * FLIGHT for began in self._began.values())

    def flight(self, one: Round, exchange: Exchange) -> Flight | None:
        request, answer, stage = exchange
        if self._scene and (slow := exchange.travelling) and slow.arrives_at:
            share = (self._scene.now - slow.sent_at) / (slow.arrives_at - slow.sent_at)
            return Flight(1 - share if slow.is_answer else share, slow.is_answer)
        if one not in self._began or request.arrives_at not in (None, request.sent_at):
            return None
        if (share := (self.now - self._began[one]) / FLIGHT) < 1:
            return Flight(share / 2 if stage is Stage.LOST else share, False)
        return Flight(2 - share, True) if share < 2 and answer and answer.arrives_at else None

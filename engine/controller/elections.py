"""Choosing a master (ReplicasInfoManager.electMaster, DefaultElectPolicy). Nobody votes: the controller decides."""

from typing import TYPE_CHECKING

from engine.events.controller import ElectionTrigger, MasterElected, MasterNotElected
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.controller import NOBODY, ElectMaster
from engine.protocol.errors import Refusal
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.controller.server import Controller


class Elections:
    def __init__(self, controller: "Controller") -> None:
        self.controller = controller
        self.failures: dict[str, MasterNotElected] = {}  # the latest of each brokerName, since brokers keep asking
        controller.handlers[Request.CONTROLLER_ELECT_MASTER] = self.on_elect
        controller.every(controller.conf.scan_inactive_master_interval, self.scan)

    def broker_left(self, name: str, broker_id: int, cause: ElectionTrigger, silent_for: int = 0) -> None:
        self.controller.clock.touch()
        if self.controller.sets[name].master == broker_id:
            self._replace_master(name, cause, silent_for)

    def scan(self) -> None:
        """For a master that is not alive while another replica is."""
        liveness = self.controller.liveness
        for name, known in self.controller.sets.items():
            if known.master is not None and (alive := liveness.alive(name)) and known.master not in alive:
                live = liveness.table.get((name, known.master))
                cause = ElectionTrigger.EXPIRED if live else ElectionTrigger.ABSENT
                self._replace_master(name, cause, live.silent_for if live else 0)

    def _replace_master(self, name: str, cause: ElectionTrigger, silent_for: int) -> None:
        """Each try that fails uses up an epoch."""
        if (tries := self.controller.conf.elect_master_max_retry_count) > 0:
            if (chosen := self._choose(name)) is None:
                self._fail(name, cause, epochs=min(tries, 1000))
            else:
                self._appoint(name, chosen, cause, silent_for)

    def on_elect(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(ElectMaster)
        name, asker = header.broker_name, header.broker_id
        if (known := self.controller.sets.get(name)) is None:
            raise Refusal(Response.CONTROLLER_BROKER_NEED_TO_BE_REGISTERED, "Broker hasn't been registered")
        cause = ElectionTrigger.ADMIN if header.designate_elect else ElectionTrigger.ASKED
        if known.master_epoch == 0 and asker in known.members:
            chosen, cause = asker, ElectionTrigger.FIRST
        elif (choice := self._choose(name, asker if header.designate_elect else None)) is not None:
            chosen = choice
        elif asker == NOBODY:
            self._fail(name, cause, epochs=1)
            message = "Old master has down and failed to elect a new broker master"
            raise Refusal(Response.CONTROLLER_MASTER_NOT_AVAILABLE, message)
        else:
            wanted = known.name(asker) if asker in known.members else str(asker)
            self._fail(name, cause, wanted=wanted if header.designate_elect else "")
            raise Refusal(Response.CONTROLLER_ELECT_MASTER_FAILED, "Failed to elect a new master")
        if chosen == known.master:
            remark = f"The old master {chosen} is still alive, not need to elect new master for broker {name}"
            return Command(Response.CONTROLLER_MASTER_STILL_EXIST, known.master_info(), known.sync_state_set(), remark)
        self._appoint(name, chosen, cause)
        return success(known.master_info(), known.sync_state_set())

    def _choose(self, name: str, wanted: int | None = None) -> int | None:
        """A living member of the sync-state set. Only if there is none, and the conf allows it, any living one."""
        controller = self.controller
        known, alive = controller.sets[name], controller.liveness.alive(name)

        def rank(broker_id: int) -> tuple[bool, int, int, int]:
            beat = controller.liveness.table[name, broker_id].heartbeat
            return broker_id != known.master, -beat.epoch, -beat.max_offset, beat.election_priority

        for pool in (known.in_sync, alive if controller.conf.enable_elect_unclean_master else ()):
            if candidates := [id_ for id_ in pool if id_ in alive and wanted in (None, id_)]:
                return min(candidates, key=rank)
        return None

    def _appoint(self, name: str, chosen: int, cause: ElectionTrigger, silent_for: int = 0) -> None:
        """The set starts again from the new master alone."""
        controller = self.controller
        known, alive = controller.sets[name], controller.liveness.alive(name)
        previous, in_sync = known.name(known.master), known.names(known.in_sync)
        known.master, known.in_sync = chosen, (chosen,)
        known.master_epoch, known.sync_epoch = known.master_epoch + 1, known.sync_epoch + 1
        event = MasterElected(
            known.name(chosen), name, known.master_epoch, cause, previous, in_sync, known.names(alive), silent_for
        )
        known.is_unclean = event.is_unclean
        self.failures.pop(name, None)
        controller.stored.save()
        controller.emit(event)
        if not controller.conf.notify_broker_role_changed:
            return
        for broker_id in sorted(alive, key=lambda id_: id_ != chosen):
            notice = Command(Request.NOTIFY_BROKER_ROLE_CHANGED, known.master_info(), known.sync_state_set())
            controller.tell(known.members[broker_id].address, notice)

    def _fail(self, name: str, cause: ElectionTrigger, *, epochs: int = 0, wanted: str = "") -> None:
        controller = self.controller
        known, before = controller.sets[name], self.failures.get(name)
        previous, alive = known.name(known.master), known.names(controller.liveness.alive(name))
        if epochs:
            known.master, known.master_epoch = None, known.master_epoch + epochs
            controller.stored.save()
        if cause is ElectionTrigger.ASKED and before and set(alive) <= set(before.alive):
            return
        in_sync, unclean = known.names(known.in_sync), controller.conf.enable_elect_unclean_master
        event = MasterNotElected(name, known.master_epoch, cause, previous, in_sync, alive, unclean, wanted)
        if not wanted:
            self.failures[name] = event
        controller.emit(event)

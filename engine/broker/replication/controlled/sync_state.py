"""A master's sync-state set (AutoSwitchHAService). It proposes each change, and the controller makes it."""

from typing import TYPE_CHECKING

from msgspec import Struct

from engine.broker.replication.status import TransferKind
from engine.events.controller import SyncCause, SyncStateStuck
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.controller import AlterSyncStateSet, SyncStateSet
from engine.protocol.errors import MqError, Refusal
from engine.runtime.tasks import Steps
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.replication.controlled.replica import Controlled


class SyncState(Struct):
    members: frozenset[int] = frozenset()  # as the controller last gave them
    epoch: int = 0
    proposed: frozenset[int] = frozenset()  # until the controller has made a change
    caught_up_at: dict[int, int] = {}
    names: dict[int, str] = {}
    stuck: SyncStateStuck | None = None  # what was last reported


class SyncStateKeeper:
    def __init__(self, replica: "Controlled") -> None:
        self.replica, self.broker = replica, replica.broker
        self.state = SyncState()
        self.timer: Timer | None = None
        self._is_asking = False

    @property
    def counted(self) -> frozenset[int]:
        """While a change is open, the controller may have either set, and may elect from it."""
        return self.state.members | self.state.proposed

    @property
    def size(self) -> int:
        return max(len(self.state.members), len(self.state.proposed))

    def names(self, ids: frozenset[int]) -> tuple[str, ...]:
        names = self.state.names | {self.replica.manager.broker_id: self.broker.name}
        return tuple(names.get(id_, f"#{id_}") for id_ in sorted(ids))

    def fit_role(self) -> None:
        if self.broker.role.is_master:
            period = self.broker.conf.check_sync_state_set_period
            self.timer = self.timer or self.broker.every(period, self.check, first=3000)
        elif self.timer is not None:
            self.timer.cancel()
            self.timer = None

    def take(self, given: SyncStateSet) -> None:
        state = self.state
        if given.sync_state_set_epoch > state.epoch:
            state.members, state.epoch = frozenset(given.sync_state_set), given.sync_state_set_epoch
            state.proposed, state.stuck = frozenset(), None
            self.broker.clock.touch()
            self.replica.master.settle()

    def caught_up(self, slave: int) -> None:
        self.state.caught_up_at[slave] = self.broker.time()

    def admit(self, slave: int) -> None:
        if slave not in self.state.members:
            self._propose(self.state.members | {slave}, SyncCause.CAUGHT_UP)

    def drop(self, slave: int, cause: SyncCause) -> None:
        if slave in self.state.members:
            self._propose(self.state.members - {slave}, cause)

    def check(self) -> None:
        replica, state, limit = self.replica, self.state, self.broker.conf.ha_max_time_slave_not_catchup
        replica.master.note_who_is_level()
        slaves = state.members - {replica.manager.broker_id}
        unseen = slaves - state.caught_up_at.keys()
        has_run_out = self.broker.clock.has_run_out
        behind = {id_ for id_ in slaves - unseen if has_run_out(self.broker.time() - state.caught_up_at[id_], limit)}
        if unseen or behind:
            self._propose(state.members - unseen - behind, SyncCause.BEHIND if behind else SyncCause.UNSEEN)
        replica.check_acknowledged()

    def _propose(self, members: frozenset[int], cause: SyncCause) -> None:
        if not self._is_asking:
            self._is_asking, self.state.proposed = True, members
            self.broker.spawn(self._ask(members, cause))

    def _ask(self, members: frozenset[int], cause: SyncCause) -> Steps[None]:
        replica, state, name = self.replica, self.state, self.broker.conf.broker_name
        epoch, set_epoch = replica.state.epoch, state.epoch
        header = AlterSyncStateSet(name, replica.manager.broker_id, epoch, cause)
        request = Command(
            Request.CONTROLLER_ALTER_SYNC_STATE_SET, header, SyncStateSet(tuple(sorted(members)), set_epoch)
        )
        try:
            answer = yield from replica.manager.ask(request, TransferKind.SYNC_SET)
        except MqError as error:
            code, message = (error.code, error.message) if isinstance(error, Refusal) else (None, "")
            stuck = SyncStateStuck(
                self.broker.name, name, epoch, self.names(state.members), self.names(members), code, message
            )
            if stuck != state.stuck and set_epoch == state.epoch and self.broker.role.is_master:
                state.stuck = stuck
                self.broker.emit(stuck)
        else:
            self.take(answer.body_as(SyncStateSet))
        finally:
            self._is_asking = False

"""A slave copies its master's topics, groups and offsets on a timer, apart from the commitlog (SlaveSynchronize)."""

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.conf.versions import TABLE_SYNC
from engine.protocol.bodies import DelayOffsets, GroupOffsets, Groups, Topics
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.runtime.tasks import Steps
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class TableSync:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.master: str | None = None  # its address
        self.timer: Timer | None = None
        self.more: list[Callable[[str], Steps[None]]] = []  # what other parts copy, given that address

    def fit_role(self) -> None:
        if not self.broker.role.is_slave:
            self.stop()
        elif self.timer is None:
            first, period = TABLE_SYNC if self.broker.replication.ELECTS else self.broker.rules.table_sync
            self.timer = self.broker.every(period, self.start_copying, first=first, label="slave_sync")

    def stop(self) -> None:
        if self.timer is not None:
            self.timer.cancel()
            self.timer = None

    def start_copying(self) -> None:
        if self.master and self.master != self.broker.address and self.broker.channel_to(self.master):
            self.broker.spawn(self._copy(self.master))

    def _copy(self, master: str) -> Steps[None]:
        broker = self.broker
        with suppress(OSError):  # tried again at the next turn
            broker.topics.copy((yield from broker.ask(master, Command(Request.GET_ALL_TOPIC_CONFIG))).body_as(Topics))
            offsets = yield from broker.ask(master, Command(Request.GET_ALL_CONSUMER_OFFSET))
            broker.offsets.copy(offsets.body_as(GroupOffsets))
            delays = yield from broker.ask(master, Command(Request.GET_ALL_DELAY_OFFSET))
            broker.delays.copy(delays.body_as(DelayOffsets))
            groups = yield from broker.ask(master, Command(Request.GET_ALL_SUBSCRIPTIONGROUP_CONFIG))
            broker.groups.copy(groups.body_as(Groups))
            for copy in self.more:
                yield from copy(master)

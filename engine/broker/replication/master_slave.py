"""A master and its slaves. The conf gives each its role, and nothing ever changes it."""

from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from engine.broker.replication.answers import AnswerMemory, remember_answers, restore_answers
from engine.broker.replication.ha import HaMaster, HaSlave, Replica
from engine.broker.replication.status import Mode, ReplicaStatus, Role, Run, Standing
from engine.broker.replication.strategy import Replication, StoredSend, Timers
from engine.conf.settings import BrokerConf
from engine.events.storage import ReplicaState
from engine.protocol import admin, headers
from engine.protocol.command import Command
from engine.protocol.names import MASTER_ID
from engine.runtime.memory import ChannelNumbers
from engine.runtime.network import LocalChannel
from engine.store.store import Store

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class MasterSlaveMemory(Struct):
    replicas: list[tuple[int, int, int]]  # a channel, how far it has copied, and when it was heard from
    copied: int
    waiting: list[AnswerMemory]
    is_timing: bool
    master: tuple[str | None, ReplicaState] | None


class MasterSlave(Replication):
    PARTS = (*Replication.PARTS, "master")

    def __init__(self, broker: "Broker") -> None:
        super().__init__(broker)
        self.master = HaMaster(broker)
        self.slave = HaSlave(broker) if self.role.is_slave else None

    @staticmethod
    def role_at_start(conf: BrokerConf) -> Role:
        """A master's brokerId is 0, whatever its conf says (BrokerStartup)."""
        return Role(conf.broker_id if conf.broker_role == "SLAVE" else MASTER_ID, conf.broker_role)

    @staticmethod
    def status_at_rest(conf: BrokerConf, store: Store | None) -> ReplicaStatus:
        standing = Standing.SLAVE if conf.broker_role == "SLAVE" else Standing.MASTER
        runs = (Run(0, store.log.start, store.log.end),) if store else ()
        return ReplicaStatus(Mode.MASTER_SLAVE, standing, runs=runs, committed=store.log.end if store else None)

    def start(self) -> None:
        self.become(self.role)

    def registered(self, answer: headers.Registered) -> None:
        if self.slave is not None:
            super().registered(answer)
            self.slave.follow(answer.ha_server_addr)

    def grew(self) -> None:
        self.master.grew()

    def holds_answers(self, asks_to_wait: bool) -> bool:
        return asks_to_wait and self.broker.conf.slaves_awaited > 0

    def acknowledge(self, send: StoredSend) -> Command | None:
        return self.master.reply_once_copied(send)

    def status(self) -> ReplicaStatus:
        broker = self.broker
        in_sync = (c.peer for c, copy in self.master.replicas.items() if copy.acknowledged == broker.store.log.end)
        at_rest = self.status_at_rest(broker.conf, broker.store)
        return msgspec.structs.replace(at_rest, in_sync=tuple(in_sync), transfers=tuple(self.transfers))

    def ha_status(self) -> admin.HaStatus:
        end, most_behind = self.broker.store.log.end, self.broker.conf.ha_slave_fallbehind_max
        if self.slave is not None:
            return admin.HaStatus(False, ha_client_runtime_info=admin.HaClientInfo(self.slave.master, end))
        copied = {channel.remote: replica.acknowledged for channel, replica in self.master.replicas.items()}
        slaves = [admin.HaConnectionInfo(who, at, end - at, end - at < most_behind, at) for who, at in copied.items()]
        return admin.HaStatus(True, end, sum(slave.in_sync for slave in slaves), tuple(slaves))

    @property
    def copying(self) -> ReplicaState | None:
        return self.slave.state if self.slave else None

    def remember_own(self, numbers: ChannelNumbers) -> MasterSlaveMemory:
        master, slave = self.master, self.slave
        return MasterSlaveMemory(
            [(numbers.of(channel), copy.acknowledged, copy.heard_at) for channel, copy in master.replicas.items()],
            master.copied,
            remember_answers(master.waiting, numbers),
            master.is_timing,
            (slave.master, slave.state) if slave else None,
        )

    def restore_own(self, memory: msgspec.Raw, channels: list[LocalChannel], timers: Timers) -> None:
        own, master = msgspec.json.decode(memory, type=MasterSlaveMemory), self.master
        master.replicas = {channels[number]: Replica(copied, heard_at) for number, copied, heard_at in own.replicas}
        master.copied, master.is_timing = own.copied, own.is_timing
        master.waiting.extend(restore_answers(own.waiting, channels))
        if self.slave is not None and own.master is not None:
            self.slave.follow(own.master[0])
            self.slave.state = own.master[1]

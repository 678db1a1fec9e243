"""The answer to RocketMQ 5's `mqadmin haStatus`, of a master or its slave (DefaultHAService.getRuntimeInfo)."""

from typing import TYPE_CHECKING

from engine.broker.replication.master_slave import MasterSlave
from engine.protocol import admin
from engine.protocol.codes import Request
from engine.protocol.command import success

if TYPE_CHECKING:
    from engine.broker.broker import Broker


def answer_ha_status(broker: "Broker") -> None:
    if isinstance(replication := broker.replication, MasterSlave):
        broker.handlers[Request.GET_BROKER_HA_STATUS] = lambda *_: success(body=_status(broker, replication))


def _status(broker: "Broker", replication: MasterSlave) -> admin.HaStatus:
    end, most_behind = broker.store.log.end, broker.conf.ha_slave_fallbehind_max
    if replication.slave is not None:
        return admin.HaStatus(False, ha_client_runtime_info=admin.HaClientInfo(replication.slave.master, end))
    copied = [(channel.remote, replica.acknowledged) for channel, replica in replication.master.replicas.items()]
    slaves = tuple(admin.HaConnectionInfo(address, at, end - at, end - at < most_behind, at) for address, at in copied)
    return admin.HaStatus(True, end, sum(slave.in_sync for slave in slaves), slaves)

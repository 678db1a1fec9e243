"""The one place that knows which strategies there are."""

from engine.broker.replication.master_slave import MasterSlave
from engine.broker.replication.status import Role
from engine.broker.replication.strategy import Replication
from engine.conf.settings import BrokerConf
from engine.runtime.loading import on_first_use

with on_first_use():
    from engine.broker.replication.controlled import replica
    from engine.broker.replication.dledger import member


def strategy_for(conf: BrokerConf) -> type[Replication]:
    if conf.enable_d_leger_commit_log:
        return member.DLedger
    return replica.Controlled if conf.enable_controller_mode else MasterSlave


def role_at_start(conf: BrokerConf) -> Role:
    return strategy_for(conf).role_at_start(conf)

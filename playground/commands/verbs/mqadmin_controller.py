"""mqadmin's subcommands for a controller and its brokers."""

from collections.abc import Mapping
from typing import Any

from msgspec import to_builtins

from engine.client.admin import Admin
from engine.home.plan import CONTROLLER
from engine.protocol import controller as protocol
from engine.protocol.codes import Request
from engine.protocol.errors import UnknownBroker
from engine.runtime.tasks import Steps
from playground.commands.mqadmin import CLUSTER, printed, subcommand
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Result, opt
from playground.text.problems import Problem
from playground.text.words import t

ADDRESS = opt("-a --controllerAddress", Kind("ADDRESS", str, kinds.CONTROLLER.options), CONTROLLER, name="controller")
BROKER_NAME = opt("-b --brokerName", kinds.BROKER_NAME, name="broker_name")


def _one_target(arguments: Mapping[str, Any]) -> None:
    if arguments["broker_name"] is None and arguments["cluster"] is None:
        raise Problem(t("controller.one_target"))


def _metadata(admin: Admin, controller: str) -> Steps[protocol.ControllerMetaData]:
    answer = yield from admin.do(controller.strip().split(";")[0], Request.CONTROLLER_GET_METADATA_INFO)
    return answer.header_as(protocol.ControllerMetaData)


def _fields(**values: object) -> list[str]:
    return [f"#{name}\t{'null' if value is None else value}" for name, value in values.items()]


@subcommand("getControllerMetaData", ADDRESS, changes=False)
def get_controller_metadata(admin: Admin, controller: str) -> Steps[Result]:
    data = yield from _metadata(admin, controller)
    lines = _fields(
        ControllerGroup=data.group,
        ControllerLeaderId=data.controller_leader_id,
        ControllerLeaderAddress=data.controller_leader_address,
    )
    return printed(lines + [f"#Peer:\t{peer}" for peer in data.peers.split(";") if peer], **to_builtins(data))


@subcommand("getSyncStateSet", ADDRESS, BROKER_NAME, CLUSTER, changes=False, check=_one_target)
def get_sync_state_set(admin: Admin, controller: str, broker_name: str | None, cluster: str | None) -> Steps[Result]:
    names = (
        [broker_name] if broker_name else [data.broker_name for data in (yield from admin.brokers_of(cluster or ""))]
    )
    leader = (yield from _metadata(admin, controller)).controller_leader_address
    answer = yield from admin.do(leader, Request.CONTROLLER_GET_SYNC_STATE_DATA, body=tuple(names))
    table, lines = answer.body_as(protocol.BrokerReplicasInfo).replicas_info_table, [""]
    for name, info in table.items():
        lines += _fields(
            brokerName=name,
            MasterBrokerId=info.master_broker_id,
            MasterAddr=info.master_address,
            MasterEpoch=info.master_epoch,
            SyncStateSetEpoch=info.sync_state_set_epoch,
            SyncStateSetNums=len(info.in_sync_replicas),
        )
        for label, replicas in (("InSync", info.in_sync_replicas), ("NotInSync", info.not_in_sync_replicas)):
            for it in replicas:
                words = f"brokerName='{name}', brokerId={it.broker_id}, brokerAddress='{it.broker_address}'"
                lines += ["", f"{label}Replica:\tReplicaIdentity{{{words}, alive={str(it.alive).lower()}}}"]
        lines.append("")
    return printed(lines[1:-1], brokers=to_builtins(table))


@subcommand("getBrokerEpoch", BROKER_NAME, CLUSTER, changes=False, check=_one_target)
def get_broker_epoch(admin: Admin, broker_name: str | None, cluster: str | None) -> Steps[Result]:
    if broker_name is None:
        groups = yield from admin.brokers_of(cluster or "")
    elif found := (yield from admin.cluster_info()).broker_addr_table.get(broker_name):
        groups = [found]
    else:
        raise UnknownBroker(broker_name)
    lines, epochs = [], {}
    for address in (address for group in groups for address in group.broker_addrs.values()):
        cache = yield from admin.get(address, Request.GET_BROKER_EPOCH_CACHE, None, protocol.EpochEntryCache)
        lines += _fields(
            clusterName=cache.cluster_name, brokerName=cache.broker_name, brokerAddr=address, brokerId=cache.broker_id
        )
        entries = [[it.epoch, it.start_offset, min(it.end_offset, cache.max_offset)] for it in cache.epoch_list]
        lines += ["#Epoch: EpochEntry{{epoch={}, startOffset={}, endOffset={}}}".format(*it) for it in entries] + [""]
        epochs[address] = entries
    return printed(lines[:-1], epochs=epochs)


@subcommand(
    "electMaster",
    ADDRESS,
    opt("-b --brokerId", kinds.integer(1, 2**31), REQUIRED, name="broker_id"),
    opt("-bn --brokerName", kinds.BROKER_NAME, REQUIRED, name="broker_name"),
    opt("-c --clusterName", kinds.CLUSTER, "DefaultCluster", name="cluster"),
)
def elect_master(admin: Admin, controller: str, broker_id: int, broker_name: str, cluster: str) -> Steps[Result]:
    leader = (yield from _metadata(admin, controller)).controller_leader_address
    header = protocol.ElectMaster(cluster, broker_name, broker_id, designate_elect=True)
    info = (yield from admin.do(leader, Request.CONTROLLER_ELECT_MASTER, header)).header_as(protocol.MasterInfo)
    lines = _fields(
        ClusterName=cluster,
        BrokerName=broker_name,
        BrokerMasterAddr=info.master_address,
        MasterEpoch=info.master_epoch,
        SyncStateSetEpoch=info.sync_state_set_epoch,
    )
    return printed(lines, master=info.master_address, epoch=info.master_epoch)

"""A controller. It hears only from brokers, and neither name servers nor clients know of it.

It stands for a whole group of them, as its leader, and listens at the address of each.
"""

from collections.abc import Callable

from engine.conf.controller import ControllerConf
from engine.conf.requests import settings_body, settings_to_update
from engine.controller.elections import Elections
from engine.controller.liveness import Liveness
from engine.controller.state import ControllerState, KnownReplica, ReplicaSet
from engine.events.controller import SyncCause, SyncStateChanged
from engine.protocol import controller as protocol
from engine.protocol import fastjson
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.runtime.network import Channel, Network
from engine.runtime.node import Node

BLACK_LIST = frozenset({"configBlackList", "configStorePath", "rocketmqHome"})


class Controller(Node):
    def __init__(
        self,
        name: str,
        network: Network,
        conf: ControllerConf,
        state: ControllerState,
        write_conf: Callable[[dict[str, str]], None],
    ) -> None:
        super().__init__(name, network, conf.address.rpartition(":")[0])
        self.conf, self.stored, self.sets, self._write_conf = conf, state, state.sets, write_conf
        self.liveness, self.elections = Liveness(self), Elections(self)
        self.handlers |= {
            Request.CONTROLLER_GET_METADATA_INFO: self.get_metadata,
            Request.CONTROLLER_GET_NEXT_BROKER_ID: self.get_next_broker_id,
            Request.CONTROLLER_APPLY_BROKER_ID: self.apply_broker_id,
            Request.CONTROLLER_REGISTER_BROKER: self.register_broker,
            Request.CONTROLLER_GET_REPLICA_INFO: self.get_replica_info,
            Request.CONTROLLER_ALTER_SYNC_STATE_SET: self.alter_sync_state_set,
            Request.CONTROLLER_GET_SYNC_STATE_DATA: self.get_sync_state_data,
            Request.GET_CONTROLLER_CONFIG: self.get_config,
            Request.UPDATE_CONTROLLER_CONFIG: self.update_config,
        }
        for address in conf.peers.values():
            self.listen(address)

    def get_metadata(self, channel: Channel, request: Command) -> Command:
        conf = self.conf
        peers = "".join(f"{peer}:{address};" for peer, address in conf.peers.items())
        group, leader = conf.controller_d_leger_group, conf.controller_d_leger_self_id
        return success(protocol.ControllerMetaData(group, leader, conf.address, True, peers))

    # Ids

    def get_next_broker_id(self, channel: Channel, request: Command) -> Command:
        known = self.sets.get(request.header_as(protocol.ReplicaHeader).broker_name)
        return success(protocol.NextBrokerId(known.next_id if known else protocol.FIRST_BROKER_ID))

    def apply_broker_id(self, channel: Channel, request: Command) -> Command:
        """Of two brokers that were offered the same id, the first to apply gets it."""
        header = request.header_as(protocol.ApplyBrokerId)
        name, broker_id, code = header.broker_name, header.applied_broker_id, header.register_check_code
        known = self.sets.get(name) or ReplicaSet(header.cluster_name)
        holder = known.members.get(broker_id)
        if holder.check_code != code if holder else broker_id != known.next_id:
            message = f"Fail to apply brokerId: {broker_id} in broker-set: {name}"
            raise Refusal(Response.CONTROLLER_BROKER_ID_INVALID, message)
        known.members[broker_id] = KnownReplica(code.partition(";")[0], code, channel.peer)
        self.sets[name] = known
        self._save()
        return success()

    def register_broker(self, channel: Channel, request: Command) -> Command:
        who = request.header_as(protocol.ReplicaHeader)
        if (known := self.sets.get(who.broker_name)) is None:
            message = f"Broker-set: {who.broker_name} hasn't been registered in controller"
            raise Refusal(Response.CONTROLLER_BROKER_NEED_TO_BE_REGISTERED, message)
        if (member := known.members.get(who.broker_id)) is None:
            message = f"BrokerId: {who.broker_id} hasn't been registered in broker-set: {who.broker_name}"
            raise Refusal(Response.CONTROLLER_BROKER_NEED_TO_BE_REGISTERED, message)
        if (member.address, member.node) != (who.broker_address, channel.peer):
            member.address, member.node = who.broker_address, channel.peer
            self._save()
        has_master = known.master in self.liveness.alive(who.broker_name)
        return success(known.master_info() if has_master else protocol.MasterInfo(), known.sync_state_set())

    def _save(self) -> None:
        self.clock.touch()
        self.stored.save()

    # The sync-state set

    def get_replica_info(self, channel: Channel, request: Command) -> Command:
        if (known := self.sets.get(request.header_as(protocol.ReplicaHeader).broker_name)) is None:
            raise Refusal(Response.CONTROLLER_BROKER_METADATA_NOT_EXIST, "Broker metadata is not existed")
        return success(known.master_info(), known.sync_state_set())

    def alter_sync_state_set(self, channel: Channel, request: Command) -> Command:
        """Only the present master may, and only from the present set. That is what stops a replaced one."""
        header, wanted = request.header_as(protocol.AlterSyncStateSet), request.body_as(protocol.SyncStateSet)
        name, members = header.broker_name, tuple(sorted({*wanted.sync_state_set}))
        cause = SyncCause(header.cause or SyncCause.BEHIND)
        failed = Response.CONTROLLER_ALTER_SYNC_STATE_SET_FAILED
        if (known := self.sets.get(name)) is None:
            raise Refusal(failed, "Broker metadata is not existed")
        if members == known.in_sync:
            raise Refusal(failed, "The newSyncStateSet is equal with oldSyncStateSet, no needed to update syncStateSet")
        for code, what, current, claimed in (
            (Response.CONTROLLER_INVALID_MASTER, "leader", known.master, header.master_broker_id),
            (Response.CONTROLLER_FENCED_MASTER_EPOCH, "master epoch", known.master_epoch, header.master_epoch),
            (
                Response.CONTROLLER_FENCED_SYNC_STATE_SET_EPOCH,
                "syncStateSet epoch",
                known.sync_epoch,
                wanted.sync_state_set_epoch,
            ),
        ):
            if current != claimed:
                raise _rejection(
                    code, f"current {what} is:{{{'null' if current is None else current}}}, not {{{claimed}}}"
                )
        for member in members:
            if member not in known.members:
                raise _rejection(Response.CONTROLLER_INVALID_REPLICAS, f"replicas {{{member}}} don't exist")
            if member not in self.liveness.alive(name):
                raise _rejection(Response.CONTROLLER_BROKER_NOT_ALIVE, f"replicas {{{member}}} don't alive")
        if known.master not in members:
            raise _rejection(failed, f"newSyncStateSet don't contains origin leader {{{known.master}}}")
        joined = known.names(tuple(member for member in members if member not in known.in_sync))
        left = known.names(tuple(member for member in known.in_sync if member not in members))
        known.in_sync, known.sync_epoch = members, known.sync_epoch + 1
        self._save()
        epochs = known.master_epoch, known.sync_epoch
        self.emit(SyncStateChanged(known.name(known.master), name, *epochs, cause, known.names(members), joined, left))
        return success(body=known.sync_state_set())

    def get_sync_state_data(self, channel: Channel, request: Command) -> Command:
        names = fastjson.convert(fastjson.loads(request.body_bytes()), list[str]) if request.body else []
        return success(
            body=protocol.BrokerReplicasInfo({name: self._info(name) for name in names if name in self.sets})
        )

    def _info(self, name: str) -> protocol.ReplicasInfo:
        known, alive = self.sets[name], self.liveness.alive(name)
        everyone = [protocol.ReplicaIdentity(name, id_, it.address, id_ in alive) for id_, it in known.members.items()]
        return protocol.ReplicasInfo(
            known.master,
            known.master_info().master_address,
            known.master_epoch,
            known.sync_epoch,
            tuple(replica for replica in everyone if replica.broker_id in known.in_sync),
            tuple(replica for replica in everyone if replica.broker_id not in known.in_sync),
        )

    # Settings

    def get_config(self, channel: Channel, request: Command) -> Command:
        return success(body=settings_body(self.conf.values()))

    def update_config(self, channel: Channel, request: Command) -> Command:
        settings = settings_to_update(request, BLACK_LIST)
        self._write_conf(
            {key: text for key, text in self.conf.with_values(settings).values().items() if key in settings}
        )
        return success()


def _rejection(code: int, why: str) -> Refusal:
    return Refusal(code, f"Rejecting alter syncStateSet request because the {why}")

"""A connection to the controller. mqadmin dials the leader that it is told of, so that must be a real address."""

from msgspec.structs import replace

from engine.gateway.inbound import Inbound
from engine.protocol.command import Command
from engine.protocol.controller import BrokerReplicasInfo, ControllerMetaData, MasterInfo, ReplicaIdentity, ReplicasInfo


class ControllerInbound(Inbound):
    def reply(self, request: Command, response: Command) -> None:
        match header := response.header:
            case ControllerMetaData():
                leader = self._real(label := header.controller_leader_address)
                peers = header.peers.replace(f":{label};", f":{leader};")
                response.header = replace(header, controller_leader_address=leader, peers=peers)
            case MasterInfo(master_address=str(label)):
                response.header = replace(header, master_address=self._real(label), is_unclean=None)
        if isinstance(response.body, BrokerReplicasInfo):
            table = response.body.replicas_info_table
            response.body = BrokerReplicasInfo({name: self._real_info(info) for name, info in table.items()})
        super().reply(request, response)

    def _real(self, label: str) -> str:
        return self.gateway.public(label, self._reached_at, self.peer)

    def _real_info(self, info: ReplicasInfo) -> ReplicasInfo:
        def real(replicas: tuple[ReplicaIdentity, ...]) -> tuple[ReplicaIdentity, ...]:
            return tuple(replace(replica, broker_address=self._real(replica.broker_address)) for replica in replicas)

        return replace(
            info,
            master_address=info.master_address and self._real(info.master_address),
            in_sync_replicas=real(info.in_sync_replicas),
            not_in_sync_replicas=real(info.not_in_sync_replicas),
        )

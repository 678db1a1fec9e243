"""What only a RocketMQ 5 name server answers: who has one brokerName, a broker's heartbeat, and a route by hand."""

from typing import TYPE_CHECKING

from engine.protocol import admin, headers
from engine.protocol.bodies import Route
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.protocol.names import require_few_queues
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.namesrv.server import NameServer


class MemberRequests:
    def __init__(self, server: "NameServer") -> None:
        self.server = server
        server.handlers |= {
            Request.GET_BROKER_MEMBER_GROUP: self.on_members,
            Request.BROKER_HEARTBEAT: self.on_heartbeat,
            Request.REGISTER_TOPIC_IN_NAMESRV: self.on_register_topic,
        }

    def on_members(self, channel: Channel, request: Command) -> Command:
        who = request.header_as(admin.BrokerInCluster)
        data = self.server.brokers.get(who.broker_name)
        group = admin.MemberGroup(who.cluster_name, who.broker_name, data.broker_addrs if data else {})
        return success(body=admin.BrokerMembers(group))

    def on_heartbeat(self, channel: Channel, request: Command) -> Command:
        if broker := self.server.live.get(request.header_as(admin.BrokerInCluster).broker_addr):
            broker.heard_at = broker.channel.time()
        return success()

    def on_register_topic(self, channel: Channel, request: Command) -> Command:
        topic, queues = request.header_as(headers.Topic).topic, request.body_as(Route).queue_datas
        for data in queues:
            require_few_queues(data.read_queue_nums, data.write_queue_nums)
        if queues and all(data.broker_name in self.server.brokers for data in queues):
            self.server.queues.setdefault(topic, {}).update({data.broker_name: data for data in queues})
            self.server.clock.touch()
        return success()

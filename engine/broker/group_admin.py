"""What only a RocketMQ 5 broker is asked about its groups."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.broker.attributes import altered
from engine.protocol import admin, headers
from engine.protocol.bodies import GroupConfig, TopicList
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class GroupAdmin:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.handlers |= {
            Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP: self.on_update,
            Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP_LIST: self.on_update_list,
            Request.GET_SUBSCRIPTIONGROUP_CONFIG: self.on_get,
            Request.QUERY_TOPICS_BY_CONSUMER: self.on_topics,
            Request.QUERY_SUBSCRIPTION_BY_CONSUMER: self.on_subscription,
            Request.UPDATE_AND_GET_GROUP_FORBIDDEN: self.on_forbidden,
        }

    def _update(self, *groups: GroupConfig) -> Command:
        """5.3.3 knows no attribute of a group, and so refuses any."""
        for group in groups:
            old = self.broker.groups.table.get(group.group_name)
            kept = altered(None if old is None else old.attributes or {}, (group.attributes or {}).items(), known=())
            self.broker.groups.update(replace(group, attributes=kept or None))
        return success()

    def on_update(self, channel: Channel, request: Command) -> Command:
        return self._update(request.body_as(GroupConfig))

    def on_update_list(self, channel: Channel, request: Command) -> Command:
        return self._update(*request.body_as(admin.GroupConfigs).group_config_list)

    def on_get(self, channel: Channel, request: Command) -> Command:
        if (group := self.broker.groups.find(request.header_as(headers.GroupName).group)) is None:
            raise Refusal(Response.SUBSCRIPTION_GROUP_NOT_EXIST, "No group in this broker")
        return success(body=group)

    def on_topics(self, channel: Channel, request: Command) -> Command:
        name = request.header_as(headers.GroupName).group
        topics = tuple(topic for topic, group in self.broker.offsets.pairs() if group == name)
        return success(body=TopicList(topics, self.broker.address))

    def on_subscription(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(admin.TopicAndGroup)
        group = self.broker.members.groups.get(header.group)
        subscription = group.subscriptions.get(header.topic) if group else None
        return success(body=admin.GroupSubscription(header.group, header.topic, subscription))

    def on_forbidden(self, channel: Channel, request: Command) -> Command:
        header, groups = request.header_as(admin.Readable), self.broker.groups
        if header.readable is not None:
            groups.set_readable(header.group, header.topic, header.readable)
        return success(body=replace(header, readable=groups.may_read(header.group, header.topic)))

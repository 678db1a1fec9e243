"""Who is connected, as told by heartbeats (ConsumerManager, ProducerManager).

A member is a connection, not a client id. A group has one set of subscriptions, and each heartbeat replaces it.
"""

from typing import TYPE_CHECKING

from msgspec import Struct, field

from engine.broker.filters import compile_sql, require_sql_enabled
from engine.events.nodes import MemberExpired
from engine.events.topics import SubscriptionReplaced
from engine.protocol import headers
from engine.protocol.bodies import (
    CheckClient,
    Connection,
    Connections,
    ConsumerData,
    ConsumerIds,
    Heartbeat,
    Subscription,
)
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.reasons import Reason
from engine.runtime.network import Channel, LocalChannel
from engine.runtime.tasks import Future

if TYPE_CHECKING:
    from engine.broker.broker import Broker

EXPIRY = 120_000


class Member(Struct):
    connection: Connection
    heard_at: int


class OnlineGroup(Struct):
    settings: ConsumerData
    members: dict[Channel, Member] = field(default_factory=dict)
    subscriptions: dict[str, Subscription] = field(default_factory=dict)
    since: int = 0  # it has had a member from then on


def describe(subscriptions: dict[str, Subscription]) -> str:
    own = sorted(item for item in subscriptions.items() if not item[0].startswith(RETRY_PREFIX))
    return ", ".join(f"{topic} [{subscription.sub_string}]" for topic, subscription in own)


class Members:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.groups: dict[str, OnlineGroup] = {}
        self.producers: dict[str, dict[Channel, Member]] = {}
        broker.handlers |= {
            Request.HEART_BEAT: self.on_heartbeat,
            Request.UNREGISTER_CLIENT: self.on_unregister,
            Request.CHECK_CLIENT_CONFIG: self.on_check_config,
            Request.GET_CONSUMER_LIST_BY_GROUP: self.on_list,
            Request.GET_CONSUMER_CONNECTION_LIST: self.on_consumer_connections,
            Request.GET_PRODUCER_CONNECTION_LIST: self.on_producer_connections,
            Request.GET_CONSUMER_RUNNING_INFO: self.on_running_info,
        }
        broker.on_close.append(self._connection_closed)
        broker.every(10_000, self.scan)

    def on_heartbeat(self, channel: Channel, request: Command) -> Command:
        self.register(channel, request, request.body_as(Heartbeat))
        return success()

    def register(self, channel: Channel, request: Command, heartbeat: Heartbeat) -> None:
        member = Member(
            Connection(heartbeat.client_id, channel.remote, request.language, request.version), channel.time()
        )
        if any(_is_late(members, channel) for members in self._tables(heartbeat)):
            self.broker.clock.touch()  # no scan saw that it was late, but a later one may
        for data in heartbeat.consumer_data_set:
            self._join(channel, member, data)
        for producer in heartbeat.producer_data_set:
            self.producers.setdefault(producer.group_name, {})[channel] = member

    def _tables(self, heartbeat: Heartbeat) -> list[dict[Channel, Member]]:
        groups = [self.groups.get(data.group_name) for data in heartbeat.consumer_data_set]
        producers = [self.producers.get(data.group_name, {}) for data in heartbeat.producer_data_set]
        return [group.members for group in groups if group] + producers

    def _join(self, channel: Channel, member: Member, data: ConsumerData) -> None:
        """On 4.9 a member is welcome even if the broker does not have its group; only its pulls will fail."""
        broker, name = self.broker, data.group_name
        if config := broker.groups.find(name):
            broker.topics.ensure(RETRY_PREFIX + name, config.retry_queue_nums)
        elif not broker.rules.admits_unknown_groups:
            return
        group = self.groups.setdefault(name, OnlineGroup(data, since=broker.clock.now))
        is_new, before = channel not in group.members, group.subscriptions
        group.settings, group.members[channel] = data, member
        group.subscriptions = {
            new.topic: old if (old := before.get(new.topic)) and old.sub_version >= new.sub_version else new
            for new in data.subscription_data_set
        }
        broker.watch.note_heartbeat(channel, group)
        if before != group.subscriptions:
            broker.clock.touch()
            if before and len(group.members) > 1 and describe(before) != describe(group.subscriptions):
                was, now = describe(before), describe(group.subscriptions)
                broker.emit(SubscriptionReplaced(broker.name, name, channel.peer, was, now))
        if is_new or before.keys() != group.subscriptions.keys():
            self._notify(name)

    def _notify(self, name: str, *, always: bool = False) -> None:
        broker, config = self.broker, self.broker.groups.table.get(name)
        broker.clock.touch()
        wanted = always or config is None or config.notify_consumer_ids_changed_enable
        if name in self.groups and wanted and broker.conf.notify_consumer_ids_changed_enable:
            for channel in self.groups[name].members:
                broker.tell(channel, Command(Request.NOTIFY_CONSUMER_IDS_CHANGED, headers.Group(name)))

    def _leave(self, name: str, channel: Channel) -> bool:
        group = self.groups.get(name)
        if group is None or group.members.pop(channel, None) is None:
            return False
        if not group.members:
            del self.groups[name]
        return True

    def on_unregister(self, channel: Channel, request: Command) -> Command:
        who = request.header_as(headers.Unregister)
        self.producers.get(who.producer_group or "", {}).pop(channel, None)
        if who.consumer_group and self._leave(who.consumer_group, channel):
            self._notify(who.consumer_group)
        return success()

    def _connection_closed(self, channel: Channel) -> None:
        for name in list(self.groups):
            if self._leave(name, channel):
                self._notify(name, always=True)
        for name, members in list(self.producers.items()):
            members.pop(channel, None)
            if not members:
                del self.producers[name]

    def scan(self) -> None:
        """Drops silent members. The others are not told, and notice at their next rebalance."""
        for name, group in list(self.groups.items()):
            for channel in _silent(group.members):
                self._leave(name, channel)
                self.broker.emit(MemberExpired(self.broker.name, name, channel.peer))
                channel.close()
        for members in list(self.producers.values()):
            for channel in _silent(members):
                channel.close()

    def on_check_config(self, channel: Channel, request: Command) -> Command:
        subscription = request.body_as(CheckClient).subscription_data
        if subscription.expression_type != "TAG":
            require_sql_enabled(self.broker.conf, subscription)
            try:
                compile_sql(subscription.sub_string)
            except Malformed as error:
                raise Refusal(Response.SUBSCRIPTION_PARSE_FAILED, str(error)) from None
        return success()

    def on_list(self, channel: Channel, request: Command) -> Command:
        name = request.header_as(headers.Group).consumer_group
        if (group := self.groups.get(name)) is None:
            raise Refusal(Response.SYSTEM_ERROR, f"no consumer for this group, {name}", Reason.NOT_ONLINE)
        return success(body=ConsumerIds(tuple(member.connection.client_id for member in group.members.values())))

    def on_consumer_connections(self, channel: Channel, request: Command) -> Command:
        name = request.header_as(headers.Group).consumer_group
        if (group := self.groups.get(name)) is None:
            raise Refusal(Response.CONSUMER_NOT_ONLINE, f"the consumer group[{name}] not online")
        data = group.settings
        connections = tuple(member.connection for member in group.members.values())
        return success(
            body=Connections(
                connections,
                group.subscriptions,
                data.consume_type,
                data.message_model,
                data.consume_from_where,
            )
        )

    def on_producer_connections(self, channel: Channel, request: Command) -> Command:
        name = request.header_as(headers.ProducerGroup).producer_group
        if not (members := self.producers.get(name)):
            raise Refusal(Response.SYSTEM_ERROR, f"the producer group[{name}] not exist")
        return success(body=Connections(tuple(member.connection for member in members.values())))

    def on_running_info(self, channel: Channel, request: Command) -> None:
        """Only a consumer knows which queues it owns, so the question is passed on."""
        header = request.header_as(headers.Group)
        self.pass_on(channel, request, Command(request.code, header))

    def pass_on(self, channel: Channel, request: Command, question: Command) -> None:
        """Answers a request with what the member that it names says to the question."""
        header = request.header_as(headers.Group)
        group = self.groups.get(header.consumer_group)
        members = group.members.items() if group else ()
        target = next((to for to, member in members if member.connection.client_id == header.client_id), None)
        who = f"<{header.consumer_group}> <{header.client_id}>"
        if target is None:
            raise Refusal(Response.SYSTEM_ERROR, f"The Consumer {who} not online", Reason.NOT_ONLINE)

        def relay(answer: Future[Command]) -> None:
            failed = Command(Response.SYSTEM_ERROR, remark=f"invoke consumer {who} Exception: {answer.error}")
            channel.reply(request, failed if answer.error else answer.result())

        answer = self.broker.call(target, question, 10_000, hangs_up=False)
        answer.watch(relay)
        if isinstance(channel, LocalChannel):
            target.attend(answer)


def _silent(members: dict[Channel, Member]) -> list[Channel]:
    return [channel for channel, member in members.items() if channel.is_silent(member.heard_at, EXPIRY)]


def _is_late(members: dict[Channel, Member], channel: Channel) -> bool:
    return channel in members and channel.is_silent(members[channel].heard_at, EXPIRY)

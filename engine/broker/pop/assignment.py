"""Sharing out queues on the broker, and choosing between pull and POP (QueryAssignmentProcessor).

Only a push consumer with clientRebalance=false asks. Any other goes on pulling, whatever mode is set here.
"""

from contextlib import suppress
from typing import TYPE_CHECKING

from engine.protocol import headers
from engine.protocol.bodies import BROADCASTING, MessageQueue, Route
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Malformed, MqError, Refusal
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.pop import (
    ANY_QUEUE,
    POP,
    AssignmentQuery,
    ConsumeMode,
    ConsumeModes,
    QueueAssignment,
    QueueAssignments,
)
from engine.protocol.strategies import share
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps
from engine.store.files import StartError
from engine.store.tables import TableFile

if TYPE_CHECKING:
    from engine.broker.broker import Broker

KNOWN_STRATEGIES = ("AVG", "AVG_BY_CIRCLE")


def pop_share(
    strategy: str, me: str, members: list[str], queues: list[MessageQueue], shared: int
) -> list[MessageQueue]:
    """Its own share and those of the next `shared` members. Usually that is everything: any queue of each broker."""
    if not 0 < shared < len(members) - 1:
        return [MessageQueue(queue.topic, queue.broker_name, ANY_QUEUE) for queue in queues]
    if me not in members:
        return []
    index = members.index(me)
    if len(members) > len(queues):
        return [queues[index % len(queues)]]
    sharers = (members[(index + step) % len(members)] for step in range(shared + 1))
    return [queue for member in sharers for queue in share(strategy, member, members, queues)]


class Assignment:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        path = broker.store.root / "config" / "messageRequestMode.json"
        self.file = TableFile(path, ConsumeModes, broker.store.files)
        with suppress(OSError, StartError):
            self.file.load()
        broker.handlers |= {
            Request.QUERY_ASSIGNMENT: self.on_query,
            Request.SET_MESSAGE_REQUEST_MODE: self.on_set_mode,
            Request.GET_ALL_MESSAGE_REQUEST_MODE: lambda *_: success(body=self.file.content),
        }
        broker.replication.tables.more.append(self._copy)

    def mode_of(self, topic: str, group: str) -> ConsumeMode:
        conf = self.broker.conf
        if chosen := self.file.content.message_request_mode_map.get(topic, {}).get(group):
            return chosen
        if topic.startswith(RETRY_PREFIX):
            return ConsumeMode(topic, group)
        return ConsumeMode(topic, group, conf.default_message_request_mode, conf.default_pop_share_queue_num)

    def on_set_mode(self, channel: Channel, request: Command) -> Command:
        mode, modes = request.body_as(ConsumeMode), self.file.content.message_request_mode_map
        if mode.topic.startswith(RETRY_PREFIX):
            raise Refusal(Response.NO_PERMISSION, "retry topic is not allowed to set mode")
        self.broker.topics.require(mode.topic)
        if self.broker.groups.find(mode.consumer_group) is None:
            raise Refusal(Response.SUBSCRIPTION_GROUP_NOT_EXIST, "subscription group does not exist")
        self._save(ConsumeModes(modes | {mode.topic: modes.get(mode.topic, {}) | {mode.consumer_group: mode}}))
        return success()

    def _save(self, modes: ConsumeModes) -> None:
        if modes != self.file.content:
            self.file.save(modes)
            self.broker.clock.touch()

    def _copy(self, master: str) -> Steps[None]:
        answer = yield from self.broker.ask(master, Command(Request.GET_ALL_MESSAGE_REQUEST_MODE))
        self._save(answer.body_as(ConsumeModes))

    def on_query(self, channel: Channel, request: Command) -> None:
        self.broker.spawn(self._answer(channel, request, request.body_as(AssignmentQuery)))

    def _answer(self, channel: Channel, request: Command, query: AssignmentQuery) -> Steps[None]:
        queues, mode = (yield from self._queues(query.topic)), self.mode_of(query.topic, query.consumer_group)
        own = self._share(query, mode, queues) if queues else None
        assignments = None if own is None else tuple(QueueAssignment(queue, mode.mode) for queue in dict.fromkeys(own))
        channel.reply(request, success(body=QueueAssignments(assignments)))

    def _queues(self, topic: str) -> Steps[list[MessageQueue]]:
        for address in self.broker.registrar.name_servers():
            with suppress(MqError, Malformed):
                request = Command(Request.GET_ROUTEINFO_BY_TOPIC, headers.Topic(topic))
                return (yield from self.broker.ask(address, request)).body_as(Route).readable(topic)
        return []

    def _share(
        self, query: AssignmentQuery, mode: ConsumeMode, queues: list[MessageQueue]
    ) -> list[MessageQueue] | None:
        if query.message_model == BROADCASTING or not self.broker.conf.server_load_balancer_enable:
            return queues
        group = self.broker.members.groups.get(query.consumer_group)
        if group is None or query.strategy_name not in KNOWN_STRATEGIES:
            return None
        members = sorted(member.connection.client_id for member in group.members.values())
        if mode.mode == POP:
            return pop_share(query.strategy_name, query.client_id, members, queues, mode.pop_share_queue_num)
        return share(query.strategy_name, query.client_id, members, queues)

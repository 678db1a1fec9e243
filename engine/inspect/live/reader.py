"""What is known of a real cluster, and the requests that find it out. All of them only read.

A broker's tables come whole, in one request each. What needs a request for each topic or consumer is detail,
and is fetched a topic at a time. What a node last said is kept when it stops answering.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import NamedTuple, TypeVar

import msgspec

from engine.client.admin import Admin
from engine.conf.document import reported_settings
from engine.events.external import Contact, ContactChanged
from engine.protocol import bodies, headers
from engine.protocol.codes import ClientError, Request, Response, Version
from engine.protocol.command import Command
from engine.protocol.errors import Malformed, MqError, Refusal, RemotingError
from engine.protocol.names import MASTER_ID
from engine.runtime.driver import Driver
from engine.runtime.tasks import Steps
from engine.snapshot.progress import Failures, GroupProgress
from engine.snapshot.views import Bounds, Expiry

T = TypeVar("T")
LARGE_BODY = 32 << 10
MOST_UNWRITTEN_ASKED = 64
BETWEEN_TRIES = 300
SILENT_FOR = 60.0  # seconds for which a consumer that did not answer is not asked again


class Report(NamedTuple):
    info: bodies.RunningInfo
    at: int


@dataclass
class KnownNode:
    name: str
    address: str
    error: MqError | None = None
    turn: asyncio.Lock = field(default_factory=asyncio.Lock)  # one request at a time


@dataclass
class KnownBroker(KnownNode):
    broker_name: str = ""
    cluster: str = ""
    broker_id: int = MASTER_ID
    conf: dict[str, str] = field(default_factory=dict)
    status: dict[str, str] = field(default_factory=dict)
    topics: dict[str, bodies.TopicConfig] = field(default_factory=dict)
    groups: dict[str, bodies.GroupConfig] = field(default_factory=dict)
    offsets: dict[str, dict[int, int]] = field(default_factory=dict)
    queues: dict[str, dict[int, Bounds]] = field(default_factory=dict)
    rates: dict[str, float] = field(default_factory=dict)
    measured: dict[str, tuple[int, int]] = field(default_factory=dict)  # by topic: when, and the sum of its offsets
    online: dict[str, bodies.Connections] = field(default_factory=dict)  # by group
    pull_rates: dict[str, float] = field(default_factory=dict)  # by topic@group
    progress: dict[str, GroupProgress] = field(default_factory=dict)
    failures: dict[str, Failures] = field(default_factory=dict)
    expiry: Expiry | None = None

    @property
    def log_end(self) -> int:
        text = self.status.get("commitLogMaxOffset", "")
        return int(text) if text.isdecimal() else 0


class ClusterReader:
    def __init__(self, admin: Admin, driver: Driver, pause: float = 0, tries: int = 1) -> None:
        """`pause` is the seconds that follow each request, to go easy on a cluster that has work to do.

        `tries` is how often a request goes unanswered before its node counts as unreachable.
        """
        self.admin = admin
        self.driver = driver
        self.version: Version | None = None  # to judge by, whatever the brokers say
        self.name_servers = [KnownNode(f"ns{n}", address) for n, address in enumerate(admin.name_servers(), 1)]
        self.brokers: dict[str, KnownBroker] = {}  # by name
        self.routes: dict[str, bodies.Route | None] = {}  # only those that were asked for
        self.reports: dict[str, dict[str, Report]] = {}  # by group and client id
        self._silent: dict[str, float] = {}  # by client id, when it did not answer
        self._pause = pause
        self._tries = tries

    async def ask(self, node: KnownNode, code: Request, header: msgspec.Struct | None = None) -> Command:
        was_well = node.error is None
        async with node.turn:
            if was_well and node.error is not None:
                raise node.error  # it failed while this was waiting, and so would this
            try:
                response = await self.driver.finish(self.admin.spawn(self._try(node, code, header)))
            except MqError as error:
                locked_out = code == Request.GET_BROKER_RUNTIME_INFO and error.reason.is_acl
                # A consumer that hangs makes its broker's answer late, which says nothing against the broker.
                if locked_out or not (isinstance(error, Refusal) or code == Request.GET_CONSUMER_RUNNING_INFO):
                    self._note(node, error)
                elif isinstance(error, Refusal) and not error.reason.is_acl:
                    self._note(node, None)
                await asyncio.sleep(self._pause)
                raise
            self._note(node, None)
            await asyncio.sleep(self._pause)
            return response

    def _try(self, node: KnownNode, code: Request, header: msgspec.Struct | None) -> Steps[Command]:
        # A node that is known to be silent gets one try, and so does a consumer behind its broker.
        for _ in range(self._tries - 1 if node.error is None and code != Request.GET_CONSUMER_RUNNING_INFO else 0):
            with suppress(RemotingError):
                return (yield from self.admin.do(node.address, code, header))
            yield self.admin.sleep(BETWEEN_TRIES)
        return (yield from self.admin.do(node.address, code, header))

    async def get(self, node: KnownNode, code: Request, header: msgspec.Struct | None, kind: type[T]) -> T:
        response = await self.ask(node, code, header)
        try:
            if len(response.body_bytes()) > LARGE_BODY:
                return await asyncio.to_thread(response.body_as, kind)
            return response.body_as(kind)
        except Malformed as error:
            raise MqError(ClientError.UNSPECIFIED, f"{node.address} answered {code.name} with: {error}") from None

    def _note(self, node: KnownNode, error: MqError | None) -> None:
        if (error is None) != (node.error is None):
            self.admin.emit(
                ContactChanged(node.name, Contact.LOST if error else Contact.BACK, error.message if error else "")
            )
        node.error = error

    # The whole cluster, in a few requests for each broker

    async def find_brokers(self) -> None:
        """Raises MqError when no name server answers."""
        asks = (self.get(ns, Request.GET_BROKER_CLUSTER_INFO, None, bodies.ClusterInfo) for ns in self.name_servers)
        answers = await asyncio.gather(*asks, return_exceptions=True)
        infos = [answer for answer in answers if isinstance(answer, bodies.ClusterInfo)]
        if not infos and isinstance(answers[0], BaseException):
            raise answers[0]
        for data in (data for info in infos for data in info.broker_addr_table.values()):
            for broker_id, address in data.broker_addrs.items():
                name = data.broker_name + ("" if broker_id == MASTER_ID else f"-s{broker_id if broker_id > 1 else ''}")
                broker = self.brokers.setdefault(name, KnownBroker(name, address))
                broker.address, broker.broker_id = address, broker_id
                broker.broker_name, broker.cluster = data.broker_name, data.cluster

    async def read_broker(self, broker: KnownBroker, *, tables: bool = True) -> None:
        with suppress(MqError):
            with suppress(Refusal):  # a broker that has never stored a message may fail at this one
                broker.status = (await self.get(broker, Request.GET_BROKER_RUNTIME_INFO, None, bodies.Table)).table
            if (tables or not broker.conf) and broker.error is None:
                topics = await self.get(broker, Request.GET_ALL_TOPIC_CONFIG, None, bodies.Topics)
                if topics.topic_config_table != broker.topics:  # the same object lets a snapshot skip its routes
                    before, broker.topics = broker.topics, topics.topic_config_table
                    self.routes = {
                        t: route for t, route in self.routes.items() if before.get(t) == broker.topics.get(t)
                    }
                groups = await self.get(broker, Request.GET_ALL_SUBSCRIPTIONGROUP_CONFIG, None, bodies.Groups)
                broker.groups = groups.subscription_group_table
                offsets = await self.get(broker, Request.GET_ALL_CONSUMER_OFFSET, None, bodies.GroupOffsets)
                # Offsets that were read together with their queues' bounds stay, or the lag would seem to shrink.
                broker.offsets = {
                    key: saved | broker.offsets.get(key, {}) if key.partition("@")[0] in broker.queues else saved
                    for key, saved in offsets.offset_table.items()
                }
                broker.conf = reported_settings((await self.ask(broker, Request.GET_BROKER_CONFIG)).body_bytes())
                broker.queues = {topic: queues for topic, queues in broker.queues.items() if topic in broker.topics}

    # Detail

    def serving(self, topic: str) -> list[KnownBroker]:
        """For each brokerName with the topic, its master, or failing that a slave that answers."""
        chosen: dict[str, KnownBroker] = {}
        for broker in sorted(self.brokers.values(), key=lambda broker: (broker.broker_name, broker.broker_id)):
            if topic in broker.topics and broker.error is None:
                chosen.setdefault(broker.broker_name, broker)
        return list(chosen.values())

    async def read_route(self, topic: str) -> None:
        for server in [server for server in self.name_servers if server.error is None][:1]:
            try:
                code = Request.GET_ROUTEINFO_BY_TOPIC
                self.routes[topic] = await self.get(server, code, headers.Topic(topic), bodies.Route)
            except MqError as error:
                if error.code == Response.TOPIC_NOT_EXIST:
                    self.routes[topic] = None

    async def written(self, broker: KnownBroker, topic: str) -> dict[int, Bounds]:
        stats = await self.get(broker, Request.GET_TOPIC_STATS_INFO, headers.Topic(topic), bodies.TopicStats)
        return {queue.queue_id: Bounds(row.min_offset, row.max_offset) for queue, row in stats.offset_table.items()}

    async def read_queues(self, topic: str) -> None:
        """Its queues' bounds, and how far its groups have got."""

        async def read(broker: KnownBroker) -> None:
            with suppress(MqError, Malformed):
                await self._read_queues(broker, topic)

        await asyncio.gather(*map(read, self.serving(topic)))

    async def _read_queues(self, broker: KnownBroker, topic: str) -> None:
        config, offsets = broker.topics.get(topic) or bodies.TopicConfig(topic, 0, 0), {}
        # Offsets first: taken after the bounds, they could be past them.
        for group in self._stored_groups(broker, topic):
            stats = await self.get(broker, Request.GET_CONSUME_STATS, headers.Group(group, topic), bodies.ConsumeStats)
            offsets[f"{topic}@{group}"] = {q.queue_id: row.consumer_offset for q, row in stats.offset_table.items()}
            broker.pull_rates[f"{topic}@{group}"] = stats.consume_tps
        bounds = await self.written(broker, topic)
        # Those stop at the write queues. Messages may be left beyond them, in the queues that a topic once had.
        known = {queue_id for key in offsets for queue_id in broker.offsets.get(key, ())}
        beyond = sorted((known | {*range(config.read_queue_nums), config.write_queue_nums}) - bounds.keys())
        for queue_id in islice(beyond, MOST_UNWRITTEN_ASKED):
            high = await self._offset(broker, Request.GET_MAX_OFFSET, topic, queue_id)
            low = high and await self._offset(broker, Request.GET_MIN_OFFSET, topic, queue_id)
            bounds[queue_id] = Bounds(max(low, 0), high)
            if high and queue_id == beyond[-1]:
                beyond.append(queue_id + 1)
        broker.offsets = broker.offsets | {key: broker.offsets.get(key, {}) | fresh for key, fresh in offsets.items()}
        self._take_bounds(broker, topic, bounds)

    def _take_bounds(self, broker: KnownBroker, topic: str, bounds: dict[int, Bounds]) -> None:
        broker.queues = broker.queues | {topic: {id_: queue for id_, queue in bounds.items() if queue.max > 0}}
        now, total = self.admin.clock.now, sum(queue.max for queue in bounds.values())
        then, before = broker.measured.get(topic, (now, total))
        broker.rates = broker.rates | {topic: max(total - before, 0) * 1000 / max(now - then, 1)}
        broker.measured[topic] = now, total

    async def _offset(self, broker: KnownBroker, code: Request, topic: str, queue_id: int) -> int:
        return (await self.ask(broker, code, headers.QueueOffset(topic, queue_id))).header_as(headers.Offset).offset

    @staticmethod
    def _stored_groups(broker: KnownBroker, topic: str) -> list[str]:
        return [key.partition("@")[2] for key in broker.offsets if key.startswith(f"{topic}@")]

    async def groups_of(self, topic: str) -> list[str]:
        """With those that were online at the last look, and may have left."""
        groups: dict[str, None] = {}
        for broker in self.serving(topic):
            with suppress(MqError):
                code = Request.QUERY_TOPIC_CONSUME_BY_WHO
                groups |= dict.fromkeys(
                    (await self.get(broker, code, headers.Topic(topic), bodies.GroupList)).group_list
                )
            groups |= {name: None for name, known in broker.online.items() if topic in (known.subscription_table or ())}
        return list(groups)

    def members(self, group: str) -> bodies.Connections | None:
        """As a broker that still answers has them."""
        having = (broker for broker in self.brokers.values() if group in broker.online)
        broker = min(having, key=lambda broker: broker.error is not None, default=None)
        return broker.online[group] if broker else None

    def forget_group(self, group: str) -> None:
        self.reports.pop(group, None)
        for broker in self.brokers.values():
            broker.online.pop(group, None)

    async def read_members(self, group: str, topic: str) -> None:
        """Who is connected, and what each says of itself. The broker passes that question on to them."""
        brokers = {b.name: b for b in self.brokers.values() if group in b.online and b.error is None}
        reach: dict[str, KnownBroker] = {}
        online: dict[str, bodies.Connections | None] = {}
        for broker in (brokers | {broker.name: broker for broker in self.serving(topic)}).values():
            try:
                code = Request.GET_CONSUMER_CONNECTION_LIST
                online[broker.name] = members = await self.get(broker, code, headers.Group(group), bodies.Connections)
                reach |= {connection.client_id: broker for connection in members.connection_set}
            except MqError as error:
                if error.code == Response.CONSUMER_NOT_ONLINE:
                    online[broker.name] = None
        reports = {id_: report for id_, broker in reach.items() if (report := await self._report(broker, group, id_))}
        # All at once, so that no snapshot has the new members with the old queues.
        if online:
            self.reports[group] = reports
        for name, connections in online.items():
            if connections:
                self.brokers[name].online[group] = connections
            else:
                self.brokers[name].online.pop(group, None)

    async def _report(self, broker: KnownBroker, group: str, client_id: str) -> Report | None:
        """Every other request to the broker waits for the answer, so one that timed out is left alone for a while."""
        self._silent = {id_: at for id_, at in self._silent.items() if time.monotonic() - at < SILENT_FOR}
        if client_id in self._silent:
            return None
        header = headers.Group(group, client_id=client_id, jstack_enable=False)
        try:
            info = await self.get(broker, Request.GET_CONSUMER_RUNNING_INFO, header, bodies.RunningInfo)
        except MqError as error:
            if isinstance(error, RemotingError):
                self._silent[client_id] = time.monotonic()
            return None
        return Report(info, self.admin.clock.now)

"""memory.json: what a cluster holds only in memory, and a save or a checkpoint must carry.

A cluster that opens a home with one takes it up once, and removes it. `running` is tied to the revision of the
engine that wrote it. Without it the nodes start anew, and get only their settings, topics and routes back.
"""

from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from engine.broker.broker import Broker
from engine.client.client import CachedRoute
from engine.client.producer import Producer
from engine.cluster.running import RunningCluster, remember_running
from engine.conf.keys import KEYS
from engine.events.topics import TemplateSource
from engine.protocol.bodies import Route, TopicConfig
from engine.protocol.signing import Credentials

if TYPE_CHECKING:
    from engine.cluster.cluster import Cluster

FILE_NAME = "memory.json"
FORMAT = 2
# Goes up whenever the same commands may give another outcome, or the nodes remember other things.
ENGINE_REVISION = 3


class BrokerMemory(Struct):
    in_force: dict[str, str]  # differs from the conf file in the keys that await a restart
    reported: dict[str, str]
    topics: dict[str, TopicConfig]
    template_from: TemplateSource

    def restore(self, broker: Broker) -> None:
        broker.configuration.reported |= {key: value for key, value in self.reported.items() if key in KEYS}
        broker.topics.template_from = self.template_from
        if broker.topics.table != self.topics:
            broker.topics.table = dict(self.topics)
            broker.topics.bump()
            broker.registrar.register()


class RouteMemory(Struct):
    route: Route
    borrowed: bool
    age: int


class Edit(Struct, array_like=True):
    """A file that is not what the cluster runs on. It is written once the cluster is running."""

    name: str
    data: bytes | None  # None: it is missing
    is_noticed: bool


class Memory(Struct, omit_defaults=True):
    format: int = 1
    brokers: dict[str, BrokerMemory] = {}
    routes: dict[str, dict[str, RouteMemory]] = {}  # by producer, then topic
    edits: list[Edit] = []
    login: Credentials | None = None
    engine: int = 1
    running: msgspec.Raw = msgspec.Raw()

    def running_cluster(self) -> RunningCluster | None:
        """Raises ValueError."""
        is_usable = self.running and self.engine == ENGINE_REVISION
        return msgspec.json.decode(self.running, type=RunningCluster) if is_usable else None

    def restore_routes(self, producer: Producer) -> None:
        for topic, cached in self.routes.get(producer.name, {}).items():
            producer.sends_to[topic] = None
            producer.routes[topic] = CachedRoute(
                replace(cached.route, order_topic_conf=None), cached.borrowed, producer.clock.uptime - cached.age
            )
            producer.brokers |= {data.broker_name: data.broker_addrs for data in cached.route.broker_datas}


def memory_of(cluster: "Cluster", *, running: bool = True) -> Memory:
    memory = Memory(FORMAT)
    if running:
        memory.login, memory.engine = cluster.login, ENGINE_REVISION
        memory.running = msgspec.Raw(msgspec.json.encode(remember_running(cluster)))
    for name, host in cluster.hosts.items():
        if broker := host.broker:
            settings, topics = broker.configuration, broker.topics
            memory.brokers[name] = BrokerMemory(
                settings.in_force, settings.reported, topics.table, topics.template_from
            )
    for name, producer in cluster.producers.nodes.items():
        memory.routes[name] = {
            topic: RouteMemory(cached.route, cached.borrowed, cluster.clock.uptime - cached.fetched_at)
            for topic, cached in producer.routes.items()
            if topic in producer.sends_to
        }
    return memory

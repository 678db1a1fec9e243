"""A running cluster, remembered so that it can go on from the same moment. No node starts anew, or hears of it."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from msgspec import Raw, Struct

from engine.broker.broker import Broker
from engine.broker.memory import RunningBroker, remember_broker, restore_broker
from engine.client.memory import (
    ClientMemory,
    ConsumerMemory,
    ProducerMemory,
    remember_client,
    remember_consumer,
    remember_producer,
    restore_client,
    restore_consumer,
    restore_producer,
)
from engine.conf.controller import ControllerConf
from engine.events.nodes import StartFailed
from engine.home.plan import ADMIN, CONTROLLER
from engine.namesrv.memory import NameServerMemory, remember_name_server, restore_name_server
from engine.protocol.bodies import MessageQueue
from engine.protocol.errors import Malformed
from engine.protocol.record import Record
from engine.runtime.loading import on_first_use
from engine.runtime.memory import (
    ChannelMemory,
    ChannelNumbers,
    NodeMemory,
    TimerMemory,
    remember_node,
    remember_timers,
    restore_channels,
    restore_node,
    restore_timers,
    routine_timers,
)
from engine.runtime.node import Node

with on_first_use():
    from engine.controller import memory as controller_memory
    from engine.proxy import memory as proxy_memory

if TYPE_CHECKING:
    from engine.cluster.cluster import Cluster


class RunningCluster(Struct, kw_only=True):
    uptime: int
    skipped: int
    last_event: int
    connections: int
    unpowered: list[str]
    failures: dict[str, StartFailed]
    nodes: dict[str, NodeMemory]
    name_servers: dict[str, NameServerMemory]
    brokers: dict[str, RunningBroker]
    producers: dict[str, ProducerMemory]
    consumers: dict[str, ConsumerMemory]
    admin: ClientMemory
    timers: list[TimerMemory]
    channels: list[ChannelMemory]
    proxies: "dict[str, proxy_memory.ProxyMemory]" = {}
    controller_conf: ControllerConf | None = None
    controllers: dict[str, Raw] = {}


def _nodes(cluster: "Cluster") -> dict[str, Node]:
    return {name: node for name in cluster.names() if (node := cluster.node(name))} | {ADMIN: cluster.admin}


def _brokers(cluster: "Cluster") -> Iterator[tuple[str, Broker]]:
    return ((name, host.broker) for name, host in cluster.hosts.items() if host.broker)


def remember_running(cluster: "Cluster") -> RunningCluster:
    """It shares the nodes' own tables, so it has to be encoded before the cluster goes on."""
    nodes, clock, controllers = _nodes(cluster), cluster.clock, cluster.controllers
    numbers, timers = ChannelNumbers(clock, nodes.values()), routine_timers(clock, nodes.values())
    return RunningCluster(
        uptime=clock.uptime,
        skipped=clock.skipped,
        last_event=cluster.events.last_number,
        connections=cluster.network.connection_count,
        unpowered=sorted(cluster.network.unpowered),
        failures={name: host.failure for name, host in cluster.hosts.items() if host.failure}
        | cluster.proxies.failures
        | ({CONTROLLER: controllers.failure} if controllers.failure else {}),
        nodes={name: remember_node(node, numbers) for name, node in nodes.items()},
        name_servers={name: remember_name_server(node, numbers) for name, node in cluster.name_servers.nodes.items()},
        brokers={name: remember_broker(broker, numbers) for name, broker in _brokers(cluster)},
        producers={name: remember_producer(node) for name, node in cluster.producers.nodes.items()},
        consumers={
            name: remember_consumer(node, [timer for timer in timers if timer.owner is node])
            for name, node in cluster.consumers.nodes.items()
        },
        proxies={name: proxy_memory.remember_proxy(node, numbers) for name, node in cluster.proxies.nodes.items()},
        controller_conf=controllers.conf() if controllers.nodes else None,
        controllers={
            name: controller_memory.remember_controller(node, numbers) for name, node in controllers.nodes.items()
        },
        admin=remember_client(cluster.admin),
        timers=list(remember_timers(timers)),
        channels=numbers.memories,
    )


def restore_running(cluster: "Cluster", memory: RunningCluster) -> None:
    """The nodes have just been made, and none has run. What they were about to do at their start is dropped."""
    nodes, clock, network = _nodes(cluster), cluster.clock, cluster.network
    if nodes.keys() != memory.nodes.keys():
        failures = [f"{name}: {host.failure.message}" for name, host in cluster.hosts.items() if host.failure]
        raise Malformed(next(iter(failures), "other nodes are running than were remembered"))
    clock.ready.clear()
    network.connection_count, network.unpowered = memory.connections, set(memory.unpowered)
    channels, timers = restore_channels(memory.channels, nodes), restore_timers(memory.timers, clock, nodes)
    for name, node in nodes.items():
        restore_node(node, memory.nodes[name], channels)
    for name, failure in memory.failures.items():
        if name in cluster.proxies.plans:
            cluster.proxies.failures[name] = failure
        elif name in cluster.controllers.plans:
            cluster.controllers.failure = failure
        else:
            cluster.hosts[name].failure = failure
    for name, proxy in cluster.proxies.nodes.items():
        proxy_memory.restore_proxy(proxy, memory.proxies[name], channels)
    for name, controller in cluster.controllers.nodes.items():
        controller_memory.restore_controller(controller, memory.controllers[name], channels)
    for name, server in cluster.name_servers.nodes.items():
        restore_name_server(server, memory.name_servers[name], channels)
    for name, broker in _brokers(cluster):
        restore_broker(broker, memory.brokers[name], channels, timers)
    restore_client(cluster.admin, memory.admin)
    # Of two sends that fall due together, the one that was planned first goes first.
    for name, producer in sorted(memory.producers.items(), key=lambda pair: pair[1].last_due):
        restore_producer(cluster.producers.nodes[name], producer)

    def find(queue: MessageQueue, offset: int) -> Record | None:
        hosts = (host for host in cluster.hosts.values() if host.conf().broker_name == queue.broker_name)
        records = (host.store.message(queue.topic, queue.queue_id, offset) for host in hosts if host.store)
        return next(filter(None, records), None)

    for name, consumer in cluster.consumers.nodes.items():
        restore_consumer(consumer, memory.consumers[name], timers, find)
    cluster.events.last_number = max(cluster.events.last_number, memory.last_event)

"""Clients that ask a name server which does not know their brokers."""

from collections.abc import Iterator

from engine.events.nodes import NodeKind
from engine.runtime.network import canonical
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, ConsumerView, NameServerView, ProducerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import SetClient
from playground.doctor.model import Finding, finding, fix
from playground.doctor.rules import rule
from playground.doctor.rules.neighbours import name_servers_of


def asked_by(snapshot: Snapshot, client: ProducerView | ConsumerView) -> NameServerView | None:
    """The name server that a client stays with: the first on its list that takes a connection."""
    servers = {canonical(server.address): server for server in snapshot.name_servers}
    named = client.spec.settings.namesrv_addr if client.spec else ""
    listed = (servers.get(canonical(address)) for address in (named.split(";") if named else servers))
    return next((server for server in listed if server and server.state is not NodeState.STOPPED), None)


def registers_with(broker: BrokerView, server: NameServerView) -> bool:
    return not (named := name_servers_of(broker)) or canonical(server.address) in named


def wrong_name_server(snapshot: Snapshot, client: ProducerView | ConsumerView, topics: set[str]) -> Finding | None:
    """The brokers that count are those with its topics, or all of them while none has one."""
    if client.spec is None or client.spec.proxy or client.state is NodeState.STOPPED:
        return None
    masters = common.masters_up(snapshot) or [broker for broker in snapshot.brokers if broker.is_master]
    asked = asked_by(snapshot, client)
    brokers = [broker for broker in masters if topics & broker.topics.keys()] or masters
    named = client.spec.settings.namesrv_addr
    if asked and any(registers_with(broker, asked) for broker in brokers):
        return None
    if not asked and any(canonical(s.address) in map(canonical, named.split(";")) for s in snapshot.name_servers):
        return None  # its name server is the right one, and is down
    running = [server for server in snapshot.name_servers if server.state is NodeState.RUNNING]
    counts = {server.address: sum(registers_with(broker, server) for broker in brokers) for server in running}
    right = ";".join(address for address, count in counts.items() if count and count == max(counts.values()))
    if not right:
        return None
    kind = NodeKind.PRODUCER if isinstance(client, ProducerView) else NodeKind.CONSUMER
    move = fix(
        "right_name_server", [SetClient(kind, client.name, (f"namesrvAddr={right}",))], node=client.name, at=right
    )
    return finding(
        "wrong_name_server",
        "warning",
        (client.name,),
        snapshot,
        brokers[0],
        [move],
        client=client.name,
        asked=asked.address if asked else named,
        node=brokers[0].name,
        right=right,
    )


@rule
def clients_name_servers(snapshot: Snapshot) -> Iterator[Finding]:
    for producer in snapshot.producers:
        topics = {*producer.routes, producer.spec.topic if producer.spec else ""}
        yield from filter(None, [wrong_name_server(snapshot, producer, topics)])
    is_right: set[object] = set()  # many consumers are set up alike
    for consumer in snapshot.consumers:
        if consumer.spec and consumer.is_up:
            setup = consumer.spec.settings.namesrv_addr, consumer.spec.proxy, *consumer.subscriptions
            if setup not in is_right:
                if found := wrong_name_server(snapshot, consumer, {*consumer.subscriptions}):
                    yield found
                else:
                    is_right.add(setup)

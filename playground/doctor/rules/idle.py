"""Consumers that get nothing because of how the queues are shared out."""

from bisect import bisect_left
from collections.abc import Callable, Iterator
from functools import cache, partial

from engine.events.nodes import NodeKind
from engine.protocol.names import READ
from engine.snapshot import queues
from engine.snapshot.views import BrokerView, ConsumerView, Snapshot
from playground.doctor.fixes import addresses, common, topics
from playground.doctor.fixes.commands import SetClient
from playground.doctor.model import Finding, Fix, finding, fix
from playground.doctor.rules import rule
from playground.doctor.rules.clients import asked_by, wrong_name_server


@rule
def idle_consumers(snapshot: Snapshot) -> Iterator[Finding]:
    more_queues = cache(partial(_more_queues, snapshot))  # all the surplus members of a group have the same fix
    for group in dict.fromkeys(consumer.group for consumer in snapshot.consumers):
        for member in (members := queues.members_of(snapshot, group)):
            for topic in () if member.pops else member.subscriptions:
                if idle := _idleness(snapshot, member, topic, len(members), more_queues):
                    yield idle


def _more_queues(snapshot: Snapshot, topic: str, members: int) -> Fix | None:
    """The least growth of the readable brokers that gives every member a queue which is written to."""
    hosts = common.hosts_of(snapshot, topic)
    serving = [b for b in hosts if b.is_up and b.is_master and b.topics[topic].perm & READ and _may_read(b)]
    if not serving:
        return None
    reads = [broker.topics[topic].read_queue_nums for broker in serving]
    count = bisect_left(range(members), members, lo=1, key=lambda n: sum(max(read, n) for read in reads))
    commands = [
        command
        for broker, read in zip(serving, reads, strict=True)
        for command in topics.grow(snapshot, broker, topic, max(read, count))
    ]
    return fix("more_queues", commands, count=count)


def _may_read(broker: BrokerView) -> bool:
    return bool(int(broker.conf.in_force.get("brokerPermission", READ)) & READ)


def _make_readable(snapshot: Snapshot, hosts: list[BrokerView], topic: str) -> Fix:
    commands = []
    for broker in filter(_may_read, hosts):
        config = broker.topics[topic]
        read = config.read_queue_nums or max(config.write_queue_nums, 1)
        commands += topics.change(snapshot, broker, topic, read_queue_nums=read, perm=config.perm | READ)
    return fix("make_readable", commands, topic=topic)


def _is_draining(snapshot: Snapshot, member: ConsumerView, topic: str) -> bool:
    """Its queues had messages, or will get delayed ones: that is a shrink, which has a finding of its own."""
    return any(
        queue.queue_id in broker.queues.get(topic, {})
        or (broker.store is not None and queue.queue_id in broker.store.waiting.get(topic, {}))
        for queue in member.owned
        if queue.topic == topic and (broker := snapshot.serving.get(queue.broker_name))
    )


def _idleness(
    snapshot: Snapshot, member: ConsumerView, topic: str, members: int, more_queues: Callable[[str, int], Fix | None]
) -> Finding | None:
    hosts = common.hosts_of(snapshot, topic)
    writes = {broker.broker_name: broker.topics[topic].write_queue_nums for broker in hosts}
    for queue in member.owned:
        if queue.topic == topic and queue.queue_id < writes.get(queue.broker_name, queue.queue_id + 1):
            return None
    owned = any(queue.topic == topic for queue in member.owned)
    if wrong_name_server(snapshot, member, {*member.subscriptions}):
        return None
    server = asked_by(snapshot, member)
    route = server.routes.get(topic) if server else None
    readable = sum(data.read_queue_nums for data in route.queue_datas if data.perm & READ) if route else 0
    if member.spec is None and readable and not owned:
        # A client from outside may not say what it owns. Its place among the sorted ids still tells a surplus one.
        ids = sorted(other.client_id for other in queues.members_of(snapshot, member.group))
        if member.broadcasting or ids.index(member.client_id) < readable:
            return None
    fixes: list[Fix | None]
    if not hosts:
        variant, fixes = "no_topic", [topics.create(snapshot, common.masters_up(snapshot), topic)]
    elif route is None:
        variant, fixes = "no_route", [common.revive(NodeKind.BROKER, b.name, b.state) for b in hosts]
    elif owned:
        variant = "unwritten"
        commands = [c for b in hosts for c in topics.grow(snapshot, b, topic, b.topics[topic].read_queue_nums)]
        fixes = [fix("write_every_queue", commands, topic=topic)]
    elif not readable:
        variant, fixes = "unreadable", [_make_readable(snapshot, hosts, topic)]
    elif members > readable and not member.broadcasting:
        variant, fixes = "surplus", [more_queues(topic, members)]
    elif member.spec and member.spec.settings.allocate_message_queue_strategy == "CONSISTENT_HASH":
        variant = "hash"
        everyone = [m.name for m in queues.members_of(snapshot, member.group) if m.spec]
        fixes = [
            fix(
                "average",
                [SetClient(NodeKind.CONSUMER, name, ("allocateMessageQueueStrategy=AVG",)) for name in everyone],
            )
        ]
    elif any(addresses.is_shut_out(member, host) for host in hosts if host.is_up):
        return None  # waiting will not help, and the address has a finding of its own
    else:
        variant, fixes = "waiting", [common.wait("50s")]
    shrinking = variant == "unwritten" and members <= sum(writes.values()) and _is_draining(snapshot, member, topic)
    return finding(
        "idle_consumer",
        "info" if variant in ("waiting", "no_topic") or shrinking else "warning",
        (member.name, member.group, topic),
        snapshot,
        hosts[0] if hosts else None,
        fixes,
        variant=variant,
        passes="rebalance" if variant == "waiting" else "",
        consumer=member.name,
        group=member.group,
        topic=topic,
        members=members,
        queues=readable,
    )

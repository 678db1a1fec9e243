"""Whether what a fix was for has gone. It is judged from a snapshot taken afterwards; nothing is sent to find out."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from engine.conf.acl import PUB, SUB
from engine.events.applications import (
    IgnoreCause,
    RefusalCause,
    RequestIgnored,
    RequestRefused,
    is_about_outside_client,
)
from engine.events.base import BadOutcome, Event
from engine.events.busy import AddressUnreachable, BrokerBusy, DiskStalled, FlushTimedOut, StoredUnanswered
from engine.events.consuming import PullFailed, PullSourceChanged, QueueHeldUp, RetryScheduled
from engine.events.delivery import MessagesMissed, MissCause
from engine.events.listener import ConsumeTimedOut, FlowControlled, ListenerHung
from engine.events.nodes import LinkChanged, MemberExpired, NodeChanged, RouteRemoved, StartFailed
from engine.events.pop import FifoQueueBlocked, MessagesReturned
from engine.events.proxy import ProxyRefused
from engine.events.sending import DecidedLate, MessageDelayed, SendDegraded, SendFailed, SendRetried, TransactionStep
from engine.events.settings import AccessDenied, ConfChanged, Effect
from engine.events.storage import ReplicaState
from engine.events.topics import AutoCreateRefused, TopicAutoCreated
from engine.protocol.bodies import Route
from engine.protocol.messaging import ProxyFault
from engine.protocol.names import INHERIT, MASTER_ID, RETRY_PREFIX, TEMPLATE_TOPIC
from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.access import admits, grants
from engine.snapshot.views import BrokerView, ConsumerView, NameServerView, ProducerView, Snapshot
from playground.doctor.fixes import addresses, busy, common, proxies
from playground.doctor.fixes.blockers import bad_link
from playground.doctor.fixes.commands import Advance, SetConf, UpdateGroup, UpdateTopic
from playground.doctor.fixes.skipped import still_stored
from playground.doctor.headlines import Noticed
from playground.doctor.model import Finding, Fix
from playground.doctor.rules.clients import asked_by, registers_with
from playground.text.words import listed, t


class Symptom(StrEnum):
    """Worst first."""

    REMAINS = auto()
    LATER = auto()
    GONE = auto()
    UNCHECKED = auto()  # the event is past, and left nothing to look at


class Verdict(NamedTuple):
    symptom: Symptom
    detail: str = ""


GONE = Verdict(Symptom.GONE)


def _remains(key: str, /, **values: object) -> Verdict:
    return Verdict(Symptom.REMAINS, t(f"fixes.remains.{key}", **values))


def _later(key: str, /, **values: object) -> Verdict:
    return Verdict(Symptom.LATER, t(f"fixes.later.{key}", **values))


def _worst(verdicts: Iterable[Verdict]) -> Verdict:
    return min(verdicts, key=lambda verdict: list(Symptom).index(verdict.symptom), default=GONE)


def new_trouble(before: Sequence[Finding], after: Sequence[Finding]) -> list[Finding]:
    known = {finding.identity for finding in before if finding.severity != "info"}
    return [finding for finding in after if finding.severity != "info" and finding.identity not in known]


def judge(event: Event, fix: Fix, before: Sequence[Finding], after: Sequence[Finding], snapshot: Snapshot) -> Verdict:
    """`event` is what the fix was offered for. `before` and `after` are the findings on either side of it."""
    offering = [f for f in before if any(offered.commands == fix.commands for offered in f.explanation.fixes)]
    if isinstance(event, Noticed):
        meant = list(filter(event.is_of, before))
    elif isinstance(event, TopicAutoCreated) and any(finding.rule == "partial_topic" for finding in offering):
        meant = offering  # the event has two symptoms, and this fix is not for the queue count
    elif verdicts := list(_of_event(event, snapshot)):
        verdict = _worst(verdicts)
        return _remains("waited") if verdict.symptom is Symptom.LATER and _only_waits(fix) else verdict
    else:
        meant = offering
    if not meant:
        return Verdict(Symptom.UNCHECKED, t("fixes.past"))
    return _worst(verdict for finding in meant for verdict in _of_finding(finding, fix, before, after, snapshot))


def _only_waits(fix: Fix) -> bool:
    return all(isinstance(command, Advance) for command in fix.commands)


def _of_finding(
    finding: Finding, fix: Fix, before: Sequence[Finding], after: Sequence[Finding], snapshot: Snapshot
) -> Iterator[Verdict]:
    same = [other for other in after if other.identity == finding.identity]
    if len(same) >= Counter(other.identity for other in before)[finding.identity]:
        if same[0].passes and not _only_waits(fix):
            yield _later(same[0].passes)
        else:
            yield Verdict(Symptom.REMAINS, same[0].explanation.title)
    for command in fix.commands:
        if not isinstance(command, SetConf | UpdateTopic | UpdateGroup) or not (
            broker := snapshot.broker(command.broker)
        ):
            continue
        if isinstance(command, SetConf):
            yield from _in_force(broker, command.key)
        elif isinstance(command, UpdateTopic):
            topic = command.config.topic_name
            for group in queues.groups_of(snapshot, topic):
                states = queues.queue_states(snapshot, broker, topic, group)
                if queues.members_of(snapshot, group) and any(
                    state.lag and not state.owners and state.in_flight is None and state.mark in ("", "draining")
                    for state in states
                ):
                    yield _later("rebalance")
        else:
            for member in queues.members_of(snapshot, command.config.group_name):
                if any(held.error for queue, held in member.owned.items() if queue.broker_name == broker.broker_name):
                    yield _later("pull")


def _in_force(broker: BrokerView, key: str) -> Iterator[Verdict]:
    match broker.conf.effects.get(key):
        case Effect.RESTART:
            yield _later("restart", node=broker.name, key=key)
        case Effect.SOON:
            yield _later("soon", key=key)
        case Effect.SHADOWED:
            yield _remains("shadowed", key=key)


def _of_event(event: Event, snapshot: Snapshot) -> Iterator[Verdict]:
    """Nothing, for a kind of event that leaves no state to look at."""
    broker = snapshot.broker(getattr(event, "node", ""))
    match event:
        case SendFailed(fault=ProxyFault() as fault):
            yield _worst(_through_proxy(snapshot, event.proxy, event.producer, event.topic, fault))
        case ProxyRefused():
            yield _worst(_through_proxy(snapshot, event.proxy, event.client, event.topic, event.fault))
        case SendFailed() | SendRetried() if producer := snapshot.producer(event.producer):
            yield _worst(_sending(snapshot, producer, event.topic))
        case AutoCreateRefused() if broker:
            yield _takes_topic(broker, event.topic)
        case TopicAutoCreated() if broker and event.topic in broker.topics:
            count, wanted = broker.topics[event.topic].write_queue_nums, int(broker.conf.says("defaultTopicQueueNums"))
            yield GONE if count >= wanted else _remains("queues", topic=event.topic, count=count)
        case DiskStalled() | BrokerBusy() | FlushTimedOut() | StoredUnanswered() if broker:
            producer = snapshot.producer(getattr(event, "client", ""))
            yield _worst(_past_stall(snapshot, broker, producer, producer.routes if producer else ()))
        case AddressUnreachable() if broker:
            client = snapshot.producer(event.client) or snapshot.consumer(event.client)
            yield _worst(_connecting(broker, client))
        case SendDegraded() if stalled := [
            b for b in snapshot.brokers if b.broker_name == event.broker and b.stalled_for
        ]:
            yield _later("stall", node=stalled[0].name, left=stalled[0].stalled_for)
        case SendDegraded(status="FLUSH_DISK_TIMEOUT"):
            yield GONE
        case SendDegraded():
            yield _copying(snapshot, event.broker)
        case PullFailed() if (consumer := snapshot.consumer(event.consumer)) and event.broker in snapshot.serving:
            yield _worst(_pulling(snapshot, consumer, snapshot.serving[event.broker], event.topic))
        case AccessDenied() if broker and (
            client := snapshot.producer(event.client) or snapshot.consumer(event.client)
        ):
            topics = {event.resource.removeprefix("topic:")} if event.resource.startswith("topic:") else set()
            yield _worst(_access(client, broker, topics))
        case AccessDenied() if broker and broker.acl and is_about_outside_client(event) and event.resource:
            needed = {event.resource.removeprefix("topic:").replace("group:", RETRY_PREFIX): event.needed}
            is_refused = not grants(broker.acl, event.access_key, needed)
            yield _remains("refused", node=broker.name, client=event.client) if is_refused else GONE
        case RequestRefused() | RequestIgnored():
            yield from _of_outside_client(event, snapshot, broker)
        case NodeChanged() | StartFailed():
            yield _worst(_running(snapshot, event.node))
        case RouteRemoved() if broker:
            routed = any(s.name == event.namesrv and broker.address in s.expiries for s in snapshot.name_servers)
            yield GONE if routed else _later("registration")
            yield from _reaching(snapshot, event.namesrv, broker.name)
        case LinkChanged():
            link = common.link_between(snapshot, event.one, event.other)
            yield _remains("link", one=event.one, other=event.other) if link.cut or link.delay else GONE
        case ConfChanged() if broker and event.effect is not Effect.IGNORED:
            yield _worst(_in_force(broker, event.key))
        case QueueHeldUp() | RetryScheduled() | MessagesReturned() | FifoQueueBlocked():
            yield _later("retry")
        case ListenerHung() | ConsumeTimedOut() | FlowControlled():
            yield _worst(_listening(snapshot, event.group))
        case MessagesMissed() if event.bad_outcome is BadOutcome.SKIPPED and event.cause is not MissCause.DROPPED:
            left = [one for one, _ in still_stored(snapshot, event.group) if one.queue.topic == event.topic]
            yield _later("pull") if left else GONE
        case MessageDelayed() if broker:
            yield _worst(_in_force(broker, "messageDelayLevel"))
        case MemberExpired() if broker and snapshot.consumer(event.client):
            yield from _running(snapshot, event.client)
            yield from _reaching(snapshot, event.client, broker.name)
            yield _later("rebalance")
        case PullSourceChanged():
            yield _later("pull")
        case DecidedLate() if broker:
            yield _worst(_in_force(broker, "transactionTimeOut"))
        case TransactionStep():
            yield _later("check")


def _through_proxy(snapshot: Snapshot, name: str, client: str, topic: str, fault: ProxyFault) -> Iterator[Verdict]:
    if (proxy := snapshot.proxy(name)) is None or proxies.is_still_refused(snapshot, proxy, topic, fault):
        yield _remains("refused", node=name, client=client)
    elif proxies.is_cached_wrong(snapshot, proxy, topic):
        yield _later("proxy_cache", node=name)
    yield from _reaching(snapshot, client, name)
    if broker := snapshot.serving.get(fault.broker):
        yield from _reaching(snapshot, name, broker.name)
        yield from _past_stall(snapshot, broker, None, ())


def _listening(snapshot: Snapshot, group: str) -> Iterator[Verdict]:
    for member in queues.members_of(snapshot, group):
        if member.hung_threads:
            yield _remains("hung", client=member.name)
        elif any(held.flow_control for held in member.owned.values()):
            yield _later("pull")


def _of_outside_client(
    event: RequestRefused | RequestIgnored, snapshot: Snapshot, broker: BrokerView | None
) -> Iterator[Verdict]:
    """Whether the same request would now be served. For the other causes, a finding tells."""
    refused = _remains("refused", node=event.node, client=event.client)
    match event.cause:
        case RefusalCause.NO_ROUTE | RefusalCause.NO_TRACE_TOPIC | IgnoreCause.NO_TOPIC:
            is_due = any(_will_register(snapshot, server, event.topic) for server in snapshot.name_servers)
            unrouted = _later("registration") if is_due else _remains("no_route", topic=event.topic)
            yield GONE if snapshot.route(event.topic) else unrouted
        case RefusalCause.NO_TOPIC_HERE if broker:
            yield GONE if event.topic in broker.topics else refused
        case RefusalCause.NO_GROUP if broker:
            yield GONE if event.group in broker.groups else refused
        case RefusalCause.SQL_DISABLED if broker:
            yield GONE if broker.conf.is_on("enablePropertyFilter") else refused
        case RefusalCause.TRANSACTIONS_REJECTED if broker:
            yield refused if broker.conf.is_on("rejectTransactionMessage") else GONE
        case RefusalCause.NOT_COPIED if broker:
            yield _copying(snapshot, broker.broker_name)


def _copying(snapshot: Snapshot, broker_name: str) -> Verdict:
    slaves = common.slaves_of(snapshot, broker_name)
    running = [b for b in slaves if b.state is NodeState.RUNNING and b.replica is not ReplicaState.DIVERGED]
    following = any(slave.replica is ReplicaState.FOLLOWING for slave in running)
    return GONE if following else _later("slave") if running else _remains("no_slave", node=broker_name)


def _running(snapshot: Snapshot, name: str) -> Iterator[Verdict]:
    if common.node_states(snapshot).get(name, NodeState.RUNNING) is not NodeState.RUNNING:
        yield _remains("down", node=name)


def _reaching(snapshot: Snapshot, one: str, other: str, timeout: int = busy.USUAL_TIMEOUT) -> Iterator[Verdict]:
    yield from _running(snapshot, other)
    if bad_link(snapshot, one, other, timeout):
        yield _remains("link", one=one, other=other)


def _connecting(broker: BrokerView, client: ProducerView | ConsumerView | None) -> Iterator[Verdict]:
    if addresses.is_shut_out(client, broker):
        yield _remains("address", node=broker.name)


def _past_stall(
    snapshot: Snapshot, broker: BrokerView, producer: ProducerView | None, topics: Collection[str]
) -> Iterator[Verdict]:
    gets_around = producer and topics and all(busy.gets_around(snapshot, broker, producer, topic) for topic in topics)
    if broker.stalled_for and not gets_around:
        yield _later("stall", node=broker.name, left=broker.stalled_for)


def _takes_topic(broker: BrokerView, topic: str) -> Verdict:
    template = broker.topics.get(TEMPLATE_TOPIC)
    creates = template and template.perm & INHERIT and broker.conf.is_on("autoCreateTopicEnable")
    return GONE if creates or topic in broker.topics else _remains("not_created", node=broker.name, topic=topic)


def _access(client: ProducerView | ConsumerView, broker: BrokerView, topics: set[str]) -> Iterator[Verdict]:
    needed = dict.fromkeys(topics, PUB)
    if isinstance(client, ConsumerView):
        needed = dict.fromkeys([*client.subscriptions, RETRY_PREFIX + client.group], SUB)
    if client.spec and broker.acl and not admits(broker.acl, client.spec.settings, needed):
        yield _remains("refused", node=broker.name, client=client.name)


def _sending(snapshot: Snapshot, producer: ProducerView, topic: str) -> Iterator[Verdict]:
    """Follows a send: the name server, the route, and each broker in that route."""
    server, cache = asked_by(snapshot, producer), producer.routes.get(topic)
    cached = cache.route.writable(topic) if cache else []
    routes = server.routes if server else {}
    # When the name server has no route for it, a producer keeps the one that it has.
    kept = cache.route if cache else None
    fresh = (routes.get(topic) or kept or routes.get(TEMPLATE_TOPIC) or Route()).writable(topic)
    if not cached:
        if server is None:
            yield _remains("no_name_server", client=producer.name)
            return
        yield from _reaching(snapshot, producer.name, server.name)
    if not fresh and cache and cache.borrowed and topic not in routes:
        yield _remains("borrowed", client=producer.name, topic=topic)  # tryToFindTopicPublishInfo borrows only once
    elif not fresh:
        is_due = server and _will_register(snapshot, server, topic)
        yield _later("registration") if is_due else _remains("no_route", topic=topic)
    for name in dict.fromkeys(queue.broker_name for queue in fresh):
        if (broker := snapshot.serving.get(name)) is not None:
            yield from _reaching(snapshot, producer.name, broker.name, busy.send_timeout(producer))
            yield from _connecting(broker, producer)
            yield from _past_stall(snapshot, broker, producer, [topic])
            yield from _access(producer, broker, {topic})
            yield _takes_topic(broker, topic)
            if (config := broker.topics.get(topic)) and any(
                queue.broker_name == name and queue.queue_id >= max(config.read_queue_nums, config.write_queue_nums)
                for queue in (*cached, *fresh)
            ):
                yield _later("route")
            if broker.store and broker.store.disk_full:
                yield _remains("disk", node=broker.name)
    for data in cache.route.broker_datas if cache else ():
        master = snapshot.serving.get(data.broker_name)
        if master and master.is_elected and master.is_master and data.broker_addrs.get(MASTER_ID) != master.address:
            yield _later("route")
    dropped = {queue.broker_name for queue in cached} - {queue.broker_name for queue in fresh}
    for broker in filter(None, map(snapshot.serving.get, dropped)):
        if not broker.is_up or _takes_topic(broker, topic) != GONE:
            yield _later("route")


def _will_register(snapshot: Snapshot, server: NameServerView, topic: str) -> bool:
    return any(
        broker.state is NodeState.RUNNING
        and registers_with(broker, server)
        and broker.address not in server.expiries
        and _takes_topic(broker, topic) == GONE
        and not any(_reaching(snapshot, broker.name, server.name))
        for broker in snapshot.serving.values()
    )


def _pulling(snapshot: Snapshot, consumer: ConsumerView, broker: BrokerView, topic: str) -> Iterator[Verdict]:
    yield from _reaching(snapshot, consumer.name, broker.name)
    yield from _connecting(broker, consumer)
    yield from _access(consumer, broker, set())
    group = broker.groups.get(consumer.group)
    allowed = group and group.consume_enable and (group.consume_broadcast_enable or not consumer.broadcasting)
    if not allowed and (group or not broker.conf.is_on("autoCreateSubscriptionGroup")):
        yield _remains("refused", node=broker.name, client=consumer.name)
    if any(h.error for q, h in consumer.owned.items() if (q.topic, q.broker_name) == (topic, broker.broker_name)):
        yield _later("pull")


def verdict_text(fix: Fix, verdict: Verdict, trouble: Sequence[Finding]) -> str:
    """One line. It has a tick only if the symptom is gone and nothing new is wrong."""
    if trouble and verdict.symptom is not Symptom.REMAINS:
        return t("fixes.verdict.new", label=fix.label, titles=listed([f.explanation.title for f in trouble[:2]]))
    if verdict.symptom is Symptom.GONE:
        return t("results.fixed", label=fix.label)
    return t(f"fixes.verdict.{verdict.symptom}", label=fix.label, detail=verdict.detail)

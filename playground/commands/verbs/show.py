"""`show` prints all that is known about one thing."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from engine.protocol.bodies import Route
from engine.protocol.names import DLQ_PREFIX, RETRY_PREFIX
from engine.protocol.pop import retry_topics
from engine.snapshot import queues
from engine.snapshot.pop import InFlight
from engine.snapshot.views import BrokerView
from playground.language import kinds
from playground.language.catalogue import Needs, Param, R, Result, arg, command, opt
from playground.session.session import Session
from playground.text.problems import unknown
from playground.text.tables import outline
from playground.text.words import t


def shows(subject: str, *params: Param) -> Callable[[R], R]:
    return command(f"show {subject}", *params, changes=False, needs=Needs.REQUESTS, in_labs=True, in_goals=True)


def _shown(data: Mapping[str, object]) -> Result:
    return Result(data, outline(data) or t("results.nothing"))


def _route(route: Route | None) -> dict[str, object]:
    datas = route.queue_datas if route else ()
    return {d.broker_name: {"read": d.read_queue_nums, "write": d.write_queue_nums, "perm": d.perm} for d in datas}


def _broker(session: Session, name: str) -> BrokerView:
    snapshot = session.snapshot()
    if (broker := snapshot.broker(name)) is None:
        raise unknown("errors.no_such.broker", name, kinds.BROKER.options(snapshot))
    return broker


@shows("route", arg("name", kinds.TOPIC), opt("--namesrv", kinds.NAME_SERVER))
async def show_route(session: Session, name: str, namesrv: str | None = None) -> Result:
    await session.backend.read_topic(name)
    snapshot = session.snapshot()
    servers = {server.name: server for server in snapshot.name_servers}
    if namesrv is not None and namesrv not in servers:
        raise unknown("errors.no_such.namesrv", namesrv, servers)
    return _shown(_route(servers[namesrv].routes.get(name) if namesrv else snapshot.route(name)))


@shows("conf", arg("name", kinds.BROKER))
async def show_conf(session: Session, name: str) -> Result:
    return _shown(dict(_broker(session, name).conf.in_force))


@shows("broker", arg("name", kinds.BROKER))
async def show_broker(session: Session, name: str) -> Result:
    broker = _broker(session, name)
    data: dict[str, object] = {
        "state": broker.state,
        "address": broker.address,
        "brokerName": broker.broker_name,
        "brokerId": broker.broker_id,
        "role": broker.role,
        "rocketmq": broker.conf.profile.version.value,
        "failure": broker.failure and broker.failure.message,
        "groups": sorted(broker.groups),
        "topics": {
            name: {"read": c.read_queue_nums, "write": c.write_queue_nums, "perm": c.perm}
            for name, c in broker.topics.items()
        },
    }
    if session.snapshot().source == "playground":
        data["stalled"] = broker.stalled_for
    if stall := broker.stall:
        data["stall"] = stall.data()
    if store := broker.store:
        data |= {"minOffset": store.start, "maxOffset": store.end, "flushed": store.flushed, "disk": store.disk_percent}
        data |= {"delayed": store.delayed, "undecided": store.undecided}
        if broker.is_master:
            data["slaves"] = {
                other.name: {"behind": max(store.end - other.store.end, 0), "replica": other.replica}
                for other in session.snapshot().brokers
                if other.broker_name == broker.broker_name and not other.is_master and other.store
            }
    return _shown(data)


@shows("consumer", arg("name", kinds.CONSUMER))
async def show_consumer(session: Session, name: str) -> Result:
    snapshot = session.snapshot()
    if (c := snapshot.consumer(name)) is None:
        raise unknown("errors.no_such.consumer", name, kinds.CONSUMER.options(snapshot))
    owned = [queue.label for queue in sorted(c.owned) if queue.topic in c.subscriptions]
    errors = sorted(
        {holding.error.code for holding in c.owned.values() if holding.error} | ({c.error.code} if c.error else set())
    )
    return _shown(
        {
            "state": c.state,
            "group": c.group,
            "clientId": c.client_id,
            "queues": owned,
            "received": c.received,
            "failed": c.failed,
            "duplicates": c.duplicates,
            "ignored": c.ignored,
            "filtered": c.filtered,
            "threads": c.threads,
            "hungThreads": c.hung_threads,
            "inListener": {
                f"{queue.topic}@{queue.label}#{m.offset}": {
                    "key": m.key,
                    "waited": snapshot.now - m.since,
                    "hung": m.hung,
                }
                for queue, held in c.owned.items()
                for m in held.in_listener
            },
            "errors": errors,
        }
    )


@shows("producer", arg("name", kinds.PRODUCER))
async def show_producer(session: Session, name: str) -> Result:
    snapshot = session.snapshot()
    if (producer := snapshot.producer(name)) is None:
        raise unknown("errors.no_such.producer", name, kinds.PRODUCER.options(snapshot))
    routes = {
        topic: {
            "queues": [queue.label for queue in cached.route.writable(topic)],
            "borrowed": cached.borrowed,
            "age": cached.age,
        }
        for topic, cached in producer.routes.items()
    }
    counts = {"state": producer.state, "sent": producer.sent, "failed": producer.failed}
    return _shown({**counts, "proxy": (producer.spec and producer.spec.proxy) or "none", "routes": routes})


def _by_holder(flights: Iterable[InFlight]) -> dict[str, int]:
    return dict(Counter(flight.holder for flight in flights for _ in flight.offsets))


def _in_flight(flights: tuple[InFlight, ...], now: int) -> dict[str, object]:
    """`visibleIn` is for the first of them."""
    return {"inFlight": _by_holder(flights), "visibleIn": max(flights[0].visible_at - now, 0) if flights else None}


@shows("topic", arg("name", kinds.TOPIC), opt("-g --group", kinds.GROUP))
async def show_topic(session: Session, name: str, group: str | None = None) -> Result:
    await session.backend.read_topic(name)
    snapshot = session.snapshot()
    group = group or next(iter(queues.groups_of(snapshot, name)), None)
    states = list(queues.topic_states(snapshot, name, group))
    rows = {
        s.queue.label: {
            "min": s.min,
            "offset": s.offset,
            "max": s.max,
            "lag": s.lag,
            "owners": list(s.owners),
            "mark": s.mark,
        }
        | ({} if s.in_flight is None else _in_flight(s.in_flight, snapshot.now))
        for s in states
    }
    pop: dict[str, object] = {}
    if views := queues.pop_views(snapshot, name, group):
        again = [flight for view in views for flight in view.in_flight if flight.topic != name]
        pop = {"inFlight": sum(view.held for view in views), "returned": sum(view.returned for view in views)}
        pop["retriesInFlight"] = _by_holder(again)
    return _shown(
        {
            "messages": queues.stored_count(snapshot, name),
            "group": group,
            "lag": sum(s.lag for s in states),
            **pop,
            "queues": rows,
        }
    )


@shows("group", arg("name", kinds.GROUP))
async def show_group(session: Session, name: str) -> Result:
    await session.backend.read_group(name)
    snapshot = session.snapshot()
    lags = {
        topic: queues.lag(snapshot, topic, name)
        for topic in queues.user_topics(snapshot)
        if name in queues.groups_of(snapshot, topic)
    }
    retries = [RETRY_PREFIX + name, *(stored for topic in lags for stored in retry_topics(topic, name))]
    everyone = [consumer for consumer in snapshot.consumers if consumer.group == name]
    return _shown(
        {
            "members": [member.name for member in queues.members_of(snapshot, name)],
            "brokers": [broker.name for broker in snapshot.brokers if name in broker.groups],
            "lag": sum(lags.values()),
            "topics": lags,
            "received": sum(consumer.received or 0 for consumer in everyone),
            "duplicates": sum(consumer.duplicates for consumer in everyone),
            "retries": sum(queues.stored_count(snapshot, topic) for topic in retries),
            "dead": queues.stored_count(snapshot, DLQ_PREFIX + name),
        }
    )


@shows("cluster")
async def show_cluster(session: Session) -> Result:
    s = session.snapshot()
    nodes: dict[str, tuple[Any, ...]] = {
        "namesrv": s.name_servers,
        "controller": s.controllers,
        "broker": s.brokers,
        "proxy": s.proxies,
        "producer": s.producers,
        "consumer": s.consumers,
    }
    return _shown(
        {
            node.name: {"kind": kind, "state": node.state, "address": getattr(node, "address", None)}
            for kind, views in nodes.items()
            for node in views
        }
    )

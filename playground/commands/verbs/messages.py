"""Finding messages, following one, and resending dead letters."""

import base64
from typing import Any

import msgspec

from engine.client.sending import Message
from engine.protocol.bodies import MessageQueue
from engine.protocol.names import DLQ_PREFIX, RETRY_PREFIX, TOOLS_GROUP
from engine.protocol.record import Record
from engine.protocol.trace import traces_in
from engine.snapshot import queues
from engine.snapshot.search import Place, Search
from engine.snapshot.views import BrokerView, Snapshot
from engine.store.index import Query
from playground.commands.journey import body_text, journey, preview_text
from playground.commands.traces import find_message
from playground.language import kinds
from playground.language.catalogue import Kind, Needs, Result, arg, command, opt, switch
from playground.session.lookup import require_group
from playground.session.session import Session
from playground.text.formats import moment
from playground.text.problems import Problem, unknown
from playground.text.tables import table
from playground.text.words import t


def _queue_or_id(text: str) -> object:
    return (kinds.QUEUE if ":" in text else kinds.QUEUE_COUNT).parse(text)


LIMIT = opt("-n --limit", kinds.integer(1, 1_000_000), 20)
FILTERS = (
    opt("-t --topic", kinds.TOPIC),
    opt("-q --queue", Kind("ID|BROKER:ID", _queue_or_id)),
    opt("-b --broker", kinds.BROKER),
    opt("-k --key", Kind("KEY")),
    opt("--tag", Kind("TAG")),
    opt("-i --id", Kind("ID"), name="msg_id"),
    opt("--since", kinds.WHEN),
    opt("--until", kinds.WHEN),
)


def search_for(session: Session, broker: str | None = None, **filters: Any) -> Search:
    clock = session.backend.clock
    if isinstance(filters.get("queue"), tuple):
        broker, filters["queue"] = filters["queue"]
    if broker is not None and (snapshot := session.snapshot()).broker(broker) is None:
        if broker not in snapshot.serving:
            raise unknown("errors.no_such.broker", broker, kinds.BROKER.options(snapshot))
        broker = snapshot.serving[broker].name  # a brokerName, as in a queue's label
    given: dict[str, Any] = {
        name: value.on(clock.now, clock.zone) if isinstance(value, kinds.When) else value
        for name, value in filters.items()
    }
    return Search(Query(**given), broker)


def _message(place: Place, record: Record, *, whole: bool) -> dict[str, object]:
    return {
        "id": record.msg_id,
        "offsetId": record.offset_id,
        "topic": record.topic,
        "broker": place.node,
        "queue": record.queue_id,
        "offset": record.queue_offset,
        "position": place.position,
        "stored": record.store_timestamp,
        "tag": record.tag,
        "keys": record.keys,
        "reconsumeTimes": record.reconsume_times,
        "size": len(record.plain_body()),
        "body": body_text(record, 200),
        **({"bodyBase64": base64.b64encode(record.plain_body()).decode()} if whole else {}),
        "properties": record.properties,
        **({"traces": msgspec.to_builtins(traces)} if (traces := traces_in(record)) else {}),
    }


@command("message find", *FILTERS, LIMIT, switch("--whole"), changes=False, needs=Needs.REQUESTS, in_labs=True)
async def find(session: Session, limit: int, whole: bool = False, **filters: Any) -> Result:
    browser, search = session.backend.browser, search_for(session, **filters)
    total = await browser.count(search)
    found = [(place, record) for place in await browser.next_page(search, limit) if (record := browser.record(place))]
    zone = session.backend.clock.zone
    rows = (
        [
            moment(r.store_timestamp, zone),
            r.topic,
            f"{p.node}:{r.queue_id}",
            r.queue_offset,
            r.msg_id,
            r.tag,
            " ".join(r.keys),
            preview_text(r, 40),
        ]
        for p, r in found
    )
    text = "\n".join(filter(None, [table(rows), t("results.found", shown=len(found), total=total)]))
    return Result({"total": total, "messages": [_message(*pair, whole=whole) for pair in found]}, text)


@command("message trace", arg("wanted", Kind("ID|KEY")), changes=False, needs=Needs.REQUESTS, in_labs=True)
async def trace(session: Session, wanted: str) -> Result:
    browser = session.backend.browser
    if (place := await find_message(browser, wanted)) is None:
        raise Problem(t("errors.no_message", word=wanted))
    steps = await journey(browser, session.snapshot(), session.backend.events, place)
    zone = session.backend.clock.zone
    text = table([moment(step.time, zone) if step.time else "", step.text] for step in steps)
    return Result({"steps": [{"time": step.time, "kind": step.kind, "text": step.text} for step in steps]}, text)


def _require_group_or_dlq(snapshot: Snapshot, group: str) -> None:
    if not any(DLQ_PREFIX + group in broker.topics for broker in snapshot.brokers):  # it outlives a deleted group
        require_group(snapshot, group)


def _only_pops(snapshot: Snapshot, group: str) -> bool:
    """With no member online, what the brokers remember decides."""
    if members := queues.members_of(snapshot, group):
        return all(member.pops for member in members)
    return any(key.partition("@")[2] == group for broker in snapshot.brokers for key in broker.pops)


def _resent_up_to(broker: BrokerView, group: str) -> int:
    return broker.offsets.get(f"{DLQ_PREFIX}{group}@{TOOLS_GROUP}", {}).get(0, 0)


@command("dlq list", arg("group", kinds.GROUP), LIMIT, changes=False, needs=Needs.REQUESTS, in_labs=True)
async def dlq_list(session: Session, group: str, limit: int) -> Result:
    snapshot = session.snapshot()
    _require_group_or_dlq(snapshot, group)
    found = await find(session, limit, topic=DLQ_PREFIX + group)
    resent = sum(
        max(_resent_up_to(broker, group) - broker.queues.get(DLQ_PREFIX + group, {}).get(0, (0, 0))[0], 0)
        for broker in snapshot.serving.values()
    )
    return Result(found.data, f"{found.text}\n{t('results.resent_before', count=resent)}") if resent else found


@command(
    "dlq resend",
    arg("group", kinds.GROUP),
    opt("-i --id", Kind("ID"), name="msg_id"),
    needs=Needs.CLIENTS,
    in_labs=True,
)
async def dlq_resend(session: Session, group: str, msg_id: str | None) -> Result:
    """Through the group's retry topic, so that no other group gets them again.

    A dead letter cannot be deleted. The offset of TOOLS_CONSUMER marks how far they have been resent.
    """
    cluster, topic, resent = session.cluster, DLQ_PREFIX + group, 0
    _require_group_or_dlq(snapshot := session.snapshot(), group)
    if _only_pops(snapshot, group):
        raise Problem(t("pop.no_resend", group=group))
    for broker in snapshot.serving.values():
        done = 0 if msg_id else _resent_up_to(broker, group)
        low, high = broker.queues.get(topic, {}).get(0, (0, 0))
        for offset in range(max(done, low), high):
            entry = session.stores.entry(broker.name, topic, 0, offset)
            record = session.backend.browser.record(Place(broker.name, entry.position)) if entry else None
            if record is not None and msg_id in (None, record.msg_id, record.offset_id):
                properties = {
                    k: v
                    for k, v in record.properties.items()
                    if k not in ("DELAY", "TRAN_MSG", "REAL_TOPIC", "REAL_QID")
                }
                producer = session.backend.producer()
                await cluster.driver.finish(
                    producer.spawn(producer.deliver(Message(RETRY_PREFIX + group, record.plain_body(), properties)))
                )
                resent += 1
                if msg_id:
                    break
                await session.backend.as_admin(
                    cluster.admin.store_offset(TOOLS_GROUP, MessageQueue(topic, broker.broker_name, 0), offset + 1)
                )
    if msg_id and not resent:
        raise Problem(t("errors.no_message", word=msg_id))
    return Result(
        {"resent": resent}, t("results.resent" if resent else "results.none_to_resend", count=resent, group=group)
    )

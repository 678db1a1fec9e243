"""One message's journey, pieced together from its copies in the stores, the groups' offsets and recent traffic."""

from collections.abc import Iterator
from typing import NamedTuple

from engine.broker.filters import filter_for
from engine.conf.keys import parse_delay_levels
from engine.events.consuming import MessageConsumed, OffsetsReset
from engine.events.delivery import MessagesMissed, MissCause
from engine.events.external import ExternalTraffic
from engine.events.sending import MessageSent, TransactionState, TransactionStep
from engine.protocol import names
from engine.protocol.bodies import subscribe
from engine.protocol.errors import Malformed
from engine.protocol.record import COMMIT, TRANSACTION_MASK, Record
from engine.protocol.trace import traces_in
from engine.runtime.event_log import EventLog
from engine.snapshot import queues
from engine.snapshot.search import Browser, Place, Search
from engine.snapshot.views import BrokerView, Snapshot
from engine.store.index import Query
from playground.commands.pop_steps import is_returned, pop_state
from playground.commands.proxy_steps import proxy_steps
from playground.commands.traces import TracedStep, entry_text, traced_steps
from playground.text.words import plain, t

MOST_COPIES = 100


class JourneyStep(NamedTuple):
    time: int | None  # None for how things stand now
    kind: str
    text: str
    place: Place | None = None


class _History(NamedTuple):
    events: EventLog
    reached: set[str]  # the groups that the message is known to have reached
    is_whole: bool  # every delivery to a built-in consumer since it was sent is still on record


def body_text(record: Record, limit: int) -> str:
    return plain(record.plain_body()[: limit * 4].decode("utf-8", "replace")[:limit])


def preview_text(record: Record, limit: int) -> str:
    """Its body, or in words the first entry of a trace record."""
    traces = traces_in(record)
    return entry_text(traces[0])[:limit] if traces else body_text(record, limit)


async def journey(browser: Browser, snapshot: Snapshot, events: EventLog, place: Place) -> list[JourneyStep]:
    if (first := browser.record(place)) is None:
        return []
    places = await browser.next_page(Search(Query(msg_id=first.msg_id), oldest_first=True), MOST_COPIES) or [place]
    copies = [
        (at, record, broker) for at in places if (record := browser.record(at)) and (broker := snapshot.broker(at.node))
    ]
    sent: list[JourneyStep] = []
    reached: set[str] = set()
    consumed: list[tuple[int, float, JourneyStep]] = []
    for entry in events.traffic:
        event = entry.event
        if isinstance(event, MessageSent) and event.msg_id == first.msg_id:
            route = t(f"journey.route.{event.route}")
            text = t(
                f"journey.sent.{event.chosen_by}",
                producer=event.producer,
                queue=event.queue.label,
                route=route,
                choices=event.choices,
                tries=event.tries,
                status=event.status,
            )
            sent.append(JourneyStep(first.born_timestamp if not sent else entry.time, "sent", text))
        elif isinstance(event, MessageConsumed) and event.msg_id == first.msg_id:
            reached.add(event.group)
            text = t(
                f"journey.consumed.{event.outcome}",
                consumer=event.consumer,
                group=event.group,
                attempt=event.reconsume_times + 1,
            )
            consumed.append((entry.time, 2 * event.reconsume_times + 1, JourneyStep(entry.time, event.outcome, text)))
    for entry in events.decisions():
        if isinstance(entry.event, TransactionStep) and (entry.event.msg_id, entry.event.step) == (
            first.msg_id,
            TransactionState.ROLLED_BACK,
        ):
            consumed.append((entry.time, 1, JourneyStep(entry.time, "rolled_back", t("journey.rolled_back"))))
    history = _History(events, reached, bool(sent) and snapshot.source == "playground")
    records = [record for _, record, _ in copies] or [first]
    for traced in await traced_steps(browser, snapshot, first.msg_id):
        reached.add(traced.group)
        time = _in_order(traced, records)
        step = JourneyStep(time, traced.kind, traced.text)
        if traced.kind == "sent":
            sent.append(step)
        else:
            consumed.append((time, 2 * traced.retries + 1 if traced.group else 0.5, step))
    for passed in proxy_steps(events, records[0]):
        reached.add(passed.group)
        step = JourneyStep(passed.time, passed.kind, passed.text)
        if passed.kind == "sent":
            sent.append(step)
        else:
            consumed.append((passed.time, passed.rank, step))
    if not sent:  # traffic is remembered only for a while, and an outside client's clock may be ahead
        time = min(first.born_timestamp, records[0].store_timestamp)
        text = t("journey.sent.forgotten" if snapshot.source == "playground" else "journey.sent.unrecorded")
        sent.append(JourneyStep(time, "sent", text))
    timeline = [*((step.time or 0, -1.0, step) for step in sent), *consumed]
    timeline += [
        (record.store_timestamp, 2 * record.reconsume_times, _stored(at, record, broker))
        for at, record, broker in copies
    ]
    steps = [step for *_, step in sorted(timeline, key=lambda item: item[:2])]
    steps += [
        JourneyStep(first.store_timestamp, "trace", entry_text(entry)) for entry in traces_in(first)[:MOST_COPIES]
    ]
    if "REPLY_TO_CLIENT" in first.properties and snapshot.source == "playground":
        steps += await _replies(browser, records[0])
    for _, record, broker in [copy for copy in copies if copy[2].is_master][-1:] or copies[:1]:
        steps += _replicas(browser, snapshot, broker, record)
    for _, record, broker in copies:
        if not queues.is_system(record.topic, snapshot) and not record.topic.startswith(names.DLQ_PREFIX):
            steps += _groups(snapshot, broker, record, history, [copy for _, copy, on in copies if on is broker])
    if first.has_lost_its_topic:
        steps.append(JourneyStep(None, "dropped", t("journey.lost_its_topic")))
    elif copies and _timer_was_dropped(events, *copies[-1][1:]):
        steps.append(JourneyStep(None, "dropped", t("journey.timer_dropped")))
    return steps


def _timer_wait(record: Record, broker: BrokerView) -> int:
    slot, step = record.properties.get("TIMER_OUT_MS", ""), int(broker.conf.in_force.get("timerPrecisionMs", 1000))
    return max(int(slot) + step - record.store_timestamp, 0) if slot.isdecimal() and len(slot) < 19 else 0


def _timer_was_dropped(events: EventLog, last: Record, broker: BrokerView) -> bool:
    """Its last copy is still in the wheel, and the broker has dropped a timer of its topic since it was due."""
    if last.topic != names.TIMER_TOPIC or "TIMER_DEL_UNIQKEY" in last.properties:
        return False
    due = last.store_timestamp + _timer_wait(last, broker)
    return any(
        isinstance(event := entry.event, MessagesMissed)
        and (event.cause, event.topic) == (MissCause.TIMER_DROPPED, last.properties.get("REAL_TOPIC"))
        and entry.time >= due
        for entry in events.decisions()
    )


def _in_order(step: TracedStep, copies: list[Record]) -> int:
    """A trace's time is only close. A send comes before the first copy, and a failure before the retry that it made."""
    first = copies[0].store_timestamp
    if step.kind == "sent":
        return min(step.time, first)
    own = [
        copy
        for copy in copies
        if {copy.topic, copy.properties.get("REAL_TOPIC")}
        & {names.RETRY_PREFIX + step.group, names.DLQ_PREFIX + step.group}
    ]
    since = max([first, *(copy.store_timestamp for copy in own if copy.reconsume_times == step.retries)])
    later = (copy.store_timestamp for copy in own if copy.reconsume_times > step.retries)
    return max(min([step.time, *later]), since)


async def _replies(browser: Browser, request: Record) -> list[JourneyStep]:
    """Among the first replies that were stored after it: nothing indexes a correlation id."""
    topic, correlation = f"{request.properties.get('CLUSTER')}_REPLY_TOPIC", request.properties.get("CORRELATION_ID")
    search = Search(Query(topic, since=request.store_timestamp), oldest_first=True)
    return [
        JourneyStep(reply.store_timestamp, "replied", t("journey.replied", topic=topic, where=_where(at, reply)), at)
        for at in await browser.next_page(search, MOST_COPIES)
        if (reply := browser.record(at)) and reply.properties.get("CORRELATION_ID") == correlation
    ]


def _where(place: Place, record: Record) -> str:
    return t(
        "journey.where", node=place.node, queue=record.queue_id, offset=record.queue_offset, position=place.position
    )


def _stored(place: Place, record: Record, broker: BrokerView) -> JourneyStep:
    topic, delay = record.topic, 0
    if topic == names.SCHEDULE_TOPIC:
        kind = "retry_waits" if record.properties.get("REAL_TOPIC", "").startswith(names.RETRY_PREFIX) else "delayed"
        levels = parse_delay_levels(broker.conf.in_force.get("messageDelayLevel", "")) or [0]
        delay = levels[min(record.queue_id, len(levels) - 1)]
    elif topic == names.TIMER_TOPIC:
        kind, delay = "recalled" if "TIMER_DEL_UNIQKEY" in record.properties else "timer", _timer_wait(record, broker)
    elif topic == names.HALF_TOPIC:
        kind = "checked" if "TRANSACTION_CHECK_TIMES" in record.properties else "half"
    elif topic == names.GIVEN_UP_TOPIC:
        kind = "given_up"
    elif topic.startswith((names.RETRY_PREFIX, names.DLQ_PREFIX)):
        kind = "retry" if topic.startswith(names.RETRY_PREFIX) else "dead"
    else:
        kind = "committed" if record.sys_flag & TRANSACTION_MASK == COMMIT else "stored"
    text = t(
        "journey.came_back" if is_returned(record, broker) else f"journey.{kind}",
        topic=topic,
        where=_where(place, record),
        group=record.properties.get("REAL_TOPIC", "").removeprefix(names.RETRY_PREFIX),
        level=record.queue_id + 1,
        delay=delay,
        retry=record.reconsume_times,
        checks=record.properties.get("TRANSACTION_CHECK_TIMES", ""),
    )
    return JourneyStep(record.store_timestamp, kind, text, place)


def _replicas(browser: Browser, snapshot: Snapshot, master: BrokerView, record: Record) -> Iterator[JourneyStep]:
    end = record.physical_offset + record.size
    if master.store and master.store.committed is not None and master.store.committed < end:
        yield JourneyStep(None, "not_copied", t("journey.uncommitted"))
    if master.store and master.store.flushed < end:
        key = "journey.unflushed_copy" if master.is_elected else "journey.unflushed"
        yield JourneyStep(None, "unflushed", t(key, node=master.name))
    for slave in snapshot.brokers:
        if slave.broker_name == master.broker_name and slave is not master and slave.store:
            is_there = slave.store.start < end <= slave.store.end
            if is_there and slave.is_elected and snapshot.source == "playground":  # its tail may be another's
                is_there = browser.record(Place(slave.name, record.physical_offset)) == record
            kind = "copied" if is_there else "not_copied"
            yield JourneyStep(None, kind, t(f"journey.{kind}", node=slave.name))


def _filter_against(snapshot: Snapshot, broker: BrokerView, group: str, record: Record) -> str:
    """The group's expression, if that leaves this message out."""
    specs = (c.spec for c in snapshot.consumers if c.group == group and c.spec and record.topic in c.spec.topics)
    own = (subscribe(record.topic, spec.sql or spec.tags, "SQL92" if spec.sql else "TAG") for spec in specs)
    subscription = broker.subscriptions.get(group, {}).get(record.topic) or next(own, None)
    if subscription is None:
        return ""
    try:
        predicate = filter_for(subscription).predicate
    except Malformed:
        return ""
    takes = predicate(record.properties) if predicate else record.tag in (subscription.tags_set or [record.tag])
    return "" if takes else subscription.sub_string


def _how_passed(snapshot: Snapshot, group: str, record: Record, history: _History, expression: str) -> tuple[str, str]:
    """The step's kind and its wording. An offset beyond a message does not say that the group consumed it."""
    if group in history.reached:
        return "passed", "passed"
    if expression:
        return "filtered", "filtered"
    was_reset = any(
        isinstance(event := entry.event, OffsetsReset)
        and (event.group, event.topic) == (group, record.topic)
        and event.skipped
        and entry.time >= record.store_timestamp
        for entry in history.events.decisions()
    )
    is_external = any(c.group == group and c.spec is None for c in snapshot.consumers) or any(
        isinstance(entry.event, ExternalTraffic) and entry.event.group == group for entry in history.events.traffic
    )
    if history.is_whole and not is_external:
        return "skipped", "reset" if was_reset else "skipped"
    return "passed", "maybe_reset" if was_reset else "unknown"


def _groups(
    snapshot: Snapshot, broker: BrokerView, record: Record, history: _History, copies: list[Record]
) -> Iterator[JourneyStep]:
    groups = queues.groups_of(snapshot, record.topic)
    if not groups:
        yield JourneyStep(None, "waiting", t("journey.no_group"))
    for group in groups:
        states = queues.queue_states(snapshot, broker, record.topic, group)
        state = next((state for state in states if state.queue.queue_id == record.queue_id), None)
        if state is None:
            continue  # the topic has been deleted
        if text := pop_state(copies, broker, record.topic, group, snapshot.now):
            yield JourneyStep(None, "waiting", text)
            continue
        expression = _filter_against(snapshot, broker, group, record)
        if (state.offset or 0) > record.queue_offset:
            kind, wording = _how_passed(snapshot, group, record, history, expression)
        else:
            kind = wording = "unreachable" if state.mark in ("unread", "stranded", "blocked") else "waiting"
        ahead = record.queue_offset - max(state.offset or 0, state.min)
        text = t(f"journey.group.{wording}", group=group, ahead=ahead, offset=state.offset, expression=expression)
        yield JourneyStep(None, kind, text)

"""What a broker ignores or refuses of RocketMQ 5, reported as the same events that an outside client would cause."""

from collections.abc import Collection, Iterable, Mapping

from engine.events.applications import IgnoreCause, RefusalCause, RequestIgnored, RequestRefused
from engine.gateway.ignored import number_in
from engine.protocol.codes import Request
from engine.protocol.errors import MqError
from engine.protocol.properties import TIMER_UNITS
from engine.protocol.recall import RecallHandle
from playground.doctor.headlines import headline
from playground.session.session import Session


def _emitted(session: Session, events: Iterable[RequestIgnored]) -> list[str]:
    lines = []
    for event in events:
        session.backend.events.emit(event)
        lines.append(f"⚠ {headline(event)}")
    return lines


def ignored_timers(
    session: Session, producer: str, topic: str, properties: Mapping[str, str], broker_names: Collection[str]
) -> list[str]:
    """A line for each of those brokers that has no timer messages."""
    name = next((name for name in TIMER_UNITS if name in properties), None)
    if name is None or "DELAY" in properties:
        return []
    snapshot, value, unit = session.snapshot(), properties[name], TIMER_UNITS[name]
    span = min(number_in(value) * unit if unit else max(number_in(value) - snapshot.now, 0), 2**62)
    return _emitted(
        session,
        (
            RequestIgnored(broker.name, producer, IgnoreCause.TIMER, topic, name=name, value=value, span=span)
            for broker_name, broker in snapshot.serving.items()
            if broker_name in broker_names and "timers" not in broker.conf.profile.parts
        ),
    )


def ignored_attributes(session: Session, topic: str, attributes: str | None, brokers: Collection[str]) -> list[str]:
    """A line for each of those brokers that has no topic attributes."""
    if not attributes:
        return []
    return _emitted(
        session,
        (
            RequestIgnored(broker.name, "mqadmin", IgnoreCause.TOPIC_ATTRIBUTES, topic, "", "attributes", attributes)
            for broker in session.snapshot().brokers
            if broker.name in brokers and "attributes" not in broker.conf.profile.parts
        ),
    )


def emit_refused_recall(session: Session, producer: str, text: str, error: MqError) -> None:
    handle = RecallHandle.decode(text)
    if broker := session.snapshot().serving.get(handle.broker_name):
        refusal = Request.RECALL_MESSAGE, error.code, error.message, error.reason, handle.topic
        session.backend.events.emit(RequestRefused(broker.name, producer, RefusalCause.OTHER, *refusal))

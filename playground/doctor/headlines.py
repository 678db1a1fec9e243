"""Each event in one line, from locales/events.toml."""

from typing import Any

import msgspec

from engine.events.applications import RequestRefused
from engine.events.base import Event, Level
from engine.events.consuming import DuplicateDelivered, PullFailed, Rebalanced, StartedFrom
from engine.events.controller import (
    ControllerConfChanged,
    ControllerMissed,
    MasterElected,
    MasterNotElected,
    RoleTaken,
    SyncStateChanged,
    SyncStateStuck,
)
from engine.events.delivery import MessagesMissed
from engine.events.failover import AcknowledgedLost, ElectionFailed, LeaderElected, QuorumMissed
from engine.events.nodes import PowerLost
from engine.events.proxy import ProxyConfChanged, ProxyRefused
from engine.events.sending import SendRetried
from engine.events.settings import ConfChanged
from engine.events.storage import SegmentsDeleted
from engine.events.topics import TopicAutoCreated, TopicChanged
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import Response
from engine.protocol.dledger import Code
from engine.protocol.messaging import WRAPPED, FaultCause
from engine.protocol.reasons import Reason
from engine.protocol.unanswered import request_text
from playground.doctor.model import Finding
from playground.text.formats import runs
from playground.text.words import has, language, listed, t

# The field, if an event has one, that chooses among its wordings.
_VARIANT_FIELDS = ("change", "cause", "step", "repair", "fallback", "status", "running", "from_start")
_NODE_LISTS = ("in_sync", "alive", "allowed_by")


class Noticed(Event, frozen=True):
    """A doctor's rule began to fire."""

    rule: str
    about: tuple[str, ...]
    title: str
    serious: bool
    titles: dict[str, str] = msgspec.field(default_factory=dict)  # by language

    def is_of(self, finding: Finding) -> bool:
        return (finding.rule, finding.about) == (self.rule, self.about)

    @property
    def level(self) -> Level:
        return Level.WARNING if self.serious else Level.INFO

    def essence(self) -> object:
        return self.rule, self.about, self.serious


def notice_of(finding: Finding) -> Noticed:
    return Noticed(finding.rule, finding.about, finding.explanation.title, finding.severity != "info")


def queues_text(queues: tuple[MessageQueue, ...]) -> str:
    by_broker: dict[str, list[int]] = {}
    for queue in queues:
        by_broker.setdefault(queue.broker_name, []).append(queue.queue_id)
    return "; ".join(f"{broker} {runs(ids)}" for broker, ids in by_broker.items())


def _members(ids: tuple[str, ...]) -> str:
    return listed([client_id.removeprefix("127.0.0.1@") for client_id in ids])


def _rebalance_words(event: Rebalanced) -> dict[str, str]:
    trigger = (
        "joined"
        if event.joined
        else "left"
        if event.left
        else "route"
        if event.queues != event.queues_before
        else "retry"
    )
    moves = [
        t(f"events.move.{name}", queues=queues_text(moved))
        for name, moved in (("lost", event.lost), ("gained", event.gained))
        if moved
    ]
    return {
        "trigger": t(
            f"events.trigger.{trigger}",
            who=_members(event.joined or event.left),
            before=event.queues_before,
            after=event.queues,
        ),
        "moves": listed(moves) or t("events.move.none"),
        "members": _members(event.members),
    }


def words_of(event: Event) -> dict[str, Any]:
    """An event's fields, ready to stand in a sentence."""
    words: dict[str, Any] = msgspec.structs.asdict(event)
    for name, value in words.items():
        if isinstance(value, MessageQueue):
            words[name] = f"{value.broker_name} q{value.queue_id}"
        elif value and isinstance(value, tuple) and isinstance(value[0], MessageQueue):
            words[name] = queues_text(value)
        elif name in _NODE_LISTS:
            words[name] = listed(value) or t("events.nobody")
        elif name == "message":
            words[name] = value.partition("\n")[0].rstrip(", ").removeprefix("CODE: 17  DESC: ").removeprefix(WRAPPED)
        elif name == "problem" and has(f"app.file_problem.{value}"):
            words[name] = t(f"app.file_problem.{value}")
    match event:
        case Noticed():
            words["title"] = event.titles.get(language(), event.title)
        case Rebalanced():
            words |= _rebalance_words(event) | {"count": len(event.members)}
        case ConfChanged() | ControllerConfChanged():
            words |= {"effect": t(f"app.effect.{event.effect}")}
            words |= {name: t("app.unset") for name in ("old", "new") if words[name] is None}
        case TopicChanged(new=new) if new is not None:
            words |= {"read": new.read_queue_nums, "write": new.write_queue_nums, "perm": new.perm}
        case RequestRefused():
            words["request"] = request_text(event.request)
        case ProxyRefused():
            words["call"] = event.call.method
        case ProxyConfChanged():
            words["effect"] = t(f"app.effect.{event.effect}")
        case LeaderElected() | ElectionFailed():
            votes = sum(ballot.answer is Code.SUCCESS for ballot in event.ballots)
            answered = sum(b.answer is not Code.NO_ANSWER and not b.answer.is_mismatch for b in event.ballots)
            words |= {"votes": votes, "answered": answered, "members": len(event.ballots)}
        case QuorumMissed():
            words |= {"copies": len(event.holders), "holders": listed(event.holders)}
        case AcknowledgedLost():
            words["messages"] = len(event.ids)
        case SyncStateChanged():
            words["who"] = listed(event.left or event.joined)
        case SendRetried():
            words |= {"code": event.attempts[0].code}
    return words


def wording_key(area: str, event: Event) -> str | None:
    base = f"{area}.{type(event).__name__}"
    variants = [str(getattr(event, name)).lower() for name in _VARIANT_FIELDS if hasattr(event, name)]
    match event:
        case TopicChanged():
            variants = ["deleted" if event.new is None else "created" if event.old is None else "updated"]
        case TopicAutoCreated() if event.template != event.conf_says:
            variants = ["stale"]
        case StartedFrom() if event.history:
            variants.insert(0, "replayed")
        case DuplicateDelivered(ignored=True):
            variants.insert(0, "ignored")
        case MessagesMissed(group="") if area == "events":
            variants = ["no_group"]
        case SegmentsDeleted() if event.unconsumed:
            variants.insert(0, "unconsumed")
        case PullFailed(code=Response.SUBSCRIPTION_NOT_EXIST):
            variants = ["forgotten"]
        case ProxyRefused() if event.fault.cause is FaultCause.PROXY_SILENT:
            variants = ["silent"]
        case RequestRefused(reason=Reason.RECALL_OFF) if area != "events":
            return None  # its explainer gives the cause
        case MasterElected(is_unclean=True):
            variants = ["unclean"]
        case MasterNotElected() if event.wanted:
            variants = ["wanted"]
        case RoleTaken():
            variants = ["master" if event.is_master else "replaced" if event.was_master else "slave"]
        case SyncStateStuck():
            variants = ["unanswered" if event.code is None else "refused"]
        case ControllerMissed(has_role=True):
            variants = ["has_role"]
        case AcknowledgedLost() if event.allowed_by:
            variants = ["allowed"]
        case PowerLost(is_copied=True):
            variants = ["copied"]
        case ConfChanged():
            variants = [event.effect]
    return next(
        (key for key in (*(f"{base}.{variant}" for variant in variants), f"{base}.any", base) if has(key)), None
    )


def headline(event: Event) -> str:
    return t(wording_key("events", event) or "events.unworded", **words_of(event))


def event_data(event: Event) -> dict[str, Any]:
    return {**msgspec.to_builtins(event), "text": headline(event)}

"""Why an outside client was refused, or had something ignored.

mqplay cannot change an application, so each explanation ends in advice. A fix is offered where the cluster is at fault.
"""

from engine.conf.acl import PUB, SUB
from engine.conf.keys import parse_delay_levels
from engine.events.applications import (
    BlockCause,
    IgnoreCause,
    OrderlyBlocked,
    RefusalCause,
    RequestIgnored,
    RequestRefused,
    is_about_outside_client,
)
from engine.events.base import Event
from engine.events.busy import BrokerBusy, FlushTimedOut, StoredUnanswered
from engine.events.external import ConnectionDropped
from engine.events.settings import AccessDenied
from engine.protocol.codes import SEND_REQUESTS
from engine.protocol.names import (
    DLQ_PREFIX,
    MAX_TOPIC_LENGTH,
    RETRY_PREFIX,
    TRACE_TOPIC,
    is_legal_name,
    is_system_topic,
)
from engine.snapshot.views import BrokerView
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.explain.timers import explain_timer
from playground.doctor.fixes import common, topics
from playground.doctor.fixes.commands import Advance, EditAcl, SetConf, UpdateGroup
from playground.doctor.headlines import wording_key
from playground.doctor.model import fix
from playground.doctor.rules.brokers import slave_fix
from playground.text.words import listed, t

# The rules whose findings tell the rest, and the fields of the event that such a finding is about.
_RULES = {
    RefusalCause.GROUP_DISABLED: ("consume_disabled", "group", "node"),
    RefusalCause.BROADCAST_DISABLED: ("broadcast_disabled", "group", "node"),
    RefusalCause.NO_HEARTBEAT: ("mixed_subscriptions", "group"),
    RefusalCause.TOPIC_PERMISSION: ("perm_blocks", "topic", "node"),
    RefusalCause.BROKER_PERMISSION: ("broker_perm", "node"),
    RefusalCause.CANNOT_STORE: ("disk_full", "node"),
}
_PERMISSIONS = {PUB: "PUB", SUB: "SUB", PUB | SUB: "PUB|SUB"}


def _advise(event: Event, why: ExplanationBuilder) -> None:
    if key := wording_key("why.advice", event):
        why.because("outside.advice", advice=t(key, **why.words))


@explains(RequestRefused)
def request_refused(event: RequestRefused, why: ExplanationBuilder) -> None:
    match event.cause:
        case cause if cause in _RULES:
            rule, *fields = _RULES[cause]
            why.consult([rule], *(getattr(event, name) for name in fields))
        case _ if event.reason.startswith("timer_") and why.broker:
            explain_timer(why, why.broker.broker_name, event.reason)
        case RefusalCause.NO_ROUTE:
            _no_route(event.topic, why, blames_switch=True)
        case RefusalCause.MISTYPED_TOPIC if event.auto_creates:
            why.because("outside.typo_is_created")
        case RefusalCause.NO_TRACE_TOPIC:
            _no_trace_topic(why)
        case RefusalCause.NO_TOPIC_HERE | RefusalCause.NO_GROUP if why.broker:
            _missing_on_broker(event, why, why.broker)
        case RefusalCause.SQL_DISABLED:
            why.because("sql_disabled")
            off = [broker.name for broker in why.snapshot.brokers if not broker.conf.is_on("enablePropertyFilter")]
            commands = [SetConf(name, "enablePropertyFilter", "true") for name in off]
            why.offer(fix("filter_by_sql", commands, names=listed(off)))
        case RefusalCause.MESSAGE_ILLEGAL if why.broker:
            why.because("send.too_large", limit=int(why.broker.conf.in_force["maxMessageSize"]))
        case RefusalCause.TRANSACTIONS_REJECTED if why.broker and why.broker.conf.is_on("rejectTransactionMessage"):
            why.offer(common.set_conf(why.broker, "rejectTransactionMessage", "false"))
        case RefusalCause.SLAVE_READ_OFF if why.broker:
            why.offer(common.set_conf(why.broker, "slaveReadEnable", "true"))
        case RefusalCause.NOT_COPIED if why.broker:
            why.offer(slave_fix(why.snapshot, why.broker))
    _advise(event, why)


def _no_route(topic: str, why: ExplanationBuilder, *, blames_switch: bool = False) -> None:
    snapshot = why.snapshot
    hosts = common.hosts_of(snapshot, topic)
    if not snapshot.brokers:
        why.because("send.no_broker")
    for broker in hosts or snapshot.serving.values():
        if not broker.is_up:
            why.because_down(broker)
        elif why.consult(["no_name_server"], broker.name):
            continue
        elif hosts and not snapshot.route(topic):
            why.because("outside.not_registered", node=broker.name)
            why.offer(common.heal_to_name_servers(snapshot, broker.name))
        elif blames_switch and not hosts and not broker.conf.is_on("autoCreateTopicEnable"):
            why.because("send.switch_off", broker, node=broker.name)
    if not hosts and _is_creatable(topic):
        why.offer(topics.create(snapshot, common.masters_up(snapshot), topic))


def _no_trace_topic(why: ExplanationBuilder) -> None:
    masters = common.masters_up(why.snapshot)
    if tracing := next((broker for broker in masters if broker.conf.is_on("traceTopicEnable")), None):
        if (name := tracing.conf.in_force["msgTraceTopicName"]) != TRACE_TOPIC:
            why.because("outside.other_trace_topic", tracing, node=tracing.name, name=name)
    elif masters:
        why.because("outside.no_traces", masters[0], node=masters[0].name)
        why.offer(common.set_conf(masters[0], "traceTopicEnable", "true", restart=True))


def _missing_on_broker(event: RequestRefused, why: ExplanationBuilder, broker: BrokerView) -> None:
    if event.cause is RefusalCause.NO_TOPIC_HERE:
        if event.request in SEND_REQUESTS and not broker.conf.is_on("autoCreateTopicEnable"):
            why.because("send.switch_off")
        if _is_creatable(event.topic):
            why.offer(topics.create(why.snapshot, [broker], event.topic))
    elif not why.consult(["missing_group"], event.group, broker.name):
        why.because("outside.no_group_creation")
        if event.group not in broker.groups and is_legal_name(event.group):
            command = UpdateGroup(broker.name, topics.new_group(why.snapshot, event.group))
            why.offer(fix("create_group", [command], group=event.group, node=broker.name))


def _is_creatable(topic: str) -> bool:
    is_own = not topic.startswith((RETRY_PREFIX, DLQ_PREFIX)) and not is_system_topic(topic)
    return is_own and is_legal_name(topic) and len(topic) <= MAX_TOPIC_LENGTH


@explains(RequestIgnored)
def request_ignored(event: RequestIgnored, why: ExplanationBuilder) -> None:
    match event.cause:
        case IgnoreCause.TIMER if why.broker:
            levels = parse_delay_levels(why.broker.conf.in_force.get("messageDelayLevel", "")) or [0]
            nearest = min(levels, key=lambda delay: abs(delay - event.span))
            why.because("outside.nearest_level", level=levels.index(nearest) + 1, delay=nearest)
        case IgnoreCause.NO_TOPIC:
            _no_route(event.topic, why)
        case IgnoreCause.NO_REPLY:
            readers = [c for c in why.snapshot.consumers if c.is_up and event.topic in c.subscriptions]
            outside = [consumer.name for consumer in readers if consumer.spec is None]
            wording = "did_not_reply" if outside else "built_in_never_reply" if readers else "nobody_consumes"
            why.because(f"outside.{wording}", names=listed(outside))
        case IgnoreCause.SETTING:
            wording = "bad_value" if event.similar == event.name else "similar_key" if event.similar else "unknown_key"
            why.because(f"outside.{wording}")
    _advise(event, why)


@explains(OrderlyBlocked)
def orderly_blocked(event: OrderlyBlocked, why: ExplanationBuilder) -> None:
    if event.limit is not None and event.cause is BlockCause.FAILING:
        why.because("held_up.for_ever" if event.limit < 0 else "held_up.limited")
    _advise(event, why)


explains(ConnectionDropped)(_advise)


def advise_outside_client(event: Event, why: ExplanationBuilder) -> None:
    """A broker tells of these for built-in clients too, which have fixes instead."""
    if is_about_outside_client(event):
        _advise(event, why)


for _kind in (AccessDenied, BrokerBusy, FlushTimedOut, StoredUnanswered):
    explains(_kind)(advise_outside_client)


@offers(AccessDenied)
def grant(event: AccessDenied, why: ExplanationBuilder) -> None:
    """Adds to what the account may do with that topic or group."""
    acl = why.broker.acl if why.broker else None
    if not (is_about_outside_client(event) and event.needed and acl and event.access_key in acl.accounts):
        return
    account, (kind, _, name) = acl.accounts[event.access_key], event.resource.partition(":")
    is_group = kind == "group"
    default = account.default_group_perm if is_group else account.default_topic_perm
    held = account.perms.get(RETRY_PREFIX * is_group + name, default) & (PUB | SUB)
    if event.needed & ~held and is_legal_name(name):
        edit = EditAcl("set", (event.access_key, f"--{kind}", f"{name}={_PERMISSIONS[held | event.needed]}"))
        words = {"account": event.access_key, "permission": _PERMISSIONS[event.needed], "resource": event.resource}
        why.offer(fix("grant", [edit, Advance("5s")], **words))

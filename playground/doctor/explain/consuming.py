"""Why queues moved, pulls failed and messages came twice."""

from engine.events.consuming import (
    DeadLettered,
    DuplicateDelivered,
    PullFailed,
    PullSourceChanged,
    QueueHeldUp,
    Rebalanced,
    RetryScheduled,
)
from engine.events.nodes import NodeKind
from engine.events.topics import SubscriptionReplaced
from engine.protocol.codes import ClientError, Response
from engine.protocol.reasons import Reason
from engine.snapshot import queues
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.explain.failover import explain_masterless
from playground.doctor.explain.sending import access_fixes
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import SetClient
from playground.doctor.fixes.listener import stop_failing
from playground.doctor.model import fix

GROUP_RULES = ("missing_group", "consume_disabled", "broadcast_disabled", "mixed_subscriptions")


@explains(Rebalanced)
def rebalanced(event: Rebalanced, why: ExplanationBuilder) -> None:
    if event.strategy != "BROADCASTING":
        why.because("rebalance.notified" if event.joined or event.left else "rebalance.timer")
        position = event.members.index(event.client_id) + 1 if event.client_id in event.members else 0
        why.because("rebalance.inputs", position=position)
    why.because(f"rebalance.{event.strategy}")
    if len(event.members) > min(event.queues, len({*event.members})):
        why.consult(["idle_consumer", "shared_client_id"], event.consumer)


@offers(Rebalanced)
def after_rebalance(event: Rebalanced, why: ExplanationBuilder) -> None:
    why.consult(["idle_consumer", "shared_client_id", "mixed_subscriptions"], event.consumer)


@explains(PullFailed)
def pull_failed(event: PullFailed, why: ExplanationBuilder) -> None:
    broker = why.broker
    if why.consult(GROUP_RULES, event.consumer):
        return
    if event.code in (Response.SUBSCRIPTION_NOT_EXIST, Response.SUBSCRIPTION_NOT_LATEST):
        why.because("pull.awaiting_heartbeat")
        why.offer(common.wait("33s"))
    elif event.code in list(ClientError) and broker is not None:
        why.because("pull.unreachable")
        explain_masterless(why, event.broker)
        why.offer(
            common.revive(NodeKind.BROKER, broker.name, broker.state),
            common.heal(why.snapshot, event.consumer, broker.name),
        )
    elif event.reason is Reason.SLAVE_READ_OFF:
        _slave_read_off(why, event.broker)
    elif event.reason.is_acl:
        why.because("send.acl")
        why.offer(*access_fixes(why, event.consumer, event.reason))
    elif not why.consult(["perm_blocks"], event.topic):
        why.because("pull.stale_route")
        why.offer(common.wait("50s"))
    why.because("pull.again")


def _slave_read_off(why: ExplanationBuilder, broker_name: str) -> None:
    family = [broker for broker in why.snapshot.brokers if broker.broker_name == broker_name]
    slaves = [b for b in family if b.is_up and not b.is_master and not b.conf.is_on("slaveReadEnable")]
    why.because("RequestRefused.slave_read_off", next(iter(slaves), None))
    if not explain_masterless(why, broker_name):
        why.offer(*(common.revive(NodeKind.BROKER, b.name, b.state) for b in family if b.is_master))
    why.offer(*(common.set_conf(slave, "slaveReadEnable", "true") for slave in slaves))


@explains(SubscriptionReplaced)
def subscription_replaced(event: SubscriptionReplaced, why: ExplanationBuilder) -> None:
    why.consult(["mixed_subscriptions"], event.group)


@explains(DuplicateDelivered)
def duplicate(event: DuplicateDelivered, why: ExplanationBuilder) -> None:
    if event.ignored:
        why.because(f"DuplicateDelivered.{event.cause}")
    why.consult(["shared_client_id"], event.consumer)
    names = [m.name for m in queues.members_of(why.snapshot, event.group) if m.spec and not m.spec.idempotent]
    commands = [SetClient(NodeKind.CONSUMER, name, ("--idempotent", "true")) for name in names]
    why.offer(fix("idempotent", commands, group=event.group))


@explains(QueueHeldUp)
def held_up(event: QueueHeldUp, why: ExplanationBuilder) -> None:
    why.because("held_up.for_ever" if event.limit < 0 else "held_up.limited")
    why.offer(stop_failing(why.snapshot, event.group))


@offers(RetryScheduled)
def retry(event: RetryScheduled, why: ExplanationBuilder) -> None:
    why.offer(stop_failing(why.snapshot, event.group))


@explains(DeadLettered)
def dead_letter(event: DeadLettered, why: ExplanationBuilder) -> None:
    config = why.broker.groups.get(event.group) if why.broker else None
    if config and config.retry_max_times != event.limit:
        why.because("dead.overrode", of_group=config.retry_max_times)
    why.consult(["dead_letters"], event.group)


@offers(PullSourceChanged)
def pull_source(event: PullSourceChanged, why: ExplanationBuilder) -> None:
    masters = [b for b in why.snapshot.brokers if b.broker_name == event.broker and b.is_master]
    why.offer(*(common.revive(NodeKind.BROKER, master.name, master.state) for master in masters))
    explain_masterless(why, event.broker)

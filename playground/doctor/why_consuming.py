"""Why queues moved, pulls failed and messages came twice."""

from engine.protocol.codes import ClientError, Response
from engine.runtime import events
from playground import queues
from playground.doctor import remedies
from playground.doctor.model import fix, line
from playground.doctor.why import Inquiry, explains
from playground.doctor.why_sending import access_fixes

GROUP_RULES = ("missing_group", "consume_disabled", "broadcast_disabled", "mixed_subscriptions")


@explains(events.Rebalanced)
def rebalanced(event: events.Rebalanced, inquiry: Inquiry) -> None:
    if event.strategy != "BROADCASTING":
        inquiry.because("rebalance.notified" if event.joined or event.left else "rebalance.timer")
        position = event.members.index(event.client_id) + 1 if event.client_id in event.members else 0
        inquiry.because("rebalance.inputs", position=position)
    inquiry.because(f"rebalance.{event.strategy}")
    inquiry.consult(["idle_consumer", "shared_client_id", "mixed_subscriptions"], event.consumer)


@explains(events.PullFailed)
def pull_failed(event: events.PullFailed, inquiry: Inquiry) -> None:
    broker = inquiry.broker
    if inquiry.consult(GROUP_RULES, event.consumer):
        return
    if event.code in (Response.SUBSCRIPTION_NOT_EXIST, Response.SUBSCRIPTION_NOT_LATEST):
        inquiry.because("pull.awaiting_heartbeat")
        inquiry.offer(remedies.wait("33s"))
    elif event.code in list(ClientError) and broker is not None:
        inquiry.because("pull.unreachable")
        inquiry.offer(
            remedies.revive("broker", broker.name, broker.state),
            remedies.heal(inquiry.snapshot, event.consumer, broker.name),
        )
    elif "AclException" in event.message:
        inquiry.because("send.acl")
        inquiry.offer(*access_fixes(inquiry, event.consumer, event.message))
    elif not inquiry.consult(["perm_blocks"], event.topic):
        inquiry.because("pull.stale_route")
        inquiry.offer(remedies.wait("50s"))
    inquiry.because("pull.again")


@explains(events.SubscriptionReplaced)
def subscription_replaced(event: events.SubscriptionReplaced, inquiry: Inquiry) -> None:
    inquiry.consult(["mixed_subscriptions"], event.group)


@explains(events.StartedFrom)
def started_from(event: events.StartedFrom, inquiry: Inquiry) -> None:
    target = "end" if event.from_start else "start"
    inquiry.offer(
        fix(f"reset_{target}", [line("offset", "reset", event.group, event.topic, "--to", target)], group=event.group)
    )


@explains(events.DuplicateDelivered)
def duplicate(event: events.DuplicateDelivered, inquiry: Inquiry) -> None:
    if event.ignored:
        inquiry.because(f"DuplicateDelivered.{event.cause}")
    inquiry.consult(["shared_client_id"], event.consumer)
    careless = [m.name for m in queues.members_of(inquiry.snapshot, event.group) if m.spec and not m.spec.idempotent]
    inquiry.offer(
        fix(
            "idempotent",
            [line("consumer", "set", name, "--idempotent", "true") for name in careless],
            group=event.group,
        )
    )


@explains(events.QueueHeldUp)
def held_up(event: events.QueueHeldUp, inquiry: Inquiry) -> None:
    inquiry.because("held_up.for_ever" if event.limit < 0 else "held_up.limited")
    _offer_success(event.group, inquiry)


@explains(events.RetryScheduled)
def retry(event: events.RetryScheduled, inquiry: Inquiry) -> None:
    _offer_success(event.group, inquiry)


def _offer_success(group: str, inquiry: Inquiry) -> None:
    failing = [m.name for m in queues.members_of(inquiry.snapshot, group) if m.spec and m.spec.fail_rate]
    inquiry.offer(
        fix("stop_failing", [line("consumer", "set", name, "--fail-rate", 0) for name in failing], group=group)
    )


@explains(events.DeadLettered)
def dead_letter(event: events.DeadLettered, inquiry: Inquiry) -> None:
    inquiry.consult(["dead_letters"], event.group)


@explains(events.PullSourceChanged)
def pull_source(event: events.PullSourceChanged, inquiry: Inquiry) -> None:
    masters = [b for b in inquiry.snapshot.brokers if b.broker_name == event.broker and b.is_master]
    inquiry.offer(*(remedies.revive("broker", master.name, master.state) for master in masters))

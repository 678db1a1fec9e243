"""Why a popped message came back, and what holds up a FIFO queue."""

from msgspec.structs import replace

from engine.events.delivery import DisorderCause, MessageOvertaken
from engine.events.nodes import NodeKind
from engine.events.pop import FifoQueueBlocked, MessagesReturned, ReturnCause
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import UpdateGroup
from playground.doctor.fixes.listener import stop_failing
from playground.doctor.model import fix
from playground.doctor.rules.pop import holder_state


def _explain_holder(name: str, group: str, why: ExplanationBuilder) -> None:
    holder = why.snapshot.consumer(name)
    why.because(f"pop.holder.{(state := holder_state(holder))}")
    if holder and state == "frozen":
        why.offer(common.revive(NodeKind.CONSUMER, name, holder.state))
    elif state == "failing":
        why.offer(stop_failing(why.snapshot, group))


@explains(MessagesReturned)
def returned(event: MessagesReturned, why: ExplanationBuilder) -> None:
    if event.cause is ReturnCause.ASKED:
        why.offer(stop_failing(why.snapshot, event.group))
    else:
        _explain_holder(event.holder, event.group, why)
    if event.cause is not ReturnCause.FIFO and why.broker and not why.broker.conf.is_on("enableRetryTopicV2"):
        why.because("pop.wakes_nobody")


@explains(FifoQueueBlocked)
def blocked(event: FifoQueueBlocked, why: ExplanationBuilder) -> None:
    _explain_holder(event.holder, event.group, why)


@offers(MessageOvertaken)
def make_fifo(event: MessageOvertaken, why: ExplanationBuilder) -> None:
    commands = [
        UpdateGroup(broker.name, replace(config, consume_message_orderly=True))
        for broker in common.masters_up(why.snapshot)
        if (config := broker.groups.get(event.group)) and not config.consume_message_orderly
        if broker.conf.profile.has_group_policies
    ]
    if event.cause is DisorderCause.NOT_FIFO:
        why.offer(fix("pop.fifo", commands, group=event.group))

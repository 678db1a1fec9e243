"""Why a group missed messages, or got them late, twice or out of order.

The event says what came of it. What led to it is often an earlier event, which is named.
"""

from collections.abc import Callable, Iterator

from engine.events.base import Event
from engine.events.consuming import (
    DuplicateCause,
    DuplicateDelivered,
    LockRefused,
    OffsetsReset,
    PullFailed,
    PullSourceChanged,
    Rebalanced,
    StartedFrom,
)
from engine.events.controller import MasterElected
from engine.events.delivery import DisorderCause, MessageOvertaken, MessagesLate, MessagesMissed, MissCause
from engine.events.failover import AcknowledgedLost, LeaderElected, QuorumMissed
from engine.events.listener import ConsumeTimedOut, FlowControlled
from engine.events.nodes import LinkChanged, MemberExpired, NodeChange, NodeChanged, NodeKind, PowerLost, ReplyDropped
from engine.events.pop import MessagesReturned, ReturnCause
from engine.events.sending import SendRetried
from engine.events.storage import SegmentsDeleted, StoreRepaired
from engine.events.topics import TopicAutoCreated, TopicChanged
from engine.runtime.event_log import REPEAT_WINDOW, LogEntry
from engine.snapshot import queues
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.fixes import common, skipped
from playground.doctor.fixes.commands import ResetOffsets, SetClient
from playground.doctor.fixes.listener import stop_failing
from playground.doctor.headlines import words_of
from playground.doctor.model import fix

LAG_RULES = ("group_stuck", "group_slow", "group_offline", "group_failing")
# One fault brings several events, such as a kill and then a rebalance. The first of these that is found is the root.
_LATE_ROOTS = (
    "silent_member",
    "locked",
    "broker_away",
    "link",
    "refused",
    "member_away",
    "slow",
    "new_queue",
    "no_owner",
)
_REPEAT_ROOTS = (
    "reset",
    "came_back",
    "killed",
    "silent_member",
    "new_master",
    "broker_killed",
    "slave",
    "rebalance",
    "timed_out",
    "no_quorum",
    "answer_lost",
)


def _triggers(entries: list[LogEntry], wording: Callable[[Event], str | None]) -> Iterator[tuple[LogEntry, str]]:
    """Newest first."""
    return ((entry, key) for entry in entries if (key := wording(entry.event)))


@explains(MessagesLate)
def late(event: MessagesLate, why: ExplanationBuilder) -> None:
    def wording(earlier: Event) -> str | None:
        is_ours = getattr(earlier, "group", None) == event.group
        match earlier:
            case MemberExpired() if is_ours:
                return "silent_member"
            case LockRefused() if is_ours:
                return "locked"
            case NodeChanged(change=NodeChange.STARTED | NodeChange.THAWED) if earlier.node == event.node:
                return "broker_away"
            case NodeChanged(change=NodeChange.STARTED | NodeChange.THAWED) if earlier.node == event.consumer:
                return "member_away"
            case LinkChanged() if event.consumer in (earlier.one, earlier.other):
                return "link"
            case PullFailed() if is_ours and earlier.topic == event.topic:
                return "refused"
            case FlowControlled() if is_ours and earlier.topic == event.topic:
                return "slow"
            case Rebalanced() if is_ours and earlier.topic == event.topic and earlier.gained:
                return "new_queue" if event.first_pull else "no_owner"
        return None

    if event.in_client:
        return why.because("late.in_client")
    why.because("late.on_broker")
    if found := list(_triggers(why.earlier(event.waited), wording)):
        entry, key = min(found, key=lambda pair: _LATE_ROOTS.index(pair[1]))
        why.because_of(entry, f"late.{key}")
    else:
        why.because("late.slow")


@offers(MessagesLate)
def after_late(event: MessagesLate, why: ExplanationBuilder) -> None:
    why.consult(LAG_RULES, event.group)


@explains(DuplicateDelivered)
def repeated(event: DuplicateDelivered, why: ExplanationBuilder) -> None:
    members = {consumer.name for consumer in why.snapshot.consumers if consumer.group == event.group}

    def read_twice(earlier: Event) -> str | None:
        is_ours = getattr(earlier, "group", None) == event.group
        match earlier:
            case OffsetsReset() if is_ours and earlier.replayed:
                return "reset"
            case NodeChanged(change=NodeChange.KILLED) if earlier.node in members:
                return "killed"
            case MemberExpired() if is_ours:
                return "silent_member"
            case LeaderElected() | MasterElected() if earlier.previous:
                return "new_master"
            case PowerLost() | NodeChanged(kind=NodeKind.BROKER, change=NodeChange.KILLED):
                return "broker_killed"
            case PullSourceChanged() if earlier.consumer in members:
                return "slave"
            case MessagesReturned(cause=ReturnCause.FIFO) if is_ours:
                return "came_back"
            case Rebalanced() if is_ours and earlier.topic == event.topic:
                return "rebalance"
        return None

    def stored_twice(earlier: Event) -> str | None:
        match earlier:
            case ConsumeTimedOut() if earlier.group == event.group:
                return "timed_out"
            case QuorumMissed():
                return "no_quorum"
            case MessagesReturned(cause=ReturnCause.RAN_OUT) if earlier.group == event.group:
                return "came_back"
            case ReplyDropped():
                return "answer_lost"
            case SendRetried() if earlier.topic == event.topic:
                return "answer_lost"
        return None

    if why.findings(["shared_client_id"], event.consumer):
        return
    if found := list(
        _triggers(why.earlier(), read_twice if event.cause is DuplicateCause.READ_TWICE else stored_twice)
    ):
        close = [pair for pair in found if found[0][0].time - pair[0].time <= REPEAT_WINDOW]
        entry, key = min(close, key=lambda pair: _REPEAT_ROOTS.index(pair[1]))
        why.because_of(entry, f"repeated.{key}")


@explains(MessagesMissed)
def missed(event: MessagesMissed, why: ExplanationBuilder) -> None:
    member = why.snapshot.consumer(event.consumer)
    if event.cause is MissCause.START:
        why.because("missed.broadcast_start" if member and member.broadcasting else "missed.no_offset")
    elif event.cause is MissCause.MIXED:
        why.consult(["mixed_subscriptions"], event.group)
    elif event.cause is MissCause.EXPIRED:
        for earlier in why.earlier():
            if isinstance(deletion := earlier.event, SegmentsDeleted) and deletion.node == event.node:
                return why.because_of(earlier, f"deletion.{deletion.cause}", **words_of(deletion))
    elif event.cause is MissCause.TIMER_DROPPED:
        why.because("missed.too_large" if event.setting else "missed.unstorable")
    elif event.cause in (MissCause.CUT_OFF, MissCause.OFFSET_AHEAD):
        for earlier in why.earlier():
            match cut := earlier.event:
                case AcknowledgedLost() if (cut.node, cut.topic) == (event.node, event.topic):
                    return why.because_of(earlier, "lost.to_consumers")
                case PowerLost(is_copied=False) if cut.node == event.node:
                    return why.because_of(earlier, f"flush.{cut.flush_disk_type}", size=cut.size)
                case TopicChanged(new=None) if (cut.node, cut.topic) == (event.node, event.topic):
                    return why.because_of(earlier, "TopicChanged.deleted")
                case StoreRepaired() | NodeChanged(change=NodeChange.WIPED) if cut.node == event.node:
                    return why.because_of(earlier, "missed.store_shorter")


@offers(MessagesMissed)
def after_missed(event: MessagesMissed, why: ExplanationBuilder) -> None:
    if event.cause is MissCause.DROPPED:
        why.offer(stop_failing(why.snapshot, event.group))
    elif event.cause is MissCause.EXPIRED:
        why.consult(["expiring_unconsumed", *LAG_RULES], event.group)
    elif event.cause is MissCause.CUT_OFF:
        if why.broker and not why.broker.is_elected and why.broker.conf.says("flushDiskType") != "SYNC_FLUSH":
            why.offer(common.set_conf(why.broker, "flushDiskType", "SYNC_FLUSH", restart=True))
    elif event.cause is not MissCause.TIMER_DROPPED and not why.consult(["mixed_subscriptions"], event.group):
        why.offer(skipped.go_back(why.snapshot, event.group))


@explains(StartedFrom)
def started_from(event: StartedFrom, why: ExplanationBuilder) -> None:
    if event.from_start and event.asked == "CONSUME_FROM_FIRST_OFFSET":
        why.because("started.as_asked")
    elif event.from_start:
        why.because("started.young", asked=event.asked or "CONSUME_FROM_LAST_OFFSET")
    else:
        why.because("started.old", asked=event.asked or "CONSUME_FROM_LAST_OFFSET")


@offers(StartedFrom)
def after_start(event: StartedFrom, why: ExplanationBuilder) -> None:
    target = "end" if event.from_start else "start"
    why.offer(fix(f"reset_{target}", [ResetOffsets(event.group, event.topic, target)], group=event.group))


@explains(MessageOvertaken)
def overtaken(event: MessageOvertaken, why: ExplanationBuilder) -> None:
    if event.cause is DisorderCause.KEY_MOVED:
        for earlier in why.earlier():
            if isinstance(change := earlier.event, TopicChanged | TopicAutoCreated) and change.topic == event.topic:
                return why.because_of(earlier, "disorder.resized")
    elif event.cause is DisorderCause.SAME_QUEUE:
        member = why.snapshot.consumer(event.consumer)
        why.because("disorder.reordered" if member and member.spec and member.spec.orderly else "disorder.concurrent")


@offers(MessageOvertaken)
def after_overtaken(event: MessageOvertaken, why: ExplanationBuilder) -> None:
    if event.cause in (DisorderCause.RETRIED, DisorderCause.SAME_QUEUE):
        members = [m for m in queues.members_of(why.snapshot, event.group) if m.spec and not (m.spec.orderly or m.pops)]
        commands = [SetClient(NodeKind.CONSUMER, member.name, ("--orderly", "true")) for member in members]
        why.offer(fix("orderly", commands, group=event.group))

"""Telling a queue that is stuck from one that only waits its turn.

An offset that stands still proves little: a slow listener works through one queue's batch while the others wait.
So the owner is asked what it does (ConsumerRunningInfo), and the offset alone decides only when it does not say.
"""

from collections.abc import Iterator, Sequence
from enum import StrEnum, auto
from typing import NamedTuple

from engine.client.settings import DEFAULT_THREADS, ConsumerSpec
from engine.protocol.bodies import MessageQueue
from engine.runtime.process import NodeState
from engine.snapshot.progress import ListenerView, Oldest
from engine.snapshot.views import ConsumerView, Holding

LATE = 60_000  # as ConsumerRunningInfo.analyzeProcessQueue has it, and longer than any rebalance takes
STILL = 5000  # a consumer saves its offsets this often


class Unread(NamedTuple):
    """What a group has yet to consume of one queue."""

    queue: MessageQueue
    lag: int
    oldest: Oldest | None
    is_readable: bool
    has_lost: bool  # its offset is before the first message that is still kept


class StallCause(StrEnum):
    FROZEN = auto()  # the whole process stands still
    REFUSED = auto()  # its pulls fail
    UNOWNED = auto()
    UNLOCKED = auto()  # an orderly consumer cannot get the broker's lock
    RETRYING = auto()  # an orderly listener fails one message again and again
    PINNED = auto()  # one message hangs, and the rest goes on
    HUNG = auto()  # the listener finishes nothing
    UNKNOWN = auto()


class Stall(NamedTuple):
    cause: StallCause
    queue: MessageQueue
    lag: int
    oldest: Oldest
    member: ConsumerView | None = None


def stalls_among(unread: Sequence[Unread], members: Sequence[ConsumerView]) -> Iterator[Stall]:
    if any(member.pops for member in members):
        return  # no queue has an owner
    late = [(each.queue, each.lag, each.oldest) for each in unread if each.oldest and each.oldest.age >= LATE]
    owners = {queue: _owners(queue, members) for queue, _, _ in late}
    moving = {owner.name for queue, _, oldest in late if not oldest.is_still for owner in owners[queue]}
    unowned_move = any(not oldest.is_still for queue, _, oldest in late if not owners[queue])
    everyone_says = all(member.spec or member.listener for member in members)
    for queue, lag, oldest in late:
        for member in (member for member in owners[queue] if (member.owned[queue].offset or 0) <= oldest.offset):
            if member.state is NodeState.FROZEN:
                cause: StallCause | None = StallCause.FROZEN
            elif member.spec:
                cause = _of_built_in(member, member.spec, member.owned[queue], oldest)
            else:
                cause = _of_real(member, queue, oldest, is_moving=member.name in moving)
            if cause:
                yield Stall(cause, queue, lag, oldest, member)
                break
        if members and not owners[queue] and oldest.is_still and (everyone_says or not unowned_move):
            yield Stall(StallCause.UNOWNED if everyone_says else StallCause.UNKNOWN, queue, lag, oldest)


def _owners(queue: MessageQueue, members: Sequence[ConsumerView]) -> list[ConsumerView]:
    """A frozen one counts until another has taken over."""
    owners = [member for member in members if queue in member.owned]
    return [member for member in owners if member.state is not NodeState.FROZEN or member.broadcasting] or owners


def _of_built_in(member: ConsumerView, spec: ConsumerSpec, held: Holding, oldest: Oldest) -> StallCause | None:
    if held.cached and member.is_hung:
        return StallCause.HUNG
    if held.hung:
        return StallCause.HUNG if spec.orderly else StallCause.PINNED
    if held.error and (not held.cached or oldest.is_still):
        return StallCause.REFUSED
    if spec.orderly and held.tries > 2:
        lasted = max(oldest.unmoved, held.tries * spec.settings.suspend_current_queue_time_millis)
        return StallCause.RETRYING if lasted >= LATE else None
    if spec.orderly and held.cached and not held.in_listener and not held.tries and oldest.is_still:
        return StallCause.HUNG if member.hung_threads else StallCause.UNLOCKED
    # An offset does not move past messages that the broker sends and the client filters out.
    return StallCause.UNKNOWN if member.filtered and not held.cached and oldest.is_still else None


def _of_real(member: ConsumerView, queue: MessageQueue, oldest: Oldest, *, is_moving: bool) -> StallCause | None:
    """`is_moving` is whether any of its queues that are late has moved."""
    held, listener = member.owned[queue], member.listener
    if listener and held.cached and queue in listener.idle:
        return (_in_order if listener.orderly else _concurrently)(member, listener, queue, oldest)
    if not oldest.is_still:
        return None
    if held.error:
        return StallCause.REFUSED
    has_nothing = listener and listener.idle.get(queue, 0) >= LATE
    return StallCause.UNKNOWN if has_nothing or not is_moving else None


def _too_long(listener: ListenerView, topic: str, at_least: int = 0) -> float:
    """For a listener that is slow with every message, more."""
    return max(at_least, 3 * listener.takes.get(topic, 0))


def _stays_at(held: Holding, listener: ListenerView, topic: str, oldest: Oldest) -> bool:
    """Not if it has moved on since it saved its offset."""
    long = _too_long(listener, topic, STILL if oldest.is_still else 2 * STILL)
    return oldest.unmoved >= long and held.cached_min == oldest.offset


def _in_order(member: ConsumerView, listener: ListenerView, queue: MessageQueue, oldest: Oldest) -> StallCause | None:
    idle = listener.idle[queue]
    if queue in listener.working_on and idle >= _too_long(listener, queue.topic, LATE):
        return StallCause.HUNG
    if not _stays_at(member.owned[queue], listener, queue.topic, oldest):
        return None
    if queue not in listener.locked and not member.broadcasting:
        return StallCause.UNLOCKED
    return StallCause.RETRYING if idle < LATE and listener.failing.get(queue.topic) else None


def _concurrently(
    member: ConsumerView, listener: ListenerView, queue: MessageQueue, oldest: Oldest
) -> StallCause | None:
    """The pool takes messages in the order in which they came. So if a later one is done, the first was begun."""
    held, threads = member.owned[queue], listener.threads or DEFAULT_THREADS
    idle, long = listener.idle[queue], _too_long(listener, queue.topic, LATE)
    has_free_threads = sum(each.cached or 0 for each in member.owned.values()) < threads
    if not has_free_threads and min(listener.idle.values()) >= long:
        return StallCause.HUNG
    if has_free_threads and idle >= long:
        return StallCause.PINNED
    if not _stays_at(held, listener, queue.topic, oldest):
        return None
    is_filtered = member.subscriptions.get(queue.topic, "*").strip() not in ("*", "")
    finished = 0 if is_filtered else (held.cached_max or 0) - oldest.offset + 1 - (held.cached or 0)
    was_begun = finished > 0 or idle < oldest.unmoved - STILL
    has_lasted = max(oldest.unmoved, idle) >= long or finished >= 10 * threads
    return StallCause.PINNED if has_free_threads or (was_begun and has_lasted) else None

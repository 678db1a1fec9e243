"""What a real client's ConsumerRunningInfo says, in the snapshot's terms. Clients in other languages leave much out."""

import math
from collections.abc import Mapping

from engine.protocol.bodies import ConsumeStatus, MessageQueue, QueueInfo, RunningInfo
from engine.snapshot.progress import ListenerView
from engine.snapshot.views import Holding


def _number(info: RunningInfo, key: str) -> int | None:
    text = str(info.properties.get(key, ""))
    return int(text) if text.isdecimal() and len(text) < 19 else None


def _clock_of(info: RunningInfo) -> int:
    """The latest time that it mentions. A client notes a pull at least every 20 s, so its clock is hardly further."""
    return max((max(q.last_pull_timestamp, q.last_consume_timestamp) for q in info.mq_table.values()), default=0)


def _sane(rate: float) -> float:
    return min(rate, 1e9) if math.isfinite(rate) and rate > 0 else 0.0


def with_rates(listener: ListenerView, statuses: Mapping[str, ConsumeStatus]) -> ListenerView:
    return listener._replace(
        succeeding={topic: _sane(status.consume_OKTPS) for topic, status in statuses.items()},
        failing={topic: _sane(status.consume_failed_TPS) for topic, status in statuses.items()},
        takes={topic: _sane(status.consume_RT) for topic, status in statuses.items()},
    )


def is_orderly(info: RunningInfo) -> bool:
    return str(info.properties.get("PROP_CONSUMEORDERLY")).lower() == "true"


def listener_of(info: RunningInfo) -> ListenerView | None:
    """None for a pull consumer, which has no listener and does not list its queues."""
    if info.properties.get("PROP_CONSUME_TYPE", "CONSUME_PASSIVELY") != "CONSUME_PASSIVELY":
        return None
    minutes, now = _number(info, "consumeTimeout"), _clock_of(info)
    listener = ListenerView(
        is_orderly(info),
        _number(info, "PROP_THREADPOOL_CORE_SIZE"),
        minutes and minutes * 60_000,
        _number(info, "consumeConcurrentlyMaxSpan"),
        idle={
            q: now - held.last_consume_timestamp for q, held in info.owned.items() if held.last_consume_timestamp > 0
        },
        locked=frozenset(queue for queue, held in info.owned.items() if held.locked),
        working_on=frozenset(queue for queue, held in info.owned.items() if held.transaction_msg_count),
    )
    return with_rates(listener, info.status_table)


def holdings_of(info: RunningInfo, now: int, *, broadcasting: bool) -> dict[MessageQueue, Holding]:
    """`now` is when the answer came. Unless it broadcasts, the offsets that count are those on the broker."""
    ahead = now - _clock_of(info)
    return {queue: _holding(held, ahead, broadcasting) for queue, held in sorted(info.owned.items())}


def held_range(info: QueueInfo) -> tuple[int, int] | None:
    """The lowest and highest offsets that it has pulled and not finished."""
    waiting = [info.cached_msg_min_offset, info.cached_msg_max_offset] * (info.cached_msg_count > 0)
    in_listener = [info.transaction_msg_min_offset, info.transaction_msg_max_offset] * (info.transaction_msg_count > 0)
    return (min(offsets), max(offsets)) if (offsets := waiting + in_listener) else None


def _holding(held: QueueInfo, ahead: int, broadcasting: bool) -> Holding:
    low, high = held_range(held) or (None, None)
    return Holding(
        held.commit_offset if broadcasting and held.commit_offset >= 0 else None,
        cached=max(held.cached_msg_count + held.transaction_msg_count, 0),
        cached_min=low,
        cached_max=high,
        consumed_at=held.last_consume_timestamp + ahead if held.last_consume_timestamp > 0 else None,
    )

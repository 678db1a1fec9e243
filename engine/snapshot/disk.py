"""A broker whose disk has stalled, and what waits for it."""

from typing import NamedTuple

from msgspec import Struct

from engine.events.busy import PoolKind


class PoolView(NamedTuple):
    kind: PoolKind
    threads: int
    stuck: int  # threads that wait for the disk
    queued: int


class StallView(Struct, frozen=True):
    """Also of a stall that has just ended. `left` is then 0, as it always is for a real broker."""

    span: int  # from its start to its end
    left: int
    lock_time: int = 0
    is_rejecting: bool = False  # the lock has been held for longer than osPageCacheBusyTimeOutMills
    blocks_appends: bool = False
    pools: tuple[PoolView, ...] = ()
    unflushed: int = 0  # stored sends whose answer waits for a flush
    refused: int = 0
    longest_queue: int = 0

    def data(self) -> dict[str, object]:
        return {
            "lockTime": self.lock_time,
            "pools": {p.kind.value: {"threads": p.threads, "stuck": p.stuck, "queued": p.queued} for p in self.pools},
            "unflushed": self.unflushed,
            "refused": self.refused,
            "longestQueue": self.longest_queue,
        }

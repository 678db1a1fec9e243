"""A jump of the clock waits for outside clients, which live in wall time.

Otherwise `advance 5h` would be over before a consumer had failed its second delivery, and a transaction would
be given up before its producer had answered the first check. So the clock stands still for a moment when a
retry falls due or a check is sent, until the client has answered. A consumer that succeeds gives no answer.
"""

import asyncio
import time
from collections.abc import Iterable
from contextlib import suppress

from engine.broker.broker import Broker
from engine.cluster.cluster import Cluster
from engine.events.base import Event
from engine.events.consuming import RetryScheduled
from engine.events.sending import TransactionState, TransactionStep
from engine.protocol.names import RETRY_PREFIX
from engine.runtime.network import Channel
from engine.runtime.node import Node
from engine.runtime.tcp import TcpChannel

SHORTEST_JUMP = 1000
ANSWER_SECONDS = 1.5
FIRST_PULL_SECONDS = 25  # a new group finds its retry topic only at its next rebalance
BUDGET_SECONDS, REFILL = 40.0, 0.2


class JumpWaiter:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self._owed = 0
        self._answered = asyncio.Event()
        self._budget, self._refilled = BUDGET_SECONDS, time.monotonic()
        cluster.events.listeners.append(self._on_event)

    def close(self) -> None:
        with suppress(ValueError):
            self.cluster.events.listeners.remove(self._on_event)

    def answered(self) -> None:
        self._owed = max(self._owed - 1, 0)
        self._answered.set()

    def _on_event(self, event: Event) -> None:
        if not isinstance(event, RetryScheduled | TransactionStep):
            return
        if (broker := self.cluster.hosts[event.node].broker) is None:
            return
        if isinstance(event, TransactionStep):
            if event.step is TransactionState.CHECKED and _any_outside(
                broker.members.producers.get(event.producer_group, {})
            ):
                self.expect(broker)
        elif (group := broker.members.groups.get(event.group)) and _any_outside(group.members):
            broker.at(broker.clock.now + event.delay, lambda: self.expect(broker, group=event.group))

    def expect(self, node: Node, answers: int = 1, group: str | None = None) -> None:
        """A broker or a proxy has handed an outside client something to answer: with `group`, a retry."""
        clock = node.clock
        if self.cluster.driver.heading_for - clock.now >= SHORTEST_JUMP:
            self._owed += answers
            # A millisecond later, the retry has been delivered whichever alarm came first.
            node.at(clock.now + 1, lambda: self._stand_still(node, group))

    def _stand_still(self, node: Node, group: str | None) -> None:
        node.clock.run_async(lambda: self._wait(node, group))

    async def _wait(self, node: Node, group: str | None) -> None:
        start = heard = time.monotonic()
        self._budget = min(self._budget + (start - self._refilled) * REFILL, BUDGET_SECONDS)
        while self._owed and not self.cluster.driver.interrupted:
            now = time.monotonic()
            unfetched = (
                isinstance(node, Broker)
                and group in node.members.groups
                and f"{RETRY_PREFIX}{group}@{group}" not in node.stats.gets
            )
            if unfetched and now - start < FIRST_PULL_SECONDS:
                heard = now
            if now - heard > ANSWER_SECONDS or now - start > self._budget:
                self._owed = 0
                break
            self._answered.clear()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._answered.wait(), 0.1)
                heard = time.monotonic()
        self._refilled = time.monotonic()
        self._budget -= self._refilled - start


def _any_outside(members: Iterable[Channel]) -> bool:
    return any(isinstance(channel, TcpChannel) for channel in members)

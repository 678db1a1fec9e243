"""A consumer's own rebalance (RebalanceImpl): every 20 s, and whenever a broker says that the members changed."""

from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from engine.client.owned import OwnedQueue
from engine.client.pulling import keep_pulling
from engine.events.consuming import Rebalanced
from engine.protocol import headers
from engine.protocol.bodies import BROADCASTING, ConsumerIds, Lock, Locked, MessageQueue, Route
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.errors import MqError
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.strategies import share
from engine.runtime.tasks import Steps
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.client.consumer import Consumer

PERIOD = 20_000
LOCK_RENEWAL = 20_000
UNLOCK_DELAY = 20_000


class Rebalance:
    def __init__(self, consumer: "Consumer") -> None:
        self.consumer = consumer
        self.locking = consumer.spec.orderly and not consumer.broadcasting
        self.members: dict[str, tuple[str, ...]] = {}  # by topic, as last heard
        self.queue_counts: dict[str, int] = {}
        self._queues: dict[str, tuple[Route, list[MessageQueue]]] = {}
        self.timer: Timer | None = None
        self._running = self._again = False
        consumer.handlers[Request.NOTIFY_CONSUMER_IDS_CHANGED] = lambda *_: self.request()
        if self.locking:
            consumer.every(LOCK_RENEWAL, self._renew_locks, first=1000)

    def request(self) -> None:
        """Rebalances now, and counts the 20 s afresh."""
        if self.timer is None or self.timer.due != self.consumer.clock.uptime + PERIOD:
            if self.timer is not None:
                self.timer.cancel()
            self.timer = self.consumer.every(PERIOD, self.begin, label="rebalance")
        self.begin()

    def begin(self) -> None:
        self._again = True
        if not self._running:
            self._running = True
            self.consumer.spawn(self._run())

    def _run(self) -> Steps[None]:
        while self._again:
            self._again = False
            for topic in self.consumer.subscriptions:
                yield from self._rebalance(topic)
        self._running = False

    def _rebalance(self, topic: str) -> Steps[None]:
        consumer, cached = self.consumer, self.consumer.routes.get(topic)
        members = (consumer.client_id,) if consumer.broadcasting else (yield from self._ask_members(topic))
        if cached is None or members is None:
            return  # a route fetched just now is used at the next turn
        queues = self._readable(topic, cached.route)
        strategy = consumer.settings.allocate_message_queue_strategy
        mine = dict.fromkeys(share(strategy, consumer.client_id, members, queues))
        lost = [owned for queue, owned in consumer.owned.items() if queue.topic == topic and queue not in mine]
        if self.locking:
            # It cannot unlock a queue that its listener is in, and goes on renewing the lock (RebalancePushImpl).
            lost = [owned for owned in lost if not consumer.consuming.pool.is_hung_in(owned)]
        for owned in lost:
            consumer.offsets.save(owned)
            self.release(owned)
        gained = []
        for queue in mine:
            if queue not in consumer.owned and (taken := (yield from self._take(queue))):
                gained.append(taken)
        if gained or lost:
            consumer.clock.touch()
            consumer.renew_subscription(topic)
        for owned in gained:
            consumer.spawn(keep_pulling(consumer, owned))
        before, count_before = self.members.get(topic), self.queue_counts.get(topic, 0)
        self.members[topic], self.queue_counts[topic] = members, len(queues)
        if (gained or lost or before is None) and not topic.startswith(RETRY_PREFIX):
            joined = tuple(member for member in members if member not in before) if before else (consumer.client_id,)
            consumer.emit(
                Rebalanced(
                    consumer.name,
                    consumer.group,
                    topic,
                    consumer.client_id,
                    members,
                    len(queues),
                    BROADCASTING if consumer.broadcasting else strategy,
                    tuple(owned.queue for owned in gained),
                    tuple(owned.queue for owned in lost),
                    joined,
                    tuple(member for member in before or () if member not in members),
                    count_before,
                )
            )

    def _readable(self, topic: str, route: Route) -> list[MessageQueue]:
        if topic not in self._queues or self._queues[topic][0] != route:
            self._queues[topic] = route, route.readable(topic)
        return self._queues[topic][1]

    def _ask_members(self, topic: str) -> Steps[tuple[str, ...] | None]:
        consumer = self.consumer
        if topic not in consumer.routes:
            yield from consumer.refresh_routes([topic])
        if (address := consumer.any_broker_of(topic)) is None:
            return None
        try:
            response = yield from consumer.ask(
                address, Command(Request.GET_CONSUMER_LIST_BY_GROUP, headers.Group(consumer.group))
            )
        except MqError:
            if len(consumer.routes[topic].route.broker_datas) > 1:
                consumer.clock.touch()  # next time it may ask a broker that answers
            return None
        return tuple(sorted(response.body_as(ConsumerIds).consumer_id_list))

    def _take(self, queue: MessageQueue) -> Steps[OwnedQueue | None]:
        consumer = self.consumer
        try:
            if self.locking and not (yield from self._lock(queue.broker_name, [queue])):
                return None
            offset = yield from consumer.offsets.starting_offset(queue)
        except MqError:
            return None
        owned = OwnedQueue(queue, offset, offset, locked_at=consumer.clock.uptime if self.locking else None)
        owned.taken_at = owned.consumed_at = consumer.clock.now
        consumer.owned[queue] = owned
        return owned

    def release(self, owned: OwnedQueue) -> None:
        """With messages still waiting for the listener, the lock is kept a while (RebalancePushImpl.unlockDelay)."""
        waiting = len(owned.pending) > (owned.entered_at is not None)
        owned.drop()
        del self.consumer.owned[owned.queue]
        if self.locking and waiting:
            self.consumer.after(UNLOCK_DELAY, partial(self.unlock, [owned.queue]))
        else:
            self.unlock([owned.queue])

    def _lock_request(self, code: Request, queues: list[MessageQueue]) -> Command:
        return Command(code, body=Lock(self.consumer.group, self.consumer.client_id, tuple(queues)))

    def _lock(self, broker: str, queues: list[MessageQueue]) -> Steps[tuple[MessageQueue, ...]]:
        """Only a master grants locks, so an orderly consumer stops when the master does."""
        if (address := self.consumer.master_address(broker)) is None:
            return ()
        response = yield from self.consumer.ask(address, self._lock_request(Request.LOCK_BATCH_MQ, queues), 1000)
        return response.body_as(Locked).queues

    def unlock(self, queues: list[MessageQueue]) -> None:
        for broker, on_broker in _by_broker(queues if self.locking else []).items():
            if address := self.consumer.master_address(broker):
                self.consumer.tell(address, self._lock_request(Request.UNLOCK_BATCH_MQ, on_broker))

    def _renew_locks(self) -> None:
        for broker, queues in _by_broker(list(self.consumer.owned)).items():
            self.consumer.spawn(self._renew(broker, queues))

    def _renew(self, broker: str, queues: list[MessageQueue]) -> Steps[None]:
        with suppress(MqError):
            granted = yield from self._lock(broker, queues)
            for queue in queues:
                if owned := self.consumer.owned.get(queue):
                    owned.locked_at = self.consumer.clock.uptime if queue in granted else None


def _by_broker(queues: list[MessageQueue]) -> dict[str, list[MessageQueue]]:
    grouped: dict[str, list[MessageQueue]] = {}
    for queue in queues:
        grouped.setdefault(queue.broker_name, []).append(queue)
    return grouped

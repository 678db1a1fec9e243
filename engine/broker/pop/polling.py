"""Pops that wait for a message (PopLongPollingService). A new message wakes one for each group, not all.

A message that comes back wakes none, unless enableRetryTopicV2 is on: the old name of a retry topic does not tell
which topic it is for. It then waits for the group's next pop, or for the end of one that is held.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

from engine.broker.filters import Filter
from engine.protocol.command import Command
from engine.protocol.names import RETRY_PREFIX
from engine.protocol.pop import ANY_QUEUE, Pop
from engine.protocol.record import Record
from engine.runtime.network import Channel
from engine.runtime.node import LONGEST_UNWATCHED
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class HeldPop(NamedTuple):
    channel: Channel
    request: Command
    pop: Pop
    wanted: Filter
    until: int  # by the channel's time


class Polling:
    def __init__(self, broker: "Broker", pop_again: Callable[[HeldPop], Command | None]) -> None:
        self.broker = broker
        self.pop_again = pop_again
        self.held: dict[str, list[HeldPop]] = {}  # by topic
        self._timer: Timer | None = None
        broker.writer.on_any_stored.append(self._arrived)
        broker.pulls.on_expiry_check.append(self.release_expired)

    def is_full(self, pop: Pop) -> bool:
        conf, key = self.broker.conf, (pop.consumer_group, pop.queue_id)
        alike = sum((held.pop.consumer_group, held.pop.queue_id) == key for held in self.held.get(pop.topic, ()))
        return alike > conf.pop_polling_size or sum(map(len, self.held.values())) >= conf.max_pop_polling_size

    def hold(self, held: HeldPop) -> None:
        self.held.setdefault(held.pop.topic, []).append(held)
        self._watch(held)

    def _watch(self, held: HeldPop) -> None:
        """Members poll again at once, for ever, so a jump does not stop for this timer."""
        clock = self.broker.clock
        due = clock.uptime + min(max(held.until - held.channel.time(), 0), LONGEST_UNWATCHED)
        if self._timer is None or due < self._timer.due:
            if self._timer is not None:
                self._timer.cancel()
            self._timer = clock.add_routine(Timer(self.broker, self._on_timer, due, in_loop=True))

    def _on_timer(self) -> None:
        self._timer = None
        self.release_expired()
        for waiting in self.held.values():
            for held in waiting:
                self._watch(held)

    def release_expired(self) -> None:
        for held in [held for waiting in self.held.values() for held in waiting]:
            if held.channel.time() >= held.until or not held.channel.open:
                self._release(held)

    def _arrived(self, record: Record) -> None:
        topic = record.topic.partition("+")[2] if record.topic.startswith(RETRY_PREFIX) else record.topic
        if topic in self.held:
            for group in dict.fromkeys(held.pop.consumer_group for held in self.held[topic]):
                self.wake(topic, group, record.queue_id, record)

    def wake(self, topic: str, group: str, queue_id: int, record: Record | None = None) -> None:
        """The one that has the least time left, if it wants the record."""
        for asked in dict.fromkeys((ANY_QUEUE, queue_id)):
            alike = (
                held
                for held in self.held.get(topic, ())
                if held.pop.consumer_group == group and held.pop.queue_id == asked and held.channel.open
            )
            first = min(alike, key=lambda held: held.until - held.channel.time(), default=None)
            if first and (record is None or first.wanted.takes(record)):
                self._release(first)

    def _release(self, held: HeldPop) -> None:
        topic = held.pop.topic
        self.held[topic] = [other for other in self.held[topic] if other is not held]
        if not self.held[topic]:
            del self.held[topic]
        if held.channel.open:
            self.broker.soon(self.broker.serve, held.channel, held.request, lambda *_: self.pop_again(held))

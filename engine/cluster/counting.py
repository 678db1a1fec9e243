"""Counts every bad outcome for its group, and notices those that only an application can see.

Those are a message that waits long inside the client, one that a broadcasting listener fails on, and one that is
handled after a later one with its key. Order counts as wanted if it had a sharding key, or the listener is orderly.
"""

from itertools import islice
from typing import TypeVar

from engine.broker.deliveries import Deliveries, GroupAccount, KeyedSend
from engine.client.settings import ConsumerSpec
from engine.events.base import Event
from engine.events.consuming import ConsumeOutcome, MessageConsumed, OffsetsReset
from engine.events.delivery import LATE, DisorderCause, MessageOvertaken, MessagesLate, MessagesMissed, MissCause
from engine.events.sending import MessageSent, QueueChoice, SendFailed
from engine.home.plan import Plan
from engine.runtime.event_log import EventLog

T = TypeVar("T")
MOST_KEYED = 4000
_BY_KEY = (QueueChoice.KEY, QueueChoice.PROXY_KEY)


class DeliveryCounter:
    def __init__(self, deliveries: Deliveries, plan: Plan, events: EventLog) -> None:
        self.deliveries = deliveries
        self.consumers = plan.consumers
        self.emit, self.clock = events.emit, events.clock
        self._orderly: set[str] | None = None  # topics with such a listener, until the next decision

    def count(self, event: Event) -> None:
        if type(event) is MessageSent:
            self._sent(event)
        elif type(event) is MessageConsumed:
            self._consumed(event)
        else:
            self._decided(event)

    def _decided(self, event: Event) -> None:
        self._orderly, group, topic = None, getattr(event, "group", ""), event.about_topic
        if isinstance(event, SendFailed):
            refusals = self.deliveries.topic(topic).refusals
            refusals[int(event.code)] = refusals.get(event.code, 0) + 1
        elif isinstance(event, OffsetsReset):
            account = self.deliveries.account(topic, group)
            for cursors in account.cursors.values() if event.skipped else ():
                for cursor in cursors.values():
                    cursor.gap_cause = None
            if not event.replayed:  # whoever did that has accepted the loss
                account.skipped.clear()
        if event.bad_outcome and group and topic:
            self.deliveries.account(topic, group).count(event.bad_outcome, event.affected)

    def _sent(self, event: MessageSent) -> None:
        topic = self.deliveries.topic(event.queue.topic)
        topic.sent += 1
        if self._orderly is None:
            self._orderly = {name for c in self.consumers.values() if c.spec.orderly for name in c.spec.topics}
        by_key = event.chosen_by in _BY_KEY
        if event.key and (by_key or event.queue.topic in self._orderly):
            topic.keyed[event.msg_id] = KeyedSend(topic.sent, event.key, event.queue, event.choices, by_key)
            topic.keyed = _bounded(topic.keyed)

    def _consumed(self, event: MessageConsumed) -> None:
        account = self.deliveries.account(event.topic, event.group)
        if event.outcome is ConsumeOutcome.OK:
            account.handled += 1
            if self.clock.now - event.stored >= LATE:
                self._check_age(event, account)
            if sent := self.deliveries.topics[event.topic].keyed.get(event.msg_id):
                self._check_order(event, account, sent)
        elif event.outcome is ConsumeOutcome.IGNORED:
            account.ignored += 1
        elif event.outcome is ConsumeOutcome.FAILED and (spec := self._spec(event)).broadcasting and not spec.orderly:
            self.emit(MessagesMissed("", event.group, event.topic, MissCause.DROPPED, 1, event.consumer))

    def _check_age(self, event: MessageConsumed, account: GroupAccount) -> None:
        queue = event.queue
        cursors = account.cursors.get(f"{queue.broker_name} {event.consumer}") or account.cursors.get(queue.broker_name)
        cursor = (cursors or {}).get(queue.queue_id) if queue.topic == event.topic else None
        if cursor and event.queue_offset >= cursor.late_to and event.stored >= (account.since or self.clock.now):
            who, waited = (queue.broker_name, event.group, event.topic, event.consumer), self.clock.now - event.stored
            self.emit(MessagesLate(*who, 1, waited, first_pull=False, in_client=True))

    def _spec(self, event: MessageConsumed) -> ConsumerSpec:
        return self.consumers[event.consumer].spec

    def _check_order(self, event: MessageConsumed, account: GroupAccount, sent: KeyedSend) -> None:
        spec = self._spec(event)
        if not (sent.by_key or spec.orderly):
            return
        key = f"{event.consumer} {sent.key}" if spec.broadcasting else sent.key
        later = account.latest.pop(key, sent)
        account.latest[key] = later if later.number > sent.number else sent
        account.latest = _bounded(account.latest)
        if later.number > sent.number:
            cause = DisorderCause.RETRIED if event.queue.topic != event.topic else DisorderCause.SAME_QUEUE
            if spec.proxy and event.reconsume_times:
                cause = DisorderCause.NOT_FIFO
            elif cause is DisorderCause.SAME_QUEUE and sent.queue != later.queue:
                cause = DisorderCause.KEY_MOVED if sent.by_key and later.by_key else DisorderCause.NO_SHARDING_KEY
            who = event.consumer, event.group, event.topic, sent.key
            self.emit(MessageOvertaken(*who, cause, sent.queue, later.queue, sent.choices, later.choices))


def _bounded(table: dict[str, T]) -> dict[str, T]:
    """Without its oldest quarter, once it is full."""
    return table if len(table) <= MOST_KEYED else dict(islice(table.items(), MOST_KEYED // 4, None))

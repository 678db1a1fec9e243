"""Notices, from a broker's side, the messages that a group never gets or gets late. It changes no answer.

Every pull says where the group is. Compared with how far the group has been served, that shows each gap, whatever
made it, and for clients from outside too. Only push consumers are watched: the others move their offsets as they like.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

from engine.broker.deliveries import GroupAccount, QueueCursor
from engine.broker.filters import Filter, filter_for
from engine.broker.parts import pops_of
from engine.broker.reading import Batch
from engine.events.delivery import LATE, MessagesLate, MessagesMissed, MissCause, Skipped
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.bodies import BROADCASTING, MessageQueue, Subscription
from engine.protocol.codes import Response
from engine.protocol.errors import Malformed
from engine.protocol.names import is_system_group
from engine.protocol.record import Record
from engine.runtime.network import Channel, LocalChannel

if TYPE_CHECKING:
    from engine.broker.broker import Broker
    from engine.broker.members import OnlineGroup

# A client from outside may have run for this long before it found a broker to send a heartbeat to.
UNSEEN_START = 60_000


class DeliveryWatch:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.deliveries = broker.environment.deliveries
        self._mixed: dict[tuple[str, str], bool] = {}  # by group and topic, until the next heartbeat
        broker.replication.on_role.append(lambda: self.check_ends(MissCause.CUT_OFF))

    def note_heartbeat(self, channel: Channel, group: "OnlineGroup") -> None:
        """A member's heartbeat, which is now the group's settings."""
        name, peers = group.settings.group_name, {member.peer for member in group.members}
        for subscription in group.settings.subscription_data_set:
            if not subscription.topic.startswith("%"):
                account = self.deliveries.account(subscription.topic, name)
                if account.since is None:
                    is_local = isinstance(channel, LocalChannel)
                    account.since = subscription.sub_version if is_local else self.broker.clock.now
                account.members = {peer: own for peer, own in account.members.items() if peer in peers}
                account.members[channel.peer] = subscription
                self._mixed.pop((name, subscription.topic), None)

    def starting(self, channel: Channel, name: str, topic: str, queue_id: int, *, from_start: bool) -> tuple[str, int]:
        """For a group with no offset. Returns its consumeFromWhere, and how much history it gets against that."""
        if (group := self._watched(name, topic)) is None:
            return "", 0
        account, store = self.deliveries.account(topic, name), self.broker.store
        asked = group.settings.consume_from_where
        low, high = store.bounds(topic, queue_id)
        cursor = self._cursors(account).setdefault(queue_id, QueueCursor(low))
        cursor.served, cursor.gap_cause = max(cursor.served, low), MissCause.START
        if not from_start or asked != "CONSUME_FROM_LAST_OFFSET" or account.since is None:
            return asked, 0
        since = account.since - (0 if isinstance(channel, LocalChannel) else UNSEEN_START)
        return asked, store.first_since(topic, queue_id, since) - low if high else 0

    def pulled(self, channel: Channel, pull: headers.Pull, batch: Batch, wanted: Filter, *, was_held: bool) -> None:
        if (group := self._watched(pull.consumer_group, pull.topic)) is None:
            return
        account, offset = self.deliveries.account(pull.topic, pull.consumer_group), pull.queue_offset
        if (cursor := self._cursor(channel, group, account, pull)) is None:
            return
        if not batch.messages and batch.code == Response.PULL_OFFSET_MOVED:
            return self._expire(cursor, pull.consumer_group, pull.topic, offset, batch.next_offset)
        if offset > cursor.served and cursor.gap_cause is not None:
            self._gap(channel, group, account, pull, cursor, wanted)
        if batch.next_offset > offset:
            is_mixed = self._is_mixed(group, account, pull.topic)
            if account.skipped and not is_mixed:
                self._recover(account, pull, batch)
            if batch.next_offset > cursor.served:
                if is_mixed:
                    self._filtered(channel, group, account, pull, range(max(offset, cursor.served), batch.next_offset))
                if batch.messages and self.broker.clock.now - codec.store_timestamp(batch.messages[0]) >= LATE:
                    self._check_age(channel, account, pull, cursor, batch)
        if batch.next_offset > cursor.served:
            cursor.served = batch.next_offset
        if not was_held:  # a held pull may be older than a reset
            cursor.gap_cause, cursor.pulled = MissCause.OFFSET_SET, True

    def began_popping(self, group: str, topic: str, queue_id: int, offset: int, member: str) -> None:
        account, low = self.deliveries.account(topic, group), self.broker.store.bounds(topic, queue_id)[0]
        self._cursors(account)[queue_id] = QueueCursor(offset)
        if count := offset - low:
            queue = MessageQueue(topic, self.broker.conf.broker_name, queue_id)
            account.skipped[queue.label] = Skipped(queue, low, offset, count, MissCause.POP_START)
            self.broker.emit(MessagesMissed(self.broker.name, group, topic, MissCause.POP_START, count, member))

    def popped(self, group: str, topic: str, queue_id: int, offset: int, batch: Batch) -> None:
        if topic.startswith("%"):
            return
        account = self.deliveries.account(topic, group)
        cursor = self._cursors(account).setdefault(queue_id, QueueCursor(offset))
        if batch.code == Response.PULL_OFFSET_MOVED:
            return self._expire(cursor, group, topic, offset, batch.next_offset)
        if account.skipped:
            self._recover(account, headers.Pull(group, topic, queue_id, offset, 0, 0), batch)
        cursor.served = max(cursor.served, batch.next_offset)

    def _watched(self, name: str, topic: str) -> "OnlineGroup | None":
        group = self.broker.members.groups.get(name)
        is_push = group and group.settings.consume_type == "CONSUME_PASSIVELY"
        return group if is_push and not topic.startswith("%") else None

    def _cursors(self, account: GroupAccount, member: str = "") -> dict[int, QueueCursor]:
        name = self.broker.conf.broker_name
        return account.cursors.setdefault(f"{name} {member}" if member else name, {})

    def _cursor(
        self, channel: Channel, group: "OnlineGroup", account: GroupAccount, pull: headers.Pull
    ) -> QueueCursor | None:
        """A broadcasting member has its own, and asks no broker where to start."""
        broadcasts = group.settings.message_model == BROADCASTING
        if broadcasts and not isinstance(channel, LocalChannel):
            return None
        cursors = self._cursors(account, channel.peer if broadcasts else "")
        if pull.queue_id not in cursors:
            is_new = broadcasts and self.deliveries.is_whole
            low = self.broker.store.bounds(pull.topic, pull.queue_id)[0]
            cursors[pull.queue_id] = (
                QueueCursor(low, MissCause.START, expired_to=low) if is_new else QueueCursor(pull.queue_offset)
            )
        return cursors[pull.queue_id]

    # Skipped

    def _gap(
        self,
        channel: Channel,
        group: "OnlineGroup",
        account: GroupAccount,
        pull: headers.Pull,
        cursor: QueueCursor,
        wanted: Filter,
    ) -> None:
        if (queue := self.broker.store.queue(pull.topic, pull.queue_id)) is None:
            return
        offsets = range(max(cursor.served, queue.min), min(pull.queue_offset, queue.max))
        count = len(offsets)
        if wanted.tag_codes is not None:
            count = sum(tag_code in wanted.tag_codes for _, _, tag_code in queue.scan(offsets.start, offsets.stop))
        cause = cursor.gap_cause or MissCause.OFFSET_SET
        self._skip(channel, account, pull, offsets, count, cause, group.settings.consume_from_where)

    def _is_mixed(self, group: "OnlineGroup", account: GroupAccount, topic: str) -> bool:
        key = group.settings.group_name, topic
        if key not in self._mixed:
            all_of_them = [*account.members.values(), *filter(None, [group.subscriptions.get(topic)])]
            self._mixed[key] = len({frozenset(own.tags_set) or own.sub_string for own in all_of_them}) > 1
        return self._mixed[key]

    def _filtered(
        self, channel: Channel, group: "OnlineGroup", account: GroupAccount, pull: headers.Pull, offsets: range
    ) -> None:
        """The broker filters by the group's subscription, and then the client by its own tags."""
        own, common = account.members.get(channel.peer), group.subscriptions.get(pull.topic)
        if own is None or common is None:
            return
        present = {member.peer for member in group.members}
        shared = group.settings.message_model != BROADCASTING
        wanted_by = [one for peer, one in account.members.items() if peer in present] if shared else [own]
        for offset in offsets:
            record = self.broker.store.message(pull.topic, pull.queue_id, offset)
            if record and any(_takes(one, record) for one in wanted_by):
                deciding = [common, own] if own.tags_set else [common]
                if against := next((one for one in deciding if not _takes(one, record)), None):
                    only = range(offset, offset + 1)
                    self._skip(channel, account, pull, only, 1, MissCause.MIXED, against.sub_string)

    def _skip(
        self,
        channel: Channel,
        account: GroupAccount,
        pull: headers.Pull,
        offsets: range,
        count: int,
        cause: MissCause,
        setting: str,
    ) -> None:
        if count:
            queue = self._queue(pull)
            before = account.skipped.get(queue.label) or Skipped(queue, offsets.start, offsets.stop, 0, cause)
            account.skipped[queue.label] = Skipped(queue, before.first, offsets.stop, before.messages + count, cause)
            self.broker.emit(
                MessagesMissed(self.broker.name, pull.consumer_group, pull.topic, cause, count, channel.peer, setting)
            )

    def _recover(self, account: GroupAccount, pull: headers.Pull, batch: Batch) -> None:
        label = self._queue(pull).label
        if (skipped := account.skipped.get(label)) and pull.queue_offset <= skipped.first < batch.next_offset:
            account.recovered += account.skipped.pop(label).messages

    def _queue(self, pull: headers.Pull) -> MessageQueue:
        return MessageQueue(pull.topic, self.broker.conf.broker_name, pull.queue_id)

    # Late

    def _check_age(
        self, channel: Channel, account: GroupAccount, pull: headers.Pull, cursor: QueueCursor, batch: Batch
    ) -> None:
        now, waits = self.broker.clock.now, []
        for record in map(codec.decode, batch.messages):
            if now - record.store_timestamp < LATE:
                break
            if record.queue_offset >= cursor.served and record.store_timestamp >= (account.since or now):
                waits.append(now - record.store_timestamp)
                cursor.late_to = record.queue_offset + 1
        if waits:
            where = self.broker.name, pull.consumer_group, pull.topic, channel.peer
            self.broker.emit(MessagesLate(*where, len(waits), waits[0], not cursor.pulled))

    # Gone

    def _stored_offsets(self) -> Iterator[tuple[str, str, int, QueueCursor, int]]:
        """For each queue of each group that has an offset here: its cursor, and where it will pull next."""
        broker = self.broker
        for topic, group in broker.offsets.pairs() if broker.role.is_master else ():
            if not topic.startswith("%") and not is_system_group(group):
                cursors = self._cursors(self.deliveries.account(topic, group))
                for queue_id, stored in broker.offsets.table[f"{topic}@{group}"].items():
                    cursor = cursors.setdefault(queue_id, QueueCursor(stored))
                    yield topic, group, queue_id, cursor, cursor.served if group in broker.members.groups else stored

    def segments_deleted(self) -> None:
        for topic, group, queue_id, cursor, position in self._stored_offsets():
            self._expire(cursor, group, topic, position, self.broker.store.bounds(topic, queue_id)[0])

    def _expire(self, cursor: QueueCursor, group: str, topic: str, position: int, first_left: int) -> None:
        if (count := first_left - max(position, cursor.expired_to)) > 0:
            cursor.expired_to, cursor.served = first_left, max(cursor.served, first_left)
            self.broker.emit(MessagesMissed(self.broker.name, group, topic, MissCause.EXPIRED, count))

    def timer_dropped(self, topic: str, record: Record) -> None:
        broker, limit = self.broker, self.broker.conf.max_message_size
        accounts = self.deliveries.topics[topic].groups if topic in self.deliveries.topics else {}
        groups = [
            group
            for group, account in accounts.items()
            if not account.members or any(_takes(one, record) for one in account.members.values())
        ]
        exceeded = str(limit) if len(record.body) > limit else ""
        for group in groups or [""]:
            broker.emit(MessagesMissed(broker.name, group, topic, MissCause.TIMER_DROPPED, 1, setting=exceeded))

    def _all_cursors(self) -> Iterator[tuple[str, str, int, QueueCursor]]:
        conf = self.broker.conf
        for topic, of_topic in self.deliveries.topics.items() if self.broker.role.is_master else ():
            for group, account in of_topic.groups.items():
                for name, cursors in account.cursors.items():
                    if name.partition(" ")[0] == conf.broker_name:
                        yield from ((topic, group, queue_id, cursor) for queue_id, cursor in cursors.items())

    def note_ends(self) -> None:
        """Before something that may leave a queue shorter."""
        popping = pops_of(self.broker)
        in_flight = popping.revival.in_flight() if popping else {}
        for topic, group, queue_id, cursor in self._all_cursors():
            cursor.end = self.broker.store.bounds(topic, queue_id)[1]
            cursor.in_flight = tuple(in_flight.get((group, topic, queue_id), ()))

    def check_ends(self, cause: MissCause) -> None:
        for topic, group, queue_id, cursor in list(self._all_cursors()):
            end = self.broker.store.bounds(topic, queue_id)[1]
            unread = max(cursor.end - max(cursor.served, end), 0)
            if count := unread + sum(offset >= end for offset in cursor.in_flight):
                self.broker.emit(MessagesMissed(self.broker.name, group, topic, cause, count))
            if cursor.served > end:
                cursor.served, cursor.gap_cause, cursor.expired_to = end, MissCause.OFFSET_AHEAD, 0
                queue = MessageQueue(topic, self.broker.conf.broker_name, queue_id)
                self.deliveries.account(topic, group).skipped.pop(queue.label, None)
            cursor.end, cursor.in_flight = 0, ()


def _takes(subscription: Subscription, record: Record) -> bool:
    if subscription.expression_type == "TAG":
        return not subscription.tags_set or record.tag in subscription.tags_set
    with suppress(Malformed):
        predicate = filter_for(subscription).predicate
        return predicate is None or predicate(record.properties)
    return False

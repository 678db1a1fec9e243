"""Pulls (PullMessageProcessor). "Push" is a pull that the broker holds until there is something to send."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from engine.broker import refusals
from engine.broker.filters import EVERYTHING, Filter, filter_for, require_sql_enabled
from engine.broker.pools import REJECTED
from engine.broker.reading import Batch, read
from engine.events.consuming import OffsetCorrected
from engine.protocol import fastjson, headers
from engine.protocol.bodies import (
    BROADCASTING,
    GroupConfig,
    MessageQueue,
    OffsetMoved,
    Subscription,
    subscribe,
)
from engine.protocol.codes import FAQ, Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import Malformed, Refusal
from engine.protocol.headers import PULL_COMMITS, PULL_SUBSCRIBES, PULL_SUSPENDS
from engine.protocol.names import MASTER_ID, OFFSET_MOVED_TOPIC, READ
from engine.protocol.reasons import Reason
from engine.protocol.record import Record
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

HOLD_CHECK_PERIOD = 5000
# However short the polling, a pull with nothing to get is answered only so often. More would stop the clock.
EMPTY_ANSWER_PERIOD = 1000


class Held(Struct, eq=False):
    channel: Channel
    request: Command
    wanted: Filter
    until: int
    offset: int


class Pulls:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.held: dict[tuple[str, int], list[Held]] = {}
        self.on_expiry_check: list[Callable[[], None]] = []  # of the parts that hold requests too
        broker.handlers[Request.PULL_MESSAGE] = self.on_pull
        self._timer = broker.every(self._check_period, self._check_held)

    def on_pull(self, channel: Channel, request: Command, first_time: bool = True) -> Command | None:
        broker, pull = self.broker, request.header_as(headers.Pull)
        conf, offsets = broker.conf, broker.offsets
        group = self._admit(pull, channel)
        wanted = self._filter(pull, group)
        reset = offsets.take_reset(pull.consumer_group, pull.topic, pull.queue_id) if offsets.resets else None
        if reset is None:
            batch = read(broker.store, conf, pull, wanted)
            broker.watch.pulled(channel, pull, batch, wanted, was_held=not first_time)
        else:
            batch = Batch(Response.PULL_OFFSET_MOVED, "OFFSET_RESET", reset)
        flags: tuple[int, ...] = ()
        if broker.rules.reports_pulls:
            flags = (broker.topics.table[pull.topic].topic_sys_flag, group.group_sys_flag or 0)
            offsets.pulled.setdefault(f"{pull.topic}@{pull.consumer_group}", {})[pull.queue_id] = batch.next_offset
        broker.stats.pulls["Found" if batch.messages else "Miss"].add(broker.clock.now)
        if first_time:
            if pull.sys_flag & PULL_COMMITS and not broker.role.is_slave:
                offsets.commit(pull.consumer_group, pull.topic, pull.queue_id, pull.commit_offset)
            if pull.sys_flag & PULL_SUSPENDS and batch.code == Response.PULL_NOT_FOUND:
                self._hold(channel, request, pull, wanted)
                return None
        suggested = MASTER_ID
        if conf.slave_read_enable:
            suggested = group.which_broker_when_consume_slowly if batch.far_behind else group.broker_id
        if batch.messages:
            broker.stats.count_get(pull.topic, pull.consumer_group, len(batch.messages))
        elif batch.code == Response.PULL_OFFSET_MOVED:
            if broker.role.is_slave and not conf.offset_check_in_slave:  # a slave may just be behind
                batch = Batch(Response.PULL_RETRY_IMMEDIATELY, batch.status, pull.queue_offset)
                suggested = group.broker_id
            elif reset is None:
                self._offset_moved(pull, batch.next_offset)
        low, high = broker.store.bounds(pull.topic, pull.queue_id)
        header = headers.Pulled(batch.next_offset, low, high, suggested, *flags)
        return Command(batch.code, header, b"".join(batch.messages), batch.status)

    def _admit(self, pull: headers.Pull, channel: Channel) -> GroupConfig:
        broker, name = self.broker, pull.consumer_group
        if broker.rules.slave_rejects_requests and broker.role.is_slave and not broker.conf.slave_read_enable:
            raise Refusal(Response.SYSTEM_BUSY, REJECTED, Reason.SLAVE_READ_OFF)
        if not broker.conf.broker_permission & READ:
            raise refusals.broker_forbids(broker.ip, "pulling message")
        if (group := broker.groups.find(name)) is None or not group.consume_enable:
            raise refusals.group_cannot_read(name, group)
        if (topic := broker.topics.table.get(pull.topic)) is None:
            raise refusals.no_topic_to_read(pull.topic)
        if not topic.perm & READ:
            raise refusals.topic_forbids(pull.topic, "pulling message")
        if not 0 <= pull.queue_id < topic.read_queue_nums:
            raise refusals.no_queue_to_read(Response.SYSTEM_ERROR, topic, pull.queue_id, channel)
        return group

    def _filter(self, pull: headers.Pull, group: GroupConfig) -> Filter:
        carried = pull.sys_flag & PULL_SUBSCRIBES
        subscription = (
            subscribe(pull.topic, pull.subscription or "", pull.expression_type or "TAG")
            if carried
            else self._group_subscription(pull, group)
        )
        try:
            wanted = filter_for(subscription)
        except Malformed:
            if carried:
                require_sql_enabled(self.broker.conf, subscription)
                return EVERYTHING  # ConsumerFilterManager.build swallows the error
            message = "The broker's consumer filter data is not exist!Your expression may be wrong!"
            raise Refusal(Response.FILTER_DATA_NOT_EXIST, message) from None
        if wanted.predicate is not None:
            require_sql_enabled(self.broker.conf, subscription)
        return wanted

    def _group_subscription(self, pull: headers.Pull, group: GroupConfig) -> Subscription:
        """The group's, from the latest heartbeat of any member. It need not be this member's."""
        online = self.broker.members.groups.get(pull.consumer_group)
        if online is None:
            raise Refusal(Response.SUBSCRIPTION_NOT_EXIST, f"the consumer's group info not exist{FAQ}")
        if online.settings.message_model == BROADCASTING and not group.consume_broadcast_enable:
            message = f"the consumer group[{pull.consumer_group}] can not consume by broadcast way"
            raise Refusal(Response.NO_PERMISSION, message, Reason.BROADCAST_DISABLED)
        if not self.broker.groups.may_read(pull.consumer_group, pull.topic):
            message = f"the consumer group[{pull.consumer_group}] is forbidden for topic[{pull.topic}]"
            raise Refusal(Response.NO_PERMISSION, message, Reason.GROUP_FORBIDDEN)
        if (subscription := online.subscriptions.get(pull.topic)) is None:
            raise Refusal(Response.SUBSCRIPTION_NOT_EXIST, f"the consumer's subscription not exist{FAQ}")
        if subscription.sub_version < pull.sub_version:
            raise Refusal(Response.SUBSCRIPTION_NOT_LATEST, "the consumer's subscription not latest")
        return subscription

    def _offset_moved(self, pull: headers.Pull, moved_to: int) -> None:
        broker, group = self.broker, pull.consumer_group
        queue = MessageQueue(pull.topic, broker.conf.broker_name, pull.queue_id)
        broker.emit(OffsetCorrected(broker.name, group, queue, pull.queue_offset, moved_to))
        if not broker.rules.records_moved_offsets:
            return
        body = fastjson.dumps(OffsetMoved(group, queue, pull.queue_offset, moved_to))
        broker.writer.put_own(broker.writer.own_record(OFFSET_MOVED_TOPIC, body, TAGS=group, KEYS=group, DELAY="0"))

    def _hold(self, channel: Channel, request: Command, pull: headers.Pull, wanted: Filter) -> None:
        conf = self.broker.conf
        wait = pull.suspend_timeout_millis if conf.long_polling_enable else conf.short_polling_time_mills
        self.held.setdefault((pull.topic, pull.queue_id), []).append(
            Held(channel, request, wanted, channel.time() + wait, pull.queue_offset)
        )

    def _check_period(self) -> int:
        conf = self.broker.conf
        return HOLD_CHECK_PERIOD if conf.long_polling_enable else conf.short_polling_time_mills

    def _check_held(self) -> None:
        """With long polling off, nothing but this timer wakes a pull (PullRequestHoldService.run)."""
        if self.broker.conf.long_polling_enable:
            return self.release_expired()
        everyone = self.broker.clock.now % EMPTY_ANSWER_PERIOD < self._timer.period
        for key, waiting in list(self.held.items()):
            end = self.broker.store.bounds(*key)[1]
            self._release(key, [held for held in waiting if everyone or held.offset < end])

    def arrived(self, record: Record) -> None:
        key = record.topic, record.queue_id
        if key in self.held and self.broker.conf.long_polling_enable:
            self._release(key, [held for held in self.held[key] if held.wanted.takes(record)])

    def release_expired(self) -> None:
        for release in self.on_expiry_check:
            release()
        for key, waiting in list(self.held.items()):
            if expired := [held for held in waiting if held.channel.time() >= held.until or not held.channel.open]:
                self._release(key, expired)

    def _release(self, key: tuple[str, int], released: list[Held]) -> None:
        if len(released) == len(self.held[key]):
            del self.held[key]
        else:
            gone = set(released)
            self.held[key] = [held for held in self.held[key] if held not in gone]
        for held in released:
            if held.channel.open:
                self.broker.soon(self.broker.serve, held.channel, held.request, self._pull_again)

    def _pull_again(self, channel: Channel, request: Command) -> Command | None:
        return self.on_pull(channel, request, first_time=False)


class LitePulls:
    """A RocketMQ 5 lite-pull consumer sends the same pull under a code of its own."""

    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.handlers[Request.LITE_PULL_MESSAGE] = self.on_pull

    def on_pull(self, channel: Channel, request: Command) -> Command | None:
        if not self.broker.conf.lite_pull_message_enable:
            raise refusals.broker_forbids(self.broker.ip, "for lite pull consumer", Reason.OTHER)
        return self.broker.pulls.on_pull(channel, request)

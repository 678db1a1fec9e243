"""The pull loop of one owned queue (DefaultMQPushConsumerImpl.pullMessage)."""

from typing import TYPE_CHECKING

from engine.client.owned import OwnedQueue
from engine.events.consuming import PullFailed, PullSourceCause, PullSourceChanged
from engine.events.listener import FlowControlled, FlowLimit
from engine.protocol import headers
from engine.protocol import record as codec
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command
from engine.protocol.errors import MqError, UnknownBroker
from engine.protocol.headers import PULL_COMMITS, PULL_SUSPENDS
from engine.protocol.names import MASTER_ID
from engine.runtime.tasks import Future, Steps

if TYPE_CHECKING:
    from engine.client.consumer import Consumer

HOLD, TIMEOUT, AFTER_ERROR = 15_000, 30_000, 3000
# RocketMQ asks again at once, and only the network slows it. Here the network takes no time.
AFTER_NO_PROGRESS = 1000
ANSWERS = frozenset(
    {Response.SUCCESS, Response.PULL_NOT_FOUND, Response.PULL_RETRY_IMMEDIATELY, Response.PULL_OFFSET_MOVED}
)


def keep_pulling(consumer: "Consumer", owned: OwnedQueue) -> Steps[None]:
    queue = owned.queue
    while not owned.dropped:
        if (left := owned.pause_until - consumer.clock.uptime) > 0:  # after a checkpoint, only a part of it
            yield (
                consumer.sleep_before_retry(left) if left in (AFTER_ERROR, AFTER_NO_PROGRESS) else consumer.sleep(left)
            )
            owned.pause_until = 0
            continue
        if owned.pending and owned.answer is None and (limit := flow_limit(consumer, owned)):
            _note_flow_control(consumer, owned, limit)
            owned.has_room = Future()
            yield owned.has_room
            continue
        try:
            if owned.answer is None:
                if queue.broker_name not in consumer.brokers:
                    yield from consumer.refresh_route(queue.topic)
                owned.answer = _pull(consumer, owned)
            response: Command = yield owned.answer
            if response.code not in ANSWERS:
                raise response.refusal()
        except MqError as error:
            _note_failure(consumer, owned, error)
            continue
        finally:
            owned.answer = None
        if owned.dropped:
            return
        pulled, before = response.header_as(headers.Pulled), (owned.next_offset, owned.pull_from)
        owned.error = None
        owned.next_offset, owned.pull_from = pulled.next_begin_offset, pulled.suggest_which_broker_id
        if response.code == Response.SUCCESS:
            _accept(consumer, owned, response.body_bytes())
        elif response.code == Response.PULL_OFFSET_MOVED:
            consumer.offsets.move(owned, pulled.next_begin_offset)
        else:
            if not owned.pending and owned.offset < owned.next_offset:  # what was filtered out counts as consumed
                owned.offset = owned.next_offset
                consumer.clock.touch()
            if response.code == Response.PULL_RETRY_IMMEDIATELY and before == (owned.next_offset, owned.pull_from):
                owned.pause_until = consumer.clock.uptime + AFTER_NO_PROGRESS


def flow_limit(consumer: "Consumer", owned: OwnedQueue) -> FlowLimit | None:
    """The span is between messages that are still unfinished. One that hangs alone in the cache has a span of 0."""
    if len(owned.pending) > consumer.settings.pull_threshold_for_queue:
        return FlowLimit.COUNT
    if len(owned.pending) > 1 and (span := consumer.spec.max_span) and owned.newest - owned.oldest > span:
        return FlowLimit.SPAN
    return None


def _note_flow_control(consumer: "Consumer", owned: OwnedQueue, limit: FlowLimit) -> None:
    spec, pool = consumer.spec, consumer.consuming.pool
    if owned.limited_by in (limit, FlowLimit.SPAN) or not (spec.threads or spec.max_span):
        return
    owned.limited_by = limit
    pinned = any(held is owned and message.offset == owned.oldest for held, message in pool.hung)
    consumer.emit(
        FlowControlled(
            consumer.name,
            consumer.group,
            owned.queue.topic,
            owned.queue,
            limit,
            spec.settings.pull_threshold_for_queue if limit is FlowLimit.COUNT else spec.max_span or 0,
            len(owned.pending),
            owned.oldest,
            owned.newest,
            len(pool.hung) >= pool.size or (pinned and (spec.orderly or limit is FlowLimit.SPAN)),
        )
    )


def _note_failure(consumer: "Consumer", owned: OwnedQueue, error: MqError) -> None:
    if not owned.dropped and (owned.error is None or owned.error.kind != error.kind):
        where = consumer.name, consumer.group, owned.queue.topic, owned.queue.broker_name
        consumer.emit(PullFailed(*where, error.code, error.message, error.reason))
    owned.error = error
    owned.pause_until = consumer.clock.uptime + AFTER_ERROR


def _pull(consumer: "Consumer", owned: OwnedQueue) -> Future[Command]:
    queue = owned.queue
    found = consumer.address_for_reading(queue.broker_name, owned.pull_from)
    if found is None:
        raise UnknownBroker(queue.broker_name)
    broker_id, address = found
    if broker_id != owned.pulled_from:
        owned.pulled_from = broker_id
        cause = (
            PullSourceCause.BACK
            if broker_id == MASTER_ID
            else PullSourceCause.MASTER_GONE
            if owned.pull_from == MASTER_ID
            else PullSourceCause.BEHIND
        )
        consumer.emit(PullSourceChanged(consumer.name, queue.broker_name, broker_id, cause))
    owned.pulled_at = consumer.clock.uptime
    commits = owned.offset > 0 and broker_id == MASTER_ID and not consumer.broadcasting
    subscription = consumer.subscriptions[queue.topic]
    header = headers.Pull(
        consumer.group,
        queue.topic,
        queue.queue_id,
        owned.next_offset,
        consumer.settings.pull_batch_size,
        PULL_SUSPENDS | PULL_COMMITS * commits,
        owned.offset,
        HOLD,
        subscription.sub_version,
        subscription.expression_type,
    )
    return consumer.call(address, Command(Request.PULL_MESSAGE, header), TIMEOUT, hangs_up=False)


def _accept(consumer: "Consumer", owned: OwnedQueue, data: bytes) -> None:
    """The broker matched tag hashes, for the group. This matches the tags themselves, for this member."""
    tags = consumer.subscriptions[owned.queue.topic].tags_set
    wanted = records = list(codec.decode_all(data))
    if tags:
        wanted = [record for record in records if record.tag in tags]
        consumer.tally.filtered += len(records) - len(wanted)
    consumer.consuming.stats.pulled[owned.queue.topic].add(consumer.clock.now, len(wanted))
    if not owned.pending:
        owned.limited_by = None
    for record in wanted:
        owned.take(record)
    consumer.consuming.submit(owned, wanted)

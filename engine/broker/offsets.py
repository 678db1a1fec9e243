"""How far each group has got in each queue (ConsumerOffsetManager), and resetting that."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.broker.progress import ProgressLog
from engine.broker.reading import is_in_memory
from engine.events.consuming import OffsetsReset, StartedFrom
from engine.protocol import headers
from engine.protocol.bodies import GroupList, GroupOffsets, MessageQueue, NewOffsets
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.names import RETRY_PREFIX
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class Offsets:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.file = broker.environment.tables.offsets
        self.table = {key: dict(queues) for key, queues in self.file.content.offset_table.items()}
        self._unsaved = True
        self.on_save: list[Callable[[], None]] = []  # of the tables that are saved with this one
        self.log = ProgressLog()
        self.resets: dict[str, dict[int, int]] = {}  # that the next pull has yet to be told of (engine.broker.resets)
        self.pulled: dict[str, dict[int, int]] = {}
        broker.handlers |= {
            Request.QUERY_CONSUMER_OFFSET: self.on_query,
            Request.UPDATE_CONSUMER_OFFSET: self.on_update,
            Request.INVOKE_BROKER_TO_RESET_OFFSET: self.on_reset,
            Request.QUERY_TOPIC_CONSUME_BY_WHO: self.on_who_consumes,
            Request.GET_ALL_CONSUMER_OFFSET: lambda *_: success(body=self.content()),
        }
        broker.every(broker.conf.flush_consumer_offset_interval, self._save_changes, first=10_000)

    def content(self) -> GroupOffsets:
        return GroupOffsets({key: dict(sorted(queues.items())) for key, queues in self.table.items()})

    def get(self, group: str, topic: str, queue_id: int) -> int | None:
        key = f"{topic}@{group}"
        if self.resets and queue_id in self.resets.get(key, ()):
            return self.resets[key][queue_id]
        return self.table.get(key, {}).get(queue_id)

    def commit(self, group: str, topic: str, queue_id: int, offset: int) -> None:
        """Any offset is taken, from anyone, backwards too."""
        queues = self.table.setdefault(key := f"{topic}@{group}", {})
        if (before := queues.get(queue_id)) != offset:
            self.log.note_move(key, queue_id, 0 if before is None else offset - before, self.broker.clock.now)
            queues[queue_id] = offset
            self.changed()

    def take_reset(self, group: str, topic: str, queue_id: int) -> int | None:
        offset = self.resets.get(f"{topic}@{group}", {}).pop(queue_id, None)
        if offset is not None:
            self.broker.clock.touch()
        return offset

    def pairs(self) -> list[tuple[str, str]]:
        """Each (topic, group) that has an offset."""
        return [(topic, group) for topic, _, group in (key.partition("@") for key in self.table)]

    def forget(self, group: str) -> None:
        for table in (self.table, self.resets, self.pulled):
            for key in [key for key in table if key.partition("@")[2] == group]:
                del table[key]
        self.changed()

    def forget_topic(self, topic: str) -> None:
        self.table = {key: queues for key, queues in self.table.items() if key.partition("@")[0] != topic}
        self.changed()

    def clone(self, source: str, group: str, topic: str) -> None:
        if (offsets := self.table.get(f"{topic}@{source}")) is not None:
            self.table[f"{topic}@{group}"] = dict(offsets)
            self.changed()

    def copy(self, master: GroupOffsets) -> None:
        merged = self.table | {key: dict(queues) for key, queues in master.offset_table.items()}
        if merged != self.table:
            self.table = merged
            self.changed()
            self.save()

    def changed(self) -> None:
        self._unsaved = True
        self.broker.clock.touch()

    def _save_changes(self) -> None:
        """A jump passes hundreds of these turns in a second."""
        if self._unsaved:
            self._stage()
            self.broker.clock.defer(self.file.save_staged)

    def save(self) -> None:
        self._stage()
        self.file.save_staged()

    def _stage(self) -> None:
        self.file.stage(self.content())
        self._unsaved = False
        for save in self.on_save:
            save()

    def on_update(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(headers.GroupOffset)
        if header.commit_offset is None:
            raise Refusal(Response.SYSTEM_ERROR, "the custom field <commitOffset> is null")
        self.commit(header.consumer_group, header.topic, header.queue_id, header.commit_offset)
        return success()

    def on_query(self, channel: Channel, request: Command) -> Command:
        """A new group is sent to 0 while that message is still in memory, so consumeFromWhere is never consulted."""
        broker, header = self.broker, request.header_as(headers.GroupOffset)
        offset = self.get(header.consumer_group, header.topic, header.queue_id)
        if offset is not None and offset >= 0:
            return success(headers.Offset(offset))
        queue = broker.store.queue(header.topic, header.queue_id)
        if header.set_zero_if_not_found is False and not broker.rules.starts_empty_queue_at_0:
            raise Refusal(Response.QUERY_NOT_FOUND, "Not found, do not set to zero, maybe this group boot first")
        from_start = broker.rules.starts_empty_queue_at_0
        if queue is not None and queue.max > 0:
            from_start = is_in_memory(broker.store, broker.conf, queue, 0)
            if not header.topic.startswith(RETRY_PREFIX):
                who, backlog = (header.consumer_group, header.topic), queue.max - queue.min
                asked, history = broker.watch.starting(channel, *who, header.queue_id, from_start=from_start)
                broker.emit(StartedFrom(broker.name, *who, from_start, backlog, queue.min, asked, history))
        if not from_start:
            raise Refusal(Response.QUERY_NOT_FOUND, "Not found, V3_0_6_SNAPSHOT maybe this group consumer boot first")
        return success(headers.Offset(0))

    def on_who_consumes(self, channel: Channel, request: Command) -> Command:
        topic = request.header_as(headers.Topic).topic
        online = [name for name, group in self.broker.members.groups.items() if topic in group.subscriptions]
        stored = [group for stored_topic, group in self.pairs() if stored_topic == topic]
        return success(body=GroupList(tuple(dict.fromkeys(online + stored))))

    def on_reset(self, channel: Channel, request: Command) -> Command:
        """Changes nothing here: it tells the members, which save the new offsets (Broker2Client.resetOffset)."""
        broker, header = self.broker, request.header_as(headers.ResetOffset)
        topic = broker.topics.table.get(header.topic)
        if topic is None:
            message = f"[reset-offset] reset offset failed, no topic in this broker. topic={header.topic}"
            raise Refusal(Response.SYSTEM_ERROR, message)
        offsets = {}
        for queue_id in range(topic.write_queue_nums):
            current = self.get(header.group, header.topic, queue_id)
            if current is None or current == -1:
                raise Refusal(Response.SYSTEM_ERROR, f"THe consumer group <{header.group}> not exist")
            if header.timestamp == -1:
                wanted = broker.store.bounds(header.topic, queue_id)[1]
            else:
                wanted = broker.queries.offset_by_time(header.topic, queue_id, header.timestamp)
            offsets[queue_id] = wanted if header.is_force else min(wanted, current)
        group = broker.members.groups.get(header.group)
        if group is None:
            where = f"Group: {header.group} Topic: {header.topic} Timestamp: {header.timestamp}"
            raise Refusal(Response.CONSUMER_NOT_ONLINE, f"Consumer not online, so can not reset offset, {where}")
        new = self.report_reset(header.group, header.topic, offsets)
        for member in group.members:
            reset = headers.ResetOffset(header.topic, header.group, header.timestamp)
            broker.tell(member, Command(Request.RESET_CONSUMER_CLIENT_OFFSET, reset, new))
        return success(body=new)

    def report_reset(self, group: str, topic: str, offsets: dict[int, int]) -> NewOffsets:
        """Before the offsets of these queues move. Returns the body of the answer."""
        moves = [offset - (self.get(group, topic, queue_id) or 0) for queue_id, offset in offsets.items()]
        replayed, skipped = -sum(move for move in moves if move < 0), sum(move for move in moves if move > 0)
        self.broker.emit(OffsetsReset(group, topic, replayed, skipped))
        name = self.broker.conf.broker_name
        return NewOffsets({MessageQueue(topic, name, queue_id): offset for queue_id, offset in offsets.items()})

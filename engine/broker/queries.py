"""Looking up messages and offsets (QueryMessageProcessor, and the offset requests of AdminBrokerProcessor)."""

from typing import TYPE_CHECKING

from engine.protocol import headers
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.runtime.network import Channel
from engine.runtime.tasks import Future
from engine.store.index import Query

if TYPE_CHECKING:
    from engine.broker.broker import Broker

MOST_MATCHES = 64


class Queries:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.handlers |= {
            Request.GET_MIN_OFFSET: self.on_offset,
            Request.GET_MAX_OFFSET: self.on_offset,
            Request.SEARCH_OFFSET_BY_TIMESTAMP: self.on_offset,
            Request.VIEW_MESSAGE_BY_ID: self.on_view,
            Request.QUERY_MESSAGE: self.on_query,
        }

    def offset_by_time(self, topic: str, queue_id: int, time: int, *, is_upper: bool = False) -> int:
        store = self.broker.store
        if self.broker.rules.finds_nearest_time:
            return store.offset_by_time(topic, queue_id, time)
        if is_upper:
            return max(store.first_since(topic, queue_id, time + 1) - 1, 0)
        return store.first_since(topic, queue_id, time)

    def on_offset(self, channel: Channel, request: Command) -> Command:
        store, header = self.broker.store, request.header_as(headers.QueueOffset)
        if request.code == Request.SEARCH_OFFSET_BY_TIMESTAMP:
            is_upper = (header.boundary_type or "").upper() == "UPPER"
            found = self.offset_by_time(header.topic, header.queue_id, header.timestamp or 0, is_upper=is_upper)
            return success(headers.Offset(found))
        low, high = store.bounds(header.topic, header.queue_id)
        return success(headers.Offset(low if request.code == Request.GET_MIN_OFFSET else high))

    def message_at(self, position: int) -> bytes:
        if (data := self.broker.store.log.bytes_at(position)) is None:
            raise Refusal(Response.SYSTEM_ERROR, f"can not find message by the offset, {position}")
        return data

    def on_view(self, channel: Channel, request: Command) -> Command:
        return success(body=self.message_at(request.header_as(headers.Offset).offset))

    def on_query(self, channel: Channel, request: Command) -> None:
        broker, header = self.broker, request.header_as(headers.QueryMessage)

        def answer(found: Future[list[int]]) -> None:
            if found.error is not None:
                return channel.reply(request, Command(Response.SYSTEM_ERROR, remark=str(found.error)))
            queried = headers.Queried(broker.store.last_stored, broker.store.log.end)
            positions = (position for position in found.result() if position < broker.store.readable_end)
            body = b"".join(broker.store.log.bytes_at(position) or b"" for position in positions)
            missing = Command(
                Response.QUERY_NOT_FOUND, queried, remark="can not find message, maybe time range not correct"
            )
            channel.reply(request, success(queried, body) if body else missing)

        broker.clock.run_async(lambda: self._search(header)).watch(answer)

    async def _search(self, header: headers.QueryMessage) -> list[int]:
        """RocketMQ indexes a message's id as one more key, so either kind of query finds both."""
        index = self.broker.environment.index
        limit = max(min(self.broker.conf.default_query_max_num if header.unique else header.max_num, MOST_MATCHES), 0)
        since, until = (min(max(time, 0), 2**63 - 1) for time in (header.begin_timestamp, header.end_timestamp))
        by_key = await index.find(Query(header.topic, key=header.key, since=since, until=until), limit)
        by_id = await index.find(Query(header.topic, msg_id=header.key, since=since, until=until), limit)
        return [position for _, position in sorted({*by_key, *by_id})[-limit:]]

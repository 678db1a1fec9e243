"""RocketMQ 5 resets a group's offsets itself, whether or not it is online (useServerSideResetOffset).

No consumer is told. The next pull of each queue is answered with OFFSET_RESET, and until then the queue's offset
cannot be updated. Nor can that of a group or a topic that the broker does not have.
"""

from typing import TYPE_CHECKING

from engine.protocol import headers
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.reasons import Reason
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class Resets:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.handlers |= {
            Request.INVOKE_BROKER_TO_RESET_OFFSET: self.on_reset,
            Request.UPDATE_CONSUMER_OFFSET: self.on_update,
        }

    def on_update(self, channel: Channel, request: Command) -> Command:
        broker, header = self.broker, request.header_as(headers.GroupOffset)
        if header.consumer_group not in broker.groups.table:
            raise Refusal(Response.SUBSCRIPTION_GROUP_NOT_EXIST, f"Group {header.consumer_group} not exist!")
        if header.topic not in broker.topics.table:
            raise Refusal(Response.TOPIC_NOT_EXIST, f"Topic {header.topic} not exist!")
        if header.queue_id in broker.offsets.resets.get(f"{header.topic}@{header.consumer_group}", ()):
            return Command(Response.SUCCESS, remark="Offset has been previously reset")
        return broker.offsets.on_update(channel, request)

    def on_reset(self, channel: Channel, request: Command) -> Command:
        """It moves offsets forwards too, forced or not."""
        broker, header = self.broker, request.header_as(headers.ResetOffset)
        if not broker.conf.use_server_side_reset_offset:
            return broker.offsets.on_reset(channel, request)
        if broker.role.is_slave:
            raise Refusal(Response.SYSTEM_ERROR, "Can not reset offset in slave broker", Reason.NOT_MASTER)
        if (topic := broker.topics.table.get(header.topic)) is None:
            raise Refusal(Response.TOPIC_NOT_EXIST, f"Topic {header.topic} does not exist")
        if header.group not in broker.groups.table:
            raise Refusal(Response.SUBSCRIPTION_GROUP_NOT_EXIST, f"Group {header.group} does not exist")
        if header.queue_id is not None and header.queue_id >= 0:
            offsets = {header.queue_id: self._wanted(header, header.queue_id, header.offset)}
        else:
            offsets = {queue_id: self._wanted(header, queue_id, None) for queue_id in range(topic.read_queue_nums)}
        if not offsets:
            raise Refusal(Response.SYSTEM_ERROR, "No queues to reset.")
        new = broker.offsets.report_reset(header.group, header.topic, offsets)
        broker.offsets.resets.setdefault(f"{header.topic}@{header.group}", {}).update(offsets)
        for queue_id, offset in offsets.items():
            broker.offsets.commit(header.group, header.topic, queue_id, offset)
        return success(body=new)

    def _wanted(self, header: headers.ResetOffset, queue_id: int, given: int | None) -> int:
        low, high = self.broker.store.bounds(header.topic, queue_id)
        if given is not None and given != -1:
            if not low <= given <= high + 1:
                raise Refusal(Response.SYSTEM_ERROR, f"Target offset {given} not in consume queue range [{low}-{high}]")
            return given
        if header.timestamp < 0:
            return high
        return self.broker.queries.offset_by_time(header.topic, queue_id, header.timestamp)

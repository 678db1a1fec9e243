"""mqadmin's subcommands that move a group's offsets."""

from engine.client.admin import Admin
from engine.protocol import headers
from engine.protocol.bodies import ConsumeStats, MessageQueue, NewOffsets
from engine.protocol.codes import Request, Response
from engine.protocol.errors import MqError
from engine.runtime.tasks import Steps
from playground.commands.mqadmin import TOPIC, columns, printed, subcommand
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Result, opt, switch


@subcommand(
    "cloneGroupOffset",
    opt("-s --srcGroup", kinds.GROUP, REQUIRED, name="source"),
    opt("-d --destGroup", kinds.GROUP, REQUIRED, name="destination"),
    TOPIC,
)
def clone_group_offset(admin: Admin, source: str, destination: str, topic: str) -> Steps[Result]:
    """The topic only finds the brokers: every offset of the source is copied (CloneGroupOffsetCommand)."""
    for queue, row in (yield from admin.consume_stats(source)).offset_table.items():
        address = yield from admin.address_of(MessageQueue(topic, queue.broker_name, queue.queue_id))
        header = headers.GroupOffset(destination, queue.topic, queue.queue_id, row.consumer_offset)
        yield from admin.do(address, Request.UPDATE_CONSUMER_OFFSET, header)
    return printed([f"clone group offset success. srcGroup[{source}], destGroup=[{destination}], topic[{topic}]"])


def _timestamp(text: str) -> tuple[str, int | kinds.When]:
    is_number = text.removeprefix("-").isdecimal() and len(text) < 19
    return text, -1 if text == "now" else int(text) if is_number else kinds.parse_when(text)


@subcommand(
    "resetOffsetByTime",
    opt("-g --group", kinds.GROUP, REQUIRED),
    TOPIC,
    opt("-s --timestamp", Kind("TIME", _timestamp, lambda _: ["now"]), REQUIRED),
    opt("-f --force", kinds.BOOLEAN, True),
    switch("-c --cplus"),
    destructive=True,
)
def reset_offset_by_time(
    admin: Admin, group: str, topic: str, timestamp: tuple[str, int | kinds.When], force: bool, cplus: bool
) -> Steps[Result]:
    typed, when = timestamp
    time = when if isinstance(when, int) else when.on(admin.clock.now, admin.clock.zone)
    words = (
        f"[{group}], topic[{topic}], force[{str(force).lower()}], timestamp(string)[{typed}], timestamp(long)[{time}]"
    )
    offsets: dict[MessageQueue, int] = {}
    try:
        for address in (yield from admin.addresses_with(topic)):
            header = headers.ResetOffset(topic, group, time, force)
            offsets |= (
                yield from admin.get(address, Request.INVOKE_BROKER_TO_RESET_OFFSET, header, NewOffsets)
            ).offset_table
    except MqError as error:
        if error.code != Response.CONSUMER_NOT_ONLINE:
            raise
        lines = yield from _reset_offline(admin, group, topic, time, force)
        return printed([f"rollback consumer offset by specified consumerGroup{words}", *lines])
    layout = "%-40s  %-40s  %-40s"
    lines = [
        f"rollback consumer offset by specified group{words}",
        columns(layout, "#brokerName", "#queueId", "#offset"),
    ]
    return printed(
        lines + [columns(layout, queue.broker_name, queue.queue_id, offset) for queue, offset in offsets.items()]
    )


def _reset_offline(admin: Admin, group: str, topic: str, time: int, force: bool) -> Steps[list[str]]:
    layout = "  ".join(["%-20s"] * 6)
    lines = [
        columns(
            layout, "#brokerName", "#queueId", "#brokerOffset", "#consumerOffset", "#timestampOffset", "#rollbackOffset"
        )
    ]
    for address in (yield from admin.addresses_with(topic)):
        stats = yield from admin.get(address, Request.GET_CONSUME_STATS, headers.Group(group, topic), ConsumeStats)
        for queue, row in stats.offset_table.items():
            wanted = yield from admin.offset_at(address, queue, time)
            offset = wanted if force else min(wanted, row.consumer_offset)
            yield from admin.store_offset(group, queue, offset)
            lines.append(
                columns(
                    layout, queue.broker_name, queue.queue_id, row.broker_offset, row.consumer_offset, wanted, offset
                )
            )
    return lines

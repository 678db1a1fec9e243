"""mqadmin's subcommands for messages."""

from engine.client.admin import Admin
from engine.client.sending import Message, Sender
from engine.client.settings import ProducerSettings
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import ClientError, Response
from engine.protocol.errors import MqError
from engine.protocol.record import Record, host_text
from engine.runtime.tasks import Steps, wait
from playground.commands.journey import body_text
from playground.commands.mqadmin import TOPIC, columns, printed, stamp, subcommand
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Result, opt, switch

MESSAGE_ID = opt("-i --msgId", Kind("ID"), REQUIRED, name="msg_id")
QUEUE_ID = kinds.integer(0, 2**31 - 1, "ID")


def _track(admin: Admin, record: Record, group: str) -> Steps[tuple[str, str]]:
    try:
        online = yield from admin.consumer_connections(group)
        if online.consume_type == "CONSUME_ACTIVELY":
            return "PULL", "null"
        progress = (yield from admin.consume_stats(group)).offset_table
        brokers = (yield from admin.cluster_info()).broker_addr_table.values()
    except MqError as error:
        return (
            "NOT_ONLINE" if error.code == Response.CONSUMER_NOT_ONLINE else "UNKNOWN",
            f"CODE:{error.code} DESC:{error.message}",
        )
    name = next(
        (data.broker_name for data in brokers if host_text(record.store_host) in data.broker_addrs.values()), ""
    )
    row = progress.get(MessageQueue(record.topic, name, record.queue_id))
    if row is None or row.consumer_offset <= record.queue_offset:
        return "NOT_CONSUME_YET", "null"
    subscription = (online.subscription_table or {}).get(record.topic)
    filtered = subscription and subscription.tags_set and record.tag not in subscription.tags_set
    return "CONSUMED_BUT_FILTERED" if filtered else "CONSUMED", "null"


def _describe(admin: Admin, record: Record, *, offset_id: bool = True) -> Steps[list[str]]:
    """The real one saves the body to a file and prints the path. This prints the body."""
    properties = ", ".join(f"{name}={value}" for name, value in record.properties.items())
    fields = {"OffsetID": record.offset_id} if offset_id else {}
    fields |= {
        "Topic": record.topic,
        "Tags": f"[{record.tag or 'null'}]",
        "Keys": f"[{record.properties.get('KEYS', 'null')}]",
        "Queue ID": str(record.queue_id),
        "Queue Offset": str(record.queue_offset),
        "CommitLog Offset": str(record.physical_offset),
        "Reconsume Times": str(record.reconsume_times),
        "Born Timestamp": stamp(admin, record.born_timestamp),
        "Store Timestamp": stamp(admin, record.store_timestamp),
        "Born Host": host_text(record.born_host),
        "Store Host": host_text(record.store_host),
        "System Flag": str(record.sys_flag),
        "Properties": f"{{{properties}}}",
        "Message Body": body_text(record, 1000),
    }
    tracks = []
    for group in (yield from admin.groups_of(record.topic)):
        kind, problem = yield from _track(admin, record, group)
        tracks.append(f"MessageTrack [consumerGroup={group}, trackType={kind}, exceptionDesc={problem}]")
    return [
        *(f"{name + ':':<20} {value}" for name, value in fields.items()),
        "",
        "",
        "".join(tracks) or "WARN: No Consumer",
    ]


@subcommand("queryMsgById", MESSAGE_ID, changes=False)
def query_by_id(admin: Admin, msg_id: str) -> Steps[Result]:
    lines = []
    for one in msg_id.split(","):
        lines += yield from _describe(admin, (yield from admin.message_by_offset_id(one.strip())))
    return printed(lines)


@subcommand("queryMsgByKey", TOPIC, opt("-k --msgKey", Kind("KEY"), REQUIRED, name="key"), changes=False)
def query_by_key(admin: Admin, topic: str, key: str) -> Steps[Result]:
    layout, records = "%-50s %4s %40s", (yield from admin.messages_by_key(topic, key))
    rows = [columns(layout, record.msg_id, record.queue_id, record.queue_offset) for record in records]
    return printed(
        [columns(layout, "#Message ID", "#QID", "#Offset"), *rows], ids=[record.msg_id for record in records]
    )


@subcommand("queryMsgByUniqueKey", TOPIC, MESSAGE_ID, switch("-a --showAll", name="show_all"), changes=False)
def query_by_unique_key(admin: Admin, topic: str, msg_id: str, show_all: bool) -> Steps[Result]:
    records = sorted((yield from admin.messages_by_key(topic, msg_id, unique=True)), key=lambda r: r.store_timestamp)
    lines = []
    for record in records if show_all else records[:1]:
        lines += yield from _describe(admin, record, offset_id=False)
    return printed(lines)


@subcommand(
    "queryMsgByOffset",
    TOPIC,
    opt("-b --brokerName", kinds.BROKER_NAME, REQUIRED, name="name"),
    opt("-i --queueId", QUEUE_ID, REQUIRED, name="queue_id"),
    opt("-o --offset", kinds.integer(0, 2**63 - 1), REQUIRED),
    changes=False,
)
def query_by_offset(admin: Admin, topic: str, name: str, queue_id: int, offset: int) -> Steps[Result]:
    pulled, records = yield from admin.pull(MessageQueue(topic, name, queue_id), offset, 1)
    if not records:
        raise MqError(
            Response.PULL_NOT_FOUND,
            f"no message at {offset}: minOffset={pulled.min_offset}, maxOffset={pulled.max_offset}",
        )
    records[0].properties |= {"MIN_OFFSET": str(pulled.min_offset), "MAX_OFFSET": str(pulled.max_offset)}
    return printed((yield from _describe(admin, records[0])))


@subcommand(
    "sendMessage",
    TOPIC,
    opt("-p --body", kinds.TEXT, REQUIRED),
    opt("-k --key", Kind("KEY")),
    opt("-c --tags", Kind("TAG"), name="tag"),
    opt("-b --broker", kinds.BROKER_NAME, name="name"),
    opt("-i --qid", QUEUE_ID, name="queue_id"),
)
def send_message(
    admin: Admin, topic: str, body: str, key: str | None, tag: str | None, name: str | None, queue_id: int | None
) -> Steps[Result]:
    """From a producer made for the purpose, so always with a fresh route."""
    if queue_id is not None and name is None:
        raise MqError(ClientError.UNSPECIFIED, "Broker name must be set if the queue is chosen!")
    sender = Sender(admin.name, admin.network, admin.name_servers, ProducerSettings())
    sender.credentials = admin.credentials
    message = Message(
        topic, body.strip().encode("utf-8", "replace"), {k: v for k, v in (("KEYS", key), ("TAGS", tag)) if v}
    )
    if name is not None and queue_id is not None:
        message.queue = MessageQueue(topic, name, queue_id)
    try:
        result = yield from wait(sender.spawn(sender.send(message)))
    finally:
        sender.end()
    layout = "%-32s  %-4s  %-20s    %s"
    row = columns(layout, result.queue.broker_name, result.queue.queue_id, result.status, result.msg_id)
    return printed([columns(layout, "#Broker Name", "#QID", "#Send Result", "#MsgId"), row], id=result.msg_id)

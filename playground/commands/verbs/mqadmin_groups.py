"""mqadmin's subcommands for groups and their members."""

from contextlib import suppress
from typing import Any

from engine.client.admin import Admin
from engine.protocol import fastjson, headers
from engine.protocol.bodies import Connections, ConsumeStats, GroupConfig, MessageQueue, RetryPolicy
from engine.protocol.codes import VERSION, Request, Response
from engine.protocol.errors import Malformed, MqError
from engine.protocol.names import DLQ_PREFIX, RETRY_PREFIX
from engine.protocol.pop import POP, PULL, ConsumeMode
from engine.protocol.texts import group_text
from engine.runtime.tasks import Steps
from playground.commands.mqadmin import BROKER, CLUSTER, TOPIC, columns, deletion_lines, masters, printed, subcommand
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Result, opt
from playground.text.formats import date
from playground.text.problems import Problem
from playground.text.words import t

GROUP = opt("-g --groupName", kinds.GROUP, REQUIRED, name="group")
SMALL = kinds.integer(0, 1024)


def _version(number: int) -> str:
    return "V4_9_8" if number == VERSION else str(number)


def _retry_policy(text: str) -> RetryPolicy:
    try:
        return fastjson.convert(fastjson.loads(text.encode()), RetryPolicy)
    except Malformed as error:
        raise Problem(t("pop.bad_policy", error=str(error))) from None


def _require_policies(admin: Admin, address: str) -> Steps[None]:
    """A 4.9 broker would drop them without a word."""
    try:
        yield from admin.do(address, Request.GET_ALL_MESSAGE_REQUEST_MODE)
    except MqError as error:
        if error.code == Response.REQUEST_CODE_NOT_SUPPORTED:
            raise MqError(error.code, t("pop.no_policies", address=address)) from None
        raise


@subcommand(
    "updateSubGroup",
    BROKER,
    CLUSTER,
    GROUP,
    opt("-s --consumeEnable", kinds.BOOLEAN, True, name="consume_enable"),
    opt("-m --consumeFromMinEnable", kinds.BOOLEAN, False, name="consume_from_min_enable"),
    opt("-d --consumeBroadcastEnable", kinds.BOOLEAN, False, name="consume_broadcast_enable"),
    opt("-o --consumeMessageOrderly", kinds.BOOLEAN, name="consume_message_orderly"),
    opt("-p --groupRetryPolicy", Kind("JSON", _retry_policy), name="group_retry_policy"),
    opt("-q --retryQueueNums", SMALL, 1, name="retry_queue_nums"),
    opt("-r --retryMaxTimes", kinds.QUEUE_COUNT, 16, name="retry_max_times"),
    opt("-i --brokerId", SMALL, 0, name="broker_id"),
    opt("-w --whichBrokerWhenConsumeSlowly", SMALL, 1, name="which_broker_when_consume_slowly"),
    opt("-a --notifyConsumerIdsChanged", kinds.BOOLEAN, True, name="notify_consumer_ids_changed_enable"),
)
def update_sub_group(
    admin: Admin, address: str | None, cluster: str | None, group: str, **fields: Any
) -> Steps[Result]:
    config, lines = GroupConfig(group, **fields), []
    targets = yield from masters(admin, address, cluster)
    for target in targets if config.consume_message_orderly or config.group_retry_policy else ():
        yield from _require_policies(admin, target)
    for target in targets:
        yield from admin.do(target, Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, body=config)
        lines.append(f"create subscription group to {target} success.")
    return printed([*lines, group_text(config)])


@subcommand(
    "deleteSubGroup",
    BROKER,
    CLUSTER,
    GROUP,
    opt("-r --removeOffset", kinds.BOOLEAN, False, name="remove_offset"),
    destructive=True,
)
def delete_sub_group(
    admin: Admin, address: str | None, cluster: str | None, group: str, remove_offset: bool
) -> Steps[Result]:
    lines, where = [], f" in cluster [{cluster}]" if cluster else ""
    for target in (yield from masters(admin, address, cluster)):
        yield from admin.do(
            target, Request.DELETE_SUBSCRIPTIONGROUP, headers.DeleteGroup(group, remove_offset, remove_offset)
        )
        lines.append(f"delete subscription group [{group}] from broker [{target}]{where} success.")
    if cluster:
        for topic in (RETRY_PREFIX + group, DLQ_PREFIX + group):
            yield from admin.delete_topic(cluster, topic)
            lines += deletion_lines(topic, cluster)
    return printed(lines)


@subcommand(
    "consumerProgress",
    opt("-g --groupName", kinds.GROUP, name="group"),
    opt("-t --topicName", kinds.TOPIC, name="topic"),
    opt("-s --showClientIP", kinds.BOOLEAN, False, name="show_clients"),
    changes=False,
)
def consumer_progress(admin: Admin, group: str | None, topic: str | None, show_clients: bool) -> Steps[Result]:
    if group is None:
        return (yield from _all_groups(admin))
    stats = yield from admin.consume_stats(group, topic, or_by_topic=True)
    owners: dict[MessageQueue, str] = {}
    if show_clients:
        with suppress(MqError):
            for member in (yield from admin.consumer_connections(group)).connection_set:
                info = yield from admin.running_info(group, member.client_id)
                owners |= dict.fromkeys(info.mq_table, member.client_id.partition("@")[0])
    layout = f"%-64.64s  %-32.32s  %-4s  %-20s  %-20s  {'%-20s ' if show_clients else '%.0s'}%-20s  %s"
    lines = [
        columns(
            layout,
            "#Topic",
            "#Broker Name",
            "#QID",
            "#Broker Offset",
            "#Consumer Offset",
            "#Client IP",
            "#Diff",
            "#LastTime",
        )
    ]
    rows = []
    for queue, row in sorted(stats.offset_table.items()):
        diff, last = (
            row.broker_offset - row.consumer_offset,
            date(row.last_timestamp, admin.clock.zone) if row.last_timestamp else "N/A",
        )
        cells = (queue.topic, queue.broker_name, queue.queue_id, row.broker_offset, row.consumer_offset)
        lines.append(columns(layout, *cells, owners.get(queue, "N/A"), diff, last))
        rows.append({"topic": queue.topic, "queue": queue.label, "diff": diff})
    lines += ["", f"Consume TPS: {stats.consume_tps:.2f}", f"Diff Total: {stats.diff_total}"]
    return printed(lines, queues=rows, diffTotal=stats.diff_total)


def _all_groups(admin: Admin) -> Steps[Result]:
    layout = "%-64.64s  %-6s  %-24s %-5s  %-14s  %-7s  %s"
    lines = [columns(layout, "#Group", "#Count", "#Version", "#Type", "#Model", "#TPS", "#Diff Total")]
    for topic in (yield from admin.topics()):
        if topic.startswith(RETRY_PREFIX):
            group, stats, online = topic.removeprefix(RETRY_PREFIX), ConsumeStats(), Connections()
            with suppress(MqError):
                stats = yield from admin.consume_stats(group)
            with suppress(MqError):
                online = yield from admin.consumer_connections(group)
            members, pushes = online.connection_set, online.consume_type == "CONSUME_PASSIVELY"
            version = _version(min(member.version for member in members)) if members else "OFFLINE"
            kind, model = ("PUSH", online.message_model) if pushes else ("PULL" if members else "", "")
            lines.append(
                columns(layout, group, len(members), version, kind, model, int(stats.consume_tps), stats.diff_total)
            )
    return printed(lines)


@subcommand("consumerConnection", opt("-g --consumerGroup", kinds.GROUP, REQUIRED, name="group"), BROKER, changes=False)
def consumer_connection(admin: Admin, group: str, address: str | None) -> Steps[Result]:
    online, layout = (yield from admin.consumer_connections(group, address)), "%-36s %-22s %-10s %s"
    lines = [columns(layout, "#ClientId", "#ClientAddr", "#Language", "#Version")]
    lines += [
        columns(layout, c.client_id, c.client_addr, c.language, _version(c.version)) for c in online.connection_set
    ]
    lines += ["", "Below is subscription:", columns("%-20s %s", "#Topic", "#SubExpression")]
    lines += [columns("%-20s %s", sub.topic, sub.sub_string) for sub in (online.subscription_table or {}).values()]
    lines += ["", f"ConsumeType: {online.consume_type}", f"MessageModel: {online.message_model}"]
    return printed([*lines, f"ConsumeFromWhere: {online.consume_from_where}"])


@subcommand(
    "producerConnection", opt("-g --producerGroup", Kind("GROUP"), REQUIRED, name="group"), TOPIC, changes=False
)
def producer_connection(admin: Admin, group: str, topic: str) -> Steps[Result]:
    address = (yield from admin.addresses_with(topic))[0]
    online = yield from admin.get(
        address, Request.GET_PRODUCER_CONNECTION_LIST, headers.ProducerGroup(group), Connections
    )
    return printed(
        [
            columns("%04d  %-32s %-22s %-8s %s", number, c.client_id, c.client_addr, c.language, _version(c.version))
            for number, c in enumerate(online.connection_set, 1)
        ]
    )


@subcommand(
    "setConsumeMode",
    BROKER,
    CLUSTER,
    opt("-t --topicName", kinds.TOPIC, REQUIRED, name="topic"),
    opt("-g --groupName", kinds.GROUP, REQUIRED, name="group"),
    opt("-m --mode", kinds.choice(PULL, POP), REQUIRED, name="consume_mode"),
    opt("-q --popShareQueueNum", kinds.integer(-1, 1024), 0, name="pop_share"),
)
def set_consume_mode(
    admin: Admin, address: str | None, cluster: str | None, topic: str, group: str, consume_mode: str, pop_share: int
) -> Steps[Result]:
    lines = []
    for target in (yield from masters(admin, address, cluster)):
        mode = ConsumeMode(topic, group, consume_mode, pop_share)
        yield from admin.do(target, Request.SET_MESSAGE_REQUEST_MODE, body=mode)
        lines.append(f"set consume mode to {target} success.")
    result = printed(
        [*lines, f"topic[{topic}] group[{group}] consume mode[{consume_mode}] popShareQueueNum[{pop_share}]"]
    )
    return Result(result.data, f"{result.text}\n{t('pop.mode_set')}") if consume_mode == POP else result

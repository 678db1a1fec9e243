"""mqadmin's subcommands for topics."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from engine.client.admin import Admin
from engine.protocol import fastjson, headers
from engine.protocol.bodies import StatsData, TopicConfig
from engine.protocol.codes import ClientError, Request
from engine.protocol.errors import MqError
from engine.protocol.names import DLQ_PREFIX, MASTER_ID, RETRY_PREFIX
from engine.protocol.texts import topic_text
from engine.runtime.tasks import Steps
from playground.commands.mqadmin import (
    BROKER,
    CLUSTER,
    TOPIC,
    columns,
    deletion_lines,
    masters,
    printed,
    stamp,
    subcommand,
)
from playground.commands.verbs.send_versions import ignored_attributes
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Result, opt, switch
from playground.session.session import Session


def _ignored(session: Session, arguments: Mapping[str, Any]) -> list[str]:
    address, cluster, attributes = (arguments[name] for name in ("address", "cluster", "attributes"))
    brokers = [broker for broker in session.snapshot().brokers if broker.is_up] if attributes else []
    targets = [it.name for it in brokers if it.address == address or (it.cluster == cluster and it.is_master)]
    return ignored_attributes(session, arguments["topic"], attributes, targets)


@subcommand(
    "updateTopic",
    BROKER,
    CLUSTER,
    TOPIC,
    opt("-r --readQueueNums", kinds.QUEUE_COUNT, 8, name="read"),
    opt("-w --writeQueueNums", kinds.QUEUE_COUNT, 8, name="write"),
    opt("-p --perm", kinds.PERM, 6),
    opt("-o --order", kinds.BOOLEAN, False),
    opt("-u --unit", kinds.BOOLEAN, False),
    opt("-s --hasUnitSub", kinds.BOOLEAN, False, name="unit_sub"),
    opt(
        "-a --attributes", Kind("+KEY=VALUE", str, lambda _: [f"+message.type={name}" for name in kinds.MESSAGE_TYPES])
    ),
    warnings=_ignored,
)
def update_topic(
    admin: Admin,
    address: str | None,
    cluster: str | None,
    topic: str,
    read: int,
    write: int,
    perm: int,
    order: bool,
    unit: bool,
    unit_sub: bool,
    attributes: str | None,
) -> Steps[Result]:
    config, lines = TopicConfig(topic, read, write, perm, topic_sys_flag=unit | unit_sub << 1, order=order), []
    for target in (yield from masters(admin, address, cluster)):
        yield from admin.update_topic(target, config, attributes)
        lines.append(f"create topic to {target} success.")
    return printed([*lines, topic_text(config)])


@subcommand("deleteTopic", TOPIC, opt("-c --clusterName", kinds.CLUSTER, REQUIRED, name="cluster"), destructive=True)
def delete_topic(admin: Admin, topic: str, cluster: str) -> Steps[Result]:
    yield from admin.delete_topic(cluster, topic)
    return printed(deletion_lines(topic, cluster))


@subcommand("updateTopicPerm", BROKER, CLUSTER, TOPIC, opt("-p --perm", kinds.PERM, REQUIRED))
def update_topic_perm(admin: Admin, address: str | None, cluster: str | None, topic: str, perm: int) -> Steps[Result]:
    """Also gives every target the *first* broker's queue counts, as the real one does."""
    route = yield from admin.fetch_route(topic)
    first = route.queue_datas[0]
    config = TopicConfig(
        topic, first.read_queue_nums, first.write_queue_nums, perm, topic_sys_flag=first.topic_sys_flag
    )
    old = first.perm
    if address:
        names = [data.broker_name for data in route.broker_datas if data.broker_addrs.get(MASTER_ID) == address]
        if not names:
            raise MqError(ClientError.UNSPECIFIED, "updateTopicPerm error broker not exit or broker is not master!.")
        old = next(data.perm for data in route.queue_datas if data.broker_name == names[0])
        if old == perm:
            return printed(["new perm equals to the old one!"])
    lines = []
    for target in (yield from masters(admin, address, cluster)):
        yield from admin.update_topic(target, config)
        lines.append(f"update topic perm from {old} to {perm} in {target} success.")
    return printed([*lines, f"{topic_text(config)}."] if address else lines)


def _own_topics(admin: Admin) -> Steps[list[str]]:
    return [topic for topic in (yield from admin.topics()) if not topic.startswith((RETRY_PREFIX, DLQ_PREFIX))]


@subcommand("topicList", switch("-c --clusterModel", name="by_cluster"), changes=False)
def topic_list(admin: Admin, by_cluster: bool) -> Steps[Result]:
    if not by_cluster:
        topics = list((yield from admin.topics()))
        return printed(topics, topics=topics)
    lines = [columns("%-20s  %-48s  %-48s", "#Cluster Name", "#Topic", "#Consumer Group")]
    for topic in (yield from _own_topics(admin)):
        cluster, groups = "", [""]
        with suppress(MqError):
            cluster = (yield from admin.fetch_route(topic)).broker_datas[0].cluster
            groups = list((yield from admin.groups_of(topic))) or groups
        lines += [columns("%-20.20s  %-64.64s  %-64.64s", cluster, topic, group) for group in groups]
    return printed(lines)


@subcommand("topicRoute", TOPIC, switch("-l --list", name="as_list"), changes=False)
def topic_route(admin: Admin, topic: str, as_list: bool) -> Steps[Result]:
    route = yield from admin.fetch_route(topic)
    if not as_list:
        return printed([fastjson.dumps(route, pretty=True).decode()])
    layout, queues = "%-45s %-32s %-50s %-10s %-11s %-5s", {data.broker_name: data for data in route.queue_datas}
    lines = [columns(layout, "#ClusterName", "#BrokerName", "#BrokerAddrs", "#ReadQueue", "#WriteQueue", "#Perm")]
    for data in sorted(route.broker_datas, key=lambda data: data.broker_name):
        data_queues, addresses = (
            queues[data.broker_name],
            ", ".join(f"{id_}={at}" for id_, at in data.broker_addrs.items()),
        )
        lines.append(
            columns(
                layout,
                data.cluster,
                data.broker_name,
                f"{{{addresses}}}",
                data_queues.read_queue_nums,
                data_queues.write_queue_nums,
                data_queues.perm,
            )
        )
    reads, writes = sum(d.read_queue_nums for d in queues.values()), sum(d.write_queue_nums for d in queues.values())
    return printed([*lines, "-" * 158, columns(layout, "Total:", len(queues), "", reads, writes, "")])


@subcommand("topicStatus", TOPIC, changes=False)
def topic_status(admin: Admin, topic: str) -> Steps[Result]:
    layout, stats = "%-32.32s  %-4s  %-20s  %-20s    %s", sorted((yield from admin.topic_stats(topic)).items())
    lines = [columns(layout, "#Broker Name", "#QID", "#Min Offset", "#Max Offset", "#Last Updated")]
    for queue, row in stats:
        updated = stamp(admin, row.last_update_timestamp) if row.last_update_timestamp else ""
        lines.append(columns(layout, queue.broker_name, queue.queue_id, row.min_offset, row.max_offset, updated))
    return printed(lines, queues={queue.label: {"min": row.min_offset, "max": row.max_offset} for queue, row in stats})


def _flow(admin: Admin, addresses: list[str], name: str, key: str) -> Steps[tuple[float, int]]:
    """Messages a second, and in the last day, over several brokers."""
    rate, count = 0.0, 0
    for address in addresses:
        with suppress(MqError):
            data = yield from admin.get(
                address, Request.VIEW_BROKER_STATS_DATA, headers.StatsQuery(name, key), StatsData
            )
            rate += data.stats_minute.tps
            count += data.stats_day.sum or data.stats_hour.sum or data.stats_minute.sum
    return rate, count


@subcommand(
    "statsAll", switch("-a --activeTopic", name="active"), opt("-t --topic", kinds.TOPIC, name="only"), changes=False
)
def stats_all(admin: Admin, active: bool, only: str | None) -> Steps[Result]:
    layout = "%-64.64s  %-64.64s %12s %11s %11s %14s %14s"
    lines = [
        columns(
            layout, "#Topic", "#Consumer Group", "#Accumulation", "#InTPS", "#OutTPS", "#InMsg24Hour", "#OutMsg24Hour"
        )
    ]
    for topic in (yield from _own_topics(admin)):
        if only not in (None, topic):
            continue
        with suppress(MqError):
            addresses, groups = (yield from admin.addresses_with(topic)), (yield from admin.groups_of(topic))
            rate_in, count_in = yield from _flow(admin, addresses, "TOPIC_PUT_NUMS", topic)
            if not groups and (count_in or not active):
                lines.append(columns(layout, topic, "", 0, f"{rate_in:.2f}", "", count_in, "NO_CONSUMER"))
            for group in groups:
                rate_out, count_out = yield from _flow(admin, addresses, "GROUP_GET_NUMS", f"{topic}@{group}")
                backlog = 0
                with suppress(MqError):
                    backlog = max((yield from admin.consume_stats(group, topic)).diff_total, 0)
                if count_in or count_out or not active:
                    lines.append(
                        columns(layout, topic, group, backlog, f"{rate_in:.2f}", f"{rate_out:.2f}", count_in, count_out)
                    )
    return printed(lines)

"""Stores: what retention is about to take, and files that are not as they should be."""

from collections.abc import Iterator

from msgspec.structs import replace

from engine.conf.retention import FORCED_PERCENT, HOUR
from engine.home.watched import MISSING
from engine.protocol.bodies import TopicConfig
from engine.protocol.names import TOOLS_GROUP, is_system_group
from engine.snapshot import queues
from engine.snapshot.views import BrokerView, Expiry, Snapshot
from playground.doctor.conf_lines import file_problem_text
from playground.doctor.fixes import common
from playground.doctor.fixes.commands import RestoreConf, UpdateTopic
from playground.doctor.model import Cause, Finding, finding, fix
from playground.doctor.rules import rule
from playground.doctor.rules.brokers import disk_fix
from playground.doctor.rules.neighbours import plain_path
from playground.text.words import listed, plain

GRACE_HOURS = 72


def _unread(snapshot: Snapshot, broker: BrokerView, expiry: Expiry) -> dict[str, dict[str, int]]:
    """For each group and topic, the messages in those segments that it has not read."""
    unread: dict[str, dict[str, int]] = {}
    for topic, _, group in (key.partition("@") for key in broker.offsets):
        firsts = expiry.minimums.get(topic)
        if firsts and group != TOOLS_GROUP and not is_system_group(group):
            count = sum(
                max(min(firsts.get(state.queue.queue_id, 0), state.max) - max(state.offset or 0, state.min), 0)
                for state in queues.queue_states(snapshot, broker, topic, group)
            )
            if count:
                unread.setdefault(group, {})[topic] = count
    return unread


@rule
def expiring_unconsumed(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.serving.values():
        store = broker.store
        if store is None or (expiry := store.expiry) is None:
            continue
        hours = broker.conf.in_force["fileReservedTime"]
        longer = max(int(hours), (snapshot.now - expiry.written) // HOUR) + GRACE_HOURS
        keep = common.set_conf(broker, "fileReservedTime", longer)
        forced = (store.disk_percent or 0) > FORCED_PERCENT and broker.conf.is_on("cleanFileForciblyEnable")
        if forced:
            grow = disk_fix(broker)
            keep = replace(grow, commands=keep.commands + grow.commands)
        for group, topics in _unread(snapshot, broker, expiry).items():
            yield finding(
                "expiring_unconsumed",
                "info" if "conf" in broker.unknown else "warning",
                (group, broker.name),
                snapshot,
                broker,
                [keep],
                variant="forced" if forced else "aged",
                node=broker.name,
                group=group,
                topics=listed(topics),
                count=sum(topics.values()),
                left=max(expiry.due - snapshot.now, 0),
                hours=hours,
                segments=expiry.segments,
                percent=store.disk_percent,
            )


@rule
def damaged_tables(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        for name, table in broker.tables.items():
            file = table.file.removesuffix(".bak")
            # With no file and no .bak a table counts as new, whatever the running broker holds.
            is_lost = snapshot.source == "playground" and not table.data and _holds_more(snapshot, broker, name)
            if not (table.problem or is_lost) or (broker.failure and broker.failure.hint == name):
                continue
            at = Cause.at_problem(plain(table.problem or file_problem_text(MISSING)), file)
            about = (broker.name, file)
            if snapshot.source == "files":
                yield finding("table_from_backup", "warning", about, snapshot, at=at, file=file)
            else:
                restore = fix("save_table" if broker.is_up else "restore_table", [RestoreConf(broker.name)], file=name)
                variant = "running" if broker.is_up else "stopped"
                yield finding(
                    "damaged_table", "warning", about, snapshot, None, [restore], variant=variant, at=at, file=file
                )


def _holds_more(snapshot: Snapshot, broker: BrokerView, table: str) -> bool:
    """Whether it has topics or groups that a start would not make by itself."""
    if table == "topics.json":
        return any(not queues.is_system(topic, snapshot) for topic in broker.topics)
    return table == "subscriptionGroup.json" and bool(broker.groups.keys() - broker.conf.profile.own_groups)


@rule
def queues_without_a_topic(snapshot: Snapshot) -> Iterator[Finding]:
    """Deleting a topic takes its queues too, so this is left only by a topics.json that was lost or rolled back."""
    for broker in common.masters_up(snapshot):
        for topic, written in broker.queues.items():
            count = sum(high - low for low, high in written.values())
            if count and topic not in broker.topics and topic[0] != "%" and not queues.is_system(topic, snapshot):
                read = (ids for key, ids in broker.offsets.items() if key.partition("@")[0] == topic)
                size = max(max(ids, default=0) for ids in (written, *read)) + 1
                create = UpdateTopic(broker.name, TopicConfig(topic, size, size))
                yield finding(
                    "topic_lost",
                    "error",
                    (topic, broker.name),
                    snapshot,
                    broker,
                    [fix("recreate_topic", [create], topic=topic, queues=size)],
                    topic=topic,
                    node=broker.name,
                    count=count,
                )


@rule
def commitlog_outside_the_store(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers if snapshot.source != "playground" else ():
        root, log = (broker.conf.in_force.get(key, "") for key in ("storePathRootDir", "storePathCommitLog"))
        inside = plain_path(root) + "/"
        if any(misread.key.startswith("storePath") and misread.taken for misread in broker.conf.misreads):
            continue
        if log and not plain_path(log).startswith(inside):
            yield finding("split_store", "info", (broker.name,), snapshot, broker, node=broker.name, root=root, log=log)

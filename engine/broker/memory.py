"""What a running broker holds only in memory, beyond its settings and topics. External clients are left out."""

from collections.abc import Callable, Mapping
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import astuple

from engine.broker.access import Access
from engine.broker.broker import Broker
from engine.broker.filters import Filter, filter_for
from engine.broker.locks import Holder
from engine.broker.members import Member, OnlineGroup
from engine.broker.parts import pops_of
from engine.broker.pop.memory import PopMemory
from engine.broker.progress import Retry
from engine.broker.pulls import Held
from engine.broker.replication.strategy import ReplicationMemory
from engine.broker.stall_memory import StallMemory, remember_stall, restore_stall
from engine.conf.acl import Account, Acl
from engine.conf.addresses import parse_pattern
from engine.events.sending import DecidedLate
from engine.protocol import headers
from engine.protocol.bodies import Connection, ConsumerData, DataVersion, Groups, MessageQueue, Subscription
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.errors import Malformed
from engine.runtime.memory import ChannelNumbers, is_local
from engine.runtime.meter import Meter, MeterMemory
from engine.runtime.network import Channel, LocalChannel
from engine.runtime.timer import Timer


class MemberMemory(Struct, array_like=True):
    channel: int
    connection: Connection
    heard_at: int


class GroupMemory(Struct):
    settings: ConsumerData
    members: list[MemberMemory]
    subscriptions: dict[str, Subscription]
    since: int = 0


class HeldPull(Struct, array_like=True):
    channel: int
    opaque: int
    pull: headers.Pull
    tag_codes: frozenset[int] | None
    until: int


class LockMemory(Struct, array_like=True):
    group: str
    queue: MessageQueue
    client_id: str
    channel: int
    renewed_at: int


class AccessMemory(Struct):
    is_current: bool  # it has polled the file since that last changed
    whitelist: list[str]
    whitelist_only_grows: bool
    accounts: list[tuple[str, str, str, bool, int, int, dict[str, int], int]]  # the fields of Account


class RunningBroker(Struct, kw_only=True):
    started_at: int
    conf_version: DataVersion
    topics_version: DataVersion
    groups: Groups
    offsets: dict[str, dict[int, int]]
    consumers: dict[str, GroupMemory]
    producers: dict[str, list[MemberMemory]]
    locks: list[LockMemory]
    held: list[HeldPull]
    meters: dict[str, dict[str, MeterMemory]]
    failed_puts: int
    log_end_at_start: int
    flushed: int
    booted: int
    dirty_since: int | None
    seen_end: int
    flush_turns: tuple[int, int, bool]  # their interval, the first of them, and whether the flusher rests
    check_turn: int
    disk_full: bool
    manual_turns: int = 0
    replication: ReplicationMemory
    access: AccessMemory | None
    offsets_moved_at: dict[str, dict[int, int]] = {}
    most_tried: dict[str, Retry] = {}
    resets: dict[str, dict[int, int]] = {}
    pulled: dict[str, dict[int, int]] = {}
    stall: StallMemory | None = None
    decided_late: dict[str, DecidedLate] = {}
    pop: PopMemory | None = None


def _meters(broker: Broker) -> dict[str, dict[str, Meter]]:
    stats, log = broker.stats, broker.offsets.log
    return {"puts": stats.puts, "gets": stats.gets, "pulls": stats.pulls, "passed": log.passed, "back": log.sent_back}


def _remember_access(broker: Broker) -> AccessMemory | None:
    if (access := broker.access) is None:
        return None
    accounts = [
        (
            a.access_key,
            a.secret_key,
            a.whitelist.text,
            a.admin,
            a.default_topic_perm,
            a.default_group_perm,
            dict(a.perms),
            a.line,
        )
        for a in access.accounts.values()
    ]
    patterns = [pattern.text for pattern in access.whitelist]
    return AccessMemory(access.acl is broker.environment.acl(), patterns, access.whitelist_only_grows, accounts)


def _restore_access(access: Access, memory: AccessMemory) -> None:
    access.acl = access.acl if memory.is_current else Acl()
    access.whitelist = tuple(map(parse_pattern, memory.whitelist))
    access.whitelist_only_grows, access.accounts = memory.whitelist_only_grows, {}
    for key, secret, addresses, admin, on_topics, on_groups, perms, line in memory.accounts:
        access.accounts[key] = Account(key, secret, parse_pattern(addresses), admin, on_topics, on_groups, perms, line)


def remember_broker(broker: Broker, numbers: ChannelNumbers) -> RunningBroker:
    def members(everyone: Mapping[Channel, Member]) -> list[MemberMemory]:
        return [MemberMemory(numbers.of(c), m.connection, m.heard_at) for c, m in everyone.items() if is_local(c)]

    return RunningBroker(
        started_at=broker.started_at,
        conf_version=broker.configuration.version,
        topics_version=broker.topics.version,
        groups=broker.groups.content(),
        offsets=broker.offsets.table,
        consumers={
            name: GroupMemory(group.settings, local, group.subscriptions, group.since)
            for name, group in broker.members.groups.items()
            if (local := members(group.members))
        },
        producers={name: members(everyone) for name, everyone in broker.members.producers.items()},
        locks=[
            LockMemory(group, queue, holder.client_id, numbers.of(holder.channel), holder.renewed_at)
            for (group, queue), holder in broker.locks.held.items()
            if is_local(holder.channel)
        ],
        held=[
            HeldPull(numbers.of(channel), request.opaque, request.header_as(headers.Pull), wanted.tag_codes, until)
            for waiting in broker.pulls.held.values()
            for channel, request, wanted, until, _ in map(astuple, waiting)
            if is_local(channel)
        ],
        meters={
            kind: {name: meter.remembered() for name, meter in meters.items()}
            for kind, meters in _meters(broker).items()
        },
        failed_puts=broker.stats.failed_puts,
        log_end_at_start=broker.stats.log_end_at_start,
        flushed=broker.store.flushed,
        booted=broker.writer.booted_at,
        dirty_since=broker.writer.dirty_since,
        seen_end=broker.writer.seen_end,
        flush_turns=(broker.writer.flush_interval, broker.writer.first_turn, broker.writer.is_resting),
        check_turn=broker.transactions.check_turn,
        decided_late=broker.transactions.late,
        disk_full=broker.retention.disk_full,
        manual_turns=broker.retention.manual_turns,
        replication=broker.replication.remember(numbers),
        access=_remember_access(broker),
        offsets_moved_at=broker.offsets.log.moved_at,
        resets=broker.offsets.resets,
        pulled=broker.offsets.pulled,
        most_tried=broker.offsets.log.most_tried,
        stall=remember_stall(broker, numbers),
        pop=pops.remember(numbers) if (pops := pops_of(broker)) else None,
    )


def restore_broker(
    broker: Broker, memory: RunningBroker, channels: list[LocalChannel], timers: Mapping[Callable[[], None], Timer]
) -> None:
    def members(everyone: list[MemberMemory]) -> dict[Channel, Member]:
        return {channels[member.channel]: Member(member.connection, member.heard_at) for member in everyone}

    broker.started_at = memory.started_at
    broker.configuration.version, broker.topics.version = memory.conf_version, memory.topics_version
    broker.groups.table, broker.groups.version = memory.groups.subscription_group_table, memory.groups.data_version
    broker.groups.forbidden = memory.groups.forbidden_table or {}
    broker.offsets.table, broker.offsets.log.moved_at = memory.offsets, memory.offsets_moved_at
    broker.offsets.log.most_tried = memory.most_tried
    broker.offsets.resets, broker.offsets.pulled = memory.resets, memory.pulled
    broker.members.groups = {
        name: OnlineGroup(group.settings, members(group.members), group.subscriptions, group.since)
        for name, group in memory.consumers.items()
    }
    broker.members.producers = {name: members(everyone) for name, everyone in memory.producers.items()}
    broker.locks.held = {
        (lock.group, lock.queue): Holder(lock.client_id, channels[lock.channel], lock.renewed_at)
        for lock in memory.locks
    }
    for held in memory.held:
        request = Command(Request.PULL_MESSAGE, held.pull, opaque=held.opaque)
        again = Held(channels[held.channel], request, _filter_of(broker, held), held.until, held.pull.queue_offset)
        broker.pulls.held.setdefault((held.pull.topic, held.pull.queue_id), []).append(again)
    for kind, meters in _meters(broker).items():
        for name, meter in memory.meters.get(kind, {}).items():
            meters[name].restore(meter)
    broker.stats.failed_puts, broker.stats.log_end_at_start = memory.failed_puts, memory.log_end_at_start
    broker.store.flushed = min(max(memory.flushed, 0), broker.store.log.end)
    writer = broker.writer
    writer.booted_at, writer.dirty_since, writer.seen_end = memory.booted, memory.dirty_since, memory.seen_end
    interval, writer.first_turn, writer.is_resting = memory.flush_turns
    writer.flush_interval, writer.flush_timer = max(interval, 1), timers.get(writer.flush)
    broker.transactions.late = dict(memory.decided_late)
    broker.transactions.check_turn, broker.retention.disk_full = memory.check_turn, memory.disk_full
    broker.retention.manual_turns = memory.manual_turns
    broker.transactions.checker = timers.get(broker.transactions.check)
    broker.replication.restore(memory.replication, channels, timers)
    restore_stall(broker, memory.stall or StallMemory(), channels)
    if (pops := pops_of(broker)) and memory.pop:
        pops.restore(memory.pop, channels)
    if broker.access is not None and memory.access is not None:
        _restore_access(broker.access, memory.access)


def _filter_of(broker: Broker, held: HeldPull) -> Filter:
    group = broker.members.groups.get(held.pull.consumer_group)
    if held.pull.expression_type == "SQL92" and group and (subscription := group.subscriptions.get(held.pull.topic)):
        with suppress(Malformed):
            return filter_for(subscription)
    return Filter(held.tag_codes)

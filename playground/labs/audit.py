"""Which messages got SEND_OK, and whether each ever reached an application.

Offsets cannot say: a reset, a filter or a deleted segment leaves no lag behind. So the audit follows each
message by its id, apart from the brokers, as a reconciliation between two databases would.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import takewhile

from msgspec import Struct

from engine.cluster.browse import StoreBrowser
from engine.events.base import Event
from engine.events.consuming import ConsumeOutcome, MessageConsumed
from engine.events.failover import TailCut
from engine.events.nodes import NodeChange, NodeChanged, NodeKind, PowerLost
from engine.events.sending import MessageSent, QueueChoice, SendFailed, TransactionState, TransactionStep
from engine.events.storage import SegmentsDeleted, StoreRepaired
from engine.events.topics import TopicChanged
from engine.protocol.bodies import MessageQueue
from engine.protocol.names import MASTER_ID
from engine.protocol.record import Record
from engine.snapshot import queues
from engine.snapshot.pop import PopView
from engine.snapshot.search import Place
from engine.snapshot.views import Snapshot
from playground.labs.accounts import overprivileged

RECENT = 5000  # what counts as recent, and how long a message may take before it counts as missing
MOST_REMEMBERED, MOST_AWAITED, MOST_EARLY = 20_000, 100_000, 1000
ANYONE = "*"
ONLY_GROWING = frozenset(
    {"sent", "refused", "gone", "survivedPowerCut"}
    | {"handled", "duplicates", "ignored", "reordered", "history", "withoutMaster"}
)
_MAY_DELETE = (SegmentsDeleted, StoreRepaired, PowerLost, TailCut)


class SentMessage(Struct, array_like=True, gc=False):
    number: int
    time: int
    broker: str
    queue_id: int
    offset: int | None  # None while it is parked, as a delayed or half message is
    order_key: str


class GroupAudit(Struct):
    """One group's account of one topic."""

    awaited: dict[str, SentMessage] = {}
    retrying: set[str] = set()
    lost_when_saved: set[str] = set()
    outcomes: dict[str, int] = {}
    history: int = 0
    reordered: int = 0
    without_master: int = 0
    latest_of_key: dict[str, int] = {}
    busy_at: dict[str, int] = {}

    def note(self, event: MessageConsumed, now: int, began: int | None, master_is_up: bool) -> None:
        self.outcomes[event.outcome] = self.outcomes.get(event.outcome, 0) + 1
        self.busy_at[event.consumer] = now
        if event.outcome is ConsumeOutcome.FAILED:
            if event.msg_id in self.awaited:
                self.retrying.add(event.msg_id)
        elif sent := self.awaited.pop(event.msg_id, None):
            self.retrying.discard(event.msg_id)
            self.without_master += not master_is_up
            self.history += began is None or sent.time <= began
            if sent.order_key:
                latest = self.latest_of_key.get(sent.order_key, 0)
                self.reordered += sent.number < latest
                self.latest_of_key[sent.order_key] = max(latest, sent.number)


class TopicAudit(Struct):
    """One topic."""

    remembered: dict[str, SentMessage] = {}
    sent: int = 0
    refused: int = 0
    refused_at: int | None = None
    refusals: dict[str, int] = {}  # by code
    deleted: set[str] = set()
    given_up: set[str] = set()  # half messages that the broker has stopped asking about
    survived_power_cut: int = 0
    readers: dict[str, GroupAudit] = {}

    def reader(self, group: str) -> GroupAudit:
        if group not in self.readers:
            self.readers[group] = GroupAudit(dict(self.remembered))
        return self.readers[group]

    def add(self, msg_id: str, sent: SentMessage) -> None:
        self.reader(ANYONE)
        if len(self.remembered) >= MOST_REMEMBERED:
            self.remembered = dict(list(self.remembered.items())[MOST_REMEMBERED // 10 :])
        self.remembered[msg_id] = sent
        for reader in self.readers.values():
            if len(reader.awaited) < MOST_AWAITED:
                reader.awaited[msg_id] = sent

    def knows(self, msg_id: str, group: str) -> bool:
        return msg_id in self.remembered or (group in self.readers and msg_id in self.readers[group].awaited)


class AuditState(Struct):
    topics: dict[str, TopicAudit] = {}
    began: int | None = None  # when the setup ended
    started_at: dict[str, int] = {}  # by broker


class Audit:
    def __init__(self, state: AuditState, browser: StoreBrowser) -> None:
        self.state = state
        self.browser = browser
        self._early: dict[str, list[MessageConsumed]] = {}  # a consumer can hear of a message before its producer
        self._stores_changed = bool(state.topics)  # the stores may have changed since a resumed state was saved

    def __call__(self, event: Event) -> None:
        if isinstance(event, MessageSent) and not event.queue.topic.startswith("%"):
            self._sent(event)
        elif isinstance(event, MessageConsumed):
            self._consumed(event)
        elif isinstance(event, SendFailed):
            audited = self._topic(event.topic)
            audited.refused, audited.refused_at = audited.refused + 1, self._now
            code = str(int(event.code))
            audited.refusals[code] = audited.refusals.get(code, 0) + 1
        elif isinstance(event, TransactionStep) and event.step is TransactionState.ROLLED_BACK:
            self._withdraw(self._topic(event.topic), event.msg_id)
        elif isinstance(event, TransactionStep) and event.step is TransactionState.GIVEN_UP:
            self._topic(event.topic).given_up.add(event.msg_id)
        else:
            self._note_stores(event)

    def _note_stores(self, event: Event) -> None:
        if isinstance(event, PowerLost) and event.flush_disk_type == "SYNC_FLUSH":
            self._count_survivors(event.node)
        if isinstance(event, NodeChanged) and event.kind is NodeKind.BROKER:
            if event.change is NodeChange.STARTED:
                self.state.started_at[event.node] = self._now
            self._stores_changed |= event.change in (NodeChange.STARTED, NodeChange.WIPED, NodeChange.REMOVED)
        self._stores_changed |= isinstance(event, _MAY_DELETE) or (
            isinstance(event, TopicChanged) and event.new is None
        )

    def _count_survivors(self, node: str) -> None:
        """Only what this run of the broker took: an earlier one may have flushed in another way."""
        host, since = self.browser.cluster.hosts[node], self.state.started_at.get(node, self.state.began or 0)
        for topic, audited in self.state.topics.items():
            for _, sent in takewhile(lambda item: item[1].time >= since, reversed(audited.remembered.items())):
                if sent.broker == host.conf().broker_name and sent.offset is not None and host.store:
                    entry = self.browser.entry(node, topic, sent.queue_id, sent.offset)
                    audited.survived_power_cut += bool(entry and entry.position < host.store.flushed)

    def _look_for_deleted(self) -> None:
        """It reads every message, so it is done only after something that can delete one."""
        if not self._stores_changed:
            return
        self._stores_changed = False
        unreadable = {host.conf().broker_name for host in self.browser.cluster.hosts.values() if host.store is None}
        for topic, audited in self.state.topics.items():
            audited.deleted = {
                msg_id
                for msg_id, sent in audited.remembered.items()
                if sent.offset is not None
                and sent.broker not in unreadable
                and not self._stored(MessageQueue(topic, sent.broker, sent.queue_id), sent.offset, msg_id)
            }

    def gone_unhandled(self, topic: str, group: str) -> int:
        """Messages that the group has not handled and never can. One that is being retried has a copy."""
        self._look_for_deleted()
        audited = self.state.topics.get(topic) or TopicAudit()
        reader = audited.readers.get(group) or GroupAudit(audited.remembered)
        return sum(msg_id in reader.awaited for msg_id in (audited.deleted | audited.given_up) - reader.retrying)

    @property
    def _now(self) -> int:
        return self.browser.cluster.clock.now

    def _topic(self, topic: str) -> TopicAudit:
        return self.state.topics.get(topic) or self.state.topics.setdefault(topic, TopicAudit())

    def _stored(self, queue: MessageQueue, offset: int, msg_id: str) -> Record | None:
        for node in self.browser.cluster.hosts:
            entry = self.browser.entry(node, queue.topic, queue.queue_id, offset)
            if entry and (record := self.browser.record(Place(node, entry.position))) and record.msg_id == msg_id:
                return record
        return None

    def _sent(self, event: MessageSent) -> None:
        queue, audited = event.queue, self._topic(event.queue.topic)
        record = self._stored(queue, event.queue_offset, event.msg_id)
        key = record.keys[-1] if record and record.keys and event.chosen_by is QueueChoice.KEY else ""
        key = event.key if event.chosen_by is QueueChoice.PROXY_KEY else key
        audited.sent += 1
        offset = event.queue_offset if record else None
        audited.add(event.msg_id, SentMessage(audited.sent, self._now, queue.broker_name, queue.queue_id, offset, key))
        for consumed in self._early.pop(event.msg_id, ()):
            self._consumed(consumed)

    def _consumed(self, event: MessageConsumed) -> None:
        for audited in self.state.topics.values():
            if audited.knows(event.msg_id, event.group):
                sent = audited.remembered.get(event.msg_id)
                master_is_up = sent is None or self._master_is_up(sent.broker)
                for group in (event.group, ANYONE):
                    audited.reader(group).note(event, self._now, self.state.began, master_is_up)
                return
        self._early.setdefault(event.msg_id, []).append(event)
        if len(self._early) > MOST_EARLY:
            del self._early[next(iter(self._early))]

    def _master_is_up(self, broker_name: str) -> bool:
        brokers = (host.broker for host in self.browser.cluster.hosts.values() if host.broker)
        return any(broker.conf.broker_name == broker_name and broker.role.is_master for broker in brokers)

    @staticmethod
    def _withdraw(audited: TopicAudit, msg_id: str) -> None:
        audited.remembered.pop(msg_id, None)
        for reader in audited.readers.values():
            reader.awaited.pop(msg_id, None)

    def _lost_by_group(self, snapshot: Snapshot) -> Iterator[tuple[TopicAudit, GroupAudit, set[str]]]:
        for topic, audited in self.state.topics.items():
            for group, reader in audited.readers.items():
                if group != ANYONE:
                    yield audited, reader, _lost(snapshot, topic, group, reader)

    def note_losses(self, snapshot: Snapshot) -> None:
        for _, reader, lost in self._lost_by_group(snapshot):
            reader.lost_when_saved = lost

    def assume_delivered(self, snapshot: Snapshot) -> None:
        """After mqplay itself was killed: what the offsets have passed since the state was saved was delivered."""
        for audited, reader, passed in self._lost_by_group(snapshot):
            for msg_id in passed - reader.lost_when_saved:
                del reader.awaited[msg_id]
                audited.reader(ANYONE).awaited.pop(msg_id, None)

    def report(self, snapshot: Snapshot, topic: str) -> dict[str, object]:
        audited, since = self.state.topics.get(topic) or TopicAudit(), snapshot.now - RECENT
        recent = list(takewhile(lambda sent: sent.time > since, reversed(audited.remembered.values())))
        route = snapshot.route(topic)
        writable = Counter(queue.broker_name for queue in (route.writable(topic) if route else ()))
        due = max(since, self.state.began or since)  # the setup's messages are a backlog from the first moment
        self._look_for_deleted()
        groups = dict.fromkeys([*queues.groups_of(snapshot, topic), *audited.readers])
        return {
            "sent": audited.sent,
            "refused": audited.refused,
            "refusedWith": dict(audited.refusals),
            "flowing": bool(recent),
            "failing": audited.refused_at is not None and audited.refused_at > since,
            "unhandled": sum(sent.time <= due for sent in audited.reader(ANYONE).awaited.values()),
            "gone": len(audited.deleted | audited.given_up),
            "survivedPowerCut": audited.survived_power_cut,
            "overprivileged": overprivileged(snapshot, self.browser.cluster.acl.content, topic),
            "writeQueues": writable.total(),
            "writeQueuesOn": {name: writable[name] for name in snapshot.serving},
            "readQueues": len(route.readable(topic)) if route else 0,
            "queuesUsed": len({(sent.broker, sent.queue_id) for sent in recent}),
            "brokers": dict(Counter(sent.broker for sent in recent)),
            "groups": {
                group: _group_report(snapshot, topic, group, audited.reader(group), due)
                for group in groups
                if group != ANYONE
            },
        }


def _lost(snapshot: Snapshot, topic: str, group: str, reader: GroupAudit) -> set[str]:
    """Messages that waiting will not bring: they are gone from the store, or the group's offset is past them."""
    states = queues.topic_states(snapshot, topic, group) if reader.awaited else ()
    ahead = {(s.queue.broker_name, s.queue.queue_id): range(s.max - s.lag, s.max) for s in states}
    popping = {
        name for name, broker in snapshot.serving.items() if broker.pops.get(f"{topic}@{group}", PopView()).beyond_lag
    }
    return {
        msg_id
        for msg_id, sent in reader.awaited.items()
        if sent.offset is not None
        and sent.broker not in popping  # it may be among those that are in flight
        and sent.offset not in ahead.get((sent.broker, sent.queue_id), ())
        and msg_id not in reader.retrying
    }


def _group_report(snapshot: Snapshot, topic: str, group: str, reader: GroupAudit, due: int) -> dict[str, int]:
    since, lost = snapshot.now - RECENT, _lost(snapshot, topic, group, reader)
    members = queues.members_of(snapshot, group)
    held = {queue: holding for member in members for queue, holding in member.owned.items() if queue.topic == topic}
    return {
        "handled": reader.outcomes.get(ConsumeOutcome.OK, 0),
        "missing": sum(sent.time <= due or msg_id in lost for msg_id, sent in reader.awaited.items()),
        "lost": len(lost),
        "duplicates": reader.outcomes.get(ConsumeOutcome.DUPLICATE, 0),
        "ignored": reader.outcomes.get(ConsumeOutcome.IGNORED, 0),
        "reordered": reader.reordered,
        "history": reader.history,
        "busy": sum(reader.busy_at.get(member.name, since) > since for member in members),
        "idle": sum(not member.pops and not any(queue.topic == topic for queue in member.owned) for member in members),
        "owned": len(held),
        "onSlave": sum(holding.from_broker_id != MASTER_ID for holding in held.values()),
        "withoutMaster": reader.without_master,
    }

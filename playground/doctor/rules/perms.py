"""Topics and brokers that are closed to reads or writes. Writes are opened only where every message will be read."""

from collections.abc import Iterator

from engine.protocol.names import DLQ_PREFIX, READ, WRITE
from engine.snapshot import queues
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import topics
from playground.doctor.fixes.commands import FixCommand, SetConf
from playground.doctor.model import Cause, Finding, finding, fix
from playground.doctor.rules import rule
from playground.doctor.rules.topics import reads_needed
from playground.text.words import t

OPEN = READ | WRITE


def _refusal(snapshot: Snapshot, broker: BrokerView, topic: str) -> list[Cause]:
    group = topics.refused_group(snapshot, broker, topic)
    return [Cause(t("findings.writes_would_strand.group", topic=topic, node=broker.name, group=group))] if group else []


@rule
def perm_blocks(snapshot: Snapshot) -> Iterator[Finding]:
    closed = {name for b in snapshot.serving.values() for name, c in b.topics.items() if c.perm & OPEN != OPEN}
    for topic in filter(closed.__contains__, queues.user_topics(snapshot)):
        for broker in snapshot.serving.values():
            if (config := broker.topics.get(topic)) is None or config.perm & OPEN == OPEN:
                continue
            perm, read, refusal = config.perm | OPEN, config.read_queue_nums, []
            if not config.perm & WRITE:
                refusal = _refusal(snapshot, broker, topic)
                if config.write_queue_nums > read:
                    read = reads_needed(snapshot, broker, topic)
            commands = topics.change(snapshot, broker, topic, perm=perm, read_queue_nums=read)
            key = "open_perm" if read == config.read_queue_nums else "open_perm_and_read"
            unreadable = "closed" if not config.perm & WRITE else "dead" if topic.startswith(DLQ_PREFIX) else "read"
            yield finding(
                "perm_blocks",
                "warning",
                (topic, broker.name),
                snapshot,
                broker,
                [] if refusal else [fix(key, commands, topic=topic, perm=perm, read=read)],
                variant="write" if config.perm & READ else unreadable,
                also=refusal,
                topic=topic,
                node=broker.name,
                perm=config.perm,
            )


@rule
def broker_perms(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        perm = int(broker.conf.in_force.get("brokerPermission", OPEN))
        if "conf" in broker.unknown or perm & OPEN == OPEN:
            continue
        commands: list[FixCommand] = []
        refusals: list[Cause] = []
        for topic in queues.user_topics(snapshot) if broker.is_master and broker.is_up else ():
            if (config := broker.topics.get(topic)) is None:
                continue
            if not perm & READ:
                commands += topics.first_offsets(snapshot, broker, topic, range(config.read_queue_nums))
            if not perm & WRITE and config.perm & WRITE and not topic.startswith(DLQ_PREFIX):
                refusals += _refusal(snapshot, broker, topic)
                if config.write_queue_nums > config.read_queue_nums or not config.perm & READ:
                    refusals.append(Cause(t("findings.writes_would_strand.queues", topic=topic, node=broker.name)))
        commands.append(SetConf(broker.name, "brokerPermission", perm | OPEN))
        opened = fix("set", commands, node=broker.name, key="brokerPermission", value=perm | OPEN)
        yield finding(
            "broker_perm",
            "warning",
            (broker.name,),
            snapshot,
            broker,
            [] if refusals else [opened],
            also=refusals[:3],
            node=broker.name,
            perm=perm,
        )

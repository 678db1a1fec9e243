"""Seeded random commands and faults, checked against a model that is kept apart from the engine.

The model knows only what applications were told: which sends were acknowledged, and which deliveries
succeeded. At the end it reads the commitlog files with a parser of its own, and accounts for every message.
"""

import random
import struct
from collections import defaultdict
from dataclasses import dataclass

import pytest

from engine.events.consuming import MessageConsumed
from engine.events.sending import MessageSent
from tests.support import Play

BROKERS = ("broker-a", "broker-b")
GROUPS = {"all": ("*", ["a1", "a2", "a3"]), "paid": ("paid", ["b1", "b2"])}
CONSUMERS = [name for _, members in GROUPS.values() for name in members]
SMALL_FILES = "mappedFileSizeCommitLog=8192 mappedFileSizeConsumeQueue=200"
SETTINGS = "maxReconsumeTimes=2 consumeFromWhere=CONSUME_FROM_FIRST_OFFSET"
SETUP = f"""
    cluster add --masters 2 {SMALL_FILES} fileReservedTime=1 'messageDelayLevel=1s 2s 3s 4s'
    topic create T -c DefaultCluster -r 4 -w 4
    producer add p1 --resend 1
"""


@dataclass(frozen=True)
class Stored:
    topic: str
    queue: int
    offset: int
    position: int
    properties: dict


def read_commitlog(folder):
    for path in sorted(folder.glob("commitlog/*")):
        data, at = path.read_bytes(), 0
        while data[at + 4 : at + 8] == bytes.fromhex("DAA320A7"):
            size, _, _, queue, _, offset = struct.unpack_from(">iiiiiq", data, at)
            topic_at = at + 88 + int.from_bytes(data[at + 84 : at + 88])
            topic_ends = topic_at + 1 + data[topic_at]
            pairs = data[topic_ends + 2 : at + size].decode().split("\x02")
            properties = dict(pair.split("\x01") for pair in pairs)
            yield Stored(data[topic_at + 1 : topic_ends].decode(), queue, offset, int(path.name) + at, properties)
            at += size


class Model:
    def __init__(self, play):
        self.play = play
        self.acknowledged = set()
        self.delivered = defaultdict(set)
        self.tags = {}
        self.gone = {}  # messages that left the disk, and why
        self.on_disk = {}
        play.cluster.events.listeners.append(self.hear)

    def hear(self, event):
        if isinstance(event, MessageSent):
            self.acknowledged.add(event.msg_id)
        elif isinstance(event, MessageConsumed) and event.outcome != "failed":
            self.delivered[event.group].add(event.msg_id)

    def look_at_disks(self, command):
        """Records may vanish from the front of a log by expiry, or from its end by a power cut. In no other way."""
        for broker in BROKERS:
            records = list(read_commitlog(self.play.store(broker)))
            start = min((int(path.name) for path in self.play.store(broker).glob("commitlog/*")), default=0)
            present = {(record.position, record.properties.get("UNIQ_KEY")) for record in records}
            for record in self.on_disk.get(broker, ()):
                if (record.position, record.properties.get("UNIQ_KEY")) not in present:
                    assert record.position < start or command == f"broker powercut {broker}", (command, record)
                    self.gone[record.properties.get("UNIQ_KEY")] = "expired" if record.position < start else "power cut"
            self.on_disk[broker] = records
            offsets = defaultdict(list)
            for record in records:
                offsets[record.topic, record.queue].append(record.offset)
                self.tags[record.properties.get("UNIQ_KEY")] = record.properties.get("TAGS")
            for queue, its in offsets.items():
                assert its == list(range(its[0], its[0] + len(its))), f"{broker} {queue} has a gap after {command}"

    def fate(self, msg_id, group, read_queues):
        copies = [(b, r) for b in BROKERS for r in self.on_disk[b] if r.properties.get("UNIQ_KEY") == msg_id]
        if msg_id in self.delivered[group]:
            return "delivered"
        if msg_id in self.gone:
            return self.gone[msg_id]
        if GROUPS[group][0] not in ("*", self.tags[msg_id]):
            return "filtered"
        if any(record.topic == f"%DLQ%{group}" for _, record in copies):
            return "dead"
        if any(record.topic == "T" and record.queue >= read_queues[broker] for broker, record in copies):
            return "stranded"
        return None


def random_commands(rng):
    broker, consumer = rng.choice(BROKERS), rng.choice(CONSUMERS)
    client = rng.choice(["p1", consumer, "ns1"])
    roll = rng.random()
    if roll < 0.35:
        extra = rng.choice(
            ["", "", "--batch", f"--delay {rng.randint(1, 4)}", "--transaction commit", "--sharding-key k{n}"]
        )
        return [f"send T --from p1 -n {rng.randint(1, 8)} --tag {rng.choice(['paid', 'other'])} {extra}"]
    if roll < 0.55:
        return [f"advance {rng.choice(['100ms', '2s', '11s', '35s', '130s'])}"]
    if roll < 0.70:
        return [f"consumer {rng.choice(['start', 'start', 'stop', 'kill', 'restart', 'freeze', 'thaw'])} {consumer}"]
    if roll < 0.80:
        return [f"broker {rng.choice(['start', 'start', 'thaw', 'stop', 'kill', 'restart', 'freeze'])} {broker}"]
    if roll < 0.88:
        return [
            rng.choice(
                [
                    f"link cut {client} {broker}",
                    f"link delay {client} {broker} 700ms",
                    f"link drop {client} {broker}",
                    "link heal",
                ]
            )
        ]
    if roll < 0.93:
        return [f"consumer set {consumer} --fail-rate {rng.choice([0, 0.3, 1])} --rate {rng.choice(['max', 2, 20])}"]
    if roll < 0.97:
        return [f"mqadmin updateTopic -b {broker} -t T -r {rng.randint(2, 6)} -w {rng.randint(2, 6)}"]
    # A group that has read past what a power cut loses would skip as many new messages, so it is let recover first.
    recover = [f"broker powercut {broker}", f"broker start {broker}", *HEAL, "advance 2m"]
    return recover if roll < 0.99 else [*HEAL, "advance 20h"]


HEAL = [
    "link heal",
    *(f"broker {verb} {name}" for name in BROKERS for verb in ("start", "thaw")),
    *(f"consumer {verb} {name}" for name in CONSUMERS for verb in ("start", "thaw")),
]


@pytest.mark.parametrize("seed", range(12))
def test_every_acknowledged_message_is_delivered_or_accounted_for(tmp_path, seed):
    rng = random.Random(seed)
    with Play(tmp_path, seed) as play:
        model = Model(play)
        play(SETUP)
        for group, (tags, members) in GROUPS.items():
            for name in members:
                play(f"consumer add {name} -g {group} -t T --tags '{tags}' {SETTINGS}")
        commands = [command for _ in range(70) for command in random_commands(rng)]
        for command in [
            *commands,
            *HEAL,
            *(f"consumer set {name} --fail-rate 0 --rate max" for name in CONSUMERS),
            "advance 10m",
        ]:
            play.attempt(command)
            model.look_at_disks(command)

        read_queues = {broker: its["read"] for broker, its in play("show route T").items()}
        assert model.acknowledged
        for group, (_, members) in GROUPS.items():
            unaccounted = [msg_id for msg_id in model.acknowledged if model.fate(msg_id, group, read_queues) is None]
            assert not unaccounted, group
            owned = sorted(queue for name in members for queue in play(f"show consumer {name}")["queues"])
            assert owned == sorted(f"{broker}:{n}" for broker, count in read_queues.items() for n in range(count))

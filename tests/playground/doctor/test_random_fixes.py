"""Every fix of every finding, on random clusters, against a twin of that cluster which is left alone.

MQPLAY_FIX_SEEDS=500 goes further.
"""

import os
import random
from collections import Counter
from typing import NamedTuple

import pytest
from msgspec.structs import asdict

from engine.events.sending import SendFailed
from engine.protocol.bodies import GroupConfig
from engine.snapshot import queues
from playground.doctor.rules import examine
from tests.playground.doctor.test_rules import STORIES, tell
from tests.support import Play

SEEDS = int(os.environ.get("MQPLAY_FIX_SEEDS", "8"))
BROKER_SETTINGS = (
    "autoCreateSubscriptionGroup=false",
    "autoCreateSubscriptionGroup=false",
    "autoCreateTopicEnable=false",
    "accessMessageInMemoryMaxRatio=0",
    "brokerPermission=4",
    "brokerPermission=2",
    "maxMessageSize=65536",
)
# What each rule is about, and so may change. Everything else in a topic or a group has to stay.
QUEUES = {"read_queue_nums", "write_queue_nums"}
MAY_CHANGE = {
    "unread_queues": {"read_queue_nums"},
    "stranded_messages": {"read_queue_nums"},
    "unwritten_queues": QUEUES,
    "idle_consumer": QUEUES,
    "perm_blocks": {"perm", "read_queue_nums"},
    "consume_disabled": {"consume_enable", "consume_broadcast_enable"},
    "broadcast_disabled": {"consume_broadcast_enable"},
}
# Faults that were there before, and that another hid: twins all own queues, and brokerPermission stands in for a perm.
UNCOVERS = {"shared_client_id": {"idle_consumer"}, "broker_perm": {"idle_consumer"}}
UNCOVERS["expiring_unconsumed"] = {"group_offline"}  # the messages that were saved still wait


def random_cluster(rng):
    brokers = [f"broker-{letter}" for letter in "abc"[: rng.randint(1, 3)]]
    lines = [f"broker add {name} {' '.join(rng.sample(BROKER_SETTINGS, rng.randint(0, 2)))}" for name in brokers]

    def some():
        return rng.sample(brokers, rng.randint(1, len(brokers)))

    def update(broker, topic):
        read = rng.randint(1, 5)
        write, perm = rng.choice([read, rng.randint(1, 5)]), rng.choice([6, 6, 6, 6, 6, 4, 2, 0])
        return (
            f"mqadmin updateTopic -b {broker} -t {topic} -r {read} -w {write} -p {perm} {rng.choice(['', '-u true'])}"
        )

    for topic, group in [("T", "g"), ("U", "h")][: rng.randint(1, 2)]:
        hosts = some()
        lines += [update(broker, topic) for broker in hosts]
        for broker in rng.choice([hosts, hosts, some(), []]):
            limits = rng.choice(["", "-d true", "-r 3 -q 2", "-s false", "-m true -a false"])
            lines.append(f"mqadmin updateSubGroup -b {broker} -g {group} {limits}")
        model = rng.choice(["", "", "", "messageModel=BROADCASTING", "instanceName=same"])
        lines += [f"consumer add {group}{n} -g {group} -t {topic} {model}" for n in range(rng.randint(0, 4))]
        lines += ["advance 6s", f"send {topic} -n 12"]
        parked = ("", "--delay 5", "--transaction unknown --on-check commit")
        lines += [f"send {topic} -n 6 {flags}" for flags in [rng.choice(parked)] if flags]
        lines += [update(rng.choice(hosts), topic) for _ in range(rng.randint(0, 1))]
    return "; ".join([*lines, "advance 55s"])


def story_among_others(name):
    """A rule's own story, beside a topic that is in use and that no fix has any business with."""
    rng, (start, ending, _) = random.Random(name), STORIES[name]
    count, flags = rng.randint(1, 4), rng.choice(["", "-u true", "-s true"])
    others = (
        f"mqadmin updateTopic -b broker-a -t U -r {count} -w {count} {flags}",
        f"mqadmin updateSubGroup -b broker-a -g h -r {rng.randint(1, 9)}",
        "consumer add h0 -g h -t U" * ("acl" not in name),
        "send U -n 4 --delay 5",
    )
    return "; ".join(filter(None, [start, ending, *others]))


class Sequel(NamedTuple):
    received: Counter  # by consumer group, of the messages that were there already
    lag: Counter
    complete: set  # the groups that then got all of a fresh round
    findings: list


def sequel(play, members):
    """`members` are the consumers by the group that they began in."""

    def received():
        views = {view.name: view.received - view.duplicates for view in play.session.snapshot().consumers}
        return Counter({group: sum(views[member.name] for member in some) for group, some in members.items()})

    tell(play, "advance 3m")
    snapshot, old = play.session.snapshot(), received()
    topics = {group: next(iter(some[0].subscriptions)) for group, some in members.items()}
    lag = Counter({group: queues.lag(snapshot, topic, group) for group, topic in topics.items()})
    findings, stored = examine(snapshot), {}
    for topic in {*topics.values()} & {*queues.user_topics(snapshot)}:
        stored[topic] = sum(play(f"send {topic} -n 30")["sent"].values())
    tell(play, "advance 1m")
    new = received() - old
    copies = {group: len(some) if some[0].broadcasting else 1 for group, some in members.items()}
    complete = {group for group, topic in topics.items() if stored.get(topic) and new[group] >= 30 * copies[group]}
    return Sequel(old, lag, complete, findings)


def changed_fields(before, after):
    for old in before.brokers:
        new = after.broker(old.name)
        for table, later in ((old.topics, new.topics), (old.groups, new.groups)) if old.is_master else ():
            for name, config in table.items():
                if not queues.is_system(name, before):
                    yield from (key for key, value in asdict(config).items() if getattr(later[name], key) != value)


def wider_copies(before, after):
    """Topics and groups that are new on a broker, and allow what they allowed nowhere before."""
    for new in after.serving.values():
        for name, config in new.topics.items():
            perms = [broker.topics[name].perm for broker in before.brokers if name in broker.topics]
            if name not in getattr(before.broker(new.name), "topics", [name]) and name in "TU" and perms:
                yield from [name] * (config.perm not in perms)
        for name, config in new.groups.items():
            olds = [broker.groups[name] for broker in before.brokers if name in broker.groups]
            if name not in getattr(before.broker(new.name), "groups", [name]) and olds and config != GroupConfig(name):
                yield from [name] * (config.consume_enable > max(old.consume_enable for old in olds))


def warnings(findings):
    """By rule and subject. A copy of a closed topic is closed too, and any member may be the one that is left over."""
    return {
        (finding.rule, finding.about[1] if finding.rule == "idle_consumer" else next(iter(finding.about), ""))
        for finding in findings
        if finding.severity != "info"
    }


def check_every_fix(script, tmp_path):
    with Play(tmp_path / "twin") as twin:
        tell(twin, script)
        before = twin.session.snapshot()
        findings = twin.session.monitor.findings
        names = [twin.session.monitor.name_of(finding) for finding in findings]
        members = {c.group: queues.members_of(before, c.group) for c in before.consumers if c.is_up}
        alone = sequel(twin, members)
    tried = set()
    for name, finding in zip(names, findings, strict=True):
        for number, fix in enumerate(finding.explanation.fixes, 1):
            if fix.commands in tried:
                continue
            tried.add(fix.commands)
            with Play(tmp_path / f"fix-{len(tried)}") as play:
                tell(play, script)
                result = play(f"fix {name} -n {number}")
                ticked, after = play.text.startswith("✓"), play.session.snapshot()
                fixed = sequel(play, members)
            case = f"{script}; fix {name} -n {number}  # {fix.lines}"
            assert fix.risk, case
            opens = {"perm"} if "no readable queue" in finding.explanation.title else set()
            assert {*changed_fields(before, after)} <= MAY_CHANGE.get(finding.rule, set()) | opens, case
            assert not [*wider_copies(before, after)], case
            assert not alone.received - fixed.received, f"stranded: {case}"
            clustered = {group for group, some in members.items() if not some[0].broadcasting}
            skipped = (alone.received + alone.lag) - (fixed.received + fixed.lag)
            assert not skipped.keys() & clustered, f"skipped: {case}"
            assert alone.complete <= fixed.complete, f"later messages stranded: {case}"
            new = warnings(fixed.findings) - warnings([*findings, *alone.findings])
            assert {rule for rule, _ in new} <= UNCOVERS.get(finding.rule, set()), f"new warning: {case}"
            assert ticked == (result["symptom"] == "gone" and not result["newFindings"]), case
            if result["symptom"] in ("gone", "later"):
                assert finding.explanation.title not in [f.explanation.title for f in fixed.findings], (
                    f"false tick: {case}"
                )
    return tried


@pytest.mark.parametrize("seed", range(SEEDS))
def test_no_fix_harms_a_random_cluster(seed, tmp_path):
    check_every_fix(random_cluster(random.Random(seed)), tmp_path)


@pytest.mark.parametrize("name", STORIES)
def test_no_rules_fix_harms_the_topic_beside_it(name, tmp_path):
    assert check_every_fix(story_among_others(name), tmp_path)


SEND_FAULTS = (
    "broker stop broker-a",
    "broker kill broker-a",
    "broker freeze broker-a",
    "namesrv stop ns1",
    "link cut p broker-a",
    "link cut p ns1",
    "link cut broker-a ns1; advance 3m",
    "mqadmin wipeWritePerm -b broker-a; advance 31s",
    "mqadmin updateTopic -b broker-a -t T -p 4; advance 31s",
    "mqadmin updateTopic -b broker-a -t T -r 1 -w 1",
    "mqadmin deleteTopic -c DefaultCluster -t T",
    "conf set broker-a autoCreateTopicEnable=false",
    "conf set broker-a brokerPermission=4; advance 1m",
    "conf set broker-a playground.diskUsedByOthers=1900m; advance 11s",
    "acl set operator --secret a-long-secret --admin true; conf set broker-a aclEnable=true; broker restart broker-a",
    "producer set p namesrvAddr=127.0.0.1:1",
    "producer restart p",
)


@pytest.mark.parametrize("seed", range(SEEDS * 5))
def test_a_failed_sends_fix_gets_a_tick_only_if_sends_then_succeed(play, seed):
    rng = random.Random(seed)
    start = [
        "broker add broker-a",
        "producer add p",
        *rng.choice([[], ["topic create T -b broker-a", "send T --from p"]]),
    ]
    tell(play, *start)
    for fault in rng.sample(SEND_FAULTS, len(SEND_FAULTS)):
        tell(play, fault)
        if rng.random() < 0.6 and play.codes("send T --from p -n 8"):
            break
    for _ in range(4):
        failures = [e for e in play.cluster.events.decisions() if isinstance(e.event, SendFailed)]
        number = max(failures, key=lambda entry: entry.time).number
        if not play(f"why {number}")["fixes"]:
            break
        outcome = play.attempt(f"fix {number}")
        codes = play.codes("send T --from p -n 8")
        assert not (codes and outcome.result and outcome.result.data["symptom"] == "gone"), outcome.result.text
        if not codes:
            break

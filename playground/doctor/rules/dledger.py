"""DLedger groups: whether they can elect a leader, whether their confs agree, and what they can lose."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from engine.conf.dledger import FIRST_PORT, mistake_in, peers_text, port_of
from engine.runtime.process import NodeState
from engine.snapshot.replicas import Standing, membership_of
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import common
from playground.doctor.fixes.blockers import Blocker, bad_link, down
from playground.doctor.fixes.commands import AddBroker, Advance, ControlNode, FixCommand, SetConf
from playground.doctor.model import Cause, Finding, Fix, Severity, finding, fix
from playground.doctor.rules import rule
from playground.doctor.rules.neighbours import has_temporary_store, is_loopback
from playground.text.words import t

ELECTION = Advance("15s")
HEARTBEAT_TIMEOUT = 2000
_OWN_KEYS = ("listenPort", "brokerId", "dLegerSelfId", "dLegerPeers", "storePathRootDir", "storePathCommitLog")


def groups(snapshot: Snapshot) -> dict[str, list[BrokerView]]:
    """By brokerName, the members whose confs describe a group."""
    found: dict[str, list[BrokerView]] = {}
    for broker in snapshot.brokers:
        if broker.conf.is_on("enableDLegerCommitLog") and mistake_in(membership_of(broker)) is None:
            found.setdefault(broker.broker_name, []).append(broker)
    return found


def member_called(snapshot: Snapshot, asking: BrokerView, peer: str) -> BrokerView | None:
    own = membership_of(asking)
    for broker in itertools.chain(*groups(snapshot).values()):
        other = membership_of(broker)
        is_there = other.peers[other.self_id] == own.peers.get(peer)
        if other.self_id == peer and (broker.broker_name == asking.broker_name or is_there):
            return broker
    return None


def blocker_of(snapshot: Snapshot, asking: BrokerView, peer: str) -> Blocker | None:
    """What keeps a member from answering another."""
    if (other := member_called(snapshot, asking, peer)) is None:
        return Blocker(Cause(t("why.member.absent", node=peer, address=membership_of(asking).peers.get(peer, ""))))
    if other.state is NodeState.RUNNING and other.stall and other.stall.lock_time:
        cause = Cause(t("why.member.stalled", node=other.name, left=other.stalled_for))
        return Blocker(cause, (Advance(f"{other.stalled_for}ms"),))
    return down(other) or bad_link(snapshot, asking.name, other.name, HEARTBEAT_TIMEOUT)


def _blockers(snapshot: Snapshot, asking: BrokerView) -> list[Blocker]:
    return [found for peer in membership_of(asking).peers if (found := blocker_of(snapshot, asking, peer))]


@rule
def majorities(snapshot: Snapshot) -> Iterator[Finding]:
    for name, members in groups(snapshot).items() if snapshot.source != "files" else ():
        best = min(members, key=lambda broker: (len(_blockers(snapshot, broker)), not broker.is_up, broker.rank))
        own, missing = membership_of(best), _blockers(snapshot, best)
        left, causes = len(own.peers) - len(missing), [cause for cause, _ in missing]
        commands = [command for _, commands in missing for command in commands]
        fixes = [fix("bring_members_back", [*commands, ELECTION], name=name)] if commands else []
        words: dict[str, Any] = {"name": name, "left": left, "members": len(own.peers), "quorum": own.quorum}
        has_master = any(broker.is_master and broker.state is NodeState.RUNNING for broker in members)
        if left < own.quorum:
            yield finding("no_quorum", "error", (name,), snapshot, best, fixes, also=causes, **words)
        elif not has_master and not any(_disagreements(members)):
            waiting = [common.wait(ELECTION.span), *fixes]
            yield finding(
                "electing", "warning", (name,), snapshot, best, waiting, also=causes, passes="election", **words
            )
        elif missing:
            severity: Severity = "warning" if left == own.quorum else "info"
            spare = left - own.quorum
            yield finding("member_missing", severity, (name,), snapshot, best, fixes, also=causes, spare=spare, **words)


@rule
def stranded_members(snapshot: Snapshot) -> Iterator[Finding]:
    """DLedger 0.3.1.2 looks at a later term only in a round of heartbeats that has failed."""
    for members in groups(snapshot).values():
        leader = min(members, key=lambda broker: broker.rank)
        if any(_disagreements(members)):
            continue
        if not (leader.is_master and leader.state is NodeState.RUNNING and (lead := leader.replication)):
            continue
        for broker in members:
            status = broker.replication
            if status and status.standing is Standing.CANDIDATE and status.epoch > lead.epoch and status.end < lead.end:
                change = [ControlNode("stop", leader.name), ELECTION, ControlNode("start", leader.name), ELECTION]
                fixes = [fix("new_election", change, node=leader.name)]
                words: dict[str, Any] = {"node": broker.name, "term": status.epoch, "leader": leader.name}
                about = broker.name, broker.broker_name
                yield finding("stranded_member", "warning", about, snapshot, broker, fixes, theirs=lead.epoch, **words)


def _as_seen(broker: BrokerView, key: str, members: list[BrokerView]) -> str:
    """A setting in a form that is equal among members which agree. 0.0.0.0 is right for a member's own address."""
    if key != "dLegerPeers":
        return broker.conf.in_force.get(key, "")
    own = membership_of(broker)
    if own.peers[own.self_id].startswith("0.0.0.0:"):
        named = (membership_of(other).peers.get(own.self_id) for other in members if other is not broker)
        own.peers[own.self_id] = next(filter(None, named), own.peers[own.self_id])
    return peers_text(dict(sorted(own.peers.items()))).replace("localhost:", "127.0.0.1:")


def _disagreements(
    members: list[BrokerView], keys: tuple[str, ...] = ("dLegerGroup", "dLegerPeers")
) -> Iterator[tuple[BrokerView, str, str, BrokerView]]:
    """Each member whose setting is not that of most, with that value and a member that has it."""
    for key in keys:
        values = {broker.name: _as_seen(broker, key, members) for broker in members}
        counts = Counter(values.values())
        model = max(members, key=lambda broker: (counts[values[broker.name]], len(values[broker.name])))
        yield from ((b, key, values[model.name], model) for b in members if values[b.name] != values[model.name])


def _differs(snapshot: Snapshot, broker: BrokerView, key: str, value: str, model: BrokerView) -> Finding:
    change = [*common.set_conf(broker, key, value, restart=broker.is_up).commands, ELECTION]
    fixes = [fix("agree", change, node=broker.name, key=key, other=model.name)]
    ours, about = broker.conf.in_force.get(key) or t("app.unset"), (broker.name, model.broker_name, key)
    severity: Severity = "warning" if key == "preferredLeaderId" else "error"
    words: dict[str, Any] = {"node": broker.name, "other": model.name, "ours": ours, "theirs": value or t("app.unset")}
    return finding("peers_differ", severity, about, snapshot, broker, fixes, variant=key, **words)


@rule
def peers_that_disagree(snapshot: Snapshot) -> Iterator[Finding]:
    by_peers: dict[tuple[str, str], list[BrokerView]] = {}
    for name, members in groups(snapshot).items():
        for difference in _disagreements(members, ("dLegerGroup", "dLegerPeers", "preferredLeaderId")):
            yield _differs(snapshot, *difference)
        for broker in snapshot.brokers:
            is_plain = "conf" not in broker.unknown and not broker.conf.is_on("enableDLegerCommitLog")
            if broker.broker_name == name and is_plain and broker.is_up:
                words: dict[str, Any] = {"node": broker.name, "other": members[0].name, "name": name}
                yield finding("peers_differ", "error", (broker.name, name), snapshot, broker, variant="plain", **words)
        for broker in members:
            by_peers.setdefault((membership_of(broker).group, _as_seen(broker, "dLegerPeers", members)), []).append(
                broker
            )
    for members in by_peers.values():
        if len({membership_of(broker).self_id for broker in members}) == len(members):
            yield from (_differs(snapshot, *one) for one in _disagreements(members, ("brokerName",)))


def _third_member(snapshot: Snapshot, members: list[BrokerView]) -> Fix | None:
    first, own = members[0], membership_of(members[0])
    if len(members) < 2 or snapshot.source != "playground" or first.conf.document is None:
        return None
    peer = next(f"n{number}" for number in itertools.count() if f"n{number}" not in own.peers)
    taken = {port_of(at) for broker in snapshot.brokers for at in membership_of(broker).peers.values()}
    port = next(port for port in itertools.count(FIRST_PORT) if port not in taken)
    peers = peers_text(own.peers | {peer: f"{first.conf.in_force['brokerIP1']}:{port}"})
    settings = {key: value for key, value in first.conf.document.values.items() if key not in _OWN_KEYS}
    settings |= {"dLegerPeers": peers, "dLegerSelfId": peer}
    commands: list[FixCommand] = [SetConf(broker.name, "dLegerPeers", peers) for broker in members]
    commands.append(AddBroker(f"{first.broker_name}-{peer}", tuple(map("=".join, settings.items()))))
    return fix("third_member", [*commands, *(ControlNode("restart", b.name) for b in members), ELECTION], name=peer)


@rule
def group_sizes(snapshot: Snapshot) -> Iterator[Finding]:
    for name, members in groups(snapshot).items():
        if {len(membership_of(broker).peers) for broker in members} == {2}:
            fixes = [_third_member(snapshot, members)]
            yield finding("two_members", "warning", (name,), snapshot, members[0], fixes, name=name)


def _risks(snapshot: Snapshot, members: list[BrokerView]) -> Iterator[tuple[str, Severity, BrokerView]]:
    first, own = members[0], membership_of(members[0])
    if syncing := [broker for broker in members if broker.conf.in_force.get("flushDiskType") == "SYNC_FLUSH"]:
        yield "flush", "warning", syncing[0]
    if len(own.peers) == len(members) == 1:
        yield "alone", "info", first
    if snapshot.source == "playground":
        return
    hosts = Counter(address.rpartition(":")[0] for address in own.peers.values())
    host, count = hosts.most_common(1)[0]
    if count >= own.quorum > 1:
        yield "one_host", "info" if is_loopback(host) else "warning", first
    if temporary := next(filter(has_temporary_store, members), None):
        yield "temporary", "warning", temporary


@rule
def acknowledged_at_risk(snapshot: Snapshot) -> Iterator[Finding]:
    for name, members in groups(snapshot).items():
        for variant, severity, broker in _risks(snapshot, members):
            words: dict[str, Any] = {"name": name, "node": broker.name}
            yield finding("dledger_can_lose", severity, (name, variant), snapshot, broker, variant=variant, **words)

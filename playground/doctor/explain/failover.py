"""Why there was an election or none, why a send failed during one, and why an acknowledged message is gone."""

from engine.events.failover import (
    AcknowledgedLost,
    Ballot,
    ElectionCause,
    ElectionFailed,
    LeaderElected,
    LeaderGivenUp,
    LeaderSteppedDown,
    LossCause,
    QuorumMissed,
    TailCut,
)
from engine.events.nodes import NodeChange, NodeChanged, NodeKind, PowerLost
from engine.events.sending import SendAttempt
from engine.events.storage import StoreRepaired
from engine.protocol.codes import ClientError, Response
from engine.protocol.dledger import Code
from engine.protocol.reasons import Reason
from engine.runtime.process import NodeState
from engine.snapshot.replicas import membership_of, replica_group
from engine.snapshot.views import BrokerView
from playground.doctor.explain.builder import ExplanationBuilder, explains
from playground.doctor.fixes import common
from playground.doctor.model import Cause
from playground.doctor.rules.dledger import blocker_of, member_called
from playground.text.formats import moment
from playground.text.words import listed, t

# The findings that say why a brokerName has no master, or is about to lose it. Each is about that name.
MASTERLESS_RULES = ["no_quorum", "electing", "peers_differ", "no_master"]
_RULES = [*MASTERLESS_RULES, "member_missing", "stranded_member"]
MOST_IDS = 5


def _silence_of(why: ExplanationBuilder, peer: str) -> None:
    if why.broker and peer and (found := blocker_of(why.snapshot, why.broker, peer)):
        why.causes.append(found.cause)


def _answers(why: ExplanationBuilder, ballots: tuple[Ballot, ...]) -> None:
    if (broker := why.broker) is None:
        return
    for ballot in ballots:
        other = member_called(why.snapshot, broker, ballot.member)
        if ballot.answer is Code.NO_ANSWER:
            _silence_of(why, ballot.member)
        elif other is not broker:
            node = other.name if other else ballot.member
            why.causes.append(Cause(t(f"why.ballot.{ballot.answer}", node=node, address=ballot.address)))


@explains(LeaderGivenUp)
def leader_given_up(event: LeaderGivenUp, why: ExplanationBuilder) -> None:
    _silence_of(why, event.leader)
    why.offer_fixes_of(_RULES, event.broker)


@explains(LeaderSteppedDown)
def stepped_down(event: LeaderSteppedDown, why: ExplanationBuilder) -> None:
    _answers(why, tuple(ballot for ballot in event.answers if ballot.answer is not Code.SUCCESS))
    why.offer_fixes_of(_RULES, event.broker)


@explains(LeaderElected)
def elected(event: LeaderElected, why: ExplanationBuilder) -> None:
    why.because(f"election.{event.cause}")
    if event.cause is ElectionCause.SILENCE:
        _silence_of(why, event.previous)
    _answers(why, tuple(ballot for ballot in event.ballots if ballot.answer is not Code.NO_ANSWER))
    why.because("election.won")
    why.offer_fixes_of(_RULES, event.broker)


@explains(ElectionFailed)
def election_failed(event: ElectionFailed, why: ExplanationBuilder) -> None:
    _answers(why, event.ballots)
    why.consult(["peers_differ", "stranded_member"], event.broker)
    why.offer_fixes_of(_RULES, event.broker)


@explains(QuorumMissed)
def quorum_missed(event: QuorumMissed, why: ExplanationBuilder) -> None:
    for peer in membership_of(why.broker).peers if why.broker else ():
        if peer not in event.holders:
            _silence_of(why, peer)
    why.offer_fixes_of(_RULES, event.broker)


@explains(TailCut)
def tail_cut(event: TailCut, why: ExplanationBuilder) -> None:
    why.because("cut.acknowledged" if event.acknowledged else "cut.unacknowledged")


@explains(AcknowledgedLost)
def acknowledged_lost(event: AcknowledgedLost, why: ExplanationBuilder) -> None:
    snapshot = why.snapshot
    ids = listed([*event.ids[:MOST_IDS], *["…"] * (len(event.ids) > MOST_IDS)])
    first, last = (moment(date, snapshot.zone) for date in (event.first_at, event.last_at))
    why.because(f"lost.{event.cause}", ids=ids, when=first if first == last else f"{first} – {last}")
    if not event.is_all:
        why.because("lost.perhaps_more")
    if event.cause is LossCause.DELIVERY or not (why.broker and why.broker.conf.is_on("enableDLegerCommitLog")):
        return
    acknowledger = event.acknowledged_by, event.acknowledged_in
    members = {broker.name for broker in snapshot.brokers if broker.broker_name == event.broker}
    for entry in reversed(why.earlier(snapshot.now - event.first_at)):
        match earlier := entry.event:
            case PowerLost() if earlier.node in members and earlier.messages:
                why.because_of(entry, "lost.unflushed")
            case NodeChanged(kind=NodeKind.BROKER, change=NodeChange.WIPED) | StoreRepaired() if (
                earlier.node in members
            ):
                why.because_of(entry, "lost.forgotten")
    peers = {*membership_of(why.broker).peers}
    for entry in why.earlier():
        if isinstance(won := entry.event, LeaderElected) and (won.node, won.term) == acknowledger:
            if (own := {ballot.member for ballot in won.ballots}) != peers:
                why.because_of(entry, "lost.two_leaders", own=listed(sorted(own)), peers=listed(sorted(peers)))
            break
    why.offer_fixes_of(_RULES, event.broker)


def explain_masterless(why: ExplanationBuilder, name: str) -> bool:
    """Returns whether this brokerName elects its master, and has none that can take a send."""
    return why.consult(MASTERLESS_RULES, name)


def _waits_for_copies(broker: BrokerView) -> bool:
    waits = broker.conf.is_on("allAckInSyncStateSet") or broker.conf.in_force.get("inSyncReplicas", "1") != "1"
    return waits and broker.is_master and broker.state is NodeState.RUNNING


def explain_failover(why: ExplanationBuilder, producer: str, attempt: SendAttempt) -> bool:
    """Returns whether a change of master accounts for this failed try."""
    snapshot, name = why.snapshot, attempt.queue.broker_name
    group = replica_group(snapshot, name)
    if group is None or not any(replica.broker.is_elected for replica in group.replicas):
        return False
    if attempt.reason in (Reason.NO_QUORUM, Reason.NOT_LEADER):
        why.because(f"send.{attempt.reason}")
        if not explain_masterless(why, name):
            why.offer(common.wait("5s"))
        return True
    if attempt.reason is Reason.TOO_FEW_IN_SYNC:
        if not why.consult(["too_few_in_sync"], name):
            why.because("TooFewInSync", snapshot.serving[name])
        return True
    is_lost = attempt.code in (ClientError.CONNECT_BROKER, ClientError.ACCESS_BROKER_TIMEOUT, ClientError.UNSPECIFIED)
    if attempt.code == Response.TOPIC_NOT_EXIST:
        return why.consult(["master_lacks"], name, attempt.queue.topic)
    if not (is_lost or attempt.code == Response.SERVICE_NOT_AVAILABLE or attempt.reason is Reason.NOT_MASTER):
        return False
    view, master = snapshot.producer(producer), snapshot.broker(group.master or "")
    cache = view.routes.get(attempt.queue.topic) if view else None
    known = (
        next((data.broker_addrs for data in cache.route.broker_datas if data.broker_name == name), {}) if cache else {}
    )
    believed = next((r.name for r in group.replicas if r.broker.address == known.get(0)), None)
    if believed and believed != group.master:
        why.because("send.old_master", node=believed)
    asked = snapshot.broker(believed or "")
    has_waited = attempt.code == ClientError.ACCESS_BROKER_TIMEOUT and asked and _waits_for_copies(asked)
    if has_waited and why.consult(["two_masters", "out_of_sync"], name):
        why.because("controller.send_waits", asked, node=believed)
    if explain_masterless(why, name):
        return True
    if master is None or believed in (None, master.name):
        return False
    why.because("send.new_master", node=master.name)
    why.offer(common.wait("30s"), *[common.refresh_client(NodeKind.PRODUCER, producer)] * bool(view and view.spec))
    return True

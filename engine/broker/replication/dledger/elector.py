"""Who leads (DLedgerLeaderElector). Unlike Raft's, a candidate first asks in the term that it already has.

    follower ── 6 s without a heartbeat ──▶ candidate ── a majority of votes ──▶ leader
        ▲                                     │   ▲                                │
        └──────── a leader's heartbeat ───────┘   └─ a later term, or 6 s alone ───┘

One timer does whatever is next. RocketMQ has no conf key for any of these spans.
"""

import zlib
from typing import TYPE_CHECKING

from msgspec import Struct

from engine.broker.replication.dledger.peers import Answer
from engine.broker.replication.dledger.voting import VoteOutcome, compare_logs, is_settled, outcome_of
from engine.broker.replication.status import Countdown, Standing
from engine.events.failover import (
    Ballot,
    ElectionCause,
    ElectionFailed,
    ElectionFailure,
    LeaderElected,
    LeaderGivenUp,
    LeaderSteppedDown,
)
from engine.protocol.dledger import Code, PeerMessage, Purpose
from engine.runtime.parking import CYCLE
from engine.runtime.timer import Timer

if TYPE_CHECKING:
    from engine.broker.replication.dledger.member import DLedger

HEARTBEAT_PERIOD = 2000
LONGEST_SILENCE = 3 * HEARTBEAT_PERIOD
VOTE_PAUSE, TAKE_OVER_PAUSE, VOTE_WAIT = (300, 1000), (30, 100), (2000, 3000)
TURN = 10  # DLedger's thread sleeps so long between two looks
FAILURES_BEFORE_NOTICE = 2


class ElectorState(Struct):
    standing: Standing = Standing.CANDIDATE
    leader: str = ""
    known_term: int = -1  # the latest that it has heard of
    must_raise_term: bool = False
    votes_in_next_term: bool = False
    term_to_take: int = -1  # as the preferred leader
    heard_at: int = 0  # from its leader, or as the leader from a majority
    is_confirmed: bool = False  # a majority has answered this leader
    vote_at: int = 0
    span: int = 0  # of the running timer
    # The round of votes or heartbeats that is under way
    turn: int = -1
    is_counting: bool = False
    answers: dict[str, Code] = {}
    answered_term: int = -1
    last_answers: dict[str, Code] = {}
    # For events
    cause: ElectionCause = ElectionCause.START
    previous: str = ""
    lost_at: int = 0
    failures: int = 0  # rounds in a row with the same answers


class Elector:
    def __init__(self, ledger: "DLedger") -> None:
        self.ledger = ledger
        self.broker, self.store, self.member, self.peers = ledger.broker, ledger.store, ledger.member, ledger.peers
        self.clock = ledger.broker.clock
        self.state = ElectorState(lost_at=self.clock.now)
        self.timer: Timer | None = None
        self.peers.handlers |= {
            Purpose.VOTE: self.on_vote,
            Purpose.HEART_BEAT: self.on_heartbeat,
            Purpose.TAKE_LEADERSHIP: self.on_take_leadership,
        }
        self.peers.on_answer |= dict.fromkeys((Purpose.VOTE, Purpose.HEART_BEAT), self.on_answer)

    @property
    def is_leader(self) -> bool:
        return self.state.standing is Standing.LEADER

    @property
    def _is_stuck(self) -> bool:
        """An append that waits for the disk holds the lock that elections need."""
        return self.broker.disk.stall is not None and self.broker.disk.stall.locked_at is not None

    # Time

    def _draw(self, low: int, high: int) -> int:
        """Random, but the same again a whole number of minutes later, so that a jump can skip failed rounds."""
        inputs = f"{self.broker.network.seed}/{self.broker.name}/{self.store.term}/{low}/{self.clock.now % CYCLE}"
        return low + zlib.crc32(inputs.encode()) % (high - low)

    def _in_step(self, delay: int, early: int = 0) -> int:
        """Rounds that keep failing begin anew at one moment of each minute, for the same reason."""
        until_then = (self.broker.started_at - self.clock.now - 1) % CYCLE + 1
        return min(delay, until_then - early) if self.state.failures >= FAILURES_BEFORE_NOTICE else delay

    def wake_in(self, delay: int) -> None:
        if self.timer is not None:
            self.timer.cancel()
        self.state.span = delay
        self.timer = self.clock.add_routine(Timer(self.broker, self.wake, self.clock.uptime + delay, in_loop=True))

    def wake(self) -> None:
        state = self.state
        if self._is_stuck:
            self.wake_in(100)
        elif state.is_counting:
            self._conclude()
        elif state.standing is Standing.LEADER:
            self._ask(Purpose.HEART_BEAT, HEARTBEAT_PERIOD, Code.SUCCESS)
        elif state.standing is Standing.CANDIDATE:
            self._stand()
        else:
            silence = self.broker.time() - state.heard_at
            self.broker.emit(LeaderGivenUp(self.broker.name, self.broker.conf.broker_name, state.leader, silence))
            self._become_candidate(self.store.term, ElectionCause.SILENCE)

    def countdown(self) -> Countdown | None:
        if self.timer is None:
            return None
        label = "heartbeat" if self.is_leader else "votes" if self.state.is_counting else "election"
        return Countdown(label, max(self.timer.due - self.clock.uptime, 0), self.state.span)

    # Changes of role

    def _become_candidate(self, term: int, cause: ElectionCause, *, at_once: bool = False) -> None:
        state, broker = self.state, self.broker
        if self.is_leader:
            cause = ElectionCause.PREFERRED if self.ledger.pusher.state.transferee else cause
            answers = self._ballots(state.last_answers) if cause is ElectionCause.NO_MAJORITY else ()
            broker.emit(LeaderSteppedDown(broker.name, broker.conf.broker_name, self.store.term, cause, answers))
        if state.standing is not Standing.CANDIDATE:
            silence = broker.time() - state.heard_at
            state.cause, state.previous, state.lost_at = cause, state.leader, self.clock.now - silence
        state.standing, state.leader, state.is_counting, state.failures = Standing.CANDIDATE, "", False, 0
        state.known_term, state.must_raise_term = max(state.known_term, term), state.must_raise_term or at_once
        self.wake_in(self._draw(1, TURN) if state.must_raise_term else max(state.vote_at - self.clock.uptime, TURN))
        self.ledger.standing_changed()

    def _become_follower(self, leader: str) -> None:
        state = self.state
        state.standing, state.leader, state.is_counting, state.failures = Standing.FOLLOWER, leader, False, 0
        state.votes_in_next_term, state.term_to_take = False, -1
        self.ledger.standing_changed()

    def _become_leader(self) -> None:
        state, broker = self.state, self.broker
        who = broker.name, broker.conf.broker_name, self.store.term
        ballots, waited = self._ballots(state.answers), self.clock.now - state.lost_at
        broker.emit(LeaderElected(*who, state.cause, ballots, self.member.quorum, state.previous, waited))
        state.standing, state.leader, state.is_confirmed = Standing.LEADER, self.member.self_id, False
        state.term_to_take, state.failures, state.last_answers = -1, 0, {}
        self._ask(Purpose.HEART_BEAT, HEARTBEAT_PERIOD, Code.SUCCESS)
        self.ledger.standing_changed()

    def _ballots(self, answers: dict[str, Code]) -> tuple[Ballot, ...]:
        return tuple(Ballot(peer, at, answers.get(peer, Code.NO_ANSWER)) for peer, at in self.member.peers.items())

    # Asking

    @property
    def _last_entry(self) -> tuple[int, int]:
        log = self.store.log
        return log.last_term, log.next - 1 if log.first < log.next else -1

    def _pause(self) -> int:
        return self._draw(*(TAKE_OVER_PAUSE if self.state.term_to_take == self.store.term else VOTE_PAUSE))

    def _vote_in(self, delay: int) -> None:
        delay = self._in_step(delay)
        self.state.vote_at = self.clock.uptime + delay
        self.wake_in(delay)

    def _stand(self) -> None:
        state, store = self.state, self.store
        if state.votes_in_next_term or state.must_raise_term:
            store.save_vote(max(state.known_term, store.term + 1), "")
            state.votes_in_next_term = False
            self.clock.touch()
        if state.must_raise_term:
            state.must_raise_term = False
            return self._vote_in(self._pause())
        own, _ = self._vote(self.member.self_id, store.term, self._last_entry)
        self._ask(Purpose.VOTE, self._in_step(self._draw(*VOTE_WAIT), early=1), own)

    def _ask(self, kind: Purpose, wait: int, own: Code) -> None:
        state, (end_term, end_index) = self.state, self._last_entry
        state.turn, state.is_counting, state.answers = self.clock.uptime, True, {self.member.self_id: own}
        state.answered_term = end_term if own is Code.TERM_SMALL_THAN_LEDGER else -1
        for peer in self.member.others:
            if not self.peers.send(
                peer, kind, self.store.term, turn=state.turn, end_index=end_index, end_term=end_term
            ):
                state.answers[peer] = Code.NO_ANSWER
        self.wake_in(wait)
        self._conclude_if_settled()

    def on_answer(self, peer: str, answer: PeerMessage) -> None:
        state = self.state
        if answer.code and answer.turn == state.turn and self.is_leader == (answer.kind is Purpose.HEART_BEAT):
            state.answers[peer] = answer.code
            if answer.code in (Code.EXPIRED_TERM, Code.TERM_SMALL_THAN_LEDGER):
                state.answered_term = max(state.answered_term, answer.term)
            self._conclude_if_settled()

    def _conclude_if_settled(self) -> None:
        answers = self.state.answers.values()
        if self.state.is_counting and (
            len(answers) == len(self.member.peers) or is_settled(answers, self.member.quorum)
        ):
            self._conclude()

    def _conclude(self) -> None:
        state = self.state
        state.is_counting = False
        is_repeat, state.last_answers = state.answers == state.last_answers, state.answers
        if self.is_leader:
            return self._count_heartbeats()
        state.failures = min(state.failures + 1, FAILURES_BEFORE_NOTICE + 1) if is_repeat else 0
        if state.answered_term > self.store.term:
            state.votes_in_next_term, state.vote_at = True, self.clock.uptime + self._pause()
            return self._become_candidate(state.answered_term, ElectionCause.LATER_TERM)
        outcome = outcome_of(state.answers.values(), self.member.quorum)
        if outcome is VoteOutcome.ELECTED:
            return self._become_leader()
        if state.failures == FAILURES_BEFORE_NOTICE:
            cause = ElectionFailure.__members__.get(outcome.name, ElectionFailure.REFUSED)
            who = self.broker.name, self.broker.conf.broker_name, self.store.term
            self.broker.emit(ElectionFailed(*who, cause, self._ballots(state.answers), self.member.quorum))
        state.votes_in_next_term = outcome is VoteOutcome.NEXT_TERM
        longer = {VoteOutcome.HAS_LEADER: LONGEST_SILENCE, VoteOutcome.LOG_BEHIND: VOTE_PAUSE[1]}.get(outcome, 0)
        self._vote_in(TURN if outcome is VoteOutcome.ASK_AGAIN_NOW else self._pause() + longer)

    def _count_heartbeats(self) -> None:
        state, now = self.state, self.broker.time()
        answers, quorum = list(state.answers.values()), self.member.quorum
        if answers.count(Code.SUCCESS) >= quorum:
            state.heard_at, state.is_confirmed = now, True
        elif is_settled(answers, quorum):
            return self.wake_in(TURN)
        elif state.answered_term > self.store.term or Code.INCONSISTENT_LEADER in answers:
            return self._become_candidate(state.answered_term, ElectionCause.LATER_TERM)
        elif not state.is_confirmed or now - state.heard_at >= LONGEST_SILENCE:
            return self._become_candidate(self.store.term, ElectionCause.NO_MAJORITY)
        self.wake_in(max(state.turn + HEARTBEAT_PERIOD - self.clock.uptime, 0))

    def is_answering(self, peer: str) -> bool:
        """Whether a peer has answered this leader's latest heartbeat."""
        return self.state.answers.get(peer) is Code.SUCCESS

    # Answering

    def _is_unknown_peer(self, message: PeerMessage) -> bool:
        return message.local_id not in self.member.others

    def on_heartbeat(self, message: PeerMessage, _: bytes) -> Answer:
        state, term = self.state, self.store.term
        if self._is_unknown_peer(message):
            return Code.UNKNOWN_LEADER, {}
        if message.term < term:
            return Code.EXPIRED_TERM, {"term": term}
        if self._is_stuck:
            return None
        if message.term > term:
            self._become_candidate(message.term, ElectionCause.LATER_TERM, at_once=True)
            return Code.TERM_NOT_READY, {}
        if not state.leader:
            self._become_follower(message.local_id)
        elif state.leader != message.local_id:
            return Code.INCONSISTENT_LEADER, {}
        state.heard_at = self.broker.time()
        self.wake_in(LONGEST_SILENCE + self._draw(1, TURN))
        return Code.SUCCESS, {}

    def on_vote(self, message: PeerMessage, _: bytes) -> Answer:
        if self._is_unknown_peer(message):
            return Code.UNKNOWN_LEADER, {}
        if self._is_stuck:
            return None
        code, term = self._vote(message.local_id, message.term, (message.end_term, message.end_index))
        return code, {"term": term}

    def _vote(self, candidate: str, term: int, last_entry: tuple[int, int]) -> tuple[Code, int]:
        state, store = self.state, self.store
        if refusal := compare_logs(last_entry, self._last_entry):
            return refusal, store.term
        if term < store.term:
            return Code.EXPIRED_TERM, store.term
        if term > store.term:
            self._become_candidate(term, ElectionCause.LATER_TERM, at_once=True)
            return Code.TERM_NOT_READY, store.term
        if store.voted_for not in ("", candidate):
            return Code.ALREADY_HAS_LEADER if state.leader else Code.ALREADY_VOTED, term
        if term < store.log.last_term:
            return Code.TERM_SMALL_THAN_LEDGER, store.log.last_term
        if candidate != self.member.self_id and state.term_to_take == term and last_entry == self._last_entry:
            return Code.TAKING_LEADERSHIP, term
        store.save_vote(term, candidate)
        return Code.SUCCESS, term

    def on_take_leadership(self, message: PeerMessage, _: bytes) -> Answer:
        state = self.state
        if (message.local_id, message.term) != (state.leader, self.store.term):
            return Code.INCONSISTENT_LEADER, {}
        if self._last_entry[1] < message.end_index:
            return Code.TAKE_LEADERSHIP_FAILED, {}
        state.term_to_take = message.term + 1 if self.member.self_id in self.ledger.preferred else -1
        self._become_candidate(message.term + 1, ElectionCause.PREFERRED, at_once=True)
        return None

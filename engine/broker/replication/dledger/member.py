"""A broker as a member of a DLedger group (DLedgerCommitLog, DLedgerRoleChangeHandler).

The leader becomes the master once all of its log is committed. A send is acknowledged when a majority has it, in
memory: whatever flushDiskType says, DLedger flushes by itself 10 ms later.
"""

from collections import deque
from typing import TYPE_CHECKING

import msgspec
from msgspec import Struct

from engine.broker.pools import STORE_BUSY
from engine.broker.replication.answers import AnswerMemory, remember_answers, restore_answers
from engine.broker.replication.dledger.elector import Elector, ElectorState
from engine.broker.replication.dledger.follower import Follower
from engine.broker.replication.dledger.peers import Peers
from engine.broker.replication.dledger.pusher import Pusher, PusherState
from engine.broker.replication.status import Mode, ReplicaStatus, Role, Run, Standing
from engine.broker.replication.strategy import Replication, StoredSend, Timers
from engine.conf.dledger import port_of
from engine.conf.settings import BrokerConf
from engine.events.failover import QuorumMissed
from engine.protocol.codes import Response
from engine.protocol.command import Command
from engine.protocol.errors import Refusal
from engine.protocol.names import MASTER_ID
from engine.protocol.reasons import Reason
from engine.runtime.memory import ChannelNumbers
from engine.runtime.network import LocalChannel
from engine.runtime.timer import Timer
from engine.store.ledger import LedgerLog
from engine.store.ledger_store import LedgerStore
from engine.store.store import Store

if TYPE_CHECKING:
    from engine.broker.broker import Broker

UNELECTED_ID = -1
ACK_TIMEOUT = 2500
FLUSH_DELAY = 10
MOST_WAITING = 10_000


class DLedgerMemory(Struct):
    elector: ElectorState
    pusher: PusherState
    waiting: list[AnswerMemory]
    names: dict[str, str]


def status_of(log: LedgerLog, member: str, vote: tuple[int, str], committed: int) -> ReplicaStatus:
    runs = tuple(map(Run._make, log.terms()))
    return ReplicaStatus(Mode.DLEDGER, None, vote[0], runs, True, committed, member=member, voted_for=vote[1])


class DLedger(Replication):
    PARTS = (*Replication.PARTS, "elector", "pusher")
    ELECTS = True

    def __init__(self, broker: "Broker") -> None:
        super().__init__(broker)
        assert isinstance(broker.store, LedgerStore)
        self.store, self.member = broker.store, broker.conf.membership
        self.preferred = [peer for peer in broker.conf.preferred_leader_id.split(";") if peer]
        self.waiting: deque[StoredSend] = deque()
        self._ack_timer: Timer | None = None
        self._flush_timer: Timer | None = None
        self.peers = Peers(broker, self.member)
        self.elector, self.pusher, self.follower = Elector(self), Pusher(self), Follower(self)

    @staticmethod
    def role_at_start(conf: BrokerConf) -> Role:
        return Role(UNELECTED_ID, conf.broker_role)

    @staticmethod
    def ports_of(conf: BrokerConf) -> list[str]:
        """It binds the port of its own entry in dLegerPeers, on every address of its host."""
        own = conf.membership.peers.get(conf.d_leger_self_id, "")
        if (port := port_of(own)) is None:
            return []
        return [f"{conf.broker_ip1}:{port}", *([] if own.startswith("0.0.0.0:") else [own])]

    @staticmethod
    def status_at_rest(conf: BrokerConf, store: Store | None) -> ReplicaStatus:
        if not isinstance(store, LedgerStore):
            return ReplicaStatus(Mode.DLEDGER, None, counts_entries=True, member=conf.d_leger_self_id)
        return status_of(store.log, conf.d_leger_self_id, (store.term, store.voted_for), store.committed)

    # The role

    def start(self) -> None:
        self.fit_parts()
        self.elector.wake_in(0)

    @property
    def epoch(self) -> int:
        return self.store.term

    @property
    def is_settled(self) -> bool:
        if self.elector.is_leader:
            return self.member.self_id in self.preferred or not any(map(self.elector.is_answering, self.preferred))
        return self.elector.state.standing is Standing.FOLLOWER

    def standing_changed(self) -> None:
        standing = self.elector.state.standing
        self.broker.clock.touch()
        if standing is Standing.FOLLOWER or (standing is Standing.CANDIDATE and not self.role.is_slave):
            self.tables.stop()
            self.become(Role(self.member.slave_id, "SLAVE"))
        if standing is Standing.LEADER and self.pusher.state.term != self.store.term:
            while self.waiting:
                self._refuse(self.waiting.popleft(), Refusal(Response.SYSTEM_ERROR, "UNKNOWN_ERROR", Reason.NO_QUORUM))
        self.pusher.fit_standing()
        self.time_out_sends()

    def commit(self, count: int) -> None:
        store, writer = self.store, self.broker.writer
        if min(count, store.log.next) > store.committed:
            writer.note_write()
            for record in store.commit(count):
                writer.announce(record)
        if not self.elector.is_leader:
            return
        while self.waiting and self.waiting[0].end <= store.readable_end:
            send = self.waiting.popleft()
            self.acknowledged.note(send, store.term)
            send.channel.reply(send.request, send.response)
        if not self.role.is_master and store.committed == store.log.next:
            self.acknowledged.check_new_master(store.term)
            self.become(Role(MASTER_ID, "SYNC_MASTER"))
            self.acknowledged.check_deliveries(store.term)

    # Sends

    def admit(self) -> None:
        if not self.elector.is_leader or self.pusher.state.transferee:
            raise Refusal(self.broker.conf.profile.store_busy_code, STORE_BUSY, Reason.NOT_LEADER)
        if len(self.waiting) > MOST_WAITING:
            raise Refusal(self.broker.conf.profile.store_busy_code, STORE_BUSY, Reason.NO_QUORUM)

    def grew(self) -> None:
        if self._flush_timer is None:
            self._flush_timer = self.broker.after(FLUSH_DELAY, self.flush)
        if self.elector.is_leader:
            self.pusher.grew()

    def flush(self) -> None:
        self._flush_timer = None
        if self.broker.disk.stall is None:
            self.store.flushed = self.store.log.end

    def holds_answers(self, asks_to_wait: bool) -> bool:
        return True

    def acknowledge(self, send: StoredSend) -> Command | None:
        if send.end <= self.store.readable_end:
            self.acknowledged.note(send, self.store.term)
            return send.response
        self.waiting.append(send)
        if self._ack_timer is None:
            self._ack_timer = self.broker.after(ACK_TIMEOUT, self.time_out_sends)
        return None

    def time_out_sends(self) -> None:
        """A member that no longer leads answers none of them. Their producers time out."""
        broker, stored_by = self.broker, self.broker.clock.now - ACK_TIMEOUT
        if self._ack_timer is not None:
            self._ack_timer.cancel()
            self._ack_timer = None
        while self.elector.is_leader and self.waiting and self.waiting[0].stored_at <= stored_by:
            late = self.waiting.popleft()
            holders = (self.member.self_id, *self.pusher.holders(self.store.log.count_before(late.end)))
            who = broker.name, broker.conf.broker_name, late.channel.peer
            if late.channel.open:
                broker.emit(QuorumMissed(*who, ACK_TIMEOUT, holders, len(self.member.peers)))
            self._refuse(late, Refusal(Response.SYSTEM_ERROR, broker.conf.profile.no_quorum_remark, Reason.NO_QUORUM))
        if self.elector.is_leader and self.waiting:
            self._ack_timer = broker.after(self.waiting[0].stored_at - stored_by, self.time_out_sends)

    @staticmethod
    def _refuse(send: StoredSend, refusal: Refusal) -> None:
        send.channel.reply(send.request, Command(refusal.code, remark=refusal.message, reason=refusal.reason))

    # Being watched, and undo

    def status(self) -> ReplicaStatus:
        elector, countdown = self.elector, self.elector.countdown()
        level = self.pusher.holders(self.store.committed) if elector.is_leader else []
        return msgspec.structs.replace(
            self.status_at_rest(self.broker.conf, self.store),
            standing=elector.state.standing,
            in_sync=tuple(self.peers.names[peer] for peer in level if elector.is_answering(peer)),
            countdowns=(countdown,) if countdown else (),
            transfers=tuple(self.transfers),
            cut=self.cut,
        )

    def remember_own(self, numbers: ChannelNumbers) -> DLedgerMemory:
        waiting = remember_answers(self.waiting, numbers)
        return DLedgerMemory(self.elector.state, self.pusher.state, waiting, self.peers.names)

    def restore_own(self, memory: msgspec.Raw, channels: list[LocalChannel], timers: Timers) -> None:
        own = msgspec.json.decode(memory, type=DLedgerMemory)
        self.elector.state, self.pusher.state, self.peers.names = own.elector, own.pusher, own.names
        self.elector.timer, self.pusher.timer = timers.get(self.elector.wake), timers.get(self.pusher.look)
        self._ack_timer, self._flush_timer = timers.get(self.time_out_sends), timers.get(self.flush)
        self.waiting.extend(restore_answers(own.waiting, channels))

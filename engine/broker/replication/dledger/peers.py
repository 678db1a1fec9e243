"""The way to the other members of the group (DLedgerRpcNettyService).

A request and its answer each travel one way, and whoever asks keeps what it waits for as plain data. So a peer that
stays silent changes nothing, and a jump can skip it.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.broker.replication.status import TransferKind
from engine.conf.dledger import Membership
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.dledger import Code, PeerMessage, Purpose
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

_SHOWN_AS = {
    Purpose.VOTE: TransferKind.VOTE,
    Purpose.HEART_BEAT: TransferKind.HEARTBEAT,
    Purpose.APPEND: TransferKind.COPY,
    Purpose.COMPARE: TransferKind.COMPARE,
    Purpose.TRUNCATE: TransferKind.TRUNCATE,
    Purpose.TAKE_LEADERSHIP: TransferKind.TAKE_OVER,
}
Answer = tuple[Code, dict[str, int]] | None  # with its other fields; None for no answer


class Peers:
    def __init__(self, broker: "Broker", member: Membership) -> None:
        self.broker = broker
        self.member = member
        self.handlers: dict[Purpose, Callable[[PeerMessage, bytes], Answer]] = {}
        self.on_answer: dict[Purpose, Callable[[str, PeerMessage], None]] = {}
        self.names: dict[str, str] = {}  # the nodes behind the ids, for those who watch
        broker.handlers[Request.DLEDGER] = self.receive

    def send(self, peer: str, kind: Purpose, term: int, body: bytes = b"", **fields: int) -> bool:
        """Returns False if it is known at once that no answer will come."""
        broker, member = self.broker, self.member
        channel = broker.channel_to(member.peers[peer])
        if channel is None:
            if shown := _SHOWN_AS.get(kind):
                broker.replication.note_unsent(self.names.get(peer, peer), shown, term)
            return broker.network.failure_to_connect(broker, member.peers[peer])[1]
        self.names[peer] = channel.peer
        self._carry(
            channel, PeerMessage(kind, member.group, member.self_id, peer, term, code=None, **fields), term, body
        )
        return True

    def _carry(self, channel: Channel, message: PeerMessage, asked_in: int, body: bytes = b"") -> None:
        replication, shown, code = self.broker.replication, _SHOWN_AS.get(message.kind), message.code
        if not channel.is_clogged:
            if shown:
                refusal = "" if code is None or code is Code.SUCCESS else code.value
                replication.note_transfer(channel, shown, is_answer=code is not None, epoch=asked_in, refusal=refusal)
            self.broker.tell(channel, Command(Request.DLEDGER, message, body))
        elif shown and code is None:
            replication.note_unsent(channel.peer, shown, asked_in)

    def receive(self, channel: Channel, command: Command) -> None:
        message, member = command.header_as(PeerMessage), self.member
        if message.code is not None:
            if message.local_id in member.peers:
                self.on_answer[message.kind](message.local_id, message)
            return
        answer: Answer
        if message.remote_id != member.self_id:
            answer = Code.UNKNOWN_MEMBER, {}
        elif message.group != member.group:
            answer = Code.UNKNOWN_GROUP, {}
        else:
            self.names[message.local_id] = channel.peer
            answer = self.handlers[message.kind](message, command.body_bytes())
        if answer is not None and message.kind is not Purpose.COMMIT:
            fields = {"term": message.term, "turn": message.turn} | answer[1]
            reply = PeerMessage(
                message.kind, message.group, message.remote_id, message.local_id, code=answer[0], **fields
            )
            self._carry(channel, reply, message.term)

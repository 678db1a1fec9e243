"""A broker's dealings with its controller (ReplicasManager): its id, heartbeats, and asking who the master is."""

from typing import TYPE_CHECKING

from msgspec import Struct

from engine.broker.replication.status import TransferKind
from engine.events.controller import ControllerFault, ControllerMissed
from engine.protocol import controller as protocol
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import MqError, Refusal, Unreachable
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps
from engine.store.epochs import IDENTITY_FILE, Identity, read_identity
from engine.store.files import write_atomically

if TYPE_CHECKING:
    from engine.broker.replication.controlled.replica import Controlled

RETRY_INTERVAL = 5000
TRIES_FOR_AN_ID = 5


class ManagerState(Struct):
    leader: str = ""  # the controller's address, as it gave it
    controller: str = ""  # and its name
    applied_for: int | None = None  # an id, until the answer has come
    is_registered: bool = False
    miss: ControllerFault | None = None  # what was last reported


class Manager:
    def __init__(self, replica: "Controlled") -> None:
        self.replica, self.broker = replica, replica.broker
        self.state = ManagerState()
        self.identity = read_identity(self.broker.store.root)
        self.is_asking = False
        self.broker.handlers[Request.NOTIFY_BROKER_ROLE_CHANGED] = self.on_notice

    @property
    def broker_id(self) -> int:
        return self.identity.broker_id if self.identity else protocol.NOBODY

    def start(self) -> None:
        broker = self.broker
        broker.every(broker.conf.broker_heartbeat_interval, self.beat, first=1000)
        broker.every(
            lambda: RETRY_INTERVAL if self.replica.is_fenced else broker.conf.sync_broker_metadata_period, self.sync
        )
        self.sync()

    # Requests

    def _channel(self, address: str) -> Channel | None:
        """A controller that has long read nothing is sent no more."""
        channel = self.broker.channel_to(address)
        return channel if channel and not channel.is_clogged else None

    def _channels(self) -> list[Channel]:
        return list(filter(None, map(self._channel, filter(None, self.broker.conf.controller_addr.split(";")))))

    def ask(self, request: Command, kind: TransferKind | None = None) -> Steps[Command]:
        """The controller's answer. Raises MqError."""
        replica, state = self.replica, self.state
        if (channel := self._channel(state.leader)) is None:
            if kind and state.controller:
                replica.note_unsent(state.controller, kind, replica.state.epoch)
            raise Unreachable(state.leader)
        if kind:
            replica.note_transfer(channel, kind, epoch=replica.state.epoch)
        answer: Command = yield self.broker.call(channel, request)
        if answer.code not in (Response.SUCCESS, Response.CONTROLLER_MASTER_STILL_EXIST):
            raise answer.refusal()
        return answer

    def beat(self) -> None:
        if not self.replica.is_fenced:
            self._send_heartbeat()

    def _send_heartbeat(self) -> None:
        replica, conf, channels = self.replica, self.broker.conf, self._channels()
        beat = protocol.BrokerHeartbeat(
            conf.broker_cluster_name,
            conf.broker_name,
            self.broker_id,
            replica.epochs[-1].epoch if replica.epochs else -1,
            replica.store.log.end,
            conf.controller_heart_beat_timeout_mills,
            conf.broker_election_priority,
        )
        for channel in channels:
            self.broker.tell(channel, Command(Request.BROKER_HEARTBEAT, beat))
            replica.note_transfer(channel, TransferKind.HEARTBEAT, epoch=replica.state.epoch)
        if not channels and self.state.controller:
            replica.note_unsent(self.state.controller, TransferKind.HEARTBEAT, replica.state.epoch)

    # Its role

    def on_notice(self, channel: Channel, request: Command) -> Command:
        if self.state.is_registered:
            self._take(request, channel)
        return success()

    def _take(self, command: Command, channel: Channel | None = None) -> None:
        info = command.header_as(protocol.MasterInfo)
        if channel is not None:
            self.replica.note_transfer(channel, TransferKind.NEW_ROLE, is_answer=True, epoch=info.master_epoch)
        self.replica.follow_controller(info, command.body_as(protocol.SyncStateSet))

    def sync(self) -> None:
        if not self.is_asking:
            self.is_asking = True
            self.broker.spawn(self._sync())

    def _sync(self) -> Steps[None]:
        conf, identity = self.broker.conf, self.identity
        try:
            if identity and identity[:2] != (conf.broker_cluster_name, conf.broker_name):
                return self._missed(ControllerFault.IDENTITY, str(identity))
            if not self.state.leader or self._channel(self.state.leader) is None:
                yield from self._find_leader()
            yield from self._join() if self.replica.is_fenced else self._look()
            self.state.miss = None
        except Refusal as refusal:
            if refusal.code == Response.CONTROLLER_ELECT_MASTER_FAILED:  # the controller tells of that
                self.state.miss = None
            else:
                self._missed(ControllerFault.UNKNOWN, refusal.message)
        except MqError as error:
            self._missed(ControllerFault.UNREACHABLE, error.message)
        finally:
            self.is_asking = False

    def _missed(self, cause: ControllerFault, message: str) -> None:
        broker, conf = self.broker, self.broker.conf
        if cause is not self.state.miss:
            self.state.miss, has_role = cause, not self.replica.is_fenced
            broker.emit(ControllerMissed(broker.name, conf.broker_name, conf.controller_addr, cause, has_role, message))

    def _find_leader(self) -> Steps[None]:
        for channel in self._channels():
            answer: Command = yield self.broker.call(channel, Command(Request.CONTROLLER_GET_METADATA_INFO))
            if answer.code == Response.SUCCESS:
                self.state.leader = answer.header_as(protocol.ControllerMetaData).controller_leader_address
                self.state.controller = channel.peer
                return
        raise Unreachable(self.broker.conf.controller_addr)

    def _who(self) -> protocol.ReplicaHeader:
        conf = self.broker.conf
        return protocol.ReplicaHeader(conf.broker_cluster_name, conf.broker_name, self.broker_id, conf.address)

    def _join(self) -> Steps[None]:
        if self.identity is None:
            yield from self._get_id()
        if not self.state.is_registered:
            answer = yield from self.ask(Command(Request.CONTROLLER_REGISTER_BROKER, self._who()))
            self.state.is_registered = True
            self._send_heartbeat()
            self._take(answer)
        else:
            self._send_heartbeat()
        if self.replica.is_fenced:
            yield from self._ask_for_master()

    def _get_id(self) -> Steps[None]:
        broker, conf, state = self.broker, self.broker.conf, self.state
        for tries_left in reversed(range(TRIES_FOR_AN_ID)):
            if (broker_id := state.applied_for) is None:
                offer = yield from self.ask(Command(Request.CONTROLLER_GET_NEXT_BROKER_ID, self._who()))
                broker_id = state.applied_for = offer.header_as(protocol.NextBrokerId).next_broker_id
            identity = Identity(conf.broker_cluster_name, conf.broker_name, broker_id)
            application = protocol.ApplyBrokerId(*identity, f"{conf.address};{broker.started_at}")
            try:
                yield from self.ask(Command(Request.CONTROLLER_APPLY_BROKER_ID, application))
            except Refusal:
                state.applied_for = None
                if not tries_left:
                    raise
            else:
                self.identity, path = identity, broker.store.root / IDENTITY_FILE
                with broker.store.files.postponing(path):
                    write_atomically(path, str(identity).encode("utf-8", "replace"))
                return

    def _look(self) -> Steps[None]:
        """This is how it learns of an election if no notice reaches it."""
        answer = yield from self.ask(Command(Request.CONTROLLER_GET_REPLICA_INFO, self._who()))
        self._take(answer)
        if answer.header_as(protocol.MasterInfo).master_epoch > self.replica.state.epoch:
            yield from self._ask_for_master()

    def _ask_for_master(self) -> Steps[None]:
        who = self._who()
        header = protocol.ElectMaster(who.cluster_name, who.broker_name, who.broker_id)
        self._take((yield from self.ask(Command(Request.CONTROLLER_ELECT_MASTER, header), TransferKind.ELECT)))

"""Which brokers are alive, by their heartbeats (DefaultBrokerHeartbeatManager). A restart forgets it all."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from engine.events.controller import ElectionTrigger
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.protocol.controller import BrokerHeartbeat
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.controller.server import Controller


@dataclass(slots=True)
class LiveReplica:
    heartbeat: BrokerHeartbeat
    channel: Channel  # of its first heartbeat; later ones do not change it
    heard_at: int

    @property
    def silent_for(self) -> int:
        return self.channel.time() - self.heard_at

    @property
    def is_expired(self) -> bool:
        return self.channel.is_silent(self.heard_at, self.heartbeat.heartbeat_timeout_mills)


class Liveness:
    def __init__(self, controller: "Controller") -> None:
        self.controller = controller
        self.table: dict[tuple[str, int], LiveReplica] = {}  # by brokerName and id
        controller.handlers[Request.BROKER_HEARTBEAT] = self.on_heartbeat
        controller.on_close.append(self._connection_closed)
        controller.every(controller.conf.scan_not_active_broker_interval, self.scan, first=2000)

    def alive(self, broker_name: str) -> tuple[int, ...]:
        known = self.controller.sets[broker_name].members
        return tuple(id_ for id_ in known if (live := self.table.get((broker_name, id_))) and not live.is_expired)

    def on_heartbeat(self, channel: Channel, request: Command) -> Command:
        beat = request.header_as(BrokerHeartbeat)
        if live := self.table.get((beat.broker_name, beat.broker_id)):
            live.heartbeat, live.heard_at = beat, live.channel.time()
        elif (known := self.controller.sets.get(beat.broker_name)) and beat.broker_id in known.members:
            self.table[beat.broker_name, beat.broker_id] = LiveReplica(beat, channel, channel.time())
            self.controller.clock.touch()
        return success()

    def scan(self) -> None:
        for key in [key for key, live in self.table.items() if live.is_expired]:
            live = self.table.pop(key)
            live.channel.close()
            self.controller.elections.broker_left(*key, ElectionTrigger.EXPIRED, live.silent_for)

    def _connection_closed(self, channel: Channel) -> None:
        for key in [key for key, live in self.table.items() if live.channel is channel]:
            del self.table[key]
            self.controller.elections.broker_left(*key, ElectionTrigger.CLOSED)

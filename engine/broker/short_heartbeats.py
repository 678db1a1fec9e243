"""A RocketMQ 5 client with useHeartbeatV2 leaves its subscriptions out while their fingerprint stays the same.

The broker keeps one fingerprint for each group, and asks for the subscriptions again when a heartbeat has another
(ClientManageProcessor.heartBeatV2).
"""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.protocol import headers
from engine.protocol.bodies import ConsumerData, Heartbeat
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


class ShortHeartbeats:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.fingerprints: dict[str, int] = {}  # by group
        broker.handlers[Request.HEART_BEAT] = self.on_heartbeat

    def on_heartbeat(self, channel: Channel, request: Command) -> Command:
        heartbeat = request.body_as(Heartbeat)
        fingerprint, consumers = heartbeat.heartbeat_fingerprint or 0, heartbeat.consumer_data_set
        has_changed = not fingerprint
        for data in consumers:
            has_changed |= self.fingerprints.get(data.group_name, fingerprint) != fingerprint
            self.fingerprints[data.group_name] = fingerprint
        if fingerprint and heartbeat.without_sub:
            heartbeat = replace(heartbeat, consumer_data_set=tuple(map(self._completed, consumers)))
            # RocketMQ does not ask in this case. Here an undo, too, makes a broker forget its outside members.
            has_changed |= not all(data.subscription_data_set for data in heartbeat.consumer_data_set)
        self.broker.members.register(channel, request, heartbeat)
        return success(headers.Heard(has_changed))

    def _completed(self, data: ConsumerData) -> ConsumerData:
        group = self.broker.members.groups.get(data.group_name)
        return replace(data, subscription_data_set=tuple(group.subscriptions.values()) if group else ())

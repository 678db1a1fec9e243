"""What a running controller holds only in memory."""

import msgspec
from msgspec import Struct

from engine.controller.liveness import LiveReplica
from engine.controller.server import Controller
from engine.events.controller import MasterNotElected
from engine.protocol.controller import BrokerHeartbeat
from engine.runtime.memory import ChannelNumbers, is_local
from engine.runtime.network import LocalChannel


class ControllerMemory(Struct):
    live: list[tuple[BrokerHeartbeat, int, int]]  # with its channel, and when it was heard
    failures: dict[str, MasterNotElected]


def remember_controller(controller: Controller, numbers: ChannelNumbers) -> msgspec.Raw:
    table = controller.liveness.table.values()
    live = [(it.heartbeat, numbers.of(it.channel), it.heard_at) for it in table if is_local(it.channel)]
    return msgspec.Raw(msgspec.json.encode(ControllerMemory(live, controller.elections.failures)))


def restore_controller(controller: Controller, data: msgspec.Raw, channels: list[LocalChannel]) -> None:
    memory = msgspec.json.decode(data, type=ControllerMemory)
    controller.elections.failures = memory.failures
    controller.liveness.table = {
        (beat.broker_name, beat.broker_id): LiveReplica(beat, channels[channel], heard_at)
        for beat, channel, heard_at in memory.live
        if beat.broker_name in controller.sets
    }

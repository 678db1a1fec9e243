"""The answer to RocketMQ 5's `mqadmin haStatus` (HAService.getRuntimeInfo)."""

from typing import TYPE_CHECKING

from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


def answer_ha_status(broker: "Broker") -> None:
    def answer(channel: Channel, request: Command) -> Command:
        if (status := broker.replication.ha_status()) is None:
            raise Refusal(Response.SYSTEM_ERROR, "Can not get HARuntimeInfo, may be duplicationEnable is true")
        return success(body=status)

    broker.handlers[Request.GET_BROKER_HA_STATUS] = answer

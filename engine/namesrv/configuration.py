"""A name server's settings, for getNamesrvConfig and updateNamesrvConfig.

Only orderMessageEnable, enableAllTopicList and enableTopicList have an effect.
Changes are lost at a restart, as they are on a name server that was started without -c.
"""

from typing import TYPE_CHECKING

from engine.conf.requests import settings_body, settings_to_update
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.protocol.names import java_int
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.namesrv.server import NameServer

# NamesrvConfig and NettyServerConfig, without the paths: there is no installation.
DEFAULTS: dict[str, str | int | bool] = {
    "clusterTest": False,
    "configBlackList": "configBlackList;configStorePath;kvConfigPath",
    "listenPort": 9876,
    "orderMessageEnable": False,
    "productEnvName": "center",
    "serverAsyncSemaphoreValue": 64,
    "serverCallbackExecutorThreads": 0,
    "serverChannelMaxIdleTimeSeconds": 120,
    "serverOnewaySemaphoreValue": 256,
    "serverPooledByteBufAllocatorEnable": True,
    "serverSelectorThreads": 3,
    "serverSocketBacklog": 1024,
    "serverSocketRcvBufSize": 0,
    "serverSocketSndBufSize": 0,
    "serverWorkerThreads": 8,
    "useEpollNativeSelector": False,
    "writeBufferHighWaterMark": 0,
    "writeBufferLowWaterMark": 0,
}
BLACK_LIST = frozenset({"configBlackList", "configStorePath", "kvConfigPath", "rocketmqHome"})


class NamesrvConfiguration:
    def __init__(self, server: "NameServer") -> None:
        self.server = server
        self.keys = DEFAULTS | dict(server.rules.more_settings)  # with their defaults
        self.changed: dict[str, str] = {}
        server.handlers |= {Request.GET_NAMESRV_CONFIG: self.on_get, Request.UPDATE_NAMESRV_CONFIG: self.on_update}

    def is_on(self, key: str) -> bool:
        """What a version has no switch for, it always does."""
        return self.changed[key] == "true" if key in self.changed else self.keys.get(key) is not False

    def on_get(self, channel: Channel, request: Command) -> Command:
        values = {key: str(value).lower() if isinstance(value, bool) else value for key, value in self.keys.items()}
        values |= {"listenPort": self.server.address.rpartition(":")[2]} | self.changed
        return success(body=settings_body(values))

    def on_update(self, channel: Channel, request: Command) -> Command:
        """An unknown key, or a number that does not parse, is a success that changes nothing."""
        settings = settings_to_update(request, BLACK_LIST)
        self.changed = self.changed | {
            key: value for key, text in settings.items() if (value := self.taken_as(key, text)) is not None
        }
        self.server.clock.touch()
        return success()

    def taken_as(self, key: str, text: str) -> str | None:
        match self.keys.get(key):
            case bool():
                return str(text.lower() == "true").lower()
            case int():
                return None if (number := java_int(text)) is None else str(number)
            case str():
                return text
        return None

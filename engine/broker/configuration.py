"""The settings of a running broker, and updateBrokerConfig."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from engine.conf.requests import settings_body, settings_to_update
from engine.conf.settings import typed, usual_effect
from engine.events.settings import Effect
from engine.protocol import fastjson, headers
from engine.protocol.bodies import DataVersion
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

# Refused whatever configBlackList says (AdminBrokerProcessor.initConfigBlackList).
BLACK_LIST = {"brokerConfigPath", "rocketmqHome", "configBlackList"}


class Configuration:
    def __init__(self, broker: "Broker", values: dict[str, str]) -> None:
        self.broker = broker
        self.in_force = dict(values)
        self.reported = dict(values)  # getBrokerConfig shows a new value whether or not anything reads it
        self.version = DataVersion(0, broker.clock.now)
        broker.handlers |= {
            Request.UPDATE_BROKER_CONFIG: self.on_update,
            Request.GET_BROKER_CONFIG: self.on_get,
        }
        if "namesrvAddr" in values:
            broker.every(120_000, self._reread_name_servers, first=10_000)

    def update(self, values: Mapping[str, str]) -> None:
        broker, permission = self.broker, self.broker.conf.broker_permission
        self.reported |= values
        self.version = DataVersion(self.version.counter + 1, broker.clock.now)
        live = (Effect.IN_FORCE, Effect.UNMODELLED)
        self._enforce({key: value for key, value in values.items() if usual_effect(key, broker.profile) in live})
        if broker.conf.broker_permission != permission:
            broker.topics.bump()
            broker.soon(broker.registrar.register)

    def _enforce(self, values: Mapping[str, str]) -> None:
        self.in_force |= values
        self.broker.conf = typed(self.in_force)
        self.broker.writer.settings_changed()
        self.broker.pools.plan_cleaning()
        self.broker.disk.watch_flushes()
        self.broker.addresses.settings_changed()
        self.broker.clock.touch()

    def _reread_name_servers(self) -> None:
        if self.in_force["namesrvAddr"] != self.reported["namesrvAddr"]:
            self._enforce({"namesrvAddr": self.reported["namesrvAddr"]})

    def on_update(self, channel: Channel, request: Command) -> Command:
        settings = settings_to_update(request, BLACK_LIST | set(self.broker.conf.config_black_list.split(";")))
        if paths := [key for key in settings if "path" in key.lower() or key.startswith("playground.")]:
            raise Refusal(Response.NO_PERMISSION, f"{paths[0]} can only be set in the conf file")
        taken = {key: self.broker.profile.taken_as(key, value) for key, value in settings.items()}
        self.broker.environment.write_conf({key: value for key, value in taken.items() if value is not None})
        return success()

    def on_get(self, channel: Channel, request: Command) -> Command:
        conf = self.broker.conf
        values = self.reported | {
            "brokerId": str(self.broker.role.broker_id),
            "haListenPort": str(conf.listen_port + 1),
        }
        if self.broker.replication.ELECTS:
            values["brokerRole"] = self.broker.role.name
        body = settings_body({key: value for key, value in values.items() if not key.startswith("playground.")})
        return success(headers.ConfigVersion(fastjson.dumps(self.version).decode()), body)

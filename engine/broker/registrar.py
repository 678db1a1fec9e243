"""Telling every name server about this broker: at start, after 10 s, every 30 s, and when a topic changes."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.protocol import headers
from engine.protocol.bodies import Registration, Topics
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.names import READ, WRITE
from engine.runtime.tasks import Future

if TYPE_CHECKING:
    from engine.broker.broker import Broker

TIMEOUT = 6000


class Registrar:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        conf = broker.conf
        period = min(max(conf.register_name_server_period, 10_000), 60_000)
        broker.every(period, self.register, first=10_000, label="register")

    @property
    def identity(self) -> headers.Register:
        broker, conf = self.broker, self.broker.conf
        return headers.Register(
            conf.broker_cluster_name,
            conf.broker_name,
            broker.role.broker_id,
            broker.address,
            conf.ha_address,
            enable_acting_master=False if broker.profile.knows_5_requests else None,
        )

    def name_servers(self) -> Sequence[str]:
        named = self.broker.conf.namesrv_addr
        return self.broker.environment.name_servers() if named is None else [part for part in named.split(";") if part]

    def register(self, only: str | None = None) -> None:
        broker, permission = self.broker, self.broker.conf.broker_permission
        if broker.replication.is_fenced:
            return
        table = {only: broker.topics.table[only]} if only else dict(broker.topics.table)
        if permission & (READ | WRITE) != READ | WRITE:
            kept = 0 if broker.rules.masks_registered_perm else permission
            table = {name: replace(topic, perm=topic.perm & permission | kept) for name, topic in table.items()}
        body = Registration(Topics(table, broker.topics.version))
        for address in filter(broker.channel_to, self.name_servers()):
            broker.call(address, Command(Request.REGISTER_BROKER, self.identity, body), TIMEOUT).watch(self._answered)

    def _answered(self, answer: Future[Command]) -> None:
        if answer.error is None:
            self.broker.replication.registered(answer.result().header_as(headers.Registered))

    def unregister(self) -> None:
        for address in self.name_servers():
            self.broker.tell(address, Command(Request.UNREGISTER_BROKER, self.identity))

"""A session's real ports. They stay the same when a save or an undo replaces its cluster."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from engine.gateway.gateway import Gateway
from engine.gateway.ports import PortError
from engine.runtime.node import LOOPBACK
from engine.snapshot.views import Snapshot
from playground.language.catalogue import Needs
from playground.session import visitors
from playground.session.session import Session, SessionListener
from playground.text.problems import Problem
from playground.text.words import t

OFF_SWITCH = "MQPLAY_NO_LISTEN"


class Ports(SessionListener):
    def __init__(self, session: Session, host: str, port: int | None, watched: bool) -> None:
        super().__init__(session)
        self.host = host
        self.port = port
        self.watched = watched
        self.gateway = self._new_gateway()
        self._former: dict[str, int] = {}

    def _new_gateway(self) -> Gateway:
        gateway = Gateway(self.session.cluster, self.session.busy, self.host, self.port)
        gateway.before_input = self.session.runner.before_request
        gateway.on_connect = self._tell_of_visit
        gateway.clients.watched = self.watched
        return gateway

    def _tell_of_visit(self) -> None:
        for listener in self.session.listeners:
            listener.visited()

    def overlay(self, snapshot: Snapshot) -> Snapshot:
        return snapshot if self.session.embedded.is_held else self.gateway.clients.overlay(snapshot)

    async def swapping(self) -> None:
        open_now = {name: listener.port for name, listener in self.gateway.listeners.items()}
        self._former = self.gateway.former_ports | open_now
        await self.gateway.close()

    async def swapped(self) -> None:
        self.gateway = self._new_gateway()
        self.gateway.former_ports = self._former
        await self.gateway.open()


@asynccontextmanager
async def listening_if_possible(session: Session) -> AsyncIterator[None]:
    """For the screen, which works without ports. A web visitor's playground has none."""
    async with AsyncExitStack() as stack:
        if session.offers(Needs.CLIENTS) and not (visitors.is_visitor() or os.environ.get(OFF_SWITCH)):
            with suppress(Problem):
                await stack.enter_async_context(listening(session, watched=True))
        yield


@asynccontextmanager
async def listening(
    session: Session, host: str = LOOPBACK, port: int | None = None, *, insist: bool = False, watched: bool = False
) -> AsyncIterator[Ports]:
    ports = Ports(session, host, port, watched)
    try:
        await ports.gateway.open(insist=insist)
    except PortError as error:
        raise Problem(t("errors.port_taken", node=error.node, address=error.address, reason=error.reason)) from None
    session.listeners.append(ports)
    try:
        yield ports
    finally:
        session.listeners.remove(ports)
        await ports.gateway.close()

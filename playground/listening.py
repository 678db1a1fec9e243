"""A session's real ports. They stay the same when a save or an undo replaces its cluster."""

import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from engine.cluster.cluster import Cluster
from engine.cluster.snapshot import Snapshot
from engine.outside.gateway import Gateway
from engine.outside.ports import PortError
from engine.runtime.node import LOOPBACK
from playground import visitors
from playground.problems import Problem
from playground.session import Session
from playground.words import t

OFF_SWITCH = "MQPLAY_NO_LISTEN"


class Listening:
    def __init__(self, session: Session, host: str, port: int | None, watched: bool) -> None:
        self.session = session
        self.host = host
        self.port = port
        self.watched = watched
        self.before_input: Callable[[], None] = lambda: None
        self.gateway = self._new_gateway(session.cluster)
        self._ports: dict[str, int] = {}

    def _new_gateway(self, cluster: Cluster) -> Gateway:
        gateway = Gateway(cluster, self.session.busy, self.host, self.port)
        gateway.before_input = lambda: self.before_input()
        gateway.on_visit = lambda: self.session.journal.note_outsiders()
        gateway.guests.watched = self.watched
        return gateway

    def overlay(self, snapshot: Snapshot) -> Snapshot:
        return self.gateway.guests.overlay(snapshot)

    async def swap(self, old: Cluster | None, new: Cluster | None) -> None:
        if new is None:
            self._ports = self.gateway.former_ports | {name: door.port for name, door in self.gateway.doors.items()}
            await self.gateway.close()
        else:
            self.gateway = self._new_gateway(new)
            self.gateway.former_ports = self._ports
            await self.gateway.open()


_open: dict[Session, Listening] = {}


def gateway_of(session: Session) -> Gateway | None:
    return _open[session].gateway if session in _open else None


@asynccontextmanager
async def listening_if_possible(session: Session) -> AsyncIterator[None]:
    """For the screen, which works without ports. A web visitor's playground has none."""
    async with AsyncExitStack() as stack:
        if not (session.remote or visitors.is_visitor() or os.environ.get(OFF_SWITCH)):
            with suppress(Problem):
                await stack.enter_async_context(listening(session, watched=True))
        yield


@asynccontextmanager
async def listening(
    session: Session, host: str = LOOPBACK, port: int | None = None, *, insist: bool = False, watched: bool = False
) -> AsyncIterator[Listening]:
    ports = Listening(session, host, port, watched)
    try:
        await ports.gateway.open(insist=insist)
    except PortError as error:
        raise Problem(t("errors.port_taken", node=error.node, address=error.address, reason=error.reason)) from None
    session.overlays.append(ports.overlay)
    session.on_swap.append(ports.swap)
    _open[session] = ports
    try:
        yield ports
    finally:
        del _open[session]
        session.on_swap.remove(ports.swap)
        session.overlays.remove(ports.overlay)
        await ports.gateway.close()

"""One open cluster: running commands on it, and taking snapshots of it. All else attaches as a listener."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from pathlib import Path
from typing import Final, Self, TypeVar

from msgspec import Struct

from engine.cluster.browse import StoreBrowser
from engine.cluster.cluster import Cluster
from engine.home.folder import Home, HomeError
from engine.home.plan import Plan, first_plan
from engine.protocol.codes import ClientError, Version
from engine.protocol.errors import Malformed, MqError
from engine.runtime.driver import Interrupted
from engine.snapshot.views import Snapshot
from playground.doctor.monitor import Monitor
from playground.language.catalogue import Call, Needs, Result
from playground.session.backend import Backend
from playground.session.bulk import with_examinations
from playground.session.clock_runner import ClockRunner
from playground.session.embedded import EmbeddedBackend
from playground.text.problems import ExpectationFailed, Problem
from playground.text.words import t

L = TypeVar("L", bound="SessionListener")


class Outcome(Struct, frozen=True):
    call: Call
    result: Result | None = None
    error: MqError | None = None
    expectation_failed: bool = False
    interrupted: bool = False


class SessionListener:
    """Something that keeps state of its own beside the cluster's: the timeline, an open lab, real ports."""

    def __init__(self, session: "Session") -> None:
        self.session = session

    def started(self) -> None:
        """A cluster has been built from the home's files, and runs."""

    async def swapping(self) -> None:
        """The cluster is about to give way to another."""

    async def swapped(self) -> None:
        """However many clusters have come and gone since `swapping`, this one stays."""

    def overlay(self, snapshot: Snapshot) -> Snapshot:
        """Adds what the cluster itself cannot see."""
        return snapshot

    def executing(self, call: Call) -> AbstractAsyncContextManager[None]:
        """Around a command that a person or a script has asked for."""
        return nullcontext()

    def performing(self, call: Call) -> None:
        """That command begins, or one of those that it is made of."""

    async def executed(self) -> None:
        """A command has ended, and its effects have settled."""

    def reloading(self) -> AbstractAsyncContextManager[None]:
        """Around the cluster's taking up of what has changed on disk."""
        return nullcontext()

    def visited(self) -> None:
        """An external client has connected."""

    def flush(self) -> None:
        """Writes what belongs with the cluster's files."""

    def closed(self) -> None:
        """The cluster has stopped for good."""


MakeListener = Callable[["Session"], SessionListener]


class Session:
    def __init__(self, backend: Backend, listeners: Iterable[MakeListener] = (), *, autosave: bool = True) -> None:
        self.backend: Final = backend
        self.busy: Final = asyncio.Lock()  # held by whoever is turning the clock
        self.runner: Final = ClockRunner(backend, self.busy)
        self.autosave = autosave
        self._last_result: object = None
        self._swapping = False
        self._notices: list[str] = []
        self.makers: Final = tuple(listeners)
        self.listeners: Final[list[SessionListener]] = []
        for make in self.makers:
            self.listeners.append(make(self))
        self.monitor.record_causes(self._capture, self.backend.capture_brokers)

    def find(self, kind: type[L]) -> L | None:
        return next((listener for listener in self.listeners if isinstance(listener, kind)), None)

    def listener(self, kind: type[L]) -> L:
        if (found := self.find(kind)) is None:
            raise Problem(t("saves.not_a_playground"))
        return found

    def offers(self, need: Needs) -> bool:
        return need in self.backend.offers

    @property
    def embedded(self) -> EmbeddedBackend:
        """For what has declared that it needs more than requests."""
        if not isinstance(self.backend, EmbeddedBackend):
            raise Problem(t("saves.not_a_playground"))
        return self.backend

    @property
    def cluster(self) -> Cluster:
        return self.embedded.cluster

    @property
    def home(self) -> Home:
        return self.embedded.home

    @property
    def stores(self) -> StoreBrowser:
        return self.embedded.stores

    @property
    def monitor(self) -> Monitor:
        return self.backend.monitor

    @property
    def last_result(self) -> object:
        return self._last_result

    # Opening and closing

    @classmethod
    async def open(
        cls,
        path: Path,
        listeners: Iterable[MakeListener] = (),
        *,
        seed: int | None = None,
        rocketmq: Version | None = None,
        wall_clock: bool = False,
        not_before: int = 0,
        autosave: bool = True,
    ) -> Self:
        """Resumes the home at `path`, or starts one with a name server. Raises HomeError.

        A clock that is behind `not_before` jumps there, as after machines that were switched off meanwhile.
        """
        home = Home(path)
        home.acquire()
        try:
            is_new = home.is_new
            plan = _adjusted(_new_plan(wall_clock) if is_new else home.read_plan(), seed, not_before, rocketmq)
            session = cls(EmbeddedBackend(home, plan), listeners, autosave=autosave)
            session.runner.paused = plan.paused
            await session._start(quietly=not (is_new and session.cluster.hosts))
        except BaseException as error:
            home.release()
            if isinstance(error, OSError):
                raise HomeError("unusable", home.path, str(error)) from None
            raise
        return session

    async def _start(self, *, quietly: bool) -> None:
        await self.embedded.start()
        (self.monitor.start_from if quietly else self.monitor.look)(self.snapshot())
        for listener in self.listeners:
            listener.started()

    def flush(self) -> None:
        self.monitor.close_moment()
        for listener in self.listeners:
            listener.flush()

    def save(self) -> None:
        """What a crash should not lose."""
        if self.autosave:
            self.backend.save()

    async def close(self) -> None:
        """Raises Problem if the disk refused some of what had to be written."""
        if self._swapping:  # a load or a rewind that was cancelled is still putting things back
            async with self.busy:
                pass
        try:
            self.flush()
            await self.backend.stop()
            for listener in self.listeners:
                listener.closed()
        finally:
            self.backend.release()

    @asynccontextmanager
    async def swapping(self) -> AsyncIterator[None]:
        """However many clusters come and go inside, the listeners hear of the first and the last."""
        listeners = [] if self._swapping else self.listeners
        outer, self._swapping = self._swapping, True
        try:
            for listener in listeners:
                await listener.swapping()
            yield
        finally:
            self._swapping = outer
            for listener in listeners:
                await listener.swapped()

    async def reopen(
        self,
        change: Callable[[], Awaitable[None]] | None = None,
        *,
        seed: int | None = None,
        not_before: int = 0,
        rocketmq: Version | None = None,
    ) -> None:
        """Stops the cluster, or lets `change` end it and replace its files, and starts whatever is there then."""
        backend = self.embedded
        async with self.swapping():
            if not backend.is_held:
                backend.hold(self.snapshot())
                self.flush()
            await (change or backend.stop)()
            rest = backend.driver.rest
            backend.build(_adjusted(backend.home.read_plan(), seed, not_before, rocketmq))
            backend.driver.rest = rest
            self.monitor.record_causes(self._capture, self.backend.capture_brokers)
            await self._start(quietly=True)

    # Looking and doing

    def snapshot(self) -> Snapshot:
        return self._overlaid(self.backend.snapshot())

    def _capture(self) -> Snapshot:
        return self._overlaid(self.backend.capture())

    def _overlaid(self, snapshot: Snapshot) -> Snapshot:
        for listener in self.listeners:
            snapshot = listener.overlay(snapshot)
        return snapshot

    async def execute(self, call: Call, *, examine: bool = True) -> Outcome:
        async with self.busy:
            return await self.attempt(call, examine=examine)

    async def execute_all(self, calls: Sequence[Call]) -> list[Outcome]:
        """Saves once, at the end."""
        with self._saving_later():
            outcomes = [await self.execute(call, examine=examine) for call, examine in with_examinations(calls)]
        if calls:
            self.save()
        return outcomes

    @contextmanager
    def _saving_later(self) -> Iterator[None]:
        autosave, self.autosave = self.autosave, False
        try:
            yield
        finally:
            self.autosave = autosave

    async def attempt(self, call: Call, *, examine: bool = True) -> Outcome:
        """`execute`, for whoever already holds `busy`."""
        command, self.backend.driver.interrupted = call.command, False
        self.monitor.close_moment()
        if command.changes and not command.keeps_focus:
            self.monitor.begin_command()
        try:
            async with AsyncExitStack() as stack:
                for listener in self.listeners:
                    await stack.enter_async_context(listener.executing(call))
                result = await self.perform(call)
        except MqError as error:
            outcome = Outcome(call, error=error)
            if command.changes:
                self.monitor.command_refused(error.message)
        except (Problem, Malformed, OSError, Interrupted) as error:
            failure = MqError(ClientError.UNSPECIFIED, str(error) or t("errors.interrupted"))
            outcome = Outcome(call, None, failure, isinstance(error, ExpectationFailed), isinstance(error, Interrupted))
        else:
            outcome = Outcome(call, result)
        self.backend.driver.interrupted = False
        if command.is_last_result:
            error_data = outcome.error and {"error": {"code": outcome.error.code, "message": outcome.error.message}}
            self._last_result = outcome.result.data if outcome.result else error_data
        if command.changes:
            if examine:
                self.monitor.look(self.snapshot())
            self.save()
        await self.tell_executed()
        return outcome

    def notify(self, text: str) -> None:
        """What else the person should know, such as that an old state was dropped. It waits until it is taken."""
        self._notices.append(text)

    def take_notices(self) -> tuple[str, ...]:
        notices, self._notices = tuple(self._notices), []
        return notices

    async def tell_executed(self) -> None:
        for listener in self.listeners:
            await listener.executed()

    async def perform(self, call: Call) -> Result:
        """Runs a command and lets its effects settle. For commands that are made of others."""
        self.backend.require(call.command)
        self.monitor.close_moment()
        for listener in self.listeners:
            listener.performing(call)
        async with self.backend.performing(call.command):
            return await call.command.run(self, **call.arguments)

    def interrupt(self) -> None:
        """Cuts the running command short. A cluster that is starting is left to finish that."""
        if not (self._swapping and self.embedded.is_held):
            self.backend.driver.interrupted = True

    async def reload(self) -> None:
        """Takes up what was changed on disk."""
        async with self.busy, AsyncExitStack() as stack:
            self.monitor.close_moment()
            for listener in self.listeners:
                await stack.enter_async_context(listener.reloading())
            cluster = self.cluster
            before = cluster.events.last_number
            cluster.reload()
            await cluster.driver.settle()
            if cluster.events.last_number != before:
                self.monitor.begin_command(before)
                self.monitor.look(self.snapshot())


def _new_plan(wall_clock: bool) -> Plan:
    plan = first_plan()
    if wall_clock:
        plan.clock, plan.utc_offset_minutes = int(time.time()) * 1000, time.localtime().tm_gmtoff // 60
    return plan


def _adjusted(plan: Plan, seed: int | None, not_before: int, rocketmq: Version | None) -> Plan:
    plan.rocketmq = rocketmq or plan.rocketmq
    plan.seed, plan.clock = plan.seed if seed is None else seed, max(plan.clock, not_before)
    return plan

"""One open playground: its cluster, and the running of commands against it."""

import asyncio
import shutil
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from engine.cluster import image
from engine.cluster.browse import Browser
from engine.cluster.capture import Camera
from engine.cluster.cluster import Cluster
from engine.cluster.home import Home, HomeError, Plan, first_plan
from engine.cluster.snapshot import Snapshot
from engine.protocol.codes import ClientError
from engine.protocol.errors import Malformed, MqError
from engine.protocol.signing import Credentials
from engine.runtime.driver import Interrupted
from engine.runtime.tasks import Steps
from playground import visitors
from playground.commands.catalogue import Call, Result
from playground.doctor.watch import Watch
from playground.labs.tutor import Tutor
from playground.problems import ExpectationFailed, Problem
from playground.timeline import openings
from playground.timeline.edits import edited_files
from playground.timeline.journal import FILE_NAME, Beginning, Journal, Step
from playground.timeline.recorder import Origin, Recorder
from playground.words import t

T = TypeVar("T")
# Called with (old, None) before a cluster gives way to another, and with (None, new) once that one is ready.
SwapHook = Callable[[Cluster | None, Cluster | None], Awaitable[None]]


@dataclass(frozen=True)
class Outcome:
    call: Call
    result: Result | None = None
    error: MqError | None = None
    expectation_failed: bool = False
    interrupted: bool = False


class Companion(Protocol):
    """Something that keeps state of its own beside the cluster's."""

    def opened(self) -> None: ...

    def flush(self) -> None: ...

    async def after_command(self) -> None: ...


class Session:
    def __init__(self, cluster: Cluster) -> None:
        self._adopt(cluster)
        self.paused = False
        self.speed = 1.0
        self.login: Credentials | None = None  # for mqadmin; without one it takes the first admin account
        self.last_result: object = None
        self.busy = asyncio.Lock()  # held by whoever is turning the clock
        self.autosave = True
        self.overlays: list[Callable[[Snapshot], Snapshot]] = []  # each adds what the cluster itself cannot see
        self.tutor = Tutor(self)
        self.companions: list[Companion] = [self.tutor]
        self.shelf = cluster.home.path  # the home whose saves/ folder is used
        self.on_swap: list[SwapHook] = []
        self.journal = Journal(None, Beginning.of(cluster.plan))
        self.origin: Origin | None = None  # without one, nothing is journalled, saved or rewound
        self.replaying = False
        self.remote = ""  # the name server's address, when this is a real cluster
        self._recorder = Recorder(self)
        self._swapping = False
        self._still: Snapshot | None = None  # shown while there is no running cluster

    def _adopt(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.browser = Browser(cluster)
        self.watch = Watch(cluster.events)
        self._camera = Camera(cluster)
        visitors.ration(cluster.files, cluster.home.path)

    # Opening and closing

    @classmethod
    async def open(
        cls, path: Path, *, seed: int | None = None, wall_clock: bool = False, not_before: int = 0
    ) -> "Session":
        """Resumes the home at `path`, or starts one with a name server. Raises HomeError.

        A clock that is behind `not_before` jumps there, as after machines that were switched off meanwhile.
        """
        home = Home(path)
        home.acquire()
        try:
            is_new = home.is_new
            plan = _new_plan(wall_clock) if is_new else home.read_plan()
            closed_as = Beginning.of(plan)
            plan.seed, plan.clock = plan.seed if seed is None else seed, max(plan.clock, not_before)
            session = cls(Cluster(home, plan))
            session.journal = openings.opened_journal(home.path, plan, None if is_new else closed_as)
            await session._resume(as_origin=True, quietly=not is_new)
        except BaseException as error:
            home.release()
            if isinstance(error, OSError):
                raise HomeError("unusable", home.path, str(error)) from None
            raise
        return session

    async def _resume(self, *, as_origin: bool, quietly: bool = True) -> None:
        cluster, home = self.cluster, self.cluster.home
        if as_origin:
            plan, files = image.plan_piece(cluster.plan), image.small_files(home)
        await cluster.resume()
        if as_origin:
            shutil.rmtree(home.pins, ignore_errors=True)
            pieces = {name: image.Piece.of(data) for name, data in files.items()}
            pieces |= plan | image.segments(home, cluster.found_ends, home.pins)
            self.origin = Origin(pieces, len(self.journal.steps))
        self._still = None
        self.watch.look(self.snapshot(), quietly=quietly)
        for companion in self.companions:
            companion.opened()

    def flush(self) -> None:
        for companion in self.companions:
            with self.cluster.files.postponing(self.cluster.home.path / "lab.json"):
                companion.flush()

    async def close(self) -> None:
        """Raises Problem if the disk refused some of what had to be written."""
        if self._swapping:  # a load or a rewind that was cancelled is still putting things back
            async with self.busy:
                pass
        cluster = self.cluster
        try:
            self.flush()
            await cluster.stop()
            if self.origin is not None:
                self.journal.add(openings.closing_step(cluster))
        finally:
            cluster.home.release()
        if error := cluster.files.last_error:
            raise Problem(t("saves.closed_unwritten", path=str(cluster.home.path), reason=error.strerror or str(error)))

    @asynccontextmanager
    async def swapping(self) -> AsyncIterator[None]:
        """However many clusters come and go inside, the hooks hear of the first and the last."""
        hooks = [] if self._swapping else self.on_swap
        outer, self._swapping = self._swapping, True
        try:
            for hook in hooks:
                await hook(self.cluster, None)
            yield
        finally:
            self._swapping = outer
            for hook in hooks:
                await hook(None, self.cluster)

    async def reopen(
        self,
        change: Callable[[], None] | None = None,
        *,
        seed: int | None = None,
        not_before: int = 0,
        as_origin: bool = False,
    ) -> None:
        """Stops the cluster, lets `change` at the home, and starts whatever is there then."""
        async with self.swapping():
            old, home = self.cluster, self.cluster.home
            if self._still is None:
                self._still = self.snapshot()
                self.flush()
            await old.stop()
            if change is not None:
                change()
            plan = home.read_plan()
            plan.seed, plan.clock = plan.seed if seed is None else seed, max(plan.clock, not_before)
            self._adopt(Cluster(home, plan))
            self.cluster.driver.rest = old.driver.rest
            if as_origin:
                self.journal = Journal.read(home.path) or self._journal_without_past()
            await self._resume(as_origin=as_origin)

    def _journal_without_past(self) -> Journal:
        plan = self.cluster.current_plan()
        steps = [Step(plan.clock, plan.clock, gap="unknown")]
        return Journal(self.cluster.home.path / FILE_NAME, Beginning.of(plan), steps)

    async def start_afresh(self) -> str:
        """An empty playground in place of this one. Returns the name of the save that keeps it, if it held anything."""
        from playground.saving.swapping import start_afresh  # it is built on this module

        return await start_afresh(self, Beginning())

    # Looking and doing

    def snapshot(self) -> Snapshot:
        if self._still is not None:
            return self._still
        snapshot = self._camera.capture()
        for overlay in self.overlays:
            snapshot = overlay(snapshot)
        return snapshot

    def look_at(self, topic: str | None, visible: Sequence[str]) -> None:
        """Says which topics are on screen. A real cluster is asked about only those."""

    async def execute(self, call: Call) -> Outcome:
        async with self.busy:
            return await self.attempt(call)

    async def attempt(self, call: Call) -> Outcome:
        """`execute`, for whoever already holds `busy`."""
        self.cluster.driver.interrupted = False
        if call.command.changes:
            self.watch.begin_command()
        try:
            self._make_room_in_journal()
            with self._recorder.command(call):
                result = await self.perform(call)
        except MqError as error:
            outcome = Outcome(call, error=error)
        except (Problem, Malformed, OSError, Interrupted) as error:
            failure = MqError(ClientError.UNSPECIFIED, str(error) or t("errors.interrupted"))
            outcome = Outcome(call, None, failure, isinstance(error, ExpectationFailed), isinstance(error, Interrupted))
        else:
            outcome = Outcome(call, result)
        self.cluster.driver.interrupted = False
        if call.command.words != ("expect",):
            error_data = outcome.error and {"error": {"code": outcome.error.code, "message": outcome.error.message}}
            self.last_result = outcome.result.data if outcome.result else error_data
        if call.command.changes:
            self.watch.look(self.snapshot())
            if self.autosave:
                self.cluster.save()
        await self.tell_companions()
        return outcome

    async def tell_companions(self) -> None:
        for companion in self.companions:
            await companion.after_command()

    def _make_room_in_journal(self) -> None:
        if self.journal.is_full:
            pins = self.cluster.home.pins
            shutil.rmtree(pins, ignore_errors=True)
            self.flush()
            self.journal = self._journal_without_past()
            self.origin = Origin(image.capture(self.cluster, pins), len(self.journal.steps))

    async def perform(self, call: Call) -> Result:
        """Runs a command and lets its effects settle. For commands that are made of others."""
        cluster = self.cluster
        self._recorder.performed.append(call)
        admins = (account for account in cluster.acl.content.accounts.values() if account.admin)
        cluster.admin.credentials = self.login or next((Credentials(a.access_key, a.secret_key) for a in admins), None)
        if call.command.changes and call.command.takes_a_moment:
            await self._take_a_moment()
        try:
            return await call.command.run(self, **call.arguments)
        finally:
            if not self.cluster.driver.interrupted:
                await self.cluster.driver.settle()

    async def _take_a_moment(self) -> None:
        """One millisecond, so that what is done later has a later timestamp."""
        await self.cluster.driver.run(self.cluster.clock.now + 1)

    async def as_admin(self, steps: Steps[T]) -> T:
        return await self.cluster.driver.finish(self.cluster.admin.spawn(steps))

    async def reload(self) -> None:
        """Takes up what was changed on disk."""
        async with self.busy:
            start = self.cluster.clock.now
            if self.origin is not None and any(edited_files(self.cluster)):
                await self._take_a_moment()  # as the command that the journal gets will
                self._recorder.reloading(start)
            before = self.cluster.events.last_number
            self.cluster.reload()
            await self.cluster.driver.settle()
            if self.cluster.events.last_number != before:
                self.watch.begin_command(before)
                self.watch.look(self.snapshot())


def _new_plan(wall_clock: bool) -> Plan:
    plan = first_plan()
    if wall_clock:
        plan.clock, plan.utc_offset_minutes = int(time.time()) * 1000, time.localtime().tm_gmtoff // 60
    return plan

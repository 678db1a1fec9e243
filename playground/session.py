"""One open playground: its cluster, and the running of commands against it."""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from engine.cluster.browse import Browser
from engine.cluster.capture import Camera
from engine.cluster.cluster import Cluster
from engine.cluster.home import Home, NameServerPlan, Plan
from engine.cluster.snapshot import Snapshot
from engine.protocol.codes import ClientError
from engine.protocol.errors import Malformed, MqError
from engine.protocol.signing import Credentials
from engine.runtime.driver import Interrupted
from engine.runtime.tasks import Steps
from playground.commands.catalogue import Call, Result
from playground.doctor.watch import Watch
from playground.problems import ExpectationFailed, Problem
from playground.words import t

T = TypeVar("T")
FIRST_NAME_SERVER = ("ns1", "127.0.0.1:9876")


@dataclass(frozen=True)
class Outcome:
    call: Call
    result: Result | None = None
    error: MqError | None = None
    expectation_failed: bool = False


class Session:
    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.browser = Browser(cluster)
        self.watch = Watch(cluster.events)
        self.paused = False
        self.speed = 1.0
        self.login: Credentials | None = None  # for mqadmin; without one it takes the first admin account
        self.last_result: object = None
        self.busy = asyncio.Lock()  # held by whoever is turning the clock
        self.autosave = True
        self.overlays: list[Callable[[Snapshot], Snapshot]] = []  # each adds what the cluster itself cannot see
        self._camera = Camera(cluster)

    @classmethod
    async def open(cls, path: Path, *, seed: int | None = None, wall_clock: bool = False) -> "Session":
        """Resumes the home at `path`, or starts one with a name server. Raises HomeError."""
        home = Home(path)
        home.acquire()
        try:
            plan = _new_plan(wall_clock) if home.is_new else home.read_plan()
            plan.seed = plan.seed if seed is None else seed
            session = cls(Cluster(home, plan))
            await session.cluster.resume()
        except BaseException:
            home.release()
            raise
        session.watch.look(session.snapshot(), quietly=not home.is_new)
        return session

    async def close(self) -> None:
        await self.cluster.close()

    def snapshot(self) -> Snapshot:
        snapshot = self._camera.capture()
        for overlay in self.overlays:
            snapshot = overlay(snapshot)
        return snapshot

    async def execute(self, call: Call) -> Outcome:
        async with self.busy:
            self.cluster.driver.interrupted = False
            if call.command.changes:
                self.watch.begin_command()
            try:
                result = await self.perform(call)
            except MqError as error:
                outcome = Outcome(call, error=error)
            except (Problem, Malformed, OSError, Interrupted) as error:
                failure = MqError(ClientError.UNSPECIFIED, str(error) or t("errors.interrupted"))
                outcome = Outcome(call, error=failure, expectation_failed=isinstance(error, ExpectationFailed))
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
            return outcome

    async def perform(self, call: Call) -> Result:
        """Runs a command and lets its effects settle. For commands that are made of others."""
        cluster = self.cluster
        admins = (account for account in cluster.acl.content.accounts.values() if account.admin)
        cluster.admin.credentials = self.login or next((Credentials(a.access_key, a.secret_key) for a in admins), None)
        if call.command.changes and call.command.takes_a_moment:
            # One millisecond, so that what is done later has a later timestamp.
            await cluster.driver.run(cluster.clock.now + 1)
        try:
            return await call.command.run(self, **call.arguments)
        finally:
            if not cluster.driver.interrupted:
                await cluster.driver.settle()

    async def as_admin(self, steps: Steps[T]) -> T:
        return await self.cluster.driver.finish(self.cluster.admin.spawn(steps))

    async def reload(self) -> None:
        """Takes up what was changed on disk."""
        async with self.busy:
            before = self.cluster.events.last_number
            self.cluster.reload()
            await self.cluster.driver.settle()
            if self.cluster.events.last_number != before:
                self.watch.begin_command(before)
                self.watch.look(self.snapshot())


def _new_plan(wall_clock: bool) -> Plan:
    name, address = FIRST_NAME_SERVER
    plan = Plan(name_servers={name: NameServerPlan(address)})
    if wall_clock:
        plan.clock, plan.utc_offset_minutes = int(time.time()) * 1000, time.localtime().tm_gmtoff // 60
    return plan

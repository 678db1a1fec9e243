"""A session on a real cluster. Its own cluster is empty: it lends the clock, the event log and the admin client."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from engine.client.admin import Admin
from engine.cluster.browse import Place, Search
from engine.cluster.cluster import Cluster
from engine.cluster.home import Home, NameServerPlan, Plan
from engine.cluster.snapshot import Snapshot
from engine.protocol.errors import Malformed, MqError
from engine.protocol.signing import Credentials
from engine.remote.browse import RemoteBrowser
from engine.remote.capture import RemoteCamera
from engine.remote.dialling import LiveDriver, only_reads
from engine.remote.polling import Poller
from engine.remote.survey import Survey
from engine.runtime.log import EventLog
from playground import queues
from playground.commands.catalogue import Call, Command, Result
from playground.commands.verbs.send import producer_named
from playground.doctor.watch import Watch
from playground.problems import Problem, unknown
from playground.session import Session
from playground.words import t

PAUSE_BETWEEN_REQUESTS = 0.02
CLOCK_TICK = 0.25
FIRST_LOOK_SECONDS = 2
READING = ("show", "expect", "why", "help", "message", "mqadmin", "dlq list", "acl login", "keys", "theme", "lang")
WRITING = ("mqadmin", "send", "topic create", "offset reset", "fix")
# Why the others cannot be done, by their first words.
LIMITS = {
    "clock": ("advance", "clock", "undo", "redo", "rewind", "timeline", "begin"),
    "faults": ("link", "broker", "namesrv", "cluster"),
    "clients": ("consumer", "producer", "dlq"),
}


def _among(command: Command, names: Sequence[str]) -> bool:
    return command.words[0] in names or command.name in names


class _Browser(RemoteBrowser):
    """The screens expect a search to fail with a Problem, if at all."""

    async def count(self, search: Search) -> int:
        with _worded():
            return await super().count(search)

    async def next_page(self, search: Search, size: int) -> list[Place]:
        with _worded():
            return await super().next_page(search, size)


@contextmanager
def _worded() -> Iterator[None]:
    try:
        yield
    except (MqError, Malformed) as error:
        raise Problem(t("errors.lookup_failed", message=str(error).partition("\n")[0])) from None


class _Watch(Watch):
    """Of any other topic than the one in view too little is known to say that nobody reads it, or how far."""

    def __init__(self, events: EventLog, poller: Poller) -> None:
        super().__init__(events)
        self._poller = poller
        self._examined: object = None

    def look(self, snapshot: Snapshot, *, quietly: bool = False) -> None:
        topic = self._poller.detailed or ""
        brokers = tuple(
            replace(
                broker,
                queues={topic: broker.queues[topic]} if topic in broker.queues else {},
                offsets={key: its for key, its in broker.offsets.items() if key.startswith(f"{topic}@")},
                rates={},
                store=broker.store and replace(broker.store, end=0, flushed=0, delayed=0),
            )
            for broker in snapshot.brokers
        )
        # With a thousand topics the rules take a while, so they run only when there is something new.
        if (seen := (brokers, snapshot.consumers, snapshot.name_servers)) != self._examined:
            self._examined = seen
            super().look(replace(snapshot, brokers=brokers), quietly=quietly)


class AttachedSession(Session):
    def __init__(self, scratch: Path, addresses: Sequence[str], login: Credentials | None, *, writes: bool) -> None:
        plans = {f"ns{n}": NameServerPlan(address, "stopped") for n, address in enumerate(addresses, 1)}
        cluster = Cluster(Home(scratch), Plan(utc_offset_minutes=time.localtime().tm_gmtoff // 60, name_servers=plans))
        cluster.driver = self.driver = LiveDriver(cluster.network, (lambda _: True) if writes else only_reads)
        super().__init__(cluster)
        self.remote, self.login, self.writes, self.autosave = ";".join(addresses), login, writes, False
        self.survey = Survey(Admin("mqplay", cluster.network, lambda: addresses), self.driver, PAUSE_BETWEEN_REQUESTS)
        self.survey.admin.credentials = login
        self.poller = Poller(self.survey, RemoteCamera(self.survey))
        self.browser = _Browser(cluster, self.survey, lambda: self.poller.focus)
        self.watch = _Watch(cluster.events, self.poller)

    def snapshot(self) -> Snapshot:
        return self.poller.camera.capture()

    def look_at(self, topic: str | None, visible: Sequence[str]) -> None:
        self.poller.look_at(topic, visible)

    async def keep_up(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self.poller.run())
            while True:
                await asyncio.sleep(CLOCK_TICK)
                self.driver.turn()

    async def perform(self, call: Call) -> Result:
        self._require_possible(call.command)
        await self._read_subject(call)
        if call.command.name == "send":
            producer_named(self, None).credentials = self.login
        try:
            return await super().perform(replace(call, arguments=self._with_addresses(call)))
        finally:
            self.survey.admin.credentials = self.login
            if call.command.changes or call.command.name == "acl login":
                await self.poller.read_tables()

    def _require_possible(self, command: Command) -> None:
        if not command.changes and _among(command, READING):
            return
        if not _among(command, WRITING):
            limit = next((limit for limit, words in LIMITS.items() if command.words[0] in words), "files")
            raise Problem(t(f"errors.real_cluster.{limit}", command=command.name))
        if not self.writes:
            raise Problem(t("errors.read_only", command=command.name))

    async def _read_subject(self, call: Call) -> None:
        """A command may be about what is not in view."""
        name, about = call.command.name, call.arguments.get("name")
        topics: list[Any] = [about] if name in ("show topic", "show route") else []
        if name in ("show group", "offset reset"):
            snapshot, group = self.snapshot(), call.arguments.get("group", about)
            stored = {key.partition("@") for broker in snapshot.brokers for key in broker.offsets}
            topics = sorted({t for t, _, its in stored if its == group and not queues.is_system(t, snapshot)})
            topics = [call.arguments["topic"]] if name == "offset reset" else topics
        for topic in topics:
            await self.poller.read_topic(str(topic))

    def _with_addresses(self, call: Call) -> dict[str, object]:
        """mqadmin wants a broker's address, and here too its name will do."""

        def address(word: str) -> str:
            if ":" not in word and word not in self.survey.brokers:
                raise unknown("errors.no_such.broker", word, self.survey.brokers)
            return word if ":" in word else self.survey.brokers[word].address

        arguments = dict(call.arguments)
        if arguments.get("address"):
            arguments["address"] = address(arguments["address"])
        if arguments.get("brokers"):
            arguments["brokers"] = [address(word) for word in arguments["brokers"]]
        return arguments


@asynccontextmanager
async def attached(
    addresses: Sequence[str], login: Credentials | None = None, *, writes: bool = False
) -> AsyncIterator[AttachedSession]:
    with TemporaryDirectory(prefix="mqplay-") as scratch:
        session = AttachedSession(Path(scratch), addresses, login, writes=writes)
        try:
            try:
                await session.survey.find_brokers()
            except MqError as error:
                raise Problem(t("errors.no_cluster_there", address=session.remote, message=error.message)) from None
            with suppress(TimeoutError):  # the screen opens on what has come, and the rest follows
                await asyncio.wait_for(session.poller.read_tables(), FIRST_LOOK_SECONDS)
            yield session
        finally:
            await session.driver.close()

"""The cluster that runs inside mqplay, on a home."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from engine.client.producer import Producer
from engine.client.settings import ProducerSpec
from engine.cluster.browse import StoreBrowser
from engine.cluster.capture import SnapshotBuilder
from engine.cluster.cluster import Cluster
from engine.home.folder import Home
from engine.home.plan import Plan, ProducerPlan
from engine.protocol.signing import Credentials
from engine.runtime.process import NodeState
from engine.snapshot.replicas import replica_group
from engine.snapshot.views import Snapshot
from playground.doctor.monitor import Monitor
from playground.language.catalogue import CommandSpec, Needs
from playground.session import visitors
from playground.session.backend import DEFAULT_PRODUCER, Backend
from playground.session.lookup import host_named, require_free, require_member
from playground.session.watcher import saved_files
from playground.text.problems import Problem
from playground.text.words import t


class EmbeddedBackend(Backend):
    offers = frozenset(Needs)

    def __init__(self, home: Home, plan: Plan) -> None:
        self.home = home
        self._last_seen: Snapshot | None = None  # shown while one cluster gives way to another
        self.build(plan)

    def build(self, plan: Plan) -> None:
        """A cluster from the home's files. It has yet to be started."""
        self.cluster = cluster = Cluster(self.home, plan)
        self.events, self.driver, self.admin = cluster.events, cluster.driver, cluster.admin
        self.browser = self.stores = StoreBrowser(cluster)
        self.monitor = Monitor(cluster.events)
        self._builder = SnapshotBuilder(cluster)
        visitors.limit_disk(cluster.files, self.home.path)

    async def start(self) -> None:
        await self.cluster.resume()
        self._last_seen = None

    async def stop(self) -> None:
        await self.cluster.stop()

    def hold(self, snapshot: Snapshot) -> None:
        """It is what screens show until a cluster has started again."""
        self._last_seen = snapshot

    @property
    def is_held(self) -> bool:
        return self._last_seen is not None

    def release(self) -> None:
        self.home.release()
        if error := self.cluster.files.last_error:
            raise Problem(t("saves.closed_unwritten", path=str(self.home.path), reason=error.strerror or str(error)))

    def snapshot(self) -> Snapshot:
        return self._last_seen or self.capture()

    def capture(self) -> Snapshot:
        return self._builder.capture()

    def capture_brokers(self) -> Snapshot:
        return self._builder.capture_brokers()

    def address_of(self, broker: str) -> str:
        if ":" in broker:
            return broker
        if broker not in self.cluster.hosts and (group := replica_group(self.snapshot(), broker)):
            if group.master is None:
                raise Problem(t("failover.no_master", name=broker))
            broker = group.master
        host = host_named(self.cluster, broker)
        return host.broker.addresses.direct() if host.broker else host.conf().address

    def producer(self, name: str | None = None) -> Producer:
        producers = self.cluster.producers
        if name is None:
            name = DEFAULT_PRODUCER
            if name not in producers.plans:
                require_free(self.cluster, name)
            producers.plans.setdefault(name, ProducerPlan(ProducerSpec()))
            producers.start(name)
        require_member(producers, name)
        if producers.state(name) is not NodeState.RUNNING:
            raise Problem(t("errors.not_running", name=name))
        return producers.nodes[name]

    @property
    def login(self) -> Credentials | None:
        return self.cluster.login

    async def log_in(self, access_key: str | None, secret: str | None) -> None:
        account = self.cluster.acl.content.accounts.get(access_key or "")
        secret = secret or (account.secret_key if account else "")
        self.cluster.login = Credentials(access_key, secret) if access_key else None

    @asynccontextmanager
    async def performing(self, command: CommandSpec) -> AsyncIterator[None]:
        """Without a login, mqadmin signs as the first admin account. Afterwards the command's effects settle."""
        admins = (account for account in self.cluster.acl.content.accounts.values() if account.admin)
        self.admin.credentials = self.login or next((Credentials(a.access_key, a.secret_key) for a in admins), None)
        if command.changes and command.takes_a_moment:
            await self.take_a_moment()
        try:
            yield
        finally:
            if not self.driver.interrupted:
                await self.driver.settle()

    async def take_a_moment(self) -> None:
        """One millisecond, so that what is done later has a later timestamp."""
        await self.driver.run(self.clock.now + 1)

    async def follow(self, reload: Callable[[], Awaitable[None]]) -> None:
        async for _ in saved_files(self.home):
            await reload()

    def save(self) -> None:
        self.cluster.save()

    async def index_a_batch(self) -> bool:
        indexes = [host.index for host in self.cluster.hosts.values() if host.index]
        return all([await index.catch_up(batches=1) for index in indexes])

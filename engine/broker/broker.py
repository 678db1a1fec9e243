"""A running broker: its parts put together. Each part answers its own requests."""

from collections.abc import Callable, Sequence

from msgspec import Struct

from engine.broker.access import Access
from engine.broker.addresses import Addresses
from engine.broker.admin import AdminRequests
from engine.broker.configuration import Configuration
from engine.broker.delays import Delays
from engine.broker.deliveries import Deliveries
from engine.broker.disk import Disk
from engine.broker.groups import SubscriptionGroups
from engine.broker.locks import Locks
from engine.broker.members import Members
from engine.broker.offsets import Offsets
from engine.broker.parts import PARTS
from engine.broker.pools import Pools
from engine.broker.pulls import Pulls
from engine.broker.queries import Queries
from engine.broker.registrar import Registrar
from engine.broker.replication.choice import strategy_for
from engine.broker.replication.status import Role
from engine.broker.replies import Replies
from engine.broker.retention import Retention
from engine.broker.sends import Sends
from engine.broker.stats import Stats
from engine.broker.topics import TopicTable
from engine.broker.transactions import Transactions
from engine.broker.watch import DeliveryWatch
from engine.broker.writer import Writer
from engine.conf.acl import Acl
from engine.conf.settings import typed
from engine.protocol.codes import FAQ, Response
from engine.protocol.command import Command
from engine.protocol.errors import Refusal
from engine.protocol.reasons import Reason
from engine.protocol.record import pack_host
from engine.runtime.network import Channel, Network
from engine.runtime.node import Node
from engine.store.index import Index
from engine.store.store import Store
from engine.store.tables import Tables


class BrokerEnvironment(Struct, frozen=True):
    """What a broker finds on its machine."""

    store: Store
    index: Index
    tables: Tables
    name_servers: Callable[[], Sequence[str]]  # as the NAMESRV_ADDR environment variable
    acl: Callable[[], Acl]
    write_conf: Callable[[dict[str, str]], None]
    deliveries: Deliveries


class Broker(Node):
    role: Role  # only its replication sets it

    def __init__(self, name: str, network: Network, values: dict[str, str], environment: BrokerEnvironment) -> None:
        self.conf = typed(values)
        super().__init__(name, network, self.conf.broker_ip1)
        self.profile = self.conf.profile
        self.rules = self.profile.rules
        self.environment = environment
        self.store = environment.store
        for table in environment.tables.all:
            table.as_5 = self.profile.knows_5_requests
        self.started_at = self.clock.now
        self.address = self.conf.address
        self.store_host = pack_host(self.address)

        self.replication = strategy_for(self.conf)(self)
        self.configuration = Configuration(self, values)
        self.addresses = Addresses(self)
        self.disk = Disk(self)
        self.pools = Pools(self)
        self.topics = TopicTable(self)
        self.groups = SubscriptionGroups(self)
        self.offsets = Offsets(self)
        self.members = Members(self)
        self.locks = Locks(self)
        self.stats = Stats(self)
        self.writer = Writer(self)
        self.sends = Sends(self)
        self.pulls = Pulls(self)
        self.queries = Queries(self)
        self.replies = Replies(self)
        self.delays = Delays(self)
        self.transactions = Transactions(self)
        self.retention = Retention(self)
        self.admin = AdminRequests(self)
        self.access = Access(self) if self.conf.acl_enable else None
        self.registrar = Registrar(self)
        self.parts = {part: PARTS[part](self) for part in self.profile.parts}
        self.watch = DeliveryWatch(self)

        (self.store.root / "abort").touch()  # still there at the next start if this run ends badly
        for address in (self.address, self.conf.vip_address, *self.replication.ports_of(self.conf)):
            self.listen(address)
        self.replication.start()

    def is_also_at(self, address: str) -> bool:
        return address in self.addresses.unadvertised()

    def address_fault(self, address: str, caller: Node | None = None) -> Reason | None:
        return self.addresses.fault(address, caller)

    def was_missed(self, client: str, address: str, fault: Reason) -> None:
        self.addresses.report(client, address, fault)

    def dispatch(self, channel: Channel, request: Command, has_thread: bool = False) -> Command | None:
        if self.disk.stall is not None and not has_thread:
            return self.pools.submit(channel, request)
        if self.access is not None and request.code in self.handlers:
            self.access.check(channel, request)
        try:
            return (self.handlers.get(request.code) or self.unsupported)(channel, request)
        except Refusal as refusal:
            # The same exception goes on, since its kind matters to the pools.
            if refusal.code == Response.SYSTEM_ERROR and refusal.reason in self.profile.invalid_parameters:
                refusal.code = Response.INVALID_PARAMETER
            refusal.message = refusal.message.replace(FAQ, self.rules.faq)
            raise

    def end(self, *, power_cut: bool = False) -> None:
        self.watch.note_ends()
        super().end(power_cut=power_cut)

    def shut_down(self) -> None:
        try:
            if self.role.is_master:
                # Stopping wakes the checker once (ServiceThread.shutdown). It creates its topic, which
                # writes topics.json: this is how a broker that never got a message comes to store TBW102.
                self.transactions.check()
            self.registrar.unregister()
            if self.rules.saves_tables_at_stop:
                self.topics.file.save(self.topics.content())
                self.groups.file.save(self.groups.content())
            self.offsets.save()
            self.delays.save()
            self.store.checkpoint()
            self.store.flushed = self.store.log.end
            (self.store.root / "abort").unlink(missing_ok=True)
        finally:
            self.end()

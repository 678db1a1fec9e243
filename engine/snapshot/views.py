"""A cluster at one moment. Screens and doctor rules read this and nothing else.

A single value that the source cannot see is None. A broker's tables are then empty, and named in its `unknown`.
"""

from collections.abc import Mapping
from functools import cached_property
from typing import Literal, NamedTuple

from msgspec import Struct, field

from engine.broker.replication.status import Mode, ReplicaStatus
from engine.client.pool import InListener
from engine.client.settings import ConsumerSpec, ProducerSpec
from engine.conf.acl import Acl
from engine.conf.acl_lint import AclMistake
from engine.conf.document import ConfDocument
from engine.conf.lint import Misread
from engine.conf.versions import Profile, profile_of
from engine.events.delivery import Skipped
from engine.events.listener import FlowLimit
from engine.events.nodes import StartFailed
from engine.events.settings import Effect
from engine.events.storage import ReplicaState
from engine.events.topics import TemplateSource
from engine.protocol.bodies import GroupConfig, MessageQueue, Route, Subscription, TopicConfig
from engine.protocol.codes import Version
from engine.protocol.names import MASTER_ID
from engine.runtime.network import Link
from engine.runtime.process import NodeState
from engine.snapshot.containers import ContainedBroker, Container
from engine.snapshot.controllers import ControllerView
from engine.snapshot.disk import StallView
from engine.snapshot.pop import PopView
from engine.snapshot.progress import Failures, GroupProgress, ListenerView
from engine.snapshot.proxies import DeployedProxy, ProxyFileView, ProxyView
from engine.snapshot.tables import TableView


class Bounds(NamedTuple):
    min: int
    max: int


class Failure(NamedTuple):
    code: int
    message: str


VersionSource = Literal["flag", "broker", "image", "conf", "folder", "store", "keys", "proxy", "default"]


class ConfView(Struct, frozen=True):
    in_force: Mapping[str, str]
    file: str | None = None  # as a person would name it
    document: ConfDocument | None = None
    problem: str = ""  # why the file on disk is not the one in use
    effects: Mapping[str, Effect] = field(default_factory=dict)  # for keys in the file, and those just removed
    misreads: tuple[Misread, ...] = ()
    version_from: VersionSource = "default"  # of a real broker
    release: str = ""  # as a running real broker gives it, such as 5.1.4

    def line_of(self, key: str) -> int | None:
        line = self.document.settings.get(key) if self.document else None
        return line.number if line else None

    @property
    def profile(self) -> Profile:
        """Of the version that runs."""
        return profile_of(self.in_force)

    @property
    def next_profile(self) -> Profile:
        """Of the version that a start would run."""
        return profile_of(self.document.values if self.document else {}, self.profile.version)

    def says(self, key: str) -> str:
        """The file's value, or the one in force."""
        return (self.next_profile.values(self.document).get(key) if self.document else None) or self.in_force.get(
            key, ""
        )

    def is_on(self, key: str) -> bool:
        return self.in_force.get(key) == "true"

    @property
    def waits_for_flush(self) -> bool:
        return self.in_force.get("flushDiskType") == "SYNC_FLUSH" and not self.is_on("enableDLegerCommitLog")


class Expiry(NamedTuple):
    """The segments that retention will delete within a day, if nothing changes."""

    due: int
    segments: int
    written: int  # when the first of them was last written
    minimums: Mapping[str, Mapping[int, int]]  # each queue's first offset after that


class Parked(NamedTuple):
    """Messages that a broker holds back, and will put in one queue later."""

    delayed: int
    half: int


class StoreView(Struct, frozen=True):
    start: int
    end: int
    flushed: int
    segment_size: int
    disk_percent: int | None = None
    disk_full: bool = False
    delayed: int = 0
    undecided: int = 0  # half messages
    expiry: Expiry | None = None
    waiting: Mapping[str, Mapping[int, Parked]] = field(default_factory=dict)  # by real topic and queue id
    waiting_known: bool = False  # whether `waiting` has them all; never so for a real cluster or its files
    outgrows_memory: bool = False  # its oldest messages count as on disk
    committed: int | None = None  # where consumers' reading ends, if that is before `end`
    log_folder: tuple[str, ...] = ("commitlog",)  # within the store
    next_timers: Mapping[str, int] = field(default_factory=dict)  # dates, by topic


class BrokerView(Struct, frozen=True):
    name: str
    broker_name: str
    cluster: str
    broker_id: int
    role: str
    address: str
    state: NodeState
    conf: ConfView
    topics: Mapping[str, TopicConfig] = field(default_factory=dict)
    groups: Mapping[str, GroupConfig] = field(default_factory=dict)
    queues: Mapping[str, Mapping[int, Bounds]] = field(default_factory=dict)  # only those ever written
    offsets: Mapping[str, Mapping[int, int]] = field(default_factory=dict)  # by topic@group
    subscriptions: Mapping[str, Mapping[str, Subscription]] = field(default_factory=dict)  # by group
    rates: Mapping[str, float] = field(default_factory=dict)  # messages stored a second, by topic
    template_from: TemplateSource | None = None
    stored_template: TopicConfig | None = None
    tables: Mapping[str, TableView] = field(default_factory=dict)  # by file name
    store: StoreView | None = None
    failure: StartFailed | None = None
    restart_failure: StartFailed | None = None  # it runs, but would not start with what its conf now says
    replica: ReplicaState | None = None  # a slave's
    unknown: frozenset[str] = frozenset()  # of conf, topics, groups, offsets and queues: empty because unseen
    machine: str | None = None  # brokers with the same one share ports and folders
    acl: Acl | None = None  # the whitelist and the accounts in force, which may not be the file's
    lingering: tuple[str, ...] = ()  # whitelisted addresses that the file has lost, and only a restart takes away
    store_folder: str | None = None  # where a real store was read
    contained: ContainedBroker | None = None  # how a compose file starts it
    progress: Mapping[str, GroupProgress] = field(default_factory=dict)  # by topic@group, where something waits
    failures: Mapping[str, Failures] = field(default_factory=dict)  # by group
    stall: StallView | None = None
    pops: Mapping[str, PopView] = field(default_factory=dict)  # by topic@group, for the groups that pop
    replication: ReplicaStatus | None = None  # see snapshot/replicas.py

    @property
    def stalled_for(self) -> int:
        """How much longer its disk will not answer."""
        return self.stall.left if self.stall else 0

    @property
    def is_up(self) -> bool:
        return self.state in (NodeState.RUNNING, NodeState.FROZEN)

    @property
    def is_master(self) -> bool:
        return self.broker_id == MASTER_ID

    @property
    def is_elected(self) -> bool:
        """Whether its role comes from an election, and not from its conf."""
        is_so = self.replication is not None and self.replication.mode is not Mode.MASTER_SLAVE
        return is_so or self.conf.is_on("enableDLegerCommitLog") or self.conf.is_on("enableControllerMode")

    @property
    def rank(self) -> tuple[bool, int, int]:
        """Among the brokers of one brokerName: the master of the latest epoch first."""
        return not self.is_master, -self.replication.epoch if self.replication else 0, self.broker_id


class NameServerView(Struct, frozen=True):
    name: str
    address: str
    state: NodeState
    routes: Mapping[str, Route] = field(default_factory=dict)
    expiries: Mapping[str, int] = field(default_factory=dict)  # time left, by broker address


class RouteCache(NamedTuple):
    route: Route
    borrowed: bool
    age: int


class ProducerView(Struct, frozen=True):
    name: str
    state: NodeState
    spec: ProducerSpec | None = None  # None for a client from outside
    routes: Mapping[str, RouteCache] = field(default_factory=dict)
    sent: int | None = None
    failed: int | None = None
    rate: float | None = None
    error: Failure | None = None
    topics: frozenset[str] = frozenset()  # that an outside client has sent to


class Holding(Struct, frozen=True, gc=False):
    """A consumer's hold on a queue."""

    offset: int | None
    from_broker_id: int = MASTER_ID
    error: Failure | None = None
    cached: int | None = None  # pulled and not yet done with, those in the listener too
    cached_min: int | None = None  # their lowest and highest offsets; None when there are none
    cached_max: int | None = None
    consumed_at: int | None = None  # lastConsumeTimestamp
    # A real client does not tell the rest.
    in_listener: tuple[InListener, ...] = ()  # lowest offset first
    tries: int = 0  # how often the oldest cached message has failed
    flow_control: FlowLimit | None = None  # the limit that keeps it from pulling

    @property
    def hung(self) -> InListener | None:
        """The message that pins the offset, if its listener will never return."""
        return next((m for m in self.in_listener if m.hung and m.offset == self.cached_min), None)


class ConsumerView(Struct, frozen=True):
    name: str
    state: NodeState
    group: str
    client_id: str
    subscriptions: Mapping[str, str]  # expressions by topic
    broadcasting: bool = False
    spec: ConsumerSpec | None = None  # None for a client from outside
    owned: Mapping[MessageQueue, Holding] = field(default_factory=dict)
    members_seen: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # at its last rebalance, by topic
    received: int | None = None
    failed: int = 0
    duplicates: int = 0
    ignored: int = 0
    filtered: int = 0
    rate: float | None = None
    threads: int | None = None  # of its listener
    hung_threads: int = 0
    listener: ListenerView | None = None  # None if it does not say
    proxy: str = ""  # that it receives through; it then owns no queue
    error: Failure | None = None  # that it keeps getting from its proxy
    pops_directly: bool = False  # a remoting client that a broker has told to

    @property
    def pops(self) -> bool:
        return self.pops_directly or bool(self.proxy)

    @property
    def is_hung(self) -> bool:
        """Its listener finishes nothing. Known only of a built-in one."""
        return self.spec is not None and (self.spec.rate == 0 or self.hung_threads >= (self.threads or 1))

    @property
    def is_up(self) -> bool:
        return self.state is not NodeState.STOPPED


class TimerView(Struct, frozen=True, order=True, gc=False):
    node: str
    label: str
    left: int


LIKELY_SHARED = "likely one host"  # the machine of brokers whose confs only hint that they share one


class AclView(NamedTuple):
    file: str
    mistakes: tuple[AclMistake, ...]


class Unreadable(NamedTuple):
    file: str
    problem: str


class JvmOption(NamedTuple):
    text: str
    file: str
    line: int | None


class HostView(NamedTuple):
    """The machine that mqplay runs on, and the options that a runbroker.sh would start Java with."""

    open_files: int | None = None
    memory: int | None = None
    swappiness: int | None = None
    java: int | None = None
    script: str | None = None
    options: tuple[JvmOption, ...] = ()


class Snapshot(Struct, frozen=True, dict=True):
    now: int
    zone: int = 0
    name_servers: tuple[NameServerView, ...] = ()
    brokers: tuple[BrokerView, ...] = ()
    producers: tuple[ProducerView, ...] = ()
    consumers: tuple[ConsumerView, ...] = ()
    links: tuple[Link, ...] = ()
    timers: tuple[TimerView, ...] = ()
    acl_lines: Mapping[str, int] = field(default_factory=dict)  # where each account is in plain_acl.yml
    acl_problem: str = ""
    source: Literal["playground", "files", "cluster"] = "playground"
    acls: tuple[AclView, ...] = ()
    unreadable: tuple[Unreadable, ...] = ()
    host: HostView | None = None
    rocketmq: Version = Version.V4_9  # of a server that names none
    containers: tuple[Container, ...] = ()  # every service of a compose project
    skipped: Mapping[str, tuple[Skipped, ...]] = field(default_factory=dict)  # by group
    proxies: tuple[ProxyView, ...] = ()
    proxy_file: ProxyFileView | None = None
    controllers: tuple[ControllerView, ...] = ()
    deployed_proxies: tuple[DeployedProxy, ...] = ()

    def proxy(self, name: str) -> ProxyView | None:
        return next((proxy for proxy in self.proxies if proxy.name == name), None)

    @cached_property
    def _brokers_by_name(self) -> dict[str, BrokerView]:
        return {broker.name: broker for broker in reversed(self.brokers)}

    def broker(self, name: str) -> BrokerView | None:
        return self._brokers_by_name.get(name)

    def producer(self, name: str) -> ProducerView | None:
        return next((producer for producer in self.producers if producer.name == name), None)

    def consumer(self, name: str) -> ConsumerView | None:
        return next((consumer for consumer in self.consumers if consumer.name == name), None)

    @property
    def may_pop_unseen(self) -> bool:
        """A real broker lists neither the consumers behind a proxy nor the messages in flight."""
        return self.source != "playground" and any("pop" in broker.conf.profile.parts for broker in self.brokers)

    @cached_property
    def serving(self) -> dict[str, BrokerView]:
        """For each brokerName, the broker whose queues count: its master, unless only a slave is up."""
        best = sorted(
            self.brokers,
            key=lambda b: (b.broker_name, not b.is_up, "topics" in b.unknown, b.rank, b.state is NodeState.FAILED),
        )
        serving: dict[str, BrokerView] = {}
        for broker in best:
            serving.setdefault(broker.broker_name, broker)
        return serving

    def route(self, topic: str) -> Route | None:
        """As the first name server that is up has it."""
        return next(
            (server.routes.get(topic) for server in self.name_servers if server.state is not NodeState.STOPPED), None
        )

"""The snapshot of a deployment that is known only by its files. Every broker is taken to be running."""

import itertools
import re
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from engine.broker.replication.choice import role_at_start
from engine.broker.topics import topics_at_start
from engine.cluster import preflight
from engine.conf.acl import parse_acl
from engine.conf.acl_lint import lint_acl
from engine.conf.controller import ControllerConf
from engine.conf.document import ConfDocument
from engine.conf.keys import KEYS, VERSION_KEY
from engine.conf.lint import lint
from engine.conf.proxy import ProxyDocument
from engine.conf.proxy import lint as lint_proxy
from engine.conf.settings import BrokerConf, typed, with_defaults
from engine.conf.versions import Profile, profile_of
from engine.events.nodes import StartCause, StartFailed
from engine.events.settings import Effect
from engine.inspect.files.containers import container_settings, in_container
from engine.inspect.files.pairing import pair
from engine.inspect.files.replicas import with_leaders
from engine.inspect.files.search import GROUPS, OFFSETS, TOPICS, FoundFiles, ProxyFiles, SourceFile
from engine.inspect.files.stores import RealStore, controlled_status, ledger_status, messages_of, read_store
from engine.inspect.files.versions import version_in
from engine.protocol.codes import Version
from engine.protocol.errors import Malformed
from engine.protocol.names import INHERIT, TEMPLATE_TOPIC
from engine.runtime.network import canonical
from engine.runtime.process import NodeState
from engine.snapshot.containers import ConfSource, ContainedBroker
from engine.snapshot.controllers import ControllerView
from engine.snapshot.proxies import DeployedProxy, ProxyFileView
from engine.snapshot.views import LIKELY_SHARED, AclView, BrokerView, ConfView, Snapshot, Unreadable
from engine.store.consumequeue import ENTRY
from engine.store.files import StartError

UNKNOWN_IP = "BROKER_IP"
DEFAULT_ROOT = "~/store"
SHARED = "this host"


class InspectedFiles(Struct, frozen=True):
    snapshot: Snapshot
    stores: dict[str, RealStore]  # by the broker's name in the snapshot


class _BrokerFiles(Struct):
    """A broker is known by at least one of these. A service always has a conf, if only an empty one."""

    conf: tuple[Path, ConfDocument] | None = None
    store: RealStore | None = None
    contained: ContainedBroker | None = None


def inspect_files(
    found: FoundFiles, now: int, zone: int = 0, *, one_host: bool = False, version: Version | None = None
) -> InspectedFiles:
    """Without `version`, each broker's is found from its files."""
    unreadable = [Unreadable(str(path), problem) for path, problem in found.unreadable]
    brokers: dict[str, BrokerView] = {}
    paired = {}
    for files in _files_by_broker(found, unreadable):
        conf, store, contained = files.conf, files.store, files.contained
        given = {}
        if contained and conf:
            given = container_settings(contained, dict(conf[1].values), found.containers, has_store=bool(store))
        assumed, source = version_in(conf, store)
        if version:
            assumed, source = version, "flag"
        elif contained and (contained.container.is_version_5 or contained.container.version):
            assumed, source = profile_of(given).version, "image"
        elif source == "default" and found.proxies:
            assumed, source = Version.V5_3, "proxy"
        if version or assumed is not Version.V4_9:
            given |= {VERSION_KEY: assumed.value}
        broker = _broker(conf, store, list(brokers.values()), now, zone, given)
        broker = replace(broker, conf=replace(broker.conf, version_from=source))
        broker = in_container(broker, contained) if contained else broker
        brokers[broker.name] = broker
        if store is not None:
            paired[broker.name] = store
            unreadable += store.unreadable
    unreadable += filter(None, map(_acl_problem, found.acls))
    proxies = tuple(_proxy(files, unreadable) for files in found.proxies)
    snapshot = Snapshot(
        now,
        zone,
        brokers=_placed(with_leaders(list(brokers.values())), one_host),
        source="files",
        acls=tuple(AclView(str(path), tuple(lint_acl(data))) for path, data in found.acls),
        unreadable=tuple(dict.fromkeys(unreadable)),
        containers=tuple(found.containers),
        deployed_proxies=proxies,
        controllers=tuple(map(_controller, found.controllers)),
    )
    return InspectedFiles(snapshot, paired)


def _files_by_broker(found: FoundFiles, unreadable: list[Unreadable]) -> list[_BrokerFiles]:
    brokers = []
    for service in found.services:
        contained, file = service.broker, service.conf
        document = _document(file, unreadable) if file else None
        if file and document is None:
            contained = replace(contained, conf_source=ConfSource.UNSEEN)
        conf = file.path if file else Path(contained.container.name), document or ConfDocument(b"")
        brokers.append(_BrokerFiles(conf, read_store(service.store) if service.store else None, contained))
    brokers += [_BrokerFiles((file.path, read)) for file in found.confs if (read := _document(file, unreadable))]
    stores = [read_store(files) for files in found.stores]
    unpaired = [(broker, broker.conf) for broker in brokers if broker.conf and broker.store is None]
    pairs = pair([(path, document.values) for _, (path, document) in unpaired], stores)
    for at, store in pairs.items():
        unpaired[at][0].store = store
    return brokers + [_BrokerFiles(store=store) for store in stores if store not in pairs.values()]


def _document(file: SourceFile, unreadable: list[Unreadable]) -> ConfDocument | None:
    try:
        _require_content(file.data)
        return ConfDocument(file.data)
    except Malformed as error:
        unreadable.append(Unreadable(str(file.path), str(error)))
        return None


def _require_content(data: bytes) -> None:
    """RocketMQ would run on its defaults. An empty file is far more likely a copy that failed."""
    if not data:
        raise Malformed("empty")


def _proxy(files: ProxyFiles, unreadable: list[Unreadable]) -> DeployedProxy:
    if files.file is None:
        return files.proxy
    name = files.proxy.path if files.proxy.is_stock and files.proxy.container else str(files.file.path)
    try:
        _require_content(files.file.data)
        document = ProxyDocument(files.file.data, keep_bad_values=True)
    except Malformed as error:
        unreadable.append(Unreadable(name, str(error)))
        return files.proxy
    unreadable += (Unreadable(name, problem) for problem in document.bad_values.values())
    return replace(files.proxy, file=ProxyFileView(document, misreads=tuple(lint_proxy(document)), name=name))


def _controller(original: SourceFile) -> ControllerView:
    document = ConfDocument(original.data)
    conf = ControllerConf().with_values(document.texts)
    return ControllerView(original.path.stem, NodeState.RUNNING, conf, document, {}, file=str(original.path))


def _acl_problem(original: SourceFile) -> Unreadable | None:
    try:
        _require_content(original.data)
        parse_acl(original.data)
    except Malformed as error:
        return Unreadable(str(original.path), str(error))
    return None


def node_name(wanted: str, taken: list[str], *, slave: bool = False) -> str:
    """A name that a playground accepts for a broker, and that none has yet."""
    base = (re.sub(r"[^A-Za-z0-9_.-]+", "-", wanted).strip("-.")[:56] or "broker") + "-s" * slave
    lowered = {name.lower() for name in (*taken, "mqadmin")}
    names = itertools.chain([base], (f"{base}{'' if slave else '-'}{number}" for number in itertools.count(2)))
    return next(name for name in names if name.lower() not in lowered)


def _values(
    conf: tuple[Path, ConfDocument] | None, store: RealStore | None, taken: list[str], profile: Profile
) -> dict[str, str]:
    names, clusters = (store.own_names(1), store.own_names(16)) if store else ([], [])
    real = {"storePathRootDir": DEFAULT_ROOT, "mappedFileSizeCommitLog": KEYS["mappedFileSizeCommitLog"].default or ""}
    if conf is not None:
        path, document = conf
        is_playground = (path.resolve().parent.parent / "playground.toml").exists()
        name = path.stem if is_playground or len(names) != 1 else names[0]
        said = dict(profile.values(document))
        return with_defaults(said if is_playground else real | said, name, UNKNOWN_IP, profile.version) | (
            {} if "brokerName" in document.values or name not in taken else {"brokerName": node_name(name, taken)}
        )
    assert store is not None
    folder = store.files.folder.resolve()
    label = store.files.label or (folder.parent if folder.name == "store" else folder).name
    own = {"brokerClusterName": clusters[0]} if clusters else {}
    if member := store.files.member:  # the members of a group share their brokerName
        own |= {"enableDLegerCommitLog": "true", "dLegerSelfId": member} | ({"brokerName": names[0]} if names else {})
    return with_defaults(real | own, node_name(names[0] if names else label, taken), UNKNOWN_IP, profile.version)


def _broker(
    source: tuple[Path, ConfDocument] | None,
    store: RealStore | None,
    others: list[BrokerView],
    now: int,
    zone: int,
    given: dict[str, str],
) -> BrokerView:
    profile = profile_of({**(source[1].values if source else {}), **given})
    values = _values(source, store, [other.broker_name for other in others], profile) | given
    conf, contents = typed(values), store.contents if store else {}
    role = role_at_start(conf)
    is_controlled = conf.enable_controller_mode and not conf.enable_d_leger_commit_log
    member, taken = conf.ledger_member, [other.name for other in others]
    name = node_name(
        f"{conf.broker_name}-{member}" if member else conf.broker_name, taken, slave=role.is_slave and not is_controlled
    )
    topics = store.topics if store else {}
    if source and TOPICS in contents:
        topics = topics_at_start(conf, contents[TOPICS])[0]
    effects = {}
    if source and (template := topics.get(TEMPLATE_TOPIC)):
        if conf.auto_create_topic_enable and not template.perm & INHERIT:
            effects["autoCreateTopicEnable"] = Effect.SHADOWED
        if template.write_queue_nums != conf.default_topic_queue_nums and store and TEMPLATE_TOPIC in store.topics:
            effects["defaultTopicQueueNums"] = Effect.SHADOWED
    queues, log = messages_of(store, conf, now, zone) if store else (None, None)
    known = {"conf": source, "queues": queues, "topics": contents.get(TOPICS)}
    known |= {"groups": contents.get(GROUPS), "offsets": contents.get(OFFSETS)}
    view = ConfView(values, str(source[0]), source[1], "", effects, tuple(lint(source[1], profile))) if source else None
    return BrokerView(
        name,
        conf.broker_name,
        conf.broker_cluster_name,
        role.broker_id,
        role.name,
        conf.address,
        NodeState.RUNNING,
        view or ConfView(values),
        topics,
        groups=contents[GROUPS].subscription_group_table if GROUPS in contents else {},
        queues=queues or {},
        offsets=contents[OFFSETS].offset_table if OFFSETS in contents else {},
        stored_template=store.topics.get(TEMPLATE_TOPIC) if store else None,
        tables=store.views if store else {},
        store=log,
        failure=_failure(name, conf, store) if source else None,
        unknown=frozenset(part for part, content in known.items() if content is None),
        store_folder=str(store.files.folder) if store else None,
        replication=ledger_status(store, member)
        if conf.enable_d_leger_commit_log
        else controlled_status(store)
        if is_controlled
        else None,
    )


def _failure(name: str, conf: BrokerConf, store: RealStore | None) -> StartFailed | None:
    try:
        preflight.check_conf(conf)
        preflight.check_port(conf)
    except StartError as error:
        return StartFailed(name, error.cause, error.message, error.key, error.hint)
    queue_file_size = -(-conf.mapped_file_size_consume_queue // ENTRY.size) * ENTRY.size
    for key, wanted, actual in (
        ("mappedFileSizeCommitLog", conf.mapped_file_size_commit_log, store and store.segment_size),
        ("mappedFileSizeConsumeQueue", queue_file_size, store and store.queue_file_size),
    ):
        if actual and actual != wanted:
            return StartFailed(name, StartCause.FILE_SIZE, f"{key}={wanted} ≠ {actual}", key, str(actual))
    return None


def _placed(brokers: list[BrokerView], one_host: bool) -> tuple[BrokerView, ...]:
    """One brokerIP1 is one machine. Confs without one share a machine if they take care to differ in listenPort."""
    known = [broker for broker in brokers if broker.conf.document]
    ports = [b.conf.in_force["listenPort"] for b in known if b.conf.in_force["brokerIP1"] == UNKNOWN_IP]

    def machine(broker: BrokerView) -> str | None:
        if broker.conf.document is None or broker.contained:
            return broker.machine
        if one_host:
            return SHARED
        if broker.conf.in_force["brokerIP1"] == UNKNOWN_IP:
            return LIKELY_SHARED if len(set(ports)) == len(ports) else None
        misread = any(misread.key == "brokerIP1" and misread.cause == "placeholder" for misread in broker.conf.misreads)
        return None if misread else canonical(broker.address).rpartition(":")[0].strip()

    return tuple(replace(broker, machine=machine(broker)) for broker in brokers)

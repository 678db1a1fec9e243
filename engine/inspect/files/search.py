"""Which of the files under some paths are RocketMQ's, and what each is."""

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct, field

from engine.conf.dledger import MEMBER_ID
from engine.conf.document import MAX_BYTES, ConfDocument
from engine.conf.keys import KEYS
from engine.conf.proxy import FIRST_CONTENT, is_proxy_conf
from engine.inspect.files.compose import is_compose
from engine.protocol import fastjson
from engine.protocol.errors import Malformed
from engine.snapshot.containers import ContainedBroker, Container
from engine.snapshot.proxies import DeployedProxy

MAX_DEPTH, MAX_ENTRIES, MAX_CONFS = 8, 50_000, 500
TOPICS, GROUPS, OFFSETS, DELAYS = "topics.json", "subscriptionGroup.json", "consumerOffset.json", "delayOffset.json"
_TABLE_NAME = re.compile(rf"(.*?)({TOPICS}|{GROUPS}|{OFFSETS}|{DELAYS})(\.bak)?")
_TABLE_MARKS = {
    TOPICS: rb"topicConfigTable",
    GROUPS: rb"subscriptionGroupTable",
    DELAYS: rb"""offsetTable["']?\s*:\s*\{\s*["']?\d+["']?\s*:""",
    OFFSETS: rb"offsetTable",
}
_SAMPLE_FOLDER = re.compile(r"\dm-.*|dledger|container|controller")
_NOT_SEARCHED = ("lib", "logs", "benchmark", "removed", "node_modules", "__MACOSX")
STOCK = {
    "brokerClusterName": "DefaultCluster",
    "brokerName": "broker-a",
    "brokerId": "0",
    "deleteWhen": "04",
    "fileReservedTime": "48",
    "brokerRole": "ASYNC_MASTER",
    "flushDiskType": "ASYNC_FLUSH",
}


class TooMany(Exception):
    """A folder holds far more than a deployment does."""


class SourceFile(NamedTuple):
    path: Path
    data: bytes  # at most one byte over the limit


class StoreFiles(Struct, eq=False):
    folder: Path
    label: str = ""  # what the tables' names have in front, as in broker-a-topics.json
    tables: dict[str, Path] = field(default_factory=dict)  # by RocketMQ's name for each
    commitlog: Path | None = None
    queues: Path | None = None
    ledger: Path | None = None  # DLedger's folder, named for its member

    @property
    def member(self) -> str:
        return self.ledger.name.removeprefix("dledger-") if self.ledger else ""


class ServiceFiles(Struct):
    """A broker of a compose project."""

    broker: ContainedBroker
    conf: SourceFile | None
    store: StoreFiles | None = None
    unread: list[SourceFile] = field(default_factory=list)  # mounted, and not passed
    templates: list[SourceFile] = field(default_factory=list)  # mounted, and rewritten at start


class ProxyFiles(NamedTuple):
    file: SourceFile | None  # None where it cannot be seen
    proxy: DeployedProxy  # as yet without that file's content


class FoundFiles(Struct):
    confs: list[SourceFile] = field(default_factory=list)
    stores: list[StoreFiles] = field(default_factory=list)
    acls: list[SourceFile] = field(default_factory=list)
    proxies: list[ProxyFiles] = field(default_factory=list)
    scripts: list[SourceFile] = field(default_factory=list)
    samples: dict[Path, list[SourceFile]] = field(default_factory=dict)  # each folder is a deployment of its own
    skipped: list[tuple[Path, str]] = field(default_factory=list)  # why, as a key under doctor.skipped
    unreadable: list[tuple[Path, str]] = field(default_factory=list)
    composes: list[SourceFile] = field(default_factory=list)
    projects: list["FoundFiles"] = field(default_factory=list)  # made of those; each is a deployment of its own
    spare: list[tuple[SourceFile, Container]] = field(default_factory=list)  # confs that no broker reads, and one near
    services: list[ServiceFiles] = field(default_factory=list)  # this and the next are of one project
    containers: list[Container] = field(default_factory=list)
    controllers: list[SourceFile] = field(default_factory=list)  # their own confs, or a name server's that holds one

    @property
    def is_empty(self) -> bool:
        files = self.confs, self.stores, self.acls, self.proxies, self.controllers
        return not any((*files, self.samples, self.unreadable, self.projects))


def search(paths: Iterable[Path]) -> FoundFiles:
    """Raises OSError for a path that was named and cannot be read."""
    searcher = _Searcher()
    # Files that go by RocketMQ's names come first, so that a guess from content never displaces one.
    for path in sorted(paths, key=lambda path: path.suffix == ".json" and not _TABLE_NAME.fullmatch(path.name)):
        if path.is_dir():
            searcher.folder(path, 0)
        else:
            path.stat()
            searcher.named_file(path)
    _join_parts(searcher.found.stores)
    return searcher.found


def read_source_file(path: Path) -> SourceFile:
    with path.open("rb") as file:
        return SourceFile(path, file.read(MAX_BYTES + 1))


def is_segment(path: Path) -> bool:
    return re.fullmatch(r"[0-9]{20}", path.name) is not None and path.is_file()


def _settings(data: bytes) -> dict[str, str] | None:
    try:
        return ConfDocument(data).texts
    except Malformed:
        return None


def is_broker_conf(original: SourceFile, named: bool) -> bool:
    settings, path = _settings(original.data), original.path
    by_name = path.suffix in (".conf", ".properties") and (named or "broker" in path.name.lower())
    if settings is None:
        return named or by_name or b"brokerName" in original.data
    if any(key.lower().startswith("broker") for key in settings):
        return True
    if re.match(r"namesrv|nameserver|controller|rmq-proxy", path.name.lower()):
        return False
    return by_name or any(key in KEYS for key in settings)


def is_controller_conf(original: SourceFile) -> bool:
    keys = _settings(original.data) or {}
    is_named = any(key in ("controllerDLegerPeers", "controllerType", "enableControllerInNamesrv") for key in keys)
    return is_named and not any(key.lower().startswith("broker") for key in keys)


class _Searcher:
    def __init__(self) -> None:
        self.found = FoundFiles()
        self._seen: set[Path] = set()
        self._entries = 0

    def _is_new(self, path: Path) -> bool:
        known = len(self._seen)
        self._seen.add(path.resolve())
        return len(self._seen) > known

    def folder(self, folder: Path, depth: int, confs: list[SourceFile] | None = None) -> None:
        if depth > MAX_DEPTH or not self._is_new(folder):
            return
        entries = sorted(entry for entry in folder.iterdir() if not entry.name.startswith("."))
        self._entries += len(entries)
        if self._entries > MAX_ENTRIES:
            raise TooMany(folder)
        if ledger := next(filter(_is_ledger, (folder, folder.resolve().parent)), None):
            self._store(ledger.parent).ledger = ledger
            return
        if folder.name.lower() == "commitlog" or any(map(is_segment, entries[:1])):
            self._store(folder.parent).commitlog = folder
            return
        confs = self.found.confs if confs is None else confs
        is_installed = folder.name == "conf" and any((folder.parent / name).is_dir() for name in ("bin", "lib"))
        is_installed |= (folder / "logback_broker.xml").exists() or (folder / "rmq.broker.logback.xml").exists()
        before = len(confs)
        for entry in entries:
            try:
                if entry.is_file():
                    self._file(entry, confs)
                elif entry.is_dir() and is_installed and _SAMPLE_FOLDER.fullmatch(entry.name):
                    self.folder(entry, depth + 1, self.found.samples.setdefault(entry, []))
                elif entry.is_dir():
                    self._subfolder(entry, depth, confs)
            except OSError as error:
                self.found.unreadable.append((entry, error.strerror or str(error)))
        here = [conf for conf in confs[before:] if conf.path.parent == folder]
        for conf in here if len(here) > 1 else ():
            if conf.path.name == "broker.conf" and _settings(conf.data) == STOCK:
                confs.remove(conf)
                self.found.skipped.append((conf.path, "stock"))

    def _subfolder(self, folder: Path, depth: int, confs: list[SourceFile]) -> None:
        if folder.name.lower() == "consumequeue":
            self._store(folder.parent).queues = folder
        elif _is_ledger(folder) or (folder.name not in _NOT_SEARCHED and not _is_derived(folder)):
            self.folder(folder, depth + 1, confs)

    def _store(self, folder: Path, label: str = "") -> StoreFiles:
        for store in self.found.stores:
            if store.label == label and store.folder.resolve() == folder.resolve():
                return store
        self.found.stores.append(StoreFiles(folder, label))
        return self.found.stores[-1]

    def _table(self, path: Path) -> bool:
        named = _TABLE_NAME.fullmatch(path.name)
        if named and path.is_file():
            folder = path.parent.parent if path.parent.name == "config" else path.parent
            # A .bak stands for its table, which falls back to it.
            table = path.with_name(named[1] + named[2])
            self._store(folder, named[1].rstrip("-_.")).tables[named[2]] = table
        return bool(named)

    def _file(self, path: Path, confs: list[SourceFile]) -> None:
        if self._table(path) or not self._is_new(path):
            return
        if path.suffix in (".conf", ".properties"):
            if is_controller_conf(original := read_source_file(path)):
                self.found.controllers += [original] * (confs is self.found.confs)  # and not a sample
            elif is_broker_conf(original, named=False):
                self._conf(original, confs)
        elif path.suffix in (".yml", ".yaml") and path.name != "tools.yml":
            original = read_source_file(path)
            if path.stem != "plain_acl" and is_compose(path, original.data):
                if re.search(rb"(?i)rocketmq|mqbroker|rmq|include|extends", original.data.replace(b"\0", b"")):
                    self._compose(original)
            elif path.stem == "plain_acl" or (b"accounts" in original.data and b"secretKey" in original.data):
                self.found.acls.append(original)
        elif path.suffix == ".json" and "proxy" in path.name.lower():
            if is_proxy_conf(path.name, (original := read_source_file(path)).data):
                is_stock = original.data.split() == FIRST_CONTENT.split()  # every installation has that one
                self.found.proxies.append(ProxyFiles(original, DeployedProxy(is_stock=is_stock)))
        elif path.name in ("runbroker.sh", "runbroker.cmd"):
            self.found.scripts.append(read_source_file(path))

    def _conf(self, original: SourceFile, confs: list[SourceFile]) -> None:
        confs.append(original)
        if len(confs) > MAX_CONFS:
            raise TooMany(original.path.parent)

    def _compose(self, original: SourceFile) -> None:
        self.found.composes.append(original)
        if len(self.found.composes) > MAX_CONFS:
            raise TooMany(original.path.parent)

    def named_file(self, path: Path) -> None:
        """It may have any name, so its content has a say."""
        if self._table(path) or not self._is_new(path):
            return
        original = read_source_file(path)
        text = original.data.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
        if path.suffix in (".sh", ".cmd"):
            self.found.scripts.append(original)
        elif (".json" in path.suffixes or text.startswith(b"{")) and is_proxy_conf(path.name, text):
            self.found.proxies.append(ProxyFiles(original, DeployedProxy()))
        elif path.suffix not in (".conf", ".properties") and is_compose(path, original.data):
            self._compose(original)
        elif path.suffix in (".yml", ".yaml") or re.search(rb"(?m)^accounts:", text):
            if "acl" in path.name.lower() or re.search(rb"(?i)accounts|white", text):
                self.found.acls.append(original)
            else:
                self.found.skipped.append((path, "foreign"))
        elif ".json" in path.suffixes or (text.startswith(b"{") and path.suffix not in (".conf", ".properties")):
            self._unnamed_table(original, text)
        elif is_controller_conf(original):
            self.found.controllers.append(original)
        elif is_broker_conf(original, named=True):
            self._conf(original, self.found.confs)
        else:
            self.found.skipped.append((path, "foreign"))

    def _unnamed_table(self, original: SourceFile, text: bytes) -> None:
        path = original.path
        kind = next((kind for kind, mark in _TABLE_MARKS.items() if re.search(mark, text)), None)
        if kind is None or not path.is_file() or (path.parent.name == "config" and path.with_name(kind).exists()):
            try:
                fastjson.loads(original.data)
            except Malformed as error:
                self.found.unreadable.append((path, str(error)))
            else:
                self.found.skipped.append((path, "foreign"))
        else:
            self._store(path.parent, path.stem).tables[kind] = path


def _is_ledger(folder: Path) -> bool:
    kind, _, member = folder.name.partition("-")
    is_named_so = kind == "dledger" and MEMBER_ID.fullmatch(member)
    return bool(is_named_so) and ((folder / "currterm").is_file() or any(map(is_segment, folder.glob("data/*"))))


def _is_derived(folder: Path) -> bool:
    """A store's other folders, some of which hold files that are named like commitlog segments."""
    return any((folder.parent / name).is_dir() for name in ("consumequeue", "commitlog")) and not (
        folder.name.lower() in ("config", "conf", "commitlog") or (folder / "config").is_dir()
    )


def _join_parts(stores: list[StoreFiles]) -> None:
    """Tables without a topics.json, or a commitlog kept elsewhere, join the only store that lacks them."""
    for part in [store for store in stores if TOPICS not in store.tables and store.queues is None]:
        fits = [
            store
            for store in stores
            if store is not part
            and not store.tables.keys() & part.tables.keys()
            and not (store.commitlog and part.commitlog)
            and not (store.ledger and part.ledger)
            and (store.folder == part.folder or not part.tables)
        ]
        if len(fits) == 1 or (fits and part.tables and not any(TOPICS in store.tables for store in fits)):
            fits[0].tables |= part.tables
            fits[0].commitlog = fits[0].commitlog or part.commitlog
            fits[0].ledger = fits[0].ledger or part.ledger
            stores.remove(part)

"""Reading a real store where it lies. Unlike a broker's start, this repairs nothing and opens nothing for writing."""

import codecs
import io
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from engine.broker.replication.dledger.member import status_of
from engine.broker.replication.status import Mode, ReplicaStatus
from engine.conf import retention
from engine.conf.settings import BrokerConf
from engine.inspect.files.search import DELAYS, GROUPS, OFFSETS, TOPICS, StoreFiles, is_segment
from engine.protocol.bodies import DelayOffsets, GroupOffsets, Groups, TopicConfig, Topics
from engine.protocol.names import INHERIT, MAX_QUEUES, TEMPLATE_TOPIC
from engine.snapshot.tables import TableView
from engine.snapshot.views import Bounds, Expiry, StoreView, Unreadable
from engine.store.commitlog import CommitLog
from engine.store.consumequeue import BLANK_SIZE, ENTRY, ConsumeQueue
from engine.store.epochs import read_epochs, read_identity
from engine.store.files import OpenFiles, Segments, StartError
from engine.store.ledger import LedgerLog
from engine.store.ledger_store import stored_committed, stored_vote
from engine.store.tables import TableFile

_KINDS: dict[str, Any] = {TOPICS: Topics, GROUPS: Groups, OFFSETS: GroupOffsets, DELAYS: DelayOffsets}


class ReadOnlyFiles(OpenFiles):
    """Keeps the last file open."""

    def __init__(self) -> None:
        super().__init__()
        self._last: tuple[Path, io.FileIO] | None = None

    def at(self, path: Path, position: int) -> io.FileIO:
        if self._last is None or self._last[0] != path:
            self.close()
            self._last = path, io.FileIO(path, "r")
        self._last[1].seek(position)
        return self._last[1]

    def close(self, under: Path | None = None) -> None:
        if self._last is not None:
            self._last[1].close()
        self._last = None


@dataclass(eq=False)
class RealStore:
    files: StoreFiles
    contents: dict[str, Any] = field(default_factory=dict)  # of the tables that could be read
    views: dict[str, TableView] = field(default_factory=dict)
    unreadable: list[Unreadable] = field(default_factory=list)
    segment_size: int | None = None
    queue_file_size: int | None = None

    @property
    def topics(self) -> dict[str, TopicConfig]:
        return self.contents[TOPICS].topic_config_table if TOPICS in self.contents else {}

    def own_names(self, queues: int) -> list[str]:
        """A broker makes a topic of its own name, with one queue, and one of its cluster's, with 16."""
        return [
            name
            for name, topic in self.topics.items()
            if topic.perm & INHERIT and topic.write_queue_nums == queues and name != TEMPLATE_TOPIC
        ]

    def segments(self) -> Iterator[tuple[Path, str]]:
        """Those of its commitlog, each with its folder's place in a store."""
        entries = self.files.ledger and self.files.ledger / "data"
        for folder, place in ((self.files.commitlog, "commitlog"), (entries, f"dledger-{self.files.member}/data")):
            if folder and folder.is_dir():
                yield from ((path, place) for path in sorted(folder.iterdir()) if is_segment(path))

    def open_log(self, files: OpenFiles) -> CommitLog | None:
        """Where it ends is not known, so it is taken to end with its last file."""
        size, ledger, commitlog, log = self.segment_size, self.files.ledger, self.files.commitlog, None
        if size and commitlog:
            log = CommitLog(Segments(commitlog, size, files))
        if size and ledger and (entries := LedgerLog(ledger, size, files, commitlog)).segments.paths:
            log = entries
        if log is not None:
            log.end = max(log.segments.paths) + log.segments.size
        return log

    def queue_folders(self) -> Iterator[tuple[str, int, Path]]:
        for folder in sorted(self.files.queues.glob("*/*")) if self.files.queues else ():
            if folder.name.isascii() and folder.name.isdigit() and folder.is_dir():
                yield folder.parent.name, int(folder.name), folder


def read_store(files: StoreFiles) -> RealStore:
    store = RealStore(files)
    for name, path in files.tables.items():
        _read_table(store, name, path)
    try:
        store.segment_size = _usual_size(store, [path for path, _ in store.segments()])
        queue_files = [
            path for *_, queue in store.queue_folders() for path in sorted(queue.iterdir()) if is_segment(path)
        ]
        store.queue_file_size = _usual_size(store, queue_files)
    except OSError as error:
        store.unreadable.append(Unreadable(str(error.filename), error.strerror or str(error)))
    return store


def _read_table(store: RealStore, name: str, path: Path) -> None:
    table = TableFile(path, _KINDS[name], ReadOnlyFiles())
    try:
        content = table.load()
    except StartError:
        content = None
    except OSError as error:
        return store.unreadable.append(Unreadable(str(path), error.strerror or str(error)))
    if content is None or (table.problem and not table.from_backup):
        utf16 = table.data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        return store.unreadable.append(Unreadable(str(path), "utf16" if utf16 else table.problem))
    if not table.data and not table.problem:
        return store.unreadable.append(Unreadable(str(path), "empty"))
    topics = content.topic_config_table if name == TOPICS else {}
    for topic, config in topics.items():
        if not all(0 <= count <= MAX_QUEUES for count in (config.read_queue_nums, config.write_queue_nums)):
            problem = f"{topic}: mqplay reads topics of 0 to {MAX_QUEUES} queues"
            return store.unreadable.append(Unreadable(str(path), problem))
    read = path.with_name(path.name + ".bak") if table.problem else path
    store.contents[name] = content
    store.views[name] = TableView(str(read), read.read_bytes() if table.problem else table.data, table.problem)


def _usual_size(store: RealStore, paths: list[Path]) -> int | None:
    sizes = {path: size for path in paths if (size := path.stat().st_size)}
    usual = max(Counter(sizes.values()).items(), key=lambda pair: pair[::-1], default=(None,))[0]
    if odd := next((path for path, size in sizes.items() if size != usual), None):
        store.unreadable.append(Unreadable(str(odd), "odd_size"))
    return usual


def ledger_status(store: RealStore | None, member: str) -> ReplicaStatus:
    """What the files of a DLedger member say. Those in another member's folder are nothing to it."""
    if store is None or store.files.ledger is None or store.files.member != member:
        return ReplicaStatus(Mode.DLEDGER, None, counts_entries=True, member=member)
    with closing(ReadOnlyFiles()) as files:
        log, folder = store.open_log(files), store.files.ledger
        if not isinstance(log, LedgerLog):
            log = LedgerLog(folder, 1, files)
        log.read_index()
        return status_of(log, member, stored_vote(folder), stored_committed(folder))


def controlled_status(store: RealStore | None) -> ReplicaStatus:
    """What the files of a broker under a controller say, if they are where RocketMQ puts them by default."""
    epochs, identity = (read_epochs(store.files.folder), read_identity(store.files.folder)) if store else ([], None)
    member = str(identity.broker_id) if identity else ""
    return ReplicaStatus(Mode.CONTROLLER, None, epochs[-1].epoch if epochs else 0, member=member)


def messages_of(
    store: RealStore, conf: BrokerConf, now: int, zone: int
) -> tuple[dict[str, dict[int, Bounds]] | None, StoreView | None]:
    """Each queue's bounds, from a few reads of its files, and what is known of the commitlog."""
    with closing(ReadOnlyFiles()) as files:
        log, expiry, cutoff = store.open_log(files), None, 0
        if log is not None:
            firsts = (log.record_at(at) or log.record_at(at + log.FRAME) for at in log.segments.paths)
            written = [first.store_timestamp for first in firsts if first][1:]
            if dates := retention.due_soon(conf, written, now, zone, 0):
                expiry, cutoff = (
                    Expiry(dates[0], len(dates), written[0], {}),
                    log.start + len(dates) * log.segments.size,
                )
        bounds: dict[str, dict[int, Bounds]] = {}
        minimums: dict[str, dict[int, int]] = {}
        start = end = log.start if log else 0
        size = store.queue_file_size
        for topic, queue_id, folder in store.queue_folders() if size and size % ENTRY.size == 0 else ():
            segments = Segments(folder, size or 0, files)
            if any(path.stat().st_size != size or at >> 62 for at, path in segments.paths.items()):
                continue
            if (queue := ConsumeQueue(segments)).max:
                bounds.setdefault(topic, {})[queue_id] = Bounds(queue.first_from(start), queue.max)
                minimums.setdefault(topic, {})[queue_id] = queue.first_from(cutoff)
                last = queue.entry(queue.max - 1)
                end = max(end, last.position + last.size) if last.size != BLANK_SIZE else end
    expiry = expiry and expiry._replace(minimums=minimums)
    view = StoreView(start, end, end, log.segments.size, expiry=expiry) if log else None
    return bounds if store.files.queues else None, view

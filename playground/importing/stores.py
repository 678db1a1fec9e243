"""A real store's files, copied into a home and made ready there. The originals are only read."""

from collections.abc import Callable, Iterator
from pathlib import Path

from engine.conf.dledger import MEMBER_ID
from engine.conf.keys import parse_delay_levels
from engine.conf.settings import BrokerConf
from engine.inspect.files.search import TOPICS, is_segment
from engine.inspect.files.stores import RealStore
from engine.protocol.bodies import DataVersion, Groups, Topics
from engine.protocol.names import is_legal_name
from engine.snapshot.views import BrokerView
from engine.store.epochs import EPOCH_FILE, IDENTITY_FILE
from engine.store.files import OpenFiles, StartError
from engine.store.index import BATCH, Index
from engine.store.ledger_store import CHECKPOINT_FILE, TERM_FILE
from engine.store.recovery import open_store
from engine.store.tables import MAX_BYTES, Tables
from playground.text.words import t

Progress = Callable[[str, int, int | None], None]  # what is being done, how much of it, and of how much


def files_to_copy(store: RealStore) -> Iterator[tuple[Path, str]]:
    """Each with its place in the new store. RocketMQ's index is not among them: index.sqlite takes its place."""
    files = store.files
    tables = {
        name + end: path.with_name(path.name + end) for name, path in files.tables.items() for end in ("", ".bak")
    }
    config = files.tables[TOPICS].parent if TOPICS in files.tables else None
    if config and config.name == "config":  # consumerFilter.json, and whatever RocketMQ 5 keeps there
        tables = {path.name: path for path in sorted(config.glob("*.json")) if path not in tables.values()} | tables
        tables["timercheck"] = config / "timercheck"  # without it, timers that have fired would fire again
    for name, path in tables.items():
        if path.is_file() and path.stat().st_size <= MAX_BYTES:
            yield path, f"config/{name}"
    for name in (TERM_FILE, CHECKPOINT_FILE):
        if files.ledger and (files.ledger / name).is_file():
            yield files.ledger / name, f"{files.ledger.name}/{name}"
    for name in (EPOCH_FILE, IDENTITY_FILE):
        if (files.folder / name).is_file():
            yield files.folder / name, name
    if store.segment_size:
        yield from ((path, f"{place}/{path.name}") for path, place in store.segments())
        for topic, queue_id, folder in store.queue_folders():
            for path in filter(is_segment, sorted(folder.iterdir())) if is_legal_name(topic) else ():
                yield path, f"consumequeue/{topic}/{queue_id}/{path.name}"


def write_tables(broker: BrokerView, root: Path, now: int) -> None:
    """A running broker's topics and groups."""
    tables, version = Tables(root), DataVersion(1, now)
    tables.topics.save(Topics(dict(broker.topics), version))
    tables.groups.save(Groups(dict(broker.groups), version))


async def make_ready(root: Path, conf: BrokerConf, progress: Progress) -> tuple[int, list[str]]:
    """Recovers and indexes the copy now, so that opening the home is quick. Returns its last date, and what to say."""
    files = OpenFiles()
    progress("check", 0, None)
    try:
        delays = parse_delay_levels(conf.message_delay_level)
        if delays is None or (conf.ledger_member and not MEMBER_ID.fullmatch(conf.ledger_member)):
            return 0, []
        sizes = conf.mapped_file_size_commit_log, max(conf.mapped_file_size_consume_queue, 1)
        store, repairs = open_store(root, *sizes, delays, files, conf.ledger_member)
        index, done = Index(store), 0
        total = sum(queue.max - queue.min for *_, queue in store.all_queues())
        try:
            while not await index.catch_up(1):
                done += BATCH
                progress("index", min(done, total), total)
            count = sum((await index.segment_counts()).values())
        finally:
            await index.close()
    except StartError:
        return 0, []  # the broker fails to start in the same way, and the doctor says why
    finally:
        files.close(root)
    notes = [t("importing.messages", count=count, size=store.log.end - store.log.start)]
    notes += [t(f"importing.{'queues_rebuilt' if r.kind == 'queues' else 'damage'}", **r._asdict()) for r in repairs]
    return store.last_stored, notes

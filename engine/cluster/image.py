"""A playground's state as a set of files, taken without disturbing the cluster.

Indexes are left out, since the commitlog brings them back, and so is the unwritten part of each segment.
"""

import dataclasses
import os
import shutil
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import msgspec

from engine.client.offsets import local_key
from engine.cluster import memory
from engine.cluster.cluster import Cluster
from engine.cluster.host import Host
from engine.cluster.memory import Edit
from engine.home.folder import HISTORY, PLAN
from engine.home.names import QUEUE_FILE, SEGMENT, belongs
from engine.home.plan import Plan, plan_bytes
from engine.home.watched import MISSING
from engine.protocol.bodies import DelayOffsets, GroupOffsets
from engine.protocol.errors import Malformed
from engine.runtime.network import canonical
from engine.store.files import written_length
from engine.store.ledger_store import TERM_FILE
from engine.store.store import MANIFEST

CHUNK = 1 << 20


class ImageFile(NamedTuple):
    size: int | None  # of the file, where that is more than `chunks` fills; the rest is zeros
    chunks: Callable[[], Iterator[bytes]]
    source: Path | None = None  # a file that only ever grows, and begins with these bytes
    length: int = 0  # how many those are

    @classmethod
    def of(cls, *parts: bytes) -> "ImageFile":
        return cls(sum(map(len, parts)), lambda: iter(parts))

    @classmethod
    def head_of(cls, source: Path, length: int, size: int) -> "ImageFile":
        return (
            cls(size, partial(_head_of, source, length), source, length) if length > 0 else cls(size, partial(iter, ()))
        )

    def read(self) -> bytes:
        return b"".join(self.chunks())


Image = dict[str, ImageFile]  # by path within the home


def plan_image(plan: Plan) -> Image:
    return {PLAN: ImageFile.of(plan_bytes(plan))}


def _head_of(path: Path, length: int) -> Iterator[bytes]:
    with path.open("rb") as file:
        while length > 0 and (data := file.read(min(length, CHUNK))):
            length -= len(data)
            yield data


def capture(cluster: Cluster, *, running: bool = True, unedited: Collection[str] = ()) -> Image:
    """The cluster as it is now. The files named in `unedited` are as the cluster last saw them.

    The tables have the latest offsets, so that nodes which have to start anew deliver nothing a second time.
    """
    remembered = memory.memory_of(cluster, running=running)
    files = _small_files(cluster)
    for name, seen, in_use in _watched(cluster):
        on_disk, in_use = files.pop(name, None), in_use or seen
        if in_use is not None:
            files[name] = in_use
        if seen != in_use and (running or not name.endswith("Offset.json")):
            remembered.edits.append(Edit(name, seen, True))
        if name not in unedited and on_disk != seen:
            remembered.edits.append(Edit(name, on_disk, False))
    for name, host in cluster.hosts.items():
        if host.store is not None:
            files[f"store/{name}/{MANIFEST}"] = msgspec.json.encode(host.store.manifest())
    files[memory.FILE_NAME] = msgspec.json.encode(remembered)
    image = {name: ImageFile.of(data) for name, data in files.items()}
    return image | plan_image(cluster.current_plan()) | {HISTORY: _history(cluster)} | _segments(cluster)


def _small_files(cluster: Cluster) -> dict[str, bytes]:
    home, tables = cluster.home, {t.path: t.data for host in cluster.hosts.values() for t in host.tables.all}

    def read(path: Path) -> bytes:
        """Without a second copy of a large table in memory."""
        return tables[path] if (data := path.read_bytes()) == tables.get(path) else data

    paths = [home.path / "lab.json", *home.conf.glob("*"), *home.stores.glob("*/*")]
    paths += home.stores.glob(f"*/dledger-*/{TERM_FILE}")
    named = (
        (path.relative_to(home.path).as_posix(), path) for path in sorted([*paths, *home.stores.glob("*/config/*")])
    )
    return {name: read(path) for name, path in named if belongs(name) and path.is_file()}


def _watched(cluster: Cluster) -> Iterator[tuple[str, bytes | None, bytes | None]]:
    """Each file that people edit: what the cluster last saw in it, and what it runs on if that is something else."""
    for path in cluster.undiscovered():
        yield f"conf/{path.name}", None, None
    for file in cluster.conf_files():
        yield f"conf/{file.path.name}", None if file.problem == MISSING else file.data, file.last_good or None
    for name, host in cluster.hosts.items():
        latest = dict(_latest_offsets(cluster, host))
        for table in host.tables.all if host.store else ():
            in_use = table.encode(table.content) if host.broker and (table.problem or table.unwritten) else None
            yield f"store/{name}/config/{table.path.name}", table.data or None, latest.get(table.path.name, in_use)


def _latest_offsets(cluster: Cluster, host: Host) -> Iterator[tuple[str, bytes]]:
    if (broker := host.broker) is None:
        return
    offsets, broker_name = broker.offsets.content().offset_table, broker.conf.broker_name
    for consumer in cluster.consumers.nodes.values():
        for queue, owned in consumer.owned.items() if consumer.running and not consumer.broadcasting else ():
            found = queue.broker_name == broker_name and consumer.address_for_reading(broker_name)
            if found and canonical(found[1]) == canonical(broker.address) and not owned.dropped:
                offsets.setdefault(f"{queue.topic}@{consumer.group}", {})[queue.queue_id] = owned.offset
    yield "consumerOffset.json", host.tables.offsets.encode(GroupOffsets(offsets))
    yield "delayOffset.json", host.tables.delays.encode(DelayOffsets(dict(broker.delays.delivered)))


def _history(cluster: Cluster) -> ImageFile:
    """Each generation of a ledger is a part of its own. They mostly only grow, so checkpoints share their blocks."""
    history = cluster.current_history()
    tallies = dict(history.consumers)
    for name, consumer in cluster.consumers.nodes.items():
        if consumer.broadcasting:
            reached = {local_key(queue): owned.offset for queue, owned in consumer.owned.items()}
            tallies[name] = dataclasses.replace(consumer.tally, offsets=consumer.tally.offsets | reached)
    encode = msgspec.json.encode
    rest = {name: value for name, value in msgspec.structs.asdict(history).items() if name != "ledgers"}
    parts = [encode(rest | {"consumers": tallies})[:-1] + b',"ledgers":{']
    for number, (name, ledger) in enumerate(history.ledgers.items()):
        parts.append(b"," * bool(number) + encode(name) + b':{"packed_older":' + encode(ledger.packed_older))
        parts.append(b',"packed_recent":' + encode(ledger.packed_recent) + b"}")
    return ImageFile.of(*parts, b"}}")


def _segments(cluster: Cluster) -> Image:
    image = {}
    stores = cluster.home.stores
    for path in sorted([*stores.glob("*/commitlog/*"), *stores.glob("*/dledger-*/data/*")]):
        name = path.relative_to(cluster.home.path).as_posix()
        if SEGMENT.fullmatch(name):
            host, start, size = cluster.hosts.get(name.split("/")[1]), int(path.name), path.stat().st_size
            log = host.store.log if host and host.store else None
            length = log.end - start if log and log.segments.paths.get(start) == path else written_length(path)
            image[name] = ImageFile.head_of(path, min(length, size), size)
    return image


def queue_files(cluster: Cluster) -> Image:
    """They can be rebuilt, but that takes as long as reading the whole commitlog."""
    image, depth = {}, len(cluster.home.path.parts)
    for host in cluster.hosts.values():
        if host.store is not None:
            host.store.flush_queues()
            for path, length, size in host.store.derived_files():
                image["/".join(path.parts[depth:])] = ImageFile.head_of(path, length, size)
    return image


def unpack(image: Image, folder: Path, *, is_present: bool = False) -> None:
    """A full segment never changes in place, so a link will do for it.

    So it will for every file of a cluster that is about to be given up, as nothing has been written past their ends.
    """
    shutil.rmtree(folder, ignore_errors=True)
    for part in ("conf", "store"):
        (folder / part).mkdir(parents=True)
    for name, content in image.items():
        if not (belongs(name) or QUEUE_FILE.fullmatch(name)):
            raise Malformed(f"{name!r} is no part of a playground")
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content.source is not None and (is_present or content.length == content.size):
            with suppress(OSError):
                os.link(content.source, folder / name)
                continue
        with (folder / name).open("xb") as file:
            file.writelines(content.chunks())
            file.truncate(content.size)


def shared_length(host: Host, image: Image) -> int:
    """How far a broker's commitlog is the same as the one of that name in an image."""
    if host.store is None:
        return 0
    log = host.store.log
    folder = f"store/{host.name}/{log.segments.folder.relative_to(host.root).as_posix()}/"
    if min((int(name.removeprefix(folder)) for name in image if name.startswith(folder)), default=0) < log.start:
        return 0  # it has messages that have expired here
    for start, path in log.segments.paths.items():
        other, at = image.get(f"{folder}{path.name}"), start
        if other is not None and other.source is not None and other.source.samefile(path):
            at += other.length
        else:
            for chunk in other.chunks() if other and other.source else ():
                if log.segments.read(at, len(chunk)) != chunk:
                    break
                at += len(chunk)
        if at < start + log.segments.size:
            return min(at, log.end)
    return log.end

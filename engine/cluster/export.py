"""Conf files and stores that real brokers boot from, all on one machine."""

import shutil
from pathlib import Path
from typing import NamedTuple

from engine.cluster.cluster import Cluster
from engine.cluster.host import Host
from engine.cluster.preflight import free_port
from engine.conf import acl
from engine.conf.document import ConfDocument
from engine.runtime.node import LOOPBACK
from engine.store.indexfile import write_index_files
from engine.store.sparse import copy_sparse
from engine.store.store import Store

NAME_SERVER = f"{LOOPBACK}:9876"


class Exported(NamedTuple):
    name: str
    address: str
    messages: int


def export(cluster: Cluster, folder: Path, final: Path) -> list[Exported]:
    """Writes into `folder` what will be used from `final`. Raises StartError for a store that does not open."""
    (folder / "conf").mkdir(parents=True)
    if cluster.acl.path.is_file():
        shutil.copyfile(cluster.acl.path, folder / "conf" / acl.FILE_NAME)
    done, taken = [], {NAME_SERVER}
    for name, host in sorted(cluster.hosts.items()):
        store = host.store or host.open_files()[0]
        port = free_port(LOOPBACK, taken, host.conf().listen_port)
        taken |= {f"{LOOPBACK}:{port + step}" for step in (-2, 0, 1)}
        (folder / "conf" / f"{name}.conf").write_bytes(_conf(host, store, final / "store" / name, port).data)
        _copy_store(host, store, folder / "store" / name)
        done.append(Exported(name, f"{LOOPBACK}:{port}", sum(q.max - q.min for *_, q in store.all_queues())))
    return done


def _conf(host: Host, store: Store, root: Path, port: int) -> ConfDocument:
    """The file as it is, with what the playground supplied or only pretended spelled out."""
    document = host.file.content
    for key in list(document.settings):
        if key.startswith("playground.") or key in ("rocketmqHome", "haMasterAddress") or "storepath" in key.lower():
            document = document.without(key)
    values = {
        "brokerName": host.values()["brokerName"],
        "namesrvAddr": NAME_SERVER,
        "brokerIP1": LOOPBACK,
        "brokerIP2": LOOPBACK,
        "listenPort": str(port),
        "storePathRootDir": root.as_posix(),
        "storePathCommitLog": (root / "commitlog").as_posix(),
        "mappedFileSizeCommitLog": str(store.log.segments.size),
        "mappedFileSizeConsumeQueue": str(store.queue_file_size),
    }
    for key, value in values.items():
        document = document.with_value(key, value)
    return document


def _copy_store(host: Host, store: Store, root: Path) -> None:
    if host.broker is not None:
        host.broker.offsets.save()
        host.broker.delays.save()
    store.checkpoint()
    paths = [
        *store.log.segments.paths.values(),
        *(p for *_, q in store.all_queues() for p in q.segments.paths.values()),
    ]
    for path in [*paths, store.root / "checkpoint", *(table.path for table in host.tables.all)]:
        if path.is_file():
            copy_sparse(path, root / path.relative_to(store.root))
    values = host.values()
    slots, capacity = max(int(values["maxHashSlotNum"]), 1), max(int(values["maxIndexNum"]), 2)
    write_index_files(root / "index", store.log.records(store.log.start), slots, capacity)

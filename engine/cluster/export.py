"""Conf files and stores that real brokers boot from, all on one machine."""

import itertools
import shutil
from collections.abc import Container
from pathlib import Path
from typing import NamedTuple

from engine.broker.parts import wheel_of
from engine.cluster.cluster import Cluster
from engine.cluster.host import Host
from engine.cluster.preflight import free_port
from engine.conf import acl
from engine.conf.controller import FILE_NAME as CONTROLLER_FILE
from engine.conf.controller import FIRST_PORT as CONTROLLER_PORT
from engine.conf.controller import first_values
from engine.conf.dledger import FIRST_PORT, peers_text, port_of
from engine.conf.document import ConfDocument
from engine.home.plan import CONTROLLER
from engine.protocol.names import TIMER_TOPIC
from engine.runtime.node import LOOPBACK
from engine.store.epochs import EPOCH_FILE, Epoch, consistent_point, ends_of, epoch_file, read_epochs
from engine.store.indexfile import write_index_files
from engine.store.ledger_store import CHECKPOINT_FILE, TERM_FILE
from engine.store.sparse import copy_sparse
from engine.store.store import Store

FILES_OF_5 = ("timercheck", "consumerOrderInfo.json", "messageRequestMode.json")
HOST_KEYS = ("rocketmqHome", "haMasterAddress", "haListenPort")  # they were meant for another machine
NAME_SERVER = f"{LOOPBACK}:9876"


class Exported(NamedTuple):
    name: str
    address: str
    messages: int
    release: str
    timers: list[int]  # when those that wait are due
    repeats: int  # timer messages that have come, and that a real broker will deliver again


def export(cluster: Cluster, folder: Path, final: Path) -> list[Exported]:
    """Writes into `folder` what will be used from `final`. Raises StartError for a store that does not open."""
    (folder / "conf").mkdir(parents=True)
    if cluster.acl.path.is_file():
        shutil.copyfile(cluster.acl.path, folder / "conf" / acl.FILE_NAME)
    done, taken = [], {NAME_SERVER}
    peers = _peer_addresses(cluster)
    taken |= {*peers.values()}
    controller = _write_controller(cluster, folder, final, taken) if cluster.controllers.plans else ""
    sets = [known for view in map(cluster.controllers.view, cluster.controllers.plans) for known in view.sets.values()]
    masters = {member.node: known.master for known in sets for member in known.members}
    for name, host in sorted(
        cluster.hosts.items(), key=lambda pair: (masters.get(pair[0], pair[0]) != pair[0], pair[0])
    ):
        store = host.store or host.open_files()[0]
        port = free_port(LOOPBACK, taken, host.conf().listen_port)
        taken |= {f"{LOOPBACK}:{port + step}" for step in (-2, 0, 1)}
        document = _conf(host, store, final / "store" / name, port)
        if (conf := host.conf()).enable_d_leger_commit_log:
            moved = {peer: peers[conf.broker_name, peer] for peer in conf.membership.peers}
            document = document.with_value("dLegerPeers", peers_text(moved))
        if conf.enable_controller_mode and controller:
            document = document.with_value("controllerAddr", controller)
        (folder / "conf" / f"{name}.conf").write_bytes(document.data)
        master = cluster.hosts.get(masters.get(name) or "")
        if conf.enable_controller_mode and master and master.store and _has_other_tail(store, master.store):
            host, store = master, master.store
        _copy_store(host, store, folder / "store" / name)
        if conf.enable_controller_mode:  # a new controller gives out new ids, and counts its epochs from 1
            (folder / "store" / name / EPOCH_FILE).write_bytes(epoch_file([Epoch(0, 0)]))
        count = sum(q.max - q.min for *_, q in store.all_queues())
        done.append(Exported(name, f"{LOOPBACK}:{port}", count, host.profile().release, *_timers(host)))
    return done


def _free_address(first_port: int, taken: Container[str]) -> str:
    return next(at for port in itertools.count(first_port) if (at := f"{LOOPBACK}:{port}") not in taken)


def _write_controller(cluster: Cluster, folder: Path, final: Path, taken: set[str]) -> str:
    """The conf of one that runs by itself. Returns its address."""
    taken.add(address := _free_address(port_of(cluster.controllers.conf().address) or CONTROLLER_PORT, taken))
    document = cluster.controllers.file.content.without("enableControllerInNamesrv").without("listenPort")
    values = first_values(address) | {"controllerStorePath": (final / "store" / CONTROLLER).as_posix()}
    for key, value in values.items():
        document = document.with_value(key, value)
    (folder / "conf" / CONTROLLER_FILE).write_bytes(document.data)
    return address


def _has_other_tail(store: Store, master: Store) -> bool:
    """Only its epochs would tell it to cut that off, and they are not exported."""
    own, masters = (ends_of(read_epochs(it.root, it.log.end), it.log.end) for it in (store, master))
    return bool(own) and consistent_point(own, masters) != store.log.end


def _timers(host: Host) -> tuple[list[int], int]:
    """With no timerlog, a real broker takes every timer message from the first that still waits."""
    if (wheel := wheel_of(host.broker)) is None or not wheel.pending:
        return [], 0
    taken = wheel.broker.store.bounds(TIMER_TOPIC, 0)[1] - wheel.first_offset
    return [timer.due for timer in wheel.pending.values() if not timer.cancels], taken - len(wheel.pending)


def _peer_addresses(cluster: Cluster) -> dict[tuple[str, str], str]:
    """Where each member of each DLedger group will listen, by brokerName and id. It keeps its port if that is free."""
    addresses: dict[tuple[str, str], str] = {}
    for conf in (host.conf() for _, host in sorted(cluster.hosts.items())):
        for peer, address in conf.membership.peers.items() if conf.enable_d_leger_commit_log else ():
            free = _free_address(port_of(address) or FIRST_PORT, addresses.values())
            addresses.setdefault((conf.broker_name, peer), free)
    return addresses


def _conf(host: Host, store: Store, root: Path, port: int) -> ConfDocument:
    """The file as it is, with what the playground supplied or only pretended spelled out."""
    document = host.file.content
    for key in list(document.settings):
        if key.startswith("playground.") or key in HOST_KEYS or "storepath" in key.lower():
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
    paths = [*store.log.segments.paths.values(), *(path for path, *_ in store.derived_files())]
    paths += [path for name in (TERM_FILE, CHECKPOINT_FILE) for path in store.root.glob(f"dledger-*/{name}")]
    paths += [store.root / "config" / name for name in FILES_OF_5]
    for path in [*paths, store.root / "checkpoint", *(table.path for table in host.tables.all)]:
        if path.is_file():
            copy_sparse(path, root / path.relative_to(store.root))
    values = host.values()
    slots, capacity = max(int(values["maxHashSlotNum"]), 1), max(int(values["maxIndexNum"]), 2)
    records = itertools.takewhile(lambda r: r.physical_offset < store.readable_end, store.log.records(store.log.start))
    write_index_files(root / "index", records, slots, capacity)

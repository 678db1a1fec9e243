"""A person's own files or cluster, for the programs that read them, with the reasons in words when that fails."""

import argparse
import asyncio
import sys
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from engine.conf.document import as_typed
from engine.inspect.files.capture import InspectedFiles, inspect_files
from engine.inspect.files.projects import with_projects
from engine.inspect.files.search import MAX_CONFS, MAX_ENTRIES, FoundFiles, TooMany, search
from engine.protocol.codes import Version
from engine.protocol.errors import MqError
from engine.snapshot import queues
from engine.snapshot.containers import ConfSource
from engine.snapshot.lag import group_lags
from engine.snapshot.stalls import STILL
from engine.snapshot.views import Snapshot
from playground.cli.options import add_version_option
from playground.text.problems import Problem, unreadable
from playground.text.words import listed, t

INTERVAL, LONGEST_INTERVAL = 10, 600  # seconds
MOST_NAMED = 5


def find(paths: list[Path], *, may_be_empty: bool = False) -> FoundFiles:
    try:
        found = with_projects(search(paths), paths)
    except OSError as error:
        raise unreadable(error.filename, error) from None
    except TooMany as error:
        raise Problem(t("doctor.too_many", path=str(error), entries=MAX_ENTRIES, confs=MAX_CONFS)) from None
    if found.is_empty and not may_be_empty:
        raise Problem(t("doctor.nothing_found", paths=listed(paths)))
    return found


def inspect_now(found: FoundFiles, version: Version | None = None, *, one_host: bool = False) -> InspectedFiles:
    now, zone = int(time.time()) * 1000, time.localtime().tm_gmtoff * 1000
    try:
        return inspect_files(found, now, zone, one_host=one_host, version=version)
    except OSError as error:
        raise unreadable(error.filename, error) from None


def _first_few(names: list[str]) -> str:
    return listed([*names[:MOST_NAMED], *["…"] * (len(names) > MOST_NAMED)])


def versions_assumed(snapshot: Snapshot) -> Iterator[str]:
    alike: dict[tuple[str, str, str], list[str]] = {}
    for broker in snapshot.brokers:
        conf = broker.conf
        alike.setdefault((conf.profile.release, conf.version_from, conf.release or "?"), []).append(broker.name)
    for (release, source, real), names in alike.items():
        why = t(f"doctor.version.{source}", real=real)
        yield t("doctor.version.line", names=_first_few(names), release=release, why=why)


def what_was_read(found: FoundFiles, read: InspectedFiles) -> Iterator[str]:
    """A line for each broker, so that a wrong pairing or a missing store is plain to see."""
    for broker in read.snapshot.brokers:
        parts = [broker.conf.file or t("doctor.no_conf")]
        if contained := broker.contained:
            service = contained.container
            parts[:0] = [
                t("doctor.read_service", service=service.name, file=service.place("").file, image=service.label)
            ]
            parts[1] = t("doctor.stock_conf") if contained.conf_source is ConfSource.STOCK else parts[1]
        if store := read.stores.get(broker.name):
            files = store.files
            inside = [path.name for path in (*files.tables.values(), files.commitlog, files.queues) if path]
            parts.append(f"{files.folder} ({listed(inside)})")
        else:
            parts.append(t("doctor.no_store", path=as_typed(broker.conf.in_force["storePathRootDir"])))
        yield t("doctor.read_broker", node=broker.name, parts=" + ".join(parts))
    yield from versions_assumed(read.snapshot)
    for proxy in read.snapshot.deployed_proxies:
        parts = [proxy.container.name] if proxy.container else []
        if proxy.file:
            parts.append(t("doctor.stock_proxy", path=proxy.file.name) if proxy.is_stock else proxy.file.name)
        elif proxy.container:
            parts.append(t("doctor.unseen_proxy", path=proxy.path))
        yield from [t("doctor.read_proxy", parts=" + ".join(parts))] * bool(parts)
    yield from (t("controller.read", path=controller.file) for controller in read.snapshot.controllers)
    yield from (t("doctor.read_acl", path=acl.file) for acl in read.snapshot.acls)
    yield from (t(f"doctor.skipped.{why}", path=str(path)) for path, why in found.skipped if why != "unused")
    if unused := [str(path) for path, why in found.skipped if why == "unused"]:
        yield t("doctor.skipped.unused", paths=_first_few(unused))
    if found.samples:
        yield t("doctor.samples", names=listed(sorted({folder.name for folder in found.samples})))


def add_options(parser: argparse.ArgumentParser, namesrv_help: str) -> None:
    parser.add_argument("paths", nargs="*", type=Path, metavar="PATH", help=t("cli.doctor.paths"))
    parser.add_argument("--namesrv", metavar="HOST:PORT", help=namesrv_help)
    parser.add_argument("--credentials", type=Path, metavar="FILE", help=t("cli.doctor.credentials"))
    parser.add_argument("--interval", type=_seconds, default=INTERVAL, metavar="SECONDS", help=t("lag.cli.interval"))
    add_version_option(parser, is_real=True)
    parser.add_argument("--one-host", action="store_true", help=t("cli.doctor.one_host"))


def _seconds(text: str) -> int:
    if not text.isdecimal() or len(text) > 9 or (int(text) and not STILL // 1000 <= int(text) <= LONGEST_INTERVAL):
        raise argparse.ArgumentTypeError(t("lag.cli.bad_interval", low=STILL // 1000, high=LONGEST_INTERVAL))
    return int(text)


async def between_samples(seconds: int, topics: list[str]) -> None:
    if sys.stderr.isatty():
        print(t("lag.cli.waiting", count=len(topics), seconds=seconds), file=sys.stderr)
    await asyncio.sleep(seconds)


def look_at_cluster(
    namesrv: str, credentials: Path | None, interval: int, version: Version | None = None
) -> tuple[Snapshot, list[str]]:
    """A read-only look, and lines that say what was seen. What is late is sampled again after `interval` seconds."""
    from engine.inspect.live.inspection import inspect
    from playground.cli.logins import find_credentials, name_server_list
    from playground.cli.running import run_until_signalled

    addresses, login = name_server_list(namesrv), find_credentials(credentials)
    try:
        pause = partial(between_samples, interval) if interval else None
        snapshot, silent = run_until_signalled(inspect(addresses, login, pause=pause, version=version))
    except MqError as error:
        raise Problem(t("doctor.no_answer", address=namesrv, error=error.message)) from None
    counts = {
        "brokers": len(snapshot.brokers),
        "topics": len(queues.user_topics(snapshot)),
        "consumers": len(snapshot.consumers),
    }
    notes = [t("doctor.read_cluster", address=namesrv, **counts), *versions_assumed(snapshot)]
    if groups := group_lags(snapshot):
        notes.append(t("lag.cli.groups", count=len(groups), lag=sum(group.lag for group in groups.values())))
    notes += [t("pop.unseen")] * snapshot.may_pop_unseen
    notes += [t("doctor.silent", node=node, error=error) for node, error in silent.items()]
    return snapshot, notes

"""The import as a whole. The home is built in a temporary folder, so a failure or Ctrl-C leaves nothing behind."""

import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from engine.client.settings import ConsumerSettings, ConsumerSpec
from engine.conf.acl import FILE_NAME as ACL_FILE
from engine.conf.proxy import FILE_NAME as PROXY_FILE
from engine.conf.proxy import ProxyDocument
from engine.conf.settings import typed, with_defaults
from engine.home.folder import PLAN, Home, HomeError
from engine.home.plan import CONTROLLER, LAST_DATE, ConsumerPlan, Plan, ProxyPlan, plan_bytes
from engine.inspect.files.capture import node_name
from engine.inspect.files.search import OFFSETS, SourceFile
from engine.inspect.files.stores import RealStore
from engine.protocol.names import is_legal_name
from engine.snapshot.lag import GroupState, group_lag
from engine.snapshot.views import BrokerView, Snapshot
from engine.store.files import write_atomically
from engine.store.sparse import copy_sparse, extents
from playground.doctor.model import Finding
from playground.importing.confs import ImportedConf, Remapping
from playground.importing.controller import add_controller
from playground.importing.placeholders import MOST, Backlog
from playground.importing.stand_ins import behaving_like, options_of
from playground.importing.stores import Progress, files_to_copy, make_ready, write_tables
from playground.session.homes import home_problem
from playground.text.formats import date
from playground.text.problems import Problem
from playground.text.words import t

MOST_CONSUMERS = 200


@dataclass
class Deployment:
    snapshot: Snapshot
    findings: list[Finding]
    stores: Mapping[str, RealStore] = field(default_factory=dict)
    acls: list[SourceFile] = field(default_factory=list)


def _require_empty(path: Path, deployment: Deployment) -> None:
    for store in deployment.stores.values():
        folders = [store.files.commitlog, store.files.queues]
        folders += [store.files.folder] * any(folders)
        folders += [table.parent for table in store.files.tables.values() if table.parent.name == "config"]
        if inside := next((f for f in folders if f and path.resolve().is_relative_to(f.resolve())), None):
            raise Problem(t("importing.inside_original", path=str(path), original=str(inside)))
    entries = [entry for entry in path.iterdir() if not entry.name.startswith(".")] if path.is_dir() else []
    if any(entry.name != "conf" or not entry.is_dir() or any(entry.iterdir()) for entry in entries):
        raise Problem(t("importing.not_empty", path=str(path)))


async def build_home(path: Path, deployment: Deployment, progress: Progress) -> dict[str, list[str]]:
    """Returns what was changed or left out, by broker; what concerns none is under the empty name."""
    _require_empty(path, deployment)
    home, existed = Home(path), path.exists()
    try:
        home.acquire()
    except HomeError as error:
        raise home_problem(error) from None
    try:
        changes = await _fill(home.incoming, _leaving_name_for_controller(deployment), progress)
        home.replace_with_incoming()
    except BaseException:
        shutil.rmtree(home.incoming, ignore_errors=True)
        home.release()
        with suppress(OSError):
            (home.path / ".lock").unlink(missing_ok=True)
            for folder in [home.conf] + [home.path] * (not existed):
                folder.rmdir()
        raise
    home.release()
    return changes


def _leaving_name_for_controller(deployment: Deployment) -> Deployment:
    """A home's controller has a fixed name. A broker that has it too gets another, and keeps its brokerName."""
    snapshot = deployment.snapshot
    names = [broker.name for broker in snapshot.brokers]
    old = next((name for name in names if name.lower() == CONTROLLER), None)
    if old is None or not _controlled(snapshot):
        return deployment

    def renamed(name: str) -> str:
        return node_name(old, names) if name == old else name

    return Deployment(
        replace(snapshot, brokers=tuple(replace(broker, name=renamed(broker.name)) for broker in snapshot.brokers)),
        [replace(finding, about=tuple(map(renamed, finding.about))) for finding in deployment.findings],
        {renamed(name): store for name, store in deployment.stores.items()},
        deployment.acls,
    )


def _controlled(snapshot: Snapshot) -> list[BrokerView]:
    return [broker for broker in snapshot.brokers if broker.conf.is_on("enableControllerMode")]


async def _fill(folder: Path, deployment: Deployment, progress: Progress) -> dict[str, list[str]]:
    snapshot, stores = deployment.snapshot, deployment.stores
    remapping = Remapping(snapshot, deployment.findings)
    _copy(folder, stores, progress)
    changes: dict[str, list[str]] = {}
    dates, backlog = [], Backlog(snapshot) if snapshot.source == "cluster" else None
    for broker in snapshot.brokers:
        name, store = broker.name, stores.get(broker.name)
        conf, root = ImportedConf(broker, store, remapping), folder / "store" / name
        if backlog:
            conf.fit_queue_files(backlog.highest_start)
        write_atomically(folder / "conf" / f"{name}.conf", conf.document.data or b"\n")
        changes[name] = notes = conf.changes
        values = with_defaults(conf.document.values, name, remapping.brokers[name].ip)
        if backlog:
            write_tables(broker, root, snapshot.now)
            if count := backlog.write(broker, root, typed(values), progress):
                await make_ready(root, typed(values), progress)
                notes.append(t("importing.placeholders", count=count))
        elif store and store.segment_size:
            last, said = await make_ready(root, typed(values), progress)
            dates.append(last)
            notes += said
        elif store and OFFSETS in store.contents and broker.offsets:
            notes.append(t("importing.no_messages"))
        notes += [t("importing.from_backup", file=table.file) for table in broker.tables.values() if table.problem]
    plan = Plan(clock=snapshot.now, utc_offset_minutes=snapshot.zone // 60_000)
    if len(versions := {broker.conf.profile.version for broker in snapshot.brokers}) == 1:
        plan.rocketmq = versions.pop()
    plan.name_servers, plan.brokers = remapping.name_servers, remapping.brokers
    changes[""] = [*_acl(folder, deployment), *_proxy(folder, snapshot, plan), *_consumers(snapshot, plan)]
    if controlled := _controlled(snapshot):
        changes[""] += add_controller(folder, controlled, plan, snapshot.controllers)
    if backlog and backlog.left_out:
        changes[""].append(t("importing.backlog_cut", count=backlog.left_out, most=MOST, longest=backlog.longest))
    if 0 < max(dates, default=0) < LAST_DATE:
        plan.clock = max(dates)
        changes[""].append(t("importing.clock", date=date(plan.clock, snapshot.zone)))
    write_atomically(folder / PLAN, plan_bytes(plan), sync=True)
    return changes


def _copy(folder: Path, stores: Mapping[str, RealStore], progress: Progress) -> None:
    copies = [
        (source, folder / "store" / name / place)
        for name, store in stores.items()
        for source, place in files_to_copy(store)
    ]
    total, done = sum(end - start for source, _ in copies for start, end in extents(source)), 0

    def advance(count: int) -> None:
        nonlocal done
        done += count
        progress("copy", done, total)

    for source, target in copies:
        copy_sparse(source, target, advance)


def _acl(folder: Path, deployment: Deployment) -> Iterator[str]:
    snapshot = deployment.snapshot
    acls = sorted(deployment.acls, key=lambda acl: acl.path.name != ACL_FILE)
    if acls:
        target = folder / "conf" / ACL_FILE
        target.touch(0o600)
        target.write_bytes(acls[0].data)
        yield t("importing.acl", path=str(acls[0].path))
        yield from (t("importing.other_acl", path=str(acl.path)) for acl in acls[1:] if acl.data != acls[0].data)
    elif snapshot.source == "files" and any(
        broker.conf.is_on("aclEnable") and "aclEnable" not in broker.conf.profile.unread for broker in snapshot.brokers
    ):
        yield t("importing.no_acl")


def _proxy(folder: Path, snapshot: Snapshot, plan: Plan) -> Iterator[str]:
    """The proxies of a home share one file, so the first stands for all."""
    used = [proxy for proxy in snapshot.deployed_proxies if proxy.is_used]
    if not used:
        return
    file = used[0].file
    document = file.document if file else ProxyDocument()
    if "namesrvAddr" in document.values:
        document = document.with_value("namesrvAddr", "")
    if used[0].mode != "cluster":  # in local mode the cluster's name does not count; here it does
        document = document.with_value("rocketMQClusterName", snapshot.brokers[0].cluster)
    write_atomically(folder / "conf" / PROXY_FILE, document.data)
    plan.proxies[name := node_name("proxy", [*plan.name_servers, *plan.brokers])] = ProxyPlan()
    yield t("importing.proxy", name=name, path=file.name) if file else t("importing.proxy_unseen", name=name)
    if len(used) > 1:
        yield t("importing.other_proxies", count=len(used) - 1)


def _consumers(snapshot: Snapshot, plan: Plan) -> Iterator[str]:
    """A stand-in for each member that is online. Those that share a client id there share one here."""
    instances: dict[tuple[str, str], str] = {}
    usable = [c for c in snapshot.consumers if c.subscriptions and all(map(is_legal_name, [c.group, *c.subscriptions]))]
    usable.sort(key=lambda consumer: group_lag(snapshot, consumer.group).state is GroupState.OK)
    for consumer in usable[:MOST_CONSUMERS]:
        taken = [*plan.name_servers, *plan.brokers, *plan.proxies, CONTROLLER, *plan.consumers]
        name = node_name(consumer.name.replace(".", "-"), taken)
        instance = instances.setdefault((consumer.group, consumer.client_id), name)
        expression = next(iter(consumer.subscriptions.values()))
        is_sql = re.search(r"[=<>']| (?i:is|in|between) ", expression) is not None
        settings = ConsumerSettings(
            instance_name=instance if instance != name else "",
            message_model="BROADCASTING" if consumer.broadcasting else "CLUSTERING",
        )
        spec = ConsumerSpec(
            group=consumer.group,
            topics=tuple(consumer.subscriptions),
            settings=settings,
            tags="*" if is_sql else expression,
            sql=expression if is_sql else "",
        )
        plan.consumers[name] = ConsumerPlan(spec := behaving_like(consumer, spec, snapshot))
        if options := options_of(spec):
            yield t("importing.stand_in", name=name, client=consumer.client_id, options=options)
        if len(set(consumer.subscriptions.values())) > 1:
            yield t("importing.one_filter", name=name, expression=expression)
    if snapshot.source == "cluster":
        yield t("importing.topology", count=len(plan.consumers), online=len(snapshot.consumers))

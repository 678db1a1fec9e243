"""The confs of brokers under a controller: whether they agree, and what they can lose."""

import itertools
from collections import Counter
from collections.abc import Iterator
from typing import Any

from engine.snapshot.replicas import is_controlled
from engine.snapshot.views import LIKELY_SHARED, BrokerView, Snapshot
from playground.doctor.fixes import controller as fixes
from playground.doctor.model import Finding, Fix, Severity, finding
from playground.doctor.rules import rule
from playground.doctor.rules.neighbours import has_temporary_store, is_loopback, name_servers_of, plain_path
from playground.text.words import listed

_OWN_FILES = ("storePathEpochFile", "storePathBrokerIdentity")


def _addresses(snapshot: Snapshot, name: str, replicas: list[BrokerView]) -> Iterator[Finding]:
    """A playground knows where its controller is, and `controller_cut_off` says so."""
    sound = []
    for broker in replicas:
        own, about = fixes.addresses_of(broker), (broker.name, name)
        if not own or own & name_servers_of(broker):
            variant = "name_server" if own else "unset"
            yield finding("controller_address", "error", about, snapshot, broker, variant=variant, node=broker.name)
        elif not broker.conf.is_on("fetchControllerAddrByDnsLookup"):
            sound.append(broker)
    counts = Counter(map(fixes.addresses_of, sound))
    model = max(sound, key=lambda b: (counts[fixes.addresses_of(b)], len(fixes.addresses_of(b))), default=None)
    for broker in sound if model else ():
        ours, theirs = fixes.addresses_of(broker), fixes.addresses_of(model or broker)
        # One host's 127.0.0.1 may be another's 192.0.2.1.
        if model and ours != theirs and len({any(map(is_loopback, named)) for named in (ours, theirs)}) == 1:
            words: dict[str, Any] = {"node": broker.name, "other": model.name}
            words |= {"ours": ";".join(sorted(ours)), "theirs": ";".join(sorted(theirs))}
            severity: Severity = "warning" if ours & theirs else "error"
            variant, about = "some" if ours & theirs else "all", (broker.name, name)
            yield finding("controllers_differ", severity, about, snapshot, broker, variant=variant, **words)


@rule
def replicas_that_disagree(snapshot: Snapshot) -> Iterator[Finding]:
    for name, replicas in fixes.controlled_groups(snapshot).items():
        if snapshot.source != "playground":
            yield from _addresses(snapshot, name, replicas)
        for broker in snapshot.brokers:
            if broker.broker_name == name and broker.is_up and not ("conf" in broker.unknown or is_controlled(broker)):
                words: dict[str, Any] = {"node": broker.name, "other": replicas[0].name, "name": name}
                yield finding(
                    "controllers_differ", "error", (broker.name, name), snapshot, broker, variant="plain", **words
                )


def _path(broker: BrokerView, key: str) -> str:
    """Only one that the conf names. By default each is in storePathRootDir, which `shared_store` looks at."""
    path = broker.conf.in_force.get(key, "") if broker.conf.line_of(key) else ""
    return path and plain_path(path)


@rule
def files_of_two_brokers(snapshot: Snapshot) -> Iterator[Finding]:
    brokers = [b for b in snapshot.brokers if snapshot.source == "files" and is_controlled(b) and not b.contained]
    for (other, broker), key in itertools.product(itertools.combinations(brokers, 2), _OWN_FILES):
        if (
            broker.machine
            and broker.machine == other.machine
            and (path := _path(broker, key)) == _path(other, key) != ""
        ):
            severity: Severity = "warning" if broker.machine == LIKELY_SHARED else "error"
            words: dict[str, Any] = {"node": broker.name, "other": other.name, "key": key, "path": path}
            yield finding(
                "shared_replica_file", severity, (broker.name, other.name, key), snapshot, broker, variant=key, **words
            )


def _number(broker: BrokerView, key: str) -> int:
    text = broker.conf.in_force.get(key, "")
    return int(text) if text.isdecimal() else 1


def _risks(
    snapshot: Snapshot, replicas: list[BrokerView]
) -> Iterator[tuple[str, Severity, list[BrokerView], Fix | None]]:
    lax = [broker for broker in replicas if not broker.conf.is_on("allAckInSyncStateSet")]
    if alone := [broker for broker in lax if _number(broker, "inSyncReplicas") < 2]:
        yield "async", "warning", alone, fixes.wait_for_all(replicas)
    elif some := [broker for broker in lax if _number(broker, "inSyncReplicas") < len(replicas)]:
        yield "some", "info", some, fixes.wait_for_all(replicas)
    if snapshot.source == "playground":
        return
    if not lax and (single := [broker for broker in replicas if _number(broker, "minInSyncReplicas") < 2]):
        yield "single", "info", single, None
    if temporary := list(filter(has_temporary_store, replicas)):
        yield "temporary", "warning", temporary, None


@rule
def acknowledged_at_risk(snapshot: Snapshot) -> Iterator[Finding]:
    for name, replicas in fixes.controlled_groups(snapshot).items():
        for variant, severity, brokers, offer in _risks(snapshot, replicas):
            words: dict[str, Any] = {"name": name, "nodes": listed([broker.name for broker in brokers])}
            yield finding(
                "controller_can_lose",
                severity,
                (name, variant),
                snapshot,
                brokers[0],
                [offer],
                variant=variant,
                **words,
            )
    for controller in snapshot.controllers:
        if controller.conf.enable_elect_unclean_master:
            about = (controller.name, *fixes.controlled_groups(snapshot))
            at = fixes.in_file(controller, "enableElectUncleanMaster=true", "enableElectUncleanMaster")
            yield finding(
                "controller_can_lose",
                "warning",
                about,
                snapshot,
                None,
                [fixes.elect_cleanly()],
                variant="unclean",
                at=at,
            )

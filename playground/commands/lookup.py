"""Finding the node that a command names, or saying why not."""

from typing import Any

from engine.cluster.cluster import Cluster
from engine.cluster.host import Host
from engine.cluster.roster import Roster
from engine.cluster.snapshot import Snapshot
from engine.protocol.codes import ClientError
from engine.protocol.errors import MqError
from playground.commands import kinds
from playground.problems import Problem, unknown
from playground.words import t


def host_named(cluster: Cluster, name: str) -> Host:
    if name not in cluster.hosts:
        raise unknown("errors.no_such.broker", name, cluster.hosts)
    return cluster.hosts[name]


def require_member(roster: Roster[Any, Any], name: str) -> None:
    if name not in roster.plans:
        raise unknown(f"errors.no_such.{roster.kind}", name, roster.plans)


def require_free(cluster: Cluster, name: str) -> None:
    # Conf files are named after brokers, and some file systems do not tell cases apart.
    if name.lower() in map(str.lower, cluster.names()):
        raise Problem(t("errors.name_taken", name=name))


def require_started(host: Host) -> None:
    if host.failure is not None:
        raise MqError(ClientError.UNSPECIFIED, t("errors.did_not_start", name=host.name, message=host.failure.message))


def address_of(cluster: Cluster, broker: str) -> str:
    """mqadmin wants an address. Here a name will do."""
    return broker if ":" in broker else host_named(cluster, broker).conf().address


def require_group(snapshot: Snapshot, group: str) -> None:
    if group not in (known := list(kinds.GROUP.options(snapshot))):
        raise unknown("errors.no_such.group", group, known)

"""Finding the node that a command names, or saying why not."""

from typing import Any

from engine.cluster.cluster import Cluster
from engine.cluster.host import Host
from engine.cluster.registry import NodeRegistry
from engine.protocol.codes import ClientError
from engine.protocol.errors import MqError
from engine.snapshot.views import Snapshot
from playground.language import kinds
from playground.text.problems import Problem, unknown
from playground.text.words import t


def host_named(cluster: Cluster, name: str) -> Host:
    if name not in cluster.hosts:
        raise unknown("errors.no_such.broker", name, cluster.hosts)
    return cluster.hosts[name]


def require_member(registry: NodeRegistry[Any, Any], name: str) -> None:
    if name not in registry.plans:
        raise unknown(f"errors.no_such.{registry.kind}", name, registry.plans)


def require_free(cluster: Cluster, name: str) -> None:
    # Conf files are named after brokers, and some file systems do not tell cases apart.
    if name.lower() in map(str.lower, cluster.names()):
        raise Problem(t("errors.name_taken", name=name))


def require_started(host: Host) -> None:
    if host.failure is not None:
        raise MqError(ClientError.UNSPECIFIED, t("errors.did_not_start", name=host.name, message=host.failure.message))


def require_controller_started(cluster: Cluster) -> None:
    if failure := cluster.controllers.failure:
        raise MqError(ClientError.UNSPECIFIED, t("errors.did_not_start", name=failure.node, message=failure.message))


def require_group(snapshot: Snapshot, group: str) -> None:
    if group not in (known := list(kinds.GROUP.options(snapshot))):
        raise unknown("errors.no_such.group", group, known)

"""What a compose file changes in a broker's view: its defaults, its name servers, and which lines are misread."""

from msgspec.structs import replace

from engine.conf.keys import VERSION_KEY
from engine.conf.lint import Misread, lint
from engine.conf.versions import profile_of
from engine.inspect.files.variables import is_known
from engine.protocol.codes import Version
from engine.snapshot.containers import ConfSource, ContainedBroker, Container
from engine.snapshot.views import BrokerView, Snapshot

UNKNOWN_NAME_SERVER = "NAMESRV_HOST:9876"
WITH_KNOWN_CONF = (ConfSource.READ, ConfSource.STOCK, ConfSource.NONE)


def version_of(container: Container) -> dict[str, str]:
    return {VERSION_KEY: Version.V5_3.value} if container.is_version_5 else {}


def _has_old_acl(container: Container) -> bool:
    """An earlier 5.x is judged by the keys of 5.3.3, but is not known to have lost aclEnable."""
    return container.version is not None and (5,) <= container.version < (5, 3, 3)


def container_settings(
    broker: ContainedBroker, conf: dict[str, str], containers: list[Container], *, has_store: bool
) -> dict[str, str]:
    """Those that take the place of the conf's, or of what a bare machine would give."""
    container = broker.container
    values = {"storePathRootDir": broker.store_root} | version_of(container)
    conf = {key: profile_of(values).trimmed(key, value) for key, value in conf.items()}
    if _has_old_acl(container) and conf.get("aclEnable", "").lower() == "true":
        values["aclEnable"] = "true"
    if "brokerName" not in conf and (broker.conf_source in WITH_KNOWN_CONF or not has_store):
        values["brokerName"] = (
            container.hostname if container.hostname and is_known(container.hostname) else container.name
        )
    if given := broker.name_servers or conf.get("namesrvAddr"):
        servers = {name: one.name for one in containers if one.is_name_server for name in one.names}
        parts = (at.rpartition(":") for at in given.split(";"))
        by_service = ";".join(servers.get(host.lower(), host) + colon + port for host, colon, port in parts)
        values["namesrvAddr"] = by_service if is_known(given) or not broker.name_servers else UNKNOWN_NAME_SERVER
    return values


def in_container(view: BrokerView, broker: ContainedBroker) -> BrokerView:
    container, conf = broker.container, view.conf
    conf = replace(conf, misreads=tuple(misread for misread in conf.misreads if _counts(misread, broker)))
    if broker.conf_source is not ConfSource.READ:
        conf = replace(conf, file=None)
    if broker.conf_source not in WITH_KNOWN_CONF:
        view, conf = replace(view, unknown=view.unknown | {"conf"}), replace(conf, document=None)
    mode = container.network_mode
    shared = mode if mode == "host" or mode.startswith(("service:", "container:")) else f"service:{container.name}"
    return replace(view, conf=conf, contained=broker, machine=f"{container.project} {shared}")


def spare_conf(snapshot: Snapshot, container: Container) -> Snapshot:
    """A conf that no broker reads, with the lines that the project's image would misread."""
    profile, brokers = profile_of(version_of(container)), []
    for broker in snapshot.brokers:
        misreads = lint(broker.conf.document, profile) if broker.conf.document else []
        kept = tuple(misread for misread in misreads if _counts_in(container, misread.cause))
        brokers.append(replace(broker, conf=replace(broker.conf, misreads=kept)))
    return replace(snapshot, brokers=tuple(brokers))


def _counts(misread: Misread, broker: ContainedBroker) -> bool:
    if misread.key == "namesrvAddr" and broker.name_servers_from == "command":
        return False
    return _counts_in(broker.container, misread.cause)


def _counts_in(container: Container, cause: str) -> bool:
    """Whether such a line is misread by the image's version too."""
    if container.is_version_5:
        return cause not in ("v5", "ha_port", "inert", *["old_acl"] * _has_old_acl(container))
    return cause != "renamed" or (container.version or (5,)) >= (4, 5, 2)

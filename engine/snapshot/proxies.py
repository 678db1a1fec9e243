"""The proxies at one moment, and the file that they share."""

from collections.abc import Mapping

from msgspec import Struct, field

from engine.conf.proxy import FILE_NAME, ProxyConf, ProxyDocument, ProxyMisread
from engine.events.nodes import StartFailed
from engine.protocol.bodies import Route
from engine.runtime.process import NodeState
from engine.snapshot.containers import Container, Mount

FILE = f"conf/{FILE_NAME}"


class ProxyView(Struct, frozen=True):
    name: str
    address: str
    state: NodeState
    conf: ProxyConf  # in force; the file's while it is not running
    failure: StartFailed | None = None
    clients: tuple[str, ...] = ()
    routes: Mapping[str, Route | None] = field(default_factory=dict)  # cached; None is "there is none"
    types: Mapping[str, str] = field(default_factory=dict)  # cached, by topic
    sent: int = 0
    delivered: int = 0
    refused: int = 0


class ProxyFileView(Struct, frozen=True):
    document: ProxyDocument  # the last good one
    problem: str = ""
    misreads: tuple[ProxyMisread, ...] = ()
    name: str = FILE


class DeployedProxy(Struct, frozen=True):
    """A real one, known by its rmq-proxy.json or its compose service."""

    file: ProxyFileView | None = None  # None where it cannot be seen or read
    is_stock: bool = False  # the file is as RocketMQ ships it
    container: Container | None = None  # this and the rest are of a service
    path: str = ""  # of its file, inside the container
    unread: Mount | None = None  # such a file, mounted where it does not look
    mode_option: str = ""  # -pm, which beats the file
    name_servers: str = ""
    name_servers_from: str = ""  # the service's key: command or environment

    @property
    def mode(self) -> str:
        return (self.mode_option or (self.file.document.conf.proxy_mode if self.file else "")).lower()

    @property
    def is_used(self) -> bool:
        """Whether anything shows that this proxy is run."""
        return self.container is not None or not self.is_stock

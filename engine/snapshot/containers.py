"""The services of a compose project, as its files describe them."""

import re
from collections.abc import Mapping
from enum import StrEnum, auto
from typing import NamedTuple

from msgspec import Struct, field


class FileLine(NamedTuple):
    file: str
    line: int | None = None


class Mount(NamedTuple):
    source: str  # a path on the host, absolute or with a variable in it; empty for a volume or inline content
    target: str
    place: FileLine
    content: str | None = None  # of a config that is written in the compose file, from the line in `place`


class PublishedPort(NamedTuple):
    host_ip: str  # empty for every address of the host
    host: int | None  # None: Docker chooses one
    container: int
    place: FileLine


class Container(Struct, frozen=True):
    name: str
    project: str  # its first file
    places: Mapping[str, FileLine]  # of each key; the service's own is under ""
    image: str = ""
    is_built: bool = False
    build_version: str = ""  # the build argument that names RocketMQ's
    command: tuple[str, ...] = ()  # the entrypoint's words and the command's
    environment: Mapping[str, str] = field(default_factory=dict)
    mounts: tuple[Mount, ...] = ()
    ports: tuple[PublishedPort, ...] = ()
    has_unknown_ports: bool = False
    hostname: str = ""
    names: frozenset[str] = frozenset()  # by which containers on its networks reach it, in lower case
    extra_hosts: frozenset[str] = frozenset()  # other names that it can resolve
    networks: frozenset[str] = frozenset()
    network_mode: str = ""
    is_on_outside_network: bool = False  # containers of other projects may be there
    user: str = ""
    working_dir: str = ""
    profiles: frozenset[str] = frozenset()

    def place(self, key: str) -> FileLine:
        return self.places.get(key) or self.places[""]

    @property
    def label(self) -> str:
        """Of its image."""
        return f"rocketmq:{self.build_version}" if self.build_version else self.image or "Dockerfile"

    @property
    def version(self) -> tuple[int, ...] | None:
        """RocketMQ's, if the image's tag has it."""
        tag = re.search(r"rocketmq[^:/]*:\D*([3-9])\.(\d{1,3})(?:\.(\d{1,3}))?", self.label, re.IGNORECASE)
        return tuple(int(part) for part in tag.groups() if part) if tag else None

    @property
    def is_official(self) -> bool:
        return not self.is_built and re.search(r"(^|/)apache/rocketmq(:|@|$)", self.image) is not None

    @property
    def is_version_5(self) -> bool:
        is_latest = self.is_official and self.image.endswith(("rocketmq", ":latest"))
        return is_latest or (self.version or (0,)) >= (5,)

    def runs(self, program: str) -> bool:
        return any(re.search(rf"\b{re.escape(program)}\b", word) for word in self.command)

    @property
    def is_name_server(self) -> bool:
        by_image = not self.command and re.search(r"rocketmq.*(namesrv|server)", self.image) is not None
        return by_image or self.runs("mqnamesrv") or "nameserver" in (*self.command[:1], self.role)

    @property
    def role(self) -> str:
        """The official image's entrypoint starts what this names."""
        return self.environment.get("NODE_ROLE", "")

    def runs_beside(self, other: "Container") -> bool:
        """Services of different profiles may be alternatives."""
        together = not (self.profiles and other.profiles) or bool(self.profiles & other.profiles)
        return self.project == other.project and together


class ConfSource(StrEnum):
    """What a broker in a container gets from -c."""

    READ = auto()
    STOCK = auto()  # the image's own conf/broker.conf
    NONE = auto()  # there is no -c
    NOT_IN_IMAGE = auto()
    FOLDER = auto()  # the mount's source is one
    ABSENT = auto()  # the mount's source is not among the files
    OUTSIDE = auto()  # the mount's source lies where mqplay was not asked to look
    WRITTEN = auto()  # by the command, at start
    UNSEEN = auto()  # it is in an image or a volume, or cannot be read


class ContainedBroker(Struct, frozen=True):
    container: Container
    conf_source: ConfSource
    conf_option: str = ""  # what follows -c
    conf_mount: Mount | None = None
    unread: tuple[tuple[str, Mount], ...] = ()  # confs that are mounted and not passed: the file, and where it lies
    name_servers: str = ""
    name_servers_from: str = ""  # the service's key: command or environment
    is_command_known: bool = True
    stray: tuple[str, ...] = ()  # words after mqbroker that are no options
    store_root: str = ""  # inside the container
    store_mount: Mount | None = None

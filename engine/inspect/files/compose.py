"""A compose file's services, with its override file, what it includes, and what they extend."""

import os
import re
import shlex
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from engine.conf.acl import load_yaml, yaml_text
from engine.conf.document import MAX_BYTES
from engine.inspect.files.variables import interpolate, is_known, read_env
from engine.protocol.errors import Malformed
from engine.snapshot.containers import Container, FileLine, Mount, PublishedPort

MAX_SERVICES, MAX_FILES, MAX_ITEMS, MAX_PORTS = 500, 50, 1000, 5000
Read = Callable[[Path], bytes | None]  # None: it is not there, or not to be looked at
_RANGE = r"(\d{1,5})(?:-(\d{1,5}))?"
_PORT = re.compile(rf"(?:(?:(\[[^]]*\]|[^:]*\.[^:]*):)?(?:{_RANGE})?:)?{_RANGE}(?:/tcp)?", re.ASCII)


class BadCompose(Malformed):
    def __init__(self, path: Path, problem: str) -> None:
        super().__init__(problem)
        self.path = path


def is_compose(path: Path, data: bytes) -> bool:
    text = data.replace(b"\0", b"").removeprefix(b"\xef\xbb\xbf").lstrip(b"\xff\xfe")
    by_content = re.search(rb"""(?:^|[\r\n{,])[ \t]*["']?services["']?[ \t]*(:|\xef\xbc\x9a)""", text) and re.search(
        rb"\b(image|build|extends)\W*:", text
    )
    return bool(by_content) or (
        bool(re.search(r"(?i)compose.*\.ya?ml$", path.name)) and not re.search(rb"(?m)^accounts:", text)
    )


def override_of(path: Path) -> list[Path]:
    """Compose reads it without being asked."""
    is_default = path.stem in ("compose", "docker-compose")
    return [path.with_name(f"{path.stem}.override{suffix}") for suffix in (".yml", ".yaml") if is_default]


def read_project(path: Path, data: bytes, read: Read) -> tuple[list[Container], list[Path]]:
    """Also returns the files that it is made of. Raises BadCompose."""
    reader = _ProjectReader(str(path), read)
    reader.add(path, data)
    for override in override_of(path):
        if (more := read(override)) is not None:
            reader.add(override, more)
    return list(reader.services.values()), reader.files


def _mapping(value: Any) -> Mapping[Any, Any]:
    return value if isinstance(value, Mapping) else {}


def _line(node: Any, key: Any) -> int | None:
    """A key that was merged in from an anchor has its line there."""
    for holder in (
        node,
        *(merged[1] if isinstance(merged, tuple) else merged for merged in getattr(node, "merge", ())),
    ):
        if position := (getattr(getattr(holder, "lc", None), "data", None) or {}).get(key):
            return int(position[0]) + 1
    return None


class _ComposeFile:
    def __init__(self, path: Path, data: bytes, read: Read, variables: Mapping[str, str]) -> None:
        self.path, self.folder, self.read = path, path.parent, read
        if not data.strip():
            raise BadCompose(path, "empty")
        try:
            self.root = _mapping(load_yaml(data))
        except Malformed as error:
            raise BadCompose(path, "not_compose" if "top level" in str(error) else str(error)) from None
        self.variables = {"PWD": str(self.folder.absolute())}
        self.variables |= self.env_file(".env") | dict(variables)
        services = self.root.get("services") or {}
        if not self.root.keys() & {"services", "include", "networks", "volumes"}:  # the first format had only services
            services = (
                self.root if any(_mapping(one).keys() & {"image", "build"} for one in self.root.values()) else None
            )
        if not isinstance(services, Mapping):
            raise BadCompose(path, "not_compose")
        if len(services) > MAX_SERVICES:
            raise BadCompose(path, f"over {MAX_SERVICES} services")
        self.services: Mapping[Any, Any] = services

    def env_file(self, name: str) -> dict[str, str]:
        data = self.read(self.folder / name) if is_known(name) else None
        try:
            return read_env(yaml_text(data[:MAX_BYTES]), self.variables) if data else {}
        except UnicodeError:
            return {}

    def text(self, value: Any) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        scalar = getattr(value, "value", value)  # of one with a tag, such as !override
        text = interpolate(str(scalar), self.variables) if isinstance(scalar, str | int | float) else ""
        return re.sub("[\0\ud800-\udfff]", "\ufffd", text)  # an escape can give what no path may hold

    def items(self, service: Mapping[Any, Any], key: str) -> Iterator[tuple[Any, FileLine]]:
        """Of a list, or of a mapping's keys. A single value is a list of one."""
        value, own = service.get(key), _line(service, key)
        many = value if isinstance(value, list | Mapping) else [] if value is None else [value]
        if len(many) > MAX_ITEMS:
            raise BadCompose(self.path, f"line {own}: over {MAX_ITEMS} entries in {key}")
        for at, item in enumerate(many):
            yield item, FileLine(str(self.path), _line(many, item if isinstance(many, Mapping) else at) or own)

    def texts(self, service: Mapping[Any, Any], key: str) -> list[str]:
        return [self.text(item) for item, _ in self.items(service, key)]

    def words(self, service: Mapping[Any, Any], key: str) -> tuple[str, ...]:
        if isinstance(service.get(key), list):
            return tuple(self.texts(service, key))
        try:
            return tuple(shlex.split(self.text(service.get(key))))
        except ValueError:
            raise BadCompose(self.path, f"line {_line(service, key)}: a quote in {key} is never closed") from None

    def environment(self, service: Mapping[Any, Any]) -> dict[str, str]:
        values: dict[str, str] = {}
        for item, _ in self.items(service, "env_file"):
            values |= self.env_file(self.text(_mapping(item).get("path", item)))
        given = _mapping(service.get("environment"))
        for item, _ in self.items(service, "environment"):
            name, equals, value = self.text(item).partition("=")
            if given and given[item] is not None:
                values[name] = self.text(given[item])
            else:
                values[name] = value if equals else self.variables.get(name, f"${name}")
        return values

    def _source(self, text: str) -> str:
        """A name with no dot or slash in front is a volume."""
        text = text.replace("\\", "/")
        if text.startswith("."):
            return os.path.normpath(self.folder / text)
        return text if "/" in text or not is_known(text) else ""

    def mounts(self, service: Mapping[Any, Any]) -> Iterator[Mount]:
        for item, place in self.items(service, "volumes"):
            if isinstance(item, Mapping):
                source, target = self.text(item.get("source")), self.text(item.get("target"))
                source = f"./{source}" if item.get("type") == "bind" and re.match(r"\w+(?![\w:])", source) else source
            else:
                parts = re.split(r"(?<!^[A-Za-z]):", self.text(item).strip())
                source, target = parts[:2] if len(parts) > 1 else ("", parts[0])
            yield Mount(self._source(source), target.rstrip("/"), place)
        for kind, folder in (("configs", ""), ("secrets", "/run/secrets")):
            for item, place in self.items(service, kind):
                name = self.text(_mapping(item).get("source", item))
                target = self.text(_mapping(item).get("target")) or name
                target = target if target.startswith("/") else f"{folder}/{target}"
                defined = _mapping(_mapping(self.root.get(kind)).get(name))
                if "content" in defined:
                    first = (_line(defined, "content") or 0) + 1
                    yield Mount("", target, FileLine(str(self.path), first), self.text(defined["content"]))
                else:
                    file = self.text(defined.get("file"))
                    yield Mount(self._source(f"./{file}" if re.match(r"\w+(?![\w:])", file) else file), target, place)

    def ports(self, service: Mapping[Any, Any]) -> Iterator[PublishedPort | None]:
        """None for one that cannot be worked out."""
        room = MAX_PORTS
        for item, place in self.items(service, "ports"):
            text = self.text(item).strip()
            if isinstance(item, Mapping):
                ip, host, target, kind = (
                    self.text(item.get(k)) for k in ("host_ip", "published", "target", "protocol")
                )
                text = f"{f'[{ip}]:' if ip else ''}{host}:{target}/{kind or 'tcp'}"
            if not (found := _PORT.fullmatch(text)):
                yield from [None] * (not text.endswith("/udp"))
                continue
            ip, host, host_end, first, last = found.groups()
            ip = "" if (ip := (ip or "").strip("[]")) in ("0.0.0.0", "::") else ip
            inside = range(int(first), int(last or first) + 1)
            if (room := room - len(inside)) < 0:
                yield None
                continue
            is_chosen = not host or (host_end and not last)
            for step, port in enumerate(inside):
                yield PublishedPort(ip, None if is_chosen else int(host) + step, port, place)


class _ProjectReader:
    def __init__(self, project: str, read: Read) -> None:
        self.project, self.read = project, read
        self.services: dict[str, Container] = {}
        self.files: list[Path] = []
        self._entrypoints: dict[tuple[str, str], tuple[str, ...]] = {}
        self._opened: dict[str, _ComposeFile] = {}

    def _open(self, path: Path, data: bytes, variables: Mapping[str, str]) -> _ComposeFile:
        if (key := os.path.realpath(path)) not in self._opened:
            if len(self.files) >= MAX_FILES:
                raise BadCompose(self.files[0], f"made of over {MAX_FILES} files")
            self.files.append(path)
            self._opened[key] = _ComposeFile(path, data, self.read, variables)
        return self._opened[key]

    def _named(self, file: _ComposeFile, name: str) -> tuple[Path, bytes | None]:
        path = Path(os.path.normpath(file.folder / name))
        return path, self.read(path) if is_known(name) else None

    def add(self, path: Path, data: bytes, variables: Mapping[str, str] | None = None) -> None:
        file = self._open(path, data, variables or {})
        for item, _ in file.items(file.root, "include"):
            for name in file.texts(item, "path") if isinstance(item, Mapping) else [file.text(item)]:
                other, more = self._named(file, name)
                if more is not None and os.path.realpath(other) not in self._opened:
                    self.add(other, more, {k: v for k, v in file.variables.items() if k != "PWD"})
        for key in file.services:
            if not (name := file.text(key)).startswith("x-") and isinstance(file.services[key], Mapping):
                place = FileLine(str(path), _line(file.services, key))
                known = self.services.get(name) or Container(name, self.project, {"": place}, names=frozenset([name]))
                self.services[name] = self._with(known, file, file.services[key], 0)
        if len(self.services) > MAX_SERVICES:
            raise BadCompose(path, f"over {MAX_SERVICES} services")

    def _with(self, known: Container, file: _ComposeFile, service: Mapping[Any, Any], depth: int) -> Container:
        """Single values replace those before them, and lists add to them."""
        if extends := service.get("extends"):
            if depth > MAX_FILES:
                raise BadCompose(file.path, f"line {_line(service, 'extends')}: extends goes round in a circle")
            path, data = self._named(file, name) if (name := file.text(_mapping(extends).get("file"))) else (None, None)
            other = self._open(path, data, file.variables) if path and data else None if path else file
            if other:
                base = other.services.get(file.text(_mapping(extends).get("service", extends)))
                known = self._with(known, other, _mapping(base), depth + 1)
        for key in ("entrypoint", "command"):
            if key in service:
                self._entrypoints[known.name, key] = file.words(service, key)
        single = {
            key: file.text(service[key]).strip()
            for key in ("image", "hostname", "network_mode", "user", "working_dir")
            if key in service
        }
        replaced = {key for key in service if str(getattr(service[key], "tag", "")) in ("!override", "!reset")}
        ports, mounts = list(file.ports(service)), list(file.mounts(service))
        networks = file.texts(service, "networks")
        settings = [_mapping(one) for one in _mapping(service.get("networks")).values()]
        names = [file.text(service.get(key)) for key in ("container_name", "hostname")]
        names += [name for one in settings for key in ("aliases", "ipv4_address") for name in file.texts(one, key)]
        links = [link.rpartition(":")[2] for key in ("links", "external_links") for link in file.texts(service, key)]
        hosts = [re.split("[:=]", host)[0] for host in file.texts(service, "extra_hosts")]
        defined = [_mapping(_mapping(file.root.get("networks")).get(name)) for name in networks or ["default"]]
        given = _mapping(_mapping(service.get("build")).get("args"))
        arguments = {key: value for key, value in given.items() if re.fullmatch(r"(?i)(\w*mq_?)?version", str(key))}
        kept = (mount for mount in known.mounts if mount.target not in {new.target for new in mounts})
        return replace(
            known,
            places={
                **known.places,
                **{str(key): FileLine(str(file.path), _line(service, key)) for key in service if key},
            },
            build_version=next((file.text(value) for value in arguments.values()), known.build_version),
            is_built=known.is_built or "build" in service,
            command=sum((self._entrypoints.get((known.name, key), ()) for key in ("entrypoint", "command")), ()),
            environment={**known.environment, **file.environment(service)},
            mounts=(*(() if "volumes" in replaced else kept), *mounts),
            ports=(*(() if "ports" in replaced else known.ports), *filter(None, ports)),
            has_unknown_ports=known.has_unknown_ports or None in ports,
            names=frozenset(name.strip().lower() for name in (*known.names, *names) if name),
            extra_hosts=known.extra_hosts | {name.lower() for name in (*links, *hosts)},
            networks=known.networks | {*networks},
            is_on_outside_network=known.is_on_outside_network
            or any(key in network for network in defined for key in ("external", "name"))
            or any(network.get("driver") in ("macvlan", "ipvlan", "overlay") for network in defined),
            profiles=known.profiles | {*file.texts(service, "profiles")},
            **single,
        )

"""Compose projects among the files that were found: each broker with the conf and the store that its container gets.

A path in a compose file is followed only inside that file's own folder, or inside what the person named.
"""

import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from engine.conf.document import ConfDocument
from engine.conf.proxy import FILE_NAME as PROXY_FILE
from engine.conf.proxy import FIRST_CONTENT
from engine.conf.versions import profile_of
from engine.inspect.files import search as searching
from engine.inspect.files.compose import BadCompose, read_project
from engine.inspect.files.containers import version_of
from engine.inspect.files.launch import Launch, launch_of
from engine.inspect.files.search import FoundFiles, ProxyFiles, ServiceFiles, SourceFile, read_source_file
from engine.inspect.files.variables import is_known
from engine.protocol.errors import Malformed
from engine.snapshot.containers import ConfSource, ContainedBroker, Container, Mount
from engine.snapshot.proxies import DeployedProxy

_STOCK = "".join(f"{key}={value}\n" for key, value in searching.STOCK.items()).encode()


def with_projects(found: FoundFiles, named: list[Path]) -> FoundFiles:
    """Moves what belongs to a compose project out of `found`, into its `projects` and `spare`."""
    projects, parts = [], set[str]()
    for file in found.composes:
        project = _Project(file.path, found, named)
        try:
            project.containers, files = read_project(file.path, file.data, project.read)
        except BadCompose as error:
            is_ours = "compose" in file.path.name.lower() and re.search(rb"(?i)rocketmq|mqbroker", file.data)
            if is_ours or _real(file.path) in map(_real, named):
                found.unreadable.append((error.path, str(error)))
            continue
        parts |= {_real(path) for path in files[1:]} if _real(file.path) not in parts else set()
        projects.append(project)
    unreadable = dict.fromkeys(found.unreadable)
    found.unreadable = [item for item in unreadable if item[1] != "not_compose" or _real(item[0]) not in parts]
    projects = [project for project in projects if _real(project.path) not in parts]
    gathered = [project.gather() for project in projects]
    for project, files_of in zip(projects, gathered, strict=True):
        if files_of.services:
            continue
        known = {_real(conf.path) for conf in found.controllers}
        found.controllers += [conf for conf in files_of.controllers if _real(conf.path) not in known]
        found.proxies += files_of.proxies
        if not (files_of.proxies or files_of.controllers) and _real(project.path) in map(_real, named):
            found.skipped.append((project.path, "no_broker"))
    found.projects = _joined([files_of for files_of in gathered if files_of.services])
    _share_out(found, named)
    return found


def _real(path: Path | str) -> str:
    return os.path.realpath(path)


def _is_inside(path: Path | str, folder: Path | str) -> bool:
    return Path(_real(path)).is_relative_to(_real(folder))


def _values(conf: SourceFile | None) -> dict[str, str]:
    try:
        return dict(ConfDocument(conf.data).values) if conf else {}
    except Malformed:
        return {}


class _Project:
    def __init__(self, path: Path, found: FoundFiles, named: list[Path]) -> None:
        self.path, self.found, self.roots = path, found, [path.parent, *named]
        self.containers: list[Container] = []

    def may_read(self, path: Path | str) -> bool:
        return is_known(str(path)) and any(_is_inside(path, root) for root in self.roots)

    def read(self, path: Path) -> bytes | None:
        try:
            return read_source_file(path).data if self.may_read(path) and path.is_file() else None
        except OSError:
            return None

    def gather(self) -> FoundFiles:
        files = FoundFiles(containers=self.containers)
        for container in self.containers:
            if launch := launch_of(container, "proxy"):
                files.proxies.append(self._proxy(container, launch))
            if (file := self._controller_conf(container)) and file not in files.controllers:
                files.controllers.append(file)
            if service := self._service(container):
                files.services.append(service)
                for mount in container.mounts:
                    path = Path(mount.source) / ("" if mount.target.endswith(".yml") else "plain_acl.yml")
                    is_acl = mount.source and "plain_acl.yml" in (path.name, posixpath.basename(mount.target))
                    if is_acl and (data := self.read(path)) is not None and (path, data) not in files.acls:
                        files.acls.append(SourceFile(path, data))
        return files

    def _file_of(self, mount: Mount) -> SourceFile | None:
        """A path on the host that is not here is matched by its end, if no other mount ends so: this may be a copy."""
        if mount.content is not None:
            padding = "\n" * ((mount.place.line or 1) - 1)  # so that its lines keep their numbers
            return SourceFile(Path(mount.place.file), (padding + mount.content).encode(errors="replace"))
        if not mount.source:
            return None
        if (data := self.read(Path(mount.source))) is not None:
            return SourceFile(Path(mount.source), data)
        if self.may_read(mount.source):
            return None
        others = {other.source for one in self.containers for other in one.mounts} - {mount.source}
        parts = mount.source.split("/")[-searching.MAX_DEPTH :]
        for tail in ("/".join(parts[at:]) for at in range(len(parts))):
            if any(other.endswith(f"/{tail}") for other in others):
                break
            if found := self._ending_in(tail):
                return found
        return None

    def _ending_in(self, tail: str) -> SourceFile | None:
        if tail[:1] not in "/." and (data := self.read(self.path.parent / tail)) is not None:
            return SourceFile(self.path.parent / tail, data)
        near = [conf for conf in self.found.confs if conf.path.absolute().as_posix().endswith(f"/{tail}")]
        near = [conf for conf in near if _is_inside(conf.path, self.path.parent) or conf.path in self.roots]
        return near[0] if len(near) == 1 else None

    def _mounted_confs(self, container: Container) -> Iterator[tuple[SourceFile | None, Mount]]:
        """One that is not here counts if its name says what it is."""
        for mount in container.mounts:
            if mount.target.endswith((".conf", ".properties")) or mount.source.endswith((".conf", ".properties")):
                file = self._file_of(mount)
                if searching.is_broker_conf(file or SourceFile(Path(mount.target), b""), named=False) or (
                    file and "broker" in posixpath.basename(mount.target)
                ):
                    yield file, mount
            elif mount.source and self.may_read(mount.source) and os.path.isdir(mount.source):  # noqa: PTH112
                for path in sorted(Path(mount.source).glob("broker*"))[: searching.MAX_CONFS]:
                    if path.suffix in (".conf", ".properties") and (data := self.read(path)) is not None:
                        yield SourceFile(path, data), Mount(str(path), f"{mount.target}/{path.name}", mount.place)

    def _service(self, container: Container) -> ServiceFiles | None:
        launch = launch_of(container)
        is_other = container.is_name_server or any(map(container.runs, ("mqproxy", "mqcontroller", "mqadmin")))
        label = f"{container.image} {container.name}".lower()
        if launch is None and (is_other or not re.search(r"rocketmq|rmq|mqbroker", label)):
            return None
        mounted = list(self._mounted_confs(container))
        if launch is None:  # the image or a script of its own starts it
            if not (mounted or "broker" in label) or re.search("dashboard|console|exporter|init", label):
                return None
            file, mount = mounted[0] if len(mounted) == 1 else (None, None)
            broker = ContainedBroker(container, ConfSource.READ if file else ConfSource.UNSEEN, conf_mount=mount)
            return self._completed(replace(broker, is_command_known=False), Launch(), file)
        option = launch.options.get("conf", "")
        source, file, mount = self._conf(container, launch, mounted) if option else (ConfSource.NONE, None, None)
        is_sure = source in (ConfSource.NONE, ConfSource.STOCK, ConfSource.NOT_IN_IMAGE) and not launch.writes_conf
        unread = tuple((str(one.path) if one else at.source, at) for one, at in mounted if is_sure)
        broker = ContainedBroker(container, source, option, mount, unread)
        service = self._completed(replace(broker, stray=tuple(launch.stray)), launch, file)
        service.templates = [one for one, _ in mounted if one and source is ConfSource.WRITTEN]
        service.unread = [one for one, _ in mounted if one and is_sure]
        return service

    def _conf(
        self, container: Container, launch: Launch, mounted: list[tuple[SourceFile | None, Mount]]
    ) -> tuple[ConfSource, SourceFile | None, Mount | None]:
        if launch.writes_conf:
            return ConfSource.WRITTEN, None, None
        home, path = _home(container), _path_inside(container, launch, launch.options["conf"])
        mount = _covering(container, path)
        if mount is None and not (is_known(path) and path.startswith("/")):
            tail = "/" + re.split(r"\$[^/]*/|\.\./", path)[-1]
            fitting = [at for _, at in mounted if at.target.endswith(tail) or not is_known(tail)]
            mount = fitting[0] if len(fitting) == 1 else None
        if mount is None and home and is_known(path) and all(is_known(at.target) for at in container.mounts):
            if path == f"{home}/conf/broker.conf":
                return ConfSource.STOCK, SourceFile(Path(path), _STOCK), None
            return ConfSource.UNSEEN if path.startswith(f"{home}/conf/") else ConfSource.NOT_IN_IMAGE, None, None
        if mount is None:
            file = self._ending_in(posixpath.basename(path)) if container.is_built else None  # its Dockerfile copies it
            return ConfSource.READ if file else ConfSource.UNSEEN, file, None
        if file := self._file_of(mount):
            return ConfSource.READ, file, mount
        if not self.may_read(mount.source) or not mount.source:
            return ConfSource.OUTSIDE if mount.source else ConfSource.UNSEEN, None, mount
        if os.path.isdir(mount.source):  # noqa: PTH112
            return ConfSource.FOLDER, None, mount
        return ConfSource.UNSEEN if os.path.lexists(mount.source) else ConfSource.ABSENT, None, mount

    def _completed(self, broker: ContainedBroker, launch: Launch, conf: SourceFile | None) -> ServiceFiles:
        """-n beats the conf, which beats the system property, which beats NAMESRV_ADDR (BrokerStartup)."""
        container, values = broker.container, _values(conf)
        given, where = _name_servers(container, launch)
        if where == "command" or "namesrvAddr" not in values:
            broker = replace(broker, name_servers=given, name_servers_from=where)
        user_home = "/root" if container.user.partition(":")[0] in ("root", "0") else "/home/rocketmq"
        root = profile_of(version_of(container)).trimmed("storePathRootDir", values.get("storePathRootDir", ""))
        root = root or f"{_properties(container, launch).get('user.home', user_home)}/store"
        root = root.replace("\0", "").encode(errors="replace").decode()
        broker = replace(broker, store_root=root, store_mount=_covering(container, posixpath.normpath(root)))
        service = ServiceFiles(broker, conf)
        if (mount := broker.store_mount) and mount.source and self.may_read(mount.source):
            try:
                stores = searching.search([Path(mount.source)]).stores
            except OSError:
                stores = []
            service.store = next((store for store in stores if _real(store.folder) == _real(mount.source)), None)
        return service

    def _controller_conf(self, container: Container) -> SourceFile | None:
        if (launch := launch_of(container, "controller")) is None or not launch.options.get("conf"):
            return None
        file = self._conf(container, launch, [(None, mount) for mount in container.mounts])[1]
        return file if file and searching.is_controller_conf(file) else None

    def _proxy(self, container: Container, launch: Launch) -> ProxyFiles:
        usual = f"$ROCKETMQ_HOME/conf/{PROXY_FILE}"
        named = launch.options.get("proxy_conf") or _properties(container, launch).get("com.rocketmq.proxy.configPath")
        path, file = _path_inside(container, launch, named or usual), None
        given, where = _name_servers(container, launch)
        mode = launch.options.get("mode", "")
        proxy = DeployedProxy(
            container=container, path=path, mode_option=mode, name_servers=given, name_servers_from=where
        )
        named_so = [mount for mount in container.mounts if posixpath.basename(mount.target) == posixpath.basename(path)]
        is_sure = is_known(path) and all(is_known(mount.target) for mount in container.mounts)
        if mount := _covering(container, path) or (None if is_sure else next(iter(named_so), None)):
            file = self._file_of(mount)
        elif is_sure and _home(container) and not named:
            unread = (mount for mount in container.mounts if re.search(r"proxy[^/]*\.json$", mount.target))
            proxy, file = replace(proxy, is_stock=True, unread=next(unread, None)), SourceFile(Path(), FIRST_CONTENT)
        return ProxyFiles(file, proxy)


def _home(container: Container) -> str:
    """ROCKETMQ_HOME, where the image is known to have it."""
    version = ".".join(map(str, container.version or ()))
    return f"/home/rocketmq/rocketmq-{version}" if container.is_official and version.count(".") == 2 else ""


def _path_inside(container: Container, launch: Launch, option: str) -> str:
    """With a variable in it, where that is not known."""
    home = _home(container)
    start = container.working_dir or (f"{home}/bin" if home else "$PWD")
    path = option if re.match(r"\$\{?ROCKETMQ_HOME", option) else posixpath.join(start, *launch.folders, option)
    path = re.sub(r"\$\{?ROCKETMQ_HOME\}?", home, path) if home else path
    return posixpath.normpath(path[path.rfind("//") + 1 :])


def _environment(container: Container, launch: Launch) -> dict[str, str]:
    """What the command sets overrides what the service has."""
    return {**container.environment, **launch.environment}


def _properties(container: Container, launch: Launch) -> dict[str, str]:
    environment = _environment(container, launch)
    java = " ".join(environment.get(name, "") for name in ("JAVA_OPT", "JAVA_OPT_EXT", "JAVA_TOOL_OPTIONS"))
    return dict(re.findall(r"-D([\w.]+)=(\S+)", java))


def _name_servers(container: Container, launch: Launch) -> tuple[str, str]:
    """Those that the service is given, and its key that has them."""
    environment = _environment(container, launch)
    if (given := launch.options.get("name_servers")) is not None:
        return re.sub(r"\$\{?(\w+)\}?", lambda name: environment.get(name[1], name[0]), given), "command"
    inherited = _properties(container, launch).get("rocketmq.namesrv.addr") or environment.get("NAMESRV_ADDR")
    return (inherited, "environment") if inherited else ("", "")


def _covering(container: Container, path: str) -> Mount | None:
    """The mount that holds `path`, narrowed to it."""
    holding = [mount for mount in container.mounts if mount.target and f"{path}/".startswith(f"{mount.target}/")]
    if (mount := max(holding, key=lambda mount: len(mount.target), default=None)) is None:
        return None
    return mount._replace(source=mount.source and mount.source + path[len(mount.target) :], target=path)


def _joined(projects: list[FoundFiles]) -> list[FoundFiles]:
    """Projects are apart, unless their brokers register with one name server, as on the hosts of one cluster."""

    def servers(project: FoundFiles) -> set[str]:
        given = (s.broker.name_servers or _values(s.conf).get("namesrvAddr", "") for s in project.services)
        own = {"localhost", "127.0.0.1", "host.docker.internal", *(n for c in project.containers for n in c.names)}
        addresses = (at.strip().lower() for text in given for at in text.split(";"))
        return {at for at in addresses if at and is_known(at) and at.rpartition(":")[0] not in own}

    def identities(project: FoundFiles) -> set[tuple[str | None, ...]]:
        confs = (_values(service.conf) | {"": service.broker.container.name} for service in project.services)
        return {
            (conf.get("brokerName", conf[""]), conf.get("brokerId", "0"), conf.get("dLegerSelfId")) for conf in confs
        }

    joined: list[tuple[FoundFiles, set[str], set[tuple[str | None, ...]]]] = []
    for project in projects:
        at, names = servers(project), identities(project)
        if first := next((one for one in joined if one[1] & at and not one[2] & names), None):
            first[0].services += project.services
            first[0].containers += project.containers
            first[0].proxies += project.proxies
            first[0].controllers += project.controllers
            first[0].acls += [acl for acl in project.acls if acl not in first[0].acls]
            first[1].update(at)
            first[2].update(names)
        else:
            joined.append((project, at, names))
    return [project for project, _, _ in joined]


def _share_out(found: FoundFiles, named: list[Path]) -> None:
    services = [service for project in found.projects for service in project.services]
    folders = {Path(service.broker.container.project).parent: service.broker.container for service in services}
    unread = {_real(conf.path): (conf, one.broker.container) for one in services for conf in one.unread}
    taken = {_real(conf.path) for service in services for conf in (service.conf, *service.templates) if conf}
    taken_stores = {_real(service.store.folder) for service in services if service.store}
    taken_acls = {_real(acl.path) for project in found.projects for acl in project.acls}
    loose = [conf for conf in found.confs if _real(conf.path) not in taken and _real(conf.path) not in unread]
    unused = {
        conf: folders[at] for conf in loose for at in folders if conf.path not in named and _is_inside(conf.path, at)
    }
    found.spare = [pair for path, pair in unread.items() if path not in taken] + list(unused.items())
    found.skipped += [(conf.path, "unused") for conf in unused]
    found.confs = [conf for conf in loose if conf not in unused]
    found.stores = [store for store in found.stores if _real(store.folder) not in taken_stores]
    found.acls = [acl for acl in found.acls if _real(acl.path) not in taken_acls]
    taken_controllers = {_real(conf.path) for project in found.projects for conf in project.controllers}
    found.controllers = [conf for conf in found.controllers if _real(conf.path) not in taken_controllers]
    contained = [one for files in (found, *found.projects) for one in files.proxies if one.proxy.container]
    mounted = {_real(one.file.path) for one in contained if one.file}
    mounted |= {_real(one.proxy.unread.source) for one in contained if one.proxy.unread}
    found.proxies = [
        one for one in found.proxies if one in contained or not one.file or _real(one.file.path) not in mounted
    ]
    is_alone = len(found.projects) == 1 and not found.confs
    for project in sorted(found.projects, key=lambda one: -len(one.containers[0].project)):
        folder = Path(project.containers[0].project).parent
        near = [acl for acl in found.acls if is_alone or _is_inside(acl.path, folder)]
        project.acls, found.acls = project.acls + near, [acl for acl in found.acls if acl not in near]
    if is_alone:  # a store that was copied out of a volume, say
        found.projects[0].stores, found.stores = found.stores, []
        if not found.projects[0].controllers:  # a script of the project's own may start them
            found.projects[0].controllers, found.controllers = found.controllers, []

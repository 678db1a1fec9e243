"""A real broker's conf, moved into the playground. Its mistakes stay, and on their own lines: they may be the fault."""

import itertools
from collections.abc import Iterator, Mapping

from engine.conf.dledger import FIRST_PORT, mistake_in, peers_text
from engine.conf.document import ConfDocument, as_typed
from engine.conf.keys import KEYS, ROCKETMQ_KEYS, VERSION_KEY, taken_as
from engine.conf.settings import MODELLED, SEGMENT_SIZE
from engine.conf.versions import profile_of
from engine.home.plan import BrokerPlan, NameServerPlan
from engine.inspect.files.capture import node_name
from engine.inspect.files.stores import RealStore
from engine.protocol.names import TEMPLATE_TOPIC
from engine.snapshot.replicas import membership_of
from engine.snapshot.views import BrokerView, Snapshot
from engine.store.consumequeue import ENTRY
from playground.doctor.model import Finding
from playground.doctor.rules.neighbours import is_loopback, name_servers_of
from playground.importing import controller
from playground.importing.containers import container_notes, container_settings
from playground.text.words import t

MOST_NAME_SERVERS = 16
SMALL_QUEUE_FILE = 2000 * ENTRY.size
DISK_HEADROOM = 4  # the simulated disk is at least so many times the commitlog
PORTS_OF_A_GROUP = 10
_HOST_SPECIFIC = ("brokerIP1", "brokerIP2", "listenPort", "storePathRootDir", "namesrvAddr", "aclEnable")


def _on_host(address: str, ips: Mapping[str | None, str]) -> str:
    host, _, port = address.rpartition(":")
    return f"{ips[host]}:{port}" if host in ips and not is_loopback(host) else address


class Remapping:
    """Hosts become addresses on the simulated network, and brokers that shared one still do."""

    def __init__(self, snapshot: Snapshot, findings: list[Finding]) -> None:
        self.snapshot = snapshot
        self.findings = findings
        named = {at for b in snapshot.brokers if self.is_sound(b, "namesrvAddr") for at in name_servers_of(b)}
        # One host's 127.0.0.1 may be another's 192.0.2.1, so such a mixture says nothing of who differs.
        count = 1 if len(set(map(is_loopback, named))) > 1 else min(len(named), MOST_NAME_SERVERS) or 1
        taken = [broker.name for broker in snapshot.brokers]
        self.name_servers = {
            node_name(f"ns{n + 1}", taken): NameServerPlan(f"127.0.0.1:{9876 + n}") for n in range(count)
        }
        self.addresses = {at: f"127.0.0.1:{9876 + n % count}" for n, at in enumerate(sorted(named))}
        ips = (f"127.0.{n // 250}.{n % 250 + 1}" for n in itertools.count())
        machines = dict(zip(dict.fromkeys(map(self._machine, snapshot.brokers)), ips, strict=False))
        self.brokers = {broker.name: BrokerPlan(machines[self._machine(broker)]) for broker in snapshot.brokers}

    def _machine(self, broker: BrokerView) -> str:
        if self.snapshot.source == "cluster":
            return broker.address.rpartition(":")[0]
        return broker.machine or f"{broker.name}'s own"

    def is_sound(self, broker: BrokerView, key: str) -> bool:
        """Otherwise the value is kept, for the doctor to show."""
        line = broker.conf.line_of(key)
        unusable = any(f.rule == "unusable_address" and f.severity == "error" for f in self.about(broker.name, key))
        return not unusable and not any(misread.line == line for misread in broker.conf.misreads)

    def about(self, *names: str) -> Iterator[Finding]:
        return (finding for finding in self.findings if finding.about[: len(names)] == names)


class ImportedConf:
    def __init__(self, broker: BrokerView, store: RealStore | None, remapping: Remapping) -> None:
        self.broker, self.store, self.remapping = broker, store, remapping
        self.changes: list[str] = []
        self.document = broker.conf.document or self._new_document()
        self._original = self.document.values
        self._addresses()
        self._paths()
        self._dledger()
        self._sizes()
        self._container()
        if (version := broker.conf.profile.version) is not profile_of(self.document.values).version:
            self._set(VERSION_KEY, version.value, "version")

    def _set(self, key: str, value: object, why: str = "changed") -> None:
        if self.document.values.get(key) != str(value):
            self.document = self.document.with_value(key, str(value))
            old = self._original.get(key)
            was = t("app.unset") if old is None else as_typed(old)
            self.changes.append(t(f"importing.{why}", key=key, old=was, new=value))

    def _remap(self, key: str, value: str) -> None:
        if key in self.document.settings and self.remapping.is_sound(self.broker, key):
            self._set(key, value)
        elif key in self.document.settings:
            self.changes.append(t("importing.kept", key=key, value=as_typed(self.document.settings[key].value)))

    def _new_document(self) -> ConfDocument:
        """From a running broker's settings, or from what a store alone shows."""
        broker, in_force = self.broker, self.broker.conf.in_force
        values = {"brokerClusterName": broker.cluster, "brokerName": broker.broker_name}
        values["brokerId"] = str(broker.broker_id)
        if "conf" in broker.unknown:
            template = broker.topics.get(TEMPLATE_TOPIC)
            if template or "topics" not in broker.unknown:
                values["autoCreateTopicEnable"] = "true" if template else "false"
            values |= {"defaultTopicQueueNums": str(template.write_queue_nums)} if template else {}
            self.changes.append(t("importing.guessed"))
        else:
            keys = broker.conf.profile.keys
            for key in (key for key in MODELLED if key in ROCKETMQ_KEYS and key in keys and key not in _HOST_SPECIFIC):
                if taken_as(key, in_force.get(key, "")) not in (None, "", keys[key].default) and key in in_force:
                    values.setdefault(key, in_force[key])
            host, _, port = broker.address.rpartition(":")
            values |= {"brokerRole": broker.role, "brokerIP1": host, "listenPort": port}
            values |= {"namesrvAddr": in_force["namesrvAddr"]} if in_force.get("namesrvAddr") else {}
            self.changes += [t("importing.acl_unknown")] * broker.conf.is_on("aclEnable")
        document = ConfDocument(b"")
        for key, value in values.items():
            document = document.with_value(key, value)
        return document

    def _addresses(self) -> None:
        remapping = self.remapping
        for key in ("brokerIP1", "brokerIP2"):
            self._remap(key, remapping.brokers[self.broker.name].ip)
        servers = sorted({remapping.addresses.get(at, "") for at in name_servers_of(self.broker)})
        self._remap("namesrvAddr", ";".join(servers))
        if "namesrvAddr" not in self.document.settings and self.broker.conf.document and not self.broker.contained:
            self.changes.append(t("importing.name_server_assumed"))
        if self.broker.conf.is_on("enableControllerMode") and self.document.values.get("controllerAddr"):
            self._remap("controllerAddr", controller.ADDRESS)
        if self.document.values.get("haMasterAddress"):
            self._set("haMasterAddress", "")

    def _container(self) -> None:
        broker, remapping = self.broker, self.remapping
        self.changes += container_notes(broker)
        ip = remapping.brokers[broker.name].ip
        for key, value, why in container_settings(broker, remapping.snapshot, ip, remapping.addresses):
            if self.document.values.get(key) != value:
                self.changes = [change for change in self.changes if not change.startswith((f"{key}:", f"{key}："))]
                self._set(key, value, why)

    def _paths(self) -> None:
        name = self.broker.name
        shared = next((f for f in self.remapping.about(name) if f.rule == "shared_store"), None)
        if shared and shared.evidence.key == "storePathRootDir":
            self._set("storePathRootDir", f"store/{shared.about[1]}", "still_shared")
        else:
            self._remap("storePathRootDir", f"store/{name}")
        self._remap("storePathCommitLog", f"store/{name}/commitlog")
        for key in ("rocketmqHome", "storePathDLedgerCommitLog", "readOnlyCommitLogStorePaths"):
            if self.document.values.get(key):
                self._remap(key, "." if key == "rocketmqHome" else "")

    def _dledger(self) -> None:
        if not self.broker.conf.is_on("enableDLegerCommitLog"):
            return
        own, brokers = membership_of(self.broker), self.remapping.snapshot.brokers
        group = [broker for broker in brokers if broker.broker_name == self.broker.broker_name]
        given = {membership_of(broker).self_id: broker for broker in group}
        if "conf" in self.broker.unknown:
            first = FIRST_PORT + PORTS_OF_A_GROUP * brokers.index(group[0])
            made_up = {
                peer: f"{self.remapping.brokers[b.name].ip}:{first + n}" for n, (peer, b) in enumerate(given.items())
            }
            values = {
                "enableDLegerCommitLog": "true",
                "dLegerGroup": self.broker.broker_name,
                "dLegerSelfId": own.self_id,
            }
            for key, value in (values | {"dLegerPeers": peers_text(made_up)}).items():
                self.document = self.document.with_value(key, value)
        elif mistake_in(own) is None:
            ips = {broker.conf.in_force.get("brokerIP1"): self.remapping.brokers[broker.name].ip for broker in group}
            peers = {peer: _on_host(at, ips) for peer, at in own.peers.items()}
            if peers[own.self_id].startswith("0.0.0.0:"):  # it has to be found where the others look for it
                named = (membership_of(broker).peers.get(own.self_id) for broker in group if broker is not self.broker)
                peers[own.self_id] = _on_host(next(filter(None, named), peers[own.self_id]), ips)
            if len(present := {peer: at for peer, at in peers.items() if peer in given}) < own.quorum:
                self._set("dLegerPeers", peers_text(present), "dledger")
            elif peers != own.peers:
                self._set("dLegerPeers", peers_text(peers))

    def fit_queue_files(self, first_offset: int) -> None:
        """A queue's first file is filled with blanks up to its first message. In small files they take little room."""
        size = (
            self.document.values.get("mappedFileSizeConsumeQueue") or KEYS["mappedFileSizeConsumeQueue"].default or ""
        )
        if first_offset * ENTRY.size > SMALL_QUEUE_FILE and size.isdecimal() and int(size) > SMALL_QUEUE_FILE:
            self._set("mappedFileSizeConsumeQueue", SMALL_QUEUE_FILE, "small_queue_files")

    def _sizes(self) -> None:
        """A size that the conf asks for, even in a line that RocketMQ drops, is left to be wrong."""
        store, asked = self.store, {misread.meant_key for misread in self.broker.conf.misreads}
        for key, size in (
            ("mappedFileSizeCommitLog", store and store.segment_size),
            ("mappedFileSizeConsumeQueue", store and store.queue_file_size),
        ):
            usual = KEYS[key].default or ""
            if key in self.document.values:
                continue
            if size and str(size) != usual and key not in asked:
                self._set(key, size, "size_of_files")
            elif size and key == "mappedFileSizeCommitLog":
                self._set(key, usual, "real_default")
            elif key == "mappedFileSizeCommitLog":
                self.changes.append(t("importing.small_segments", size=SEGMENT_SIZE))
        log = self.broker.store if store else None
        if log and (disk := (log.end - log.start) * DISK_HEADROOM) > int(KEYS["playground.diskSize"].default or 0):
            self._set("playground.diskSize", disk, "disk")

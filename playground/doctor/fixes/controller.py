"""What keeps a controller and its brokers apart, and the fixes that its rules and its events share."""

from engine.runtime.network import canonical
from engine.runtime.process import NodeState
from engine.snapshot.controllers import ControllerView
from engine.snapshot.replicas import is_controlled
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.blockers import Blocker, bad_link, down
from playground.doctor.fixes.commands import Advance, ControlNode, FixCommand, SetConf
from playground.doctor.model import Cause, Fix, fix
from playground.text.words import t

REJOINING = Advance("45s")  # a slave learns its master's address at its next registration, within 30 s


class SetControllerConf(FixCommand, frozen=True):
    key: str
    value: str

    def words(self) -> list[object]:
        return ["controller", "set", f"{self.key}={self.value}"]


class AddController(FixCommand, frozen=True):
    address: str

    def words(self) -> list[object]:
        return ["controller", "add", *[f"controllerDLegerPeers=n0-{self.address}"] * bool(self.address)]


def controlled_groups(snapshot: Snapshot) -> dict[str, list[BrokerView]]:
    found: dict[str, list[BrokerView]] = {}
    for broker in filter(is_controlled, snapshot.brokers):
        found.setdefault(broker.broker_name, []).append(broker)
    return found


def in_file(controller: ControllerView, text: str, key: str) -> Cause:
    line = controller.document.settings.get(key)
    return Cause(text, controller.file, line.number if line else None, key)


def addresses_of(broker: BrokerView) -> frozenset[str]:
    return frozenset(filter(None, map(canonical, broker.conf.in_force.get("controllerAddr", "").split(";"))))


def names_controller(broker: BrokerView, controller: ControllerView) -> bool:
    return bool(addresses_of(broker) & set(map(canonical, controller.conf.peers.values())))


def no_heartbeat(snapshot: Snapshot, broker: BrokerView) -> Blocker | None:
    """Why the controller gets no heartbeats from this broker."""
    if (found := down(broker)) or not snapshot.controllers:
        return found
    controller = snapshot.controllers[0]
    if names_controller(broker, controller):
        return bad_link(snapshot, broker.name, controller.name)
    right, key = ";".join(controller.conf.peers.values()), "controllerAddr"
    text = t(
        "why.controller.elsewhere", node=broker.name, ours=broker.conf.in_force.get(key) or t("app.unset"), theirs=right
    )
    change = SetConf(broker.name, key, right), ControlNode("restart", broker.name)
    return Blocker(Cause(text, broker.conf.file, broker.conf.line_of(key), key), change)


def not_copying(snapshot: Snapshot, master: str, slave: BrokerView) -> Blocker | None:
    """Why a slave cannot be in its master's sync-state set."""
    if slave.stalled_for and slave.state is NodeState.RUNNING:
        cause = Cause(t("why.controller.stalled", node=slave.name, left=slave.stalled_for))
        return Blocker(cause, (Advance(f"{slave.stalled_for}ms"),))
    return down(slave) or bad_link(snapshot, master, slave.name) or no_heartbeat(snapshot, slave)


def unblock(key: str, blockers: list[Blocker], /, **words: object) -> Fix | None:
    commands = list(dict.fromkeys(command for blocker in blockers for command in blocker.commands))
    return fix(key, [*commands, REJOINING], **words) if commands else None


def wait_for_all(replicas: list[BrokerView]) -> Fix | None:
    """On every replica, since any of them may become the master."""
    lax = [broker for broker in replicas if broker.conf.says("allAckInSyncStateSet") != "true"]
    commands = [SetConf(broker.name, "allAckInSyncStateSet", "true") for broker in lax]
    return fix("wait_for_all", commands, name=lax[0].broker_name) if lax else None


def elect_cleanly() -> Fix:
    return fix("elect_cleanly", [SetControllerConf("enableElectUncleanMaster", "false")])


def need_two(replicas: list[BrokerView]) -> Fix | None:
    lax = [broker for broker in replicas if broker.conf.says("minInSyncReplicas") in ("0", "1")]
    commands = [SetConf(broker.name, "minInSyncReplicas", 2) for broker in lax]
    return fix("need_two", commands, name=lax[0].broker_name) if lax and len(replicas) > 1 else None

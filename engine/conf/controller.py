"""controller.properties: the keys of ControllerConfig that the engine acts on."""

import re
from collections.abc import Mapping

import msgspec
from msgspec import Struct

from engine.conf.dledger import parse_peers, port_of

FILE_NAME = "controller.properties"
FIRST_PORT = 9878


class ControllerConf(Struct, rename="camel", frozen=True):
    controller_d_leger_group: str = ""
    controller_d_leger_peers: str = ""
    controller_d_leger_self_id: str = ""
    enable_controller_in_namesrv: bool = False
    listen_port: int = 9876  # of that name server
    scan_not_active_broker_interval: int = 5000
    scan_inactive_master_interval: int = 5000
    enable_elect_unclean_master: bool = False
    notify_broker_role_changed: bool = True
    elect_master_max_retry_count: int = 3

    @property
    def peers(self) -> dict[str, str]:
        return parse_peers(self.controller_d_leger_peers)

    @property
    def address(self) -> str:
        return self.peers.get(self.controller_d_leger_self_id, "")

    def values(self) -> dict[str, str]:
        plain = msgspec.to_builtins(self)
        return {key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in plain.items()}

    def with_values(self, texts: Mapping[str, str]) -> "ControllerConf":
        """A key that it lacks, or a number that does not parse, changes nothing (MixAll.properties2Object)."""
        taken = {key: value for key, text in texts.items() if (value := taken_as(key, text)) is not None}
        return msgspec.convert(msgspec.to_builtins(self) | taken, ControllerConf)

    def mistake(self) -> tuple[str, str] | None:
        """The key that keeps it from starting, and what it throws."""
        for key in ("controllerDLegerPeers", "controllerDLegerSelfId"):
            if not self.values()[key]:
                return key, f"Attribute value {key} of ControllerConfig is null or empty"
        if any(port_of(address) is None for address in self.peers.values()):
            return "controllerDLegerPeers", "each of controllerDLegerPeers must be ID-HOST:PORT"
        if not self.address:
            message = f"fail to init self address: {self.controller_d_leger_self_id} is not in controllerDLegerPeers"
            return "controllerDLegerSelfId", message
        return None


DEFAULTS: dict[str, object] = msgspec.to_builtins(ControllerConf())
LIVE_KEYS = frozenset({"enableElectUncleanMaster", "notifyBrokerRoleChanged", "electMasterMaxRetryCount"})


def first_values(address: str) -> dict[str, str]:
    return {"controllerDLegerGroup": "group1", "controllerDLegerPeers": f"n0-{address}", "controllerDLegerSelfId": "n0"}


def taken_as(key: str, text: str) -> bool | int | str | None:
    match DEFAULTS.get(key):
        case bool():
            return text.lower() == "true"
        case int():
            return int(text) if re.fullmatch(r"[-+]?[0-9]{1,18}", text) else None
        case str():
            return text.strip()
    return None

"""The conf values that `cluster add` gives each new broker, by the broker's name."""

import itertools
from collections.abc import Collection, Sequence

from engine.conf.dledger import FIRST_PORT, peers_text
from engine.runtime.network import canonical
from engine.runtime.node import LOOPBACK

Layout = dict[str, dict[str, str]]


def masters_and_slaves(names: Sequence[str], slaves: int, sync: bool, settings: dict[str, str]) -> Layout:
    layout = {name: {"brokerRole": "SYNC_MASTER" if sync else "ASYNC_MASTER"} | settings for name in names}
    for number in range(slaves):
        broker_id, master = number // len(names) + 1, names[number % len(names)]
        name = f"{master}-s{broker_id if broker_id > 1 else ''}"
        layout[name] = settings | {"brokerName": master, "brokerId": str(broker_id), "brokerRole": "SLAVE"}
    return layout


def dledger_groups(names: Sequence[str], replicas: int, taken: Collection[str], settings: dict[str, str]) -> Layout:
    addresses = (f"{settings.get('brokerIP1', LOOPBACK)}:{port}" for port in itertools.count(FIRST_PORT))
    free, layout = (address for address in addresses if canonical(address) not in taken), {}
    for name in names:
        peers = {f"n{number}": next(free) for number in range(replicas)}
        group = {"brokerName": name, "enableDLegerCommitLog": "true", "dLegerGroup": name}
        for member in peers:
            layout[f"{name}-{member}"] = group | {"dLegerPeers": peers_text(peers), "dLegerSelfId": member} | settings
    return layout


def controlled_groups(names: Sequence[str], replicas: int, settings: dict[str, str]) -> Layout:
    """As RocketMQ's own sample has them. The controller gives the role and the id."""
    group = {"brokerId": "-1", "brokerRole": "SLAVE", "enableControllerMode": "true", "allAckInSyncStateSet": "true"}
    return {f"{name}-n{n}": {"brokerName": name} | group | settings for name in names for n in range(replicas)}

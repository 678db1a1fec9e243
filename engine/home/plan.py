"""playground.toml: who is in the cluster and what time it is. It may be edited while mqplay is closed."""

import re
from collections import Counter

import msgspec
import tomli_w
from msgspec import Struct

from engine.client.settings import ConsumerSpec, ProducerSpec
from engine.protocol.codes import Version
from engine.runtime.network import Link
from engine.runtime.process import NodeState

FORMAT = 1
EPOCH = 1_735_725_600_000  # 2025-01-01 10:00 UTC: where a script's clock starts, so that runs repeat
LAST_DATE = 253_000_000_000_000
NODE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
NAME_SERVER_ADDRESS = re.compile(r".*:[0-9]{1,5}", re.DOTALL)
ADMIN, CONTROLLER = "mqadmin", "controller"


class NameServerPlan(Struct):
    address: str
    state: NodeState = NodeState.RUNNING


class BrokerPlan(Struct):
    ip: str = "127.0.0.1"  # of its machine, for when its conf has no brokerIP1
    state: NodeState = NodeState.RUNNING


class ProxyPlan(Struct):
    ip: str = "127.0.0.1"  # of its machine
    state: NodeState = NodeState.RUNNING


class ControllerPlan(Struct):
    state: NodeState = NodeState.RUNNING


class ProducerPlan(Struct):
    spec: ProducerSpec
    state: NodeState = NodeState.RUNNING


class ConsumerPlan(Struct):
    spec: ConsumerSpec
    state: NodeState = NodeState.RUNNING


class Plan(Struct):
    format: int = FORMAT
    rocketmq: Version = Version.V4_9  # of every server that does not name its own
    seed: int = 0
    clock: int = EPOCH
    utc_offset_minutes: int = 0
    paused: bool = False
    links: list[Link] = []
    stalls: dict[str, int] = {}  # by broker, the date at which its disk answers again
    name_servers: dict[str, NameServerPlan] = {}
    brokers: dict[str, BrokerPlan] = {}
    producers: dict[str, ProducerPlan] = {}
    consumers: dict[str, ConsumerPlan] = {}
    proxies: dict[str, ProxyPlan] = {}
    controllers: dict[str, ControllerPlan] = {}


def first_plan() -> Plan:
    return Plan(name_servers={"ns1": NameServerPlan("127.0.0.1:9876")})


def plan_bytes(plan: Plan) -> bytes:
    plain = {
        key: value for key, value in msgspec.to_builtins(plan).items() if value not in ({}, []) and value is not False
    }
    return tomli_w.dumps(plain).encode("utf-8", "replace")


def checked(plan: Plan) -> Plan:
    """Holds a file to the limits that the commands keep. Raises ValueError."""
    kinds = (plan.name_servers, plan.brokers, plan.proxies, plan.controllers, plan.producers, plan.consumers)
    if plan.controllers.keys() - {CONTROLLER}:
        raise ValueError(f"a home has one controller, and its name is {CONTROLLER!r}")
    for name, count in Counter([*(name for nodes in kinds for name in nodes), ADMIN]).items():
        if not NODE_NAME.fullmatch(name) or count > 1:
            raise ValueError(f"the name {name!r} is not allowed, or is used twice")
    for state in (nodes[name].state for nodes in kinds for name in nodes):
        if state not in (NodeState.RUNNING, NodeState.FROZEN, NodeState.STOPPED):
            raise ValueError(f"`state` must be running, frozen or stopped, not {state}")
    for name, server in plan.name_servers.items():
        if not NAME_SERVER_ADDRESS.fullmatch(server.address):
            raise ValueError(f"`{name}.address` must be HOST:PORT, not {server.address!r}")
    numbers: list[tuple[str, float, float, float]] = [
        ("clock", plan.clock, 0, LAST_DATE),
        ("utc_offset_minutes", plan.utc_offset_minutes, -1440, 1440),
        *(("delay", link.delay, 0, LAST_DATE) for link in plan.links),
        *((f"stalls.{name}", date, 0, LAST_DATE) for name, date in plan.stalls.items()),
    ]
    for name, producer in plan.producers.items():
        spec = producer.spec
        numbers += [(f"{name}.rate", spec.rate or 1, 0.0001, 1e6), (f"{name}.size", spec.size, 0, 64 << 20)]
        numbers += [(f"{name}.shards", spec.shards, 0, 1e6), (f"{name}.resend", spec.resend, 0, 100)]
    for name, consumer in plan.consumers.items():
        numbers += [(f"{name}.rate", consumer.spec.rate or 1, 0.0001, 1e6)]
        numbers += [(f"{name}.fail_rate", consumer.spec.fail_rate, 0, 1)]
    for key, value, low, high in numbers:
        if not low <= value <= high:
            raise ValueError(f"`{key}` must be from {low:g} to {high:g}")
    return plan

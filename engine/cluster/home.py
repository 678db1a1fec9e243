"""A playground's folder, and the two files in it that are the playground's own.

playground.toml   who is in the cluster and what time it is; may be edited while mqplay is closed
history.json      counters, what the consumers' applications remember, and past events
"""

import itertools
import re
import shutil
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

import msgspec
import tomli_w
from filelock import FileLock, Timeout
from msgspec import Struct

from engine.client.ledger import ConsumerTally, Ledger
from engine.client.producer import ProducerTally
from engine.client.settings import ConsumerSpec, ProducerSpec
from engine.store.files import write_atomically

FORMAT = 1
EPOCH = 1_735_725_600_000  # 2025-01-01 10:00 UTC: where a script's clock starts, so that runs repeat
LAST_DATE = 253_000_000_000_000
NODE_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}")
ADMIN = "mqadmin"
PLAN, HISTORY = "playground.toml", "history.json"
# What a load or a rewind replaces. Saves, removed/ and a learner's progress stay.
STATE = ("conf", "store", PLAN, HISTORY, "memory.json", "lab.json", "timeline.jsonl")
State = Literal["running", "frozen", "stopped"]


class HomeError(Exception):
    """`cause` is busy, newer, damaged or unusable."""

    def __init__(self, cause: str, path: Path, detail: str = "") -> None:
        super().__init__(f"{path}: {cause} {detail}")
        self.cause, self.path, self.detail = cause, path, detail


class NameServerPlan(Struct):
    address: str
    state: State = "running"


class BrokerPlan(Struct):
    ip: str = "127.0.0.1"  # of its machine, for when its conf has no brokerIP1
    state: State = "running"


class ProducerPlan(Struct):
    spec: ProducerSpec
    state: State = "running"


class ConsumerPlan(Struct):
    spec: ConsumerSpec
    state: State = "running"


class LinkPlan(Struct, omit_defaults=True):
    between: tuple[str, str]
    cut: bool = False
    delay: int = 0
    drops: int = 0


class Plan(Struct):
    format: int = FORMAT
    seed: int = 0
    clock: int = EPOCH
    utc_offset_minutes: int = 0
    links: list[LinkPlan] = []
    name_servers: dict[str, NameServerPlan] = {}
    brokers: dict[str, BrokerPlan] = {}
    producers: dict[str, ProducerPlan] = {}
    consumers: dict[str, ConsumerPlan] = {}


class History(Struct):
    format: int = FORMAT
    producers: dict[str, ProducerTally] = {}
    consumers: dict[str, ConsumerTally] = {}
    ledgers: dict[str, Ledger] = {}
    events: list[tuple[int, int, int, dict[str, Any]]] = []  # number, time, count, event


def first_plan() -> Plan:
    return Plan(name_servers={"ns1": NameServerPlan("127.0.0.1:9876")})


def plan_bytes(plan: Plan) -> bytes:
    plain = {key: value for key, value in msgspec.to_builtins(plan).items() if value not in ({}, [])}
    return tomli_w.dumps(plain).encode("utf-8", "replace")


def _checked(plan: Plan) -> Plan:
    """Holds a file to the limits that the commands keep. Raises ValueError."""
    names = [*plan.name_servers, *plan.brokers, *plan.producers, *plan.consumers, ADMIN]
    for name in names:
        if not NODE_NAME.fullmatch(name) or names.count(name) > 1:
            raise ValueError(f"the name {name!r} is not allowed, or is used twice")
    numbers: list[tuple[str, float, float, float]] = [
        ("clock", plan.clock, 0, LAST_DATE),
        ("utc_offset_minutes", plan.utc_offset_minutes, -1440, 1440),
        *(("delay", link.delay, 0, LAST_DATE) for link in plan.links),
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


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self.conf = self.path / "conf"
        self.stores = self.path / "store"
        self.incoming = self.path / ".incoming"  # where the next state is made ready
        self.pins = self.path / ".pins"  # links to the segments that a rewind may need
        self.history_problem = ""
        self._plan = self.path / PLAN
        self._history = self.path / HISTORY
        self._lock = FileLock(self.path / ".lock", timeout=0, thread_local=False)

    @property
    def is_new(self) -> bool:
        return not self._plan.exists()

    def acquire(self) -> None:
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._lock.acquire()
            (self.path / ".writable").touch()
            (self.path / ".writable").unlink()
            self._finish_replacing()
            self.conf.mkdir(exist_ok=True)
            shutil.rmtree(self.pins, ignore_errors=True)
        except Timeout:
            raise HomeError("busy", self.path) from None
        except OSError as error:
            self._lock.release()
            raise HomeError("unusable", self.path, error.strerror or str(error)) from None

    def release(self) -> None:
        shutil.rmtree(self.pins, ignore_errors=True)
        self._lock.release()

    def replace_with_incoming(self) -> None:
        """The list of what has come is the point of no return: after a crash, the next opening finishes the job."""
        parts = [part for part in STATE if (self.incoming / part).exists()]
        write_atomically(self.incoming / "ready", "\n".join(parts).encode(), sync=True)
        self._finish_replacing()

    def _finish_replacing(self) -> None:
        ready = self.incoming / "ready"
        if ready.is_file():
            parts = ready.read_text("utf-8", "replace").split()
            for part in STATE:
                new, old = self.incoming / part, self.path / part
                if (new.exists() or part not in parts) and old.exists():
                    old.rename(self.incoming / f"old-{part}")
                if new.exists():
                    new.rename(old)
            ready.unlink()
        shutil.rmtree(self.incoming, ignore_errors=True)

    def set_aside(self, name: str, paths: list[Path]) -> str:
        """Nothing is deleted on request: it moves under removed/. Returns the folder, relative to the home."""
        folders = (f"removed/{name}-{number}" for number in itertools.count(1))
        folder = next(folder for folder in folders if not (self.path / folder).exists())
        (self.path / folder).mkdir(parents=True)
        for path in paths:
            if path.exists():
                path.rename(self.path / folder / path.name)
        return folder

    def read_plan(self) -> Plan:
        try:
            plain = tomllib.loads(self._plan.read_text("utf-8-sig"))
            if "format" not in plain:
                raise ValueError("`format` is missing")
            self._require_known(plain["format"], self._plan)
            return _checked(msgspec.convert(plain, Plan))
        except (OSError, ValueError, RecursionError) as error:
            raise HomeError("damaged", self._plan, str(error)) from None

    def write_plan(self, plan: Plan) -> None:
        write_atomically(self._plan, plan_bytes(plan), sync=True)

    def read_history(self) -> History:
        """The cluster runs without it, so a damaged one is set aside and is no reason to refuse the home."""
        try:
            plain = msgspec.json.decode(self._history.read_bytes())
            self._require_known(plain.get("format"), self._history)
            return msgspec.convert(plain, History)
        except FileNotFoundError:
            pass
        except (OSError, ValueError, AttributeError, RecursionError) as error:
            self.history_problem = str(error)
            with suppress(OSError):
                self._history.replace(self._history.with_suffix(".json.damaged"))
        return History()

    def write_history(self, history: History) -> None:
        write_atomically(self._history, msgspec.json.encode(history))

    @staticmethod
    def _require_known(version: object, path: Path) -> None:
        if isinstance(version, int) and version > FORMAT:
            raise HomeError("newer", path, str(version))

"""What a command is. A module in `verbs` declares one with `@command`, and locales/commands.toml describes it."""

import importlib
import pkgutil
from collections.abc import Awaitable, Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any, TypeVar

from engine.cluster.snapshot import Snapshot
from playground.words import has, t

REQUIRED: Any = object()


def _nothing(snapshot: Snapshot) -> Iterable[str]:
    return ()


@dataclass(frozen=True)
class Kind:
    """A type of value: what help calls it, how it parses (raising Problem), and what completes it."""

    placeholder: str
    parse: Callable[[str], Any] = str
    options: Callable[[Snapshot], Iterable[str]] = _nothing
    secret: bool = False


@dataclass(frozen=True)
class Param:
    name: str
    kind: Kind | None  # None: a switch, which takes no value
    flags: tuple[str, ...] = ()  # none: positional
    default: Any = None
    many: bool = False

    @property
    def required(self) -> bool:
        return self.default is REQUIRED

    @property
    def usage(self) -> str:
        text = " ".join([*self.flags[:1], *([self.kind.placeholder] if self.kind else [])]) + "…" * self.many
        return text if self.required else f"[{text}]"


def arg(name: str, kind: Kind, default: Any = REQUIRED, *, many: bool = False) -> Param:
    return Param(name, kind, (), default, many)


def opt(flags: str, kind: Kind, default: Any = None, *, name: str = "", many: bool = False) -> Param:
    """Named after its last flag, unless `name` says otherwise."""
    return Param(name or flags.split()[-1].lstrip("-").replace("-", "_"), kind, tuple(flags.split()), default, many)


def switch(flags: str, *, name: str = "") -> Param:
    return Param(name or flags.split()[-1].lstrip("-").replace("-", "_"), None, tuple(flags.split()), False)


@dataclass(frozen=True)
class Settings:
    """The `key=value` words that a command takes. They reach it as `settings`."""

    keys: tuple[str, ...]
    check: Callable[[dict[str, str]], object] | None = None
    required: bool = False


@dataclass(frozen=True)
class Result:
    data: object = field(default_factory=dict)  # for --json and `expect`
    text: str = ""


Run = Callable[..., Awaitable[Result]]
R = TypeVar("R", bound=Run)


@dataclass(frozen=True)
class Command:
    words: tuple[str, ...]
    params: tuple[Param, ...]
    run: Run
    settings: Settings | None = None
    changes: bool = True  # False for one that only looks
    takes_a_moment: bool = True
    destructive: bool = False  # the screen asks first
    check: Callable[[Mapping[str, Any]], None] | None = None  # for rules between arguments

    @property
    def name(self) -> str:
        return " ".join(self.words)

    @property
    def summary(self) -> str:
        return t(f"commands.{'.'.join(self.words)}")

    @property
    def usage(self) -> str:
        settings = [] if self.settings is None else ["KEY=VALUE…" if self.settings.required else "[KEY=VALUE…]"]
        return " ".join([self.name, *(param.usage for param in self.params), *settings])

    def describe(self, name: str) -> str:
        """A parameter's meaning: this command's own wording, or its family's, or the common one."""
        keys = (f"params.{'.'.join([*self.words[:depth], name])}" for depth in range(len(self.words), -1, -1))
        return next((t(key) for key in keys if has(key)), "")


@dataclass(frozen=True)
class Call:
    command: Command
    arguments: Mapping[str, Any]
    text: str  # as typed, but with secrets hidden


_declared: dict[tuple[str, ...], Command] = {}


def command(name: str, *params: Param, **traits: Any) -> Callable[[R], R]:
    def declare(run: R) -> R:
        _declared[tuple(name.split())] = Command(tuple(name.split()), params, run, **traits)
        return run

    return declare


@cache
def commands() -> Mapping[tuple[str, ...], Command]:
    package = importlib.import_module("playground.commands.verbs")
    for module in pkgutil.iter_modules(package.__path__):
        importlib.import_module(f"{package.__name__}.{module.name}")
    return dict(sorted(_declared.items()))


def next_words(prefix: tuple[str, ...]) -> list[str]:
    depth = len(prefix)
    return list(dict.fromkeys(words[depth] for words in commands() if words[:depth] == prefix and len(words) > depth))

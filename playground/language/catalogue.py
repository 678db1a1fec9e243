"""What a command is. A package's `verbs` declare theirs with `@command`, and locales/commands.toml describes it."""

import importlib
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from enum import Enum, StrEnum, auto
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from msgspec import Struct, field

from engine.runtime.loading import declarations, modules_in
from engine.snapshot.views import Snapshot
from playground.text.words import has, t

REQUIRED: Any = object()
MOST_WORDS = 3  # in a command's name


def _nothing(snapshot: Snapshot) -> Iterable[str]:
    return ()


class Kind(Struct, frozen=True):
    """A type of value: what help calls it, how it parses (raising Problem), and what completes it."""

    placeholder: str
    parse: Callable[[str], Any] = str
    options: Callable[[Snapshot], Iterable[str]] = _nothing
    secret: bool = False


class Param(Struct, frozen=True):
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


class Settings(Struct, frozen=True):
    """The `key=value` words that a command takes. They reach it as `settings`."""

    keys: tuple[str, ...]
    check: Callable[[dict[str, str]], object] | None = None
    required: bool = False


class Result(Struct, frozen=True):
    data: object = field(default_factory=dict)  # for --json and `expect`
    text: str = ""


Run = Callable[..., Awaitable[Result]]
R = TypeVar("R", bound=Run)


class Needs(StrEnum):
    """What a command needs of a cluster. An attached one offers only the first."""

    REQUESTS = auto()
    CLOCK = auto()
    FAULTS = auto()  # nodes and links to start, stop and break
    CLIENTS = auto()  # built-in ones
    FILES = auto()


class Journalled(Enum):
    """How a command is kept in the timeline."""

    AS_TYPED = auto()
    AS_TIME = auto()  # it only lets time pass, which the times of the entries already show
    AS_PARTS = auto()  # what it does depends on what is on screen, so the commands that it ran stand in its place
    AS_EDITS = auto()  # it takes up edited files, and the edits stand in its place
    NEVER = auto()  # it acts on the timeline, and is no part of it


class CommandSpec(Struct, frozen=True):
    words: tuple[str, ...]
    params: tuple[Param, ...]
    run: Run
    settings: Settings | None = None
    changes: bool = True  # False for one that only looks
    takes_a_moment: bool = True
    destructive: bool = False  # the screen asks first
    needs: Needs = Needs.FILES
    journalled: Journalled = Journalled.AS_TYPED
    in_labs: bool = False  # a lab may be a stranger's, so its scripts may run only what says so here
    in_goals: bool = False  # a lab's goals may ask about what it shows
    in_loaded_scripts: bool = True
    takes_text: bool = False  # what does not parse as its one argument is taken as it stands, quotes and all
    is_last_result: bool = True  # for `expect last`
    keeps_focus: bool = False  # `why` and `fix` still mean what they meant before it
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


class Call(Struct, frozen=True):
    command: CommandSpec
    arguments: Mapping[str, Any]
    text: str  # as typed, but with secrets hidden


_declared: dict[tuple[str, ...], CommandSpec] = {}


def command(name: str, *params: Param, **traits: Any) -> Callable[[R], R]:
    def declare(run: R) -> R:
        _declared[tuple(name.split())] = CommandSpec(tuple(name.split()), params, run, **traits)
        return run

    return declare


def _verb_modules() -> dict[str, Path]:
    return modules_in("playground/*/verbs.py", "playground/*/verbs/[a-z]*.py")


@cache
def commands() -> Mapping[tuple[str, ...], CommandSpec]:
    """Those of every package that has a `verbs` module or folder."""
    for module in _verb_modules():
        importlib.import_module(module)
    return dict(sorted(_declared.items()))


@cache
def _modules_by_command() -> dict[str, list[str]]:
    return declarations(r'command\(\s*"([^"]+)"', _verb_modules())


def command_starting(words: Sequence[str]) -> CommandSpec | None:
    """The command that these words begin with. Where a module spells its name out, no other is loaded."""
    names = [tuple(words[:depth]) for depth in range(1, MOST_WORDS + 1)]
    for name in names:
        spellings = " ".join(name), " ".join(name[1:])  # the second for a subcommand
        for module in (module for spelling in spellings for module in _modules_by_command().get(spelling, ())):
            importlib.import_module(module)
        if name in _declared:
            return _declared[name]
    return next(filter(None, map(commands().get, names)), None)


def next_words(prefix: tuple[str, ...], allows: Callable[[CommandSpec], bool] = lambda _: True) -> list[str]:
    depth = len(prefix)
    allowed = (words for words, spec in commands().items() if allows(spec))
    return list(dict.fromkeys(words[depth] for words in allowed if words[:depth] == prefix and len(words) > depth))

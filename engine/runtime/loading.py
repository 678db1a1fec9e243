"""Loading code when it is needed, so that a start does not pay for features that nobody uses.

tests/test_start.py says what a start may load.
"""

import re
import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader
from pathlib import Path

ROOT = Path(__file__).parents[2]


class _LazyFinder:
    def __init__(self, prefixes: tuple[str, ...]) -> None:
        self.prefixes = prefixes

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name.startswith(self.prefixes) else None
        if spec and spec.loader and not spec.submodule_search_locations:
            spec.loader = LazyLoader(spec.loader)
        return spec


@contextmanager
def on_first_use(*others: str) -> Iterator[None]:
    """A module imported inside, as `from package import module`, runs when one of its names is first used.

    That includes `isinstance`, and an annotation that is not in quotes. It holds for the project's own modules, and
    for the `others` that are named.
    """
    sys.meta_path.insert(0, finder := _LazyFinder(("engine.", "playground.", *others)))
    try:
        yield
    finally:
        sys.meta_path.remove(finder)


def modules_in(*patterns: str) -> dict[str, Path]:
    """By name, in order. The patterns are of files, from the project's root."""
    paths = sorted(path for pattern in patterns for path in ROOT.glob(pattern))
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): path for path in paths}


def declarations(pattern: str, modules: dict[str, Path]) -> dict[str, list[str]]:
    """The modules that declare each name, which is the pattern's group. Their source is read, and not run."""
    found = defaultdict(list)
    for module, path in modules.items():
        for name in re.findall(pattern.encode(), path.read_bytes()):
            found[name.decode()].append(module)
    return dict(found)

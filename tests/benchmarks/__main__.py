"""Measures mqplay beside its baselines: `python -m tests.benchmarks [NAME...]`. Linux only.

Each `bench_NAME.py` here has a `measure()` that yields figures.
"""

import compileall
import importlib
import os
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def main(names):
    if unknown := set(names) - set(NAMES):
        sys.exit(f"unknown: {', '.join(unknown)}; there are: {', '.join(NAMES)}")
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the baselines are installed, and so have their bytecode
    compileall.compile_dir(ROOT / "engine", quiet=1)
    compileall.compile_dir(ROOT / "playground", quiet=1)
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    for name in names or NAMES:
        for figure in importlib.import_module(f"tests.benchmarks.bench_{name}").measure():
            met = "" if figure.met is None else "yes" if figure.met else "**no**"
            print(f"| {figure.work} | {figure.measured} | {figure.target} | {met} |", flush=True)


main(sys.argv[1:])

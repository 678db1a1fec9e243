"""Measures mqplay beside its baselines: `python -m tests.benchmarks [--against CHECKOUT] [NAME...]`. Linux only.

Each `bench_NAME.py` here has a `measure()` that yields figures.
"""

import argparse
import compileall
import importlib
import os
from pathlib import Path

from tests.benchmarks.checkouts import CHECKOUTS

NAMES = sorted(path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py"))


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.benchmarks")
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    parser.add_argument("--against", type=Path, metavar="CHECKOUT", help="another checkout, to measure in the same run")
    options = parser.parse_args()
    if unknown := set(options.names) - set(NAMES):
        parser.error(f"unknown: {', '.join(unknown)}; there are: {', '.join(NAMES)}")
    if options.against:
        if not (options.against / "playground/__main__.py").is_file():
            parser.error(f"{options.against} is not a checkout of mqplay")
        CHECKOUTS.append(options.against.resolve())
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # the baselines are installed, and so have their bytecode
    for checkout in CHECKOUTS:
        compileall.compile_dir(checkout / "engine", quiet=1)
        compileall.compile_dir(checkout / "playground", quiet=1)
    print("| Work | Measured | Target | Met |\n|---|---|---|---|")
    for name in options.names or NAMES:
        for figure in importlib.import_module(f"tests.benchmarks.bench_{name}").measure():
            met = "" if figure.met is None else "yes" if figure.met else "**no**"
            print(f"| {figure.work} | {figure.measured} | {figure.target} | {met} |", flush=True)


main()

"""The checkouts that are measured: this one, and the one that `--against` names."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
CHECKOUTS = [ROOT]


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_mib: float


def environment(checkout):
    """For a process that is to import that checkout's packages. Start it in that folder too."""
    return os.environ | {"PYTHONPATH": str(checkout)}


def cost_of(checkout, *arguments):
    """Of one `mqplay ARGUMENTS`, from its start to its end."""
    began, command = time.perf_counter(), [sys.executable, "-m", "playground", *map(str, arguments)]
    process = subprocess.Popen(command, cwd=checkout, env=environment(checkout), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    assert process.returncode == 0, command
    return Cost(time.perf_counter() - began, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def in_turn(measure, rounds=3):
    """The median of `measure(checkout)` for each checkout, this one first. Taking turns spreads the noise."""
    results = [[measure(checkout) for checkout in CHECKOUTS] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]

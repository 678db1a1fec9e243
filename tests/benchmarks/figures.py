"""What a benchmark reports, and what it reads about a process."""

import os
import re
from pathlib import Path
from typing import NamedTuple


class Figure(NamedTuple):
    work: str
    measured: str
    target: str = ""
    met: bool | None = None


def with_baseline(form, values):
    """This checkout's figure, and after it the baseline's, if there is one."""
    return form(values[0]) + "".join(f" (baseline: {form(value)})" for value in values[1:])


def peak_mib(pid):
    return int(re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

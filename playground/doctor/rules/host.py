"""The machine and the JVM options, for `--host-checks`. docs/tuning.md gives the reasons."""

import re
from collections.abc import Iterator
from typing import Any

from engine.conf.keys import parse_size
from engine.snapshot.views import HostView, JvmOption, Snapshot
from playground.doctor.model import Cause, Finding, Severity, finding
from playground.doctor.rules import rule
from playground.text.words import plain

ENOUGH_FILES = 65_535
USUAL_IHOP, G1_DEFAULT_IHOP = 30, 45
MOST_SWAPPINESS = 10


def _last(host: HostView, pattern: str) -> JvmOption | None:
    """Of an option that is given twice, Java takes the last."""
    return next((option for option in reversed(host.options) if re.fullmatch(pattern, option.text)), None)


def _about(
    snapshot: Snapshot, name: str, severity: Severity, variant: str, option: JvmOption | None, **words: Any
) -> Finding:
    script = snapshot.host and snapshot.host.script
    at = Cause(plain(option.text), option.file, option.line, option.text) if option else None
    place = at.place if at else script
    return finding(name, severity, (variant,), snapshot, variant=variant, at=at, place=place, **words)


@rule
def operating_system(snapshot: Snapshot) -> Iterator[Finding]:
    host = snapshot.host or HostView()
    if host.open_files is not None and host.open_files < ENOUGH_FILES:
        yield finding("open_files", "warning", (), snapshot, limit=host.open_files)
    if host.swappiness is not None and host.swappiness > MOST_SWAPPINESS:
        yield finding("swappiness", "info", (), snapshot, value=host.swappiness)


@rule
def heap(snapshot: Snapshot) -> Iterator[Finding]:
    host = snapshot.host or HostView()
    most, least = _last(host, r"-Xmx.+"), _last(host, r"-Xms.+")
    if most is None or (size := parse_size(most.text[4:])) is None:
        return
    if host.memory and size > host.memory // 2:
        fits = f"{max(min(host.memory // 2, 8 << 30) >> 28 << 8, 256)}m"
        severity: Severity = "error" if size >= host.memory else "warning"
        variant = "over" if size >= host.memory else "crowds"
        yield _about(snapshot, "heap_size", severity, variant, most, heap=size, memory=host.memory, fits=fits)
    start = least and parse_size(least.text[4:])
    if start is not None and start != size:
        variant = "inverted" if start > size else "grows"
        yield _about(snapshot, "heap_size", "error" if start > size else "info", variant, least, most=most.text[4:])


@rule
def collector(snapshot: Snapshot) -> Iterator[Finding]:
    host = snapshot.host or HostView()
    if host.script is None:
        return
    # The stock script names CMS too, in a branch for Java 7.
    g1, other = _last(host, r"-XX:[+-]UseG1GC"), _last(host, r"-XX:\+Use(ConcMarkSweep|Parallel|ParallelOld|Serial)GC")
    ihop = _last(host, r"-XX:InitiatingHeapOccupancyPercent=[0-9]{1,3}")
    is_g1 = g1.text[4] == "+" if g1 else other is None and (host.java or 8) >= 9
    percent = int(ihop.text.rpartition("=")[2]) if ihop else G1_DEFAULT_IHOP
    is_newer = _last(host, r"-XX:\+Use(Z|Shenandoah)GC") is not None
    if not (is_g1 or is_newer):
        yield _about(snapshot, "collector", "warning", "not_g1", other or g1)
    elif percent > USUAL_IHOP and not is_newer:
        severity: Severity = "warning" if percent > G1_DEFAULT_IHOP else "info"
        yield _about(snapshot, "collector", severity, "late", ihop or g1, percent=percent)
    biased = _last(host, r"-XX:[+-]UseBiasedLocking")
    if biased and (host.java or 0) >= 19 and not _last(host, r"-XX:\+IgnoreUnrecognizedVMOptions"):
        yield _about(snapshot, "biased_locking", "error", "gone", biased, java=host.java)
    elif biased.text[4] == "+" if biased else (host.java or 8) < 15:
        yield _about(snapshot, "biased_locking", "info", "on", biased)

"""Rules over a snapshot. A rule is a generator of findings, marked `@rule`, in any module here."""

import importlib
import pkgutil
from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial

from msgspec.structs import replace

from engine.snapshot.views import Snapshot
from playground.doctor.fixes.review import reviewed
from playground.doctor.model import Finding, Lazy

Rule = Callable[[Snapshot], Iterable[Finding]]
_SEVERITIES = ("error", "warning", "info")
_declared: list[Rule] = []


def rule(check: Rule) -> Rule:
    _declared.append(check)
    return check


@cache
def _rules() -> list[Rule]:
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return sorted(_declared, key=lambda check: check.__module__)


def examine(snapshot: Snapshot) -> list[Finding]:
    """Worst first."""
    findings, seen = [], Counter[tuple[str, ...]]()
    for finding in (finding for check in _rules() for finding in check(snapshot)):
        fixes = Lazy(partial(reviewed, finding.explanation.fixes, snapshot))
        finding = replace(finding, explanation=replace(finding.explanation, fixes=fixes))
        seen[identity := (finding.rule, *finding.about)] += 1
        is_repeat = seen[identity] > 1  # such as one wrong key on two lines
        findings.append(replace(finding, about=(*finding.about, f"#{seen[identity]}")) if is_repeat else finding)
    return sorted(findings, key=lambda finding: _SEVERITIES.index(finding.severity))

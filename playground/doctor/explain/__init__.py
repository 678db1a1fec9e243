"""The causes behind each kind of event, and its fixes. Any module here may declare explainers."""

import importlib
from functools import cache

from engine.events.base import Event
from engine.runtime.loading import declarations, modules_in
from playground.doctor.explain.builder import EXPLAINERS, OFFERS, ExplanationBuilder
from playground.doctor.headlines import wording_key
from playground.doctor.model import Fix
from playground.doctor.moment import Moment

_MODULES = modules_in("playground/doctor/explain/[a-z]*.py")
_EXPLAINED = declarations(r"explains\(([A-Z]\w+)\)", _MODULES)


@cache
def _load_explainers() -> None:
    """All at once, so that those of one kind of event always run in the same order."""
    for module in _MODULES:
        importlib.import_module(module)


def find_causes(event: Event, moment: Moment) -> ExplanationBuilder:
    if type(event).__name__ in _EXPLAINED:
        _load_explainers()
    why = ExplanationBuilder(event, moment)
    if key := wording_key("why", event):
        why.because(key.removeprefix("why."))
    for explainer in EXPLAINERS[type(event)]:
        explainer(event, why)
    why.causes = list(dict.fromkeys(why.causes))
    return why


def find_fixes(event: Event, present: Moment) -> tuple[Fix, ...]:
    _load_explainers()
    why = find_causes(event, present)
    for offer in OFFERS[type(event)]:
        offer(event, why)
    return tuple({fix.commands: fix for fix in why.fixes}.values())

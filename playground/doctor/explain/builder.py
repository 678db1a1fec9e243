"""The chain of causes behind an event, and its fixes.

locales/why.toml has the causes of most kinds of event. A function marked `@explains` adds those that lie in the
cluster. It runs at the event's own moment for the causes, which are recorded, and again on the present for the fixes.
A function marked `@offers` has only fixes to give, and runs only on the present.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from typing import Any, TypeVar

from msgspec.structs import replace

from engine.events.base import Event
from engine.events.nodes import NodeKind
from engine.events.settings import Effect
from engine.runtime.event_log import LogEntry
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.blockers import down
from playground.doctor.fixes.common import revive
from playground.doctor.fixes.review import reviewed
from playground.doctor.headlines import headline, words_of
from playground.doctor.model import Cause, Finding, Fix, cause_of
from playground.doctor.moment import Moment
from playground.text.formats import moment
from playground.text.words import t

E = TypeVar("E", bound=Event)


class ExplanationBuilder:
    """An explanation in the making."""

    def __init__(self, event: Event, when: Moment) -> None:
        self.event = event
        self.words = words_of(event)
        self.causes: list[Cause] = []
        self.fixes: list[Fix] = []
        self.has_looked = False  # at the cluster, and not only at the event
        self._moment = when

    @property
    def snapshot(self) -> Snapshot:
        self.has_looked = True
        return self._moment.snapshot

    @property
    def broker(self) -> BrokerView | None:
        """The one whose files the evidence is in."""
        return self._broker_in(self.snapshot)

    def _broker_in(self, snapshot: Snapshot) -> BrokerView | None:
        event = self.event
        return snapshot.broker(getattr(event, "node", "")) or snapshot.serving.get(getattr(event, "broker", ""))

    def because(self, key: str, /, broker: BrokerView | None = None, **more: object) -> None:
        """Here @conf cites the value in force. If the file says another, a cause of its own tells that."""
        for line in t(f"why.{key}", **(self.words | more)).splitlines():
            if not line.startswith("@"):
                self.causes.append(Cause(line))
                continue
            self.has_looked, snapshot = True, self._moment.brokers
            broker = broker or self._broker_in(snapshot)
            cause = cause_of(line, snapshot, broker)
            self.causes += _overridden(cause, broker) if broker and line.startswith("@conf:") else [cause]

    def earlier(self, span: int | None = None) -> list[LogEntry]:
        """The decisions of the last `span`, newest first."""
        self.has_looked, events = True, self._moment.events
        return [e for e in reversed(events.decisions()) if span is None or events.clock.now - e.time <= span]

    def because_of(self, entry: LogEntry, key: str, **more: object) -> None:
        """Names an earlier event, and then says how it led to this one."""
        clock = self._moment.events.clock
        text = t("why.earlier", time=moment(entry.time, clock.zone), event=headline(entry.event), number=entry.number)
        self.causes.append(Cause(text))
        self.because(key, None, **more)

    def offer(self, *fixes: Fix | None) -> None:
        if offered := list(filter(None, fixes)):
            self.fixes += reviewed(offered, self.snapshot)

    def findings(self, rules: Collection[str], *about: str) -> list[Finding]:
        """Those that are about all of these names."""
        self.has_looked = True
        return self._moment.findings(lambda finding: finding.rule in rules and {*about} <= {*finding.about})

    def offer_fixes_of(self, rules: Sequence[str], *about: str) -> None:
        """Of such findings, in the order of `rules`."""
        for finding in sorted(self.findings(rules, *about), key=lambda finding: rules.index(finding.rule)):
            self.fixes += finding.explanation.fixes

    def because_down(self, broker: BrokerView) -> None:
        """If it is stopped or frozen, says so and offers to bring it back."""
        if blocker := down(broker):
            self.causes.append(blocker.cause)
            self.offer(revive(NodeKind.BROKER, broker.name, broker.state))

    def consult(self, rules: Collection[str], *about: str) -> bool:
        """Adopts the causes and fixes of such findings."""
        found = self.findings(rules, *about)
        for finding in found:
            self.causes += finding.explanation.causes
            self.fixes += finding.explanation.fixes
        return bool(found)


def _overridden(cause: Cause, broker: BrokerView) -> list[Cause]:
    key, conf = cause.key or "", broker.conf
    if not broker.is_up or conf.effects.get(key) not in (Effect.RESTART, Effect.SOON):
        return [cause]
    if (says := conf.says(key)) == conf.in_force.get(key) and conf.line_of(key):
        return [cause]
    wording = f"why.overridden.{conf.effects[key] if conf.line_of(key) else 'removed'}"
    return [Cause(cause.text), replace(cause, text=t(wording, node=broker.name, key=key, says=says))]


Explainer = Callable[[E, ExplanationBuilder], None]
EXPLAINERS: dict[type[Event], list[Explainer[Any]]] = defaultdict(list)
OFFERS: dict[type[Event], list[Explainer[Any]]] = defaultdict(list)


def _declaring(table: list[Explainer[Any]]) -> Callable[[Explainer[E]], Explainer[E]]:
    def declare(explainer: Explainer[E]) -> Explainer[E]:
        table.append(explainer)
        return explainer

    return declare


def explains(kind: type[E]) -> Callable[[Explainer[E]], Explainer[E]]:
    return _declaring(EXPLAINERS[kind])


def offers(kind: type[E]) -> Callable[[Explainer[E]], Explainer[E]]:
    return _declaring(OFFERS[kind])

"""The cluster at one moment, with what the rules make of it. Both are worked out only if somebody asks."""

from collections.abc import Callable
from functools import cached_property

from engine.runtime.event_log import EventLog
from engine.snapshot.views import Snapshot
from playground.doctor.model import Finding
from playground.doctor.rules import examine
from playground.text.words import language


class Moment:
    def __init__(
        self,
        events: EventLog,
        take_snapshot: Callable[[], Snapshot],
        findings: list[Finding] | None = None,
        take_brokers: Callable[[], Snapshot] | None = None,
    ) -> None:
        self.events = events
        self._take_snapshot, self._take_brokers = take_snapshot, take_brokers
        self._findings = {} if findings is None else {language(): findings}
        self._by_identity: dict[str, dict[tuple[str, tuple[str, ...]], Finding]] = {}

    @cached_property
    def snapshot(self) -> Snapshot:
        return self._take_snapshot()

    @cached_property
    def brokers(self) -> Snapshot:
        """A snapshot that may have nothing but them."""
        return self._take_brokers() if self._take_brokers else self.snapshot

    def findings(self, wanted: Callable[[Finding], bool]) -> list[Finding]:
        """In the language now spoken. The rules run again for another language only if they found such a thing."""
        if language() not in self._findings:
            if any(not any(map(wanted, found)) for found in self._findings.values()):
                return []
            self._findings[language()] = examine(self.snapshot)
        return list(filter(wanted, self._findings[language()]))

    def finding(self, rule: str, about: tuple[str, ...]) -> Finding | None:
        """In the language now spoken. Thousands may be new at once, so none is searched for."""
        if language() not in self._by_identity:
            if language() not in self._findings and not self.findings(lambda f: (f.rule, f.about) == (rule, about)):
                return None
            self._by_identity[language()] = {(found.rule, found.about): found for found in self._findings[language()]}
        return self._by_identity[language()].get((rule, about))

"""The Doctor tab: what is wrong now, why, and the fix."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.cluster.snapshot import Snapshot
from playground.doctor.model import Finding
from playground.ui.dialogs.why import apply_fix, explanation_rows
from playground.ui.lines import Item, ItemListing, Page
from playground.ui.spans import SEVERITY_MARKS, Row
from playground.ui.tabs import View
from playground.words import t


class Findings(ItemListing):
    def make_items(self, width: int) -> list[Item]:
        self.title(t("ui.tab.doctor"))
        items = [
            Item([(" ", ""), SEVERITY_MARKS[f.severity], (f" {f.explanation.title}", "")], (f.rule, *f.about))
            for f in self.app.session.watch.findings
        ]
        return items or [Item([(" ✓ ", "success"), (t("results.no_findings"), "")])]

    @property
    def finding(self) -> Finding | None:
        return next((f for f in self.app.session.watch.findings if (f.rule, *f.about) == self.key), None)


class DoctorView(View):
    DEFAULT_CSS = """
    DoctorView Findings { height: 30%; min-height: 5; }
    DoctorView Page { height: 1fr; padding: 0 1; }
    """
    BINDINGS: ClassVar[list[BindingType]] = [Binding("f", "fix", id="fix", show=False)]

    def hints(self) -> tuple[str | tuple[str, str], ...]:
        return ("↑↓", "choose"), "fix", ("enter", "open_file"), "command"

    def compose(self) -> ComposeResult:
        self.findings, self.details = Findings(classes="panel"), Page(self._rows, classes="panel")
        yield self.findings
        yield self.details

    def _rows(self, width: int) -> list[Row]:
        finding = self.findings.finding
        return explanation_rows(finding.explanation, width, self.app.key_for("fix")) if finding else []

    def show(self, snapshot: Snapshot) -> None:
        self.findings.redraw()
        self.details.redraw()

    def on_listing_moved(self) -> None:
        self.details.redraw()

    def on_listing_chosen(self) -> None:
        finding = self.findings.finding
        if cause := next((cause for cause in (finding.explanation.causes if finding else ()) if cause.file), None):
            self.app.main.call_later(self.app.main.open_file, cause.file, cause.line)

    def action_fix(self) -> None:
        finding = self.findings.finding
        if finding and finding.explanation.fixes:
            entries = reversed(self.app.session.cluster.events.decisions())
            notices = (str(e.number) for e in entries if e.event.essence() == (finding.rule, finding.about))
            apply_fix(self.app, finding.explanation, next(notices, finding.rule), 1)


VIEW = DoctorView

"""The Doctor tab: what is wrong now, why, the fix here and on a real cluster, and the lab that shows it."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.snapshot.views import Snapshot
from playground.doctor.fixes.real_cluster import real_fix
from playground.doctor.lessons import lab_for
from playground.doctor.model import Finding
from playground.doctor.report import tally
from playground.language.catalogue import Needs
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.dialogs.confirm import Confirm
from playground.ui.dialogs.why import Why, apply_fix, cause_rows, fix_rows, offered_fixes, step_rows
from playground.ui.tabs import View
from playground.ui.widgets.clicks import all_clickable
from playground.ui.widgets.lines import Item, ItemListing, Page
from playground.ui.widgets.spans import SEVERITY_MARKS, Row, paragraph

LAB_KEY = "l"


class Findings(ItemListing):
    def make_items(self, width: int) -> list[Item]:
        monitor = self.app.session.monitor
        findings = monitor.findings
        self.title(t("ui.tab.doctor"), tally(findings) if findings else "")
        items = [
            Item([(" ", ""), SEVERITY_MARKS[f.severity], (f" {f.explanation.title}", "")], (f.rule, *f.about))
            for f in findings
        ]
        if not items and (progress := self.app.session.backend.first_round):
            return [Item([(f" … {t('ui.checking', done=progress[0], total=progress[1])}", "muted")])]
        mark = (" ⚠ ", "warning") if monitor.failing_producers else (" ✓ ", "success")
        return items or [Item(row) for row in paragraph(mark, monitor.without_findings(), "", width)]

    @property
    def finding(self) -> Finding | None:
        return next((f for f in self.app.session.monitor.findings if (f.rule, *f.about) == self.key), None)


class DoctorTab(View):
    DEFAULT_CSS = """
    DoctorTab {
        Findings { height: auto; min-height: 3; max-height: 32%; }
        Page { height: 1fr; padding: 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", id="fix", show=False),
        Binding("w", "why", id="why", show=False),
        Binding(LAB_KEY, "lab", show=False),
        Binding("pagedown", "read_on(1)", show=False, priority=True),
        Binding("pageup", "read_on(-1)", show=False, priority=True),
    ]
    OWN_KEYS = (
        ("f", "fix_finding"),
        ("w", "why_finding"),
        ("enter", "open_file"),
        (LAB_KEY, "its_lab"),
        ("PgDn", "read_on"),
        ("PgUp", "read_back"),
    )

    def hints(self) -> tuple[Hint, ...]:
        if (finding := self.findings.finding) is None:
            return ("command",)
        keys: list[Hint] = [("↑↓", "choose"), *[("f", "fix")] * bool(offered_fixes(self.app, finding.explanation))]
        keys += [("enter", "open_file")] * (self.app.session.offers(Needs.FILES) and bool(finding.evidence.file))
        return *keys, ("PgDn", "read_on"), *[(LAB_KEY, "its_lab")] * bool(self._lab(finding)), "command"

    def compose(self) -> ComposeResult:
        self.findings, self.details = Findings(classes="panel"), Page(self._rows, classes="panel")
        yield self.findings
        yield self.details

    def _lab(self, finding: Finding | None) -> str | None:
        """A lab takes the place of the playground, which a real cluster does not have."""
        is_possible = self.app.session.offers(Needs.FILES) and self.app.labs.play is None
        return lab_for(finding) if finding and is_possible else None

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        """With no lab to offer, its key goes to the lesson, as in every other tab."""
        return action != "lab" or self._lab(self.findings.finding) is not None

    def _rows(self, width: int) -> list[Row]:
        finding = self.findings.finding
        self.details.title(finding.rule if finding else "")
        if finding is None:
            return [
                row
                for text in t("doctor.screen.quiet").split("\n")
                for row in paragraph(("", ""), text, "muted", width)
            ]
        explanation, key_for = finding.told, self.app.key_for
        rows = cause_rows(explanation, width, self.app.main.open_evidence, roomy=self.has_class("-tall"))
        for number, fix in (offered := offered_fixes(self.app, explanation)):
            key = key_for("fix") if number == 1 else f"{key_for('why')} {number}"
            rows += [[]] * (number == 1) + fix_rows(fix, key, partial(self.action_fix, number), width, brief=number > 1)
        rows += step_rows(real_fix(finding, self.app.snapshot), "" if offered else finding.real_risk, width)
        if lab := self._lab(finding):
            offer = paragraph((f"{LAB_KEY} ", "bold primary"), t("doctor.screen.lab", lab=lab), "", width)
            rows += [[], *all_clickable(offer, self.action_lab)]
        return rows

    def show(self, snapshot: Snapshot) -> None:
        self.findings.redraw()
        self.details.redraw()

    def on_listing_moved(self) -> None:
        self.app.just_fixed = False  # the person has chosen this finding
        self.details.redraw()
        self.details.scroll_home(animate=False)

    def on_listing_chosen(self) -> None:
        if finding := self.findings.finding:
            self.app.main.open_evidence(finding.evidence)

    def action_read_on(self, pages: int) -> None:
        self.details.scroll_relative(y=pages * max(self.details.size.height - 1, 1), animate=False)

    def action_fix(self, number: int = 1) -> None:
        app, finding = self.app, self.findings.finding
        if finding and number <= len(finding.explanation.fixes):
            apply_fix(app, finding.explanation, app.session.monitor.name_of(finding), number, unseen=app.just_fixed)
        elif finding:
            self.app.main.feed.say(t("doctor.screen.by_hand"), "result")

    def action_why(self) -> None:
        if finding := self.findings.finding:
            self.app.push_screen(Why(finding.told, self.app.session.monitor.name_of(finding)))

    def action_lab(self) -> None:
        if lab := self._lab(self.findings.finding):
            command = self.app.line_for_lab(lab)
            question = t("doctor.screen.open_lab", lab=lab)
            self.app.push_screen(Confirm(question, command, lambda: self.app.run_line(command, confirmed=True)))


VIEW = DoctorTab

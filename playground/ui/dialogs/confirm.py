"""The second key before anything destructive."""

from collections.abc import Callable
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from playground.text.words import t
from playground.ui.dialogs.dialog import Dialog
from playground.ui.widgets.lines import Page
from playground.ui.widgets.spans import Row, paragraph


def risk_rows(risk: str, width: int) -> list[Row]:
    return paragraph(("  ! ", "bold warning"), t("app.risk", risk=risk), "warning", width) if risk else []


class Confirm(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("y", "confirm", show=False), Binding("n", "close", show=False)]
    CLOSING = "cancel"

    def __init__(self, question: str, details: str, then: Callable[[], object], *, risk: str = "") -> None:
        super().__init__()
        self.question, self.details, self.then, self.risk = question, details, then, risk

    def compose(self) -> ComposeResult:
        yield self.box(Page(self._rows), t("ui.confirm"), ("y", "go_ahead"))

    def _rows(self, width: int) -> list[Row]:
        details = [row for line in self.details.splitlines() for row in paragraph(("  ", ""), line, "", width)]
        details += [[], *risk_rows(self.risk, width)] if self.risk else []
        return [[], *paragraph(("⚠ ", "warning"), self.question, "bold", width), *[[]] * bool(details), *details]

    def action_confirm(self) -> None:
        self.action_close()
        self.then()

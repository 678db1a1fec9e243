"""One message's journey, then its ids, properties and body."""

from rich.cells import cell_len

from engine.protocol.record import Record
from engine.snapshot.search import Place
from playground.commands.journey import JourneyStep, body_text, journey
from playground.text.formats import moment, size
from playground.text.words import t
from playground.ui.widgets.lines import Page
from playground.ui.widgets.spans import Row, Span, fit, paragraph

_MARKS: dict[str, Span] = {
    "sent": ("▸", "primary"),
    "passed": ("·", "muted"),  # an offset alone does not say that it was consumed
    **dict.fromkeys(("ok", "replied", "copied", "ignored"), ("✓", "success")),
    **dict.fromkeys(("failed", "dead", "dropped", "given_up", "unreachable", "rolled_back"), ("✗", "error")),
    **dict.fromkeys(("duplicate", "filtered", "skipped", "not_copied"), ("!", "warning")),
    **dict.fromkeys(
        ("delayed", "timer", "retry_waits", "half", "checked", "waiting", "unflushed", "consuming", "more"),
        ("…", "muted"),
    ),
}


class JourneyPanel(Page):
    def __init__(self) -> None:
        super().__init__(self._rows, classes="panel")
        self.record: Record | None = None
        self.steps: list[JourneyStep] = []
        self._wanted: Place | None = None
        self._busy = False

    def follow(self, place: Place | None) -> None:
        self._wanted = place
        if not self._busy:
            self._busy = True
            self.run_worker(self.app.guarded(self._trace()))

    async def _trace(self) -> None:
        """While a key is held down, it skips to wherever the cursor has got."""
        try:
            while True:
                place, session = self._wanted, self.app.session
                self.steps = (
                    await journey(session.backend.browser, self.app.snapshot, session.backend.events, place)
                    if place
                    else []
                )
                self.record = session.backend.browser.record(place) if place else None
                self.redraw()
                if place == self._wanted:
                    return
        finally:
            self._busy = False

    def _rows(self, width: int) -> list[Row]:
        record = self.record
        rows: list[Row] = []
        self.title(t("ui.messages.journey"), record.msg_id if record else "")
        if record is None:
            return []
        for step in self.steps:
            stamp = moment(step.time, self.app.snapshot.zone) if step.time else t("ui.messages.now")
            mark, ink = _MARKS.get(step.kind, ("●", "accent"))
            first, *rest = paragraph((" " * 12, ""), step.text, "", width)
            rows += [[(f" {fit(stamp, 8, right=True)} ", "muted"), (f"{mark} ", ink), *first[1:]], *rest]
        rows.append([])
        facts = {
            "offsetMsgId": record.offset_id,
            **record.properties,
            t("ui.messages.body", size=size(len(record.plain_body()))): body_text(record, 2000),
        }
        room = min(max(map(cell_len, facts)), 24)
        for name, value in facts.items():
            rows += paragraph((f" {fit(name, room)} ", "muted"), value[:2000], "", width)
        return rows

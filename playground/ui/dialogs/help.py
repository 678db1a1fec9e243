"""Keys, symbols and commands on one page."""

from functools import partial

from textual.app import ComposeResult

from playground.language.catalogue import commands
from playground.text.words import t
from playground.ui.actions import ACTIONS
from playground.ui.dialogs.dialog import Dialog
from playground.ui.tabs import TABS, view_class
from playground.ui.widgets.clicks import OnClick, clickable
from playground.ui.widgets.lines import Page
from playground.ui.widgets.spans import Row, clip, fit, paragraph

LEGEND = (
    ("━━", "success", "consumed"),
    ("╍╍", "warning", "lag"),
    ("··", "muted", "expired"),
    ("●", "primary", "message"),
    ("◆·▸●", "owner1", "move"),
    ("◆▃", "owner0", "cell"),
    ("w4 r4", "", "counts"),
    ("a:4", "", "route"),
    ("●◐○✗", "", "states"),
    ("≠", "error", "link"),
    ("★", "primary", "master"),
)


class Help(Dialog):
    """A click on a key closes the page and does what the key does. One on a command opens its form."""

    OUTLIVES_CLUSTER = True

    def compose(self) -> ComposeResult:
        yield self.box(Page(self._rows), t("ui.help.title"))

    def _after_closing(self, row: Row, then: OnClick) -> Row:
        def on_click() -> None:
            self.action_close()
            self.app.main.call_later(then)

        return clickable(row, on_click)

    def _keys(self, title: str, keys: list[tuple[str, str, OnClick]], width: int) -> list[Row]:
        """In two columns."""
        cells = [
            self._after_closing([(fit(key, 7), "bold primary"), (t(f"keys.{name}.long"), "")], on_click)
            for key, name, on_click in keys
        ]
        half = -(-len(cells) // 2)
        pairs = zip(cells[:half], [*cells[half:], []], strict=False)
        return [[], [(title, "bold")], *([*clip(left, width // 2 - 1), (" ", ""), *right] for left, right in pairs)]

    async def _press_in(self, tab: str, key: str) -> None:
        await self.app.main.action_tab(tab)
        if self.app.main.tab == tab:
            self.app.action_press(key)

    def _rows(self, width: int) -> list[Row]:
        app = self.app
        keys: list[tuple[str, str, OnClick]] = [
            (app.key_for(a.id), a.id, partial(app.perform, a.id)) for a in ACTIONS if app.can(a.id)
        ]
        following = (app.tabs * 2)[app.tabs.index(app.main.tab) + 1]
        keys += [(f"1-{len(TABS)}", "tabs", partial(app.main.action_tab, following))]
        keys += [("tab", "panels", partial(app.action_press, "tab"))]
        rows = paragraph(("", ""), t("ui.help.intro"), "", width)
        for tab in sorted(app.tabs, key=lambda tab: tab != app.main.tab):
            own = [(app.remapped(key), name) for key, name in view_class(tab).OWN_KEYS]
            title = t("ui.help.tab_keys", tab=t(f"ui.tab.{tab}"))
            rows += self._keys(title, [(key, name, partial(self._press_in, tab, key)) for key, name in own], width)
            if tab == app.main.tab:
                rows += self._keys(t("ui.help.keys"), keys, width)
        rows += [[], [(t("ui.help.symbols"), "bold")]]
        for symbol, ink, name in LEGEND:
            rows += paragraph((fit(symbol, 7), ink), t(f"ui.legend.{name}"), "", width)
        rows += [[], [(t("ui.help.commands"), "bold")]]
        column = max(len(command.name) for command in commands().values()) + 1
        for command in filter(app.session.backend.allows, commands().values()):
            about = paragraph((fit(command.name, column), "accent"), command.summary, "", width)
            rows += [self._after_closing(row, partial(app.main.start_command, command)) for row in about]
        return rows

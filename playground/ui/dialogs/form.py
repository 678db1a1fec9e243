"""A form for any command. It builds the command line as it is filled in, and the parser validates that."""

import shlex
from collections.abc import Mapping
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.content import Content
from textual.suggester import SuggestFromList
from textual.widget import Widget
from textual.widgets import Checkbox, Input, Label

from playground.language.catalogue import Param, commands
from playground.language.parser import parse, split
from playground.text.problems import Problem
from playground.text.words import t
from playground.ui.dialogs.dialog import Dialog
from playground.ui.dialogs.picker import Pick, Picker
from playground.ui.dialogs.prefill import group_for, prefill
from playground.ui.widgets.clicks import OnClick, clickable
from playground.ui.widgets.lines import Lines, Page
from playground.ui.widgets.spans import Row, fit, paragraph, shorten

SETTINGS_LABEL = "key=value"
TICKED_FROM_A_LIST = ("BROKER", "CLUSTER")
WIDEST, FRAME, ROWS_BELOW = 100, 5, 8  # cells, as the stylesheets have them


def _label(param: Param) -> str:
    return param.flags[-1] if param.flags else param.name


def _default(param: Param) -> str:
    """As it would be typed, in brackets. Empty if there is none."""
    if param.required or param.default in (None, ""):
        return ""
    return f" ({str(param.default).lower() if isinstance(param.default, bool) else param.default})"


class Tick(Checkbox):
    """Textual's box is hard to see. It always holds an X, and only its colour changes."""

    def render(self) -> Content:
        label = shorten(self.label.plain, self.size.width - len("[x] ")) if self.name else self.label.plain
        return Content.assemble(("[", "$muted"), ("✓" if self.value else " ", "bold $success"), ("] ", "$muted"), label)


class Field(Input):
    """While it is empty it says what it is for. That is cut to fit, and the default value stays in view."""

    def __init__(
        self, value: str, meaning: str, options: list[str], default: str = "", *, secret: bool = False
    ) -> None:
        suggester = SuggestFromList(options, case_sensitive=False)
        super().__init__(value, meaning + default, suggester=suggester, password=secret, compact=True)
        self.meaning, self.default = meaning, default

    def on_resize(self) -> None:
        self.placeholder = fit(self.meaning, self.size.width - cell_len(self.default)).rstrip() + self.default


class PickButton(Lines):
    """Beside a field whose values can be listed."""

    DEFAULT_CSS = "PickButton { width: 8; height: 1; margin-left: 1; overflow: hidden; }"

    def __init__(self, on_click: OnClick) -> None:
        super().__init__()
        self.pick = on_click

    def draw(self, index: int, width: int) -> Row:
        return clickable([(fit(f" ▾ {t('keys.pick.short')}", width), "accent on_selection")], self.pick)


class Form(Dialog):
    DEFAULT_CSS = """
    Form {
        VerticalScroll { height: auto; scrollbar-size-vertical: 1; }
        .field { height: auto; }
        .field > Label { color: $muted; }
        .field > Label.required { color: $foreground; text-style: bold; }
        .field:focus-within > Label { color: $primary; }
        .field > Input { width: 1fr; }
        .ticks { width: 1fr; height: auto; layout: grid; grid-rows: 1; }
        Tick { width: 1fr; background: $background; }
        Tick.-textual-compact:focus { background: $selection; }
        .summary { width: 1fr; color: $primary; }
        #status { height: 5; overflow: hidden; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "submit", show=False, priority=True),
        Binding("down,tab", "app.focus_next", show=False, priority=True),
        Binding("up,shift+tab", "app.focus_previous", show=False, priority=True),
        Binding("pagedown", "pick", show=False, priority=True),
    ]
    OUTLIVES_CLUSTER = True  # it holds what the person has typed

    def __init__(self, name: str, values: Mapping[str, str] | None = None) -> None:
        super().__init__()
        self.command = commands()[tuple(name.split())]
        self.given = values or {}
        self._label_width = max(map(len, [SETTINGS_LABEL, *map(_label, self.command.params)])) + 2
        self.fields: dict[str, list[Input | Checkbox]] = {}
        self.options: dict[str, list[str]] = {}  # by field
        self.status = Page(self._status_rows, id="status")
        self.status.can_focus = False

    def compose(self) -> ComposeResult:
        self.suggested = prefill(self.command, self.app.snapshot, self.app.selection)
        values = self.suggested | dict(self.given)
        rows = [self._field(param, values.get(param.name, "")) for param in self.command.params]
        if settings := self.command.settings:
            self.options["settings"] = [f"{key}=" for key in settings.keys]
            entry = Field(values.get("settings", ""), self.command.describe("settings"), self.options["settings"])
            entry.select_on_focus = False
            self.fields["settings"] = [entry]
            rows.append(self._row("settings", SETTINGS_LABEL, settings.required, entry))
        title = f"{self.command.name} · {self.command.summary}"
        if cell_len(title) > self._width - len("╭─  ─╮"):
            title, rows = self.command.name, [Label(Content(self.command.summary), classes="summary"), *rows]
        fields = VerticalScroll(*rows, can_focus=False)
        fields.styles.max_height = max(self.app.size.height - ROWS_BELOW, 1)
        keys = [("enter", "run"), *[("PgDn", "pick_value")] * any(self.options.values()), ("↑↓", "fields")]
        yield self.box(Vertical(fields, self.status), title, *keys)

    @property
    def _width(self) -> int:
        return min(self.app.size.width, WIDEST)

    def _row(self, name: str, label: str, required: bool, entry: Widget) -> Widget:
        buttons = [PickButton(partial(self._pick, name))] if self.options.get(name) else []
        return Horizontal(
            Label(label.ljust(self._label_width), classes="required" * required), entry, *buttons, classes="field"
        )

    def _field(self, param: Param, value: str) -> Widget:
        meaning = self.command.describe(param.name)
        options = list(param.kind.options(self.app.snapshot)) if param.kind else []
        entries: list[Input | Checkbox]
        if param.kind is None:
            entries = [Tick(Content(meaning), compact=True)]
        elif param.many and options and param.kind.placeholder in TICKED_FROM_A_LIST:
            entries = [Tick(Content(option), option == value, name=option, compact=True) for option in options]
        else:
            self.options[param.name] = options
            entries = [Field(value, meaning, options, _default(param), secret=param.kind.secret)]
        self.fields[param.name] = entries
        entry: Widget = entries[0]
        if len(entries) > 1:
            entry, each = Horizontal(*entries, classes="ticks"), max(map(cell_len, options)) + len("[x]   ")
            entry.styles.grid_size_columns = max((self._width - FRAME - self._label_width) // each, 1)
        return self._row(param.name, _label(param), param.required, entry)

    @property
    def _focused_field(self) -> str | None:
        return next((name for name, entries in self.fields.items() if self.focused in entries), None)

    def action_pick(self) -> None:
        """For the focused field, or else the nearest one after it that has a list."""
        names = list(self.fields)
        at = names.index(self._focused_field) if self._focused_field else 0
        if name := next((name for name in names[at:] + names[:at] if self.options.get(name)), None):
            self._pick(name)

    def _pick(self, name: str) -> None:
        picks = [Pick(option, "", partial(self._put, name, option)) for option in self.options[name]]
        self.app.push_screen(Picker(self.command.describe(name), picks))

    def _put(self, name: str, value: str) -> None:
        """A field that takes several values gains one, unless all it has is the form's own suggestion."""
        entry = self.fields[name][0]
        assert isinstance(entry, Input)
        many = name == "settings" or any(param.many for param in self.command.params if param.name == name)
        kept = entry.value.strip() if many and entry.value != self.suggested.pop(name, None) else ""
        entry.value = kept if value in kept.split() else f"{kept} {value}".strip()
        entry.select_on_focus, entry.cursor_position = False, len(entry.value)
        self.set_focus(entry)

    def on_mount(self) -> None:
        """Starts at the first thing that the caller has not decided, or at a value that is there to be changed."""
        names = [name for name in ("settings", "value") if name in self.given]
        names += [name for name in self.fields if name not in self.given]
        self.set_focus(self.fields[names[0]][0] if names else None)

    def _values(self, name: str, many: bool) -> list[str]:
        values = []
        for entry in self.fields[name]:
            if isinstance(entry, Checkbox):
                values += [entry.name or ""] * entry.value
            elif entry.value.strip():
                values += split(entry.value)[0] if many else [entry.value.strip()]
        return values

    def line(self) -> str:
        words = list(self.command.words)
        for param in self.command.params:
            values = self._values(param.name, param.many)
            if param.required and not values:
                raise Problem(t("ui.fill_in", field=_label(param)))
            for value in values:
                words += [*param.flags[:1], *([value] if param.kind else [])]
        settings = self._values("settings", True) if self.command.settings else []
        if self.command.settings and self.command.settings.required and not settings:
            raise Problem(t("ui.fill_in", field=SETTINGS_LABEL))
        return shlex.join(words + settings)

    def _status_rows(self, width: int) -> list[Row]:
        focused = self._focused_field
        rows: list[Row] = [[], *paragraph(("", ""), self.command.describe(focused) if focused else "", "muted", width)]
        try:
            call = parse(self.line())
        except Problem as problem:
            return rows + paragraph(("✗ ", "error"), str(problem), "error", width)
        return rows + paragraph((": ", "bold primary"), call.text if call else "", "primary", width)

    def on_input_changed(self, message: Input.Changed) -> None:
        if self.command.name == "consumer add" and message.input in self.fields["topics"]:
            self._suggest_group(next(iter(message.value.split()), None))
        self.status.redraw()

    def _suggest_group(self, topic: str | None) -> None:
        """The group follows the topic, until the person chooses one."""
        entry = self.fields["group"][0]
        if isinstance(entry, Input) and entry.value == self.suggested.get("group"):
            entry.value = self.suggested["group"] = group_for(topic, self.app.snapshot, self.app.selection.group)

    def on_checkbox_changed(self) -> None:
        self.status.redraw()

    on_descendant_focus = on_checkbox_changed

    def action_submit(self) -> None:
        try:
            line = self.line()
            parse(line)
        except Problem:
            return self.app.bell()
        self.action_close()
        self.app.run_line(line)

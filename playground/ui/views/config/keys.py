"""Every key of a broker: its value in the file, in force and in topics.json, side by side."""

import shlex

from engine.conf.document import as_typed
from engine.conf.keys import KEYS
from engine.conf.settings import usual_effect
from engine.conf.versions import DEFAULT, Profile
from engine.events.settings import Effect
from engine.snapshot.views import BrokerView
from playground.text.words import t
from playground.ui.views.config.notes import EFFECT_MARKS
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import Row, fit, fit_name
from playground.ui.widgets.table import Column, TableLayout

TEMPLATE_KEYS = ("autoCreateTopicEnable", "defaultTopicQueueNums")
ROOMY, SLIM = 90, 57


def _stored(broker: BrokerView, key: str) -> str:
    template = broker.stored_template
    if template is None or key not in TEMPLATE_KEYS:
        return ""
    return f"perm {template.perm}" if key == "autoCreateTopicEnable" else str(template.write_queue_nums)


def _visible(value: str) -> str:
    """A space at the end is part of the value."""
    return value.rstrip() + "␣" * (len(value) - len(value.rstrip()))


def _columns(width: int) -> tuple[int, int, int]:
    """Cells for the key, for each of its two values, and for the stored one. The rest is for the effect."""
    if width >= ROOMY:
        return 36, (width - 74) // 2, 8
    if width < SLIM:
        return max(width - 20, 4), 9, 0
    name = 22 + max(width - 63, 0) // 2
    return name, (width - name - 19) // 2, 7


class KeyTable(Listing):
    CURSOR_NEEDS_FOCUS = HAS_HEADINGS = True

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.broker: BrokerView | None = None
        self.names: list[str] = []

    @property
    def _profile(self) -> Profile:
        return self.broker.conf.next_profile if self.broker else DEFAULT

    @property
    def _is_real(self) -> bool:
        """Then only the values in force are known."""
        return self.app.snapshot.source == "cluster"

    def _is_changed(self, key: str) -> bool:
        default = self._profile.keys[key].default
        return (
            self.broker is not None and default is not None and self.broker.conf.in_force.get(key, default) != default
        )

    def count(self, width: int) -> int:
        """What needs attention comes first, then the rest of the file, then every other key. No row moves in use."""
        effects = self.broker.conf.effects if self.broker else {}
        if self.names and self.screen.focused is self:
            self.names += sorted(effects.keys() - {*self.names})
        elif self._is_real:
            self.names = ["", *sorted(self._profile.keys, key=lambda key: (not self._is_changed(key), key.lower()))]
        else:
            calm = (Effect.IN_FORCE, Effect.UNMODELLED)
            first = sorted(effects, key=lambda key: (effects[key] in calm, key not in TEMPLATE_KEYS))
            self.names = ["", *first, *sorted(self._profile.keys.keys() - effects.keys(), key=str.lower)]
        self.cursor = max(self.cursor, 1)
        self.title(t("ui.config.keys"), self._about_cursor())
        return len(self.names)

    def _about_cursor(self) -> str:
        key = self.names[min(self.cursor, len(self.names) - 1)]
        if not self.has_focus or self._is_real or (spec := self._profile.keys.get(key)) is None:
            return ""
        return t(
            "ui.config.about_key",
            type=spec.type,
            default=spec.default or "–",
            effect=t(f"ui.config.on_change.{usual_effect(key, self._profile)}"),
        )

    def selectable(self, index: int) -> bool:
        return index > 0

    def draw(self, index: int, width: int) -> Row:
        if self.broker is None or index >= len(self.names):
            return []
        if self._is_real:
            return self._real_row(self.broker, self.names[index], width)
        roomy = width >= ROOMY
        name, value, stored = _columns(width)
        if index == 0:
            titles = zip(("key", "file", "in_force", "stored"), (name, value, value, stored), strict=True)
            return [(fit(t(f"ui.config.column.{title}"), cells), "muted") for title, cells in titles]
        key, conf = self.names[index], self.broker.conf
        line = conf.document.settings.get(key) if conf.document else None
        effect = conf.effects.get(key) or (
            Effect.UNMODELLED if usual_effect(key, self._profile) is Effect.UNMODELLED else None
        )
        mark, ink = EFFECT_MARKS[effect] if effect else ("", "")
        words = t(f"app.effect.{effect}" if roomy else f"ui.config.effect.{effect}") if effect else ""
        if effect is Effect.IGNORED and conf.document and key in conf.document.values and KEYS[key].type == "boolean":
            words = t("ui.config.misread" if roomy else "ui.config.effect.misread")
        return [
            (fit_name(as_typed(key), name - 1) + " ", "accent" if line else "muted"),
            (fit(_visible(as_typed(line.value)) if line else "", value - 1) + " ", ""),
            (fit(conf.in_force.get(key, "") if self.broker.is_up else "–", value - 1) + " ", "" if line else "muted"),
            (fit(_stored(self.broker, key), stored), "bold warning" if effect is Effect.SHADOWED else ""),
            (f"{mark} {words}" if width >= SLIM else mark, ink),
        ]

    def _real_row(self, broker: BrokerView, key: str, width: int) -> Row:
        names = Column(t("ui.config.column.key"), 24, 44, is_name=True)
        value, default = Column(t("ui.config.column.in_force"), 12, 40), Column(t("ui.config.column.default"), 8, 20)
        table = TableLayout({"key": names, "value": value, "default": default}, width)
        if (spec := self._profile.keys.get(key)) is None:
            return [] if key else table.headings()
        is_changed = self._is_changed(key)
        return table.row(
            key=(key, "accent" if is_changed else "muted"),
            value=(broker.conf.in_force.get(key, "") if broker.is_up else "–", ""),
            default=((spec.default or "–") * is_changed, "muted"),
        )

    def on_listing_chosen(self) -> None:
        if self.broker is None:
            return
        key = self.names[self.cursor]
        if self._is_real:
            values = {"address": self.broker.name, "key": key, "value": self.broker.conf.says(key)}
            self.app.main.action_form("mqadmin updateBrokerConfig", values)
        else:
            setting = shlex.quote(f"{key}={self.broker.conf.says(key)}")
            self.app.main.action_form("conf set", {"broker": self.broker.name, "settings": setting})

"""Themes are TOML files. Each gives Textual its colours, and the hand-drawn widgets their ink."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import msgspec
from rich.style import Style
from textual.theme import Theme

from playground.text.problems import unknown
from playground.ui.appearance.preferences import read_toml, unusable

THEMES = Path(__file__).parents[3] / "themes"
Color = Annotated[str, msgspec.Meta(pattern="^#[0-9a-fA-F]{6}$")]
CUBE_LEVELS, GREY_LEVELS = (0, 95, 135, 175, 215, 255), range(8, 239, 10)  # of a terminal's 256 colours


def _nearest_of_256(color: str) -> str:
    def nearest(levels: Iterable[int], value: float) -> int:
        return min(levels, key=lambda level: abs(level - value))

    red, green, blue = rgb = bytes.fromhex(color[1:])
    brightness = 0.3 * red + 0.59 * green + 0.11 * blue
    in_cube, grey = [nearest(CUBE_LEVELS, value) for value in rgb], [nearest(GREY_LEVELS, brightness)] * 3
    return "#" + bytes(min(in_cube, grey, key=lambda candidate: math.dist(candidate, rgb))).hex()


class Colors(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    background: Color
    surface: Color
    selection: Color
    border: Color
    foreground: Color
    muted: Color
    primary: Color
    accent: Color
    success: Color
    warning: Color
    error: Color


class ThemeFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    format: Literal[1]
    dark: bool
    colors: Colors
    owners: Annotated[tuple[Color, ...], msgspec.Meta(min_length=1)]

    def for_terminal(self, color_system: str | None) -> "ThemeFile":
        """With 256 colours, each becomes the nearest of those. Left to itself, Rich makes dark blue-greys black."""
        if color_system != "256":
            return self
        colors = Colors(*map(_nearest_of_256, msgspec.structs.astuple(self.colors)))
        return msgspec.structs.replace(self, colors=colors, owners=tuple(map(_nearest_of_256, self.owners)))

    def for_textual(self, name: str) -> Theme:
        c = self.colors
        variables = {
            "line": c.border,
            "muted": c.muted,
            "selection": c.selection,
            "border": c.primary,
            "border-blurred": c.border,
            "scrollbar": c.border,
            "scrollbar-hover": c.muted,
            "scrollbar-active": c.primary,
            "scrollbar-background": c.background,
            "scrollbar-background-hover": c.background,
            "scrollbar-background-active": c.background,
            "block-cursor-background": c.selection,
            "block-cursor-foreground": c.foreground,
            "input-selection-background": c.selection,
        }
        return Theme(
            name,
            c.primary,
            c.accent,
            c.warning,
            c.error,
            c.success,
            c.accent,
            c.foreground,
            c.background,
            c.surface,
            c.surface,
            dark=self.dark,
            variables=variables,
        )


def read_theme(path: Path) -> ThemeFile:
    """One that `extends` a shipped theme need only say what differs. Raises Problem."""
    plain = read_toml(path)
    if (name := plain.pop("extends", None)) is not None:
        names = [shipped.stem for shipped in sorted(THEMES.glob("*.toml"))]
        if name not in names:
            raise unusable(path, unknown("settings.unknown_theme", str(name), names, names=", ".join(names)))
        base, colors = read_toml(THEMES / f"{name}.toml"), plain.get("colors", {})
        plain = base | plain | {"colors": base["colors"] | colors if isinstance(colors, dict) else colors}
    try:
        return msgspec.convert(plain, ThemeFile)
    except msgspec.ValidationError as error:
        raise unusable(path, error) from None


def shipped_themes() -> dict[str, ThemeFile]:
    return {path.stem: read_theme(path) for path in sorted(THEMES.glob("*.toml"))}


class Ink(dict[str, Style]):
    """Styles by name: a theme's colours, `owner0` and so on, `on_COLOR`, and attributes. `"bold warning"` is both."""

    def __init__(self, theme: ThemeFile) -> None:
        self.theme = theme
        self._colors: dict[str, str] = msgspec.structs.asdict(theme.colors)

    def __missing__(self, names: str) -> Style:
        style = self[names] = Style.parse(" ".join(map(self._word, names.split())) or "none")
        return style

    def _word(self, name: str) -> str:
        if name.startswith("owner"):
            return self.theme.owners[int(name.removeprefix("owner")) % len(self.theme.owners)]
        return f"on {self._colors[name[3:]]}" if name.startswith("on_") else self._colors.get(name, name)

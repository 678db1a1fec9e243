import itertools
import math

import pytest
from rich.color import ColorSystem
from textual.color import Color

from playground.ui.appearance import preferences
from playground.ui.appearance.themes import shipped_themes
from playground.ui.palette import palette_entries
from tests.screen import at_the_screen

BROKER = "broker add broker-a\nsend Orders"
# Machado, Oliveira and Fernandes (2009), at full severity, on linear RGB.
DICHROMATS = {
    "protan": ((0.152286, 1.052583, -0.204868), (0.114503, 0.786281, 0.099216), (-0.003882, -0.048116, 1.051998)),
    "deutan": ((0.367322, 0.860646, -0.227968), (0.280085, 0.672501, 0.047413), (-0.011820, 0.042940, 0.968881)),
    "tritan": ((1.255528, -0.076749, -0.178779), (-0.078411, 0.930809, 0.147602), (0.004733, 0.691367, 0.303900)),
}


@pytest.fixture
def config(tmp_path, monkeypatch):
    monkeypatch.setenv("MQPLAY_CONFIG", str(folder := tmp_path / "config"))
    (folder / "themes").mkdir(parents=True)
    return folder


def linear(color):
    return [c / 12.92 if c <= 0.04045 else ((c + 0.055) / 1.055) ** 2.4 for c in Color.parse(color).normalized]


def contrast(one, other):
    weights = (0.2126, 0.7152, 0.0722)
    low, high = sorted(sum(w * c for w, c in zip(weights, linear(color), strict=True)) for color in (one, other))
    return (high + 0.05) / (low + 0.05)


@pytest.mark.parametrize(("name", "least"), [("high-contrast", 7), ("colour-blind", 4.5)])
def test_every_ink_can_be_read_on_every_background(name, least):
    theme = shipped_themes()[name]
    c = theme.colors
    inks = (c.foreground, c.muted, c.primary, c.accent, c.success, c.warning, c.error, *theme.owners)
    assert min(contrast(ink, paper) for ink in inks for paper in (c.background, c.surface, c.selection)) >= least


@pytest.mark.parametrize("eye", DICHROMATS)
def test_good_lagging_and_failed_stay_apart_for_each_kind_of_colour_blindness(eye):
    from textual.color import rgb_to_lab

    def seen(color):
        mixed = (sum(w * c for w, c in zip(row, linear(color), strict=True)) for row in DICHROMATS[eye])
        return rgb_to_lab(Color(*(round(255 * min(max(c, 0), 1) ** (1 / 2.2)) for c in mixed)))

    c = shipped_themes()["colour-blind"].colors
    assert min(math.dist(*pair) for pair in itertools.combinations(map(seen, (c.success, c.warning, c.error)), 2)) > 25


async def test_with_256_colours_the_backgrounds_of_every_theme_stay_apart(tmp_path, config, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("COLORTERM")
    (config / "themes" / "mine.toml").write_text('format = 1\nextends = "dark"\n')
    async with at_the_screen(tmp_path / "home") as person:
        for name in (*shipped_themes(), "mine"):
            person.app.appearance.use_theme(name)
            papers = [person.app.ink[paper].color for paper in ("background", "surface", "selection", "border")]
            assert len({paper.downgrade(ColorSystem.EIGHT_BIT).number for paper in papers}) == 4, name


def background(person):
    return person.app.screen.styles.background.hex.lower()


async def test_a_theme_of_ones_own_reloads_and_a_broken_one_changes_nothing(tmp_path, config):
    mine = config / "themes" / "mine.toml"
    mine.write_text('extends = "light"\n[colors]\nbackground = "#fff0f0"\n')
    (config / "settings.toml").write_text('theme = "mine"\n')
    async with at_the_screen(tmp_path / "home", BROKER) as person:
        assert background(person) == "#fff0f0"
        mine.write_text('extends = "dark"\n[colors]\nbackground = "#001122"\nprimary = "#abcdef"\n')
        await person.until(lambda: background(person) == "#001122")
        assert "#abcdef" in person.app.export_screenshot()
        mine.write_text('extends = "dark"\n[colors]\nbackground = "blue"\n')
        await person.until(lambda: "mine.toml is not in force" in person.sees)
        assert "colors.background" in person.sees and background(person) == "#001122"


async def test_what_is_chosen_in_the_palette_is_remembered(tmp_path, config):
    async with at_the_screen(tmp_path / "home", BROKER) as person:
        entries = {entry.name: entry.then for entry in palette_entries(person.app)}
        entries["Theme: high-contrast"]()
        entries["Motion: reduced"]()
    assert '# why = "w"' in preferences.settings_file().read_text("utf-8")
    async with at_the_screen(tmp_path / "home") as person:
        assert (background(person), person.app.animation_level) == ("#ffffff", "none")


async def test_keys_are_remapped_in_the_hints_and_under_the_fingers(tmp_path, config):
    (config / "settings.toml").write_text('[keys]\nsend = "!"\ntab_config = "f2"\n')
    async with at_the_screen(tmp_path / "home", BROKER) as person:
        assert " ! send" in person.sees
        await person.press("s")
        assert person.app.screen is person.app.main
        await person.press("!")
        assert "send · " in person.sees
        await person.press("escape", "f2")
        assert person.app.main.tab == "config"
        (config / "settings.toml").write_text("")
        await person.until(lambda: person.app.key_for("send") == "s")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[keys]\nsned = "x"', "send"),
        ('[keys]\nsend = "w"', "send and why would both be on w"),
        ('[keys]\nsend = "contrl+x"', "is not a key"),
        ('[keys]\nsend = "enter"', "navigation"),
        ('theme = "ligth"', "light"),
        ("format = 2", "newer"),
        ("theme = ", "settings.toml is not in force"),
    ],
)
async def test_bad_settings_are_named_and_the_app_still_opens(tmp_path, config, text, cause):
    (config / "settings.toml").write_text(text)
    async with at_the_screen(tmp_path / "home") as person:
        assert cause in person.app.greetings[0][0]
        assert person.app.key_for("send") == "s"

"""Where the shipped themes and saves are: beside this package, in a checkout and in an installation alike."""

from pathlib import Path

THEMES = Path(__file__).parent.parent / "themes"
SAVES = Path(__file__).parent.parent / "saves"
SETUP = "setup.mqp"


def save_names() -> list[str]:
    return sorted(path.parent.name for path in SAVES.glob(f"*/{SETUP}"))

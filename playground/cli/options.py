"""Options that several programs have."""

import argparse
from typing import TYPE_CHECKING

from engine.conf.versions import PROFILES
from engine.protocol.codes import Version
from playground.text.words import t

if TYPE_CHECKING:
    from playground.ui.app import Mqplay


def version_named(word: str) -> Version | None:
    """Also by its whole release, as the header shows it."""
    return next((version for version, profile in PROFILES.items() if word in (version, profile.release)), None)


def _version(word: str) -> Version:
    if (version := version_named(word)) is None:
        raise argparse.ArgumentTypeError(t("errors.not_choice", word=word, choices=", ".join(Version)))
    return version


def add_version_option(parser: argparse.ArgumentParser, *, is_real: bool = False) -> None:
    text = t("cli.rocketmq_real" if is_real else "cli.rocketmq")
    parser.add_argument("--rocketmq", type=_version, choices=list(Version), help=text)


def add_appearance_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--theme", metavar="NAME", help=t("cli.open.theme"))
    parser.add_argument("--reduce-motion", action="store_true", help=t("cli.open.reduce_motion"))


def apply_appearance(app: "Mqplay", options: argparse.Namespace) -> None:
    if options.theme:
        app.appearance.use_theme(options.theme)
    if options.reduce_motion:
        app.appearance.use_motion("reduced")

"""The browser of saves: the person's own and the kept states, newest first, and then those that come with mqplay."""

import shlex
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.protocol.errors import Malformed
from playground.commands.verbs.saves import described, saved_at
from playground.history import archive, library, saving
from playground.history.timeline import Timeline
from playground.session.visitors import is_visitor
from playground.text.formats import size
from playground.text.problems import Problem
from playground.text.words import t
from playground.ui.dialogs.dialog import Dialog
from playground.ui.dialogs.form import Form
from playground.ui.widgets.lines import Item, ItemListing
from playground.ui.widgets.spans import fit, fit_name

KEPT_NAME = 18  # cells


class SaveList(ItemListing):
    def __init__(self, saves: list[library.Listed]) -> None:
        super().__init__()
        self.saves = {save.name: save for save in reversed(saves)}
        self._cells = [(save, saved_at(save), size(save.size), described(save)) for save in saves]

    def make_items(self, width: int) -> list[Item]:
        column = min(29, width // 3 + 3)
        own: list[Item] = []
        kept: list[Item] = []
        shipped = []
        for save, when, file_size, about in self._cells:
            name = (fit_name(f" {save.name}", column), "accent")
            if save.shipped:
                shipped.append(Item([name, (f" {about}", "")], (save.name, "shipped")))
            else:
                if is_kept := library.is_kept(save.path):  # what it holds matters more than its size
                    name, facts = (fit(f" {save.name}", KEPT_NAME), "accent"), f" {when[-5:]}  "
                else:
                    facts = f" {when:11} {file_size:>9}  "
                details = (facts, "muted"), (about, "error" if save.problem else "")
                (kept if is_kept else own).append(Item([name, *details], (save.name,)))
        return [
            Item([(t("saves.yours"), "bold")]),
            *(own or [Item([(f" {t('saves.none_yet')}", "muted")])]),
            *([Item([]), Item([(t("saves.kept_title"), "bold")]), *kept] if kept else []),
            Item([]),
            Item([(t("saves.shipped"), "bold")]),
            *shipped,
        ]


class SavesDialog(Dialog):
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("s", "form('save')", show=False),
        Binding("x", "form('export')", show=False),
        Binding("d", "download", show=False),
        Binding("delete,backspace", "discard", show=False),
    ]

    def compose(self) -> ComposeResult:
        timeline = self.app.session.listener(Timeline)
        self.listing = SaveList(timeline.library().listing(timeline.shipped_titles()))
        self.listing.styles.height = len(self.listing.make_items(80)) + 2
        keys = [("enter", "load"), ("s", "save_as"), ("x", "export"), ("del", "discard")]
        yield self.box(self.listing, t("saves.title"), *keys, *[("d", "download")] * is_visitor())

    def _own(self) -> library.Listed | None:
        return self.listing.saves[self.listing.key[0]] if len(self.listing.key) == 1 else None

    def on_listing_chosen(self) -> None:
        self.action_close()
        self.app.run_line(shlex.join(["load", self.listing.key[0]]))

    def action_form(self, name: str) -> None:
        self.action_close()
        self.app.push_screen(Form(name))

    def action_discard(self) -> None:
        if save := self._own():
            self.action_close()
            self.app.run_line(shlex.join(["discard", save.name]))

    def action_download(self) -> None:
        """A visitor has no other way to take a save home."""
        if is_visitor() and (save := self._own()) and save.path.is_file():
            path = save.path
            if library.is_kept(path):
                path = path.parent / f"download{archive.SUFFIX}"
                try:
                    saving.export_kept(save.path, path)
                except (Problem, Malformed, OSError) as error:
                    return self.app.main.feed.say(str(error), "error")
            name = save.path.with_suffix(path.suffix).name
            self.app.deliver_binary(path, save_filename=name, mime_type="application/octet-stream")

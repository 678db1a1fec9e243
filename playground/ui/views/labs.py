"""The Labs tab: every lab, how far the person has got in it, and how it begins."""

import shlex
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.snapshot.views import Snapshot
from playground.labs import library, page, progress
from playground.labs.format import TRACKS, Lab, Track
from playground.labs.typeset import typeset
from playground.labs.verbs import NO_TRACK
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.tabs import View
from playground.ui.widgets.lesson import row_of
from playground.ui.widgets.lines import Item, ItemListing, Page
from playground.ui.widgets.spans import Row, fit, spread


class Labs(ItemListing):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.collection = library.LabCollection()
        self.progress = progress.Progress()

    @property
    def track(self) -> Track | None:
        return next((track for track in self.collection.tracks if track.source == self.app.selection.track), None)

    @property
    def listed(self) -> list[Lab]:
        return self.track.labs if self.track else self.collection.labs

    def make_items(self, width: int) -> list[Item]:
        labs, track = self.listed, self.track
        finished = sum(lab.name in self.progress.labs and self.progress.labs[lab.name].finished for lab in labs)
        minutes = sum(lab.manifest.minutes for lab in labs)
        is_own = track is not None and track.source not in TRACKS
        name = track.title if track and is_own else t(f"labs.ui.track.{track.source if track else 'all'}")
        self.title(name, t("labs.ui.tally", finished=finished, count=len(labs), minutes=minutes))
        problems = [Item([(f" ✗ {problem}", "error")]) for problem in self.collection.problems]
        return [*(Item(self._lab_row(lab, width), (lab.name,)) for lab in labs), *problems]

    def _lab_row(self, lab: Lab, width: int) -> Row:
        standing = page.standing_text(lab, self.progress)
        number = str(lab.manifest.number) if lab.shipped else "+"
        left = [(fit(standing, 4, right=True), "success" if standing == "✓" else "warning")]
        left += [(fit(number, 3, right=True), "muted"), (f" {lab.title}", "")]
        return spread(left, [(t("labs.ui.minutes", minutes=lab.manifest.minutes), "muted")] * (width > 50), width)

    @property
    def lab(self) -> Lab | None:
        return next((lab for lab in self.listed if (lab.name,) == self.key), None)


class LabsTab(View):
    DEFAULT_CSS = """
    LabsTab {
        Labs { height: 3fr; }
        Page { height: 2fr; padding: 0 1; }
        &.-wide { layout: horizontal; }
        &.-wide Labs, &.-wide Page { width: 1fr; height: 1fr; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("enter", "open_lab", show=False),  # also after a click on the lab's beginning
        Binding("left", "track(-1)", show=False),
        Binding("right", "track(1)", show=False),
    ]
    OWN_KEYS = (("enter", "open_lab"), ("←", "previous_track"), ("→", "track"))

    def hints(self) -> tuple[Hint, ...]:
        return ("↑↓", "choose"), ("enter", "open_lab"), ("←→", "track"), "command"

    def compose(self) -> ComposeResult:
        self.labs, self.preview = Labs(), Page(self._rows, classes="panel")
        self._standing: object = None
        yield self.labs
        yield self.preview

    def enter(self) -> None:
        super().enter()
        followed, selection = self.app.labs.track, self.app.selection
        self.labs.collection = self.app.labs.collection()
        if selection.track is None and followed is not None:
            selection.track = followed.source
        self._standing = None
        self.show(self.app.snapshot)
        if self.app.labs.problem:
            self.app.main.feed.say(self.app.labs.problem, "error")

    def _rows(self, width: int) -> list[Row]:
        if (lab := self.labs.lab) is None:
            return []
        self.preview.title(lab.name)
        parts = [page.Part("title", lab.title), *page.opening(lab)]
        return [row_of(line) for line in typeset(parts, width)]

    def show(self, snapshot: Snapshot) -> None:
        play = self.app.labs.play
        if (standing := (play, play and play.attempt.done)) != self._standing:
            self._standing = standing
            self.labs.progress = progress.read_or_empty(self.app.session.home.path)
            self.labs.redraw()
            self.preview.redraw()

    def action_track(self, by: int) -> None:
        sources, track = ["", *(track.source for track in self.labs.collection.tracks)], self.labs.track
        self.app.selection.track = sources[(sources.index(track.source if track else "") + by) % len(sources)]
        self.labs.move_to(0)

    def on_listing_moved(self) -> None:
        self.preview.scroll_home(animate=False)
        self.preview.redraw()

    def on_listing_chosen(self) -> None:
        self.action_open_lab()

    def action_open_lab(self) -> None:
        """The track in view becomes the one that is followed."""
        lab, track, runner = self.labs.lab, self.labs.track, self.app.labs
        if (track and track.source) != (runner.track and runner.track.source):
            self.app.run_line(shlex.join(["lab", "track", track.source if track else NO_TRACK]))
        if lab is not None and not (runner.play and runner.play.step and runner.play.lab.name == lab.name):
            self.app.run_line(self.app.line_for_lab(lab.name))
        self.app.main.call_later(self.app.main.action_tab, "cluster")


VIEW = LabsTab

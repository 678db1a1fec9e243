"""The Replicas tab: the brokers of one brokerName, their logs side by side, and what passes between them."""

from functools import partial
from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.runtime.process import NodeState
from engine.snapshot.replicas import replica_group
from engine.snapshot.views import Snapshot
from playground.language.catalogue import Needs
from playground.language.parser import join
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.dialogs.menu import Choice, Menu, node_choices
from playground.ui.tabs import Frame, View
from playground.ui.views.replicas.logs import Logs
from playground.ui.views.replicas.ring import MOST_PARTIES, ring_rows
from playground.ui.views.replicas.scene import Flights, Party, Scene
from playground.ui.views.replicas.traffic import traffic_rows
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Page
from playground.ui.widgets.spans import Row, paragraph

LAYOUTS = {
    "dledger": "cluster add --dledger",
    "controller": "cluster add --controller",
    "slaves": "cluster add --masters 1 --slaves 1",
}
BORDERS, FEWEST_ROUNDS, RING_HEIGHT, RING_BESIDE = 2, 3, 13, 112


class ReplicasTab(View):
    DEFAULT_CSS = """
    ReplicasTab {
        Logs { max-height: 75%; }
        #below { layout: horizontal; height: 1fr; }
        #below Page { width: 1fr; }
        #below #ring { width: 38%; max-width: 64; overflow: hidden; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "why", id="why", show=False),
        Binding("x", "kill", show=False),
        Binding("i", "isolate", show=False),
        Binding("left", "turn(-1)", show=False, priority=True),
        Binding("right", "turn(1)", show=False, priority=True),
    ]
    OWN_KEYS = (
        ("x", "kill_replica"),
        ("i", "isolate"),
        ("w", "why_replicas"),
        ("enter", "replica_menu"),
        ("←", "previous_name"),
        ("→", "next_name"),
    )
    RESOLUTION = 100

    def __init__(self) -> None:
        super().__init__()
        self.scene: Scene | None = None
        self.flights = Flights()
        self._replicated: set[str] = set()

    def compose(self) -> ComposeResult:
        self.logs = Logs()
        self.traffic = Page(self._traffic_rows, classes="panel")
        self.ring = Page(self._ring_rows, id="ring", classes="panel")
        self.traffic.can_focus = self.ring.can_focus = self.ring.display = False
        yield self.logs
        yield Frame(self.traffic, self.ring, id="below")

    @property
    def chosen(self) -> Party | None:
        return self.scene.parties.get(self.logs.chosen) if self.scene else None

    def hints(self) -> tuple[Hint, ...]:
        if self.scene is None or (chosen := self.chosen) is None:
            return "add_broker", "command"
        faults: list[Hint] = []
        if self.app.session.offers(Needs.FAULTS):
            faults = [("x", "kill_replica" if chosen.state is NodeState.RUNNING else "revive_replica")]
            faults += [("i", "rejoin" if self._is_cut_off(chosen) else "isolate")] * (len(self.scene.parties) > 1)
        turning = [("←→", "next_name")] * (len(self.logs.names) > 1)
        return "step", "pause", *faults, "send", ("w", "why"), ("enter", "menu"), *turning, ("↑↓", "choose"), "skip"

    def show(self, snapshot: Snapshot) -> None:
        self._turn_to_new_replicas(snapshot)
        broker = snapshot.broker(self.app.selection.broker or "")
        group = replica_group(snapshot, broker.broker_name) if broker else None
        self.scene = self.logs.scene = scene = Scene(snapshot, group) if group else None
        self.logs.names, self.logs.display = list(snapshot.serving), scene is not None
        room = 0
        if scene is not None:
            self.flights.follow(scene, travel=self.app.animation_level != "none")
            room = self._share_height(scene)
        fits = self.size.width >= RING_BESIDE and room >= RING_HEIGHT
        self.ring.display = fits and scene is not None and 1 < len(scene.parties) <= MOST_PARTIES
        self._redraw_below()

    def _turn_to_new_replicas(self, snapshot: Snapshot) -> None:
        """From a broker that has none, as the tab opens or as they are added."""
        serving, chosen = snapshot.serving, snapshot.broker(self.app.selection.broker or "")
        replicated = {b.broker_name for b in snapshot.brokers if b is not serving[b.broker_name]}
        if (new := replicated - self._replicated) and chosen and chosen.broker_name not in replicated:
            self.app.selection.broker = serving[min(new)].name
        self._replicated = replicated

    def _share_height(self, scene: Scene) -> int:
        """Each replica gets as many rows as leave enough for the rest. Returns what they leave."""
        spare, count = self.size.height - BORDERS - 1, len(scene.parties)
        self.logs.rows_each = (
            3 if spare - 3 * count - 1 >= RING_HEIGHT else 2 if spare - 2 * count > BORDERS + FEWEST_ROUNDS else 1
        )
        self.logs.redraw()
        self.logs.styles.height = height = len(self.logs.items) + BORDERS
        return self.size.height - height

    def on_resize(self) -> None:
        self.call_after_refresh(self.show, self.app.snapshot)

    def _redraw_below(self) -> None:
        self.traffic.redraw()
        if self.ring.display:
            self.ring.redraw()

    def animate_frame(self) -> bool:
        if is_moving := self.flights.advance():
            self._redraw_below()
        return is_moving

    def _traffic_rows(self, width: int) -> list[Row]:
        scene = self.scene
        self.traffic.title(t("replicas.traffic" if scene and len(scene.parties) > 1 else "ui.tab.replicas"))
        if self.app.snapshot.source != "playground":
            return paragraph((" ", ""), t("replicas.unseen"), "muted", width - 1)
        if scene and (len(scene.parties) > 1 or scene.rounds):
            return list(traffic_rows(scene, self.flights, width, self.traffic.size.height))
        lead = t("replicas.alone", name=scene.group.broker_name) if scene else t("replicas.none")
        rows = paragraph((" ", ""), lead, "", width - 1)
        for name, line in LAYOUTS.items():
            about = paragraph(("     ", ""), t(f"replicas.layout.{name}"), "muted", width)
            rows += [[("   ", ""), *clickable([(line, "accent")], partial(self.app.run_line, line))], *about]
        return rows

    def _ring_rows(self, width: int) -> list[Row]:
        self.ring.title(t("replicas.ring"))
        return ring_rows(self.scene, self.flights, width, self.ring.size.height) if self.scene else []

    # Keys

    def step_line(self) -> str:
        if self.scene is None or len(self.scene.parties) < 2:
            return super().step_line()
        return join("clock", "step", self.scene.group.broker_name)

    def _others(self, party: Party) -> list[str]:
        return [name for name in (self.scene.parties if self.scene else ()) if name != party.name]

    def _is_cut_off(self, party: Party) -> bool:
        cut = {frozenset(link.between) for link in self.app.snapshot.links if link.cut}
        return all(frozenset((party.name, other)) in cut for other in self._others(party))

    def action_why(self) -> None:
        self.app.run_line(join("why", self.scene.group.broker_name) if self.scene else "why")

    def action_kill(self) -> None:
        if party := self.chosen:
            verb = {NodeState.RUNNING: "kill", NodeState.FROZEN: "thaw"}.get(party.state, "start")
            self.app.run_line(join(party.kind, verb, party.name))

    def action_isolate(self) -> None:
        if party := self.chosen:
            verb = "heal" if self._is_cut_off(party) else "cut"
            for other in self._others(party):
                self.app.run_line(join("link", verb, party.name, other))

    def action_turn(self, by: int) -> None:
        if self.scene is not None:
            names = self.logs.names
            name = names[(names.index(self.scene.group.broker_name) + by) % len(names)]
            self.app.selection.broker = self.app.snapshot.serving[name].name
            self.app.main.show()

    def on_listing_moved(self) -> None:
        self.app.main.show()

    def on_listing_chosen(self) -> None:
        if self.scene and (party := self.chosen):
            choices = node_choices(party.kind, party.name, party.state)
            choices.append(Choice(join("show", "replicas", self.scene.group.broker_name)))
            self.app.push_screen(Menu(party.name, choices))


VIEW = ReplicasTab

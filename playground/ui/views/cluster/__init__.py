"""The Cluster tab: nodes and topics, one topic's queues, and the clients."""

from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.snapshot import queues
from engine.snapshot.views import Snapshot, TimerView
from playground.language.catalogue import Needs
from playground.text.formats import countdown
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.tabs import SLIM, TALL, Frame, View
from playground.ui.views.cluster.clients import Clients
from playground.ui.views.cluster.nodes import Nodes
from playground.ui.views.cluster.queue_panel import QueuePanel
from playground.ui.views.cluster.topics import TopicPanel
from playground.ui.views.cluster.trends import Trends
from playground.ui.widgets.chrome import next_timers
from playground.ui.widgets.lines import Page
from playground.ui.widgets.spans import Row, shorten, spread

MOST_TOPICS_SHOWN = 3
BORDERS, SMALLEST_PANEL = 2, 7
SLIMMEST = 60  # a width that is left beside a lesson


class ClusterTab(View):
    DEFAULT_CSS = """
    ClusterTab {
        layout: horizontal;
        #left { width: 18; }
        #right { width: 24; }
        Nodes { max-height: 50%; }
        TopicPanel, Clients { height: 1fr; }
        #centre { width: 1fr; }
        #timers { display: none; height: 8; overflow: hidden; }
        &.-wide #left { width: 28; }
        &.-wide #right { width: 36; }
        &.-tall #timers { display: block; }
        &.-slim #left { display: none; }
        &.-slimmest { layout: vertical; }
        &.-slimmest #right { width: 1fr; height: 35%; }
        &.-slimmest #timers { display: none; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left", "turn(-1)", show=False),
        Binding("right", "turn(1)", show=False),
    ]
    OWN_KEYS = (("enter", "menu"), ("←", "previous_topic"), ("→", "next_topic"))

    def hints(self) -> tuple[Hint, ...]:
        turning: list[Hint] = [("←→", "next_topic")] * self.has_class("-slim")  # the list of topics is hidden
        first = (*turning, "add_broker", "send", "add_consumer", "auto_create", "edit_conf", "pause", "skip")
        return *first, "restart", "add_topic", "add_producer", ("enter", "menu"), "system_topics"

    def compose(self) -> ComposeResult:
        self.trends = Trends()
        self.nodes, self.topics = Nodes(classes="panel"), TopicPanel(classes="panel")
        self.clients = Clients(self.trends)
        self.panels = [QueuePanel(self.trends) for _ in range(MOST_TOPICS_SHOWN)]
        for panel in self.panels[1:]:
            panel.can_focus = panel.display = False
        self.timers = Page(self._timer_rows, id="timers", classes="panel")
        self.timers.can_focus = False
        if not self.app.session.offers(Needs.CLOCK):
            self.timers.display = False
        self.centre = Frame(*self.panels, id="centre")
        yield Frame(self.nodes, self.topics, id="left")
        yield self.centre
        yield Frame(self.clients, self.timers, id="right")

    def enter(self) -> None:
        width = self.screen.query_one("#views").size.width  # its own may be yet to come
        self.screen.set_focus(self.panels[0] if 0 < width < SLIM else self.topics)

    def show(self, snapshot: Snapshot) -> None:
        self.show_traffic(snapshot)
        self.timers.title(t("ui.timers"))
        self.app.session.backend.look_at(self.app.selection.topic, self.topics.visible_names())
        for panel in (self.clients, self.timers):
            if panel.display:
                panel.redraw()

    def show_traffic(self, snapshot: Snapshot) -> None:
        self.trends.sample(snapshot, self.app.selection.topic)
        self._share_centre(snapshot)
        for panel in (self.nodes, self.topics, *self.panels):
            if panel.display:
                panel.redraw()

    def on_resize(self) -> None:
        self.set_class(self.size.width < SLIMMEST, "-slimmest")
        if 0 < self.size.width < SLIM and self.screen.focused in (None, self.nodes, self.topics):
            self.screen.set_focus(self.panels[0])
        self.call_after_refresh(self.show, self.app.snapshot)

    def action_turn(self, by: int) -> None:
        selection, topics = self.app.selection, queues.user_topics(self.app.snapshot)
        if topics:
            at = topics.index(selection.topic) + by if selection.topic in topics else 0
            selection.topic = topics[at % len(topics)]
            self.app.main.show()

    def _share_centre(self, snapshot: Snapshot) -> None:
        """The chosen topic comes first. A tall terminal shows the ones after it too, as far as they fit whole."""
        selection, own = self.app.selection, queues.user_topics(snapshot)
        at = own.index(selection.topic) + 1 if selection.topic in own else 0
        topics = [selection.topic, *(topic for topic in own[at:] + own[:at] if topic != selection.topic)]
        room, width = self.centre.size.height, self.panels[0].scrollable_content_region.width
        heights: dict[QueuePanel, int] = {}
        for panel, topic in zip(self.panels, topics, strict=False):
            group = next(iter(queues.groups_of(snapshot, topic or "")), None) if heights else selection.group
            panel.topic, panel.group, panel.room = topic, group, room - BORDERS
            height = panel.count(width) + BORDERS
            if heights and sum(heights.values()) + height > room:
                break
            heights[panel] = height
            if room < TALL or sum(heights.values()) + SMALLEST_PANEL > room:
                break
        for panel in self.panels:
            panel.display = panel in heights
            panel.styles.height = heights[panel] if panel in heights and panel is not self.panels[0] else "1fr"

    def animate_frame(self) -> bool:
        moving = [panel.animate_frame() for panel in self.panels if panel.display]
        return any(moving)

    def _timer_row(self, timer: TimerView, width: int) -> Row:
        label, left = f" {t(f'ui.timer.{timer.label}')}", countdown(timer.left)
        node = shorten(timer.node, max(width - cell_len(label + left) - 1, width // 2))
        return spread([(node, ""), (label, "muted")], [(left, "accent")], width)

    def _timer_rows(self, width: int) -> list[Row]:
        return [self._timer_row(timer, width) for timer in next_timers(self.app.snapshot, self.timers.size.height)]


VIEW = ClusterTab

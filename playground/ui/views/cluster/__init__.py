"""The Cluster tab: nodes and topics, one topic's queues, and the clients."""

from textual.app import ComposeResult
from textual.containers import Vertical

from engine.cluster.snapshot import Snapshot
from playground.ui.lines import Lines, Page
from playground.ui.spans import Row, spread
from playground.ui.tabs import View
from playground.ui.views.cluster.clients import Clients
from playground.ui.views.cluster.nodes import Nodes
from playground.ui.views.cluster.queue_panel import QueuePanel
from playground.ui.views.cluster.topics import Topics
from playground.ui.views.cluster.trends import Trends
from playground.words import countdown, t


class ClusterView(View):
    DEFAULT_CSS = """
    ClusterView {
        layout: horizontal;
        #left { width: 18; }
        #right { width: 22; }
        Nodes { max-height: 50%; }
        Topics, Clients { height: 1fr; }
        QueuePanel { width: 1fr; }
        #timers { display: none; height: 8; overflow: hidden; }
    }
    .-wide ClusterView #left { width: 28; }
    .-wide ClusterView #right { width: 36; }
    .-tall ClusterView #timers { display: block; }
    """

    def hints(self) -> tuple[str | tuple[str, str], ...]:
        first = ("add_broker", "send", "add_consumer", "auto_create", "edit_conf", "pause", "skip")
        return *first, "restart", "add_topic", "add_producer", ("enter", "menu"), "system_topics"

    def compose(self) -> ComposeResult:
        self.trends = Trends()
        self.nodes, self.topics = Nodes(classes="panel"), Topics(classes="panel")
        self.queues, self.clients = QueuePanel(self.trends), Clients(self.trends)
        self.timers = Page(self._timer_rows, id="timers", classes="panel")
        self.timers.can_focus = False
        yield Vertical(self.nodes, self.topics, id="left")
        yield self.queues
        yield Vertical(self.clients, self.timers, id="right")

    def enter(self) -> None:
        self.screen.set_focus(self.topics)

    def show(self, snapshot: Snapshot) -> None:
        self.trends.sample(snapshot, self.app.selection.topic)
        self.timers.title(t("ui.timers"))
        for panel in self.query(Lines):
            panel.redraw()

    def animate_frame(self) -> None:
        self.queues.animate_frame()

    def _timer_rows(self, width: int) -> list[Row]:
        return [
            spread(
                [(f"{timer.node} ", ""), (t(f"ui.timer.{timer.label}"), "muted")],
                [(countdown(timer.left), "accent")],
                width,
            )
            for timer in self.app.snapshot.timers[: self.timers.size.height]
        ]


VIEW = ClusterView

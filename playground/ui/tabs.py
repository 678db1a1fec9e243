"""The tabs. Each is a module of playground.ui.views with a `VIEW`, imported when it is first shown."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from textual.containers import Container
from textual.geometry import Region, Size
from textual.strip import Strip

from engine.snapshot.views import Snapshot
from playground.language.catalogue import Call, Needs
from playground.ui.actions import Hint

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

WIDE, SLIM, TALL = 116, 76, 22
TABS = {  # with what each needs of a cluster
    "cluster": Needs.REQUESTS,
    "config": Needs.REQUESTS,
    "messages": Needs.REQUESTS,
    "store": Needs.FILES,
    "doctor": Needs.REQUESTS,
    "labs": Needs.FILES,
    "groups": Needs.REQUESTS,
    "replicas": Needs.REQUESTS,
}


@dataclass
class Selection:
    """What the person is looking at. Keys and forms start from it.

    It holds only names, and is all that a view may keep when another cluster takes this one's place.
    """

    topic: str | None = None
    group: str | None = None
    broker: str | None = None
    system_topics: bool = False
    dense: bool = False  # the other way of drawing queues than their number suggests
    file: str | None = None  # in the Config tab
    search: str = ""  # in the Messages tab
    oldest_first: bool = False
    store_path: tuple[str, ...] = ()
    track: str | None = None  # in the Labs tab; "" for all labs, and None for whichever is being followed

    def follow(self, call: Call) -> None:
        """Turns to whatever a command was about."""
        arguments = call.arguments
        topic = arguments.get("topic") or next(iter(arguments.get("topics") or ()), None)
        if isinstance(topic, str):
            self.topic = topic
        self.group = arguments.get("group") or self.group
        broker = arguments.get("name") if call.command.words[0] == "broker" else arguments.get("broker")
        self.broker = broker or self.broker


class Frame(Container):
    """Only lays its children out. The screen shows through, so nothing need be drawn under them."""

    def render_lines(self, crop: Region) -> list[Strip]:
        return []


class View(Frame):
    """A tab's content. It shows one cluster: after an undo, a load or a change of lab, a new view is made."""

    OWN_KEYS: ClassVar[tuple[tuple[str, str], ...]] = ()  # for the help page, each with its entry in keys.toml
    RESOLUTION: ClassVar[int] = 1000  # it gets a new snapshot when the clock has moved so far, or for an event
    app: "Mqplay"

    def on_resize(self) -> None:
        self.fit(self.size)

    def fit(self, size: Size) -> None:
        """Its stylesheet can ask for `&.-wide`, `&.-slim` and `&.-tall`: by its own size, since a lesson takes room."""
        self.set_class(size.width >= WIDE, "-wide")
        self.set_class(size.width < SLIM, "-slim")
        self.set_class(size.height >= TALL, "-tall")

    def hints(self) -> tuple[Hint, ...]:
        """Most useful first."""
        return ()

    def step_line(self) -> str:
        """The command that goes on to the next thing that this tab shows."""
        return "clock step"

    def enter(self) -> None:
        """Called each time the tab is turned to."""
        first = next((widget for widget in self.query("*") if widget.focusable), None)
        self.screen.set_focus(first)

    def show(self, snapshot: Snapshot) -> None:
        """Called with each new snapshot while the tab is in view."""

    def show_traffic(self, snapshot: Snapshot) -> None:
        """Called instead of `show` when messages have moved and nothing else has happened, within the same second."""
        self.show(snapshot)

    def animate_frame(self) -> bool:
        """Called at each frame while the tab is in view. Returns whether anything is in motion."""
        return False


def view_class(name: str) -> type[View]:
    view: type[View] = importlib.import_module(f"playground.ui.views.{name}").VIEW
    return view

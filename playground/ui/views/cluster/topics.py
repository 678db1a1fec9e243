"""The list of topics, with RocketMQ's own behind a toggle."""

import shlex
from functools import partial
from typing import TYPE_CHECKING

from engine.protocol.names import DLQ_PREFIX, TEMPLATE_TOPIC, is_system_topic
from engine.snapshot import queues
from engine.snapshot.lag import GroupState, is_counted, readers_of
from engine.snapshot.views import Snapshot
from playground.text.words import t
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Listing
from playground.ui.widgets.spans import SEVERITY_MARKS, Row, compact, name_row

if TYPE_CHECKING:
    from playground.ui.app import Mqplay

ROOMY = 24


def _figures(snapshot: Snapshot, topic: str, width: int) -> Row:
    """Its messages, and the lag of the group that is furthest behind. With room for only one, the lag."""
    if topic == TEMPLATE_TOPIC:
        counts = {str(b.topics[topic].write_queue_nums) for b in snapshot.serving.values() if topic in b.topics}
        return [("/".join(sorted(counts, key=int)) + "q", "muted")]
    is_known = is_counted(snapshot, topic) or is_system_topic(topic)
    count = compact(queues.stored_count(snapshot, topic)) if is_known else "?"
    stored = count, "error" if topic.startswith(DLQ_PREFIX) else "muted"
    readers = readers_of(snapshot, topic)
    if not (lag := max((reader.lag for reader in readers), default=0)):
        return [stored]
    is_usual = all(reader.state in (GroupState.OK, GroupState.IDLE) for reader in readers)
    behind = f"╍{compact(lag)}", "muted" if is_usual else "warning"
    if width >= ROOMY:
        return [behind, (f" {count:>5}", stored[1])]
    # The few that are on their way to a healthy group would make the figure flicker.
    return [stored if all(reader.keeps_up for reader in readers) else behind]


class TopicPanel(Listing):
    def __init__(self, *, classes: str) -> None:
        super().__init__(classes=classes)
        self.names: list[str] = []  # an empty one stands for the divider

    def count(self, width: int) -> int:
        snapshot, selection = self.app.snapshot, self.app.selection
        self.title(t("ui.topics"))
        own = queues.user_topics(snapshot)
        system = {topic for broker in snapshot.serving.values() for topic in (*broker.topics, *broker.queues)} - {*own}
        if not selection.system_topics:
            system &= {TEMPLATE_TOPIC, selection.topic}
        self.names = [*own, "", *sorted(system, key=lambda topic: (topic != TEMPLATE_TOPIC, topic))]
        if selection.topic in self.names and (at := self.names.index(selection.topic)) != self.cursor:
            self.cursor = at
            self.call_after_refresh(self.move_to, at)
        return len(self.names)

    def visible_names(self) -> list[str]:
        top = self.scroll_offset.y
        return [name for name in self.names[top : top + self.size.height] if name]

    def selectable(self, index: int) -> bool:
        return index < len(self.names) and bool(self.names[index])

    def draw(self, index: int, width: int) -> Row:
        snapshot, topic = self.app.snapshot, self.names[index] if index < len(self.names) else ""
        if not topic:
            hint: Row = [(f"{t('ui.system')} ", "muted"), (self.app.key_for("system_topics"), "primary")]
            return [("─ ", "muted"), *clickable(hint, partial(self.app.perform, "system_topics")), (" ─", "muted")]
        is_a_broker = topic in snapshot.serving  # each has a topic of its own name, and findings mean the broker
        findings = [] if is_a_broker else self.app.session.monitor.findings  # worst first
        severity = next((f.severity for f in findings if f.severity != "info" and topic in f.about), None)
        mark = SEVERITY_MARKS[severity] if severity else ("▸" if index == self.cursor else " ", "primary")
        name = topic, "muted" if queues.is_system(topic, snapshot) else ""
        return name_row([mark, (" ", "")], name, _figures(snapshot, topic, width), width)

    def cursor_moved(self) -> None:
        self.app.selection.topic = self.names[self.cursor]

    def on_listing_moved(self) -> None:
        self.app.main.show()

    def on_listing_chosen(self) -> None:
        open_topic_menu(self.app, self.names[self.cursor])


def open_topic_menu(app: "Mqplay", topic: str) -> None:
    from playground.ui.dialogs.menu import Choice, Menu

    snapshot, group = app.snapshot, app.selection.group
    host = next((broker for broker in snapshot.serving.values() if topic in broker.topics), None)
    quoted = shlex.quote(topic)
    choices = [Choice("send", {"topic": topic}), Choice(f"why {quoted}")]
    if topic.startswith(DLQ_PREFIX):
        choices = [Choice(f"dlq {verb} {shlex.quote(topic.removeprefix(DLQ_PREFIX))}") for verb in ("list", "resend")]
    if host is not None:
        config = host.topics[topic]
        counts = {
            "read": str(config.read_queue_nums),
            "write": str(config.write_queue_nums),
            "perm": str(config.perm),
        }
        choices.append(Choice("topic create", {"topic": topic, **counts}))
    choices += [Choice(f"mqadmin {name} -t {quoted}") for name in ("topicStatus", "topicRoute")]
    if group is not None:
        choices += [
            Choice(f"mqadmin consumerProgress -g {shlex.quote(group)}"),
            Choice("offset reset", {"group": group, "topic": topic}),
        ]
    if host is not None:
        choices.append(Choice(f"mqadmin deleteTopic -t {quoted} -c {shlex.quote(host.cluster)}"))
    app.push_screen(Menu(topic, choices))

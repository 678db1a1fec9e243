"""One topic, broker by broker. A line runs from its producers to every queue they write to, and messages travel it."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, NamedTuple

from rich.cells import cell_len
from textual.binding import Binding, BindingType

from engine.protocol.bodies import MessageQueue
from engine.protocol.names import WRITE, perm_text
from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.queues import QueueState
from engine.snapshot.views import BrokerView, Snapshot
from playground.text.formats import countdown
from playground.text.words import listed, t
from playground.ui.views.cluster.in_flight import flight_lines, retry_lines
from playground.ui.views.cluster.motion import FLIGHT, Motion
from playground.ui.views.cluster.queue_rows import TRUNK, Looks, Painter, listener_note
from playground.ui.views.cluster.topics import open_topic_menu
from playground.ui.views.cluster.trends import Trends, rate_in
from playground.ui.widgets.clicks import all_clickable, clickable
from playground.ui.widgets.lines import Lines
from playground.ui.widgets.spans import (
    SMALL_LAG,
    Row,
    compact,
    first_fitting,
    paragraph,
    per_second,
    shorten,
    sparkline,
    spread,
    state_mark,
    width_of,
)

DENSE_FROM = 1.5  # screenfuls of rows


class PanelLine(NamedTuple):
    draw: Callable[[], Row]
    written: tuple[MessageQueue, ...] = ()  # the queues on this line that producers are routed to


def _broker_row(broker: BrokerView, topic: str, width: int) -> Row:
    config, auto = broker.topics.get(topic), broker.conf.is_on("autoCreateTopicEnable")
    name: Row = [state_mark(broker.state), (f" {broker.name}  ", "bold")]
    switch = (t("ui.auto_create_on" if auto else "ui.auto_create_off"), "muted")
    brief = (t("ui.auto_on" if auto else "ui.auto_off"), "muted")
    long = short = (t("ui.not_here"), "muted")
    if config is not None:
        read, write, perm = config.read_queue_nums, config.write_queue_nums, config.perm
        ink = "" if read == write and perm & 6 == 6 else "warning"
        long = (t("ui.counts", write=write, read=read, perm=perm_text(perm).lower().rstrip("-")), ink)
        short = (f"w{write} r{read}" + ("" if perm == 6 else f" p{perm}"), ink)
    if broker.state is NodeState.UNREACHABLE:
        switch = brief = (t("ui.stale"), "warning")
    chosen = first_fitting(
        width - 2, [*name, long, switch], [*name, short, switch], [*name, short, brief], [*name, short, ("", "")]
    )
    if (excess := width_of(chosen) - width + 1) > 0:
        chosen[1] = (f" {shorten(broker.name, max(cell_len(broker.name) - excess, 8))}  ", "bold")
    return spread(chosen[:-1], chosen[-1:], width)


def _waiting(snapshot: Snapshot, topic: str) -> dict[str, int]:
    """This topic's own, of the messages that the brokers hold back."""
    stores = [broker.store for broker in snapshot.serving.values() if broker.store]
    parked = [counts for store in stores for counts in store.waiting.get(topic, {}).values()]
    return {"delayed": sum(counts.delayed for counts in parked), "undecided": sum(counts.half for counts in parked)}


class QueuePanel(Lines, can_focus=True):
    BINDINGS: ClassVar[list[BindingType]] = [Binding("enter", "menu", show=False)]

    def __init__(self, trends: Trends) -> None:
        super().__init__(classes="panel")
        self.trends = trends
        self.topic: str | None = None
        self.group: str | None = None
        self.room = 0  # rows that the tab has for queues
        self.motion = Motion()
        self.lines: list[PanelLine] = []
        self._head: list[Row] = []  # above the producers' line
        self._line_of: dict[MessageQueue, int] = {}
        self._last_written = 0
        self._bodies: dict[int, Row] = {}  # the lines that have been drawn, without the producers' line
        self._dots: set[tuple[int, int]] = set()  # the line and the cell of each message on its way
        self._looks_now: Callable[[], Looks] = dict
        self._looks: Looks = {}
        self._inputs: tuple[object, ...] = ()

    def action_menu(self) -> None:
        if self.topic is not None:
            open_topic_menu(self.app, self.topic)

    def row_clicked(self, index: int, *, again: bool) -> None:
        if again:
            self.action_menu()

    def animate_frame(self) -> bool:
        app, was_busy = self.app, self.motion.busy
        self.motion.advance(app.session.backend.events, self.topic, self.group, travel=app.animation_level != "none")
        if was_busy or self.motion.busy:
            dots, looks = self._dots, self._looks
            self._follow_motion()
            restyled = {self._line_of.get(queue, -1) for queue, _ in looks.items() ^ self._looks.items()}
            for at in restyled:
                self._bodies.pop(at, None)
            self.redraw_rows({len(self._head) + at for at in restyled | {at for at, _ in dots ^ self._dots}})
        return self.motion.busy

    def _follow_motion(self) -> None:
        self._looks, self._dots = self._looks_now(), set()
        for queue, began in self.motion.flights.items():
            if (goal := self._line_of.get(queue)) is not None and queue in self.lines[goal].written:
                travelled = int((self.motion.now - began) / FLIGHT * (goal + TRUNK))
                self._dots.add((min(travelled, goal), min(max(travelled - goal, 0), TRUNK - 1)))

    def count(self, width: int) -> int:
        snapshot, selection = self.app.snapshot, self.app.selection
        inputs = (id(snapshot), snapshot.now, width, self.room, self.topic, self.group, selection.dense)
        if inputs != self._inputs and width > 0:
            self._inputs = inputs
            self._lay_out(snapshot, width)
            self._follow_motion()
        return len(self._head) + len(self.lines)

    def _lay_out(self, snapshot: Snapshot, width: int) -> None:
        topic, group = self.topic, self.group
        self.lines, self._line_of, self._bodies = [], {}, {}
        if topic is None:
            self.title(t("ui.queues_title"))
            action = "send" if snapshot.brokers else "add_broker"
            advice = t("ui.no_topics" if snapshot.brokers else "ui.no_broker", key=self.app.key_for(action))
            rows = paragraph((" ", ""), advice, "muted", width - 1)
            self._head = [[], *all_clickable(rows, partial(self.app.perform, action))]
            if not self.app.can(action):
                self._head = [[], *paragraph((" ", ""), t("ui.no_topics_seen"), "muted", width - 1)]
            return
        self._label(topic, group, len(queues.groups_of(snapshot, topic)) - 1, width)
        by_broker = [
            (broker, queues.queue_states(snapshot, broker, topic, group)) for broker in snapshot.serving.values()
        ]
        states = [state for _, broker_states in by_broker for state in broker_states]
        members = {member.name: index for index, member in enumerate(c for c in snapshot.consumers if c.group == group)}
        painter = Painter(states, width, group, members, self.motion, self.app.animation_level != "none")
        dense = (len(states) > DENSE_FROM * self.room) != self.app.selection.dense
        self._head = [self._trend_row(snapshot, topic, group, states, width)]
        self.lines.append(PanelLine(partial(self._producers_row, snapshot, topic, width - TRUNK)))
        if painter.roomy and not dense:
            self.lines.append(PanelLine(painter.headings))
        for broker, broker_states in by_broker:
            self._add_broker(broker, topic, broker_states, painter, dense)
        self._looks_now = painter.cell_looks if dense else painter.row_looks
        self._last_written = max((at for at, line in enumerate(self.lines) if line.written), default=0)

    def _label(self, topic: str, group: str | None, others: int, width: int) -> None:
        room = width - 4 - cell_len(f" · {t('ui.group', group='')}")
        title = shorten(topic, max(room // 2, room - cell_len(group)) if group else width - 4)
        if group:
            title += f" · {t('ui.group', group=shorten(group, room - cell_len(title)))}"
        hint: Row = [(t("ui.other_groups", key=self.app.key_for("next_group"), count=others), "")]
        self.title(title, clickable(hint, partial(self.app.perform, "next_group")) * (others > 0 and self.can_focus))

    def _add_broker(
        self, broker: BrokerView, topic: str, states: list[QueueState], painter: Painter, dense: bool
    ) -> None:
        config = broker.topics.get(topic)
        writes = config.write_queue_nums if config and config.perm & WRITE else 0
        if self.room > 20 and len(self.lines) > 2:
            self.lines.append(PanelLine(list))
        self.lines.append(PanelLine(partial(_broker_row, broker, topic, painter.width - TRUNK)))
        drawing = painter.mark, self.app.snapshot.now, painter.width - TRUNK
        step = painter.cells_per_row if dense else 1
        for start in range(0, len(states), step):
            part = states[start : start + step]
            self._line_of |= dict.fromkeys([state.queue for state in part], len(self.lines))
            written = tuple(state.queue for state in part if state.queue.queue_id < writes)
            self.lines.append(
                PanelLine(partial(painter.cells, part) if dense else partial(painter.row, part[0]), written)
            )
            if not dense and (note := listener_note(part[0], self.app.snapshot.now, painter.width - TRUNK)):
                self.lines.append(PanelLine(note.copy))
            if not dense and part[0].in_flight:
                self.lines += [PanelLine(row.copy) for row in flight_lines(part[0].in_flight, *drawing)]
        if popped := queues.pop_view(self.app.snapshot, broker, topic, self.group):
            self.lines += [PanelLine(row.copy) for row in retry_lines(popped, topic, *drawing)]

    def _trend_row(
        self, snapshot: Snapshot, topic: str, group: str | None, states: list[QueueState], width: int
    ) -> Row:
        spark = max(min((width - 26) // 2, 24), 3)
        rate: Row = [
            (f" {t('ui.rate_in')} ", "muted"),
            (sparkline(self.trends.rates[topic], spark), "accent"),
            (f" {per_second(rate_in(snapshot, topic))}", ""),
        ]
        lag = sum(state.lag for state in states)
        lags: Row = [
            (f"{t('ui.column.lag')} ", "muted"),
            (sparkline(self.trends.lags[topic, group], spark, SMALL_LAG), "warning"),
            (f" {compact(lag):<3}", ""),
        ]
        return spread(rate, lags if group else [(t("ui.no_group"), "muted")], width)

    def _producers_row(self, snapshot: Snapshot, topic: str, width: int) -> Row:
        names = [p.name for p in snapshot.producers if topic in p.routes or topic in p.topics]
        waiting = _waiting(snapshot, topic)
        notes: Row = [(f" {t(f'ui.count.{name}', count=count)}", "accent") for name, count in waiting.items() if count]
        stores = [broker.store for broker in snapshot.serving.values() if broker.store]
        if dates := [store.next_timers[topic] for store in stores if topic in store.next_timers]:
            left = countdown(min(dates) - snapshot.now)
            longer = [*notes[:1], (t("ui.next_timer", left=left), "accent"), *notes[1:]]
            notes = first_fitting(width - cell_len(listed(names)) - 1, longer, notes)
        nobody = "" if snapshot.source == "cluster" else t("ui.no_producer")  # a real cluster does not list them
        return spread([(listed(names), "primary") if names else (nobody, "muted")], notes, width)

    def draw(self, index: int, width: int) -> Row:
        if index < len(self._head):
            return self._head[index]
        if (at := index - len(self._head)) >= len(self.lines):
            return []
        if at not in self._bodies:
            self._bodies[at] = self.lines[at].draw()
        return [*self._trunk(at), *self._bodies[at]]

    def _trunk(self, at: int) -> Row:
        written, last = bool(self.lines[at].written), self._last_written
        stem = " " if at > last or not last else "╭" if at == 0 else "╰" if at == last else "├" if written else "│"
        cells: Row = [(stem, "border"), ("─" if written or (at == 0 and last) else " ", "border"), (" ", "")]
        return [("●", "primary") if (at, x) in self._dots else cell for x, cell in enumerate(cells)]

"""Drawing one queue: as a row with a bar, or as a cell of two characters when there are many."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from rich.cells import cell_len

from engine.protocol.bodies import MessageQueue
from engine.snapshot.queues import QueueState
from playground.text.words import t
from playground.ui.views.cluster.motion import Motion, Move
from playground.ui.widgets.spans import BLOCKS, Row, Span, compact, first_fitting, fit, owner_mark, shorten, width_of

MARKS: dict[str, Span] = {
    "unread": ("!", "error"),
    "stranded": ("✗", "error"),
    "blocked": ("!", "error"),
    "unwritten": ("∅", "muted"),
    "draining": ("↓", "warning"),
    "retired": ("–", "muted"),
}
TRUNK = 3  # cells that the producers' line takes at the left
ROOMY = 56
MOST_GLOWING = 64  # among cells; when all glow at once, none says anything

SLOW = 10_000  # a message that has been in the listener this long gets a line

Looks = Mapping[MessageQueue, object]  # for each queue in motion, a value that changes whenever its drawing does


def _is_hung(state: QueueState) -> bool:
    return state.holding is not None and state.holding.hung is not None


def listener_note(state: QueueState, now: int, width: int) -> Row:
    """What holds a queue's offset back, if something does."""
    if (holding := state.holding) is None:
        return []
    oldest = next((message for message in holding.in_listener if message.offset == holding.cached_min), None)
    if oldest is None or not (oldest.hung or now - oldest.since >= SLOW):
        return []
    kind, ink = ("hung", "error") if oldest.hung else ("slow", "warning")
    words = {"key": shorten(oldest.key, 16), "offset": oldest.offset, "waited": (now - oldest.since) // 1000 * 1000}
    long, short = ([("  ╰ ", "muted"), (t(f"ui.listener.{kind}{form}", **words), ink)] for form in ("", "_short"))
    cached: Row = [(f" · {t('ui.listener.cached', count=holding.cached)}", "muted")]
    limit: Row = [(f" · {t(f'ui.listener.limit.{holding.flow_control}')}", "warning")] if holding.flow_control else []
    return first_fitting(width, [*long, *cached, *limit], [*long, *limit], [*short, *limit], short)


@dataclass
class Painter:
    states: list[QueueState]
    width: int
    group: str | None
    members: Mapping[str, int]  # each one's place in its group, which gives its shape and colour
    motion: Motion
    travel: bool

    def __post_init__(self) -> None:
        self.top = max((state.max for state in self.states), default=0)
        self._marks = {name: owner_mark(index) for name, index in self.members.items()}
        self.roomy = self.width >= ROOMY
        self.track = 5 if self.roomy else 3  # cells that a queue crosses to its new owner
        self.shows_min = self.roomy or any(state.min for state in self.states)
        self.id_width = 1 + len(str(max((state.queue.queue_id for state in self.states), default=0)))
        self.digits = max(len(compact(self.top)), 6 if self.roomy else 2)
        self.lag_width = max(len(compact(max((state.lag for state in self.states), default=0))), 4 if self.roomy else 3)
        room = self.width - TRUNK - self.id_width - 1 - width_of(self._figures("", "", "", ("", "")))
        wanted = max(map(cell_len, self.members), default=0) + 3  # a long name takes from the bar
        self.owner_width = max(min(wanted, room - max(room // 3, 4)), 18 if self.roomy else 9)
        self.bar_width = max(room - self.owner_width, 0)

    def _figures(self, low: str, offset: str, high: str, lag: Span) -> Row:
        digits = self.digits
        return [
            (f" {fit(low, digits - 2 * self.roomy + 1, right=True)}" if self.shows_min else "", "muted"),
            (f" {fit(offset, digits, right=True)}", ""),
            ("/", "muted"),
            (fit(high, digits), ""),
            (f"{fit(lag[0], self.lag_width + 1, right=True)} ", lag[1]),
        ]

    def headings(self) -> Row:
        figures = self._figures(t("ui.column.min"), t("ui.column.offset"), t("ui.column.max"), (t("ui.column.lag"), ""))
        row: Row = [(" " * (self.id_width + 1 + self.bar_width), ""), *figures, (f" {t('ui.column.owner')}", "")]
        return [(text, "muted") for text, _ in row]

    def _move_looks(self, stages: int) -> Looks:
        moves = self.motion.moves.items()
        return {queue: (m.old, m.new, self._stage(m, stages)) for (group, queue), m in moves if group == self.group}

    def _stage(self, move: Move, stages: int) -> int:
        return int(self.motion.progress(move) * stages) if self.travel else stages

    def row_looks(self) -> Looks:
        motion, moves = self.motion, self._move_looks(self.track)
        moving = {*motion.arrivals, *motion.deliveries, *moves}
        return {queue: (queue in motion.arrivals, motion.delivering(queue), moves.get(queue)) for queue in moving}

    def row(self, state: QueueState) -> Row:
        lag: Span = (compact(state.lag), "warning" if state.lag else "muted") if self.group or state.mark else ("", "")
        offset = "–" if state.offset is None else compact(state.offset)
        glowing = state.queue in self.motion.arrivals
        return [
            (fit(f"q{state.queue.queue_id}", self.id_width + 1), "bold primary" if glowing else "muted"),
            *self._bar(state, glowing),
            *self._figures(compact(state.min), offset, compact(state.max), lag),
            *self._owner(state),
        ]

    def _bar(self, state: QueueState, glowing: bool) -> Row:
        """To scale, except that a little lag or a short queue never shrinks to nothing."""
        scale = self.bar_width / max(self.top, self.bar_width, 1)
        length = math.ceil(state.max * scale)
        gone = min(int(state.min * scale), length)
        lag = min(math.ceil(max(state.lag * scale, math.log2(state.lag + 1))), length - gone)
        done = length - gone - lag
        trouble = MARKS.get(state.mark, ("", ""))[1] == "error" or _is_hung(state)
        bar: Row = [
            ("·" * gone, "muted"),
            ("━" * done, "success"),
            ("╍" * lag, "error" if trouble else "warning" if self.group else "accent"),
        ]
        if glowing and length:
            text, ink = bar[-1 if lag else 1]
            bar[-1 if lag else 1 :] = [(text[:-1], ink), ("●" * bool(text), "primary")]
        return [*bar, ("─" * (self.bar_width - length), "border")]

    def mark(self, name: str | None) -> Span:
        return self._marks.get(name or "", ("◌", "muted"))

    def _moving(self, move: Move) -> Row:
        """The queue is seen leaving its old owner, and reaching the new one."""
        track = self.track
        stage = self._stage(move, track)
        old, new = self.mark(move.old), self.mark(move.new)
        steps = min(stage, track - 1)
        arrow = ("·" * steps + "▸").ljust(track)
        arrived = stage == track
        room = max((self.owner_width - track - 4 - self.roomy) // (1 + self.roomy), 2)
        leaving: Row = [
            (f"{shorten(move.old, room)} " if move.old and self.roomy else "", "muted"),
            (old[0], "muted" if arrived else old[1]),
        ]
        return [
            (" ", ""),
            *leaving,
            (arrow, "primary"),
            (new[0], new[1] if arrived else "muted"),
            (f" {shorten(move.new or '', room)}", "bold" if arrived else "muted"),
        ]

    def _with_note(self, row: Row, state: QueueState, note: Span) -> Row:
        if len(state.owners) == 1:
            row = [*row[:-1], (f" {shorten(state.owners[0], max(self.owner_width - 3 - cell_len(note[0]), 3))}", "")]
        return [*row, note]

    def _owner(self, state: QueueState) -> Row:
        if move := self.motion.moves.get((self.group or "", state.queue)):
            return self._moving(move)
        row: Row = [("▸" if self.motion.delivering(state.queue) else " ", "primary")]
        row += [self.mark(name) for name in state.owners[:4]]
        if len(state.owners) == 1:
            row.append((f" {shorten(state.owners[0], self.owner_width - 3)}", ""))
        holding, gap = state.holding, " " * bool(state.owners)
        if state.mark:
            symbol, ink = MARKS[state.mark]
            words: Span = (gap + t(f"ui.mark.{state.mark}"), ink)
            row.append(
                words if width_of([*row, words]) <= self.owner_width or not state.owners else (gap + symbol, ink)
            )
        elif holding and holding.error:
            row = self._with_note(row, state, (f" ✗{holding.error.code}", "error"))
        elif holding and holding.hung:
            row = self._with_note(row, state, (f" {t('ui.mark.hung') if self.roomy else '!'}", "error"))
        elif holding and holding.from_broker_id:
            row = self._with_note(row, state, (f" {t('ui.mark.slave')}", "accent"))
        elif not state.owners and state.in_flight is not None:
            row.append((t("ui.pop.shared"), "muted"))
        elif not state.owners and self.group:
            row.append((t("ui.mark.unowned"), "warning"))
        return row

    @property
    def cells_per_row(self) -> int:
        return max((self.width - TRUNK - self.id_width - 1) // 2 // 4 * 4, 4)

    @property
    def _glowing_cells(self) -> Collection[MessageQueue]:
        return self.motion.arrivals if len(self.motion.arrivals) <= MOST_GLOWING else ()

    def cell_looks(self) -> Looks:
        glowing, moves = self._glowing_cells, self._move_looks(3)
        return {**moves, **{queue: (moves.get(queue), True) for queue in glowing}}

    def cells(self, states: list[QueueState]) -> Row:
        """Both characters of a cell have one ink, so that a run with one owner is one span, and cheap to paint."""
        moves, group = self.motion.moves, self.group or ""
        glowing = self._glowing_cells
        row: Row = [(fit(f"q{states[0].queue.queue_id}", self.id_width + 1), "muted")]
        for state in states:
            shape, ink = MARKS.get(state.mark) or (self.mark(state.owners[0]) if state.owners else ("·", "muted"))
            if state.in_flight and not state.mark:
                shape, ink = self.mark(state.in_flight[0].holder)
            if _is_hung(state):
                shape, ink = "!", "error"
            if moves and (move := moves.get((group, state.queue))):
                stage = self._stage(move, 3)
                shape, ink = (
                    self.mark(move.old) if stage < 1 else ("▸", "primary") if stage < 2 else self.mark(move.new)
                )
                ink += " on_selection"
            level = "•" if state.queue in glowing else BLOCKS[min(state.lag.bit_length() // 2, 7)] if state.lag else " "
            if row[-1][1] == ink:
                row[-1] = row[-1][0] + shape + level, ink
            else:
                row.append((shape + level, ink))
        return row

"""The replicas, one under another: who each is, its timer, and its log."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import zip_longest

from rich.cells import cell_len

from engine.runtime.process import NodeState
from engine.snapshot.replicas import Countdown, ReplicaView, Run, Standing
from playground.language.parser import join
from playground.text.formats import countdown, size, span
from playground.text.words import has, t
from playground.ui.views.replicas.scene import Party, Scene, epoch_ink, runs_of
from playground.ui.views.replicas.tiles import CUT, MARK, STALE, Scale
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Item, ItemListing, Lines
from playground.ui.widgets.spans import (
    Row,
    Span,
    clip,
    fault_text,
    first_fitting,
    fit,
    fit_name,
    shorten,
    state_mark,
    width_of,
)

NARROW, LONGEST_NAME, ROLE, SHORT_TIMER, LONG_TIMER = 60, 22, 10, 11, 22  # cells


def timer_row(timer: Countdown, width: int) -> Row:
    left = f"{timer.left / 1000:.1f}s" if 100 <= timer.left < 9950 else span(timer.left)
    label = t(key) if has(key := f"replicas.countdown.{timer.label}") else timer.label
    row: Row = [(fit(label, ROLE), "muted")] * (width >= LONG_TIMER)
    cells = max(width - width_of(row) - 5, 0)
    share = min(timer.left / max(timer.span, 1), 1)
    full, half = divmod(round(share * cells * 2), 2)
    bar = [("━" * full + "╸" * half, "accent"), ("─" * (cells - full - half), "border")]
    return [*row, *bar, (fit(left, 5, right=True), "accent")]


class Logs(ItemListing):
    HAS_HEADINGS = True

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.scene: Scene | None = None
        self.names: list[str] = []  # every brokerName
        self.rows_each = 2
        self._left = 0
        self._picked: tuple[str, str | None] = "", None  # with the broker that was selected then

    @property
    def chosen(self) -> str:
        """The selected broker, unless the cursor has since been put on the controller."""
        (name, then), broker = self._picked, self.app.selection.broker
        return name if then == broker and self.scene and name in self.scene.parties else broker or ""

    def make_items(self, width: int) -> list[Item]:
        if (scene := self.scene) is None:
            return []
        self.title(self._headline(scene), self._faults(scene, width))
        identities = self._identities(scene, width)
        self._left = max(map(width_of, identities.values())) + 1
        if width >= NARROW:  # the timer stands beside the name, or under it with its label
            self._left = self._left + SHORT_TIMER + 1 if self.rows_each == 1 else max(self._left, LONG_TIMER + 4)
        replicas = scene.group.replicas
        runs = [run for replica in replicas for run in (*(runs_of(replica) or ()), *scene.cut_of(replica))]
        marks = [at for r in replicas if r.status and (at := r.status.committed) is not None]
        scale = Scale(runs, marks, width - self._left, counts_entries=scene.counts_entries)
        items = [Item([*clip(self._chooser(scene), self._left), (scale.ruler(width - self._left), "muted")])]
        for name, identity in identities.items():
            timers = scene.parties[name].countdowns
            left = [identity, *([("  ", ""), *timer_row(timer, self._left - 4)] for timer in timers)]
            if self.rows_each == 1:
                left = [identity + (timer_row(timers[0], SHORT_TIMER) if timers and width >= NARROW else [])]
            replica, room = scene.replicas.get(name), width - self._left
            right = list(self._log_rows(scene, replica, scale, room) if replica else _controller_rows(scene))
            rows = [[*clip(a or [], self._left), *(b or [])] for a, b in zip_longest(left, right)]
            rows = (rows + [[]] * self.rows_each)[: max(self.rows_each, len(right) - 1)]
            items += [Item(rows[0], (name,)), *map(Item, rows[1:])]
        return items + [Item(_legend(width))] * (self.rows_each > 2 and len(scene.parties) > 1)

    def _headline(self, scene: Scene) -> str:
        group = scene.group
        mode = t(f"replicas.mode.{group.mode}") if group.mode and len(scene.parties) > 1 else ""
        master = t("replicas.master", node=scene.short(group.master)) if group.master else t("replicas.no_master")
        return " · ".join(filter(None, (group.broker_name, master, scene.epoch_text(group.epoch), mode)))

    def _faults(self, scene: Scene, width: int) -> Row:
        """A click heals one."""
        row: Row = []
        for link in scene.faults.values():
            text = f"≠ {'–'.join(map(scene.short, link.between))} {fault_text(link)}"
            if width_of(row) + cell_len(text) + 8 > width:
                return [*row, (" …", "")]
            heal = partial(self.app.run_line, join("link", "heal", *link.between))
            row += [("  " * bool(row), ""), *clickable([(text, "")], heal)]
        return row

    def _chooser(self, scene: Scene) -> Row:
        if len(self.names) < 2:
            return []
        back, on = (clickable([(f" {key} ", "bold primary")], partial(self.app.action_press, key)) for key in "←→")
        place = f"{self.names.index(scene.group.broker_name) + 1}/{len(self.names)}"
        named = f"{scene.group.broker_name} {place}"
        return [*back, *first_fitting(self._left - 6, [(named, "muted")], [(place, "muted")]), *on]

    def _identities(self, scene: Scene, width: int) -> dict[str, Row]:
        parties = list(scene.parties.values())
        is_roomy = width >= NARROW + SHORT_TIMER * (2 if self.rows_each == 1 else 1)
        names = [party.name if is_roomy else party.short for party in parties]
        name_width = min(max(map(cell_len, names)), LONGEST_NAME, width // 4)
        epoch_width = max(len(str(party.epoch or "")) for party in parties)
        rows = {}
        for party, name in zip(parties, names, strict=True):
            role, ink = _role(scene, party)
            epoch = (f"{party.epoch or '':>{epoch_width}} ", f"bold {epoch_ink(party.epoch)}")
            named = (f" {fit_name(name, name_width)} ", "" if party.state is NodeState.RUNNING else "muted")
            rows[party.name] = [party.mark, named, (fit(shorten(role, ROLE), ROLE), ink), *[epoch] * bool(epoch_width)]
        return rows

    def _log_rows(self, scene: Scene, replica: ReplicaView, scale: Scale, width: int) -> Iterator[Row]:
        """Its log, what was lately cut off it, and the notes."""
        status, runs = replica.status, runs_of(replica)
        if runs is None or not any(run.start < run.end for run in runs):
            yield [(f"  {t('replicas.unknown_log' if runs is None else 'replicas.empty_log')}", "muted")]
        else:
            yield scale.log(runs, status.committed if status else None, scene.stale_from(replica))
        if status and status.cut and (cut := scene.cut_of(replica)):
            yield _captioned(scale.cut(cut), (t("replicas.cut", count=status.cut.messages), "error"), width)
        yield _joined(_notes(scene, replica))

    # The cursor is on the chosen broker, and lights only its name: the tiles keep their own colours.

    def _row(self, index: int, width: int) -> Row:
        lit, plain = super()._row(index, width), Lines._row(self, index, width)
        end = next((at for at in range(len(lit)) if width_of(lit[:at]) >= self._left), 0)
        return lit[:end] + plain[end:]

    def wanted_key(self) -> tuple[str, ...]:
        return (self.chosen,)

    def cursor_moved(self) -> None:
        if self.scene and self.key[0] in self.scene.replicas:
            self.app.selection.broker = self.key[0]
        self._picked = self.key[0], self.app.selection.broker

    def row_clicked(self, index: int, *, again: bool) -> None:
        super().row_clicked(next((at for at in range(index, 0, -1) if self.selectable(at)), 0), again=again)


def _role(scene: Scene, party: Party) -> Span:
    replica = scene.replicas.get(party.name)
    if party.state is not NodeState.RUNNING or replica is None:
        return t(f"app.state.{party.state}"), state_mark(party.state)[1]
    standing = (replica.status and replica.status.standing) or (Standing.MASTER if party.is_master else Standing.SLAVE)
    if standing is Standing.CANDIDATE:
        return t(f"replicas.candidate.{scene.group.mode}"), "bold warning"
    return t(f"replicas.standing.{standing}"), "bold primary" if party.is_master else ""


def _joined(notes: Iterable[Span]) -> Row:
    return [("  ", ""), *[part for note in notes for part in ((" · ", "muted"), note)][1:]]


def _controller_rows(scene: Scene) -> Iterator[Row]:
    """What it believes. The replicas may not have heard of that."""
    known, controller = scene.known, scene.group.controller
    if known is None or controller is None:
        yield _joined([(t("replicas.unregistered"), "muted")])
        return

    def named(nodes: list[str]) -> str:
        return ",".join(map(scene.short, nodes)) or t("events.nobody")

    master = t("replicas.master", node=scene.short(known.master)) if known.master else t("replicas.no_master")
    yield _joined([(master, "" if known.master else "error"), (t("replicas.set", nodes=named(known.in_sync)), "")])
    alive = [(t("replicas.alive", nodes=named(known.alive)), "muted")] * (controller.state is NodeState.RUNNING)
    yield _joined([*alive, *[("enableElectUncleanMaster", "warning")] * controller.conf.enable_elect_unclean_master])


def _captioned(row: Row, caption: Span, width: int) -> Row:
    """The caption goes after the tiles, or into the blank before them."""
    first = next((at for at, (text, _) in enumerate(row) if text.strip()), 0)
    blank, needed = width_of(row[:first]), cell_len(caption[0]) + 1
    if width_of(row) + needed > width and blank > needed:
        return [(fit(caption[0] + " ", blank, right=True), caption[1]), *row[first:]]
    return [*row, caption]


def _amount(scene: Scene, count: int) -> str:
    return t("replicas.entries", count=count) if scene.counts_entries else size(count)


def _end(runs: tuple[Run, ...] | None) -> int | None:
    return None if runs is None else runs[-1].end if runs else 0


def _notes(scene: Scene, replica: ReplicaView) -> Iterator[Span]:
    """The most telling first."""
    broker, status, master = replica.broker, replica.status, scene.master
    end, stale_from = _end(runs_of(replica)), scene.stale_from(replica)
    if broker.stalled_for:
        yield t("ui.stall.left", left=countdown(broker.stalled_for)), "error"
    if master and replica is not master and broker.is_master and broker.is_up:
        yield t("replicas.deposed"), "error"
    if status and stale_from is not None:
        yield f"{STALE} {t('replicas.stale', amount=_amount(scene, status.end - stale_from))}", "error"
    elif status and broker.is_up and status.committed is not None and status.end > status.committed:
        yield t("replicas.uncommitted", amount=_amount(scene, status.end - status.committed)), ""
    if master and replica is not master and end is not None:
        behind = (_end(runs_of(master)) or 0) - (end if stale_from is None else stale_from)
        if behind > 0:
            yield t("replicas.behind", amount=_amount(scene, behind)), "warning"
    if master and status and len(scene.replicas) > 1 and replica is not master:
        yield (t("replicas.in_sync"), "success") if replica.in_sync else (t("replicas.out_of_sync"), "warning")
    if status and status.voted_for:
        yield t("replicas.voted_for", member=status.voted_for), "muted"
    if broker.is_up:
        yield f"brokerId {broker.broker_id}", "muted"


def _legend(width: int) -> Row:
    ink = epoch_ink(1)
    samples: dict[str, Row] = {
        "committed": [("▐", ink), ("1", f"bold reverse {ink}"), ("▌", ink)],
        "mark": [(MARK, "bold")],
        "pending": [("▐", "selection"), ("1", f"bold on_selection {ink}"), ("▌", "selection")],
        "stale": [(STALE, "bold error")],
        "cut": [(CUT, "error")],
    }
    row: Row = []
    for name, sample in samples.items():
        if width_of(longer := [*row, (" ", ""), *sample, (f" {t(f'replicas.legend.{name}')} ", "muted")]) <= width:
            row = longer
    return row

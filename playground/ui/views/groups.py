"""The Groups tab: every consumer group by lag, and what is known of the chosen one."""

import shlex
from collections import defaultdict, deque
from functools import partial
from typing import ClassVar

from rich.cells import cell_len
from textual.app import ComposeResult
from textual.binding import Binding, BindingType

from engine.snapshot.lag import GroupLag, GroupState, TopicLag, group_lags
from engine.snapshot.views import ConsumerView, Snapshot
from playground.doctor.lag_words import age_text, state_text, trend_text
from playground.doctor.model import Finding
from playground.text.formats import per_second
from playground.text.words import t
from playground.ui.actions import Hint
from playground.ui.dialogs.menu import Choice, Menu
from playground.ui.dialogs.why import Why, apply_fix, cause_rows, fix_rows, offered_fixes
from playground.ui.tabs import View
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Listing, Page
from playground.ui.widgets.spans import SMALL_LAG, Row, Span, compact, paragraph, sparkline, state_mark, width_of
from playground.ui.widgets.table import Column, TableLayout

MARKS: dict[GroupState, Span] = {
    GroupState.STUCK: ("✗", "error"),
    GroupState.FAILING: ("⚠", "warning"),
    GroupState.OFFLINE: ("○", "warning"),
    GroupState.BLOCKED: ("⚠", "warning"),
    GroupState.SLOW: ("⚠", "warning"),
    GroupState.CATCHING_UP: ("↓", "accent"),
    GroupState.BEHIND: ("·", "accent"),
    GroupState.UNKNOWN: ("?", "muted"),
    GroupState.IDLE: ("○", "muted"),
    GroupState.OK: ("✓", "success"),
}
LONGEST_NAME, SHORTEST_NAME, HISTORY, MOST_LISTED = 36, 12, 40, 50


def _lag_text(behind: GroupLag | TopicLag) -> str:
    return "?" if behind.state is GroupState.UNKNOWN and not behind.lag else compact(behind.lag)


def _table(longest_name: int, width: int) -> TableLayout:
    longest = min(longest_name, LONGEST_NAME)
    sizes = {
        "group": Column("", min(longest, SHORTEST_NAME), longest, is_name=True),
        "lag": Column("", 5, right=True),
        "trend": Column("", 9),
        "oldest": Column("", 6, right=True),
        "members": Column("", right=True),
        "state": Column("", 12, 20),
        "history": Column("", 20, HISTORY),
    }
    columns = {name: column._replace(heading=t(f"lag.column.{name}")) for name, column in sizes.items()}
    return TableLayout(columns, width - len(" ✓ "), optional=("history", "members", "oldest", "trend"))


class GroupTable(Listing):
    HAS_HEADINGS = True

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.groups: list[GroupLag] = []
        self.name_chosen: str | None = None
        self._lags: defaultdict[str, deque[float]] = defaultdict(lambda: deque(maxlen=HISTORY))
        self._sampled_at = 0
        self._table = _table(0, 0)
        self._notice: list[Row] = []  # in place of an empty list

    @property
    def chosen(self) -> GroupLag | None:
        return self.groups[self.cursor - 1] if 0 < self.cursor <= len(self.groups) else None

    def visible_groups(self) -> list[GroupLag]:
        return self.groups[self.scroll_offset.y :][: self.size.height]

    def count(self, width: int) -> int:
        """The cursor stays on its group as the order changes."""
        snapshot = self.app.snapshot
        self.groups = list(group_lags(snapshot).values())
        if abs(snapshot.now - self._sampled_at) >= 1000:
            self._sampled_at = snapshot.now
            for group in self.groups:
                self._lags[group.group].append(group.lag)
        names = [group.group for group in self.groups]
        at = names.index(self.name_chosen) + 1 if self.name_chosen in names else min(max(self.cursor, 1), len(names))
        if at != self.cursor and not self.scroll_offset.y < at < self.scroll_offset.y + self.size.height:
            self.call_after_refresh(self.move_to, at)
        self.cursor, self.name_chosen = at, names[at - 1] if at else None
        self._table = _table(max(map(cell_len, names), default=0), width)
        self._notice = [] if names else paragraph((" ", ""), t("lag.no_groups"), "muted", width)
        total = sum(group.lag for group in self.groups)
        self.title(t("ui.tab.groups"), t("lag.screen.total", count=len(names), lag=total) if names else "")
        return len(self._notice) or len(names) + 1

    def selectable(self, index: int) -> bool:
        return 0 < index <= len(self.groups)

    def draw(self, index: int, width: int) -> Row:
        if not self.groups:
            return next(iter(self._notice[index:]), [])
        if not self.selectable(index):
            return [("   ", ""), *self._table.headings()]
        group = self.groups[index - 1]
        (mark, ink), lags = MARKS[group.state], self._lags[group.group]
        cells = self._table.row(
            group=(group.group, ""),
            lag=(_lag_text(group), "bold" if group.lag else "muted"),
            trend=(trend_text(group), "warning" if (group.trend or 0) > 0 else "muted"),
            oldest=(age_text(group), "" if group.age else "muted"),
            members=(str(len(group.members)), "" if group.members else "muted"),
            state=(state_text(group), "muted" if group.state is GroupState.OK else ink),
            history=(
                sparkline(lags, min(self._table.widths.get("history", 0), len(lags)), SMALL_LAG),
                "muted" if group.state in (GroupState.OK, GroupState.IDLE) else "warning",
            ),
        )
        return [(f" {mark} ", ink), *cells]

    def cursor_moved(self) -> None:
        if group := self.chosen:
            self.name_chosen = group.group


class GroupsTab(View):
    DEFAULT_CSS = """
    GroupsTab {
        GroupTable { height: auto; min-height: 5; max-height: 45%; }
        Page { height: 1fr; padding: 0 1; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("f", "fix", id="fix", show=False),
        Binding("w", "why", id="why", show=False),
        Binding("o", "queues", show=False),
    ]
    OWN_KEYS = (("f", "fix_group"), ("w", "why_group"), ("enter", "group_menu"), ("o", "its_queues"))

    def hints(self) -> tuple[Hint, ...]:
        if self.table.chosen is None:
            return "add_consumer", "command"
        finding = self._finding()
        fix: list[Hint] = [("f", "fix")] if finding and offered_fixes(self.app, finding.explanation) else []
        return ("↑↓", "choose"), ("w", "why"), *fix, ("o", "its_queues"), ("enter", "menu"), "skip", ("tab", "panels")

    def compose(self) -> ComposeResult:
        self.table, self.details = GroupTable(), Page(self._rows, classes="panel")
        yield self.table
        yield self.details

    def show(self, snapshot: Snapshot) -> None:
        self.table.redraw()
        self.details.redraw()
        visible = {topic.topic: None for group in self.table.visible_groups() for topic in group.own_topics}
        self.app.session.backend.look_at(self._worst_topic(), list(visible))

    def _worst_topic(self) -> str | None:
        topics = self.table.chosen.own_topics if self.table.chosen else []
        return max(topics, key=lambda topic: topic.lag).topic if topics else None

    def _finding(self) -> Finding | None:
        """The worst about the chosen group, or about a topic of which it cannot read all."""
        if (group := self.table.chosen) is None or self.app.labs.withholds_findings:
            return None
        blocked = {topic.topic for topic in group.topics if topic.state is GroupState.BLOCKED}
        findings = self.app.session.monitor.findings
        return next((f for f in findings if group.group in f.about or blocked.intersection(f.about[:1])), None)

    def _rows(self, width: int) -> list[Row]:
        group = self.table.chosen
        self.details.title(group.group if group else "")
        if group is None:
            return []
        rows = [row for topic in group.topics[:MOST_LISTED] for row in self._topic_rows(topic, width)]
        rows += [row for member in group.members[:MOST_LISTED] for row in _member_rows(member, group, width)]
        if finding := self._finding():
            told = cause_rows(finding.told, width, self.app.main.open_evidence, roomy=False)
            for number, fix in offered_fixes(self.app, finding.explanation)[:1]:
                told += fix_rows(fix, self.app.key_for("fix"), partial(self.action_fix, number), width)
            return [*rows, [], *told] if self.has_class("-tall") else [*told, [], *rows]
        return rows

    def _topic_rows(self, topic: TopicLag, width: int) -> list[Row]:
        name = clickable([(topic.topic, "bold accent")], partial(self._turn_to, topic.topic))
        parts = [state_text(topic), t("lag.screen.lag", lag=_lag_text(topic))]
        if topic.pace:
            arriving, consuming = map(per_second, topic.pace)
            parts.append(t("lag.screen.pace", arriving=arriving, consuming=consuming))
        return _with_facts(name, parts, "", width)

    def _select(self) -> None:
        if (group := self.table.chosen) and (topic := self._worst_topic()):
            self.app.selection.topic, self.app.selection.group = topic, group.group

    def _turn_to(self, topic: str) -> None:
        self.app.selection.topic, self.app.selection.group = topic, self.table.name_chosen
        self.app.main.call_later(self.app.main.action_tab, "cluster")

    def on_listing_moved(self) -> None:
        self.app.just_fixed = False
        self._select()
        self.details.scroll_home(animate=False)
        self.app.main.show()

    def on_listing_chosen(self) -> None:
        if (group := self.table.chosen) is None:
            return
        name, values = shlex.quote(group.group), {"group": group.group, "topic": self._worst_topic() or ""}
        choices = [Choice(f"why {name}"), Choice(f"show group {name}")]
        choices += [Choice(f"mqadmin {verb} -g {name}") for verb in ("consumerProgress", "consumerConnection")]
        choices += [Choice("consumer add", {"group": group.group, "topics": values["topic"]})]
        choices += [Choice("consumer set", {"name": member.name}) for member in group.members[:1] if member.spec]
        self.app.push_screen(Menu(group.group, [*choices, Choice("offset reset", values), Choice(f"dlq list {name}")]))

    def action_queues(self) -> None:
        if topic := self._worst_topic():
            self._turn_to(topic)

    def action_why(self) -> None:
        if finding := self._finding():
            self.app.push_screen(Why(finding.told, self.app.session.monitor.name_of(finding)))
        else:
            self.app.run_line(shlex.join(["why", *filter(None, [self.table.name_chosen])]))

    def action_fix(self, number: int | None = None) -> None:
        app, finding = self.app, self._finding()
        if finding and (offered := offered_fixes(app, finding.explanation)):
            name = app.session.monitor.name_of(finding)
            apply_fix(app, finding.explanation, name, number or offered[0][0], unseen=app.just_fixed)
        else:
            app.main.feed.say(t("lag.screen.see_doctor" if finding else "ui.nothing_to_fix"), "result")


def _member_rows(member: ConsumerView, group: GroupLag, width: int) -> list[Row]:
    parts = [] if member.spec else [member.client_id]
    if member.pops:
        parts += [t("ui.pop.pops"), *[t("proxy.via", proxy=member.proxy)] * bool(member.proxy)]
    elif member.spec or member.listener or member.owned:
        waiting = sum(each.lag for topic in group.own_topics for each in topic.unread if each.queue in member.owned)
        parts += [t("ui.queues", count=sum(queue.topic in member.subscriptions for queue in member.owned))]
        parts += [t("lag.screen.lag", lag=compact(waiting))] * (not member.broadcasting)
    if cached := sum(held.cached or 0 for held in member.owned.values()):
        parts.append(t("lag.screen.cached", count=cached))
    if member.hung_threads:
        parts.append(t("ui.count.hung", count=member.hung_threads, threads=member.threads))
    return _with_facts([state_mark(member.state), (f" {member.name}", "")], parts, "muted", width)


def _with_facts(name: Row, facts: list[str], ink: str, width: int) -> list[Row]:
    """They begin beside a short name, and under a long one."""
    if width_of(name) > width // 2 and width_of(name) + cell_len(" · ".join(facts)) + 2 > width:
        return [name, *paragraph(("  ", ""), " · ".join(facts), ink, width)]
    first, *more = paragraph(("  ", ""), " · ".join(facts), ink, width - width_of(name))
    return [[*name, *first], *more]


VIEW = GroupsTab

"""The single lines above and below the tabs. What is written on them can be clicked."""

from collections.abc import Collection
from functools import partial

from engine.conf.versions import PROFILES
from engine.snapshot.views import Snapshot, TimerView
from playground.commands.progress import jump_progress
from playground.session.ports import Ports
from playground.text.formats import countdown, moment
from playground.text.words import t
from playground.ui.actions import Hint, key_named
from playground.ui.tabs import TABS
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.hints import PAIRS, hint_row
from playground.ui.widgets.lines import Lines
from playground.ui.widgets.spans import Row, first_fitting, spread, width_of


def next_timers(snapshot: Snapshot, count: int) -> list[TimerView]:
    """A broker has a timer for each delay level. Of those that would read alike, only the first is shown."""
    found: dict[tuple[str, str], TimerView] = {}
    for timer in snapshot.timers:
        if len(found) == count:
            break
        found.setdefault((timer.node, timer.label), timer)
    return list(found.values())


class Bar(Lines):
    DEFAULT_CSS = "Bar { height: 1; overflow: hidden; }"

    def _does(self, action: str, row: Row) -> Row:
        return clickable(row, partial(self.app.perform, action))

    def _turns_to(self, tab: str, row: Row) -> Row:
        return clickable(row, partial(self.app.main.call_later, self.app.main.action_tab, tab))


class HeaderBar(Bar):
    DEFAULT_CSS = "HeaderBar { background: $surface; }"

    def _pace(self) -> Row:
        app, runner = self.app, self.app.session.runner
        if app.running_call is not None:
            progress = jump_progress(app.session)
            text = t("ui.jump.stoppable" if progress else "ui.working", progress=progress, key=app.key_for("cancel"))
            return self._does("cancel", [(f"▶▶ {text}", "primary")])
        if app.snapshot.source == "cluster":
            writes = app.session.backend.takes_writes
            return [
                (f" {t('ui.writes_allowed')} ", "bold background on_warning") if writes else (t("ui.read_only"), "")
            ]
        pace: Row = [(f"‖ {t('ui.paused')}", "bold warning") if runner.paused else (f"▶ {runner.speed:g}×", "success")]
        if runner.achieved is not None and not runner.paused:
            pace.append((f" {t('ui.achieved', speed=f'{runner.achieved:.3g}')}", "warning"))
        slower, faster = (self._does(name, [(f" {app.key_for(name)} ", "primary")]) for name in ("slower", "faster"))
        return [*self._does("pause", pace), (" ", ""), *slower, *faster]  # these two stay put as the speed grows

    def draw(self, index: int, width: int) -> Row:
        session, snapshot = self.app.session, self.app.snapshot
        serious = sum(finding.severity != "info" for finding in session.monitor.findings)
        health: Row = [(f"✓ {t('ui.healthy')} ", "muted")]
        if serious or session.monitor.failing_producers:
            health = [(f"⚠ {t('ui.findings', count=serious) if serious else t('health.sends_fail')} ", "bold warning")]
        if progress := session.backend.first_round:  # "healthy" would be too early to say
            checking = (f"… {t('ui.checking', done=progress[0], total=progress[1])} ", "muted")
            health = [*health[: bool(serious)], checking]
        clock = moment(snapshot.now, snapshot.zone, "%m-%d %H:%M:%S")
        time: Row = [(clock[:6], "muted"), (clock[6:], "bold")]
        time = self._does("skip", time) if self.app.can("skip") else time[1:]
        right = [*self._pace(), (" ", ""), *time, ("   ", ""), *self._turns_to("doctor", health)]
        name: Row = [(" mqplay ", "bold primary")]
        names = ", ".join(dict.fromkeys(broker.cluster for broker in snapshot.brokers))
        clusters = (f" {names}" if names else "", "")
        profiles = [broker.conf.profile for broker in snapshot.brokers] or [PROFILES[snapshot.rocketmq]]
        releases = " + ".join(sorted({profile.release for profile in profiles}))
        if snapshot.source == "cluster":  # a broker that has not answered yet has no version
            known = [broker.conf for broker in snapshot.brokers if "conf" not in broker.unknown]
            releases = " + ".join(sorted({conf.profile.release for conf in known})) or "…"
        rules = (f"{' ·' if names else ''} {t('ui.rules', release=releases)}", "muted")
        version = (f" {releases}", "muted")
        ports = session.find(Ports)
        address = (f"  ⇄ {ports.gateway.name_server_address()}" if ports else "", "accent")
        brief = name
        if snapshot.source == "cluster":
            servers = ";".join(server.address for server in snapshot.name_servers)
            address, brief = (f"  {t('ui.real_cluster', address=servers)}", "accent"), [*name, (servers, "accent")]
        choices = (
            [*name, clusters, rules if snapshot.source == "playground" else version, address],
            [*name, clusters, version, address],
            [*name, version, address],
            [*name, address],
            brief,
        )
        return spread(first_fitting(width - width_of(right) - 3, *choices), right, width)


class TabBar(Bar):
    def _tabs(self, gap: str) -> Row:
        tabs: Row = []
        for number, name in enumerate(TABS, 1):
            if name not in self.app.tabs:
                continue
            inks = ("primary", "bold underline primary") if name == self.app.main.tab else ("muted", "")
            key = f"{gap}{self.app.remapped(str(number))} "
            has_edits = name == "config" and bool(self.app.drafts.kept or self.app.drafts.unsaved())
            mark = ("*", "bold primary") if has_edits else (" ", "")
            tabs += self._turns_to(name, [(key, inks[0]), (t(f"ui.tab.{name}"), inks[1]), mark])
        return tabs

    def draw(self, index: int, width: int) -> Row:
        if width_of(tabs := self._tabs(" ")) + len(" ◷ 30s ") > width:
            tabs = self._tabs("")
        timers = next_timers(self.app.snapshot, 3)
        upcoming: Row = []
        for timer in timers:
            part = (f" {timer.node} {t(f'ui.timer.{timer.label}')} {countdown(timer.left)} ", "muted")
            if width_of([*tabs, *upcoming, part]) + 4 <= width:
                upcoming += [("·" if upcoming else "◷", "muted"), part]
        for timer in () if upcoming else timers[:1]:  # no room for whose it is
            label = f"◷ {t(f'ui.timer.{timer.label}')} {countdown(timer.left)} "
            upcoming = first_fitting(
                width - width_of(tabs) - 1, [(label, "muted")], [(f"◷ {countdown(timer.left)} ", "muted")], []
            )
        return spread(tabs, upcoming, width)


class HintBar(Bar):
    DEFAULT_CSS = "HintBar { background: $surface; }"

    def __init__(self) -> None:
        super().__init__()
        # A focus and a keymap, and the keys that do something with them. ↓ must do more than scroll.
        self._keys: tuple[object, Collection[str]] = None, ()

    def _works(self, hint: Hint) -> bool:
        if isinstance(hint, str):
            return self.app.can(hint)
        if self._keys[0] != (state := (self.screen.focused, self.app.keymap)):
            bound = self.screen.active_bindings.items()
            self._keys = state, [key for key, found in bound if found.binding.action != "scroll_down"]
        return key_named(hint[0][-1] if hint[0] in PAIRS else self.app.remapped(hint[0])) in self._keys[1]

    def draw(self, index: int, width: int) -> Row:
        main = self.app.main
        if main.bar.active:
            return main.bar.guidance(width)
        row: Row = []
        last = hint_row(self.app, "help")
        for hint in filter(self._works, main.hints()):
            part = hint_row(self.app, hint)
            if width_of([*row, *part, *last]) <= width:
                row += part
        return row + last

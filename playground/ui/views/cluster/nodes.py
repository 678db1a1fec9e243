"""Name servers, the controller, brokers and proxies, with their state, and the faults between nodes."""

from collections.abc import Sequence

from rich.cells import cell_len

from engine.events.storage import ReplicaState
from engine.runtime.network import Link
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.addresses import fault_of
from playground.doctor.rules.brokers import OVERDUE
from playground.language.parser import join
from playground.session.ports import Ports
from playground.text.formats import size, span
from playground.text.words import t
from playground.ui.views.cluster.stalls import stall_rows
from playground.ui.widgets.lines import Item, ItemListing
from playground.ui.widgets.spans import (
    Row,
    Span,
    brief_name,
    fault_text,
    first_fitting,
    name_row,
    shorten,
    spread,
    state_mark,
    width_of,
)


def _state(state: NodeState) -> Row:
    return [(t(f"app.state.{state}"), state_mark(state)[1])]


def _condition(snapshot: Snapshot, broker: BrokerView, port: str) -> tuple[Row, ...]:
    """The most telling thing about a broker, at length and in short."""
    left = [server.expiries[broker.address] for server in snapshot.name_servers if broker.address in server.expiries]
    if left and broker.state is not NodeState.FAILED and (broker.state is not NodeState.RUNNING or min(left) < OVERDUE):
        seconds = f"{max(-(-min(left) // 1000), 0)}s"
        return [(t("ui.route_expires", left=seconds), "warning")], [(seconds, "warning")]
    if broker.state is not NodeState.RUNNING:
        return _state(broker.state), []
    if broker.stall and (broker.stall.left or broker.stall.lock_time):
        time, short = span(broker.stall.left) if broker.stall.left else "", t("ui.stall.short")
        forms = t("ui.stall.left", left=time), f"{short} {time}", short, "!"
        return tuple([(form.rstrip(), "error")] for form in forms)
    if snapshot.source == "playground" and fault_of(broker):
        return [(t("ui.wrong_address"), "error")], [("!", "error")]
    master = snapshot.serving[broker.broker_name]
    if not broker.is_master and broker.store and master.store:
        behind = max(master.store.end - broker.store.end, 0)
        ink = "warning" if behind or broker.replica in (ReplicaState.LOST, ReplicaState.DIVERGED) else "muted"
        return [(t("ui.slave_lag", lag=size(behind)), ink)], [("↓", ink)] * bool(behind)
    if broker.store and broker.store.disk_full:
        return [(t("ui.disk_full"), "error")], [("!", "error")]
    profile = broker.conf.profile
    if any(other.conf.profile is not profile for other in snapshot.brokers):
        return [(f"{profile.version} {port}", "muted")], [(profile.version, "muted")], []
    return [(port, "muted")], []


def _node_row(marks: Row, name: Span, notes: Sequence[Row], width: int) -> Row:
    lead = [*marks, (" ", "")]
    return name_row(lead, name, first_fitting(width - width_of([*lead, name]) - 1, *notes), width)


def _other_node(kind: str, name: str, state: NodeState, labels: Sequence[str], width: int) -> Item:
    """One that is no broker. While it runs, it has the first label that fits."""
    mark = state_mark(state)
    notes = [[(label, "muted")] for label in labels] if state is NodeState.RUNNING else [_state(state)]
    return Item(_node_row([mark], (name, ""), [*notes, []], width), (kind, name, state))


def _link(link: Link, width: int) -> Item:
    fault, ends = fault_text(link), "–".join(link.between)
    if cell_len(ends) > (room := width - cell_len(fault) - len("≠  ")):
        one, other = (brief_name(end, room) for end in link.between)
        one = shorten(one, max((room - 1) // 2, room - 1 - cell_len(other)))
        ends = f"{one}–{shorten(other, room - 1 - cell_len(one))}"
    return Item(spread([("≠ ", "error"), (ends, "")], [(fault, "error")], width), ("link", *link.between))


class Nodes(ItemListing):
    def make_items(self, width: int) -> list[Item]:
        snapshot = self.app.snapshot
        self.title(t("ui.nodes"))
        real = ports.gateway.addresses() if (ports := self.app.session.find(Ports)) else {}  # a taken port moves

        def port(name: str, address: str) -> str:
            return f":{real.get(name, address).rpartition(':')[2]}"

        items = [_other_node("namesrv", it.name, it.state, ["namesrv"], width) for it in snapshot.name_servers]
        for it in snapshot.controllers:
            items.append(_other_node("controller", it.name, it.state, [port(it.name, it.address)], width))
        for broker in sorted(snapshot.brokers, key=lambda broker: (broker.broker_name, not broker.is_master)):
            marks = [("" if broker.is_master else "└", "muted"), state_mark(broker.state)]
            name = (broker.name, "bold primary" if broker.name == self.app.selection.broker else "")
            row = _node_row(marks, name, _condition(snapshot, broker, port(broker.name, broker.address)), width)
            items.append(Item(row, ("broker", broker.name, broker.state)))
            items += map(Item, stall_rows(broker.stall, width) if broker.stall else ())
        for proxy in snapshot.proxies:
            at = port(proxy.name, proxy.address)
            items.append(_other_node("proxy", proxy.name, proxy.state, [f"{t('proxy.label')} {at}", at], width))
        items += [_link(link, width) for link in snapshot.links]
        self.styles.height = len(items) + 2
        return items

    def wanted_key(self) -> tuple[str, ...]:
        broker = self.app.snapshot.broker(self.app.selection.broker or "")
        if broker is not None and (not self.has_focus or self.key[:1] == ("broker",)):
            return "broker", broker.name, broker.state
        return self.key

    def cursor_moved(self) -> None:
        if self.key[0] == "broker":
            self.app.selection.broker = self.key[1]

    def on_listing_chosen(self) -> None:
        from playground.ui.dialogs.menu import Choice, Menu, node_choices

        kind, name, more = self.key
        if kind == "link":
            self.app.push_screen(Menu(f"{name}–{more}", [Choice(join("link", "heal", name, more))]))
        else:
            self.app.push_screen(Menu(name, node_choices(kind, name, NodeState(more))))

"""Name servers, the controller, brokers and proxies, with their state, and the faults between nodes."""

from rich.cells import cell_len

from engine.events.storage import ReplicaState
from engine.runtime.process import NodeState
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.addresses import fault_of
from playground.doctor.rules.brokers import OVERDUE
from playground.session.ports import Ports
from playground.text.formats import size, span
from playground.text.words import t
from playground.ui.views.cluster.stalls import stall_rows
from playground.ui.widgets.lines import Item, ItemListing
from playground.ui.widgets.spans import Row, Span, first_fitting, name_row, shorten, spread, state_mark, width_of


def _condition(snapshot: Snapshot, broker: BrokerView, address: str) -> tuple[Row, ...]:
    """The most telling thing about a broker, at length and in short."""
    left = [server.expiries[broker.address] for server in snapshot.name_servers if broker.address in server.expiries]
    if left and broker.state is not NodeState.FAILED and (broker.state is not NodeState.RUNNING or min(left) < OVERDUE):
        seconds = f"{max(-(-min(left) // 1000), 0)}s"
        return [(t("ui.route_expires", left=seconds), "warning")], [(seconds, "warning")]
    if broker.state is not NodeState.RUNNING:
        return [(t(f"app.state.{broker.state}"), state_mark(broker.state)[1])], []
    if broker.stall and (broker.stall.left or broker.stall.lock_time):
        text = t("ui.stall.left", left=span(broker.stall.left) if broker.stall.left else "").rstrip()
        return [(text, "error")], [(t("ui.stall.short"), "error")], [("!", "error")]
    if snapshot.source == "playground" and fault_of(broker):
        return [(t("ui.wrong_address"), "error")], [("!", "error")]
    master = snapshot.serving[broker.broker_name]
    if not broker.is_master and broker.store and master.store:
        behind = max(master.store.end - broker.store.end, 0)
        ink = "warning" if behind or broker.replica in (ReplicaState.LOST, ReplicaState.DIVERGED) else "muted"
        return [(t("ui.slave_lag", lag=size(behind)), ink)], [("↓", ink)] * bool(behind)
    if broker.store and broker.store.disk_full:
        return [(t("ui.disk_full"), "error")], [("!", "error")]
    port, profile = f":{address.rpartition(':')[2]}", broker.conf.profile
    if any(other.conf.profile is not profile for other in snapshot.brokers):
        return [(f"{profile.version} {port}", "muted")], [(profile.version, "muted")], []
    return [(port, "muted")], []


def _node_row(marks: Row, name: Span, notes: tuple[Row, ...], width: int) -> Row:
    lead = [*marks, (" ", "")]
    return name_row(lead, name, first_fitting(width - width_of([*lead, name]) - 1, *notes), width)


class Nodes(ItemListing):
    def make_items(self, width: int) -> list[Item]:
        snapshot = self.app.snapshot
        self.title(t("ui.nodes"))
        real = ports.gateway.addresses() if (ports := self.app.session.find(Ports)) else {}  # a taken port moves
        items = []
        for server in snapshot.name_servers:
            note = t("ui.name_server") if server.state is NodeState.RUNNING else t(f"app.state.{server.state}")
            row = _node_row([state_mark(server.state)], (server.name, ""), ([(note, "muted")], []), width)
            items.append(Item(row, ("namesrv", server.name, server.state)))
        for controller in snapshot.controllers:
            port = f":{real.get(controller.name, controller.address).rpartition(':')[2]}"
            note = port if controller.state is NodeState.RUNNING else t(f"app.state.{controller.state}")
            row = _node_row([state_mark(controller.state)], (controller.name, ""), ([(note, "muted")], []), width)
            items.append(Item(row, ("controller", controller.name, controller.state)))
        for broker in sorted(snapshot.brokers, key=lambda broker: (broker.broker_name, not broker.is_master)):
            marks = [("" if broker.is_master else "└", "muted"), state_mark(broker.state)]
            name = (broker.name, "bold primary" if broker.name == self.app.selection.broker else "")
            row = _node_row(marks, name, _condition(snapshot, broker, real.get(broker.name, broker.address)), width)
            items.append(Item(row, ("broker", broker.name, broker.state)))
            items += map(Item, stall_rows(broker.stall, width) if broker.stall else ())
        for proxy in snapshot.proxies:
            port = f":{real.get(proxy.name, proxy.address).rpartition(':')[2]}"
            notes: tuple[Row, ...] = ([(f"{t('proxy.label')} {port}", "muted")], [(port, "muted")], [])
            if proxy.state is not NodeState.RUNNING:
                notes = [(t(f"app.state.{proxy.state}"), state_mark(proxy.state)[1])], []
            row = _node_row([state_mark(proxy.state)], (proxy.name, ""), notes, width)
            items.append(Item(row, ("proxy", proxy.name, proxy.state)))
        for link in snapshot.links:
            fault = (
                t("ui.link_cut")
                if link.cut
                else f"+{span(link.delay)}"
                if link.delay
                else t("ui.link_drops", count=link.drops)
            )
            room = (width - cell_len(fault) - 4) // 2
            ends = "–".join(
                shorten(end, max(room, 2 * room - cell_len(other))) for end, other in (link.between, link.between[::-1])
            )
            row = spread([("≠ ", "error"), (ends, "")], [(fault, "error")], width)
            items.append(Item(row, ("link", *link.between)))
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
        choices = [Choice(f"link heal {name} {more}")] if kind == "link" else node_choices(kind, name, NodeState(more))
        self.app.push_screen(Menu(name, choices))

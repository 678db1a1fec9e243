"""Producers with their cached routes, and groups with their members."""

from collections import Counter
from collections.abc import Iterator
from functools import partial

from rich.cells import cell_len

from engine.events.sending import SendFailed
from engine.protocol.bodies import Route
from engine.protocol.codes import ClientError, Response
from engine.protocol.messaging import Status
from engine.runtime.event_log import EventLog
from engine.runtime.process import NodeState
from engine.snapshot.views import ConsumerView, ProducerView, Snapshot
from playground.text.formats import countdown, span
from playground.text.words import has, t
from playground.ui.views.cluster.trends import Trends
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Item, ItemListing
from playground.ui.widgets.spans import (
    Row,
    Span,
    brief_name,
    first_fitting,
    fit,
    name_row,
    owner_mark,
    paragraph,
    per_second,
    shorten,
    sparkline,
    spread,
    state_mark,
    width_of,
)

ROOMY = 30


def _writable(route: Route | None, topic: str) -> Counter[str]:
    """How many queues a producer would write to, by brokerName."""
    return Counter([queue.broker_name for queue in route.writable(topic)] if route else ())


def _route_text(counts: Counter[str], width: int) -> str:
    """`a:4 b:4`; with less room `4+4`, and then `8q`."""
    each = (width + 1) // max(len(counts), 1) - 1
    parts = (f"{brief_name(name, max(each - len(f':{count}'), 3))}:{count}" for name, count in counts.items())
    forms = " ".join(parts) or "–", "+".join(map(str, counts.values()))
    return next((form for form in forms if cell_len(form) <= width), f"{counts.total()}q")


def _trouble(code: int, proxy: str = "") -> Span:
    """In a word or two; `why` has the whole of it."""
    if proxy and code == ClientError.CONNECT_BROKER:
        return f"✗ {t('ui.trouble.no_proxy')}", "error"
    known = next((member.name for member in (*Response, *ClientError, *Status) if member == code), "")
    return f"✗ {t(f'ui.trouble.{known}') if has(f'ui.trouble.{known}') else t('ui.trouble.code', code=code)}", "error"


def _refused_by_client(producer: ProducerView, events: EventLog) -> bool:
    """The client's own refusals have the same code as a lost connection. The event has the reason."""
    if producer.error is None or producer.error.code != ClientError.UNSPECIFIED:
        return False
    latest_first = (entry.event for entry in reversed(events.decisions()))
    failures = (event for event in latest_first if isinstance(event, SendFailed) and event.producer == producer.name)
    return next((failure.reason.is_client_check for failure in failures), False)


def _via(proxy: str, width: int) -> Item:
    return Item([(shorten(f"  {t('proxy.via', proxy=proxy)}", width), "muted")])


def _producer(
    snapshot: Snapshot, events: EventLog, producer: ProducerView, selected: str | None, width: int
) -> Iterator[Item]:
    proxy = producer.spec.proxy if producer.spec else ""
    steady = producer.spec.topic if producer.spec and producer.spec.rate else ""
    figure: Row = [(per_second(producer.rate), "muted")] if producer.rate else []
    if producer.error is not None:
        refused = _refused_by_client(producer, events)
        figure = [(f"✗ {t('ui.trouble.not_sent')}", "error") if refused else _trouble(producer.error.code, proxy)]
    room = width - width_of(figure) - 3
    name = shorten(producer.name, room)
    spare = room - cell_len(name) - 3
    target = f" → {shorten(steady, spare)}" if steady and spare > 3 else ""
    yield Item(
        spread([state_mark(producer.state), (f" {name}", "bold"), (target, "")], figure, width),
        ("producer", producer.name),
    )
    if proxy:  # the route that counts is the proxy's
        yield _via(proxy, width)
        return
    if selected is None or selected not in producer.routes:
        return
    cached = producer.routes[selected]
    believed, actual = _writable(cached.route, selected), _writable(snapshot.route(selected), selected)
    column = max(width_of([(t(key), "")]) for key in ("ui.route_cached", "ui.route_namesrv")) + 1
    age: Row = [("TBW102 " if cached.borrowed else "", "accent"), (span(cached.age // 1000 * 1000), "muted")]
    room = width - column - len("  ") - len(" 30s")
    cache: Row = [
        ("  " + fit(t("ui.route_cached"), column), "muted"),
        (_route_text(believed, room), "" if believed == actual else "warning"),
    ]
    yield Item(spread(cache, first_fitting(width - width_of(cache) - 1, age, age[1:]), width))
    truth: Row = [("  " + fit(t("ui.route_namesrv"), column), "muted"), (_route_text(actual, room), "")]
    yield Item(spread(truth, [("=", "success")] if believed == actual else [("≠", "warning")], width))


def _member(member: ConsumerView, index: int, width: int) -> Iterator[Item]:
    owned = [holding for queue, holding in member.owned.items() if queue.topic in member.subscriptions]
    error = next((holding.error for holding in owned if holding.error), member.error)
    figure: Row = [(t("ui.queues", count=len(owned)), "muted")]
    if member.state is not NodeState.RUNNING:
        figure = [(t(f"app.state.{member.state}"), state_mark(member.state)[1])]
    elif error is not None:
        figure = [_trouble(error.code, member.proxy)]
    elif member.pops and not owned:
        figure = [(per_second(member.rate or 0), "muted")]
    elif not owned:
        figure = [(t("ui.idle"), "warning")]
    elif cell_len(member.name) + width_of(figure) + 4 > width:
        figure = [(f"{len(owned)}q", "muted")]
    elif width >= max(ROOMY, cell_len(member.name) + width_of(figure) + 11) and member.rate is not None:
        figure.append((fit(per_second(member.rate), 7, right=True), "muted"))
    yield Item(
        name_row([(" ", ""), owner_mark(index), (" ", "")], (member.name, ""), figure, width), ("consumer", member.name)
    )
    if member.proxy:
        yield _via(member.proxy, width)
    if member.hung_threads:
        yield Item([(f"   {t('ui.count.hung', count=member.hung_threads, threads=member.threads)}", "error")])
    counts = {
        "failed": member.failed,
        "duplicates": member.duplicates,
        "ignored": member.ignored,
        "filtered": member.filtered,
    }
    for name, count in counts.items():
        if count:
            yield Item([(f"   {t(f'ui.count.{name}', count=count)}", "muted" if name == "ignored" else "warning")])


class Clients(ItemListing):
    CURSOR_NEEDS_FOCUS = True

    def __init__(self, trends: Trends) -> None:
        super().__init__(classes="panel")
        self.trends = trends

    def make_items(self, width: int) -> list[Item]:
        snapshot, selection = self.app.snapshot, self.app.selection
        self.title(t("ui.clients"))
        producers = sorted(snapshot.producers, key=lambda producer: selection.topic not in producer.routes)
        events = self.app.session.backend.events
        items = [
            item for producer in producers for item in _producer(snapshot, events, producer, selection.topic, width)
        ]
        groups: dict[str, list[ConsumerView]] = {}
        for consumer in sorted(snapshot.consumers, key=lambda consumer: consumer.group != selection.group):
            groups.setdefault(consumer.group, []).append(consumer)
        for group, members in groups.items():
            items += [Item([])] * bool(items)
            spark = sparkline(self.trends.consumed[group], min(max(width - len(group) - 2, 0), width // 3))
            items.append(Item(name_row([], (group, "bold"), [(spark, "success")] * bool(spark), width)))
            items += [item for index, member in enumerate(members) for item in _member(member, index, width)]
            names = {member.name for member in members}
            timer = next(
                (timer for timer in snapshot.timers if timer.label == "rebalance" and timer.node in names), None
            )
            if timer is not None and group == selection.group:
                items.append(Item([(f" {t('ui.rebalance_in', left=countdown(timer.left))}", "muted")]))
        if not items and not self.app.can("add_consumer"):
            text = t("pop.no_consumer_seen" if self.app.snapshot.may_pop_unseen else "ui.no_clients_seen")
            text = "…" if self.app.session.backend.first_round else text
            return [Item(row) for row in paragraph(("", ""), text, "muted", width)]
        return items or [Item(self._offer(action)) for action in ("add_producer", "add_consumer")]

    def _offer(self, action: str) -> Row:
        row: Row = [(f"{self.app.key_for(action)} ", "bold primary"), (t(f"keys.{action}.long"), "muted")]
        return clickable(row, partial(self.app.perform, action))

    def on_listing_chosen(self) -> None:
        from playground.ui.dialogs.menu import Menu, node_choices

        kind, name = self.key
        client = self.app.snapshot.producer(name) if kind == "producer" else self.app.snapshot.consumer(name)
        if client is not None:
            self.app.push_screen(Menu(name, node_choices(kind, name, client.state)))

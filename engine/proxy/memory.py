"""What a running proxy holds, which is all in memory: its caches, its clients, and the calls that it is serving."""

from typing import TYPE_CHECKING

from msgspec import Struct

from engine.conf.proxy import ProxyConf
from engine.protocol import frames
from engine.protocol.bodies import GroupConfig, MessageQueue, Route
from engine.protocol.messaging import Announcement, Handle, Terms
from engine.proxy.cache import Cached
from engine.proxy.clients import KnownClient
from engine.proxy.relay import Relay
from engine.proxy.transactions import Half
from engine.runtime.memory import ChannelNumbers, command_in, is_local
from engine.runtime.meter import MeterMemory
from engine.runtime.network import LocalChannel

if TYPE_CHECKING:
    from engine.proxy.proxy import Proxy


class KnownClientMemory(Struct, array_like=True):
    settings: Announcement
    channel: int
    heard_at: int
    held: list[Handle]
    refusals: dict[str, int] = {}


class RelayMemory(Struct, array_like=True):
    channel: int
    request: bytes
    client_id: str
    topic: str
    group: str
    queue: MessageQueue | None
    choices: int
    terms: Terms | None
    call: int | None  # the opaque of its request to a broker; without one it begins again


class ProxyMemory(Struct, kw_only=True):
    conf: ProxyConf
    is_started: bool
    name_server_turn: int
    routes: dict[str, Cached[Route | None]]
    types: dict[str, Cached[str]]
    groups: dict[str, Cached[GroupConfig | None]]
    turns: dict[str, int]
    clients: dict[str, KnownClientMemory]
    relays: list[RelayMemory]
    halves: dict[str, Half]
    clusters: dict[str, list[str]]
    broker_names: dict[str, str]
    check_turn: int
    sent: MeterMemory
    delivered: MeterMemory
    refusals: int


def remember_proxy(proxy: "Proxy", numbers: ChannelNumbers) -> ProxyMemory:
    metadata, transactions = proxy.metadata, proxy.transactions
    opaques = {call.future: opaque for opaque, call in proxy.pending_calls.items()}
    return ProxyMemory(
        conf=proxy.conf,
        is_started=proxy.started.done,
        name_server_turn=metadata.name_server_turn,
        routes=metadata.routes.entries,
        types=metadata.types.entries,
        groups=metadata.groups.entries,
        turns=proxy.turns,
        clients={
            client_id: KnownClientMemory(
                client.settings, numbers.of(client.channel), client.heard_at, [*client.held.values()], client.refusals
            )
            for client_id, client in proxy.clients.by_id.items()
            if is_local(client.channel)
        },
        relays=[
            RelayMemory(
                numbers.of(relay.channel),
                frames.encode(relay.request),
                relay.client_id,
                relay.topic,
                relay.group,
                relay.queue,
                relay.choices,
                relay.terms,
                opaques.get(relay.answer) if relay.answer else None,
            )
            for relay in proxy.relays
            if is_local(relay.channel)
        ],
        halves=transactions.halves,
        clusters=transactions.clusters,
        broker_names=transactions.broker_names,
        check_turn=transactions.turn,
        sent=proxy.sent.remembered(),
        delivered=proxy.delivered.remembered(),
        refusals=proxy.refusals,
    )


def restore_proxy(proxy: "Proxy", memory: ProxyMemory, channels: list[LocalChannel]) -> None:
    """It has been made with `memory.conf`."""
    metadata, transactions = proxy.metadata, proxy.transactions
    metadata.name_server_turn, proxy.turns, proxy.refusals = memory.name_server_turn, memory.turns, memory.refusals
    metadata.routes.entries, metadata.types.entries = memory.routes, memory.types
    metadata.groups.entries = memory.groups
    transactions.halves, transactions.clusters = memory.halves, memory.clusters
    transactions.broker_names, transactions.turn = memory.broker_names, memory.check_turn
    proxy.sent.restore(memory.sent)
    proxy.delivered.restore(memory.delivered)
    for client_id, client in memory.clients.items():
        held = {handle.handle: handle for handle in client.held}
        proxy.clients.by_id[client_id] = KnownClient(
            client.settings, channels[client.channel], client.heard_at, held, client.refusals
        )
    for relay in memory.relays:
        if request := command_in(relay.request):
            answer = None if relay.call is None else proxy.pending_calls[relay.call].future
            place = relay.topic, relay.group, relay.queue, relay.choices, relay.terms
            proxy.start_relay(Relay(channels[relay.channel], request, relay.client_id, *place, answer))
    if memory.is_started:
        proxy.open()
    else:
        proxy.boot()

"""The proxy's clients: their settings and heartbeats (ClientActivity, GrpcClientSettingsManager).

No broker hears of them. A client that goes without a word is kept until it has been silent for two minutes.
"""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from engine.events.nodes import MemberExpired
from engine.protocol.bodies import GrowingPauses, ListedPauses, RetryPolicy
from engine.protocol.messaging import Announcement, ClientType, FaultCause, Handle, Status, Terms
from engine.proxy import checks
from engine.proxy.errors import refused
from engine.proxy.relay import Relay
from engine.runtime.network import Channel
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.proxy.proxy import Proxy

SCAN_PERIOD = 10_000
MOST_HELD = 4096


@dataclass(eq=False)
class KnownClient:
    settings: Announcement
    channel: Channel
    heard_at: int  # on its channel's clock
    held: dict[str, Handle] = field(default_factory=dict)  # by receipt handle, what a push consumer has not settled
    refusals: dict[str, int] = field(default_factory=dict)  # by call and topic, the code that a loop keeps getting

    def hold(self, handle: Handle) -> None:
        if len(self.held) >= MOST_HELD:
            del self.held[next(iter(self.held))]
        self.held[handle.handle] = handle


class ProxyClients:
    def __init__(self, proxy: "Proxy") -> None:
        self.proxy = proxy
        self.by_id: dict[str, KnownClient] = {}
        proxy.every(SCAN_PERIOD, self.scan)

    def producers_of(self, topic: str) -> list[KnownClient]:
        return [client for client in self.by_id.values() if topic in client.settings.topics]

    def known(self, relay: Relay) -> KnownClient:
        if (client := self.by_id.get(relay.client_id)) is None:
            message = "cannot find client settings for this client"
            raise refused(Status.UNRECOGNIZED_CLIENT_TYPE, FaultCause.UNKNOWN_CLIENT, message)
        return client

    def scan(self) -> None:
        proxy = self.proxy
        for cache in proxy.metadata.caches:
            cache.drop_unread()
        for client_id, client in list(self.by_id.items()):
            if client.channel.is_silent(client.heard_at, proxy.conf.channel_expired_timeout):
                self.forget(client_id)
                if client.settings.group:
                    proxy.emit(MemberExpired(proxy.name, client.settings.group, client.channel.peer))

    def forget(self, client_id: str) -> None:
        self.proxy.clock.touch()
        self.proxy.release(list(self.by_id.pop(client_id).held.values()))


def terms_for(proxy: "Proxy", settings: Announcement) -> Steps[Terms]:
    conf = proxy.conf
    if settings.group is None:
        return Terms(
            conf.grpc_client_producer_max_attempts,
            first_pause=conf.grpc_client_producer_backoff_initial_millis,
            longest_pause=conf.grpc_client_producer_backoff_max_millis,
            multiplier=conf.grpc_client_producer_backoff_multiplier,
            checks_type=conf.enable_topic_message_type_check,
            max_body_size=conf.max_message_size,
        )
    rules = yield from proxy.metadata.group(settings.group)
    policy = rules.group_retry_policy or RetryPolicy()
    growing = policy.exponential_retry_policy or GrowingPauses()
    return Terms(
        rules.retry_max_times + 1,
        () if policy.type == "EXPONENTIAL" else (policy.customized_retry_policy or ListedPauses()).next,
        growing.initial,
        growing.max,
        growing.multiplier,
        fifo=bool(rules.consume_message_orderly),
        batch_size=conf.grpc_client_consumer_long_polling_batch_size,
        polling_time=conf.grpc_client_consumer_max_long_polling_timeout_millis,
    )


def _register(proxy: "Proxy", client: KnownClient) -> Steps[Terms]:
    client.heard_at = client.channel.time()
    for topic in client.settings.topics:
        yield from proxy.transactions.subscribe(topic)
    return (yield from terms_for(proxy, client.settings))


def announce(proxy: "Proxy", relay: Relay) -> Steps[Terms]:
    settings = relay.request.body_as(Announcement)
    for topic in settings.topics:
        relay.topic = topic
        checks.check_topic(topic)
    if settings.group is not None:
        relay.group = settings.group
        checks.check_group(settings.group)
        for subscription in settings.subscriptions:
            checks.check_filter(subscription)
    client = proxy.clients.by_id.setdefault(relay.client_id, KnownClient(settings, relay.channel, 0))
    client.settings, client.channel = settings, relay.channel
    proxy.clock.touch()
    return (yield from _register(proxy, client))


def heartbeat(proxy: "Proxy", relay: Relay) -> Steps[None]:
    client = proxy.clients.known(relay)
    if client.settings.client_type is ClientType.UNSPECIFIED:
        raise refused(Status.UNRECOGNIZED_CLIENT_TYPE, FaultCause.UNKNOWN_CLIENT, "CLIENT_TYPE_UNSPECIFIED")
    yield from _register(proxy, client)


def terminate(proxy: "Proxy", relay: Relay) -> Steps[None]:
    proxy.clients.known(relay)
    proxy.clients.forget(relay.client_id)
    yield from ()

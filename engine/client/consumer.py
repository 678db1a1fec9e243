"""A built-in push consumer (DefaultMQPushConsumerImpl): its parts put together."""

from collections.abc import Iterable
from contextlib import suppress

from msgspec.structs import replace

from engine.client.client import NameServers
from engine.client.consuming import Consuming
from engine.client.ledger import ConsumerTally, Ledger
from engine.client.offsets import OffsetStore
from engine.client.owned import OwnedQueue
from engine.client.rebalance import Rebalance
from engine.client.running_info import running_info
from engine.client.sending import Sender
from engine.client.settings import ConsumerSpec
from engine.events.listener import ListenerKind
from engine.protocol import headers
from engine.protocol.bodies import CheckClient, ConsumerData, Heartbeat, MessageQueue, subscribe
from engine.protocol.codes import Request
from engine.protocol.command import Command, success
from engine.protocol.errors import MqError
from engine.protocol.names import RETRY_PREFIX
from engine.runtime.network import Channel, Network
from engine.runtime.tasks import Future, Steps


class Consumer(Sender):
    def __init__(
        self,
        name: str,
        network: Network,
        name_servers: NameServers,
        spec: ConsumerSpec,
        tally: ConsumerTally,
        ledger: Ledger,
    ) -> None:
        super().__init__(name, network, name_servers, spec.settings)
        self.spec = spec
        self.settings = spec.settings
        self.group = spec.group
        self.tally = tally
        self.broadcasting = spec.broadcasting
        expression, kind = (spec.sql, "SQL92") if spec.sql else (spec.tags, "TAG")
        self.subscriptions = {topic: subscribe(topic, expression, kind, self.clock.now) for topic in spec.topics}
        if not self.broadcasting:
            self.subscriptions[RETRY_PREFIX + self.group] = subscribe(
                RETRY_PREFIX + self.group, "*", version=self.clock.now
            )
        self.owned: dict[MessageQueue, OwnedQueue] = {}
        self.offsets = OffsetStore(self)
        self.consuming = Consuming(self, ledger)
        self.rebalance = Rebalance(self)
        self.handlers[Request.GET_CONSUMER_RUNNING_INFO] = self._on_running_info
        self.started = self.spawn(self._start())

    @property
    def listener_kind(self) -> ListenerKind:
        if self.spec.orderly:
            return ListenerKind.ORDERLY
        return ListenerKind.BROADCASTING if self.broadcasting else ListenerKind.CONCURRENT

    def start_again(self) -> None:
        """For one that is restored in the middle of its start."""
        for timer in self.clock.routine():
            if timer.action in (self._poll_routes, self._periodic_heartbeat):
                timer.cancel()
        self.spawn(self._start()).watch(lambda s: self.started.fail(s.error) if s.error else self.started.resolve(None))

    def adopt(self, spec: ConsumerSpec) -> None:
        """Changes how the application consumes. Its subscriptions and RocketMQ's own settings take a restart."""
        self.spec = spec
        self.consuming.pace_changed()

    def own_topics(self) -> Iterable[str]:
        return self.spec.topics

    def _start(self) -> Steps[None]:
        yield from self.refresh_routes(self.subscriptions)
        for subscription in self.subscriptions.values():
            if subscription.expression_type != "TAG" and (address := self.any_broker_of(subscription.topic)):
                body = CheckClient(self.client_id, self.group, subscription)
                yield from self.ask(address, Command(Request.CHECK_CLIENT_CONFIG, body=body))
        self.every(self.settings.poll_name_server_interval, self._poll_routes, label="routes")
        self.every(self.settings.heartbeat_broker_interval, self._periodic_heartbeat, first=1000, label="heartbeat")
        for answer in self.heartbeat():
            with suppress(MqError):
                yield answer
        self.rebalance.request()

    def shut_down(self) -> None:
        self.offsets.save_all()
        self.rebalance.unlock(list(self.owned))
        self.unregister(headers.Unregister(self.client_id, consumer_group=self.group))
        self.end()

    def _poll_routes(self) -> None:
        self.spawn(self.refresh_routes([*self.subscriptions, *self.sends_to]))

    def _periodic_heartbeat(self) -> None:
        self.forget_offline_brokers()
        self.heartbeat()

    def heartbeat(self) -> list[Future[Command]]:
        data = ConsumerData(
            self.group,
            self.settings.message_model,
            self.settings.consume_from_where,
            subscription_data_set=tuple(self.subscriptions.values()),
        )
        return self.send_heartbeat(Heartbeat(self.client_id, consumer_data_set=(data,)))

    def renew_subscription(self, topic: str) -> None:
        """After a change of queues it becomes the group's newest (RebalancePushImpl.messageQueueChanged)."""
        self.subscriptions[topic] = replace(self.subscriptions[topic], sub_version=self.clock.now)
        self.heartbeat()

    def _on_running_info(self, channel: Channel, request: Command) -> Command:
        return success(body=running_info(self))

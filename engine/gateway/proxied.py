"""Who the outside clients of a proxy are. A gRPC producer has no group, so they are numbered: `@producer.1`."""

from typing import TYPE_CHECKING

from engine.events.nodes import NodeKind
from engine.gateway.clients import ExternalClient, ExternalClients
from engine.protocol.bodies import ConsumerData, MessageQueue
from engine.protocol.command import Command
from engine.protocol.messaging import Announcement, Publication, Receipt, Receive, Received
from engine.protocol.names import is_legal_name

if TYPE_CHECKING:
    from engine.gateway.grpc.channel import GrpcChannel

_PRODUCER = NodeKind.PRODUCER, ""


class AllExternalClients(ExternalClients):
    """Adds the gRPC clients to the remoting ones."""

    def announced(self, channel: "GrpcChannel", settings: Announcement | None) -> None:
        client_id = channel.caller.client_id
        if settings is not None and settings.group is not None:
            if is_legal_name(settings.group):
                data = ConsumerData(
                    settings.group, consume_type="CONSUME_POP", subscription_data_set=settings.subscriptions
                )
                self._consumer(channel, client_id, data)
        elif _PRODUCER not in channel.clients:
            same = (
                client
                for client in self.known.values()
                if (client.kind, client.client_id) == (NodeKind.PRODUCER, client_id)
            )
            name = self._free_name("producer")
            self._add(channel, next(same, None) or ExternalClient(NodeKind.PRODUCER, name, "", client_id))

    def published(self, channel: "GrpcChannel", publication: Publication, answer: Command) -> None:
        if (client := channel.clients.get(_PRODUCER)) is None:
            return
        if answer.code:
            return client.note_failed(answer)
        topic, receipt = publication.messages[0].topic, answer.body_as(Receipt)
        client.note_sent(self.cluster.clock.now, topic, len(publication.messages))
        if self.watched:
            self.show_traffic(MessageQueue(topic, receipt.broker_name, receipt.queue_id), None)

    def delivered(self, channel: "GrpcChannel", receive: Receive, answer: Command) -> None:
        if not answer.code and (client := channel.clients.get((NodeKind.CONSUMER, receive.group))):
            records = answer.body_as(Received).records
            client.meter.add(self.cluster.clock.now, len(records))
            if self.watched and records:
                self.show_traffic(
                    MessageQueue(records[0].topic, receive.broker_name, records[0].queue_id), receive.group
                )

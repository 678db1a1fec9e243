"""Routes and assignments (RouteActivity). The proxy shares nothing out: every member is given every broker."""

from typing import TYPE_CHECKING

from engine.protocol.messaging import Assigned, FaultCause, ProxyAssignment, Routed, RouteQuery, Status
from engine.protocol.names import READ
from engine.protocol.pop import ANY_QUEUE
from engine.proxy import checks
from engine.proxy.errors import refused
from engine.proxy.metadata import UNSPECIFIED, master_in
from engine.proxy.relay import Relay
from engine.runtime.tasks import Steps

if TYPE_CHECKING:
    from engine.proxy.proxy import Proxy


def query_route(proxy: "Proxy", relay: Relay) -> Steps[Routed]:
    topic = relay.topic = relay.request.body_as(RouteQuery).topic
    checks.check_topic(topic)
    route = yield from proxy.metadata.route(topic)
    return Routed(route, (yield from proxy.metadata.topic_type(topic)) or UNSPECIFIED)


def query_assignment(proxy: "Proxy", relay: Relay) -> Steps[Assigned]:
    query = relay.request.body_as(RouteQuery)
    relay.topic, relay.group = query.topic, query.group
    checks.check_topic(query.topic)
    checks.check_group(query.group)
    route = yield from proxy.metadata.route(query.topic)
    is_fifo = (yield from proxy.metadata.group(query.group)).consume_message_orderly
    assignments = tuple(
        ProxyAssignment(data.broker_name, queue_id, data.perm)
        for data in route.queue_datas
        if data.perm & READ and data.read_queue_nums > 0 and master_in(route, data.broker_name)
        for queue_id in (range(data.read_queue_nums) if is_fifo else [ANY_QUEUE])
    )
    if not assignments:
        raise refused(Status.FORBIDDEN, FaultCause.NO_QUEUE, "no readable queue")
    return Assigned(assignments)

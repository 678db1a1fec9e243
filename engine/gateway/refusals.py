"""The cause of each answer to an outside client that is no success."""

from engine.broker.broker import Broker
from engine.events.applications import RefusalCause, RequestRefused
from engine.events.external import DropCause
from engine.namesrv.server import NameServer
from engine.protocol import unanswered
from engine.protocol.codes import REPLY_REQUESTS, SEND_REQUESTS, Request, Response
from engine.protocol.command import Command
from engine.protocol.names import DLQ_PREFIX, RETRY_PREFIX, TEMPLATE_TOPIC, TRACE_TOPIC
from engine.protocol.reasons import Reason
from engine.protocol.typos import meant
from engine.runtime.node import Node

LONGEST_NAME, LONGEST_MESSAGE = 255, 400
# What these codes say is an answer: nothing new, or an offset that has an event of its own.
ANSWERS = frozenset(
    {
        Response.SUCCESS,
        Response.PULL_NOT_FOUND,
        Response.PULL_RETRY_IMMEDIATELY,
        Response.PULL_OFFSET_MOVED,
        Response.POLLING_TIMEOUT,
    }
)
_BY_CODE: dict[int, RefusalCause] = {
    Response.SLAVE_NOT_AVAILABLE: RefusalCause.NOT_COPIED,
    Response.FLUSH_SLAVE_TIMEOUT: RefusalCause.NOT_COPIED,
    Response.MESSAGE_ILLEGAL: RefusalCause.MESSAGE_ILLEGAL,
    Response.SERVICE_NOT_AVAILABLE: RefusalCause.CANNOT_STORE,
    Response.TOPIC_NOT_EXIST: RefusalCause.NO_TOPIC_HERE,
    Response.QUERY_NOT_FOUND: RefusalCause.NOT_FOUND,
    Response.SUBSCRIPTION_PARSE_FAILED: RefusalCause.BAD_FILTER,
    Response.SUBSCRIPTION_NOT_EXIST: RefusalCause.NO_HEARTBEAT,
    Response.SUBSCRIPTION_NOT_LATEST: RefusalCause.OLD_SUBSCRIPTION,
    Response.SUBSCRIPTION_GROUP_NOT_EXIST: RefusalCause.NO_GROUP,
    Response.FILTER_DATA_NOT_EXIST: RefusalCause.BAD_FILTER,
    Response.CONSUMER_NOT_ONLINE: RefusalCause.NOT_FOUND,
}
_BY_REASON = {reason: RefusalCause[reason.name] for reason in Reason if reason.name in RefusalCause.__members__}
# They fail only for want of what they ask about.
_LOOKUPS = frozenset(
    {
        Request.GET_CONSUMER_RUNNING_INFO,
        Request.GET_PRODUCER_CONNECTION_LIST,
        Request.GET_TOPIC_STATS_INFO,
        Request.INVOKE_BROKER_TO_GET_CONSUMER_STATUS,
        Request.QUERY_CONSUME_QUEUE,
        Request.QUERY_CONSUME_TIME_SPAN,
        Request.VIEW_BROKER_STATS_DATA,
        Request.VIEW_MESSAGE_BY_ID,
    }
)
_HTTP_METHODS = (b"GET ", b"HEAD", b"POST", b"PUT ", b"OPTI", b"DELE")


def subject_of(request: Command) -> tuple[str, str]:
    """The topic and the group that a request's header names."""
    fields = request.fields()
    is_send = request.code in SEND_REQUESTS or request.code in REPLY_REQUESTS
    topic = fields.get("topic") or (is_send and fields.get("b")) or ""
    groups = ("producerGroup", "a") if is_send else ("consumerGroup", "group", "groupName", "producerGroup")
    return topic[:LONGEST_NAME], next(filter(None, map(fields.get, groups)), "")[:LONGEST_NAME]


def refusal_of(
    node: Node, client: str, request: Command, response: Command, routed: list[str]
) -> RequestRefused | None:
    """None for what every healthy client is told. `routed` are the topics that have a route."""
    topic, group = subject_of(request)
    reason = response.refusal().reason
    is_route = request.code == Request.GET_ROUTEINFO_BY_TOPIC and response.code == Response.TOPIC_NOT_EXIST
    if reason.is_acl or reason.is_busy or response.code == Response.FLUSH_DISK_TIMEOUT:
        return None  # the broker's own events say more: AccessDenied, BrokerBusy and FlushTimedOut
    if is_route and (topic == TEMPLATE_TOPIC or topic.startswith(RETRY_PREFIX)):
        return None
    if (request.code, response.code) == (Request.QUERY_CONSUMER_OFFSET, Response.QUERY_NOT_FOUND):
        return None
    auto_creates = TEMPLATE_TOPIC in routed
    cause = _of_route(topic, auto_creates) if is_route else _cause(node, request.code, response.code, reason)
    may_be_typo = cause in (RefusalCause.NEW_TOPIC, RefusalCause.NO_ROUTE, RefusalCause.NO_TOPIC_HERE)
    if similar := meant(topic, routed) if may_be_typo and topic not in routed else "":
        cause = RefusalCause.MISTYPED_TOPIC
    message = (response.remark or "").strip().partition("\n")[0][:LONGEST_MESSAGE]
    return RequestRefused(
        node.name,
        client,
        cause,
        int(request.code),
        int(response.code),
        message,
        reason,
        topic,
        "" if request.code in SEND_REQUESTS else group,
        similar,
        auto_creates and is_route,
    )


def _of_route(topic: str, auto_creates: bool) -> RefusalCause:
    if topic.startswith(DLQ_PREFIX):
        return RefusalCause.NOT_FOUND
    if auto_creates:
        return RefusalCause.NEW_TOPIC
    return RefusalCause.NO_TRACE_TOPIC if topic == TRACE_TOPIC else RefusalCause.NO_ROUTE


def _cause(node: Node, request: int, code: int, reason: Reason) -> RefusalCause:
    if code == Response.REQUEST_CODE_NOT_SUPPORTED:
        return _of_unsupported(node, request)
    if _BY_REASON.get(reason, RefusalCause.OTHER) is not RefusalCause.OTHER:
        return _BY_REASON[reason]
    if reason is Reason.LARGE_BATCH:
        return RefusalCause.MESSAGE_ILLEGAL
    if reason is Reason.TIMER_ILLEGAL:
        return RefusalCause.OTHER
    if request in _LOOKUPS:
        return RefusalCause.NOT_FOUND
    if reason is Reason.NOT_ONLINE:
        return RefusalCause.NO_HEARTBEAT if request == Request.GET_CONSUMER_LIST_BY_GROUP else RefusalCause.NOT_FOUND
    if (request, code) == (Request.END_TRANSACTION, Response.SLAVE_NOT_AVAILABLE):
        return RefusalCause.NOT_MASTER
    return _BY_CODE.get(code, RefusalCause.OTHER)


def _of_unsupported(node: Node, request: int) -> RefusalCause:
    brokers = [node] if isinstance(node, Broker) else node.network.listeners.values()
    if unanswered.is_since_5(request) and any(isinstance(b, Broker) and b.profile.knows_5_requests for b in brokers):
        return RefusalCause.NOT_MODELLED
    if request == Request.LITE_PULL_MESSAGE:
        return RefusalCause.LITE_PULL
    if unanswered.is_since_5(request):
        return RefusalCause.NEWER_REQUEST
    if request == Request.REPLICATE:
        return RefusalCause.UNKNOWN_REQUEST
    if request in unanswered.NOT_MODELLED or request in node.handlers:  # the latter was passed on to a built-in client
        return RefusalCause.NOT_MODELLED
    others = (other for other in node.network.listeners.values() if type(other) is not type(node))
    if any(request in other.handlers for other in others):
        return RefusalCause.NOT_A_BROKER if isinstance(node, NameServer) else RefusalCause.NOT_A_NAME_SERVER
    return RefusalCause.UNKNOWN_REQUEST


def foreign_protocol(data: bytes) -> DropCause | None:
    """What the first bytes of a connection are, if they are no frame. gRPC is HTTP/2, with TLS or without."""
    if data.startswith(b"PRI "):
        return DropCause.GRPC
    if data.startswith(b"\x16\x03"):
        offers_only_http2 = b"\x02h2" in data and b"\x08http/1.1" not in data
        return DropCause.GRPC if offers_only_http2 else DropCause.TLS
    return DropCause.HTTP if data.startswith(_HTTP_METHODS) else None

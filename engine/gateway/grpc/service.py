"""MessagingService: each gRPC method becomes a call to the proxy, and the answer becomes its response."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING, Any

from google.protobuf.message import DecodeError
from grpclib import const
from grpclib.exceptions import GRPCError
from grpclib.server import Stream

from engine.gateway.grpc import convert
from engine.gateway.grpc.channel import GrpcChannel
from engine.gateway.grpc.convert import Fields
from engine.gateway.grpc.schema import SERVICE, TYPES, Proto
from engine.protocol import record as codec
from engine.protocol.command import Command
from engine.protocol.messaging import (
    REQUEST_TIMEOUT,
    Assigned,
    FaultCause,
    Handle,
    ProxyFault,
    Publication,
    Recall,
    Receipt,
    Receive,
    Received,
    Resolution,
    Routed,
    RouteQuery,
    Rpc,
    Status,
    Terms,
)
from engine.protocol.names import READ, WRITE

if TYPE_CHECKING:
    from engine.gateway.grpc.connection import GrpcConnection

AnyStream = Stream[Any, Any]
Unary = Callable[[GrpcChannel, Proto], Awaitable[Fields]]
NO_DEADLINE = 3_600_000
POLL_MARGIN = 250  # before its deadline, a poll that the cluster has not ended is answered as empty
GIVE_BACK_AFTER = 1000
ROUTE_WAITS = 20  # of 50 ms each
_OK = {"code": Status.OK, "message": "OK"}


def _status(answer: Command) -> Fields:
    return (
        {"code": answer.code, "message": (answer.remark or "").encode("utf-8", "replace").decode()}
        if answer.code
        else _OK
    )


async def _ask(channel: GrpcChannel, rpc: Rpc, body: object = None) -> Command:
    answer: asyncio.Future[Command] = asyncio.get_running_loop().create_future()
    channel.call(rpc, body, lambda response: None if answer.done() else answer.set_result(response))
    return await answer


def _is_from_node_js(stream: AnyStream) -> bool:
    return stream.metadata is not None and stream.metadata.get("x-mq-language") in ("HTTP", "NODE_JS")  # it says HTTP


async def _wait_for_routes(channel: GrpcChannel, settings: Proto) -> None:
    """The Node.js client misses settings that come before its last route, and its start then hangs for 5 minutes."""
    topics = len(settings.publishing.topics) + len(settings.subscription.subscriptions)
    for _ in range(ROUTE_WAITS * (topics > 1)):
        has_all = channel.route_count >= topics
        await asyncio.sleep(0.05)
        if has_all:
            return


class MessagingService:
    def __init__(self, connection: "GrpcConnection") -> None:
        self.connection = connection
        self.gateway = connection.gateway

    def __mapping__(self) -> dict[str, const.Handler]:
        unary: dict[Rpc, tuple[Unary, str, str]] = {
            Rpc.QUERY_ROUTE: (self._query_route, "RouteRequest", "RouteResponse"),
            Rpc.QUERY_ASSIGNMENT: (self._query_assignment, "AssignmentRequest", "AssignmentResponse"),
            Rpc.HEARTBEAT: (self._heartbeat, "GroupRequest", "StatusResponse"),
            Rpc.NOTIFY_CLIENT_TERMINATION: (self._terminate, "GroupRequest", "StatusResponse"),
            Rpc.SEND_MESSAGE: (self._send, "SendRequest", "SendResponse"),
            Rpc.RECALL_MESSAGE: (self._recall, "RecallRequest", "RecallResponse"),
            Rpc.END_TRANSACTION: (self._end_transaction, "EndRequest", "StatusResponse"),
            Rpc.ACK_MESSAGE: (self._ack, "AckRequest", "AckResponse"),
            Rpc.CHANGE_INVISIBLE_DURATION: (self._change, "ChangeRequest", "ChangeResponse"),
            Rpc.FORWARD_MESSAGE_TO_DEAD_LETTER_QUEUE: (self._dead_letter, "DeadLetterRequest", "StatusResponse"),
        }
        handlers = {
            rpc: (partial(self._unary, serve, response), const.Cardinality.UNARY_UNARY, request, response)
            for rpc, (serve, request, response) in unary.items()
        } | {
            Rpc.RECEIVE_MESSAGE: (self._receive, const.Cardinality.UNARY_STREAM, "ReceiveRequest", "ReceiveResponse"),
            Rpc.TELEMETRY: (self._telemetry, const.Cardinality.STREAM_STREAM, "Telemetry", "Telemetry"),
        }
        return {
            f"/{SERVICE}/{rpc.method}": const.Handler(serve, cardinality, TYPES[request], TYPES[response])
            for rpc, (serve, cardinality, request, response) in handlers.items()
        }

    async def _read(self, stream: AnyStream) -> tuple[GrpcChannel, Proto]:
        """The request is None at the end of the stream."""
        try:
            request = await stream.recv_message()
        except (DecodeError, AssertionError):
            raise GRPCError(const.Status.INTERNAL, "Invalid protobuf byte sequence") from None
        except NotImplementedError:
            raise GRPCError(const.Status.UNIMPLEMENTED, "mqplay does not take compressed gRPC messages") from None
        limit = self.connection.proxy.conf.grpc_max_inbound_message_size
        if request is not None and (size := request.ByteSize()) > limit:
            raise GRPCError(const.Status.RESOURCE_EXHAUSTED, f"gRPC message exceeds maximum size {limit}: {size}")
        client_id = stream.metadata.get("x-mq-client-id", "") if stream.metadata else ""
        return self.connection.channel_of(str(client_id)), request

    async def _read_one(self, stream: AnyStream) -> tuple[GrpcChannel, Proto]:
        channel, request = await self._read(stream)
        if request is None:
            raise GRPCError(const.Status.INTERNAL, "Half-closed without a request")
        return channel, request

    async def _unary(self, serve: Unary, response: str, stream: AnyStream) -> None:
        await stream.send_message(TYPES[response](**await serve(*await self._read_one(stream))))

    # Routes

    def _endpoints(self, dialled: Proto) -> Fields:
        """The client's own host, with the proxy's port. Behind a port mapping that leads nowhere."""
        keeps_port = self.connection.proxy.conf.use_endpoint_port_from_request
        addresses = [
            {"host": at.host, "port": at.port if keeps_port else self.connection.port} for at in dialled.addresses
        ]
        return {"scheme": dialled.scheme, "addresses": addresses[:16]}

    async def _query_route(self, channel: GrpcChannel, request: Proto) -> Fields:
        answer = await _ask(channel, Rpc.QUERY_ROUTE, RouteQuery(request.topic.name))
        if answer.code:
            return {"status": _status(answer)}
        channel.route_count += 1
        queues = convert.queues_of(answer.body_as(Routed), request.topic, self._endpoints(request.endpoints))
        return {"status": _OK, "message_queues": list(queues)}

    async def _query_assignment(self, channel: GrpcChannel, request: Proto) -> Fields:
        answer = await _ask(channel, Rpc.QUERY_ASSIGNMENT, RouteQuery(request.topic.name, request.group.name))
        endpoints = self._endpoints(request.endpoints)
        queues = [
            {
                "topic": request.topic,
                "id": share.queue_id,
                "permission": convert.PERMISSIONS[share.perm & (READ | WRITE)],
                "broker": {"name": share.broker_name, "endpoints": endpoints},
            }
            for share in (() if answer.code else answer.body_as(Assigned).assignments)
        ]
        return {"status": _status(answer), "assignments": [{"message_queue": queue} for queue in queues]}

    # Clients

    async def _heartbeat(self, channel: GrpcChannel, request: Proto) -> Fields:
        return {"status": _status(await _ask(channel, Rpc.HEARTBEAT))}

    async def _terminate(self, channel: GrpcChannel, request: Proto) -> Fields:
        answer = await _ask(channel, Rpc.NOTIFY_CLIENT_TERMINATION)
        self.gateway.clients.left(channel)
        return {"status": _status(answer)}

    async def _telemetry(self, stream: AnyStream) -> None:
        asking: asyncio.Task[None] | None = None
        try:
            while (read := await self._read(stream))[1] is not None:
                channel, command = read
                if command.HasField("settings"):
                    settings = await self._settings(channel, command.settings)
                    if asking is None and _is_from_node_js(stream):
                        await _wait_for_routes(channel, settings)
                    await stream.send_message(TYPES["Telemetry"](status=_OK, settings=settings))
                    asking = asking or asyncio.create_task(self._ask_about_orphans(channel, stream))
        finally:
            if asking is not None:
                asking.cancel()

    async def _settings(self, channel: GrpcChannel, settings: Proto) -> Proto:
        if (announcement := convert.announcement_of(settings)) is None:
            raise GRPCError(const.Status.INVALID_ARGUMENT, "there is no publishing or subscription data in settings")
        self.gateway.clients.announced(channel, announcement)
        answer = await _ask(channel, Rpc.TELEMETRY, announcement)
        if answer.code:
            status = (
                const.Status.INVALID_ARGUMENT if answer.code < Status.INTERNAL_SERVER_ERROR else const.Status.INTERNAL
            )
            raise GRPCError(status, f"process client telemetryCommand failed. {answer.remark}")
        return convert.with_terms(settings, answer.body_as(Terms))

    async def _ask_about_orphans(self, channel: GrpcChannel, stream: AnyStream) -> None:
        with suppress(Exception):  # the stream has ended, in any of grpclib's and h2's ways
            while orphan := await channel.orphans.get():
                message = convert.message_of(orphan.record, channel.node.clock.now)
                fields = {"message": message, "transaction_id": orphan.transaction_id}
                await stream.send_message(TYPES["Telemetry"](orphan=fields))

    # Producers

    async def _send(self, channel: GrpcChannel, request: Proto) -> Fields:
        publication = Publication(tuple(map(convert.outgoing_of, request.messages)))
        if not channel.clients:  # the Python client may send before it has said who it is
            self.gateway.clients.announced(channel, None)
        answer = await _ask(channel, Rpc.SEND_MESSAGE, publication)
        self.gateway.clients.published(channel, publication, answer)
        if answer.code:
            is_stored = answer.body_as(ProxyFault).cause is FaultCause.NOT_CONFIRMED
            return {"status": _status(answer), "entries": [{"status": _status(answer)}] * is_stored}
        receipt = answer.body_as(Receipt)
        entry = {name: getattr(receipt, name) for name in ("message_id", "transaction_id", "offset", "recall_handle")}
        return {"status": _OK, "entries": [entry | {"status": _OK}]}

    async def _recall(self, channel: GrpcChannel, request: Proto) -> Fields:
        answer = await _ask(channel, Rpc.RECALL_MESSAGE, Recall(request.topic.name, request.recall_handle))
        return {"status": _status(answer), "message_id": None if answer.code else answer.body_as(Receipt).message_id}

    async def _end_transaction(self, channel: GrpcChannel, request: Proto) -> Fields:
        decision = convert.DECISIONS.get(request.resolution, codec.UNDECIDED)
        is_from_check = request.source == convert.FROM_SERVER_CHECK
        ending = Resolution(request.topic.name, request.message_id, request.transaction_id, decision, is_from_check)
        return await self._settled(channel, Rpc.END_TRANSACTION, ending)

    # Consumers

    async def _receive(self, stream: AnyStream) -> None:
        channel, request = await self._read_one(stream)
        time_left = int(stream.deadline.time_remaining() * 1000) if stream.deadline else NO_DEADLINE
        is_given = request.HasField("long_polling_timeout")
        receive = Receive(
            request.group.name,
            convert.subscription_of(request.message_queue.topic, request.filter),
            request.message_queue.broker.name,
            request.batch_size,
            time_left,
            convert.millis(request.long_polling_timeout) if is_given else time_left - REQUEST_TIMEOUT // 2,
            convert.millis(request.invisible_duration),
            request.auto_renew,
            request.attempt_id or None,
        )
        answer, respond = await self._poll(channel, receive), TYPES["ReceiveResponse"]
        received = Received() if answer.code else answer.body_as(Received)
        empty = {"code": Status.MESSAGE_NOT_FOUND, "message": received.remark}
        await stream.send_message(respond(status=_status(answer) if answer.code or received.records else empty))
        now = channel.node.clock.now
        for record in received.records:
            await stream.send_message(respond(message=convert.message_of(record, now)))
        await stream.send_message(respond(delivery_timestamp=convert.time_of(now)))

    async def _poll(self, channel: GrpcChannel, receive: Receive) -> Command:
        """A broker holds a poll on the virtual clock, which may be paused. What comes too late is given back."""
        answer: asyncio.Future[Command] = asyncio.get_running_loop().create_future()

        def take(response: Command) -> None:
            records = () if response.code else response.body_as(Received).records
            if not answer.done() and channel.open:
                answer.set_result(response)
                self.gateway.clients.delivered(channel, receive, response)
                if records:
                    self.gateway.jump_waiter.expect(channel.node, len(records))
                return
            for record in records:
                handle = Handle(
                    receive.group, record.topic, record.msg_id, record.properties["POP_CK"], GIVE_BACK_AFTER
                )
                channel.node.soon(
                    channel.node.receive, channel, Command(Rpc.CHANGE_INVISIBLE_DURATION, channel.caller, handle)
                )

        channel.call(Rpc.RECEIVE_MESSAGE, receive, take)
        try:
            await asyncio.wait([answer], timeout=max(receive.time_left - POLL_MARGIN, POLL_MARGIN) / 1000)
            if answer.done() or channel.link() or not channel.node.running:
                return await answer
            return Command(0, body=Received(remark="no new message"))
        finally:
            answer.cancel()

    async def _settled(self, channel: GrpcChannel, rpc: Rpc, body: object) -> Fields:
        answer = await _ask(channel, rpc, body)
        self.gateway.jump_waiter.answered()
        renewed = answer.body.handle if isinstance(answer.body, Handle) else None
        return {"status": _status(answer)} | ({"receipt_handle": renewed} if renewed else {})

    async def _ack(self, channel: GrpcChannel, request: Proto) -> Fields:
        entries = []
        for entry in request.entries:
            handle = Handle(request.group.name, request.topic.name, entry.message_id, entry.receipt_handle)
            result = await self._settled(channel, Rpc.ACK_MESSAGE, handle)
            if result["status"]["code"] in (
                Status.ILLEGAL_TOPIC,
                Status.ILLEGAL_CONSUMER_GROUP,
                Status.CLIENT_ID_REQUIRED,
            ):
                return result
            entries.append(result | {"message_id": entry.message_id, "receipt_handle": entry.receipt_handle})
        if not (codes := {entry["status"]["code"] for entry in entries}):
            return {"status": {"code": Status.INTERNAL_SERVER_ERROR, "message": "ack message result is empty"}}
        status = Status(codes.pop()) if len(codes) == 1 else Status.MULTIPLE_RESULTS
        return {"status": {"code": status, "message": status.name}, "entries": entries}

    async def _change(self, channel: GrpcChannel, request: Proto) -> Fields:
        names, time = (request.group.name, request.topic.name), convert.millis(request.invisible_duration)
        handle = Handle(*names, request.message_id, request.receipt_handle, time)
        return await self._settled(channel, Rpc.CHANGE_INVISIBLE_DURATION, handle)

    async def _dead_letter(self, channel: GrpcChannel, request: Proto) -> Fields:
        handle = Handle(request.group.name, request.topic.name, request.message_id, request.receipt_handle)
        return await self._settled(channel, Rpc.FORWARD_MESSAGE_TO_DEAD_LETTER_QUEUE, handle)

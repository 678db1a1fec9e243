"""A process that speaks the remoting protocol: it answers requests and makes them."""

from collections.abc import Callable

from msgspec import Struct

from engine.protocol.codes import Response
from engine.protocol.command import ONEWAY_FLAG, RESPONSE_FLAG, Command
from engine.protocol.errors import Malformed, MqError, TimedOut
from engine.protocol.reasons import Reason
from engine.protocol.signing import Credentials, sign
from engine.runtime.network import Channel, Network, canonical
from engine.runtime.process import Process
from engine.runtime.tasks import Future, Steps
from engine.runtime.timer import Timer

# Returns the response, or None when it will reply through the channel later. Raises MqError to refuse.
Handler = Callable[[Channel, Command], Command | None]
TIMEOUT = 3000
LONGEST_UNWATCHED = 30_000
LOOPBACK = "127.0.0.1"
# What a handler may raise for a value that no client library would send.
ODD_VALUE_ERRORS = (ArithmeticError, LookupError, TypeError, ValueError, RecursionError)


class PendingCall(Struct, frozen=True):
    future: Future[Command]
    channel: Channel
    deadline: int
    timeout: int
    hangs_up: bool

    @property
    def is_late(self) -> bool:
        return self.channel.is_silent(self.deadline - self.timeout, self.timeout - 1)


def _vip(to: str | Channel) -> str | Channel:
    """MixAll.brokerVIPChannel."""
    if not isinstance(to, str):
        return to
    host, _, port = to.rpartition(":")
    return f"{host}:{int(port) - 2}" if port.isdecimal() else to


class Node(Process):
    def __init__(self, name: str, network: Network, ip: str = LOOPBACK) -> None:
        super().__init__(name, network.clock, network.seed)
        self.network = network
        self.emit = network.events.emit
        self.ip = ip
        self.credentials: Credentials | None = None
        self.handlers: dict[int, Handler] = {}
        self.on_close: list[Callable[[Channel], None]] = []
        self.channels: dict[Channel, None] = {}  # an ordered set, so that runs repeat
        self.dialled: dict[str, Channel] = {}
        self.pending_calls: dict[int, PendingCall] = {}
        self.vip_requests: frozenset[int] = frozenset()  # the codes that go to a broker's port minus 2
        self.closes_on_timeout = True  # clientCloseSocketIfTimeout
        self.last_opaque = 0
        self.timeout_timer: Timer | None = None
        network.unpowered.discard(name)

    def listen(self, address: str) -> None:
        self.network.listeners[canonical(address)] = self

    def is_also_at(self, address: str) -> bool:
        """For an address that it does not advertise."""
        return False

    def address_fault(self, address: str, caller: "Node | None" = None) -> Reason | None:
        """Why one of its own addresses does not lead the caller to it."""
        return None

    def was_missed(self, client: str, address: str, fault: Reason) -> None:
        """A real node would never know. Here it can say what was wrong."""

    def shut_down(self) -> None:
        """A clean stop. Nodes with something to save or say first do it here."""
        self.end()

    def end(self, *, power_cut: bool = False) -> None:
        """The process is gone. Its peers hear of it at once, unless the whole machine went with it."""
        super().end()
        listeners = self.network.listeners
        for address in [address for address, node in listeners.items() if node is self]:
            del listeners[address]
        if power_cut:
            self.network.unpowered.add(self.name)
        for channel in self.channels:
            channel.open = False
            if not power_cut:
                channel.hang_up()
        self.channels.clear()

    # Answering

    def receive(self, channel: Channel, command: Command) -> None:
        if not command.flag & RESPONSE_FLAG:
            self.serve(channel, command, self.dispatch)
        elif (call := self.pending_calls.get(command.opaque)) and call.channel is channel:
            del self.pending_calls[command.opaque]
            if channel.time() < call.deadline:
                call.future.resolve(command)
            else:
                self._time_out(call)

    def dispatch(self, channel: Channel, request: Command) -> Command | None:
        return self.handlers.get(request.code, self.unsupported)(channel, request)

    def unsupported(self, channel: Channel, request: Command) -> Command | None:
        raise MqError(Response.REQUEST_CODE_NOT_SUPPORTED, f" request type {request.code:d} not supported")

    def serve(self, channel: Channel, request: Command, handler: Handler) -> None:
        try:
            response = handler(channel, request)
        except MqError as error:
            response = Command(error.code, remark=error.message, reason=error.reason)
        except Malformed as error:
            response = Command(Response.SYSTEM_ERROR, remark=str(error), reason=Reason.UNREADABLE)
        except OSError as error:
            response = Command(Response.SYSTEM_ERROR, remark=str(error))
        if response is not None:
            channel.reply(request, response)

    def closed(self, channel: Channel) -> None:
        self.clock.touch()
        self.channels.pop(channel, None)
        for opaque in [opaque for opaque, call in self.pending_calls.items() if call.channel is channel]:
            self.pending_calls.pop(opaque).future.fail(channel.loss())
        for listener in self.on_close:
            listener(channel)

    # Asking

    def channel_to(self, address: str) -> Channel | None:
        channel = self.dialled.get(address)
        if channel is None or not channel.open:
            channel = self.network.connect(self, address)
            if channel is not None:
                self.dialled[address] = channel
                self.channels[channel] = None
        return channel

    def call(
        self, to: str | Channel, request: Command, timeout: int = TIMEOUT, *, hangs_up: bool = True
    ) -> Future[Command]:
        """The response, whatever its code. A timeout closes the connection (clientCloseSocketIfTimeout)."""
        future: Future[Command] = Future()
        if request.code in self.vip_requests:
            to = _vip(to)
        channel = self.channel_to(to) if isinstance(to, str) else to
        if channel is None:
            error, takes_time = self.network.failure_to_connect(self, str(to))
            if takes_time:
                self.clock.touch()
                self.after(min(timeout, TIMEOUT), lambda: future.fail(error))
            else:
                future.fail(error)
            return future
        self.last_opaque = request.opaque = (self.last_opaque + 1) & 0x7FFFFFFF
        self.pending_calls[request.opaque] = PendingCall(future, channel, channel.time() + timeout, timeout, hangs_up)
        self._watch(timeout)
        self._send(channel, request)
        return future

    def ask(self, to: str | Channel, request: Command, timeout: int = TIMEOUT) -> Steps[Command]:
        """The response, if it is a success."""
        response: Command = yield self.call(to, request, timeout)
        if response.code != Response.SUCCESS:
            raise response.refusal()
        return response

    def tell(self, to: str | Channel, request: Command) -> None:
        """One way: nothing says whether it arrived."""
        if request.code in self.vip_requests:
            to = _vip(to)
        channel = self.channel_to(to) if isinstance(to, str) else to
        if channel is not None and channel.open:
            request.flag = ONEWAY_FLAG
            self._send(channel, request)

    def _send(self, channel: Channel, request: Command) -> None:
        if self.credentials is not None:
            sign(request, self.credentials)
        channel.send(request)

    def _watch(self, delay: int) -> None:
        """One timer stands for all calls, since nearly all are answered before the clock moves."""
        due = self.clock.uptime + (delay if delay < LONGEST_UNWATCHED else LONGEST_UNWATCHED)
        if self.timeout_timer is not None:
            if self.timeout_timer.due <= due:
                return
            self.timeout_timer.cancel()
        self.timeout_timer = self.clock.add_routine(Timer(self, self.expire_calls, due, in_loop=True))

    def expire_calls(self) -> None:
        if self.timeout_timer is not None:
            self.timeout_timer.cancel()
            self.timeout_timer = None
        late = [opaque for opaque, call in self.pending_calls.items() if call.is_late]
        for call in [self.pending_calls.pop(opaque) for opaque in late]:
            self._time_out(call)
        if self.pending_calls:
            self._watch(min(call.deadline - call.channel.time() for call in self.pending_calls.values()))

    def _time_out(self, call: PendingCall) -> None:
        self.clock.touch()
        call.future.fail(TimedOut(call.channel.remote, call.timeout))
        if call.hangs_up and self.closes_on_timeout:
            call.channel.close()

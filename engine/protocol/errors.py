"""The ways in which a request fails."""

from engine.protocol.codes import ClientError
from engine.protocol.reasons import Reason


class MqError(Exception):
    """A failure with RocketMQ's code and wording."""

    def __init__(self, code: int, message: str, reason: Reason = Reason.OTHER) -> None:
        super().__init__(message)
        self.code = int(code)
        self.message = message
        self.reason = reason

    @property
    def kind(self) -> tuple[int, Reason]:
        """Two errors of one kind differ only in their details."""
        return self.code, self.reason


class Refusal(MqError):
    """The other node answered, and said no. A handler raises it to give that answer."""


class UnknownBroker(MqError):
    """The client has no address for that brokerName."""

    def __init__(self, broker_name: str) -> None:
        super().__init__(ClientError.BROKER_NOT_EXIST, f"The broker[{broker_name}] not exist")


class RemotingError(MqError):
    """No answer came."""


class Unreachable(RemotingError):
    def __init__(self, address: str, reason: Reason = Reason.OTHER) -> None:
        super().__init__(ClientError.CONNECT_BROKER, f"connect to {address} failed", reason)


class TimedOut(RemotingError):
    def __init__(self, address: str, timeout: int) -> None:
        message = f"wait response on the channel <{address}> timeout, {timeout}(ms)"
        super().__init__(ClientError.ACCESS_BROKER_TIMEOUT, message)


class ConnectionLost(RemotingError):
    def __init__(self, address: str) -> None:
        super().__init__(ClientError.UNSPECIFIED, f"send request to <{address}> failed")


class Malformed(ValueError):
    """Bytes or text that are not what they claim to be."""

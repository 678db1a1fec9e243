"""The ways in which a request fails."""

from engine.protocol.codes import ClientError


class MqError(Exception):
    """A failure with RocketMQ's code and wording."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = int(code)
        self.message = message


class Refusal(MqError):
    """The other node answered, and said no. A handler raises it to give that answer."""


class RemotingError(MqError):
    """No answer came."""


class Unreachable(RemotingError):
    def __init__(self, address: str) -> None:
        super().__init__(ClientError.CONNECT_BROKER, f"connect to {address} failed")


class TimedOut(RemotingError):
    def __init__(self, address: str, timeout: int) -> None:
        message = f"wait response on the channel <{address}> timeout, {timeout}(ms)"
        super().__init__(ClientError.ACCESS_BROKER_TIMEOUT, message)


class ConnectionLost(RemotingError):
    def __init__(self, address: str) -> None:
        super().__init__(ClientError.UNSPECIFIED, f"send request to <{address}> failed")


class Malformed(ValueError):
    """Bytes or text that are not what they claim to be."""

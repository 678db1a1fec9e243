"""What a running broker holds of POP, apart from what is in its files."""

from msgspec import Struct

from engine.broker.pop.fifo import OrderInfo
from engine.protocol.pop import Pop


class PopMemory(Struct):
    held: list[tuple[int, int, Pop, int]]  # channel, opaque, header, until
    fifo: dict[str, dict[int, OrderInfo]]

"""Finding messages, in the embedded cluster or on a real one."""

from typing import NamedTuple, Protocol

from msgspec import Struct, field

from engine.protocol.record import Record
from engine.store.index import Query

__all__ = ["Browser", "Place", "Query", "Search"]


class Place(NamedTuple):
    node: str
    position: int


class Search(Struct):
    """A query, and how far its pages have got on each broker."""

    query: Query
    node: str | None = None  # else every master
    oldest_first: bool = False
    reached: dict[str, int] = field(default_factory=dict)
    exhausted: bool = False

    def could_find(self, record: Record) -> bool:
        query = self.query
        return (
            query.topic in (None, record.topic)
            and query.queue in (None, record.queue_id)
            and query.tag in (None, record.tag)
            and query.key in (None, *record.keys)
            and query.msg_id in (None, record.msg_id, record.offset_id)
            and (query.until is None or record.store_timestamp <= query.until)
        )


class Browser(Protocol):
    async def next_page(self, search: Search, size: int) -> list[Place]: ...
    async def count(self, search: Search) -> int: ...
    def record(self, place: Place) -> Record | None: ...
    def raw(self, place: Place) -> bytes: ...

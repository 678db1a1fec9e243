"""index.sqlite: messages by id, key, tag, queue and time. It stands in for RocketMQ's IndexFile.

The index follows the commitlog in batches, away from the send path, and every query catches up first.
It holds nothing of its own: when it is missing, damaged or out of step, it is built again.
"""

import asyncio
import sqlite3
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Any, TypeVar

from engine.protocol.record import Record
from engine.store.store import Store

if TYPE_CHECKING:
    import aiosqlite

T = TypeVar("T")
FORMAT = 1
BATCH, ROWS_AT_ONCE = 2000, 100
_SCHEMA = f"""
PRAGMA journal_mode = WAL;
PRAGMA synchronous = OFF;
PRAGMA journal_size_limit = 4194304;
CREATE TABLE IF NOT EXISTS segments (start INTEGER PRIMARY KEY, messages INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS messages (
    position INTEGER PRIMARY KEY, stored INTEGER NOT NULL, topic TEXT NOT NULL, queue INTEGER NOT NULL,
    tag TEXT NOT NULL, id TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS keys (key TEXT, position INTEGER, PRIMARY KEY (key, position)) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS by_id ON messages (id);
CREATE INDEX IF NOT EXISTS by_topic ON messages (topic);
CREATE INDEX IF NOT EXISTS by_time ON messages (stored);
PRAGMA user_version = {FORMAT};
"""
# Times rise with positions, so a span of time is a span of positions.
_FIRST_SINCE = "SELECT position FROM messages WHERE stored >= ? ORDER BY stored, position LIMIT 1"
_LAST_UNTIL = "SELECT position FROM messages WHERE stored <= ? ORDER BY stored DESC, position DESC LIMIT 1"


@dataclass(frozen=True)
class Query:
    topic: str | None = None
    queue: int | None = None
    tag: str | None = None
    key: str | None = None
    msg_id: str | None = None
    since: int | None = None
    until: int | None = None
    not_under: str | None = None  # leaves out the topics with this prefix


class Index:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.path = store.root / "index.sqlite"
        self._db: aiosqlite.Connection | None = None
        self._lock = asyncio.Lock()
        self._start = 0
        self._end = 0
        self._unchecked = False
        self._closed = False  # whoever was still waiting for it gets nothing, and does not open it again

    def follow(self, store: Store) -> None:
        """Turns to a store that was opened anew or cut short, and checks against it before going on."""
        self.store, self._unchecked = store, True

    @asynccontextmanager
    async def _in_use(self) -> AsyncIterator[None]:
        """Work that is cancelled may leave half a check or half a batch, so the next work connects anew."""
        async with self._lock:
            try:
                yield
            except asyncio.CancelledError:
                self._unchecked = True
                raise

    async def close(self) -> None:
        async with self._lock:
            self._closed = True
            await self._disconnect()

    async def catch_up(self, batches: int | None = None) -> bool:
        """Indexes what is new, or only so many batches of it. Returns whether it is level with the log."""
        async with self._in_use():
            if self._closed or (self._db is None and not self.store.log.end):
                return True
            with self.store.files.postponing(self.path):
                return await self._rebuilding_on_error(lambda: self._follow(batches))
            return True  # the disk refuses: nothing more can be done for now

    async def forget_from(self, position: int) -> None:
        """Drops what it knows from a position on, and closes. Another commitlog is to take this one's place."""
        async with self._lock:
            self._closed = True
            try:
                if position and self.path.exists():
                    await self._truncate(await self._connect(), position)
                    return await self._disconnect()
            except sqlite3.DatabaseError:
                pass
            await self._discard()

    async def _truncate(self, db: "aiosqlite.Connection", position: int) -> None:
        """`position` may lie within a record, so the one before it goes too unless it ends there."""
        if self._end <= position:
            return
        last = await db.execute_fetchall("SELECT max(position) FROM messages WHERE position <= ?", (position,))
        position = next(iter(last))[0] or 0
        segment = self.store.log.segments.start_of(position)
        for table in ("messages", "keys"):
            await db.execute(f"DELETE FROM {table} WHERE position >= ?", (position,))
        await db.execute("DELETE FROM segments WHERE start >= ?", (segment,))
        await db.execute("INSERT INTO segments SELECT ?1, count(*) FROM messages WHERE position >= ?1", (segment,))
        await db.commit()

    async def find(
        self,
        query: Query,
        limit: int,
        *,
        before: int | None = None,
        after: int | None = None,
        oldest_first: bool = False,
    ) -> list[tuple[int, int]]:
        """Store times and commitlog positions, newest first by default. `before` and `after` turn the pages."""
        column = "keys.position" if query.key is not None else "messages.position"
        source, values = _source(query, {f"{column} < ?": before, f"{column} > ?": after})
        order = f"ORDER BY {column} {'ASC' if oldest_first else 'DESC'}"
        return list(await self._rows(f"SELECT stored, {column} {source} {order} LIMIT ?", [*values, limit]))

    async def count(self, query: Query) -> int:
        if query == Query(not_under=query.not_under):
            total = sum((await self.segment_counts()).values())
            if query.not_under is None:
                return total
            bounds = [query.not_under, query.not_under + "\U0010ffff"]
            rows = await self._rows("SELECT count(*) FROM messages WHERE topic BETWEEN ? AND ?", bounds)
            return total - sum(row[0] for row in rows)
        source, values = _source(query, {})
        return sum(row[0] for row in await self._rows(f"SELECT count(*) {source}", values))

    async def segment_counts(self) -> dict[int, int]:
        return {row[0]: row[1] for row in await self._rows("SELECT start, messages FROM segments", [])}

    async def _rows(self, sql: str, values: list[Any]) -> Iterable[Any]:
        async def fetch() -> Iterable[Any]:
            await self._follow(None)
            return await (await self._connect()).execute_fetchall(sql, values)

        async with self._in_use():
            return () if self._closed else await self._rebuilding_on_error(fetch)

    async def _rebuilding_on_error(self, work: Callable[[], Awaitable[T]]) -> T:
        """Raises OSError if even a new index cannot be written."""
        try:
            return await work()
        except sqlite3.DatabaseError:
            await self._discard()
        try:
            return await work()
        except sqlite3.DatabaseError as error:
            await self._discard()
            raise OSError(f"{self.path.name}: {error}") from None

    async def _connect(self) -> "aiosqlite.Connection":
        if self._unchecked:
            self._unchecked = False
            await self._disconnect()
        if self._db is not None:
            return self._db
        import aiosqlite  # not needed for the first frame

        db = self._db = await aiosqlite.connect(self.path)
        if next(iter(await db.execute_fetchall("PRAGMA user_version")))[0] not in (0, FORMAT):
            raise sqlite3.DatabaseError("another format")
        await db.executescript(_SCHEMA)
        self._start = self._end = 0
        for position, stored, msg_id in await db.execute_fetchall(
            "SELECT position, stored, id FROM messages ORDER BY position DESC LIMIT 1"
        ):
            record = self.store.log.record_at(position)
            if record is None or (record.store_timestamp, record.msg_id) != (stored, msg_id):
                raise sqlite3.DatabaseError("out of step with the commitlog")
            self._end = position + record.size
        return db

    async def _disconnect(self) -> None:
        if self._db is not None:
            db, self._db = self._db, None
            await db.close()

    async def _discard(self) -> None:
        await self._disconnect()
        for suffix in ("", "-wal", "-shm"):
            self.path.with_name(self.path.name + suffix).unlink(missing_ok=True)

    async def _follow(self, batches: int | None) -> bool:
        log = self.store.log
        db = await self._connect()
        if self._end > log.end:
            raise sqlite3.DatabaseError("ahead of the commitlog")
        if self._start < (start := log.start):
            for table, column in (("messages", "position"), ("keys", "position"), ("segments", "start")):
                await db.execute(f"DELETE FROM {table} WHERE {column} < ?", (start,))
            await db.commit()
            self._start = start
        while self._end < log.end and batches != 0:
            end, records = log.end, log.records(self._end)
            reached = await self._insert(db, islice(records, BATCH))
            self._end = end if reached is None else reached
            batches = batches and batches - 1
        return self._end >= log.end

    async def _insert(self, db: "aiosqlite.Connection", records: Iterable[Record]) -> int | None:
        rows: list[object] = []
        keys: list[object] = []
        counts: dict[int, int] = {}
        segment_size, record = self.store.log.segments.size, None
        for record in records:
            at = record.physical_offset
            rows += at, record.store_timestamp, record.topic, record.queue_id, record.tag, record.msg_id
            for key in record.keys:
                keys += key, at
            segment = at - at % segment_size
            counts[segment] = counts.get(segment, 0) + 1
        await _insert_rows(db, "INSERT INTO messages", rows, columns=6)
        await _insert_rows(db, "INSERT OR IGNORE INTO keys", keys, columns=2)
        await db.executemany(
            "INSERT INTO segments VALUES (?, ?) ON CONFLICT DO UPDATE SET messages = messages + excluded.messages",
            counts.items(),
        )
        await db.commit()
        return None if record is None else record.physical_offset + record.size


async def _insert_rows(db: "aiosqlite.Connection", insert: str, values: list[object], columns: int) -> None:
    """Many rows to a statement, because SQLite's thread has to wait for Python's lock after each statement."""
    row, start = f"({', '.join('?' * columns)})", 0
    for count in (ROWS_AT_ONCE, 1):
        width = count * columns
        if parts := [values[at : at + width] for at in range(start, len(values) - width + 1, width)]:
            await db.executemany(f"{insert} VALUES {', '.join([row] * count)}", parts)
            start += len(parts) * width


def _source(query: Query, more: dict[str, int | None]) -> tuple[str, list[Any]]:
    # The plus sign keeps SQLite off the topic's index when an id or a key narrows things down more.
    narrow = query.key is not None or query.msg_id is not None
    terms = {
        "key = ?": query.key,
        "id = ?": query.msg_id,
        f"{'+' * narrow}topic = ?": query.topic,
        "instr(topic, ?) != 1": query.not_under,
        "queue = ?": query.queue,
        "tag = ?": query.tag,
        f"messages.position >= ({_FIRST_SINCE})": query.since,
        f"messages.position <= ({_LAST_UNTIL})": query.until,
    } | more
    used = {term: value for term, value in terms.items() if value is not None}
    tables = "keys CROSS JOIN messages USING (position)" if query.key is not None else "messages"
    return f"FROM {tables} WHERE {' AND '.join(used) or 1}", list(used.values())

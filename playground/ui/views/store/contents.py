"""What a store's files hold: the commitlog's segments, a consume queue's entries, or a file's own text."""

import time
from pathlib import Path

from engine.cluster.browse import Segment
from engine.protocol.names import SCHEDULE_TOPIC
from engine.snapshot.search import Place
from engine.snapshot.views import Bounds
from playground.text.formats import moment, size, span
from playground.text.words import has, t
from playground.ui.views.store.hexdump import hex_rows
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Item, ItemListing, Listing, Page
from playground.ui.widgets.spans import Row, compact, paragraph, shorten
from playground.ui.widgets.table import Column, TableLayout

ENTRY_SIZE = 20
MOST_SHOWN, MOST_IN_HEX = 64 << 10, 1024
REREAD_EVERY = 0.5


class SegmentTable(ItemListing):
    CURSOR_NEEDS_FOCUS = HAS_HEADINGS = True

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.node = ""
        self.segments: list[Segment] = []
        self._read = ("", 0.0)

    def update(self) -> None:
        if (
            self.node != self._read[0]
            or time.monotonic() - self._read[1] > REREAD_EVERY
            or self.app.session.runner.paused
        ):
            self._read = self.node, time.monotonic()
            self.run_worker(self.app.guarded(self._reread()))

    async def _reread(self) -> None:
        self.segments = await self.app.session.stores.segments(self.node)
        self.redraw()

    def _deletion(self, segment: Segment) -> tuple[str, str]:
        if segment.modified_at is None or segment.is_last:
            return t("ui.store.last" if segment.is_last else "ui.store.ahead"), "muted"
        if segment.due_at is None:
            return t("ui.store.kept"), "muted"
        left = segment.due_at - self.app.snapshot.now
        return t("ui.store.due_in", left=left) if left > 0 else t("ui.store.due"), "warning" if left < 3_600_000 else ""

    def make_items(self, width: int) -> list[Item]:
        snapshot = self.app.snapshot
        broker = snapshot.broker(self.node)
        store, note = broker.store if broker else None, ""
        if store is not None and store.disk_percent is not None:
            note = t("ui.store.disk", percent=store.disk_percent, unflushed=store.end - store.flushed)
        title = [shorten(self.node, width // 2), "commitlog", size(store.segment_size) if store else ""]
        self.title(" · ".join(filter(None, title)), note)
        if not self.segments:
            return [Item(row) for row in paragraph(("", ""), t("ui.store.empty"), "muted", width)]
        digits = 20 if width > 80 else len(str(self.segments[-1].start))
        sizes = {
            "start": Column("", digits),
            "fill": Column("", len(" 100%"), 60),
            "messages": Column("", 5, right=True),
            "age": Column("", 6, right=True),
            "deleted": Column("", 10),
        }
        columns = {name: column._replace(heading=t(f"ui.store.column.{name}")) for name, column in sizes.items()}
        table = TableLayout(columns, width, optional=("age", "messages"))
        bar = table.widths["fill"] - len(" 100%")
        items = [Item(table.headings())]
        for segment in self.segments:
            filled, percent = -(-segment.used * bar // segment.size), segment.used * 100 // segment.size
            age = "" if segment.modified_at is None else span((snapshot.now - segment.modified_at) // 1000 * 1000)
            row = table.row(
                start=(f"{segment.start:020d}" if width > 80 else str(segment.start), ""),
                fill=[("━" * filled, "accent"), ("─" * (bar - filled), "border"), (f"{percent:>4}%", "")],
                messages=(compact(segment.messages), ""),
                age=(age, ""),
                deleted=self._deletion(segment),
            )
            items.append(Item(row, (str(segment.start),)))
        return items


class Entries(Listing):
    HAS_HEADINGS = True

    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.queue = ("", "", 0)
        self.bounds = Bounds(0, 0)

    def open(self, node: str, topic: str, queue_id: int, file_offset: int) -> None:
        self.queue = node, topic, queue_id
        self.redraw()
        self.call_after_refresh(self.move_to, file_offset // ENTRY_SIZE - self.bounds.min + 1)

    @property
    def place(self) -> Place | None:
        entry = self.app.session.stores.entry(*self.queue, self.bounds.min + self.cursor - 1)
        return Place(self.queue[0], entry.position) if entry else None

    def count(self, width: int) -> int:
        node, topic, queue_id = self.queue
        broker = self.app.snapshot.broker(node)
        self.bounds = broker.queues.get(topic, {}).get(queue_id, Bounds(0, 0)) if broker else Bounds(0, 0)
        self.title(
            shorten(f"consumequeue/{topic}/{queue_id}", width - 4),
            clickable([(t("ui.store.entry_hint"), "")], self.action_choose),
        )
        return 1 + self.bounds.max - self.bounds.min

    def selectable(self, index: int) -> bool:
        return index > 0

    def draw(self, index: int, width: int) -> Row:
        timed, offset = self.queue[1] == SCHEDULE_TOPIC, self.bounds.min + index - 1
        headings = {"offset": "offset", "position": "position", "size": "size", "code": "due" if timed else "tag_hash"}
        columns = {name: Column(t(f"ui.store.column.{key}"), most=12) for name, key in headings.items()}
        table = TableLayout(columns, width, optional=("size",))
        if index == 0:
            return table.headings()
        if (entry := self.app.session.stores.entry(*self.queue, offset)) is None:
            return [(str(offset), "muted")]
        return table.row(
            offset=(str(offset), ""),
            position=(f"→ {entry.position}", "accent"),
            size=(str(entry.size), ""),
            code=(moment(entry.tag_code, self.app.snapshot.zone) if timed else str(entry.tag_code), "primary"),
        )


class FileText(Page):
    def __init__(self) -> None:
        super().__init__(self._rows, classes="panel")
        self.data = b""
        self.about = ""
        self.path = Path()

    def open(self, path: Path) -> None:
        self.path = path
        key = f"ui.store.about.{path.name.partition('.')[0]}"
        if any(folder.name.startswith("dledger-") for folder in path.parents[:2]):
            key = f"failover.about.{path.parent.name if path.name.isdecimal() else path.name}"
        self.about = t(key) if has(key) else ""
        self.title(path.name)
        self.scroll_home(animate=False)
        self.data = self._read()
        self.redraw()

    def follow_disk(self) -> None:
        if (data := self._read()) != self.data:
            self.data = data
            self.redraw()

    def _read(self) -> bytes:
        if self.path.name.startswith("index.sqlite"):  # closing a second descriptor would release SQLite's locks
            return t("ui.store.index").encode()
        try:
            with self.path.open("rb") as file:
                return file.read(MOST_SHOWN)
        except OSError as error:
            return str(error).encode()

    def _rows(self, width: int) -> list[Row]:
        about = [*paragraph(("", ""), self.about, "muted", width), []] if self.about else []
        if b"\0" in self.data:
            used = (len(self.data.rstrip(b"\0")) // 16 + 1) * 16  # in whole rows
            if used < min(len(self.data), MOST_IN_HEX) and len(self.data) < MOST_SHOWN:
                return [*about, *hex_rows(self.data[:used], width), [], [(t("ui.store.zeros"), "muted")]]
            return about + hex_rows(self.data[:MOST_IN_HEX], width)
        lines = self.data.decode("utf-8", "replace").expandtabs(2).splitlines()
        return about + [row for line in lines for row in paragraph(("", ""), line, "", width)]

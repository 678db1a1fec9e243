"""A record's bytes, a field on each row: its name, its bytes and what they mean."""

import itertools

from rich.cells import cell_len

from engine.protocol import dledger
from engine.protocol import record as codec
from engine.protocol.record import Record
from engine.snapshot.search import Place
from playground.text.formats import date, size
from playground.text.words import t
from playground.ui.widgets.lines import Lines
from playground.ui.widgets.spans import Row, fit, fit_name, shorten

_INKS = {
    **dict.fromkeys((name for name, _ in dledger.FIELDS), "muted"),
    "INDEX": "owner3",
    "TERM": "owner3",
    "TOTALSIZE": "primary",
    "MAGICCODE": "owner1",
    "BODYCRC": "owner4",
    "QUEUEID": "accent",
    "QUEUEOFFSET": "accent",
    "PHYSICALOFFSET": "accent",
    "BORNTIMESTAMP": "owner2",
    "STORETIMESTAMP": "owner2",
    "BORNHOST": "owner5",
    "STOREHOST": "owner5",
    "BODYLENGTH": "primary",
    "TOPICLENGTH": "primary",
    "PROPERTIESLENGTH": "primary",
    "BODY": "success",
    "TOPIC": "warning",
    "PROPERTIES": "owner6",
}
_TEXT_FIELDS = ("BODY", "TOPIC", "PROPERTIES")
_TRANSACTION_FLAGS = {codec.PREPARED: "PREPARED", codec.COMMIT: "COMMIT", codec.ROLLBACK: "ROLLBACK"}


def _characters(data: memoryview, start: int, end: int) -> str:
    """A character of several bytes is shown on the row where it begins."""

    def boundary(at: int) -> int:
        return next((to for to in range(at, min(at + 4, len(data))) if data[to] & 0xC0 != 0x80), min(at + 3, len(data)))

    text = str(data[boundary(start) if start else 0 : boundary(end)], "utf-8", "replace").replace("\ufffd", "·")
    return "".join(char if char.isprintable() else {"\x01": "=", "\x02": ";"}.get(char, "·") for char in text)


def hex_rows(data: bytes, width: int) -> list[Row]:
    step = 16 if width > 76 else 8
    return [[(f"{at:04X}  ", "muted"), (data[at : at + step].hex(" ").upper(), "")] for at in range(0, len(data), step)]


def _meaning(name: str, data: bytes, record: Record, zone: int) -> str:
    number = int.from_bytes(data, signed=True)
    if name.endswith("HOST"):
        return codec.host_text(data)
    if name.endswith("TIMESTAMP"):
        return date(number, zone)[5:] + f".{number % 1000:03d}"
    if name == "SYSFLAG":
        flags = [
            "COMPRESSED" * bool(number & codec.COMPRESSED),
            _TRANSACTION_FLAGS.get(number & codec.TRANSACTION_MASK, ""),
        ]
        return " ".join(filter(None, [str(number), *flags]))
    if name == "ENTRYMAGIC":
        return t("failover.entry_magic")
    if name == "BODYCRC":
        return t("ui.store.crc_ok" if number == codec.crc(record.body) else "ui.store.crc_bad")
    return t("ui.store.magic") if name == "MAGICCODE" else str(number)


class HexDump(Lines, can_focus=True):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.place: Place | None = None
        self.record: Record | None = None
        self._frame = self._data = b""

    def open(self, place: Place | None) -> None:
        browser = self.app.session.stores
        self.record = browser.record(place) if place else None
        self.place = place if self.record else None
        self._frame = browser.frame(place) if place and self.record else b""
        self._data = self._frame + browser.raw(place) if place and self.record else b""
        self.redraw()

    def follow_disk(self) -> None:
        """A power cut, a wipe or retention may have taken these bytes, or put others in their place."""
        if self.place is not None and self.app.session.stores.raw(self.place) != self._data[len(self._frame) :]:
            self.open(self.place)

    def _fields(self, width: int) -> tuple[list[tuple[str, int, int]], int]:
        """The record's layout, and how many bytes fit on a row."""
        skip, names = len(self._frame), [name for name, _ in dledger.FIELDS] if self._frame else []
        starts = [0, *itertools.accumulate(size for _, size in dledger.FIELDS)]
        fields = list(zip(names, starts, starts[1:], strict=False))
        fields += (
            [(name, skip + start, skip + end) for name, start, end in codec.layout(self.record)] if self.record else []
        )
        return fields, 16 if width >= 96 else 8

    def count(self, width: int) -> int:
        record = self.record
        if record is None:
            self.title(t("ui.store.record"))
        else:
            where = t("ui.store.record_at", position=record.physical_offset, size=size(record.size))
            is_open = self._frame and self.place and not self.app.session.stores.is_committed(self.place)
            mark = f" · {t('failover.uncommitted')}" if is_open else ""
            rest = f" q{record.queue_id} #{record.queue_offset}{mark}"
            self.title(where, shorten(record.topic, max(width - cell_len(rest) - 4, 8)) + rest)
        fields, step = self._fields(width)
        return sum(-(-(end - start) // step) for _, start, end in fields)

    def draw(self, index: int, width: int) -> Row:
        fields, step = self._fields(width)
        for name, start, end in fields:
            at = start + index * step
            if at >= end:
                index -= -(-(end - start) // step)
                continue
            data, ink = self._data[at : min(at + step, end)], _INKS.get(name, "")
            field = memoryview(self._data)[start:end]
            meaning = _characters(field, at - start, at - start + len(data)) if name in _TEXT_FIELDS else ""
            if self.record and not index and name not in _TEXT_FIELDS:
                meaning = _meaning(name, self._data[start:end], self.record, self.app.snapshot.zone)
            roomy = width >= 66
            hexes = data.hex(" ") if roomy else data.hex()
            columns = step if name in _TEXT_FIELDS else max(len(data), 8 if width >= 48 else 4)  # of bytes
            return [
                (f"{at:>4} " if roomy else "", "muted"),
                (fit_name("" if index else name, 16 if width >= 48 else 10) + " ", f"bold {ink}"),
                (fit(hexes.upper(), columns * (2 + roomy) + 1), ink),
                (meaning, ""),
            ]
        return []

"""The JSON tables under a store's config/: topics, groups, consumer offsets and delay offsets.

A save moves the previous content to NAME.bak, and a load falls back to it, or with no .bak to an empty table
(ConfigManager). Fields that this engine does not know are written back as they were read.
"""

from collections import deque
from functools import lru_cache
from pathlib import Path
from typing import Any, Generic, TypeVar

from msgspec.structs import replace

from engine.events.nodes import StartCause
from engine.protocol import fastjson
from engine.protocol.bodies import Body, DelayOffsets, GroupOffsets, Groups, TopicConfig, Topics
from engine.protocol.errors import Malformed
from engine.protocol.writing import file_text, worth_keeping
from engine.store.files import OpenFiles, StartError, write_atomically

B = TypeVar("B", bound=Body)
MAX_BYTES = 64 << 20


class TableFile(Generic[B]):
    def __init__(self, path: Path, kind: type[B], files: OpenFiles) -> None:
        self.files = files
        self.path = path
        self.kind = kind
        self.content = kind()  # as last read or written
        self.data = b""
        self.problem = ""  # why the file itself was not used
        self.from_backup = False
        self.unwritten = False  # the disk refused the last save
        self.as_5 = False  # written with the fields that RocketMQ 5 adds
        self._plain: dict[str, Any] = {}
        self._parsed = b""  # the file that `content` is from, until a save
        self._staged: deque[B] = deque(maxlen=2)  # of many saves, only the file and its .bak are left

    def load(self) -> B:
        self.save_staged()
        if self.unwritten:
            return self.save(self.content)
        self.problem, self.from_backup = "", False
        self.data = self._read(self.path)
        if self.data and self.data == self._parsed:  # opening a home loads each table, and so does its broker's start
            self.data = self._parsed
            return self.content
        self.content, self._plain, self._parsed = self.kind(), {}, b""
        backup = self.path.with_name(self.path.name + ".bak")
        try:
            if self.data:
                self._parse(self.data)
                self._parsed = self.data
                return self.content
            self.problem = "the file is empty or missing"
        except Malformed as error:
            self.problem = str(error)
        data = self._read(backup)
        self.from_backup = bool(data)
        if not data:
            self.problem = self.problem if self.data else ""
            return self.content
        try:
            return self._parse(data)
        except Malformed:
            message = f"{self.path.name} cannot be read ({self.problem}), and there is no sound {backup.name}"
            raise StartError(StartCause.TABLE, message, hint=self.path.name) from None

    def changed_outside(self) -> bool:
        """Whether someone else has written the file since this was last asked."""
        data, self.data = self.data, self._read(self.path)
        return data != self.data

    @staticmethod
    def _read(path: Path) -> bytes:
        try:
            with path.open("rb") as file:
                return file.read(MAX_BYTES + 1)
        except FileNotFoundError:
            return b""

    def _parse(self, data: bytes) -> B:
        if len(data) > MAX_BYTES:
            raise Malformed(f"the file is over {MAX_BYTES >> 20} MiB")
        if not data.strip(b"\0"):
            raise Malformed("it holds only zero bytes, as after a power cut")
        plain = fastjson.loads(data)
        self.content = fastjson.convert(plain, self.kind)
        self._plain = worth_keeping(plain, self.kind)
        if isinstance(self.content, Topics):
            self.content = replace(
                self.content, topic_config_table=dict(map(_shared, self.content.topic_config_table.items()))
            )
        return self.content

    def encode(self, content: B) -> bytes:
        return file_text(content, self._plain, as_5=self.as_5)

    def stage(self, content: B) -> None:
        """A save that `save_staged` will make."""
        self.content = content
        self._staged.append(content)

    def save_staged(self) -> None:
        staged = list(self._staged)
        self._staged.clear()
        for content in staged:
            self.save(content)

    def save(self, content: B, *, keep_unknown: bool = True) -> B:
        """A disk that refuses is reported, and the broker goes on from memory (ConfigManager.persist)."""
        self.save_staged()
        self._plain = self._plain if keep_unknown else {}
        self._parsed = b""
        self.content, self.unwritten, data = content, True, self.encode(content)
        with self.files.postponing(self.path):
            if previous := self._read(self.path):
                # A file that could not be read is set aside, and never takes the place of a good backup.
                suffix = ".damaged" if self.problem else ".bak"
                write_atomically(self.path.with_name(self.path.name + suffix), previous)
            write_atomically(self.path, data)
            self.data, self.problem, self.unwritten = data, "", False
        return content


@lru_cache(maxsize=1 << 14)
def _shared(topic: tuple[str, TopicConfig]) -> tuple[str, TopicConfig]:
    """The brokers of a cluster have mostly the same topics, and one copy of each is enough."""
    return topic


class Tables:
    def __init__(self, root: Path, files: OpenFiles | None = None) -> None:
        files = files or OpenFiles()
        folder = root / "config"
        self.topics = TableFile(folder / "topics.json", Topics, files)
        self.groups = TableFile(folder / "subscriptionGroup.json", Groups, files)
        self.offsets = TableFile(folder / "consumerOffset.json", GroupOffsets, files)
        self.delays = TableFile(folder / "delayOffset.json", DelayOffsets, files)
        self.all: tuple[TableFile[Any], ...] = (self.topics, self.groups, self.offsets, self.delays)

    def retry(self) -> None:
        """Saves again whatever the disk refused."""
        for table in self.all:
            if table.unwritten:
                table.save(table.content)

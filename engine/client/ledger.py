"""What the applications behind built-in consumers remember. It outlives them, as a database would."""

from dataclasses import dataclass, field

from engine.protocol.record import Record

REMEMBERED = 50_000


@dataclass
class ConsumerTally:
    received: int = 0  # deliveries, retries included
    failed: int = 0
    duplicates: int = 0  # handled a second time
    ignored: int = 0  # duplicates that idempotence caught
    filtered: int = 0  # sent by the broker, and thrown away for their tag
    offsets: dict[str, int] = field(default_factory=dict)  # a broadcasting consumer keeps its own


@dataclass
class Ledger:
    """The latest messages that a group has handled, in two generations so that forgetting is cheap."""

    recent: dict[str, int] = field(default_factory=dict)
    older: dict[str, int] = field(default_factory=dict)

    def handled_from(self, identity: str) -> int | None:
        """The commitlog position of the copy that was handled, if one was."""
        position = self.recent.get(identity)
        return self.older.get(identity) if position is None else position

    def note(self, identity: str, record: Record) -> None:
        if len(self.recent) >= REMEMBERED // 2:
            self.older, self.recent = self.recent, {}
        self.recent[identity] = record.physical_offset

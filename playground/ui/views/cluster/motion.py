"""What is in motion on the queue panel. It comes from the engine's events, and runs on the viewer's time."""

import time
from dataclasses import dataclass
from itertools import islice

from engine.events.consuming import MessageConsumed, Rebalanced
from engine.events.external import ExternalTraffic, QueuesMoved
from engine.events.sending import MessageSent
from engine.protocol.bodies import MessageQueue
from engine.runtime.event_log import EventLog

FLIGHT, GLOW, MOVE, AFTER_MOVE = 0.55, 0.3, 1.4, 1.2
MOST_IN_FLIGHT = 6  # at high rates these are a sample; every queue that was written to still glows
MOST_LOOKED_AT = 400


@dataclass
class Move:
    began: float
    old: str | None = None
    new: str | None = None


class Motion:
    def __init__(self) -> None:
        self.now = time.monotonic()
        self.flights: dict[MessageQueue, float] = {}  # each with the time it began
        self.arrivals: dict[MessageQueue, float] = {}
        self.deliveries: dict[MessageQueue, float] = {}
        self.moves: dict[tuple[str, MessageQueue], Move] = {}  # by group and queue
        self._log: EventLog | None = None
        self._seen = self._revision = 0
        self._stream_until = 0.0  # more is sent than can be shown in flight

    @property
    def busy(self) -> bool:
        return bool(self.flights or self.arrivals or self.deliveries or self.moves)

    def advance(self, log: EventLog, topic: str | None, group: str | None, *, travel: bool) -> None:
        now = self.now = time.monotonic()
        self.arrivals |= {queue: now for queue, began in self.flights.items() if now - began >= FLIGHT}
        self.flights = {queue: began for queue, began in self.flights.items() if now - began < FLIGHT}
        self.arrivals = {queue: began for queue, began in self.arrivals.items() if now - began < GLOW}
        self.deliveries = {queue: began for queue, began in self.deliveries.items() if now - began < GLOW}
        self.moves = {key: move for key, move in self.moves.items() if now - move.began < MOVE + AFTER_MOVE}
        if log is self._log:
            if travel:
                self._take_traffic(log, topic, group)
            if log.revision != self._revision:
                self._take_rebalances(log)
        self._log, self._seen, self._revision = log, log.last_number, log.revision

    def _take_traffic(self, log: EventLog, topic: str | None, group: str | None) -> None:
        is_stream = (
            self.now < self._stream_until
        )  # then they set off one by one, and not as a clump that looks like one
        is_due = self.now - max(self.flights.values(), default=0) >= FLIGHT / (MOST_IN_FLIGHT + 1)
        room = min(MOST_IN_FLIGHT - len(self.flights), int(is_due) if is_stream else MOST_IN_FLIGHT)
        for entry in islice(log.traffic_since(self._seen), MOST_LOOKED_AT):
            event = entry.event
            if not isinstance(event, MessageSent | MessageConsumed | ExternalTraffic):
                continue
            taken_by = None if isinstance(event, MessageSent) else event.group
            if taken_by is None and event.queue.topic == topic:
                if not room:
                    self._stream_until = self.now + GLOW
                if room and event.queue not in self.flights:
                    self.flights[event.queue], room = self.now, room - 1
                else:
                    self.arrivals[event.queue] = self.now
            elif taken_by is not None and taken_by == group:
                # It is shown being taken only after it has been seen to arrive.
                self.deliveries[event.queue] = self.flights.get(event.queue, self.now - FLIGHT) + FLIGHT

    def _take_rebalances(self, log: EventLog) -> None:
        for entry in log.decisions():
            event = entry.event
            if entry.number > self._seen and isinstance(event, Rebalanced | QueuesMoved):
                for queue in event.lost:
                    self._move(event.group, queue).old = event.consumer
                for queue in event.gained:
                    self._move(event.group, queue).new = event.consumer

    def _move(self, group: str, queue: MessageQueue) -> Move:
        """Giving up and taking are two events from two consumers. Close together, they are one move."""
        move = self.moves.get((group, queue))
        if move is None or self.now - move.began > MOVE / 2:
            move = self.moves[group, queue] = Move(self.now)
        return move

    def delivering(self, queue: MessageQueue) -> bool:
        return self.deliveries.get(queue, self.now + 1) <= self.now

    def progress(self, move: Move) -> float:
        return min((self.now - move.began) / MOVE, 1.0)

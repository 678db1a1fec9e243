"""The nodes in a ring, with the links between them. Around each, its timer runs down."""

import math
from itertools import combinations

from rich.cells import cell_len

from engine.runtime.process import NodeState
from engine.snapshot.rounds import Stage
from playground.ui.views.replicas.scene import Flights, Party, Scene, epoch_ink
from playground.ui.views.replicas.traffic import ANSWER, LOST, REQUEST
from playground.ui.widgets.spans import Row, Span, brief_name

MOST_PARTIES = 6
RADIUS = 8
_BRAILLE = ((1, 8), (2, 16), (4, 32), (64, 128))  # the bit of each dot, by row and column


class Canvas:
    """Places are complex numbers, in braille dots: a cell is 2 wide and 4 high, so a dot is about square."""

    def __init__(self, width: int, height: int) -> None:
        self.cells: list[Row] = [[(" ", "")] * width for _ in range(height)]

    def _holds(self, x: int, y: int) -> bool:
        return 0 <= y < len(self.cells) and 0 <= x < len(self.cells[0])

    def dot(self, place: complex, ink: str) -> None:
        (x, column), (y, row) = divmod(math.floor(place.real), 2), divmod(math.floor(place.imag), 4)
        if self._holds(x, y):
            text, before = self.cells[y][x]
            self.cells[y][x] = chr((ord(text) if before == ink else 0x2800) | _BRAILLE[row][column]), ink

    def write(self, middle: complex, *spans: Span) -> None:
        x, y = int(middle.real // 2) - (sum(cell_len(text) for text, _ in spans) - 1) // 2, int(middle.imag // 4)
        for char, ink in ((char, ink) for text, ink in spans for char in text):
            if self._holds(x + cell_len(char) - 1, y) and x >= 0:
                self.cells[y][x : x + cell_len(char)] = [(char, ink), ("", "")][: cell_len(char)]
            x += cell_len(char)


def _places(scene: Scene, width: int, height: int) -> dict[str, complex]:
    """Each is the middle of a cell."""
    count = len(scene.parties)
    angles = [2 * math.pi * at / count - math.pi / 2 * (count == 2) for at in range(count)]
    xs, ys = [math.sin(angle) for angle in angles], [round(-math.cos(angle), 6) for angle in angles]

    def spread(values: list[float], value: float, cells: int, margin: int) -> int:
        share = (value - min(values)) / (max(values) - min(values)) if max(values) > min(values) else 0.5
        return margin + round(share * (cells - 1 - 2 * margin))

    return {
        name: complex(2 * spread(xs, x, width, RADIUS // 2 + 2) + 1, 4 * spread(ys, y, height, RADIUS // 4) + 2)
        for name, x, y in zip(scene.parties, xs, ys, strict=True)
    }


def _along(one: complex, other: complex, share: float) -> complex:
    """Between the rims of two nodes."""
    inset = (other - one) / (abs(other - one) or 1) * (RADIUS + 3)
    return one + inset + (other - one - 2 * inset) * share


def _node(canvas: Canvas, party: Party, centre: complex) -> None:
    timer, is_running = next(iter(party.countdowns), None), party.state is NodeState.RUNNING
    left = is_running * (timer.left / max(timer.span, 1) if timer else 1)
    for step in reversed(range(96)):
        rim = centre + (RADIUS - 0.4) * complex(math.sin(step * math.pi / 48), -math.cos(step * math.pi / 48))
        if step / 96 < left:
            canvas.dot(rim, f"bold {epoch_ink(party.epoch)}")
        elif step % 6 == 0:
            canvas.dot(rim, "muted")
    canvas.write(centre - 4j, party.mark)
    canvas.write(centre, (brief_name(party.short, RADIUS - 1), "bold" if is_running else "muted"))
    canvas.write(centre + 4j, (str(party.epoch or ""), f"bold {epoch_ink(party.epoch)}"))


def ring_rows(scene: Scene, flights: Flights, width: int, height: int) -> list[Row]:
    canvas, places = Canvas(width, height), _places(scene, width, height)
    for one, other in combinations(places, 2):
        fault, steps = scene.faults.get(frozenset((one, other))), int(abs(places[other] - places[one])) // 3 + 1
        for step in range(steps + 1):
            ink = "border" if fault is None else "error" if fault.cut else "warning"
            canvas.dot(_along(places[one], places[other], step / steps) + 0.1j, ink)
    for name, party in scene.parties.items():
        _node(canvas, party, places[name])
    for pair, fault in scene.faults.items():
        if pair <= places.keys():
            canvas.write(sum(places[name] for name in pair) / 2, ("≠", "bold error") if fault.cut else ("~", "warning"))
    for each, exchanges in scene.rounds.items():
        for receiver, exchange in exchanges.items():
            if (flight := flights.flight(each, exchange)) and {each.sender, receiver} <= places.keys():
                is_ending = exchange.stage is Stage.LOST and flight.share > 0.35
                dot = LOST if is_ending else ANSWER if flight.is_answer else REQUEST
                canvas.write(_along(places[each.sender], places[receiver], flight.share), dot)
    return canvas.cells

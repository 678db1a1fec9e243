"""What the nodes have asked each other, as a sequence diagram: a lane for each, and a row for each round."""

from collections.abc import Iterator

from rich.cells import cell_len

from engine.snapshot.rounds import Exchange, Round, Stage
from playground.text.formats import moment
from playground.text.words import has, t
from playground.ui.views.replicas.scene import Flights, Scene, epoch_ink
from playground.ui.widgets.spans import Row, Span, clip, first_fitting, shorten, width_of

OUTCOMES: dict[Stage, Span] = {Stage.AGREED: ("✓", "bold success"), Stage.REFUSED: ("✗", "bold warning")}
LOST, REQUEST, ANSWER = ("×", "bold error"), ("◆", "bold primary"), ("◇", "bold primary")
WIDEST_LANE, WORDS, FEWEST_WORDS = 12, 48, 22  # cells


def _clock(scene: Scene, date: int, width: int) -> str:
    return f" {moment(date, scene.zone, '%H:%M:%S' if width >= 70 else '%S')}.{date % 1000:03} "


def _lanes(scene: Scene, flights: Flights, one: Round, gap: int) -> Row:
    places = {name: 1 + at * gap for at, name in enumerate(scene.parties)}
    cells: list[Span] = [
        ("│", "border") if x in places.values() else (" ", "") for x in range(max(places.values()) + 3)
    ]
    if (origin := places.get(one.sender)) is None:
        return cells
    ink, heads = epoch_ink(one.epoch), {}
    for receiver, exchange in scene.rounds[one].items():
        if (target := places.get(receiver, origin)) == origin:
            continue
        step, flight = 1 if target > origin else -1, flights.flight(one, exchange)
        tip = target - step
        if flight and not flight.is_answer:
            tip = origin + step + round((tip - origin - step) * flight.share)
            heads[tip] = REQUEST
        elif exchange.stage is Stage.LOST:
            tip -= step * (gap // 3)
            heads[tip] = LOST
        else:
            heads.setdefault(tip, ("▶" if step > 0 else "◀", ink))
            if flight:
                heads[origin + step + round((tip - origin - step) * flight.share)] = ANSWER
            elif exchange.stage in OUTCOMES:
                heads[target] = OUTCOMES[exchange.stage]
        for x in range(origin, tip, step):
            cells[x] = "─", ink
    cells[origin] = "●", ink
    return [heads.get(x, cell) for x, cell in enumerate(cells)]


def _answer(exchange: Exchange) -> Span | None:
    """Nothing for one that went as expected."""
    if exchange.answer and exchange.stage is Stage.REFUSED:
        code = exchange.answer.refusal
        return t(key) if has(key := f"replicas.refusal.{code}") else code.upper(), "warning"
    if exchange.stage is Stage.LOST:
        return t("replicas.stage.lost"), "error"
    return (t(f"replicas.stage.{exchange.stage}"), "muted") if exchange.travelling else None


def _words(scene: Scene, one: Round, ink: str, width: int) -> Row:
    who: dict[Span, list[str]] = {}
    for receiver, exchange in scene.rounds[one].items():
        if answer := _answer(exchange):
            who.setdefault(answer, []).append(scene.short(receiver))
    answers = [(f"  {','.join(names)}: {text}", its_ink) for (text, its_ink), names in who.items()]
    kind = t(f"replicas.kind.{one.kind}")
    epoch = (f" {scene.epoch_text(one.epoch)}", epoch_ink(one.epoch))
    brief = [(kind, ink), (f" {one.epoch or ''}", epoch[1])]
    refusals = [answer for answer in answers if answer[1] == "warning"]  # the lanes show the rest
    heads = [(kind, ink), epoch], brief
    return first_fitting(width, *([*head, *tail] for tail in (answers, refusals, []) for head in heads))


def traffic_rows(scene: Scene, flights: Flights, width: int, height: int) -> Iterator[Row]:
    margin = len(_clock(scene, 0, width))
    gaps, longest = max(len(scene.parties) - 1, 1), max(cell_len(party.short) for party in scene.parties.values())
    for_names = min(longest + 3, (width - margin - FEWEST_WORDS) // gaps)
    gap = min(max((width - margin - WORDS) // gaps, for_names, 5 if gaps < 3 else 4), WIDEST_LANE)
    heading: Row = [(" " * (margin + 1), "")]
    for party in scene.parties.values():
        name = f" {party.short}" if longest + 3 <= gap else shorten(party.short, gap - 2)
        heading += clip([party.mark, (name, "bold")], gap)
    yield heading
    for one in list(scene.rounds)[-max(height - 1, 1) :]:
        ink = "bold" if one.sent_at == scene.now else ""
        row = [(_clock(scene, one.sent_at, width), ink or "muted"), *_lanes(scene, flights, one, gap)]
        yield row + _words(scene, one, ink, width - width_of(row))

"""A row of the screen is a list of spans: text, and the name of its ink. Nothing in one is ever markup."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len, set_cell_size

from engine.runtime.network import Link
from engine.runtime.process import NodeState
from playground.text.formats import span
from playground.text.words import plain, t
from playground.text.wrapping import wrap

Span = tuple[str, str]
Row = list[Span]
SMALL_LAG = 16  # the least that fills a sparkline, so that a message on its way does not look like trouble
BLOCKS = "▁▂▃▄▅▆▇█"
STATE_MARKS: dict[NodeState, Span] = {
    NodeState.RUNNING: ("●", "success"),
    NodeState.FROZEN: ("◐", "accent"),
    NodeState.STOPPED: ("○", "muted"),
    NodeState.FAILED: ("✗", "error"),
    NodeState.UNREACHABLE: ("?", "warning"),
}
SEVERITY_MARKS: dict[str, Span] = {"info": ("·", "accent"), "warning": ("⚠", "warning"), "error": ("✗", "error")}
_OWNER_SHAPES = "◆●▲■▼◇○△□▽"


def state_mark(state: NodeState) -> Span:
    return STATE_MARKS[state]


def owner_mark(index: int) -> Span:
    """A shape as well as a colour."""
    return _OWNER_SHAPES[index % len(_OWNER_SHAPES)], f"owner{index}"


def width_of(row: Iterable[Span]) -> int:
    return sum([len(text) if text.isascii() else cell_len(text) for text, _ in row])


def fit(text: str, width: int, *, right: bool = False) -> str:
    """Exactly so many cells, padded or cut with an ellipsis."""
    text = plain(text)
    spare = width - cell_len(text)
    if spare < 0:
        return set_cell_size(text, width - 1) + "…" if width > 0 else ""
    return " " * spare + text if right else text + " " * spare


def shorten(name: str, width: int) -> str:
    """At most so many cells. The middle goes, since names most often differ at the end: `ord…nce-2`."""
    name = plain(name)
    if cell_len(name) <= width or width < 2:
        return name if cell_len(name) <= width else "…"[: max(width, 0)]
    head = set_cell_size(name, (width - 1) * 2 // 5).rstrip()
    return f"{head}…{set_cell_size(name[::-1], width - 1 - cell_len(head)).rstrip()[::-1]}"


def brief_name(name: str, width: int) -> str:
    """`shorten`, without the `broker-` that most brokers' names share."""
    return shorten(name.removeprefix("broker-"), width)


def fit_name(name: str, width: int) -> str:
    return fit(shorten(name, width), width)


def clip(row: Row, width: int) -> Row:
    """Exactly so many cells, padded or cut with an ellipsis."""
    spare = width - width_of(row)
    if spare >= 0:
        return [*row, (" " * spare, "")]
    clipped: Row = []
    for text, ink in row:
        if cell_len(text) >= width:
            return [*clipped, (fit(text + "…", width), ink)]
        clipped.append((text, ink))
        width -= cell_len(text)
    return clipped


def spread(left: Row, right: Row, width: int) -> Row:
    """One part against each edge. The left one gives way."""
    room = width - width_of(right)
    return [*clip(left, room - 1), (" ", ""), *right] if right and room > 4 else clip(left, width)


def name_row(lead: Row, name: Span, right: Row, width: int) -> Row:
    """`spread`, where what gives way is the middle of a name."""
    room = width - width_of([*lead, *right]) - bool(right)
    return spread([*lead, (shorten(name[0], room), name[1])], right, width)


def first_fitting(width: int, *rows: Row) -> Row:
    return next((row for row in rows if width_of(row) <= width), rows[-1])


def paragraph(lead: Span, text: str, ink: str, width: int) -> list[Row]:
    """Wrapped text that hangs from its lead."""
    indent = cell_len(lead[0])
    return [[lead if not n else (" " * indent, ""), (line, ink)] for n, line in enumerate(wrap(text, width - indent))]


def sparkline(values: Sequence[float], width: int, least_top: float = 1) -> str:
    shown = list(values)[-width:] if width > 0 else []
    top = max([*shown, least_top]) * 1.25
    return "".join(BLOCKS[min(int(value / top * 8 + 0.5), 7)] for value in shown).rjust(width, BLOCKS[0])


def compact(number: float) -> str:
    """At most five cells."""
    for limit, unit, size in ((10**5, "", 1), (10**6, "k", 10**3), (10**10, "M", 10**6)):
        if number < limit:
            return f"{number / size:.{1 if unit == 'M' and number < 10**8 else 0}f}{unit}"
    return f"{number / 10**9:.0f}G"


def fault_text(link: Link) -> str:
    if link.cut:
        return t("ui.link_cut")
    return f"+{span(link.delay)}" if link.delay else t("ui.link_drops", count=link.drops)


def per_second(rate: float | None) -> str:
    if rate is None:
        return ""
    return f"{rate:.1f}/s" if 0 < rate < 10 and round(rate, 1) % 1 else f"{compact(rate)}/s"

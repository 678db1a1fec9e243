"""Spans of time, sizes, dates and queue numbers, written the same in both languages."""

from datetime import UTC, datetime, timedelta

UNITS = {"d": 86_400_000, "h": 3_600_000, "m": 60_000, "s": 1000, "ms": 1}


def span(milliseconds: float) -> str:
    """In the two largest units, as `advance` reads them: 1h30m."""
    left = max(int(milliseconds), 0)
    if left < 1000:
        return f"{left}ms" if left else "0s"
    parts: list[str] = []
    left -= left % 1000
    for unit, length in UNITS.items():
        count, left = divmod(left, length)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return "".join(parts[:2])


def exact_span(milliseconds: int) -> str:
    parts = []
    for unit, length in UNITS.items():
        count, milliseconds = divmod(milliseconds, length)
        parts += [f"{count}{unit}"] if count else []
    return "".join(parts)


def countdown(milliseconds: int) -> str:
    return span(-(-milliseconds // 1000) * 1000)


def size(count: float) -> str:
    for unit in ("B", "KiB", "MiB"):
        if count < 1024:
            return f"{count:.{0 if count >= 100 or count == int(count) else 1}f} {unit}"
        count /= 1024
    return f"{count:.1f} GiB"


def moment(time: int, zone: int, pattern: str = "%H:%M:%S") -> str:
    try:
        return (datetime(1970, 1, 1, tzinfo=UTC) + timedelta(milliseconds=time + zone)).strftime(pattern)
    except OverflowError:
        return str(time)


def date(time: int, zone: int) -> str:
    return moment(time, zone, "%Y-%m-%d %H:%M:%S")


def runs(numbers: list[int]) -> str:
    """[0, 1, 2, 5] is `q0-2, q5`."""
    groups: list[list[int]] = []
    for number in sorted(numbers):
        if groups and groups[-1][-1] == number - 1:
            groups[-1][1:] = [number]
        else:
            groups.append([number])
    return ", ".join("q" + "-".join(map(str, group)) for group in groups)


def per_second(rate: float) -> str:
    """A measured rate, to the two digits that it is good for."""
    return f"{rate:,.0f}" if abs(rate) >= 10 else f"{rate:.2g}"

"""A journal as a script that replays to the same outcome."""

import re

from engine.home.plan import EPOCH
from engine.protocol.codes import Version
from playground.history.journal import Journal
from playground.history.secrets import StandIns
from playground.text.formats import exact_span
from playground.text.words import plain, t


def script_of(journal: Journal, now: int | None = None, *, begin: bool = True) -> str:
    """`now` is when the script should end; without it, that is the end of the last entry."""
    start = journal.header
    lines = [f"# {t('saves.script_header')}", *(f"# ⚠ {t(f'saves.gap.{gap}')}" for gap in journal.gaps())]
    if begin and (start.seed, start.clock, start.utc_offset_minutes, start.rocketmq) != (0, EPOCH, 0, Version.V4_9):
        version = f" --rocketmq {start.rocketmq}" * (start.rocketmq != Version.V4_9)
        lines.append(
            f"begin --clock {start.clock} --utc-offset {start.utc_offset_minutes} --seed {start.seed}{version}"
        )
    commands: list[str] = []
    clock = start.clock
    for entry in journal.entries:
        if entry.lines:
            commands += [f"advance {exact_span(entry.time - clock)}"] * (entry.time > clock) + list(entry.lines)
            clock = entry.end
    end = journal.last_time if now is None else now
    commands += [f"advance {exact_span(end - clock)}"] * (end > clock)
    stand_ins = StandIns()
    for command in commands:
        stand_ins.learn_command(command)
    hidden = list(map(stand_ins.command, commands))
    lines += [f"# {t('saves.secrets_replaced')}"] * (hidden != commands)
    return "".join(f"{line if _is_one_line(line) else plain(line)}\n" for line in [*lines, *hidden])


def _is_one_line(line: str) -> bool:
    return not re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", line)

"""A journal as a script that replays to the same outcome."""

import re

from engine.conf.acl import SHORTEST_KEY
from engine.home.plan import EPOCH
from engine.protocol.codes import Version
from playground.history.journal import Journal
from playground.history.recorder import secret_of
from playground.language.parser import HIDDEN, parse_or_none
from playground.text.formats import exact_span
from playground.text.words import plain, t

_SECRET_IN_FILE = re.compile(r"""secretKey["']*:(?:[ "']|\\t)*([^\s\\"']+)""")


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
    hidden = _without_secrets(commands)
    lines += [f"# {t('saves.secrets_replaced')}"] * (hidden != commands)
    return "".join(f"{line if _is_one_line(line) else plain(line)}\n" for line in [*lines, *hidden])


def _is_one_line(line: str) -> bool:
    return not re.search(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", line)


def _without_secrets(lines: list[str]) -> list[str]:
    """Each secret gets a stand-in of its own, so that what matched still matches and what was too short still is."""
    stand_ins: dict[str, str] = {}

    def stand_in(secret: str) -> str:
        number = len(stand_ins) + 1
        return stand_ins.setdefault(secret, f"secret-{number}" if len(secret) >= SHORTEST_KEY else f"s{number}")

    def hide(line: str) -> str:
        if line.startswith("file write"):
            return _SECRET_IN_FILE.sub(lambda found: found[0].removesuffix(found[1]) + stand_in(found[1]), line)
        if (call := parse_or_none(line)) and (secret := secret_of(call)):
            return call.text.replace(HIDDEN, stand_in(secret))
        return line

    return list(map(hide, lines))

"""Whether RocketMQ 5.3 has the trap of each shipped lab that runs on 4.9. docs/versions.md says how each was checked.

This is not in lab.toml, because a half-done lab is begun again when its files have changed.
"""

from collections.abc import Iterable
from typing import Literal

from playground.labs.format import Lab
from playground.text.words import has, t

Verdict = Literal["same", "gone"]
# By number. The first lab has no trap.
VERDICTS: dict[int | None, Verdict] = dict.fromkeys((*range(2, 28), 35, 36), "same")
VERDICTS[23] = "gone"


def verdict(lab: Lab) -> Verdict | None:
    return VERDICTS.get(lab.manifest.number) if lab.shipped else None


def at_start(lab: Lab) -> list[str]:
    """It does not say what the trap is."""
    return [t(f"labs.five.{found}")] if (found := verdict(lab)) else []


def at_end(lab: Lab) -> list[str]:
    key = f"labs.five.differs.{lab.name}"
    return [t("labs.five.difference", text=t(key))] if verdict(lab) and has(key) else []


def summary(labs: Iterable[Lab]) -> list[str]:
    verdicts = {lab.manifest.number: found for lab in labs if (found := verdict(lab))}
    gone = " ".join(str(number) for number, found in verdicts.items() if found == "gone")
    return [t("labs.five.all_but", labs=gone) if gone else t("labs.five.all")] if verdicts else []

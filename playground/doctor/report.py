"""Findings as `mqplay doctor` prints them."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from msgspec.structs import replace

from engine.snapshot.views import Snapshot
from playground.doctor.fixes.real_cluster import real_fix
from playground.doctor.lessons import lab_for
from playground.doctor.model import Finding
from playground.doctor.rules import examine
from playground.text.words import listed, plain, t

MARKS = {"error": "✖", "warning": "⚠", "info": "·"}
# What one mistake, copied from conf to conf, makes again and again.
_OF_A_CONF = (
    "misread_line", "small_message_cap", "split_store", "no_name_server", "acl_misread", "acl_bypass",
    "ignored_setting", "version_5", "left_out", "unusable_address", "start_failed",
)  # fmt: skip


class Reported(NamedTuple):
    finding: Finding
    fix: list[str]  # for a real cluster

    def data(self) -> dict[str, object]:
        explanation, lab = self.finding.explanation, lab_for(self.finding)
        causes = [cause.text for cause in explanation.causes if cause.text not in explanation.title]
        message = [explanation.title, *causes, *([t("doctor.lab", lab=lab)] if lab else [])]
        steps, risk = "\n".join(self.fix) or None, self.finding.real_risk or None
        return self.finding.data() | {"message": "\n".join(message), "fix": steps, "risk": risk}


def report_on(snapshot: Snapshot) -> list[Reported]:
    return [Reported(finding, real_fix(finding, snapshot)) for finding in examine(snapshot)]


def report_on_unread(snapshot: Snapshot) -> Iterator[Reported]:
    """Of a conf that no broker reads: its lines are mended, and there is nothing to restart or to move."""
    for item in report_on(snapshot):
        if item.finding.rule == "unusable_file":
            yield item
        elif item.finding.rule == "misread_line":
            edits = [step for step in item.fix if plain(item.finding.evidence.file or "") in step]
            yield Reported(replace(item.finding, advice_risk=t("doctor.unread_risk")), edits or item.fix)


def folded(reported: Iterable[Reported]) -> list[list[Reported]]:
    """Those that say the same of different brokers or files, with the same steps to take, go together."""
    groups: dict[tuple[str, ...], list[Reported]] = {}
    for item in reported:
        finding = item.finding
        words = "\n".join([finding.explanation.title, *item.fix, finding.real_risk])
        own = [cause.file for cause in finding.explanation.causes if cause.file] + list(finding.about[:1])
        if own and (finding.evidence.key or finding.evidence.line):
            names = "|".join(map(re.escape, sorted(map(plain, own), key=len, reverse=True)))
            words = re.sub(rf"(?<![\w.-])({names})(:\d+)?(?![\w-])|-[nb] \S+", "", words, flags=re.ASCII)
        is_of_brokers = finding.rule in _OF_A_CONF
        groups.setdefault((finding.rule, finding.severity, words, *finding.about * (not is_of_brokers)), []).append(
            item
        )
    return list(groups.values())


def _where(finding: Finding) -> str:
    return plain(finding.evidence.place or finding.about[0])


def paragraphs(reported: Iterable[Reported]) -> Iterator[list[tuple[str, str]]]:
    """For each finding, its lines, each with its role. What holds for many findings is said once."""
    said: set[str] = set()
    for (finding, fix), *repeats in folded(reported):
        title, severity = finding.explanation.title, finding.severity
        heading = f"{MARKS[severity]} {t(f'app.severity.{severity}')}  {title}  [{finding.rule}]"
        lines: list[tuple[str, str]] = [(severity, heading)]
        for cause in finding.explanation.causes:
            if cause.text in title and plain(cause.place) in title:
                continue
            if cause.place or cause.text not in said:
                lines.append(("cause", f"  ↳ {cause.text}" + (f"  ({plain(cause.place)})" if cause.place else "")))
            said.add(cause.text)
        if repeats:
            places = listed(list(dict.fromkeys(_where(item.finding) for item in repeats)))
            lines.append(("cause", f"  ↳ {t('doctor.also_at', count=len(repeats), places=places)}"))
        if fix:
            lines += [("label", f"  {t('doctor.real_fix')}"), *(("step", f"    {step}") for step in fix)]
        if finding.real_risk:
            lines.append(("risk", f"  {t('app.risk', risk=finding.real_risk)}"))
        if (lab := lab_for(finding)) and lab not in said:
            said.add(lab)
            lines.append(("label", f"  {t('doctor.lab', lab=lab)}"))
        yield lines


def tally(findings: Iterable[Finding]) -> str:
    counts = Counter(finding.severity for finding in findings)
    parts = [t(f"doctor.count.{severity}", count=counts[severity]) for severity in counts]
    return listed(parts) if parts else t("results.no_findings")


def folded_tally(reported: list[Reported]) -> str:
    groups = folded(reported)
    text, repeats = tally(group[0].finding for group in groups), len(reported) - len(groups)
    return t("doctor.with_repeats", tally=text, count=repeats) if repeats else text

"""Conf files that do not say what they seem to, or whose broker has not heard them."""

from collections.abc import Iterator

from engine.cluster.snapshot import BrokerView, Snapshot
from engine.conf.acl import FILE_NAME as ACL_FILE
from engine.conf.keys import Effect
from engine.conf.lint import Misread
from playground.doctor import remedies
from playground.doctor.conf_lines import file_problem_text, misread_text
from playground.doctor.model import Cause, Explanation, Finding, Fix, finding, fix, line
from playground.doctor.rules import rule
from playground.words import listed, t


def _correction(broker: BrokerView, misread: Misread) -> Fix:
    disable = line("conf", "disable", broker.name, misread.line)
    if misread.meant_key is None or misread.meant_value is None:
        return fix("disable_line", [disable], line=misread.line)
    setting = remedies.set_conf(broker, misread.meant_key, misread.meant_value)
    in_place = broker.conf.line_of(misread.meant_key) == misread.line
    return setting if in_place else Fix(setting.label, (disable, *setting.commands))


@rule
def misread_lines(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        for misread in broker.conf.misreads:
            text = misread_text(misread)
            causes = (Cause(text, broker.conf.file, misread.line, misread.key), Cause(t("findings.misread.silently")))
            explanation = Explanation(
                f"{broker.conf.file}:{misread.line}: {text}", causes, (_correction(broker, misread),)
            )
            yield Finding("misread_line", "warning", (broker.name, misread.key, misread.cause), explanation)


@rule
def unusable_files(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        if broker.conf.problem and broker.is_up:
            restore = fix("restore_conf", [line("conf", "restore", broker.name)])
            problem = file_problem_text(broker.conf.problem)
            yield finding(
                "unusable_file",
                "warning",
                (broker.name,),
                snapshot,
                broker,
                [restore],
                file=broker.conf.file,
                problem=problem,
            )
    if snapshot.acl_problem:
        problem = file_problem_text(snapshot.acl_problem)
        yield finding("unusable_file", "warning", (ACL_FILE,), snapshot, file=f"conf/{ACL_FILE}", problem=problem)


@rule
def waiting_for_restart(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        keys = [
            key
            for key, effect in broker.conf.effects.items()
            if effect is Effect.RESTART and key != "autoCreateTopicEnable"
        ]
        if keys and broker.is_up:
            yield finding(
                "needs_restart",
                "info",
                (broker.name,),
                snapshot,
                broker,
                [remedies.restart(broker)],
                node=broker.name,
                key=keys[0],
                keys=listed(keys),
            )

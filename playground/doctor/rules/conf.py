"""Conf files that do not say what they seem to, or whose broker has not heard them."""

from collections.abc import Iterator

from msgspec.structs import replace

from engine.conf.acl import FILE_NAME as ACL_FILE
from engine.conf.keys import KEYS, parse_hours
from engine.conf.lint import Misread
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.conf_lines import file_problem_text, misread_text
from playground.doctor.fixes import addresses, common, starting
from playground.doctor.fixes.commands import DisableLine, RestoreConf, SetConf, UnsetConf
from playground.doctor.model import Cause, Explanation, Finding, Fix, finding, fix
from playground.doctor.rules import rule
from playground.text.words import has, listed, plain, t

_FILE_SIZES = ("mappedFileSizeCommitLog", "mappedFileSizeConsumeQueue")
TEMPLATE_CAP = 65_536


def _would_not_start(broker: BrokerView, misread: Misread) -> bool:
    """A store keeps the file sizes that it was made with, so mending such a line can stop the broker."""
    if misread.meant_key not in _FILE_SIZES:
        return False
    failure = broker.failure
    made_with = (
        failure.hint if failure and failure.key == misread.meant_key else broker.conf.in_force[misread.meant_key]
    )
    return misread.meant_value != made_with


def _correction(broker: BrokerView, misread: Misread) -> Fix:
    disable = DisableLine(broker.name, misread.line)
    others = [SetConf(broker.name, key, value) for key, value in misread.swallowed]
    if misread.meant_key is None or misread.meant_value is None or _would_not_start(broker, misread):
        return fix("disable_line", [disable, *others], line=misread.line)
    setting = common.set_conf(broker, misread.meant_key, misread.meant_value)
    in_place = broker.conf.line_of(misread.meant_key) == misread.line
    return replace(setting, commands=(*[disable] * (not in_place), *setting.commands, *others))


def _shuts_clients_out(broker: BrokerView, misread: Misread) -> bool:
    """Mending that line alone changes nothing until the broker has restarted."""
    is_address = misread.line == broker.conf.line_of("brokerIP1") and not misread.swallowed
    return is_address and broker.is_up and addresses.fault_of(broker) is not None


def _advice(broker: BrokerView, misread: Misread) -> str:
    key = misread.meant_key or misread.key
    name = "file_size" if _would_not_start(broker, misread) else misread.cause
    if not has(f"findings.misread_advice.{name}"):
        name = "value" if misread.meant_key and misread.meant_value is None and name != "inert" else ""
    place = f"{broker.conf.file}:{misread.line}"
    words = {"place": place, "key": key, "node": broker.name, "other": misread.other_line}
    return t(f"findings.misread_advice.{name}", **words) if name else ""


def _consequences(misread: Misread) -> list[Cause]:
    key = misread.meant_key or misread.key
    if key == "deleteWhen" and (misread.taken is None or parse_hours(misread.taken) is not None):
        return []
    return [Cause(t(f"findings.consequence.{key}"))] if has(f"findings.consequence.{key}") else []


@rule
def misread_lines(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        for misread in broker.conf.misreads:
            text = misread_text(misread)
            evidence = Cause(text, broker.conf.file, misread.line, misread.key)
            causes = (evidence, *_consequences(misread), Cause(t("findings.misread.silently")))
            title = f"{plain(broker.conf.file or '')}:{misread.line}: {text}"
            shuts_out = snapshot.source == "playground" and _shuts_clients_out(broker, misread)
            correction = addresses.advertise(snapshot, broker) if shuts_out else _correction(broker, misread)
            explanation = Explanation(title, causes, (correction,))
            about = (broker.name, misread.key, misread.cause)
            yield Finding("misread_line", "warning", about, explanation, _advice(broker, misread))


@rule
def surprising_settings(snapshot: Snapshot) -> Iterator[Finding]:
    """Lines that do just what they say, and are often there only because a template had them."""
    for broker in snapshot.brokers:
        values, node = broker.conf.in_force, broker.name
        if values.get("maxMessageSize") == str(TEMPLATE_CAP):
            usual = common.set_conf(broker, "maxMessageSize", KEYS["maxMessageSize"].default)
            yield finding("small_message_cap", "info", (node,), snapshot, broker, [usual], node=node)


@rule
def unusable_files(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        if broker.conf.problem and broker.is_up:
            restore = fix("restore_conf", [RestoreConf(broker.name)])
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
    for file, problem in snapshot.unreadable:
        at = Cause.at_problem(plain(file_problem_text(problem)), file)
        yield finding("unusable_file", "error", (file,), snapshot, variant="real", at=at, file=file, problem=at.text)


@rule
def waiting_for_restart(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        keys = [key for key in starting.pending(broker) if key != "autoCreateTopicEnable"]
        if keys and (error := broker.restart_failure):
            key = error.key if error.key in keys else keys[0]
            value = broker.conf.in_force.get(key)
            back = (
                common.set_conf(broker, key, value) if value else fix("unset", [UnsetConf(broker.name, key)], key=key)
            )
            about, node = (broker.name, key), broker.name
            yield finding(
                "would_not_start", "warning", about, snapshot, broker, [back], node=node, key=key, message=error.message
            )
        elif keys and broker.is_up:
            yield finding(
                "needs_restart",
                "info",
                (broker.name,),
                snapshot,
                broker,
                [common.restart(broker)],
                node=broker.name,
                key=keys[0],
                keys=listed(keys),
            )

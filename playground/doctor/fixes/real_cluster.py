"""A finding's fix as steps on a real cluster: commands to run from ROCKETMQ_HOME, and edits as # comments."""

import json
from collections.abc import Iterator, Sequence

from engine.conf.keys import PLAYGROUND_KEYS
from engine.conf.settings import usual_effect
from engine.events.nodes import NodeKind
from engine.events.settings import Effect
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes.commands import (
    AddBroker,
    Advance,
    ControlNode,
    DisableLine,
    FixCommand,
    ForgetTopic,
    HealLink,
    MqadminCommand,
    ResetOffsets,
    SetClient,
    SetConf,
    UnsetConf,
    UpdateBrokerConfig,
)
from playground.doctor.fixes.proxies import SetProxyConf
from playground.doctor.fixes.version5 import ExtraFields, extra_fields
from playground.doctor.model import Finding
from playground.language.parser import join
from playground.text.words import has, listed, plain, t

UNKNOWN_NAME_SERVER = "NAMESRV_HOST:9876"


def real_fix(finding: Finding, snapshot: Snapshot) -> list[str]:
    if finding.advice:
        return finding.advice.splitlines()
    fixes = finding.explanation.fixes
    return steps_of(fixes[0].commands, snapshot) if fixes else [t("real.no_safe_fix")]


def steps_of(commands: Sequence[FixCommand], snapshot: Snapshot) -> list[str]:
    steps: list[str] = []
    unread: dict[str, list[SetConf | UnsetConf]] = {}  # by broker, the edits that it has yet to read
    for command in commands:
        steps += _steps(command, snapshot)
        if isinstance(command, SetConf | UnsetConf) and command.key not in PLAYGROUND_KEYS:
            unread.setdefault(command.broker, []).append(command)
        elif isinstance(command, ControlNode) and command.verb in ("start", "restart"):
            unread.pop(command.name, None)
    for name, (edit, *more) in unread.items():
        is_up = (broker := snapshot.broker(name)) and not broker.failure
        if is_up and not more and isinstance(edit, SetConf) and usual_effect(edit.key) is Effect.IN_FORCE:
            steps += [
                t("real.restart_or", node=name),
                _mqadmin(UpdateBrokerConfig(name, edit.key, edit.value), snapshot),
            ]
        else:
            steps.append(t("real.broker.restart" if is_up else "real.broker.start", node=name))
    return steps


def _steps(command: FixCommand, snapshot: Snapshot) -> Iterator[str]:
    """Nothing, for what has no counterpart outside the playground."""
    match command:
        case MqadminCommand():
            yield from _mqadmin_steps(command, snapshot)
        case ResetOffsets():
            yield t("real.offset.reset", group=command.group, topic=command.topic, queues=command.queue or "*")
        case SetConf() | UnsetConf() | DisableLine() if broker := snapshot.broker(command.broker):
            yield from _edit(command, broker)
        case ControlNode(kind=NodeKind.BROKER | NodeKind.PROXY):
            yield t(f"real.broker.{command.verb}", node=command.name)
        case SetProxyConf():
            yield t("real.proxy.set", key=command.key, value=json.dumps(command.value))
        case AddBroker():
            yield t("real.broker.add", settings=" ".join(command.settings))
        case ForgetTopic():
            table = (broker := snapshot.broker(command.broker)) and broker.tables.get("topics.json")
            file = table.file.removesuffix(".bak") if table else "store/config/topics.json"
            yield t("real.store.forget", topic=command.topic, file=file)
        case SetClient():
            yield t("real.client.set", node=command.name, changes=" ".join(command.changes))
        case HealLink():
            yield t("real.link.heal", one=command.one, other=command.other)
        case Advance():
            yield t("real.advance", span=command.span)


def _mqadmin_steps(command: MqadminCommand, snapshot: Snapshot) -> Iterator[str]:
    """A line that would reset a field of RocketMQ 5 is given only as a comment."""
    extra = extra_fields(command, snapshot) or ExtraFields()
    line = _mqadmin(command, snapshot, *extra.flags)
    if extra.unseen:
        yield t(f"real.version5.{command.arguments()[0]}")
    elif extra.lost:
        yield t("real.version5.lost", fields=listed(extra.lost), node=command.broker)
    yield f"# {line}" if extra.unseen or extra.lost else line


def _name_servers(snapshot: Snapshot, broker: BrokerView | None = None) -> str:
    named = broker.conf.in_force.get("namesrvAddr", "").strip() if broker else ""
    return ";".join(server.address for server in snapshot.name_servers) or named or UNKNOWN_NAME_SERVER


def name_server_list(snapshot: Snapshot) -> str:
    """As the word after mqadmin's -n."""
    return join(_name_servers(snapshot))


def _mqadmin(command: MqadminCommand, snapshot: Snapshot, *more: str) -> str:
    broker, (name, flags) = snapshot.broker(command.broker), command.arguments()
    servers = _name_servers(snapshot, broker)
    return plain(
        join(
            "sh", "bin/mqadmin", name, "-n", servers, "-b", broker.address if broker else command.broker, *flags, *more
        )
    )


def _edit(edit: SetConf | UnsetConf | DisableLine, broker: BrokerView) -> Iterator[str]:
    file = broker.conf.file or t("real.conf_of", node=broker.name)
    number = edit.number if isinstance(edit, DisableLine) else broker.conf.line_of(edit.key)
    place = f"{file}:{number}" if number else file
    if isinstance(edit, DisableLine):
        yield t("real.conf.disable", place=place)
    elif has(f"real.{edit.key}"):
        yield t(f"real.{edit.key}", node=broker.name)
    elif isinstance(edit, UnsetConf):
        yield t("real.conf.unset", place=place, key=edit.key)
    else:
        written = str(edit.value).replace("\\", "\\\\")
        yield t("real.conf.set" if number else "real.conf.add", place=place, key=edit.key, value=written)
        if edit.key.startswith("storePath") and broker.conf.in_force.get(edit.key) != edit.value:
            yield t("real.move_store", node=broker.name)

"""Editing a broker's files from the command line."""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from engine.cluster.effects import effect_of
from engine.cluster.host import Host
from engine.conf.document import as_typed
from engine.conf.keys import KEYS
from engine.conf.lint import lint
from engine.protocol.bodies import Body, DelayOffsets
from engine.store.files import StartError
from engine.store.tables import TableFile
from playground.doctor.conf_lines import misread_text
from playground.language import kinds
from playground.language.catalogue import Journalled, Kind, Result, Settings, arg, command
from playground.session.lookup import host_named
from playground.session.session import Session
from playground.text.problems import Problem, unknown
from playground.text.words import listed, t

KEY = Kind("KEY", str, lambda _: KEYS)
SWITCHES = [key for key, spec in KEYS.items() if spec.type == "boolean"]


def warnings_about(host: Host, keys: Iterable[str]) -> list[str]:
    document = host.file.content
    lines = {document.settings[key].number for key in keys if key in document.settings}
    return [
        f"⚠ conf/{host.name}.conf:{m.line}: {misread_text(m)}"
        for m in lint(document, host.profile(document))
        if m.line in lines
    ]


def _report(host: Host, keys: Iterable[str]) -> Result:
    written = {key: as_typed(line.value) for key, line in host.file.content.settings.items()}
    values, warnings = host.values() | written, warnings_about(host, keys)
    effects = {key: effect_of(host, key).value for key in keys}
    lines = [
        t("results.conf_set", key=key, value=values.get(key, "-"), effect=t(f"app.effect.{effect}"))
        for key, effect in effects.items()
    ]
    return Result({"effects": effects, "warnings": warnings}, "\n".join(lines + warnings))


@command("conf set", arg("broker", kinds.BROKER), settings=Settings(tuple(KEYS), required=True), in_labs=True)
async def conf_set(session: Session, broker: str, settings: dict[str, str]) -> Result:
    host = host_named(session.cluster, broker)
    host.set(settings)
    return _report(host, settings)


@command("conf toggle", arg("broker", kinds.BROKER), arg("key", Kind("KEY", str, lambda _: SWITCHES)), in_labs=True)
async def conf_toggle(session: Session, broker: str, key: str) -> Result:
    host = host_named(session.cluster, broker)
    if key not in SWITCHES:
        raise unknown("errors.not_switch", key, SWITCHES)
    host.reload()
    return await conf_set(session, broker, {key: "false" if host.values().get(key) == "true" else "true"})


@command("conf unset", arg("broker", kinds.BROKER), arg("key", KEY), in_labs=True)
async def conf_unset(session: Session, broker: str, key: str) -> Result:
    host = host_named(session.cluster, broker)
    document = host.editable()
    if key not in document.settings:
        raise unknown("errors.key_not_in_file", key, document.settings, name=broker)
    host.rewrite(document.without(key))
    return _report(host, [key])


@command("conf disable", arg("broker", kinds.BROKER), arg("line", kinds.integer(1, 10**6, "LINE")), in_labs=True)
async def conf_disable(session: Session, broker: str, line: int) -> Result:
    host = host_named(session.cluster, broker)
    host.rewrite(host.editable().with_line_disabled(line))
    return Result({"line": line}, t("results.line_disabled", name=broker, line=line))


@command("conf restore", arg("broker", kinds.BROKER), in_labs=True)
async def conf_restore(session: Session, broker: str) -> Result:
    host = host_named(session.cluster, broker)
    host.reload()
    host.reload_tables()
    tables = _restore_tables(session, host)
    if host.file.problem and host.file.path.exists():
        session.home.set_aside(broker, [host.file.path])
    if host.file.problem or not tables:
        host.rewrite(host.file.content)
    elif host.failure:
        host.start()
    text = (
        t("fixes.tables_restored", name=broker, files=listed(tables))
        if tables
        else t("results.conf_restored", name=broker)
    )
    return Result({"name": broker, "tables": tables}, text)


def _restore_tables(session: Session, host: Host) -> list[str]:
    """A damaged table moves to removed/. What the broker holds takes its place, or else the .bak, or else nothing."""
    tables, broker, restored = host.tables, host.broker, []
    held: dict[TableFile[Any], Body] = {}
    made: dict[TableFile[Any], set[str]] = {}  # the entries that a start would not make by itself
    if broker is not None:
        made = {
            tables.topics: broker.topics.table.keys() - broker.topics.own,
            tables.groups: broker.groups.table.keys() - broker.profile.own_groups,
        }
        held = {
            tables.topics: broker.topics.content(),
            tables.groups: broker.groups.content(),
            tables.offsets: broker.offsets.content(),
            tables.delays: DelayOffsets(dict(broker.delays.delivered)),
        }
    for table in tables.all:
        is_lost = made.get(table) and not table.data
        if not (table.problem or is_lost):
            continue
        damaged = [table.path]
        try:
            content = table.load()
        except StartError:
            content = table.kind()
            damaged.append(table.path.with_name(f"{table.path.name}.bak"))
        if any(path.exists() for path in damaged):
            session.home.set_aside(host.name, damaged)
        table.save(held.get(table, content))
        restored.append(table.path.name)
    return restored


@command("conf reload", journalled=Journalled.AS_EDITS, in_labs=True)
async def conf_reload(session: Session) -> Result:
    before = session.cluster.events.last_number
    session.cluster.reload()
    changed = session.cluster.events.last_number != before
    return Result({"changed": changed}, t("results.reloaded" if changed else "results.nothing_changed"))


@command(
    "store forget", arg("broker", kinds.BROKER), arg("topic", Kind("TOPIC", str, lambda _: ["TBW102"])), in_labs=True
)
async def store_forget(session: Session, broker: str, topic: str) -> Result:
    """What an operator does to topics.json in an editor."""
    host = host_named(session.cluster, broker)
    if host.broker is not None:
        raise Problem(t("errors.stop_first", name=broker))
    file = host.tables.topics
    try:
        stored = file.load()
    except StartError as error:
        raise Problem(error.message) from None
    kept = {name: config for name, config in stored.topic_config_table.items() if name != topic}
    found = topic in stored.topic_config_table
    if found:
        file.save(replace(stored, topic_config_table=kept))
    return Result({"removed": found}, t("results.forgot" if found else "results.not_stored", name=broker, topic=topic))

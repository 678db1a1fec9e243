"""A finding's fix as steps on a real cluster: commands to run from ROCKETMQ_HOME, and edits as # comments."""

import shlex
from collections.abc import Iterator

from engine.cluster.snapshot import BrokerView, Snapshot
from engine.conf.keys import Effect
from engine.conf.settings import usual_effect
from playground.doctor.model import Finding
from playground.words import has, plain, t

UNKNOWN_NAME_SERVER = "NAMESRV_HOST:9876"


def real_fix(finding: Finding, snapshot: Snapshot) -> list[str]:
    if finding.advice:
        return finding.advice.splitlines()
    fixes = finding.explanation.fixes
    return steps_of(fixes[0].commands, snapshot) if fixes else []


def steps_of(commands: tuple[str, ...], snapshot: Snapshot) -> list[str]:
    split = [shlex.split(command) for command in commands]
    steps: list[str] = []
    edited: dict[str, list[str]] = {}  # by broker, the settings that it has yet to read
    for words in split:
        broker = snapshot.broker(words[2]) if len(words) > 2 else None
        if words[0] == "mqadmin":
            steps.append(_mqadmin(words[1:], snapshot))
        elif words[0] == "conf" and broker and len(words) > 3:
            steps += _edit(broker, words[1], words[3])
            if words[1] != "disable" and not words[3].startswith("playground."):
                edited.setdefault(broker.name, []).append(words[3])
        else:
            steps += _other(words, broker)
            if words[0] == "broker" and words[1] in ("start", "restart"):
                edited.pop(words[2], None)
    for name, settings in edited.items():
        key, equals, value = settings[0].partition("=")
        is_up = (broker := snapshot.broker(name)) and not broker.failure
        if is_up and len(settings) == 1 and equals and usual_effect(key) is Effect.IN_FORCE:
            update = _mqadmin(["updateBrokerConfig", "-b", name, "-k", key, "-v", value], snapshot)
            steps += [t("real.restart_or", node=name), update]
        else:
            steps.append(t("real.broker.restart" if is_up else "real.broker.start", node=name))
    return steps


def _mqadmin(words: list[str], snapshot: Snapshot) -> str:
    broker = snapshot.broker(words[words.index("-b") + 1]) if "-b" in words else None
    if broker is not None:
        words[words.index("-b") + 1] = broker.address
    named = broker.conf.in_force.get("namesrvAddr", "").strip() if broker else ""
    servers = ";".join(server.address for server in snapshot.name_servers) or named or UNKNOWN_NAME_SERVER
    return plain(shlex.join(["sh", "bin/mqadmin", words[0], "-n", servers, *words[1:]]))


def _edit(broker: BrokerView, verb: str, what: str) -> Iterator[str]:
    key, _, value = what.partition("=")
    file = broker.conf.file or t("real.conf_of", node=broker.name)
    number = what if verb == "disable" else broker.conf.line_of(key)
    place = f"{file}:{number}" if number else file
    if has(f"real.{key}"):
        yield t(f"real.{key}", node=broker.name)
        return
    written = value.replace("\\", "\\\\")
    yield t(f"real.conf.{'add' if verb == 'set' and not number else verb}", place=place, key=key, value=written)
    if key.startswith("storePath") and verb == "set" and broker.conf.in_force.get(key) != value:
        yield t("real.move_store", node=broker.name)


def _other(words: list[str], broker: BrokerView | None) -> Iterator[str]:
    key = f"real.{words[0]}" if words[0] == "advance" else f"real.{words[0]}.{words[1]}"
    topics = broker.tables.get("topics.json") if broker else None
    if has(key):
        yield from t(
            key,
            node=words[min(2, len(words) - 1)],
            rest=" ".join(words[3:]),
            topics=topics.file.removesuffix(".bak") if topics else "store/config/topics.json",
        ).splitlines()

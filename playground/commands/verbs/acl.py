"""Editing plain_acl.yml from the command line, and choosing who signs with which account."""

import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from engine.conf.acl import FILE_NAME, load_yaml, parse_acl
from engine.conf.acl_lint import with_replaced
from engine.home.watched import EMPTY, MISSING
from engine.protocol.errors import Malformed
from playground.language import kinds
from playground.language.catalogue import Kind, Needs, Result, arg, command, opt
from playground.language.parser import parse_words
from playground.session.session import Session
from playground.text.problems import Problem, unknown
from playground.text.words import listed, t

ACCOUNT = Kind("ACCESS_KEY", str, lambda snapshot: snapshot.acl_lines)
PERMISSION = kinds.choice("PUB", "SUB", "PUB|SUB", "DENY")


def _grant(text: str) -> tuple[str, str]:
    name, permission = kinds.PAIR.parse(text)
    return name, PERMISSION.parse(permission)


GRANT = Kind("NAME=PERM", _grant)


@contextmanager
def _editing(session: Session) -> Iterator[Any]:
    """The file as data. Its comments are kept, and it is written only if RocketMQ could read the result."""
    from ruamel.yaml import YAML

    file = session.cluster.acl
    file.reload()
    if file.problem not in ("", MISSING, EMPTY):
        raise Problem(f"conf/{FILE_NAME}: {file.problem}")
    root = load_yaml(file.data) or {}
    yield root
    yaml, out = YAML(), io.BytesIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(root, out)
    try:
        parse_acl(out.getvalue())
    except Malformed as error:
        raise Problem(t("errors.acl_unchanged", reason=re.sub(r"^line \d+: ", "", str(error)))) from None
    file.write(out.getvalue())
    session.cluster.reload()


def _saved(session: Session) -> Result:
    return Result({"accounts": list(session.cluster.acl.content.accounts)}, t("results.acl_saved"))


@command(
    "acl set",
    arg("access_key", ACCOUNT),
    opt("--secret", kinds.SECRET),
    opt("--admin", kinds.BOOLEAN),
    opt("--topic", GRANT, name="topics", many=True),
    opt("--group", GRANT, name="groups", many=True),
    opt("--default-topic", Kind("PERM", PERMISSION.parse, PERMISSION.options)),
    opt("--default-group", Kind("PERM", PERMISSION.parse, PERMISSION.options)),
    opt("--whitelist", Kind("PATTERN")),
    in_labs=True,
)
async def acl_set(
    session: Session,
    access_key: str,
    secret: str | None,
    admin: bool | None,
    topics: list[tuple[str, str]],
    groups: list[tuple[str, str]],
    default_topic: str | None,
    default_group: str | None,
    whitelist: str | None,
) -> Result:
    with _editing(session) as root:
        accounts = root["accounts"] = root.get("accounts") or []
        # Of an account that is listed twice, a start takes the first entry and a reload the last.
        entries = [entry for entry in accounts if str(entry.get("accessKey")) == access_key]
        if not entries:
            entries.append({"accessKey": access_key})
            accounts.append(entries[0])
        given = {
            "secretKey": secret,
            "admin": admin,
            "whiteRemoteAddress": whitelist,
            "defaultTopicPerm": default_topic,
            "defaultGroupPerm": default_group,
        }
        for account in entries:
            account.update({key: value for key, value in given.items() if value is not None})
            for key, grants in (("topicPerms", dict(topics)), ("groupPerms", dict(groups))):
                if grants:
                    kept = [item for item in account.get(key) or [] if item.partition("=")[0].strip() not in grants]
                    account[key] = kept + [f"{name}={permission}" for name, permission in grants.items()]
    return _saved(session)


@command("acl remove", arg("access_key", ACCOUNT), destructive=True, in_labs=True)
async def acl_remove(session: Session, access_key: str) -> Result:
    with _editing(session) as root:
        if access_key not in (known := session.cluster.acl.content.accounts):
            raise unknown("errors.no_such.account", access_key, known)
        root["accounts"] = [entry for entry in root["accounts"] if str(entry.get("accessKey")) != access_key]
    return _saved(session)


@command("acl whitelist", arg("patterns", Kind("PATTERN"), None, many=True), in_labs=True)
async def acl_whitelist(session: Session, patterns: list[str]) -> Result:
    with _editing(session) as root:
        root["globalWhiteRemoteAddresses"] = patterns
    saved = _saved(session)
    warnings = [
        t("fixes.still_whitelisted", node=broker.name, text=listed(broker.lingering))
        for broker in session.snapshot().brokers
        if broker.lingering
    ]
    return Result(saved.data, "\n".join([*warnings, saved.text]))


@command(
    "acl login",
    arg("access_key", ACCOUNT, None),
    arg("secret", kinds.SECRET, None),
    changes=False,
    needs=Needs.REQUESTS,
    in_labs=True,
)
async def acl_login(session: Session, access_key: str | None, secret: str | None) -> Result:
    await session.backend.log_in(access_key, secret)
    return Result({"accessKey": access_key}, t("results.login", name=access_key) if access_key else t("results.logout"))


@command(
    "acl replace",
    arg("line", kinds.integer(1, 10**6, "LINE")),
    arg("old", Kind("OLD")),
    arg("new", Kind("NEW")),
    in_labs=True,
)
async def acl_replace(session: Session, line: int, old: str, new: str) -> Result:
    file = session.cluster.acl
    file.reload()
    data = with_replaced(file.data, line, old, new)
    parse_acl(data)  # it raises if RocketMQ could not read the result
    file.write(data)
    session.cluster.reload()
    return _saved(session)


@command(
    "acl sign",
    arg("client", Kind("CLIENT", str, lambda s: [*kinds.PRODUCER.options(s), *kinds.CONSUMER.options(s)])),
    in_labs=True,
)
async def acl_sign(session: Session, client: str) -> Result:
    """The secret goes from the file to the client, and is on no command line."""
    cluster = session.cluster
    settings = {
        name: plan.spec.settings.access_key
        for registry in (cluster.producers, cluster.consumers)
        for name, plan in registry.plans.items()
    }
    if client not in settings:
        raise unknown("doctor.no_such_client", client, settings)
    if not settings[client]:
        raise Problem(t("errors.no_access_key", name=client))
    if (account := cluster.acl.content.accounts.get(settings[client])) is None:
        raise unknown("errors.no_such.account", settings[client], cluster.acl.content.accounts)
    kind = "producer" if client in cluster.producers.plans else "consumer"
    await session.perform(parse_words(kind, "set", client, f"secretKey={account.secret_key}"))
    return Result({"accessKey": account.access_key}, t("doctor.signed", node=client, account=account.access_key))

"""Adding a proxy, changing rmq-proxy.json, and showing what a proxy knows."""

from collections.abc import Mapping

from engine.conf import proxy as proxy_conf
from engine.conf.keys import KEYS as BROKER_KEYS
from engine.events.nodes import NodeKind
from engine.gateway.grpc import is_installed
from engine.protocol.errors import Malformed
from engine.snapshot.proxies import FILE
from playground.commands.verbs.lifecycle import start
from playground.language import kinds
from playground.language.catalogue import Needs, Result, Settings, arg, command
from playground.session.lookup import require_free, require_member
from playground.session.session import Session
from playground.text.problems import Problem, unknown
from playground.text.tables import outline
from playground.text.words import t


def _values(words: Mapping[str, str]) -> dict[str, proxy_conf.Value]:
    values = {}
    for name, word in words.items():
        if (key := proxy_conf.key_named(name)) is None:
            if name in BROKER_KEYS:
                raise Problem(t("proxy.misread.broker_key", key=name))
            raise unknown("proxy.unknown_setting", name, proxy_conf.KEY_TYPES)
        try:
            value = proxy_conf.taken_as(key, word)
        except Malformed:
            value = None
        if value is None:
            raise Problem(t("proxy.bad_value", key=key, word=word, type=proxy_conf.KEY_TYPES[key]))
        values[key] = value
    return values


def _set(session: Session, settings: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    """The effect of each key, and the warnings about them."""
    proxies, values = session.cluster.proxies, _values(settings)
    proxies.set(values)
    effects = {key: proxies.effect_of(key).value for key in values}
    warnings = [
        f"⚠ {FILE}:{misread.line}: {t(f'proxy.misread.{misread.mistake}', **misread._asdict())}"
        for misread in proxy_conf.lint(proxies.file.content)
        if misread.key in values
    ]
    return effects, warnings


@command(
    "proxy add",
    arg("name", kinds.NEW_NAME),
    settings=Settings(tuple(proxy_conf.DEFAULTS), _values),
    needs=Needs.FAULTS,
    in_labs=True,
)
async def proxy_add(session: Session, name: str, settings: dict[str, str]) -> Result:
    proxies = session.cluster.proxies
    require_free(session.cluster, name)
    proxies.plans[name] = proxies.new_plan()
    warnings = _set(session, settings)[1] if settings else []
    await start(NodeKind.PROXY, session, name)
    address = proxies.address(name)
    lines = [t("proxy.added", name=name, address=address), *warnings, *[t("proxy.needs_extra")] * (not is_installed())]
    return Result(
        {"name": name, "state": proxies.state(name), "address": address, "warnings": warnings}, "\n".join(lines)
    )


@command("proxy set", settings=Settings(tuple(proxy_conf.DEFAULTS), _values, required=True), in_labs=True)
async def proxy_set(session: Session, settings: dict[str, str]) -> Result:
    if not session.cluster.proxies.plans:
        raise Problem(t("proxy.none"))
    values, (effects, warnings) = _values(settings), _set(session, settings)
    lines = [
        t("results.conf_set", key=key, value=proxy_conf.as_text(values[key]), effect=t(f"app.effect.{effect}"))
        for key, effect in effects.items()
    ]
    return Result({"effects": effects, "warnings": warnings}, "\n".join(lines + warnings))


@command("proxy restore", in_labs=True)
async def proxy_restore(session: Session) -> Result:
    if not session.cluster.proxies.plans:
        raise Problem(t("proxy.none"))
    session.cluster.proxies.set({})
    return Result({"file": FILE}, t("saves.file_written", file=FILE))


@command("show proxy", arg("name", kinds.PROXY), changes=False, needs=Needs.FAULTS, in_labs=True, in_goals=True)
async def show_proxy(session: Session, name: str) -> Result:
    require_member(session.cluster.proxies, name)
    view = next(view for view in session.snapshot().proxies if view.name == name)
    topics = {
        topic: {"queues": len(route.writable(topic)), "type": view.types.get(topic)} if route else None
        for topic, route in view.routes.items()
    }
    data: dict[str, object] = {
        "state": view.state,
        "address": view.address,
        "cluster": view.conf.cluster_name,
        "clients": list(view.clients),
        "topics": topics,
        "sent": view.sent,
        "delivered": view.delivered,
        "refused": view.refused,
        "failure": view.failure.message if view.failure else None,
    }
    cached = {topic: about or {"queues": 0} for topic, about in topics.items()}
    return Result(data, outline(data | {"topics": cached}))

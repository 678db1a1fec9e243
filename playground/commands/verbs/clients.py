"""Adding built-in producers and consumers, and changing what they do."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from engine.client.settings import (
    DEFAULT_THREADS,
    MOST_THREADS,
    ClientSettings,
    ConsumerSettings,
    ConsumerSpec,
    ProducerSettings,
    ProducerSpec,
)
from engine.events.nodes import NodeKind
from engine.home.plan import ConsumerPlan, ProducerPlan
from playground.commands.verbs.lifecycle import restart, start, state_of
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Needs, Param, Result, Settings, arg, command, opt, switch
from playground.session.lookup import require_free, require_member
from playground.session.session import Session
from playground.text.problems import Problem, unknown
from playground.text.words import t

S = TypeVar("S", bound=ClientSettings)
UNLIMITED = "max"
STORED_AS = {"retryAnotherBrokerWhenNotStoreOK": "retryAnotherBrokerWhenNotStoreOk"}  # RocketMQ's name, and the homes'
NO_KEY = "none"


def setting_names(kind: type[ClientSettings]) -> tuple[str, ...]:
    """As RocketMQ spells them."""
    spellings = {stored: name for name, stored in STORED_AS.items()}
    return tuple(spellings.get(key, key) for key in kind.__struct_encode_fields__)


def merged(settings: S, words: Mapping[str, str]) -> S:
    kind = type(settings)
    for word, value in words.items():
        key = STORED_AS.get(word, word)
        if kind is ConsumerSettings and key in ("consumeThreadMin", "consumeThreadMax"):
            raise Problem(t("errors.use_threads", key=key))
        if key not in kind.__struct_encode_fields__:
            raise unknown("errors.unknown_setting", key, setting_names(kind))
        try:
            settings = msgspec.convert(msgspec.to_builtins(settings) | {key: value}, kind, strict=False)
        except msgspec.ValidationError as error:
            field = next(field for field in msgspec.structs.fields(kind) if field.encode_name == key)
            choices = [choice for choice in getattr(field.type, "__args__", ()) if isinstance(choice, str)]
            if choices:
                raise unknown("errors.not_choice", value, choices, choices=", ".join(choices)) from None
            reason = str(error).partition(" - at")[0].replace(" | null", "")
            raise Problem(t("errors.bad_setting", key=word, word=value, reason=reason)) from None
    return settings


def _settings(defaults: ClientSettings) -> Settings:
    return Settings(setting_names(type(defaults)), lambda words: merged(defaults, words))


def _rate(text: str) -> float:
    rate = float(kinds.number(0, 1_000_000).parse(text))
    return max(rate, 0.0001) if rate else 0.0


def _through_proxy(session: Session, options: dict[str, Any]) -> None:
    """`--proxy none` goes to the brokers directly."""
    if options["proxy"] == NO_KEY and NO_KEY not in session.cluster.proxies.plans:
        options["proxy"] = ""
    elif options["proxy"]:
        require_member(session.cluster.proxies, options["proxy"])


def _given(options: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in options.items()
        if value not in (None, [])
    }


PRODUCER_OPTIONS = (
    opt("-t --topic", kinds.LEGAL_TOPIC),
    opt("--rate", Kind("N", _rate)),
    opt("--tag", Kind("TAG"), name="tags", many=True),
    opt("--size", kinds.SIZE),
    opt("--shards", kinds.integer(0, 1_000_000)),
    opt("--resend", kinds.integer(0, 100)),
    opt("--proxy", kinds.PROXY),
)


def _producer_spec(spec: ProducerSpec, settings: dict[str, str], options: Mapping[str, Any]) -> ProducerSpec:
    given = _given(options)
    if "topic" in given and not spec.rate:
        given.setdefault("rate", 1.0)
    spec = replace(spec, settings=merged(spec.settings, settings), **given)
    if spec.rate and not spec.topic:
        raise Problem(t("errors.rate_needs_topic"))
    return spec


@command(
    "producer add",
    arg("name", kinds.NEW_NAME),
    *PRODUCER_OPTIONS,
    settings=_settings(ProducerSettings()),
    needs=Needs.CLIENTS,
    in_labs=True,
)
async def producer_add(session: Session, name: str, settings: dict[str, str], **options: Any) -> Result:
    require_free(session.cluster, name)
    _through_proxy(session, options)
    session.cluster.producers.add(name, ProducerPlan(_producer_spec(ProducerSpec(), settings, options)))
    return state_of(session, NodeKind.PRODUCER, name)


@command(
    "producer set",
    arg("name", kinds.PRODUCER),
    *PRODUCER_OPTIONS,
    settings=_settings(ProducerSettings()),
    needs=Needs.CLIENTS,
    in_labs=True,
)
async def producer_set(session: Session, name: str, settings: dict[str, str], **options: Any) -> Result:
    registry = session.cluster.producers
    require_member(registry, name)
    _through_proxy(session, options)
    old, new = registry.plans[name].spec, _producer_spec(registry.plans[name].spec, settings, options)
    registry.plans[name].spec = new
    if name in registry.nodes and (new.settings, new.proxy) != (old.settings, old.proxy):
        await restart(NodeKind.PRODUCER, session, name)
    elif name in registry.nodes:
        registry.nodes[name].adopt(new)
    return Result(state_of(session, NodeKind.PRODUCER, name).data, t("results.updated", name=name))


def _message_key(text: str) -> str:
    if " " in text:
        raise Problem(t("errors.key_with_space", word=text))
    return text


MESSAGE_KEY = Kind("KEY", _message_key, lambda _: [NO_KEY])


def _consumer_options(needed: Any) -> tuple[Param, ...]:
    return (
        opt("-g --group", kinds.GROUP, needed),
        opt("-t --topic", kinds.LEGAL_TOPIC, needed, name="topics", many=True),
        opt("--tags", Kind("EXPR")),
        opt("--sql", Kind("EXPR")),
        opt("--rate", Kind("N", lambda text: text if text == UNLIMITED else _rate(text), lambda _: [UNLIMITED])),
        opt("--fail-rate", kinds.number(0, 1, "0..1")),
        opt("--threads", kinds.integer(1, MOST_THREADS)),
        opt("--fail-key", MESSAGE_KEY, name="fail_keys", many=True),
        opt("--hang-key", MESSAGE_KEY, name="hang_keys", many=True),
        opt("--proxy", kinds.PROXY),
    )


def _one_filter(arguments: Mapping[str, Any]) -> None:
    if arguments["tags"] is not None and arguments["sql"] is not None:
        raise Problem(t("errors.not_both", one="--tags", other="--sql"))


def _consumer_spec(spec: ConsumerSpec, settings: dict[str, str], options: Mapping[str, Any]) -> ConsumerSpec:
    given = _given(options)
    if given.get("rate") == UNLIMITED:
        given["rate"] = None
    if "tags" in given:
        given["sql"] = ""
    for name in {"fail_keys", "hang_keys"} & given.keys():
        given[name] = tuple(key for key in given[name] if key not in (NO_KEY, ""))
    if given.get("hang_keys") and not spec.threads:
        given.setdefault("threads", DEFAULT_THREADS)
    spec = replace(spec, settings=merged(spec.settings, settings), **given)
    ignored = [*["--orderly"] * spec.orderly, *msgspec.to_builtins(spec.settings).keys() - {"instanceName"}]
    if spec.proxy and ignored:
        raise Problem(t("proxy.group_decides", proxy=spec.proxy, option=min(ignored)))
    return spec


@command(
    "consumer add",
    arg("name", kinds.NEW_NAME),
    *_consumer_options(REQUIRED),
    switch("--orderly"),
    switch("--idempotent"),
    settings=_settings(ConsumerSettings()),
    check=_one_filter,
    needs=Needs.CLIENTS,
    in_labs=True,
)
async def consumer_add(session: Session, name: str, settings: dict[str, str], **options: Any) -> Result:
    require_free(session.cluster, name)
    _through_proxy(session, options)
    spec = _consumer_spec(ConsumerSpec(group="", topics=()), settings, options)
    session.cluster.consumers.plans[name] = ConsumerPlan(spec)
    return await start(NodeKind.CONSUMER, session, name)


@command(
    "consumer set",
    arg("name", kinds.CONSUMER),
    *_consumer_options(None),
    opt("--orderly", kinds.BOOLEAN),
    opt("--idempotent", kinds.BOOLEAN),
    settings=_settings(ConsumerSettings()),
    check=_one_filter,
    needs=Needs.CLIENTS,
    in_labs=True,
)
async def consumer_set(session: Session, name: str, settings: dict[str, str], **options: Any) -> Result:
    registry = session.cluster.consumers
    require_member(registry, name)
    _through_proxy(session, options)
    old, new = registry.plans[name].spec, _consumer_spec(registry.plans[name].spec, settings, options)
    registry.plans[name].spec = new
    if name in registry.nodes:
        if new == replace(
            old, rate=new.rate, fail_rate=new.fail_rate, fail_keys=new.fail_keys, idempotent=new.idempotent
        ):
            registry.nodes[name].adopt(new)
        else:
            await restart(NodeKind.CONSUMER, session, name)
    return Result(state_of(session, NodeKind.CONSUMER, name).data, t("results.updated", name=name))

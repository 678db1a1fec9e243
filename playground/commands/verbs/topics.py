"""Creating topics as an application or a console does."""

from collections.abc import Mapping
from typing import Any

from engine.protocol.bodies import TopicConfig
from playground.commands.verbs.send_versions import ignored_attributes
from playground.language import kinds
from playground.language.catalogue import Needs, Result, arg, command, opt
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import listed, t


@command(
    "producer createTopic",
    arg("name", kinds.PRODUCER),
    arg("topic", kinds.TOPIC),
    arg("queues", kinds.QUEUE_COUNT),
    needs=Needs.CLIENTS,
    in_labs=True,
)
async def create_from_producer(session: Session, name: str, topic: str, queues: int) -> Result:
    producer = session.backend.producer(name)
    if producer.spec.proxy:
        raise Problem(t("proxy.no_such_option", client=name, proxy=producer.spec.proxy, option="createTopic"))
    brokers = await session.backend.driver.finish(producer.spawn(producer.create_topic(topic, queues)))
    return Result({"brokers": brokers}, t("results.topic_created", topic=topic, where=listed(brokers)))


def _has_target(arguments: Mapping[str, Any]) -> None:
    if not arguments["brokers"] and not arguments["clusters"]:
        raise Problem(t("errors.needs_target"))


@command(
    "topic create",
    arg("topic", kinds.LEGAL_TOPIC),
    opt("-c --cluster", kinds.CLUSTER, name="clusters", many=True),
    opt("-b --broker", kinds.BROKER, name="brokers", many=True),
    opt("-r --read", kinds.QUEUE_COUNT, 8),
    opt("-w --write", kinds.QUEUE_COUNT, 8),
    opt("-p --perm", kinds.PERM, 6),
    opt("--type", kinds.choice(*kinds.MESSAGE_TYPES), name="message_type"),
    check=_has_target,
    needs=Needs.REQUESTS,
    in_labs=True,
)
async def topic_create(
    session: Session,
    topic: str,
    clusters: list[str],
    brokers: list[str],
    read: int,
    write: int,
    perm: int,
    message_type: str | None,
) -> Result:
    """As the web console does it: on the union of the clusters' masters and the brokers."""
    admin = session.backend.admin
    addresses = [session.backend.address_of(broker) for broker in brokers]
    for cluster in clusters:
        addresses += await session.backend.as_admin(admin.masters_of(cluster))
    attributes = message_type and f"+message.type={message_type}"
    for address in dict.fromkeys(addresses):
        await session.backend.as_admin(admin.update_topic(address, TopicConfig(topic, read, write, perm), attributes))
    names = [
        broker.name for broker in session.snapshot().brokers if broker.address in addresses or broker.name in brokers
    ]
    created = t("results.topic_created", topic=topic, where=listed(names))
    return Result({"brokers": names}, "\n".join([created, *ignored_attributes(session, topic, attributes, names)]))

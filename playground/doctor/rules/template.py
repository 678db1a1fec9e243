"""TBW102 and auto-creation."""

from collections.abc import Iterator
from functools import cache, partial
from itertools import filterfalse

from engine.events.settings import Effect
from engine.protocol.names import INHERIT, TEMPLATE_TOPIC
from engine.snapshot import queues
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import common, topics
from playground.doctor.model import Cause, Finding, Fix, Lazy, Severity, finding, fix
from playground.doctor.rules import rule
from playground.text.words import listed, t


@rule
def template_disagrees_with_conf(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        if not broker.is_master:
            continue
        template, effects, node = broker.topics.get(TEMPLATE_TOPIC), broker.conf.effects, broker.name
        cleaning = [fix("clean_template", common.forget_template(broker), node=node), common.patch_broker(broker)]
        if "conf" in broker.unknown:
            if template and not template.perm & INHERIT:
                yield finding(
                    "poisoned_template", "warning", (node,), snapshot, broker, cleaning, variant="no_conf", node=node
                )
        elif effects.get("autoCreateTopicEnable") is Effect.SHADOWED:
            yield finding("poisoned_template", "error", (node,), snapshot, broker, cleaning, node=node)
        elif effects.get("autoCreateTopicEnable") is Effect.RESTART and broker.is_up:
            variant = "disarmed" if template else "absent"
            yield finding(
                "template_needs_restart",
                "warning",
                (node,),
                snapshot,
                broker,
                [common.restart(broker)],
                variant=variant,
                node=node,
            )
        elif template and broker.conf.says("autoCreateTopicEnable") == "false":
            if not broker.conf.is_on("playground.confOverridesTemplate"):
                severity: Severity = "info" if snapshot.source == "playground" else "warning"
                yield finding("template_still_routed", severity, (node,), snapshot, broker, cleaning[:1], node=node)
        elif template and effects.get("defaultTopicQueueNums") is Effect.SHADOWED:
            wanted = broker.conf.says("defaultTopicQueueNums")
            yield finding(
                "stale_template",
                "warning",
                (node,),
                snapshot,
                broker,
                cleaning,
                node=node,
                stored=template.write_queue_nums,
                wanted=wanted,
            )


@rule
def topic_on_some_brokers(snapshot: Snapshot) -> Iterator[Finding]:
    masters = common.masters_up(snapshot)
    sync = cache(lambda name: topics.sync(snapshot, snapshot.serving[name]))

    def fixes(topic: str, lacking: list[BrokerView]) -> list[Fix | None]:
        spread = topics.create(snapshot, lacking, topic)
        return [spread, *(sync(broker.broker_name) for broker in lacking)] if spread else []

    on_all = set(queues.user_topics(snapshot)).intersection(*(broker.topics for broker in masters))
    for topic in filterfalse(on_all.__contains__, queues.user_topics(snapshot)):
        having = [broker for broker in masters if topic in broker.topics]
        clusters = {broker.cluster for broker in having}
        lacking = [broker for broker in masters if topic not in broker.topics and broker.cluster in clusters]
        if lacking and topics.is_spread(topic, having[0].topics[topic]):
            obstacles = [
                Cause(t(f"findings.partial_topic.{found[0]}", node=broker.name, name=found[1]))
                for broker in lacking
                if (found := topics.obstacle(snapshot, broker, topic, having[0]))
            ]
            yield finding(
                "partial_topic",
                "info",
                (topic,),
                snapshot,
                having[0],
                Lazy(partial(fixes, topic, lacking)),
                also=obstacles,
                topic=topic,
                having=listed([b.name for b in having]),
                lacking=listed([b.name for b in lacking]),
            )


@rule
def auto_creation_among_several(snapshot: Snapshot) -> Iterator[Finding]:
    masters = [broker for broker in snapshot.serving.values() if broker.is_master and broker.is_up]
    for cluster in dict.fromkeys(broker.cluster for broker in masters):
        members = [broker for broker in masters if broker.cluster == cluster]
        creating = [b for b in members if "conf" not in b.unknown and b.conf.is_on("autoCreateTopicEnable")]
        if len(members) > 1 and creating:
            # It is RocketMQ's default, and the playground's way to play: only a real conf that asks for it is warned.
            asking = [b for b in creating if snapshot.source == "files" and b.conf.line_of("autoCreateTopicEnable")]
            commands = [
                command
                for broker in creating
                for command in (
                    *common.set_conf(broker, "autoCreateTopicEnable", "false").commands,
                    *common.forget_template(broker),
                )
            ]
            names = listed([broker.name for broker in creating])
            yield finding(
                "auto_create_spread",
                "warning" if asking else "info",
                (cluster,),
                snapshot,
                (asking or creating)[0],
                [fix("disable_auto_create", commands, names=names)],
                names=names,
                cluster=cluster,
                count=len(members),
            )

"""TBW102 and auto-creation."""

from collections.abc import Iterator

from engine.cluster.snapshot import Snapshot
from engine.conf.keys import Effect
from engine.protocol.names import DLQ_PREFIX, TEMPLATE_TOPIC
from playground import queues
from playground.doctor import remedies
from playground.doctor.model import Finding, finding, fix
from playground.doctor.rules import rule
from playground.words import listed


@rule
def template_disagrees_with_conf(snapshot: Snapshot) -> Iterator[Finding]:
    for broker in snapshot.brokers:
        if not broker.is_master:
            continue
        template, effects, node = broker.topics.get(TEMPLATE_TOPIC), broker.conf.effects, broker.name
        cleaning = [fix("clean_template", remedies.forget_template(broker), node=node), remedies.patch_broker(broker)]
        if effects.get("autoCreateTopicEnable") is Effect.SHADOWED:
            yield finding("poisoned_template", "error", (node,), snapshot, broker, cleaning, node=node)
        elif effects.get("autoCreateTopicEnable") is Effect.RESTART and broker.is_up:
            variant = "disarmed" if template else "absent"
            yield finding(
                "template_needs_restart",
                "warning",
                (node,),
                snapshot,
                broker,
                [remedies.restart(broker)],
                variant=variant,
                node=node,
            )
        elif template and broker.conf.says("autoCreateTopicEnable") == "false":
            if not broker.conf.is_on("playground.confOverridesTemplate"):
                yield finding("template_still_routed", "info", (node,), snapshot, broker, cleaning[:1], node=node)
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
    masters = remedies.masters_up(snapshot)
    for topic in queues.user_topics(snapshot):
        having = [broker for broker in masters if topic in broker.topics]
        lacking = [b for b in masters if topic not in b.topics and any(b.cluster == other.cluster for other in having)]
        if lacking and not topic.startswith(DLQ_PREFIX):
            spread = remedies.create_topic(lacking, topic, having[0].topics[topic].write_queue_nums)
            yield finding(
                "partial_topic",
                "info",
                (topic,),
                snapshot,
                having[0],
                [spread],
                topic=topic,
                having=listed([b.name for b in having]),
                lacking=listed([b.name for b in lacking]),
            )

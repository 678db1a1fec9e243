"""Whether what a conf file says is what its broker does, and if not, what stands in the way."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.broker.replication.choice import role_at_start
from engine.broker.topics import topics_at_start
from engine.conf.document import ConfDocument
from engine.conf.keys import KEYS
from engine.conf.settings import typed, usual_effect
from engine.events.settings import Effect
from engine.protocol.bodies import TopicConfig
from engine.protocol.names import HALF_TOPIC, INHERIT, TEMPLATE_TOPIC

if TYPE_CHECKING:
    from engine.cluster.host import Host


def effect_of(host: "Host", key: str) -> Effect:
    profile, document, broker = host.profile(), host.file.content, host.broker
    usual = usual_effect(key, profile)
    if usual is Effect.IGNORED or (key in document.settings and key not in profile.values(document)):
        return Effect.IGNORED
    if usual is Effect.UNMODELLED:
        return usual
    if _is_misread(document, key):
        return Effect.IGNORED
    values = host.values()
    wanted = typed(values)
    if key == "brokerId" and wanted.broker_id != role_at_start(wanted).broker_id:
        return Effect.IGNORED
    if key in ("brokerRole", "flushDiskType") and wanted.enable_d_leger_commit_log and key in document.settings:
        return Effect.IGNORED
    if key == "brokerRole" and wanted.enable_controller_mode and document.values.get(key, "SLAVE") != "SLAVE":
        return Effect.IGNORED
    if key == "autoCreateTopicEnable" and wanted.auto_create_topic_enable:
        return _on_template(host, lambda template: template is not None and bool(template.perm & INHERIT))
    if key == "defaultTopicQueueNums":
        count = wanted.default_topic_queue_nums
        effect = _on_template(host, lambda template: template is None or template.write_queue_nums == count)
        if effect is not Effect.IN_FORCE:
            return effect
    if broker is None:
        return Effect.RESTART
    in_force = broker.configuration.in_force
    if in_force.get(key) == values.get(key):
        return Effect.IN_FORCE
    return Effect.SOON if usual is Effect.SOON and key in in_force and key in values else Effect.RESTART


def _is_misread(document: ConfDocument, key: str) -> bool:
    """Any text but exactly `true` is taken for false, `true ` and `yes` too. What was meant is then not in force."""
    line = document.settings.get(key)
    if line is None or KEYS[key].type != "boolean":
        return False
    return document.values[key] == "false" and not line.value.lower().startswith("false")


def _on_template(host: "Host", suits: Callable[[TopicConfig | None], bool]) -> Effect:
    """For the two keys that act through TBW102."""
    broker, stored = host.broker, host.tables.topics.content
    if broker is not None:
        if suits(broker.topics.table.get(TEMPLATE_TOPIC)):
            return Effect.IN_FORCE
        if HALF_TOPIC not in broker.topics.table:
            stored = broker.topics.content()  # stopping will create that topic, and save them all
    after_restart = topics_at_start(typed(host.values()), stored)[0].get(TEMPLATE_TOPIC)
    return Effect.RESTART if suits(after_restart) else Effect.SHADOWED

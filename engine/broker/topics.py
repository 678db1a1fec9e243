"""A broker's topics (TopicConfigManager), and how they come to exist."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine.conf.settings import BrokerConf
from engine.events.delivery import MissCause
from engine.events.topics import AutoCreateRefused, TemplateSource, TopicAutoCreated, TopicChanged
from engine.protocol import headers, names
from engine.protocol.bodies import DataVersion, TopicConfig, Topics
from engine.protocol.codes import Request, Response
from engine.protocol.command import Command, success
from engine.protocol.errors import Refusal
from engine.protocol.names import INHERIT, MAX_QUEUES, READ, TEMPLATE_TOPIC, WRITE
from engine.protocol.pop import retry_topics
from engine.protocol.reasons import Reason
from engine.runtime.network import Channel

if TYPE_CHECKING:
    from engine.broker.broker import Broker


def built_in_topics(conf: BrokerConf) -> dict[str, TopicConfig]:
    rows = [(names.SELF_TEST_TOPIC, 1, READ | WRITE)]
    if conf.auto_create_topic_enable:
        rows.append((TEMPLATE_TOPIC, min(conf.default_topic_queue_nums, MAX_QUEUES), READ | WRITE | INHERIT))
    rows += [
        (names.BENCHMARK_TOPIC, 1024, READ | WRITE),
        (conf.broker_cluster_name, 16, INHERIT | (READ | WRITE) * conf.cluster_topic_enable),
        (conf.broker_name, 1, INHERIT | (READ | WRITE) * conf.broker_topic_enable),
        (names.OFFSET_MOVED_TOPIC, 1, READ | WRITE),
        (names.SCHEDULE_TOPIC, 18, READ | WRITE),
        (f"{conf.broker_cluster_name}_REPLY_TOPIC", 1, READ | WRITE),
    ]
    if conf.trace_topic_enable:
        rows.append((conf.msg_trace_topic_name, 1, READ | WRITE))
    for own in conf.profile.more_topics:
        if not own.switch or getattr(conf, own.switch):
            queues = own.queues if isinstance(own.queues, int) else min(getattr(conf, own.queues), MAX_QUEUES)
            rows.append((own.name.format(cluster=conf.broker_cluster_name, broker=conf.broker_name), queues, own.perm))
    return {name: TopicConfig(name, queues, queues, perm) for name, queues, perm in rows}


def topics_at_start(conf: BrokerConf, stored: Topics) -> tuple[dict[str, TopicConfig], TemplateSource]:
    """The topics of a broker that starts now, and where its TBW102 came from.

    topics.json is loaded *over* what the conf built (TopicConfigManager.decode).
    """
    built_in = built_in_topics(conf)
    table = built_in | stored.topic_config_table
    if conf.conf_overrides_template:
        table.pop(TEMPLATE_TOPIC, None)
        return table | {name: built_in[name] for name in built_in.keys() & {TEMPLATE_TOPIC}}, TemplateSource.CONF
    return table, TemplateSource.STORED if TEMPLATE_TOPIC in stored.topic_config_table else TemplateSource.CONF


def topic_of(header: headers.CreateTopic) -> TopicConfig:
    """Without `order`, which 4.9 drops."""
    queues = header.read_queue_nums, header.write_queue_nums
    return TopicConfig(header.topic, *queues, header.perm, header.topic_filter_type, header.topic_sys_flag)


def require_legal(topic: str) -> None:
    if not topic.strip():
        raise Refusal(Response.SYSTEM_ERROR, "The specified topic is blank.", Reason.ILLEGAL_TOPIC)
    if not names.is_legal_name(topic):
        message = f"The specified topic contains illegal characters, allowing only {names.NAME_PATTERN}"
        raise Refusal(Response.SYSTEM_ERROR, message, Reason.ILLEGAL_TOPIC)
    if len(topic) > names.MAX_TOPIC_LENGTH:
        raise Refusal(
            Response.SYSTEM_ERROR, "The specified topic is longer than topic max length.", Reason.ILLEGAL_TOPIC
        )


def require_master(broker: "Broker") -> None:
    if broker.role.is_slave and not broker.rules.slave_takes_changes:
        raise Refusal(
            Response.SYSTEM_ERROR,
            "Can't modify topic or subscription group from slave broker, please execute it from master broker.",
            Reason.NOT_MASTER,
        )


class TopicTable:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        self.file = broker.environment.tables.topics
        self.table, self.template_from = topics_at_start(broker.conf, self.file.content)
        self.own = frozenset(built_in_topics(broker.conf))
        stored = self.file.content.data_version
        self.version = stored if stored.timestamp else DataVersion(0, broker.clock.now)
        broker.handlers |= {
            Request.UPDATE_AND_CREATE_TOPIC: self.on_update,
            Request.DELETE_TOPIC_IN_BROKER: self.on_delete,
            Request.GET_ALL_TOPIC_CONFIG: lambda *_: success(body=self.content()),
        }

    def content(self) -> Topics:
        return Topics(dict(self.table), self.version)

    def require(self, name: str) -> TopicConfig:
        if name not in self.table:
            raise Refusal(Response.TOPIC_NOT_EXIST, f"topic[{name}] not exist")
        return self.table[name]

    def bump(self, epoch: int | None = None) -> None:
        self.version = DataVersion(self.version.counter + 1, self.broker.clock.now, epoch or self.version.state_version)
        self.broker.clock.touch()

    def _put(self, name: str, topic: TopicConfig | None) -> None:
        """Saves the whole table, TBW102 as it now is in memory included."""
        table = self.table | {name: topic} if topic else {k: v for k, v in self.table.items() if k != name}
        self.bump()
        self.file.save(Topics(table, self.version))
        self.table = dict(table)

    def ensure(self, name: str, queues: int = 1, checked_as: str = "") -> TopicConfig:
        """For the broker's own needs, such as retries. autoCreateTopicEnable has no say in these."""
        if name not in self.table:
            require_legal((checked_as or name)[: names.MAX_TOPIC_LENGTH])
            self._put(name, TopicConfig(name, queues, queues))
            self.broker.registrar.register()
        return self.table[name]

    def auto_create(self, send: headers.Send, producer: str) -> TopicConfig | None:
        broker, enabled = self.broker, self.broker.conf.auto_create_topic_enable
        template = self.table.get(send.default_topic)
        if template is not None and send.default_topic == TEMPLATE_TOPIC and not enabled:
            # Not undone when the switch goes back on (TopicConfigManager.createTopicInSendMessageMethod).
            template = self.table[TEMPLATE_TOPIC] = replace(template, perm=READ | WRITE)
        if template is None or not template.perm & INHERIT:
            if send.topic.startswith(names.RETRY_PREFIX):
                return self.ensure(send.topic)
            perm = template.perm if template else None
            broker.emit(AutoCreateRefused(broker.name, send.topic, enabled, perm, self.template_from))
            return None
        queues = max(min(send.default_topic_queue_nums, template.write_queue_nums), 0)
        self._put(
            send.topic,
            TopicConfig(send.topic, queues, queues, template.perm & ~INHERIT, template.topic_filter_type),
        )
        broker.emit(
            TopicAutoCreated(
                broker.name,
                send.topic,
                producer,
                queues,
                send.default_topic_queue_nums,
                template.write_queue_nums,
                self.template_from,
                int(broker.configuration.reported["defaultTopicQueueNums"]),
            )
        )
        broker.registrar.register()
        return self.table[send.topic]

    def require_changeable(self, topic: str, *, any_name: bool = False) -> None:
        require_master(self.broker)
        if not any_name:
            require_legal(topic)
        is_guarded = self.broker.conf.validate_system_topic_when_update_topic
        if is_guarded and (names.is_system_topic(topic) or topic in self.own):
            raise Refusal(
                Response.SYSTEM_ERROR, f"The topic[{topic}] is conflict with system topic.", Reason.SYSTEM_TOPIC
            )

    def on_update(self, channel: Channel, request: Command) -> Command:
        header = request.header_as(headers.CreateTopic)
        self.require_changeable(header.topic)
        self.update(topic_of(header))
        return success()

    def update(self, new: TopicConfig) -> None:
        names.require_few_queues(new.read_queue_nums, new.write_queue_nums)
        name, old = new.topic_name, self.table.get(new.topic_name)
        self._put(name, new)
        self.broker.emit(TopicChanged(self.broker.name, name, old, new))
        self.broker.registrar.register(only=name)

    def on_delete(self, channel: Channel, request: Command) -> Command:
        """The name server is told by the admin client, not from here."""
        name = request.header_as(headers.Topic).topic
        alone = self.broker.rules.deletes_topic_alone
        self.require_changeable(name, any_name=alone and bool(name.strip()))
        if not alone:
            self.clean_unused([name] if self._remove(name) else [])
            return success()
        groups = [group for topic, group in self.broker.offsets.pairs() if topic == name]
        retries = [retry for group in groups for retry in retry_topics(name, group) if retry in self.table]
        for topic in [name, *retries] if self.broker.conf.clear_retry_topic_when_delete_topic else [name]:
            existed = self._remove(topic)
            self.broker.offsets.forget_topic(topic)
            self._delete_queues([topic] if existed or topic in self.broker.store.queues else [])
        return success()

    def _remove(self, name: str) -> bool:
        if old := self.table.get(name):
            self._put(name, None)
            self.broker.emit(TopicChanged(self.broker.name, name, old, None))
        return old is not None

    def clean_unused(self, deleted: Iterable[str] = ()) -> None:
        """Every queue without a topic goes, as the half messages' is in a broker's first minute (cleanUnusedTopic)."""
        spared = {*self.table, names.SCHEDULE_TOPIC, names.OP_TOPIC}
        self._delete_queues(sorted({*self.broker.store.queues, *deleted} - spared))

    def clean_expired(self) -> None:
        self.broker.store.delete_expired_queues()
        self.broker.replication.fit_parts()

    def _delete_queues(self, topics: list[str]) -> None:
        self.broker.watch.note_ends()
        for topic in topics:
            self.broker.store.delete_topic(topic)
        self.broker.watch.check_ends(MissCause.TOPIC_DELETED)
        if any(map(names.is_system_topic, topics)):
            self.broker.replication.fit_parts()

    def copy(self, master: Topics) -> None:
        if master.data_version != self.version:
            self.table, self.version = dict(master.topic_config_table), master.data_version
            self.file.save(self.content())
            self.broker.clock.touch()

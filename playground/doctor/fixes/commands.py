"""The commands that fixes are made of. Each is a line for the playground; `real_cluster` turns it into real steps."""

from abc import abstractmethod
from typing import Literal

from msgspec import Struct

from engine.events.nodes import NodeKind
from engine.protocol.bodies import GroupConfig, TopicConfig
from engine.protocol.names import READ, WRITE
from engine.protocol.texts import value_text
from playground.language.catalogue import Call
from playground.language.parser import join, parse_words


class FixCommand(Struct, frozen=True):
    @abstractmethod
    def words(self) -> list[object]: ...

    @property
    def line(self) -> str:
        return join(*self.words())

    @property
    def call(self) -> Call:
        return parse_words(*self.words())


class SetConf(FixCommand, frozen=True):
    broker: str
    key: str
    value: object

    def words(self) -> list[object]:
        return ["conf", "set", self.broker, f"{self.key}={self.value}"]


class UnsetConf(FixCommand, frozen=True):
    broker: str
    key: str

    def words(self) -> list[object]:
        return ["conf", "unset", self.broker, self.key]


class DisableLine(FixCommand, frozen=True):
    broker: str
    number: int

    def words(self) -> list[object]:
        return ["conf", "disable", self.broker, self.number]


class RestoreConf(FixCommand, frozen=True):
    broker: str

    def words(self) -> list[object]:
        return ["conf", "restore", self.broker]


class AddBroker(FixCommand, frozen=True):
    name: str
    settings: tuple[str, ...] = ()

    def words(self) -> list[object]:
        return ["broker", "add", self.name, *self.settings]


class ControlNode(FixCommand, frozen=True):
    verb: Literal["start", "stop", "restart", "thaw", "wipe"]
    name: str
    kind: NodeKind = NodeKind.BROKER

    def words(self) -> list[object]:
        return [self.kind, self.verb, self.name]


class ForgetTopic(FixCommand, frozen=True):
    broker: str
    topic: str

    def words(self) -> list[object]:
        return ["store", "forget", self.broker, self.topic]


class MqadminCommand(FixCommand, frozen=True):
    broker: str

    @abstractmethod
    def arguments(self) -> tuple[str, list[object]]:
        """The subcommand, and its flags other than -b and -n."""

    def words(self) -> list[object]:
        name, flags = self.arguments()
        return ["mqadmin", name, "-b", self.broker, *flags]


class UpdateTopic(MqadminCommand, frozen=True):
    config: TopicConfig
    source: str = ""  # the broker that it is copied from

    def arguments(self) -> tuple[str, list[object]]:
        """updateTopic sets every field. With -o it also keeps the name server's order conf in step."""
        topic = self.config
        flags: list[object] = ["-t", topic.topic_name, "-r", topic.read_queue_nums, "-w", topic.write_queue_nums]
        flags += ["-p", topic.perm] * (topic.perm != READ | WRITE)
        switches = (("-o", topic.order), ("-u", topic.topic_sys_flag & 1), ("-s", topic.topic_sys_flag & 2))
        flags += [word for flag, is_on in switches if is_on for word in (flag, "true")]
        if self.source and topic.attributes:  # an update keeps them, but a copy has to be given them
            flags += ["--attributes", ",".join(f"+{key}={value}" for key, value in topic.attributes.items())]
        return "updateTopic", flags


class UpdateGroup(MqadminCommand, frozen=True):
    config: GroupConfig
    source: str = ""  # the broker that it is copied from
    source_group: str = ""  # and the group, if that has another name

    def arguments(self) -> tuple[str, list[object]]:
        """updateSubGroup sets every field, and its defaults are not those of an auto-created group."""
        group = self.config
        fields = (
            ("-s", group.consume_enable, True),
            ("-m", group.consume_from_min_enable, False),
            ("-d", group.consume_broadcast_enable, False),
            ("-o", group.consume_message_orderly, None),
            ("-p", group.group_retry_policy, None),
            ("-q", group.retry_queue_nums, 1),
            ("-r", group.retry_max_times, 16),
            ("-i", group.broker_id, 0),
            ("-w", group.which_broker_when_consume_slowly, 1),
            ("-a", group.notify_consumer_ids_changed_enable, True),
        )
        flags = [word for flag, value, usual in fields if value != usual for word in (flag, value_text(value))]
        return "updateSubGroup", ["-g", group.group_name, *flags]


class UpdateBrokerConfig(MqadminCommand, frozen=True):
    key: str
    value: object

    def arguments(self) -> tuple[str, list[object]]:
        return "updateBrokerConfig", ["-k", self.key, "-v", self.value]


class SetClient(FixCommand, frozen=True):
    kind: NodeKind
    name: str
    changes: tuple[str, ...]  # flags with their values, and KEY=VALUE settings

    def words(self) -> list[object]:
        return [self.kind, "set", self.name, *self.changes]


class EditAcl(FixCommand, frozen=True):
    verb: Literal["set", "replace", "whitelist", "sign"]
    arguments: tuple[object, ...]

    def words(self) -> list[object]:
        return ["acl", self.verb, *self.arguments]


class ResetOffsets(FixCommand, frozen=True):
    group: str
    topic: str
    to: str
    queue: str = ""

    def words(self) -> list[object]:
        return ["offset", "reset", self.group, self.topic, "--to", self.to, *["--queue", self.queue] * bool(self.queue)]


class ResendDeadLetters(FixCommand, frozen=True):
    group: str

    def words(self) -> list[object]:
        return ["dlq", "resend", self.group]


class HealLink(FixCommand, frozen=True):
    one: str
    other: str

    def words(self) -> list[object]:
        return ["link", "heal", self.one, self.other]


class Advance(FixCommand, frozen=True):
    span: str

    def words(self) -> list[object]:
        return ["advance", self.span]

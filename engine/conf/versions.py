"""What differs between RocketMQ 4.9 and 5.3. Other code asks a profile for a value, and never which version it is."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

from engine.conf.document import ConfDocument
from engine.conf.keys import KEYS_4_9, KEYS_5_3, PLAYGROUND_KEYS, VERSION_KEY, Key, taken_as
from engine.protocol.codes import FAQ, Response, Version
from engine.protocol.names import HALF_TOPIC, INHERIT, OP_TOPIC, READ, TIMER_TOPIC, WRITE
from engine.protocol.reasons import Reason

FIRST_5_CODE = 413  # V5_0_0
_BLANKS = "".join(map(chr, range(33)))  # to Java's trim


class OwnTopic(NamedTuple):
    """A system topic. Its name may have {cluster} and {broker} in it."""

    name: str
    queues: int | str = 1  # or the attribute of the conf that has the number
    perm: int = READ | WRITE
    switch: str = ""  # the attribute of the conf that has to be true


class Rules(NamedTuple):
    """Where the common parts of a broker decide differently. The defaults are 4.9's."""

    faq: str = FAQ  # what some refusals end with
    stamps_sends: bool = False  # with region and trace switch, and answers with the id (buildMsgContext)
    spare_retries: int = 0  # that a send to a retry topic gets beyond its limit
    buries_orderly_retries: bool = False  # such a send is a dead letter at once while its group holds a lock
    starts_empty_queue_at_0: bool = True  # or else says that it has no offset
    finds_nearest_time: bool = True  # or else the first message from that time on
    reports_unwritten_queues: bool = False  # in topicStatus
    reports_pulls: bool = False  # how far each group has pulled, and the flags of topic and group
    records_moved_offsets: bool = True  # in OFFSET_MOVED_EVENT
    admits_unknown_groups: bool = True  # as members
    slave_takes_changes: bool = False  # to topics and groups
    reads_clean_offset: bool = False  # where 4.9 reads removeOffset, when a group is deleted
    deletes_topic_alone: bool = False  # with its offsets; 4.9 keeps those, and deletes every queue with no topic


class Profile(Struct, frozen=True, eq=False):
    version: Version
    release: str
    code: int  # as MQVersion numbers it on the wire
    keys: Mapping[str, Key]  # of broker.conf, with the playground's own
    renamed: Mapping[str, str] = field(default_factory=dict)  # keys that stand for one of 4.9's
    unread: frozenset[str] = frozenset()  # keys that it still has, and no longer acts on
    revived: frozenset[str] = frozenset()  # keys that nothing in 4.9 reads, and it does
    trims_text: bool = False  # of a conf's values (MixAll.properties2Object)
    store_busy_code: int = Response.SYSTEM_ERROR  # of PC_SYNCHRONIZED
    no_quorum_remark: str = "[PC_SYNCHRONIZED]broker busy, start flow control for a while"  # DLedgerCommitLog
    invalid_parameters: frozenset[Reason] = frozenset()  # refusals that have code 29, where 4.9 says 1
    has_group_policies: bool = False  # a group's consumeMessageOrderly and groupRetryPolicy
    rules: Rules = field(default_factory=Rules)
    more_topics: tuple[OwnTopic, ...] = ()
    parts: tuple[str, ...] = ()  # that its broker has beyond the common ones: see `engine.broker.parts`

    @property
    def name(self) -> str:
        """As mqadmin prints it."""
        return f"V{self.release.replace('.', '_')}"

    @property
    def knows_5_requests(self) -> bool:
        return self.code >= FIRST_5_CODE

    def trimmed(self, key: str, text: str) -> str:
        is_text = key in self.keys and self.keys[key].type not in ("int", "long", "boolean")
        return text.strip(_BLANKS) if is_text and self.trims_text else text

    def taken_as(self, key: str, text: str) -> str | None:
        """The value that this version takes from `text`, or None if it drops the line."""
        return taken_as(key, self.trimmed(key, text)) if key in self.keys and key not in self.unread else None

    def values(self, document: ConfDocument) -> Mapping[str, str]:
        """What this version takes from the file."""
        return _values(self, document)


@lru_cache(maxsize=64)
def _values(profile: Profile, document: ConfDocument) -> dict[str, str]:
    taken = {key: profile.taken_as(key, line.value) for key, line in document.settings.items()}
    return {key: value for key, value in taken.items() if value is not None}


PROFILES = {
    Version.V4_9: Profile(Version.V4_9, "4.9.8", 409, KEYS_4_9 | PLAYGROUND_KEYS),
    Version.V5_3: Profile(
        Version.V5_3,
        "5.3.3",
        479,
        KEYS_5_3 | PLAYGROUND_KEYS,
        renamed={"haMaxGapNotInSync": "haSlaveFallbehindMax"},
        unread=frozenset({"aclEnable"}),
        revived=frozenset({"channelNotActiveInterval", "clientPooledByteBufAllocatorEnable"}),
        trims_text=True,
        store_busy_code=Response.SYSTEM_BUSY,
        no_quorum_remark="in-sync replicas not enough",
        invalid_parameters=frozenset({Reason.ILLEGAL_TOPIC, Reason.ILLEGAL_QUEUE, Reason.SYSTEM_TOPIC}),
        has_group_policies=True,
        rules=Rules(
            faq="\nSee https://rocketmq.apache.org/docs/bestPractice/06FAQ for further details.",
            stamps_sends=True,
            spare_retries=1,
            buries_orderly_retries=True,
            starts_empty_queue_at_0=False,
            finds_nearest_time=False,
            reports_unwritten_queues=True,
            reports_pulls=True,
            records_moved_offsets=False,
            admits_unknown_groups=False,
            slave_takes_changes=True,
            reads_clean_offset=True,
            deletes_topic_alone=True,
        ),
        more_topics=(
            OwnTopic("rmq_sys_REVIVE_LOG_{cluster}", "revive_queue_num"),
            OwnTopic("rmq_sys_SYNC_BROKER_MEMBER_{broker}", perm=INHERIT),
            OwnTopic(HALF_TOPIC),
            OwnTopic(OP_TOPIC),
            OwnTopic(TIMER_TOPIC, switch="timer_wheel_enable"),
        ),
        parts=("attributes", "timers", "resets", "status", "lite_pull", "pop", "assignment"),
    ),
}
DEFAULT = PROFILES[Version.V4_9]


def profile_of(values: Mapping[str, str], otherwise: Version = Version.V4_9) -> Profile:
    """By a broker's `playground.rocketmq`."""
    named = values.get(VERSION_KEY)
    return PROFILES[Version(named) if named in PROFILES else otherwise]


def profile_for_code(code: int) -> Profile:
    """The nearest to a version that a real server or client gives."""
    return PROFILES[Version.V5_3 if code >= FIRST_5_CODE else Version.V4_9]

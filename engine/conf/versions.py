"""What differs between RocketMQ 4.9 and 5.3. Other code asks a profile for a value, and never which version it is."""

from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

from engine.conf.document import ConfDocument
from engine.conf.keys import KEYS_4_9, KEYS_5_3, PLAYGROUND_KEYS, VERSION_KEY, Key, taken_as
from engine.protocol.codes import FAQ, Response, Version
from engine.protocol.names import (
    BUILT_IN_GROUPS,
    HALF_TOPIC,
    INHERIT,
    OP_TOPIC,
    READ,
    TIMER_TOPIC,
    TRANSACTION_GROUP,
    WRITE,
)
from engine.protocol.reasons import Reason

FIRST_5_CODE = 413  # V5_0_0
TABLE_SYNC = (3000, 10_000)  # when a slave first copies its master's tables, and how often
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
    saves_tables_at_stop: bool = False  # topics and groups, as they then are in memory
    masks_registered_perm: bool = False  # with brokerPermission, where 4.9 puts that in its place
    creates_illegal_groups: bool = True  # at their first use
    counts_replicas: bool = False  # a SYNC_MASTER waits for inSyncReplicas copies, its own among them
    table_sync: tuple[int, int] = TABLE_SYNC  # of a slave that is not elected
    slave_rejects_requests: bool = False  # as if it were busy: sends, and pulls unless slaveReadEnable
    fails_on_large_batch: bool = False  # with code 1, where 4.9 refuses it with 13
    rejects_late_decisions: bool = False  # of a transaction whose own immunity time has passed
    tells_retries_from_halves: bool = False  # an old client leaves TRAN_MSG on a retry that it sends itself


class RouteRules(NamedTuple):
    """Where a name server decides differently. The defaults are 4.9's."""

    scan_period: int = 10_000
    unregisters_by_address: bool = False  # or else by brokerName and id
    takes_topics_from_slave: bool = False  # the one with the lowest id, while there is no master
    restores_deleted_routes: bool = False  # at a broker's next registration, though nothing has changed there
    more_settings: Mapping[str, int | bool] = {}


class Profile(Struct, frozen=True, eq=False):
    version: Version
    release: str
    code: int  # as MQVersion numbers it on the wire
    keys: Mapping[str, Key]  # of broker.conf, with the playground's own
    renamed: Mapping[str, str] = field(default_factory=dict)  # keys that stand for one of 4.9's
    unread: frozenset[str] = frozenset()  # keys that it still has, and no longer acts on
    revived: frozenset[str] = frozenset()  # keys that nothing in 4.9 reads, and it does
    trims_text: bool = False  # of a conf's values (MixAll.properties2Object)
    reads_ha_port: bool = False  # haListenPort, which 4.9 overwrites with listenPort + 1 (BrokerStartup)
    store_busy_code: int = Response.SYSTEM_ERROR  # of PC_SYNCHRONIZED
    no_quorum_remark: str = "[PC_SYNCHRONIZED]broker busy, start flow control for a while"  # DLedgerCommitLog
    invalid_parameters: frozenset[Reason] = frozenset()  # refusals that have code 29, where 4.9 says 1
    has_group_policies: bool = False  # a group's consumeMessageOrderly, groupRetryPolicy and forbidden topics
    rules: Rules = field(default_factory=Rules)
    route_rules: RouteRules = field(default_factory=RouteRules)
    more_topics: tuple[OwnTopic, ...] = ()
    own_groups: tuple[str, ...] = BUILT_IN_GROUPS
    parts: tuple[str, ...] = ()  # that its broker has beyond the common ones: see `engine.broker.parts`

    @property
    def name(self) -> str:
        """As mqadmin prints it."""
        return f"V{self.release.replace('.', '_')}"

    @property
    def knows_5_requests(self) -> bool:
        return self.code >= FIRST_5_CODE

    def slaves_awaited(self, role: str, in_sync_replicas: int) -> int:
        """How many must have a message before a master of this brokerRole answers its send."""
        if role != "SYNC_MASTER":
            return 0
        return max(in_sync_replicas - 1, 0) if self.rules.counts_replicas else 1

    def trimmed(self, key: str, text: str) -> str:
        is_text = key in self.keys and self.keys[key].type not in ("int", "long", "boolean")
        return text.strip(_BLANKS) if is_text and self.trims_text else text

    def taken_as(self, key: str, text: str) -> str | None:
        """The value that this version takes from `text`, or None if it drops the line."""
        return taken_as(key, self.trimmed(key, text)) if key in self.keys and key not in self.unread else None

    def values(self, document: ConfDocument) -> Mapping[str, str]:
        """What this version takes from the file."""
        return _values(self, document)

    def own_ha_port(self, document: ConfDocument | None) -> int | None:
        """The port for slaves, if the file puts another in the place of listenPort + 1."""
        port = int(self.values(document).get("haListenPort", 0)) if document and self.reads_ha_port else 0
        return port if port > 0 else None


@lru_cache(maxsize=64)
def _values(profile: Profile, document: ConfDocument) -> dict[str, str]:
    taken = {key: profile.taken_as(key, text) for key, text in document.texts.items()}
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
        reads_ha_port=True,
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
            saves_tables_at_stop=True,
            masks_registered_perm=True,
            creates_illegal_groups=False,
            counts_replicas=True,
            table_sync=(60_000, 60_000),
            slave_rejects_requests=True,
            fails_on_large_batch=True,
            rejects_late_decisions=True,
            tells_retries_from_halves=True,
        ),
        route_rules=RouteRules(
            scan_period=5000,
            unregisters_by_address=True,
            takes_topics_from_slave=True,
            restores_deleted_routes=True,
            more_settings={
                "clientRequestThreadPoolNums": 8,
                "clientRequestThreadPoolQueueCapacity": 50_000,
                "defaultThreadPoolNums": 16,
                "defaultThreadPoolQueueCapacity": 10_000,
                "deleteTopicWithBrokerRegistration": False,
                "enableAllTopicList": True,
                "enableControllerInNamesrv": False,
                "enableShutdownGracefully": False,
                "enableTopicList": True,
                "needWaitForService": False,
                "notifyMinBrokerIdChanged": False,
                "returnOrderTopicConfigToBroker": True,
                "scanNotActiveBrokerInterval": 5000,
                "serverNettyWorkerGroupEnable": True,
                "shutdownWaitTimeSeconds": 30,
                "supportActingMaster": False,
                "unRegisterBrokerQueueCapacity": 3000,
                "waitSecondsForService": 45,
            },
        ),
        more_topics=(
            OwnTopic("rmq_sys_REVIVE_LOG_{cluster}", "revive_queue_num"),
            OwnTopic("rmq_sys_SYNC_BROKER_MEMBER_{broker}", perm=INHERIT),
            OwnTopic(HALF_TOPIC),
            OwnTopic(OP_TOPIC),
            OwnTopic(TIMER_TOPIC, switch="timer_wheel_enable"),
        ),
        own_groups=(*BUILT_IN_GROUPS, TRANSACTION_GROUP),
        parts=(
            "attributes",
            "group_admin",
            "short_heartbeats",
            "timers",
            "resets",
            "status",
            "ha_status",
            "lite_pull",
            "pop",
            "assignment",
        ),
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

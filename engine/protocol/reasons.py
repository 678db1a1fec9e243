"""Why a request failed, where its code does not tell. A reason never crosses the wire."""

from enum import StrEnum, auto

from engine.protocol.codes import Response


class Reason(StrEnum):
    OTHER = auto()  # the code says all that is known

    # A broker's refusals
    ACL_NO_KEY = auto()
    ACL_UNKNOWN_KEY = auto()
    ACL_SIGNATURE = auto()
    ACL_ADMIN = auto()
    ACL_TOPIC = auto()
    ACL_GROUP = auto()
    ACL_OTHER = auto()
    ILLEGAL_QUEUE = auto()
    SQL_DISABLED = auto()
    LARGE_BATCH = auto()
    TIMER_ILLEGAL = auto()
    TIMER_OFF = auto()
    TIMER_CONGESTED = auto()
    BAD_ATTRIBUTE = auto()
    RECALL_OFF = auto()
    RECALL_TOO_LATE = auto()
    ILLEGAL_TOPIC = auto()
    SYSTEM_TOPIC = auto()
    TOPIC_PERMISSION = auto()
    BROKER_PERMISSION = auto()
    GROUP_DISABLED = auto()
    GROUP_FORBIDDEN = auto()  # for one topic
    BROADCAST_DISABLED = auto()
    TRANSACTIONS_REJECTED = auto()
    NOT_MASTER = auto()
    SLAVE_READ_OFF = auto()
    NOT_LEADER = auto()  # a DLedger member before its first election, or a leader that is handing over
    NO_QUORUM = auto()
    TOO_FEW_IN_SYNC = auto()  # minInSyncReplicas, under a controller
    NOT_ONLINE = auto()
    NO_REPLY_ADDRESS = auto()
    REQUESTER_GONE = auto()
    UNREADABLE = auto()
    OVER_LIMIT = auto()  # of mqplay's own

    # A busy broker's, under the names that open its remarks
    TIMEOUT_CLEAN_QUEUE = auto()
    PCBUSY_CLEAN_QUEUE = auto()
    REJECTREQUEST = auto()
    OVERLOAD = auto()
    PC_SYNCHRONIZED = auto()

    # An address that does not lead to the broker that advertises it
    ADDRESS_MALFORMED = auto()
    ADDRESS_ELSEWHERE = auto()
    ADDRESS_LOOPBACK = auto()
    ADDRESS_UNKNOWN_NAME = auto()
    ADDRESS_PORT_CLOSED = auto()

    # The client's own, before it sends anything
    CLIENT_BAD_TOPIC = auto()
    CLIENT_SYSTEM_TOPIC = auto()
    CLIENT_EMPTY_BODY = auto()
    CLIENT_TOO_LARGE = auto()
    CLIENT_DELAYED_BATCH = auto()

    @property
    def is_acl(self) -> bool:
        return self.startswith("acl_")

    @property
    def is_busy(self) -> bool:
        return self in _BUSY

    @property
    def is_address(self) -> bool:
        return self.startswith("address_")

    @property
    def is_client_check(self) -> bool:
        return self.startswith("client_")


_BUSY = (
    Reason.TIMEOUT_CLEAN_QUEUE,
    Reason.PCBUSY_CLEAN_QUEUE,
    Reason.REJECTREQUEST,
    Reason.OVERLOAD,
    Reason.PC_SYNCHRONIZED,
)
_ACL_MARK = "AclException"
_ACL_REMARKS = {
    "No accessKey is configured": Reason.ACL_NO_KEY,
    "No acl config for": Reason.ACL_UNKNOWN_KEY,
    "No PlainAccessResource for": Reason.ACL_UNKNOWN_KEY,
    "Check signature failed": Reason.ACL_SIGNATURE,
    "Need admin permission": Reason.ACL_ADMIN,
    "permission for group:": Reason.ACL_GROUP,
    "permission for topic:": Reason.ACL_TOPIC,
}
_REMARKS: dict[int, dict[str, Reason]] = {
    Response.SYSTEM_ERROR: {
        "] is illegal, ": Reason.ILLEGAL_QUEUE,
        "does not support consumer to filter message": Reason.SQL_DISABLED,
        "message body size exceeded": Reason.LARGE_BATCH,
        "The specified topic ": Reason.ILLEGAL_TOPIC,
        "is conflict with system topic": Reason.SYSTEM_TOPIC,
        "from slave broker": Reason.NOT_MASTER,
        "no consumer for this group": Reason.NOT_ONLINE,
        "> not online": Reason.NOT_ONLINE,
        "No Any Consumer online": Reason.NOT_ONLINE,
        "[REPLY_TO_CLIENT] is null": Reason.NO_REPLY_ADDRESS,
        "push reply message ": Reason.REQUESTER_GONE,
    },
    Response.NO_PERMISSION: {
        "Sending message to topic[": Reason.SYSTEM_TOPIC,
        "sending transaction message is forbidden": Reason.TRANSACTIONS_REJECTED,
        "the broker[": Reason.BROKER_PERMISSION,
        "the topic[": Reason.TOPIC_PERMISSION,
        "subscription group no permission": Reason.GROUP_DISABLED,
        "] is forbidden for topic[": Reason.GROUP_FORBIDDEN,
        "can not consume by broadcast way": Reason.BROADCAST_DISABLED,
    },
}


def classify(code: int, remark: str) -> Reason:
    """For an answer that came off the wire. Many share one code, so only its words are left."""
    if busy := next((reason for reason in _BUSY if remark.startswith(f"[{reason.name}]")), None):
        return busy
    if _ACL_MARK in remark:
        return next((reason for words, reason in _ACL_REMARKS.items() if words in remark), Reason.ACL_OTHER)
    remarks = _REMARKS.get(code, {})
    return next((reason for words, reason in remarks.items() if words in remark), Reason.OTHER)

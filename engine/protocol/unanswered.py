"""The requests that a node may have no answer to: those that mqplay lacks, and those that RocketMQ 4.9 lacks."""

from engine.protocol.codes import Request

NOT_MODELLED = {
    50: "UPDATE_AND_CREATE_ACL_CONFIG",
    51: "DELETE_ACL_CONFIG",
    52: "GET_BROKER_CLUSTER_ACL_INFO",
    53: "UPDATE_GLOBAL_WHITE_ADDRS_CONFIG",
    308: "QUERY_CORRECTION_OFFSET",
    311: "GET_UNIT_TOPIC_LIST",
    312: "GET_HAS_UNIT_SUB_TOPIC_LIST",
    313: "GET_HAS_UNIT_SUB_UNUNIT_TOPIC_LIST",
    322: "QUERY_DATA_VERSION",
    323: "RESUME_CHECK_HALF_MESSAGE",
}
_NOT_MODELLED_SINCE_5 = {
    354: "CHECK_ROCKSDB_CQ_WRITE_PROGRESS",
    355: "EXPORT_ROCKSDB_CONFIG_TO_JSON",
    513: "UPDATE_AND_CREATE_STATIC_TOPIC",
    200052: "PEEK_MESSAGE",
    200054: "NOTIFICATION",
}
_SINCE_5 = {
    *(18, 60, 61, 217, 225, 343, 345, *range(351, 356), 361, 370, 400, 401, 402, 513),
    *range(901, 909),  # containers and replicas
    *range(1001, 1019),  # the controller
    *range(2001, 2005),  # cold data
    *range(3001, 3011),  # users and their ACL
    *(*range(200050, 200057), 200151),  # POP
}
_NAMES = NOT_MODELLED | _NOT_MODELLED_SINCE_5 | {request.value: request.name for request in Request}


def is_since_5(code: int) -> bool:
    return code in _SINCE_5


def request_text(code: int) -> str:
    """`PULL_MESSAGE (11)`, or only the number."""
    return f"{_NAMES[code]} ({code:d})" if code in _NAMES else str(code)

"""Topics and groups as RocketMQ prints them in remarks and in mqadmin."""

from engine.protocol.bodies import GroupConfig, TopicConfig
from engine.protocol.names import perm_text


def topic_text(topic: TopicConfig) -> str:
    return (
        f"TopicConfig [topicName={topic.topic_name}, readQueueNums={topic.read_queue_nums}, "
        f"writeQueueNums={topic.write_queue_nums}, perm={perm_text(topic.perm)}, "
        f"topicFilterType={topic.topic_filter_type}, topicSysFlag={topic.topic_sys_flag}, "
        f"order={str(topic.order).lower()}]"
    )


def group_text(group: GroupConfig) -> str:
    values = (getattr(group, name) for name in group.__struct_fields__)
    shown = (str(value).lower() if isinstance(value, bool) else value for value in values)
    fields = ", ".join(f"{name}={value}" for name, value in zip(group.__struct_encode_fields__, shown, strict=True))
    return f"SubscriptionGroupConfig [{fields}]"

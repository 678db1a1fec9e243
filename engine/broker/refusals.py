"""The refusals that several families of requests give in the same words."""

from engine.protocol.bodies import GroupConfig, TopicConfig
from engine.protocol.codes import FAQ, Response
from engine.protocol.errors import Refusal
from engine.protocol.reasons import Reason
from engine.runtime.network import Channel


def broker_forbids(ip: str, action: str, reason: Reason = Reason.BROKER_PERMISSION) -> Refusal:
    return Refusal(Response.NO_PERMISSION, f"the broker[{ip}] {action} is forbidden", reason)


def topic_forbids(topic: str, action: str) -> Refusal:
    return Refusal(Response.NO_PERMISSION, f"the topic[{topic}] {action} is forbidden", Reason.TOPIC_PERMISSION)


def no_topic_to_read(topic: str) -> Refusal:
    return Refusal(Response.TOPIC_NOT_EXIST, f"topic[{topic}] not exist, apply first please! {FAQ}")


def no_queue_to_read(code: Response, topic: TopicConfig, queue_id: int, channel: Channel) -> Refusal:
    return Refusal(
        code,
        f"queueId[{queue_id}] is illegal, topic:[{topic.topic_name}] "
        f"topicConfig.readQueueNums:[{topic.read_queue_nums}] consumer:[/{channel.remote}]",
        Reason.ILLEGAL_QUEUE,
    )


def group_cannot_read(name: str, group: GroupConfig | None) -> Refusal:
    if group is None:
        return Refusal(Response.SUBSCRIPTION_GROUP_NOT_EXIST, f"subscription group [{name}] does not exist, {FAQ}")
    return Refusal(Response.NO_PERMISSION, f"subscription group no permission, {name}", Reason.GROUP_DISABLED)

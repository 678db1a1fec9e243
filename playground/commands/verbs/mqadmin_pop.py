"""mqadmin's subcommand for choosing between pull and POP."""

from engine.client.admin import Admin
from engine.protocol.codes import Request
from engine.protocol.pop import POP, PULL, ConsumeMode
from engine.runtime.tasks import Steps
from playground.commands.mqadmin import BROKER, CLUSTER, masters, printed, subcommand
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Result, opt
from playground.text.words import t


@subcommand(
    "setConsumeMode",
    BROKER,
    CLUSTER,
    opt("-t --topicName", kinds.TOPIC, REQUIRED, name="topic"),
    opt("-g --groupName", kinds.GROUP, REQUIRED, name="group"),
    opt("-m --mode", kinds.choice(PULL, POP), REQUIRED, name="consume_mode"),
    opt("-q --popShareQueueNum", kinds.integer(-1, 1024), 0, name="pop_share"),
)
def set_consume_mode(
    admin: Admin, address: str | None, cluster: str | None, topic: str, group: str, consume_mode: str, pop_share: int
) -> Steps[Result]:
    lines = []
    for target in (yield from masters(admin, address, cluster)):
        mode = ConsumeMode(topic, group, consume_mode, pop_share)
        yield from admin.do(target, Request.SET_MESSAGE_REQUEST_MODE, body=mode)
        lines.append(f"set consume mode to {target} success.")
    result = printed(
        [*lines, f"topic[{topic}] group[{group}] consume mode[{consume_mode}] popShareQueueNum[{pop_share}]"]
    )
    return Result(result.data, f"{result.text}\n{t('pop.mode_set')}") if consume_mode == POP else result

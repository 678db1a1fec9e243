"""What a RocketMQ 5 broker adds to brokerStatus. Its mqadmin's clusterList reads these."""

from typing import TYPE_CHECKING

from engine.broker.timers import TimerWheel
from engine.protocol.names import is_system_topic

if TYPE_CHECKING:
    from engine.broker.broker import Broker

NEVER_BEHIND = ("timerReadBehind", "timerOffsetBehind", "ackThreadPoolQueueSize", "ackThreadPoolQueueHeadWaitTimeMills")


class MoreStatus:
    def __init__(self, broker: "Broker") -> None:
        self.broker = broker
        broker.stats.more.append(self.table)

    def table(self) -> dict[str, object]:
        broker, wheel = self.broker, self.broker.parts.get("timers")
        return {
            **dict.fromkeys(NEVER_BEHIND, 0),
            **dict.fromkeys(("timerEnqueueTps", "timerDequeueTps"), 0.0),
            **broker.stats.daily_totals(lambda topic: not is_system_topic(topic) and topic not in broker.topics.own),
            "brokerActive": str(broker.role.is_master).lower(),
            "getTransferredTps": broker.stats.tps(broker.stats.gets),
            "timerCongestNum": wheel.waiting().total() if isinstance(wheel, TimerWheel) else 0,
        }

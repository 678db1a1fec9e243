"""The parts that only some versions' brokers have. A profile names its own, and they are built in that order."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.broker.attributes import Attributes
from engine.broker.group_admin import GroupAdmin
from engine.broker.pulls import LitePulls
from engine.broker.replication.ha_status import answer_ha_status
from engine.broker.resets import Resets
from engine.broker.short_heartbeats import ShortHeartbeats
from engine.runtime.loading import on_first_use

with on_first_use():
    from engine.broker import status, timers
    from engine.broker.pop import assignment, pops

if TYPE_CHECKING:
    from engine.broker.broker import Broker

# A part adds its own request handlers and timers, and may take the place of a common part's handler.
PARTS: dict[str, Callable[["Broker"], object]] = {
    "attributes": Attributes,
    "group_admin": GroupAdmin,
    "short_heartbeats": ShortHeartbeats,
    "timers": lambda broker: timers.TimerWheel(broker),
    "resets": Resets,
    "status": lambda broker: status.MoreStatus(broker),
    "ha_status": answer_ha_status,
    "lite_pull": LitePulls,
    "pop": lambda broker: pops.Pops(broker),
    "assignment": lambda broker: assignment.Assignment(broker),
}


def pops_of(broker: "Broker | None") -> "pops.Pops | None":
    part = broker.parts.get("pop") if broker else None
    return part if part and isinstance(part, pops.Pops) else None


def wheel_of(broker: "Broker | None") -> "timers.TimerWheel | None":
    part = broker.parts.get("timers") if broker else None
    return part if part and isinstance(part, timers.TimerWheel) else None

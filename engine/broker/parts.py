"""The parts that only some versions' brokers have. A profile names its own, and they are built in that order."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from engine.broker.attributes import Attributes
from engine.broker.group_admin import GroupAdmin
from engine.broker.pop.assignment import Assignment
from engine.broker.pop.pops import Pops
from engine.broker.pulls import LitePulls
from engine.broker.replication.ha_status import answer_ha_status
from engine.broker.resets import Resets
from engine.broker.short_heartbeats import ShortHeartbeats
from engine.broker.status import MoreStatus
from engine.broker.timers import TimerWheel

if TYPE_CHECKING:
    from engine.broker.broker import Broker

# A part adds its own request handlers and timers, and may take the place of a common part's handler.
PARTS: dict[str, Callable[["Broker"], object]] = {
    "attributes": Attributes,
    "group_admin": GroupAdmin,
    "short_heartbeats": ShortHeartbeats,
    "timers": TimerWheel,
    "resets": Resets,
    "status": MoreStatus,
    "ha_status": answer_ha_status,
    "lite_pull": LitePulls,
    "pop": Pops,
    "assignment": Assignment,
}

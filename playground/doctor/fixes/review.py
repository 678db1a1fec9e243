"""The last look at every fix before it is offered: whether it can work now, and the risks that its commands bring."""

from collections.abc import Iterable

from msgspec.structs import replace

from engine.events.nodes import NodeKind
from engine.runtime.process import NodeState
from engine.snapshot.queues import once_a_snapshot
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.fixes import starting
from playground.doctor.fixes.commands import ControlNode, MqadminCommand, SetConf, UpdateGroup
from playground.doctor.fixes.version5 import extra_fields
from playground.doctor.model import Fix, sentences
from playground.text.words import listed, t


def reviewed(fixes: Iterable[Fix], snapshot: Snapshot) -> tuple[Fix, ...]:
    """Thousands of findings may share one fix of thousands of commands, so each fix is looked at once."""
    seen, results = _reviews(snapshot), []
    for fix in fixes:
        if id(fix) not in seen:
            works = bool(fix.commands) and _can_work(fix, snapshot)
            seen[id(fix)] = fix, replace(fix, risk=sentences(fix.risk, *_risks(fix, snapshot))) if works else None
        results.append(seen[id(fix)][1])
    return tuple(filter(None, results))


@once_a_snapshot
def _reviews(snapshot: Snapshot) -> dict[int, tuple[Fix, Fix | None]]:
    """By identity: each fix, and what became of it."""
    return {}


def _controlled(fix: Fix, snapshot: Snapshot, *verbs: str) -> list[BrokerView]:
    names = [
        c.name for c in fix.commands if isinstance(c, ControlNode) and c.kind is NodeKind.BROKER and c.verb in verbs
    ]
    return [broker for name in dict.fromkeys(names) if (broker := snapshot.broker(name)) and broker.is_up]


def _edits(fix: Fix, broker: BrokerView) -> set[str]:
    return {c.key for c in fix.commands if isinstance(c, SetConf) and c.broker == broker.name}


def _can_work(fix: Fix, snapshot: Snapshot) -> bool:
    """Only a running master takes mqadmin's changes, and no fix stops a broker that would not come back."""
    if snapshot.source != "playground":
        return True
    targets = {command.broker for command in fix.commands if isinstance(command, MqadminCommand)}
    if any(b.name in targets and not (b.is_master and b.state is NodeState.RUNNING) for b in snapshot.brokers):
        return False
    # Mending the key that stands in the way is what a fix may be for.
    return not any(
        broker.restart_failure and broker.restart_failure.key not in _edits(fix, broker)
        for broker in _controlled(fix, snapshot, "stop", "restart")
    )


def _risks(fix: Fix, snapshot: Snapshot) -> Iterable[str]:
    if restarted := _controlled(fix, snapshot, "stop", "restart"):
        yield t("fixes.risk.downtime", names=listed([broker.name for broker in restarted]))
        if keys := {key: None for b in restarted for key in starting.pending(b) if key not in _edits(fix, b)}:
            yield t("fixes.risk.pending", keys=listed(keys))
    extras = [extra for command in fix.commands if (extra := extra_fields(command, snapshot))]
    if any(extra.unseen for extra in extras):
        yield t("fixes.risk.version5_unseen")
    if lost := {name: None for extra in extras for name in extra.lost}:
        yield t("fixes.risk.version5_lost", fields=listed(lost))
    groups = [c.config for c in fix.commands if isinstance(c, UpdateGroup) and snapshot.source != "playground"]
    if any(extra.flags for extra in extras) or any(g.consume_message_orderly or g.group_retry_policy for g in groups):
        yield t("fixes.risk.version5_flags")

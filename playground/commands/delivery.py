"""What has become of a topic's messages, from the counts that the cluster always keeps."""

from engine.broker.deliveries import GroupAccount, TopicAccount
from engine.cluster.cluster import Cluster
from engine.events.base import BadOutcome
from engine.snapshot import queues
from engine.snapshot.views import Snapshot
from playground.doctor.headlines import headline

Facts = dict[str, object]


def report(cluster: Cluster, snapshot: Snapshot, topic: str) -> tuple[Facts, dict[str, Facts]]:
    """The topic's facts, and each group's."""
    counted = cluster.deliveries.topics.get(topic) or TopicAccount()
    facts: Facts = {
        "sent": counted.sent,
        "refused": sum(counted.refusals.values()),
        "refusedWith": {str(code): count for code, count in counted.refusals.items()},
        "stored": queues.stored_count(snapshot, topic),
    }
    groups = dict.fromkeys([*queues.groups_of(snapshot, topic), *counted.groups])
    return facts, {g: _of_group(counted.groups.get(g) or GroupAccount(), snapshot, topic, g) for g in groups}


def _of_group(account: GroupAccount, snapshot: Snapshot, topic: str, group: str) -> Facts:
    waiting = queues.lag(snapshot, topic, group)
    waiting += sum(view.beyond_lag for view in queues.pop_views(snapshot, topic, group))
    for state in queues.topic_states(snapshot, topic, group):
        if passed := account.skipped.get(state.queue.label):  # the offset may have yet to move past them
            waiting -= min(max(passed.end - (state.max - state.lag), 0), passed.messages)
    counts = dict.fromkeys(BadOutcome, 0) | account.outcomes
    skipped = counts[BadOutcome.SKIPPED] - account.recovered
    lost = skipped + counts[BadOutcome.EXPIRED] + counts[BadOutcome.LOST]
    return {
        "handled": account.handled,
        "waiting": waiting,
        "missing": waiting + lost + counts[BadOutcome.DEAD],
        "lost": lost,
        "skipped": skipped,
        "expired": counts[BadOutcome.EXPIRED],
        "dead": counts[BadOutcome.DEAD],
        "late": counts[BadOutcome.LATE],
        "duplicates": counts[BadOutcome.REPEATED],
        "ignored": account.ignored,
        "reordered": counts[BadOutcome.OUT_OF_ORDER],
        "history": counts[BadOutcome.REPLAYED],
    }


def bad_outcomes(cluster: Cluster, topic: str) -> list[Facts]:
    """The latest event of each kind for each group, worst first."""
    latest = {
        (event.bad_outcome, getattr(event, "group", None), type(event), getattr(event, "cause", None)): entry
        for entry in cluster.events.decisions()
        if (event := entry.event).bad_outcome and event.about_topic == topic
    }
    return [
        {"outcome": str(outcome), "group": group, "event": entry.number, "text": headline(entry.event)}
        for worst in BadOutcome
        for (outcome, group, *_), entry in latest.items()
        if outcome is worst
    ]

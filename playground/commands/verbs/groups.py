"""Every consumer group at a glance."""

from engine.snapshot import queues
from engine.snapshot.lag import GroupLag, group_lags
from engine.snapshot.views import Snapshot
from playground.commands.verbs.show import shows
from playground.doctor.lag_words import age_text, state_text, trend_text
from playground.language.catalogue import Result
from playground.session.session import Session
from playground.text.tables import table
from playground.text.words import listed, t

COLUMNS = ("group", "lag", "trend", "oldest", "members", "state", "topics")


def _unanswered(snapshot: Snapshot, group: GroupLag) -> int:
    """Popped, and neither acknowledged nor put off."""
    views = (view for topic in group.own_topics for view in queues.pop_views(snapshot, topic.topic, group.group))
    return sum(len(flight.offsets) for view in views for flight in view.in_flight if not flight.is_changed)


def _data(snapshot: Snapshot, group: GroupLag) -> dict[str, object]:
    return {
        "state": group.state.value,
        "lag": group.lag,
        "trend": None if group.trend is None else round(group.trend, 3),
        "oldestAge": group.age,
        "catchesUpIn": group.catches_up_in,
        "members": [member.name for member in group.members],
        "topics": {topic.topic: topic.lag for topic in group.own_topics},
        "retries": group.retries,
        "unanswered": _unanswered(snapshot, group),
    }


@shows("groups")
async def show_groups(session: Session) -> Result:
    await session.backend.read_everything()
    snapshot = session.snapshot()
    groups = group_lags(snapshot).values()
    rows = [
        [
            g.group,
            g.lag,
            trend_text(g),
            age_text(g),
            len(g.members),
            state_text(g),
            listed([x.topic for x in g.own_topics]),
        ]
        for g in groups
    ]
    text = table([[t(f"lag.column.{name}") for name in COLUMNS], *rows]) if rows else t("lag.no_groups")
    return Result({group.group: _data(snapshot, group) for group in groups}, text)

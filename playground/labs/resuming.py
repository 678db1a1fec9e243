"""Finding half-done labs. Each is in the state that was kept when another playground replaced it."""

from contextlib import suppress

from playground.history.checkpoints import BEFORE_LOAD
from playground.history.timeline import Timeline
from playground.labs import progress
from playground.session.session import Session
from playground.text.problems import Problem


def half_done(session: Session) -> dict[str, str]:
    """Each such lab with its kept state, the latest last. That state is at the place that the list of labs shows."""
    checkpoints, places = session.listener(Timeline).checkpoints, progress.read_or_empty(session.home.path).labs
    found: dict[str, str] = {}
    for name in checkpoints.kept(BEFORE_LOAD):
        with suppress(Problem):
            summary = checkpoints.summary_of(name)
            found.pop(summary.lab, None)
            place = places.get(summary.lab)
            if place and summary.lab_done == place.done < place.steps and (place.done or summary.last_command):
                found[summary.lab] = name
    return found


def verb_for(session: Session, name: str) -> str:
    return "resume" if session.find(Timeline) and name in half_done(session) else "open"

"""Turning commands, and edits made behind their back, into steps of a journal."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from engine.cluster.image import Image
from engine.protocol.errors import Malformed, MqError
from playground.commands.catalogue import Call
from playground.commands.parser import HIDDEN
from playground.problems import Problem
from playground.timeline.edits import as_conf_set, edited_files, write_line
from playground.timeline.journal import Gap, Step

if TYPE_CHECKING:
    from playground.session import Session

# These act on the timeline, and are no part of it.
NOT_JOURNALLED = frozenset({"save", "load", "discard", "export", "begin", "undo", "redo", "rewind"})
# These only let time pass, which the times of the steps tell already.
WAITS = frozenset({"advance", "clock step"})
# These depend on the lab that was open, so the `lab open` that they perform is kept in their place.
REOPENERS = frozenset({"lab restart", "lab next"})


class Origin(NamedTuple):
    """The files that the cluster started from, and how many steps of the journal came before that."""

    image: Image
    position: int


def secret_of(call: Call) -> str | None:
    secrets = [call.arguments.get(param.name) for param in call.command.params if param.kind and param.kind.secret]
    secrets += [value for key, value in call.arguments.get("settings", {}).items() if key.lower() == "secretkey"]
    return next(filter(None, secrets), None)


def line_of(call: Call) -> str:
    """As it was typed, secret and all."""
    secret = secret_of(call)
    return (call.text.replace(HIDDEN, shlex.quote(secret)) if secret else call.text).encode("utf-8", "replace").decode()


class Recorder:
    def __init__(self, session: "Session") -> None:
        self.session = session
        self.performed: list[Call] = []  # the command that is running, and those that it is made of
        self._noted: dict[str, bytes] = {}  # edits that are in the journal, but that the cluster has not taken up

    def _edits(self) -> list[tuple[str, bytes, bytes]]:
        edits, noted = list(edited_files(self.session.cluster)), self._noted
        self._noted = {name: after for name, _, after in edits}
        return [(name, before, after) for name, before, after in edits if noted.get(name) != after]

    def _footprint(self) -> object:
        """What a command that only looks may change all the same."""
        cluster = self.session.cluster
        return cluster.clock.now, tuple(cluster.admin.channels), self.session.login

    @contextmanager
    def command(self, call: Call) -> Iterator[None]:
        session, command = self.session, call.command
        self.performed = []
        if session.origin is None or command.name in NOT_JOURNALLED:
            yield
            return
        journal, start = session.journal, session.cluster.clock.now
        for name, _, after in self._edits() if command.changes else ():
            journal.add(Step(start, start, (write_line(name, after),), name))
        footprint, events = self._footprint(), session.cluster.events.last_number
        gap: Gap | None = None
        effective = True
        try:
            yield
        except (Problem, Malformed):
            effective = session.cluster.events.last_number != events or session.journal is not journal
            raise
        except MqError:
            raise
        except BaseException:
            gap = None if command.name in WAITS else "interrupted"
            raise
        finally:
            now, label = session.cluster.clock.now, call.text.partition(" --text")[0] if command.changes else ""
            # What `fix` does depends on what was being explained, so its commands are kept in its place.
            calls = self.performed[1:] if command.name == "fix" else [] if command.name in WAITS else [call]
            if session.journal is not journal and command.name in REOPENERS:
                calls = self.performed[1:2]
            lines = tuple(map(line_of, calls))
            if session.journal is not journal:  # the command started the playground afresh
                session.journal.add(Step(session.journal.beginning.clock, now, lines, gap=gap))
            elif effective and (command.changes or self._footprint() != footprint):
                journal.add(Step(start, now, lines, label.encode("utf-8", "replace").decode(), gap))
            if command.words[0] == "file":
                self._edits()

    def reloading(self, start: int) -> None:
        """Just before the cluster takes up what has changed on disk."""
        edits = self._edits()
        lines = [*(write_line(name, after) for name, _, after in edits), "conf reload"]
        labels = [as_conf_set(*edit)[0] or edit[0] for edit in edits]
        if len(edits) == len(self._noted) == 1 and as_conf_set(*edits[0])[1]:
            lines = labels
        self._noted = {}
        self.session.journal.add(Step(start, self.session.cluster.clock.now, tuple(lines), "; ".join(labels)))

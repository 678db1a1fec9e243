"""Turning commands, and edits made in an editor, into entries of a journal."""

import shlex
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager, suppress

from engine.conf.acl import parse_acl
from engine.conf.acl_lint import with_replaced
from engine.protocol.errors import Malformed, MqError
from playground.history.edits import as_conf_set, edited_files, read_small, write_line
from playground.history.journal import Gap, Journal, JournalEntry
from playground.history.secrets import has_secret
from playground.language.catalogue import Call, Journalled
from playground.language.parser import HIDDEN
from playground.session.session import Session
from playground.text.problems import Problem


def _secret_of(call: Call) -> str | None:
    secrets = [call.arguments.get(param.name) for param in call.command.params if param.kind and param.kind.secret]
    secrets += [value for key, value in call.arguments.get("settings", {}).items() if key.lower() == "secretkey"]
    return next(filter(None, secrets), None)


def line_of(call: Call) -> str:
    """As it was typed, secret and all."""
    secret = _secret_of(call)
    return (call.text.replace(HIDDEN, shlex.quote(secret)) if secret else call.text).encode("utf-8", "replace").decode()


def _as_edit(session: Session, call: Call) -> list[str]:
    """An `acl replace` on a secret's line is kept as the file that it makes: only there can the secret be found."""
    if call.command.name == "acl replace":
        path, line = session.cluster.acl.path, call.arguments["line"]
        with suppress(Malformed, UnicodeError):
            after = with_replaced(before := read_small(path), line, call.arguments["old"], call.arguments["new"])
            parse_acl(after)
            if has_secret(before, line) or has_secret(after, line):
                return [write_line(path.relative_to(session.home.path).as_posix(), after), "conf reload"]
    return []


class Recorder:
    def __init__(
        self, session: Session, journal: Callable[[], Journal], checkpoint: Callable[[Collection[str]], str]
    ) -> None:
        """`checkpoint` takes one, without the edits to the files that it is given, and returns its name."""
        self.session = session
        self._journal = journal
        self._checkpoint = checkpoint
        self._performed: list[list[str]] = []  # the lines of the running command, and of each that it is made of
        self._noted: dict[str, bytes] = {}  # edits that are in the journal, but that the cluster has not taken up

    def performing(self, call: Call) -> None:
        self._performed.append(_as_edit(self.session, call) or [line_of(call)])

    def forget_command(self) -> None:
        """What it did has been taken back."""
        self._performed = []

    def new_edits(self) -> list[tuple[str, bytes, bytes]]:
        """Those since the last call."""
        edits, noted = list(edited_files(self.session.cluster)), self._noted
        self._noted = {name: after for name, _, after in edits}
        return [(name, before, after) for name, before, after in edits if noted.get(name) != after]

    def note_edits(self) -> None:
        """Makes a mark of the edits that the cluster has not taken up yet."""
        if edits := self.new_edits():
            now, names = self.session.cluster.clock.now, [name for name, _, _ in edits]
            lines = tuple(write_line(name, after) for name, _, after in edits)
            self._journal().add(JournalEntry(now, now, lines, "; ".join(names), checkpoint=self._checkpoint(names)))

    def _side_effects(self) -> object:
        """What even a read-only command may change."""
        cluster = self.session.cluster
        return cluster.clock.now, tuple(cluster.admin.channels), cluster.login

    @contextmanager
    def command(self, call: Call) -> Iterator[None]:
        session, command = self.session, call.command
        journal, start = self._journal(), session.cluster.clock.now
        self._performed, checkpoint = [], ""
        if command.changes:
            self.note_edits()
            checkpoint = self._checkpoint(())
        before, events = self._side_effects(), session.cluster.events.last_number
        label = call.text.partition(" --text")[0] if command.changes else ""
        if _as_edit(session, call):
            label = f"{command.name} {call.arguments['line']} {HIDDEN} {HIDDEN}"
        gap: Gap | None = None
        effective = True
        try:
            yield
        except (Problem, Malformed):
            effective = session.cluster.events.last_number != events
            raise
        except MqError:
            raise
        except BaseException:
            gap = None if command.journalled is Journalled.AS_TIME else "interrupted"
            raise
        finally:
            now, whole, parts = session.cluster.clock.now, self._performed[:1], self._performed[1:]
            kept = {Journalled.AS_TYPED: whole, Journalled.AS_PARTS: parts}.get(command.journalled, [])
            lines = tuple(line for part in kept for line in part)
            if self._journal() is not journal:  # the command started the playground afresh
                self._journal().add(JournalEntry(self._journal().header.clock, now, lines[:1], gap=gap))
            elif self._performed and effective and (command.changes or self._side_effects() != before):
                label = label.encode("utf-8", "replace").decode()
                journal.add(JournalEntry(start, now, lines, label, gap, checkpoint=checkpoint))
            if command.words[0] == "file":
                self.new_edits()

    @contextmanager
    def reloading(self, label: str = "") -> Iterator[bool]:
        """One mark stands for the edits and for their reload. Yields whether there are any.

        `label` is for edits that have a mark already.
        """
        start, edits = self.session.cluster.clock.now, self.new_edits()
        if not self._noted:
            yield False
            return
        lines = [*(write_line(name, after) for name, _, after in edits), "conf reload"]
        labels = [as_conf_set(*edit)[0] or edit[0] for edit in edits]
        if len(edits) == len(self._noted) == 1 and as_conf_set(*edits[0])[1]:
            lines = labels
        label = "; ".join(labels) or label
        checkpoint = self._checkpoint([name for name, _, _ in edits]) if label else ""
        try:
            yield True
        finally:
            self._noted, now = {}, self.session.cluster.clock.now
            self._journal().add(JournalEntry(start, now, tuple(lines), label, checkpoint=checkpoint))

"""What the editor writes beside a file's lines, as they are typed."""

import re
from functools import lru_cache
from typing import NamedTuple

from engine.conf import proxy
from engine.conf.acl import parse_acl
from engine.conf.document import ConfDocument
from engine.conf.lint import lint
from engine.conf.versions import profile_of
from engine.events.settings import Effect
from engine.protocol import fastjson
from engine.protocol.errors import Malformed
from engine.snapshot.views import BrokerView, Snapshot
from playground.doctor.conf_lines import misread_text
from playground.text.words import t
from playground.ui.draft import Draft
from playground.ui.widgets.spans import Span

EFFECT_MARKS: dict[Effect, Span] = {
    Effect.IN_FORCE: ("✓", "success"),
    Effect.SOON: ("…", "accent"),
    Effect.RESTART: ("↻", "warning"),
    Effect.SHADOWED: ("⚠", "warning"),
    Effect.IGNORED: ("✗", "error"),
    Effect.UNMODELLED: ("·", "muted"),
}


class MarginNote(NamedTuple):
    text: str
    ink: str
    important: bool = True


@lru_cache(maxsize=4)
def _read(suffix: str, data: bytes) -> ConfDocument | str | None:
    """A conf's document, or what is wrong with a file of any kind."""
    try:
        if suffix == "conf":
            return ConfDocument(data)
        parse_acl(data) if suffix == "yml" else fastjson.loads(data)
    except Malformed as error:
        return str(error)
    return None


def _unreadable(problem: str) -> dict[int, MarginNote]:
    located = re.match(r"line (\d+): (.*)", problem)
    return {int(located[1]) if located else 0: MarginNote(f"✗ {located[2] if located else problem}", "error")}


def _effect_note(effect: Effect) -> MarginNote:
    mark, ink = EFFECT_MARKS[effect]
    return MarginNote(
        mark + ("" if effect is Effect.IN_FORCE else f" {t(f'app.effect.{effect}')}"), ink, important=False
    )


@lru_cache(maxsize=1)
def _read_proxys(data: bytes) -> tuple[proxy.ProxyDocument, list[proxy.ProxyMisread]]:
    document = proxy.ProxyDocument(data, keep_bad_values=True)
    return document, proxy.lint(document)


def proxy_notes(draft: Draft, snapshot: Snapshot) -> dict[int, MarginNote]:
    try:
        document, misreads = _read_proxys(draft.data())
    except Malformed as error:
        return _unreadable(str(error))
    saved = snapshot.proxy_file.document.values if snapshot.proxy_file else {}
    notes = {}
    for key, value in document.values.items():
        if saved.get(key) == value and (line := document.line_of(key)):
            is_due = any(view.conf.values().get(key) != value for view in snapshot.proxies)
            effect = Effect.UNMODELLED if key not in proxy.DEFAULTS else Effect.RESTART if is_due else Effect.IN_FORCE
            notes[line] = _effect_note(effect)
    for problem in document.bad_values.values():
        notes |= _unreadable(problem)
    return notes | {
        misread.line: MarginNote(f"⚠ {t(f'proxy.misread.{misread.mistake}', **misread._asdict())}", "warning")
        for misread in misreads
    }


def controller_notes(draft: Draft, snapshot: Snapshot) -> dict[int, MarginNote]:
    content = _read("conf", draft.data())
    if not isinstance(content, ConfDocument):
        return _unreadable(content or "")
    return {
        line.number: _effect_note(view.effects[key])
        for view in snapshot.controllers
        for key, line in content.settings.items()
        if key in view.effects and view.document.settings[key].value == line.value
    }


def notes_on(draft: Draft, broker: BrokerView | None) -> dict[int, MarginNote]:
    """By line number. Line 0 is the file as a whole."""
    suffix = draft.file.rpartition(".")[2]
    notes = {} if draft.editable else {0: MarginNote(t("ui.config.read_only"), "warning")}
    content = _read(suffix, draft.data())
    if isinstance(content, str):
        return notes | _unreadable(content)
    if broker is None:
        return notes if draft.text.strip() else {0: MarginNote(t("ui.config.acl_hint"), "muted")}
    if content is None:
        return notes | ({0: MarginNote(t("ui.config.stop_first", name=broker.name), "warning")} if broker.is_up else {})
    saved = broker.conf.document.settings if broker.conf.document else {}
    for key, line in content.settings.items():
        effect = broker.conf.effects.get(key)
        if effect is not None and key in saved and saved[key].value == line.value:
            notes[line.number] = _effect_note(effect)
    misreads = lint(content, profile_of(content.values, broker.conf.profile.version))
    return notes | {misread.line: MarginNote(f"⚠ {misread_text(misread)}", "warning") for misread in misreads}

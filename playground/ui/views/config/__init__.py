"""The Config tab: a home's editable files, an editor, and what each key of a conf amounts to."""

from typing import ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, Vertical
from textual.content import Content
from textual.style import Style

from engine.snapshot.controllers import FILE as CONTROLLER_FILE
from engine.snapshot.proxies import FILE as PROXY_FILE
from engine.snapshot.views import Snapshot
from playground.language.catalogue import Needs
from playground.text.words import plain, t
from playground.ui.actions import Hint
from playground.ui.dialogs.confirm import Confirm
from playground.ui.draft import Draft
from playground.ui.drafts import KeptEdit
from playground.ui.tabs import View
from playground.ui.views.config.editor import Editor
from playground.ui.views.config.files import Files, broker_of
from playground.ui.views.config.keys import KeyTable
from playground.ui.views.config.notes import MarginNote, controller_notes, notes_on, proxy_notes
from playground.ui.widgets.clicks import all_clickable
from playground.ui.widgets.lines import Listing, Page
from playground.ui.widgets.spans import Row, paragraph

NOTE_ROWS = 2


class ConfigTab(View):
    DEFAULT_CSS = """
    ConfigTab {
        layout: horizontal;
        Files { width: 18; }
        #work { width: 1fr; layout: vertical; }
        #writing { height: 1fr; }
        Editor { height: 1fr; }
        #note { height: auto; max-height: 2; padding: 0 1; overflow: hidden; }
        KeyTable { height: 6; }
        &.-plain KeyTable { display: none; }
        &.-no-files #writing { display: none; }
        &.-no-files #work KeyTable { height: 1fr; }
        &.-wide Files { width: 28; }
        &.-tall KeyTable { height: 45%; }
        &.-slim { layout: vertical; }
        &.-slim Files { width: 1fr; height: 3; }
        &.-slim.-tall Files { height: 5; }
        &.-slim #work { height: 1fr; }
        &.-slim KeyTable { height: 4; }
        &.-slim KeyTable:focus { height: 8; }
        &.-slim.-tall KeyTable { height: 35%; }
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+s", "save", id="save_file", show=False),
        Binding("ctrl+r", "revert", id="revert_file", show=False),
        Binding("ctrl+o", "bring_back", id="bring_back_edit", show=False),
        Binding("delete", "discard", show=False),
    ]
    OWN_KEYS = (
        ("enter", "set_key"),
        ("ctrl+s", "save"),
        ("ctrl+r", "revert"),
        ("ctrl+o", "bring_back"),
        ("del", "discard"),
    )

    def __init__(self) -> None:
        super().__init__()
        self.shown: Draft | KeptEdit | None = None  # in the editor
        self.files, self.editor, self.keys = Files(), Editor(), KeyTable()
        self.note = Page(self._note_rows, id="note")
        self.note.can_focus = False

    def compose(self) -> ComposeResult:
        yield self.files
        yield Container(Vertical(self.editor, self.note, id="writing"), self.keys, id="work")

    @property
    def draft(self) -> Draft | None:
        return self.shown if isinstance(self.shown, Draft) else None

    @property
    def offered(self) -> KeptEdit | None:
        """The edit under the cursor, or else the latest that was set aside from the file under it."""
        file = self.shown.file if self.shown else None
        kept = [edit for edit in self.app.drafts.kept if edit.file == file]
        return self.shown if isinstance(self.shown, KeptEdit) else next(reversed(kept), None)

    def hints(self) -> tuple[Hint, ...]:
        if isinstance(self.shown, KeptEdit):
            return (
                ("ctrl+o", "bring_back"),
                *[("del", "discard")] * (self.screen.focused is self.files),
                ("tab", "panels"),
            )
        saving = ("ctrl+s", "save"), ("ctrl+r", "revert")
        if self.screen.focused is self.editor:
            return *saving, ("esc", "leave_editor"), ("tab", "panels")
        first = saving if self.draft and self.draft.dirty else ()
        setting = [("enter", "set_key")] * self.app.session.backend.takes_writes
        return *first, *setting, "restart", "auto_create", "reload", "why", "fix", ("tab", "panels")

    def enter(self) -> None:
        self.screen.set_focus(self.files)

    def edit(self, file: str, line: int | None) -> None:
        self.files.redraw()
        if any(item.key == (file,) for item in self.files.items):
            self.files.choose(file)
            self.show(self.app.snapshot)
            self.screen.set_focus(self.editor)
            self.editor.move_cursor((line - 1, 0) if line else self.editor.document.end, center=True)

    def show(self, snapshot: Snapshot) -> None:
        self.files.redraw()
        kept, file = self.files.kept_edit, self.files.key[0] if len(self.files.key) == 1 else None
        has_files = self.app.session.offers(Needs.FILES)
        self.set_class(not has_files, "-no-files")
        if kept is not None:
            if kept is not self.shown:
                self.editor.load(kept.text, keep_cursor=False)
            self.shown, self.editor.read_only = kept, True
            self._label(kept.file, Content(t("ui.drafts.set_aside")), {})
        elif file is not None and has_files:
            draft = self.app.drafts.of(file)
            if draft.follow_disk() or draft is not self.shown:
                self.editor.load(draft.text, keep_cursor=draft is self.shown)
            self.shown = draft
            self._annotate(draft, snapshot)
        self.keys.broker = broker_of(snapshot, file) if file and file.endswith(".conf") else None
        self.set_class(self.keys.broker is None, "-plain")
        self.keys.redraw()

    def _annotate(self, draft: Draft, snapshot: Snapshot) -> None:
        self.editor.read_only = not draft.editable
        key = self.app.remapped("ctrl+s")
        unsaved = t("ui.config.clash" if draft.clashes else "ui.config.unsaved", key=key)
        saves = Style.from_meta({"@click": f"app.press({key!r})"})
        state = Content.assemble((unsaved, saves)) if draft.dirty else Content(draft.encoding.upper())
        own_notes = {PROXY_FILE: proxy_notes, CONTROLLER_FILE: controller_notes}.get(draft.file)
        notes = own_notes(draft, snapshot) if own_notes else notes_on(draft, broker_of(snapshot, draft.file))
        self._label(draft.file, state, notes)

    def _label(self, file: str, state: Content, notes: dict[int, MarginNote]) -> None:
        self.editor.annotate(plain(file), state, notes)
        self.note.redraw()
        if min(len(self.note.rows), NOTE_ROWS) != self.note.size.height:
            self.note.refresh(layout=True)

    def _note_rows(self, width: int) -> list[Row]:
        """In full, what the margin may have no room for: the cursor's line, or else the first warning."""
        if self.offered is not None and not (self.draft and self.draft.dirty):
            text = t("ui.drafts.offer", key=self.app.remapped("ctrl+o"))
            return all_clickable(paragraph(("* ", "bold primary"), text, "primary", width), self.action_bring_back)
        warnings = {line: note for line, note in self.editor.notes.items() if note.important}
        line = self.editor.cursor_location[0] + 1
        line = line if line in warnings else min(warnings, default=-1)
        if line < 0:
            return []
        return paragraph((f"{line}: " if line else "", "muted"), warnings[line].text, warnings[line].ink, width)

    def on_text_area_changed(self) -> None:
        if (draft := self.draft) is not None and draft is self.app.drafts.open.get(draft.file):
            draft.text = self.editor.text
            self.app.drafts.changed(draft)
            self.app.main.show()

    def on_text_area_selection_changed(self) -> None:
        self.note.redraw()

    def on_listing_moved(self, message: Listing.Moved) -> None:
        if message.listing is self.files:
            self.app.main.show()

    def on_listing_chosen(self, message: Listing.Chosen) -> None:
        if message.listing is self.files and self.files.kept_edit:
            self.action_bring_back()
        elif message.listing is self.files:
            self.screen.set_focus(self.editor)

    def action_save(self) -> None:
        draft = self.draft
        if draft is None or not draft.dirty:
            return
        draft.follow_disk()
        if draft.clashes:
            self.app.push_screen(Confirm(t("ui.config.overwrite", file=draft.file), "", lambda: self._write(draft)))
        else:
            self._write(draft)

    def _write(self, draft: Draft) -> None:
        try:
            draft.save()
        except OSError as error:
            return self.app.main.feed.say(str(error), "error")
        self.app.drafts.changed(draft)
        self.app.run_line("conf reload")

    def action_revert(self) -> None:
        if self.draft is not None and self.draft.dirty:
            self.draft.revert()
            self.editor.replace(self.draft.text, (0, 0), self.editor.document.end)  # as an edit, so it can be undone

    def action_bring_back(self) -> None:
        if (edit := self.offered) is None:
            return
        if not any(item.key == (edit.file,) for item in self.files.items) or not self.app.drafts.of(edit.file).editable:
            return self.app.main.feed.say(t("ui.drafts.no_file", file=edit.file), "error")
        self.app.drafts.bring_back(edit)
        self.shown = None
        self.edit(edit.file, None)

    def action_discard(self) -> None:
        if edit := self.files.kept_edit:
            self.app.push_screen(Confirm(t("ui.drafts.discard", file=edit.file), "", lambda: self._discard(edit)))

    def _discard(self, edit: KeptEdit) -> None:
        try:
            self.app.drafts.discard(edit)
        except OSError as error:
            self.app.main.feed.say(str(error), "error")
        self.app.main.show()


VIEW = ConfigTab

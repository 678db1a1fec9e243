"""The files of a home that a person may edit, and the unsaved edits that were set aside."""

import time
from functools import partial

from textual.geometry import Region

from engine.conf.acl import FILE_NAME as ACL_FILE
from engine.snapshot.controllers import FILE as CONTROLLER_FILE
from engine.snapshot.proxies import FILE as PROXY_FILE
from engine.snapshot.views import BrokerView, Snapshot
from playground.language.catalogue import Needs
from playground.session.watcher import TABLES
from playground.text.words import t
from playground.ui.drafts import KeptEdit
from playground.ui.widgets.clicks import clickable
from playground.ui.widgets.lines import Item, ItemListing
from playground.ui.widgets.spans import Row, name_row, state_mark

ACL = f"conf/{ACL_FILE}"


def _key_of(edit: KeptEdit) -> tuple[str, ...]:
    return edit.file, str(edit.number)


def _files_of(broker: BrokerView) -> list[str]:
    tables = [table.file for name in TABLES if (table := broker.tables.get(name)) and table.data]
    return [broker.conf.file or f"conf/{broker.name}.conf", *tables]


def broker_of(snapshot: Snapshot, file: str | None) -> BrokerView | None:
    return next((broker for broker in snapshot.brokers if file in _files_of(broker)), None)


class Files(ItemListing):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self._kept: tuple[str, ...] = ()  # the key of the set-aside edit that the cursor is on
        self._broker: str | None = None

    @property
    def kept_edit(self) -> KeptEdit | None:
        return next((edit for edit in self.app.drafts.kept if _key_of(edit) == self.key), None)

    def choose(self, file: str) -> None:
        selection, owner = self.app.selection, broker_of(self.app.snapshot, file)
        selection.file, selection.broker = file, owner.name if owner else selection.broker
        self._kept, self._broker = (), selection.broker

    def wanted_key(self) -> tuple[str, ...]:
        """Follows the broker that is chosen elsewhere, and the other way round."""
        selection, snapshot = self.app.selection, self.app.snapshot
        if self._kept and self._kept in map(_key_of, self.app.drafts.kept):
            return self._kept
        owner = broker_of(snapshot, selection.file)
        shared = ACL, *[PROXY_FILE] * bool(snapshot.proxy_file), *[CONTROLLER_FILE] * len(snapshot.controllers)
        stays = owner.name == selection.broker if owner else selection.file in shared
        if not stays or self._broker not in (None, selection.broker):
            selection.file = f"conf/{selection.broker}.conf"
        self._broker = selection.broker
        return (selection.file or "",)

    def cursor_moved(self) -> None:
        if len(self.key) == 1:
            self.choose(self.key[0])
        else:
            self._kept = self.key

    def make_items(self, width: int) -> list[Item]:
        items = []
        for broker in self.app.snapshot.brokers:
            for number, file in enumerate(_files_of(broker)):
                lead: Row = [("  ", "")] if number else [state_mark(broker.state), (" ", "")]
                name = (file.rpartition("/")[2], "muted") if number else (broker.name, "")
                troubled = not number and bool(broker.conf.misreads or broker.conf.problem)
                items.append(Item(name_row(lead, name, self._flag(file, troubled), width), (file,)))
        for controller in self.app.snapshot.controllers:
            lead, flag = (
                [state_mark(controller.state), (" ", "")],
                self._flag(CONTROLLER_FILE, bool(controller.failure)),
            )
            items.append(Item(name_row(lead, (controller.name, ""), flag, width), (CONTROLLER_FILE,)))
        if file_view := self.app.snapshot.proxy_file:
            flag = self._flag(PROXY_FILE, bool(file_view.problem or file_view.misreads))
            items.append(Item(name_row([], (PROXY_FILE.removeprefix("conf/"), ""), flag, width), (PROXY_FILE,)))
        if self.app.session.offers(Needs.FILES):
            flag = self._flag(ACL, bool(self.app.snapshot.acl_problem))
            items.append(Item(name_row([], (ACL_FILE, ""), flag, width), (ACL,)))
        items += [Item([(f"─ {t('ui.drafts.title')} ─", "muted")])] * bool(self.app.drafts.kept)
        for edit in reversed(self.app.drafts.kept):
            when: Row = [(time.strftime("%m-%d %H:%M", time.localtime(edit.typed_at)), "muted")] * (width > 30)
            items.append(
                Item(name_row([("* ", "primary")], (edit.file.rpartition("/")[2], ""), when, width), _key_of(edit))
            )
        up, down = (
            clickable([(f" {arrow} ", "")], partial(self.action_move, by)) for arrow, by in (("↑", -1), ("↓", 1))
        )
        self.title(t("ui.config.files"), up + down if len(items) > self.size.height else "")
        return items

    def redraw(self) -> None:
        before = self.cursor
        super().redraw()
        if self.cursor != before:
            self.call_after_refresh(self._show_cursor)

    def on_resize(self) -> None:
        self.call_after_refresh(self._show_cursor)

    def _show_cursor(self) -> None:
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)

    def _flag(self, file: str, troubled: bool) -> Row:
        return [("*", "bold primary")] if file in self.app.drafts.unsaved() else [("⚠", "warning")] * troubled

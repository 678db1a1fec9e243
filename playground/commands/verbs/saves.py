"""save, load, discard, saves and export."""

import asyncio
import time

from engine.home.folder import Home
from engine.store.files import write_atomically
from playground.history import archive, library, replay, saving, shipped
from playground.history.export import script_of
from playground.history.timeline import Timeline
from playground.language import kinds
from playground.language.catalogue import Journalled, Kind, Result, arg, command, opt
from playground.session.session import Session
from playground.text.formats import moment, size
from playground.text.tables import table
from playground.text.words import listed, t

NAME = Kind("NAME", library.checked_name)


def kept_note(name: str) -> list[str]:
    return [t("saves.kept", name=name)] if name else []


def _keep_older(session: Session, name: str, suffix: str) -> list[str]:
    """Copies what is about to be written over, so that a failed write still leaves it in place."""
    home = Home(session.listener(Timeline).saves_home)
    if not (path := library.path_of(home.path, name, suffix)).exists():
        return []
    folder = home.set_aside(name, [])
    try:
        (home.path / folder / path.name).hardlink_to(path)
    except OSError:
        (home.path / folder / path.name).write_bytes(path.read_bytes())
    return [t("saves.older_moved", folder=folder)]


@command("save", arg("name", NAME), opt("--note", kinds.TEXT, ""), changes=False, journalled=Journalled.NEVER)
async def save(session: Session, name: str, note: str) -> Result:
    older = _keep_older(session, name, ".mqsave")
    path = await saving.save(session, name, note.encode("utf-8", "replace").decode())
    data = {"name": name, "file": str(path), "bytes": path.stat().st_size}
    return Result(data, "\n".join([t("saves.saved", **data), *older]))


@command(
    "load",
    arg("save", Kind("NAME|FILE", str, lambda _: shipped.save_names())),
    takes_a_moment=False,
    journalled=Journalled.NEVER,
    in_loaded_scripts=False,
)
async def load(session: Session, save: str) -> Result:
    kept = await saving.load(session, session.listener(Timeline).library().find(save))
    return Result({"name": save, "kept": kept or None}, "\n".join([t("saves.loaded", name=save), *kept_note(kept)]))


@command(
    "discard",
    arg("save", Kind("NAME")),
    changes=False,
    destructive=True,
    journalled=Journalled.NEVER,
    in_loaded_scripts=False,
)
async def discard(session: Session, save: str) -> Result:
    timeline = session.listener(Timeline)
    path, home = timeline.library().find_own(save), Home(timeline.saves_home)
    if library.is_kept(path):
        folder, file = home.set_aside(path.stem, []), f"{path.stem}{archive.SUFFIX}"
        await asyncio.to_thread(saving.export_kept, path, home.path / folder / file)
        timeline.checkpoints.drop([path.stem])
    else:
        folder, file = home.set_aside(path.stem, [path]), path.name
    return Result({"name": save, "folder": folder}, t("saves.file_removed", file=file, folder=folder))


def described(item: library.Listed) -> str:
    summary = item.summary
    if item.problem or item.path.suffix == library.SCRIPT:
        return item.problem or (summary.note if item.shipped else t("saves.script"))
    counts = t("saves.counts", brokers=summary.brokers, messages=summary.messages)
    lab = summary.lab and t("saves.in_lab", name=summary.lab)
    if library.is_kept(item.path):
        last = summary.last_command and t("saves.after", label=summary.last_command)
        return " · ".join(filter(None, [lab, last, counts, t("saves.clock", time=moment(summary.clock, summary.zone))]))
    return " · ".join(filter(None, [summary.note, lab, counts, listed(summary.topics[:4])]))


def saved_at(item: library.Listed) -> str:
    zone = time.localtime().tm_gmtoff * 1000
    return moment(item.summary.saved_at * 1000, zone, "%m-%d %H:%M") if item.summary.saved_at else ""


def _as_data(item: library.Listed) -> dict[str, object]:
    summary = item.summary
    data = {"name": item.name, "shipped": item.shipped, "note": summary.note, "problem": item.problem or None}
    kept = {
        "lab": summary.lab,
        "savedAt": summary.saved_at,
        "clock": summary.clock,
        "lastCommand": summary.last_command,
    }
    return {**data, "kept": kept} if library.is_kept(item.path) else {**data}


@command("saves", changes=False)
async def list_saves(session: Session) -> Result:
    timeline = session.listener(Timeline)
    items = timeline.library().listing(timeline.shipped_titles())
    rows = ([i.name, saved_at(i), size(i.size), described(i)] for i in items if not i.shipped)
    names = t("saves.shipped_names", names=listed([item.name for item in items if item.shipped]))
    return Result(list(map(_as_data, items)), f"{table(rows) or t('saves.none_yet')}\n\n{names}")


@command("export", arg("name", NAME, None), changes=False, journalled=Journalled.NEVER)
async def export(session: Session, name: str | None) -> Result:
    await replay.try_older_entries(session)
    journal = session.listener(Timeline).journal
    script, gaps = script_of(journal, session.cluster.clock.now), journal.gaps()
    data = {"script": script, "exact": not gaps, "gaps": gaps}
    if name is None:
        return Result(data, script.rstrip())
    older = _keep_older(session, name, library.SCRIPT)
    path = library.path_of(session.listener(Timeline).saves_home, name, library.SCRIPT)
    write_atomically(path, script.encode(), sync=True)
    lines = [t("saves.exported", file=str(path), lines=script.count("\n")), *older]
    return Result(data | {"file": str(path)}, "\n".join(lines + [f"⚠ {t(f'saves.gap.{gap}')}" for gap in gaps]))

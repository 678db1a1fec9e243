"""The commands that an exported script uses to repeat what happened outside commands: a start, a reopening, an edit."""

from engine.cluster.image import capture, queue_files
from engine.conf.document import MAX_BYTES
from engine.home.names import EDITABLE
from engine.home.plan import LAST_DATE
from engine.home.replacing import links_in
from engine.home.watched import save_edited
from engine.protocol.codes import Version
from playground.history import swapping
from playground.history.checkpoints import State
from playground.history.edits import unescaped
from playground.history.journal import JournalHeader
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Journalled, Kind, Needs, Result, arg, command, opt, switch
from playground.session.session import Session
from playground.text.problems import Problem
from playground.text.words import t

CLOCK = kinds.integer(0, LAST_DATE, "MILLIS")


@command(
    "begin",
    opt("--clock", CLOCK, JournalHeader().clock),
    opt("--utc-offset", kinds.integer(-1440, 1440, "MINUTES"), 0),
    opt("--seed", kinds.SEED, 0),
    opt("--rocketmq", kinds.VERSION),
    takes_a_moment=False,
    needs=Needs.CLOCK,
    journalled=Journalled.NEVER,
)
async def begin(session: Session, clock: int, utc_offset: int, seed: int, rocketmq: str | None) -> Result:
    if not swapping.is_empty(session):
        raise Problem(t("saves.not_empty"))
    version = Version(rocketmq or session.cluster.plan.rocketmq)
    header = JournalHeader(seed=seed, clock=clock, utc_offset_minutes=utc_offset, rocketmq=version)
    async with swapping.afresh(session, header):
        return Result({"clock": clock, "seed": seed}, t("saves.begun", seed=seed))


@command(
    "reopen",
    opt("--seed", kinds.SEED),
    opt("--clock", CLOCK, 0),
    opt("--rocketmq", kinds.VERSION),
    switch("--as-saved"),
    switch("--from-checkpoint"),
    takes_a_moment=False,
)
async def reopen(
    session: Session, seed: int | None, clock: int, rocketmq: str | None, as_saved: bool, from_checkpoint: bool
) -> Result:
    if as_saved or from_checkpoint:
        async with swapping.transaction(session):
            session.flush()
            cluster, traffic = session.cluster, session.cluster.events.traffic
            image = capture(cluster, running=from_checkpoint) | queue_files(cluster)
            swapping.stage(session, state := State(image, links_in(session.home.path)))
            await swapping.take_staged(session, state, seed=seed, not_before=clock)
            session.cluster.events.traffic = traffic
    else:
        await session.reopen(seed=seed, not_before=clock, rocketmq=Version(rocketmq) if rocketmq else None)
    return Result({}, t("saves.reopened"))


def _editable(text: str) -> str:
    if not EDITABLE.fullmatch(text):
        raise Problem(t("saves.not_editable", word=text))
    return text


def _content(text: str) -> bytes:
    data = unescaped(text)
    if len(data) > 2 * MAX_BYTES:
        raise Problem(t("errors.not_size", word=len(data), limit=2 * MAX_BYTES))
    return data


FILE = arg("file", Kind("FILE", _editable, lambda s: [f"conf/{broker.name}.conf" for broker in s.brokers]))


@command("file write", FILE, opt("--text", Kind("TEXT", _content), REQUIRED), takes_a_moment=False, in_labs=True)
async def write_file(session: Session, file: str, text: bytes) -> Result:
    save_edited(session.home.path / file, text)
    return Result({"file": file}, t("saves.file_written", file=file))


@command("file remove", FILE, takes_a_moment=False, destructive=True, in_labs=True)
async def remove_file(session: Session, file: str) -> Result:
    home = session.home
    folder = home.set_aside("file", [home.path / file])
    return Result({"file": file}, t("saves.file_removed", file=file, folder=folder))

"""mqplay web"""

import argparse
import importlib.util
import socket
from contextlib import suppress
from pathlib import Path

from engine.conf.keys import parse_size
from engine.home.folder import PLAN
from engine.runtime.node import LOOPBACK
from playground.cli.options import add_version_option
from playground.cli.running import run_until_signalled
from playground.labs import library, safety
from playground.labs.format import Track
from playground.session.homes import default_home
from playground.text.problems import Problem
from playground.text.words import t

SMALLEST_DISK = 1 << 20


def configure(parser: argparse.ArgumentParser) -> None:
    add_version_option(parser)
    parser.add_argument("--host", metavar="IP", help=t("cli.web.host"))
    parser.add_argument("--port", type=int, default=8000, metavar="N", help=t("cli.web.port"))
    parser.add_argument("--lab", metavar="NAME", help=t("cli.web.lab"))
    parser.add_argument("--track", metavar="NAME|FILE", help=t("web.track_help"))
    parser.add_argument("--max-visitors", type=int, default=30, metavar="N", help=t("cli.web.max_visitors"))
    parser.add_argument("--max-disk", default="200m", metavar="SIZE", help=t("cli.web.max_disk"))


def main(options: argparse.Namespace) -> int:
    if importlib.util.find_spec("textual_serve") is None:
        raise Problem(t("web.needs_extra"))
    for flag, value, low, high in (
        ("--port", options.port, 0, 65535),
        ("--max-visitors", options.max_visitors, 1, 1000),
    ):
        if not low <= value <= high:
            raise Problem(f"{flag}: {t('errors.not_integer', word=value, low=low, high=high)}")
    if (disk := parse_size(options.max_disk) or 0) < SMALLEST_DISK:
        raise Problem(t("web.bad_disk", word=options.max_disk))
    folder = (options.home or default_home().with_name("classroom")).absolute()
    if (folder / PLAN).exists():
        raise Problem(t("web.is_a_home", path=str(folder)))
    track = None if options.track is None else library.track(options.track)
    program = _program(options.lab, track)
    if options.rocketmq and not program:  # a lab names its own version
        program = ("--rocketmq", options.rocketmq.value)
    with suppress(KeyboardInterrupt):  # the usual way to end a server
        run_until_signalled(_serve(folder, disk, program, track, options))
    return 0


def _program(word: str | None, track: Track | None) -> tuple[str, ...]:
    """What each visitor's process is started with. A lab that it would refuse is refused here, before anyone joins."""
    if track is None:
        return ("lab", library.find(word, paths=False).name) if word else ()
    for lab in track.labs:
        safety.validate(lab)
    return "lab", library.on_track(track, word, paths=False).name if word else "--start", "--track", track.source


def _shown_host(host: str) -> str:
    if host in ("0.0.0.0", "::"):
        return socket.gethostname()
    return f"[{host}]" if ":" in host else host


async def _serve(
    folder: Path, disk: int, program: tuple[str, ...], track: Track | None, options: argparse.Namespace
) -> None:
    from aiohttp import web
    from filelock import FileLock, Timeout

    from playground.web.room import Room
    from playground.web.seats import JoinCode, Seats
    from playground.web.server import Classroom

    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / ".lock", timeout=0).acquire()
    except Timeout:
        raise Problem(t("errors.home.busy", path=str(folder))) from None
    seats, room, join_code = (
        Seats(folder, options.max_visitors),
        Room(disk, program),
        JoinCode() if options.host else None,
    )
    classroom = Classroom(seats, room, join_code, options.lang, track)
    runner = web.AppRunner(classroom.application(), shutdown_timeout=1)
    host = options.host or LOOPBACK
    with lock:
        await runner.setup()
        try:
            try:
                await (site := web.TCPSite(runner, host, options.port)).start()
            except (OSError, UnicodeError) as error:
                reason = getattr(error, "strerror", None) or str(error)
                raise Problem(t("web.cannot_listen", address=f"{host}:{options.port}", reason=reason)) from None
            url = classroom.teacher.join_url = f"http://{_shown_host(host)}:{runner.addresses[0][1]}/"
            print(t("web.ready", url=url))
            print(t("web.join_code", code=join_code.code) if join_code else t("web.only_here"))
            print(t("web.seats", taken=len(seats.taken), most=seats.most, disk=disk, path=str(folder)))
            print(t("web.class_page", url=f"{url}class?key={classroom.teacher.key}"), flush=True)
            try:
                await room.keep_checking()
            finally:
                await site.stop()
                await room.stop_all()
        finally:
            await runner.cleanup()

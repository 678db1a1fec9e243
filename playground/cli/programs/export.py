"""mqplay export DIR"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path

from engine.cluster.export import export
from engine.conf.versions import DEFAULT
from engine.home.folder import PLAN
from engine.snapshot.controllers import FILE as CONTROLLER_FILE
from engine.store.files import StartError
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened
from playground.session.homes import default_home
from playground.text.problems import Problem
from playground.text.words import t

WHEEL_SPAN = 7 * 86_400_000  # a real broker looks no further back for timers (TimerMessageStore.recover)


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, metavar="DIR", help=t("cli.export.folder"))


def main(options: argparse.Namespace) -> int:
    home, folder = options.home or default_home(), options.folder.resolve()
    if not (home / PLAN).is_file():
        raise Problem(t("errors.nothing_to_export", path=str(home)))
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise Problem(t("errors.export_not_empty", path=str(folder)))
    run_until_signalled(_export(home, folder))
    return 0


async def _export(home: Path, folder: Path) -> None:
    async with opened(home) as session:
        if not session.cluster.hosts:
            raise Problem(t("errors.nothing_to_export", path=str(home)))
        proxies, controllers = session.cluster.plan.proxies, session.cluster.plan.controllers
        folder.mkdir(parents=True, exist_ok=True)
        # Half an export would boot, with messages missing. So it gets its names only when it is whole.
        with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            try:
                brokers = export(session.cluster, Path(scratch), folder)
            except StartError as error:
                raise Problem(t("errors.export_store", message=error.message)) from None
            for part in Path(scratch).iterdir():
                shutil.move(part, folder / part.name)
    for broker in brokers:
        print(t("results.exported_broker", name=broker.name, address=broker.address, count=broker.messages))
        if broker.release != DEFAULT.release:
            print(t("results.exported_version", release=broker.release))
        if stale := sum(due < time.time() * 1000 - WHEEL_SPAN for due in broker.timers):
            print(t("results.exported_stale", count=stale))
        if broker.repeats:
            print(t("results.exported_repeats", count=broker.repeats))
    if proxies:
        print(t("results.exported_no_proxy"))
    if controllers:
        print(t("controller.exported"))
    print(t("results.exported_how"))
    print("  mqnamesrv")
    if controllers:
        print(f"  mqcontroller -c {folder / CONTROLLER_FILE}")
    for broker in brokers:
        print(f"  mqbroker -c {folder / 'conf' / broker.name}.conf")

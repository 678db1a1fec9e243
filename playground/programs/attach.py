"""mqplay attach HOST:PORT"""

import argparse
import sys
from pathlib import Path

from engine.protocol.signing import Credentials
from playground.attached import attached
from playground.homes import run_until_signalled
from playground.logins import find_credentials, name_server_list
from playground.problems import Problem
from playground.words import t


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="HOST:PORT", help=t("cli.attach.address"))
    parser.add_argument("--allow-writes", action="store_true", help=t("cli.attach.allow_writes"))
    parser.add_argument("--credentials", type=Path, metavar="FILE", help=t("cli.attach.credentials"))


def main(options: argparse.Namespace) -> int:
    addresses, login = name_server_list(options.address), find_credentials(options.credentials)
    return run_until_signalled(_attach(addresses, login, writes=options.allow_writes))


async def _attach(addresses: list[str], login: Credentials | None, *, writes: bool) -> int:
    from playground.ui.launch import prepare, run_app

    async with attached(addresses, login, writes=writes) as session:
        if not sys.stdin.isatty() or not sys.stdout.isatty():
            raise Problem(t("errors.no_terminal"))
        app = await prepare(session, greeting=t("results.attached_to_write" if writes else "results.attached_to_read"))
        if any(node.error and "AclException" in node.error.message for node in session.survey.brokers.values()):
            app.greetings.append((t("results.needs_credentials"), "error"))
        app.call_later(lambda: app.run_worker(app.guarded(session.keep_up())))
        return await run_app(app)

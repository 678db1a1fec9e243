"""mqplay attach HOST:PORT"""

import argparse
import sys
from pathlib import Path

from engine.protocol.codes import Version
from engine.protocol.signing import Credentials
from playground.cli.logins import find_credentials, name_server_list
from playground.cli.options import add_version_option
from playground.cli.running import run_until_signalled
from playground.cli.sessions import attached
from playground.session.attached import AttachedBackend
from playground.text.problems import Problem
from playground.text.words import t


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("address", metavar="HOST:PORT", help=t("cli.attach.address"))
    parser.add_argument("--allow-writes", action="store_true", help=t("cli.attach.allow_writes"))
    parser.add_argument("--credentials", type=Path, metavar="FILE", help=t("cli.attach.credentials"))
    add_version_option(parser, is_real=True)


def main(options: argparse.Namespace) -> int:
    addresses, login = name_server_list(options.address), find_credentials(options.credentials)
    return run_until_signalled(_attach(addresses, login, options.rocketmq, writes=options.allow_writes))


async def _attach(addresses: list[str], login: Credentials | None, version: Version | None, *, writes: bool) -> int:
    from playground.ui.launch import prepare, run_app

    async with attached(addresses, login, writes=writes, version=version) as session:
        if not sys.stdin.isatty() or not sys.stdout.isatty():
            raise Problem(t("errors.no_terminal"))
        app = await prepare(session, greeting=t("results.attached_to_write" if writes else "results.attached_to_read"))
        if isinstance(session.backend, AttachedBackend) and session.backend.is_locked_out:
            app.greetings.append((t("results.needs_credentials"), "error"))
        return await run_app(app)

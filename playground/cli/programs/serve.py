"""mqplay serve"""

import argparse
import asyncio
import ipaddress
import os
import signal
import socket
import sys
from contextlib import suppress

from engine.gateway import grpc
from engine.home.folder import PLAN
from engine.protocol.codes import Version
from engine.runtime.node import LOOPBACK
from engine.runtime.tcp import wall_time
from playground.cli.options import add_version_option
from playground.cli.reporting import FeedPrinter, Reporter
from playground.cli.running import run_until_signalled
from playground.cli.sessions import opened, print_notices
from playground.cli.standard_input import run_input
from playground.language.parser import parse_words
from playground.session import garbage
from playground.session.homes import default_home
from playground.session.housekeeping import background_jobs
from playground.session.ports import listening
from playground.text.problems import Problem
from playground.text.words import t


def configure(parser: argparse.ArgumentParser) -> None:
    add_version_option(parser)
    parser.add_argument("--port", type=int, metavar="N", help=t("cli.serve.port"))
    parser.add_argument("--host", default=LOOPBACK, metavar="IP", help=t("cli.serve.host"))
    parser.add_argument("--feed", action="store_true", help=t("cli.serve.feed"))
    parser.add_argument("--until-eof", action="store_true", help=t("cli.serve.until_eof"))
    parser.add_argument("--json", action="store_true", help=t("cli.run.json"))


def main(options: argparse.Namespace) -> int:
    if not 0 <= (options.port or 0) <= 65535:
        raise Problem(t("errors.not_integer", word=options.port, low=0, high=65535))
    options.host = _local_address(options.host)
    # Started with a standard stream closed, the first socket would take its number.
    while (spare := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(spare)
    with suppress(AttributeError):  # started with &, reading the terminal would stop the whole process
        signal.signal(signal.SIGTTIN, signal.SIG_IGN)
    with suppress(KeyboardInterrupt):  # the usual way to end a server
        run_until_signalled(_serve(options), fast=True)
    return 0


def _local_address(host: str) -> str:
    try:
        address = ipaddress.ip_address(LOOPBACK if host == "localhost" else host)
        with socket.socket(socket.AF_INET6 if address.version == 6 else socket.AF_INET) as probe:
            probe.bind((str(address), 0))
    except (ValueError, OSError):
        raise Problem(t("errors.not_this_machine", word=host)) from None
    return str(address)


async def _serve(options: argparse.Namespace) -> None:
    path = options.home or default_home()
    is_new = not (path / PLAN).exists()
    async with opened(path, wall_clock=True, not_before=wall_time(), rocketmq=options.rocketmq) as session:
        cluster, session.runner.paused = session.cluster, False  # clients need a clock, however the home was left
        print_notices(session)
        reporter = FeedPrinter(session, as_json=options.json) if options.feed else Reporter(session)
        if is_new and not cluster.hosts:
            await session.execute(parse_words("broker", "add", "broker-a"), examine=False)
            if cluster.plan.rocketmq is Version.V5_3:
                await session.execute(parse_words("proxy", "add", "proxy"), examine=False)
            session.monitor.start_from(session.snapshot())
        failures = [*(host.failure for host in cluster.hosts.values()), *cluster.proxies.failures.values()]
        for failure in filter(None, [*failures, cluster.controllers.failure]):
            reporter.report(failure)
        if cluster.proxies.plans and not grpc.is_installed():
            print(f"mqplay: {t('proxy.needs_extra')}", file=sys.stderr, flush=True)
        async with listening(session, options.host, options.port, insist=True) as ports:
            cluster.events.listeners.append(reporter.report)
            session.listeners.append(reporter)
            if not (address := ports.gateway.name_server_address()):
                raise Problem(t("errors.no_name_server_to_serve", path=str(path)))
            garbage.settle()
            endpoint = ports.gateway.grpc_address()
            print(f"ready {address.partition(';')[0]}" + (f" grpc {endpoint}" if endpoint else ""), flush=True)

            async def take_commands() -> None:
                with suppress(BrokenPipeError):  # whoever read the answers has gone; the clients have not
                    await run_input(session, json_lines=options.json)
                if options.until_eof:
                    raise asyncio.CancelledError

            async def reload() -> None:
                await session.reload()
                print_notices(session)

            jobs = [*background_jobs(session, reload=reload), take_commands, *[reporter.keep_examining] * options.feed]
            tasks = [asyncio.ensure_future(job()) for job in jobs]
            try:
                await asyncio.gather(*tasks)
            finally:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

"""mqplay import PATH... --home DIR | --namesrv HOST:PORT --home DIR"""

import argparse
import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from engine.inspect.files.capture import node_name
from engine.inspect.files.search import FoundFiles
from engine.protocol.errors import Malformed
from engine.snapshot import queues
from engine.snapshot.lag import group_lag
from engine.snapshot.views import BrokerView
from playground.cli import deployments
from playground.cli.running import run_until_signalled
from playground.doctor.conf_lines import file_problem_text
from playground.doctor.report import MARKS, Reported, folded, tally
from playground.doctor.rules import examine
from playground.importing.home import Deployment, build_home
from playground.importing.stores import Progress
from playground.language.parser import join
from playground.text.problems import Problem
from playground.text.words import listed, plain, t

MOST_SHOWN = 5
LAG_RULES = ("group_stuck", "group_slow", "group_offline", "group_failing")


def configure(parser: argparse.ArgumentParser) -> None:
    deployments.add_options(parser, t("cli.import.namesrv"))


def main(options: argparse.Namespace) -> int:
    if bool(options.paths) == bool(options.namesrv):
        raise Problem(t("importing.paths_or_namesrv"))
    if options.home is None:
        raise Problem(t("importing.needs_home"))
    deployment, lines = _of_cluster(options) if options.namesrv else _of_files(options)
    if not deployment.snapshot.brokers:
        raise Problem("\n".join([*lines, t("importing.no_broker")]))
    try:
        with _progress_bar() as progress:
            changes = run_until_signalled(_build(options.home, deployment, progress))
    except Malformed as error:
        raise Problem(str(error)) from None
    for name, notes in changes.items():
        lines += ["", f"conf/{name}.conf" if name else t("importing.whole"), *(f"  {n}" for n in notes)] * bool(notes)
    opening = shlex.join(["mqplay", "--home", str(options.home)])
    lines += ["", t("importing.done", tally=tally(deployment.findings))]
    reported = [Reported(finding, []) for finding in deployment.findings if finding.severity != "info"]
    serious = [first.finding for first, *_ in folded(reported)]
    lines += [f"  {MARKS[finding.severity]} {finding.explanation.title}" for finding in serious[:MOST_SHOWN]]
    lines += [t("importing.open"), f"  {opening}"]
    if trial := _trial(deployment):
        lines += [t("importing.try"), *(f"  {command}" for command in trial)]
    print("\n".join(map(plain, lines)))
    return 0


async def _build(home: Path, deployment: Deployment, progress: Progress) -> dict[str, list[str]]:
    # asyncio would hold a Ctrl-C back until the next await, and copying a large store has none.
    with suppress(ValueError):  # not the main thread
        signal.signal(signal.SIGINT, signal.default_int_handler)
    return await build_home(home, deployment, progress)


def _of_files(options: argparse.Namespace) -> tuple[Deployment, list[str]]:
    found = deployments.find(options.paths)
    left_out = []
    if len(found.projects) > 1:
        files = [project.containers[0].project for project in found.projects]
        raise Problem(t("importing.compose.several", count=len(files), files=listed(files)))
    if found.projects:
        left_out = [t("importing.compose.left_out", path=str(conf.path)) for conf in found.confs]
        found = replace(found.projects[0], unreadable=found.unreadable)
    elif not found.confs and len(found.samples) == 1:
        found = FoundFiles(found.samples.popitem()[1], found.stores, found.acls, found.proxies)
    read = deployments.inspect_now(found, options.rocketmq, one_host=options.one_host)
    # Without a conf or a table, the copy would be another broker. Other broken files do not stop it.
    others = {str(file.path) for file in (*found.acls, *(proxy.file for proxy in found.proxies)) if file}
    if broken := [item for item in read.snapshot.unreadable if item.file not in others]:
        reasons = [f"{file}: {file_problem_text(problem)}" for file, problem in broken]
        raise Problem(t("importing.unreadable", reasons=listed(reasons)))
    lines = [*deployments.what_was_read(found, read), *left_out]
    return Deployment(read.snapshot, examine(read.snapshot), read.stores, found.acls), lines


def _of_cluster(options: argparse.Namespace) -> tuple[Deployment, list[str]]:
    snapshot, lines = deployments.look_at_cluster(
        options.namesrv, options.credentials, options.interval, options.rocketmq
    )
    findings = examine(snapshot)
    brokers: dict[str, BrokerView] = {}
    for broker in snapshot.brokers:
        if "conf" in broker.unknown:
            lines.append(t("importing.left_out", node=broker.name))
        else:
            name = node_name(broker.name, list(brokers))  # it becomes a file's name
            brokers[name] = replace(broker, name=name)
    return Deployment(replace(snapshot, brokers=tuple(brokers.values())), findings), lines


def _trial(deployment: Deployment) -> list[str]:
    """Commands that make traffic for the topic and group that the worst finding is about."""
    snapshot = deployment.snapshot
    topics = [topic for topic in queues.user_topics(snapshot) if not topic.startswith("%")]
    names = [name for finding in deployment.findings if finding.severity != "info" for name in finding.about]
    if any("template" in finding.rule for finding in deployment.findings[:1]):
        return [join("send", "NewTopic"), "why"]
    worst = next(iter(deployment.findings), None)
    for behind in group_lag(snapshot, worst.about[0]).own_topics if worst and worst.rule in LAG_RULES else ():
        if behind.pace and behind.pace.arriving:
            rate = f"{float(f'{behind.pace.arriving:.2g}'):g}"
            return [join("producer", "add", "p1", "-t", behind.topic, "--rate", rate), "advance 1m", "show groups"]
    pairs = [(topic, group) for topic in topics[:500] for group in queues.groups_of(snapshot, topic) or ["trial"]]
    topic, group = next((pair for name in names for pair in pairs if name in pair), pairs[0] if pairs else ("", ""))
    reading = [] if queues.members_of(snapshot, group) else [join("consumer", "add", "c1", "-g", group, "-t", topic)]
    return [*reading, join("send", topic, "-n", 16)] if topic else []


@contextmanager
def _progress_bar() -> Iterator[Progress]:
    if not sys.stderr.isatty():
        yield lambda stage, done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True) as bar:
        current = ""

        def progress(stage: str, done: int, total: int | None) -> None:
            nonlocal current
            if stage != current:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(t(f"importing.stage.{stage}"), total=total)
                current = stage
            bar.update(bar.task_ids[0], completed=done)

        yield progress

"""mqplay doctor PATH... | --namesrv HOST:PORT"""

import argparse
import sys

from engine.inspect.files.containers import spare_conf
from engine.inspect.files.search import FoundFiles
from engine.snapshot.views import HostView, Snapshot
from playground.cli import deployments
from playground.doctor.report import Reported, folded_tally, paragraphs, report_on, report_on_unread
from playground.doctor.this_host import look_at_host
from playground.text.formats import size
from playground.text.printing import print_json
from playground.text.problems import Problem
from playground.text.words import plain, t

_STYLES = {
    "error": "bold red",
    "warning": "bold yellow",
    "info": "bold",
    "label": "dim",
    "step": "cyan",
    "risk": "yellow",
}


def configure(parser: argparse.ArgumentParser) -> None:
    deployments.add_options(parser, t("cli.doctor.namesrv"))
    parser.add_argument("--host-checks", action="store_true", help=t("cli.doctor.host_checks"))
    parser.add_argument("--json", action="store_true", help=t("cli.doctor.json"))


def main(options: argparse.Namespace) -> int:
    paths = options.paths or ([options.home] if options.home else [])
    if not (paths or options.namesrv or options.host_checks):
        raise Problem(t("doctor.nothing_named"))
    found = deployments.find(paths, may_be_empty=options.host_checks or not paths)
    read = deployments.inspect_now(found, options.rocketmq, one_host=options.one_host)
    notes, reported = list(deployments.what_was_read(found, read)), report_on(read.snapshot)
    for project in reversed(found.projects):
        of_project = deployments.inspect_now(project, options.rocketmq)
        notes[:0], reported[:0] = deployments.what_was_read(project, of_project), report_on(of_project.snapshot)
    if len(found.projects) > 1:
        notes.append(t("doctor.projects", count=len(found.projects)))
    for conf, container in found.spare:
        alone = spare_conf(deployments.inspect_now(FoundFiles([conf])).snapshot, container)
        reported += report_on_unread(alone)
    for confs in found.samples.values():
        sample = deployments.inspect_now(FoundFiles(confs), options.rocketmq, one_host=options.one_host).snapshot
        reported += [item for item in report_on(sample) if item.finding.severity != "info"]
    if options.namesrv:
        snapshot, seen = deployments.look_at_cluster(
            options.namesrv, options.credentials, options.interval, options.rocketmq
        )
        notes += seen
        reported += report_on(snapshot)
    if options.host_checks:
        host = look_at_host(found.scripts)
        notes.append(_host_note(host))
        reported += report_on(Snapshot(0, source="files", host=host))
    reported.sort(key=lambda item: ("error", "warning", "info").index(item.finding.severity))
    if options.json:
        print_json({"findings": [item.data() for item in reported]})
    else:
        _print(notes, reported)
    return int(any(item.finding.severity != "info" for item in reported))


def _host_note(host: HostView) -> str:
    return t(
        "doctor.read_host",
        memory=size(host.memory) if host.memory else "?",
        files=host.open_files or "-",
        java=host.java or "?",
        script=host.script or t("doctor.no_script"),
    )


def _print(notes: list[str], reported: list[Reported]) -> None:
    lines = [("label", plain(note)) for note in notes]
    for paragraph in paragraphs(reported):
        lines += [("", ""), *paragraph]
    lines += [("", ""), ("info", folded_tally(reported))]
    if not sys.stdout.isatty():
        return print("\n".join(text for _, text in lines))
    from rich.console import Console
    from rich.text import Text

    from playground.text.wrapping import wrap  # it breaks Chinese where Rich would not

    console = Console(soft_wrap=True)
    for role, text in lines:
        lead = text[: len(text) - len(text.lstrip(" ↳✖⚠·"))]
        rows = wrap(text[len(lead) :], console.width - len(lead))
        is_command = role == "step" and not text.lstrip().startswith("#")  # left whole, to be copied
        shown = text if is_command else lead + f"\n{' ' * len(lead)}".join(rows)
        console.print(Text(shown, _STYLES.get(role, "")))

"""Whole runs of `mqplay run`: a busy hour, long scripts, and a large home. Start-up counts in each."""

import json
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks.checkouts import CHECKOUTS, cost_of, in_turn
from tests.benchmarks.figures import Figure, with_baseline

FEW, MANY = 50, 500
LINES = {
    "`topic create` lines": "topic create T{0} -b broker-a",
    "`updateSubGroup` lines": "mqadmin updateSubGroup -b broker-a -g G{0}",
    "`consumer add` lines, each a new group": "consumer add c{0} -g G{0} -t T",
}
BROKERS, TOPICS = 20, 10_000


def cost_of_script(checkout, lines, *options):
    with tempfile.NamedTemporaryFile("w", suffix=".mqp") as script:
        print(*lines, sep="\n", file=script, flush=True)
        return cost_of(checkout, "run", script.name, *options)


def cpu_of_script(lines, checkout):
    return cost_of_script(checkout, lines).cpu_seconds


def cost_of_large_home(checkout):
    """Every broker has every topic."""
    entry = {"order": False, "perm": 6, "readQueueNums": 8, "topicFilterType": "SINGLE_TAG", "topicSysFlag": 0}
    table = {f"T{number}": entry | {"topicName": f"T{number}", "writeQueueNums": 8} for number in range(TOPICS)}
    topics = json.dumps({"topicConfigTable": table}, indent="\t", separators=(",", ":"))
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder)
        (home / "conf").mkdir()
        for number in range(BROKERS):
            (home / f"conf/b{number}.conf").write_text(f"brokerName=b{number}\nlistenPort={10911 + 10 * number}\n")
            (home / f"store/b{number}/config").mkdir(parents=True)
            (home / f"store/b{number}/config/topics.json").write_text(topics)
        return cost_of_script(checkout, ["send T1"], "--home", home)


def busy_hour():
    work = "`load starter; advance 1h`"
    ours, *baseline = in_turn(partial(cpu_of_script, ["load starter", "advance 1h"]))
    if not baseline:
        return Figure(work, f"{ours:.2f} s of CPU")
    text = f"{ours:.2f} against {baseline[0]:.2f} s of CPU: {ours / baseline[0]:.2f}"
    return Figure(work, text, "≤ 0.5 of the baseline", ours <= baseline[0] / 2)


def long_script(work, line):
    lines = ["broker add broker-a", "topic create T -b broker-a", *map(line.format, range(MANY))]
    few = in_turn(partial(cpu_of_script, lines[: 2 + FEW]))
    many = in_turn(partial(cpu_of_script, lines), rounds=1)
    text = with_baseline(
        lambda cpu: f"{cpu[0]:.2f} against {cpu[1]:.2f} s of CPU: {cpu[0] / cpu[1]:.1f}×",
        list(zip(many, few, strict=True)),
    )
    return Figure(f"{MANY} against {FEW} {work}", text, "≤ 10×", many[0] <= 10 * few[0])


def measure():
    yield busy_hour()
    for work, line in LINES.items():
        yield long_script(work, line)
    group = ["broker add broker-a", "topic create T -b broker-a", *(f"consumer add c{n} -g G -t T" for n in range(150))]
    seconds = in_turn(partial(cpu_of_script, group))
    yield Figure("150 `consumer add` lines, all in one group", with_baseline("{:.2f} s of CPU".format, seconds))
    costs = list(map(cost_of_large_home, CHECKOUTS))
    yield Figure(
        f"Open, send and close a home with {TOPICS:,} topics on each of {BROKERS} brokers",
        with_baseline("{0.seconds:.1f} s ({0.cpu_seconds:.1f} of CPU), {0.peak_mib:.0f} MiB".format, costs),
        "≤ 5 s, ≤ 250 MiB",
        costs[0].seconds <= 5 and costs[0].peak_mib <= 250,
    )

"""The app on a pseudo-terminal: its first frame, what it costs at rest, and how it keeps up under load."""

import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from tests.benchmarks.checkouts import CHECKOUTS, environment
from tests.benchmarks.figures import Figure, cpu_seconds, peak_mib, with_baseline
from tests.terminal import Terminal

SIZE = (140, 40)
BARE = """
from textual.app import App
from textual.widgets import Static
class Bare(App):
    BINDINGS = [("q", "quit")]
    def compose(self):
        yield Static("group billing")
Bare().run()
"""
# The real program, which also writes a line to a file at each paint.
COUNTING = """
import sys, time
from playground.cli import main
from playground.ui.app import Mqplay
log = open(sys.argv.pop(1), "w", buffering=1)
Mqplay.post_display_hook = lambda self: print(time.monotonic(), self.session.cluster.clock.now, file=log)
main()
"""
LOAD = "\n".join(
    [
        "cluster add --masters 8",
        "topic create Busy -c DefaultCluster -r 128 -w 128",
        *(f"consumer add c{n:02} -g big -t Busy" for n in range(64)),
        "producer add p1 -t Busy --rate 2000",
    ]
)


def mqplay(checkout, folder, *arguments, program=("-m", "playground")):
    """On a new home. -P keeps the current folder from hiding the checkout."""
    options = "--lang", "en", "--home", tempfile.mkdtemp(dir=folder)
    return Terminal([sys.executable, "-P", *map(str, program), *options, *arguments], SIZE, environment(checkout))


def watch(terminal, seconds):
    ends = time.monotonic() + seconds
    while (left := ends - time.monotonic()) > 0:
        terminal.read(left)
        terminal.output = b""


def first_frame(start):
    began = time.monotonic()
    with start() as terminal:
        terminal.wait_for("group billing")
        took = time.monotonic() - began
        terminal.quit()
    return took


def share_of_a_core(terminal, seconds=15):
    watch(terminal, 6)  # rates and animations run out
    before = cpu_seconds(terminal.process.pid)
    watch(terminal, seconds)
    return (cpu_seconds(terminal.process.pid) - before) / seconds * 100


def run_command(terminal, line):
    terminal.press(":")
    watch(terminal, 0.2)
    terminal.press(f"{line}\r")
    watch(terminal, 0.5)


def first_frames(folder):
    starts = [partial(Terminal, [sys.executable, "-c", BARE], SIZE), *(partial(mqplay, c, folder) for c in CHECKOUTS)]
    rounds = [[first_frame(start) for start in starts] for _ in range(7)]
    bare, *ours = map(statistics.median, zip(*rounds, strict=True))
    text = with_baseline(lambda took: f"{took:.2f} s, {took / bare:.1f}×", ours) + f"; bare Textual {bare:.2f} s"
    yield Figure("First frame, new starter", text, "≤ 2.0×", ours[0] <= 2 * bare)


def starter_costs(checkout, folder):
    with mqplay(checkout, folder) as terminal:
        terminal.wait_for("group billing")
        moving = share_of_a_core(terminal)
        memory = peak_mib(terminal.process.pid)
        terminal.press(" ")
        paused = share_of_a_core(terminal)
        terminal.press(" ")
        terminal.wait_for("▶ 1×")  # with no wait, the first release stays paused
        for producer in ("p1", "pay"):
            run_command(terminal, f"producer stop {producer}")
        idle = share_of_a_core(terminal)
        terminal.quit()
    return memory, moving, paused, idle


def starter(folder):
    memory, moving, paused, idle = zip(*(starter_costs(checkout, folder) for checkout in CHECKOUTS), strict=True)
    share = partial(with_baseline, "{:.1f}% of a core".format)
    yield Figure("Starter, peak memory", with_baseline("{:.0f} MiB".format, memory), "< 80 MiB", memory[0] < 80)
    yield Figure("Starter, moving", share(moving), "≤ 8%", moving[0] <= 8)
    yield Figure("Starter, paused", share(paused), "< 2%", paused[0] < 2)
    yield Figure("Starter, clock running and no traffic", share(idle), "< 2%", idle[0] < 2)


def key_to_paint(terminal):
    began = time.monotonic()
    terminal.press("y")
    while b"SELF_TEST_TOPIC" not in terminal.output and time.monotonic() < began + 2:
        terminal.read(0.1)  # on a busy machine, off and on again may fall in one frame; that counts as 2 s
    took = time.monotonic() - began
    watch(terminal, 0.07)
    terminal.press("y")
    watch(terminal, 0.13)
    return took


def keeping_up(checkout, folder):
    """Frames a second with the speed of the clock, and milliseconds from key to paint: the p95 with the median."""
    (script := folder / "load.mqp").write_text(LOAD)
    paints = folder / "paints"
    with mqplay(checkout, folder, "open", str(script), program=("-c", COUNTING, paints)) as terminal:
        terminal.wait_for("group big")
        watch(terminal, 8)  # the first message to each queue makes its file
        latencies, windows = [], []
        for turn in range(10):
            name, (verb, outcome) = f"c{turn // 2:02}", (("stop", "stopped"), ("start", "running"))[turn % 2]
            terminal.press(f":consumer {verb} {name}\r")
            terminal.wait_for(f"{name} is {outcome}")
            if turn < 4:
                began = time.monotonic()
                watch(terminal, 2)
                windows.append((began, time.monotonic()))
            else:
                latencies += [key_to_paint(terminal) for _ in range(8)]
        terminal.quit()
    frames = [tuple(map(float, line.split())) for line in paints.read_text().splitlines()]
    inside = [[frame for frame in frames if began <= frame[0] < ended] for began, ended in windows]
    rate = sum(map(len, inside)) / sum(ended - began for began, ended in windows)
    speed = sum(its[-1][1] - its[0][1] for its in inside) / 1000 / sum(its[-1][0] - its[0][0] for its in inside)
    return (rate, speed), (statistics.quantiles(latencies, n=20)[-1] * 1000, statistics.median(latencies) * 1000)


def under_load(folder):
    frames, keys = zip(*(keeping_up(checkout, folder) for checkout in CHECKOUTS), strict=True)
    work = "8 brokers, 1,024 queues, 64 consumers, 2,000 messages/s, rebalancing"
    text = with_baseline("{0[0]:.1f}/s, with the clock at {0[1]:.2f}×".format, frames)
    yield Figure(f"{work}: frames", text, "≥ 30/s", frames[0][0] >= 30)
    text = with_baseline("{0[0]:.0f} ms, median {0[1]:.0f}".format, keys)
    yield Figure(f"{work}: key to paint, p95", text, "< 50 ms", keys[0][0] < 50)


def measure():
    with tempfile.TemporaryDirectory() as folder:
        yield from first_frames(Path(folder))
        yield from starter(Path(folder))
        yield from under_load(Path(folder))

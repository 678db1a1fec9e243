"""A playground that a test drives in the command language, without asyncio in the way."""

import asyncio
import shutil
from pathlib import Path

from playground.cli.sessions import LISTENERS
from playground.language.parser import parse
from playground.language.script import parse_script
from playground.session.session import Session

DATA = Path(__file__).parent / "data"
RECORDED_CONF = """brokerName=broker-a
mappedFileSizeCommitLog=16384
mappedFileSizeConsumeQueue=400
messageDelayLevel=1s 1s 2s 3s 4s 1m
"""


class Play:
    def __init__(self, home, seed=0):
        self.home = home
        self.seed = seed
        self.runner = asyncio.Runner()
        self.open()

    def open(self):
        self.session = self.wait(Session.open(self.home, LISTENERS, seed=self.seed, autosave=False))

    @property
    def cluster(self):
        return self.session.cluster

    def wait(self, coroutine):
        return self.runner.run(coroutine)

    def quit(self):
        if self.session is not None:
            session, self.session = self.session, None
            self.wait(session.close())

    def reopen(self):
        self.quit()
        self.open()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.quit()
        self.runner.close()

    def __call__(self, script):
        """Runs commands that must all succeed, and returns the last one's result."""
        for step in parse_script(script):
            outcome = self.wait(self.session.execute(step.call))
            assert outcome.error is None, f"{step.call.text}: {outcome.error}"
        self.text = outcome.result.text
        return outcome.result.data

    def attempt(self, line):
        """Runs a command that may be refused, and returns its outcome."""
        return self.wait(self.session.execute(parse(line)))

    def refused(self, line):
        outcome = self.attempt(line)
        assert outcome.error is not None, f"{line} succeeded"
        return outcome.error

    def reload(self):
        self.wait(self.session.reload())

    def events(self, kind):
        return [entry.event for entry in self.cluster.events.decisions() if isinstance(entry.event, kind)]

    def route(self, topic):
        """As {"broker-a": "r4 w4 p6"}."""
        return {name: "r{read} w{write} p{perm}".format(**its) for name, its in self(f"show route {topic}").items()}

    def codes(self, send):
        return [error["code"] for error in self(send)["errors"]]

    def queues(self, consumer):
        return [int(label.rpartition(":")[2]) for label in self(f"show consumer {consumer}")["queues"]]

    def received(self, *consumers):
        counts = [self(f"show consumer {name}")["received"] for name in consumers]
        return counts if len(counts) > 1 else counts[0]

    def bodies(self, node):
        return [record.body.decode() for record in self.cluster.hosts[node].store.log.records(0)]

    def causes(self, why="why"):
        return " ".join(cause["text"] for cause in self(why)["causes"])

    def rules(self):
        return [finding["rule"] for finding in self("show findings")]

    def conf(self, broker="broker-a"):
        return self.home / "conf" / f"{broker}.conf"

    def store(self, broker="broker-a"):
        return self.home / "store" / broker

    def adopt_recorded_store(self):
        shutil.copytree(DATA / "store", self.store())
        self.conf().write_text(RECORDED_CONF)
        self.reload()

"""`mqplay serve` as an object."""

import base64
import json
import os
import shlex
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import Any, Literal, Self, TypeVar

T = TypeVar("T")
Span = str | float | timedelta  # "2h30m", or seconds
POLL_SECONDS, CLOSING_SECONDS = 0.05, 30
MOST_MESSAGES, SURPRISES_SHOWN = 1_000_000, 5


class Refused(Exception):
    """A command failed. `code` is RocketMQ's, or -1 for a mistake in the command."""

    def __init__(self, command: str, code: int, message: str) -> None:
        super().__init__(command, code, message)
        self.command, self.code, self.message = command, code, message

    def __str__(self) -> str:
        return f"{self.command}: {self.message}" + (f" (code {self.code})" if self.code != -1 else "")


class NotCaughtUp(TimeoutError):
    """The text says how far the group is behind, and why."""


class ServerGone(RuntimeError):
    """The cluster did not start, or has ended."""


@dataclass(frozen=True)
class Message:
    id: str
    topic: str
    broker: str
    queue: int
    offset: int
    stored: int  # in milliseconds since 1970, on the cluster's clock
    tag: str
    keys: list[str]
    reconsume_times: int
    body: bytes
    properties: dict[str, str]


class RocketMQ:
    """A name server and one broker, `broker-a`, on free ports of 127.0.0.1. With 5.3 there is a proxy too.

    `home` is a folder to use and keep. Without it, one is made and then removed.
    """

    namesrv: str  # for a remoting client's namesrvAddr
    grpc: str | None  # the proxy's endpoint

    def __init__(
        self, version: Literal["4.9", "5.3"] | None = None, home: str | os.PathLike[str] | None = None
    ) -> None:
        self._lock = threading.Lock()
        self._lines = 0
        with ExitStack() as stack:
            self.home = Path(home or stack.enter_context(tempfile.TemporaryDirectory(prefix="mqplay-")))
            self._errors = stack.enter_context(tempfile.TemporaryFile())
            command = [sys.executable, "-P", str(Path(__file__).with_name("__main__.py")), "serve"]
            command += ["--home", str(self.home), "--port", "0", "--json", "--until-eof"]
            self._server = subprocess.Popen(
                [*command, *["--rocketmq", str(version)] * bool(version)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._errors,
                encoding="utf-8",
                env=os.environ | {"PYTHONIOENCODING": "utf-8"},
            )
            stack.callback(self._stop)
            words = self._answer().split()
            addresses = dict(zip(words[::2], words[1::2], strict=True))
            self.namesrv, self.grpc = addresses["ready"], addresses.get("grpc")
            self._resources = stack.pop_all()
        self.aio = AsyncRocketMQ(self)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._resources.close()

    def _stop(self) -> None:
        try:
            self._server.communicate(timeout=CLOSING_SECONDS)
        except (subprocess.TimeoutExpired, OSError):
            self._server.kill()
            self._server.wait()

    def _answer(self) -> str:
        assert self._server.stdout is not None
        if line := self._server.stdout.readline():
            return line
        status = self._server.wait()
        self._errors.seek(0)
        raise ServerGone(f"mqplay ended with status {status}: {self._errors.read().decode(errors='replace')[-2000:]}")

    def do(self, line: str) -> Any:
        """Runs a command, or several on a line each. Returns the last one's result, or raises `Refused`."""
        result = None
        # The server drops a byte-order mark too, and does not answer a line that is blank without it.
        for command in filter(None, (text.strip().lstrip("\ufeff").strip() for text in line.split("\n"))):
            if not command.startswith("#"):
                answer = self._ask(command)
                if error := answer.get("error"):
                    raise Refused(answer["command"] or command[:200], error["code"], error["message"])
                result = answer.get("result")
        return result

    def _ask(self, command: str) -> dict[str, Any]:
        with self._lock:
            if self._server.stdin is None or self._server.stdin.closed:
                raise ServerGone("this cluster has been closed")
            with suppress(OSError):  # then there is no answer either, and that tells why
                print(command, file=self._server.stdin, flush=True)
            self._lines += 1
            while (answer := json.loads(self._answer()))["line"] < self._lines:
                pass  # to a command whose caller was interrupted
            return dict(answer)

    def messages(self, topic: str, *, key: str | None = None, tag: str | None = None) -> list[Message]:
        """What the topic stores, oldest first. A delayed or half message is there once it has been delivered."""
        filters = [
            word for flag, value in (("-t", topic), ("-k", key), ("--tag", tag)) if value for word in (flag, value)
        ]
        found = self.do(shlex.join(["message", "find", *filters, "--whole", "-n", str(MOST_MESSAGES)]))["messages"]
        return [
            Message(
                **{name: one[name] for name in ("id", "topic", "broker", "queue", "offset", "stored", "tag", "keys")},
                reconsume_times=one["reconsumeTimes"],
                body=base64.b64decode(one["bodyBase64"]),
                properties=one["properties"],
            )
            for one in sorted(found, key=lambda one: (one["stored"], one["broker"], one["position"]))
        ]

    def advance(self, span: Span) -> None:
        """Skips time. Delays, retries and transaction checks happen on the way, and wait for your clients."""
        seconds = span.total_seconds() if isinstance(span, timedelta) else span
        self.do(f"advance {seconds if isinstance(seconds, str) else f'{round(seconds * 1000)}ms'}")

    def wait_until_caught_up(self, group: str, timeout: float = 30) -> None:
        """Until the group has subscribed, has no lag, and has answered what it popped. `advance` brings retries."""
        deadline = time.monotonic() + timeout
        while behind := self._behind(group):
            if time.monotonic() > deadline:
                raise NotCaughtUp("\n".join([f"after {timeout:g} s, {group} {behind}", *self._why(group)]))
            time.sleep(POLL_SECONDS)

    def _behind(self, group: str) -> str:
        state = self.do(shlex.join(["show", "group", group]))
        if not state["topics"]:
            return "has not subscribed to an existing topic"
        if state["lag"]:
            return f"is {state['lag']} behind"
        held = self.do("show groups").get(group, {}).get("unanswered")  # with POP, the lag leaves these out
        return f"has not acknowledged {held} of the messages that it received" if held else ""

    def _why(self, about: object) -> list[str]:
        try:
            why = self.do(shlex.join(["why", str(about)]))
        except Refused:
            return []
        if "title" not in why:  # nothing has that name, and it was explained as a term
            return []
        fixes = [f"  fix: {'; '.join(fix['commands'])}" for fix in why["fixes"][:1]]
        return [why["title"], *(f"  - {cause['text']}" for cause in why["causes"]), *fixes]

    def report(self) -> str:
        """The findings and the last surprises, each with its causes. It is what a failed test prints."""
        findings = [f"{found['severity']}: {found['message']}" for found in self.do("show findings")]
        events = self.do(f"show events --surprises -n {SURPRISES_SHOWN}")
        surprises = [line for event in events for line in self._why(event["number"])]
        return "\n".join(["Findings:", *(findings or ["none"]), "", "Last surprises:", *(surprises or ["none"])])


class AsyncRocketMQ:
    """The same methods to await, for a test whose clients share its event loop."""

    def __init__(self, cluster: RocketMQ) -> None:
        self._cluster = cluster

    @staticmethod
    async def _in_thread(work: Callable[[], T]) -> T:
        import asyncio  # slow to import, and a test that gets here has it already

        return await asyncio.to_thread(work)

    async def do(self, line: str) -> Any:
        return await self._in_thread(lambda: self._cluster.do(line))

    async def messages(self, topic: str, *, key: str | None = None, tag: str | None = None) -> list[Message]:
        return await self._in_thread(lambda: self._cluster.messages(topic, key=key, tag=tag))

    async def advance(self, span: Span) -> None:
        await self._in_thread(lambda: self._cluster.advance(span))

    async def wait_until_caught_up(self, group: str, timeout: float = 30) -> None:
        await self._in_thread(lambda: self._cluster.wait_until_caught_up(group, timeout))

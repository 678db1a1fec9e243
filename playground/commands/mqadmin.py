"""What the mqadmin subcommands share. Their flags, columns and wording are RocketMQ's, in any language."""

from collections.abc import Callable, Mapping
from typing import Any

from engine.client.admin import Admin
from engine.runtime.tasks import Steps
from playground.language import kinds
from playground.language.catalogue import REQUIRED, Kind, Needs, Param, Result, command, opt
from playground.session.session import Session
from playground.text.formats import date
from playground.text.problems import Problem
from playground.text.words import t

Subcommand = Callable[..., Steps[Result]]
Warnings = Callable[[Session, Mapping[str, Any]], list[str]]

BROKER = opt("-b --brokerAddr", kinds.BROKER, name="address")
CLUSTER = opt("-c --clusterName", kinds.CLUSTER, name="cluster")
TOPIC = opt("-t --topic", kinds.TOPIC, REQUIRED)
_NAME_SERVER = opt("-n --namesrvAddr", Kind("ADDRESS", str, kinds.NAME_SERVER.options), name="namesrv")


def _one_target(arguments: Mapping[str, Any]) -> None:
    if (arguments["address"] is None) == (arguments["cluster"] is None):
        raise Problem(t("errors.one_target"))


def _controller_address(session: Session, word: str) -> str:
    addresses = {controller.name: controller.address for controller in session.snapshot().controllers}
    if word not in addresses and ":" not in word:
        raise Problem(t("controller.needs_address", word=word))
    return addresses.get(word, word)


def subcommand(
    name: str, *params: Param, warnings: Warnings = lambda *_: [], **traits: Any
) -> Callable[[Subcommand], Subcommand]:
    """Declares a generator that runs on the admin client. `-n` is added, and `-b` and `-a` may be names.

    `warnings` are the playground's own lines. They are shown below RocketMQ's, and are not part of `output`.
    """

    def declare(steps: Subcommand) -> Subcommand:
        async def run(session: Session, namesrv: str | None, **arguments: Any) -> Result:
            admin, usual = session.backend.admin, session.backend.admin.name_servers
            if arguments.get("address") is not None:
                arguments["address"] = session.backend.address_of(arguments["address"])
            if "controller" in arguments:
                arguments["controller"] = _controller_address(session, arguments["controller"])
            if namesrv is not None and not namesrv.startswith("$"):  # `-n $NS`, pasted from a runbook
                addresses = {server.name: server.address for server in session.snapshot().name_servers}
                chosen = [addresses.get(word, word) for word in namesrv.split(";")]
                admin.name_servers = lambda: chosen
            try:
                result = await session.backend.as_admin(steps(admin, **arguments))
            finally:
                admin.name_servers = usual
            return Result(result.data, "\n".join([result.text, *warnings(session, arguments)]))

        check = _one_target if BROKER in params and CLUSTER in params else traits.pop("check", None)
        traits.update(check=check, needs=Needs.REQUESTS, in_labs=True)
        command(f"mqadmin {name}", *params, _NAME_SERVER, **traits)(run)
        return steps

    return declare


def printed(lines: list[str], **data: object) -> Result:
    output = "\n".join(lines)
    return Result({"output": output, **data}, output)


def masters(admin: Admin, address: str | None, cluster: str | None) -> Steps[list[str]]:
    return [address] if address else (yield from admin.masters_of(cluster or ""))


def columns(layout: str, *cells: object) -> str:
    """One row, laid out as Java's printf would."""
    return layout % cells


def deletion_lines(topic: str, cluster: str) -> list[str]:
    return [
        f"delete topic [{topic}] from cluster [{cluster}] success.",
        f"delete topic [{topic}] from NameServer success.",
    ]


def stamp(admin: Admin, time: int) -> str:
    return f"{date(time, admin.clock.zone)},{time % 1000:03d}"

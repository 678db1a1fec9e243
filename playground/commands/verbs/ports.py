"""Where real clients can connect."""

from playground.commands.catalogue import Result, command
from playground.commands.tables import outline
from playground.listening import gateway_of
from playground.session import Session
from playground.words import t


@command("show ports", changes=False)
async def show_ports(session: Session) -> Result:
    if (gateway := gateway_of(session)) is None:
        return Result({}, t("results.not_listening"))
    await gateway.sync()
    return Result(gateway.addresses(), outline(gateway.addresses()))

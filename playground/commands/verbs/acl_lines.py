"""Mending one word of plain_acl.yml, with every other byte left alone."""

from engine.conf.acl import parse_acl
from engine.conf.acl_lint import with_replaced
from playground.commands import kinds
from playground.commands.catalogue import Kind, Result, arg, command
from playground.session import Session
from playground.words import t


@command("acl replace", arg("line", kinds.integer(1, 10**6, "LINE")), arg("old", Kind("OLD")), arg("new", Kind("NEW")))
async def acl_replace(session: Session, line: int, old: str, new: str) -> Result:
    file = session.cluster.acl
    file.reload()
    data = with_replaced(file.data, line, old, new)
    accounts = list(parse_acl(data).accounts)
    file.write(data)
    session.cluster.reload()
    return Result({"accounts": accounts}, t("results.acl_saved"))

"""Small ACL repairs that the doctor offers: one word of plain_acl.yml, or one client's secret."""

from engine.conf.acl import parse_acl
from engine.conf.acl_lint import with_replaced
from playground.commands import kinds
from playground.commands.catalogue import Kind, Result, arg, command
from playground.commands.parser import parse
from playground.doctor.model import line as quoted
from playground.problems import unknown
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


@command(
    "acl sign", arg("client", Kind("CLIENT", str, lambda s: [*kinds.PRODUCER.options(s), *kinds.CONSUMER.options(s)]))
)
async def acl_sign(session: Session, client: str) -> Result:
    """The secret goes from the file to the client, and is on no command line."""
    cluster = session.cluster
    settings = {
        name: plan.spec.settings.access_key for roster in cluster.rosters[1:] for name, plan in roster.plans.items()
    }
    if client not in settings:
        raise unknown("doctor.no_such_client", client, settings)
    if (account := cluster.acl.content.accounts.get(settings[client])) is None:
        raise unknown("errors.no_such.account", settings[client], cluster.acl.content.accounts)
    kind = "producer" if client in cluster.producers.plans else "consumer"
    if call := parse(quoted(kind, "set", client, f"secretKey={account.secret_key}")):
        await session.perform(call)
    return Result({"accessKey": account.access_key}, t("doctor.signed", node=client, account=account.access_key))

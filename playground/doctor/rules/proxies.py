"""rmq-proxy.json, and proxies that did not start."""

from collections.abc import Iterator

from engine.conf.proxy import DEFAULTS, READ_AT_START, Mistake, as_text, key_named, taken_as
from engine.events.nodes import NodeKind, StartCause
from engine.protocol import fastjson
from engine.protocol.errors import Malformed
from engine.runtime.network import canonical
from engine.runtime.process import NodeState
from engine.snapshot.proxies import FILE, ProxyFileView, ProxyView
from engine.snapshot.views import Snapshot
from playground.doctor.conf_lines import file_problem_text
from playground.doctor.fixes import common, proxies
from playground.doctor.fixes.commands import AddBroker
from playground.doctor.model import Cause, Explanation, Finding, Fix, Severity, fix
from playground.doctor.rules import rule
from playground.text.words import listed, t


def _respelt(file: ProxyFileView, name: str, key: str) -> Fix | None:
    """The misspelt line stays: it is ignored, and the finding goes once the right key is there."""
    try:
        value = taken_as(key, fastjson.loads(file.document.data).get(name))
    except Malformed:
        return None
    return (
        None if value is None else fix("proxy.set", [proxies.SetProxyConf(key, value)], key=key, value=as_text(value))
    )


def misread_keys(file: ProxyFileView, *ignored: Mistake) -> Iterator[Finding]:
    for misread in file.misreads:
        if misread.mistake in ignored:
            continue
        mend = None
        if misread.mistake is Mistake.MISSPELT:
            if key_named(misread.hint) in file.document.values:
                continue
            mend = _respelt(file, misread.key, misread.hint)
        elif misread.mistake is Mistake.COMMAS:
            mend = fix(
                "proxy.set", [proxies.SetProxyConf(misread.key, misread.hint)], key=misread.key, value=misread.hint
            )
        text = t(f"proxy.misread.{misread.mistake}", **misread._asdict())
        cause = Cause(t(f"proxy.misread_cause.{misread.mistake}"), file.name, misread.line, misread.key)
        explanation = Explanation(f"{file.name}: {text}", (cause,), tuple(filter(None, [mend])))
        is_harmless = misread.mistake in (Mistake.LOCAL_MODE, Mistake.REPEATED)
        advice = t(f"proxy.misread_advice.{misread.mistake}", place=cause.place, **misread._asdict())
        severity: Severity = "info" if is_harmless else "warning"
        yield Finding("proxy_misread", severity, (file.name, misread.key), explanation, advice)


@rule
def proxy_file(snapshot: Snapshot) -> Iterator[Finding]:
    if (file := snapshot.proxy_file) is None:
        return
    if file.problem:
        causes = Cause.at_problem(file_problem_text(file.problem), FILE), Cause(t("proxy.unusable.cause"))
        restore = fix("proxy.restore", [proxies.RestoreProxyConf()])
        yield Finding(
            "proxy_file_unusable", "error", (FILE,), Explanation(t("proxy.unusable.title"), causes, (restore,))
        )
    yield from misread_keys(file)
    says = file.document.conf.values()
    for proxy in snapshot.proxies:
        for key in sorted(
            key for key, value in proxy.conf.values().items() if key in READ_AT_START and value != says[key]
        ):
            cause = proxies.in_file(snapshot, t("why.proxy.needs_restart", key=key), key)
            title = t("proxy.needs_restart", node=proxy.name, key=key)
            explanation = Explanation(title, (cause,), (proxies.restart_proxy(proxy),))
            yield Finding("proxy_needs_restart", "info", (proxy.name, key), explanation)


def _without_cluster(snapshot: Snapshot, proxy: ProxyView) -> tuple[list[Cause], list[Fix | None]]:
    conf, start = proxy.conf, proxies.restart(proxy)
    key = (
        "heartbeatSyncerTopicClusterName" if conf.heartbeat_syncer_topic_cluster_name.strip() else "rocketMQClusterName"
    )
    causes = [proxies.in_file(snapshot, t("proxy.start.needs_cluster", cluster=conf.syncer_cluster), key)]
    named = {canonical(address) for address in conf.namesrv_addr.split(";") if address}
    servers = [server for server in snapshot.name_servers if not named or canonical(server.address) in named]
    members = [broker for broker in snapshot.brokers if broker.cluster == conf.syncer_cluster]
    clusters = sorted({broker.cluster for broker in snapshot.brokers})

    def then_start(change: Fix | None) -> Fix | None:
        if change is None:
            return None
        return fix("proxy.and_start", [*change.commands, start], label=change.label, risk=change.risk, node=proxy.name)

    if not servers:
        causes.append(
            proxies.in_file(snapshot, t("proxy.start.wrong_name_server", at=conf.namesrv_addr), "namesrvAddr")
        )
        right = ";".join(server.address for server in snapshot.name_servers)
        return causes, [proxies.set_key(proxy, "namesrvAddr", right)] * bool(right)
    if not clusters:
        add = [AddBroker("broker-a", (f"brokerClusterName={conf.syncer_cluster}",))]
        return [*causes, Cause(t("why.send.no_broker"))], [then_start(fix("add_broker", add))]
    if not members:
        return [*causes, Cause(t("proxy.start.other_clusters", names=listed(clusters)))], [
            proxies.set_key(proxy, key, clusters[0])
        ]
    if not any(broker.conf.is_on("clusterTopicEnable") for broker in members):
        return [*causes, Cause(t("proxy.start.no_cluster_topic"))], [
            then_start(common.set_conf(members[0], "clusterTopicEnable", "true", restart=True))
        ]
    for kind, nodes in ((NodeKind.NAMESRV, servers), (NodeKind.BROKER, members)):
        if all(node.state is not NodeState.RUNNING for node in nodes):
            causes.append(Cause(t("fixes.remains.down", node=nodes[0].name)))
            return causes, [then_start(common.revive(kind, nodes[0].name, nodes[0].state))]
    again = fix("start", [start], node=proxy.name)
    return causes, [then_start(common.heal_to_name_servers(snapshot, proxy.name)) or again]


@rule
def proxy_starts(snapshot: Snapshot) -> Iterator[Finding]:
    for proxy in snapshot.proxies:
        if (failure := proxy.failure) is None:
            continue
        if failure.cause is StartCause.PROXY_CLUSTER:
            causes, fixes = _without_cluster(snapshot, proxy)
        elif failure.cause is StartCause.PROXY_VALUE:
            causes = [proxies.in_file(snapshot, t("proxy.start.bad_value", key=failure.key), failure.key)]
            fixes = [proxies.set_key(proxy, failure.key, DEFAULTS[failure.key])]
        else:
            causes = [Cause(t("proxy.unusable.cause"), FILE)]
            fixes = [fix("proxy.restore", [proxies.RestoreProxyConf(), proxies.restart(proxy)])]
        title = t("errors.did_not_start", name=proxy.name, message=failure.message)
        explanation = Explanation(title, tuple(causes), tuple(filter(None, fixes)))
        yield Finding("proxy_start_failed", "error", (proxy.name,), explanation)

"""Why a proxy refused a call, or did not answer it."""

from engine.events.nodes import NodeKind
from engine.events.proxy import ProxyConfChanged, ProxyRefused
from engine.events.sending import SendAttempt, SendFailed
from engine.events.settings import Effect, FileUnusable
from engine.protocol.bodies import MessageQueue
from engine.protocol.codes import Response
from engine.protocol.messaging import FaultCause, ProxyFault, Rpc
from engine.protocol.reasons import Reason
from engine.protocol.typos import meant
from engine.runtime.process import NodeState
from engine.snapshot import queues
from engine.snapshot.proxies import FILE, ProxyView
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.explain.sending import explain_failed_try
from playground.doctor.explain.timers import explain_recall_off, explain_timer
from playground.doctor.fixes import common, proxies
from playground.doctor.rules.brokers import slave_fix
from playground.text.words import has, listed, t


@explains(ProxyRefused)
def proxy_refused(event: ProxyRefused, why: ExplanationBuilder) -> None:
    _explain(why, event.proxy, event.client, event.topic, event.fault)
    if event.call is Rpc.SEND_MESSAGE and event.fault.broker:
        why.because("proxy.tries_once")


@explains(SendFailed)
def send_through_proxy_failed(event: SendFailed, why: ExplanationBuilder) -> None:
    if event.fault is not None:
        _explain(why, event.proxy, event.producer, event.topic, event.fault)
        if event.fault.broker:
            why.because("proxy.tries_once")


def _cite(why: ExplanationBuilder, wording: str, key: str) -> None:
    why.causes.append(proxies.in_file(why.snapshot, t(f"why.proxy.{wording}", **why.words), key))


def _explain(why: ExplanationBuilder, name: str, client: str, topic: str, fault: ProxyFault) -> None:
    snapshot = why.snapshot
    why.words |= {"client": client, "key": fault.key, "limit": fault.limit, "amount": fault.amount}
    why.words |= {"topic_type": fault.topic_type, "message_type": fault.message_type, "node": fault.broker}
    if (proxy := snapshot.proxy(name)) is None:
        return why.because("proxy.removed")
    is_built_in = not client.startswith("@")
    match fault.cause:
        case FaultCause.PROXY_SILENT:
            _silent(why, proxy, client)
        case FaultCause.NO_ROUTE | FaultCause.WRONG_TYPE if proxies.is_cached_wrong(snapshot, proxy, topic):
            _cite(why, "cached", "topicRouteServiceCacheRefreshSeconds")
            why.offer(proxies.restart_proxy(proxy))
        case FaultCause.NO_ROUTE if not common.hosts_of(snapshot, topic):
            why.because("proxy.no_auto_creation")
            if similar := meant(topic, queues.user_topics(snapshot)):
                why.because("proxy.similar_topic", similar=similar)
            create = proxies.create_topic(snapshot, proxy, topic, fault.message_type)
            why.offer(*proxies.with_and_without_restart(create, proxy, restart_first=is_built_in))
        case FaultCause.NO_ROUTE | FaultCause.NO_QUEUE:
            why.because(f"proxy.{fault.cause}")
            for broker in common.hosts_of(snapshot, topic):
                if not broker.is_up:
                    why.because_down(broker)
                why.consult(["perm_blocks"], topic, broker.name)
                why.consult(["no_name_server", "broker_perm"], broker.name)
        case FaultCause.WRONG_TYPE:
            why.because("proxy.wrong_type", reason=t(f"why.proxy.type.{fault.message_type}"))
            _cite(why, "type_check", proxies.TYPE_CHECK)
            change = proxies.change_type(snapshot, topic, fault.topic_type, fault.message_type)
            why.offer(*proxies.with_and_without_restart(change, proxy, restart_first=is_built_in))
            why.offer(proxies.set_key(proxy, proxies.TYPE_CHECK, False))
        case FaultCause.TYPE_UNKNOWN:
            _type_unknown(why, proxy, topic)
        case FaultCause.OVER_LIMIT | FaultCause.UNDER_LIMIT:
            _cite(why, f"limit.{fault.key}", fault.key)
            why.offer(move := proxies.move_limit(snapshot, proxy, fault))
            if move is None:
                why.because("proxy.brokers_limit")
        case FaultCause.HANDLE_EXPIRED:
            why.because("proxy.handle_expired")
            if fault.key:
                _cite(why, "not_renewed", fault.key)
                why.offer(proxies.longer_invisible_time(proxy, fault))
            else:
                why.because("proxy.ask_for_longer")
        case FaultCause.NO_TRANSACTION:
            _cite(why, "no_transaction", fault.key)
            why.because("proxy.check_settles")
        case FaultCause.NO_NAME_SERVER:
            _cite(why, "no_name_server", "namesrvAddr")
            why.offer(*(common.revive(NodeKind.NAMESRV, ns.name, ns.state) for ns in snapshot.name_servers))
            why.offer(common.heal_to_name_servers(snapshot, proxy.name))
        case FaultCause.BROKER_SILENT | FaultCause.BROKER_REFUSED | FaultCause.NOT_CONFIRMED:
            _from_broker(why, proxy, topic, fault)
        case cause if has(f"why.proxy.{cause}"):
            why.because(f"proxy.{cause}")


def _silent(why: ExplanationBuilder, proxy: ProxyView, client: str) -> None:
    why.because("proxy.only_way")
    if proxy.state is not NodeState.RUNNING:
        why.because("proxy.frozen" if proxy.state is NodeState.FROZEN else "proxy.down")
        why.offer(common.revive(NodeKind.PROXY, proxy.name, proxy.state))
        why.consult(["proxy_start_failed"], proxy.name)
    if heal := common.heal(why.snapshot, proxy.name, client, *(server.name for server in why.snapshot.name_servers)):
        why.because("proxy.link")
        why.offer(heal)


def _type_unknown(why: ExplanationBuilder, proxy: ProxyView, topic: str) -> None:
    why.because("proxy.type_unknown")
    hosts = common.hosts_of(why.snapshot, topic)
    if old := [broker.name for broker in hosts if not proxies.knows_types(broker)]:
        why.because("proxy.old_broker", names=listed(old))
        why.offer(proxies.upgrade(old), proxies.set_key(proxy, proxies.TYPE_CHECK, False))
    for broker in hosts:
        why.because_down(broker)
        why.offer(common.heal(why.snapshot, proxy.name, broker.name))


def _from_broker(why: ExplanationBuilder, proxy: ProxyView, topic: str, fault: ProxyFault) -> None:
    broker = why.snapshot.serving.get(fault.broker)
    if fault.code == Response.REQUEST_CODE_NOT_SUPPORTED:
        why.because("proxy.old_request")
        return why.offer(proxies.upgrade([broker.name]) if broker and not proxies.knows_types(broker) else None)
    why.because(f"proxy.{fault.cause}", broker_code=fault.code)
    if fault.cause is FaultCause.NOT_CONFIRMED:
        if broker and fault.code != Response.FLUSH_DISK_TIMEOUT:
            why.offer(slave_fix(why.snapshot, broker))
    elif broker and fault.cause is FaultCause.BROKER_SILENT and broker.state is not NodeState.RUNNING:
        why.because_down(broker)
    elif (
        broker
        and fault.cause is FaultCause.BROKER_SILENT
        and (heal := common.heal(why.snapshot, proxy.name, broker.name))
    ):
        why.because("proxy.link")
        why.offer(heal)
    elif fault.reason.startswith("timer_"):
        explain_timer(why, fault.broker, fault.reason)
    elif broker and fault.reason is Reason.RECALL_OFF:
        explain_recall_off(why, broker)
    elif fault.reason.is_acl:
        why.because("proxy.acl")
    elif broker and fault.code == Response.NO_PERMISSION:
        why.consult(["perm_blocks", "broker_perm"], broker.name)
    elif broker:
        attempt = SendAttempt(MessageQueue(topic, fault.broker, 0), fault.code, "", fault.reason)
        explain_failed_try(why, proxy.name, topic, attempt)


@explains(ProxyConfChanged)
def proxy_conf_changed(event: ProxyConfChanged, why: ExplanationBuilder) -> None:
    _cite(why, "needs_restart" if event.effect is Effect.RESTART else "reloaded", event.key)
    why.consult(["proxy_needs_restart"], event.key)


@offers(FileUnusable)
def proxy_file_unusable(event: FileUnusable, why: ExplanationBuilder) -> None:
    if event.file == FILE:
        why.consult(["proxy_file_unusable"])

"""Why a topic came out as it did, and why a send failed."""

from engine.events.nodes import NodeKind
from engine.events.sending import (
    MessageDelayed,
    RouteKind,
    SendAttempt,
    SendDegraded,
    SendFailed,
    SendRetried,
    TransactionState,
    TransactionStep,
)
from engine.events.settings import AccessDenied, Effect
from engine.events.topics import AutoCreateRefused, TemplateSource, TopicAutoCreated
from engine.protocol.codes import ClientError, Response
from engine.protocol.names import TEMPLATE_TOPIC
from engine.protocol.reasons import Reason
from engine.snapshot.views import BrokerView
from playground.doctor.explain.builder import ExplanationBuilder, explains, offers
from playground.doctor.explain.failover import explain_failover, explain_masterless
from playground.doctor.explain.reach import explain_try
from playground.doctor.fixes import common, topics
from playground.doctor.fixes.commands import AddBroker, Advance, ControlNode, EditAcl, SetClient
from playground.doctor.model import Fix, fix
from playground.doctor.rules.brokers import slave_fix, waits_for_slave
from playground.doctor.rules.clients import wrong_name_server

TEMPLATE_RULES = ("poisoned_template", "template_needs_restart")


@explains(TopicAutoCreated)
def auto_created(event: TopicAutoCreated, why: ExplanationBuilder) -> None:
    broker, stale = why.broker, event.template != event.conf_says
    why.because("created.smaller")
    if stale:
        why.because("created.stored" if event.template_from is TemplateSource.STORED else "created.not_restarted")
    else:
        why.because("created.from_conf")
    if event.producer_asked < event.conf_says:
        why.because("created.producer_limit")
    if broker is None:
        return
    topic, producer = broker.topics.get(event.topic), why.snapshot.producer(event.producer)
    wanted = int(broker.conf.says("defaultTopicQueueNums"))
    commands = common.renew_template(broker)
    needed_renewing = bool(commands)
    if producer and producer.spec and producer.spec.settings.default_topic_queue_nums < wanted:
        commands.append(SetClient(NodeKind.PRODUCER, producer.name, (f"defaultTopicQueueNums={wanted}",)))
    if topic and topic.write_queue_nums < wanted:
        commands += topics.grow(why.snapshot, broker, event.topic, wanted)
    # Unless the conf asks for more queues, the brokers that lack the topic matter more.
    is_asked_for = stale or broker.conf.line_of("defaultTopicQueueNums") is not None
    if not is_asked_for:
        why.consult(["partial_topic"], event.topic)
    why.offer(fix("renew_and_grow" if needed_renewing else "grow", commands, topic=event.topic, queues=wanted))
    if stale and needed_renewing:
        why.offer(common.patch_broker(broker))
    why.consult(["partial_topic"], event.topic)


def _refusal_to_create(why: ExplanationBuilder, broker: BrokerView, topic: str) -> None:
    if not broker.conf.is_on("autoCreateTopicEnable"):
        why.because("send.switch_off", broker, node=broker.name)
        if TEMPLATE_TOPIC in broker.topics:
            why.because("send.template_lingers", broker, node=broker.name)
    why.consult(TEMPLATE_RULES, broker.name)
    why.offer(topics.create(why.snapshot, common.masters_up(why.snapshot), topic))
    if not broker.conf.is_on("autoCreateTopicEnable"):
        switch_on = common.set_conf(broker, "autoCreateTopicEnable", "true").commands
        why.offer(fix("enable_auto_create", [*switch_on, *common.forget_template(broker)], node=broker.name))


@explains(AutoCreateRefused)
def refused(event: AutoCreateRefused, why: ExplanationBuilder) -> None:
    if why.broker is not None:
        _refusal_to_create(why, why.broker, event.topic)


def _no_route(event: SendFailed, why: ExplanationBuilder) -> None:
    snapshot = why.snapshot
    producer = snapshot.producer(event.producer)
    if producer and (wrong := wrong_name_server(snapshot, producer, {event.topic})):
        why.causes += wrong.explanation.causes
        return why.offer(*wrong.explanation.fixes)
    names = [broker.broker_name for broker in snapshot.brokers if event.topic in broker.topics] or snapshot.serving
    if [name for name in dict.fromkeys(names) if explain_masterless(why, name)]:
        return None
    hosts = [broker for broker in snapshot.brokers if event.topic in broker.topics and broker.is_master]
    if hosts:
        why.because("send.no_writable_queue")
        for broker in hosts:
            if not broker.is_up:
                why.because_down(broker)
            elif not why.consult(["perm_blocks"], event.topic, broker.name) and not why.consult(
                ["no_name_server", "broker_perm"], broker.name
            ):
                why.because("send.route_not_writable", broker, node=broker.name)
                why.offer(common.restart(broker))
        return
    why.because("send.borrowed_unwritable" if event.route is RouteKind.TEMPLATE else "send.no_template")
    for broker in snapshot.serving.values():
        if not broker.is_up:
            why.because_down(broker)
            why.consult(["start_failed"], broker.name)
        elif not why.consult(["no_name_server", "broker_perm"], broker.name):
            _refusal_to_create(why, broker, event.topic)
    if not snapshot.brokers:
        why.because("send.no_broker")
        why.offer(fix("add_broker", [AddBroker("broker-a")]))


def explain_failed_try(why: ExplanationBuilder, producer: str, topic: str, attempt: SendAttempt) -> None:
    snapshot, code, name = why.snapshot, attempt.code, attempt.queue.broker_name
    masters = (b for b in snapshot.brokers if b.broker_name == name and b.is_master)
    broker = min(masters, key=lambda master: master.rank, default=None)
    why.words |= {"node": name}
    if explain_failover(why, producer, attempt):
        return
    if broker is None:
        why.because("send.stale_route")
    elif explain_try(why, broker, producer, topic, attempt):
        return
    elif code == Response.TOPIC_NOT_EXIST:
        _refusal_to_create(why, broker, topic)
    elif code in (ClientError.CONNECT_BROKER, ClientError.ACCESS_BROKER_TIMEOUT, ClientError.UNSPECIFIED):
        why.because("send.timeout" if code == ClientError.ACCESS_BROKER_TIMEOUT else "send.stale_route")
        family = [b for b in snapshot.brokers if b.broker_name == name]
        for member in family:
            if member is broker or waits_for_slave(broker):
                why.because_down(member)
        why.offer(common.heal(snapshot, broker.name, producer, *(member.name for member in family)))
    elif attempt.reason is Reason.LARGE_BATCH or (
        code == Response.MESSAGE_ILLEGAL and attempt.reason is not Reason.TIMER_ILLEGAL
    ):
        why.because("send.too_large", broker, limit=int(broker.conf.in_force["maxMessageSize"]))
    elif code == Response.SERVICE_NOT_AVAILABLE:
        why.consult(["disk_full"], broker.name)
    elif attempt.reason is Reason.ILLEGAL_QUEUE:
        why.because("send.illegal_queue", broker)
        why.offer(_refresh(why, producer), common.wait("30s"))
    elif attempt.reason.is_acl:
        why.because("send.acl", broker)
        why.offer(*access_fixes(why, producer, attempt.reason))


def _refresh(why: ExplanationBuilder, producer: str) -> Fix | None:
    view = why.snapshot.producer(producer)
    return common.refresh_client(NodeKind.PRODUCER, producer) if view and view.spec else None


def _tries(why: ExplanationBuilder, producer: str, topic: str, attempts: tuple[SendAttempt, ...]) -> None:
    for number, attempt in enumerate(attempts, 1):
        message = attempt.message.partition("\n")[0]
        why.because("send.attempt", number=number, queue=attempt.queue.label, code=attempt.code, message=message)
    for attempt in {
        (attempt.queue.broker_name, attempt.code, attempt.reason): attempt for attempt in attempts
    }.values():
        explain_failed_try(why, producer, topic, attempt)


@explains(SendFailed)
def send_failed(event: SendFailed, why: ExplanationBuilder) -> None:
    if event.fault is not None:
        return  # it went through a proxy
    if event.attempts:
        why.because(f"send.route_{event.route}")
        why.consult(["stuck_on_name_server"], event.producer)
        _tries(why, event.producer, event.topic, event.attempts)
    elif event.code == ClientError.NOT_FOUND_TOPIC:
        _no_route(event, why)
    elif event.reason.is_client_check:
        why.because("send.client_check")
    else:
        why.because("send.no_name_server")
        why.offer(*(common.revive(NodeKind.NAMESRV, server.name, server.state) for server in why.snapshot.name_servers))
        why.offer(common.heal_to_name_servers(why.snapshot, event.producer))
        why.consult(["wrong_name_server"], event.producer)


@explains(SendRetried)
def send_retried(event: SendRetried, why: ExplanationBuilder) -> None:
    _tries(why, event.producer, event.topic, event.attempts)


@offers(SendDegraded)
def send_degraded(event: SendDegraded, why: ExplanationBuilder) -> None:
    if why.broker is not None and event.status != "FLUSH_DISK_TIMEOUT":
        why.offer(slave_fix(why.snapshot, why.broker))


def access_fixes(why: ExplanationBuilder, client: str, refusal: Reason) -> list[Fix]:
    """Mends a built-in client's account, or makes it one. A new secret is made up, so none is revealed."""
    producer, consumer = why.snapshot.producer(client), why.snapshot.consumer(client)
    if producer and producer.spec:
        sent_to = {*producer.routes, *filter(None, [why.words.get("topic"), producer.spec.topic])}
        kind, grants = NodeKind.PRODUCER, [word for topic in sorted(sent_to) for word in ("--topic", f"{topic}=PUB")]
        account = producer.spec.settings.access_key
    elif consumer and consumer.spec:
        kind, grants = (
            NodeKind.CONSUMER,
            [word for topic in consumer.subscriptions for word in ("--topic", f"{topic}=SUB")],
        )
        grants += ["--group", f"{consumer.group}=SUB"]
        account = consumer.spec.settings.access_key
    else:
        return []
    key, secret = f"{client}-account", f"example-{client}"
    commands = [
        EditAcl("set", (key, "--secret", secret, *grants)),
        Advance("5s"),
        SetClient(kind, client, (f"accessKey={key}", f"secretKey={secret}")),
    ]
    fixes = [fix("own_account", commands, node=client)]
    if account in why.snapshot.acl_lines and refusal is Reason.ACL_SIGNATURE:
        fixes.insert(0, fix("right_secret", [EditAcl("sign", (client,))], node=client, account=account))
    elif kind is NodeKind.CONSUMER and account in why.snapshot.acl_lines and refusal is Reason.ACL_GROUP:
        granting = [EditAcl("set", (account, *grants[-2:])), Advance("5s"), ControlNode("restart", client, kind)]
        fixes.insert(0, fix("grant_group", granting, node=client, account=account))
    return fixes


@explains(AccessDenied)
def access_denied(event: AccessDenied, why: ExplanationBuilder) -> None:
    if why.snapshot.broker(event.client):
        why.consult(["slave_locked_out"], event.client)
    why.offer(*access_fixes(why, event.client, event.reason))


@offers(TransactionStep)
def transaction(event: TransactionStep, why: ExplanationBuilder) -> None:
    if event.step is TransactionState.UNCHECKED:
        for producer in why.snapshot.producers:
            if (
                producer.spec
                and (producer.spec.settings.producer_group or f"pg-{producer.name}") == event.producer_group
            ):
                why.offer(common.revive(NodeKind.PRODUCER, producer.name, producer.state))


@offers(MessageDelayed)
def delayed(event: MessageDelayed, why: ExplanationBuilder) -> None:
    if why.broker is not None and why.broker.conf.effects.get("messageDelayLevel") is Effect.RESTART:
        why.offer(common.restart(why.broker))

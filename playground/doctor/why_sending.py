"""Why a topic came out as it did, and why a send failed."""

from engine.cluster.snapshot import BrokerView
from engine.protocol.codes import ClientError, Response
from engine.protocol.names import TEMPLATE_TOPIC
from engine.runtime import events
from playground.doctor import remedies
from playground.doctor.model import Fix, fix, line
from playground.doctor.rules.brokers import slave_fix
from playground.doctor.why import Inquiry, explains

TEMPLATE_RULES = ("poisoned_template", "template_needs_restart")


@explains(events.TopicAutoCreated)
def auto_created(event: events.TopicAutoCreated, inquiry: Inquiry) -> None:
    broker, stale = inquiry.broker, event.template != event.conf_says
    inquiry.because("created.smaller")
    if stale:
        inquiry.because("created.stored" if event.template_from == "topics.json" else "created.not_restarted")
    else:
        inquiry.because("created.from_conf")
    if event.producer_asked < event.conf_says:
        inquiry.because("created.producer_limit")
    if broker is None:
        return
    topic, producer = broker.topics.get(event.topic), inquiry.snapshot.producer(event.producer)
    wanted = int(broker.conf.says("defaultTopicQueueNums"))
    commands = remedies.renew_template(broker)
    needed_renewing = bool(commands)
    if producer and producer.spec and producer.spec.settings.default_topic_queue_nums < wanted:
        commands.append(line("producer", "set", producer.name, f"defaultTopicQueueNums={wanted}"))
    if topic and topic.write_queue_nums < wanted:
        commands.append(
            remedies.update_topic(broker, event.topic, max(wanted, topic.read_queue_nums), wanted, topic.perm)
        )
    inquiry.offer(fix("renew_and_grow" if needed_renewing else "grow", commands, topic=event.topic, queues=wanted))
    if stale and needed_renewing:
        inquiry.offer(remedies.patch_broker(broker))
    inquiry.consult(["partial_topic"], event.topic)


def _refusal_to_create(inquiry: Inquiry, broker: BrokerView, topic: str) -> None:
    if not broker.conf.is_on("autoCreateTopicEnable"):
        inquiry.because("send.switch_off", broker, node=broker.name)
        if TEMPLATE_TOPIC in broker.topics:
            inquiry.because("send.template_lingers", broker, node=broker.name)
    inquiry.consult(TEMPLATE_RULES, broker.name)
    inquiry.offer(remedies.create_topic(remedies.masters_up(inquiry.snapshot), topic))
    if not broker.conf.is_on("autoCreateTopicEnable"):
        switch_on = remedies.set_conf(broker, "autoCreateTopicEnable", "true").commands
        inquiry.offer(fix("enable_auto_create", [*switch_on, *remedies.forget_template(broker)], node=broker.name))


@explains(events.AutoCreateRefused)
def refused(event: events.AutoCreateRefused, inquiry: Inquiry) -> None:
    if inquiry.broker is not None:
        _refusal_to_create(inquiry, inquiry.broker, event.topic)


def _no_route(event: events.SendFailed, inquiry: Inquiry) -> None:
    snapshot = inquiry.snapshot
    hosts = [broker for broker in snapshot.brokers if event.topic in broker.topics and broker.is_master]
    if hosts:
        inquiry.because("send.no_writable_queue")
        for broker in hosts:
            if not broker.is_up:
                inquiry.because("send.broker_down", node=broker.name)
                inquiry.offer(remedies.revive("broker", broker.name, broker.state))
            elif not inquiry.consult(["perm_blocks"], event.topic, broker.name) and not inquiry.consult(
                ["no_name_server"], broker.name
            ):
                inquiry.because("send.route_not_writable", broker, node=broker.name)
                inquiry.offer(remedies.restart(broker))
        return
    inquiry.because("send.no_template")
    for broker in snapshot.serving.values():
        if not broker.is_up:
            inquiry.because("send.broker_down", node=broker.name)
            inquiry.offer(remedies.revive("broker", broker.name, broker.state))
            inquiry.consult(["start_failed"], broker.name)
        elif not inquiry.consult(["no_name_server"], broker.name):
            _refusal_to_create(inquiry, broker, event.topic)
    if not snapshot.brokers:
        inquiry.because("send.no_broker")
        inquiry.offer(fix("add_broker", [line("broker", "add", "broker-a")]))


def _failed_try(inquiry: Inquiry, producer: str, topic: str, attempt: events.Attempt) -> None:
    snapshot, code, name = inquiry.snapshot, attempt.code, attempt.queue.broker_name
    broker = next((b for b in snapshot.brokers if b.broker_name == name and b.is_master), None)
    inquiry.words |= {"node": name}
    if broker is None:
        inquiry.because("send.stale_route")
    elif code == Response.TOPIC_NOT_EXIST:
        _refusal_to_create(inquiry, broker, topic)
    elif code in (ClientError.CONNECT_BROKER, ClientError.ACCESS_BROKER_TIMEOUT, ClientError.UNSPECIFIED):
        inquiry.because("send.timeout" if code == ClientError.ACCESS_BROKER_TIMEOUT else "send.stale_route")
        family = [b for b in snapshot.brokers if b.broker_name == name]
        for member in family:
            if member.state != "running" and (member is broker or broker.role == "SYNC_MASTER"):
                inquiry.because(f"send.broker_{'frozen' if member.state == 'frozen' else 'down'}", node=member.name)
                inquiry.offer(remedies.revive("broker", member.name, member.state))
        inquiry.offer(remedies.heal(snapshot, producer, broker.name))
    elif code == Response.MESSAGE_ILLEGAL:
        inquiry.because("send.too_large", broker, limit=int(broker.conf.in_force["maxMessageSize"]))
    elif code == Response.SERVICE_NOT_AVAILABLE:
        inquiry.consult(["disk_full"], broker.name)
    elif "is illegal" in attempt.message:
        inquiry.because("send.illegal_queue", broker)
        inquiry.offer(_refresh(inquiry, producer), remedies.wait("30s"))
    elif "AclException" in attempt.message:
        inquiry.because("send.acl", broker)
        inquiry.offer(*access_fixes(inquiry, producer, attempt.message))


def _refresh(inquiry: Inquiry, producer: str) -> Fix | None:
    view = inquiry.snapshot.producer(producer)
    return remedies.refresh_client("producer", producer) if view and view.spec else None


def _tries(inquiry: Inquiry, producer: str, topic: str, attempts: tuple[events.Attempt, ...]) -> None:
    for number, attempt in enumerate(attempts, 1):
        message = attempt.message.partition("\n")[0]
        inquiry.because("send.attempt", number=number, queue=attempt.queue.label, code=attempt.code, message=message)
    for attempt in {(attempt.queue.broker_name, attempt.code): attempt for attempt in attempts}.values():
        _failed_try(inquiry, producer, topic, attempt)


@explains(events.SendFailed)
def send_failed(event: events.SendFailed, inquiry: Inquiry) -> None:
    if event.attempts:
        inquiry.because(f"send.route_{event.route}")
        _tries(inquiry, event.producer, event.topic, event.attempts)
    elif event.code == ClientError.NOT_FOUND_TOPIC:
        _no_route(event, inquiry)
    elif event.code == Response.MESSAGE_ILLEGAL or "topic" in event.message:
        inquiry.because("send.client_check")
    else:
        inquiry.because("send.no_name_server")
        inquiry.offer(
            *(remedies.revive("namesrv", server.name, server.state) for server in inquiry.snapshot.name_servers)
        )
        inquiry.offer(remedies.heal(inquiry.snapshot, event.producer))


@explains(events.SendRetried)
def send_retried(event: events.SendRetried, inquiry: Inquiry) -> None:
    _tries(inquiry, event.producer, event.topic, event.attempts)


@explains(events.SendDegraded)
def send_degraded(event: events.SendDegraded, inquiry: Inquiry) -> None:
    if inquiry.broker is not None:
        inquiry.offer(slave_fix(inquiry.snapshot, inquiry.broker))


def access_fixes(inquiry: Inquiry, client: str, refusal: str) -> list[Fix]:
    """Mends a built-in client's account, or makes it one. A new secret is made up, so none is revealed."""
    producer, consumer = inquiry.snapshot.producer(client), inquiry.snapshot.consumer(client)
    if producer and producer.spec:
        topics = {*producer.routes, *filter(None, [inquiry.words.get("topic"), producer.spec.topic])}
        kind, grants = "producer", [word for topic in sorted(topics) for word in ("--topic", f"{topic}=PUB")]
        account = producer.spec.settings.access_key
    elif consumer and consumer.spec:
        kind, grants = "consumer", [word for topic in consumer.subscriptions for word in ("--topic", f"{topic}=SUB")]
        grants += ["--group", f"{consumer.group}=SUB"]
        account = consumer.spec.settings.access_key
    else:
        return []
    key, secret = f"{client}-account", f"example-{client}"
    commands = [
        line("acl", "set", key, "--secret", secret, *grants),
        line("advance", "5s"),
        line(kind, "set", client, f"accessKey={key}", f"secretKey={secret}"),
    ]
    fixes = [fix("own_account", commands, node=client)]
    if account in inquiry.snapshot.acl_lines and "Check signature failed" in refusal:
        fixes.insert(0, fix("right_secret", [line("acl", "sign", client)], node=client, account=account))
    elif kind == "consumer" and account in inquiry.snapshot.acl_lines and "for group:" in refusal:
        granting = [line("acl", "set", account, *grants[-2:]), line("advance", "5s"), line(kind, "restart", client)]
        fixes.insert(0, fix("grant_group", granting, node=client, account=account))
    return fixes


@explains(events.AccessDenied)
def access_denied(event: events.AccessDenied, inquiry: Inquiry) -> None:
    inquiry.offer(*access_fixes(inquiry, event.client, event.message))


@explains(events.TransactionStep)
def transaction(event: events.TransactionStep, inquiry: Inquiry) -> None:
    if event.step == "unchecked":
        for producer in inquiry.snapshot.producers:
            if (
                producer.spec
                and (producer.spec.settings.producer_group or f"pg-{producer.name}") == event.producer_group
            ):
                inquiry.offer(remedies.revive("producer", producer.name, producer.state))

"""Apache's gRPC clients, unmodified, and a client that checks nothing. Each story runs on mqplay and on 5.3.3."""

import asyncio
import itertools
import json
import time
from contextlib import closing

import pytest

from engine.gateway.grpc.convert import millis, time_of
from engine.protocol.codes import Request
from engine.protocol.command import Command
from engine.protocol.messaging import WRAPPED
from tests.grpc_wire import GrpcPeer, message
from tests.interop import proxied
from tests.interop.servers import wait_for
from tests.wire import Peer, send

GROWING = {"type": "EXPONENTIAL", "exponentialRetryPolicy": {"initial": 1000, "max": 2000, "multiplier": 2}}
LISTED = {"type": "CUSTOMIZED", "customizedRetryPolicy": {"next": [1000, 1000]}}
_numbers = itertools.count(1)


class Stage:
    def __init__(self, servers, endpoints):
        self.servers, self.endpoints = servers, endpoints

    async def ask(self, address, request):
        peer = await Peer.to(address)
        with closing(peer.writer):
            return await peer.ask(request)

    async def create(self, kind="NORMAL", read=2, write=2, perm=6, name=None):
        name = name or f"T{next(_numbers)}"
        fields = {"topic": name, "defaultTopic": "TBW102", "topicFilterType": "SINGLE_TAG", "order": "false"}
        fields |= {"readQueueNums": str(read), "writeQueueNums": str(write), "perm": str(perm)}
        request = Command(Request.UPDATE_AND_CREATE_TOPIC, fields | {"attributes": f"+message.type={kind}"})
        assert (await self.ask(self.servers.address("broker-a"), request)).code == 0
        while (await self.ask(self.servers.namesrv, Command(Request.GET_ROUTEINFO_BY_TOPIC, {"topic": name}))).code:
            await asyncio.sleep(0.05)
        return name

    async def create_group(self, **fields):
        config = {"groupName": f"g{next(_numbers)}"} | fields
        request = Command(Request.UPDATE_AND_CREATE_SUBSCRIPTIONGROUP, body=json.dumps(config).encode())
        assert (await self.ask(self.servers.address("broker-a"), request)).code == 0
        return config["groupName"]

    def topic(self, *arguments, **options):
        return asyncio.run(self.create(*arguments, **options))

    def group(self, **fields):
        return asyncio.run(self.create_group(**fields))

    def count(self, topic):
        request = Command(Request.GET_MAX_OFFSET, {"topic": topic, "queueId": "0"})
        return int(asyncio.run(self.ask(self.servers.address("broker-a"), request)).fields()["offset"])


@pytest.fixture(scope="module", params=proxied.KINDS)
def stage(request, tmp_path_factory):
    with proxied.KINDS[request.param](tmp_path_factory.mktemp("servers")) as servers:
        servers.add("broker-a", transactionCheckInterval=1000, transactionTimeOut=10_000, recallMessageEnable="true")
        yield Stage(servers, servers.add_proxy(transactionHeartbeatPeriodSecond=1, defaultInvisibleTimeMills=15_000))


class App:
    def __init__(self, program, endpoints, language):
        self.program, self.endpoints = program, endpoints
        # The Node.js client reads only the one kind of policy, and the Python client only the other.
        self.quick_retries = GROWING if language == "node" else LISTED

    def attempt(self, command, name, **options):
        return self.program.call(command, name=name, endpoints=self.endpoints, **options)

    def __call__(self, command, name, **options):
        result = self.attempt(command, name, **options)
        for _ in range(5):  # on a busy machine, a JVM's first call can outlast its 3 s
            if command in ("producer", "simple", "push") and "DEADLINE_EXCEEDED" in result.get("error", ""):
                result = self.attempt(command, name, **options)
        assert "error" not in result, result
        return result

    def receive(self, name, count, invisible=30):
        messages = []

        def has_all():
            messages.extend(self("receive", name, count=count - len(messages), invisible=invisible)["messages"])
            return len(messages) == count

        wait_for(has_all)
        return messages

    def pushed(self, name, count):
        wait_for(lambda: len(self("pushed", name)["messages"]) >= count)
        return [(message["body"], message["attempt"]) for message in self("pushed", name)["messages"]]


@pytest.fixture(params=proxied.LANGUAGES)
def app(request, stage, tmp_path):
    with closing(proxied.LANGUAGES[request.param](tmp_path)) as program:
        yield App(program, stage.endpoints, request.param)


def test_a_first_message_over_grpc(stage, app):
    topic = stage.topic()
    app("producer", "p", topics=[topic])
    app("simple", "c", group=stage.group(), topic=topic, tags="paid")
    app("send", "p", topic=topic, body="other", tag="refunded")
    sent = app("send", "p", topic=topic, body="你好", tag="paid", key="order-1", colour="red")
    expected = {"body": "你好", "tag": "paid", "keys": ["order-1"], "group": "", "attempt": 1, "colour": "red"}
    assert app.receive("c", 1) == [expected | {"id": sent["id"]}]
    app("ack", "c", id=sent["id"])
    app("close", "p")


def test_timers_recall_and_transactions(stage, app):
    delay, transaction = stage.topic("DELAY"), stage.topic("TRANSACTION")
    for producer, topic in (("p", delay), ("t", transaction)):  # with both topics, the Node.js client may not start
        app("producer", producer, topics=[topic])
        app("simple", topic, group=stage.group(), topic=topic, tags="*")
    recalled = app("send", "p", topic=delay, body="recalled", delay=5)
    assert app("recall", "p", topic=delay, handle=recalled["handle"]) == {"id": recalled["id"]}
    began = time.monotonic()
    app("send", "p", topic=delay, body="due", delay=7)
    for decision in ("rollback", "commit", "left to the check"):
        app("send", "t", topic=transaction, body=decision, transaction=decision)
    assert [message["body"] for message in app.receive(delay, 1)] == ["due"]
    assert time.monotonic() - began > 4
    assert {message["body"] for message in app.receive(transaction, 2)} == {"commit", "left to the check"}


def test_what_a_real_client_is_refused(stage, app):
    topic = stage.topic()
    app("producer", "p", topics=[topic])
    app("simple", "c", group=stage.group(), topic=topic, tags="*")
    assert "Missing" in app.attempt("send", "p", topic=f"Missing{next(_numbers)}", body="x")["error"]
    assert "type" in app.attempt("send", "p", topic=topic, body="x", group="order-1")["error"].lower()
    assert "min is 10000" in app.attempt("receive", "c", count=1, invisible=5)["error"]


def test_two_simple_consumers_share_a_queue_and_a_message_comes_again(stage, app):
    topic, group = stage.topic(read=1, write=1), stage.group()
    app("producer", "p", topics=[topic])
    for name in ("one", "other"):
        app("simple", name, group=group, topic=topic, tags="*")
    ids = [app("send", "p", topic=topic, body=body)["id"] for body in ("forgotten", "extended")]
    assert [app.receive(name, 1, invisible=10)[0]["id"] for name in ("one", "other")] == ids
    app("change", "other", id=ids[1], invisible=120)
    time.sleep(10)
    assert "40013" in app.attempt("ack", "one", id=ids[0])["error"]
    assert [(message["body"], message["attempt"]) for message in app.receive("other", 1)] == [("forgotten", 2)]
    app("ack", "other", id=ids[1])


def test_a_push_consumer_retries_and_gives_up(stage, app):
    topic, group = stage.topic(), stage.group(retryMaxTimes=1, groupRetryPolicy=app.quick_retries)
    app("producer", "p", topics=[topic])
    app("push", "c", group=group, topic=topic)
    for body in ("poison", "good"):
        app("send", "p", topic=topic, body=body)
    wait_for(lambda: stage.count(f"%DLQ%{group}"))
    assert sorted(app.pushed("c", 3)) == [("good", 1), ("poison", 1), ("poison", 2)]


def test_a_fifo_push_consumer_keeps_the_order_past_a_failure(stage, app):
    topic = stage.topic("FIFO")
    group = stage.group(consumeMessageOrderly=True, retryMaxTimes=1, groupRetryPolicy=app.quick_retries)
    app("producer", "p", topics=[topic])
    for body in ("first", "poison", "last"):
        app("send", "p", topic=topic, body=body, group="order-1")
    app("push", "c", group=group, topic=topic)
    assert [body for body, _ in app.pushed("c", 4)] == ["first", "poison", "poison", "last"]
    assert wait_for(lambda: stage.count(f"%DLQ%{group}")) == 1


def test_a_producer_outlives_a_restart_of_the_proxy(stage, app):
    topic = stage.topic(read=1, write=1)
    app("producer", "p", topics=[topic])
    app("send", "p", topic=topic, body="before")
    stage.servers.restart_proxy()
    wait_for(lambda: "error" not in app.attempt("send", "p", topic=topic, body="after"))
    assert wait_for(lambda: stage.count(topic) >= 2)


def outcome(response):
    status = getattr(response, "status", response)
    return status.code, status.message


async def test_the_words_of_each_refusal_of_a_send(stage):
    topic, delay = await stage.create(), await stage.create("DELAY")
    closed, now = await stage.create(perm=4), int(time.time() * 1000)
    mismatch = (WRAPPED + "TopicMessageType validate failed, the expected type is {}, but actual type is {}").format
    cases = [
        ([], 40016, "no message to send"),
        ([message(topic), message(delay)], 40016, "topic in message is not same"),
        ([message("")], 40002, "The specified topic is blank"),
        (
            [message("a.b")],
            40002,
            "The specified topic[a.b] contains illegal characters, allowing only ^[%|a-zA-Z0-9_-]+$",
        ),
        ([message("TBW102")], 40002, "cannot access system topic"),
        ([message("Nowhere")], 40014, mismatch("UNSPECIFIED", "NORMAL")),
        ([message(closed)], 40300, WRAPPED + "no writable queue"),
        ([message(topic, b"")], 41302, "message body cannot be empty"),
        ([message(topic, bytes((4 << 20) + 1))], 41301, "message body cannot exceed the max 4194304"),
        ([message(topic, message_id="")], 40009, "message id cannot be empty"),
        ([message(topic, tag="a|b")], 40004, "tag cannot contain '|'"),
        ([message(topic, tag=" ")], 40004, "tag cannot be the char sequence of whitespace"),
        ([message(topic, keys=["a\nb"])], 40005, "key cannot contain control character"),
        ([message(topic, message_group="g" * 64)], 40006, "message group exceed the max size 64"),
        ([message(topic, message_group="g")], 40014, mismatch("NORMAL", "FIFO")),
        ([message(topic, message_type=4)], 40014, mismatch("NORMAL", "TRANSACTION")),
        ([message(delay)], 40014, mismatch("DELAY", "NORMAL")),
        ([message(topic, properties={"DELAY": "3"})], 40007, "property is used by system: DELAY"),
        ([message(topic, properties={"a": "\1"})], 40007, "the value of property cannot contain control character"),
        ([message(topic, properties={str(n): "x" for n in range(129)})], 43101, "too many user properties, max is 128"),
        (
            [message(topic, properties={"a": "x" * 16384})],
            43101,
            "the total size of user property is too large, max is 16384",
        ),
        (
            [message(delay, delivery_timestamp=time_of(now + 90_000_000))],
            40012,
            "the max delay time of message is too large, max is 86400000",
        ),
        ([message(topic), message(topic)], 20000, "OK"),
    ]
    async with GrpcPeer(stage.endpoints) as peer:
        assert [outcome(await peer.send(*messages)) for messages, *_ in cases] == [case[1:] for case in cases]
    async with GrpcPeer(stage.endpoints, client_id="") as peer:
        assert outcome(await peer.send(message(topic))) == (40017, "client id cannot be empty")


async def test_the_codes_of_other_refusals(stage):
    topic, delay, group = await stage.create(), await stage.create("DELAY"), await stage.create_group()
    async with GrpcPeer(stage.endpoints, tls=True) as peer:
        assert outcome(await peer.call("Heartbeat")) == (40015, "cannot find client settings for this client")
        assert (await peer.receive(group, topic))[0].code == 50001
        await peer.subscribe(group, topic)
        receives = [
            ({"invisible": 9999}, 40011),
            ({"invisible": 13 * 3_600_000}, 40011),
            ({"timeout": 3}, 40018),
            ({"expression": "||"}, 40010),
            ({"expression": "", "kind": 2}, 40010),
            ({"expression": "a >", "kind": 2}, 50001),
            ({"group": "CID_RMQ_SYS_x"}, 40003),
            ({"topic": "Nowhere"}, 40402),
            ({"group": await stage.create_group(consumeEnable=False)}, 50001),
        ]
        codes = [(await peer.receive(**{"group": group, "topic": topic} | more))[0].code for more, _ in receives]
        assert codes == [code for _, code in receives]
        old, lost = "0 1 1000 0 0 broker-a 0 0 0", f"0 {int(time.time() * 1000)} 60000 0 0 broker-z 0 0 0"
        acks = await peer.ack(group, topic, "junk", old, lost)
        assert [entry.status.code for entry in (acks, *acks.entries)] == [30000, 50001, 40013, 40013]
        ending = {"topic": {"name": topic}, "resolution": 1}
        assert (await peer.call("EndTransaction", **ending)).status.code == 40008
        assert (await peer.call("EndTransaction", transaction_id="x", **ending)).status.code == 50001
        for name, code in ((topic, 40014), (delay, 50001)):
            assert (await peer.call("RecallMessage", topic={"name": name}, recall_handle="junk")).status.code == code


async def test_routes_settings_and_the_queue_of_a_message_group(stage):
    uneven, fifo = await stage.create(read=3, write=2), await stage.create("FIFO", read=8, write=8)
    group = await stage.create_group(consumeMessageOrderly=True, retryMaxTimes=5)
    async with GrpcPeer(stage.endpoints) as peer:
        queues = (await peer.route(uneven)).message_queues
        assert [(q.id, q.permission, *q.accept_message_types) for q in queues] == [(0, 2, 1), (1, 4, 1), (2, 4, 1)]
        assert {f"{at.host}:{at.port}" for q in queues for at in q.broker.endpoints.addresses} == {stage.endpoints}
        settings = await peer.produce(fifo)
        assert (settings.backoff_policy.max_attempts, settings.publishing.max_body_size) == (3, 4 << 20)
        await peer.send(message(uneven))
        for key in ("a", "order-1", "order-2", "订单", "a long message group"):
            await peer.send(message(fifo, key.encode(), message_group=key))
    async with GrpcPeer(stage.endpoints) as peer:
        settings = await peer.subscribe(group, fifo)
        assert (settings.backoff_policy.max_attempts, settings.subscription.fifo) == (6, True)
        assert [*map(millis, settings.backoff_policy.customized.next)][:5] == [1000, 5000, 10_000, 30_000, 60_000]
        asked = {"topic": {"name": fifo}, "endpoints": peer.endpoints}
        for name, ids in ((group, list(range(8))), ("plain", [-1])):
            assignments = (await peer.call("QueryAssignment", group={"name": name}, **asked)).assignments
            assert [assignment.message_queue.id for assignment in assignments] == ids
        placed = {m.body.decode(): m.system_properties.queue_id for m in (await peer.receive(group, fifo))[1]}
        assert placed == {"a": 0, "order-1": 3, "order-2": 2, "订单": 7, "a long message group": 7}


async def test_the_type_and_delivery_time_of_a_remoting_clients_timer(stage):
    topic, group = await stage.create("DELAY", read=1, write=1), await stage.create_group()
    for name in ("TIMER_DELAY_SEC", "TIMER_DELAY_MS", "TIMER_DELIVER_MS"):
        request = send(topic, body=name.encode(), properties=f"{name}\x011")
        assert (await stage.ask(stage.servers.address("broker-a"), request)).code == 0
    seen = {}
    async with GrpcPeer(stage.endpoints) as peer, asyncio.timeout(55):
        await peer.subscribe(group, topic)
        while len(seen) < 3:
            for got in (await peer.receive(group, topic))[1]:
                system = got.system_properties
                seen[got.body.decode()] = system.message_type, system.HasField("delivery_timestamp")
    assert seen == {"TIMER_DELAY_SEC": (3, True), "TIMER_DELAY_MS": (1, False), "TIMER_DELIVER_MS": (3, True)}


async def test_a_missing_topic_stays_missing_for_20_s_and_one_more_call(stage):
    async with GrpcPeer(stage.endpoints) as peer:
        code, words = outcome(await peer.route("Late"))
        assert (code, words.splitlines()[0]) == (
            40402,
            "CODE: 17  DESC: No topic route info in name server for the topic: Late",
        )
        await stage.create(name="Late")
        assert (await peer.route("Late")).status.code == 40402
        await asyncio.sleep(21)
        assert (await peer.route("Late")).status.code == 40402
        await asyncio.sleep(1)
        assert (await peer.route("Late")).status.code == 20000


async def test_what_a_push_consumer_holds_is_not_renewed_but_is_given_back_when_it_goes(stage):
    topic, group = await stage.create(read=1, write=1), await stage.create_group()

    async def attempts(peer, **options):
        async with asyncio.timeout(55):
            while not (messages := (await peer.receive(group, topic, **options))[1]):
                await peer.call("Heartbeat", group={"name": group})
        return [message.system_properties.delivery_attempt for message in messages]

    async with GrpcPeer(stage.endpoints) as push, GrpcPeer(stage.endpoints) as other:
        await push.subscribe(group, topic, client_type=2)
        await other.subscribe(group, topic)
        await push.send(message(topic))
        assert await attempts(push, auto_renew=True) == [1]
        assert await attempts(push, auto_renew=True) == [2]
        began = time.monotonic()
        await push.call("NotifyClientTermination", group={"name": group})
        assert await attempts(other) == [3]
        assert time.monotonic() - began < 14

"""Whatever an outside client is refused, or has ignored, is an event with a cause, advice, and a fix that works."""

import ssl
from contextlib import suppress

import pytest

from engine.events.applications import (
    BlockCause,
    IgnoreCause,
    OrderlyBlocked,
    RefusalCause,
    RequestIgnored,
    RequestRefused,
)
from engine.events.base import Level
from engine.events.busy import BrokerBusy
from engine.events.external import ConnectionDropped
from engine.events.settings import AccessDenied
from engine.gateway.orderly import REPORTS_UNMOVED, OrderlyHeads
from engine.protocol import bodies, headers
from engine.protocol.codes import Request
from engine.protocol.command import ONEWAY_FLAG, RESPONSE_FLAG, Command
from engine.protocol.frames import encode
from engine.protocol.record import pack_batch_item
from engine.protocol.signing import Credentials, sign
from engine.protocol.typos import meant
from engine.runtime.tcp import monotonic_time
from playground.text import words
from tests.wire import heartbeat, pull, route, send, served, until

ORDERS = "\nmqadmin updateTopic -b broker-a -t Orders -r 1 -w 1\n"
SHOP = "broker add broker-a" + ORDERS
STRICT = "broker add broker-a autoCreateTopicEnable=false autoCreateSubscriptionGroup=false" + ORDERS


def check(sql):
    body = bodies.CheckClient("app", "g", bodies.subscribe("Orders", sql, "SQL92"))
    return Command(Request.CHECK_CLIENT_CONFIG, body=body)


def reply(properties):
    request = send("DefaultCluster_REPLY_TOPIC", properties=properties)
    return Command(Request.SEND_REPLY_MESSAGE_V2, request.header, request.body)


async def explained(live, event):
    """In both languages it has causes, and ends in advice."""
    [entry] = [entry for entry in live.session.cluster.events.decisions() if entry.event is event]
    for code, advice in (("zh", "建议："), ("en", "What to do: ")):
        words.set_language(code)
        why = await live(f"why {entry.number}")
        assert len(why["causes"]) > 1
        assert why["causes"][-1]["text"].startswith(advice)
    return why


@pytest.mark.parametrize(
    ("script", "node", "request_", "cause"),
    [
        (STRICT, "ns1", route("Payments"), RefusalCause.NO_ROUTE),
        (SHOP + "broker stop broker-a", "ns1", route("Orders"), RefusalCause.NO_ROUTE),
        (STRICT, "ns1", route("RMQ_SYS_TRACE_TOPIC"), RefusalCause.NO_TRACE_TOPIC),
        (STRICT, "broker-a", send("Payments"), RefusalCause.NO_TOPIC_HERE),
        (STRICT, "broker-a", pull("Orders"), RefusalCause.NO_GROUP),
        (SHOP + "mqadmin updateSubGroup -b broker-a -g g -s false", "broker-a", pull("Orders"), "group_disabled"),
        (SHOP + "topic create Orders -b broker-a -p 2", "broker-a", pull("Orders"), RefusalCause.TOPIC_PERMISSION),
        (SHOP + "conf set broker-a brokerPermission=2", "broker-a", pull("Orders"), RefusalCause.BROKER_PERMISSION),
        (SHOP, "broker-a", check("a = 1"), RefusalCause.SQL_DISABLED),
        ("broker add broker-a brokerRole=SYNC_MASTER", "broker-a", send(), RefusalCause.NOT_COPIED),
        (
            SHOP + "conf set broker-a rejectTransactionMessage=true",
            "broker-a",
            send(properties="TRAN_MSG\x01true"),
            RefusalCause.TRANSACTIONS_REJECTED,
        ),
    ],
)
async def test_where_the_cluster_is_at_fault_the_first_fix_lets_the_request_in(tmp_path, script, node, request_, cause):
    async with served(tmp_path, script) as live:
        assert (await (await live.peer(node)).ask(request_)).code != 0
        [event] = live.events(RequestRefused)
        assert event.cause == cause
        await explained(live, event)
        assert (await live("fix"))["symptom"] in ("gone", "later")
        await live("advance 10s")
        assert (await (await live.peer(node)).ask(request_)).code in (0, 19)


async def test_where_the_application_is_at_fault_there_is_advice_and_no_fix(tmp_path):
    end = headers.EndTransaction("shop", 0, 1 << 30, 8)
    plain_pull = Command(Request.PULL_MESSAGE, pull("Orders").fields() | {"sysFlag": "0"})
    cases = [
        ("ns1", route("Ordres"), RefusalCause.MISTYPED_TOPIC),
        ("ns1", route("Payments"), RefusalCause.NEW_TOPIC),
        ("ns1", send(), RefusalCause.NOT_A_BROKER),
        ("broker-a", route("Orders"), RefusalCause.NOT_A_NAME_SERVER),
        ("broker-a", Command(361, pull().header), RefusalCause.LITE_PULL),
        ("broker-a", Command(200050), RefusalCause.NEWER_REQUEST),
        ("broker-a", Command(50), RefusalCause.NOT_MODELLED),
        ("broker-a", Command(4242), RefusalCause.UNKNOWN_REQUEST),
        ("broker-a", Command(Request.HEART_BEAT, body=b"{"), RefusalCause.UNREADABLE),
        ("broker-a", Command(17, headers.CreateTopic("Wide", 10_000, 10_000, 6)), RefusalCause.OVER_LIMIT),
        ("broker-a", send("a.b"), RefusalCause.ILLEGAL_TOPIC),
        ("broker-a", send("SCHEDULE_TOPIC_XXXX"), RefusalCause.SYSTEM_TOPIC),
        ("broker-a", send("Orders", 5), RefusalCause.ILLEGAL_QUEUE),
        ("broker-a", send("Orders", body=bytes(2000)), RefusalCause.MESSAGE_ILLEGAL),
        ("broker-a", plain_pull, RefusalCause.NO_HEARTBEAT),
        ("broker-a", check("a >"), RefusalCause.BAD_FILTER),
        ("broker-a", reply(""), RefusalCause.NO_REPLY_ADDRESS),
        ("broker-a", reply("REPLY_TO_CLIENT\x01gone"), RefusalCause.REQUESTER_GONE),
        ("broker-a", Command(203, headers.Group("nobody")), RefusalCause.NOT_FOUND),
        ("broker-a", Command(Request.END_TRANSACTION, end, flag=ONEWAY_FLAG), RefusalCause.OTHER),
        ("slave", Command(17, headers.CreateTopic("New", 1, 1, 6)), RefusalCause.NOT_MASTER),
        ("slave", send("TBW102"), RefusalCause.CANNOT_STORE),
    ]
    script = SHOP + "conf set broker-a enablePropertyFilter=true maxMessageSize=1000\n"
    async with served(tmp_path, script + "broker add slave brokerName=broker-a brokerId=1 brokerRole=SLAVE") as live:
        for number, (node, request, cause) in enumerate(cases, 1):
            (await live.peer(node)).post(request)
            event = (await until(lambda count=number: live.events(RequestRefused)[count - 1 :]))[0]
            assert event.cause is cause
            assert (await explained(live, event))["fixes"] == []
        assert (await live("why Ordres"))["title"].endswith("Did it mean Orders?")


def test_every_cause_is_worded():
    for kind, causes in ((RequestRefused, RefusalCause), (RequestIgnored, IgnoreCause), (OrderlyBlocked, BlockCause)):
        keys = [f"{area}.{kind.__name__}.{cause}" for cause in causes for area in ("events", "why", "why.advice")]
        assert [key for key in keys if not words.has(key)] == []


async def test_what_every_healthy_client_is_told_is_no_event(tmp_path):
    async with served(tmp_path, STRICT + "mqadmin updateSubGroup -b broker-a -g g") as live:
        namesrv, broker = await live.peer("ns1"), await live.peer()
        assert [(await namesrv.ask(route(topic))).code for topic in ("TBW102", "%RETRY%g")] == [17, 17]
        for request in (heartbeat(topic="Orders"), pull("Orders"), send("Orders", properties="RECONSUME_TIME\x011")):
            await broker.ask(request)
        await broker.ask(send("Orders", properties="DELAY\x013\x02TIMER_DELAY_SEC\x0110"))
        assert live.events(RequestRefused | RequestIgnored) == []


async def test_a_flood_of_refusals_is_one_line_and_hides_no_other(tmp_path):
    async with served(tmp_path, SHOP) as live:
        peer = await live.peer()
        for number in range(300):
            peer.post(Command(Request.VIEW_BROKER_STATS_DATA, headers.StatsQuery("TOPIC_PUT_NUMS", f"T{number}")))
            peer.post(send("Orders", 5))
        await peer.ask(Command(361))
        seen = {(event.cause, event.level) for event in live.events(RequestRefused)}
        assert len(live.events(RequestRefused)) == len(seen) == 3
        assert ("not_found", Level.INFO) in seen


async def test_what_was_ignored(tmp_path):
    batch = send("Orders", body=pack_batch_item(b"one", {}) * 2)
    attributes = headers.CreateTopic("Fifo", 1, 1, 6)
    cases = [
        (send("Orders", properties="TIMER_DELAY_SEC\x0170"), IgnoreCause.TIMER, "level 5, 1m"),
        (send("Orders", properties="TIMER_DELIVER_MS\x0130001"), IgnoreCause.TIMER, "level 4, 30s"),
        (Command(batch.code, batch.fields() | {"m": "1"}, batch.body), IgnoreCause.BATCH_FLAG, "batch=1"),
        (heartbeat(topic="Orders:paid"), IgnoreCause.MISTYPED_TOPIC, "Orders exists"),
        (Command(17, Command(17, attributes).fields() | {"attributes": "+a=b"}), IgnoreCause.TOPIC_ATTRIBUTES, "5"),
        (Command(25, body=b"maxMessageSize=8MB"), IgnoreCause.SETTING, "cannot take the value 8MB"),
        (Command(25, body=b"fileReserveTime=1"), IgnoreCause.SETTING, "nearest is fileReservedTime"),
        (heartbeat(group="h", topic="Payments"), IgnoreCause.NO_TOPIC, "gets no queues"),
    ]
    async with served(tmp_path, SHOP) as live:
        for request, cause, said in cases:
            assert (await (await live.peer()).ask(request)).code == 0
            event = live.events(RequestIgnored)[-1]
            assert event.cause is cause
            assert any(said in line["text"] for line in (await explained(live, event))["causes"])
        assert (await live("fix"))["symptom"] == "gone"
        assert (await live("show topic Orders"))["messages"] == 3


async def test_a_reply_is_pushed_to_its_requester_and_a_missing_one_is_an_event(tmp_path):
    asking = "REPLY_TO_CLIENT\x01asker\x02TTL\x01600000\x02CORRELATION_ID\x01"
    async with served(tmp_path, SHOP + "consumer add c1 -g g -t Orders") as live:
        asker, answerer = await live.peer(), await live.peer()
        await asker.ask(Command(Request.HEART_BEAT, body=bodies.Heartbeat("asker", (bodies.ProducerData("shop"),))))
        for correlation in ("first", "second"):
            await asker.ask(send("Orders", properties=asking + correlation))
        replied = answerer.post(reply(asking + "first"))
        while not asker.requests:
            await asker.ask(Command(Request.GET_BROKER_RUNTIME_INFO))
        [push] = asker.requests
        assert (push.code, push.body, "PUSH_REPLY_TIME" in push.fields()["properties"]) == (326, b"hello", True)
        asker.writer.write(encode(Command(0, opaque=push.opaque, flag=RESPONSE_FLAG)))
        assert (await answerer.answer(replied)).code == 0
        found = (await live("message find -t Orders"))["messages"]
        journeys = [(await live(f"message trace {message['id']}"))["steps"] for message in found]
        assert [[step["kind"] for step in steps].count("replied") for steps in journeys] == [0, 1]
        live.gateway.troubles.tick(monotonic_time() + 600_001)
        [entry] = [e for e in live.session.cluster.events.decisions() if isinstance(e.event, RequestIgnored)]
        assert (entry.event.cause, entry.event.client, entry.count) == ("no_reply", "@shop", 1)
        assert "never reply" in (await explained(live, entry.event))["causes"][1]["text"]


async def test_a_grant_keeps_what_the_account_had(tmp_path):
    script = "acl set shop-app --secret shop-secret --topic T=SUB\nbroker add broker-a aclEnable=true"
    async with served(tmp_path, script) as live:
        peer, request = await live.peer(), send()
        sign(request, Credentials("shop-app", "shop-secret"))
        assert (await peer.ask(request)).code == 1
        await explained(live, live.events(AccessDenied)[0])
        done = await live("fix")
        assert (done["symptom"], done["commands"][0]) == ("gone", "acl set shop-app --topic 'T=PUB|SUB'")
        assert (await peer.ask(request)).code == 0


def client_hello(*protocols):
    context, out = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ssl.MemoryBIO()
    context.set_alpn_protocols(protocols)
    with suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), out, server_hostname="localhost").do_handshake()
    return out.read()


async def test_another_protocol_on_a_remoting_port_is_named(tmp_path):
    openings = [
        ("ns1", b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", "grpc"),
        ("broker-a", client_hello("h2"), "grpc"),
        ("ns1", client_hello("h2", "http/1.1"), "tls"),
        ("ns1", b"GET / HTTP/1.1\r\n\r\n", "http"),
    ]
    async with served(tmp_path) as live:
        for node, data, cause in openings * 2:
            peer = await live.peer(node)
            peer.writer.write(data)
            with suppress(ConnectionError):
                assert await peer.reader.read() == b""
            assert live.events(ConnectionDropped)[-1].cause == cause
            await explained(live, live.events(ConnectionDropped)[-1])
        assert len(live.events(ConnectionDropped)) == len(openings)


QUEUE = bodies.MessageQueue("Orders", "broker-a", 0)


def report(head, taken_at, orderly="true"):
    info = bodies.QueueInfo(
        head, 1, cached_msg_min_offset=head, cached_msg_max_offset=head, last_consume_timestamp=taken_at
    )
    return bodies.RunningInfo({QUEUE: info}, (), {"PROP_CONSUMEORDERLY": orderly, "maxReconsumeTimes": "-1"})


@pytest.mark.parametrize(
    ("reports", "told"),
    [
        ([report(1, at) for at in range(REPORTS_UNMOVED + 3)], [BlockCause.FAILING] * 2),
        ([report(1, 5)] * (REPORTS_UNMOVED + 1), [BlockCause.UNMOVED]),
        ([report(1, 0), *[report(1, 5)] * 5], []),
        ([report(at, at) for at in range(40)], []),
        ([report(1, at, "false") for at in range(40)], []),
    ],
)
def test_only_an_orderly_listener_that_stays_on_one_message_is_blocked(reports, told):
    heads = OrderlyHeads()
    assert [cause for each in reports for *_, cause in heads.take(each)] == told


async def test_a_blocked_listener_names_its_message(tmp_path):
    async with served(tmp_path, SHOP + "send Orders -n 5") as live:
        await (await live.peer()).ask(heartbeat(topic="Orders"))
        for at in range(3):
            live.gateway.troubles.reported(live.gateway.clients.known["@g.1"], report(1, at))
        [event] = live.events(OrderlyBlocked)
        second = (await live("message find -t Orders"))["messages"][-2]
        assert (event.offset, event.behind, event.msg_id) == (second["offset"], 3, second["id"])
        assert "no limit" in (await explained(live, event))["causes"][-2]["text"]


@pytest.mark.parametrize(
    ("typed", "topic"),
    [
        *(
            (typed, "Orders")
            for typed in ("orders", "Order", "Ordres", "Orders ", "dev%Orders", "Orders:paid", "Ordars")
        ),
        ("order_paid", "order-paid"),
        *((typed, "") for typed in ("Orders2", "TopicB", "order-sent", "Payments", "T", "")),
    ],
)
def test_what_a_mistyped_topic_meant(typed, topic):
    assert meant(typed, ["Orders", "TopicA", "order-paid", "U", "%RETRY%Payments"]) == topic


async def test_a_busy_broker_has_one_event_and_advice_for_an_outside_client(tmp_path):
    async with served(tmp_path, SHOP + "broker stall broker-a 1m") as live:
        peer = await live.peer()
        for _ in range(3):
            peer.post(send("Orders"))
        await peer.ask(Command(Request.GET_BROKER_RUNTIME_INFO))
        await live("advance 5s")
        assert (await peer.ask(send("Orders"))).code == 2
        assert live.events(RequestRefused) == []
        await explained(live, live.events(BrokerBusy)[-1])


async def test_bare_why_takes_a_refusal_before_a_later_rebalance(tmp_path):
    async with served(tmp_path, SHOP) as live:
        await (await live.peer()).ask(Command(361, pull("Orders").header))
        assert "LITE_PULL_MESSAGE" in (await live("consumer add c1 -g h -t Orders\nadvance 1s\nwhy"))["title"]


@pytest.mark.parametrize(("code", "title"), [(361, "too new"), (Request.PULL_MESSAGE, "cannot parse")])
async def test_a_consumer_whose_pulls_are_all_refused_is_a_finding_until_it_leaves(tmp_path, code, title):
    data = bodies.ConsumerData("g", subscription_data_set=(bodies.subscribe("Orders", "a >", "SQL92"),))
    async with served(tmp_path, SHOP + "conf set broker-a enablePropertyFilter=true") as live:
        peer = await live.peer()
        await peer.ask(Command(Request.HEART_BEAT, body=bodies.Heartbeat("app", (), (data,))))
        await peer.ask(Command(code, pull("Orders").fields() | {"sysFlag": "0"}))
        [found] = await live("show findings")
        assert (found["rule"], title in found["message"]) == ("pulls_refused", True)
        await peer.ask(Command(Request.UNREGISTER_CLIENT, headers.Unregister("app", None, "g")))
        assert await live("show findings") == []
